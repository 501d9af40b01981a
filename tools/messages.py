"""Extract every marked sentence into data/translations/messages.pot, and bring each language's file in line with it.

    python tools/messages.py

Then translate the entries that are empty. tests/inputs/test_translations.py fails until none is.
"""

import ast
import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

from babel.messages import Catalog
from babel.messages.pofile import write_po

from tahi_nb.inputs.translations import forms_of, paragraphs, read_catalog

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "data" / "translations"
NOTICE = "# Model-translated from English. No native speaker has checked it: have one do so before a study."

Id = str | tuple[str, str]
_LITERAL = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_CALL = re.compile(rf"(?<![\w.])(?:(?:t|tx|later)\(\s*({_LITERAL})|tn\(\s*({_LITERAL}),\s*({_LITERAL}))")


def in_typescript(source: str) -> Iterator[Id]:
    """The literals given to `t`, `tx`, `tn` and `later`."""
    for plain, one, many in _CALL.findall(source):
        yield ast.literal_eval(plain) if plain else (ast.literal_eval(one), ast.literal_eval(many))


def in_python(source: str) -> Iterator[Id]:
    """The templates given to `phrase` and `plural`, which must be literals."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in ("phrase", "plural"):
            if not all(isinstance(each, ast.Constant) for each in node.args[: 1 + (node.func.id == "plural")]):
                raise SystemExit(f"This cannot be extracted, since its template is no literal: {ast.unparse(node)}")
            first = ast.literal_eval(node.args[0])
            yield first if node.func.id == "phrase" else (first, ast.literal_eval(node.args[1]))


def _in_items(items: Iterator[dict[str, str]]) -> Iterator[Id]:
    return (item[key] for item in items for key in ("text", "low", "high") if item.get(key))


SOURCES = {
    "frontend/src/**/*.ts*": in_typescript,
    "tahi_nb/**/*.py": lambda source: in_python(source) if "phrases import" in source else (),
    "data/texts/*.md": paragraphs,
    "data/texts/questions.csv": lambda source: _in_items(csv.DictReader(io.StringIO(source))),
    "data/questionnaires.json": lambda source: _in_items(item for form in json.loads(source) for item in form["items"]),
}


def marked() -> dict[Id, list[str]]:
    """Every message, with the files that use it."""
    found: dict[Id, list[str]] = {}
    for pattern, extract in SOURCES.items():
        for path in sorted(ROOT.glob(pattern)):
            for message in dict.fromkeys(extract(path.read_text(encoding="utf-8"))):
                found.setdefault(message, []).append(path.relative_to(ROOT).as_posix())
    return found


def write(path: Path, messages: dict[Id, list[str]], known: dict[str, tuple[str, ...]] | None = None) -> None:
    """Write the template, or with `known` translations the file of one language."""
    locale, comment = (None, "# Every sentence that a participant can see.") if known is None else (path.stem, NOTICE)
    catalog = Catalog(locale, header_comment=comment, project="tahi_nb", fuzzy=False)
    for message, files in messages.items():
        forms = (known or {}).get(forms_of(message)[0], ("",))
        places = [(file, None) for file in files] if known is None else []
        catalog.add(message, forms[0] if isinstance(message, str) else forms, places).flags.clear()
    written = io.BytesIO()
    write_po(written, catalog, width=0)
    unused = rb'(?m)^"(POT-Creation|PO-Revision|Report-Msgid|Last-Translator|Language-Team|Generated-By).*\n'
    path.write_bytes(re.sub(unused, b"", written.getvalue()).rstrip() + b"\n")


def main() -> None:
    """Update the template and every language."""
    messages = marked()
    write(FOLDER / "messages.pot", messages)
    for path in sorted(FOLDER.glob("*.po")):
        known = {forms_of(each.id)[0]: forms_of(each.string) for each in read_catalog(path, path.stem) if each.id}
        write(path, messages, known)
        empty = sum(not all(known.get(forms_of(message)[0], ("",))) for message in messages)
        print(f"{path.name}: {len(messages)} messages, {empty} to translate")


if __name__ == "__main__":
    main()
