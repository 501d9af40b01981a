"""One synthetic session, written in each of Agent Cowork's shapes, imports as the same session."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pytest
import scripted

import tahi_nb as tahi
from tahi_nb.domains.registry import domain_of
from tahi_nb.workspace.episodes import history

TASK, STEP = "Write one line about bees.", "Draft the line"
FIRST, SECOND, FINAL = "Bees | are) amazing!", "Bees pollinate plants!", "Bees pollinate clover."
BEES, CALM = "Mentions bees", "No exclamation marks"
PATH = "/home/someone/out/bees.md"


def call(name, argument=None):
    return f"{name}({'' if argument is None else json.dumps(argument)})"


def scene(text, marks, memory=""):
    verifiers = [{"criterion": criterion, "status": status} for criterion, status in marks.items()]
    node = {"id": "n1", "description": STEP, "outputFiles": ["bees.md"], "verifiers": verifiers, "children": []}
    files = [{"path": PATH, "content": text, "content_encoding": "utf8"}] if text else {"bees.md": None}
    return {"workflow": [node], "file": files, "memory": {"style.md": memory}, "skill": {}}


def flat(older=False):
    write = ("Write", {"file_path": PATH, "content": FIRST}) if older else ("write", {"path": PATH, "content": FIRST})
    change = {"path": "bees.md", "edits": [{"oldText": FIRST, "newText": SECOND}]}
    edit = ("Edit", {"file_path": PATH, "old_string": FIRST, "new_string": SECOND}) if older else ("edit", change)
    prompt = TASK + "\n\nBefore doing anything else, you MUST call the workflow_plan tool." * older
    rows = [
        ("user", call("message", prompt), None),
        ("agent", call("plan" if older else "workflow_plan", TASK), scene(None, {BEES: "failure"})),
        ("agent", f"{call('bash', {'command': 'ls | wc'})} | {call(*write)}", scene(FIRST, {BEES: "failure"})),
        ("agent", call("verify", "n1"), scene(FIRST, {BEES: "success"})),
        ("user", call("message", "State a fact instead."), None),
        ("agent", call(*edit), scene(SECOND, {BEES: "success"})),
        ("user", call("file_edit" if older else "edit", "bees.md"), scene(FINAL, {BEES: "success"})),
        ("user", "edit_verifier()", scene(FINAL, {BEES: "success", CALM: "failure" if older else "unchecked"})),
    ]
    trajectory = [{"actor": a, "action": action} | ({"environment": e} if e else {}) for a, action, e in rows]
    return {"uuid": "one", "name": "Bee note", "trajectory": trajectory}


def context():
    rows = flat()["trajectory"]
    runs = [rows[start:end] for start, end in ((0, 1), (1, 2), (2, 4), (4, 5), (5, 6), (6, 8))]
    units = [
        {"actor": run[0]["actor"], "trajectory": [{"action": row["action"]} for row in run]}
        | {"environment": run[-1].get("environment", scene(None, {}) | {"workflow": []})}
        for run in runs
    ]
    return {"uuid": "one", "task": TASK, "model": "demo", "expertise_task": "abstract-writing", "task_units": units}


def weights(latest=False):
    def round_(text):
        function = {"name": "write", "arguments": json.dumps({"path": "bees.md", "content": text})}
        messages = [
            {
                "role": "assistant",
                "content": None,
                "thinking": "Hm.",
                "tool_calls": [{"id": "c", "function": function}],
            },
            {"role": "tool", "tool_call_id": "c", "name": "write", "content": "ok"},
        ]
        messages = (
            [message | {"environment": scene(text, {BEES: "failure"})} for message in messages] if latest else messages
        )
        return {
            "prompt": f"Proceed with: {STEP}",
            "messages": messages,
            "output_files": [{"path": PATH, "content": text}],
        }

    tree = [{"description": STEP, "outputFiles": ["bees.md"], "verifiers": [BEES]}]
    edit = {"diff": "…", "environment": scene(FINAL, {})} if latest else {"original": SECOND, "edited": FINAL}
    before, after = [{"criterion": BEES, "status": True}], [{"criterion": CALM, "status": False}]
    corrections = [
        {"type": "follow_up", "round_index": 0, "prompt": "State a fact instead."},
        {"type": "file_edit", "round_index": None, "path": "bees.md", **edit},
        {"type": "edit_verifier", "round_index": None, "verifiers_before": before, "verifiers_after": before + after},
    ]
    planning = {"intent": "planning", "agent_trajectories": [{"messages": []}], "human_trajectories": []}
    step = {"intent": STEP, "agent_trajectories": [round_(FIRST), round_(SECOND)], "human_trajectories": corrections}
    units = [
        planning | {"workflow_tree_generated": tree, "workflow_tree_final": tree},
        step | {"verifiers": before + after},
    ]
    return {"uuid": "one", "initial_task_instruction": TASK, "model": "demo", "task_units": units}


def saved(folder, value, encoding="utf-8"):
    (path := folder / "export.json").write_text(json.dumps(value, ensure_ascii=False), encoding)
    return path


def app_zip(folder):
    def tool(name, **given):
        return {"type": "assistant", "blocks": [{"type": "tool_use", "name": name, "input": given}]}

    messages = [
        ({"type": "user_prompt", "prompt": TASK}, None),
        (tool("workflow_plan"), None),
        ({"type": "tool_result"}, scene(None, {BEES: "failure"})),
        ({"type": "user_prompt", "prompt": f"Proceed with: {STEP}\n\nTask: {STEP}"}, None),
        (tool("write", path=PATH, content=FIRST), None),
        ({"type": "verifier_label", "nodeId": "n1"}, scene(FIRST, {BEES: "success"})),
        ({"type": "user_prompt", "prompt": "State a fact instead."}, None),
        (tool("bash", command="python rewrite.py"), None),
        ({"type": "run_result"}, scene(SECOND, {BEES: "success"})),
        ({"type": "file_edit", "path": "bees.md"}, scene(FINAL, {BEES: "success"})),
        ({"type": "edit_verifier"}, scene(FINAL, {BEES: "success", CALM: "unchecked"})),
    ]
    with closing(sqlite3.connect(folder / "sessions.db")) as database, database:
        database.execute("CREATE TABLE sessions AS SELECT 'one' AS id, 'Bee note' AS title, 1 AS created_at")
        database.execute("CREATE TABLE messages (session_id, data, state_snapshot, created_at)")
        rows = [(json.dumps(data), state and json.dumps(state)) for data, state in messages]
        database.executemany("INSERT INTO messages VALUES ('one', ?, ?, 5)", rows)
    with zipfile.ZipFile(folder / "data.zip", "w") as archive:
        archive.write(folder / "sessions.db", "agent-cowork-data/sessions.db")
    return folder / "data.zip"


SHAPES = {
    "flat": lambda folder: saved(folder, [flat()]),
    "flat, older": lambda folder: saved(folder, flat(older=True), "utf-16"),
    "context": lambda folder: saved(folder, {"sessions": [context()]}, "utf-8-sig"),
    "weights": lambda folder: saved(folder, [weights()]),
    "weights, latest": lambda folder: saved(folder, [weights(latest=True)]),
    "zip": app_zip,
}


def state_of(study, path, **options):
    (key,) = study.import_cowork(path, "p01", "context", learn=False, **options).sessions
    return study._workspace.state(key)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_session(study, tmp_path, shape):
    state = state_of(study, path := SHAPES[shape](tmp_path))
    assert state.task.instruction == TASK and [(s.description, s.file) for s in state.steps] == [(STEP, "bees.md")]
    assert [(v.actor, v.text) for v in state.versions] == [("agent", FIRST), ("agent", SECOND), ("person", FINAL)]
    assert [(note.actor, note.text) for note in state.messages] == [("person", "State a fact instead.")]
    assert [(c.text, c.origin) for c in state.criteria] == [(BEES, "plan"), (CALM, "person")]
    assert [turn.status for turn in state.turns] == ["done", "done"] and state.labels == {}
    assert [v.passed for v in state.grades.values() if "Cowork" in v.reason] == [True]  # no placeholder counts
    (row,) = study.sessions().to_dict("records")
    solo = 0 if "weights" in shape else 0.5  # a weight export has marks for the last draft alone
    assert row["solo_unsure"] == ("weights" in shape)
    assert (row["solo_success"], row["final_success"], row["coached"], row["finished"]) == (solo, 1, False, True)
    assert "note" not in set(study.events()["kind"])
    assert study.import_cowork(path, "p01").known == 1 and len(study.sessions()) == 1


def test_imported_sessions_teach_the_agent_oldest_first(study, tmp_path, prompts):
    newer = json.loads(json.dumps(context()).replace("one line", "a note")) | {"uuid": "two"}
    study.import_cowork(saved(tmp_path, [newer, weights()]), "p01", "context")
    starts = study._workspace.log.read(["session_start"])
    assert [event.body.task.instruction for event in starts] == [TASK, "Write a note about bees."]
    assert list(study.sessions()["context_update"]) == ["live", "live"]
    assert CALM in [criterion.text for criterion in study.agent("p01").context.criteria]
    prompts()
    study.session("p01").trigger()
    assert CALM in prompts()[-1] and tahi.report(study).exists()


def test_marks_rewordings_plans_comments_and_memory(study, tmp_path):
    def planned(marks):
        state = scene(FINAL, marks, "# Style\n- Keep it short.")
        return state | {"workflow": [*state["workflow"], {"id": "n2", "description": "Add a title", "verifiers": []}]}

    marks = {BEES: "failure", CALM: "unchecked"}
    reworded = {f"{BEES} by name": "unchecked", CALM: "unchecked", "Names a plant": "unchecked"}
    rows = [
        ("user", "edit_verifier()", scene(FINAL, marks)),
        ("user", call("message", "Quote (from out/bees.md):\nclover\n\nWhich kind?"), None),
        ("user", "brain_edit()", scene(FINAL, marks, "# Style\n- Keep it short.")),
        ("user", "edit_plan()", planned(marks)),
        ("agent", "edit_verifier()", planned(reworded)),
        ("agent", 'result(success,"cut', None),
        ("user", call("edit", "bees.md"), scene("Bees poll\n[... export truncated: file too large ...]", {})),
    ]
    session = flat()
    session["trajectory"] += [{"actor": actor, "action": action, "environment": e} for actor, action, e in rows]
    state = state_of(study, saved(tmp_path, session))
    assert [(c.quote, c.text, c.file) for c in state.comments] == [("clover", "Which kind?", "bees.md")]
    assert [step.description for step in state.steps] == [STEP, "Add a title"] and state.head().text == FINAL
    bodies = [(event.actor, event.body) for event in state.events]
    (flip,) = (body for actor, body in bodies if body.kind == "verify" and actor == "person")
    assert [(key, verdict.passed) for key, verdict in flip.verdicts.items()] == [(state.criteria[0].id, False)]
    assert [(c.text, c.origin) for c in state.criteria[::2]] == [
        (f"{BEES} by name", "plan"),
        ("Names a plant", "evolved"),
    ]
    assert [line.text for line in study.agent("p01").context.memory] == ["Keep it short."]
    notes = " ".join(body.text for _, body in bodies if body.kind == "note")
    assert "result(success" in notes and "cut bees.md short" in notes and len(state.turns) == 2


def test_a_failure_that_may_be_unchecked_is_unsure(study, tmp_path):
    session = weights()
    session["task_units"][1] |= {"human_trajectories": [], "verifiers": [{"criterion": "Is vivid", "status": False}]}
    assert {verdict.passed for verdict in state_of(study, saved(tmp_path, session)).grades.values()} == {None}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"session_id": "x", "action_trajectory": []}, "session 1: it is of the app's earliest format"),
        ({"trajectory": [{"actor": "user"}]}, "session 1: 'action' is missing"),
        ({"task_units": [3]}, "session 1: a part has the wrong type"),
        (flat() | {"uuid": "two", "task": 3}, "session 1: a part has the wrong type"),
        (
            {
                "name": "Big",
                "task": TASK,
                "trajectory": [
                    {"actor": "agent", "action": "", "environment": scene(None, dict.fromkeys(map(str, range(501))))}
                ],
            },
            "session 'Big': 501 criteria is past the rubric limit",
        ),
    ],
)
def test_a_bad_session_imports_nothing(study, tmp_path, bad, cause):
    with pytest.raises(tahi.TahiError, match=cause):
        study.import_cowork(saved(tmp_path, [bad, flat()]), "p01", learn=False)
    assert study.participants == {}


def test_one_export_cannot_be_two_people(study, tmp_path):
    state_of(study, path := saved(tmp_path, flat()))
    with pytest.raises(tahi.TahiError, match="imported before as p01's"):
        study.import_cowork(path, "p02")


def test_their_task_lists_are_read_as_tasks(tmp_path):
    tasks = tahi.read_tasks(
        saved(tmp_path, [{"id": 7, "type": "bar", "instruction": TASK, "title": "T", "figure": "7.png"}])
    )
    assert [(task.id, task.instruction, task.meta["figure"]) for task in tasks] == [("7", TASK, "7.png")]


def test_corrections_of_the_plan_in_a_weight_export(study, tmp_path):
    session = weights()
    planning = session["task_units"][0]
    (step,) = planning["workflow_tree_generated"]
    outline = {"description": "Outline", "outputFiles": ["plot.png", "notes/outline.md"], "verifiers": ["Is a list"]}
    planning["workflow_tree_generated"] = [{"description": "All of it", "children": [step]}]
    planning["workflow_tree_final"] = [outline | {"verifiers": []}, step]
    planning["human_trajectories"] = [
        {"type": "edit_workflow", "workflow_tree_after": [outline, step]},
        {"type": "edit_verifier", "verifiers_before": ["Is a list", BEES], "verifiers_after": [BEES]},
        {"type": "brain_edit", "memory": {"style.md": "1. Be brief."}, "skill": {}},
    ]
    state = state_of(study, saved(tmp_path, session))
    assert [(s.description, s.file) for s in state.steps] == [("Outline", "outline.md"), (STEP, "bees.md")]
    assert [e.body.change for e in state.events if e.body.kind == "plan_edit"] == ["added “Outline”"]
    assert [c.text for c in state.removed] == ["Is a list"] and state.first_draft.text == FIRST
    assert study.sessions()["coached"][0] and study.agent("p01").context.memory[0].text == "Be brief."


def test_imported_sessions_are_marked_and_leave_the_practice_due(make_study, tmp_path):
    (file := tmp_path / "export.json").write_text(json.dumps([flat()]))
    study = make_study({"design.practice": 1})
    study.import_cowork(file, "p01", "baseline", learn=False)
    assert study.session("p01").practice
    assert study.sessions(everything=True)["imported"].tolist() == [True, False]


def test_imports_keep_to_an_invitation(study, tmp_path):
    study.links.invite(["a", "b"], arm="enforce", pilot=True)
    (tmp_path / "export.json").write_text(json.dumps(flat()))
    (tmp_path / "edits.csv").write_text("participant,instruction,before,after\nb,Greet them.,Hello!,Hello.\n")
    assert study.import_cowork(tmp_path / "export.json", "a", learn=False).arm == "enforce"
    study.import_edits(tmp_path / "edits.csv")
    assert study.people()[["arm", "pilot", "started", "finished"]].values.tolist() == [["enforce", True, 0, 0]] * 2


def test_the_monitor_does_not_count_imported_sessions_as_tasks_done(make_study, tmp_path):
    study = make_study(tasks=[tahi.Task(id="bees", instruction=TASK), tahi.Task(id="ants", instruction="On ants.")])
    others = [{"uuid": f"other {at}", "task": f"Write {at} lines.", "task_units": []} for at in (2, 3)]
    for name, sessions in (("elsewhere", others), ("one of ours", [flat()])):
        (tmp_path / "export.json").write_text(json.dumps(sessions))
        study.import_cowork(tmp_path / "export.json", name, learn=False)
    shown = study.progress()[["stage", "finished", "total"]].values.tolist()
    assert shown == [["enrolled", 0, 2], ["enrolled", 0, 1]]
    assert [study.remaining(name) for name in study.participants] == [2, 1]


FIGURE = "Create a bar chart of honey by hive, as a single HTML file.\n\nData: north 12, south 9."


def test_held_out_tasks_come_in_a_second_file_whose_ids_start_again(tmp_path, make_study, prompts):
    first, second = tmp_path / "tasks.json", tmp_path / "heldout.json"
    first.write_text(json.dumps([{"id": 1, "instruction": FIGURE}, {"id": 2, "instruction": TASK}]))
    second.write_text(json.dumps([{"id": at, "instruction": f"Describe {at} bees."} for at in (1, 3)]))
    tasks = tahi.read_tasks(first, held_out=second)
    assert [t.id for t in tasks] == ["1", "2", "held-out-1", "held-out-3"] and [t.split for t in tasks[1:3]] == [
        "study",
        "held-out",
    ]
    with pytest.raises(tahi.TahiError, match="'1' is both a study task and held out"):
        tahi.read_tasks(first, held_out=first)
    study = make_study({"agent.model": f"python:{__name__}:Drawer"}, tasks)
    study.enrol("p01", "baseline")
    (session := study.session("p01")).trigger()
    assert (session.state.file[-5:], session.draft) == (".html", Drawer.PAGE) and study.agent("p01").solve(
        FIGURE
    ) == Drawer.PAGE


class Drawer(scripted.Scripted):
    """Draws only if it is given the data, the form of a chart and room for a page."""

    PAGE = '<html><body><svg width="90" height="90"><rect width="9" height="12"/></svg></body></html>'

    def generate(self, request, on_text=None, stop=None):
        asked = request.messages[-1]["content"]
        if not request.schema and "north 12" in asked and "inline SVG" in asked and request.max_new_tokens > 2000:
            return tahi.Reply(self.PAGE)
        return super().generate(request, on_text, stop)


@pytest.mark.parametrize(
    ("instruction", "domain"),
    [
        ("Hive,kg\nnorth,12\n\nPlease visualize this. The output must be an .html file. Draw a heatmap.", "charts"),
        ("Your task is to produce an HTML figure from these numbers: 1, 2.", "charts"),
        ("Write an abstract for: Charts in HTML.\n\nTo test it, create a chart (Figure 1).", "text"),
        ("Summarise this. Draw a chart in HTML, they told each student.", "text"),
        ("Write a note on how HTML began.", "text"),
    ],
)
def test_a_task_is_a_figure_only_if_it_asks_for_one(instruction, domain):
    assert domain_of(tahi.Task(id="1", instruction=instruction)).name == domain


def steps_export(steps, rows):
    """A flat export. Each row is an actor, an action and, if a step was graded, its number."""
    status, trajectory = {}, []
    for actor, action, *graded in [("user", call("message", TASK)), ("agent", call("workflow_plan", TASK)), *rows]:
        status |= dict.fromkeys(graded, "success")
        nodes = [
            {"id": f"n{at}", "description": f"Step {at}", "outputFiles": files}
            | {"verifiers": [{"criterion": f"Is good at {at}", "status": status.get(at, "unchecked")}]}
            for at, files in enumerate(steps)
        ]
        images = [
            {"path": f"/out/{name}", "content": "iVBO", "content_encoding": "base64"}
            for name in steps[-1]
            if ".png" in name
        ]
        trajectory.append({"actor": actor, "action": action, "environment": {"workflow": nodes, "file": images}})
    return {"uuid": "steps", "trajectory": trajectory}


@pytest.mark.parametrize("file", ["plot.py", "hives.png.sh"])
def test_an_image_is_stood_for_by_the_code_that_drew_it(study, tmp_path, file):
    codes = [f"python - <<END\nbar(color='{colour}')\nsavefig('hives.png')\nEND" for colour in ("red", "blue")]
    draw = [
        call("write", {"path": file, "content": c}) if file == "plot.py" else call("bash", {"command": c})
        for c in codes
    ]
    rows = [
        ("agent", draw[0]),
        ("agent", call("bash", {"command": "ls hives.png"})),
        ("agent", call("verify", "n0"), 0),
    ]
    rows += [("user", call("message", "Use blue bars.")), ("agent", draw[1])]
    (key,) = study.import_cowork(saved(tmp_path, steps_export([["hives.png"]], rows)), "p01", "context").sessions
    state, (episode,) = study._workspace.state(key), history(study._workspace, "p01", "context")
    assert (state.file, [step.file for step in state.steps], state.task.domain) == (file, [file], "charts")
    assert [episode.draft, episode.final, episode.remarks[0].text] == [*codes, "Use blue bars."]
    assert study.sessions()[["solo_success", "context_update"]].values.tolist() == [[1, "live"]]


def test_an_image_without_code_leaves_no_phantom_file(study, tmp_path):
    state = state_of(study, saved(tmp_path, steps_export([["hives.png"]], [("agent", call("verify", "n0"), 0)])))
    assert (state.file, state.versions) == ("hives.png", []) and "note" in set(study.events()["kind"])


@pytest.mark.parametrize(
    ("steps", "writes", "file"),
    [([[], ["a.md"], []], 1, "a.md"), ([[]], 0, "a.md"), ([[], []], 1, "a.md"), ([[]], 0, "reply.md")],
)
def test_a_step_without_output_files_keeps_its_verdicts(study, tmp_path, steps, writes, file):
    rows = [("agent", call("verify", f"n{at}"), at) for at in range(len(steps))]
    rows.insert(
        writes, ("agent", call("write", {"path": file, "content": FINAL}) if file == "a.md" else call("message", FINAL))
    )
    state = state_of(study, saved(tmp_path, steps_export(steps, rows)))
    assert {step.file for step in state.steps} == {file} and state.first_draft.text == FINAL
    assert study.sessions()[["criteria", "solo_success", "solo_unsure"]].values.tolist() == [[len(steps), 1, 0]]


def test_a_weight_export_without_output_files_keeps_its_verdicts(study, tmp_path):
    session = json.loads(json.dumps(weights()).replace('"outputFiles": ["bees.md"]', '"outputFiles": []'))
    for each in session["task_units"][1]["agent_trajectories"]:
        each["output_files"] = []
    state = state_of(study, saved(tmp_path, session))
    assert state.steps[0].file == "bees.md" and [v.passed for v in state.grades.values() if "Cowork" in v.reason] == [
        True
    ]
