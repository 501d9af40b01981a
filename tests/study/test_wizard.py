"""Arms in which a researcher answers, or nobody does."""

import json
import time

import pytest
from scripted import DRAFT

import tahi_nb as tahi
from tahi_nb.widgets.screens import Screen

OZ = {"study.arms": "oz", "arm.oz.agent": "wizard"}


def until(find):
    for _ in range(3000):
        if found := find():
            return found
        time.sleep(0.02)
    raise AssertionError("It never happened.")


def suggested(wizard):
    return until(lambda: [turn for turn in wizard.waiting() if turn.suggestion])[0]


def test_a_turn_waits_for_the_wizard_and_the_log_says_who_wrote(make_study):
    study = make_study(OZ)
    (session := study.session("p01")).trigger(wait=False)
    turn = suggested(tahi.Study(study.folder).wizard("A"))
    assert list(turn.suggestion.files.values()) == [DRAFT]
    screen = Screen(session)
    assert not session.state.files and screen.doing()["kind"] == "turn"
    assert "amazing" not in json.dumps([screen.bench(), screen.doing()])

    (wizard := study.wizard("W7")).answer(turn, "Bees visit clover.", "Here you are.", key="once")
    wizard.answer(turn, "Bees visit clover.", key="once")
    with pytest.raises(tahi.TahiError, match="That turn is over"):
        study.wizard("B").answer(turn, "Too late.")
    until(lambda: not session.state.running)
    state = session.state
    assert (state.first_draft.text, state.first_draft.made_by.model) == ("Bees visit clover.", "wizard:W7")
    assert state.turns[-1].status == "done" and {state.step_state(step.id) for step in state.steps} == {"done"}
    assert {item.stale for item in session.rubric} == {False}
    assert not any(word in json.dumps(screen.bench()) for word in ("wizard", "W7", "amazing"))

    session.say("Add to the text.")
    session.trigger(wait=False)
    turn = suggested(wizard)
    assert turn.requests == ["Message: “Add to the text.”"]
    session.edit("Honey bees visit clover.")
    wizard.answer(turn, turn.suggestion.files)
    until(lambda: not session.state.running)
    assert (session.draft, session.state.head().made_by.model) == (
        "Honey bees visit clover. They also dance.",
        "scripted",
    )
    relays = [event.body for event in session.state.events if event.body.kind == "relay"]
    assert [(each.wizard, each.as_suggested) for each in relays] == [("W7", False), ("W7", True)]
    session.finish()
    assert study.sessions()["final"].tolist() == [session.draft]
    assert "wizard:W7" in "".join(path.read_text("utf-8") for path in study.export(formats=["csv"]).glob("*.csv"))


@pytest.mark.parametrize("marker", ["[fail]", "[slow]"])
def test_the_wizard_needs_no_suggestion(make_study, marker):
    study = make_study(OZ, [tahi.Task(id="a", instruction=f"Describe bees. {marker}")])
    (session := study.session("p01")).trigger(wait=False)
    wizard = study.wizard()
    if marker == "[fail]":
        assert "the model broke" in suggested(wizard).suggestion.error
    until(lambda: session.state.steps)
    wizard.answer(wizard.waiting()[0], "Bees hum.")
    until(lambda: not session.state.running)
    assert [version.text for version in session.state.versions] == ["Bees hum."]
    assert session.state.turns[-1].status == "done"


def test_a_participant_is_not_stuck_when_the_wizard_is_away(make_study):
    study = make_study(OZ)
    (session := study.session("p01")).say("Short, please.")
    session.trigger(wait=False)
    turn = suggested(wizard := study.wizard())
    until(lambda: not study._workspace.jobs.pending())
    session.trigger(wait=False)
    session.stop()
    assert (session.state.running, wizard.waiting(), len(session.state.pending)) == (None, [], 1)
    with pytest.raises(tahi.TahiError, match="That turn is over"):
        wizard.answer(turn, "Too late.")
    session.replan()
    session.write_alone("My own words.")
    session.finish()
    assert session.state.closed


def test_without_an_agent_the_person_writes_alone(make_study, prompts):
    study = make_study({"study.arms": "baseline, alone", "arm.alone.agent": "none"})
    study.enrol("p01", "alone")
    session = study.session("p01")
    assert (session.channels, session.has_agent, session.shows_plan, session.draft) == (
        ("deliverable",),
        False,
        False,
        "",
    )
    with pytest.raises(tahi.TahiError, match="without an agent"):
        session.trigger()
    session.edit("Bees visit clover.")
    session.finish()
    assert study.sessions()["final"].tolist() == ["Bees visit clover."]
    tahi.evaluate(study)
    assert not any("Describe the life" in chat and "writing assistant" in chat for chat in prompts())
    assert "alone" in tahi.report(study).read_text("utf-8")
    with pytest.raises(tahi.TahiError, match="primary_outcome = frozen needs an agent's draft"):
        study.freeze()
    with pytest.raises(tahi.TahiError, match="'alone' has agent = none"):
        study.enrol("sim", "alone", persona="terse")
