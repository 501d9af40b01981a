"""The figure editor in a real browser."""

import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from lab import BRIEF, chromium, jupyterlab, take_part, watched_page
from playwright.sync_api import expect
from sample_figures import DIVS, MATPLOTLIB, MINIFIED, RAIN, agent_writes, vega
from serving import Server

import tahi_nb as tahi
from tahi_nb.domains.charts.editing.parts import find_part
from tahi_nb.domains.charts.spec.pages import page_spec

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched, launched.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(60_000)
        yield context


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page


@pytest.fixture
def show(page):
    """Serve a study, open p01's task, and give the server."""
    with ExitStack() as servers:

        def open_workbench(study):
            take_part(page, server := servers.enter_context(Server(study)))
            settled(page)
            return server

        yield open_workbench


def button(page, name):
    return page.locator(".tahi-deliverable").get_by_role("button", name=name, exact=True)


def surface(page):
    return page.get_by_role("application", name="Figure")


def inside(page, selector):
    return page.frame_locator(".tahi-stage iframe").locator(selector).first


def settled(page):
    """Wait until every edit is in the log, and the page on show is the kernel's."""
    expect(page.get_by_label("Save state")).to_have_text("Saved")
    expect(page.locator(".tahi-body[aria-busy=false] .tahi-overlay")).to_be_visible()


def told(page, words):
    expect(page.get_by_label("Last change")).to_contain_text(words, ignore_case=True)
    settled(page)


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def write(page, name, text):
    page.get_by_role("textbox", name=name, exact=True).fill(text)
    page.keyboard.press("Enter")


def test_a_dragged_legend_and_a_retyped_title_reach_the_source_the_log_and_the_rubric(make_study, page, show):
    task = tahi.Task(id="rain", instruction=f"Chart the rain by city.\n\n{RAIN}")
    study = make_study(BRIEF | {"study.arms": "context"}, tasks=[task])
    session = study.session("p01")
    agent_writes(session, vega())
    show(study)

    plot = inside(page, ".role-mark").bounding_box()
    drag(page, centre(inside(page, ".role-legend")), (plot["x"] + plot["width"] * 0.8, plot["y"] - 40))
    told(page, "legend moved to the top")
    assert centre(inside(page, ".role-legend"))[1] < inside(page, ".role-mark").bounding_box()["y"]
    page.mouse.dblclick(*centre(inside(page, ".role-title text")))
    write(page, "New text", "Rain & sun by city")
    told(page, "title changed")
    expect(inside(page, ".role-title text")).to_have_text("Rain & sun by city")

    retitled = "title changed from “Rain” to “Rain & sun by city”"
    assert ">Rain &amp; sun by city</text>" in session.draft
    assert (page_spec(session.draft).legend, page_spec(session.draft).title) == ("top", "Rain & sun by city")
    assert [version.changes for version in session.state.versions] == [(), ("legend moved to the top",), (retitled,)]

    page.get_by_role("tab", name="Compare").click()
    expect(page.get_by_role("region", name="Difference").get_by_role("listitem")).to_have_count(2)
    for side, title in (("From", "Rain"), ("To", "Rain & sun by city")):
        expect(page.frame_locator(f"iframe[title^={side}]").locator(".role-title text").first).to_have_text(title)

    session.finish()
    rubric = [item.text for item in session.rubric]
    assert any("legend" in text and "top" in text for text in rubric), rubric
    assert any("Rain & sun by city" in text for text in rubric), rubric


def test_edits_in_the_browser_are_still_there_after_the_agent_revises(make_study, page, show):
    tasks = [task for task in tahi.read_tasks("charts") if task.id == "charts-02"]
    study = make_study(BRIEF | {"study.arms": "context", "agent.model": "python:charting:small"}, tasks)
    session = study.session("p01")
    session.trigger()
    session.say("Make it a bar chart.")
    session.trigger()
    show(study)
    bar, chart = "[aria-label^='year: 2015'][aria-label$=Riverside]", page.frame_locator(".tahi-stage iframe")
    session.edit_figure(next(it.id for it in session.parts() if "2015" in it.name and "Riv" in it.name), colour="pink")
    expect(inside(page, bar)).to_have_attribute("fill", "#ffc0cb")
    for old, new in (("2013", "Flood"), ("Hilltop", "Hill")):
        settled(page)
        page.mouse.dblclick(*centre(inside(page, f"text:text-is('{old}')")))
        write(page, "New text", new)
        told(page, new)
    x, y = centre(inside(page, ".role-legend"))
    drag(page, (x, y), (x - 90, y + 15))
    told(page, "legend moved")

    def place():
        legend, plot = (inside(page, selector).bounding_box() for selector in (".role-legend", ".role-mark"))
        return legend["x"] - plot["x"], legend["y"] - plot["y"]

    dropped = place()
    session.say("No gridlines please")
    session.trigger()
    expect(chart.locator(".role-axis-grid")).to_have_count(0)
    settled(page)
    assert place() == pytest.approx(dropped, abs=1)
    expect(chart.locator("[fill='#ffc0cb']")).to_have_count(1)
    expect(inside(page, bar)).to_have_attribute("fill", "#ffc0cb")
    expect(chart.locator("text:text-is('Flood'), text:text-is('Hill')")).to_have_count(2)
    page.get_by_role("tab", name="Compare").click()
    expect(page.get_by_role("region", name="Difference").get_by_role("listitem")).to_have_text(
        ["grid deleted"], ignore_case=True
    )


def test_parts_land_where_they_are_dropped_and_keys_do_the_rest(make_study, page, show):
    study = make_study(BRIEF | {"study.arms": "baseline"})
    session = study.session("p01")
    figures = {"a.svg": (MINIFIED, ".legend", "rect"), "b.svg": (MATPLOTLIB, "#legend_1", "#patch_2")}
    figures["c.html"] = (DIVS, ".legend", ".bar")
    for file, (text, _, _) in figures.items():
        agent_writes(session, text, file)
    show(study)
    for file, (_, legend, bar) in figures.items():
        page.get_by_label("File", exact=True).select_option(file)
        expect(page.locator(f"iframe[title='{file}']")).to_be_visible()
        settled(page)
        was = inside(page, bar).bounding_box()
        drag(page, centre(inside(page, legend)), (was["x"] + was["width"] / 2, was["y"] - 14))
        told(page, "legend moved to the top")
        now, (x, y) = inside(page, bar).bounding_box(), centre(inside(page, legend))
        zoom = now["width"] / was["width"]  # the figure is fitted to its room again
        assert (x - now["x"], y - now["y"]) == pytest.approx((now["width"] / 2, -14 * zoom), abs=1.5), file

        page.mouse.click(now["x"] + 4, now["y"] + now["height"] - 4)
        corner = centre(page.locator("[data-corner='3']"))
        drag(page, corner, (corner[0] + now["width"] / 2, corner[1]))
        told(page, "bar 1 made wider (150%")

    surface(page).focus()
    chosen = page.get_by_label("Selected part").locator("option:checked")
    for key, name in [("Escape", "series “wet”"), ("Escape", "bars"), ("PageUp", "legend"), ("PageUp", "subtitle")]:
        page.keyboard.press(key)
        expect(chosen).to_have_text(name)
    for key, words in [("Shift+ArrowRight", "subtitle moved"), ("+", "subtitle set in larger text (14 to 15 px)")]:
        page.keyboard.press(key)
        told(page, words)
    page.keyboard.press("Control+Alt+m")
    write(page, "Comment", "Name the source.")
    expect(surface(page)).to_be_focused()
    before = session.state.head("c.html").text
    page.keyboard.press("Delete")
    told(page, "deleted")
    assert "Synthetic" not in session.state.head("c.html").text
    page.keyboard.press("Control+z")
    told(page, "undone")
    assert session.state.head("c.html").text == before
    assert [(note.quote, note.text) for note in session.state.comments] == [("subtitle", "Name the source.")]

    page.get_by_label("Selected part").select_option(label="bars")
    page.get_by_label("Colour", exact=True).fill("#009e73")
    told(page, "bars recoloured")
    expect(inside(page, ".bar")).to_have_css("background-color", "rgb(0, 158, 115)")
    page.get_by_role("tab", name="Compare").click()
    button(page, "Use version 1").click()
    expect(page.get_by_text("These two versions are the same.")).to_be_visible()
    assert session.state.head("c.html").text == DIVS


def test_edits_made_offline_survive_a_reload_and_the_agents_revision(make_study, page, show):
    study = make_study(BRIEF | {"study.arms": "baseline"})
    session = study.session("p01")
    agent_writes(session, MINIFIED, "rain.svg")
    (server := show(study)).stop()
    page.mouse.click(*centre(inside(page, "rect")))
    button(page, "Delete").click()
    expect(inside(page, "rect")).to_be_hidden()
    page.mouse.dblclick(*centre(inside(page, ".title")))
    write(page, "New text", "Offline")
    expect(inside(page, ".title")).to_have_text("Offline")
    button(page, "Comment").click()
    page.get_by_role("textbox", name="Comment", exact=True).fill("Half a thought")
    assert session.draft == MINIFIED
    agent_writes(session, MINIFIED.replace("Rain&#160;(mm)", "Millimetres"), "rain.svg")

    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("about:blank")
    server.start()
    page.goto(server.link("p01"))
    expect(inside(page, ".title")).to_have_text("Offline")
    settled(page)
    expect(page.get_by_role("textbox", name="Comment", exact=True)).to_have_value("Half a thought")
    assert find_part(session.draft, "y-axis title").text == "Millimetres"
    assert [version.changes[:1] for version in session.state.versions[2:]] == [
        ("bar 1 deleted",),
        ("title changed from “Rain & CO2 by city” to “Offline”",),
    ]


def test_a_served_figure_runs_its_scripts_when_asked(make_study, page, show):
    study = make_study(BRIEF | {"study.arms": "baseline", "study.scripts": "yes"})
    agent_writes(study.session("p01"), '<!doctype html><h1>Rain</h1><p id="ran">no</p><script>ran.append("w")</script>')
    show(study)
    expect(inside(page, "#ran")).to_have_text("no")
    button(page, "Run scripts").click()
    expect(page.frame_locator("iframe.tahi-stage").frame_locator("iframe").locator("#ran")).to_have_text("now")


@pytest.fixture
def lab(tmp_path):
    """A notebook has no policy of its own to stop a request, so there the frame's guards are tested alone."""
    (folder := tmp_path / "lab").mkdir()
    with jupyterlab(folder) as running:
        yield running


@pytest.fixture
def listener():
    """A server on loopback, and the paths that it has been asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_scripts_and_handlers_touch_neither_the_notebook_nor_the_network(make_study, lab, page, listener):
    url, asked = listener
    touch = "top.touched = true"
    lively = f"""<img src="{url}/img" onerror="{touch}"><script>{touch}</script><svg onload="{touch}"></svg>
        <a href="javascript:{touch}">link</a><iframe srcdoc="<script>{touch}</script>"></iframe>"""
    figure = f"""<!doctype html><html><head><link rel="stylesheet" href="{url}/css">
        <style>@import "{url}/import"; h1 {{ background: url({url}/background) }}</style></head>
        <body onload="{touch}"><h1 onclick="{touch}" onmouseover="{touch}">Rain</h1><p id="ran">no</p>{lively}
        <svg><image href="{url}/image" width="9" height="9"/><use href="{url}/use#a"/></svg>
        <script>ran.textContent = "yes"; fetch("{url}/fetch").catch(() => ran.textContent = "refused");
        document.querySelector("h1").onclick = () => location.href = "{url}/away"</script></body></html>"""
    study = make_study({"study.scripts": "yes"})
    session = study.session("p01")
    agent_writes(session, figure)
    session.say(lively)
    session.add_criterion(" ".join(lively.split()), wait=False)
    session.comment_on("title", lively)
    lab.open(page, "scripts", f"import tahi_nb as tahi; tahi.Study({str(study.folder)!r}).session('p01')")
    page.locator(".tahi").evaluate("element => element.scrollIntoView()")
    settled(page)

    page.mouse.click(*centre(inside(page, "h1")))
    expect(inside(page, "#ran")).to_have_text("no")
    assert (
        page.frame_locator(".tahi-stage iframe")
        .locator("script, iframe, link, [onclick], [onload], [href], [src]")
        .count()
        == 0
    )
    expect(page.get_by_role("region", name="Messages", exact=True)).to_contain_text(f"<script>{touch}</script>")
    expect(page.get_by_role("region", name="Rubric", exact=True)).to_contain_text(f"<script>{touch}</script>")

    button(page, "Run scripts").click()
    running = page.frame_locator("iframe.tahi-stage").frame_locator("iframe")
    expect(running.locator("#ran")).to_have_text("refused")
    with page.expect_console_message(
        lambda message: "Content Security Policy" in message.text and "fram" in message.text.lower()
    ):
        running.locator("h1").click()
    page.get_by_role("tab", name="Compare").click()
    expect(page.frame_locator("iframe[title^=To]").locator("#ran")).to_have_text("no")
    page.evaluate("url => fetch(url, {mode: 'no-cors'}).then(() => null)", f"{url}/control")
    assert asked == ["/control"]
    assert page.evaluate("window.touched") is None
