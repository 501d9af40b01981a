"""What was rolled back teaches nothing again by any path, and rolling forward restores it."""

import threading

import pytest
from scripted import DRAFT

from tahi_nb.core.context import Outcome
from tahi_nb.workspace.episodes import history

RULE = "Never use exclamation marks."


class Spy:
    """A recipe that notes what it is given to learn from. Training gets the same `Lesson`."""

    name, lessons, pause = "spy", [], None

    def update(self, lesson):
        Spy.lessons.append([episode.final for episode in lesson.history])
        if pause := Spy.pause:
            Spy.pause = None
            pause()
        return Outcome(context=lesson.context)


@pytest.fixture
def spied(make_study):
    Spy.lessons, Spy.pause = [], None
    return make_study({"study.arms": "spy", "arm.spy.recipe": f"python:{__name__}:Spy"})


def do(study, text, said=None, wait=True):
    (session := study.session("p")).trigger()
    if said:
        session.say(said)
    session.edit(text)
    session.finish(wait=wait)
    return session.agent


def rules(criteria):
    return [criterion.text for criterion in criteria if "exclamation" in criterion.text]


def test_a_rule_is_not_evolved_again_from_old_history(make_study):
    agent = do(study := make_study({"study.arms": "enforce"}), DRAFT.replace("!", "."), RULE)
    (session := study.session("p")).trigger()
    assert rules(session.rubric) and "!" not in session.draft
    agent.rollback(0)
    assert not rules(session.rubric)
    session.edit(DRAFT)
    session.say("Mention the queen.")
    session.trigger()
    assert not rules(session.rubric) and "!" in session.draft
    agent.rollback(1)
    assert len(rules(session.rubric)) == 1
    session.trigger()
    assert "!" not in session.draft
    session.finish()
    assert len(rules(agent.context.criteria)) == 1


@pytest.mark.parametrize("said", [None, "Mention the queen."])
def test_an_open_session_does_not_hand_a_rule_back(make_study, said):
    agent = do(study := make_study({"study.arms": "enforce"}), DRAFT.replace("!", "."), RULE)
    (session := study.session("p")).trigger()
    session.add_criterion("Mentions June.")
    if said:  # evolution gives the carried criterion more evidence
        session.say(said)
        session.trigger()
    agent.rollback(0)
    session.finish()
    assert not rules(agent.context.criteria) and "Mentions June." in [c.text for c in agent.context.criteria]
    (episode,) = history(study._workspace, "p", "enforce")
    assert episode.unenforced is None  # or training would set the draft with its marks against the one without
    assert "!" in agent.solve("Describe ants.")


def test_examples_and_skills_leave_out_what_was_rolled_back(make_study, prompts):
    def told(version=None):
        prompts()
        agent.solve("Describe ants.", version)
        chat = " ".join(prompts())
        return [word for word in ("aardvark", "bison", "coati", "dingo") if word in chat]

    study = make_study({"study.arms": "context", "context.examples": 9})
    do(study, "Bees meet an aardvark.")
    (agent := do(study, "In short: bees meet a bison.")).rollback(1)
    do(study, "In short: bees meet a coati.")
    assert told() == ["aardvark", "coati"] and "In short" not in agent.export_markdown()
    assert told(version=2) == ["aardvark", "bison"]
    agent.rollback(2)
    do(study, "Bees meet a dingo.")
    assert told() == ["aardvark", "bison", "dingo"]


def test_no_lesson_holds_rolled_back_imports_or_sessions(spied, tmp_path):
    def imported(*texts):
        rows = [f"p,Write.,Bees.,{text}" for text in texts]
        (tmp_path / "edits.csv").write_text("\n".join(["participant,instruction,before,after", *rows]))
        spied.import_edits(tmp_path / "edits.csv")

    imported("One.")
    imported("Two.", "Three.")
    (agent := do(spied, "Four.")).rollback(1)
    agent.adapt()
    imported("Five.")
    do(spied, "Six.")
    assert Spy.lessons[3:] == [["One."], ["One.", "Five."], ["One.", "Five.", "Six."]]
    agent.rollback(3)
    do(spied, "Seven.")
    assert Spy.lessons[-1] == ["One.", "Two.", "Three.", "Four.", "Seven."]


@pytest.mark.parametrize("earlier", [[], ["One."]])
def test_an_update_under_way_does_not_undo_a_rollback(spied, earlier):
    for text in earlier:
        do(spied, text)
    learning, go = threading.Event(), threading.Event()
    Spy.pause = lambda: (learning.set(), go.wait(60))
    agent = do(spied, "Two.", wait=False)
    assert learning.wait(60)
    agent.rollback(0)
    go.set()
    agent.wait()
    assert (agent.version, agent.updates[-1].status) == (0, "skipped")
    do(spied, "Three.")
    assert Spy.lessons[-1] == ["Three."]
    if earlier:
        agent.rollback(1)
        agent.adapt()
        assert Spy.lessons[-1] == ["One.", "Two."]
