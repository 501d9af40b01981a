"""Every example in the docs runs."""

import ast
import asyncio
import logging
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import nbformat
import plotly.io as pio
import pytest

NBS = Path(__file__).parents[2] / "nbs"


def case(path):
    cells = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    marks = [pytest.mark.model] if "SmolLM2" in "".join(cells) else []
    return pytest.param(cells, id=str(path.relative_to(NBS).with_suffix("")), marks=marks)


@pytest.mark.parametrize(
    "cells", [case(path) for path in sorted(NBS.glob("[!.]*/**/[!.]*.ipynb")) if path.parent.name != "tutorials"]
)
def test_the_notebook_runs(cells, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pio.renderers, "default", pio.renderers.default)  # put back after pages that choose their own
    name = f"notebook_{uuid4().hex}"  # models are kept by name, and examples name theirs after the module
    monkeypatch.setitem(sys.modules, name, module := types.ModuleType(name))
    for number, source in enumerate(cells):
        code = compile(source, f"<code cell {number}>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if waiting := eval(code, module.__dict__):  # a cell that awaits gives a coroutine
            with ThreadPoolExecutor(1) as pool:  # a browser test may have left its event loop in this thread
                pool.submit(asyncio.run, waiting).result()
    assert any(not key.startswith("__") for key in module.__dict__)
    assert logging.getLogger("tahi_nb").isEnabledFor(logging.WARNING)
