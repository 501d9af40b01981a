"""Every command and code block of the README and the tutorials is run, in the page's order.

Commands go through a real shell, with the arguments in `SMALLER` added. A server is started, asked for a page and
stopped. Nothing can be marked as not run: a block that this file cannot run fails it.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
import types
import urllib.error
import urllib.request
import venv
from contextlib import suppress
from pathlib import Path

import pytest
import typer
from manual import ROOT, SHELLS, SMALL, cells, create_scripted, markdown
from markdown_it import MarkdownIt

import tahi_nb as tahi
from tahi_nb.cli.main import app

BIN = Path(sys.executable).parent
OWN_ENVIRONMENT = [f"BIN={BIN}", "READY="]  # make uses the tests' own, and sets up none
SMALLER = {
    "make demo": [*OWN_ENVIRONMENT, "DEMO_SESSIONS=1"],
    "make lab": [*OWN_ENVIRONMENT, f"MODEL={SMALL['agent.model']}", "ARGS=--no-browser --ip=127.0.0.1 --port=0"],
    "tahi init": [f"--set={key}={value}" for key, value in SMALL.items()],
    "tahi lab": ["--no-browser", "--ip=127.0.0.1", "--port=0"],
    "tahi serve": ["--port=0"],
    "tahi simulate": ["--sessions=1"],
}
SMALLER_CELLS = {
    "analyse": {', "clinical"], 3': "], 1", '_tokens": 90': '_tokens": 16', "baseline, full": "baseline, enforce"},
    "simulate": {"sessions=3": "sessions=2"},
}
SERVERS = {"make lab", "tahi lab", "tahi serve"}
RUN_BY_CI = re.findall(r"^make .*", (ROOT / ".ci" / "run").read_text(encoding="utf-8"), re.MULTILINE)
NEED_ARGUMENTS = {
    f"tahi {name}"
    for name, command in typer.main.get_command(app).commands.items()
    if hasattr(command, "commands") or any(parameter.required for parameter in command.params)
}


def steps(text):
    """A page's Python blocks as ("python", code), and each command in a block or a sentence as ("sh", line)."""
    for token in MarkdownIt().enable("table").parse(text):
        if token.type == "fence" and token.info == "python":
            yield "python", token.content
        elif token.type == "fence" and token.info in SHELLS:
            lines = (re.sub(r"(^|\s+)#.*", "", line) for line in token.content.replace("\\\n", " ").splitlines())
            yield from (("sh", line) for line in lines if line)
        elif token.type in ("fence", "code_block"):
            raise ValueError(f"Nothing runs this block. Mark it as python or sh:\n{token.content}")
        for span in (child.content for child in token.children or () if child.type == "code_inline"):
            if re.match(r"(tahi|make|pip|python3?) ", span) and span not in NEED_ARGUMENTS:  # those only name one
                yield "sh", span


def visit(output, folder, words):
    """Ask the server that printed `output` for the page that it is there for. False if it is not yet listening."""
    if words[1] == "lab":
        found = re.search(r"(http://127\.0\.0\.1:[1-9]\d*/)lab\?(token=\w+)", output)
        address, expected = found and f"{found[1]}api/contents/start.ipynb?{found[2]}", '"type": "notebook"'
    else:
        found = re.search(r"at (http://127\.0\.0\.1:\d+/)", output)
        link = found and tahi.Study(folder / words[2]).links.rows()[0]["link"]
        address, expected = found and re.sub(r"^http://[^/]+/", found[1], link), "tahi-page"
    if not found:
        return False
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    try:
        with opener.open(address, timeout=300) as response:
            assert expected in response.read().decode()
    except urllib.error.URLError as error:
        if isinstance(error.reason, ConnectionRefusedError):  # JupyterLab prints its address before it listens
            return False
        raise
    return True


def run_command(line, folder, programs=BIN):
    """Run a line in `folder`, with `programs` first on the PATH, and give what it printed."""
    if line in RUN_BY_CI:
        return ""
    words = shlex.split(line)
    name, environment = " ".join(words[:2]), {key: value for key, value in os.environ.items() if key != "MAKEFLAGS"}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, Path(home, "log").open("w") as log:
        environment |= {f"JUPYTER_{kind}_DIR": home for kind in ("CONFIG", "DATA", "RUNTIME")}
        environment |= {"PATH": f"{programs}:{os.environ['PATH']}", "JUPYTER_PATH": f"{sys.prefix}/share/jupyter"}
        shell = ["bash", "-o", "pipefail", "-c", f"{line} {shlex.join(SMALLER.get(name, []))}"]
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(shell, cwd=folder, env=environment, start_new_session=True, **streams)
        try:
            while (code := process.poll()) is None:
                if name in SERVERS and visit(Path(log.name).read_text(), folder, words):
                    break
                time.sleep(0.2)
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)
                process.wait(120)
        output = Path(log.name).read_text()
    assert code == (None if name in SERVERS else 0), f"`{line}` ended with {code}:\n{output}"
    return output


def run_page(text, folder, scope, programs=BIN):
    """Run all that `text` shows, and give the output of each command."""
    printed = {}
    for language, code in list(steps(text)):
        if language == "python":
            exec(compile(code, "<block>", "exec"), scope)
        else:
            printed[code] = run_command(code, folder, programs)
    return printed


@pytest.fixture
def clone(tmp_path):
    """The project as it is cloned, with nothing built."""
    ignored = [line.strip("/").rpartition("/")[2] for line in (ROOT / ".gitignore").read_text().split()]
    ignore = shutil.ignore_patterns(".git", *ignored)
    return shutil.copytree(ROOT, tmp_path / "clone", symlinks=True, ignore=ignore)


@pytest.fixture
def programs(tmp_path):
    """The `bin` of a new environment, which borrows the package's dependencies from the tests' own."""
    venv.create(home := tmp_path / "environment", with_pip=True, symlinks=True)
    borrowed = dict.fromkeys(sysconfig.get_path(kind) for kind in ("purelib", "platlib"))
    next(home.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text("\n".join(borrowed))
    return home / "bin"


@pytest.mark.model
@pytest.mark.timeout(1800)
def test_the_readme_runs(clone, programs, monkeypatch):
    monkeypatch.chdir(clone)
    monkeypatch.setattr("tahi_nb.study.study.create_workspace", create_scripted)
    rows = (f"Tell a beekeeper how {number} hives did in June." for number in range(40, 44))
    Path("tasks.csv").write_text("\n".join(["instruction", *rows]))

    printed = run_page(markdown(ROOT / "README.md"), clone, scope := {}, programs)

    assert {"make demo", "make test", "pip install ."} <= set(printed)
    assert (programs / "tahi").exists(), "The commands after `pip install .` ran on what it installed."
    for study in ("demo", "mine"):
        assert sorted(tahi.Study(study).sessions().query("finished")["arm"]) == ["baseline", "full"]
        assert "simulated" in Path(study, "report.html").read_text(encoding="utf-8")
    lead = Path("demo", "report.html").read_text(encoding="utf-8").partition("<body>")[2].partition("Who took part")[0]
    assert "Hidden preferences met" in lead and "Not evaluated" not in lead
    assert len(tahi.Study("mine").links.rows()) == 10
    assert scope["study"].sessions()["final"].tolist() == [scope["s"].draft]


def tutorial(path):
    real = "SmolLM2" in "".join(cells(path, "code")) or "tahi doctor" in markdown(path)
    return pytest.param(path, id=path.stem, marks=[pytest.mark.model] * real)


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("path", [tutorial(path) for path in sorted(ROOT.glob("nbs/tutorials/*.ipynb"))])
def test_the_tutorial_runs(path, tmp_path, monkeypatch):
    """Its cells, and then what its text shows, on the study that the cells made."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "tutorial", module := types.ModuleType("tutorial"))
    sources = list(cells(path, "code"))
    for old, new in SMALLER_CELLS.get(path.stem, {}).items():
        assert any(old in source for source in sources), old
        sources = [source.replace(old, new) for source in sources]
    for number, source in enumerate(sources):
        exec(compile(source, f"<code cell {number}>", "exec"), vars(module))
    run_page(markdown(path), tmp_path, vars(module))
    assert module.study.sessions(everything=True)["finished"].any()


def test_every_tutorial_is_a_notebook():
    assert {path.suffix for path in ROOT.glob("nbs/tutorials/[!.]*.*")} - {".csv"} == {".ipynb"}  # they write tasks


@pytest.mark.parametrize(
    ("added", "error"),
    [
        ("```sh\ntrue\nfalse  # the second line\n```", AssertionError),
        ("<!-- not run: slow -->\n```bash\nfalse | cat\n```", AssertionError),
        ("- In a list:\n\n  ~~~python\n  1 / 0\n  ~~~", ZeroDivisionError),
        ("| a |\n|---|\n| `make nothing` |", AssertionError),
        ("```console\n$ tahi init mine\n```", ValueError),
        ("```\ntahi init mine\n```", ValueError),
        ("Then:\n\n    tahi init mine\n", ValueError),
    ],
)
def test_a_block_that_is_added_is_run_or_refused(added, error, tmp_path):
    page = "`tahi init` comes first.\n\n```sh\necho one \\\n  two  # a comment\n```\n\n"
    assert list(run_page(page, tmp_path, {}).values()) == ["one two\n"]
    with pytest.raises(error):
        run_page(page + added, tmp_path, {})
