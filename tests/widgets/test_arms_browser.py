"""A Wizard-of-Oz session, and a timed one without an agent, in a real browser."""

import os
import re
from pathlib import Path

import pytest
from lab import VIEWPORT, chromium, jupyterlab, run_all
from playwright.sync_api import expect
from scripted import DRAFT
from serving import Server

import tahi_nb as tahi

pytestmark = [pytest.mark.browser, pytest.mark.timeout(600)]

BARE = {"serve.tour": "no", "serve.guidelines": "no", "serve.after_arm": "", "serve.at_end": "", "serve.comparisons": 0}
SOON = {"timeout": 90_000}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def shot(page, name):
    if folder := os.environ.get("TAHI_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def arrive(browser, server, study):
    link = server.link("p01")
    study.visit("p01").consent()
    page = browser.new_page(viewport=VIEWPORT)
    page.set_default_timeout(SOON["timeout"])
    page.goto(link)
    return page


def test_a_wizard_answers_from_a_notebook(browser, make_study, tmp_path):
    study = make_study(BARE | {"study.arms": "oz", "arm.oz.agent": "wizard"})
    with Server(study) as server, jupyterlab(tmp_path) as lab, browser.new_page(viewport=VIEWPORT) as desk:
        page = arrive(browser, server, study)
        button(page, "Start the agent").click()  # before the wizard is there
        lab.open(desk, "wizard", "import tahi_nb as tahi\ntahi.WizardConsole(tahi.Study('study'), 'W7')")
        text = desk.get_by_role("textbox", name="text.md")
        expect(text).to_have_value(DRAFT, **SOON)
        text.fill("Bees visit clover in June.")
        desk.get_by_role("textbox", name="Message").fill("I kept it short.")
        desk.reload()
        run_all(desk)
        expect(text).to_have_value("Bees visit clover in June.", **SOON)
        shot(desk, "wizard")
        expect(page.get_by_text("The agent is at work.")).to_be_visible()
        assert "amazing" not in page.content()
        button(desk, "Send as the agent").click()
        expect(desk.get_by_text("Nobody is waiting.")).to_be_visible(**SOON)
        expect(page.locator(".cm-content")).to_have_text("Bees visit clover in June.", **SOON)
        expect(page.get_by_text("I kept it short.")).to_be_visible()
        assert not re.search(r"(?i)\b(wizard|W7)\b", page.locator("body").inner_text())
        assert study.session("p01").state.first_draft.made_by.model == "wizard:W7"
        desk.evaluate("() => jupyterapp.serviceManager.sessions.shutdownAll()")
        page.close()


def test_someone_writes_alone_until_their_time_is_up(browser, make_study):
    tasks = [tahi.Task(id=name, instruction=f"Describe bees in {name}.") for name in ("spring", "summer")]
    alone = {"study.arms": "alone", "arm.alone.agent": "none", "design.task_order": "fixed", "design.time_limit": 30}
    study = make_study(BARE | alone, tasks)
    with Server(study) as server:
        page = arrive(browser, server, study)
        editor = page.locator(".cm-content")
        editor.press_sequentially("Bees wake in spring.")
        assert not re.search(r"(?i)agent|rubric|comment", page.locator("body").inner_text())
        page.reload()
        expect(editor).to_have_text("Bees wake in spring.", **SOON)
        expect(page.get_by_role("timer")).to_have_text(re.compile(r"2\d:\d\d left"), **SOON)
        shot(page, "alone")
        button(page, "Finish and go on").click()
        button(page, "Yes, finish").click()
        expect(page.get_by_text("Task 2 of 2")).to_be_visible(**SOON)

        # The page's clock runs out while the last keys are unsent, and the server is out of reach.
        expect(page.get_by_role("timer")).to_be_visible(**SOON)
        server.stop()
        editor.press_sequentially("Bees swarm.")
        page.evaluate(
            "() => { const now = performance.now.bind(performance); performance.now = () => now() + 1800e3; }"
        )
        expect(page.get_by_text("Time is up. Your text is kept as it stands.")).to_be_visible(**SOON)
        expect(editor).not_to_be_editable()
        shot(page, "time_up")
        button(page, "Go on").click()
        server.start()
        expect(editor).to_have_count(0, **SOON)
        page.close()
    assert study.sessions()["final"].tolist() == ["Bees wake in spring.", "Bees swarm."]
