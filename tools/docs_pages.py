"""A notebook as a page of the site.

No notebook is executed: examples show their stored outputs, and a definition is described from its source.
"""

import ast
import os
import re
import symtable
import textwrap
from collections import Counter
from functools import cache
from pathlib import Path

from fastcore.basics import AttrDict
from fastcore.nbio import mk_cell, read_nb
from nbdev.frontmatter import FrontmatterProc
from nbdev.process import NBProcessor
from nbdev.processors import populate_language, rm_export, strip_ansi

import tahi_nb as tahi
from tahi_nb.inputs.settings_file import parse_settings

ROOT = Path(__file__).resolve().parent.parent
NBS = ROOT / "nbs"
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
    return {each.name: f"::: member\n{entry(each, lines)}\n\n:::" for each in methods if ast.get_docstring(each)}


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
        for module in (ROOT / "tahi_nb").glob("*/**/*.py")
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
        if re.fullmatch(r"`--[\w-]+`", found[0]):  # so that no line ends at one of its hyphens
            return f"{found[0]}{{.text-nowrap}}"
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


def reading_on(page: Path) -> str:
    """A line with the page's place in the reading order, and a link to the next; empty if it has no place there."""
    guide = (NBS / "guides" / "reading.md").read_text(encoding="utf-8")
    order = {path: title for title, path in re.findall(r"(?m)^\d+\. \[(.+?)\]\(\.\./(\S+\.ipynb)\)", guide)}
    if page.as_posix() not in order:
        return ""
    number, top = list(order).index(page.as_posix()) + 1, "../" * len(page.parent.parts)
    following = "".join(f" Next: [{order[path]}]({top}{path})." for path in list(order)[number : number + 1])
    return (
        f"::: reading\nThis is {number} of {len(order)} in [the reading order]({top}guides/reading.md).{following}\n:::"
    )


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
    if line := reading_on(page):
        notebook.cells.append(mk_cell(line, "markdown"))
    procs = [FrontmatterProc, populate_language, strip_ansi, document, rm_export]
    NBProcessor(nb=notebook, procs=procs, rm_directives=True).process()
    return notebook
