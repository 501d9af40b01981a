"""The pages that are written from the code: settings, commands, signatures, and the library's map and sidebar."""

import ast
import inspect
import re
import tomllib
from collections.abc import Collection
from pathlib import Path

from docs_pages import ROOT, Definition, as_prose, entry, members

import tahi_nb as tahi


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
    if not any(row[2] for row in rows):
        return "\n\n".join([*parts, table("argument | meaning", [row[:2] for row in rows])])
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


def layers() -> list[str]:
    """The library's packages, lowest first."""
    tools = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]
    return next(each["layers"] for each in tools["importlinter"]["contracts"] if each["type"] == "layers")[::-1]


def sidebar_section(folder: Path, notebooks: Collection[Path]) -> dict:
    """A folder's entry in the sidebar: its notebooks, and then its folders."""
    inner = sorted({parent for page in notebooks for parent in page.parents if parent.parent == folder})
    pages = [page.as_posix() for page in notebooks if page.parent == folder]
    return {"section": folder.name, "contents": [*pages, *(sidebar_section(each, notebooks) for each in inner)]}


def library_page(notebooks: dict[Path, dict[str, str]]) -> str:
    """A table of the notebooks in each layer."""
    parts = []
    for layer in layers():
        rows = [
            [
                f"[{front['title']}](../{page.as_posix()})",
                f"`{'.'.join(page.with_suffix('').parts[1:])}`",
                front["description"],
            ]
            for page, front in notebooks.items()
            if page.parts[0] == layer
        ]
        parts += [f"## {layer}", table("notebook | module | what it is for", rows)]
    return "\n\n".join(parts)
