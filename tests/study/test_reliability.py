"""Cronbach's alpha, its interval, and whom it counts."""

import numpy as np
import pytest

from study.test_visits import BRIEF, tasks, write
from tahi_nb.study.tables.scale_reliability import cronbach_alpha

# Shrout and Fleiss (1979), table 2. Their ICC(3,4), which is alpha, is .91; Feldt's interval is .68 to .99.
RATINGS = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])


def test_alpha_is_as_published():
    alpha, low, high = cronbach_alpha(RATINGS)
    assert (round(alpha, 2), low < 0.68, 0.985 < high < 1) == (0.91, True, True)


@pytest.mark.parametrize("points", [RATINGS[:3], np.ones((9, 3)), np.array([[n, 9 - n] for n in range(9)])])
def test_no_alpha_is_made_up(points):
    assert np.isnan(cronbach_alpha(points)).all()


@pytest.mark.parametrize("people", [10, 30, 120])
@pytest.mark.parametrize("cuts", [[-1.3, -0.5, 0.5, 1.3], [-2, -1.5, -1, -0.3]], ids=["even", "ceiling"])
def test_the_interval_holds_the_true_alpha_also_when_ratings_pile_up(cuts, people):
    chance = np.random.default_rng(0)

    def ratings(count):
        return np.searchsorted(cuts, 0.8 * chance.normal(size=(count, 1)) + 0.6 * chance.normal(size=(count, 3)))

    true = cronbach_alpha(ratings(100_000))[0]
    found = np.array([cronbach_alpha(ratings(people)) for _ in range(1000)])
    _, low, high = found[~np.isnan(found).any(axis=1)].T
    print(f"covered: {(covered := np.mean((low <= true) & (true <= high))):.3f} of {len(low)}")
    assert 0.9 < covered < 0.995


def test_a_person_counts_once_with_their_first_complete_answer(make_study):
    study = make_study(BRIEF | {"serve.at_start": "t", "serve.at_end": "t"}, tasks(held_out=0))
    rows = "".join(f"t,Item,10,trust,{reverse}\n" for reverse in ("", "yes", "", ""))
    write(study, "questions.csv", f"questionnaire,text,points,scale,reverse\n{rows}")
    for number, (a, b, c, d) in enumerate(RATINGS):
        (visit := study.visit(f"p{number}")).consent()
        given = {"q1": a, "q2": 11 - b, "q3": c, "q4": d}
        visit.answer(given if number else {"q1": 1})
        visit.session().skip()
        visit.answer(dict.fromkeys(given, 1) if number else given)
    found = study.reliability()[["items", "people", "alpha", "low", "high"]].values.tolist()
    assert found == [pytest.approx([4, 6, *cronbach_alpha(RATINGS)])]
