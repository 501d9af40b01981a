"""The seam between the rubric and a domain, proved on a domain that the package does not have."""

import pytest

from tahi_nb import grade
from tahi_nb.agent.domain import Domain
from tahi_nb.core import events as ev
from tahi_nb.core.context import Context, MemoryLine
from tahi_nb.core.criteria import Criterion, Evidence, Verdict
from tahi_nb.core.errors import TahiError
from tahi_nb.core.history import Episode, Remark, past_episode
from tahi_nb.core.tasks import Task
from tahi_nb.domains.charts.chart_checker import ChartChecker
from tahi_nb.domains.text.text_checker import TextChecker
from tahi_nb.rubric.check import Check, all_of, load_check, verdict
from tahi_nb.rubric.checker import Checker
from tahi_nb.rubric.checks.typed_checks import Count
from tahi_nb.rubric.evolution.revision import evolve
from tahi_nb.rubric.grading import Graders, read
from tahi_nb.workspace.standing_criteria import context_for
from tahi_nb.workspace.study_folder import create_workspace
from tahi_nb.workspace.verdicts import computed

RUNS = []


class NamesColumns(Check):
    kind: str = "has no star"

    def describe(self):
        return "Names its columns."

    def test(self, text, source=""):
        return verdict("*" not in text, f"stars: {text.count('*')}")


class ReadsTable(Check):
    kind: str = "reads table"
    slow = True

    def describe(self):
        return "Reads the right table."

    def run(self, text, task):
        RUNS.append(text)
        return verdict(task.meta["table"] in text, "it was run")


class QueryChecker(Checker):
    checks = (NamesColumns(), ReadsTable())


QUERIES = Domain("queries", "query.sql", QueryChecker())
TASK = Task(id="hives", instruction="List the hives.", meta={"table": "hives"})


def test_an_own_check_is_read_from_its_description_and_given_the_task():
    assert grade("SELECT * FROM hives", "names its columns", kind=QUERIES).passed is False
    assert [grade(f"FROM {name}", "Reads the right table.", TASK, QUERIES).passed for name in ("hives", "ants")] == [
        True,
        False,
    ]
    assert grade("SELECT id\nFROM hives", "At most 1 line.", kind=QUERIES).passed is False
    assert grade("<h1>Bees</h1>", "Exactly 1 word.", kind="charts").passed is True


def test_an_own_check_is_stored_and_loaded_among_others():
    check = all_of([NamesColumns(), Count(unit="lines", high=3)])
    assert load_check(check.model_dump(mode="json")) == check
    gone = Criterion(text="At most 5 words.", check={"kind": "of a domain that was removed"})
    assert read(gone, Checker()).check == Count(unit="words", high=5)


def test_the_papers_preset_leaves_only_a_tasks_own_criterion_to_its_check():
    criteria = [Criterion(text="Reads the right table.", origin=origin) for origin in ("task", "person")]
    verdicts = [Graders(paper=True).grade("FROM hives", one, TASK, QUERIES.checker).passed for one in criteria]
    assert verdicts == [True, None]


def test_a_kind_cannot_be_taken_twice():
    with pytest.raises(TahiError, match="taken by Count"):

        class Tally(Check):
            kind: str = "count"


def test_an_own_check_is_learnt_from_two_edits_and_a_slow_one_is_left_to_the_worker():
    RUNS.clear()
    history = [past_episode(key, "List them.", "SELECT * FROM a", "SELECT id FROM a", "queries") for key in "ab"]
    assert evolve([], history[:1], QUERIES.checker).added == []
    [learnt] = evolve([], history, QUERIES.checker).added
    assert (learnt.text, learnt.domain, learnt.spoken) == ("Names its columns.", "queries", False)
    assert computed("SELECT id FROM a", learnt, TASK, QUERIES.checker).passed is True
    assert computed("FROM hives", Criterion(text="Reads the right table."), TASK, QUERIES.checker) is None
    assert RUNS == []


def test_what_is_learnt_in_one_domain_says_nothing_of_another():
    said = Remark(channel="message", text="Never use semicolons.")
    prose = Episode(session="a", instruction="Write.", draft="Hi.", final="Hi.", remarks=(said,), domain="text")
    [rule] = evolve([], [prose], TextChecker()).added
    assert (rule.domain, rule.spoken) == ("text", True)
    queries = [past_episode(key, "List them.", "SELECT 1;", "SELECT 1;", "queries") for key in "bcdef"]
    assert evolve([], [prose, *queries], QUERIES.checker).added == []
    assert evolve([rule], [prose, *queries], QUERIES.checker).apply([rule]) == [rule]
    later = past_episode("g", "Write.", "Hello.", "Hello.", "text")
    assert evolve([rule], [prose, *queries, later], TextChecker()).retired == []


def test_a_task_is_given_only_the_context_of_its_domain(tmp_path):
    prose, chart = Task(id="a", instruction="Write."), Task(id="b", instruction="Draw.", domain="charts")
    workspace = create_workspace(tmp_path / "study", [prose, chart], {"agent.model": "python:any:model"})
    start = ev.SessionStarted(task=prose, index=0)
    workspace.log.append(ev.Event(participant="p", arm="full", session="s1", actor="person", body=start))
    written = (Evidence(session="s1", channel="rubric", quote=""),)
    criteria = [
        Criterion(id="prose", text="No bullets.", domain="text"),
        Criterion(id="chart", text="No gridlines.", domain="charts"),
        Criterion(id="stored", text="No emoji.", evidence=written),
        Criterion(id="any", text="No exclamation marks."),
        Criterion(id="drawn", text="Has a title.", domain="charts", evidence=written),  # a figure for a text task
    ]
    context = Context(criteria=criteria, memory=[MemoryLine(id=one.id, text=one.text) for one in criteria[:2]])

    def given(task, file=""):
        found = context_for(workspace, "p", context, task, file)
        return [one.id for one in found.criteria], [line.id for line in found.memory]

    assert given(chart) == (["chart", "any", "drawn"], ["chart"])
    assert given(prose) == (["prose", "stored", "any", "drawn"], ["prose"])
    assert given(prose, "draft.md") == (["prose", "stored", "any"], ["prose"])


@pytest.mark.parametrize("sentence", ["Two lines", "At most 3 lines.", "No more than two lines"])
def test_the_lines_of_a_chart_are_not_lines_of_text(sentence):
    reading = ChartChecker().read(sentence)
    assert reading.check is None
    assert TextChecker().read(sentence).check.unit == "lines"


def test_what_the_first_format_held_in_a_sentence_becomes_a_field():
    down = Verdict.model_validate_json('{"passed": null, "reason": "Chromium did not start (x).", "grader": "check"}')
    said = Criterion.model_validate_json('{"text": "No emoji.", "why": "You said “No emoji.”"}')
    assert (down.transient, said.spoken) == (True, True)
    assert (
        Episode.model_validate({"session": "", "instruction": "", "draft": "", "final": "", "chart": False}).domain
        == ""
    )


def test_a_copy_of_a_bundled_check_does_not_take_its_place():
    from tahi_nb.rubric.check import load_check
    from tahi_nb.rubric.checks import typed_checks

    class Count(typed_checks.Count):
        pass

    assert type(load_check(Count(unit="words", high=5).model_dump())) is typed_checks.Count
