"""After a withdrawal nothing of the person is left in the study's folder, and nothing brings them back."""

import hashlib
import json
import sqlite3
import subprocess
import sys
import time
import zipfile
from contextlib import closing

import pandas as pd
import pytest
from recruiting import recruit

import tahi_nb as tahi
from tahi_nb.core import events as ev
from tahi_nb.store.database import Database
from tahi_nb.store.log import Cache
from tahi_nb.study.coding import Coder
from tahi_nb.study.data import withdrawal
from tahi_nb.study.links import Links
from tahi_nb.workspace.dispatch import worker_lock

pytestmark = pytest.mark.filterwarnings("ignore:The restored settings")

MARK, NAME, PLATFORM = "quillwort", "zq-leaver", "5f3cPLATFORM77"


def holders(folder, *words):
    """The files below `folder` whose bytes, or whose zipped members, hold any of `words`."""
    found = []
    for path in (path for path in folder.rglob("*") if path.is_file()):
        # Closing a file of an open database would drop this process's locks on it.
        data = (
            subprocess.run(["cat", path], capture_output=True).stdout if "study.db" in path.name else path.read_bytes()
        )
        if data.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                data += b"".join(map(archive.read, archive.namelist()))
        found += [path.relative_to(folder).as_posix()] * any(word.encode() in data for word in words)
    return sorted(found)


def work(study, name, word, arm="context"):
    """One finished session and one open, with `word` in every channel and every store."""
    workspace = study._workspace
    study.enrol(name, arm)
    session = study.session(name)
    session.trigger()
    session.edit(f"The {word} grows by the hive. " * 400)
    session.say(f"Always name the {word} first.")
    session.comment(word, f"More about the {word}.")
    session.add_step(f"Mention the {word}")
    session.add_criterion(f"Mentions the word {word}.")
    session.finish()
    study.agent(name).remember(f"I like the {word}.")
    study.agent(name).solve(f"Describe a {word}.")
    study.session(name).say(f"Still on the {word}.")
    Coder(study, "coder").tag(session.id, 1, "detail", f"Keeps saying {word}.")
    Cache(workspace.database, name)["key"] = f"A cached {word}."
    adapter = workspace.adapter_path(workspace.new_adapter(name, arm))
    for folder in (workspace.personal(name), adapter, workspace.derived([name, "third"], "merged")):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "notes.json").write_text(json.dumps(word))
    return session


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_files_go_only_once_the_deletion_of_the_rows_is_on_disk(study, monkeypatch):
    """A server takes its actions in a batch, which it syncs afterwards."""
    study.session(NAME).say("Shorter.")
    (folder := study._workspace.personal(NAME)).mkdir(parents=True)
    syncs = []
    monkeypatch.setattr(Database, "sync", lambda *_: syncs.append((NAME in study.participants, folder.exists())))
    with study._workspace.database.batch():
        study.withdraw(NAME, by="person")
    assert syncs[:1] == [(False, True)] and not folder.exists()


def test_no_byte_of_theirs_is_left_and_the_others_lose_nothing(study):
    work(study, NAME, MARK)
    work(study, "stays", "foxglove")
    links = Links(study._workspace)
    token = links.invite(NAME)[NAME].split("/")[-2]
    (study.folder / "worker.log").write_text(f"ValueError: the {MARK}")
    output = {"output_type": "stream", "name": "stdout", "text": [f"Always name the {MARK} first."]}
    cells = [{"source": "study.events()", "outputs": [output]}, {"source": "1", "outputs": [output | {"text": ["1"]}]}]
    (study.folder / "look.ipynb").write_text(json.dumps({"cells": cells, "metadata": {}}))
    report, export, archive = tahi.report(study, study.folder / "mine.html"), study.export(), study.archive()
    assert {"mine.html", "look.ipynb", f"archives/{archive.name}"} < set(holders(study.folder, MARK))
    before = study.events().query("participant == 'stays'").reset_index(drop=True)
    count = (study.events()["participant"] == NAME).sum()

    with closing(sqlite3.connect(study.folder / "study.db")) as other:  # keeps the write-ahead log in being
        other.execute("SELECT count(*) FROM events").fetchall()
        receipt = study.withdraw(NAME)
        assert holders(study.folder, MARK, NAME, token) == []

    assert (receipt.events, receipt.left) == (count, [])
    assert not report.exists() and not export.exists()
    assert study.events().query("participant == 'stays'").reset_index(drop=True).equals(before)
    kept = {name.split("/")[0] for name in holders(study.folder, "foxglove")}
    assert kept >= {"adapters", "archives", "derived", "people"}
    assert [cell["outputs"] for cell in json.loads((study.folder / "look.ipynb").read_text())["cells"]] == [
        [],
        cells[1]["outputs"],
    ]
    (mark,) = study._workspace.log.read(["withdraw"])
    assert (mark.participant, mark.arm) == (None, "context")
    copy = tahi.Study.restore(archive, study.folder.parent / "copy")
    assert list(copy.participants) == ["stays"] and list(copy.events()["kind"]).count("withdraw") == 1


def test_an_open_tab_and_a_running_turn_cannot_write_them_back(make_study):
    study = make_study({"worker.mode": "process"})
    session = study.session(NAME)
    session.edit(f"The {MARK} is mine.")
    session.say(f"[slow] More {MARK}.")
    session.trigger(wait=False)
    until(lambda: (now := session.activity()) and now.text)
    study.withdraw(NAME)
    for act in (lambda: session.say(MARK), lambda: session.edit(MARK), session.trigger, lambda: study.session(NAME)):
        with pytest.raises(tahi.TahiError, match="withdr"):
            act()
    other = study.session("stays")
    other.trigger()  # the same worker goes on, after it has dropped their turn
    assert other.draft
    assert holders(study.folder, MARK, NAME) == []


def test_what_a_job_writes_after_the_withdrawal_is_deleted(study):
    workspace = study._workspace
    study.enrol(NAME, "weight")
    workspace.jobs.add("update", NAME, "weight")
    job, adapter = workspace.jobs.claim("worker"), workspace.adapter_path(workspace.new_adapter(NAME, "weight"))
    for end in (
        lambda: withdrawal.after_job(workspace, job),
        lambda: tahi.Study(study.folder),
    ):  # it ends, or is killed
        with worker_lock(study.folder):
            study.withdraw(NAME)
            adapter.mkdir(parents=True)
        end()
        assert not adapter.parent.exists()
    assert withdrawal._pending(workspace) == {}


@pytest.mark.parametrize("step", ["withdrawal._delete_files", "withdrawal.clear_copies", "Database.scrub"])
def test_a_killed_withdrawal_is_finished_when_the_study_is_next_opened(study, step):
    study.session(NAME).say(f"Always name the {MARK} first.")
    (personal := study._workspace.personal(NAME)).mkdir(parents=True)
    (personal / "form.json").write_text(MARK)
    study.archive()
    script = (
        "import os, sys, tahi_nb; from tahi_nb.study.data import withdrawal;"
        "from tahi_nb.store.database import Database;"
        f"{step} = lambda *_: os._exit(9); tahi_nb.Study(sys.argv[1]).withdraw(sys.argv[2])"
    )
    assert subprocess.run([sys.executable, "-c", script, study.folder, NAME]).returncode == 9
    assert holders(study.folder, MARK)
    assert tahi.Study(study.folder).participants == {}
    assert holders(study.folder, MARK, NAME) == []


def test_an_old_archive_does_not_bring_them_back(study, tmp_path):
    work(study, NAME, MARK)
    study.session("stays").say("I stay.")
    old = study.archive(tmp_path / "old.zip")
    study.withdraw(NAME)
    for options in ({}, {"prefix": "b-"}):
        merged = study.merge(old, **options)
        assert (merged.events, merged.withdrawn_here) == ({}, 1)
    restored = tahi.Study.restore(old, tmp_path / "restored")
    for each in (study, restored):
        assert list(each.participants) == ["stays"] and holders(each.folder, MARK, NAME) == []
        with pytest.raises(tahi.TahiError, match="withdrawn"):
            each.enrol(NAME)


def test_the_researchers_own_files_are_named_and_left(study, make_study):
    study.session(NAME).say(f"Always name the {MARK} first.")
    (study.folder / "notes.txt").write_text(f"They said: Always name the {MARK} first.")
    (study.folder / "plan.txt").write_text("Describe the life of bees in spring.")
    other = make_study(name="other")
    other.session(NAME).say("Someone else with the same id.")
    foreign = other.archive(study.folder / "laptop.zip").read_bytes()
    assert study.withdraw(NAME).left == ["notes.txt"] == holders(study.folder, MARK)
    assert (study.folder / "laptop.zip").read_bytes() == foreign


def test_someone_with_only_a_link_or_a_refusal_can_withdraw(study):
    links = Links(study._workspace)
    name = links.owner(recruit(links, PLATFORM))
    study._workspace.log.append(ev.Event(participant=NAME, actor="person", body=ev.Said(text=MARK)))
    links.table().to_csv(listing := study.folder / "links.csv")
    receipts = [study.withdraw(each) for each in (name, NAME, NAME)]
    assert [receipt.events for receipt in receipts] == [0, 1, 0] and receipts[0].left == ["links.csv"]
    listing.unlink()
    assert (holders(study.folder, MARK, name), holders(study.folder, PLATFORM)) == ([], ["private/links.json"])
    assert list(study.events()["kind"]).count("withdraw") == 2


def test_a_mistyped_id_deletes_nothing(study):
    study.enrol("p01")
    with pytest.raises(tahi.TahiError, match="Did you mean 'p01'"):
        study.withdraw("p1")
    assert "withdraw" not in set(study.events()["kind"])


def test_the_receipt_looks_inside_containers_and_names_what_it_cannot_search(study):
    study.session(NAME).say(said := f"Always name the {MARK} first, señor.")
    quotes, folder = pd.DataFrame({"said": [said]}), study.folder
    quotes.to_excel(folder / "quotes.xlsx")
    quotes.to_csv(folder / "quotes.txt", encoding="utf-16")
    quotes.to_parquet(folder / "quotes.parquet")
    pd.DataFrame({"who": [NAME], "score": [0.5]}).to_excel(folder / "scores.xlsx")
    pd.DataFrame({"who": ["stays"]}).to_excel(folder / "others.xlsx")
    with zipfile.ZipFile(folder / "paper.docx", "w", zipfile.ZIP_DEFLATED) as document:
        document.writestr("word/document.xml", f"<w:t>{said[:9]}</w:t><w:t>{said[9:]}</w:t>")
    with zipfile.ZipFile(folder / "shared.zip", "w", zipfile.ZIP_DEFLATED) as outer:
        outer.write(folder / "quotes.xlsx", "inner/quotes.xlsx")
    receipt = study.withdraw(NAME)
    assert receipt.left == ["paper.docx", "quotes.txt", "quotes.xlsx", "scores.xlsx", "shared.zip"]
    assert receipt.unsearched == ["quotes.parquet"] and "quotes.parquet" in str(receipt)


def test_guessing_ids_does_not_tell_who_withdrew(make_study, tmp_path):
    marks = []
    for study in (make_study(name="one"), make_study(name="two")):
        study.enrol(NAME)
        study.exclude(NAME, "Left early.")
        study.refill(NAME)
        study.withdraw(NAME)
        study.archive()
        assert holders(study.folder, NAME, hashlib.sha256(NAME.encode()).hexdigest()[:12]) == []
        with pytest.raises(tahi.TahiError, match="withdrawn"):
            study.enrol(NAME)
        marks.append({event.uid for event in study._workspace.log.read(["withdraw"])})
    assert not marks[0] & marks[1]
    archive = study.archive(tmp_path / "shared.zip")
    study.folder.rename(tmp_path / "elsewhere")
    assert tahi.Study.restore(archive, tmp_path / "a reader's copy").enrol(NAME)


def test_a_recruit_who_withdraws_can_be_paid_and_cannot_join_again(make_study):
    study = make_study({"serve.places": 1, "study.arms": "baseline"})
    name = study.links.owner(token := recruit(study.links, PLATFORM))
    study.visit(name).consent()
    (session := study.session(name)).trigger()
    session.finish()
    study.withdraw(name, by="person")
    (row,) = study.links.rows()
    assert [row[key] for key in ("participant", "platform_id", "status", "tasks_finished")] == [
        "",
        PLATFORM,
        "withdrawn",
        1,
    ]
    study.archive()
    study.export()
    assert (holders(study.folder, PLATFORM), holders(study.folder, name, token)) == (["private/links.json"], [])
    for platform_id, refusal in ((PLATFORM.lower(), "withdrawn"), ("another", "full")):
        with pytest.raises(tahi.TahiError, match=refusal):
            recruit(study.links, platform_id, token)


def test_another_spelling_of_an_id_is_not_a_second_person(study, make_study):
    study.enrol("C")
    study.links.invite("P01")
    for act in (study.enrol, study.session, study.links.invite, lambda name: study.visit(name).consent()):
        for name in ("c", "p01"):
            with pytest.raises(tahi.TahiError, match=f"another spelling of the id '{name.upper()}'"):
                act(name)
    with pytest.raises(tahi.TahiError, match="'D'"):
        study.links.invite(["D", "d"])
    (other := make_study(name="other")).enrol("c")
    with pytest.raises(tahi.TahiError, match="someone else has or had the id c"):
        study.merge(other.archive())
    assert list(study.links.invite(1)) == ["p02"] and list(study.participants) == ["C"]
    assert not study._workspace.log.last(participant="c")
    study._workspace.log.append(ev.Event(participant="c", arm="baseline", actor="researcher", body=ev.Enrolled()))
    assert study.session("c").id != study.session("C").id and len(study.links.invite(["C", "c"])) == 2


def test_the_receipt_names_files_called_after_them_and_their_id_in_another_case(study):
    study.enrol(NAME)
    (study.folder / NAME).mkdir()
    notebook = json.dumps({"cells": [{"outputs": [{"text": [NAME.upper()]}]}], "metadata": {}})
    files = {
        f"{NAME.upper()}_interview.mp3": "\0",
        f"{NAME}/notes.txt": "Came late.",
        "paid.csv": f"who,sum\n{NAME.title()},10",
        "look.ipynb": notebook,
    }
    for name, text in (files | {f"{NAME}2.txt": "Someone else."}).items():
        (study.folder / name).write_text(text)
    with zipfile.ZipFile(study.folder / "calls.zip", "w") as calls:
        calls.writestr(f"monday/{NAME}_1.txt", "Came late.")
    assert sorted(study.withdraw(NAME).left) == sorted([*files, "calls.zip"])
    assert (study.folder / "look.ipynb").read_text() == notebook


def test_exports_outside_the_folder_are_deleted_and_archives_there_are_named(study, tmp_path):
    study.archive(tmp_path / "before.zip")
    study.session(NAME).say(f"Always name the {MARK} first.")
    plain, worked_on = (study.export(tmp_path / name, formats="csv") for name in ("out", "paper"))
    (edited := worked_on / "messages.csv").write_bytes(edited.read_bytes() + b"my own row")
    archive = study.archive(tmp_path / "backup.zip")
    study.archive(tmp_path / "gone.zip").unlink()
    receipt = study.withdraw(NAME)
    assert not plain.exists() and plain.as_posix() in receipt.deleted and list(worked_on.iterdir()) == [edited]
    assert receipt.left == [edited.as_posix(), archive.as_posix()] and "backup.zip" in holders(tmp_path, MARK)
