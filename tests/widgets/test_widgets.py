"""The widgets' Python side, driven by the messages that the browser sends."""

import json
import queue
import threading
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import DRAFT

from tahi_nb.agent.editor import Editor
from tahi_nb.core import events as ev
from tahi_nb.core.context import GuardResult
from tahi_nb.core.errors import TahiError
from tahi_nb.core.plan import Step, place
from tahi_nb.core.state import fold
from tahi_nb.core.tasks import Task
from tahi_nb.domains.registry import bundled
from tahi_nb.domains.text.text_domain import TEXT
from tahi_nb.study.sessions.session import Session
from tahi_nb.widgets import live
from tahi_nb.widgets.agent_widgets import AgentVersions, ContextEditor
from tahi_nb.widgets.blame import blame
from tahi_nb.widgets.editors import DeliverableEditor, MessageEditor, PlanEditor, Workbench
from tahi_nb.widgets.session_messages import destination, perform
from tahi_nb.widgets.views import activity_view
from tahi_nb.workspace.dispatch import Activity

KEYS = count()


class Browser:
    """Stands where the page would."""

    def __init__(self, widget):
        self.widget, self.answers = widget, queue.Queue()
        widget.send = self.answers.put

    def post(self, action, /, key=None, target=None, kind="act", **args):
        message = {"type": kind, "key": key or f"k{next(KEYS)}", "name": action, "args": args}
        self.widget._handle_custom_msg(message | {"target": target or self.widget.view["id"]}, [])

    def act(self, action, /, **args):
        self.post(action, **args)
        return self.answers.get(timeout=60)

    def until(self, holds):
        changed = threading.Event()
        self.widget.observe(lambda _: changed.set())
        while not holds(self.widget):
            assert changed.wait(60)
            changed.clear()


@pytest.fixture
def show():
    widgets = []
    yield lambda widget: widgets.append(widget) or Browser(widget)
    for widget in widgets:
        widget.close()


def history(*versions):
    task = Task(id="t", instruction="Write.")
    story = [("person", ev.SessionStarted(task=task, index=0))]
    story += [(who, ev.Wrote(id=f"v{n}", file="a.md", text=text)) for n, (who, text) in enumerate(versions, 1)]
    return fold(ev.Event(participant="p", arm="full", session="s", actor=who, body=body) for who, body in story)


def changed(stretches):
    return [(each["before"], each["after"], each["actor"]) for each in stretches if each["actor"]]


def test_each_change_goes_to_whoever_made_it():
    state = history(
        ("agent", "One, two, three, four."),
        ("person", "Uno, two, three, four."),
        ("agent", "Uno, two, three, cuatro."),
        ("person", "Uno, two, three, cuatro. Five"),
    )
    assert changed(blame(state, "v1", "v4", TEXT.editor.changes)) == [
        ("One", "Uno", "person"),
        ("four", "cuatro", "agent"),
        ("", " Five", "person"),
    ]
    assert changed(blame(state, "v3", "v1", TEXT.editor.changes)) == [
        ("Uno", "One", "person"),
        ("cuatro", "four", "agent"),
    ]
    assert changed(blame(state, "v2", "v2", TEXT.editor.changes)) == []


def test_a_deletion_goes_to_whoever_deleted_and_joint_work_to_both():
    state = history(("agent", "Keep; cut"), ("agent", "Keep;"), ("person", "Keep;"))
    assert changed(blame(state, "v1", "v3", TEXT.editor.changes)) == [(" cut", "", "agent")]
    state = history(("agent", "Bees."), ("person", "Bees fly."), ("agent", "Bees fly far."))
    assert changed(blame(state, "v1", "v3", TEXT.editor.changes)) == [("", " fly far", "both")]


def test_a_text_that_repeats_itself_is_paired_by_its_longest_runs():
    kept, cut = "This is a simple method for speech. ", "It is a fast way, a simple one, a method that is for speech."
    state = history(("agent", kept + cut), ("person", "It is cheap. " + kept))
    assert changed(blame(state, "v1", "v2", TEXT.editor.changes)) == [
        ("", "It is cheap. ", "person"),
        (cut, "", "person"),
    ]


TEXTS = st.lists(st.sampled_from(["a", "b", " ", ".", "\n", "🐝", "a b c d "])).map("".join)


@given(st.lists(st.tuples(st.sampled_from(["agent", "person"]), TEXTS), min_size=1, max_size=5), st.data())
def test_a_comparison_spells_out_both_versions(versions, data):
    state = history(*versions)
    old, new = (data.draw(st.sampled_from(state.versions)) for _ in range(2))
    stretches = blame(state, old.id, new.id, TEXT.editor.changes)
    assert "".join(each["before"] for each in stretches) == old.text
    assert "".join(each["after"] for each in stretches) == new.text


@pytest.mark.parametrize(
    ("step", "direction", "outline"),
    [
        ("c", "up", "c a a/b"),
        ("a", "down", "c a a/b"),
        ("c", "in", "a a/b a/c"),
        ("b", "out", "a b c"),
        *[(step, way, "a a/b c") for step, way in [("a", "up"), ("c", "down"), ("a", "in"), ("a", "out")]],
    ],
)
def test_moves(step, direction, outline):
    steps = tuple(Step(id=name, description=name, parent="a" if name == "b" else None) for name in "abc")
    index, parent = destination(steps, step, direction)
    moved = place(steps, Step(id=step, description=step, parent=parent), index)
    assert " ".join(f"{each.parent}/{each.id}" if each.parent else each.id for each in moved) == outline


def test_showing_a_session_starts_nothing(study, show):
    session = study.session("p01")
    browser = show(Workbench(session))
    assert "error" not in browser.act("say", text="Hello.")
    assert session.state.turns == []
    assert session.activity() is None


def test_actions_keep_their_order_and_stay_off_the_main_thread(study, show, monkeypatch):
    session, threads, say = study.session("p01"), set(), Session.say
    monkeypatch.setattr(Session, "say", lambda *args: threads.add(threading.current_thread()) or say(*args))
    browser = show(MessageEditor(session))
    for number in range(10):
        browser.post("say", text=str(number))
    assert [browser.answers.get(timeout=60).get("error") for _ in range(10)] == [None] * 10
    assert [entry["text"] for entry in browser.widget.view["thread"]] == list("0123456789")
    assert len(threads) == 1
    assert threading.main_thread() not in threads


def test_an_action_sent_again_to_a_new_kernel_is_logged_once(study, show):
    first = study.session("p01").edit("Bees visit clover in June.")
    study.session("p01").edit("Bees visit clover in July.")
    answers = []
    for _ in range(2):
        browser = show(Workbench(study.session("p01")))
        browser.act("say", key="said", text="Shorter.")
        answers.append(browser.act("edit", key="e", file=first.file, base=first.id, text="Ants visit clover in June."))
    state = study.session("p01").state
    assert [note.text for note in state.messages] == ["Shorter."]
    assert len(state.versions) == 3
    merged = {"id": state.head().id, "text": "Ants visit clover in July.", "kept_beside": False}
    assert [answer["result"] for answer in answers] == [merged, merged]


def test_refusals_and_faults_are_answered_and_the_widget_goes_on(study, show, monkeypatch):
    browser = show(MessageEditor(study.session("p01")))
    assert "100,000 characters" in browser.act("say", text="x" * 100_001)["error"]
    assert "no action 'next'" in browser.act("next")["error"]
    monkeypatch.setattr(Session, "stop", lambda _: {}["the arm is full"])
    error = browser.act("stop")["error"]
    assert "KeyError" in error
    assert "arm" not in error
    assert "error" not in browser.act("say", text="Still here.")


def test_a_fault_of_the_store_is_worded_for_whoever_reads_it(study, show, monkeypatch, caplog):
    def full(*_):
        raise TahiError("study.db cannot be synced. Check the disk.") from OSError(28, "No space left on device")

    session = study.session("p01")
    monkeypatch.setattr(Session, "say", full)
    monkeypatch.setattr(type(session.agent), "rollback", full)
    assert show(MessageEditor(session)).act("say", text="Hello")["error"].startswith("The study cannot save just now")
    assert caplog.messages == ["study.db cannot be synced. Check the disk."]
    assert show(AgentVersions(session.agent)).act("rollback", version=0)["error"] == caplog.messages[0]


def test_active_time_that_is_sent_again_counts_once(study, show):
    for _ in range(2):
        assert "error" not in show(Workbench(study.session("p01"))).act("spend", key="same", seconds=12)
    assert list(study.sessions(everything=True)["active_seconds"]) == [12]


def test_a_widget_follows_the_log_until_it_is_closed(study, show):
    session = study.session("p01")
    browser = show(PlanEditor(session))
    study.session("p01").add_step("Added elsewhere")
    browser.until(lambda widget: [step["description"] for step in widget.view["steps"]] == ["Added elsewhere"])
    browser.widget.close()
    browser.widget._thread.join(60)
    assert not browser.widget._thread.is_alive()


def test_a_widget_that_nobody_looks_at_waits_for_a_ping(study, show, monkeypatch):
    monkeypatch.setattr(live, "_WATCHED_FOR", 0)
    session = study.session("p01")
    browser = show(DeliverableEditor(session))
    session.edit("Written elsewhere.")
    assert browser.widget.view["files"] == []
    assert browser.act("", kind="ping") == {"type": "pong"}
    browser.until(lambda widget: widget.view["files"])


def test_finishing_goes_on_once_and_leaves_the_last_turn_to_rate(make_study, show):
    study = make_study({"study.sessions": 2, "study.arms": "baseline"})
    first = study.session("p01")
    first.trigger()
    browser = show(Workbench(first))
    for _ in range(2):  # a double click must not finish the second task too
        assert "error" not in browser.act("finish", target=first.id)
    second = study.session("p01")
    assert (browser.widget.view["id"], browser.widget.view["number"]) == (second.id, 2)

    browser = show(Workbench(second))  # as after a restart
    turn = browser.widget.view["previous"]["turn"]["id"]
    browser.act("rate", target=first.id, stars=4, turn=turn)
    assert first.state.turns[-1].stars == 4

    second.trigger()
    second.rate(None)
    browser.act("finish", target=second.id)
    assert (browser.widget.view["ended"], browser.widget.view["previous"]) == (True, None)


def test_a_late_rating_does_not_land_on_a_newer_turn(study, show):
    session = study.session("p01")
    session.trigger()
    session.trigger()
    answer = show(MessageEditor(session)).act("rate", stars=1, turn=session.state.turns[0].id)
    assert "another turn" in answer["error"]
    assert [turn.stars for turn in session.state.turns] == [None, None]


def test_nothing_sent_to_a_participant_names_the_arm(make_study, show):
    study = make_study({"arm.zebra.context": "yes"})
    study.enrol("p01", arm="zebra")
    session = study.session("p01")
    session.trigger()
    session.add_criterion("No exclamation marks.")
    session.edit(DRAFT.replace("!", "."))
    session.finish()
    session.next().trigger()
    for kind in (Workbench, ContextEditor):
        sent = json.dumps(show(kind(session.next())).widget.get_state(["view", "activity", "problem"]))
        assert "exclamation" in sent
        assert "zebra" not in sent
    for kind in ("turn", "update", "solve"):
        assert "adapter" not in json.dumps(activity_view(Activity(kind, "Training the adapter"), TEXT))
    shown = [activity_view(Activity("turn", "Writing again", in_every_arm=same), TEXT) for same in (True, False)]
    assert [view["label"] for view in shown] == ["Writing again", "The agent is working"]


def test_context_edits_are_safe_to_send_twice(study, show):
    agent = study.session("p01").agent
    browser = show(ContextEditor(agent))
    for _ in range(2):
        browser.act("remember", text="Uses British spelling.")
        browser.act("edit_skill", id=None, name="Summarise", text="Read it.\n\n Cut it. ")
    assert [line.text for line in agent.context.memory] == ["Uses British spelling."]
    assert [skill.steps for skill in agent.context.skills] == [("Read it.", "Cut it.")]
    line = agent.context.memory[0].id
    assert [browser.act("forget", id=line).get("error") for _ in range(2)] == [None, None]
    assert agent.context.memory == ()


def test_a_diverged_update_can_be_shown(study, show):
    agent = study.session("p01").agent
    guard = GuardResult(passed=False, measures={"fluency": (1.0, 0.25)})
    body = ev.Updated(version=1, by="weights", status="refused", losses=(0.7, float("nan")), guard=guard)
    study._workspace.log.append(
        ev.Event(participant="p01", arm=agent.arm, actor="adaptation", body=body.model_copy(update={"losses": ()}))
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(agent), "updates", [body])
        (update,) = show(AgentVersions(agent)).widget.view["updates"]
    assert update["losses"] == [0.7, None]
    assert update["guard"]["measures"] == {"fluency": [1.0, 0.25]}


@pytest.mark.parametrize("kind", [Workbench, PlanEditor, ContextEditor, AgentVersions])
def test_the_wrong_object_is_refused(study, kind):
    with pytest.raises(TahiError, match=r"not Study\. Pass study\."):
        kind(study)


def test_a_request_after_a_long_source_is_shown_first(make_study, show):
    tasks = [
        Task(id="after", instruction="Paper: Bees fly.\n\nWrite its abstract.", source="Bees\n\nBees fly."),
        Task(id="inside", instruction="Is “Bees fly.” true?", source="Bees fly."),
    ]
    views = [show(Workbench(make_study(tasks=[task], name=task.id).session("p01"))).widget.view for task in tasks]
    assert [(view["request"], view["instruction"]) for view in views] == [
        ("Write its abstract.", "Paper: Bees fly."),
        ("", "Is “Bees fly.” true?"),
    ]


def test_each_bundled_domain_names_a_mode_that_the_front_end_has():
    folders = {path.parent.name for path in Path(__file__).parents[2].glob("frontend/src/domains/*/mode.tsx")}
    assert {domain.editor.mode for domain in bundled().values()} | {Editor.mode} == folders


@pytest.mark.parametrize(
    ("settings", "shown"), [({}, False), ({"arm.context.show_memory": "yes"}, True), ({"study.preset": "paper"}, True)]
)
def test_memory_is_on_the_workbench_only_where_the_arm_shows_it(make_study, settings, shown):
    session = make_study({"study.arms": "context"} | settings).session("p01")
    session.agent.remember("Likes lists.")
    (bench := Workbench(session)).close()
    assert ("Likes lists." in str(bench.view)) is shown
    for key in ("first", "again"):
        answer = bench.reply(
            {"type": "act", "key": key, "target": session.id, "name": "remember", "args": {"text": "No puns."}}
        )
        assert ("error" not in answer) is shown
    assert [line.text for line in session.agent.context.memory] == ["Likes lists.", *["No puns."] * shown]


@pytest.mark.parametrize(
    ("bursts", "kept"),
    [
        ([[1, 0.5, 0, 0, 5, 5, "typed"]], True),
        ([[1, 0.5, 0, 0, 4, 4, "typed"]], False),
        ([[1, 0.5, 90, 0, 5, 5, "typed"]], False),
        ([[1, 0.5, 0, -5, 0, 1, "typed"]], False),
        ([[1, 0.5, 0, 0, 5, 5, "dreamt"]], False),
        ("nonsense", False),
    ],
)
def test_a_record_of_typing_that_does_not_add_up_is_dropped_and_the_text_saved(study, bursts, kept):
    session = study.session("p01")
    base = session.edit("Bees fly.")
    edit = {"text": "Wild Bees fly.", "file": base.file, "base": base.id}
    perform(session, "k", "edit", edit | {"typing": {"start": base.id, "bursts": bursts}})
    wrote = [event.body for event in session.state.events if event.body.kind == "file_edit"][-1]
    assert (wrote.text, wrote.typing is not None) == ("Wild Bees fly.", kept)
