"""A study as format 1 stored it must always open whole, and go on. Never regenerate `data/format1*`.

`format1_rich` is a frozen study, made on scripted models, with one queued job of each kind. `expected.json` holds its
tables as the release that made it gave them.
"""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

import tahi_nb as tahi
from tahi_nb.analysis.evaluation.schedule import Schedule
from tahi_nb.core.events import Event
from tahi_nb.core.study_events import Consented
from tahi_nb.inputs.questionnaires import version_of, write_texts
from tahi_nb.inputs.settings_file import with_values
from tahi_nb.store import database as db
from tahi_nb.workspace.dispatch import follow

RICH = Path(__file__).parents[1] / "data" / "format1_rich"
EXPECTED = json.loads((RICH / "expected.json").read_text(encoding="utf-8"))


def stored_rows():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript((RICH / "study.sql").read_text(encoding="utf-8"))
        connection.row_factory = sqlite3.Row
        tables = ("meta", "events", "jobs", "cache")
        rows = {name: [dict(row) for row in connection.execute(f"SELECT * FROM {name}")] for name in tables}
    for job in rows["jobs"]:
        job |= {key: json.loads(job[key] or "null") for key in ("payload", "progress", "result")}
    return rows


def on_sqlite(tmp_path):
    folder = shutil.copytree(RICH / "study", tmp_path / "old")
    with closing(sqlite3.connect(folder / "study.db")) as connection:
        connection.executescript((RICH / "study.sql").read_text(encoding="utf-8"))
    return folder


def on_postgresql(tmp_path, url):
    folder = shutil.copytree(RICH / "study", tmp_path / "old")
    (ini := folder / "settings.ini").write_text(with_values(ini.read_text("utf-8"), {"store.url": url}), "utf-8")
    with closing(db.Database(folder / "study.url", create=True, url=url)) as database, database.write() as connection:
        connection.execute(db.meta.delete())
        for name, rows in stored_rows().items():
            if rows:
                connection.execute(getattr(db, name).insert(), rows)
        for name in ("events", "jobs"):
            connection.execute(sa.text(f"SELECT setval('{name}_seq_seq', max(seq)) FROM {name}"))
    return folder


def as_archive(tmp_path):
    """The study in a zip file, as format 1 packed it."""
    rows, folder = stored_rows(), RICH / "study"
    del rows["meta"]
    for event in rows["events"]:
        event |= {key: json.loads(event[key] or "null") for key in ("body", "made_by")}
        del event["kind"]
    files = [p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file() and p.parent.name != "private"]
    manifest = {"format": 1, "made": "2026-01-01T00:00:00Z", "origin": "", "files": files}
    with zipfile.ZipFile(tmp_path / "old.zip", "w") as archive:
        for name, some in rows.items():
            archive.writestr(f"{name}.jsonl", "".join(f"{json.dumps(row)}\n" for row in some))
        for name in files:
            archive.write(folder / name, f"study/{name}")
        archive.writestr("tahi-archive.json", json.dumps(manifest | {"rows": {n: len(r) for n, r in rows.items()}}))
    return tmp_path / "old.zip"


def assert_same(frame, expected):
    found = json.loads(frame[list(expected[0])].to_json(orient="records", date_format="iso", date_unit="us"))
    assert found == expected


def orders(study):
    return {name: [slot.task.id for slot in study.schedule(name)] for name in study.participants}


@pytest.mark.parametrize("store", ["sqlite", "postgresql", "archive"])
def test_a_frozen_study_of_format_1_opens_matches_and_goes_on(tmp_path, request, store):
    if store == "archive":
        with pytest.warns(UserWarning, match="not found|run code"):
            study = tahi.Study.restore(as_archive(tmp_path), tmp_path / "old")
    elif store == "sqlite":
        study = tahi.Study(on_sqlite(tmp_path))
    else:
        study = tahi.Study(on_postgresql(tmp_path, request.getfixturevalue("postgresql_url")))
    workspace = study._workspace
    assert len(study.events()) == len(stored_rows()["events"])
    for table in ("sessions", "people", "answers", "choices"):
        assert_same(getattr(study, table)(), EXPECTED[table])
    assert_same(study.allocation(8), EXPECTED["allocation"])
    assert orders(study) == EXPECTED["orders"] and study.visit("ada").stage.name == "done"
    assert set(study.deviations().part) <= {"prompts", "tahi_nb"}  # which a new release does change
    write_texts(study.folder)  # as serving does
    assert study.registration.digest == EXPECTED["digest"] and study.settings.design.primary_outcome == "solo_success"
    with pytest.raises(tahi.TahiError, match="withdrawn"):
        study.enrol("gone")
    if store != "archive":
        assert [row["link"] for row in study.links.rows()] == [row["link"] for row in EXPECTED["links"]]
        assert study.visit("ada").completion_code == EXPECTED["code"]

    with workspace.database.read() as connection:
        assert connection.scalar(sa.select(db.meta.c.value).filter_by(key="format")) == "2"
        assert "tahi_nb." not in str(connection.scalars(sa.select(db.jobs.c.payload)).all())
    queued = workspace.jobs.open()
    calls = set() if store == "archive" else {"evaluation", "features", "harness"}  # nobody waits for those in a copy
    assert {job.payload.get("work", job.kind) for job in queued} == {"turn", "grade", "update", "solve", *calls}
    results = {job.payload.get("work"): follow(workspace, job.id) for job in queued}
    assert not results.get("evaluation") and study.session("cy").draft and study.agent("di").version == 1

    (session := study.session("ben")).trigger()
    session.finish()
    assert study.agent("ben").context.sessions == (session.id,)  # his first was rolled back
    study.enrol("eve")
    assert orders(study)["eve"] == [row["task"] for row in EXPECTED["allocation"] if row["place"] == 1]
    assert set(study.deviations().part) <= {"prompts", "tahi_nb"}


def test_the_evaluation_of_format_1_is_not_done_again(tmp_path):
    study = tahi.Study(on_sqlite(tmp_path))
    stored = {path.relative_to(study.folder).as_posix() for path in study.folder.rglob("draft-*.json")}
    wanted = {need.file for cell in Schedule(study).cells("solo") for need in cell.unit.needs if need.kind == "draft"}
    assert stored and stored <= wanted


def test_people_of_format_1_keep_their_order_in_a_merge(tmp_path, make_study):
    old = tahi.Study(on_sqlite(tmp_path))
    study = make_study({"study.arms": "baseline, enforce"}, old.tasks)
    study.merge(as_archive(tmp_path), accept_differences=True)
    assert orders(study) == EXPECTED["orders"]
    with pytest.raises(tahi.TahiError, match="withdrawn"):
        study.enrol("gone")


def test_a_real_change_to_a_study_frozen_in_format_1_is_still_a_deviation(tmp_path):
    study = tahi.Study(on_sqlite(tmp_path))
    changes = {"design.exclusion_rules": "None.", "serve.same_screens": "yes"}
    (ini := study.folder / "settings.ini").write_text(with_values(ini.read_text("utf-8"), changes), "utf-8")
    assert set(study.deviations().part) - {"prompts", "tahi_nb"} == set(changes)


def test_a_key_that_a_study_of_format_1_lacks_keeps_its_old_default(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "data" / "format1", tmp_path / "old")
    with closing(sqlite3.connect(folder / "study.db")) as connection:
        connection.executescript((folder / "study.sql").read_text(encoding="utf-8"))
    assert "task_order" not in (folder / "settings.ini").read_text(encoding="utf-8")
    study = tahi.Study(folder)
    for name in "abc":
        study.enrol(name, "baseline")
    assert {tuple(order) for order in orders(study).values()} == {tuple(task.id for task in study.tasks)}


def test_a_study_of_format_1_opens_and_continues(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "data" / "format1", tmp_path / "old")
    with closing(sqlite3.connect(folder / "study.db")) as connection:
        connection.executescript((folder / "study.sql").read_text(encoding="utf-8"))
        (stored,) = connection.execute("SELECT count(*) FROM events").fetchone()
    study = tahi.Study(folder)
    assert len(study.events()) == stored
    first = study.sessions().iloc[0]
    assert (first.task, first.rating, first.turns, first.solo_success) == ("spring", 3, 2, 0.5)
    assert "I write for beekeepers." in [line.text for line in study.agent("p01").context.memory]
    session = study.session("p01")
    assert session.draft == "Bees in summer are"
    session.finish()
    assert study.session("p01").task.id == "autumn"


def test_consent_to_the_default_text_of_format_1_holds_until_the_researcher_changes_it(make_study):
    study, text = make_study({"serve.tour": "no"}), (RICH.parent / "format1_consent.md").read_text(encoding="utf-8")
    study._workspace.log.append(Event(participant="p01", actor="person", body=Consented(version=version_of(text))))
    assert study.visit("p01").stage.name != "consent"
    write_texts(study.folder)
    assert study.visit("p01").stage.name != "consent"
    (study.folder / "texts" / "consent.md").write_text("Other terms.")
    assert study.visit("p01").stage.name == "consent"


def test_a_study_of_format_1_has_no_false_difference_and_keeps_its_sessions_domain(tmp_path, make_study):
    study = tahi.Study(on_sqlite(tmp_path))
    assert not any("although" in note for note in study.merge(as_archive(tmp_path)).notes)
    assert [task.id for task in make_study(tasks=study.folder / "tasks.jsonl").tasks] == [t.id for t in study.tasks]
    (ini := study.folder / "settings.ini").write_text(with_values(ini.read_text("utf-8"), {"study.domain": "code"}))
    assert study.session("cy").domain.name == "text" and "study.domain" in set(study.deviations().part)
