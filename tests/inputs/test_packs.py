import json
import re

import pytest

from tahi_nb.core.errors import TahiError
from tahi_nb.core.tasks import Task
from tahi_nb.inputs.task_files import PastEdit, pack_names, read_edits, read_tasks


@pytest.fixture
def save(tmp_path):
    def write(text):
        (tmp_path / "f.csv").write_text(text, encoding="utf-8")
        return tmp_path / "f.csv"

    return write


def test_columns_become_fields_and_the_rest_meta(save):
    with pytest.warns(UserWarning, match="row 2: drafts are checked against the source, but it is not part"):
        tasks = read_tasks(save("Task ID,Instruction,Source,Model answer\n007,Sum up.,Bees fly.,secret\n7,NA,,\n"))
    assert tasks == [
        Task(id="007", instruction="Sum up.", source="Bees fly.", meta={"model_answer": "secret"}),
        Task(id="7", instruction="NA"),
    ]


@pytest.mark.filterwarnings("error")
def test_shown_columns_go_before_the_instruction_and_are_its_source(save):
    file = save(
        "Mail study\n\nSubject,E-mail body,What to do,Our reply\nKettle,It leaks.,Reply.,secret\n,Thanks!,Reply.,\n"
    )
    one, _ = read_tasks(file, instruction="what to do", show="e-mail body")
    assert (one.instruction, one.source) == ("It leaks.\n\nReply.", "It leaks.")
    assert one.meta == {"subject": "Kettle", "our_reply": "secret"}
    tasks = read_tasks(file, instruction="What to do", show=["Subject", "E-mail body"])
    assert [task.source for task in tasks] == ["Subject: Kettle\n\nE-mail body: It leaks.", "E-mail body: Thanks!"]
    assert [task.instruction for task in tasks] == [f"{task.source}\n\nReply." for task in tasks]
    with pytest.raises(TahiError, match=r"no column 'Email body'\. Did you mean 'e_mail_body'"):
        read_tasks(file, instruction="What to do", show=["Email body"])
    with pytest.raises(TahiError, match=r"The columns are 'Subject', 'E-mail body', 'What to do'.*--instruction"):
        read_tasks(file)


@pytest.mark.filterwarnings("error")
def test_a_source_that_is_seen_draws_no_warning(save):
    [task] = read_tasks(save("instruction,source\nSum up.,Bees fly.\n"), show=["source"])
    assert (task.instruction, task.source) == ("Bees fly.\n\nSum up.", "Bees fly.")
    assert read_tasks(save("instruction,source\nSum up: Bees fly,Bees fly.\n"))[0].source == "Bees fly."
    assert all(read_tasks(name) for name in pack_names())


def test_tasks_that_differ_only_in_an_unseen_column_are_pointed_out(save):
    with pytest.warns(UserWarning, match="row 3: the agent is told just what it is told in row 2.*--show"):
        read_tasks(save("instruction,e-mail\nReply.,It leaks.\nReply.,It is late.\n"))


def test_a_paper_becomes_an_abstract_task_without_its_abstract(save):
    (task,) = read_tasks(save("title,introduction,abstract\nOn {{ bees }},Bees fly.,secret\n"))
    assert "On {{ bees }}" in task.instruction and "Bees fly." in task.instruction
    assert "secret" not in task.instruction
    assert (task.id, task.source, task.meta) == ("task-1", "On {{ bees }}\n\nBees fly.", {"abstract": "secret"})


def test_spellings_of_the_split(save):
    held, study = ["held-out", "Held out", "HELDOUT", "held_out", "hold‑out", "test"], ["", "study", "Train"]
    tasks = read_tasks(save("instruction,split\n" + "".join(f"Write.,{word}\n" for word in held + study)))
    assert [task.split for task in tasks] == ["held-out"] * len(held) + ["study"] * len(study)


def test_a_misspelt_split_is_refused_and_another_is_a_study_task(save):
    with pytest.raises(TahiError, match="row 2: split 'hled-out' could mean held out"):
        read_tasks(save("instruction,split\nWrite.,hled-out\n"))
    with pytest.warns(UserWarning, match="row 2: split 'spring'"):
        assert read_tasks(save("instruction,split\nWrite.,spring\n"))[0].split == "study"


def test_meta_is_strict_json(save):
    (task,) = read_tasks(save('{"id": 0, "instruction": "Write.", "n": 0, "scores": [1, NaN], "gap": NaN}'))
    assert (task.id, json.dumps(task.meta, allow_nan=False)) == ("0", '{"n": 0, "scores": [1, null]}')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,instruction\na,One.\nb,\n", "f.csv, row 3: no instruction. Fill it in or delete the row."),
        ("id,instruction\na,One.\na,Two.\n", "row 3: the id 'a' is also in row 2"),
        ("id,instruction\n,One.\ntask-1,Two.\n", "row 2: no id, and 'task-1' is taken"),
        ("title,introduction\nBees,\n", "row 2: no introduction"),
        ("id,text\na,One.\n", "no column 'instruction'"),
        ('[{"instruction": ["a"]}]', "record 1: instruction is a list"),
        ('{"a": {"instruction": "One."}, "b": {"instrction": "Two."}}', "record 2: no instruction"),
        ("\n", "there are no rows"),
    ],
)
def test_bad_task_files(save, text, message):
    with pytest.raises(TahiError, match=re.escape(message)):
        read_tasks(save(text))


def test_packs_are_found_by_name():
    assert "writing" in pack_names()
    assert {task.split for task in read_tasks("writing")} == {"study", "held-out"}
    with pytest.raises(TahiError, match="Did you mean 'writing'"):
        read_tasks("writting")


def test_edits_keep_their_order_and_ids(save):
    edits = read_edits(save('Participant,instruction,before,after,minutes\n02,Do.,"a\nb",a,1\n01,Do.,c,c,2\n'))
    assert edits == [
        PastEdit(participant="02", instruction="Do.", before="a\nb", after="a"),
        PastEdit(participant="01", instruction="Do.", before="c", after="c"),
    ]
    with pytest.raises(TahiError, match="row 2: 'after' is empty"):
        read_edits(save("participant,instruction,before,after\n01,Do.,a,\n"))


def test_columns_that_only_look_like_files_are_kept_as_data(save):
    file = save("instruction,table,attachments\nSummarise the paragraph.,table2.csv,none yet\n")
    with pytest.warns(UserWarning, match=r"row 2: the attachment 'table2\.csv' is not there"):
        [task] = read_tasks(file)
    assert (task.meta, task.table, task.attachments) == ({"table": "table2.csv", "attachments": "none yet"}, "", ())


@pytest.mark.parametrize(
    "rows",
    [
        "Plot the sales.,gone.csv,",
        "Write.,,f.csv\nWrite more.,,gone.csv",
        "Write.,,f.csv; gone.csv",
        "Write.,,gone.csv",
    ],
)
def test_a_missing_file_is_an_error_where_files_are_clearly_meant(save, rows):
    with pytest.raises(TahiError, match=r"'gone\.csv' is not there"):
        read_tasks(save(f"instruction,table,attachments\n{rows}\n"))


def test_a_study_s_own_tasks_make_another_study(make_study, save, tmp_path):
    (tmp_path / "my hives!.csv").write_text("hive,honey\nnorth,12\nsouth,9\n")
    first = make_study(tasks=save("instruction,table,topic\nChart the honey.,my hives!.csv,bees\n"))
    second = make_study(tasks=first.folder / "tasks.jsonl", name="second")
    assert second.session("p").task == first.session("p").task
    assert [path.read_text() for path in second.session("p").attachments.values()] == [
        "hive,honey\nnorth,12\nsouth,9\n"
    ]


ROWS = [
    {"id": "a", "instruction": "One.", "split": "study"},
    {"id": "b", "instruction": "Two.", "split": "held-out"},
]
KEYED = {row["id"]: {"instruction": row["instruction"], "split": row["split"]} for row in ROWS}
SHAPES = {
    "keyed by id": KEYED,
    "keyed, with ids": {row["id"]: row for row in ROWS},
    "keyed and wrapped": {"title": "Spring", "about": {"by": "us"}, "tasks": KEYED},
    "wrapped twice": {"data": {"count": 2, "tasks": ROWS}},
    "lists by column": {key: [row[key] for row in ROWS] for key in ROWS[0]},
    "by column and id": {key: {name: row[key] for name, row in KEYED.items()} for key in KEYED["a"]},
    "columns and data": {"columns": list(ROWS[0]), "index": [0, 1], "data": [list(row.values()) for row in ROWS]},
    "by split": {"train": [{"id": "a", "instruction": "One."}], "test": [{"id": "b", "instruction": "Two."}]},
    "nested": [{"id": r["id"], "task": {"instruction": r["instruction"]}, "meta": {"split": r["split"]}} for r in ROWS],
    "wholly nested": [{"fields": row} for row in ROWS],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_json_of_any_usual_shape(save, shape):
    assert read_tasks(save(json.dumps(SHAPES[shape]))) == [Task(**row) for row in ROWS]


def test_nested_data_stays_data_and_two_candidates_are_named(save):
    [task] = read_tasks(save('[{"id": 1, "instruction": "One.", "origin": {"id": 9, "source": "web"}}]'))
    assert task == Task(id="1", instruction="One.", meta={"origin": {"id": 9, "source": "web"}})
    with pytest.raises(TahiError, match="two keys could each be 'instruction'"):
        read_tasks(save('[{"en": {"instruction": "One."}, "de": {"instruction": "Eins."}}]'))


def test_one_id_in_two_spellings_is_one(save, make_study):
    with pytest.raises(TahiError, match="row 3: the id 'T1' is also in row 2"):
        read_tasks(save("id,instruction\nt1,One.\nT1,Two.\n"))
    file = save("participant,instruction,before,after\nP01,Do.,a,b\np01 ,Do.,c,d\n")
    assert [edit.participant for edit in read_edits(file)] == ["P01", "P01"]
    study = make_study({"study.arms": "context"})
    study.session("p01")
    assert study.import_edits(file) == {"p01": 2}
