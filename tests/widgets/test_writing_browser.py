"""The record of who wrote what, from real keys, a real clipboard and reloads."""

from itertools import groupby

import pytest
from lab import BRIEF, VIEWPORT, chromium, take_part
from playwright.sync_api import expect
from scripted import DRAFT
from serving import Server

from widgets.test_widgets_browser import button, editor, region, saved, type_at

pytestmark = pytest.mark.browser


def origins(state):
    """The current text in runs, each with how it came there, by playing the bursts back."""
    marks = {}
    for event in state.events:
        if (wrote := event.body).kind != "file_edit":
            continue
        slots = list(marks[wrote.typing.start]) if event.actor == "person" else ["draft"] * len(wrote.text)
        for burst in wrote.typing.bursts if wrote.typing else ():
            slots[burst.at : burst.at + burst.removed] = [burst.how] * burst.added
        marks[wrote.id] = slots
    runs = groupby(zip(marks[state.head().id], state.head().text, strict=True), key=lambda pair: pair[0])
    return [(how, "".join(letter for _, letter in run)) for how, run in runs]


def test_each_character_can_be_traced_across_an_outage_and_a_reload(make_study):
    study = make_study(BRIEF | {"study.arms": "baseline"})
    session = study.session("p01")
    session.trigger()
    with chromium() as browser, Server(study) as server:
        page = browser.new_page(viewport=VIEWPORT, permissions=["clipboard-read", "clipboard-write"])
        take_part(page, server)

        def paste():
            editor(page).press("ControlOrMeta+End")
            page.keyboard.press("ControlOrMeta+v")

        type_at(page, "ControlOrMeta+Home", "🐝 Wildd")
        page.keyboard.press("Backspace")
        page.keyboard.type(" ")
        page.evaluate("navigator.clipboard.writeText(' From elsewhere.')")
        paste()
        saved(page)
        region(page, "Instruction").focus()
        region(page, "Instruction").get_by_text("Describe").select_text()
        page.keyboard.press("ControlOrMeta+c")
        paste()
        saved(page)

        server.stop()
        editor(page).press("ControlOrMeta+Home")
        for key in ["ArrowRight"] * len("🐝 Wild ") + ["Shift+ArrowRight"] * len("Bees") + ["ControlOrMeta+x"]:
            page.keyboard.press(key)
        paste()
        page.keyboard.type(" hum")
        page.goto("about:blank")
        page.wait_for_timeout(1100)  # the shortest absence that is logged
        server.start()
        page.goto(server.link("p01"))
        expect(editor(page)).to_contain_text("Bees hum")
        saved(page)
        assert origins(session.state) == [
            ("typed", "🐝 Wild "),
            ("draft", DRAFT.removeprefix("Bees")),
            ("pasted", " From elsewhere."),
            ("task", session.task.instruction),
            ("moved", "Bees"),
            ("typed", " hum"),
        ]
        button(page, "Finish and go on").click()
        button(page, "Yes, finish").click()
        expect(region(page, "Task")).to_contain_text("summer")
    [absence] = [event.body for event in session.state.events if event.body.kind == "away"]
    assert absence.seconds >= 1
