"""Criteria about figures: how they are read, and what the rendered page gives."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from charting import TABLE, div_bars, svg_bars

import tahi_nb as tahi
from tahi_nb.domains.charts.chart_checker import ChartChecker
from tahi_nb.domains.charts.checking import browser
from tahi_nb.domains.charts.checking.chart_grammar import compile_chart
from tahi_nb.domains.charts.reading.colours import colour_blind_safe, contrast, difference
from tahi_nb.domains.charts.spec.pages import draw
from tahi_nb.domains.charts.spec.specs import PALETTES, Spec
from tahi_nb.inputs.datasets import read_dataset
from tahi_nb.models.protocol import Reply
from tahi_nb.rubric.judge import PROBE


@pytest.mark.parametrize(
    ("sentence", "reading"),
    [
        ("Chart is a bar chart (not a pie chart)", "Is a bar chart. Is not a pie chart."),
        ("The legend is removed (no legend)", "Has no legend."),
        ("Remove the gridlines and keep the legend", "Has no gridlines. Has a legend."),
        ("No gridlines, the legend stays", "Has no gridlines. Has a legend."),
        ("No pie chart, use bars", "Is not a pie chart. Is a bar chart."),
        ("Do not remove the legend", "Has a legend."),
        ("Gridlines off, legend on", "Has no gridlines. Has a legend."),
        ("Sort the bars in descending order", "The bars are sorted in descending order."),
        ("A bar or line chart", "Is a bar or line chart."),
        ("legend on top", "The legend is at the top."),
        ("Every axis has a title", "Has axis titles."),
        ("The chart has a title and both axes are labelled", "Has a title. Has axis titles."),
        ("The legend has no title", "Has no legend title."),
        ("No y-axis", "Has no y-axis tick labels."),
        ("No legend, gridlines or title", "Has no legend. Has no gridlines. Has no title."),
        ("No gridlines and a centred title", "Has no gridlines. The title is centred."),
        ("No text smaller than 11 pixels", "All text is at least 11 px."),
        (
            "Title, legend and tick labels are 12pt or more",
            "The title is at least 16 px. The legend is at least 16 px. The tick labels are at least 16 px.",
        ),
        ("Use a line chart, not a pie", "Is a line chart. Is not a pie chart."),
        ("The bar heights match the values in the table", "The values agree with the table."),
        ("Don't rotate the x-axis labels", "The x-axis tick labels are horizontal."),
        ("Uses a colorblind-friendly palette", "The colours are colour-blind safe."),
        ("Has a legend if there is more than one series", "Has a legend if it uses several colours."),
        ("The legend, if there is one, is at the top.", "The legend, if there is one, is at the top."),
        ("The title reads “Rain, and more”.", "The title reads “Rain, and more”."),
    ],
)
def test_a_sentence_is_read_whole(sentence, reading):
    read = ChartChecker().read(sentence)
    assert (read.whole, read.plain) == (True, reading)


@pytest.mark.parametrize(
    "sentence",
    ["No legend unless it is a pie", "No labels with jargon", "The legend is below the title", "The title is witty",
     "Has a legend or direct annotations", "The values do not match the table", "No dark red"],
)  # fmt: skip
def test_a_sentence_is_never_half_read(sentence):
    assert ChartChecker().read(sentence).check is None


@pytest.mark.parametrize(
    "sentence",
    ["Bars are blue not red", "The title is bold or centred", "The title or the legend is bold", "A bar is red",
     "Only the title is bold", "Not all bars are blue", "Move the legend off the plot", "Drop the legend to the bottom",
     "The title does not need to be bold", "The y-axis need not start at zero", "Remove the title colour",
     "The legend is in a corner", "Pie chart to bar chart", "White text on black", "The y-axis is blue",
     "The line is increasing", "At least 3 colours in the title", 'The legend is on the "right"', "Gridlines: none",
     'The legend says "winter"', "The data is not correct", "The title matches the data", "An axis has a title",
     "The title is bold but not the legend", "The title is not bold and centred", "The title is right",
     "The legend can be at the top", "Is the legend at the top?", "Replace the pie chart with a bar chart",
     "The y-axis title is horizontal", "The chart is blue", "No other legend", "Remove the legend box",
     "Legend without a title", "Axes with titles"],
)  # fmt: skip
def test_known_words_in_an_unknown_order_give_no_check(sentence):
    assert compile_chart(sentence).check is None


@pytest.mark.browser
def test_several_charts_or_two_value_axes_are_not_read_as_one():
    right = "".join(f'<text x="430" y="{284 - 100 * n}" style="text-anchor:start">{5 * n}</text>' for n in range(3))
    for page in (svg_bars(more=right), svg_bars() + svg_bars((10, 20, 30))):
        verdicts = [tahi.grade(page, text, TABLE, kind="html") for text in ("Starts at zero", "Text is at least 9px")]
        assert [verdict.passed for verdict in verdicts] == [None, True]


def test_prose_is_not_graded_as_a_chart():
    assert tahi.grade("# Bees\n\nThey dance.", "Has a title.").passed is True
    assert tahi.grade("Bees dance.", "The legend is at the top.").passed is None


def test_colour_measures_match_published_values():
    assert contrast("#767676", "#ffffff") == pytest.approx(4.54, abs=0.01)
    # Two pairs from the test data of Sharma, Wu and Dalal (2005).
    lab = "color(--lab-d65 {} {} {})".format
    assert difference(lab(50, 2.6772, -79.7751), lab(50, 0, -82.7485)) == pytest.approx(2.0425, abs=1e-3)
    assert difference(lab(50, 2.5, 0), lab(73, 25, -18)) == pytest.approx(27.1492, abs=1e-3)
    assert colour_blind_safe(PALETTES["okabe-ito"])[0] is True
    assert colour_blind_safe(["#ff0000", "#00aa00"])[0] is False


SAFE, UNSAFE = ("#0072b2", "#e69f00", "#009e73"), ("#d62728", "#2ca02c", "#1f77b4")
SEASONS = "town,season,rain\nAyr,winter,90\nAyr,summer,60\nEly,winter,45\nEly,summer,50\n"
YEARS = "year,rain\n2001,90\n2002,45\n2003,70\n2004,82\n2005,60\n"
SKETCH = """<svg width="400" height="300"><text x="200" y="20">Sales</text><text x="110" y="280">Month</text>
<text transform="translate(20,200) rotate(-90)">Pounds</text><rect x="50" y="100" width="50" height="150"/>
<rect x="150" y="150" width="50" height="100"/></svg>"""
GLYPHS = """<svg width="300" height="100"><defs><path id="a" d="M0 0H50V70H0Z"/></defs><g id="text_1"><!-- Rain -->
<g transform="translate(20 50) scale(0.08 -0.08)"><use href="#a"/><use href="#a" x="60"/></g></g></svg>"""


def vega(table, **spec):
    return lambda: draw(Spec(**{"x": "town", "y": "rain", **spec}), read_dataset(table))


CASES = {
    "good": (
        lambda: svg_bars(colours=SAFE, legend=(150, 45)),
        TABLE,
        [
            "Has a title",
            "Both axes are labelled",
            "The legend is at the top",
            "All text is at least 12px",
            "No gridlines",
            "No overlapping text",
            "Nothing is cut off",
            "Text has enough contrast",
            "Colour-blind safe",
            "Is a bar chart",
            "Values agree with the table",
            "Axis labels include units",
            "The title is centred",
            "Starts at zero",
            "At most 20 words",
        ],
        [
            "The legend is on the right",
            "Has no legend",
            "All text is at least 13px",
            "Is a line chart",
            "Uses red",
            "The bars are sorted",
            "Is a horizontal bar chart",
            "The title says “Snow”",
            "Has gridlines",
        ],
        ["The title is witty", "Has a descriptive title"],
    ),
    "faulty": (
        lambda: svg_bars(
            (90, 60, 70),
            UNSAFE,
            (440, 100),
            "",
            "text { fill: #bbb; font-size: 8px }",
            '<text x="252" y="326">Place</text><text x="515" y="335">Past the edge</text>',
        ),
        TABLE,
        ["The legend is on the right", "Uses red"],
        [
            "Has a title",
            "The legend is at the top",
            "Text is at least 10px",
            "No overlapping text",
            "Nothing is cut off",
            "Text has enough contrast",
            "Colour-blind safe",
            "Values agree with the table",
            "Avoid red and green together",
        ],
        ["Has a descriptive title"],
    ),
    "boxes": (
        div_bars,
        TABLE,
        ["Has a title", "Is a horizontal bar chart", "Values agree with the table", "Show the values on the bars"],
        ["Has a legend", "Both axes are labelled"],
        ["The legend is at the top"],
    ),
    "boxes of other values": (div_bars, TABLE.replace("45", "54"), [], ["Values agree with the table"], []),
    "stacked": (
        vega(SEASONS, mark="bar", color="season", stack=True, legend="bottom"),
        SEASONS,
        ["Is a stacked bar chart", "Values agree with the table", "Legend below the chart", "Has gridlines"],
        ["Is a grouped bar chart", "Has a title"],
        [],
    ),
    "series swapped": (
        vega(SEASONS, mark="bar", color="season"),
        SEASONS.replace("winter", "x").replace("summer", "winter").replace("x", "summer"),
        [],
        ["Values agree with the table"],
        [],
    ),
    "line": (
        vega(YEARS, mark="line", x="year"),
        YEARS,
        ["Is a line chart", "Values agree with the table"],
        ["Starts at zero"],
        [],
    ),
    "line of other values": (
        vega(YEARS, mark="line", x="year"),
        YEARS.replace("45", "54"),
        [],
        ["Values agree with the table"],
        [],
    ),
    "pie": (
        vega(TABLE, mark="pie"),
        TABLE,
        ["Is a pie chart", "Values agree with the table"],
        ["No pie charts"],
        ["Axes are labelled"],
    ),
    "box": (vega(SEASONS, mark="box"), SEASONS, ["Is a box plot"], ["Is a bar chart"], []),
    "sketch": (lambda: SKETCH, "", ["Has a title", "Both axes are labelled"], ["Has a legend"], []),
    "outlined text": (lambda: GLYPHS, "", ["Text is at least 8px"], ["Text is at least 9px"], []),
    "script": (
        lambda: "<html><canvas></canvas><script>for (;;);</script>",
        TABLE,
        [],
        [],
        ["Has a legend", "No overlapping text", "Is a bar chart"],
    ),
}


@pytest.mark.browser
@pytest.mark.parametrize("name", CASES)
def test_the_rendered_page_decides(name):
    page, table, passes, fails, doubts = CASES[name]
    wanted = dict.fromkeys(passes, True) | dict.fromkeys(fails, False) | dict.fromkeys(doubts)
    assert {text: tahi.grade(page(), text, table, kind="html").passed for text in wanted} == wanted


@pytest.mark.browser
def test_a_page_loads_nothing():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        links = f'<link rel="stylesheet" href="{url}a"><meta http-equiv="refresh" content="0;url={url}b">'
        page = svg_bars(more=f'<image href="{url}c" width="9" height="9"/>').replace("<html>", f"<html>{links}")
        verdict = tahi.grade(page + f'<script>fetch("{url}d")</script>', "Has a title.", kind="html")
        server.shutdown()
    assert (verdict.passed, asked) == (True, [])


@pytest.mark.browser
def test_past_the_time_limit_or_without_a_browser_the_verdict_is_unsure(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(browser, "TIME_LIMIT", 0)
        slow = tahi.grade(svg_bars(title="Slow"), "Has a legend.", kind="html")
        patch.setenv("TAHI_CHROMIUM", str(tmp_path / "absent"))
        absent = tahi.grade(svg_bars(title="Absent"), "Has a legend.", kind="html")
    assert (slow.passed, absent.passed) == (None, None)
    assert "within 0 seconds" in slow.reason
    assert "TAHI_CHROMIUM" in absent.reason
    assert browser.try_browser() == ""


class Looker:
    """A judge that passes its probe, and then passes whatever it is shown."""

    name = "looker"

    def __init__(self, images):
        self.images, self.shown = images, []

    def generate(self, request, on_text=None, stop=None):
        message = request.messages[0]
        self.shown += message.get("images", [])
        wrong = any(text in message["content"] for _, text, good in PROBE if not good)
        return Reply(json.dumps({"quote": "", "reason": "So it seems.", "verdict": "fail" if wrong else "pass"}))


@pytest.mark.browser
def test_only_a_judge_that_sees_is_asked_how_a_figure_looks():
    sighted, blind = Looker(True), Looker(False)
    verdicts = [tahi.grade(div_bars(), "Looks uncluttered.", kind="html", judge=one).passed for one in (sighted, blind)]
    assert verdicts == [True, None]
    assert [image[:22] for image in sighted.shown] == ["data:image/png;base64,"]
