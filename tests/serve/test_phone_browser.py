"""The way to the completion code on a phone, past a model that fails."""

import os
from pathlib import Path

import pytest
from lab import Served, chromium
from playwright.sync_api import expect
from scripted import DRAFT

import tahi_nb as tahi

pytestmark = pytest.mark.browser
BRIEF = {"serve.tour": "no", "serve.guidelines": "no", "serve.after_arm": "", "serve.at_end": ""}


def tap(page, name):
    """Press a button, which on every phone lies within the screen's width."""
    button = page.get_by_role("button", name=name, exact=True)
    for width in (412, 390, 360, 320):
        page.set_viewport_size({"width": width, "height": 640})
        button.scroll_into_view_if_needed()
        place = button.bounding_box()
        assert 0 <= place["x"] <= place["x"] + place["width"] <= width, (name, width)
        assert page.evaluate("() => document.documentElement.scrollWidth") <= width, (name, width)
    if folder := os.environ.get("TAHI_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"phone {name}.png"))
    button.click()


def test_a_person_on_a_phone_finishes_the_deliverable_writes_alone_and_skips(make_study, tmp_path):
    texts = {"works": "Describe bees.", "fails": "Describe ants. [fail]", "slow": "Describe wasps. [slow]"}
    tasks = [tahi.Task(id=key, instruction=text) for key, text in texts.items()]
    study = make_study(BRIEF | {"study.arms": "baseline"}, tasks)
    with chromium() as browser, Served(study.folder, tmp_path / "log"):
        page = browser.new_page(viewport={"width": 320, "height": 640})
        page.set_default_timeout(120_000)
        page.goto(study.links.invite(1)["p01"], wait_until="commit")
        tap(page, "I agree to take part")
        tap(page, "Start the agent")
        expect(page.get_by_role("textbox", name="Text of text.md")).to_have_text(DRAFT, timeout=120_000)
        session = study.session("p01")
        expect(page.get_by_role("button", name="Finish and go on")).to_be_enabled(timeout=120_000)
        session.add_step("List the sources", file="sources.md")
        session.edit("A list.", "sources.md")
        page.get_by_label("File", exact=True).select_option("sources.md")
        expect(page.get_by_text("sources.md is a working file. The deliverable is text.md.")).to_be_visible()
        tap(page, "Show it")
        tap(page, "Finish and go on")
        expect(page.get_by_role("alertdialog")).to_contain_text("The deliverable, text.md,")
        tap(page, "Yes, finish")

        tap(page, "Start the agent")
        expect(page.get_by_text("The agent could not write a draft.")).to_be_visible(timeout=120_000)
        tap(page, "Write it myself")
        page.get_by_role("textbox", name="Text of text.md").fill("Ants march.")
        tap(page, "Finish and go on")
        tap(page, "Yes, finish")

        tap(page, "Start the agent")
        tap(page, "Skip this task")
        tap(page, "Yes, skip")
        tap(page, "Show my completion code")
        expect(page.get_by_label("Completion code")).to_be_visible(timeout=120_000)
        expect(page.locator("body")).to_contain_text(study.visit("p01").completion_code)
    rows = study.sessions()
    assert rows.final.fillna("").tolist() == [DRAFT, "Ants march.", ""]
    assert rows.first_draft.notna().tolist() == [True, False, False]
    assert (rows.alone.tolist(), rows.skipped.tolist()) == ([False, True, False], [False, False, True])
