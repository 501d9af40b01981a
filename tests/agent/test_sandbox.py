"""What a script cannot do. On Linux these need bubblewrap, and fail without it."""

import os
import select
import shlex
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest

from tahi_nb.agent import sandbox
from tahi_nb.agent.sandbox import execution_off, run_script, sandbox_problem
from tahi_nb.agent.supervision import Limits
from tahi_nb.agent.tools.work_folder import find_plain, lay_out, readable_text

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")


@pytest.fixture
def folder(tmp_path):
    assert sandbox_problem() == ""
    (path := tmp_path / "people" / "one" / "session").mkdir(parents=True)
    return path


def python(code):
    return f"python -c {shlex.quote(code)}"


def alive(mark):
    found = psutil.process_iter(["cmdline", "status"])
    return [p for p in found if mark in " ".join(p.info["cmdline"] or ()) and p.info["status"] != "zombie"]


def nap():
    """A length of sleep that no other process has in its command."""
    return f"600.{uuid.uuid4().int % 10**12}"


def test_a_script_has_its_folder_and_the_libraries(folder):
    ran = run_script(python("import rapidfuzz; open('out.txt', 'w').write('é'); print('ok')"), folder)
    assert (ran.output, ran.problem) == ("ok\n", "")
    assert (folder / "out.txt").read_text(encoding="utf-8") == "é"
    assert run_script("exit 3", folder).problem == "It exited with status 3."


def test_a_script_cannot_write_outside_its_folder(folder, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("as it was")
    script = f"echo x > {outside}; echo x > ../up.txt; ln -s {outside} link; echo x > link; echo x > /tmp/scratch.txt"
    run_script(script, folder)
    assert outside.read_text() == "as it was"
    assert {path.name for path in tmp_path.rglob("*")} == {"outside.txt", "people", "one", "session", "link"}
    places = ["/", "/usr/bin", "/dev", "/etc", str(Path(os.__file__).parent), str(Path(psutil.__file__).parent), "."]
    ran = run_script(python(f"import os; print([p for p in {places} if os.access(p, os.W_OK)])"), folder)
    assert ran.output == "['.']\n"


def test_a_script_sees_no_key_study_or_home(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    secrets = [home / ".netrc", tmp_path / "study.db", tmp_path / ".env", tmp_path / "people" / "two" / "draft.md"]
    for path in secrets:
        path.parent.mkdir(exist_ok=True)
        path.write_text("made-up-key")
    ran = run_script(f"env; cat /proc/*/environ {' '.join(map(str, secrets))} ../../two/draft.md ~/.netrc", folder)
    assert "PATH=" in ran.output
    assert "made-up-key" not in ran.output


@pytest.mark.parametrize("study", ["pilot", "env/pilot", "env/lib/work/pilot"])
def test_a_study_beside_or_inside_the_environment_is_unseen(study, folder, tmp_path, monkeypatch):
    for part in ("env/bin", "env/lib/work", study):
        (tmp_path / part).mkdir(parents=True, exist_ok=True)
    (tmp_path / "env/bin/python").symlink_to(Path(sys.executable).resolve())
    (tmp_path / "env/lib/library.txt").write_text("a library")
    names = [f"{study}/study.db", f"{study}/../.env", ".env", "env/.env", "env/bin/activate"]
    for name in names:
        (tmp_path / name).write_text("made-up-key")
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "env"))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "env/bin/python"))
    paths = " ".join(os.path.normpath(tmp_path / name) for name in [*names, "env/lib/library.txt"])
    ran = run_script(f"cat {paths}", folder, hidden=[tmp_path / study])
    assert "a library" in ran.output
    assert "made-up-key" not in ran.output


def test_a_script_cannot_reach_a_server_on_loopback(folder):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()}, 30); print('reached')"
        ran = run_script(python(code), folder)
        assert "ConnectionRefusedError" in ran.output
        assert not select.select([server], [], [], 0)[0]
        assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b"reached\n"


def test_children_end_with_the_time_limit(folder):
    mark = nap()
    ran = run_script(f"trap '' TERM; setsid sleep {mark} & (sleep {mark} &); echo up; sleep {mark}", folder, Limits(3))
    assert (ran.limit, ran.output) == ("seconds", "up\n")
    assert not alive(mark)


def test_children_do_not_outlive_a_script_that_ends_or_is_stopped(folder):
    mark = nap()
    assert run_script(f"setsid sleep {mark} > /dev/null 2>&1 &", folder).problem == ""
    assert not alive(mark)
    ran = run_script(f"sleep {mark} & touch up; wait", folder, stop=(folder / "up").exists)
    assert ran.limit == "stopped"
    assert not alive(mark)


def test_a_script_dies_with_its_worker(folder):
    mark = nap()
    code = "from tahi_nb.agent.sandbox import Path, os, run_script; run_script(os.environ['RUN'], Path.cwd())"
    os.mkfifo(folder / "up")
    environment = os.environ | {"RUN": f"sleep {mark} & echo > up; wait"}
    with subprocess.Popen([sys.executable, "-c", code], cwd=folder, env=environment) as worker:
        (folder / "up").read_text()
        running = alive(mark)
        assert running
        worker.kill()
    for _ in range(600):
        if not alive(mark):
            break
        psutil.wait_procs(running, 0.05)
    assert not alive(mark)


def test_memory_is_limited_for_one_process_and_for_all(folder):
    assert "MemoryError" in run_script(python("b'x' * 200_000_000"), folder, Limits(memory_mb=100)).output
    one = python("import time; kept = b'x' * 45_000_000; time.sleep(600)")
    assert run_script(f"{one} & {one} & {one} & wait", folder, Limits(memory_mb=100)).limit == "memory_mb"


def test_processes_are_limited(folder):
    mark = nap()
    ran = run_script(f"for i in $(seq 12); do sleep {mark} & done; wait", folder, Limits(processes=8))
    assert ran.limit == "processes"
    assert not alive(mark)


@pytest.mark.parametrize(
    "script",
    [
        "head -c 9000000 /dev/zero > one",
        "for i in 1 2 3; do head -c 900000 /dev/zero > /tmp/$i; done",
        python("import os, time; [os.truncate(os.memfd_create(n), 900_000) for n in 'abc']; time.sleep(600)"),
        "mkdir -p " + "a/" * 30,
    ],
)
def test_files_are_limited(script, folder):
    assert run_script(script, folder, Limits(disk_mb=2)).limit == "disk_mb"
    assert sum(path.stat().st_size for path in folder.parent.rglob("*") if path.is_file()) <= 2 << 20


def test_output_is_limited(folder):
    ran = run_script("seq 5000", folder, Limits(output_chars=200))
    assert (ran.problem, ran.output[:4], ran.output[-5:]) == ("", "1\n2\n", "5000\n")
    assert len(ran.output) < 250
    ran = run_script("yes", folder, Limits(output_chars=200))
    assert ran.limit == "output_chars"
    assert len(ran.output) < 250


def test_without_a_sandbox_nothing_runs_unless_allowed(folder, monkeypatch):
    monkeypatch.setattr(sandbox.shutil, "which", lambda _: None)
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    assert "not installed" in execution_off("auto")
    assert "not installed" in run_script("touch ran", folder).problem
    assert not (folder / "ran").exists()
    assert execution_off("unsandboxed") == ""
    mark = nap()
    ran = run_script(f"env; sleep {mark} & touch ran; wait", folder, unsandboxed=True, stop=(folder / "ran").exists)
    assert "PATH=" in ran.output
    assert "made-up-key" not in ran.output
    assert not alive(mark)


def test_a_stopped_script_keeps_all_that_it_printed(folder):
    def stop_once_it_has_printed():
        (folder / "go").touch()
        while not (folder / "printed").exists():
            time.sleep(0.01)
        return True

    script = "until test -e go; do sleep 0.01; done; echo last words; touch printed; sleep 60"
    ran = run_script(script, folder, stop=stop_once_it_has_printed)
    assert (ran.output, ran.limit) == ("last words\n", "stopped")


def test_only_plain_files_inside_the_folder_are_found(folder, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("as it was")
    script = (
        f"ln -s {secret} link; ln -s {tmp_path} up; mkfifo pipe; mkdir out; echo 1 > out/a.txt; chmod 4000 out/a.txt"
    )
    assert run_script(script, folder).problem == ""
    for name in ("link", "up/secret.txt", "pipe", "out", "../../../secret.txt", str(secret), "", "a\0b", "x" * 500):
        assert find_plain(folder, name) is None
    lay_out(folder, {"link": "the agent's own"})
    assert secret.read_text() == "as it was"
    assert {path.name for path in folder.iterdir()} == {"link", "out"}
    assert find_plain(folder, "out/a.txt").stat().st_mode & 0o7777 == 0o600


def test_a_script_runs_in_a_folder_with_a_relative_path(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    assert run_script("echo hum", folder.relative_to(folder.parent)).output == "hum\n"


def test_a_huge_file_is_read_in_part(tmp_path):
    (path := tmp_path / "big.csv").write_text("é,1\n" * 1_000_000, encoding="utf-8")
    text, whole = readable_text(path)
    assert (whole, len(text), text[-4:]) == (False, 3_200_000, "é,1\n")
