"""Mixed models against classical tests where those are exact, on studies without an effect, and against their plans."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tahi_nb as tahi

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
from factorial_studies import ADAPTS, MODEL, SCENARIOS, Scenario, factorial_study
from false_positives import mixed_rejections


def drawn(scenario, people=5, seed=0):
    return factorial_study(scenario, people, np.random.default_rng(seed))


def test_without_tasks_a_difference_between_people_is_students_t_on_their_means():
    table = drawn(Scenario(MODEL, person=2)).drop(columns="task")
    (row,) = tahi.mixed_model(table, factors=MODEL).itertuples()
    means = table.groupby(["model", "participant"]).score.mean()
    expected = stats.ttest_ind(means["large"], means["small"])
    assert (row.estimate / row.se, row.df, row.p) == pytest.approx((expected.statistic, 8, expected.pvalue), rel=1e-3)


@pytest.mark.parametrize("tasks", [2, 12])
def test_an_effect_within_people_is_the_paired_t_however_many_sessions_each_has(tasks):
    table = drawn(Scenario(within=ADAPTS, tasks=tasks, person=3, person_effect=1.5), 8).drop(columns="task")
    (row,) = tahi.mixed_model(table, factors=ADAPTS).itertuples()
    means = table.groupby(["adapts", "participant"]).score.mean()
    assert (row.df, row.p) == pytest.approx((7, stats.ttest_rel(means["yes"], means["no"]).pvalue), rel=1e-3)


def test_growth_is_tested_on_peoples_slopes():
    table = drawn(Scenario(tasks=10, person_growth=0.5), 6).drop(columns="task")
    (row,) = tahi.mixed_model(table, factors=(), growth="session").itertuples()
    slopes = [np.polyfit(own.session, own.score, 1)[0] for _, own in table.groupby("participant")]
    assert (row.estimate, row.df, row.p) == pytest.approx(
        (np.mean(slopes), 5, stats.ttest_1samp(slopes, 0).pvalue), 1e-3
    )


def test_planted_effects_are_found_under_their_own_terms():
    table = drawn(Scenario(MODEL, ADAPTS, tasks=12, task_effect=0, person_effect=0.2, person_growth=0.05), 30)
    large, adapts = (table.model == "large") - 0.5, (table.adapts == "yes") - 0.5
    table["score"] += large - 0.8 * large * adapts + 0.3 * adapts * (table.session - 3.5) + 0.1 * table.age.fillna(35)
    found = tahi.mixed_model(table, factors=MODEL | ADAPTS, covariates=["age"], growth="session").set_index("term")
    true = pd.Series({"model": 1, "model × adapts": -0.8, "growth × adapts": 0.3, "age": 0.1})
    assert (found.p[true.index] < 0.05).all() and set(found.people) == {60}
    assert ((found.estimate - true.reindex(found.index, fill_value=0)).abs() < 3 * found.se).all()


def test_few_tasks_bound_the_degrees_of_freedom_however_many_people_there_are():
    (row,) = tahi.mixed_model(drawn(Scenario(MODEL, tasks=3, task_effect=2), 60), factors=MODEL).itertuples()
    assert 2 <= row.df < 2.5


def test_the_order_of_rows_and_the_unit_of_scores_change_no_p_and_three_arms_have_a_joint_test():
    table = drawn(SCENARIOS["arms"])
    found, again = tahi.mixed_model(table), tahi.mixed_model(table[::-1].assign(score=table.score * 1e4 + 7))
    assert list(found.contrast) == ["any difference", "b − a", "c − a"]
    assert list(found.p) == pytest.approx(list(again.p), abs=1e-4)


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda table: table.assign(score=3), "do not vary"),
        (lambda table: table[table.participant < 5], "Too few people"),
        (lambda table: table[(table.model == "small") | (table.adapts == "no")], "Not every combination"),
    ],
)
def test_what_the_data_cannot_tell_has_no_p_and_says_why(change, note):
    found = tahi.mixed_model(change(drawn(SCENARIOS["between"])), factors=MODEL | ADAPTS)
    assert len(found) == 3 and found.p.isna().all() and found.note.str.contains(note).all()


def test_a_covariate_that_repeats_a_factor_is_left_out_and_a_wrong_name_is_refused():
    table = drawn(SCENARIOS["between"]).assign(twin=lambda rows: rows.model)
    found = tahi.mixed_model(table, factors=MODEL, covariates=["twin"]).set_index("term")
    assert found.p["model"] > 0 and found.note["twin"].startswith("Left out")
    with pytest.raises(tahi.TahiError, match="Did you mean 'model'"):
        tahi.mixed_model(table, factors=["modle"])
    with pytest.raises(tahi.TahiError, match="level 'large'"):
        tahi.mixed_model(table, factors={"model": ["small", "big"]})


def test_studies_without_an_effect_seldom_show_one():
    tests = [mixed_rejections(SCENARIOS[name], 5, 20, seed=1) for name in ("between", "mixed", "within")]
    rejected = [each for found in tests for runs in found.values() for each in runs]
    assert len(rejected) > 400 and 0 < np.mean(rejected) <= 0.06


def test_a_plan_gives_the_power_that_the_model_then_has():
    scenario = replace(Scenario(MODEL | ADAPTS, tasks=8), person_growth=0, task_effect=0)
    sd, random, found = np.hypot(1, scenario.person), np.random.default_rng(0), []
    plan = {"factors": MODEL | ADAPTS, "sessions": 8, "rated": 1, "likeness": scenario.person**2 / sd**2}
    power = tahi.plan_study(1.2, sd, term="model × adapts", people=32, **plan).power[0]
    for _ in range(80):
        table = factorial_study(scenario, 8, random)
        table["score"] += 1.2 * (table.model == "large") * (table.adapts == "yes")
        found.append(tahi.mixed_model(table, factors=plan["factors"]).p[2] < 0.05)
    assert 0.4 < power < 0.7 and np.mean(found) == pytest.approx(power, abs=0.12)


def test_plans_for_interactions_growth_covariates_tasks_and_drop_out():
    def people(effect=0.2, **more):
        return tahi.plan_study(effect, **{"factors": {"a": 2, "b": 2}, "sessions": 20, "rated": 1} | more).people[0]

    assert people(term="a x b") == pytest.approx(4 * people(), rel=0.03)
    assert people(dropout=0.2) == pytest.approx(people() / 0.8, abs=4)
    assert people(covariate_r=0.5) == pytest.approx(0.75 * people(), rel=0.03)
    assert people(within="b", term="b") < people(within="b", term="a × b") < people(within="b") < people(task_sd=0.1)
    slopes = 4 * (0.7 / np.sum((np.arange(20) - 9.5) ** 2) + 0.05**2)
    assert people(0.02, term="growth × a", effect_sd=0.05) == pytest.approx(2.8**2 * slopes / 0.02**2, rel=0.03)
    with pytest.raises(tahi.TahiError, match="no factor 'c'"):
        people(term="a × c")
    with pytest.raises(tahi.TahiError, match="more sessions"):
        people(task_sd=1)
