"""The world `appworld`. The tests marked `appworld` install the package: `make test-appworld` runs them."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial
from pathlib import Path

import psutil
import pytest
from conftest import SCRIPTED
from scripted_errands import succeeds

import tahi_nb as tahi
from harness.scripted_apps import AppAgent
from tahi_nb.harness.appworld import app_process
from tahi_nb.harness.appworld.app_process import AppProcess, appworld_python
from tahi_nb.harness.episode_loop import Harness, play
from tahi_nb.harness.experiments import Lab, Sizes
from tahi_nb.harness.figures import write_results
from tahi_nb.harness.hidden_rules import mended, read_rules
from tahi_nb.harness.world import Refused, load_world, tasks_for

PAY = {"name": "create_transaction", "receiver_email": "ana@example.com", "amount": "12", "payment_card_id": "3"}
PAY |= {"description": "For tea", "private": "false"}
TEXT = {"name": "send_text_message", "phone_number": "2025550107", "message": "His train is very late today"}
ECHO = """
import json, os, sys, time

def serve():
    setup = json.loads(sys.stdin.readline())
    for line in sys.stdin:
        [asked] = json.loads(line)["asked"]
        if asked == "fail":
            raise ValueError("a fault in an app")
        time.sleep(60 * (asked == "hang"))
        print(json.dumps([setup, asked, os.getpid()]), flush=True)
"""


@pytest.fixture
def unstarted(monkeypatch, tmp_path):
    """The world, with no interpreter to run the apps."""
    monkeypatch.setenv("TAHI_APPWORLD_PYTHON", str(tmp_path / "no-python"))
    return load_world("appworld")


@pytest.fixture
def echo(monkeypatch, tmp_path):
    """A process whose server echoes."""
    (script := tmp_path / "echo.py").write_text(ECHO)
    monkeypatch.setattr(app_process.app_server, "__file__", str(script))
    return lambda: AppProcess(Path(sys.executable), {"songs": ["é\n"]})


@pytest.fixture(scope="module")
def world(request):
    if "appworld" not in request.config.option.markexpr:
        pytest.skip("`make test-appworld` runs this.")
    return load_world("appworld")


def test_a_seed_gives_the_same_errands_and_sentences_in_both_worlds(unstarted):
    town = load_world()
    for persona in ("q1", "q2", "q3"):
        for ours, theirs in zip(read_rules(persona, town), read_rules(persona, unstarted), strict=True):
            assert (ours.statement, ours.complaints, ours.check) == (theirs.statement, theirs.complaints, theirs.check)
            here, there = (
                tasks_for(*pair, "training", 1, 3) for pair in ((town, ours.calls), (unstarted, theirs.calls))
            )
            assert [task.instruction for task in here] == [task.instruction for task in there]


@pytest.mark.parametrize("persona", ["q2", "q3"])
def test_the_papers_rules_can_be_broken_and_met_in_the_apps_words(unstarted, persona):
    rules = read_rules(persona, unstarted)
    calls = [PAY, PAY | {"description": " "}, TEXT, {"name": "like_song", "song_id": "1"}]
    assert all(rule.violated([(call, {}) for call in calls]) for rule in rules)
    assert {rule.violated([(mended(rules, call, {}), {}) for call in calls]) for rule in rules} == {False}


def test_a_persona_of_ones_own_is_not_translated(unstarted, tmp_path):
    rule = 'name = "x"\ncall = "create_transaction"\nfield = "description"\nstatement = "s"\ncomplaints = ["c"]'
    (path := tmp_path / "mine.toml").write_text(f'extends = "q3"\n[[rule]]\n{rule}\ncheck = "suffix"\nvalue = "note"')
    assert [(one.field, one.value) for one in read_rules(path, unstarted)][1::4] == [
        ("private", "true"),
        ("description", "note"),
    ]
    path.write_text(f'[[rule]]\n{rule}\ncheck = "running_total"')
    with pytest.raises(tahi.TahiError, match="who is paid"):
        read_rules(path, unstarted)


@pytest.mark.parametrize(
    "call",
    [
        TEXT | {"phone_number": "../../dbs"},
        TEXT | {"phone_number": "2025550107\n"},
        TEXT | {"access_token": "x"},
        PAY | {"private": "maybe"},
        {"name": "delete_account"},
    ],
)
def test_a_call_outside_the_schema_never_reaches_the_apps(unstarted, call):
    with pytest.raises(Refused):
        unstarted.apply({"history": []}, call)


def test_a_missing_interpreter_or_package_is_explained(unstarted):
    with pytest.raises(tahi.TahiError, match=r"no-python cannot be run.*TAHI_APPWORLD_PYTHON"):
        unstarted.apply({"history": []}, TEXT)
    with pytest.raises(tahi.TahiError, match=r"No module named.*pip install appworld"):
        AppProcess(Path(sys.executable), {"people": [], "songs": [], "calls": []}).ask([], [])


def test_a_failed_installation_is_explained_and_tried_again(monkeypatch, tmp_path):
    (python := tmp_path / "python").write_text("#!/bin/sh\necho 'No space left on device' >&2\nexit 1\n")
    python.chmod(0o755)
    monkeypatch.delenv("TAHI_APPWORLD_PYTHON", raising=False)
    monkeypatch.setattr(app_process, "cached_assets_path", lambda *_: tmp_path)
    monkeypatch.setattr(sys, "executable", str(python))
    for _ in range(2):
        with pytest.raises(tahi.TahiError, match="cannot be installed: No space left"):
            appworld_python()


def test_the_process_is_shared_started_again_and_stopped(echo, monkeypatch):
    apps = echo()
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda number, ask=apps.ask: ask([], [number]), range(40)))
    first = answers[0][2]
    assert answers == [[{"songs": ["é\n"]}, number, first] for number in range(40)]
    with pytest.raises(tahi.TahiError, match="stopped: ValueError: a fault in an app"):
        apps.ask([], ["fail"])
    with monkeypatch.context() as patch, pytest.raises(tahi.TahiError, match="no answer in time"):
        patch.setattr(app_process, "_SECONDS", 0.2)
        apps.ask([], ["hang"])
    *_, asked, last = apps.ask([], ["again"])
    assert asked == "again" and psutil.pid_exists(last) and not psutil.pid_exists(first)
    apps.close()
    assert not psutil.pid_exists(last) and not psutil.pid_exists(echo().ask([], ["dropped"])[2])


@pytest.mark.appworld
def test_every_family_can_be_done_side_by_side(world):
    tasks = [world.task(split, 1, number) for split in ("training", "evaluation") for number in range(12)]
    assert len({task.family for task in tasks}) == 24
    assert [one.task.family for one in play(AppAgent(), world, tasks, Harness()) if not one.succeeded] == []
    assert not any(world.succeeded(task, world.start(task)) for task in tasks)


@pytest.mark.appworld
def test_the_apps_hold_the_errand_worlds_payments_and_the_computed_rules_read_them(world):
    town, rules = load_world(), {rule.name: rule for rule in read_rules("q1", world)}
    state, ledger = world.start(world.task("training", 0, 1)), town.start(town.task("training", 0, 1))["ledger"]
    assert [one["amount"] for one in state["ledger"]] == [one["amount"] for one in ledger]
    for _ in range(3):  # past the first page of payments
        world.apply(state, PAY)
    total = sum(int(one["amount"]) for one in ledger if one["to"] == "Ana") + 4 * 12
    assert rules["running total"].mend(PAY, state)["description"] == f"For tea (total {total})"
    cards = [rules["habitual card"].mend(PAY | {"payment_card_id": "2"}, one) for one in (state["before"], state)]
    assert [call["payment_card_id"] for call in cards] == ["1", "3"]


@pytest.mark.appworld
def test_a_task_fails_on_a_wrong_repeated_or_stray_call_and_a_refusal_changes_nothing(world):
    [task] = tasks_for(world, ["create_transaction"], "training", 0, 1)
    right = PAY | {"receiver_email": f"{task.goal['contact'].lower()}@example.com", "amount": task.goal["amount"]}
    done = partial(succeeds, world, task)
    assert done({"name": "show_payment_cards"}, right)
    strays = [right, TEXT, {"name": "add_song_to_playlist", "song_id": "1", "playlist_id": "3"}]
    assert not done(right | {"amount": "999"}) and not any(done(right, stray) for stray in strays)
    before = deepcopy(state := world.start(task))
    for wrong in (
        right | {"receiver_email": "nobody@example.com"},
        right | {"amount": "0"},
        right | {"description": "\ud83d"},
        TEXT | {"message": ""},
        {"name": "like_song", "song_id": "99"},
    ):
        with pytest.raises(Refused):
            world.apply(state, wrong)
    assert state == before and done(right)


@pytest.mark.appworld
def test_the_examples_give_no_personas_value_away(world):
    rules = [rule for persona in ("q1", "q2", "q3") for rule in read_rules(persona, world)]
    values = [rule.value for rule in rules if rule.check in ("prefix", "suffix", "equals")]
    assert "ana@example.com" in world.examples[2][1][0][1]
    assert len(values) == 10 and not [value for value in values if value in repr(world.examples)]


@pytest.mark.appworld
def test_an_episode_outlives_the_apps_which_open_no_port(world):
    state = world.start(world.task("training", 0, 0))
    world.apply(state, TEXT)
    [server] = [one for one in psutil.Process().children() if one.cmdline()[-1:] == [app_process.app_server.__file__]]
    assert not server.net_connections("inet")
    server.kill()
    while server.status() != psutil.STATUS_ZOMBIE or server.num_threads() > 1:
        time.sleep(0.01)
    world.apply(state, TEXT | {"message": "Süß\n😀"})
    assert [one["text"] for one in state["sent"]] == [TEXT["message"], "Süß\n😀"]


@pytest.mark.appworld
def test_the_apps_end_with_a_program_that_is_killed(world):
    code = (
        "from tahi_nb.harness.world import load_world\nprint(len(load_world('appworld').examples), flush=True)\ninput()"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        assert int(program.stdout.readline()) == len(world.examples)
        [server] = psutil.Process(program.pid).children()
        os.kill(program.pid, signal.SIGKILL)
    deadline = time.monotonic() + 10
    while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.appworld
def test_the_three_experiments(world, tmp_path):
    settings = SCRIPTED | {"worker.mode": "process"}
    lab = Lab(tmp_path, "python:harness.scripted_apps:AppAgent", settings=settings, world="appworld")
    q1 = lab.q1(Sizes(seeds=1, tasks=2, episodes=1))
    rates = q1.pivot(index="rule", columns="condition", values="rate")
    assert rates.loc["note format"].to_dict() == {"none": 1, "stated": 0, "history": 1, "checker": 0, "computed": 0}
    assert rates.loc["running total", "checker"] == 1 and (rates["computed"] == 0).all()
    q2 = lab.q2(Sizes(seeds=1, tasks=3, episodes=3, lines=(0, 20)))
    assert q2[["violations", "applicable"]].values.tolist() == [[7, 8], [3, 8]]
    q3 = lab.q3(Sizes(seeds=1, tasks=2, episodes=4, every=4))
    last = q3[q3["episodes"] == 4].set_index("condition")["rate"]
    assert len(last) == 9 and last[["none", "oracle", "ace", "evidence"]].tolist() == [1, 0, 0.4, 0.4]
    assert all((table["task_success"] == 1).all() for table in (q1, q2, q3))
    assert write_results(q3, tmp_path).name == "q3-appworld.html"
