"""The deliverable stays what it is, a cut reply loses nothing, and a model's fault is no dead end."""

import threading
import zipfile
from dataclasses import replace

import pytest
from provider import Provider, plain
from scripted import DRAFT, Scripted
from study.test_session import until

import tahi_nb as tahi
from agent.test_driver import CALLER, plan, write
from tahi_nb import TahiError
from tahi_nb.core import events as ev
from tahi_nb.core.plan import Step
from tahi_nb.core.state import fold
from tahi_nb.inputs.settings_file import with_values
from tahi_nb.models.protocol import ModelError, Reply

LONG = " ".join(f"Hive number {n} gave honey in the warm summer months." for n in range(290))
MINE = "Bees work hard in spring."


class Limited(Scripted):
    """Writes a word a token up to the limit or to its `window`. It refuses `[refuse]`, and hangs on `[hang]`."""

    window, small = 10**6, False

    def __init__(self):
        self.limits, self.hanging, self.wake = [], threading.Event(), threading.Event()

    def generate(self, request, on_text=None, stop=None):
        last = request.messages[-1]["content"]
        if "[refuse]" in last:
            raise ModelError("The model refused.")
        if request.schema:
            return super().generate(request)
        if "[hang]" in last:
            self.hanging.set()
            self.wake.wait(120)
        self.limits.append(request.max_new_tokens)
        reply = super().generate(request)
        words, most = reply.text.replace("number 7 ", "seven ").split(" "), min(request.max_new_tokens, self.window)
        return replace(reply, text=" ".join(words[:most]), finish="length" if len(words) > most else "done")


LIMITED = Limited()


def limited():
    return LIMITED


@pytest.fixture
def model():
    LIMITED.__init__()
    CALLER.__init__()
    yield LIMITED
    LIMITED.wake.set()


@pytest.fixture
def begin(make_study, model):
    def start(settings=None, arm="baseline", instruction="Describe bees.", tools=False):
        name = "agent.test_driver:caller" if tools else "agent.test_turn_faults:limited"
        tasks = [tahi.Task(id="first", instruction=instruction), tahi.Task(id="second", instruction="Describe ants.")]
        settings = {"agent.model": f"python:{name}", "tools.execute": "off", "study.arms": arm} | (settings or {})
        return make_study(settings, tasks).session("p01")

    return start


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("tools", [False, True])
def test_no_change_to_the_plan_changes_the_deliverable(begin, tools, whole):
    session = begin(tools=tools)
    CALLER.script = [[plan("text.md"), write(DRAFT)], "Done.", [write("A list.", "sources.md")]]
    session.trigger()
    session.edit(MINE)
    own, added = session.state.steps[0], session.add_step("List the sources", file="sources.md")
    session.trigger(None if whole else added.id)
    assert session.state.files == ["text.md", "sources.md"] and session.draft == MINE
    for index in (0, 1):
        session.move_step(added.id, index)
        assert session.state.file == "text.md"
    session.remove_step(own.id)
    session.finish()
    assert tahi.Study(session._workspace.folder).sessions().loc[0, ["first_draft", "final"]].tolist() == [DRAFT, MINE]


@pytest.mark.parametrize("deleted", [False, True])
def test_a_message_revises_the_deliverable_wherever_its_step_is(begin, deleted):
    (session := begin()).trigger()
    session.trigger(session.add_step("List the sources", file="sources.md").id)
    if deleted:
        session.remove_step(session.state.steps[0].id)
    session.say("Add a sentence.")
    session.trigger()
    assert [version.file for version in session.state.turns[-1].wrote] == ["text.md"]


def test_a_person_may_choose_another_deliverable(begin):
    (session := begin()).trigger()
    session.trigger(session.add_step("Write it anew", file="new.md").id)
    session.edit(MINE, "new.md")
    with pytest.raises(TahiError, match=r"No file 'nwe\.md'"):
        session.set_deliverable("nwe.md")
    session.set_deliverable("new.md")
    session.move_step(session.state.steps[1].id, 0)
    session.finish()
    assert tahi.Study(session._workspace.folder).sessions().loc[0, "final"] == MINE
    assert [e.actor for e in session.state.events if e.body.kind == "designate"] == ["person"]


def test_notes_are_not_finished_in_place_of_an_unwritten_deliverable(begin):
    session = begin()
    notes = session.add_step("Take notes", file="notes.md")
    session.add_step("Write it up", file="text.md")
    session.trigger(notes.id)
    with pytest.raises(TahiError, match=r"text\.md is not written"):
        session.finish()


def test_a_model_that_leaves_its_plan_aside_still_hands_over_a_deliverable(begin):
    session = begin(tools=True)
    CALLER.script = [[plan("text.md"), write(DRAFT, "report.md")]]
    session.trigger()
    assert (session.state.file, session.state.first_draft.text) == ("report.md", DRAFT)


def test_a_log_that_names_no_deliverable_keeps_the_one_it_had():
    steps = tuple(Step(description=name, file=name) for name in ("text.md", "sources.md"))
    bodies = [ev.SessionStarted(task=tahi.Task(id="a", instruction="Write."), index=0), ev.Planned(steps=steps)]
    bodies += [ev.Wrote(file=step.file, text=step.file) for step in steps]
    state = fold(ev.Event(participant="p01", arm="full", session="s", actor="agent", body=body) for body in bodies)
    assert state.first_draft.text == state.file == "sources.md"


def revise_long(session):
    session.trigger()
    session.edit(LONG)
    session.say("Spell out the 7.")
    session.trigger()


@pytest.mark.parametrize("small", [False, True])
@pytest.mark.parametrize("settings", [{}, {"agent.max_new_tokens": 40}])
def test_a_revision_has_room_for_a_long_text(begin, model, monkeypatch, settings, small):
    monkeypatch.setattr(model, "small", small)
    revise_long(session := begin(settings))
    assert session.draft == LONG.replace("number 7 ", "seven ") + " They also dance."
    assert model.limits[0] == settings.get("agent.max_new_tokens", 256 if small else 4096)


def test_a_first_draft_has_room_for_the_length_asked(begin, model):
    begin(instruction="Write a 3,000-word essay on bees.").trigger()
    assert model.limits == [6000]


def test_a_hosted_model_named_after_the_study_was_made_is_not_held_to_a_paragraph(begin):
    session = begin()
    with Provider(plain) as provider:
        path = session._workspace.folder / "settings.ini"
        path.write_text(with_values(path.read_text(encoding="utf-8"), provider.settings()), encoding="utf-8")
        session.trigger()
        assert max(body["max_tokens"] for body in provider.requests if "response_format" not in body) >= 4096


@pytest.mark.parametrize("arm", ["baseline", "enforce"])
def test_a_revision_that_is_still_cut_is_kept_beside_the_whole_text(begin, model, monkeypatch, arm):
    monkeypatch.setattr(model, "window", 255)
    session = begin(arm=arm)
    session.add_criterion('Does not contain "honey".')
    session.add_criterion('Contains "clover".')
    revise_long(session)
    state = session.state
    assert session.draft == LONG and state.versions[-1].kept_beside
    assert "cut off at the length limit" in state.messages[-1].text and "Revised" not in state.messages[-1].text
    assert "Message: “Spell out the 7.”" in state.pending


def test_a_cut_reply_in_place_of_a_tool_call_is_kept_beside_the_whole_text(begin):
    session = begin(tools=True)
    cut = Reply(LONG[:12_000], "length")
    CALLER.script = [[plan("text.md"), write(DRAFT)], "Done.", cut, cut]
    revise_long(session)
    assert session.draft == LONG and "cut off" in session.state.messages[-1].text
    assert CALLER.requests[-1].max_new_tokens > 5000


def test_the_guided_driver_reads_attachments_whole_and_says_which_it_cannot(make_study, prompts, tmp_path):
    (tmp_path / "log.txt").write_text(LONG)
    (tmp_path / "torn.pdf").write_bytes(b"%PDF-1.4")
    page = b"1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj 2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj "
    page += b"3 0 obj<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</Font<</F<</Subtype/Type1>>>>>>>>endobj "
    page += b"4 0 obj<</Length 34>>stream\nBT /F 9 Tf (Swarmed in May.) Tj ET\nendstream endobj"
    (tmp_path / "may.pdf").write_bytes(b"%PDF-1.4\n" + page + b"\ntrailer<</Root 1 0 R>>\nstartxref\n1\n%%EOF")
    with zipfile.ZipFile(tmp_path / "june.docx", "w") as word:
        space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        word.writestr("word/document.xml", f'<document xmlns="{space}"><p><t>Requeened in June.</t></p></document>')
    files = [tmp_path / name for name in ("log.txt", "torn.pdf", "may.pdf", "june.docx")]
    session = make_study(tasks=[tahi.Task(id="a", instruction="Summarise.", attachments=files)]).session("p01")
    session.trigger()
    assert any(all(text in chat for text in (LONG, "Swarmed in May.", "Requeened in June.")) for chat in prompts())
    assert [note.text for note in session.state.messages][:-1] == ["The agent cannot read torn.pdf."]


def to_the_end(session):
    """Skip what is left, and give the completion code."""
    visit = tahi.Study(session._workspace.folder).visit("p01")
    while (stage := visit.stage.name) != "done":
        steps = {"consent": visit.consent, "task": lambda: visit.session().skip()}
        steps |= {"questionnaire": lambda: visit.answer({}), "guidelines": lambda: visit.guide("")}
        steps.get(stage, visit.proceed)()
    return visit.completion_code


@pytest.mark.filterwarnings("ignore:The task is finished")
@pytest.mark.parametrize("fault", ["[refuse]", "[fail]", "[empty]", "cap"])
def test_after_a_fault_one_can_write_alone_in_any_arm(begin, fault):
    settings = {"arm.chat.channels": "message", "models.token_cap": 5 if fault == "cap" else 0}
    session = begin(settings, "chat", f"Describe bees. {fault}")
    with pytest.raises(TahiError):
        session.trigger()
    with pytest.raises(TahiError, match="switched off"):
        session.edit(MINE)
    session.write_alone()
    session.edit(MINE)
    session.finish()
    assert session.state.alone and session.state.first_draft is None and session.draft == MINE
    assert to_the_end(session)


def test_a_revision_of_a_text_written_alone_is_no_first_draft(begin):
    session = begin()
    session.edit(MINE)
    session.trigger()
    session.finish()
    assert (
        session.draft == f"{MINE} They also dance."
        and tahi.Study(session._workspace.folder).sessions().first_draft.isna().all()
    )


@pytest.mark.parametrize("way", ["write_alone", "skip", "stop"])
def test_a_model_that_hangs_holds_nobody_up_and_its_late_reply_is_dropped(begin, model, monkeypatch, way):
    monkeypatch.setattr("tahi_nb.study.sessions.session_flow._GRACE", 0.1, raising=False)
    session = begin(instruction="Describe bees. [hang]")
    session.trigger(wait=False)
    assert model.hanging.wait(60)
    getattr(session, way)()
    until(lambda: session.activity() is None)
    assert session.state.turns[-1].status == "stopped"
    if way != "skip":
        session.edit(MINE)
        session.finish(wait=False)
    model.wake.set()
    session.next().trigger()
    assert [v.actor for v in session.state.versions if v.text] == ([] if way == "skip" else ["person"])


def test_a_task_is_skipped_without_a_worker(begin, monkeypatch):
    monkeypatch.setattr("tahi_nb.workspace.dispatch.ensure_worker", lambda workspace: None)
    (session := begin()).trigger(wait=False)
    session.skip()
    assert session.state.skipped and session.activity() is None and to_the_end(session)


def test_nothing_is_learnt_from_a_skipped_task(begin, prompts):
    (session := begin(arm="context")).trigger()
    session.add_criterion("No exclamation marks.")
    session.edit(MINE)
    session.skip()
    prompts()
    (second := session.next()).trigger()
    second.finish()
    assert not any(MINE in chat or "exclamation" in chat for chat in prompts())
    assert "exclamation" not in str(second.agent.context)
    assert (
        tahi.Study(session._workspace.folder).sessions().loc[0, ["first_draft", "final", "solo_success"]].isna().all()
    )
