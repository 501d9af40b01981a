import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tahi_nb.analysis.stats.compare import compare, compare_file
from tahi_nb.analysis.stats.intervals import plain_difference, powered_difference
from tahi_nb.analysis.stats.predictors import cross_fit, deal_folds, forest, ridge
from tahi_nb.core.errors import TahiError


def sessions(seed=0, size=2000, share=0.1, r=0.8):
    random = np.random.default_rng(seed)
    x, idle, noise = random.normal(size=(3, size))
    arm = random.choice(["a", "b"], size)
    rating = np.where(random.random(size) < share, 0.5 * (arm == "b") + r * x + math.sqrt(1 - r * r) * noise, np.nan)
    return pd.DataFrame({"arm": arm, "rating": rating, "x": x, "idle": idle, "person": np.arange(size) // 4})


def ends(estimate):
    return estimate.effect, estimate.low, estimate.high


def test_plain_is_welch():
    a, b = [1, 2, 2, 5, 4, 3, 3], [5, 4, 5, 4.5]
    found = compare(pd.DataFrame({"arm": ["b"] * 4 + ["a"] * 7, "rating": b + a}))
    welch = stats.ttest_ind(b, a, equal_var=False)
    assert ends(found) == ends(found.naive) == pytest.approx((np.mean(b) - np.mean(a), *welch.confidence_interval()))
    assert (found.p, found.df, found.method) == (pytest.approx(welch.pvalue), pytest.approx(welch.df), "plain")


def test_people_in_both_arms_give_the_paired_interval():
    a, b = [1, 2, 2, 5, 4], [2, 2, 4, 5, 5]
    found = compare(pd.DataFrame({"arm": [0] * 5 + [1] * 5, "rating": a + b, "p": [*"vwxyz"] * 2}), cluster="p")
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_rel(b, a).confidence_interval()))


def test_equal_clusters_give_welch_on_their_means():
    rating = np.random.default_rng(0).normal(size=(10, 6))
    found = plain_difference(rating.ravel(), np.arange(60) >= 30, np.arange(60) // 6)
    welch = stats.ttest_ind(rating[5:].mean(axis=1), rating[:5].mean(axis=1), equal_var=False)
    assert (found.low, found.high) == pytest.approx(tuple(welch.confidence_interval()))


def test_many_clusters_agree_with_statsmodels():
    from statsmodels.regression.linear_model import OLS

    frame = sessions(share=0.7).dropna()
    design = np.column_stack([np.ones(len(frame)), frame.arm == "b"])
    fit = OLS(frame.rating.to_numpy(), design).fit(cov_type="cluster", cov_kwds={"groups": frame.person.to_numpy()})
    found = compare(frame, cluster="person")
    assert (found.effect, found.se) == (pytest.approx(fit.params[1]), pytest.approx(fit.bse[1], rel=0.005))


@pytest.mark.parametrize("weights", [(1.0, 1.0), (0.3, 0.7), None])
def test_given_predictions_agree_with_ppi_python(weights):
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    frame = sessions(size=20_000)
    means, variance = [], 0.0
    for (_, arm), lam in zip(frame.groupby("arm"), weights or (None, None), strict=True):
        rated = arm.rating.notna()
        data = arm.rating[rated].to_numpy(), arm.x[rated].to_numpy(), arm.x[~rated].to_numpy()
        means.append(np.ravel(ppi_mean_pointestimate(*data, lam=lam))[0])
        low, high = np.ravel(ppi_mean_ci(*data, alpha=0.05, lam=lam))
        variance += ((high - low) / 2 / stats.norm.ppf(0.975)) ** 2
    found, _ = powered_difference(
        frame.rating.to_numpy(), frame.x.to_numpy(), (frame.arm == "b").to_numpy(), np.arange(20_000), weights=weights
    )
    # ppi-python divides by n, and estimates Var f over all rows when it fits λ.
    assert found.effect == pytest.approx(means[1] - means[0], abs=1e-12 if weights else found.se / 10)
    assert found.se == pytest.approx(math.sqrt(variance), rel=0.002 if weights else 0.005)


@pytest.mark.parametrize("fit", [ridge, forest])
def test_no_prediction_depends_on_its_own_persons_ratings(fit):
    frame = sessions(size=200, share=0.5)
    rating, later, person = frame.rating.to_numpy(), (frame.arm == "b").to_numpy(), frame.person.to_numpy()
    fold, own = deal_folds(person, ~np.isnan(rating), 3, seed=0), person == person[~np.isnan(rating)][0]
    before, after = (cross_fit(fit, frame[["x"]].to_numpy(), y, later, fold) for y in (rating, rating + 9 * own))
    assert before[own] == pytest.approx(after[own]) and before[~own] != pytest.approx(after[~own])


def test_a_good_predictor_narrows_and_is_repeatable():
    frame = sessions()
    kept = frame.copy()
    found = compare(frame, features=["x", "idle"], cluster="person")
    assert found.method == "prediction-powered" and found.margin < 0.7 * found.naive.margin
    assert found.low < 0.5 < found.high and found.r == pytest.approx(0.8, abs=0.07) and not found.notes
    assert sum(found.sessions) == 2000 and sum(found.rated) == frame.rating.count()
    assert list(found.to_frame().method) == ["prediction-powered", "plain"]
    assert repr(found).startswith(f"b minus a: {found.effect:+.3f} (95% interval")
    shuffled = frame.sample(frac=1, random_state=1).astype({"person": str, "x": str, "arm": "category"})
    assert ends(compare(shuffled, features=["x", "idle"], cluster="person")) == pytest.approx(ends(found))
    turned = compare(frame, features=["x", "idle"], cluster="person", arms=["b", "a"])
    assert ends(turned) == pytest.approx((-found.effect, -found.high, -found.low))
    pd.testing.assert_frame_equal(frame, kept)


def test_with_many_ratings_a_forest_finds_what_a_line_cannot():
    frame = sessions(size=3000, share=0.12)
    frame["rating"] = frame.x.abs() + 0.2 * frame.rating
    found = compare(frame, features=["x", "idle"])
    assert "forest" in found.reason and found.margin < 0.6 * found.naive.margin


def test_intervals_hold_with_twenty_labels_an_arm():
    found = [compare(sessions(seed, size=400, r=0.5), features=["x", "idle"]) for seed in range(200)]
    assert np.mean([each.low < 0.5 < each.high for each in found]) >= 0.92


@pytest.mark.parametrize(
    ("frame", "options", "reason"),
    [
        (sessions(), {"features": ["idle"]}, "too little"),
        (sessions(), {"features": ["idle"], "predictor": "forest"}, "too little"),
        (sessions(share=1), {"features": ["x"]}, "Every session is rated"),
        (sessions(size=100), {"features": ["x"]}, "independent raters"),
        (sessions().assign(x=1, idle=np.nan), {"features": ["x", "idle"]}, "No feature varies"),
        (sessions(), {"features": []}, "No features"),
    ],
)
def test_it_falls_back_with_a_reason(frame, options, reason):
    found = compare(frame, **options)
    assert found.method == "plain" and reason in found.reason and ends(found) == ends(found.naive)


def test_identical_ratings_claim_no_certainty():
    found = compare(pd.DataFrame({"arm": [*"aaabbb"], "rating": [4.1] * 3 + [5] * 3}))
    assert (found.low, found.high, found.p) == (-math.inf, math.inf, 1) and "no variation" in repr(found)


def test_untidy_features_still_help():
    frame = sessions()
    frame["kind"] = np.where(frame.x > 0, "essay", None)
    frame["x"] = frame.x.mask(frame.index % 7 == 0).mask(frame.index == 1, np.inf).mask(frame.index == 2, 1e12)
    frame["when"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(frame.index, unit="h")
    frame["flag"] = pd.array([True, None] * 1000, dtype="boolean")
    found = compare(frame, features=["x", "kind", "when", "flag"])
    assert found.margin < 0.75 * found.naive.margin and found.low < 0.5 < found.high


def test_doubts_are_noted():
    frame = sessions()
    leaked = compare(frame.assign(fun=frame.rating * 2), features=["fun"])
    assert leaked.method == "plain" and "'fun' was left out" in leaked.notes[0]
    assert (
        "differ from unrated"
        in compare(frame.assign(rating=frame.rating.where(frame.x > -0.3)), features=["x"]).notes[0]
    )
    assert ends(compare(frame.rename(columns={"person": "participant"}))) == ends(compare(frame, cluster="person"))
    assert compare(frame.assign(arm=frame.arm.mask(frame.index < 3))).notes == ("Rows with no arm were left out: 3.",)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"rating": "ratings"}, "Did you mean 'rating'"),
        ({}, {"features": ["rating"]}, "cannot predict itself"),
        ({}, {"arms": ["a", "c"]}, "no arm 'c'"),
        ({}, {"level": 95}, "between 0 and 1"),
        ({}, {"predictor": "forrest"}, "Did you mean 'forest'"),
        ({}, {"cluster": "arm"}, "'a' has 1"),
        ({"arm": "a"}, {}, "two arms"),
        ({"arm": [*"abcd"] * 50}, {}, "not 4"),
        ({"rating": np.nan}, {}, "'a' has 0"),
        ({"rating": np.inf}, {}, "infinite at index 0"),
        ({"rating": "good"}, {}, "index 0: 'good'"),
        ({"person": None}, {"cluster": "person"}, "empty at index 0"),
    ],
)
def test_errors(change, options, message):
    with pytest.raises(TahiError, match=message):
        compare(sessions(size=200).assign(**change), **options)


def test_a_file_gives_the_same_as_its_frame(tmp_path):
    frame = sessions().replace({"arm": {"a": 2, "b": 10}})
    frame.rename(columns=str.title).to_csv(tmp_path / "r.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    options = {"features": ["x", "idle"], "cluster": "person"}
    assert ends(compare_file(tmp_path / "r.csv", **options)) == pytest.approx(ends(compare(frame, **options)))


def ratings_file(folder, *more):
    rows = [f"u{n // 2},{'old' if n < 6 else 'new'},{stars}" for n, stars in enumerate("233421455344")]
    (folder / "r.csv").write_text("\n".join(["user,arm,rating", *rows, *more]))
    return folder / "r.csv"


def test_people_and_arms_are_the_same_however_they_are_spelt(tmp_path):
    clean = compare_file(ratings_file(tmp_path, "u0,old,5"), cluster="user")
    assert compare_file(ratings_file(tmp_path, "U0 ,Old,5"), cluster="user") == clean
    assert compare(pd.read_csv(tmp_path / "r.csv"), cluster="user") == clean
    assert ends(compare_file(tmp_path / "r.csv", cluster="user", arms=["New", "OLD"])) == ends(clean)


@pytest.mark.parametrize("code", [-99, 99, -999])
def test_a_missing_value_code_is_no_rating(tmp_path, code):
    found = compare_file(ratings_file(tmp_path, f"u0,old,{code}"))
    assert ends(found) == ends(compare_file(ratings_file(tmp_path)))
    assert found.notes == (f"Values off the scale, such as {code}, count as no rating: 1.",)


@pytest.mark.parametrize("value", [-1, -9, 9, 44, 98])
def test_a_value_that_stands_apart_needs_the_scale(tmp_path, value):
    clean, file = compare_file(ratings_file(tmp_path)), ratings_file(tmp_path, f"u0,old,{value}")
    with pytest.raises(TahiError, match=f"has {value} at r.csv, row 14, and otherwise runs from 1 to 5"):
        compare_file(file)
    assert ends(compare_file(file, scale=(1, 5))) == ends(clean)
    assert compare_file(file, scale=(-100, 100)).rated == (6, 7)


@pytest.mark.parametrize(
    "values", [[-1, 1, 1, 0], [-3, -1, 0, 3], [40, 99, 77, 60], [9, 99, 30, 88], [3, 9, 7, 10], [-99, -60, 20, 80]]
)
def test_the_ends_of_a_real_scale_are_ratings(values):
    assert compare(pd.DataFrame({"arm": [*"aabb"], "rating": values})).rated == (2, 2)
