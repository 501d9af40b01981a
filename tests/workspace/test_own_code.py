"""Code that a notebook defines is registered with everything of the notebook's that it uses."""

import linecache
import sys
from types import ModuleType

import pytest

from tahi_nb.workspace.own_code import sources

CELL = """
from dataclasses import dataclass
import tahi_nb as tahi

PROMPT, text = "Be brief.", "a person's words"

def helper():
    return 1

@dataclass
class Mine:
    style = "short"

    def generate(self, text):
        return PROMPT, helper(), Mine

def model():
    return Mine()

class Strict(tahi.Checker):
    def mine(self):
        return Mine()

DOMAIN = tahi.Domain("mine", "mine.txt", checker=Strict())
"""


@pytest.mark.parametrize("name", ["Mine", "model", "DOMAIN"])
def test_a_change_to_anything_that_it_uses_changes_the_source(name, monkeypatch):
    def source(cell):
        monkeypatch.setitem(sys.modules, "__main__", main := ModuleType("__main__"))
        monkeypatch.setitem(linecache.cache, "<cell>", (len(cell), None, cell.splitlines(True), "<cell>"))
        exec(compile(cell, "<cell>", "exec"), vars(main))
        return sources(f"python:__main__:{name}")["main.py"]

    first = source(CELL)
    assert source(CELL.replace("a person's words", "other words")) == first
    for old, new in [("Be brief", "Be long"), ("return 1", "return 2"), ("short", "long"), ("(), Mine", "(), 0")]:
        assert source(CELL.replace(old, new)) != first, old
