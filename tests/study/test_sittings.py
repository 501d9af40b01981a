"""Scripted people through three sittings, with the clock moved on."""

from datetime import UTC, datetime, timedelta

import pytest

import tahi_nb as tahi
from study.test_visits import BRIEF, change, tasks
from tahi_nb.study.visits import sittings
from tahi_nb.widgets.visit_page import VisitView

THREE = BRIEF | {
    "study.arms": "context",
    "serve.at_start": "closing",
    "serve.at_end": "closing",
    "sitting.1.tasks": 2,
    "sitting.1.at_end": "tlx",
    "sitting.1.completion_url": "https://platform.invalid/done?cc=ONE",
    "sitting.2.least_gap": "20 hours",
    "sitting.2.greatest_gap": "2 days",
    "sitting.2.at_start": "sus",
    "sitting.2.at_end": "tlx",
    "sitting.3.at_end": "tlx",
    "sitting.3.completion_code": "THREE",
}


@pytest.fixture
def hours_on(monkeypatch):
    return lambda hours: monkeypatch.setattr(sittings, "_now", lambda: datetime.now(UTC) + timedelta(hours=hours))


def sit(visit, work=lambda session: session.write_alone("Bees fly.")):
    """The pages up to the next one with a code."""
    seen = []
    while not visit.completion_code:
        seen.append(stage.questionnaire.name if (stage := visit.stage).questionnaire else stage.name)
        if stage.name == "task":
            work(session := visit.session())
            session.finish()
        elif stage.questionnaire:
            visit.answer({})
        else:
            visit.consent() if stage.name == "consent" else visit.proceed()
    return seen


def test_each_sitting_has_its_tasks_questions_and_code_and_the_agent_remembers(make_study, hours_on, prompts):
    study = make_study(THREE, tasks(study=4, held_out=0))
    assert sit(study.visit("p1")) == ["consent", "closing", "task", "task", "tlx", "sitting_end"]
    study.agent("p1").remember("Signs as Quillfeather.")
    page = VisitView(visit := tahi.Study(study.folder).visit("p1"))
    view = page.view
    assert (view["stage"], view["code"], view["return_to"][-6:], view["earlier_codes"]) == (
        "waiting",
        "ONE",
        "cc=ONE",
        [],
    )
    assert datetime.fromisoformat(view["closes"]) - datetime.fromisoformat(view["opens"]) == timedelta(hours=28)
    assert page.due_in() == pytest.approx(20 * 3600, abs=1800)
    for early in (visit.proceed, visit.session):
        with pytest.raises(tahi.TahiError, match="stage 'waiting'"):
            early()

    hours_on(21)
    assert (visit.stage.name, visit.completion_code, page.due_in()) == ("ready", "ONE", 0)
    visit.proceed()
    hours_on(100)  # a sitting that was begun in time can be finished
    prompts()
    assert sit(visit, lambda session: session.trigger()) == ["sus", "task", "tlx", "sitting_end"]
    assert any("Quillfeather" in prompt for prompt in prompts())
    second = visit.completion_code
    assert (visit.stage.name, second in ("ONE", "THREE")) == ("ready", False)
    page.act("a", view["key"], "proceed", {})  # from a tab that was left open
    assert visit.stage.name == "ready"
    visit.proceed()
    assert sit(visit) == ["task", "tlx", "closing", "debrief"]
    view = VisitView(visit).view
    assert (view["code"], [each["code"] for each in view["earlier_codes"]]) == ("THREE", ["ONE", second])

    assert study.scores().query("scale == 'tlx'")["sitting"].tolist() == [1, 2, 3]
    table = study.sittings()
    assert (list(table["sitting"]), list(table["gap_hours"].notna())) == ([1, 2, 3], [False, True, True])
    assert (table["began"] < table["ended"]).all()
    assert study.visits()[["sittings_done", "completed"]].values.tolist() == [[3, True]]
    study.withdraw("p1")
    assert study.sittings().empty


def test_someone_late_keeps_their_code_and_goes_on_only_if_the_researcher_allows(make_study, hours_on):
    study = make_study(THREE, tasks(study=4, held_out=0))
    sit(visit := study.visit("p1"), lambda session: session.write_alone(""))
    last_answer = study.answers()["time"].max()
    assert visit.stage.window.closes == last_answer + timedelta(days=2)
    assert visit.stage.text == ""
    hours_on(49)
    assert visit.stage.text.startswith("# What this study is about")
    assert (visit.stage.name, visit.completion_code, VisitView(visit).due_in()) == ("late", "ONE", None)
    with pytest.raises(tahi.TahiError, match="stage 'late'"):
        visit.proceed()
    assert study.visits()[["sittings_done", "completed"]].values.tolist() == [[1, False]]
    change(study, {"sitting.2.greatest_gap": "3 days"})
    visit.proceed()
    assert visit.stage.occasion == "sitting_start"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sitting.1.least_gap": "1 day"}, r"\[sitting.1\] is the first"),
        ({"sitting.2.greatest_gap": "2 hours"}, "sitting.2.greatest_gap is not longer"),
        ({"sitting.2.least_gap": "20"}, "least_gap.*unit"),
        ({"sitting.3.at_start": "suss"}, "sitting.3.at_start names no questionnaire"),
    ],
)
def test_sittings_that_cannot_work_are_refused_by_name(make_study, settings, message):
    with pytest.raises(tahi.TahiError, match=message):
        make_study(THREE | settings).visit("p1").consent()
