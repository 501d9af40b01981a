"""One synthetic session, written in each of Agent Cowork's shapes, imports as the same session."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

import tahi_nb as tahi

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
