"""The same scripted person sees the same pages in every arm, and waits as long."""

import json
import re
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from scripted import DRAFT, Scripted

from tahi_nb.core import events as ev
from tahi_nb.core.events import Acted
from tahi_nb.models.protocol import Reply
from tahi_nb.widgets import screens
from tahi_nb.widgets.screens import Screen
from tahi_nb.widgets.visit_page import VisitPage

BRIEF = {"serve.tour": "no", "serve.guidelines": "no", "serve.after_arm": "", "serve.at_end": ""}
ARMS = {"study.arms": "baseline, context, enforce", "design.task_order": "fixed"}
PLAIN = "Bees visit clover in June. A hive holds many workers. They keep warm together. They fly far."


class Unmoved(Scripted):
    """Writes one text whatever it is told, and one that no repair changes, so that only the page could differ."""

    def generate(self, request, on_text=None, stop=None):
        return super().generate(request, on_text, stop) if request.schema else Reply(PLAIN)


@pytest.fixture
def clock(monkeypatch):
    """The screens' clock, which a test can put forward."""
    clock = SimpleNamespace(ahead=0, time=lambda: time.time() + clock.ahead)
    monkeypatch.setattr(screens, "time", clock)
    return clock


def visiting(study, name, arm):
    study.enrol(name, arm)
    (visit := study.visit(name)).consent()
    return visit


def seen(visit):
    """All that the page is sent, less random ids and times of day."""
    page = VisitPage(visit)
    page.close()
    return json.loads(re.sub(r'"[0-9a-f]{12,16}"|\d{13}\.\d+', "0", json.dumps([page.view, page.activity])))


def says(text):
    return lambda session: session.say(text)


def writes(text):
    return lambda session: session.add_criterion(text)


def edits(text):
    return lambda session: session.edit(text)


def refuses(session):
    session.remove_criterion(next(item["id"] for item in Screen(session).describe()["rubric"] if item["new"]))


PEOPLE = {
    "repeats a message": [
        [says("Never use exclamation marks.")],
        [says("Be warm."), says("Never use exclamation marks.")],
    ],
    "repeats a criterion": [[writes("No questions.")], [writes("At most 90 words."), writes("No questions.")]],
    "says what they wrote": [[writes("No exclamation marks.")], [says("Never use exclamation marks.")]],
    "changes their mind": [[says("Keep it under 80 words.")], [says("Keep it under 120 words.")]],
    "refuses, then asks": [[says("Never use the word 'very'."), refuses], [says("Never use the word 'very'.")]],
    "edits alike": [[edits(f"# Bees\n\n{PLAIN}")], [edits(f"# Hives\n\n{PLAIN}")], [edits(f"# Wax\n\n{PLAIN}")]],
}


@pytest.mark.parametrize("person", PEOPLE)
def test_the_same_person_sees_the_same_pages_in_every_arm(make_study, clock, person):
    study, pages = make_study(BRIEF | ARMS | {"agent.model": f"python:{__name__}:Unmoved"}), {}
    clock.ahead = 1000
    for arm in ("baseline", "context") if person == "edits alike" else ("baseline", "context", "enforce"):
        visit, pages[arm] = visiting(study, arm, arm), []
        for corrections in PEOPLE[person]:
            (session := visit.session()).trigger()
            for correct in corrections:
                correct(session)
                pages[arm].append(seen(visit))
                session.trigger()
                pages[arm].append(seen(visit))
            session.finish()
        assert json.dumps(pages[arm], indent=1) == json.dumps(pages["baseline"], indent=1), arm
    assert len(pages["context"][-1][0]["task"]["rubric"]) > 2  # more than the plan's


def test_hidden_criteria_still_act_and_give_way_to_newer_wishes(make_study, clock):
    visit, clock.ahead = visiting(make_study(BRIEF | ARMS), "p01", "enforce"), 1000
    (session := visit.session()).trigger()
    session.say("Never use exclamation marks. Keep it under 80 words.")
    session.finish()
    (session := visit.session()).trigger()
    assert session.draft == DRAFT.replace("!", ".")
    assert [each["text"] for each in seen(visit)[0]["task"]["rubric"]] == ["Mentions clover.", "Is clear."]
    session.say("Keep it under 120 words. Never use exclamation marks.")
    session.trigger()
    during = [item.text for item in session.rubric if item.origin != "plan"]
    session.finish()
    for texts in (during, [criterion.text for criterion in session.agent.context.criteria]):
        assert (len(texts), "120" in str(texts) or "119" in str(texts), "exclamation" in str(texts)) == (2, True, True)


@pytest.mark.parametrize(
    ("settings", "same"),
    [({}, True), ({"study.arms": "context"}, False), ({"study.preset": "paper"}, False)],
)
def test_arms_look_alike_by_default_if_there_are_several(make_study, settings, same):
    study = make_study(BRIEF | ARMS | settings)
    assert seen(visiting(study, "p01", "context"))[0]["task"]["same"] is same
    assert Screen(study.session("in a notebook")).describe()["same"] is False


def test_what_enforcement_adds_to_a_turn_is_not_sent(make_study, clock):
    study, clock.ahead, pages = make_study(BRIEF | ARMS), 1000, []
    tries = [
        ev.Wrote(file="text.md", text="Bees fly!"),
        ev.Attempted(file="text.md", text="Bees fly!", how="draft"),
        Acted(kind="execute", target="wc text.md"),
    ]
    for arm, extra in (("baseline", []), ("enforce", tries)):
        state = (visit := visiting(study, arm, arm)).session().state
        agent = [
            ("agent", body) for body in (*extra, ev.Wrote(file="text.md", text="Bees fly."), ev.Said(text="Done."))
        ]
        turn = [("person", ev.Triggered(turn="t")), *agent, ("agent", ev.TurnEnded(turn="t"))]
        turn.insert(2 if extra else len(turn), ("person", ev.Said(text="Typed while waiting.")))
        for actor, body in turn:
            study._workspace.record(state, actor, body)
        pages.append(seen(visit))
    assert pages[0] == pages[1]


def piloted(study, arm, turns, update=0):
    """Log an earlier participant's waits."""
    start, log = datetime.now(UTC) - timedelta(days=1), study._workspace.log
    timed = [(ev.Finished(), 0), (ev.Closed(), update)]
    for number, seconds in enumerate(turns):
        timed += [(ev.Triggered(turn=f"{arm}{number}"), 0), (ev.TurnEnded(turn=f"{arm}{number}"), seconds)]
    for at, (body, later) in enumerate(timed):
        who = {"participant": f"pilot {arm} {at // 2}", "arm": arm, "session": f"{arm} {at // 2}"}
        log.append(ev.Event(**who, actor="agent", time=start + timedelta(seconds=later), body=body))


def test_waits_follow_the_slowest_arm_in_the_log_and_not_a_hung_turn(make_study, clock):
    study = make_study(BRIEF | ARMS | {"serve.turn_seconds": 5000})
    piloted(study, "context", [2, 4000])
    piloted(study, "enforce", [190, 200, 200, 200, 4000, 200, 200, 200], update=4000)
    (session := (visit := visiting(study, "p01", "baseline")).session()).trigger()

    def look(ahead):
        clock.ahead = ahead
        view, activity = seen(visit)
        return len(view["task"]["files"]), activity and (activity["kind"], round(activity["fraction"], 1))

    assert [look(ahead) for ahead in (20, 100, 201)] == [(0, ("turn", 0.1)), (0, ("turn", 0.5)), (1, None)]
    session.finish()
    assert (look(0)[1][0], look(31)) == ("update", (0, None))  # the only update may have hung


def test_the_clock_of_a_time_limit_stands_while_a_turn_is_held(make_study):
    study = make_study(BRIEF | ARMS | {"design.time_limit": 10})
    piloted(study, "enforce", [600, 600])
    (session := (visit := visiting(study, "p01", "baseline")).session()).trigger()
    left = session.seconds_left()
    assert (session.state.running, seen(visit)[0]["task"]["timed"]) == (None, False)
    assert session.seconds_left() == left


def test_stop_ends_a_held_turn_and_a_running_one_alike(make_study, clock):
    study = make_study(BRIEF | ARMS)
    piloted(study, "enforce", [600, 600])
    for name, message in (("held", "Go."), ("running", "[slow]")):
        (session := (visit := visiting(study, name, "baseline")).session()).say(message)
        session.trigger(wait=name == "held")
        clock.ahead = 700 * (name == "running")
        view, activity = seen(visit)
        assert (view["task"]["turn"]["status"], activity["text"]) == ("running", "")
        assert ("longer than usual" in activity["label"], activity["seconds"] >= clock.ahead) == (
            name == "running",
            True,
        )
        (page := VisitPage(visit)).act("a", session.id, "stop", {})
        page.close()
        deadline = time.monotonic() + 20
        while seen(visit)[0]["task"]["turn"]["status"] != "stopped":
            assert time.monotonic() < deadline
