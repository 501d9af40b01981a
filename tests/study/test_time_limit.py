"""A task's time limit: where it comes from, and what happens when it runs out."""

from datetime import UTC, datetime, timedelta

import pytest

import tahi_nb as tahi
from tahi_nb.core import events as ev
from tahi_nb.core.state import fold
from tahi_nb.core.study_events import Stopped
from tahi_nb.study.sessions import session_clock, session_flow
from tahi_nb.widgets.screens import Screen


@pytest.fixture
def later(monkeypatch):
    """A function that puts the clock ahead by some seconds."""

    class Clock(datetime):
        ahead = 0

        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + timedelta(seconds=cls.ahead)

    monkeypatch.setattr(session_clock, "datetime", Clock)
    return lambda seconds: setattr(Clock, "ahead", seconds)


@pytest.mark.parametrize(
    ("column", "cell", "minutes"),
    [
        ("time_limit", "10", 10),
        ("Time limit", "2,5", 2.5),
        ("Time Limit (min)", "3", 3),
        ("time limit (seconds)", "90", 1.5),
        ("time_limit", "90 s", 1.5),
        ("time_limit", "1 Hour", 60),
        ("time_limit", "none", 0),
        ("time_limit", "", None),
    ],
)
def test_the_column_as_people_fill_it(tmp_path, column, cell, minutes):
    (path := tmp_path / "tasks.csv").write_text(f'instruction,{column}\nWrite.,"{cell}"\n')
    assert [(task.time_limit, task.meta) for task in tahi.read_tasks(path)] == [(minutes, {})]


@pytest.mark.parametrize("cell", ["1:30", "-5", "soon"])
def test_an_unclear_limit_is_refused_with_its_row(tmp_path, cell):
    (path := tmp_path / "tasks.csv").write_text(f"instruction,time_limit\nWrite.,{cell}\n")
    with pytest.raises(tahi.TahiError, match=f"row 2: the time limit '{cell}'"):
        tahi.read_tasks(path)


def test_the_column_goes_before_the_setting(make_study):
    tasks = [tahi.Task(id=str(limit), instruction="Write.", time_limit=limit) for limit in (None, 60, 0)]
    study, limits = make_study({"design.time_limit": "10 min", "design.task_order": "fixed"}, tasks), []
    for _ in tasks:
        left = (one := study.session("p01")).seconds_left()
        limits.append(left and round(left / 60))
        one.skip()
    assert limits == [10, 60, None]


def test_the_text_is_kept_when_time_runs_out(make_study, later):
    study = make_study({"design.time_limit": 10, "study.arms": "baseline"})
    (one := study.session("p01")).edit("In time.")
    later(one.seconds_left())
    one.edit("In time. Last keys.")
    with pytest.raises(tahi.TahiError, match="time for this task is up"):
        one.trigger()
    later(700)
    one = tahi.Study(study.folder).session("p01")
    view = Screen(one).bench()
    assert (one.seconds_left(), view["time_up"], view["finished"], view["ended"]) == (0, True, True, False)
    assert one.edit("In time. Last keys. Much later.").kept_beside
    with pytest.raises(tahi.TahiError, match="time for this task is up"):
        one.say("One more thing.")
    one.finish()
    assert study.sessions()[["final", "timed_out"]].values.tolist() == [["In time. Last keys.", True]]


def test_a_slow_turn_takes_none_of_the_time_and_still_writes(make_study, later):
    study = make_study({"design.time_limit": 10}, [tahi.Task(id="a", instruction="Describe bees.")])
    state = (one := study.session("p01")).state
    study._workspace.record(state, "person", ev.Triggered(turn="t"))
    left = one.seconds_left()
    later(700)
    view = Screen(one).bench()
    assert (one.seconds_left(), view["timed"], view["time_up"]) == (pytest.approx(left), False, False)
    later(0)
    job = study._workspace.jobs.add("turn", "p01", state.arm, one.id, turn="t")
    session_flow.follow(study._workspace, job)
    assert (one.state.turns[-1].status, bool(one.draft), Screen(one).bench()["timed"]) == ("done", True, True)


def turn(name, at, ends=None, hold=0, status="done"):
    ended = [] if ends is None else [(ends, ev.TurnEnded(turn=name, status=status))]
    return [(at, ev.Triggered(turn=name, hold=60 * hold)), *ended]


@pytest.mark.parametrize(
    ("events", "minutes_left"),
    [
        ([], -10),
        (turn("a", 1), 9),
        (turn("a", 1, 9) + turn("b", 10, 17, status="failed"), 5),
        (turn("a", 1, 2, hold=15), 5),
        (turn("a", 1, 16, hold=3), 5),
        (turn("a", 1, 2, hold=60), 9),
        (turn("a", 1, 2, hold=15, status="failed"), -9),
        ([*turn("a", 1, 2, hold=15), (5, Stopped(turn="a"))], -6),
        (turn("a", 1, 2, hold=15) + turn("b", 5, 18), 7),
    ],
)
def test_the_clock_stands_for_each_wait_as_the_person_sees_it(events, minutes_left):
    """Twenty minutes into a task of ten."""
    start, who = datetime.now(UTC) - timedelta(minutes=20), {"participant": "p01", "arm": "a", "session": "s"}
    opened = ev.SessionStarted(task=tahi.Task(id="a", instruction="Write."), index=0, time_limit=10)
    state = fold(
        ev.Event(**who, actor="person", body=body, time=start + timedelta(minutes=at))
        for at, body in [(0, opened), *events]
    )
    assert session_clock.seconds_left(state) / 60 == pytest.approx(minutes_left, abs=0.2)
