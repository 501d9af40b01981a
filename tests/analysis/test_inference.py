import importlib.util
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tahi_nb.analysis.results import matched
from tahi_nb.analysis.stats.contrasts import apart, between_arms, holm, paired, person_test, plain_test, ratio, table
from tahi_nb.analysis.tables import readable, to_latex

A, B = np.random.default_rng(0).normal([[0.3], [0.1]], [[0.1], [0.3]], (2, 6))


def long(values, name="score", people="p"):
    rows = [(f"{people}{i}", f"t{j}", value) for (i, j), value in np.ndenumerate(values)]
    return pd.DataFrame(rows, columns=["participant", "task", name])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda: person_test(A[:, None]), lambda: stats.ttest_1samp(A, 0)),
        (lambda: person_test(A[:, None], B[:, None], paired=True), lambda: stats.ttest_rel(A, B)),
        (lambda: person_test(A[:, None], B[:4, None]), lambda: stats.ttest_ind(A, B[:4], equal_var=False)),
    ],
)
def test_with_one_score_a_person_the_leading_test_is_scipys(ours, theirs):
    found, expected = ours(), theirs()
    assert (found.low, found.high, found.p) == pytest.approx((*expected.confidence_interval(), expected.pvalue))


def test_people_count_equally_however_many_sessions_they_did():
    values = np.full((3, 6), np.nan)
    values[0, :4], values[1, 4], values[2, 5] = [0, 1, 2, 1], 4, 7
    found, expected = person_test(values), stats.ttest_1samp([1, 4, 7], 0)
    assert (found.effect, found.p) == pytest.approx((4, expected.pvalue))


def test_the_variance_of_shared_tasks_is_that_of_a_crossed_anova():
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    random = np.random.default_rng(1)
    values = random.normal(size=(5, 1)) + 2 * random.normal(size=(1, 12)) + random.normal(size=(5, 12))
    people, tasks, residual = anova_lm(ols("score ~ participant + task", long(values)).fit())["mean_sq"]
    se = np.sqrt((people + tasks - residual) / 60)
    found = person_test(values)
    assert found.high - found.effect == pytest.approx(stats.t.ppf(0.975, 4) * se)
    assert person_test(np.stack([values, -values])).high == pytest.approx([found.high, -found.low])


def test_the_papers_test_and_holms_correction_match_the_libraries():
    from statsmodels.stats.multitest import multipletests

    assert plain_test(A - B) == pytest.approx(stats.ttest_rel(A, B)[:2])
    assert plain_test([*A, np.nan], B[:4]) == pytest.approx(stats.ttest_ind(A, B[:4])[:2])
    p = [0.04, 0.001, 0.5, 0.03, 0.6, 0.03]
    adjusted = holm([np.nan, *p])
    assert np.isnan(adjusted[0]) and adjusted[1:] == pytest.approx(multipletests(p, method="holm")[1])


def test_too_little_data_gives_no_certainty():
    alone, same = person_test([[0.2, 0.4, 0.3]]), person_test(np.full((5, 8), 0.1))
    assert alone.effect == pytest.approx(0.3) and np.isnan(alone[1:]).all()
    assert np.isnan(same.low) and same.p == stats.binomtest(5, 5).pvalue
    assert person_test(np.zeros((5, 8))).p == 1
    assert person_test(np.ones((5, 2)), np.zeros((5, 2))).p == pytest.approx(2 / 252)
    assert np.isnan(ratio(A[:, None], -A[:, None])).all()
    assert np.isnan(ratio([[1], [2]], [[0.1], [3]])[1])


def test_no_effect_is_found_at_most_7_times_in_100_with_five_people_an_arm(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    spec = importlib.util.spec_from_file_location(
        "false_positives", Path(__file__).parents[2] / "benchmarks/false_positives.py"
    )
    sys.modules[spec.name] = benchmark = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(benchmark)
    result = benchmark.measure(1500)
    assert result["worst"]["leading"] <= 0.07 < 0.3 < result["worst"]["plain"]
    assert min(result["power"].values()) > 0.2


def test_gains_are_absolute_relative_and_a_share_of_the_gap():
    rows = long(np.add.outer([-0.01, 0, 0.01], [0.02, -0.02]) + 0.869, "adapted").assign(baseline=0.77, oracle=0.95)
    row = paired(rows, "adapted", "baseline", "oracle")
    assert (row["gain"], row["relative"], row["gap_closed"]) == pytest.approx((0.099, 0.099 / 0.77, 0.55))
    assert (row["gap_closed_low"], row["gap_closed_high"]) == pytest.approx((row["low"] / 0.18, row["high"] / 0.18))
    assert row["p_plain"] == pytest.approx(stats.ttest_rel(rows.adapted, rows.baseline).pvalue)
    assert np.isnan(paired(rows.assign(oracle=0.7), "adapted", "baseline", "oracle")["gap_closed"])


def test_the_design_is_read_off_who_was_in_which_arm():
    within = apart(long(A[:, None]), long(B[:5, None]), "score")
    assert (within["design"], within["people"]) == ("within", 5) and "Leaves out 1" in within["note"]
    assert within["p"] == pytest.approx(stats.ttest_rel(A[:5], B[:5]).pvalue)
    rows = pd.concat([long(A[:, None]).assign(arm="a"), long(B[:, None], people="q").assign(arm="baseline")])
    (between,) = between_arms(rows.assign(simulated=False), "score")
    assert (between["design"], between["people"], between["reference"]) == ("between", 12, "baseline")
    assert (between["gain"], between["p"]) == pytest.approx(
        (A.mean() - B.mean(), stats.ttest_ind(A, B, equal_var=False)[1])
    )


def test_an_unsure_verdict_takes_its_criterion_out_of_both_sides():
    verdicts = pd.DataFrame({"condition": [*"aaabbba"], "item": [0, 1, 2, 0, 1, 2, 0], "task": [*"xxxxxxy"]})
    verdicts = verdicts.assign(participant="p", session="", passed=[1, 0, 1, 0, 0, None, 1])
    (row,) = matched(verdicts, ["a", "b"]).to_dict("records")
    assert (row["a"], row["b"], row["decided"], row["unsure"]) == (0.5, 0, 2, 1)


def test_people_and_personas_are_corrected_apart():
    rows = [{"p": p, "simulated": simulated} for p, simulated in [(0.01, True), (0.02, False), (0.03, False)]]
    assert list(table("solo", rows, False)["p_holm"]) == pytest.approx([0.04, 0.04, 0.01])


def test_latex_is_escaped_and_says_what_is_simulated():
    rows = long(A[:, None] + 0.5, "adapted").assign(baseline=0.5)
    labels = {"arm": "[a_b] & \\input{x}\n50%", "measure": "m", "simulated": True}
    solo = table("solo", [paired(rows, "adapted", "baseline") | labels], True)
    low, high = 100 * np.array(stats.ttest_1samp(A, 0).confidence_interval())
    assert readable(solo)["Difference [95%]"][0] == f"{100 * A.mean():+.1f} [{low:+.1f}, {high:+.1f}]"
    latex = to_latex(solo, "Gain #1")
    assert r"{[}a\_b{]} \& \textbackslash{}input\{x\} 50\%" in latex
    assert r"\caption{Gain \#1. Simulated participants. With exclusions.}" in latex
    assert "nan" not in latex.lower() and r"\toprule" in to_latex(solo.iloc[:0])


def test_where_only_the_tasks_vary_they_give_the_degrees_of_freedom():
    tasks = [0.2, 0.3, 0.7]
    found, expected = person_test([tasks] * 30), stats.ttest_1samp(tasks, 0)
    assert (found.low, found.high, found.p) == pytest.approx((*expected.confidence_interval(), expected.pvalue))


def test_a_gain_on_one_task_says_that_it_is_one():
    for tasks, note in ((1, "One task only: this says nothing of other tasks."), (2, "")):
        assert paired(long(np.tile(A[:, None], tasks)).assign(before=0.1), "score", "before")["note"] == note


@pytest.mark.parametrize(
    ("flags", "label"),
    [([False], ""), ([True], " Simulated participants."), ([False, True], " Includes simulated participants.")],
)
def test_latex_calls_only_personas_simulated(flags, label):
    scores = pd.DataFrame({"predictor": ["linear"], "r": [0.3]})
    scores.attrs["simulated"] = flags
    assert f"\\caption{{Predictors.{label}}}" in to_latex(scores, "Predictors")
