"""What the manual names exists, its guides run, and the site can show its notebooks.

`test_readme.py` runs the README and the tutorials. A guide's blocks run in order in one empty folder, on the scripted
model and without training. It finds `ratings.csv` there, and a study called `pilot` unless it makes one. A block that
cannot run has the line `<!-- not run: the reason -->` above it, and only its syntax, names and flags are checked.
"""

import ast
import inspect
import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import nbformat
import pytest
import typer
from manual import ROOT, SHELLS, SMALL, create_scripted, markdown

import tahi_nb as tahi
from tahi_nb.cli.main import app
from tahi_nb.core.errors import LIMITS, check_limit
from tahi_nb.core.events import Body
from tahi_nb.inputs.settings_file import default_text, parse_settings

PAGES = {
    str(path.relative_to(ROOT)): markdown(path)
    for pattern in ("README.md", "nbs/*/*.md", "nbs/tutorials/*.ipynb")
    for path in sorted(ROOT.glob(pattern))
}
BLOCK = re.compile(r"(<!-- not run: .+ -->\n+)?^```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
TAHI = typer.main.get_command(app)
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
    names = [page.removeprefix("nbs/") for page in PAGES if page != "README.md"]
    assert [name for name in names if name not in sidebar or f"(nbs/{name})" not in PAGES["README.md"]] == []


def test_the_readme_is_the_front_page():
    expected = runpy.run_path(str(ROOT / "tools" / "readme.py"))["readme"]()
    assert (ROOT / "README.md").read_text(encoding="utf-8") == expected, "Edit nbs/index.qmd; run tools/readme.py."


def test_the_reference_has_every_name_command_event_and_column(study):
    def quoted(page):
        return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", PAGES[f"nbs/reference/{page}.md"]))))

    kinds = {kind for body in Body.__args__ for kind in body.model_fields["kind"].annotation.__args__}
    assert {*tahi.__all__, *TAHI.commands} - quoted("api") == set()
    assert {*kinds, *study.sessions().columns} - quoted("format") == set()


def test_the_limits_are_those_of_the_code():
    for limit, unit in LIMITS.values():
        assert (f"{limit // 10**6} MB" if unit == "bytes" else f"{limit:,} {unit}") in PAGES["nbs/reference/limits.md"]


@pytest.fixture
def docs(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return runpy.run_path(str(ROOT / "tools" / "docs.py"))


def test_a_notebook_keeps_its_idea_and_its_source_on_its_page(docs):
    notebook, page = docs["notebook_page"](Path("core/errors.ipynb")), markdown(ROOT / "nbs/core/errors.ipynb")
    title, line, *prose = page.split("\n\n")
    assert [notebook.frontmatter_[key] for key in ("title", "description")] == [title[2:], line[2:]]
    shown = re.sub(r"\[(`[\w.]+`)\]\(.+?\)", r"\1", "\n".join(cell.source for cell in notebook.cells))
    assert prose and all(paragraph in shown for paragraph in prose if "](" not in paragraph)
    assert inspect.getsource(check_limit) in shown and "{#api-check_limit " in shown


def test_the_sidebar_has_one_section_for_each_folder(docs):
    pages = [Path("rubric/judge.ipynb"), Path("rubric/checks/count.ipynb"), Path("core/events.ipynb")]
    assert docs["sidebar_section"](Path("rubric"), pages) == {
        "section": "rubric",
        "contents": ["rubric/judge.ipynb", {"section": "checks", "contents": ["rubric/checks/count.ipynb"]}],
    }


def test_each_page_of_the_reading_order_leads_to_the_next(docs):
    order = re.findall(r"\]\(\.\./(\S+\.ipynb)\)", PAGES["nbs/guides/reading.md"])
    for page, following in zip(order, [*order[1:], "guides/reading.md"], strict=True):
        link = re.findall(r"\]\((.+?)\)", docs["notebook_page"](Path(page)).cells[-1].source)[-1]
        assert (ROOT / "nbs" / page).parent.joinpath(link).resolve() == ROOT / "nbs" / following


def test_the_settings_page_has_every_key(docs):
    page = docs["settings_page"](default_text())
    sections = dict(re.findall(r"(?ms)^## (\w+)$(.*?)(?=^## |\Z)", page))
    for section, keys in parse_settings().model_dump().items():
        if section not in ("arms", "factors", "sittings"):
            assert sorted(re.findall(r"(?m)(?:^\| |<br>)`(\w+) =", sections[section])) == sorted(keys)
    assert all(name in sections["arm"] for name in ("[arm.full]", "factor.NAME", "sitting.1"))


def faults(notebook):
    """What would look wrong on a notebook's page."""
    if not re.match(r"# .+\n\n> .+(\n\n|\n?$)", notebook.cells[0].source):
        yield "It does not start with a title and one line after `>`."
    for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
        data = output.get("data", {})
        text = output.get("text") or data.get("text/html") or data.get("text/plain", "")
        if output.output_type == "error" or output.get("name") == "stderr":
            yield "It stores an error or a warning."
        elif any(kind.startswith("application/") for kind in data) or "<script" in data.get("text/html", ""):
            yield "It stores a widget or a live figure. Store a picture."
        elif found := re.search(r" at 0x[0-9a-f]{6,}|/tmp/tmp\w+|\S*/site-packages/", text):
            yield f"An output has {found[0].strip()!r}, which means nothing to a reader."


def test_the_site_can_show_every_notebook():
    found = {path: list(faults(nbformat.read(path, 4))) for path in ROOT.glob("nbs/*/**/*.ipynb")}
    assert {str(path.relative_to(ROOT)): each for path, each in found.items() if each} == {}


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
@pytest.mark.parametrize("page", [case(page) for page in PAGES if re.match(r"nbs/.*md$", page) and any(runnable(page))])
def test_the_page_runs(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tahi_nb.study.study.create_workspace", create_scripted)
    ratings = (f"{'ab'[n % 2]},{n % 5 + 1 if n % 3 else ''},{n % 7},{n % 11},u{n % 20}" for n in range(60))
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
