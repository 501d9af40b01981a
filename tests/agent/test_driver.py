"""The tool-calling driver, on models that follow a script."""

import base64
import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest
from provider import Provider, Say, plain
from scripted import DRAFT, Scripted

import tahi_nb as tahi
from tahi_nb.agent import sandbox
from tahi_nb.models.protocol import ModelError, Reply
from tahi_nb.workspace.dispatch import follow

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")
TABLE = "hive,honey\nnorth,12\nsouth,9\n"
TEXT = "Bees visit clover in June.\n\nA hive holds many workers.\n\nThey sleep in winter."
SCRIPT = """import csv
rows = list(csv.DictReader(open("hives.csv")))
bars = "".join(f'<rect y="{20 * i}" height="15" width="{10 * int(r["honey"])}"/>' for i, r in enumerate(rows))
open("figure.html", "w").write(f"<svg>{bars}</svg>")
print("total", sum(int(r["honey"]) for r in rows))
"""
FIGURE = '<svg><rect y="0" height="15" width="120"/><rect y="20" height="15" width="90"/></svg>'


class Caller(Scripted):
    """Answers a request with tools from `script`: a text, a list of calls, or a function that gives one of those."""

    tools = images = True

    def __init__(self):
        self.script, self.requests = [], []

    def generate(self, request, on_text=None, stop=None):
        if not request.tools:
            return super().generate(request, on_text, stop)
        self.requests.append(request)
        step = self.script.pop(0) if self.script else "Done."
        step = step(stop) if callable(step) else step
        if isinstance(step, Reply):
            return step
        if isinstance(step, str):
            return Reply(step, "done", 100, 10)
        calls = [{"id": f"c{at}", "name": name, "arguments": given} for at, (name, given) in enumerate(step)]
        return Reply("", "done", 100, 10, calls=calls)

    def results(self):
        return [message["content"] for message in self.requests[-1].messages if message["role"] == "tool"]

    def chat(self, at=-1):
        return "\n".join(message["content"] for message in self.requests[at].messages)

    def offered(self):
        return {tool["name"] for tool in self.requests[-1].tools}


CALLER = Caller()


def caller():
    return CALLER


@pytest.fixture
def model():
    CALLER.__init__()
    return CALLER


@pytest.fixture
def start(make_study, model, tmp_path):
    def begin(settings=None, arm="baseline"):
        (table := tmp_path / "hives.csv").write_text(TABLE)
        tasks = [
            tahi.Task(id=key, instruction=f"Report on the {key}.", attachments=[table]) for key in ("hives", "honey")
        ]
        study = make_study({"agent.model": "python:agent.test_driver:caller"} | (settings or {}), tasks)
        table.unlink()
        study.enrol("p01", arm)
        return study.session("p01")

    return begin


def plan(*files):
    return "plan", {"steps": [{"description": f"Make {f}", "file": f, "criteria": [f"{f} is clear."]} for f in files]}


def write(text=TEXT, file="text.md"):
    return "write", {"file": file, "text": text}


def edit(old, new, file="text.md"):
    return "edit", {"file": file, "old": old, "new": new}


def run(command):
    return "execute", {"command": command}


def drafted(session, model, text=TEXT):
    model.script = [[plan("text.md"), write(text)]]
    session.trigger()
    return session


def bodies(session, kind):
    return [event.body for event in session.state.events if event.body.kind == kind]


FIGURE_TURN = [
    [("read", {"file": "hives.csv"})],
    [plan("figure.py", "figure.html")],
    [write(SCRIPT, "figure.py"), run("python figure.py")],
]


@needs_linux
@pytest.mark.parametrize("wire", ["openai", "anthropic"])
def test_a_session_reads_a_table_runs_a_script_and_writes_a_figure(wire, make_study, tmp_path):
    (tmp_path / "hives.csv").write_text(TABLE)
    (tmp_path / "tasks.csv").write_text("instruction,attachments\nChart the honey.,hives.csv\n")
    steps = iter([*(Say(calls=calls) for calls in FIGURE_TURN), Say("North leads.")])
    with Provider(default=lambda body: next(steps) if body.get("tools") else plain(body)) as provider:
        session = make_study(provider.settings(wire, tools=True), tmp_path / "tasks.csv").session("p01")
        session.trigger()
    state = session.state
    assert (state.file, session.draft, state.first_draft.text) == ("figure.html", FIGURE, FIGURE)
    assert state.head("figure.py").text == SCRIPT
    assert [state.step_state(step.id) for step in state.steps] == ["done", "done"]
    assert [(act.target, act.text, act.problem) for act in bodies(session, "execute")] == [
        ("python figure.py", "total 21\n", "")
    ]
    assert [note.text for note in state.messages] == ["North leads.", "Wrote figure.py. Wrote figure.html."]
    costs = [event.made_by for event in state.events if event.actor == "agent" and event.made_by]
    assert (sum(c.input_tokens for c in costs), sum(c.output_tokens for c in costs)) == (400, 40)
    assert "file_read" in set(tahi.Study(session._workspace.folder).events().kind)


@needs_linux
def test_a_solo_draft_uses_the_tools_and_leaves_nothing(start, model):
    session = start()
    study, before = tahi.Study(session._workspace.folder), len(session.state.events)
    model.script = list(FIGURE_TURN)
    workspace = study._workspace
    job = workspace.jobs.add("solve", "p01", "baseline", tasks=[study.tasks[1].model_dump(mode="json")])
    [row] = follow(workspace, job)
    assert (row["text"], row["file"], row["input_tokens"], row["output_tokens"]) == (FIGURE, "figure.html", 400, 40)
    assert "ask" not in model.offered()
    assert len(session.state.events) == before
    assert not [path for path in workspace.personal("p01").rglob("*") if path.is_file()]


@needs_linux
def test_what_a_script_leaves_is_shown_only_if_it_is_a_plain_text_or_image(start, model):
    session, image = start(), b"\x89PNG" + bytes(range(256)) * 2
    script = (
        f"echo {base64.b64encode(image).decode()} | base64 -d > plot.png; mkfifo pipe.txt; printf '\\0' > data.bin; "
        f"ln -s {session._workspace.folder}/settings.ini link.txt; head -c 3000000 /dev/zero | tr '\\0' a > huge.txt"
    )
    reads = [("read", {"file": name}) for name in ("link.txt", "pipe.txt", "plot.png", "plot.png.html")]
    model.script = [[plan("plot.png"), run(script), *reads]]
    session.trigger()
    assert session.state.files == ["plot.png.html"]
    assert f"data:image/png;base64,{base64.b64encode(image).decode()}" in session.draft
    *_, link, pipe, _, page = model.results()
    assert "no file" in link
    assert "no file" in pipe
    assert "[image-" in page
    assert any(message.get("images") for message in model.requests[-1].messages)
    model.script = [[write(page.replace("<body>", "<body><h1>Honey</h1>"), "plot.png.html")]]
    session.trigger()
    assert "Honey" in session.draft
    assert base64.b64encode(image).decode() in session.draft


@needs_linux
def test_a_script_that_is_ended_keeps_no_half_written_file(start, model):
    session = drafted(start({"tools.seconds": 2}), model)
    model.script = [[run("echo half > text.md; sleep 600")]]
    session.trigger()
    assert session.draft == TEXT
    assert "time limit of 2 seconds" in bodies(session, "execute")[0].problem


def test_file_tools_stay_inside(start, model, tmp_path):
    session = start()
    names = [
        "../../../../settings.ini",
        str(session._workspace.folder / "settings.ini"),
        str(tmp_path / "new.md"),
        "..",
        "a/b",
    ]
    calls = [call for name in names for call in (("read", {"file": name}), write(file=name), edit("[", "x", name))]
    model.script = [[*calls, write("x" * 2_000_001), write()]]
    session.trigger()
    assert [result.startswith("Error") for result in model.results()] == [True] * 16 + [False]
    assert session.state.files == ["text.md"]
    assert not (tmp_path / "new.md").exists()


def test_a_question_ends_the_turn_and_keeps_the_feedback(start, model):
    session = start()
    model.script = [[("ask", {"text": "Which year?"}), write()]]
    session.trigger()
    assert (session.state.turns[-1].question, session.state.files, len(model.requests)) == ("Which year?", [], 1)
    session.say("2024")
    drafted(session, model)
    assert "You: Which year?\nMe: 2024" in model.chat()
    session.comment("clover", "Say heather.")
    model.script = [[("ask", {"text": "Everywhere?"})]]
    session.trigger()
    session.say("Yes")
    session.trigger()
    assert 'About "clover": Say heather.' in model.chat()


def test_all_feedback_reaches_the_model(start, model):
    session = drafted(start(), model)
    session.edit(TEXT.replace("June", "July"))
    session.add_criterion("At most 5 words")
    session.add_step("List the keywords", "keywords.md")
    model.script = [[plan("other.md"), write("bees", "keywords.md")]]
    session.trigger()
    for wanted in ("“June” → “July”", "clover in July", "At most 5 words", "2. List the keywords (file keywords.md"):
        assert wanted in model.chat()
    assert "plan" not in model.offered()
    assert [step.file for step in session.state.steps] == ["text.md", "keywords.md"]


def test_one_step_and_replan_do_only_that(start, model):
    session = start()
    model.script = [[plan("notes.md", "text.md"), write()]]
    session.replan()
    assert (session.state.files, len(model.requests)) == ([], 1)
    notes, text = session.state.steps
    model.script = [[write("Notes.", "notes.md"), write()]]
    session.trigger(notes.id)
    state = session.state
    assert (state.files, state.step_state(notes.id), state.step_state(text.id)) == (["notes.md"], "done", "pending")
    session.rename_step(text.id, "Mine")
    model.script = [[plan("text.md")]]
    session.replan()
    assert [step.description for step in session.state.steps] == ["Make text.md"]


def test_a_plan_edited_during_the_turn_stands(start, model):
    session = start()
    model.script = [lambda _: session.add_step("Mine", "mine.md") and [plan("text.md")], [write(file="mine.md")]]
    session.trigger()
    assert [step.description for step in session.state.steps] == ["Mine"]
    assert "I have just changed the plan" in model.chat()


@pytest.mark.parametrize("how", ["write", "edit", pytest.param("execute", marks=needs_linux)])
def test_the_persons_edit_during_the_turn_is_never_overwritten(how, start, model):
    session = drafted(start(), model)

    def change(old, new, text):
        whole = text.replace(old, new)
        return {"write": write(whole), "edit": edit(old, new), "execute": run(f"printf %s '{whole}' > text.md")}[how]

    second = TEXT.replace("winter", "frost")
    model.script = [
        lambda _: session.edit(TEXT.replace("June", "July")) and [change("winter", "frost", TEXT)],
        [change("many", "few", second)],
        [change("June", "May", second.replace("many", "few"))],
    ]
    session.trigger()
    assert session.draft == "Bees visit clover in July.\n\nA hive holds few workers.\n\nThey sleep in frost."
    assert [version.kept_beside and "May" in version.text for version in session.state.versions][-1]


def test_wrong_calls_are_explained_and_change_nothing(start, model):
    session = drafted(start(), model)
    cut = Reply("", "length", calls=[{"id": "c", "name": "write", "arguments": {}, "problem": "cut off"}])
    wrong = [("wrte", {}), ("write", {"file": 3}), edit("wasps", "x"), edit("in", "x"), edit("", "x"), write(" ")]
    model.script = [cut, wrong, [("edit", {"path": "./text.md", "old_string": "June", "new_string": "May\ud83d"})]]
    session.trigger()
    wanted = [
        "cut off",
        "Did you mean 'write'",
        "text: Field required",
        "not contain",
        "more than once",
        "empty",
        "empty",
    ]
    assert [part in told for part, told in zip([*wanted, "Saved"], model.results(), strict=True)] == [True] * 8
    assert session.draft == TEXT.replace("June", "May\ufffd")
    assert len(bodies(session, "tool_error")) == 7


@pytest.mark.parametrize(
    ("script", "draft"),
    [
        ([TEXT, "It is above."], TEXT),
        (["Let me see.", [write()]], TEXT),
        ([[write(), write("print(1)", "check.py")]], TEXT),
        (["", ""], DRAFT),
        (['<tool_call>{"name": "write"}'] * 2, DRAFT),
        ([[("fly", {})]] * 4, DRAFT),
    ],
)
def test_a_model_that_ignores_its_tools_still_yields_a_deliverable(script, draft, start, model):
    session = start()
    model.script = list(script)
    session.trigger()
    assert session.draft == draft
    assert [session.state.step_state(step.id) for step in session.state.steps] == ["done"]


def test_a_remark_does_not_replace_the_deliverable_but_a_revision_does(start, model):
    session = drafted(start(), model)
    session.say("Why June?")
    model.script = ["Because clover flowers then."]
    session.trigger()
    assert (session.draft, session.state.messages[-1].text) == (TEXT, "Because clover flowers then.")
    session.say("Say July.")
    model.script = [TEXT.replace("June", "July")] * 2
    session.trigger()
    assert session.draft == TEXT.replace("June", "July")


@pytest.mark.parametrize(
    "settings", [{"agent.driver": "guided"}, {"agent.driver": "tools", "agent.model": "python:scripted:model"}]
)
def test_the_guided_driver_takes_over_and_is_given_the_attachments(settings, start, model, prompts):
    session = start(settings)
    session.trigger()
    assert (session.draft, model.requests) == (DRAFT, [])
    assert any("north,12" in chat for chat in prompts())
    assert len(bodies(session, "note")) == (settings["agent.driver"] == "tools")


def test_the_budget_of_calls_ends_the_turn_and_the_next_goes_on(start, model):
    session = start({"tools.max_calls": 2})
    session.say("Be brief.")
    model.script = [[plan("notes.md", "text.md")], [write("Notes.", "notes.md")], [write()]]
    session.trigger()
    state = session.state
    assert (state.turns[-1].status, [state.step_state(s.id) for s in state.steps]) == ("done", ["done", "pending"])
    assert "limit of 2 actions" in state.messages[-2].text
    session.trigger()
    assert session.draft == TEXT


def until(stop):
    while not stop():
        time.sleep(0.02)
    return Reply("Half a", "stopped")


def test_the_time_budget_and_stop_cut_a_reply_short(start, model):
    session = start({"tools.max_seconds": 1})
    model.script = [until]
    session.trigger()
    assert [act.target for act in bodies(session, "budget")] == ["seconds"]
    path = session._workspace.folder / "settings.ini"
    path.write_text(path.read_text().replace("max_seconds = 1", "max_seconds = 600"))
    model.script = [[plan("text.md"), write()], lambda stop: session.stop() or until(stop)]
    session.trigger()
    assert (session.state.turns[-1].status, session.draft, len(bodies(session, "budget"))) == ("stopped", TEXT, 1)


def test_a_fault_loses_nothing(start, model):
    def fail(_):
        raise ModelError("The provider is down.")

    session = start()
    model.script = [[plan("text.md"), write()], fail]
    with pytest.raises(tahi.TahiError, match="provider is down"):
        session.trigger()
    assert (session.draft, session.state.turns[-1].status) == (TEXT, "failed")


@pytest.mark.parametrize("arm", ["baseline", "context", "enforce"])
def test_only_an_arm_with_context_tells_of_earlier_sessions(arm, start, model):
    first = drafted(start(arm=arm), model, "Zebras are loud! They graze.")
    first.add_criterion("No exclamation marks")
    first.edit("Zebras are loud. They graze.")
    first.finish()
    model.requests.clear()
    second = drafted(first.next(), model, "Bees hum! They fly far.")
    assert ("xclamation" in model.chat(0), "Zebras" in model.chat(0)) == (arm == "context",) * 2
    draft = second.state.first_draft
    wanted = (
        ("Bees hum. They fly far.", "Bees hum! They fly far.")
        if arm == "enforce"
        else ("Bees hum! They fly far.", None)
    )
    assert (draft.text, draft.unenforced) == wanted
    model.script = [[write("Bees hum! They fly far.")]]
    assert first.agent.drafts(["Report."])[0] == (wanted[0], "Bees hum! They fly far.")


def test_enforcement_asks_again_and_hands_over_the_best_try(start, model):
    session = start(arm="enforce")
    session.add_criterion("At least 20 words")
    longer = f"{TEXT} In spring the queen starts laying eggs again near the centre."
    model.script = [
        [plan("text.md"), write()],
        "Here it is.",
        [write("Too short.")],
        "Mended.",
        [write(longer)],
        "Mended.",
    ]
    session.trigger()
    draft = session.state.first_draft
    assert (draft.text, draft.unenforced) == (longer, TEXT)
    assert [(each.how, len(each.failed)) for each in bodies(session, "attempt")] == [
        ("draft", 1),
        ("retry", 1),
        ("retry", 0),
    ]
    assert session.state.messages[0].text == "Here it is."


def test_without_a_sandbox_execution_is_off_and_says_so(start, model, monkeypatch):
    monkeypatch.setattr(sandbox.shutil, "which", lambda _: None)
    session = start()
    model.script = [[run("echo 1 > ran.txt"), write()]]
    session.trigger()
    session.trigger()
    assert "execute" not in model.offered()
    assert session.state.files == ["text.md"]
    assert ["no sandbox" in note.text for note in bodies(session, "note")] == [True]
    assert sum("cannot run scripts" in note.text for note in session.state.messages) == 1


class Dying(Scripted):
    """Writes the notes, kills its own worker, and in the next worker writes the text from what it is told."""

    tools = True

    def generate(self, request, on_text=None, stop=None):
        if not request.tools:
            return super().generate(request, on_text, stop)
        resumed = "interrupted" in request.messages[1]["content"]
        if request.messages[-1]["role"] == "tool":
            return Reply("Done.") if resumed else os.kill(os.getpid(), signal.SIGKILL)
        told = f"Saw the notes: {'North leads.' in request.messages[1]['content']}"
        calls = [write(told)] if resumed else [plan("notes.md", "text.md"), write("North leads.", "notes.md")]
        return Reply("", calls=[{"id": name, "name": name, "arguments": given} for name, given in calls])


@needs_linux
def test_a_turn_goes_on_after_its_worker_is_killed(start):
    session = start({"agent.model": "python:agent.test_driver:Dying", "worker.mode": "process"})
    session.trigger()
    assert [(v.file, v.text) for v in session.state.versions] == [
        ("notes.md", "North leads."),
        ("text.md", "Saw the notes: True"),
    ]
    assert (len(bodies(session, "plan")), session.state.turns[-1].status) == (1, "done")


def test_attachments_are_named_in_a_task_file_and_copied(make_study, tmp_path):
    for name, text in {"a/hives.csv": TABLE, "b/hives.csv": "x\n1\n", "Q1, Q2.txt": "Notes."}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    rows = [
        {"instruction": "One", "attachments": "a/hives.csv; b\\hives.csv"},
        {"instruction": "Two", "attachments": ["Q1, Q2.txt"], "table": "Table 3"},
        {"instruction": "Three", "table": "a/hives.csv", "source": "A survey"},
    ]
    (file := tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    study = make_study(tasks=file)
    study._workspace.database.close()
    moved = tahi.Study(study.folder.rename(tmp_path / "moved"))
    (tmp_path / "a/hives.csv").unlink()
    assert {n: p.read_text() for n, p in moved.session("p01").attachments.items()} == {
        "hives.csv": TABLE,
        "hives (2).csv": "x\n1\n",
    }
    _, two, three = moved.tasks
    assert (Path(two.attachments[0]).name, two.meta, two.table) == ("Q1_ Q2.txt", {"table": "Table 3"}, "")
    assert (three.table, three.source.split(), three.meta) == ("hives.csv", TABLE.split(), {"source": "A survey"})
    assert make_study(tasks=moved.tasks, name="copy").session("p01").attachments["hives.csv"].read_text() == TABLE
    with pytest.raises(tahi.TahiError, match=r"tasks\.jsonl.*'a/hives\.csv' is not there"):
        tahi.read_tasks(file)


def test_the_workbench_is_told_of_reads_questions_and_attachments(start, model):
    from tahi_nb.widgets.tool_views import attachments_view
    from tahi_nb.widgets.views import session_view

    def shown():
        return [
            e["act"]["kind"] if "act" in e else e["text"]
            for e in session_view(session.state, [], session.domain)["thread"]
        ]

    session = start()
    model.script = [[("read", {"file": "hives.csv"})] * 2, [("ask", {"text": "Which?"})]]
    session.trigger()
    assert shown() == ["file_read", "Which?", "ask"]
    assert "ask" not in (drafted(session, model) and shown())
    [table] = attachments_view(session.domain.editor.attachments(session.task, session.attachments))
    assert (table["size"], table["rows"]) == ("2 rows", [["hive", "honey"], ["north", "12"], ["south", "9"]])


def test_a_chart_task_gives_its_table_and_takes_a_page_from_plain_text(make_study, model):
    task = tahi.Task(id="honey", instruction="Chart the honey.", table="hives.xlsx", source=TABLE)
    session = make_study({"agent.model": "python:agent.test_driver:caller"}, [task]).session("p01")
    model.script = [[("read", {"file": "hives.csv"})], f"Here it is:\n```html\n{FIGURE}\n```", "As above."]
    session.trigger()
    assert (model.results(), session.state.file, session.draft) == ([TABLE], "chart.html", FIGURE)
