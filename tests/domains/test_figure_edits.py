"""Visual edits as changes to the source, their descriptions, and their way into the log."""

from xml.dom import minidom

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_figures import DIVS, MATPLOTLIB, MINIFIED, agent_writes, vega

import tahi_nb as tahi
from tahi_nb.domains.charts.chart_editor import ChartEditor
from tahi_nb.domains.charts.chart_view import figure_view
from tahi_nb.domains.charts.editing.markup import parse, patch
from tahi_nb.domains.charts.editing.part_changes import figure_changes
from tahi_nb.domains.charts.editing.part_edits import FigureEdit, apply_edit
from tahi_nb.domains.charts.editing.parts import find_part, parts
from tahi_nb.domains.charts.editing.svg_geometry import box
from tahi_nb.domains.charts.spec.pages import page_spec
from tahi_nb.widgets.session_messages import perform

changes, describe_edit, merge = ChartEditor().changes, ChartEditor().describe, ChartEditor().merge


def edited(figure, part, **edit):
    return apply_edit(figure, part, FigureEdit.of(**edit))


def said(old, new):
    return [change.words for change in figure_changes(old, new)]


def where(text, part):
    return box(leaf.node for leaf in find_part(text, part).leaves)


def widening(text, name):
    part = find_part(text, name)
    return [part.name, *widening(text, part.parent.id)] if part.parent else [part.name]


def test_a_selection_widens_from_a_bar_to_its_series_to_the_figure():
    assert widening(MINIFIED, "bar 1") == ["bar 1", "series “wet”", "bars", "figure"]
    assert widening(DIVS, "bar 3") == ["bar 3", "series “wet”", "bars", "figure"]
    assert widening(DIVS, "dry") == ["legend label “dry”", "legend entry “dry”", "legend", "figure"]
    assert widening(vega(), "Oslo") == ["x-axis label “Oslo”", "x-axis labels", "x-axis", "figure"]


@pytest.mark.parametrize(
    ("figure", "texts"),
    [
        (MINIFIED, {"title": "Rain & CO2 by city", "y-axis title": "Rain\xa0(mm)"}),
        (DIVS, {"title": "Rain in three cities", "subtitle": "Synthetic figures\nin millimetres"}),
        (MATPLOTLIB, {"title": "II", "x-axis title": "I", "legend label": "I"}),
    ],
    ids=["minified", "divs", "matplotlib"],
)
def test_texts_are_found_by_their_role(figure, texts):
    assert {role: find_part(figure, role).text for role in texts} == texts


@pytest.mark.parametrize(
    ("sheet", "colours"),
    [
        ("rect { fill: red } @media print { rect { fill: blue } }", ["#ff0000"] * 2),
        ("@media screen and (min-width: 600px) { rect { fill: red } }", ["#ff0000"] * 2),
        ("svg > rect { fill: red }", ["#ff0000", "#000000"]),
        ("rect[data-kind=wet] { fill: rgb(0 0 255) } rect:hover, rect::after { fill: red }", ["#000000", "#0000ff"]),
        ("svg { --a: var(--b); --b: red } rect { fill: var(--a) } g rect { fill: var(--c, rgb(0 0 255)) }",
         ["#ff0000", "#0000ff"]),
    ],
)  # fmt: skip
def test_style_sheets_are_read_as_a_browser_reads_them(sheet, colours):
    bars = '<rect width="9" height="5"/><g><rect data-kind="wet" width="9" height="7"/></g>'
    assert [leaf.colour for leaf in parts(f"<svg><style>{sheet}</style>{bars}</svg>")[0].leaves] == colours


def test_a_legend_with_no_name_is_known_by_its_look():
    assert len(find_part(MINIFIED.replace("class='legend' ", ""), "legend").leaves) == 4


@pytest.mark.parametrize(
    ("figure", "part", "edit", "was", "now", "words"),
    [
        (MINIFIED, "title", {"text": "Snow <3 CO2 by city"}, "Rain &amp; CO<", "Snow &lt;3 CO<",
         "title changed from “Rain & CO2 by city” to “Snow <3 CO2 by city”"),
        (MINIFIED, "title", {"font_size": 15}, "'16'>Rain &amp; CO<tspan font-size='7' dy='2'",
         """'16' style="font-size: 15px">Rain &amp; CO<tspan font-size='7' dy='2' style="font-size: 8.75px\"""",
         "title set in larger text (12 to 15 px)"),
        (MINIFIED, "legend", {"move": (-120, -68)}, "translate(250,90)", "translate(130,22)",
         "legend moved to the top"),
        (MINIFIED, "bar 2", {"colour": "teal"}, "x='20' width='15' height='30'",
         "x='20' width='15' height='30' style=\"fill: #008080 !important\"", "bar 2 recoloured teal (#008080)"),
        (MINIFIED, "y-axis title", {"delete": True},
         "<text transform='rotate(-90)' x='-130' y='20'>Rain&#160;(mm)</text>",
         "", "y-axis title “Rain (mm)” deleted"),
        (MINIFIED, "figure", {"scale": 1.5}, "width='600' height='400'", "width='900' height='600'",
         "figure made larger (150% of its size)"),
        (DIVS, "title", {"text": "Snow in three towns"}, "Rain in <b>three</b> cities", "Snow in <b>three</b> towns",
         "title changed from “Rain in three cities” to “Snow in three towns”"),
        (DIVS, "legend", {"move": (-200, -90), "place": "top"}, '<div class="legend">',
         '<div class="legend" data-place="top" style="translate: -200px -90px">', "legend moved to the top"),
        (DIVS, "bar 1", {"scale": (1.5, 1)}, "width: 200px", "width: 200px; scale: 1.5 1",
         "bar 1 made wider (150% of its size)"),
        (DIVS, "figure", {"colour": "#eee"}, "<body>", '<body style="background-color: #eeeeee">',
         "background recoloured light grey (#eeeeee)"),
        (MATPLOTLIB, "title", {"font_size": 20}, "scale(0.14 -0.14)", "scale(0.2 -0.2)",
         "title set in larger text (14 to 20 px)"),
    ],
    ids=lambda value: str(value)[:14],
)  # fmt: skip
def test_an_edit_changes_only_its_own_characters(figure, part, edit, was, now, words):
    new = edited(figure, part, **edit)
    assert new == figure.replace(was, now)
    assert said(figure, new) == [words]


@pytest.mark.parametrize("figure", [MINIFIED, DIVS, MATPLOTLIB, None], ids=["minified", "divs", "matplotlib", "vega"])
def test_every_part_takes_every_edit_and_is_told_as_one_change(figure):
    figure = figure or vega()
    for part in {part.role: part for part in parts(figure)[1:] if part.role != "background"}.values():
        edits = {"move": {"move": (7, -5)}, "resize": {"scale": 1.2}, "recolour": {"colour": "#123456"}}
        edits |= {"delete": {"delete": True}} | ({"retype": {"text": "<b> & ]]>"}} if part.text else {})
        for action, edit in edits.items():
            new = edited(figure, part.id, **edit)
            assert [change.action for change in figure_changes(figure, new)] == [action], (part, said(figure, new))
            if "<html" not in figure:
                minidom.parseString(new)


def test_a_move_is_in_the_figures_units_under_any_transform():
    for part in ("legend", "bar 1", "y-axis title", "series wet"):
        (x, y), (to_x, to_y) = (where(text, part).centre for text in (MINIFIED, edited(MINIFIED, part, move=(9, -4))))
        assert (to_x - x, to_y - y) == pytest.approx((9, -4))
    assert edited(edited(MINIFIED, "legend", move=(9, -4)), "legend", move=(-9, 4)) == MINIFIED


def test_a_part_put_outside_makes_the_chart_grow_at_the_same_scale():
    new = edited(MINIFIED, "legend", move=(-100, -110))
    assert "width='600' height='448' viewBox='0 -24 300 224'" in new
    assert said(MINIFIED, new) == ["legend moved to the top"]


def test_a_series_is_recoloured_with_its_symbol_from_either():
    new = edited(MINIFIED, "series wet", colour="#009e73")
    assert new == edited(MINIFIED, "legend symbol 1", colour="#009e73")
    assert [leaf.colour for leaf in parts(new)[0].leaves if not leaf.text] == ["#009e73", "#f58518"] * 3
    assert said(MINIFIED, new) == ["series “wet” recoloured green (#009e73)"]
    assert widening(edited(MINIFIED, "bars", colour="red"), "bar 1") == ["bar 1", "bars", "figure"]


def test_lines_can_be_added_and_taken_away():
    for figure, part in ((MINIFIED, "title"), (DIVS, "title"), (DIVS, "subtitle"), (MATPLOTLIB, "title")):
        for text in ("One", "One\nTwo & three", "One\nTwo\nThree"):
            assert find_part(edited(figure, part, text=text), part).text == text


def test_outlines_that_other_texts_use_outlive_the_text_that_held_them():
    for edit in ({"delete": True}, {"text": "City"}):
        assert '<path id="Sans-49"' in edited(MATPLOTLIB, "x-axis title", **edit)


def test_the_spec_follows_where_it_can_say_the_change():
    page = first = vega()
    legend, bars = where(page, "legend").centre, where(page, "bars")
    for part, edit in [
        ("legend", {"move": (bars.centre[0] - legend[0], -50)}),
        ("title", {"text": "Rain </script> by city", "font_size": 22, "colour": "navy"}),
        ("x-axis title", {"delete": True}),
        ("grid", {"delete": True}),
        ("y-axis labels", {"font_size": 14}),
        ("series wet", {"colour": "#009e73"}),
    ]:
        page = edited(page, part, **edit)
    spec = page_spec(page)
    assert (spec.legend, spec.title, spec.title_size) == ("top", "Rain </script> by city", 22)
    assert (spec.title_color, spec.x_title, spec.grid, spec.font_size) == ("#000080", "", False, 14)
    assert "#009e73" in spec.colors
    one_bar = next(part for part in parts(first) if part.role == "mark")
    assert page_spec(edited(first, one_bar.id, colour="red")) == page_spec(first)


@pytest.mark.parametrize(
    ("part", "edit", "complaint"),
    [
        ("key", {"delete": True}, "no part 'key'. Its main parts are: legend, bars"),
        ("mark", {"delete": True}, "4 parts of the figure fit 'mark'"),
        ("legend", {"text": "Key"}, "not one text"),
        ("legend", {"colour": "red; background: url(x)"}, "give a name such as teal"),
        ("legend", {"move": (float("nan"), 0)}, "cannot be edited with move="),
        ("legend", {"scale": 0}, "cannot be edited with scale=0"),
        ("legend", {"color": "red"}, "cannot be edited with color="),
        ("legend", {}, "Say what to do"),
        ("bar 1", {"font_size": 9}, "no text in the bar 1"),
        ("figure", {"delete": True}, "whole figure cannot be deleted"),
    ],
)
def test_a_bad_edit_says_what_is_wrong(part, edit, complaint):
    with pytest.raises(tahi.TahiError, match=complaint):
        edited(MINIFIED, part, **edit)


SCRAPS = ["<svg>", "</svg>", "<g class='legend'>", "</g>", "<text x='1e99'>", "</text>", "<p>", "a", "<!--", "'", "<"]
SCRAPS += ["<rect width='5' height='0'/>", "<path d='M1a0 0 0 011 1z' stroke='red'/>", "<g transform='scale(0)'>"]
SCRAPS += [
    "<path d='L5' stroke='red'/>",
    "<polygon/>",
    "<g transform='rotate() translate(1e999)'>",
    "<path d='M0 0h1e999'/>",
]
SCRAPS += ["<style>*{fill:var(--a);--a:var(--a)}", "</style>", "<div style='background:red'>", "<svg viewBox='0 0 0'>"]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(*[st.lists(st.sampled_from(SCRAPS), max_size=12).map(lambda scraps: "<svg>" + "".join(scraps) + ">")] * 2)
def test_broken_markup_can_still_be_compared_and_edited(old, new):
    assert patch(old, changes(old, new)) == new
    assert bool(describe_edit(old, new)) == (old != new)
    for part in parts(old)[1:3]:
        assert len(edited(old, part.id, delete=True)) < len(old)
        if part.role != "background":
            assert "nan" not in edited(old, part.id, move=(3, 3), scale=2, colour="red")


def test_very_deep_markup_is_read():
    deep = "<svg>" + "<g>" * 5000 + "<text>Deep</text>"
    assert len(list(parse(deep).walk())) == 5003
    assert describe_edit(deep, deep.replace("Deep", "Low"))


def test_long_one_line_markup_is_compared_tag_by_tag_and_merges():
    dots = [f'<circle cx="{n % 601}.5" cy="{n % 397}" r="3"/>' for n in range(20_000)]
    old = f"<svg>{''.join(dots)}</svg>"
    mine, theirs = old.replace(dots[7], ""), old.replace(dots[19_000], dots[19_000].replace('r="3"', 'r="4"'))
    assert [(old[start:end], text) for start, end, text in changes(old, mine)] == [(dots[7], "")]
    assert merge(old, mine, theirs) == theirs.replace(dots[7], "")
    assert merge('<a x="10.5">', '<a x="12.5">', '<a x="10.7">') is None


@pytest.fixture
def session(study):
    session = study.session("p01")
    agent_writes(session, MINIFIED, "rain.svg")
    return session


def logged(session):
    return [version.changes for version in session.state.versions[1:]]


def test_edits_are_logged_in_words_and_pend_as_their_net_effect(session):
    session.edit_figure("legend", move=(-60, -34))
    session.edit_figure("legend", move=(-60, -34))
    session.edit(session.draft.replace("by city", "by town"))
    session.comment_on("series dry", "Too bright.")
    retitled = "title changed from “Rain & CO2 by city” to “Rain & CO2 by town”"
    assert logged(session) == [("legend moved to the top right",), ("legend moved to the top",), (retitled,)]
    assert session.state.pending == [
        f"Edited rain.svg: {retitled}; legend moved to the top",
        "Comment on “series “dry””: Too bright.",
    ]


def test_undo_and_redo_are_read_from_the_log_and_stop_at_the_agents_version(session, study):
    first = session.edit_figure("legend", delete=True).text
    second = session.edit_figure("title", colour="red").text
    again = tahi.Study(study.folder).session("p01")
    assert [again.undo().text, again.undo().text] == [first, MINIFIED]
    assert again.state.pending == []
    with pytest.raises(tahi.TahiError, match="nothing of yours to undo"):
        again.undo()
    assert [again.redo().text, again.redo().text, again.undo().text] == [first, second, first]
    assert logged(again)[3:5] == [("undone: legend deleted",), ("redone: legend deleted",)]
    agent_writes(again, DIVS, "rain.svg")
    with pytest.raises(tahi.TahiError, match="nothing of yours to redo"):
        again.redo()


def test_edits_made_on_one_version_all_reach_their_own_parts(session):
    base, ids = session.state.head().id, {part.name: part.id for part in session.parts()}
    edits = [("bar 1", {"delete": True}), ("bar 2", {"move": (5, 0)}), ("bar 2", {"move": (5, 0)})]
    for key, (name, edit) in enumerate([*edits, ("title", {"text": "Rain"}), ("title", {"colour": "red"})]):
        for _ in range(2):  # sent again, as after a lost answer
            perform(session, str(key), "edit_figure", {"part": ids[name], "file": "rain.svg", "base": base, **edit})
    assert len(logged(session)) == 5
    assert "x='20' width='15' height='30' transform=\"translate(5,0)\"" in session.draft
    assert (find_part(session.draft, "title").text, find_part(session.draft, "Rain").leaves[0].colour) == (
        "Rain",
        "#ff0000",
    )


def test_an_edit_follows_its_part_into_the_agents_revision_or_is_kept_beside(session):
    base = session.state.head().id
    agent_writes(session, vega(), "rain.svg")
    carried = session.edit_figure("title", text="Mine", base=base)
    assert not carried.kept_beside and page_spec(session.draft).title == "Mine"
    beside = session.edit_figure("bar 2", colour="red", base=base)
    assert beside.kept_beside and beside.text == edited(MINIFIED, "bar 2", colour="red")
    assert session.draft == carried.text


def test_an_edit_that_changes_nothing_is_not_logged_and_prose_has_no_parts(session):
    session.edit_figure("title", text="Rain & CO2 by city")
    assert logged(session) == []
    session.edit("Notes.", "notes.md")
    with pytest.raises(tahi.TahiError, match=r"notes\.md is not a figure"):
        session.edit_figure("title", file="notes.md", text="Rain")


def test_the_browsers_copy_numbers_every_element_that_a_part_names(session):
    view = figure_view(session.draft)
    numbered = {
        int(node.attrs["data-tahi"]): node.index for node in parse(view["page"]).walk() if "data-tahi" in node.attrs
    }
    assert numbered == {number: number for part in view["parts"] for number in (*part["nodes"], *part["leaves"])}
