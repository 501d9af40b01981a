"""The tables, their three formats, the codebook, redaction, and the commands."""

import csv
import json

import pandas as pd
import pytest
from recruiting import recruit
from typer.testing import CliRunner

import tahi_nb as tahi
from study.test_withdrawal import holders
from tahi_nb.cli.main import app
from tahi_nb.core import events as ev
from tahi_nb.core.context import Context, Habit
from tahi_nb.core.study_events import Answered, Chose, Consented, Guided
from tahi_nb.study.coding import Coder
from tahi_nb.study.data.export import safe_cell
from tahi_nb.study.data.redaction import Redactor, without_contacts
from tahi_nb.study.links import Links

FINAL = "Bees visit clover in June. Ask Zoë Quillfeather."
PRIVATE = "I am k.writer, at zq@example.org, +44 20 7946 0000 or https://example.org/zq, with QUILLFEATHER."
UNUSED = ("deviations", "sittings", "bursts", "absences", "wizard_turns", "widget_events", "evaluation", "drafts")
UNUSED += ("themes",)
FORMULA = '=HYPERLINK("x");1\r\n+2\u2028"3"'


def rows(folder, name):
    return [json.loads(line) for line in (folder / f"{name}.jsonl").read_text("utf-8").splitlines()]


def cells(folder, name):
    with (folder / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def full(make_study, tmp_path):
    study = make_study({"serve.completion_code": "CODE4242", "serve.url": "https://lab.example.net/"})
    study.enrol("k.writer", "context")
    session = study.session("k.writer")
    session.trigger()
    session.rate(4)
    session.edit("Bees visit clover.")
    session.edit(FINAL)
    session.say(FORMULA)
    session.say(PRIVATE)
    session.comment("clover", PRIVATE)
    session.add_step(PRIVATE, file="text.md")
    session.verify(session.add_criterion(f"Thanks them: {PRIVATE}").id, False)
    session.finish()
    study.agent("k.writer").remember(PRIVATE)
    coder = Coder(study, "Second Coder")
    coder.tag(session.id, 1, "detail", PRIVATE)
    coder.grade(coder.drafts()[0], 3)
    for body in (
        Consented(version="1"),
        Guided(text=PRIVATE),
        Answered(questionnaire="closing", answers={"easy": 4, "id": PRIVATE}, scores={"ease": 4}),
        Chose(task="spring", shown=("unadapted", "own"), chosen=("own",)),
        ev.Updated(version=3, by="context", status="refused", context=Context(replacements={PRIVATE: PRIVATE})),
    ):
        study._workspace.log.append(ev.Event(participant="k.writer", arm="context", actor="person", body=body))
    (tmp_path / "edits.csv").write_text("participant,instruction,before,after\nk.writer,Greet.,Hi!,Hello.\n")
    study.import_edits(tmp_path / "edits.csv")
    study.exclude("k.writer", PRIVATE)
    study.enrol("trial", "baseline", pilot=True)
    study.session("trial").edit("A pilot's text.")
    study.enrol("gone", "baseline")
    study.withdraw("gone")
    return study


def test_the_tables_hold_the_right_values_in_every_format(full):
    folder = full.export()
    book = {(row["table"], row["column"]): row for row in cells(folder, "codebook")}
    assert [key for key, row in book.items() if not row["description"]] == []
    for table in {table for table, _ in book} - {"preferences"}:
        parquet, lines = pd.read_parquet(folder / f"{table}.parquet"), rows(folder, table)
        text = pd.read_csv(folder / f"{table}.csv")
        assert list(parquet) == list(text) == [column for name, column in book if name == table and column]
        assert len(parquet) == len(text) == len(lines) and (lines or table in UNUSED), table

    (edit,), (rating,), (session,) = (rows(folder, name) for name in ("edits", "ratings", "sessions"))
    assert (edit["before"], edit["after"], edit["saves"]) == (session["first_draft"], FINAL, 2)
    assert (rating["stars"], rating["skipped"], rating["excluded"], session["rating"]) == (4, False, True, 4)
    assert [(v["passed"], v["current"]) for v in rows(folder, "verdicts") if v["actor"] == "person"] == [(False, True)]
    assert [(a["value"], a["text"]) for a in rows(folder, "answers")] == [(4, None), (None, PRIVATE)]
    assert [(c["preferred"], c["own_first"]) for c in rows(folder, "choices")] == [("own", False)]
    assert rows(folder, "withdrawals") == [{"arm": "baseline", "pilot": False, "simulated": False, "by": "researcher"}]
    assert [p["participant"] for p in rows(folder, "participants")] == ["k.writer", "trial"]
    assert [e["seq"] for e in rows(folder, "events")] == list(full.events()["seq"])
    assert FORMULA in [m["text"] for m in rows(folder, "messages")]
    assert FORMULA in list(pd.read_parquet(folder / "messages.parquet")["text"])
    assert f"'{FORMULA}" in [m["text"] for m in cells(folder, "messages")]
    assert holders(folder, "CODE4242", "lab.example.net") == []

    again = full.export(folder, formats="csv", everything=True, exact=True)
    assert len(cells(again, "sessions")) == 2 and not (again / "sessions.parquet").exists()
    assert FORMULA in [m["text"] for m in cells(again, "messages")]


def test_redaction_reaches_every_table_and_every_nested_text(full):
    links = Links(full._workspace)
    token = recruit(links, "5f3cPLATFORM77")
    full.session("k.writer").say(f"My link ends in {token}, and my id is 5F3Cplatform77.")
    assert holders(full.export(formats=["csv", "jsonl"]), token, "5F3Cplatform77") == []

    folder = full.export(redact=["Quillfeather", "zoe\u0308"])
    for path in folder.glob("*.parquet"):
        path.write_text(pd.read_parquet(path).to_json(force_ascii=False, date_format="iso"), "utf-8")
    guessable = (full._workspace.log.tombstone("gone"), full._workspace.log.read(["import"])[0].uid)
    words = ("k.writer", "zq", "20 7946", "7946 0000", "uillfeather", "QUILLFEATHER", "Zoë", "Second Coder", *guessable)
    assert holders(folder, *words) == []
    (session,) = (row for row in rows(folder, "sessions") if row["finished"])
    name = session["participant"]
    assert rows(folder, "guidelines")[0]["text"] == f"I am {name}, at [email], [phone] or [url], with [redacted]."
    assert session["edit_distance"] == full.sessions()["edit_distance"][0]
    assert rows(folder, "tags")[0]["event"] in {event["uid"] for event in rows(folder, "events")}
    plain = full.export(pseudonymise=True, formats="jsonl")
    assert rows(plain, "guidelines")[0]["text"] == PRIVATE.replace("k.writer", name)


def test_a_habit_names_an_imported_session_as_the_rest_of_the_export_does():
    redactor, session = Redactor({"k.writer": "P-1"}, {}), f"import-{'5f' * 8}"
    habit = Habit(text="The text should mention who wrote it.", passages={session: "I am k.writer."})
    context = redactor.nested(Context(sessions=(session,), habits=(habit,)).model_dump(mode="json"))
    assert context["sessions"] != [session]
    assert context["habits"][0]["passages"] == {context["sessions"][0]: "I am P-1."}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *(
            (number, "[phone]")
            for number in ("(555) 010-0199", "555.010.0199", "555-0199", "+4930901820", "06 39 98 00 00")
        ),
        ("Ring 020 7946 0000.", "Ring [phone]."),
        ("(see example.org/a?b=1), www.x.de.", "(see [url]), [url]."),
        ("o'neil+x@mail.example.co.uk, or a@exam…", "[email], or [email]…"),
        *(
            (text, text)
            for text in ("2019-2023", "40,000 of 1,234,567,890", "2024-05-17 10:30", "3.14159265358", "draft.md")
        ),
        *((text, text) for text in ("0.123 0.456 0.789", "1 000 000 000", "10 20 30 40 50", "e.g. 12.05.2024")),
    ],
)
def test_contacts_are_found_and_numbers_are_not(text, expected):
    assert without_contacts(text) == expected


def test_terms_match_whole_words_in_any_script():
    redactor = Redactor({"7": "P-1"}, dict.fromkeys(("Ann", "New York", "王芳"), "[redacted]"))
    assert redactor.text("Ann's 7 annual ann_notes from NEW\nYORK, 我是王芳。") == (
        "[redacted]'s 7 annual [redacted]_notes from [redacted], 我是[redacted]。"
    )


def test_cells_are_safe_in_a_spreadsheet(study):
    assert [safe_cell(text)[0] for text in ("=1", "+1", "-a", "@a", "\t=1", " =1", "＝1", "a=1")] == [*"'''''''a"]
    study.session("=cmd").edit(long := "🐝" * 20_000)
    with pytest.warns(UserWarning, match="too long"):
        folder = study.export()
    (version,) = cells(folder, "versions")
    assert version["participant"] == "'=cmd" and len(version["text"].encode("utf-16-le")) <= 2 * 32_767
    assert rows(folder, "versions")[0]["text"] == long


def test_trl_trains_on_the_preference_pairs(full, tmp_path):
    import datasets
    import tiny
    import trl

    path = full.export(formats="jsonl") / "preferences.jsonl"
    pairs = datasets.Dataset.from_json(str(path), cache_dir=str(tmp_path / "cache"))
    assert [(p["about"], p["chosen"][0]["content"]) for p in pairs][::2] == [
        ("deliverable", FINAL),
        ("deliverable", "Hello."),
    ]
    assert pairs[2]["rejected"] == [{"role": "assistant", "content": "Hi!"}] and pairs[1]["about"] == "plan"
    config = trl.DPOConfig(
        str(tmp_path / "out"), max_steps=1, use_cpu=True, bf16=False, report_to="none", save_strategy="no"
    )
    trainer = trl.DPOTrainer(
        str(tiny.make_tiny_model(tmp_path / "tiny")), args=config, train_dataset=pairs.select([0, 2])
    )
    assert trainer.train().training_loss == pytest.approx(0.693, abs=0.01)  # ln 2, before any step


def test_the_commands_tell_files_apart_by_content(study, tmp_path):
    def run(*words):
        result = CliRunner().invoke(app, list(map(str, words)))
        return str(result.exception or result.output)

    study.session("p01").say("Always name the quillwort.")
    assert "Archive:" in run("export", study.folder, "--archive", "--out", tmp_path / "backup.dat")
    with pytest.warns(UserWarning, match="restored settings"):
        assert "1 participant." in run("import", tmp_path / "copy", tmp_path / "backup.dat")
    assert run("import", study.folder, tmp_path / "backup.dat") == "No new events.\n"
    assert "does not apply" in run("export", study.folder, "--archive", "--redact")
    (tmp_path / "a.txt").write_text(json.dumps({"task": "Greet.", "task_units": []}))
    assert "Give --participant" in run("import", study.folder, tmp_path / "a.txt")
    assert "1 new session" in run("import", study.folder, tmp_path / "a.txt", "--participant", "p02", "--no-learn")
    edit = {"participant": "p03", "instruction": 'Say "trajectory": [', "before": "Hi!", "after": "Hello."}
    (tmp_path / "b.txt").write_text(json.dumps([edit]))
    assert "p03: 1 new edit" in run("import", study.folder, tmp_path / "b.txt", "--arm", "context")
    assert "Export:" in run("export", study.folder, "--out", tmp_path / "out", "--term", "quillwort", "--format", "csv")
    assert cells(tmp_path / "out", "messages")[0]["text"] == "Always name the [redacted]."
    assert "Add --yes" in run("withdraw", study.folder, "p01") and "p01" in run("monitor", study.folder)
    assert "Withdrawn: 3 events" in run("withdraw", study.folder, "p01", "--yes")


def test_an_export_overwrites_only_an_export(study, tmp_path):
    (tmp_path / "sessions.csv").write_text("Mine.")
    for folder, cause in ((tmp_path, "not overwritten"), (study.folder, "study's own files")):
        with pytest.raises(tahi.TahiError, match=cause):
            study.export(folder)
    with pytest.raises(tahi.TahiError, match="Did you mean 'parquet'"):
        study.export(formats=["parqet"])
    assert pd.read_parquet(study.export() / "sessions.parquet")["turns"].dtype == "Int64"
