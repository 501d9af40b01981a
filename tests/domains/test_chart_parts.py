"""The source of a chart is read as a browser lays it out: the same boxes, and the same parts."""

import pytest
from charting import svg_bars
from sample_figures import MATPLOTLIB, MINIFIED, vega

from tahi_nb.domains.charts.checking import browser
from tahi_nb.domains.charts.checking.anatomy import read_figure
from tahi_nb.domains.charts.editing.markup import parse
from tahi_nb.domains.charts.editing.parts import find_part, parts
from tahi_nb.domains.charts.editing.svg_geometry import box

UNNAMED = svg_bars(colours=("#0072b2", "#e69f00", "#009e73"), legend=(150, 45))
SQUARE = '<rect width="10" height="10" {}/>'.format
BOXES = {
    '<path d="M0,100C0,20 100,20 100,100"/>': (0, 40, 100, 100),
    '<path d="M0,50A40,10 0 0 1 80,50"/>': (0, 40, 80, 50),
    '<path d="M10,50a20 20 0 0140 0z"/>': (10, 30, 50, 50),
    '<path d="M50,50V10A40,40 0 1 1 10,50Z"/>': (10, 10, 90, 90),
    '<path d="M0,50Q10,30 20,50T40,50"/>': (0, 40, 40, 60),
    '<path d="M5,5L25,15L40"/>': (5, 5, 25, 15),
    '<polygon points="5,5 25,5 15,30"/>': (5, 5, 25, 30),
    SQUARE('transform="translate(20) skewX(45)"'): (20, 0, 40, 10),
    SQUARE('style="transform: translate(30px, 9pt) rotate(0.25turn) scaleX(3)"'): (20, 12, 30, 42),
    SQUARE('style="transform: translate(50%, 10%)"'): (100, 10, 110, 20),
    SQUARE('transform="scale()"'): (0, 0, 10, 10),
    f'<svg x="10" width="60" height="20" viewBox="0 0 10 10" preserveAspectRatio="xMaxYMid">{SQUARE("")}</svg>':
        (50, 0, 70, 20),
}  # fmt: skip


def drawing(*shapes):
    return f'<body style="margin: 0"><svg width="200" height="100">{"".join(shapes)}</svg></body>'


@pytest.mark.parametrize("shape", BOXES)
def test_a_shapes_box_is_read_from_its_source(shape):
    *_, node = parse(drawing(shape)).walk()
    assert box([node]) == pytest.approx(BOXES[shape], abs=0.01)


@pytest.mark.browser
def test_those_boxes_are_the_browsers():
    drawn = [shape.box for shape in read_figure(drawing(*BOXES)).scene.shapes]
    assert drawn == [pytest.approx(expected, abs=0.1) for expected in BOXES.values()]


def test_a_chart_with_no_names_has_axes_and_a_legend_without_a_browser(monkeypatch):
    monkeypatch.delattr(browser._Browser, "show")
    wanted = {
        "title": ["Rain by town"],
        "x-axis": ["Ayr", "Ely", "Rye", "Town"],
        "y-axis labels": ["0", "50", "100"],
        "y-axis title": ["Rain (mm)"],
        "legend entry Ely": ["", "Ely"],
        "bars": ["", "", ""],
    }
    assert {name: [leaf.text for leaf in find_part(UNNAMED, name).leaves] for name in wanted} == wanted


def test_a_grey_bar_is_not_taken_for_the_background():
    empty = '<path class="bar" d="M100,100h70v0h-70Z" fill="teal"/>'
    dotted = '<circle cx="245" cy="240" r="3" fill="red"/>'
    roles = [
        leaf.role for leaf in parts(svg_bars(colours=["grey"] * 3, more=empty + dotted))[0].leaves if leaf.kind == "bar"
    ]
    assert roles == ["mark", "shape", "mark", "mark"]


def test_html_has_no_places_so_its_parts_go_by_name_and_size():
    labels = '<div class="x-axis"><span>Ayr</span><span>Ely</span></div>'
    page = f'<div><div style="font-size: 20px">Rain</div>{labels}<p>Source: a gauge</p></div>'
    assert [leaf.role for leaf in parts(page)[0].leaves] == ["title", "x-axis label", "x-axis label", "caption"]


@pytest.mark.browser
@pytest.mark.parametrize(
    "figure", [UNNAMED, MINIFIED, MATPLOTLIB, None], ids=["plain", "minified", "matplotlib", "vega"]
)
def test_the_editor_and_the_checks_find_the_same_parts(figure):
    figure = figure or vega()
    rendered, leaves = read_figure(figure), parts(figure)[0].leaves
    roles = {"title": "title", "x title": "x-axis title", "y title": "y-axis title", "legend": "legend label"}
    for checked, edited in (roles | {"x tick": "x-axis label", "y tick": "y-axis label"}).items():
        words = "".join(leaf.text for leaf in leaves if leaf.role == edited)
        assert "".join(words.split()) == "".join(rendered.words(checked).split()), checked
    assert [leaf.colour for leaf in leaves if leaf.role == "mark"] == [mark.colour for mark in rendered.marks]
