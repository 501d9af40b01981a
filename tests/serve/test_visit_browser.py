"""A served visit in a real browser: every kind of item, the ways out, two devices, and a model that refuses."""

import os
import re
from pathlib import Path

import pytest
from lab import VIEWPORT, chromium
from phones import chromium_phone
from playwright.sync_api import expect
from scripted import Scripted
from serving import Server
from study.test_screening import ASKED, screened, with_every_kind
from study.test_visits import change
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
def served(make_study):
    """A study, a participant of it who has consented, and a function that opens their link on a new device."""
    study = make_study(SETTINGS, TASKS)
    with Server(study) as server, chromium() as browser:
        link = server.link("p01", arm="enforce")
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
    piloted(study, "baseline", [3600, 3600])
    visit.session().trigger()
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


def test_every_kind_of_item_and_the_pages_between_sittings_on_a_phone(make_study):
    back = "https://platform.invalid/done?cc="
    sittings = {"sitting.1.at_end": "tlx", "sitting.1.completion_url": f"{back}ONE", "sitting.2.least_gap": "1 day"}
    urls = {"serve.screened_out_url": f"{back}OUT", "serve.withdrawn_url": f"{back}LEFT"}
    study = with_every_kind(make_study(ASKED | sittings | urls, TASKS[:2]))
    with Server(study) as server, chromium_phone() as phone:
        page, faults = phone.page, []
        page.set_default_timeout(SOON["timeout"])
        page.on("pageerror", faults.append)

        def asked(text):
            return page.locator(".tahi-ask", has_text=text)

        def ends(heading, code):
            expect(page.get_by_role("heading", name=heading)).to_be_visible(**SOON)
            expect(page.get_by_label("Completion code")).to_have_text(code)
            expect(page.get_by_role("link", name="Return to the")).to_have_attribute("href", back + code)
            faults.extend(phone.faults(heading))

        page.goto(server.link("p01"))
        button(page, "I agree to take part").tap()
        (age := page.get_by_role("textbox", name="How old")).fill("1,000")
        button(page, "Go on").tap()
        expect(age).to_be_focused()
        expect(age).to_have_accessible_description(re.compile("without a thousands separator"))
        expect(asked("How much")).to_contain_text("This question needs an answer.")
        age.fill("٣٤")
        page.get_by_role("radio", name="Some").tap()
        button(page, "Go on").tap()

        page.get_by_role("radio", name="A novel").tap()
        expect(asked("What for?")).to_be_hidden()
        page.get_by_role("radio", name="Yes").tap()
        page.get_by_role("checkbox", name="Code").tap()
        page.get_by_role("textbox", name="How many hours").fill("12,5")
        page.get_by_role("textbox", name="Does that tire").fill("A little.")
        page.get_by_role("slider", name="How sure").tap()  # on its very middle
        asked("How sure").get_by_role("button", name="Higher").tap()
        x, y = phone.centre("document.querySelectorAll('[type=range]')[1]")
        phone.touch(*((x + 60, y - by) for by in range(0, 150, 30)))  # a scroll that begins on a slider
        for row, point in (("rely on", "Always"), ("wary of", "Rarely"), ("Please choose", "Often")):
            asked(row).get_by_role("radio", name=point).tap()
        asked("recommend").get_by_role("radio", name="0, Unlikely").tap()
        for option in ("Style", "Truth", "Style", "Speed"):
            page.get_by_role("button", name=option).tap()
        button(page, "Go on").tap()
        expect(asked("What matters")).to_contain_text("Rank 1 more.")
        page.get_by_role("button", name="Style").tap()
        faults += phone.faults("every kind")
        for width, height in ((320, 4200), (1000, 2500)):
            page.set_viewport_size({"width": width, "height": height})
            shot(page, f"every kind {width}")
        faults += page.evaluate("axe.run().then((result) => result.violations)")
        phone.resize(320)
        for name in ("Go on", "Go on anyway"):
            button(page, name).tap()
        expect(asked("What do you edit")).to_contain_text("This answer is not right.", **SOON)
        page.get_by_role("radio", name="A newsletter").tap()
        for name in ("Go on", "Go on anyway"):
            button(page, name).tap()

        expect(button(page, "Start the agent")).to_be_visible(**SOON)
        (session := study.visit("p01").session()).skip()
        slider, low = page.get_by_role("slider").first, asked("mentally").get_by_text("Very low")
        slider.tap(position={"x": 2, "y": 22})
        assert abs(low.bounding_box()["x"] - slider.bounding_box()["x"]) < 2
        faults += phone.faults("tlx")
        for name in ("Go on", "Go on anyway", "Show my completion code"):
            button(page, name).tap()
        ends("You have finished sitting 1 of 2", "ONE")
        expect(page.get_by_text("Come back for sitting 2 from")).to_be_visible()
        change(study, {"sitting.2.least_gap": "", "sitting.2.greatest_gap": "0.001 seconds"})
        page.reload()
        ends("The time for sitting 2 has passed", "ONE")
        expect(page.get_by_text("You were not told which you had")).to_be_visible()
        change(study, {"sitting.2.greatest_gap": "1 week"})
        ends("Sitting 2 of 2 is open", "ONE")
        button(page, "Begin sitting 2").tap()
        expect(button(page, "Start the agent")).to_be_visible(**SOON)
        assert study.visit("p01").session().id != session.id

        page.goto(server.link("p02"))
        button(page, "I agree to take part").tap()
        age.fill("17")
        page.get_by_role("radio", name="Some").tap()
        button(page, "Go on").tap()
        ends("Thank you for your answers", "OUT")
        for name in ("Withdraw", "Delete my work"):
            button(page, name).tap()
        ends("You have left the study", "LEFT")
        page.reload()
        expect(page.get_by_role("link")).to_have_attribute("href", f"{back}LEFT")

        server.stop()
        change(study, {"study.language": "ar"})
        server.start()
        link = server.link("p03")
        screened(study, "p03")
        page.goto(link)
        (slider := page.get_by_role("slider", name="How sure")).tap(position={"x": 2, "y": 22})
        expect(slider).to_have_value("100")  # right to left, the high end is on the left
        assert abs(asked("How sure").get_by_text("Wholly").bounding_box()["x"] - slider.bounding_box()["x"]) < 2
        faults += phone.faults("right to left")
        page.set_viewport_size({"width": 800, "height": 2000})
        shot(page, "right to left")
    assert not faults, "\n".join(map(str, faults))
    screen, _, given, tlx = (event.body.answers for event in study._workspace.log.read(["answer"], participant="p01"))
    assert (screen, tlx["mental"], tlx["effort"]) == ({"age": 34, "level": "Some"}, 0, None)
    assert given == {
        **{"role": "A newsletter", "used": "Yes", "uses": ("Code",), "hours": 12.5, "tired": "A little."},
        **{"sure": 55, "keen": None, "rely": 5, "wary": 2, "often": 4, "tell": 0, "easy": None},
        "order": ("Truth", "Speed", "Style"),
    }
