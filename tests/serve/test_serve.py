"""`tahi serve` with a real browser, used as participants would."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from lab import VIEWPORT, chromium
from playwright.sync_api import expect
from scripted import DRAFT
from servers import free_port
from serving import Server, ServerCommand

import tahi_nb as tahi

pytestmark = [pytest.mark.browser, pytest.mark.timeout(1800)]
expect.set_options(timeout=90_000)

ROOT = Path(__file__).resolve().parents[2]
AXE = ROOT / "frontend" / "node_modules" / "axe-core" / "axe.min.js"
TASKS = [
    tahi.Task(id="spring", instruction="Describe the life of bees in spring."),
    tahi.Task(id="winter", instruction="Describe the life of bees in winter.", split="held-out"),
]
BRIEF = {"serve.tour": "no", "serve.guidelines": "no", "serve.after_arm": "", "serve.at_end": ""}
# A worker of its own, as in a real study.
WORKER = {"worker.mode": "process", "worker.idle_seconds": 20}


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def person(browser):
    """Make a browser of its own for one more person. None may ask for anything beyond this machine."""
    contexts, strays = [], []

    def make(**options):
        contexts.append(context := browser.new_context(viewport=VIEWPORT, **options))
        context.set_default_timeout(90_000)
        context.on("request", lambda request: "//127.0.0.1:" in request.url or strays.append(request.url))
        context.on("weberror", lambda fault: strays.append(fault.error))
        return context

    yield make
    for context in contexts:
        context.close()
    assert strays == []


def opened(context, link):
    page = context.new_page()
    page.goto(link, wait_until="commit")
    return page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def box(page, name):
    return page.get_by_role("textbox", name=name, exact=True)


def editor(page):
    return box(page, "Text of text.md")


def heading(page, text):
    expect(page.get_by_role("heading", level=1)).to_contain_text(text)


def saved(page):
    expect(page.get_by_label("Save state")).to_have_text("Saved")


def until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def scan():
    """Run axe on a page. Its serious and critical findings fail the test at its end, all together."""
    findings = {}
    yield lambda page, name: findings.update({name: serious(page, name)})
    assert {name: found for name, found in findings.items() if found} == {}


def serious(page, name):
    if folder := os.environ.get("TAHI_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))
    if not page.evaluate("() => 'axe' in window"):
        page.evaluate(AXE.read_text(encoding="utf-8"))
    found = page.evaluate("() => axe.run(document, {resultTypes: ['violations']}).then((r) => r.violations)")
    return [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")]


def tab_to(page, target):
    """Reach a control with the Tab key alone."""
    expect(target).to_be_enabled()
    for _ in range(80):
        if target.evaluate("(element) => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"The keyboard does not reach {target}")


def key_in(page, name):
    tab_to(page, button(page, name))
    page.keyboard.press("Enter")


def pick(page, question, answer):
    group = page.get_by_role("radiogroup", name=question).or_(page.get_by_role("group", name=question))
    group.get_by_role("radio", name=answer, exact=True).check()


def test_two_people_go_from_link_to_code_through_a_closed_tab_and_a_killed_server(make_study, person, scan, tmp_path):
    settings = {"study.arms": "enforce", "serve.at_end": "closing", "serve.comparisons": 1}
    settings |= {"serve.compare_with_others": "yes"}
    study = make_study(WORKER | settings, TASKS)
    with ServerCommand(study.folder) as server:
        links = study.links.invite(2)
        first, second = person(), person(color_scheme="dark")
        one, two = opened(first, links["p01"]), opened(second, links["p02"])

        # The first uses a mouse. The second uses the keyboard alone, from here to the end.
        heading(one, "Before you start")
        scan(one, "consent")
        assert study.participants == {}
        button(one, "I agree to take part").click()
        key_in(two, "I agree to take part")
        heading(two, "How it works")
        scan(two, "tour")
        button(one, "Go on").click()
        key_in(two, "Go on")
        box(one, "Your guidelines").fill("Be brief.")
        scan(one, "guidelines")
        button(one, "Go on").click()
        tab_to(two, box(two, "Your guidelines"))
        two.keyboard.type("Be kind.")
        key_in(two, "Go on")
        button(one, "Start the agent").click()
        key_in(two, "Start the agent")
        for page in (one, two):
            expect(editor(page)).to_have_text(DRAFT)
            expect(button(page, "4 stars")).to_be_visible()
        scan(one, "task")
        scan(two, "task-dark")

        box(one, "Message to the agent").fill("Could you also")
        editor(one).press("Control+End")
        one.keyboard.type(" In the cold they")
        one.close()
        server.kill()
        tab_to(two, editor(two))
        two.keyboard.press("Control+End")
        two.keyboard.type(" Each queen lays")
        expect(two.get_by_role("alert")).to_contain_text("No connection")
        scan(two, "offline")
        assert study.session("p02").draft == DRAFT
        server.start()
        one = opened(first, links["p01"])
        for page, name, typed in ((one, "p01", " In the cold they"), (two, "p02", " Each queen lays")):
            expect(editor(page)).to_have_text(DRAFT + typed)
            saved(page)
            assert study.session(name).draft == DRAFT + typed
        expect(box(one, "Message to the agent")).to_have_value("Could you also")

        box(one, "Message to the agent").fill("")
        box(one, "Add a criterion").fill("No exclamation marks.")
        box(one, "Add a criterion").press("Enter")
        button(one, "Finish").click()
        button(one, "Yes, finish").click()
        heading(one, "About the tasks you just did")
        button(one, "3 stars").click()
        for index, value in enumerate((70, 5, 40, 25, 60, 10)):
            one.get_by_role("slider").nth(index).fill(str(value))
        scan(one, "tlx")
        button(one, "Go on").click()
        pick(one, "I felt in control", "6")
        box(one, "Is there anything else that you would like to tell us?").fill("Half a thou")
        saved(one)
        one.close()
        one = opened(person(), links["p01"])  # on another device
        expect(box(one, "Is there anything else that you would like to tell us?")).to_have_value("Half a thou")
        scan(one, "closing")
        button(one, "Go on").click()
        button(one, "Go on anyway").click()
        heading(one, "Which do you prefer?")
        own = one.get_by_role("region", name=re.compile("^Draft")).filter(has_not_text="!")
        pick(one, "most like", own.get_attribute("aria-label"))
        scan(one, "comparison")
        button(one, "Go on").click()
        heading(one, "What this study is about")
        scan(one, "debrief")
        button(one, "Show my completion code").click()

        tab_to(two, box(two, "Message to the agent"))
        two.keyboard.type("Say more.\n")
        expect(editor(two)).to_contain_text("They also dance.")
        key_in(two, "4 stars")
        key_in(two, "Finish")
        key_in(two, "Yes, finish")
        for title, role in (("About the tasks you just did", "slider"), ("A few last questions", "radio")):
            heading(two, title)
            tab_to(two, two.get_by_role(role).first)
            two.keyboard.press("ArrowRight")
            key_in(two, "Go on")
            key_in(two, "Go on anyway")
        heading(two, "Which do you prefer?")
        tab_to(two, two.get_by_role("radio").first)
        two.keyboard.press("Space")
        key_in(two, "Go on")
        key_in(two, "Show my completion code")

        codes = [page.get_by_label("Completion code").inner_text() for page in (one, two)]
        scan(two, "done")
        assert codes == list(study.links.table()["completion_code"])
        assert len(set(codes)) == 2
        loaded = {part.path for part in server.process.memory_maps()}
        assert loaded
        assert [path for path in loaded if re.search("/(torch|pandas|sklearn)/", path)] == []

    assert [study.visit(name).guidelines for name in links] == ["Be brief.", "Be kind."]
    sessions = study.sessions().set_index("participant")
    assert sessions["rating"].to_dict() == {"p01": 3, "p02": 4}
    assert (sessions["active_seconds"] > 0).all()
    assert study.scores().dropna(subset="score")[["participant", "score"]].values.tolist() == [["p01", 35.0]]
    answers = study.answers().set_index(["participant", "item"])
    assert (answers["value"]["p01", "control"], answers["text"]["p01", "remarks"]) == (6, "Half a thou")
    assert (answers["value"]["p02", "mental"], answers["value"]["p02", "learnt"]) == (55, 2)
    choices = study.choices().set_index(["participant", "against"])
    assert choices["preferred"]["p01", "unadapted"] == "own"
    assert choices["identical"]["p02"].to_dict() == {"unadapted": True, "other": False}


@pytest.mark.skipif(sys.platform != "linux", reason="sets a limit on a running process")
def test_a_full_disk_and_two_tabs_give_a_message_and_keep_the_text(make_study, person, scan, tmp_path):
    study = make_study(BRIEF | {"serve.withdrawn_url": "https://platform.example/back?cc=LEFT"})
    (visit := study.visit("p01")).consent()
    (session := visit.session()).edit("Bees fly.", "text.md")
    with ServerCommand(study.folder) as server:
        context, link = person(), study.links.invite("p01")["p01"]
        page = opened(context, link)
        expect(editor(page)).to_have_text("Bees fly.")
        limit = server.process.rlimit(psutil.RLIMIT_FSIZE)
        server.process.rlimit(psutil.RLIMIT_FSIZE, (0, limit[1]))  # no file of the server's can take another byte
        editor(page).press("Control+End")
        page.keyboard.type(" They hum.")
        box(page, "Add a criterion").fill("Is short.")
        box(page, "Add a criterion").press("Enter")
        expect(box(page, "Your text, not saved")).to_have_value("Is short.")
        expect(page.get_by_role("alert").filter(has_text="text.md is not saved")).to_contain_text("Tell the researcher")
        expect(page.get_by_label("Save state")).to_have_text("Not saved")
        scan(page, "full-disk")
        assert "study.db" not in page.inner_text("body")
        assert session.draft == "Bees fly."
        server.process.rlimit(psutil.RLIMIT_FSIZE, limit)
        for _ in range(2):
            button(page, "Try again").first.click()
        saved(page)
        assert (session.draft, session.rubric[0].text) == ("Bees fly. They hum.", "Is short.")

        other = opened(context, link)
        for tab in (page, other):
            expect(tab.get_by_text("This task is also open in another tab.")).to_be_visible()
        editor(other).press("Control+Home")
        other.keyboard.type("Look. ")
        expect(editor(page)).to_have_text("Look. Bees fly. They hum.")
        box(page, "Message to the agent").fill("One more thing")
        button(other, "Finish and go on").click()
        button(other, "Yes, finish").click()
        expect(page.get_by_text("Task 2 of 6")).to_be_visible()
        expect(box(page, "Your text, not saved")).to_have_value("One more thing")
        scan(page, "two-tabs")
        other.goto("about:blank")
        expect(page.get_by_text("also open in another tab")).to_be_hidden()

        button(page, "Withdraw").click()
        scan(page, "withdraw")
        button(page, "Delete my work").click()
        heading(page, "You have left the study")
        assert study.participants == {}
        assert "One more thing" not in page.evaluate("() => JSON.stringify(localStorage)")
        page.reload()
        heading(page, "You have left the study")
        expect(page.get_by_role("link")).to_have_attribute("href", "https://platform.example/back?cc=LEFT")
        scan(page, "left")


def test_someone_in_the_queue_is_told_and_goes_on_by_themselves(make_study, person, scan):
    with Server(make_study(BRIEF | {"serve.pages": 1})) as server:
        heading(first := opened(person(), server.link("p01")), "Before you start")
        second = opened(person(), server.link("p02"))
        expect(second.get_by_role("status")).to_contain_text("You are number 1 in the queue")
        scan(second, "queue")
        first.close()
        heading(second, "Before you start")
        expect(second.get_by_text("in the queue")).to_be_hidden()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nginx(folder, port, upstream):
    """The guide's configuration, on other ports and with a self-signed certificate."""
    block = re.search(r"```nginx\n(.*?)```", (ROOT / "nbs/guides/serving.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    block = block.replace("listen 443", f"listen 127.0.0.1:{port}").replace(":8866", f":{upstream}")
    block = block.replace("/etc/letsencrypt/live/study.example.org", str(folder))
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"daemon off; pid nginx.pid; events {{}} http {{ {scratch} {block} }}")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout privkey.pem -out fullchain.pem"
    subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
    process = subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"])
    try:
        until(lambda: process.poll() is not None or listening(port))
        yield
    finally:
        process.terminate()
        process.wait()


NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


@pytest.mark.skipif(NGINX is None, reason="needs nginx")
def test_a_recruit_works_through_the_guides_https_proxy_in_an_arm_with_one_channel(make_study, person, scan, tmp_path):
    port = free_port()
    arm = {"study.arms": "chat", "arm.chat.channels": "message", "arm.chat.show_plan": "no", "design.practice": 1}
    study = make_study(BRIEF | arm | {"serve.url": f"https://127.0.0.1:{port}/trial/", "serve.active_seconds": 2})
    with Server(study) as server, nginx(tmp_path, port, server.port):
        context, sockets = person(ignore_https_errors=True), []
        page = context.new_page()
        page.on("websocket", lambda line: sockets.append(line.url))
        page.goto(study.links.recruitment() + "?PROLIFIC_PID=5f2c01", wait_until="commit")
        button(page, "I agree to take part").click()
        expect(page.get_by_text("Practice")).to_be_visible()
        button(page, "Start the agent").click()
        expect(editor(page)).to_have_text(DRAFT)
        expect(button(page, "4 stars")).to_be_visible()
        scan(page, "one-channel")
        editor(page).press("x")
        expect(editor(page)).to_have_text(DRAFT)
        assert [page.get_by_role("region", name=name).count() for name in ("Plan", "Rubric", "Messages")] == [0, 0, 1]

        # Ten scrolls, four seconds apart on the page's clock, are worth two seconds each.
        page.evaluate("""() => {
            const now = performance.now.bind(performance);
            let ahead = 0;
            performance.now = () => now() + ahead;
            const main = document.querySelector(".tahi");
            main.dispatchEvent(new Event("wheel"));
            for (let i = 0; i < 10; i++) { ahead += 4000; main.dispatchEvent(new Event("wheel")); }
        }""")
        button(page, "Finish and go on").click()
        button(page, "Yes, finish").click()
        expect(page.get_by_text("Task 2 of")).to_be_visible()
        assert sockets[0].startswith(f"wss://127.0.0.1:{port}/trial/p/")
        assert [(each["secure"], each["httpOnly"]) for each in context.cookies() if "tahi" in each["name"]] == [
            (True, True)
        ]
    assert 20 <= study.sessions(everything=True)["active_seconds"][0] < 35
    holders = [path for path in study.folder.rglob("*") if path.is_file() and b"5f2c01" in path.read_bytes()]
    assert holders == [study.folder / "private" / "links.json"]
