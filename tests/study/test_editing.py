"""What a person does can be placed, told apart from the agent's work, and taken back."""

import pytest

import tahi_nb as tahi
from tahi_nb.core import events as ev
from tahi_nb.widgets.session_messages import answer, perform
from tahi_nb.widgets.views import session_view
from tahi_nb.workspace.study_folder import Workspace
from tahi_nb.workspace.verdicts import labelled

HIVE = "🐝 Young workers nurse. Older workers build. The oldest workers forage."
THIRD = HIVE.rindex("workers")


@pytest.fixture
def session(make_study):
    return make_study({"study.arms": "context"}).session("p01")


def agent_writes(session, text, **fields):
    wrote = ev.Wrote(file="text.md", text=text, **fields)
    Workspace(session._workspace.folder).record(session.state, "agent", wrote)
    return wrote.id


def compared(session, before, after):
    pieces = answer(session, "compare", {"before": before, "after": after})
    return [(piece["before"].strip(), piece["after"].strip(), piece["actor"]) for piece in pieces if piece["actor"]]


@pytest.mark.parametrize("beside", ["agent", "person"])
def test_after_a_clash_each_side_keeps_its_own_words(session, beside):
    start = agent_writes(session, "Bees visit clover in June. They rest at night. All of them hum.")
    theirs = "Bees visit heather in June. They rest at night. All of them buzz."
    mine = "Bees visit thyme in June. They sleep at night. All of them hum."
    if beside == "agent":
        person = session.edit(mine, base=start).id
        agent = agent_writes(session, theirs, base=start, kept_beside=True)
    else:
        agent = agent_writes(session, theirs, base=start)
        person = session.edit(mine, base=start).id
    assert session.state.versions[-1].kept_beside
    expected = [
        ("heather", "", "agent"),
        ("", "thyme", "person"),
        ("rest", "sleep", "person"),
        ("buzz", "hum", "agent"),
    ]
    assert compared(session, agent, person) == expected
    assert compared(session, person, agent)[:2] == [("thyme", "", "person"), ("", "heather", "agent")]


def test_words_that_the_person_wrote_before_a_clash_are_theirs_too(session):
    agent_writes(session, "Bees visit clover in June. They rest at night.")
    start = session.edit("Bees visit thyme in June. They rest at night.").id
    person = session.edit("Bees visit thyme in June. They sleep at night.").id
    agent = agent_writes(session, "Bees visit lime in June. They doze at night.", base=start, kept_beside=True)
    inserted = [(words, actor) for _, words, actor in compared(session, agent, person) if words]
    assert inserted == [("thyme", "person"), ("sleep", "person")]


def test_a_comment_says_which_occurrence_wherever_it_goes(session, prompts, tmp_path):
    session.trigger()
    session.edit(HIVE)
    session.comment("workers", "Say foragers.", occurrence=3)
    [comment] = session.state.comments
    assert comment.start == THIRD
    assert "3 of 3" in comment.place
    assert "oldest [workers] forage" in comment.place
    assert comment.place in session.state.pending[-1]
    assert comment.place in tahi.timeline(tahi.Study(session._workspace.folder), session.id)["text"].iloc[-1]
    tahi.Study(session._workspace.folder).export(tmp_path / "export")
    assert comment.place in next((tmp_path / "export").rglob("messages.csv")).read_text(encoding="utf-8")

    session.edit(f"Most bees are workers. {HIVE}")
    assert session_view(session.state, [], session.domain)["thread"][-1]["occurrence"] == 4
    prompts()
    session.trigger()
    assert any("4 of 4" in prompt and "oldest [workers] forage" in prompt for prompt in prompts())


def test_a_comment_is_never_put_on_an_occurrence_that_nobody_named(session):
    session.edit(HIVE)
    session.comment("workers", "Say bees.")
    session.comment("nurse", "Good.")
    assert [(note.start, note.place) for note in session.state.comments] == [(None, ""), (HIVE.index("nurse"), "")]
    for occurrence in (0, 4, "3"):
        with pytest.raises(tahi.TahiError, match="from 1 to 3"):
            session.comment("workers", "Say bees.", occurrence=occurrence)


def test_a_selection_is_found_in_a_text_that_has_changed_since(session):
    seen = session.edit(HIVE, "text.md")
    session.edit(f"Most bees are workers. {HIVE}")
    selection = {"quote": "workers", "text": "This one.", "file": "text.md"}
    perform(session, "k1", "comment", selection | {"lead": HIVE[:THIRD]})
    perform(session, "k2", "comment", selection | {"lead": f"Never saved as such. {HIVE[:THIRD]}"})
    assert (session.state.comments[0].version, session.state.comments[0].start) == (seen.id, THIRD)
    assert [entry["occurrence"] for entry in session_view(session.state, [], session.domain)["thread"]] == [4, 4]


def test_accepting_a_change_is_logged_and_is_no_feedback(session):
    first = agent_writes(session, "Bees visit clover.")
    second = agent_writes(session, "Bees visit heather.", base=first)
    session.accept(first, second)
    assert session.state.events[-1].body.changes == ((11, "clover", "heather"),)
    assert "heather" in tahi.timeline(tahi.Study(session._workspace.folder), session.id)["text"].iloc[-1]
    assert session.state.pending == []
    with pytest.raises(tahi.TahiError, match="do not lead"):
        session.accept(first, second, [(0, "Ants", "heather")])


def test_a_verdict_that_is_taken_back_is_no_label(session):
    session.edit("Bees hum!")
    criterion = session.add_criterion("No exclamation marks.").id
    before = session.state.pending
    session.verify(criterion, True)
    assert labelled(session.state) == [("check", False, True)]
    session.verify(criterion, None)
    assert [(item.passed, item.grader) for item in session.rubric] == [(False, "check")]
    assert (session.state.labels, session.state.pending) == ({}, before)

    session.verify(criterion, False)
    session.edit("Bees hum.")
    session.verify(criterion, False)
    session.verify(criterion, None)
    assert list(session.state.labels) == [(criterion, session.state.versions[0].id)]


def test_a_criterion_that_is_put_back_is_as_if_never_removed(session):
    session.trigger()
    criterion = session.add_criterion("No exclamation marks.").id
    session.add_criterion("At most 50 words.")
    session.verify(criterion, True)
    rubric, pending = session.rubric, session.state.pending
    session.remove_criterion(criterion)
    for _ in range(2):
        session.restore_criterion(criterion)
    assert (session.rubric, session.state.pending, session.state.removed) == (rubric, pending, [])
    session.finish()
    assert criterion in [each.id for each in session.agent.context.criteria]


def test_a_step_is_put_back_with_what_went_with_it(session):
    session.trigger()
    [step] = session.state.steps
    heading = session.add_step("Check it")
    session.add_step("Count the words", parent=heading.id)
    before = session.state
    for gone in (step, heading):
        session.remove_step(gone.id)
    assert session.state.criteria != before.criteria
    for gone in (heading, step, step):
        session.restore_step(gone.id)
    after = session.state
    assert (after.steps, after.criteria, after.step_state(step.id)) == (before.steps, before.criteria, "done")


def test_a_forgotten_line_or_skill_is_put_back_whole(session):
    agent = session.agent
    line = agent.remember("At most 50 words.")
    agent.remember("Likes lists.")
    agent.edit_line(line.id, pinned=True)
    agent.edit_skill(name="Shorten", steps=["Cut it."])
    before = agent.context
    for key in (line.id, before.skills[0].id):
        agent.forget(key)
    for key in (line.id, before.skills[0].id):
        agent.restore(key)
    assert agent.context == before


def test_codes_keep_their_keys_and_tags_their_notes(session):
    session.say("Shorter.")
    replay = tahi.Replay(tahi.Study(session._workspace.folder), coder="A", codes=["repair"])
    coder = replay.coder
    coder.tag(session.id, 1, "zeal", note="Too keen.")
    coder.tag(session.id, 1, "aside")
    coder.untag(session.id, 1, "zeal")
    assert replay.describe()["codes"] == ["repair", "zeal", "aside"]
    replay.close()
    coder.tag(session.id, 1, "zeal")
    assert [(tag.code, tag.note) for tag in coder.tagged] == [("zeal", "Too keen."), ("aside", "")]


def test_a_coder_s_widgets_leave_no_text_of_a_participant_in_a_notebook(session):
    session.edit("Ring Ada Quokka.")
    session.say("Ask Ada Quokka.")
    session.finish()
    study = tahi.Study(session._workspace.folder)
    for widget in (tahi.Replay(study, coder="A"), tahi.BlindGrader(study, "A", stage="both"), tahi.Histories(study)):
        assert "Quokka" not in repr((widget._repr_mimebundle_(), widget.get_state()))
        widget.close()


def test_a_grade_given_after_coding_its_session_is_not_called_blind(make_study):
    study = make_study({"study.arms": "baseline"})
    sessions = [study.session(name) for name in ("p01", "p02")]
    for session in sessions:
        session.edit(f"Bees, by {session.participant}.")
        session.finish()
    coder = tahi.Coder(study, "A")
    coder.tag(sessions[0].id, 1, "wrote it alone")
    for draft in coder.drafts("final"):
        coder.grade(draft, 4)
    coder.review(sessions[1].id)
    assert tahi.grades(study)[["participant", "blind"]].values.tolist() == [["p01", False], ["p02", True]]
