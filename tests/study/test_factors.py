"""Factors crossed into balanced arms, strata, and the tasks of each sitting."""

import random
from collections import Counter

import pytest

import tahi_nb as tahi
from tahi_nb.core.events import Event
from tahi_nb.core.study_events import Answered
from tahi_nb.inputs.settings_file import parse_settings

TWO_BY_TWO = {
    "factor.tone.levels": "plain, warm",
    "factor.tone.warm.system_prompt": "Be warm.",
    "factor.memory.levels": "baseline, context",
}
CELLS = ["plain+baseline", "plain+context", "warm+baseline", "warm+context"]


def test_factors_are_crossed_and_balanced(make_study, prompts):
    study = make_study(TWO_BY_TWO | {"arm.warm+context.budget": 50})
    settings = study.settings
    assert list(settings.study.arms) == CELLS
    assert settings.arm("warm+context").levels == {"tone": "warm", "memory": "context"}
    assert [settings.arm(arm).context for arm in CELLS] == [False, True, False, True]
    assert [settings.for_arm(arm).context.budget for arm in CELLS] == [300, 300, 300, 50]
    assert Counter(study.enrol(f"p{at}") for at in range(8)) == dict.fromkeys(CELLS, 2)
    for name, arm in list(study.participants.items())[:4]:
        study.agent(name).solve("Describe wasps.")
        assert ("Be warm." in prompts()[0]) == arm.startswith("warm")


def test_a_mixed_design_balances_groups_and_orders(make_study):
    study = make_study(TWO_BY_TWO | {"factor.memory.assignment": "Within"})
    for at in range(8):
        study.enrol(f"p{at}")
        assert sorted(Counter(slot.arm for slot in study.schedule(f"p{at}")).values()) == [3, 3]
    orders = [(f"{tone}+baseline", f"{tone}+context")[::way] for tone in ("plain", "warm") for way in (1, -1)]
    assert Counter(map(study.arms_of, study.participants)) == dict.fromkeys(orders, 2)


def test_factors_follow_the_designs_assignment(make_study):
    study = make_study(TWO_BY_TWO | {"design.assignment": "within", "study.sessions": 4})
    places = study.allocation(4)
    assert all(sorted(arms) == CELLS for by in ("place", "position") for _, arms in places.groupby(by)["arm"])


def test_the_system_prompts_of_two_factors_are_joined():
    text = "[factor.a.x]\n[factor.a.y]\nsystem_prompt = Warm.\n[Factor.b.x]\n[factor.b.y]\nsystem_prompt = Brief."
    assert parse_settings(text).for_arm("y+y").agent.system_prompt == "Warm.\n\nBrief."


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"study.arms": "baseline"}, "the factors give the arms plain"),
        ({"factor.tone.levels": "warm"}, "factor.tone.levels must name at least two"),
        ({"factor.tone.levels": "plain, wram"}, r"does not list the level of \[factor.tone.warm\]"),
        ({"factor.memory.levels": "none, contxt"}, "'none' and 'contxt', which set nothing"),
        ({"factor.tone.warm.context": True}, "tone and memory both set context"),
        ({"factor.tone.assignment": "inside"}, "factor.tone.assignment = 'inside'"),
        ({"factor.tone.warm.temprature": 1}, "Did you mean 'factor.tone.warm.temperature'"),
        ({"factor.tone.plain.agent": "none"}, r"'plain\+context' has agent = none"),
        ({"design.block_size": 6}, "multiple of 4"),
        ({"factor.tone.assignment": "within", "study.sessions": 5}, "5 tasks equally among 2 arms"),
        ({"sitting.1.tasks": 4, "sitting.2.tasks": 4}, "sitting.1.tasks = 4, sitting.2.tasks = 4"),
        ({"sitting.1.tasks": 6, "sitting.2.least_gap": "1 day"}, "at least one in each"),
        ({"sitting.2.least_gap": 20}, "sitting.2.least_gap = '20'.*with its unit"),
        (
            {"design.assignment": "within", "factor.tone.assignment": "between", "factor.memory.assignment": "between"},
            "every factor has assignment = between",
        ),
    ],
)
def test_a_design_that_does_not_fit_is_refused_by_name(make_study, values, said):
    with pytest.raises(tahi.TahiError, match=said):
        make_study(TWO_BY_TWO | values)


def test_sittings_share_the_tasks_that_have_no_number(make_study):
    study = make_study({"design.practice": 1, "sitting.10.tasks": "", "sitting.2.tasks": 2, "sitting.1.tasks": ""})
    study.enrol("p01")
    assert [slot.sitting for slot in study.schedule("p01")] == [0, 0, 0, 1, 1, 2]


@pytest.fixture
def stratified(make_study, tmp_path):
    (texts := tmp_path / "study/texts").mkdir(parents=True)
    (texts / "questions.csv").write_text("questionnaire,id,type,text,options\nabout,skill,single,Skill?,low|mid|high\n")
    return make_study(
        TWO_BY_TWO | {"serve.screening": "about", "serve.at_end": "", "design.stratify_by": "about.skill"}
    )


def test_arms_are_balanced_in_each_stratum_at_every_moment(stratified):
    counts = {skill: Counter(dict.fromkeys(CELLS, 0)) for skill in ("low", "mid", "high")}
    for at, skill in enumerate(random.Random(0).choices(list(counts), [5, 2, 1], k=30)):
        said = Answered(questionnaire="about", answers={"skill": skill})
        stratified._workspace.log.append(Event(participant=f"p{at}", actor="person", body=said))
        counts[skill][stratified.enrol(f"p{at}")] += 1
        assert max(counts[skill].values()) - min(counts[skill].values()) <= 1
    people = stratified.people()
    assert people["stratum"].value_counts().to_dict() == {skill: count.total() for skill, count in counts.items()}
    assert people["place"].is_unique


def test_a_refilled_place_stays_in_its_stratum(stratified):
    with pytest.raises(tahi.TahiError, match=r"answer to about\.skill"):
        stratified.enrol("unasked")
    arms = [stratified.enrol(name, stratum="low") for name in ("a", "b")]
    stratified.withdraw("a")
    stratified.refill("a")
    stratified.enrol("c", stratum="high")
    assert stratified.enrol("d", stratum="Low") == arms[0]
    assert stratified.people().set_index("participant")["place"].to_dict() == {"b": 1, "c": 4, "d": 0}
