"""A task's time limit: where it comes from, and what happens when it runs out."""

from datetime import datetime, timedelta

import pytest

import tahi_nb as tahi
from tahi_nb.study.sessions import session, session_flow, session_guard
from tahi_nb.widgets.screens import Screen
from tahi_nb.worker import turn_job


@pytest.fixture
def later(monkeypatch):
    """A function that puts the clock ahead by some seconds."""

    class Clock(datetime):
        ahead = 0

        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + timedelta(seconds=cls.ahead)

    for module in (session, session_flow, session_guard, turn_job):
        monkeypatch.setattr(module, "datetime", Clock)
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
        state = (one := study.session("p01")).state
        limits.append(state.deadline and (state.deadline - state.events[0].time).total_seconds())
        one.skip()
    assert limits == [600, 3600, None]


def test_the_text_is_kept_when_time_runs_out(make_study, later):
    study = make_study({"design.time_limit": 10, "study.arms": "baseline"})
    (one := study.session("p01")).edit("In time.")
    later((one.state.deadline - datetime.now(one.state.deadline.tzinfo)).total_seconds())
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


def test_a_turn_does_not_write_after_the_time_is_up(make_study, later):
    study = make_study({"design.time_limit": 10}, [tahi.Task(id="a", instruction="Describe bees. [slow]")])
    (one := study.session("p01")).trigger(wait=False)
    later(700)
    session_flow.follow(study._workspace, study._workspace.jobs.open()[0].id)
    assert (one.state.turns[-1].status, one.state.versions) == ("stopped", [])
    one.finish()
    assert one.state.skipped and study.remaining("p01") == 0
