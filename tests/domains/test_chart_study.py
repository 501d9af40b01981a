"""Chart tasks in a study: what edits teach, and what each arm does with it."""

import pytest
from charting import TABLE, svg_bars

import tahi_nb as tahi
from tahi_nb.core.history import past_episode
from tahi_nb.domains.charts.chart_checker import ChartChecker
from tahi_nb.domains.charts.spec.pages import page_spec
from tahi_nb.rubric.evolution.revision import evolve

pytestmark = pytest.mark.browser

SEASONS = "town,season,rain\nAyr,winter,90\nAyr,summer,60\nEly,winter,45\nEly,summer,50\n"
TASKS = [tahi.Task(id=key, instruction="Show rain by town and season.", table="t.csv", source=SEASONS) for key in "abc"]
SMALL = {"agent.model": "python:charting:small", "arm.both.context": True, "arm.both.enforce": True}
COLOURS = ("#0072b2", "#e69f00", "#009e73")


def test_edits_to_a_free_page_become_criteria_and_markup_does_not():
    before = svg_bars(colours=COLOURS, legend=(440, 100))
    after = svg_bars(colours=("#552288", *COLOURS[1:]), legend=(150, 45), css="text { font-size: 14px }", title="Wet")
    added = evolve([], [past_episode("s1", "Chart the rain.", before, after, "charts")], ChartChecker()).added
    assert {criterion.text: criterion.standing for criterion in added} == {
        "The legend, if there is one, is at the top.": True,
        "All text is at least 14 px.": True,
        "Uses #552288.": True,
        "The title reads “Wet”.": False,
    }
    assert all(criterion.evidence[0].session == "s1" for criterion in added)


def test_a_later_edit_overturns_a_preference():
    right, top = (svg_bars(colours=COLOURS, legend=place) for place in ((440, 100), (150, 45)))
    history = [
        past_episode("s1", "Chart it.", right, top, "charts"),
        past_episode("s2", "Chart it.", top, right, "charts"),
    ]
    rubric = evolve([], history[:1], ChartChecker()).added
    assert [one.text for one in evolve(rubric, history, ChartChecker()).apply(rubric)] == [
        "The legend, if there is one, is on the right."
    ]


def test_gestures_reach_the_rubric_the_prompt_and_the_next_chart(make_study, prompts):
    study = make_study(SMALL, TASKS)
    study.enrol("p", "both")
    session = study.session("p")
    session.trigger()
    session.edit_figure("legend", move=(-250, -45))
    session.edit_figure("title", text="Wet winters")
    session.say("Please remove the gridlines.")
    session.finish()
    evolved = {item.text: item.passed for item in session.rubric if item.origin == "evolved"}
    assert evolved == {
        "The legend, if there is one, is at the top.": True,
        "The title reads “Wet winters”.": True,
        "Remove the gridlines.": False,
    }
    prompts()
    ((after, before),) = study.agent("p").drafts(TASKS[1:2])
    assert (page_spec(after).legend, page_spec(after).grid, page_spec(after).title) == ("top", False, "A chart")
    assert page_spec(before).legend == "right"
    (prompt,) = prompts()
    assert "is at the top." in prompt
    assert '"title": "Wet winters", "legend": "top"' in prompt
    assert "<svg" not in prompt


def test_a_revision_changes_what_was_asked_and_keeps_the_persons_edit(make_study):
    study = make_study(SMALL, TASKS)
    study.enrol("p", "baseline")
    session = study.session("p")
    session.trigger()
    session.edit_figure("title", text="Wet winters")
    session.edit(session.draft.replace(">town</text>", ">Place</text>"))  # in the SVG alone
    session.say("No gridlines.")
    session.trigger()
    assert (page_spec(session.draft).grid, page_spec(session.draft).title) == (False, "Wet winters")
    assert page_spec(session.draft).x_title == "Place"
    assert not any("edits" in note.text for note in session.state.messages)
    session.finish()
    assert page_spec(study.agent("p").solve(TASKS[1])).grid


def test_a_table_too_long_for_the_prompt_is_not_called_cut_where_code_draws_all_of_it(make_study, tmp_path):
    (table := tmp_path / "t.csv").write_text(rows := SEASONS + "Ayr,spring,70\n" * 2000)
    task = tahi.Task(id="a", instruction=TASKS[0].instruction, table="t.csv", source=rows, attachments=[table])
    (session := make_study(SMALL, [task]).session("p")).trigger()
    assert page_spec(session.draft)
    assert [note.text for note in session.state.messages if "t.csv" in note.text] == []


def test_a_capable_model_writes_the_page_and_is_told_what_it_failed(make_study):
    task = tahi.Task(id="a", instruction="Show rain by town.", table="t.csv", source=TABLE)
    study = make_study({"agent.model": "python:charting:capable"}, [task])
    study.enrol("p", "enforce")
    session = study.session("p")
    session.add_criterion("All text is at least 14px.")
    session.add_criterion("The values agree with the table.")
    session.trigger()
    assert session.draft == svg_bars(css="text { font-size: 15px }")
    assert session.state.first_draft.unenforced == svg_bars()
    assert [item.passed for item in session.rubric if item.origin == "person"] == [True, True]


def test_a_chart_study_is_simulated_by_a_chart_persona(make_study):
    study = make_study(SMALL, TASKS)
    assert tahi.simulate(study, arms=["both"], sessions=2) == ["sim-presenter-both"]
    first, second = (event.body.rules for event in study._workspace.log.read(["score"]))
    assert (sum(first.values()), [name for name, met in second.items() if not met]) == (0, [])
    with pytest.raises(tahi.TahiError, match="terse has rules for text"):
        tahi.simulate(study, "terse", ["both"], 1)


def test_a_persona_keeps_to_the_arms_channels_and_practice_teaches_nothing(make_study):
    settings = {"arm.mute.context": True, "arm.mute.channels": "deliverable", "design.practice": 1}
    study = make_study(settings)
    (name,) = tahi.simulate(study, arms=["mute"], sessions=2)
    assert list(study.sessions(everything=True)["practice"]) == [True, False, False]
    assert not {"message", "criterion_add", "plan_edit"} & set(study.events().query("actor == 'person'")["kind"])
    assert len(study.agent(name).context.sessions) == 2
