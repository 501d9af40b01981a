"""The widgets in a real JupyterLab and on a served page, used as a participant or researcher would."""

import re

import pytest
from lab import BRIEF, VIEWPORT, chromium, jupyterlab, restart_kernel, run_all, take_part, watched_page
from playwright.sync_api import expect
from scripted import DRAFT
from serving import Server
from workspace.test_blinding import piloted

import tahi_nb as tahi
from tahi_nb.core import events as ev
from tahi_nb.core.context import GuardResult, Trial
from tahi_nb.workspace.study_folder import Workspace

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)

EDITORS = "from tahi_nb.widgets.editors import *\nfrom tahi_nb.widgets.agent_widgets import *"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with jupyterlab(tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched, launched.new_context(viewport=VIEWPORT) as context:
        context.set_default_timeout(60_000)
        yield context


@pytest.fixture
def show(lab, page, tmp_path):
    """Open a notebook in which `study` and p01's session `s` are defined, with these further cells."""

    def open_notebook(study, *cells):
        start = (
            f"import tahi_nb as tahi\n{EDITORS}\nstudy = tahi.Study({str(study.folder)!r})\ns = study.session('p01')"
        )
        lab.open(page, tmp_path.name, start, *cells)

    return open_notebook


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def box(within, name):
    return within.get_by_role("textbox", name=name, exact=True)


def item(within, name):
    return within.get_by_role("listitem", name=name, exact=True)


def enter(within, name, text):
    box(within, name).fill(text)
    box(within, name).press("Enter")


def editor(page):
    return box(page, "Text of text.md")


def type_at(page, key, text):
    editor(page).press(key)
    page.keyboard.type(text)


def saved(within):
    expect(within.get_by_label("Save state")).to_have_text("Saved")


def test_a_session_through_all_four_editors_survives_a_reload_and_a_restart(make_study, page, show):
    study = make_study(
        {"worker.mode": "process", "worker.idle_seconds": 10, "study.arms": "context", "study.sessions": 2}
    )
    session = study.session("p01")
    show(study, "s")
    plan, deliverable, messages, rubric = (region(page, name) for name in ("Plan", "Deliverable", "Messages", "Rubric"))
    expect(region(page, "Task")).to_contain_text("bees in spring")
    assert session.state.turns == []
    button(page, "Start the agent").click()
    expect(editor(page)).to_have_text(DRAFT)
    button(messages, "2 stars").click()

    button(item(plan, "Step 1"), "Edit step").click()
    enter(plan, "Description", "Write three sentences")
    enter(plan, "Add a step", "Gather facts")
    button(item(plan, "Step 2"), "Move up").press("Enter")
    expect(item(plan, "Step 1")).to_contain_text("Gather facts")
    expect(button(item(plan, "Step 1"), "Move up")).to_be_focused()
    button(item(plan, "Step 2"), "Nest under the step above").click()
    expect(item(plan, "Step 1.1")).to_contain_text("Write three sentences")

    enter(rubric, "Add a criterion", "At most 5 words.")
    short = item(rubric, "At most 5 words.")
    expect(short.locator(".tahi-verdict")).to_have_text("Fail")
    short.get_by_text("How it was read").click()
    button(short, "That is not what I meant").click()
    enter(short, "What you meant", "At most 50 words.")
    expect(short.locator(".tahi-verdict")).to_have_text("Pass")
    expect(item(rubric, "Is clear.").locator(".tahi-verdict")).to_have_text("Unsure")
    button(item(rubric, "Is clear."), "Mark as failed").click()
    expect(item(rubric, "Is clear.")).to_contain_text("Your verdict")

    type_at(page, "ControlOrMeta+Home", "Wild ")
    page.keyboard.press("Shift+Home")
    button(deliverable, "Comment on selection").click()
    enter(deliverable, "Comment", "Keep this word here.")
    expect(messages.get_by_text(re.compile(r"\d+ changes to send"))).to_be_visible()
    enter(messages, "Message to the agent", "Never use exclamation marks.")
    expect(editor(page)).to_have_text(f"Wild {DRAFT} They also dance.")
    button(messages, "Skip").click()

    evolved = rubric.get_by_role("listitem").filter(has_text="Just added").filter(has_text="exclamation")
    button(evolved, "Refuse").click()
    expect(evolved).to_have_count(0)
    deliverable.get_by_role("tab", name="Changes").click()
    expect(region(page, "Difference").locator("[data-actor=agent] ins")).to_have_text(" They also dance.")
    button(deliverable, "Reject: They also dance.").click()
    deliverable.get_by_role("tab", name="Edit").click()
    expect(editor(page)).to_have_text(f"Wild {DRAFT}")
    saved(page)

    def everything_is_there(text):
        expect(editor(page)).to_have_text(text)
        expect(item(plan, "Step 1.1")).to_contain_text("Write three sentences")
        expect(short.locator(".tahi-verdict")).to_have_text("Pass")
        expect(messages.get_by_role("log")).to_contain_text("Keep this word here.")
        expect(messages.get_by_role("log")).to_contain_text("Never use exclamation marks.")
        expect(box(messages, "Message to the agent")).to_have_value("Half a thou")
        saved(page)
        assert session.draft == text

    page.evaluate("() => jupyterapp.shell.currentWidget.context.save()")
    box(messages, "Message to the agent").fill("Half a thou")
    type_at(page, "ControlOrMeta+End", " Reloaded.")
    page.reload()
    everything_is_there(f"Wild {DRAFT} Reloaded.")

    restart_kernel(page)
    type_at(page, "ControlOrMeta+End", " Restarted.")
    enter(rubric, "Add a criterion", "Mentions June.")
    expect(page.get_by_label("Save state")).to_have_text("Not saved")
    assert "Restarted" not in session.draft
    page.reload()
    run_all(page)
    everything_is_there(f"Wild {DRAFT} Reloaded. Restarted.")
    assert [criterion.text for criterion in session.rubric].count("Mentions June.") == 1
    assert [(turn.stars, turn.rated) for turn in session.state.turns] == [(2, True), (None, True)]

    button(page, "Finish and go on").click()
    expect(page.get_by_role("alertdialog")).to_contain_text("has not been sent")
    button(page, "Yes, finish").click()
    expect(region(page, "Task")).to_contain_text("bees in summer")
    last = study.session("p01")
    button(page, "Start the agent").click()
    expect(button(messages, "5 stars")).to_be_visible()
    button(page, "Finish").click()
    button(page, "Yes, finish").click()
    expect(page.get_by_role("heading", name="That was the last task")).to_be_focused()
    button(page, "5 stars").click()
    saved(page)
    assert (session.state.finished, last.state.finished, last.state.turns[-1].stars) == (True, True, 5)


def test_a_visit_in_a_notebook_holds_a_turn_back_and_asks_for_its_rating(make_study, page, show):
    brief = {"serve.guidelines": "no", "serve.after_arm": "", "serve.at_end": "", "study.sessions": 1}
    study = make_study(brief | {"study.arms": "baseline", "serve.same_screens": "yes"})
    piloted(study, "baseline", [3600, 3600])
    session = study.session("p01")
    session.edit("Bees fly.", "text.md")
    show(study, "study.visit('p01')")
    button(page, "I agree to take part").click()
    button(page, "Send to agent").click()
    expect(page.get_by_text("You can edit again when the agent has finished")).to_be_visible()
    type_at(page, "ControlOrMeta+End", "x")
    expect(editor(page)).to_have_text("Bees fly.")

    button(page, "Stop").click()
    expect(button(page, "4 stars")).to_be_visible()
    button(page, "Finish").click()
    button(page.get_by_role("alertdialog"), "4 stars").click()
    button(page, "Yes, finish").click()
    button(page, "Show my completion code").click()
    expect(page.get_by_label("Completion code")).to_have_text(study.links.completion_code("p01"))
    assert [turn.stars for turn in session.state.turns] == [4]


def test_each_editor_works_alone_and_loses_no_typing(make_study, page, show):
    study = make_study({"study.arms": "baseline"})
    session = study.session("p01")
    session.trigger()
    show(study, "PlanEditor(s)", "DeliverableEditor(s)", "MessageEditor(s)", "RubricEditor(s)")
    plan, deliverable, messages, rubric = (
        page.locator(f".tahi[data-screen={name}]") for name in ("plan", "deliverable", "messages", "rubric")
    )
    enter(plan, "Add a step", "Spare step")
    button(item(plan, "Step 2"), "Delete step").click()
    expect(item(plan, "Step 2")).to_have_count(0)
    button(item(rubric, "Is clear."), "Reword").click()
    enter(rubric, "Criterion", "No exclamation marks.")
    expect(item(rubric, "No exclamation marks.").locator(".tahi-verdict")).to_have_text("Fail")

    # Undo belongs to the editor, not to the notebook.
    type_at(page, "ControlOrMeta+End", "oops")
    page.keyboard.press("ControlOrMeta+z")
    expect(editor(page)).to_have_text(DRAFT)

    # With the page's clock stopped no autosave falls due, so another writer gets in first.
    def type_while_another_writes(key, typed, theirs):
        saved(deliverable)
        page.evaluate("() => { const [real, now] = [Date.now, Date.now()]; Date.now = () => now; window.real = real; }")
        type_at(page, key, typed)
        session.edit(theirs)
        page.evaluate("() => { Date.now = window.real; }")

    july = DRAFT.replace("June", "July")
    type_while_another_writes("ControlOrMeta+Home", "Wild ", july)
    expect(editor(page)).to_have_text(f"Wild {july}")
    type_while_another_writes("ControlOrMeta+a", "Mine.", "Theirs.")
    expect(deliverable.get_by_role("alert")).to_contain_text("Both versions are kept")
    expect(editor(page)).to_have_text("Mine.")
    button(deliverable, "Keep mine").click()
    saved(deliverable)
    assert [version.text for version in session.state.versions[-3:]] == ["Theirs.", "Mine.", "Mine."]
    assert session.draft == "Mine."

    button(item(plan, "Step 1"), "Run this step").click()
    expect(editor(page)).to_have_text("Mine. They also dance.")
    deliverable.get_by_role("tab", name="Edit").press("End")
    button(deliverable, "Accept: They also dance.").click()
    expect(region(page, "Difference")).to_have_text("Mine. They also dance.")
    deliverable.get_by_label("From version").select_option(index=0)
    expect(region(page, "Difference").locator("del").first).to_contain_text("Bees")

    expect(button(messages, "Send to agent")).to_be_visible()
    enter(messages, "Message to the agent", "x" * 100_001)
    expect(messages.get_by_role("alert")).to_contain_text("100,000 characters")
    expect(box(messages, "Your text, not saved")).to_have_value("x" * 100_001)
    assert len(session.state.turns) == 2
    box(messages, "Your text, not saved").fill("Take your time [slow]")
    button(messages, "Try again").click()
    button(messages, "Send to agent").click()
    expect(messages.locator(".tahi-stream")).to_contain_text("And more.")
    button(messages, "Stop").click()
    expect(messages).to_contain_text("You stopped the agent.")
    assert session.draft == "Mine. They also dance."

    clash = ev.Wrote(file="text.md", text="Bees dance, and they sting.", kept_beside=True)
    Workspace(study.folder).record(session.state, "agent", clash)
    button(deliverable, "Compare").click()
    button(deliverable, f"Use version {len(session.state.versions)}").click()
    saved(deliverable)
    assert session.draft == clash.text

    button(plan, "Regenerate").click()
    button(plan, "Replace").click()
    expect(item(plan, "Step 1")).to_contain_text("To do")
    assert session.state.turns[-1].replan


@pytest.fixture
def served(make_study, browser):
    """A study that shows memory, its server, and a tab."""
    study = make_study(BRIEF | {"study.arms": "context", "arm.context.show_memory": "yes"})
    with Server(study) as server, watched_page(browser) as page:
        yield study, server, page


def test_unsent_text_outlives_another_tab_and_a_deletion_can_be_undone(browser, served):
    study, server, page = served
    session = study.session("p01")
    session.trigger()
    hive = "🐝 Young workers nurse. Older workers build. The oldest workers"
    session.edit(hive)
    for text in ("At most 50 words.", "At most 60 words.", "At most 70 words."):
        session.add_criterion(text)
        session.agent.remember(text.replace("At most", "Likes"))
    for text in ("Gather facts", "Check them"):
        session.add_step(text)
    take_part(page, server)

    def fill_boxes(tab, whose):
        editor(tab).press("ControlOrMeta+End")
        for _ in "workers":
            tab.keyboard.press("Shift+ArrowLeft")
        button(tab, "Comment on selection").click()
        for name in boxes:
            box(tab, name).fill(f"{name} from {whose}")

    boxes = ("Comment", "Add a criterion", "Add a step", "Message to the agent")
    with browser.new_page() as other:
        other.goto(server.link("p01"))
        expect(editor(other)).to_have_text(hive)
        fill_boxes(page, "tab 1")
        fill_boxes(other, "tab 2")
        for name in boxes[:-1]:
            box(other, name).press("Enter")
        expect(other.locator(".tahi-commented")).to_have_text("workers")
        assert other.locator(".tahi-commented").evaluate("mark => mark.previousSibling.data").endswith("oldest ")
        expect(region(other, "Messages").get_by_role("log")).to_contain_text("3 of 3")
        box(other, boxes[-1]).press("Enter")
        expect(editor(other)).to_contain_text("They also dance.")
    assert session.state.comments[0].start == hive.rindex("workers")
    page.reload()
    for name in boxes:
        expect(box(page, name)).to_have_value(f"{name} from tab 1")

    for panel, first, label in (
        ("Rubric", "At most 50 words.", "Remove"),
        ("Plan", "Step 2", "Delete step"),
        ("Memory", "Likes 50 words.", "Remove"),
    ):
        rows = region(page, panel).locator(".tahi-item:not(.tahi-waiting)")
        expect(button(region(page, "Messages"), "5 stars")).to_be_visible()
        before = rows.locator(".tahi-criterion, .tahi-step").all_inner_texts()
        button(item(region(page, panel), first), label).click()
        expect(rows).to_have_count(len(before) - 1)
        page.mouse.down(click_count=2)  # the second half of a double click, on what has moved up
        page.mouse.up(click_count=2)
        saved(page)
        expect(rows).to_have_count(len(before) - 1)
        button(region(page, panel), "Undo").click()
        expect(rows.locator(".tahi-criterion, .tahi-step")).to_have_text(before, use_inner_text=True)

    judged = item(region(page, "Rubric"), "At most 50 words.")
    for verdict in ("Fail", "Pass"):
        button(judged, "Mark as failed").click()
        expect(judged.locator(".tahi-verdict")).to_have_text(verdict)
    assert session.state.labels == {}

    page.get_by_role("tab", name="Changes").click()
    button(page, "Accept: They also dance.").click()
    saved(page)
    [accepted] = [event.body for event in session.state.events if event.body.kind == "accept"]
    assert accepted.changes == ((len(session.state.version(accepted.base).text), "", " They also dance."),)
    page.evaluate("() => localStorage.clear()")
    for tab in ("Edit", "Changes"):
        page.get_by_role("tab", name=tab).click()
    expect(region(page, "Difference")).to_have_text(session.draft)


def test_markup_in_texts_stays_inert(make_study, lab, page, show):
    pixel = f"{lab.url}pixel.png"
    markup = f'<img src="{pixel}" onerror="window.ran=1"><script>window.ran=1</script> ![a]({pixel}) $x$'
    text = f"**Bold** [b](javascript:window.ran=1) {markup}"
    study = make_study(tasks=[tahi.Task(id="t", title=markup, instruction=markup)])
    session = study.session("p01")
    session.add_step(markup, file="text.md")
    session.edit("Plain.")
    session.edit(text)
    session.comment("Bold", markup)
    session.say(markup)
    session.add_criterion(markup)
    session.agent.remember(markup)
    Workspace(study.folder).record(session.state, "agent", ev.Said(text=text))
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    show(study, "s", "ContextEditor(s)")

    for name in ("Task", "Plan", "Rubric", "Messages", "Memory"):
        expect(region(page, name)).to_contain_text(markup)
    for tab in ("Edit", "Changes", "Preview"):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("tabpanel", name=tab)).to_contain_text("<script>window.ran=1</script>")
        expect(page.locator(".tahi :is(img[src], script, iframe, [onerror], [href^=javascript])")).to_have_count(0)
    expect(region(page, "Rendered text").locator("strong")).to_have_text("Bold")
    assert page.evaluate("window.ran") is None
    assert pixel not in requested


def test_an_agent_can_be_read_edited_and_rolled_back(make_study, page, show):
    study = make_study({"study.arms": "context"})
    session = study.session("p01")
    session.trigger()
    session.say("Never use exclamation marks.")
    session.edit(DRAFT.replace("!", "."))
    session.finish()
    agent = session.agent
    trial = Trial(
        session=session.id, instruction="Describe bees.", accepted="Bees fly.", before="Old.", after="zzz zzz"
    )
    guard = GuardResult(
        passed=False, reasons=("It repeats itself.",), measures={"content": (0.8, 0.1)}, trials=(trial,)
    )
    refused = ev.Updated(version=2, by="weights", status="refused", losses=(0.9, 0.5, 0.25), guard=guard)
    Workspace(study.folder).log.append(ev.Event(participant="p01", arm="context", actor="adaptation", body=refused))
    show(study, "ContextEditor(s)", "AgentVersions(s.agent)")

    details = region(page, "Details")
    for text in ("It repeats itself.", "From 0.9 to 0.25 in 3 steps", "Guard: refused", "Old.", "zzz zzz", "Bees fly."):
        expect(details).to_contain_text(text)
    expect(button(page, "Roll back to version 2")).to_be_disabled()

    memory, skills = region(page, "Memory"), region(page, "Skills")
    learnt = memory.get_by_role("listitem", name="exclamation").first
    learnt.get_by_text("Evidence").click()
    expect(learnt.get_by_role("listitem").first).to_be_visible()
    enter(memory, "Add something to remember", "Likes lists.")
    button(item(memory, "Likes lists."), "Edit").click()
    enter(memory, "Memory line", "Likes tables.")
    button(item(memory, "Likes tables."), "Pin").click()
    button(skills, "Add a skill").click()
    box(skills, "Steps, one a line").fill("Read it.\nCut it.")
    enter(skills, "Name", "Shorten")
    expect(item(skills, "Shorten")).to_contain_text("Cut it.")
    assert [line.pinned for line in agent.context.memory if line.text == "Likes tables."] == [True]
    with page.expect_download() as download:
        button(page, "Download as Markdown").click()
    assert download.value.path().read_text(encoding="utf-8") == agent.export_markdown()
    button(item(skills, "Shorten"), "Remove").click()
    expect(item(skills, "Shorten")).to_have_count(0)

    page.get_by_role("button", name=re.compile("^Version 0")).click()
    button(page, "Roll back to version 0").click()
    button(page, "Roll back").click()
    expect(memory).to_contain_text("Nothing yet")
    assert agent.version == 0
    version = len(agent.updates) + 1
    button(page, "Adapt now").click()
    expect(page.get_by_role("button", name=re.compile(f"^Version {version} "))).to_be_visible()


@pytest.mark.model
def test_a_real_model_goes_from_a_draft_to_a_trained_adapter(make_study, page, show):
    from safetensors.numpy import load_file

    settings = {
        "agent.model": "HuggingFaceTB/SmolLM2-135M-Instruct",
        "agent.max_new_tokens": 24,
        "study.arms": "weight",
        "weights.guard_tasks": 0,  # whether the guard lets one session's adapter through is not the question here
        "worker.mode": "process",
        "worker.idle_seconds": 15,
    }
    tasks = [tahi.Task(id=topic, instruction=f"Write one sentence about {topic}.") for topic in ("bees", "ants")]
    study = make_study(settings, tasks)
    session = study.session("p01")
    show(study, "s", "AgentVersions(s.agent)")
    button(page, "Start the agent").click()
    expect(button(page, "3 stars")).to_be_visible(timeout=400_000)
    assert "bee" in session.draft.lower()
    page.get_by_role("textbox", name="Text of").fill("In short: bees carry pollen.")
    button(page, "Finish and go on").click()
    button(page, "Yes, finish").click()
    expect(region(page, "Task")).to_contain_text("ants")
    button(page, "3 stars").click()
    expect(page.get_by_role("img", name="Training loss")).to_be_visible(timeout=400_000)

    assert (session.draft, session.state.turns[-1].stars) == ("In short: bees carry pollen.", 3)
    weights = load_file(session.agent.adapter / "adapter_model.safetensors")
    assert any(abs(values).max() > 0 for name, values in weights.items() if "lora_B" in name)
