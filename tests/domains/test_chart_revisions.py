"""A person's edits by hand outlive the agent's revisions, or are named."""

import contextlib

import pytest
from charting import TABLE, svg_bars
from sample_figures import DIVS, MATPLOTLIB, MINIFIED, agent_writes, vega

import tahi_nb as tahi
from tahi_nb.core.history import past_episode
from tahi_nb.domains.charts.chart_checker import ChartChecker
from tahi_nb.domains.charts.editing.part_changes import figure_changes
from tahi_nb.domains.charts.editing.parts import find_part, parts
from tahi_nb.domains.charts.editing.svg_geometry import box
from tahi_nb.domains.charts.spec.pages import page_spec, redraw
from tahi_nb.rubric.evolution.revision import evolve

PINK = "#ff69b4"
TOWNS = [tahi.Task(id="a", instruction="Show rain by town.", table="t.csv", source=TABLE)]
SMALL = {"agent.model": "python:charting:small", "tools.execute": "off"}


def said(old, new):
    return [change.words for change in figure_changes(old, new)]


def where(text, part):
    return box(leaf.node for leaf in find_part(text, part).leaves)


def coloured(text, colour):
    return [part.name for part in parts(text) if len(part.leaves) == 1 and part.leaves[0].colour == colour]


def told(session):
    return " ".join(note.text for note in session.state.messages if note.actor == "agent" and "edit" in note.text)


def ask(session, message):
    before = session.draft
    session.say(message)
    session.trigger()
    return said(before, session.draft)


def started(make_study, settings, tasks, arm="baseline", task=None):
    study = make_study(settings, tasks)
    study.enrol("p", arm)
    session = study.session("p", task) if task else study.session("p")
    session.trigger()
    return session


@pytest.mark.browser
@pytest.mark.parametrize("arm", ["baseline", "enforce"])
def test_the_library_chart_keeps_every_edit_over_several_revisions(make_study, arm):
    session = started(make_study, SMALL, [task for task in tahi.read_tasks("charts") if task.id == "charts-02"], arm)
    ask(session, "Make it a bar chart.")
    bar = next(part for part in session.parts() if "2015" in part.name and "Riverside" in part.name)
    session.edit_figure(bar.id, colour=PINK)
    session.edit_figure("2013", text="Flood")
    session.edit_figure("legend label Hilltop", text="Hill")
    session.edit_figure("legend", move=(-130, -20))
    session.edit_figure("y-axis labels", font_size=14)
    session.edit_figure("2020", delete=True)
    session.edit_figure("y-axis title", delete=True)
    session.edit_figure(next(part.id for part in session.parts() if "2019; " in part.name), scale=(0.5, 1), move=(2, 0))
    legend = where(session.draft, "legend")

    assert ask(session, "No gridlines please") == ["grid deleted"]
    assert where(session.draft, "legend") == pytest.approx(legend, abs=0.1)
    session.edit_figure("Flood", colour="navy")
    session.add_criterion("The title is at least 20px.")
    session.add_criterion("Use a serif font.")
    session.trigger()
    ask(session, "Show the values on the bars.")
    assert [name.split("“")[1][:10] for name in coloured(session.draft, PINK)] == ["year: 2015"]
    assert coloured(session.draft, "#000080") == ["x-axis label “Flood”"]
    assert find_part(session.draft, "Hill").role == "legend label"
    assert "2020" not in [part.text for part in session.parts()]
    narrow = where(session.draft, next(part.id for part in session.parts() if "2019; " in part.name))
    assert narrow.width == pytest.approx(where(session.draft, coloured(session.draft, PINK)[0]).width / 2, abs=0.05)
    assert (page_spec(session.draft).colors, told(session)) == ((), "")


@pytest.mark.browser
def test_a_later_request_for_the_same_part_wins_and_the_edit_is_named(make_study):
    seasons = "town,season,rain\nAyr,winter,90\nAyr,summer,60\nEly,winter,45\nEly,summer,50\n"
    tasks = [tahi.Task(id="a", instruction="Show rain by town and season.", table="t.csv", source=seasons)]
    session = started(make_study, SMALL, tasks)
    home = where(session.draft, "legend")
    session.edit_figure("legend", move=(-250, -45))
    session.edit_figure("winter", text="Cold")
    ask(session, "Put the legend on the right.")
    assert where(session.draft, "legend")[:2] == pytest.approx(home[:2], abs=0.1)
    assert find_part(session.draft, "Cold").role == "legend label"
    assert "not in the new version: the place or size of legend." in told(session)


@pytest.mark.parametrize("model", ["Forgetful", "ForgetfulCaller"])
def test_a_page_that_is_written_afresh_gets_the_edits_back_or_they_are_named(make_study, model):
    session = started(make_study, SMALL | {"agent.model": f"python:charting:{model}"}, TOWNS)
    session.edit_figure("bar 2", colour=PINK)
    session.edit_figure("Ely", text="Isle of Ely")
    session.edit_figure("title", text="Ayr is wettest", move=(-80, 0))
    session.edit_figure("Town", delete=True)
    ask(session, "Sort the bars. [sorted]")
    assert coloured(session.draft, PINK) == ["bar 3"]
    assert where(session.draft, "Isle of Ely").x == pytest.approx(where(session.draft, "bar 3").x)
    assert (where(session.draft, "Ayr is wettest").x, ">Town<" in session.draft) == (pytest.approx(170), False)
    assert "not in the new version" not in told(session)

    ask(session, "Shorten the title. [short]")
    assert (find_part(session.draft, "title").text, coloured(session.draft, PINK)) == ("Rain", ["bar 2"])
    assert "not in the new version: the wording of title “Ayr is wettest”." in told(session)
    ask(session, "Use dots. [dots]")
    assert (coloured(session.draft, PINK), ">Isle of Ely<" in session.draft) == ([], True)
    assert "not in the new version: the colour of bar 2." in told(session)


@pytest.mark.parametrize("marker", ["[cut]", "[refuse]"])
def test_half_a_page_or_none_never_replaces_a_chart(make_study, marker):
    session = started(make_study, SMALL | {"agent.model": "python:charting:Forgetful"}, TOWNS)
    session.say(f"Tidy it. {marker}")
    with contextlib.suppress(tahi.TahiError):
        session.trigger()
    assert session.draft == svg_bars()


@pytest.mark.parametrize("figure", [MINIFIED, DIVS, MATPLOTLIB, None], ids=["minified", "divs", "matplotlib", "vega"])
def test_every_edit_of_every_part_is_made_again_and_only_once(figure):
    from tahi_nb.domains.charts.editing.part_edits import FigureEdit, apply_edit
    from tahi_nb.domains.charts.editing.reapply import carry
    from tahi_nb.domains.charts.editing.standing_edits import Drawing, edited_by_hand, edits_lost

    figure = figure or vega()
    for part in {part.role: part for part in parts(figure) if part.role != "background"}.values():
        edits = [{"colour": "#123456"}, {"scale": 1.2}] if part.nodes else []
        edits += [{"move": (7, -5)}, {"delete": True}] * (part.role != "figure")
        edits += [{"text": "<b> & ]]>"}, {"font_size": 21}] * bool(part.text)
        for edit in edits:
            mine = apply_edit(figure, part.id, FigureEdit.of(**edit))
            made = edited_by_hand([], figure, mine)
            again = carry(made, figure)
            lost = edits_lost(Drawing(again, made))
            assert (said(mine, again), lost, carry(made, again)) == ([], [], again), (part, edit)


def test_what_was_typed_into_the_source_is_carried_too(study):
    from tahi_nb.domains.charts.editing.hand_edits import lost_edits, with_hand_edits

    session = study.session("p01")
    agent_writes(session, svg_bars())
    mine = svg_bars(more='<text x="400" y="60">Dry year</text>').replace('class="a"', 'class="a" font-style="italic"')
    session.edit(mine)
    carried = with_hand_edits(session.state, "chart.html", svg_bars())
    assert (said(mine, carried), lost_edits(session.state, "chart.html", carried)) == ([], [])


def test_compare_tells_only_what_happened_to_a_chart_that_was_drawn_again(study):
    session = study.session("p01")
    agent_writes(session, page := vega())
    session.edit_figure("Lima", text="Peru")
    assert said(session.draft, redraw(page, grid=False)) == [
        "grid deleted",
        "x-axis label changed from “Peru” to “Lima”",
    ]
    changed = figure_changes(page, redraw(page, grid=False, sort="descending", font_size=13))
    assert [change.words for change in changed if change.action in ("add", "delete", "retype", "recolour")] == [
        "grid deleted"
    ]


@pytest.mark.browser
def test_one_bar_that_is_picked_out_teaches_no_colour_for_its_series():
    after = svg_bars(colours=("#0072b2", PINK, "#0072b2"))
    assert evolve([], [past_episode("s1", "Chart the rain.", svg_bars(), after, "charts")], ChartChecker()).added == []
