"""Arms with agents of their own: models, keys, system prompts and a study's own templates."""

import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from provider import Provider, Say, plain, schema_of

import tahi_nb as tahi
from tahi_nb.adapt.weights.weight_update import pairs_of
from tahi_nb.core.history import Edit, Episode
from tahi_nb.core.resources import using_prompts
from tahi_nb.inputs.settings_file import default_text, parse_settings, with_values
from tahi_nb.models import roles
from tahi_nb.models.roles import endpoint_of, model_name

RULES = "Write for children.\n\nRules: be kind # always\n  - model = none\n[end]"
TASKS = [tahi.Task(id=name, instruction=f"Describe bees in {name}.") for name in ("spring", "summer")]
UNSEEN = tahi.Task(id="winter", instruction="Describe bees in winter.", split="held-out")


def change(study, values):
    path = study.folder / "settings.ini"
    path.write_text(with_values(path.read_text("utf-8"), values), "utf-8")


def writes(text, gate=None):
    return lambda body: plain(body) if schema_of(body) else Say(text, gate=gate)


def test_two_arms_run_their_own_models_side_by_side(make_study, monkeypatch):
    monkeypatch.setenv("HOME_KEY", "key-of-the-study")
    both = Barrier(2, timeout=60)  # neither draft is written until the other is asked for
    with Provider(writes("Home bees hum.", both)) as home, Provider(writes("Away bees hum.", both)) as away:
        own = {"arm.away.model": "openai:other", "arm.away.base_url": away.url(), "arm.away.temperature": "0,5"}
        shared = {"agent.key_variable": "HOME_KEY", "study.arms": "baseline, away", "design.task_order": "fixed"}
        study = make_study(home.settings() | own | shared, [*TASKS, UNSEEN])
        sessions = [study.enrol(arm, arm) and study.session(arm) for arm in ("baseline", "away")]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(tahi.Session.trigger, sessions))
        assert [session.draft for session in sessions] == ["Home bees hum.", "Away bees hum."]
        home.default, away.default = writes("Home bees buzz."), writes("Away bees buzz.")
        for session in sessions:
            session.add_criterion("No exclamation marks.")
            session.finish()

        named = {
            (e.arm, e.actor, e.made_by.model) for e in study._workspace.log.read() if e.made_by and e.made_by.model
        }
        assert {(arm, model) for arm, actor, model in named if actor == "agent"} == {
            ("baseline", "openai:stand-in"),
            ("away", "openai:other"),
        }
        assert {model for _, actor, model in named if actor == "verifier"} == {"openai:stand-in"}
        assert {body["temperature"] for body in away.requests if not schema_of(body)} == {0.5}

        tahi.evaluate(study, only=["solo", "held-out"])
        drafts = [json.loads(path.read_text())["text"] for path in study.folder.glob("evaluation/draft-*.json")]
        assert sorted(drafts) == ["Away bees buzz."] * 2 + ["Home bees buzz."] * 2

        answered = {each.part: each.text for each in tahi.doctor(study.folder) if " answered in " in each.text}
        assert "openai:stand-in" in answered["agent"] and "openai:other" in answered["arm.away"]
        assert "key-of-the-study" in str([dict(each) for each in home.headers])
        assert "key-of-the-study" not in str([dict(each) for each in away.headers])


@pytest.mark.parametrize(
    ("agent", "arm", "url", "variable"),
    [
        ("openai:a\nbase_url = http://a/v1", "model = openai:b", "http://a/v1", "KEY"),
        ("openai:a\nbase_url = http://a/v1", "base_url = http://b/v1", "http://b/v1", ""),
        ("openai:a\nbase_url = http://a/v1", "base_url =", "", ""),
        ("openai:a\nbase_url = http://a/v1", "model = anthropic:b", "", ""),
        ("openai:a", "model = anthropic:b", "", ""),
        ("openai:a", "base_url = http://b/v1\nkey_variable = OWN", "http://b/v1", "OWN"),
        ("local", "model = anthropic:b", "", ""),
        ("local\nbase_url = http://a/v1", "model = openai:b", "http://a/v1", "KEY"),
    ],
)
def test_a_key_stays_with_its_endpoint(agent, arm, url, variable):
    study = parse_settings(f"[study]\narms = x\n[agent]\nkey_variable = KEY\nmodel = {agent}\n[arm.x]\n{arm}")
    endpoint = endpoint_of(its := study.for_arm("x"), "agent")
    assert (endpoint.base_url, endpoint.key_variable) == (url, variable)
    for role in ("verifier", "inducer"):
        assert (model_name(its, role), endpoint_of(its, role)) == (study.agent.model, endpoint_of(study, "agent"))


def test_where_every_arm_has_its_own_model_the_first_grades(tmp_path):
    own = {"arm.a.model": "openai:a", "arm.a.base_url": "http://127.0.0.1:9/v1", "arm.b.model": "anthropic:b"}
    settings = tahi.Study.create(tmp_path / "s", TASKS, own | {"study.arms": "a, b"}).settings
    assert endpoint_of(settings.for_arm("b"), "verifier").url == "http://127.0.0.1:9/v1"
    assert roles.all_hosted(settings)


def test_local_models_must_fit_together(monkeypatch):
    monkeypatch.setattr(roles, "weight_bytes", lambda name: 6e9)
    monkeypatch.setattr(roles, "total_memory", lambda device: 7e9)
    text = "[study]\narms = baseline, x\n[agent]\nmodel = one\ndevice = cpu\n[arm.x]\n"
    roles.check_memory(parse_settings(text + "temperature = 1"))
    with pytest.raises(tahi.TahiError, match="Together one and two"):
        roles.check_memory(parse_settings(text + "model = two"))


@pytest.mark.parametrize("tools", [False, True])
def test_the_system_prompt_opens_every_call_of_the_agent_and_no_other(make_study, tools):
    with Provider() as agent, Provider() as judge:
        graders = {f"{role}.{k}": v for role in roles.ROLES[1:] for k, v in judge_at(judge).items()}
        arms = {"study.arms": "x, y", "arm.x.recipe": "trace", "arm.y.system_prompt": "Write for judges."}
        study = make_study(agent.settings(tools=tools) | graders | arms | {"agent.system_prompt": RULES}, TASKS)
        for arm, expected in (("x", RULES), ("y", "Write for judges.")):
            agent.requests.clear()
            study.enrol(arm, arm)
            (session := study.session(arm)).trigger()
            session.add_criterion("At most 5 words.")
            session.say("Why clover?")
            session.trigger()
            session.finish()
            study.session(arm).trigger()
            study.agent(arm).solve("Describe wasps.")
            systems = [body["messages"][0] for body in agent.requests]
            assert len(systems) > 3
            assert all(one["role"] == "system" and one["content"].count(expected) == 1 for one in systems)
            assert all(one["content"].count("Write for ") == 1 for one in systems)
        assert judge.requests and "Write for " not in json.dumps(judge.requests)


@pytest.mark.parametrize("tools", [False, True])
@pytest.mark.parametrize(("language", "told"), [("de", True), ("en", False)])
def test_the_agent_is_asked_to_plan_in_the_studys_language(make_study, tools, language, told):
    with Provider() as agent:
        study = make_study(agent.settings(tools=tools) | {"study.language": language}, TASKS)
        study.enrol("p01", "baseline")
        study.session("p01").trigger()
        asked = str(agent.requests[0]["messages"])
        assert ("German" in asked, "English" in asked) == (told, False)


def judge_at(provider):
    return {"model": "openai:judge", "base_url": provider.url()}


def test_training_prompts_have_the_system_prompt():
    episode = Episode(session="s", instruction="Write.", draft="A", final="B", plan_edit=Edit(before="1", after="2"))
    with using_prompts({}, RULES):
        assert [pair.messages[0]["content"].startswith(RULES) for pair in pairs_of(episode)] == [True, True]


@pytest.mark.parametrize("prompt", [RULES, '"Quoted"', "One line ; and # more", "a\ntemperature = 1\n    b"])
def test_a_system_prompt_comes_back_as_it_was_given(prompt):
    text = with_values(default_text(), {"agent.system_prompt": "Old\n\nlines", "arm.x.system_prompt": prompt})
    settings = parse_settings(with_values(text, {"agent.system_prompt": prompt, "agent.temperature": 0.5}))
    assert [settings.agent.system_prompt, settings.for_arm("x").agent.system_prompt] == [prompt, prompt]
    assert settings.agent.temperature == 0.5


def test_a_system_prompt_as_people_type_it():
    agent = parse_settings(
        "[agent]\nsystem_prompt = Be brief.\n  Tone: warm\n\n  # Style\n# a remark\ntemperature = 1"
    ).agent
    assert (agent.system_prompt, agent.temperature) == ("Be brief.\nTone: warm\n\n# Style", 1)


def test_an_arm_has_its_own_memory_budget(make_study, prompts):
    study = make_study({"study.arms": "context, tight", "arm.tight.context": True, "arm.tight.budget": 0})
    for arm in study.settings.study.arms:
        study.enrol(arm, arm)
        study.agent(arm).remember("Mention lavender.")
        study.agent(arm).solve("Describe wasps.")
        assert ("lavender" in "".join(prompts())) == (arm == "context")


def test_own_templates_are_used_registered_and_archived(make_study, prompts, tmp_path):
    study, other = make_study(), make_study(name="other")
    (study.folder / "prompts/.ipynb_checkpoints").mkdir(parents=True)
    (path := study.folder / "prompts/draft.j2").write_bytes("\ufeffIn verse, café:\r\n{{ instruction }}".encode())
    assert "prompts/draft.j2" in study.freeze().parts
    study.session("p01").trigger()
    assert any("In verse, café:\nDescribe" in chat for chat in prompts())
    other.session("p01").trigger()
    assert not any("In verse" in chat for chat in prompts())
    copy = tahi.Study.restore(study.archive(), tmp_path / "copy")
    assert copy._workspace.prompts == study._workspace.prompts and copy.deviations().empty
    with pytest.raises(tahi.TahiError, match=r"prompts/draft\.j2 differs"):
        other.merge(study.archive(), prefix="b")
    path.rename(path.with_name("answer.j2")).write_text("{{ question }}")
    assert set(study.deviations()["part"]) == {"prompts/draft.j2", "prompts/answer.j2"}


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("sytem.j2", "Hello.", "Did you mean 'system.j2'"),
        ("system.j2.txt", "Hello.", "Did you mean 'system.j2'"),
        ("draft.j2", "{{ instrction }}", "Did you mean 'instruction'"),
        ("draft.j2", "\n{% if step %}", "draft.j2, line 2"),
        ("draft.j2", " ", "is empty"),
        ("tools.json", "[", "tools.json cannot be read"),
    ],
)
def test_a_faulty_template_is_refused_before_anyone_enrols(study, name, text, said):
    (study.folder / "prompts").mkdir()
    (study.folder / "prompts" / name).write_text(text)
    with pytest.raises(tahi.TahiError, match=said):
        study.enrol("p01")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"temperature": "warm"}, r"arm\.x\.temperature = 'warm' is not allowed"),
        ({"no_repeat": "often"}, r"arm\.x\.no_repeat = 'often'"),
        ({"modle": "a"}, r"Did you mean 'arm\.x\.model'"),
        ({"agent": "human"}, r"arm\.x\.agent = 'human'"),
        ({"key_variable": "sk-secret", "model": "openai:a"}, r"arm\.x\.key_variable is not allowed\. Give the name"),
        ({"base_url": "http://127.0.0.1:9/v1"}, "sets base_url, but its model .* is not hosted"),
        ({"agent": "none", "context": True}, "agent = none, so context"),
        ({"agent": "none", "model": "openai:a"}, "agent = none, so model"),
        ({"budget": 100}, "sets budget, which needs context = yes"),
        ({"show_memory": "yes"}, "sets show_memory, which needs context = yes"),
        ({"model": "anthropic:a", "weights": True}, "'x' trains an adapter, which anthropic:a cannot use"),
        ({"model": "openai:a", "base_url": "http://127.0.0.1:9/v1", "weights": True}, r"set arm\.x\.twin"),
    ],
)
def test_keys_that_do_not_fit_are_refused_by_name(make_study, keys, said):
    with pytest.raises(tahi.TahiError, match=said):
        make_study({"study.arms": "x", "agent.twin": "small"} | {f"arm.x.{key}": value for key, value in keys.items()})


def test_a_frozen_arm_keeps_its_agent(make_study):
    study = make_study({"study.arms": "baseline, x", "arm.x.system_prompt": "Be brief."})
    assert study.freeze().parts["arm.x.system_prompt"] == "Be brief."
    text = (path := study.folder / "settings.ini").read_text("utf-8")
    for changed, said in (
        (text.replace("system_prompt = Be brief.", ""), "arm.x.system_prompt.*Set it back"),
        (with_values(text, {"arm.baseline.temperature": 1}), "arm.baseline.temperature.*Remove it"),
    ):
        path.write_text(changed, "utf-8")
        with pytest.raises(tahi.TahiError, match=said):
            study.enrol("p01")


def test_keys_that_a_registration_lacks_deviate_only_once_they_are_set(make_study):
    made, study = make_study(name="made").freeze(), make_study()
    new = ("system_prompt", "stratify_by", "time_limit", "agent", "show_memory", "widgets")
    old = made.model_copy(update={"parts": {k: v for k, v in made.parts.items() if k.rpartition(".")[2] not in new}})
    tahi.Study.freeze(study)
    log = study._workspace.log
    log.append(log.newest("freeze").model_copy(update={"uid": "old", "body": old}))
    study.enrol("p01")
    assert study.deviations().empty and study.freeze() == old
    change(study, {"agent.system_prompt": "Be brief."})
    assert study.deviations()["part"].tolist() == ["agent.system_prompt"]
