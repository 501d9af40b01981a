"""From the link to the completion code on a phone: by touch, in two browsers, and in Arabic."""

import json
import re

import pytest
from lab import BRIEF
from phones import HEIGHT, chromium_phone, firefox_phone
from sample_figures import MINIFIED, agent_writes
from scripted import DRAFT, PLAN
from serving import Server

import tahi_nb as tahi
from tahi_nb.inputs.translations import load_catalogue

pytestmark = pytest.mark.browser
ARABIC = "النحل يطير."
EDITOR = "document.querySelector('.cm-content')"
WORDS = """[document.title, document.body.innerText, ...[...document.querySelectorAll("[aria-label], [placeholder]")]
    .flatMap((each) => [each.getAttribute("aria-label"), each.getAttribute("placeholder")])].join(" ")"""


def named(name, among="button"):
    return f"""[...document.querySelectorAll({json.dumps(among)})].find((each) => each.ariaDisabled !== "true"
        && (each.getAttribute("aria-label") ?? each.textContent.trim()) === {json.dumps(name)})"""


def shows(text):
    return f"document.body.innerText.includes({json.dumps(text)})"


def runs_from_the_right(selector):
    """Whether the first Arabic letter in an element stands at its right edge."""
    return f"""(() => {{
        const block = document.querySelector({json.dumps(selector)});
        if (!block?.textContent.includes({json.dumps(ARABIC)})) return false;
        const [walker, range] = [document.createTreeWalker(block, NodeFilter.SHOW_TEXT), document.createRange()];
        while (walker.nextNode() && !walker.currentNode.data.includes({json.dumps(ARABIC)}));
        const at = walker.currentNode.data.indexOf({json.dumps(ARABIC)});
        range.setStart(walker.currentNode, at), range.setEnd(walker.currentNode, at + 1);
        return block.getBoundingClientRect().right - range.getBoundingClientRect().right < 30;
    }})()"""


@pytest.mark.parametrize(
    ("browser", "language"), [(chromium_phone, "en"), (chromium_phone, "ar"), (firefox_phone, "ar")]
)
def test_a_person_on_a_phone_gets_from_the_link_to_the_code(make_study, tmp_path, browser, language):
    texts = {"works": "Describe bees. " * 150, "fails": "Describe ants. [fail]", "slow": "Describe wasps. [slow]"}
    tasks = [tahi.Task(id=key, title="Insects", instruction=text) for key, text in texts.items()]
    settings = {"study.arms": "context", "arm.context.show_memory": "yes", "serve.at_end": "closing"}
    study = make_study(settings | {"study.language": language, "serve.comparisons": 0}, tasks)
    say, faults, words = load_catalogue(language).say, [], []

    def press(name, page=None):
        """Tap a button, after looking over the `page` that it is on."""
        if page:
            phone.wait(f"!!{named(say(name))}")
            faults.extend(phone.faults(f"{language} {page}"))
            words.append(phone.evaluate(WORDS))
        phone.tap(named(say(name)))

    with browser(tmp_path) as phone, Server(study) as server:
        phone.goto(server.link("p01"))
        press("I agree to take part", "consent")
        direction = {"en": "ltr", "ar": "rtl"}[language]
        assert phone.evaluate("[document.documentElement.lang, document.dir]") == [language, direction]
        phone.wait(shows(say("How it works")))
        press("Go on", "tour")
        phone.write(named(say("Your guidelines"), "textarea"), ARABIC)
        assert phone.evaluate("document.activeElement.matches(':dir(rtl)')")
        press("Go on", "guidelines")

        start = named(say("Start the agent"))
        assert phone.wait(f"{start}?.getBoundingClientRect().bottom") <= HEIGHT
        press("Start the agent", "task")
        phone.wait(f"!!{named(say('Finish and go on'))}")
        assert phone.evaluate(f"{EDITOR}.textContent") == DRAFT
        assert phone.evaluate("document.activeElement.matches('.tahi-deliverable')")
        assert 0 < phone.evaluate(f"{EDITOR}.getBoundingClientRect().top") < HEIGHT - 100
        session = study.session("p01")
        phone.tap("document.querySelector('.tahi-stars button')")
        phone.write(named(say("Add something to remember"), "textarea"), "Bees")
        phone.tap("document.querySelector('.tahi-memory .tahi-adder button')")
        phone.wait("!!document.querySelector('.tahi-memory .tahi-criterion')")
        assert [line.text for line in session.agent.context.memory] == ["Bees"]

        session.add_criterion("At most 5 words.")
        session.edit(f"{DRAFT}\n\n{ARABIC}")
        phone.wait(shows(ARABIC))
        phone.wait(runs_from_the_right(".cm-content"))
        assert phone.evaluate("document.querySelector('.cm-line').matches(':dir(ltr)')")
        phone.evaluate("document.querySelectorAll('.tahi-folds details').forEach((each) => { each.open = true })")
        press("Preview", "draft")
        assert phone.wait(runs_from_the_right(".tahi-page .tahi-markdown"))
        press("Changes")
        phone.wait("!!document.querySelector('.tahi-diff ins')")
        assert phone.evaluate(runs_from_the_right(".tahi-diff"))

        session.add_step("List the sources", file="sources.md")
        session.edit("A list.", "sources.md")
        phone.wait(f"!!{named(say('File'), 'select')}")
        phone.evaluate(f"""(({{ 0: list }}) => (list.value = "sources.md", list.dispatchEvent(new Event("change"))))(
            [{named(say("File"), "select")}])""")
        assert re.search(
            r"sources\.md.*text\.md", phone.wait("document.querySelector('.tahi-deliverable .tahi-notice')?.innerText")
        )
        press("Show it", "changes")
        press("Finish and go on")
        assert "text.md" in phone.wait("document.querySelector('[role=alertdialog]')?.innerText")
        press("Yes, finish", "finish")

        press("Start the agent")
        phone.wait("!!document.querySelector('.tahi-thread [role=alert]')")
        press("Write it myself", "failure")
        phone.write(EDITOR, "Ants march.")
        press("Finish and go on")
        press("Yes, finish")

        press("Start the agent")
        press("Skip this task")
        press("Yes, skip")
        for form in range(2):
            phone.wait("!!document.querySelector('.tahi-questions')")
            asked = phone.evaluate("document.querySelector('h1').textContent")
            phone.touch(phone.centre("document.querySelector('.tahi-ask :is(label:has([type=radio]), [type=range])')"))
            press("Go on", f"questions {form}")
            phone.tap("document.querySelector('[role=alertdialog] .tahi-primary')")
            phone.wait(f"document.querySelector('h1')?.textContent !== {json.dumps(asked)}")
        press("Show my completion code", "debrief")
        phone.wait(shows(code := study.links.completion_code("p01")))
        faults.extend(phone.faults(f"{language} code"))
        words.append(phone.evaluate(WORDS))

    assert faults == []
    rows = study.sessions()
    assert rows.final.fillna("").tolist() == [f"{DRAFT}\n\n{ARABIC}", "Ants march.", ""]
    assert rows.first_draft.notna().tolist() == [True, False, False]
    assert (rows.alone.tolist(), rows.skipped.tolist()) == ([False, True, False], [False, False, True])
    assert session.state.turns[0].stars == 1
    if language == "ar":
        given = f"{texts} {DRAFT} {PLAN} {code} Insects At most words List the sources A list"
        assert set(re.findall("[A-Za-z]{2,}", " ".join(words))) - set(re.findall("[A-Za-z]+", given)) == set()


def test_a_figure_is_edited_by_touch(make_study):
    study = make_study(BRIEF | {"study.arms": "baseline"})
    session = study.session("p01")
    agent_writes(session, MINIFIED, "rain.svg")

    def middle_of(selector):
        phone.wait("!!document.querySelector('.tahi-body[aria-busy=false] .tahi-overlay')")
        phone.centre("document.querySelector('.tahi-overlay')")
        box = phone.page.frame_locator(".tahi-stage iframe").locator(selector).first.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def swipe(x, y, dx, dy):
        phone.touch(*[(x + dx * step / 4, y + dy * step / 4) for step in range(5)], (x + dx, y + dy))

    with chromium_phone() as phone, Server(study) as server:
        phone.goto(server.link("p01"))
        phone.tap(named("I agree to take part"))
        x, y = middle_of(".legend")
        top = phone.evaluate("document.querySelector('.tahi-bench').scrollTop")
        swipe(x, y, 0, 60)  # nothing is selected, so the page scrolls
        phone.wait(f"document.querySelector('.tahi-bench').scrollTop < {top}")
        assert len(session.state.versions) == 1

        phone.touch(middle_of(".legend"))
        phone.wait("!!document.querySelector('.tahi-selected')")
        assert phone.faults("figure") == []
        swipe(*middle_of(".legend"), -60, -50)
        phone.wait(shows("Legend moved"))
        phone.touch(middle_of(".title"))
        phone.tap(named("Retype"))
        phone.wait("document.activeElement.matches('textarea')")
        phone.type("Wet")
        phone.tap(named("Change text"))
        phone.wait(shows("to “Wet”"))
        phone.tap(named("Compare"))
        phone.wait("!!document.querySelector('.tahi-sides')")
        assert phone.faults("figures compared") == []
    assert ">Wet<" in session.draft
