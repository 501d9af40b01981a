"""Studies on hosted models: faults, the cap, replay, adapters on vLLM, the doctor, and a real server."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from model_servers import free_port, running
from provider import Fail, Provider, Say, plain, schema_of
from scripted import DRAFT
from tiny import make_tiny_model
from typer.testing import CliRunner

import tahi_nb as tahi
from tahi_nb.cli.main import app
from tahi_nb.inputs.settings_file import parse_settings, with_values
from tahi_nb.models.hosted import hosted_model as hosted
from tahi_nb.models.hosted import retries as calling
from tahi_nb.models.loading import load_model
from tahi_nb.models.protocol import ModelError, Request
from tahi_nb.models.roles import ROLES, all_hosted, endpoint_of
from tahi_nb.rubric.judge import PROBE
from tahi_nb.store.log import Cache
from tahi_nb.worker.doctor import doctor
from tahi_nb.workspace import role_models as hosting
from tahi_nb.workspace.spending import tokens_spent
from tahi_nb.workspace.study_folder import Workspace

KEY = "key-that-must-stay-secret"
FRIENDLY = "Would charm a reader who fears insects."
ASK = "Describe wasps."


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr(calling, "_BACKOFF", 0.001)
    monkeypatch.setattr(hosted, "_known", {})
    with Provider(lora=True) as provider:
        yield provider


def change(study, values):
    path = study.folder / "settings.ini"
    path.with_suffix(".new").write_text(with_values(path.read_text(encoding="utf-8"), values), encoding="utf-8")
    path.with_suffix(".new").replace(path)


def able(body):
    """A model that passes the judge's probe, fails every other criterion, and proposes one skill."""
    fields, chat = (schema_of(body) or {}).get("properties", {}), json.dumps(body["messages"])
    if "verdict" in fields:
        passed = any(criterion in chat and text in chat and right for criterion, text, right in PROBE)
        answer = {"quote": "", "reason": "Too many bees.", "verdict": "pass" if passed else "fail"}
        return Say(json.dumps(answer), reasoning="Let me weigh it.")
    if "skills" in fields:
        return Say(json.dumps({"memory": [], "skills": [{"name": "Describe an insect", "steps": ["Name its food."]}]}))
    return plain(body)


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_a_session_with_a_judge_and_an_inducer_elsewhere(make_study, provider, kind, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    provider.default = lambda body: plain(body) if schema_of(body) else Say(f"<think>Hm.</think>{DRAFT}", usage=None)
    with Provider(able) as other:
        there = {"model": "anthropic:judge", "base_url": other.url("anthropic"), "key_variable": "JUDGE_KEY"}
        roles = {f"{role}.{key}": value for role in ROLES[1:] for key, value in there.items()}
        study = make_study(provider.settings(kind) | roles)
        study.enrol("p01", "context")
        session = study.session("p01")
        session.trigger()
        assert session.draft == DRAFT
        item = session.add_criterion(FRIENDLY)
        assert (item.passed, item.grader, item.reason) == (False, "judge", "Too many bees.")
        session.edit("Bees visit clover in June.")
        session.finish()
    assert "Describe an insect" not in [skill.name for skill in study.agent("p01").context.skills]
    (made_by,) = [e.made_by for e in session.state.events if e.actor == "agent" and hasattr(e.body, "unenforced")]
    assert (made_by.model, made_by.estimated) == (f"{kind}:stand-in", kind == "openai")
    spent = study.tokens_spent()
    assert spent.by_role["verifier"] + spent.by_role["inducer"] == 110 * len(other.requests)
    assert KEY not in json.dumps(provider.headers) and KEY in json.dumps(other.headers)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Fail(429), "rate limit"),
        (Say(DRAFT, fault="drop"), "broke off"),
        (Say("No.", finish="refused"), "declined"),
        (Fail(400, "This model's maximum context length is 8192 tokens."), "window"),
        (Fail(401, f"Incorrect API key provided: {KEY}"), "Check the key in LAB_KEY"),
    ],
)
def test_a_failed_turn_loses_nothing_and_can_be_tried_again(make_study, provider, fault, words, monkeypatch):
    monkeypatch.setenv("LAB_KEY", KEY)
    study = make_study(provider.settings() | {"agent.key_variable": "LAB_KEY"})
    session = study.session("p01")
    session.trigger()
    session.edit("My own words.")
    session.say("Mention the queen.")
    provider.default = lambda body: plain(body) if schema_of(body) else fault
    with pytest.raises(tahi.TahiError, match=words):
        session.trigger()
    assert session.draft == "My own words." and words in session.state.turns[-1].error
    provider.default = lambda body: plain(body) if schema_of(body) else Say("The queen lays", finish="length")
    session.trigger()
    assert session.draft == "My own words." and "cut off" in session.state.messages[-1].text
    assert session.state.versions[-1].kept_beside and session.state.versions[-1].text == "The queen lays"
    revision = json.dumps([body for body in provider.requests if not schema_of(body)][-1])
    assert "Mention the queen." in revision and "My own words." in revision
    assert not [path for path in study.folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_session_ends_on_a_model_that_never_gives_json(make_study, provider):
    provider.default = lambda body: Say(DRAFT)
    study = make_study(provider.settings())
    study.enrol("p01", "context")
    session = study.session("p01")
    session.trigger()
    assert session.draft == DRAFT and session.add_criterion(FRIENDLY).passed is None
    session.edit("Bees visit clover in June.")
    session.finish()
    chats = [json.dumps(body["messages"]) for body in provider.requests]
    assert sum(PROBE[0][1] in chat for chat in chats) == 2  # the probe is sat once, with one second chance
    assert "failed" not in [update.status for update in study.agent("p01").updates]


def test_a_judge_that_was_down_is_asked_again(make_study, provider):
    provider.default = able
    session = make_study(provider.settings()).session("p01")
    session.trigger()
    provider.default = lambda body: Fail(503)
    item = session.add_criterion(FRIENDLY)
    assert item.passed is None and "status 503" in item.reason
    provider.default = able
    session.check()
    assert [one.passed for one in session.rubric if one.id == item.id] == [False]


def test_a_role_has_the_agents_endpoint_only_with_the_agents_model():
    agent = "[agent]\nmodel = openai:a\nbase_url = http://127.0.0.1:1/v1\nkey_variable = LAB_KEY\n"
    settings = parse_settings(f"{agent}[verifier]\nmodel = openai:b")
    assert [endpoint_of(settings, role).key_variable for role in ROLES] == ["LAB_KEY", "", "LAB_KEY"]
    assert all_hosted(settings) and not all_hosted(parse_settings(f"{agent}[inducer]\nmodel = some/folder"))


def test_the_cap_holds_for_all_roles_at_once_and_after_a_restart(make_study, provider):
    study = make_study(provider.settings() | {"models.token_cap": 1000})
    request = Request([{"role": "user", "content": "x" * 384}], 10)  # at most 110 tokens, which is what it costs

    def ask(number):
        try:
            return hosting.role_model(Workspace(study.folder), ROLES[number % 3], f"p{number}").generate(request).text
        except ModelError as error:
            return str(error)

    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(ask, range(12)))
    assert answers.count(DRAFT) == len(provider.requests) == 9
    spent = tokens_spent(Workspace(study.folder))
    assert (spent.input_tokens, spent.output_tokens, spent.estimated) == (900, 90, 0)
    session = study.session("p01")
    with pytest.raises(tahi.TahiError, match=r"990 of 1,000 tokens.*models\.token_cap"):
        session.trigger()
    change(study, {"models.token_cap": 100_000})
    session.trigger()
    assert session.draft == DRAFT


def test_a_broken_reply_is_paid_for(make_study, provider):
    study = make_study(provider.settings())
    provider.script(Fail(429), Say("x" * 80, fault="drop", piece=4), Say(DRAFT))
    hosting.role_model(Workspace(study.folder), "agent", "p01").generate(Request([{"role": "user", "content": "Bees"}]))
    assert (study.tokens_spent().total, study.tokens_spent().estimated) == (110 + 5 + 11, 5 + 11)


@pytest.mark.parametrize("where", ["hosted", "scripted"])
def test_replay_needs_no_model_and_no_key(make_study, provider, where, monkeypatch, tmp_path):
    monkeypatch.setenv("LAB_KEY", KEY)
    provider.default = lambda body: plain(body) if schema_of(body) else Say(f"Reply number {len(provider.requests)}.")
    values = provider.settings() | {"agent.key_variable": "LAB_KEY"} if where == "hosted" else {}
    study = make_study(values | {"models.replies": "record"})
    study.enrol("p01", "context")
    study.enrol("p02", "context")
    study.agent("p01").remember("Prefers short sentences.")
    recorded = study.agent("p01").solve(ASK)
    assert study.agent("p01").solve(ASK) == recorded
    asked, spent = len(provider.requests), study.tokens_spent()

    monkeypatch.delenv("LAB_KEY")
    monkeypatch.setattr(hosting, "load_model", None)
    with pytest.warns(UserWarning, match="restored settings"):
        moved = tahi.Study.restore(study.archive(tmp_path / "kept.zip"), tmp_path / "moved")
    change(moved, {"models.replies": "replay"})
    assert moved.agent("p01").solve(ASK) == recorded
    for participant, instruction in (("p01", "Describe ants."), ("p02", ASK)):
        with pytest.raises(tahi.TahiError, match=r"No reply of .* was recorded.*models\.replies"):
            moved.agent(participant).solve(instruction)
    assert len(provider.requests) == asked

    database = Workspace(moved.folder).database
    assert any(recorded in value for value in Cache(database, "p01").values())
    moved.withdraw("p01")
    assert not any(recorded in value for who in ("p01", "p02", "") for value in Cache(database, who).values())
    assert moved.tokens_spent() == spent


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"agent.model": "anthropic:m", "agent.twin": "some/model"}, "'full' trains an adapter"),
        ({"agent.model": "openai:m", "agent.base_url": "http://127.0.0.1:1/v1"}, r"agent\.twin"),
        ({"verifier.model": "openai:"}, "names no hosted model"),
    ],
)
def test_what_a_model_cannot_do_is_refused_at_creation(make_study, tmp_path, values, words):
    with pytest.raises(tahi.TahiError, match=words):
        make_study(values)
    assert not (tmp_path / "study").exists()


def test_an_adapter_is_trained_here_and_served_there(make_study, provider, tmp_path):
    quick = {"weights.guard_tasks": 0, "weights.negatives": 0, "weights.epochs": 1, "agent.max_new_tokens": 32}
    twin = {"agent.twin": make_tiny_model(tmp_path / "twin"), "study.arms": "weight"}
    study = make_study(provider.settings() | quick | twin)
    session = study.session("p01")
    session.trigger()
    session.edit("Bees visit clover in June.")
    session.finish()
    study.enrol("p02")
    adapter = study.agent("p01").adapter
    assert adapter, study.agent("p01").updates
    assert all(body["model"] == "stand-in" for body in provider.requests)
    for participant, served in (("p01", str(adapter)), ("p02", None)):
        study.agent(participant).solve(ASK)
        assert provider.adapters.get(provider.requests[-1]["model"]) == served
    study.withdraw("p01")
    assert provider.adapters == {}


@pytest.fixture
def sound_machine(monkeypatch):
    monkeypatch.setattr("tahi_nb.agent.sandbox.sandbox_problem", lambda: "")
    monkeypatch.setattr("tahi_nb.domains.charts.chart_checker.try_browser", lambda: "")


def test_the_doctor_says_what_to_mend(make_study, provider, sound_machine, monkeypatch):
    monkeypatch.setattr("tahi_nb.agent.sandbox.sandbox_problem", lambda: "Install bubblewrap.")
    provider.default = able
    judge = {
        "verifier.model": "openai:judge",
        "verifier.base_url": provider.url(),
        "verifier.key_variable": "NO_KEY",
    }
    study = make_study(provider.settings(tools=True) | judge)
    result = CliRunner().invoke(app, ["doctor", str(study.folder)])
    lines = [" ".join(line.split()) for line in result.output.splitlines()]
    for start in (
        f"ok agent: openai:stand-in at {provider.url()} answered",
        "problem agent: It does not call tools, but the study assumes otherwise. Set agent.tools = no",
        "ok agent: It passes the judge's test",
        "problem verifier: openai:judge needs a key. Put it in NO_KEY",
        "warning sandbox: Install bubblewrap.",
    ):
        assert any(line.startswith(start) for line in lines), result.output
    assert str(result.exception) == "There is a problem to mend in: agent, verifier."
    assert "browser" not in result.output  # no task is a chart


def test_the_doctor_tries_what_a_domain_needs_and_a_second_tool_call(make_study, provider, sound_machine):
    def calling_once(body):
        if body["messages"][-1]["role"] == "tool":
            return Fail(400, "The call's receipt is missing.")
        return Say(calls=[("open", {"file": "notes.txt"})]) if body.get("tools") else able(body)

    provider.default = calling_once
    chart = tahi.Task(id="rain", instruction="Draw rain by town.", source="town,rain\nLeeds,3\nYork,4", domain="charts")
    found = list(map(str, doctor(make_study(provider.settings() | {"agent.tools": "auto"}, [chart]))))
    assert "ok       browser: It works." in found
    assert [line for line in found if line.startswith("problem") and "receipt is missing" in line]


def test_the_doctor_tries_an_adapter_and_leaves_none(make_study, provider, sound_machine, tmp_path):
    study = make_study(provider.settings() | {"agent.twin": make_tiny_model(tmp_path / "twin"), "study.arms": "full"})
    (ignored,) = [finding for finding in doctor(study) if finding.part == "adapters"]
    assert ignored.status == "problem" and "ignored it" in ignored.text
    twin = load_model(study.settings.agent.twin, "cpu", "full")

    def serving(body):  # the twin itself answers, with whatever adapter is named
        if body["max_tokens"] != 16:
            return plain(body)
        adapter = (path := provider.adapters.get(body["model"])) and Path(path)
        return Say(ascii(twin.generate(Request(body["messages"], 16, adapter=adapter)).text))

    provider.default = serving
    assert [finding.status for finding in doctor(study) if finding.part == "adapters"] == ["ok"]
    assert provider.adapters == {} and not list(study.folder.glob("adapters/*"))
    provider.adapters, provider.default = None, plain
    assert ["--enable-lora" in finding.text for finding in doctor(study) if finding.status == "problem"] == [True]


@pytest.fixture
def real_server(tmp_path):
    program, port = shutil.which("transformers", path=Path(sys.executable).parent), free_port()
    command = [program, "serve", "--host", "127.0.0.1", "--port", port, "--device", "cpu", "--dtype", "float32"]
    with running(command, port, tmp_path / "server.log") as url:
        yield url


@pytest.mark.model
@pytest.mark.timeout(900)
def test_a_session_against_transformers_serve(make_study, real_server):
    name = "openai:HuggingFaceTB/SmolLM2-135M-Instruct"
    agent = {"agent.model": name, "agent.base_url": real_server, "agent.max_new_tokens": 24}
    others = dict.fromkeys(("verifier.model", "inducer.model"), "python:scripted:model")  # its probe takes minutes
    study = make_study(agent | others | {"study.arms": "baseline", "models.timeout": 600})
    session = study.session("p01")
    session.trigger()
    assert "bee" in session.draft.lower()
    (made_by,) = [e.made_by for e in session.state.events if hasattr(e.body, "unenforced")]
    assert (made_by.model, made_by.estimated) == (name, False) and 0 < made_by.output_tokens <= 24
    session.edit("Bees gather pollen in spring.")
    session.finish()
    assert len(study.sessions()) == 1 and study.tokens_spent().total > made_by.input_tokens
