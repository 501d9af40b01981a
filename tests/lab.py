"""A real JupyterLab on loopback and a Chromium to drive it, for the browser tests and the screenshots."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

# What is left of a 13-inch display inside a browser's own bars.
VIEWPORT = {"width": 1280, "height": 720}

BRIEF = {"serve.tour": "no", "serve.guidelines": "no", "serve.after_arm": "", "serve.at_end": ""}

# Anything that would open a dialog or reach past this machine.
_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/docmanager-extension/plugin": {"autosave": False},
}


@contextmanager
def chromium():
    """The browser that `TAHI_CHROMIUM` names, else one on the PATH, else Playwright's own."""
    path = os.environ.get("TAHI_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, ignore_default_args=["--hide-scrollbars"])
        yield browser
        browser.close()


@contextmanager
def watched_page(browser):
    """A new tab, in which an error in the widgets' bundle fails the test."""
    with browser.new_page() as page:
        faults = []
        page.on(
            "pageerror",
            lambda error: re.search(r"blob:|(widgets|host)\.js", error.stack or "") and faults.append(error),
        )
        yield page
    assert faults == []


def take_part(page, server):
    """Open p01's link, and consent. The study has no tour and asks for no guidelines: see `BRIEF`."""
    page.goto(server.link("p01"))
    page.get_by_role("button", name="I agree to take part").click()
    page.locator(".tahi-bench").wait_for()


class Lab:
    """A running server, and the folder that it serves."""

    def __init__(self, folder, url, token):
        self.folder, self.url, self.token = folder, url, token

    def open(self, page, name, *cells):
        """Write a notebook of these cells, open it in a workspace of its own, and run it."""
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
        nbformat.write(notebook, self.folder / f"{name}.ipynb")
        page.goto(f"{self.url}lab/workspaces/{name}/tree/{name}.ipynb?token={self.token}")
        run_all(page)
        page.evaluate("jupyterapp.shell.collapseLeft()")


def command(page, name, **arguments):
    """Start one of JupyterLab's commands without waiting for it."""
    page.evaluate("([name, args]) => void jupyterapp.commands.execute(name, args)", [name, arguments])


def run_all(page):
    """Run every cell, once the kernel is ready."""
    page.wait_for_function(
        """() => {
            const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel;
            return kernel?.status === "idle" && kernel.connectionStatus === "connected"
                && !document.getElementById("jupyterlab-splash");
        }""",
        timeout=120_000,
    )
    page.evaluate("() => jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
    errors = page.locator("[data-mime-type='application/vnd.jupyter.stderr']", has_text="Traceback").all_inner_texts()
    assert not errors, errors


def restart_kernel(page):
    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")


def set_theme(page, theme):
    """Switch to "Light" or "Dark"."""
    command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
    page.wait_for_selector(f"body[data-jp-theme-name='JupyterLab {theme}']", state="attached")
    page.wait_for_selector("#jupyterlab-splash", state="detached")


def _address(runtime, server, log):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        written = [path for path in runtime.glob("jpserver-*.json") if path.stat().st_size]
        if written and "is running at" in log.read_text():
            return json.loads(written[0].read_text())["url"]
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")


@contextmanager
def jupyterlab(folder):
    """Serve `folder`, with settings of its own so that the user's are neither read nor changed."""
    home, token = folder / ".jupyter", secrets.token_hex(16)
    for name, values in _SETTINGS.items():
        path = home / "settings" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    places = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    tests = Path(__file__).resolve().parent
    environment = os.environ | {key: str(home / name) for key, name in places.items()}
    environment |= {"JUPYTER_TOKEN": token, "PYTHONPATH": os.pathsep.join([str(tests), str(tests.parent)])}
    arguments = [
        "--no-browser",
        "--allow-root",
        "--expose-app-in-browser",
        "--ip=127.0.0.1",
        "--port=0",
        "--LabApp.extension_manager=readonly",
        "--LanguageServerManager.autodetect=False",
    ]
    log = home / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *arguments], cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        yield Lab(folder, _address(home / "runtime", server, log), token)
    finally:
        server.terminate()
        try:
            server.wait(30)
        except subprocess.TimeoutExpired:
            server.kill()
