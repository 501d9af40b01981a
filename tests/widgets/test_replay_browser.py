"""Replay, blind grading and histories in a real JupyterLab."""

import pytest
from lab import VIEWPORT, chromium, jupyterlab
from playwright.sync_api import expect
from scripted import DRAFT
from serve.test_visit_browser import shot

from tahi_nb.core.events import Typing
from tahi_nb.study.coding import grades, tags
from tahi_nb.study.replay import timeline

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)

EDITED = "Bees visit clover in June. <img src=x onerror=alert(1)>"


def named(within, role, name):
    return within.get_by_role(role, name=name, exact=True)


def test_a_researcher_grades_blind_then_replays_and_tags(study, tmp_path):
    study.enrol("p-one", "context")
    session = study.session("p-one")
    session.trigger()
    bursts = [
        (100, 1, 0, DRAFT.index("visit"), 5, 6, "typed"),
        (102, 0, 26, len(DRAFT.split("June.")[1]), 29, 1, "pasted"),
    ]
    session.edit(EDITED, typing=Typing(start=session.state.head().id, bursts=bursts))
    session.say("Never use exclamation marks.")
    session.finish()
    events = timeline(study, session.id)
    at = int(events.query("kind == 'file_edit'")["at"].iloc[-1])
    cells = [
        "from tahi_nb import Study\nfrom tahi_nb.widgets.replay_widgets import *",
        f"study = Study({str(study.folder)!r})",
        "BlindGrader(study, 'A', ['Is plain.'])",
        "Replay(study, coder='A', codes=['repair'])",
        "Histories(study)",
    ]
    (folder := tmp_path / "lab").mkdir()
    with jupyterlab(folder) as lab, chromium() as browser, browser.new_page(viewport=VIEWPORT) as page:
        page.set_default_timeout(60_000)
        lab.open(page, "annotate", *cells)
        blind, replay, histories = (page.locator(f"[data-screen={name}]") for name in ("blind", "replay", "histories"))

        expect(named(blind, "region", "Text")).to_have_text(DRAFT)
        named(blind, "button", "4").click()
        named(blind, "button", "Fail").click()
        expect(blind).to_contain_text("1 of 1 graded")
        expect(named(blind, "status", "Save state")).to_have_text("Saved")
        assert grades(study)[["question", "answer"]].values.tolist() == [["Overall quality", 4], ["Is plain.", "fail"]]

        expect(replay).to_contain_text(f"1 of {len(events)}")
        expect(replay).to_contain_text("Nothing has been written yet.")
        slider = named(replay, "slider", "Event")
        slider.fill(str(at - 1))
        expect(named(replay, "region", "Difference")).to_have_text(DRAFT)
        slider.press("ArrowRight")
        expect(replay.locator("ins").last).to_contain_text("onerror")
        expect(named(replay, "region", "Conversation")).not_to_contain_text("Never use")
        slider.press("1")
        named(replay, "textbox", "Note on repair").fill("Cuts the hype.")
        named(replay, "button", "Next event").click()
        named(replay, "textbox", "New code").fill("states a rule")
        named(replay, "textbox", "New code").press("Enter")
        expect(named(replay, "button", "states a rule")).to_have_attribute("aria-pressed", "true")
        expect(named(replay, "status", "Save state")).to_have_text("Saved")
        found = tags(study)[["at", "code", "note"]].values.tolist()
        assert found == [[at, "repair", "Cuts the hype."], [at + 1, "states a rule", ""]]
        named(replay, "textbox", "New code").fill("aside")
        named(replay, "textbox", "New code").press("Enter")
        expect(named(replay, "status", "Save state")).to_have_text("Saved")
        expect(named(replay, "region", "Codes").locator(".tahi-clip")).to_have_text(
            ["repair", "states a rule", "aside"]
        )
        slider.press("ArrowLeft")
        for _ in range(2):
            slider.press("1")
        expect(named(replay, "status", "Save state")).to_have_text("Saved")
        expect(named(replay, "textbox", "Note on repair")).to_have_value("Cuts the hype.")
        named(replay, "button", "repair").dblclick()
        expect(named(replay, "button", "repair")).to_have_attribute("aria-pressed", "false")
        named(replay, "button", "Undo").click()
        expect(named(replay, "textbox", "Note on repair")).to_have_value("Cuts the hype.")
        slider.press("End")
        expect(named(replay, "region", "Conversation")).to_contain_text("Never use exclamation marks.")
        named(replay, "button", "As it reads").click()
        expect(named(replay, "region", "Text")).to_have_text(EDITED)
        named(replay, "button", "Writing").click()
        written = named(replay, "region", "Writing")
        expect(written.locator("span")).to_have_text(["Bees", "visit clover in June.", EDITED[27:]])
        expect(named(replay, "list", "Origins")).to_have_text("Agent 38%Typed 9%Pasted 53%")
        named(replay, "slider", "Keystroke").fill("3")
        expect(written).to_have_text(f"Be{DRAFT[DRAFT.index('visit') :]}")
        named(replay, "button", "Play the writing").click()
        expect(written).to_have_text(EDITED)
        shot(page, "writing")

        histories.get_by_role("button", name="exclamation").first.click()
        expect(named(histories, "region", "Changes")).to_contain_text("Message in session 1: Never use exclamation")
