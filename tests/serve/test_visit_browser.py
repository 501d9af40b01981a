"""A served visit at its defaults, in a real browser: arms that look alike, two devices, and a model that refuses."""

import os
import re
from pathlib import Path

import pytest
from lab import VIEWPORT, Served, chromium
from playwright.sync_api import expect
from scripted import Scripted
from workspace.test_blinding import piloted

import tahi_nb as tahi

pytestmark = [pytest.mark.browser, pytest.mark.timeout(900)]

SETTINGS = {
    "agent.model": "python:serve.test_visit_browser:Refuser",
    "study.arms": "baseline, enforce",
    "design.task_order": "fixed",
    "serve.tour": "no",
    "serve.after_arm": "",
    "serve.at_end": "",
}
TASKS = [
    tahi.Task(id="spring", instruction="Describe bees in spring."),
    tahi.Task(id="summer", instruction="Describe bees in summer."),
    tahi.Task(id="autumn", instruction="Describe wasps in autumn."),
    tahi.Task(id="winter", instruction="Describe bees in winter.", split="held-out"),
    tahi.Task(id="towns", instruction="Describe wasps in towns.", split="held-out"),
]
SOON = {"timeout": 90_000}


class Refuser(Scripted):
    def generate(self, request, on_text=None, stop=None):
        if "wasps" in request.messages[-1]["content"]:
            raise tahi.TahiError("The model refused.")
        return super().generate(request, on_text, stop)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def shot(page, name):
    if folder := os.environ.get("TAHI_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


@pytest.fixture
def served(make_study, tmp_path):
    """A study, a participant of it who has consented, and a function that opens their link on a new device."""
    study = make_study(SETTINGS, TASKS)
    with Served(study.folder, tmp_path / "log"), chromium() as browser:
        link = study.links.invite(["p01"], arm="enforce")["p01"]
        (visit := study.visit("p01")).consent()

        def device():
            page = browser.new_context(viewport=VIEWPORT).new_page()
            page.set_default_timeout(SOON["timeout"])
            page.goto(link, wait_until="commit")
            return page

        yield study, visit, device


def test_guidelines_left_on_one_device_do_not_replace_later_ones(served):
    _, visit, device = served
    full, phone, laptop = "Say the finding first.\nUse no jargon.", device(), device()
    boxes = [page.get_by_role("textbox", name="Your guidelines") for page in (phone, laptop)]
    link = phone.url
    boxes[0].fill("Be brie")
    phone.goto("about:blank")  # before the pause after which it is sent
    boxes[1].fill(full)
    expect(laptop.get_by_label("Save state")).to_have_text("Saved", **SOON)
    phone.goto(link, wait_until="commit")
    expect(boxes[0]).to_have_value(full, **SOON)
    expect(phone.get_by_role("alert")).to_contain_text("Be brie")
    shot(phone, "displaced")
    boxes[0].fill(f"{full}\nBe brief.")
    expect(boxes[1]).to_have_value(f"{full}\nBe brief.", **SOON)
    button(laptop, "Go on").click()
    expect(button(laptop, "Start the agent")).to_be_visible(**SOON)
    assert visit.guidelines == f"{full}\nBe brief."


def test_a_held_turn_can_be_stopped_and_a_refusing_model_keeps_nobody_from_their_code(served):
    study, visit, device = served
    visit.guide("")
    (session := visit.session()).trigger()
    session.say("No exclamation marks.")
    session.finish()
    visit.session().trigger()
    piloted(study, "baseline", [3600, 3600])
    page = device()
    button(page, "Stop").click()
    page.get_by_role("textbox", name="Message to the agent").fill("No exclamation marks.")
    button(page, "Send to agent").click()
    expect(page.get_by_role("timer")).to_have_text(re.compile(r"0:0[3-9]"), **SOON)
    shot(page, "held")
    button(page, "Stop").click()
    expect(page.get_by_text("Just added")).to_be_visible(**SOON)
    button(page, "Finish and go on").click()
    button(page, "Yes, finish").click()

    button(page, "Start the agent").click()
    button(page, "Skip this task").click()
    button(page, "Yes, skip").click()
    page.get_by_role("radio", name="Draft A").check()
    button(page, "Go on").click()
    expect(page.get_by_role("alert")).to_contain_text("1 comparison could not be written", **SOON)
    expect(page.get_by_text("Writing the drafts")).to_be_hidden(**SOON)
    shot(page, "failed")
    button(page, "Go on without them").click()
    button(page, "Show my completion code").click()
    expect(page.get_by_label("Completion code")).to_have_text(study.links.completion_code("p01"), **SOON)
    assert list(study.choices()["task"]) == ["winter"]
