"""The README and the manual's pages run, and what they name exists.

A page's blocks run in order in one empty folder, on the scripted model and without training. It finds `papers.csv`
and `ratings.csv` there, and a study called `pilot` unless it makes one. A block that cannot run has the line
`<!-- not run: the reason -->` above it, and only its syntax, names and flags are checked.
"""

import ast
import inspect
import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer
from conftest import SCRIPTED

import tahi_nb as tahi
from tahi_nb.cli.main import app
from tahi_nb.core.events import Body
from tahi_nb.core.settings import parse_settings
from tahi_nb.study.workspace import create_workspace

ROOT = Path(__file__).parent.parent
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for path in (ROOT / "README.md", *sorted(ROOT.glob("nbs/*/*.md")))
}
BLOCK = re.compile(r"(<!-- not run: .+ -->\n+)?^```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
SHELLS = ("sh", "bash")
TAHI = typer.main.get_command(app)
SMALL = SCRIPTED | {"arm.full.weights": "no", "arm.weight.weights": "no", "evaluate.held_out": 2}
SMALLER = {"simulate": ["--sessions=2"], "harness": ["--tasks=2"]}
# These never return, or start a cluster or a browser. Their own tests run them.
ONLY_PARSED = {"serve", "lab", "doctor", "--ray", "--figures"}


def command_lines(code):
    """The arguments of each `tahi` line of a shell block."""
    for line in code.replace("\\\n", " ").splitlines():
        if found := re.match(r"\s*(?:\w+=\S+ )*tahi (.*)", line):
            yield shlex.split(re.split(r" [|>&]", found[1])[0], comments=True)


def find_command(words):
    command = TAHI
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        assert words[0] in command.commands, f"There is no command {words[0]}."
        command, words = command.commands[words[0]], words[1:]
    return command, words


def check_mention(span):
    """A command in running text may leave out its arguments, but its flags exist."""
    command, words = find_command(span.split()[1:])
    flags = {"--help", *(flag for option in command.params for flag in (*option.opts, *option.secondary_opts))}
    assert command.name == "lab" or set(re.findall(r"(?<![\w-])--[\w-]+", " ".join(words))) <= flags, span


def check_python(code):
    """Imports from the package resolve, and calls on `tahi` and `study` fit their signatures."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("tahi_nb"):
            for alias in node.names:
                pkgutil.resolve_name(f"{node.module}.{alias.name}")
        if isinstance(node, ast.Call) and re.fullmatch(r"(tahi\.[\w.]+|study\.\w+)", name := ast.unparse(node.func)):
            method = name.startswith("study.")
            function = pkgutil.resolve_name(f"tahi_nb:{'Study.' * method}{name.partition('.')[2]}")
            keywords = {keyword.arg: None for keyword in node.keywords if keyword.arg}
            inspect.signature(function).bind_partial(*[None] * (method + len(node.args)), **keywords)


@pytest.mark.parametrize("page", PAGES)
def test_what_a_page_names_exists(page):
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(encoding="utf-8"), re.MULTILINE)
    for _, language, code in BLOCK.findall(PAGES[page]):
        if language == "python":
            check_python(code)
        elif language == "ini" and not re.search(r"^\[[A-Z]", code, re.MULTILINE):  # not a systemd unit
            parse_settings(code, page)
        elif language in SHELLS:
            assert set(re.findall(r"^make (\w+)", code, re.MULTILINE)) <= set(targets)
            for command, words in map(find_command, command_lines(code)):
                command.make_context(command.name, words)

    prose, settings = BLOCK.sub("", PAGES[page]), parse_settings().model_dump()
    for span in re.findall(r"`([^`]+)`", prose):
        if span.startswith("tahi "):
            check_mention(span)
        elif found := re.match(r"tahi\.(\w+)", span):
            assert found[1] in dir(tahi), span
        elif (found := re.match(r"([a-z]+)\.(?!(?:db|url|log|lock)\b)(\w+)", span)) and found[1] in settings:
            methods = {"study": [*dir(tahi.Study), "folder"], "agent": dir(tahi.Agent)}.get(found[1], [])
            assert found[2] in (*settings[found[1]], *methods), span
    for link in re.findall(r"\]\((?!\w+:|#)([^)#]+)", prose):
        assert (ROOT / page).parent.joinpath(link).exists(), link


def test_the_readme_and_the_sidebar_list_every_page():
    sidebar = (ROOT / "_quarto.yml").read_text(encoding="utf-8")
    pages = [*ROOT.glob("nbs/*/*.md"), *ROOT.glob("nbs/tutorials/*.ipynb")]
    names = [str(path.relative_to(ROOT / "nbs")) for path in pages]
    assert [name for name in names if name not in sidebar or f"(nbs/{name})" not in PAGES["README.md"]] == []


def test_the_front_page_is_the_readme():
    expected = runpy.run_path(str(ROOT / "tools" / "front_page.py"))["front_page"]()
    assert (ROOT / "nbs" / "index.qmd").read_text(encoding="utf-8") == expected, "Run `python3 tools/front_page.py`."


def test_the_reference_has_every_name_command_event_and_column(study):
    def quoted(page):
        return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", PAGES[f"nbs/reference/{page}.md"]))))

    kinds = {kind for body in Body.__args__ for kind in body.model_fields["kind"].annotation.__args__}
    assert {*tahi.__all__, *TAHI.commands} - quoted("api") == set()
    assert {*kinds, *study.sessions().columns} - quoted("format") == set()


def create_scripted(folder, tasks, values):
    charts = {"agent.model": "python:charting:small"} if any(task.table for task in tasks) else {}
    return create_workspace(folder, tasks, {**values, **SMALL, **charts})


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    """The archive of a study in which four people have each done four tasks, and rated most."""
    study = tahi.Study.create(tmp_path_factory.mktemp("manual") / "pilot", "writing", SMALL)
    for number in range(16):
        session = study.session(f"p0{number % 4 + 1}")
        session.trigger()
        session.add_criterion("At most 10 words.")
        session.edit("Bees visit clover in June.")
        session.rate(number % 5 or None)
        session.finish()
    return study.archive()


def runnable(page):
    """A page's Python blocks as texts, and its commands as lists of arguments."""
    for skipped, language, code in BLOCK.findall(PAGES[page]):
        if language == "python" and not skipped:
            yield code
        elif language in SHELLS and not skipped:
            yield from (words for words in command_lines(code) if not ONLY_PARSED & set(words))


def case(page):
    return pytest.param(page, marks=[pytest.mark.browser] * ('tasks="charts"' in PAGES[page]))


@pytest.mark.filterwarnings("ignore:The restored settings run code")
@pytest.mark.parametrize("page", [case(page) for page in PAGES if any(runnable(page))])
def test_the_page_runs(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tahi_nb.study.study.create_workspace", create_scripted)
    papers = (f"Bees {n},Bees visit clover. We counted {n} hives in June." for n in range(40, 44))
    ratings = (f"{'ab'[n % 2]},{n % 5 + 1 if n % 3 else ''},{n % 7},{n % 11},u{n % 20}" for n in range(60))
    Path("papers.csv").write_text("\n".join(["title,introduction", *papers]))
    Path("ratings.csv").write_text("\n".join(["arm,stars,messages,minutes,user", *ratings]))
    steps, scope = list(runnable(page)), {"__name__": "manual"}
    said = "\n".join(step if isinstance(step, str) else " ".join(step) for step in steps)
    if re.search(r"(?<![\w-])pilot\b(?!=)", said) and not re.search(r'(init |create\(\s*")pilot', said):
        tahi.Study.restore(request.getfixturevalue("pilot"), "pilot")
    for step in steps:
        if isinstance(step, str):
            exec(compile(step, page, "exec"), scope)
        else:
            assert not TAHI.main([*step, *SMALLER.get(step[0], [])], "tahi", standalone_mode=False), step
