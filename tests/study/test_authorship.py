"""Where each character came from, through revisions, merges and undo; the columns; and the playback."""

from itertools import groupby
from random import Random

import pytest
from scripted import DRAFT

from tahi_nb.core import events as ev
from tahi_nb.core.study_events import Away
from tahi_nb.study.playback import splices
from tahi_nb.study.tables.authorship import ORIGINS, Traced, revised, trace

SHARES = ["share_agent", "share_typed", "share_pasted"]


def write(session, *edits, start=None):
    """Save edits as the page does. Each is a position, the number of characters removed, the new text, and how."""
    start = start or session.state.head()
    text, bursts = start.text, []
    for at, removed, added, how in edits:
        at = len(text) if at is None else at
        text = text[:at] + added + text[at + removed :]
        bursts.append((100 + len(bursts), 0.5, at, removed, len(added), 1, how))
    return session.edit(text, base=start.id, typing=ev.Typing(start=start.id, bursts=bursts))


def agent_writes(session, text):
    head = session.state.head()
    session._workspace.record(session.state, "agent", ev.Wrote(file="text.md", text=text, base=head and head.id))
    return session.state.head()


def runs(traced):
    pairs = groupby(zip(traced.marks, traced.text, strict=True), key=lambda pair: pair[0])
    return [(ORIGINS[mark], "".join(letter for _, letter in run)) for mark, run in pairs]


def origins(session):
    """The current text in runs. Playing the writing back must end in the same."""
    traced, text, marks = trace(state := session.state)[state.head().id], "", ""
    for splice in splices(state, state.file):
        text = text[: splice.at] + splice.text + text[splice.at + splice.removed :]
        marks = marks[: splice.at] + splice.marks + marks[splice.at + splice.removed :]
    assert (text, marks) == traced
    return runs(traced)


@pytest.fixture
def session(make_study):
    study = make_study({"study.arms": "baseline", "design.exclude_if": "share_pasted > 0.5\naway_minutes > 5"})
    agent_writes(session := study.session("p01"), DRAFT)
    session.study = study
    return session


def test_marks_outlast_the_agents_revision_its_acceptance_and_its_rejection(session):
    mine = write(session, (0, 0, "🐝 Wild ", "typed"), (None, 0, " From elsewhere.", "pasted"))
    theirs = agent_writes(session, mine.text.replace("Wild", "Tame").replace("June", "July"))
    session.accept(mine.id, theirs.id)
    expected = [("typed", "🐝 "), ("agent", "Tame"), ("typed", " "), ("agent", DRAFT.replace("June", "July"))]
    assert origins(session) == [*expected, ("pasted", " From elsewhere.")]
    write(session, (2, 4, "Wild", "restored"))
    assert origins(session)[0] == ("typed", "🐝 Wild ")


def test_a_paste_stays_one_through_cutting_undoing_and_copying(session):
    end = len(DRAFT)
    write(session, (None, 0, "Borrowed. ", "pasted"), (end, 10, "", "moved"), (0, 0, "Borrowed. ", "moved"))
    assert origins(session) == [("pasted", "Borrowed. "), ("agent", DRAFT)]
    write(session, (1, 1, "", "typed"))
    write(session, (1, 0, "o", "restored"))
    write(session, (None, 0, "Borrowed", "moved"), (None, 0, " Describe", "task"), (None, 0, " Sure!", "agent"))
    expected = [("pasted", "Borrowed. "), ("agent", DRAFT), ("pasted", "Borrowed"), ("copied", " Describe")]
    assert origins(session) == [*expected, ("agent", " Sure!")]
    session.edit("Something else.")
    session.undo()
    assert origins(session) == [*expected, ("agent", " Sure!")]


def test_a_copy_is_not_taken_for_other_text_of_the_same_length_that_was_deleted(session):
    write(session, (None, 0, "abcd", "typed"))
    write(session, (len(DRAFT), 4, "", "typed"), (None, 0, "June", "moved"))
    assert origins(session) == [("agent", f"{DRAFT}June")]


def test_a_merge_keeps_both_sides_and_a_clash_changes_nothing(session):
    seen = session.state.head()
    write(session, (None, 0, " Another tab pasted this.", "pasted"))
    agent_writes(session, session.draft.replace("June", "early summer"))
    assert write(session, (0, 0, "Wild ", "typed"), start=seen).merged
    agents = DRAFT.replace("June", "early summer")
    assert origins(session) == (
        expected := [("typed", "Wild "), ("agent", agents), ("pasted", " Another tab pasted this.")]
    )
    assert write(session, (DRAFT.index("June"), 4, "May", "typed"), start=seen).kept_beside
    assert origins(session) == expected


def test_an_agent_that_rewrites_owns_the_text_and_one_that_reorders_does_not():
    first, second = "The keeper of the hives was away in the spring.", "Nobody had thought to count the frames."
    old = Traced(f"{first} {second}", "t" * (len(first) + 1) + "p" * len(second))
    assert revised(old, "Most of the colonies swarmed early in the year, unnoticed!", "a").marks.strip("a") == ""
    moved = runs(revised(old, f"{second} {first}", "a"))
    assert ("pasted", second[:-1]) in [(origin, text.rstrip(".")) for origin, text in moved]
    assert sum(len(text) for origin, text in moved if origin == "agent") <= 2


def test_any_typing_and_pasting_is_traced_exactly(session):
    draw, marks = Random(0), "a" * len(DRAFT)
    for _ in range(15):
        edits = []
        for how in draw.choices(["typed", "pasted"], k=3):
            at, added = draw.randint(0, len(marks)), "".join(draw.choices("ab 🐝", k=draw.randint(1, 9)))
            edits.append((at, removed := draw.randint(0, min(5, len(marks) - at)), added, how))
            marks = marks[:at] + how[0] * len(added) + marks[at + removed :]
        write(session, *edits)
    assert origins(session) == runs(Traced(session.draft, marks))


def test_the_shares_are_columns_that_rules_can_name(session):
    study = session.study
    write(session, (None, 0, "t" * 20, "typed"), (None, 0, "p" * (280 - len(DRAFT)), "pasted"))
    session._workspace.record(session.state, "person", Away(began=100, seconds=90))
    session.finish()
    expected = pytest.approx([len(DRAFT) / 300, 20 / 300, (280 - len(DRAFT)) / 300])
    (row,), (person,) = study.sessions().to_dict("records"), study.people().to_dict("records")
    assert [row[key] for key in SHARES] == expected and [person[key] for key in SHARES] == expected
    assert (row["away_seconds"], person["away_minutes"], person["reason"]) == (90, 1.5, "Rule: share_pasted > 0.5")


def test_what_was_not_logged_is_empty_and_not_zero(session):
    study, wrong = session.study, ev.Typing(start="nowhere", bursts=[(100, 0, 0, 0, 3, 1, "pasted")])
    session.edit(f"{DRAFT} Yes, by the API.", typing=wrong)
    session.finish()
    agent_writes(untouched := study.session("p01"), DRAFT)
    untouched.finish()
    agent_writes(dictated := study.session("p02"), DRAFT)
    write(dictated, (None, 0, " A whole sentence that came in one piece, somehow.", "unknown"))
    rows, person = study.sessions(), study.people().iloc[0]
    assert list(rows["share_agent"][:2]) == pytest.approx([len(DRAFT) / len(session.draft), 1])
    assert list(rows["share_pasted"].fillna(-1)) == [-1, 0, -1] == list(rows["share_typed"].fillna(-1))
    assert list(rows["away_seconds"].fillna(-1)) == [-1, -1, 0]
    assert person["undecided"] == "share_pasted > 0.5; away_minutes > 5"
