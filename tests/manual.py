"""What the tests of the manual share: its pages as Markdown, and the small study that they run on."""

from pathlib import Path

import nbformat
from conftest import SCRIPTED

from tahi_nb.workspace.study_folder import create_workspace

ROOT = Path(__file__).parent.parent
SHELLS = ("sh", "bash")
SMALL = SCRIPTED | {"arm.full.weights": "no", "arm.weight.weights": "no", "evaluate.held_out": 2}


def cells(path, kind):
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == kind]


def markdown(path):
    """A page's text. That of a notebook is without its code cells."""
    return "\n\n".join(cells(path, "markdown")) if path.suffix == ".ipynb" else path.read_text(encoding="utf-8")


def create_scripted(folder, tasks, values):
    """Stands in for `create_workspace`, so that a study which a page makes is scripted and trains nothing."""
    charts = {"agent.model": "python:charting:small"} if any(task.table for task in tasks) else {}
    return create_workspace(folder, tasks, {**values, **SMALL, **charts})
