import threading
import time

import pytest
from scripted import DRAFT

import tahi_nb as tahi
from tahi_nb import TahiError
from tahi_nb.workspace.episodes import episode_of


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


@pytest.fixture
def session(study):
    study.enrol("p01", arm="baseline")
    session = study.session("p01")
    session.trigger()
    return session


def item(session, text):
    return next(item for item in session.rubric if item.text == text)


def test_a_turn_plans_drafts_and_grades(session):
    assert session.draft == DRAFT
    assert [(step.description, step.file) for step in session.state.steps] == [("Write the text", "text.md")]
    assert session.state.step_state(session.state.steps[0].id) == "done"
    assert item(session, "Is clear.").passed is None  # a judge that says yes to everything is not believed
    assert session.state.messages[-1].text == "Wrote text.md (14 words)."


def test_a_reopened_study_has_the_same_session(study, session):
    session.edit("Bees hum.")
    again = tahi.Study(study.folder).session("p01")
    assert (again.id, again.draft, again.state) == (session.id, "Bees hum.", session.state)


def test_everything_the_person_did_reaches_the_revision(session, prompts):
    session.edit(DRAFT.replace("June", "July"))
    session.say("Sound calmer.")
    session.comment("40,000", "Is that a typical figure")
    session.add_criterion("No exclamation marks")
    session.verify(item(session, "Is clear.").id, passed=False)
    session.rename_step(session.state.steps[0].id, "Write it for children")
    assert len(session.state.pending) == 6
    session.trigger()
    (revision,) = [chat for chat in prompts() if "Rewrite the text" in chat]
    for part in ("clover in July", "“June” → “July”", "Sound calmer.", "Is that a typical figure", "for children"):
        assert part in revision
    assert "not met yet: No exclamation marks" in revision
    assert "not met yet: Is clear." in revision
    assert session.state.pending == []


def test_a_question_is_answered_by_the_model(session):
    session.say("Why clover?")
    session.trigger()
    assert "Because the task asks for it." in [note.text for note in session.state.messages if note.actor == "agent"]


def test_verdicts_follow_edits_and_the_person_wins(session):
    added = session.add_criterion("No exclamation marks")
    assert added.passed is False
    session.edit("Bees hum.")
    assert item(session, added.text).passed is True
    session.verify(added.id, passed=False)
    session.check()
    assert (item(session, added.text).passed, item(session, added.text).grader) == (False, "person")
    assert tahi.Study(session._workspace.folder).agreement().query("grader == 'check'")[
        ["n", "share"]
    ].to_numpy().tolist() == [[1, 0]]


def test_rewording_keeps_the_id_and_a_corrected_reading_is_graded(session):
    key = item(session, "Is clear.").id
    session.reword_criterion(key, "Fits on my slide")
    session.correct_reading(key, "At most 5 words")
    found = item(session, "Fits on my slide")
    assert (found.id, found.origin, found.passed) == (key, "person", False)
    session.finish()
    rubrics = tahi.Study(session._workspace.folder).rubrics().groupby("rubric")["text"].agg(list)
    assert rubrics["lm"] == ["Mentions clover.", "Is clear."]
    assert "Fits on my slide" in rubrics["evolved"] and "human" not in rubrics


def test_stale_edits_are_merged_or_kept_beside(session):
    base = session.state.head().id
    session.edit(DRAFT.replace("June", "July"), base=base)
    assert session.edit(DRAFT.replace("truly ", ""), base=base).merged
    assert session.draft == DRAFT.replace("June", "July").replace("truly ", "")
    clash = session.edit(DRAFT.replace("June", "May"), base=base)
    assert clash.kept_beside
    assert "May" in clash.text
    assert "July" in session.draft


def test_concurrent_writers_lose_nothing(study, session):
    def talk(number):
        own = tahi.Study(study.folder).session("p01")
        for count in range(5):
            own.say(f"{number}-{count}")

    threads = [threading.Thread(target=talk, args=(number,)) for number in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len({note.text for note in session.state.messages if note.actor == "person"}) == 30


def test_a_resent_action_happens_once(session):
    for _ in range(2):
        with session.once("tab-1"):
            session.say("Shorter.")
    assert session.state.pending == ["Message: “Shorter.”"]


def test_stop_keeps_the_text_and_the_feedback(session):
    session.say("Go on. [slow]")
    session.trigger(wait=False)
    until(lambda: (now := session.activity()) and "And more" in now.text)
    with pytest.raises(TahiError, match="still on its turn"):
        session.finish()
    session.stop()
    until(lambda: not session.state.running)
    state = session.state
    assert (state.turns[-1].status, state.versions[-1].kept_beside, session.draft) == ("stopped", True, DRAFT)
    assert state.pending == ["Message: “Go on. [slow]”"]


@pytest.mark.parametrize(("marker", "reason"), [("[fail]", "the model broke"), ("[empty]", "returned no text")])
def test_a_failed_turn_says_why_and_loses_nothing(session, marker, reason):
    session.say(marker)
    with pytest.raises(TahiError, match=reason):
        session.trigger()
    assert (session.state.turns[-1].status, session.draft, len(session.state.pending)) == ("failed", DRAFT, 1)


def test_plan_edits_and_running_one_step(session, prompts):
    (write,) = session.state.steps
    group = session.add_step("Prepare")
    notes = session.add_step("List the facts", file="notes.md", parent=group.id)
    session.move_step(group.id, 0)
    assert [step.id for step in session.state.steps] == [group.id, notes.id, write.id]
    with pytest.raises(TahiError, match="inside itself"):
        session.move_step(group.id, 0, parent=notes.id)
    session.trigger(step=group.id)
    assert [version.file for version in session.state.turns[-1].wrote] == ["notes.md"]
    assert session.state.file == "text.md"
    prompts()
    session.trigger()
    assert [version.file for version in session.state.turns[-1].wrote] == ["text.md"]
    assert any("Your notes in notes.md" in chat for chat in prompts())
    session.remove_step(group.id)
    assert (session.state.steps, session.state.files) == ((write,), ["text.md", "notes.md"])


def test_a_new_plan_keeps_files_and_own_criteria(session):
    session.add_criterion("Under 50 words")
    old = session.state.steps
    session.replan()
    assert session.state.steps[0].id != old[0].id
    assert sorted(item.text for item in session.rubric) == ["Is clear.", "Mentions clover.", "Under 50 words"]
    assert len(session.state.versions) == 1


def test_solo_success_is_the_first_draft_on_the_final_rubric(study, session):
    for criterion in session.rubric:
        session.remove_criterion(criterion.id)
    for text in ("Under 50 words", "No exclamation marks", "Is witty"):
        session.add_criterion(text)
    session.edit(DRAFT.replace("!", "."))
    session.rate(2)
    session.finish()
    session.rate(4)
    row = study.sessions().iloc[0]
    assert (row.solo_success, row.solo_unsure, row.final_success, row.rating, row.coached) == (0.5, 1, 1, 4, False)
    with pytest.raises(TahiError, match="finished"):
        session.edit("late")
    assert study.session("p01").task.id == "summer"


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda s: s.rate(6), "1 to 5"),
        (lambda s: s.rate(2.5), "1 to 5"),
        (lambda s: s.rate(True), "1 to 5"),
        (lambda s: s.say(" "), "empty"),
        (lambda s: s.say("x" * 100_001), "100,000 characters"),
        (lambda s: s.edit("x" * 2_000_001), "2,000,000 bytes"),
        (lambda s: s.edit(None), "must be text"),
        (lambda s: s.edit("x", file="../x.md"), "plain file name"),
        (lambda s: s.edit("x", base="nope"), "no version"),
        (lambda s: s.verify("nope", True), "no criterion"),
        (lambda s: s.verify(s.rubric[0].id, "yes"), "True, False or None"),
        (lambda s: s.comment("wasps", "no"), "does not contain"),
        (lambda s: s.trigger(step="nope"), "no step"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(session, act, message):
    before = session.state
    with pytest.raises(TahiError, match=message):
        act(session)
    assert session.state == before


def test_a_plan_deeper_than_the_limit_is_refused(session):
    parent = None
    for level in range(8):
        parent = session.add_step(f"Level {level}", parent=parent).id
    with pytest.raises(TahiError, match="limit of 8"):
        session.add_step("Too deep", parent=parent)


def test_odd_text_is_stored_as_it_is(session):
    text = "'); DROP TABLE events; -- {{ 7*7 }} \x00 <b>é😀</b>\r\n"
    session.edit(text)
    session.say("half \ud83d")
    assert (session.draft, session.state.messages[-1].text) == (text, "half \ufffd")


def test_a_step_that_only_names_the_work_is_no_criterion(session):
    session.rename_step(session.state.steps[0].id, "Write the abstract")
    session.add_step("Use bullet points")
    session.trigger()
    assert [item.text for item in session.rubric if item.origin == "evolved"] == ["Use bullet points."]


def test_feedback_before_the_first_draft_is_not_solo(study):
    study.enrol("p01", "baseline")
    session = study.session("p01")
    session.add_criterion("Under 50 words")
    session.trigger()
    session.finish()
    rows = study.sessions()
    assert (rows.coached.tolist(), rows.solo_success.isna().tolist(), rows.final_success.tolist()) == (
        [True],
        [True],
        [1],
    )


def test_the_first_draft_is_what_the_first_turn_handed_over(study):
    study.enrol("p01", "baseline")
    session = study.session("p01")
    session.add_step("Outline it")
    session.add_step("Fill it in")
    session.trigger()
    assert session.state.first_draft.text == session.draft == DRAFT + " They also dance."


def test_a_later_step_for_another_file_does_not_hide_the_edit(session):
    session.edit("Bees hum.")
    session.trigger(step=session.add_step("List keywords", file="keywords.md").id)
    episode = episode_of(session.state)
    assert (episode.draft, episode.final) == (DRAFT, "Bees hum.")


def test_a_stopped_first_draft_is_still_what_the_person_corrected(study):
    session = study.session("p01")
    session.say("[slow]")
    session.trigger(wait=False)
    until(lambda: (now := session.activity()) and "And more" in now.text)
    session.stop()
    until(lambda: not session.state.running)
    session.edit("Bees hum.")
    assert session.state.first_draft is None
    assert episode_of(session.state).draft.startswith(DRAFT)


def test_the_agents_words_are_not_told_back_as_the_persons(session):
    session.say("[brief]")
    session.trigger(wait=False)
    until(lambda: (now := session.activity()) and "And more" in now.text)
    session.edit(session.draft.replace("June", "July"))
    until(lambda: not session.state.running)
    session.edit(session.draft.replace("truly ", ""))
    assert session.state.pending == ["Edited text.md: “June” → “July”; removed “truly”"]
