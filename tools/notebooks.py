"""Edit library notebooks as text, refresh their outputs, and check that `tahi_nb/` matches `nbs/`.

A notebook is named by its path below `nbs/` without the ending, such as `core/events`.
"""

import argparse
import filecmp
import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import jupytext
import nbformat
from jupytext.combine import combine_inputs_with_outputs

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent
KERNEL = {"kernelspec": {"display_name": "python3", "language": "python", "name": "python3"}}
STILL_FIGURES = "import plotly.io; plotly.io.renderers.default = 'png'; plotly.io.renderers['png'].width = 900"


def _notebook(name: str) -> Path:
    return ROOT / "nbs" / f"{name}.ipynb"


def _text(name: str) -> Path:
    return ROOT / ".edit" / f"{name}.py"


def _write(notebook: nbformat.NotebookNode, name: str) -> None:
    """Store a notebook without what differs from run to run. Ids follow content, so unchanged cells keep theirs."""
    notebook.metadata, notebook.nbformat_minor = nbformat.from_dict(KERNEL), 5
    taken: set[str] = set()
    for cell in notebook.cells:
        key = cell.source
        while (digest := hashlib.sha256(key.encode()).hexdigest()[:8]) in taken:
            key += " "
        taken.add(digest)
        cell.id, cell.metadata = digest, nbformat.from_dict({})
        for part in (cell, *cell.get("outputs", ())):
            if "execution_count" in part:
                part.execution_count = None
    _notebook(name).parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, _notebook(name))


def edit(name: str) -> None:
    """Write the notebook as a percent script in `.edit/`."""
    notebook = nbformat.read(_notebook(name), 4)
    notebook.metadata = nbformat.from_dict({"jupytext": {"notebook_metadata_filter": "-all"}})
    _text(name).parent.mkdir(parents=True, exist_ok=True)
    _text(name).write_text(jupytext.writes(notebook, "py:percent"), encoding="utf-8")


def save(name: str) -> None:
    """Read the script back into the notebook, keeping outputs; then format, lint and export it."""
    from nbdev.export import nb_export

    notebook, path = jupytext.read(_text(name), fmt="py:percent"), _notebook(name)
    if path.exists():
        notebook = combine_inputs_with_outputs(notebook, nbformat.read(path, 4), "py:percent")
    _write(notebook, name)
    subprocess.run([BIN / "ruff", "check", "-q", "--fix-only", path], check=True)
    subprocess.run([BIN / "ruff", "format", "-q", path], check=False)
    subprocess.run([BIN / "ruff", "check", "-q", "--output-format=concise", path], check=False)
    _write(nbformat.read(path, 4), name)
    nb_export(path, ROOT / "tahi_nb")
    edit(name)


def run(name: str) -> None:
    """Execute the notebook and store what its examples show, with plotly's figures as pictures."""
    from nbclient import NotebookClient

    notebook = nbformat.read(_notebook(name), 4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(STILL_FIGURES))
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, timeout=3600, store_widget_state=False, coalesce_streams=True)
        client.execute(cwd=folder)
    del notebook.cells[0]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [
                output
                for output in cell.outputs
                if output.get("name") != "stderr"
                and "application/vnd.jupyter.widget-view+json" not in output.get("data", {})
            ]
    _write(notebook, name)


def check() -> None:
    """Export into an empty copy of the package and compare, so that orphans show too."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        shutil.copy(ROOT / "pyproject.toml", copy)
        for part in ("nbs", "tahi_nb"):
            shutil.copytree(ROOT / part, copy / part, symlinks=True)
        for module in (copy / "tahi_nb").rglob("*.py"):
            if module.name != "__init__.py":
                module.unlink()
        subprocess.run([BIN / "nbdev-export"], cwd=copy, check=True)
        modules = {str(path.relative_to(top)) for top in (ROOT, copy) for path in (top / "tahi_nb").rglob("*.py")}
        _, different, missing = filecmp.cmpfiles(ROOT, copy, sorted(modules), shallow=False)
    if different or missing:
        sys.exit(f"tahi_nb/ does not match nbs/: {', '.join(different + missing)}. Run `make export`.")
    print(f"tahi_nb/ matches nbs/ ({len(modules)} modules)")


def main() -> None:
    """Run the action named on the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["edit", "save", "run", "check"])
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    if arguments.action == "check":
        return check()
    if not arguments.names:
        parser.error("name a notebook, such as core/events")
    for given in arguments.names:
        name = given.removeprefix("nbs/").removesuffix(".ipynb")
        source = _text(name) if arguments.action == "save" else _notebook(name)
        if not source.exists():
            sys.exit(f"{source.relative_to(ROOT)} does not exist.")
        {"edit": edit, "save": save, "run": run}[arguments.action](name)


if __name__ == "__main__":
    main()
