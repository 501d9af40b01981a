"""The log, the job table and the cache, on SQLite and on PostgreSQL."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress

import pytest
import sqlalchemy as sa
from provider import Provider, Say

import tahi_nb as tahi
from tahi_nb.core.events import Event, Said
from tahi_nb.inputs.settings_file import with_values
from tahi_nb.store import backends, database, locks
from tahi_nb.store.log import Cache
from tahi_nb.widgets.editors import Workbench
from tahi_nb.widgets.visit_page import VisitPage
from tahi_nb.workspace.study_folder import Workspace


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    return request.getfixturevalue("postgresql_url") if request.param == "postgresql" else ""


@pytest.fixture
def study(make_study, url):
    return make_study({"store.url": url})


@pytest.fixture
def workspace(study):
    opened = Workspace(study.folder)
    yield opened
    opened.database.close()


def said(text, **more):
    return Event(participant="p", actor="person", body=Said(text=text), **more)


def test_events_come_back_as_they_went_in(workspace, url):
    events = [said(text) for text in ("'; DROP TABLE events; --", "nul \0 and 🐝", "%s :x \\u0000")]
    workspace.log.extend(events)
    assert [event.model_copy(update={"seq": 0}) for event in workspace.log.read(["message"])] == events
    assert (workspace.folder / "study.db").exists() == (not url)


def test_a_transaction_is_whole_or_nothing_and_a_uid_is_taken_once(workspace):
    workspace.log.append(said("first", uid="same"))
    with pytest.raises(sa.exc.IntegrityError), workspace.database.write():
        workspace.jobs.add("turn", "p", "full")
        workspace.log.extend([said("lost"), said("again", uid="same")])
    assert [event.body.text for event in workspace.log.read(["message"])] == ["first"]
    assert not workspace.jobs.pending()


def test_look_then_write_is_atomic_across_connections(study, workspace):
    def count(_):
        own = Workspace(study.folder)
        for _ in range(10):
            with own.database.write():
                own.log.append(said(str(len(own.log.read(["message"])))))
        own.database.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(count, range(6)))
    assert [event.body.text for event in workspace.log.read(["message"])] == [str(at) for at in range(60)]


def test_a_snapshot_stands_still_while_others_write(study, workspace):
    with workspace.database.snapshot():
        before = workspace.log.read()
        study.enrol("p")
        assert workspace.log.read() == before
    assert len(workspace.log.read()) == len(before) + 1


def test_each_job_is_claimed_once_and_calls_hold_up_nobody(workspace):
    jobs = workspace.jobs
    call, turn = jobs.add("call", "p", "full"), jobs.add("turn", "p", "full", turn="t")
    assert [jobs.claim("a").id, jobs.claim("a", urgent=True), jobs.claim("a").id] == [turn, None, call]
    for at in range(20):
        jobs.add("turn", f"p{at}", "full")
    jobs.reclaim("b")
    with ThreadPoolExecutor(4) as pool:
        claimed = [
            job.id for some in pool.map(lambda _: list(iter(lambda: jobs.claim("b"), None)), range(4)) for job in some
        ]
    assert len(claimed) == len(set(claimed)) == 22 and jobs.get(turn).attempts == 2


def test_running_jobs_share_one_look_for_stop(workspace, monkeypatch):
    jobs, sent = workspace.jobs, []
    keys = [jobs.add("turn", f"p{at}", "full") and jobs.claim("a").id for at in range(5)]
    jobs.set(keys[2], stop=True)
    monkeypatch.setattr("tahi_nb.store.jobs._SHARED_FOR", 600)
    sa.event.listen(workspace.database.backend.engine, "before_cursor_execute", lambda *call: sent.append(call))
    assert [jobs.stopped(key) for key in keys] == [False, False, True, False, False] and len(sent) == 2


def test_a_session_runs_and_withdrawal_deletes_it(study, workspace):
    (session := study.session("p")).trigger()
    session.edit("Bees visit zinnias.")
    session.finish()
    Cache(workspace.database, "p")["key"] = "zinnias"
    assert tahi.Study(study.folder).sessions().final.tolist() == ["Bees visit zinnias."]
    copy = tahi.Study.restore(study.archive(study.folder.parent / "copy.zip"), study.folder.parent / "copy")
    assert copy.events().equals(study.events())
    study.withdraw("p")
    assert study.sessions().empty and not Cache(workspace.database, "p")
    with pytest.raises(tahi.TahiError, match="withdrawn"):
        workspace.log.append(said("back"))
    with pytest.raises(tahi.TahiError, match="withdrawn"):
        Cache(workspace.database, "p")["key"] = "back"
    assert not workspace.log.read(participant="p") and not Cache(workspace.database, "p")


def test_two_studies_in_one_database_do_not_mix(make_study, study, url):
    study.enrol("p")
    assert make_study({"store.url": url}, name="other").participants == {}


def test_people_on_an_endpoint_do_not_wait_for_each_other(make_study, url):
    with Provider() as provider:
        study = make_study(provider.settings("openai") | {"store.url": url, "agent.driver": "guided"})
        sessions = [study.session(f"p{at}") for at in range(6)]
        for session in sessions:
            session.add_step("Write it.")
        gate = threading.Barrier(6, timeout=60)
        provider.script(*(Say("Bees.", gate=gate) for _ in sessions))
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(tahi.Session.trigger, sessions))
    assert not gate.broken and [session.draft for session in sessions] == ["Bees."] * 6


@pytest.mark.parametrize(
    ("given", "message"),
    [("mysql://a@127.0.0.1/b", "not a PostgreSQL URL"), ("postgresql://a:hunter2@127.0.0.1/b", "PGPASSWORD")],
)
def test_a_bad_url_leaves_nothing(make_study, tmp_path, given, message):
    with pytest.raises(tahi.TahiError, match=message) as caught:
        make_study({"store.url": given})
    assert "hunter2" not in str(caught.value) and not list(tmp_path.glob("study/*"))


def test_a_rolled_back_event_is_not_remembered(study, workspace):
    state = study.session("p").state
    with pytest.raises(KeyError), workspace.database.write():
        workspace.record(state, "person", Said(text="lost"))
        assert workspace.state(state.id).messages
        raise KeyError
    workspace.record(state, "person", Said(text="kept"))
    assert [note.text for note in workspace.state(state.id).messages] == ["kept"]


def test_an_action_is_synced_before_it_is_acknowledged(make_study, monkeypatch):
    session, synced = (study := make_study()).session("p"), []
    wal = study.folder / "study.db-wal"
    for name in ("fdatasync", "fsync"):
        monkeypatch.setattr(os, name, lambda fd: synced.append((os.fstat(fd).st_ino, b"Zinnia" in wal.read_bytes())))
    session.say("Zinnias.")
    assert synced == [(wal.stat().st_ino, True)]


def test_a_study_opened_twice_in_one_thread_shares_its_transaction(study, workspace):
    with pytest.raises(ZeroDivisionError), workspace.database.write():
        study.enrol("p")
        assert workspace.log.last(participant="p")
        raise ZeroDivisionError
    assert study.participants == {}


def test_a_write_within_a_snapshot_is_kept(workspace):
    with workspace.database.snapshot():
        assert workspace.log.read(["message"]) == []
        workspace.log.append(said("Kept."))
    assert [event.body.text for event in workspace.log.read(["message"])] == ["Kept."]


SUSPENDED = """
import os, pathlib, signal, sys
from tahi_nb.store.database import Database, meta

with Database(pathlib.Path(sys.argv[1])).write() as connection:
    connection.execute(meta.insert().values(key="suspended", value="kept"))
    os.kill(os.getpid(), signal.SIGSTOP)
"""


@pytest.fixture
def impatient(monkeypatch):
    for module in (backends, locks):
        monkeypatch.setattr(module, "PATIENCE", 1)


def test_a_suspended_writer_is_named_and_nothing_is_lost(impatient, study, workspace, url):
    worker = Workspace(study.folder)
    worker.database.patient = True
    with (
        subprocess.Popen([sys.executable, "-c", SUSPENDED, workspace.database.path]) as holder,
        ThreadPoolExecutor() as pool,
    ):
        try:
            os.waitid(os.P_PID, holder.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            waiting = pool.submit(worker.log.append, said("The worker's."))
            with pytest.raises(tahi.TahiError, match="may be suspended" if url else f"kill -CONT {holder.pid}"):
                workspace.log.append(said("Refused."))
            with pytest.raises(tahi.TahiError, match=r"end it\. It waits\.$"):
                database.check_lock(workspace.database, "It waits.")
            assert workspace.log.read(["message"]) == [] and not waiting.done()
        finally:
            holder.send_signal(signal.SIGCONT)
        waiting.result()
    workspace.log.append(said("Again."))
    assert [event.body.text for event in workspace.log.read(["message"])] == ["The worker's.", "Again."]
    with worker.database.read() as connection:
        assert ("suspended", "kept") in connection.execute(database.meta.select()).all()
    worker.database.close()


def test_a_lock_held_by_a_database_browser_is_not_blamed_on_the_disk(impatient, make_study):
    browser = sqlite3.connect((study := make_study()).folder / "study.db")
    browser.execute("BEGIN IMMEDIATE")
    with pytest.raises(tahi.TahiError, match="Another program has been writing"):
        study.enrol("p")
    browser.close()
    study.enrol("p")
    assert list(study.participants) == ["p"]


def test_reading_and_reopening_need_no_write_lock(impatient, study, workspace):
    study.freeze()
    (visit := study.visit("p")).consent()
    visit.proceed()
    visit.guide("")
    (session := visit.session()).edit("Bees hum.")
    with subprocess.Popen([sys.executable, "-c", SUSPENDED, workspace.database.path]) as holder:
        try:
            os.waitid(os.P_PID, holder.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            again = tahi.Study(study.folder)
            assert again.session("p").id == again.visit("p").session().id == session.next().id == session.id
            assert again.session("p").draft == "Bees hum." and again.session("p").rubric == []
            assert again.enrol("p") == again.people().arm[0] == again.sessions().arm[0]
            assert again.agent("p").version == 0 and again.deviations().empty and len(again.progress()) == 1
            for widget in (Workbench(again.session("p")), VisitPage(again.visit("p"))):
                assert "Bees hum." in str(widget.get_state())
                widget.close()
            assert again.archive().exists() and again.export(formats=["csv"]).exists()
        finally:
            holder.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("keep", [True, False])
def test_a_folder_swapped_for_a_copy_is_noticed(make_study, tmp_path, keep):
    (session := (study := make_study()).session("p")).say("Before.")
    shutil.copytree(study.folder, tmp_path / "copy")
    study.folder.rename(tmp_path / "old") if keep else shutil.rmtree(study.folder)
    (tmp_path / "copy").rename(study.folder)
    for action in (lambda: session.say("Lost."), study.sessions):
        with pytest.raises(tahi.TahiError, match=r"replaced while the study was open.*Open the study again"):
            action()
    study._workspace.database.close()
    (session := tahi.Study(study.folder).session("p")).say("After.")
    assert [note.text for note in session.state.messages] == ["Before.", "After."]
    if keep:
        assert [note.text for note in tahi.Study(tmp_path / "old").session("p").state.messages] == ["Before."]


def test_an_edit_of_the_url_is_not_ignored_in_silence(study, workspace, url):
    with warnings.catch_warnings(action="error"):
        assert workspace.settings.store.url == url
    path = study.folder / "settings.ini"
    path.write_text(with_values(path.read_text("utf-8"), {"store.url": "" if url else "postgresql://a@db/b"}), "utf-8")
    with pytest.warns(UserWarning, match="store.url has no effect.*" + ("Set it back" if url else "Leave it empty")):
        study.session("p")


@pytest.mark.parametrize("text", ["", "postgresql://a@db/b", '{"url": "postgresql://a@db/b"}', "[]"])
def test_a_damaged_pointer_to_postgresql_is_named(tmp_path, text):
    (tmp_path / "study.url").write_text(text)
    with pytest.raises(tahi.TahiError, match=r"study\.url cannot be read"):
        tahi.Study(tmp_path)


def test_a_trail_answers_as_the_log_does_through_rollbacks_other_writers_and_a_withdrawal(study, workspace):
    log, plain, session = workspace.log, Workspace(study.folder).log, study.session("p01")
    other = study.session("p02").id

    def answers(log):
        about = {"participant": "p01"}
        read = [log.read(kinds, **about) for kinds in ((), ["message"], ["enrol", "finish"])]
        last = [log.last(**about), log.last(**about, kind="message"), log.last(session=session.id, kind="finish")]
        read.append(log.read(["message", "finish"]))
        return read, last, log.session(session.id), log.session(other), log.withdrawn("p01")

    def elsewhere(act):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(act).result()

    with log.following(log.trail("p01")):
        assert answers(log) == answers(plain)
        with pytest.raises(ZeroDivisionError), log.atomic():
            workspace.record(session.state, "person", Said(text="Taken back."))
            assert len(answers(log)[0][1]) == 1
            raise ZeroDivisionError
        for act in (lambda: session.say("Shorter."), session.skip, lambda: study.withdraw("p01")):
            elsewhere(act)
            with log.atomic():
                assert answers(log) == answers(plain)
        assert log.withdrawn("p01")


@pytest.mark.skipif(sys.platform == "win32", reason="has no queue")
def test_a_turn_that_is_kept_between_writes_is_let_go_when_that_is_called_off(make_study):
    import fcntl

    def free():
        with (study.folder / "study.db-queue").open("ab") as queue, suppress(BlockingIOError):
            fcntl.flock(queue, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    session = (study := make_study()).session("p01")
    study._workspace.database.keep_lock(True)
    session.say("Shorter.")
    assert not free()
    study._workspace.database.keep_lock(False)
    assert free()
    session.say("Warmer.")
    assert free()


@pytest.fixture
def remote(make_study, postgresql_url):
    """A workspace on PostgreSQL."""
    return make_study({"store.url": postgresql_url})._workspace


@contextmanager
def other_program(workspace):
    """A connection that does not take turns with this program's threads."""
    with closing(database.Database(workspace.database.path)) as other, other.read() as connection:
        yield connection


def test_on_postgresql_an_event_is_one_statement_and_is_on_disk_when_it_returns(remote):
    sent = []
    sa.event.listen(
        remote.database.backend.engine, "before_cursor_execute", lambda *call: sent.append(call[2].split()[0])
    )
    remote.log.append(said("Counted."))
    assert sent == ["BEGIN;", "INSERT", "SELECT"]
    with other_program(remote) as other:
        for block in (nullcontext, remote.database.batch) * 5:
            with block() as batch, remote.database.write() as connection:
                remote.log.append(said("Zinnias."))
                written = connection.scalar(sa.text("SELECT pg_current_wal_insert_lsn() - '0/0'"))
            if batch:
                remote.database.sync(batch)
            assert other.scalar(sa.text("SELECT pg_current_wal_flush_lsn() - '0/0'")) > written


def test_on_postgresql_progress_does_not_wait_for_the_lock_and_all_else_does(impatient, remote):
    job = remote.jobs.add("turn", "p", "full")
    with other_program(remote) as other:
        other.exec_driver_sql(backends.Postgresql.begin)
        assert remote.jobs.set(job, progress={"stage": "Writing"})
        with pytest.raises(locks.Busy):
            remote.jobs.set(job, status="done", progress=None)
    assert remote.jobs.get(job).progress == {"stage": "Writing"}


def test_a_lost_connection_is_replaced_but_does_not_vouch_for_what_it_had_not_synced(remote, monkeypatch):
    def backend():
        with remote.database.read() as connection:
            return connection.scalar(sa.text("SELECT pg_backend_pid()"))

    def cut(pid):
        with other_program(remote) as other:
            other.execute(sa.text("SELECT pg_terminate_backend(:pid, 60000)"), {"pid": pid})

    with remote.database.batch() as batch:
        remote.log.append(said("In doubt."))
        cut(backend())
        with pytest.raises(tahi.TahiError, match="cannot be used"):
            remote.log.last()
    with pytest.raises(tahi.TahiError, match="may not be saved"):
        remote.database.sync(batch)
    with remote.database.batch() as batch:
        remote.log.append(said("In doubt too."))
        cut(backend())
    with pytest.raises(tahi.TahiError, match="cannot be used"):
        remote.database.sync(batch)
    cut(backend())
    monkeypatch.setattr(backends, "_FRESH", 0)
    remote.log.append(said("After a pause."))
    assert remote.log.newest("message").body.text == "After a pause."
