"""Tables, specs, layouts and pages. None of this needs a browser."""

import json

import openpyxl
import pytest

import tahi_nb as tahi
from tahi_nb.core.history import Episode
from tahi_nb.core.tasks import Task
from tahi_nb.domains.charts.chart_prompts import (
    as_written,
    page_in,
    page_question,
    revised,
    revision_schema,
    spec_question,
    without_errors,
)
from tahi_nb.domains.charts.chart_writer import ChartWriter
from tahi_nb.domains.charts.spec.encodings import Layout, layouts, options
from tahi_nb.domains.charts.spec.pages import draw, is_figure, page_rows, page_spec, recoloured, redraw, with_spec
from tahi_nb.domains.charts.spec.specs import Spec, read_spec, summarise
from tahi_nb.domains.charts.spec.vega import vega_lite
from tahi_nb.inputs.datasets import read_dataset
from tahi_nb.models.protocol import Request
from tahi_nb.simulation.personas.persona_files import load_persona, persona_names
from tahi_nb.workspace.episodes import episode_of

RAIN = "town,season,rain.mm\nAyr,winter,90\nAyr,summer,60\nEly,winter,45\nEly,summer,\nEly,winter,55\n"
SPEC = Spec(mark="bar", x="town", y="rain.mm", color="season", title="Rain")


@pytest.mark.parametrize(
    ("name", "cells", "kind", "first"),
    [
        ("Year", ["1999", "2004"], "year", 1999),
        ("mass", ["1999", "2004"], "number", 1999),
        ("price", ['"1,5"', '"2,25"'], "number", 1.5),
        ("cost", ['"$1,200.50"', "NA"], "number", 1200.5),
        ("share", ["12%", "40%"], "number", 12),
        ("code", ["007", "120"], "category", "007"),
        ("country", ["NA", "ZA"], "category", "NA"),
        ("day", ["1/2/2020", "25/2/2020"], "date", "2020-02-01"),
        ("day", ["1/2/2020", "1/25/2020"], "date", "2020-01-02"),
        ("month", ["2/1/2020", "3/1/2020"], "date", "2020-02-01"),
        ("month", ["Mar 2021", "Apr 2021"], "date", "2021-03-01"),
    ],
)
def test_a_column_gets_its_type(name, cells, kind, first):
    column = read_dataset(f"n,{name}\n" + "".join(f"x{at},{cell}\n" for at, cell in enumerate(cells)))[name]
    assert (column.kind, column.cells[0]) == (kind, first)


def test_a_task_file_brings_an_xlsx_table(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Town", "Rain (mm)"], ["Ayr", 90.5], ["Ely", None]):
        book.active.append(row)
    book.save(tmp_path / "rain.xlsx")
    (tmp_path / "tasks.csv").write_text("instruction,table\nShow the rain.,rain.xlsx\n")
    (task,) = tahi.read_tasks(tmp_path / "tasks.csv")
    assert read_dataset(task.material)["Rain (mm)"].cells == (90.5, None)


def test_rows_are_summarised_and_blanks_passed_over():
    drawn = summarise(SPEC, read_dataset(RAIN))
    assert drawn.rows == (("Ayr", 90, "winter"), ("Ayr", 60, "summer"), ("Ely", 50, "winter"))
    assert drawn.y == "mean rain.mm"
    assert summarise(Spec(mark="bar", x="town"), read_dataset(RAIN)).rows == (("Ayr", 2, ""), ("Ely", 3, ""))
    with pytest.raises(tahi.TahiError, match="'season' holds no numbers"):
        summarise(Spec(mark="bar", x="town", y="season"), read_dataset(RAIN))


def test_what_a_large_table_loses_is_said_on_the_chart():
    data = read_dataset("name,a,b\n" + "".join(f"n{at},{at},{at % 7}\n" for at in range(9000)))
    assert "The 60 largest of 9,000" in draw(Spec(mark="bar", x="name", y="a"), data)
    points = summarise(Spec(mark="point", x="a", y="b"), data)
    assert (len(points.rows), points.note) == (3000, "One in 3 of 9,000 rows")
    pie = summarise(Spec(mark="pie", x="name", y="a"), data)
    assert (pie.rows[-1][0], sum(row[1] for row in pie.rows)) == ("(others)", sum(range(9000)))


def test_a_pie_of_the_largest_months_has_a_slice_for_the_others():
    data = read_dataset("day,rain\n2024-01-05,9\n2024-02-05,1\n2024-03-05,7\n2024-04-05,2\n")
    pie = summarise(Spec(mark="pie", x="day", y="rain", per="month of year", top=2), data)
    assert [row[:2] for row in pie.rows] == [("Jan", 9), ("Mar", 7), ("(others)", 3)]


def test_a_page_holds_its_spec_as_inert_data():
    hostile = "</script><script>alert(1)</script>"
    spec = SPEC.changed({"title": hostile})
    page = draw(spec, read_dataset(RAIN.replace("Ayr", hostile)))
    assert "<script>" not in page
    assert page_spec(page) == spec
    assert page_rows(page).rows[0] == (hostile, 90, "winter")


def test_a_change_of_spec_is_a_small_diff():
    page = draw(SPEC, read_dataset(RAIN))
    edited = recoloured(with_spec(page, legend="top", font_size=-3), "#F58518", "#112233")
    assert page_spec(edited) == SPEC.changed({"legend": "top", "colors": ["#4c78a8", "#112233"]})
    assert edited[edited.index("<svg") :] == page[page.index("<svg") :]
    assert 'fill="#112233"' in redraw(edited)
    assert with_spec("<svg></svg>", legend="top") == "<svg></svg>"


@pytest.mark.parametrize("text", ["", "[1]", '{"mark":"sankey","x":"a"}', '{"x":"a"}', '{"mark":"bar","x":"a"'])
def test_what_is_no_spec_is_not_read(text):
    assert read_spec(text) is None
    assert not is_figure(text)


WEATHER = "date,temp_max,temp_min,sky,CO2,adjusted CO2\n" + "".join(
    f"2024-0{1 + at // 9}-1{at % 9},{at},{at - 5},{('grey', 'clear')[at % 2]},{400 + at},{399 + at}\n"
    for at in range(18)
)


@pytest.mark.parametrize(
    ("instruction", "layout"),
    [
        ("Plot adjusted CO2 over time.", Layout("line", "date", ("adjusted CO2",))),
        ("Plot CO2 over time.", Layout("line", "date", ("CO2",))),
        ("Maximum against minimum temperature, by sky", Layout("point", "temp_min", ("temp_max",), "sky")),
        ("Count the days of each sky.", Layout("bar", "sky")),
        ("A histogram of temp_min", Layout("histogram", "temp_min")),
        ("Show temp_max and temp_min by date", Layout("line", "date", ("temp_max", "temp_min"))),
    ],
)
def test_layouts_follow_the_instruction(instruction, layout):
    assert layouts(instruction, read_dataset(WEATHER)) == [layout]


def test_a_word_of_asking_names_no_column():
    data = read_dataset("year,sales,price_change\n2001,5,1\n2002,6,2\n")
    assert layouts("How did sales change?", data) == [Layout("line", "year", ("sales",))]


def test_with_nothing_named_every_layout_offered_can_be_drawn():
    data = read_dataset(WEATHER)
    offered = layouts("Make a nice figure.", data)
    assert len(offered) > 5
    assert all(summarise(Spec(**layout._asdict()), data).rows for layout in offered)
    assert options("Total CO2 per month", Layout("bar", "date", ("CO2",)), data) == {
        "aggregate": ["sum"],
        "per": ["month"],
    }


def test_the_pack_has_its_tasks_and_each_can_be_drawn_with_its_columns():
    tasks = tahi.read_tasks("charts")
    tables = {split: [task.table for task in tasks if task.split == split] for split in ("study", "held-out")}
    assert [len(names) for names in tables.values()] == [20, 30]
    assert not set(tables["study"]) & set(tables["held-out"])
    for task in tasks:
        for layout in layouts(task.instruction, read_dataset(task.source)):
            assert {layout.x, *layout.y, layout.color} - {None} == set(task.meta["columns"]), task.id


def test_a_revision_can_draw_another_column_and_keeps_the_style():
    data, spec = read_dataset(WEATHER), Spec(mark="line", x="date", y="CO2", y_title="Gas", grid=False)
    schema = revision_schema(spec, "Show temp_min instead.", [], data)
    said = {key: part.get("const", "Cold") for key, part in schema["properties"].items()}
    assert revised(spec, json.dumps(said)) == Spec(mark="line", x="date", y="temp_min", title="Cold", grid=False)
    assert revised(spec, '{"grid":') == spec


def test_a_training_pair_is_spec_against_spec_under_the_real_prompt():
    draft = draw(SPEC, read_dataset(RAIN))
    asked = "Rain by town and season"
    episode = Episode(
        session="s", instruction=asked, source=RAIN, has_table=True, draft=draft, final=redraw(draft, legend="top")
    )
    written = as_written(episode)
    question, form = spec_question(asked, RAIN, frozenset({"legend"}))
    assert (written.instruction, written.draft) == (question, SPEC.text())
    assert written.final == SPEC.text()[:-1] + ', "legend": "top"}'
    assert ChartWriter().shaped(Request([], no_repeat=6), written).schema == json.loads(form)
    assert as_written(written) == written
    order = [key for key in Spec.model_fields if key in json.loads(form)["properties"]]
    assert list(json.loads(form)["properties"]) == order


@pytest.mark.parametrize("table", ["", "rain.csv"])
def test_a_page_is_trained_under_a_charts_prompt_only_if_its_task_has_a_table(make_study, table):
    task = Task(id="t", instruction="Report on the rain.", source=RAIN, table=table)
    session = make_study(tasks=[task]).session("p01")
    session.edit("<html><body><p>It rained.</p></body></html>", file="news.html")
    assert (as_written(episode_of(session.state)).instruction == task.instruction) == (not table)


def test_a_model_cannot_mislabel_an_axis_or_hide_the_text():
    data = read_dataset(RAIN)
    assert "width" not in json.loads(spec_question("Rain by town", RAIN)[1])["properties"]
    wild = SPEC.changed({"x_title": "Rain", "y_title": "Mean rain", "text_color": "#ffffff", "grid": False})
    assert without_errors(wild, data) == SPEC.changed({"y_title": "Mean rain", "grid": False})
    theirs = SPEC.changed({"x_title": "Place"})
    assert without_errors(theirs, data, SPEC) == theirs
    hidden = draw(SPEC.changed({"font": "serif", "text_color": "#ffffff"}), data)
    assert not load_persona("journal").score(hidden, tahi.Task(id="t", instruction="Rain"))["serif font"]


def test_a_capable_model_is_told_when_it_sees_part_of_a_table():
    long = "kind,n\n" + "a,1\nb,3\n" * 4000
    assert "8000 rows" in page_question("Total n by kind", long)
    assert "a,4000\nb,12000" in page_question("Total n by kind", long)
    assert page_in("Sure!\n<svg><g/></svg>\nHope that helps.") == "<svg><g/></svg>"


@pytest.mark.parametrize("name", persona_names("charts"))
def test_a_chart_persona_is_content_with_its_own_version(name):
    persona, changed = load_persona(name), load_persona(name, change_at=2)
    for task in tahi.read_tasks("charts")[:4]:
        data = read_dataset(task.source)
        draft = draw(Spec(**layouts(task.instruction, data)[0]._asdict(), title="A chart of it"), data)
        final = persona.revise(draft, task)
        assert not any(persona.score(draft, task).values()) or task.meta["columns"][0].istitle()
        assert all(persona.score(final, task).values())
        assert persona.revise(final, task) == final
        assert not all(changed.score(final, task, 2).values())
    assert not any(persona.score("", task).values())


@pytest.mark.parametrize(
    ("column", "asked", "expected"),
    [
        ("consumption", "Total consumption", ["sum"]),
        ("minutes", "The lowest minutes", ["min"]),
        ("vitamin_c", "The minimum of vitamin C", ["min"]),
        ("tmax", "The maximum temperature", ["mean", "sum"]),
        ("temp_min", "The minimum temperature", ["mean", "sum"]),
        ("MinimumWage", "The minimum wage", ["mean", "sum"]),
    ],
)
def test_how_to_gather_rows_is_not_taken_for_part_of_a_name(column, asked, expected):
    data = read_dataset(f"town,{column}\nAyr,1\nAyr,2\nEly,3\n")
    assert options(f"{asked} by town", Layout("bar", "town", (column,)), data)["aggregate"] == expected


def test_large_values_are_labelled_without_exponents():
    data = read_dataset("land,gdp\nA,21400000000000\nB,999700000\nC,1250000\nD,999\n")
    spec = Spec(mark="bar", x="land", y="gdp", labels=True)
    rows = vega_lite(spec, summarise(spec, data))["data"]["values"]
    assert [row["label"] for row in rows] == ["21.4T", "1B", "1.25M", "999"]


def test_a_spec_that_is_cut_off_leaves_the_chart_as_it_was(make_study):
    task = tahi.Task(id="a", instruction="Show rain by town.", table="t.csv", source="town,rain\nAyr,90\nEly,45\n")
    study = make_study({"agent.model": "python:charting:Breathless", "tools.execute": "off"}, [task])
    study.enrol("p", "baseline")
    session = study.session("p")
    session.trigger()
    mine = session.edit_figure("title", text="Ayr is wettest").text
    session.say("No gridlines. [cut]")
    with pytest.raises(tahi.TahiError, match="cut off"):
        session.trigger()
    assert (session.draft, page_spec(session.draft).grid) == (mine, True)
