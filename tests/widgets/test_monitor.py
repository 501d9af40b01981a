"""What the monitor says of a running study, what it costs, and its two actions in a browser."""

from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from lab import VIEWPORT, chromium, jupyterlab
from playwright.sync_api import expect

import tahi_nb as tahi
from tahi_nb.core import events as ev
from tahi_nb.core.study_events import Consented, Reached
from tahi_nb.study.tables.progress import Watch


def add(study, name, body):
    study._workspace.log.append(ev.Event(participant=name, actor="person", body=body))


def brief(watch, minutes=0):
    people = watch.people(datetime.now(UTC) + timedelta(minutes=minutes))
    return {row["participant"]: (row["stage"], row["status"].split(":")[0], row["stuck"]) for row in people}


def test_who_is_where_and_who_is_stuck(make_study):
    study = make_study({"study.sessions": 1, "design.practice": 1, "study.arms": "baseline, context"})
    watch = Watch(study._workspace)
    for name in ("typing", "failed", "closing", "done", "left", "new"):
        study.enrol(name, "baseline")
    study.enrol("pilot", "context", pilot=True)
    for name in ("closing", "done"):
        add(study, name, Consented(version="1"))
        for _ in range(2):
            watch.people()
            (session := study.session(name)).trigger()
            session.finish()
    add(study, "done", Reached(point="debrief"))
    add(study, "no", Consented(kind="decline", version="1"))
    study.session("typing").say("Hello.")
    (failing := study.session("failed")).edit("A start.")
    failing.say("[fail]")
    with pytest.raises(tahi.TahiError):
        failing.trigger()
    study.exclude("new", "Never came.")
    assert brief(watch) == {
        "closing": ("closing", "working", False),
        "done": ("done", "", False),
        "failed": ("task", "the last turn failed", True),
        "left": ("enrolled", "", False),
        "new": ("enrolled", "", False),
        "no": ("declined", "", False),
        "pilot": ("enrolled", "", False),
        "typing": ("task", "working", False),
    }
    assert [brief(watch, minutes)["typing"][1:] for minutes in (7, 11, 600)] == [
        ("idle", False),
        ("idle", True),
        ("away", False),
    ]
    assert watch.people() == Watch(study._workspace).people()
    done = study.progress().set_index("participant").loc["done"]
    tokens = study.events().query("participant == 'done'")[["input_tokens", "output_tokens"]].sum().sum()
    assert (done["finished"], done["total"], done["tokens"]) == (1, 1, tokens) and tokens > 0
    assert [(e["participant"], "the model broke" in e["text"]) for e in watch.errors()] == [("failed", True)]

    study.withdraw("failed")
    assert watch.errors() == [] and watch.withdrawn == 1 and "failed" not in brief(watch)
    assert watch.balance() == [
        {"arm": "baseline", "active": 4, "done": 1, "excluded": 1, "withdrawn": 1},
        {"arm": "context", "active": 0, "done": 0, "excluded": 0, "withdrawn": 0},
    ]


def test_a_job_that_nobody_takes_is_stuck(study):
    study.session("p01")
    study._workspace.jobs.add("turn", "p01", "full")
    watch = Watch(study._workspace)
    assert [brief(watch, minutes)["p01"][1:] for minutes in (0, 11)] == [
        ("waiting for the agent's turn", stuck) for stuck in (False, True)
    ]


def test_a_refresh_does_no_more_work_in_a_larger_study(make_study):
    def steps(sessions):
        """How many instructions SQLite runs for one refresh."""
        study = make_study(name=f"of{sessions}")
        workspace, counted = study._workspace, []
        for number in range(30):
            study.enrol(f"p{number}", "baseline")
        bodies = (ev.SessionStarted(task=study.tasks[0], index=0), ev.TurnEnded(turn="t"), ev.Finished())
        who = [
            {"participant": f"p{number % 30}", "arm": "baseline", "session": str(number)} for number in range(sessions)
        ]
        workspace.log.extend([ev.Event(**each, actor="person", body=body) for each in who for body in bodies])
        watch = Watch(workspace)
        assert sum(row["finished"] for row in watch.people()) == sessions
        workspace.log.extend([ev.Event(**who[0] | {"session": "new"}, actor="person", body=body) for body in bodies])

        @sa.event.listens_for(workspace.database.backend.engine, "checkout")
        def count(connection, *_):
            connection.set_progress_handler(lambda: counted.append(1), 1)

        assert sum(row["finished"] for row in watch.people()) == sessions + 1
        return len(counted)

    assert 0 < steps(6000) <= 1.1 * steps(600)


@pytest.mark.browser
def test_exclude_and_withdraw_in_a_browser(study, tmp_path):
    for name in ("p01", "<b>p02</b>"):
        study.session(name).say("Hello.")
    with jupyterlab(tmp_path) as lab, chromium() as browser:
        page = browser.new_page(viewport=VIEWPORT)
        page.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        lab.open(page, "watch", "import tahi_nb as tahi\ntahi.Monitor(tahi.Study('study'))")
        page.evaluate("jupyterapp.shell.expandLeft()")
        expect(page.locator("#filebrowser")).to_be_visible()
        table = page.get_by_role("region", name="Table of participants")
        expect(table.get_by_role("button", name="Withdraw p01…")).to_be_in_viewport(ratio=1)
        assert table.evaluate("box => box.scrollWidth <= box.clientWidth")
        page.get_by_role("button", name="Exclude <b>p02</b>…").click()
        page.get_by_role("textbox", name="Reason").fill("Pasted every answer.")
        page.keyboard.press("Enter")
        page.get_by_text("Excluded: Pasted every answer.").wait_for()
        study.enrol("p03")
        page.get_by_role("rowheader", name="p03").wait_for()

        page.get_by_role("button", name="Withdraw p01…").click()
        page.get_by_role("textbox", name="Their id").fill("p0")
        expect(page.get_by_role("button", name="Delete for good")).to_be_disabled()
        page.get_by_role("textbox", name="Their id").fill("p01")
        page.get_by_role("button", name="Delete for good").click()
        page.get_by_text("Withdrawn: 3 events").wait_for()
        assert page.get_by_role("rowheader").all_inner_texts() == ["<b>p02</b>", "p03"]
    assert list(study.people()["reason"].fillna("")) == ["Pasted every answer.", ""]
