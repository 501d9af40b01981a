"""A study as format 1 stored it must always open whole, and go on. Never regenerate `data/format1`."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import tahi_nb as tahi


def test_a_study_of_format_1_opens_and_continues(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "data" / "format1", tmp_path / "old")
    with closing(sqlite3.connect(folder / "study.db")) as connection:
        connection.executescript((folder / "study.sql").read_text(encoding="utf-8"))
        (stored,) = connection.execute("SELECT count(*) FROM events").fetchone()
    study = tahi.Study(folder)
    assert len(study.events()) == stored
    first = study.sessions().iloc[0]
    assert (first.task, first.rating, first.turns, first.solo_success) == ("spring", 3, 2, 0.5)
    assert "I write for beekeepers." in [line.text for line in study.agent("p01").context.memory]
    session = study.session("p01")
    assert session.draft == "Bees in summer are"
    session.finish()
    assert study.session("p01").task.id == "autumn"
