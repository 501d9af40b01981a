"""A phone with a touch screen, in Chromium or in Firefox. Playwright cannot touch in Firefox, so that speaks BiDi."""

import base64
import json
import math
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest
import websocket
from lab import chromium

AXE = Path(__file__).resolve().parent.parent / "frontend" / "node_modules" / "axe-core" / "axe.min.js"
HEIGHT = 568

_FIREFOX_SETTINGS = {
    "ui.primaryPointerCapabilities": 1,  # coarse, and unable to hover
    "ui.allPointerCapabilities": 1,
    "ui.useOverlayScrollbars": 1,
    "dom.w3c_touch_events.enabled": 1,
    "ui.click_hold_context_menus.delay": 60_000,  # on a busy machine a tap would become a long press
    "network.dns.disabled": True,  # nothing but the test's own server is reached
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}

_FAULTS = """(() => {
    const faults = [], name = (each) => each.getAttribute("aria-label") || each.textContent.trim() || each.className;
    for (const each of document.querySelectorAll("button, select, textarea, summary, input, a.tahi-button")) {
        if (!each.checkVisibility({ visibilityProperty: true })) continue;
        const target = (each.matches("[type=radio], [type=checkbox]") && each.closest("label")) || each;
        const box = target.getBoundingClientRect();
        if (Math.min(box.width, box.height) < 43.5) faults.push(`small: ${name(each)}, ${box.width} by ${box.height}`);
        if (box.left < -0.5 || box.right > innerWidth + 0.5) faults.push(`off the screen: ${name(each)}`);
    }
    for (const each of document.querySelectorAll("html, .tahi, .tahi-bench, .tahi-scroll, .cm-scroller")) {
        if (each.scrollWidth > each.clientWidth + 1) faults.push(`scrolls sideways: ${each.className || "the page"}`);
    }
    return faults;
})()"""


class Phone:
    """What a test does with either browser. An element is named by JavaScript that finds it."""

    def wait(self, expression):
        deadline = time.monotonic() + 120
        while not (value := self.evaluate(expression)):
            assert time.monotonic() < deadline, (expression, self.evaluate("document.body.innerText"))
            time.sleep(0.1)
        return value

    def centre(self, element):
        """Where an element is, once it is there and has been scrolled to."""
        return self.wait(f"""(() => {{
            const found = {element};
            if (!found) return null;
            found.scrollIntoView({{ block: "center" }});
            const {{ x, y, width, height }} = found.getBoundingClientRect();
            const point = [Math.round(x + width / 2), Math.round(y + height / 2)];
            return found.contains(document.elementFromPoint(...point)) && point;
        }})()""")

    def tap(self, element):
        """Touch an element. A browser makes no click of a touch that it takes for a long press or part of a scroll."""
        self.evaluate("(window.clicked = false, addEventListener('click', () => { clicked = true }, true), 1)")
        for _ in range(3):
            self.touch(self._at_rest(element))
            deadline = time.monotonic() + 5
            while time.monotonic() < deadline:
                if self.evaluate("window.clicked"):
                    return
                time.sleep(0.05)
        raise AssertionError(f"Three touches made no click on {element}")

    def _at_rest(self, element):
        point = self.centre(element)
        for _ in range(20):
            time.sleep(0.05)
            before, point = point, self.centre(element)
            if math.dist(before, point) < 3:  # scrolling to it can round either way
                break
        return point

    def write(self, element, text):
        self.tap(element)
        self.wait(f"document.activeElement === {element}")
        self.type(text)

    def faults(self, name):
        """What is too small, too wide or inaccessible at 320 and at 360 px."""
        found = []
        for width in (320, 360):
            self.resize(width)
            self.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(1))))")
            found += [f"{name}, {width} px, {fault}" for fault in self.evaluate(_FAULTS)]
            if width == 320 and (folder := os.environ.get("TAHI_SCREENSHOTS")):
                Path(folder, f"{type(self).__name__} {name}.png").write_bytes(self.screenshot())
        if not self.evaluate("'axe' in window"):
            self.evaluate(f"(() => {{ {AXE.read_text(encoding='utf-8')}\n; return 1 }})()")
        violations = self.evaluate(
            "axe.run(document, { iframes: false, preload: false }).then((result) => result.violations)"
        )
        return found + [f"{name}, {each['id']}: {[node['html'] for node in each['nodes']]}" for each in violations]


class Chromium(Phone):
    def __init__(self, page):
        self.page, self._devtools = page, page.context.new_cdp_session(page)
        self.goto, self.evaluate, self.screenshot = page.goto, page.evaluate, page.screenshot
        self.type = page.keyboard.type

    def resize(self, width):
        self.page.set_viewport_size({"width": width, "height": HEIGHT})

    def touch(self, *points):
        """Put a finger down on the first point, and lift it at the last."""
        for index, (x, y) in enumerate(points):
            event = {"type": "touchMove" if index else "touchStart", "touchPoints": [{"x": x, "y": y}]}
            self._devtools.send("Input.dispatchTouchEvent", event)
        self._devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


class Firefox(Phone):
    def __init__(self, socket):
        self._socket, self._numbers = socket, count(1)
        self._call("session.new", capabilities={})
        self._tab = self._call("browsingContext.create", type="tab")["context"]
        self.resize(360)

    def _call(self, method, **params):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (answer := json.loads(self._socket.recv())).get("id") != number:
            pass
        assert answer["type"] == "success", answer
        return answer["result"]

    def _perform(self, kind, actions, **more):
        source = {"type": kind, "id": kind, "actions": actions, **more}
        self._call("input.performActions", context=self._tab, actions=[source])

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, expression):
        script = f"Promise.resolve({expression}).then((value) => JSON.stringify(value ?? null))"
        answer = self._call("script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=True)
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"]["value"])

    def screenshot(self):
        return base64.b64decode(self._call("browsingContext.captureScreenshot", context=self._tab)["data"])

    def resize(self, width):
        self._call("browsingContext.setViewport", context=self._tab, viewport={"width": width, "height": HEIGHT})

    def touch(self, *points):
        first, *rest = ({"type": "pointerMove", "x": x, "y": y} for x, y in points)
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._perform("pointer", [first, down, *rest, up], parameters={"pointerType": "touch"})

    def type(self, text):
        self._perform("key", [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")])


@contextmanager
def chromium_phone(_folder=None):
    with chromium() as browser:
        yield Chromium(browser.new_page(viewport={"width": 360, "height": HEIGHT}, has_touch=True, is_mobile=True))


@contextmanager
def firefox_phone(folder):
    """Without Firefox the test is skipped, except where TAHI_CI is set."""
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        (pytest.fail if os.environ.get("TAHI_CI") else pytest.skip)("Firefox is not installed.")
    (profile := folder / "firefox").mkdir()
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _FIREFOX_SETTINGS.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with (profile / "log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | {"HOME": str(profile)})
    try:
        address, deadline = profile / "WebDriverBiDiServer.json", time.monotonic() + 120
        while not (address.exists() and address.stat().st_size):
            assert process.poll() is None and time.monotonic() < deadline, (profile / "log").read_text()
            time.sleep(0.1)
        url = f"ws://127.0.0.1:{json.loads(address.read_text())['ws_port']}/session"
        yield Firefox(websocket.create_connection(url, timeout=180, suppress_origin=True))
    finally:
        process.terminate()
        process.wait()
