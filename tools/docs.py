"""Build the site into `_docs/`, and check its links.

nbdev's processors turn each notebook into a page, and Quarto renders the pages. No notebook is executed: examples show
their stored outputs, and a definition is described from its source. Quarto and lychee, the link checker, are taken from
PATH, or else installed beside the project from conda-forge with micromamba.
"""

import argparse
import ast
import inspect
import json
import os
import re
import shutil
import subprocess
import symtable
import sys
import tempfile
import textwrap
import tomllib
from collections import Counter
from functools import cache
from pathlib import Path

import typer
from fastcore.basics import AttrDict
from fastcore.nbio import mk_cell, read_nb, write_nb
from nbdev.frontmatter import FrontmatterProc
from nbdev.process import NBProcessor
from nbdev.processors import populate_language, rm_export, strip_ansi

import tahi_nb as tahi
from tahi_nb.cli.main import app
from tahi_nb.core.settings import parse_settings

ROOT = Path(__file__).resolve().parent.parent
NBS, STAGE, SITE = ROOT / "nbs", ROOT / "_proc", ROOT / "_docs"
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def public(nodes: list[ast.stmt]) -> list[Definition]:
    """The functions and classes among `nodes` whose names have no leading underscore."""
    return [node for node in nodes if isinstance(node, Definition) and not node.name.startswith("_")]


def outline(node: Definition, lines: list[str]) -> str:
    """The lines of a definition that come before its work: a signature, or a class's name and fields."""
    first = min(part.lineno for part in (node, *node.decorator_list))
    start = node.body[0].lineno
    kept = lines[first - 1 : max(start - 1, node.lineno)]
    if isinstance(node, ast.ClassDef):
        for member in node.body:
            if isinstance(member, ast.AnnAssign) and not ast.unparse(member.target).startswith("_"):
                kept += lines[member.lineno - 1 : member.end_lineno]
            elif isinstance(member, ast.FunctionDef) and member.name == "__init__":
                kept.append(textwrap.indent(outline(member, lines), " " * member.col_offset))
    text = "\n".join(kept)
    for hint in (part.annotation for part in ast.walk(node) if isinstance(part, ast.arg) and part.annotation):
        if ast.unparse(hint).startswith("Annotated["):  # a command's help, which the page of commands has
            text = text.replace(ast.get_source_segment("\n".join(lines), hint), ast.unparse(hint.slice.elts[0]))
    return textwrap.dedent(text).removesuffix(":")


def as_prose(docstring: str) -> str:
    """A docstring as Markdown in which only code spans are markup."""
    parts = re.split(r"(`[^`]+`)", docstring)
    return "".join(part if part.startswith("`") else re.sub(r"([<*$@\\\[_-])", r"\\\1", part) for part in parts)


def fenced(code: str, kind: str = ".python") -> str:
    """A block of code, in a fence that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{{{kind}}}\n{code}\n{fence}"


def entry(node: Definition, lines: list[str]) -> str:
    """A definition's signature and docstring."""
    return f"{fenced(outline(node, lines), '.python .signature')}\n\n{as_prose(ast.get_docstring(node) or '')}"


def members(node: Definition, lines: list[str]) -> dict[str, str]:
    """The entry of each public method of a class, by name. One without a docstring is an overload or a setter."""
    methods = public(node.body) if isinstance(node, ast.ClassDef) else []
    return {each.name: f"::: member\n{entry(each, lines)}\n:::" for each in methods if ast.get_docstring(each)}


def describe(source: str) -> str:
    """An exported cell as Markdown: each public definition's signature and docstring, then the cell, folded."""
    nodes, lines, parts = ast.parse(source).body, source.splitlines(), []
    for node in {node.name: node for node in public(nodes)}.values():  # the last of any overloads
        parts += [
            f"### {node.name} {{#api-{node.name} .definition}}",
            entry(node, lines),
            *members(node, lines).values(),
        ]
    symbols = symtable.symtable(source, "cell", "exec").get_symbols()
    if not (names := [symbol.get_name() for symbol in symbols if symbol.is_assigned()]):  # imports alone
        return ""
    label = "Source" if parts else "Source of " + ", ".join(f"<code>{name}</code>" for name in names)
    parts += [f'```{{=html}}\n<details class="source"><summary>{label}</summary>\n```', fenced(source)]
    return "\n\n".join([*parts, "```{=html}\n</details>\n```"])


@cache
def definitions() -> dict[str, Path]:
    """The notebook of each public name that only one module defines."""
    found = [
        (node.name, module.relative_to(ROOT / "tahi_nb").with_suffix(".ipynb"))
        for module in (ROOT / "tahi_nb").glob("*/*.py")
        for node in public(ast.parse(module.read_text(encoding="utf-8")).body)
    ]
    counts = Counter(name for name, _ in found)
    # A plain word, such as `text`, is more often a parameter than the function of that name.
    return {name: page for name, page in found if counts[name] == 1 and not (name.isalpha() and name.islower())}


@cache
def settings() -> set[str]:
    """Each key of the settings, as `section.key`."""
    return {f"{section}.{key}" for section, keys in parse_settings().model_dump().items() for key in keys}


def linked(markdown: str, page: Path) -> str:
    """`markdown` with links from the names of other notebooks, and of their definitions, to their pages."""

    def link(found: re.Match[str]) -> str:
        name = found["name"] or ""
        target, anchor = definitions().get(name), f"#api-{name}"
        if name in settings() or (page.suffix == ".md" and name.islower() and not name.startswith("tahi")):
            return found[0]  # a key or a column, which a module or a function may be named after
        if name.startswith("tahi.") and name[5:] in tahi.__all__:
            target, anchor = Path("reference/signatures.qmd"), f"#api-{name[5:]}"
        elif "." in name:
            target, anchor = Path(name.removeprefix("tahi_nb.").replace(".", "/") + ".ipynb"), ""
        if target in (None, page) or not (NBS / target).is_file():
            return found[0]
        return f"[{found[0]}]({Path(os.path.relpath(target, page.parent)).as_posix()}{anchor})"

    # Fenced blocks, headings and links are matched so that they are passed over whole.
    return re.sub(r"(?ms)^(`{3,}).*?^\1$|^#[^\n]*|\[[^\]\n]*\]\(|`(?P<name>[\w.]+)`|`[^`]+`", link, markdown)


def shown(output: dict) -> dict:
    """A stored output, as Markdown where Quarto would show it badly."""
    printed, html = "".join(output.get("text", "")), "".join(output.get("data", {}).get("text/html", ""))
    if html:  # for HTML given as such, Quarto loads require.js and jQuery from elsewhere
        text = fenced(html, "=html")
    elif len(re.findall(r"(?m)^.*\S  +\S", printed)) > 2:  # columns, which must scroll and not wrap
        text = fenced(printed.rstrip(), ".aligned")
    else:
        return output
    return {"output_type": "display_data", "data": {"text/markdown": text}, "metadata": {}}


def notebook_page(page: Path) -> AttrDict:
    """The notebook as Quarto is to see it, with descriptions in place of its exported cells."""

    def document(cell):
        if cell.cell_type == "code" and "export" in cell.directives_:
            cell.source, cell.cell_type = describe(cell.source) or None, "markdown"
            del cell["outputs"], cell["execution_count"]
        elif cell.cell_type == "markdown" and cell.source:
            cell.source = linked(cell.source, page)
        elif cell.get("outputs"):
            cell["outputs"] = [shown(output) for output in cell.outputs]

    notebook = read_nb(NBS / page)
    # nbdev takes the title and the line under it from the first cell, and would drop the rest of that cell.
    if found := re.fullmatch(r"(?s)(# [^\n]+\n\n> .+?)\n\n(.+)", notebook.cells[0].source):
        notebook.cells[:1] = [mk_cell(part, "markdown") for part in found.groups()]
    procs = [FrontmatterProc, populate_language, strip_ansi, document, rm_export]
    NBProcessor(nb=notebook, procs=procs, rm_directives=True).process()
    return notebook


def table(header: str, rows: list[list[str]]) -> str:
    """A Markdown table under a `header` such as "key | default"."""
    body = [" | ".join(re.sub(r"(`[^`]+`)|\|", lambda m: m[1] or r"\|", cell) for cell in row) for row in rows]
    return "".join(f"| {line} |\n" for line in [header, re.sub(r"[^|]+", "---", header), *body])


def settings_page(text: str) -> str:
    """A table for each section of a settings file. A comment describes the keys up to the next comment."""
    keys, _, arms = text.partition("\n\n")[2].rpartition("\n\n# ")
    parts = []
    for section, body in re.findall(r"(?ms)^\[(\w+)\]\n(.*?)(?=^\[|\Z)", keys):
        rows = [
            [
                "<br>".join(f"`{line}`" for line in lines.splitlines()),
                as_prose(" ".join(line.lstrip("# ") for line in comment.splitlines())),
            ]
            for comment, lines in re.findall(r"((?:#.*\n)*)((?:\w.*\n?)+)", body)
        ]
        parts += [f"## {section}", table("key and default | meaning", rows)]
    about, _, built_in = arms.partition("\n[")
    return "\n\n".join([*parts, "## arm", as_prose(about.replace("\n# ", " ")), f"```ini\n[{built_in}```"])


def commands_page(command, name: str = "tahi") -> str:
    """The help of `command`, or of each command under it."""
    if hasattr(command, "commands"):
        return "\n\n".join(commands_page(inner, f"{name} {word}") for word, inner in command.commands.items())
    usage, rows = name, []
    for each in command.params:
        if each.param_type_name == "argument":
            word = (each.metavar or each.name).upper() + "..." * (each.nargs == -1)
            usage += f" {word}" if each.required else f" [{word}]"
        else:
            word = " / ".join([*each.opts, *each.secondary_opts])
        default = "" if each.default is None or each.default is False or each.default == "" else f"`{each.default}`"
        rows.append([f"`{word}`", as_prose(each.help or ""), default])
    parts = [f"## {name}", f"`{usage}`", as_prose(inspect.cleandoc(command.help))]
    return "\n\n".join([*parts, table("argument | meaning | default", rows)])


def signatures_page() -> str:
    """Each name of the package's root, with the methods that a class has from any of the package's classes."""

    def parsed(value) -> tuple[Definition, list[str]]:
        source = inspect.getsource(value)
        return ast.parse(source).body[0], source.splitlines()

    parts = []
    for name in sorted(tahi.__all__, key=str.lower):
        value, methods = getattr(tahi, name), {}
        for owner in getattr(value, "__mro__", ()):
            if owner.__module__.startswith("tahi_nb."):
                methods |= {key: text for key, text in members(*parsed(owner)).items() if key not in methods}
        module = value.__module__.removeprefix("tahi_nb.")
        home = f"Explained in [{module}](../{module.replace('.', '/')}.ipynb#api-{value.__name__})."
        parts += [f"## {name} {{#api-{name} .definition}}", f"{entry(*parsed(value))} {home}", *methods.values()]
    return "\n\n".join(parts)


def library_page(notebooks: dict[Path, dict[str, str]]) -> str:
    """A table of the notebooks in each layer, lowest layer first."""
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["importlinter"][
        "contracts"
    ]
    parts = []
    for layer in reversed(next(each["layers"] for each in contracts if each["type"] == "layers")):
        rows = [
            [f"[{front['title']}](../{page.as_posix()})", f"`{page.stem}`", front["description"]]
            for page, front in notebooks.items()
            if page.parent.name == layer
        ]
        parts += [f"## {layer}", table("notebook | module | what it is for", rows)]
    return "\n\n".join(parts)


def stage() -> None:
    """Copy `nbs/` to the stage, ready for Quarto, and complete the pages that are written from the code."""
    shutil.rmtree(STAGE, ignore_errors=True)
    shutil.copytree(NBS, STAGE, ignore=shutil.ignore_patterns(".*", "*.ipynb", "nbdev.yml"))
    fronts = {}
    for page in sorted(path.relative_to(NBS) for path in NBS.glob("[!.]*/*.ipynb")):
        write_nb(notebook := notebook_page(page), STAGE / page)
        fronts[page] = notebook.frontmatter_
    for path in STAGE.glob("*/*.md"):
        text = linked(path.read_text(encoding="utf-8"), path.relative_to(STAGE))
        path.write_text(re.sub(r"\A# (.+)", lambda h: f"---\ntitle: {json.dumps(h[1])}\n---", text), encoding="utf-8")
    written = {
        "library": library_page(fronts),
        "settings": settings_page((ROOT / "settings.ini").read_text(encoding="utf-8")),
        "commands": commands_page(typer.main.get_command(app)),
        "signatures": signatures_page(),
    }
    for name, text in written.items():
        with (STAGE / "reference" / f"{name}.qmd").open("a", encoding="utf-8") as file:
            file.write(f"\n{text}\n")


def program(name: str, oldest: str) -> list[str]:
    """The command that starts `name`, which is installed first if it is not on PATH."""
    if shutil.which(name):
        return [name]
    if not shutil.which("micromamba"):
        sys.exit(f"The site needs {name} {oldest} or later. Install it, or install micromamba, which will fetch it.")
    home = ROOT / f".{name}-env"
    if not (home / "bin" / name).exists():
        create = ["micromamba", "create", "-y", "-q", "-p", home, "-c", "conda-forge", f"{name}>={oldest}"]
        subprocess.run(create, check=True)
    # conda-forge's Quarto looks for its native HTML parser where it was built, and falls back on a slow one.
    return ["micromamba", "run", "-p", str(home), "sh", "-c", 'QUARTO_DENO_DOM=$DENO_DOM_PLUGIN exec "$@"', "sh", name]


def build(page: str | None) -> None:
    """Render the whole site, or one `page` into the site that is there."""
    quarto = program("quarto", "1.7")
    stage()
    if page:
        found = [path for path in STAGE.glob(f"{page}.*") if path.suffix in (".ipynb", ".md", ".qmd")]
        page = str(found[0].relative_to(STAGE)) if found else sys.exit(f"There is no page nbs/{page}.")
    if subprocess.run([*quarto, "render", *([page] if page else [])], cwd=STAGE, check=False).returncode:
        sys.exit("Quarto failed. Its output is above.")
    if not page:
        shutil.rmtree(SITE, ignore_errors=True)
    elif SITE.exists():
        (STAGE / "_docs" / "search.json").unlink(missing_ok=True)  # it knows this page alone
        if Path(page).stem != "index":
            (STAGE / "_docs" / "index.html").unlink(missing_ok=True)  # a redirect to it
    shutil.copytree(STAGE / "_docs", SITE, dirs_exist_ok=True)
    print("The site is in _docs/. Read it with `python3 -m http.server -b 127.0.0.1 -d _docs`.")


def check() -> None:
    """Follow every link, anchor and image within the site. Each page must be in the sidebar, and need no network."""
    if not (SITE / "index.html").exists():
        sys.exit("There is no site to check. Run `make docs`.")
    lychee = [*program("lychee", "0.20"), "--offline", "--include-fragments", "--no-progress", "--no-ignore"]
    front = (SITE / "index.html").read_text(encoding="utf-8")
    # lychee can lose its place in a script, and then passes what follows. So it must first find faults in a real page.
    with tempfile.TemporaryDirectory() as folder:
        planted = '<a href="gone.html"></a><a href="index.html#gone"></a><img src="gone.png"></main>'
        Path(folder, "index.html").write_text(front.replace("</main>", planted), encoding="utf-8")
        ran = subprocess.run([*lychee, "index.html"], cwd=folder, capture_output=True, text=True, check=False)
    if not (ran.returncode and all(name in ran.stdout for name in ("gone.html", "#gone", "gone.png"))):
        sys.exit(f"lychee did not report the broken links that were planted for it.\n{ran.stderr}")
    pages = [path.relative_to(SITE).as_posix() for path in SITE.rglob("*.html") if "site_libs" not in path.parts]
    if subprocess.run([*lychee, "--root-dir", str(SITE), *pages], cwd=SITE, check=False).returncode:
        sys.exit("The site has broken links. They are listed above.")
    if lost := [page for page in pages if f'href="./{page}"' not in front]:
        sys.exit(f"Add these to the sidebar in _quarto.yml: {', '.join(lost)}.")
    fetching = re.compile(r'<(?:script|link|img)\b[^>]*(?:src|href)="(?:https?:)?//')
    if remote := [page for page in pages if fetching.search((SITE / page).read_text(encoding="utf-8"))]:
        sys.exit(f"These pages load something from another site: {', '.join(remote)}.")
    print(f"The links of {len(pages)} pages hold.")


def main() -> None:
    """Run the action named on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["build", "check"])
    parser.add_argument("page", nargs="?", help="build this page alone, such as core/events")
    arguments = parser.parse_args()
    if arguments.action == "check":
        return check()
    return build(arguments.page)


if __name__ == "__main__":
    main()
