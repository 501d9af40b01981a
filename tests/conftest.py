import json
import os
import threading
from pathlib import Path

import pytest
import servers

import tahi_nb as tahi

# Workers and kernels started by a test must find `scripted` too.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))

SCRIPTED = {
    "agent.model": "python:scripted:model",
    "verifier.entailment": "none",
    "worker.mode": "thread",
    "worker.idle_seconds": 1,
}


def pytest_collection_modifyitems(items):
    """Start with the files that use a real model or a browser, so that no core is left alone with one at the end."""
    slow = {item.path for item in items if item.get_closest_marker("model") or item.get_closest_marker("browser")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture
def make_study(tmp_path):
    """Make a study of six short tasks on the scripted model, with any `settings` over those."""

    def make(settings=None, tasks=None, name="study"):
        topics = ["spring", "summer", "autumn", "winter", "towns", "forests"]
        tasks = tasks or [tahi.Task(id=topic, instruction=f"Describe the life of bees in {topic}.") for topic in topics]
        return tahi.Study.create(tmp_path / name, tasks, SCRIPTED | (settings or {}))

    return make


@pytest.fixture(scope="session")
def postgresql_url():
    with servers.postgresql() as url:
        yield url
        for thread in threading.enumerate():
            if thread.name == "tahi worker":  # it leaves when idle, and needs its database until then
                thread.join(10)


@pytest.fixture(scope="module")
def ray_address(tmp_path_factory):
    with servers.ray_cluster(tmp_path_factory.mktemp("ray")) as address:
        yield address


@pytest.fixture
def study(make_study):
    return make_study()


@pytest.fixture
def prompts(tmp_path, monkeypatch):
    """A function that gives the chats sent to the scripted model since its last call, each as one text."""
    path = tmp_path / "prompts.jsonl"
    monkeypatch.setenv("SCRIPTED_PROMPTS", str(path))

    def take():
        lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
        path.write_text("")
        return ["\n".join(message["content"] for message in json.loads(line)) for line in lines]

    return take


@pytest.fixture
def page(browser):
    """A JupyterLab tab in the module's `browser`. An error in the widgets' bundle fails the test."""
    with browser.new_page() as page:
        faults = []
        page.on("pageerror", lambda error: "blob:" in (error.stack or "") and faults.append(error))  # from the bundle
        yield page
        page.evaluate("() => jupyterapp.serviceManager.sessions.shutdownAll()")
    assert faults == []
