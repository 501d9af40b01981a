"""A task of code with tests in a real JupyterLab, from the first draft to its replay."""

import pytest
from domains.test_code import NEARLY, code_study, sandboxed
from lab import VIEWPORT, chromium, jupyterlab
from playwright.sync_api import expect

from tahi_nb.study.replay import timeline
from widgets.test_widgets_browser import box, button, item, region, saved

pytestmark = [pytest.mark.browser, sandboxed]
expect.set_options(timeout=60_000)


def colour(locator):
    return locator.first.evaluate("element => getComputedStyle(element).color")


def test_a_code_task_goes_from_draft_to_finish(tmp_path):
    study = code_study(tmp_path / "study")
    session = study.session("p01")
    (folder := tmp_path / "lab").mkdir()
    with jupyterlab(folder) as lab, chromium() as browser, browser.new_page(viewport=VIEWPORT) as page:
        page.set_default_timeout(60_000)
        start = f"import tahi_nb as tahi\nstudy = tahi.Study({str(study.folder)!r})"
        lab.open(page, "code", start, "study.session('p01')", "tahi.Replay(study)")
        bench, replay = (page.locator(f"[data-screen={name}]") for name in ("workbench", "replay"))
        tests, editor = item(region(bench, "Rubric"), "The tests pass."), box(bench, "Text of solution.py")
        expect(tests).to_be_visible()
        button(bench, "Start the agent").click()
        expect(tests.locator(".tahi-verdict")).to_have_text("Fail")
        expect(tests).to_contain_text("test_ends")
        expect(editor.locator(".tok-keyword")).to_have_text(["import", "def", "return"])
        assert colour(editor.locator(".tok-keyword")) != colour(editor)
        bench.screenshot(path=tmp_path / "draft.png")

        editor.get_by_text("slugify").click()
        page.keyboard.press("End")
        page.keyboard.press("Enter")
        page.keyboard.type("# for a URL")
        saved(bench)
        assert "def slugify(title):\n    # for a URL\n" in session.draft

        button(bench, "Send to agent").click()
        expect(tests.locator(".tahi-verdict")).to_have_text("Pass")
        bench.get_by_role("tab", name="Changes").click()
        line, difference = NEARLY.splitlines()[-1], region(bench, "Difference")
        expect(difference.locator("ins")).to_have_text(f'{line}.strip("-")')
        expect(difference.locator("ins .tok-keyword")).to_have_text("return")
        lefts = [difference.locator(".tok-keyword").nth(at).bounding_box()["x"] for at in (1, -1)]
        width = difference.locator(".tok-keyword").nth(1).bounding_box()["width"] / len("def")
        assert lefts[1] - lefts[0] == pytest.approx(4 * width, abs=1), "a changed line keeps its indentation"
        bench.screenshot(path=tmp_path / "changes.png")
        button(bench, "Accept all").click()
        button(bench, "Finish").click()
        button(bench, "Yes, finish").click()
        expect(bench.get_by_role("heading", name="That was the last task")).to_be_visible()
        assert session.state.finished and session.rubric[0].passed

        events = timeline(study, session.id)
        replay.get_by_role("slider", name="Event").fill(str(events.query("kind == 'file_edit'")["at"].iloc[-1]))
        expect(region(replay, "Difference").locator("ins .tok-keyword")).to_have_text("return")
        expect(region(replay, "Difference").locator("del")).to_contain_text("# for a URL")
        replay.screenshot(path=tmp_path / "replay.png")
