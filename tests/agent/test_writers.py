"""A domain that overrides nothing, and a researcher's own adaptation, through the whole of a study."""

import subprocess
import sys

import pytest
from scripted import Scripted

import tahi_nb as tahi
from tahi_nb.agent.domain import Domain
from tahi_nb.agent.writer import Writer
from tahi_nb.core.context import Outcome
from tahi_nb.core.errors import TahiError, explain
from tahi_nb.models.protocol import Reply
from tahi_nb.workspace import dispatch
from tahi_nb.workspace.study_folder import Workspace

QUERIES = Domain("queries", "query.sql")
QUERY = "SELECT name FROM hives WHERE honey != 0;"  # a repair of prose would take out "!" or ";"
MENDED = "SELECT name FROM hives WHERE honey != 0 LIMIT 10"
TASKS = [tahi.Task(id=key, instruction=f"List the {key}.") for key in ("hives", "nests")]


class Querier(Scripted):
    """Writes `QUERY` among chatter, or by a tool, and `MENDED` once it is told to mend it."""

    tools = True

    def __init__(self):
        self.requests = []

    def generate(self, request, on_text=None, stop=None):
        if request.schema:
            return super().generate(request, on_text, stop)
        self.requests.append(request)
        last = request.messages[-1]
        query = MENDED if len(request.messages) > 2 and "semicolon" in last["content"] else QUERY
        if not request.tools:
            return Reply(f"Certainly.\n\n```sql\n{query}\n```\n\nThis lists every hive that has any honey in it.")
        files = {"query.sql": query, "notes.md": "It lists the hives."}
        calls = [{"id": f, "name": "write", "arguments": {"file": f, "text": text}} for f, text in files.items()]
        return Reply("Done.") if last["role"] == "tool" else Reply("", calls=calls)


QUERIER = Querier()


def querier():
    return QUERIER


@pytest.fixture(params=["guided", "tools"])
def study(request, make_study):
    QUERIER.requests.clear()
    own = {"agent.model": f"python:{__name__}:querier", "study.domain": f"python:{__name__}:QUERIES"}
    return make_study(own | {"agent.driver": request.param, "agent.no_repeat": 6, "tools.execute": "off"}, TASKS)


def test_a_plain_domain_is_drafted_under_its_own_name_and_as_it_was_written(study):
    study.enrol("p01", "baseline")
    (session := study.session("p01")).trigger()
    assert (session.state.file, session.state.head().text) == ("query.sql", QUERY)
    assert {request.no_repeat for request in QUERIER.requests} == {0}


def test_a_plain_domain_is_retried_with_the_reason_and_never_repaired_as_prose(study):
    study.enrol("p01", "enforce")
    (session := study.session("p01")).agent.remember("No semicolons.")
    session.trigger()
    tried = [event.body for event in session.state.events if event.body.kind == "attempt"]
    assert [(each.how, each.text) for each in tried] == [("draft", QUERY), ("retry", MENDED)]
    assert (session.state.head().text, session.state.head().unenforced) == (MENDED, QUERY)
    reason = tahi.grade(QUERY, "No semicolons.").reason
    assert any(reason in request.messages[-1]["content"] for request in QUERIER.requests)
    assert session.agent.solve(TASKS[1]) == MENDED


def test_a_plain_domains_accepted_version_is_an_example_for_the_next_task(study):
    study.enrol("p01", "context")
    (session := study.session("p01")).trigger()
    session.edit("SELECT name FROM hives ORDER BY honey")
    session.finish()
    assert study.session("p01").agent.solve(TASKS[1]) == QUERY
    assert "ORDER BY honey" in str(QUERIER.requests[-1].messages)


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("x = 1", "x = 1"),
        ("Here:\n```python\ndef f():\n    pass\n```\nCall it so:\n```\nf()\n```", "def f():\n    pass"),
        ("```python\ndef f():\n    retu", "def f():\n    retu"),
        ("````\nRun:\n```\nls\n```\n````", "Run:\n```\nls\n```"),
        ("# Hives\n\nRun:\n```\nls\n```", "# Hives\n\nRun:\n```\nls\n```"),
    ],
)
def test_the_deliverable_is_taken_out_of_its_fence(reply, text):
    assert Writer().extract(reply) == text


class Namesake:
    name = "weights"

    def update(self, lesson):
        return Outcome(context=lesson.context)


def test_an_adaptations_name_decides_nothing(make_study):
    study = make_study({"arm.context.recipe": f"python:{__name__}:Namesake"})
    study.enrol("p01", "context")
    (session := study.session("p01")).trigger()
    session.add_criterion("No exclamation marks.")
    session.finish()
    learnt = Workspace(study.folder).lineage("p01", "context").current.context
    assert "No exclamation marks." in [criterion.text for criterion in learnt.criteria]


def test_what_a_crashed_worker_last_printed_is_for_the_researcher_alone(make_study, monkeypatch):
    workspace = Workspace(make_study().folder)
    (workspace.folder / "worker.log").write_text("ValueError: another person's draft\n")
    (crashed := subprocess.Popen([sys.executable, "-c", "raise SystemExit(1)"])).wait()
    monkeypatch.setitem(dispatch._started, workspace.folder, crashed)
    with pytest.raises(TahiError, match="The worker stopped") as caught:
        dispatch.ensure_worker(workspace)
    assert "another person" not in explain(caught.value) and "another person" in caught.value.__notes__[0]
