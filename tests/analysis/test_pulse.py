import json
import math
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scripted import Scripted

from tahi_nb.analysis.evaluation.features import LM_FEATURES, judged_features, record, unread
from tahi_nb.analysis.power import pilot_values, plan_study
from tahi_nb.analysis.pulse import FEATURES, compare_arms, pulse_sections, session_features
from tahi_nb.analysis.pulse_figures import plot
from tahi_nb.analysis.satisfaction import feature_importance, predictor_scores, rated_differences
from tahi_nb.analysis.stats.compare import compare
from tahi_nb.analysis.stats.intervals import clustered_mean, plain_difference
from tahi_nb.analysis.validity import benchmark_correlation
from tahi_nb.core import events as ev
from tahi_nb.core.criteria import Criterion
from tahi_nb.core.errors import TahiError
from tahi_nb.models.protocol import Reply
from tahi_nb.rubric.judge import PROBE

ASKED = []


class Reader(Scripted):
    """Passes the judge's probe, and finds fault with a session in which the person said "wrong"."""

    name = "reader"

    def generate(self, request, on_text=None, stop=None):
        last = request.messages[-1]["content"]
        for criterion, text, passed in PROBE:
            if criterion in last and text in last:
                return Reply(json.dumps({"quote": "", "reason": "So.", "verdict": "pass" if passed else "fail"}))
        ASKED.append(last)
        bad = "Said: wrong" in last
        if "[garble]" in last:
            return Reply('{"stars": true, "sentiment": "cross", "made_errors": true}')
        if "stars" in request.schema["properties"]:
            return Reply(json.dumps({"stars": 1 if bad else 5}))
        tone = {"sentiment": "negative" if bad else "neutral", "task_kind": "writing"}
        return Reply(json.dumps(dict.fromkeys(LM_FEATURES, bad) | tone))


def reader():
    return Reader()


def add_session(study, participant, arm, stars=(None,), said=(), persona=None):
    """Log a session with a turn for each of `stars`."""
    log = study._workspace.log
    study.enrol(participant, arm, persona=persona)
    index = len(log.read(["session_start"], participant=participant))
    steps = [("person", ev.SessionStarted(task=study.tasks[0], index=index))]
    for turn, given in enumerate(stars):
        steps += [("person", ev.Triggered(turn=f"t{turn}")), ("agent", ev.Wrote(file="draft.md", text="Bees buzz."))]
        steps += [("agent", ev.TurnEnded(turn=f"t{turn}")), ("person", ev.Rated(turn=f"t{turn}", stars=given))]
    steps += [*(("person", ev.Said(text=text)) for text in said), ("person", ev.Finished())]
    who = {"participant": participant, "arm": arm, "session": f"{participant}-{index}"}
    log.extend([ev.Event(**who, actor=actor, body=body) for actor, body in steps])
    return who["session"]


def fill(study, people=12, each=6, arms=("baseline", "full"), biased=False):
    random = np.random.default_rng(0)
    with study._workspace.database.write():
        for person in range(people * len(arms)):
            for _ in range(each):
                complaints, arm = int(random.integers(4)), arms[person % len(arms)]
                stars = int(np.clip(4 - complaints + (arm == "full") + round(random.normal(0, 0.4)), 1, 5))
                rates = complaints > 1 if biased else random.random() < 0.4
                add_session(study, f"p{person}", arm, [stars if rates else None], ["wrong"] * complaints)


def table(seed=0, size=600, share=0.4):
    random = np.random.default_rng(seed)
    x, idle, noise = random.normal(size=(3, size))
    rating = np.where(random.random(size) < share, 3 + 0.8 * x + 0.6 * noise, np.nan)
    return pd.DataFrame({"rating": rating, "x": x, "idle": idle, "person": np.arange(size) // 6})


def test_features_of_a_real_session(study):
    session = study.session("p01")
    session.trigger()
    session.rate(2)
    session.say("Fewer words, please")
    session.add_criterion("Mentions hives.")
    session.trigger()
    session.rate(5)
    session.trigger()
    session.rate(None)
    session.finish()
    study.session("p02")
    [row] = session_features(study).to_dict("records")
    expected = {"rating": 3.5, "rated_turns": 2, "turns": 3, "messages": 1, "message_words": 3, "rubric_edits": 1}
    assert row | expected | {"plan_edits": 0, "broken_turns": 0, "finished": 1} == row
    assert len(FEATURES) == 17 and math.isnan(row["sentiment"]) and math.isnan(row["judge"])
    with pytest.warns(UserWarning, match="failed a short test"):
        assert session_features(study, read=True)["judge"].isna().all()


def test_an_lm_reads_each_session_once_and_never_sees_arm_or_rating(make_study):
    study = make_study({"inducer.model": "python:analysis.test_pulse:reader"})
    workspace = study._workspace
    first = add_session(study, "ann", "full", [2], ["wrong"])
    add_session(study, "bob", "baseline", [5], ["wrong"])
    add_session(study, "cy", "full", said=["[garble]"])
    state = workspace.state(first)
    workspace.record(state, "verifier", ev.CriterionSet(kind="criterion_carry", criterion=Criterion(text="Is brief.")))
    workspace.record(state, "agent", ev.Attempted(file="draft.md", text="A try.", how="retry"))
    ASKED.clear()
    assert len(unread(workspace)) == 3
    frame = session_features(study, read=True)
    assert frame["judge"].tolist()[:2] == [1, 1] and frame["sentiment"].tolist()[:2] == [-1, -1]
    assert frame.loc[2, ["judge", "sentiment"]].isna().all() and frame["made_errors"].tolist() == [1, 1, 1]
    assert len(ASKED) == 6 and ASKED[:2] == ASKED[2:4]
    workspace.record(state, "person", ev.Rated(turn="t0", stars=4))
    session_features(study, read=True)
    assert len(ASKED) == 6 and not unread(workspace)
    workspace.record(state, "person", ev.Said(text="One more thing."))
    assert list(unread(workspace)) == [first]


def test_odds_become_expected_values_that_point_the_right_way():
    class Weigher(Scripted):
        logprobs = True

        def generate(self, request, on_text=None, stop=None):
            chances = {"negative": 0.6, "neutral": 0.3, "positive": 0.1, "code": 0.5, "1": 0.5, "4": 0.5, "No": 0.2}
            chances["Yes"] = 0.6 if "misunderstand" in request.messages[-1]["content"] else 0.05
            return Reply("", logprobs={word: math.log(chances.get(word, 1e-9)) for word in request.choices})

    found = judged_features(Weigher(), "Person: Said: No, the other one.")
    assert found.pop("task_kind") == "code"
    others = dict.fromkeys(["ignored_instructions", "made_errors", "overreached"], 0.2)
    assert found == pytest.approx({"sentiment": -0.5, "misunderstood": 0.75, "stars": 2.5} | others)


def test_a_long_session_is_shortened_with_a_mark(study):
    key = add_session(study, "ann", "full", said=["first", *["buzz " * 900] * 30, "last"])
    text = record(study._workspace.state(key))
    assert len(text) < 12_200 and "entries left out]" in text and "[…]" in text and "first" in text and "last" in text


def test_arms_are_compared_in_one_call(study):
    fill(study)
    add_session(study, "lone", "context", [3])
    add_session(study, "robot", "full", [1], persona="terse")
    found, frame = compare_arms(study), session_features(study).query("not simulated")
    assert found[["arm", "method", "reported"]].values.tolist() == [
        ["context", "plain", True],
        ["full", "prediction-powered", True],
        ["full", "plain", False],
    ]
    assert math.isnan(found.effect[0]) and "context has 1" in found.reason[0]
    means = frame.groupby("arm").rating.mean()
    assert found.effect[2] == pytest.approx(means["full"] - means["baseline"])
    assert found.low[1] < 1 < found.high[1] and found.se[1] < 0.8 * found.se[2] and found.p_holm[1] == found.p[1]
    study.exclude("p1", "inattentive")
    assert compare_arms(study).sessions[1] == 144 and compare_arms(study, exclude=True).sessions[1] == 138
    sections = {section.title: section for section in pulse_sections(study)}
    assert sections["Importance of features"].table.feature[0] in ("messages", "message_words")
    assert "Simulated" not in sections["Effect on ratings, with exclusions"].figure.layout.title.subtitle.text
    assert "two arms" in sections["Effect on ratings (simulated)"].notes[0]
    with pytest.raises(TahiError, match="Did you mean 'baseline'"):
        compare_arms(study, "basline")


def test_a_study_whose_rated_sessions_stand_out_warns(study):
    fill(study, people=5, biased=True)
    with pytest.warns(UserWarning, match="differ from unrated ones in messages"):
        compare_arms(study)


def test_sections_cope_with_little_and_label_simulated_data(study):
    [empty] = pulse_sections(study)
    assert empty.table.empty and empty.figure is None and empty.notes == ("No session has been rated.",)
    for number, stars in enumerate([2, 4, 3, 5]):
        add_session(study, f"p{number}", ["baseline", "full"][number % 2], [stars], persona="terse")
    effects, differences, predictors, _ = pulse_sections(study)
    assert effects.table.effect.tolist() == [2] and "Simulated" in effects.figure.layout.title.subtitle.text
    scores = predictor_scores(table().assign(simulated=lambda frame: frame.person < 9), ["x"])
    assert plot(scores).layout.title.subtitle.text.startswith("Includes simulated")
    assert "Every session is rated" in differences.notes[0] and "there are 4 from 4" in predictors.notes[0]


def test_predictors_are_scored_beside_a_judge():
    frame = table()
    frame["guess"] = (3 + frame.idle + 0.3 * frame.x).mask(frame.index < 60)
    found = predictor_scores(frame, ["x", "idle"], cluster="person", judge="guess").set_index("predictor")
    both = frame.dropna()
    assert found.r["LM judge"] == pytest.approx(stats.pearsonr(both.guess, both.rating).statistic)
    assert found.mae["LM judge"] == pytest.approx((both.guess - both.rating).abs().mean())
    assert found.rated["LM judge"] == len(both)
    assert found.r["linear"] == pytest.approx(frame.x.corr(frame.rating), abs=0.02)
    fisher = stats.pearsonr(both.guess, both.rating).confidence_interval()
    assert tuple(found.loc["LM judge", ["low", "high"]]) == pytest.approx(fisher, abs=0.02)
    assert found.rmse["linear"] == pytest.approx(0.6, abs=0.06) and found.rmse["mean rating"] > 0.9
    assert found.narrows["forest"] == pytest.approx(1 - math.sqrt(1 - found.r["forest"] ** 2))
    assert list(plot(found.reset_index()).data[0].x) == found.r.dropna().tolist()


def test_knowing_the_person_earns_a_predictor_nothing():
    random = np.random.default_rng(0)
    person = np.arange(600) // 15
    frame = pd.DataFrame({"person": person, "mark": random.random(40)[person], "rating": random.random(40)[person]})
    leaky, fair = (predictor_scores(frame, ["mark"], cluster=name).iloc[1] for name in (None, "person"))
    assert leaky.r > 0.9 and fair.low < 0


def test_importance_finds_the_feature_that_matters():
    frame = table().assign(same=1, kind=lambda frame: np.where(frame.index % 2, "a", "b"))
    found = feature_importance(frame, ["idle", "x", "same", "kind"], cluster="person")
    assert found.feature.tolist()[:2] == ["x", "x"] and set(found.feature) == {"x", "idle", "kind"}
    assert found.low[0] < 2 * 0.64 < found.high[0] and found.importance[2:].abs().max() < 0.06
    rated = frame.dropna()
    assert found.direction[0] == pytest.approx(stats.spearmanr(rated.x, rated.rating).statistic)
    assert [line.name for line in plot(found).data] == ["linear", "forest"]


def test_rank_biserial_is_that_of_scipy():
    frame = table(size=300)
    frame["count"] = (frame.idle * np.where(frame.rating.notna(), 3, 1) + 1.5 * frame.rating.notna()).round()
    with pytest.warns(UserWarning, match="unrated ones in count,"):
        found = rated_differences(frame, ["count", "x"]).set_index("feature")
    rated, unrated = frame["count"][frame.rating.notna()], frame["count"][frame.rating.isna()]
    u = stats.mannwhitneyu(rated, unrated).statistic
    assert found.rank_biserial["count"] == pytest.approx(2 * u / len(rated) / len(unrated) - 1)
    assert found.p["count"] == pytest.approx(stats.brunnermunzel(rated, unrated).pvalue)
    assert found.differs.tolist() == [True, False]


def test_rare_features_and_keen_raters_raise_no_false_alarm():
    alarms = 0
    for seed in range(100):
        random, person = np.random.default_rng(seed), np.arange(600) // 20
        rated = random.random(600) < random.beta(0.5, 4, 30)[person]
        frame = pd.DataFrame({"person": person, "rating": np.where(rated, 3, np.nan)})
        frame["rare"], frame["habit"] = random.random(600) < 0.02, random.normal(size=30)[person]
        alarms += (rated_differences(frame, ["rare", "habit"], cluster="person", warn=False).p_holm < 0.05).any()
    assert alarms <= 10


def test_a_feature_that_decides_who_rates_is_flagged():
    frame = table().assign(kind=lambda frame: np.where(frame.rating.notna(), "long", "short"))
    found = rated_differences(frame, "kind", cluster="person", warn=False).set_index("feature")
    assert found.rank_biserial.to_dict() == {"kind = long": 1, "kind = short": -1} and found.differs.all()


def test_one_clustered_mean_is_the_t_interval_of_peoples_means():
    values = np.random.default_rng(0).normal(size=(7, 4))
    found = clustered_mean(values.ravel(), np.arange(28) // 4)
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval())


def test_benchmark_correlation_is_that_of_scipy():
    frame = pd.DataFrame({"effect": [0.1, 0.3, -0.2, 0.5, 0.05, 0.4], "gain": [4, 5, -3, 11, -2, 6], "se": 0.1})
    [found] = benchmark_correlation(frame, ["gain"]).itertuples()
    theirs = stats.pearsonr(frame.gain, frame.effect)
    assert (found.r, found.p, found.low, found.high) == pytest.approx((*theirs, *theirs.confidence_interval()))
    assert found.same_sign == 5 and found.ceiling == pytest.approx(math.sqrt(1 - 0.01 / frame.effect.var()))


def test_all_pairs_of_three_arms_say_nothing():
    frame = pd.DataFrame({"arm": [*"bcc"] * 2, "control": [*"aab"] * 2, "effect": [0.1, 0.4, 0.3] * 2})
    scores = pd.DataFrame({"prose": [50, 52, 59], "flat": 1}, index=[*"abc"])
    found = benchmark_correlation(frame, scores)
    assert found.loc[0, ["comparisons", "points", "low", "high"]].tolist() == [6, 3, -1, 1]
    assert found.r[0] == pytest.approx(np.corrcoef([2, 9, 7], [0.1, 0.4, 0.3])[0, 1]) and math.isnan(found.r[1])
    with pytest.raises(TahiError, match="row for the arm 'c'"):
        benchmark_correlation(frame, scores[:2])


@pytest.mark.parametrize("effect", [0.2, 0.5, 1.5])
def test_the_planner_agrees_with_statsmodels(effect):
    from statsmodels.stats.power import TTestIndPower, TTestPower

    [between] = plan_study(effect * 2, sd=2, sessions=1, rated=1).itertuples()
    assert between.people == 2 * math.ceil(TTestIndPower().solve_power(effect, power=0.8, alpha=0.05))
    assert between.power == pytest.approx(TTestIndPower().power(effect, between.people / 2, 0.05))
    [within] = plan_study(effect, sessions=2, rated=1, likeness=0.5, within=True).itertuples()
    assert within.people == math.ceil(TTestPower().solve_power(effect, power=0.8, alpha=0.05))


@pytest.mark.parametrize(("within", "r"), [(False, 0), (True, 0), (False, 0.7)])
def test_a_planned_study_has_its_power(within, r):
    [plan] = plan_study(0.4, sessions=8, rated=0.2, likeness=0.3, within=within, r=r).itertuples()
    random, person, found = np.random.default_rng(0), np.arange(plan.sessions) // 8, []
    later = (np.arange(plan.sessions) if within else person) % 2 == 1
    for _ in range(150 if r else 600):
        x, noise = math.sqrt(0.3) * random.normal(size=(2, plan.people))[:, person] + math.sqrt(0.7) * random.normal(
            size=(2, plan.sessions)
        )
        rating = np.where(
            random.random(plan.sessions) < 0.2, 0.4 * later + r * x + math.sqrt(1 - r * r) * noise, np.nan
        )
        frame = {"arm": later, "rating": rating, "x": x, "person": person}
        found += [
            compare(pd.DataFrame(frame), features="x", cluster="person")
            if r
            else plain_difference(rating, later, person)
        ]
    assert np.mean([each.p < 0.05 for each in found]) == pytest.approx(0.8, abs=0.08 if r else 0.05)


def test_a_pilot_gives_the_planner_its_values():
    random, person = np.random.default_rng(0), np.arange(8000) // 10
    rating = person % 2 + 0.6 * random.normal(size=800)[person] + 0.8 * random.normal(size=8000)
    frame = pd.DataFrame({"participant": person, "arm": person % 2, "rating": rating})
    frame["rating"] = frame.rating.where(frame.index % 2 == 0)
    assert pilot_values(frame) == pytest.approx({"sd": 1, "likeness": 0.36, "rated": 0.5}, abs=0.04)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert plot(plan_study(0.5, people=30)).layout.title.text == "Power with 30 people"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plan_study(0), "`effect` must be"),
        (lambda: plan_study(0.5, rated=5), r"`rated` must be a number in \(0, 1\]"),
        (lambda: plan_study(0.5, sessions=2.5), "whole number"),
        (lambda: plan_study(0.5, power=80), "`power`"),
        (lambda: plan_study(1e-6), "over 100,000,000 people"),
        (lambda: predictor_scores(table(), ["rating"]), "cannot predict itself"),
        (lambda: predictor_scores(table().assign(rating=4), ["x"]), "is the same"),
        (lambda: feature_importance(table(), ["idel"]), "Did you mean 'idle'"),
        (lambda: rated_differences(table().assign(rating=np.nan), ["x"]), "two people or more"),
        (lambda: rated_differences("ratings.csv", ["x"]), "takes a DataFrame"),
        (lambda: compare_arms(table()), "takes a Study"),
        (lambda: plot(table()), "does not know"),
    ],
)
def test_errors(call, message):
    with pytest.raises(TahiError, match=message):
        call()
