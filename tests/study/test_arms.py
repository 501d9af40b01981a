"""What each arm lets pass from one session to the next, and what the person can do about it."""

import json

import pytest
from scripted import DRAFT

from tahi_nb import TahiError

SECRETS = ("zebrafish", "quokka", "axolotl", "narwhal", "exclamation", "spring")


def teach(study, participant, arm):
    study.enrol(participant, arm)
    session = study.session(participant)
    session.trigger()
    session.say("Always think of the zebrafish.")
    session.add_criterion('Never use the word "quokka"')
    session.rename_step(session.state.steps[0].id, "Write it like an axolotl")
    session.edit(DRAFT.replace("!", ".") + " A narwhal does not.")
    session.finish()
    return study.agent(participant)


def next_prompts(study, participant, prompts):
    prompts()
    session = study.session(participant)
    session.trigger()
    session.say("Again.")
    session.trigger()
    study.agent(participant).solve("Describe ants.")
    return prompts()


def test_a_baseline_prompt_holds_nothing_from_earlier_sessions(study, prompts):
    agent = teach(study, "p01", "baseline")
    agent.remember("I like the quokka.")
    later = next_prompts(study, "p01", prompts)
    assert len(later) >= 4
    assert not [secret for secret in SECRETS if secret in "".join(later)]


def test_a_context_prompt_holds_them_for_that_participant_alone(study, prompts):
    teach(study, "p01", "context")
    mine = "".join(next_prompts(study, "p01", prompts))
    assert all(secret in mine for secret in ("quokka", "narwhal", "exclamation"))
    study.enrol("p02", "context")
    theirs = "".join(next_prompts(study, "p02", prompts))
    assert not [secret for secret in SECRETS[:-1] if secret in theirs]


def test_a_weight_prompt_holds_nothing_and_a_failed_update_is_counted(study, prompts):
    with pytest.warns(UserWarning, match="weights update of p01's agent failed.*not a local model"):
        agent = teach(study, "p01", "weight")
    assert (agent.updates[-1].status, agent.adapter) == ("failed", None)
    assert "not a local model" in agent.updates[-1].reason
    assert study.updates().query("adaptation == 'weights'")[["arm", "failed"]].to_numpy().tolist() == [["weight", 1]]
    assert not [secret for secret in SECRETS if secret in "".join(next_prompts(study, "p01", prompts))]


def test_enforcement_logs_attempts_and_the_draft_before_it(study):
    teach(study, "p01", "enforce")
    session = study.session("p01")
    session.trigger()
    assert "!" not in session.draft
    session.finish()
    row = study.sessions().iloc[-1]
    assert row.unenforced_draft == DRAFT
    assert row.solo_success > row.solo_success_unenforced
    assert [body["how"] for body in study.events().query("kind == 'attempt'").body] == ["draft", "repair"]


def test_a_criterion_about_one_task_does_not_stand(study):
    study.enrol("p01", "enforce")
    session = study.session("p01")
    session.trigger()
    for text in ('Contains the word "spring"', "Under 30 words, just this time", "Under 90 characters"):
        session.add_criterion(text)
    session.finish()
    assert [criterion.text for criterion in study.agent("p01").context.criteria] == ["Under 90 characters"]


def test_a_refused_criterion_never_returns(study):
    agent = teach(study, "p01", "context")
    for refuse in (True, False):
        session = study.session("p01")
        session.trigger()
        if refuse:
            session.remove_criterion(next(item.id for item in session.rubric if "exclamation" in item.text))
        session.edit(DRAFT.replace("!", "."))
        session.finish()
        assert not [item for item in session.rubric if "exclamation" in item.text]
    assert "exclamation" not in " ".join(line.text for line in agent.context.memory)


def test_own_lines_survive_updates_and_forgotten_ones_stay_gone(study, prompts):
    agent = teach(study, "p01", "context")
    learnt = next(line for line in agent.context.memory if "exclamation" in line.text)
    assert learnt.evidence
    agent.forget(learnt.id)
    agent.remember("I write for beekeepers.")
    agent.edit_skill(name="Check facts", steps=["Read the source.", "Compare numbers."])
    teach(study, "p01", "context")
    prompts()
    agent.solve("Describe ants.")
    (chat,) = prompts()
    assert "- I write for beekeepers." in chat
    assert "2. Compare numbers." in chat
    assert "exclamation" not in chat


def test_the_budget_keeps_pinned_lines_first(make_study, prompts):
    study = make_study({"context.budget": 7})
    study.enrol("p01", "context")
    agent = study.agent("p01")
    agent.remember("First of two lines.")
    agent.edit_line(agent.remember("Second of two lines.").id, pinned=True)
    agent.solve("Describe ants.")
    (chat,) = prompts()
    assert "Second of two" in chat
    assert "First of two" not in chat


def test_solving_teaches_nothing_and_a_rollback_restores(study, prompts):
    agent = teach(study, "p01", "context")
    count, version = len(study.events()), agent.version
    assert agent.solve("Describe ants.") == DRAFT
    assert len(study.events()) == count
    agent.rollback(0)
    prompts()
    agent.solve("Describe ants.")
    assert not [secret for secret in SECRETS if secret in "".join(prompts())]
    agent.rollback(version)
    assert agent.context.memory
    with pytest.raises(TahiError, match="never live"):
        agent.rollback(99)


def test_export_follows_the_skill_convention(study, tmp_path):
    agent = teach(study, "p01", "context")
    agent.edit_skill(name="../Check: facts", steps=["Read the source."])
    memory, skill = agent.export(tmp_path / "out")
    assert skill == tmp_path / "out/skills/check-facts/SKILL.md"
    assert skill.read_text().startswith('---\nname: check-facts\ndescription: "../Check: facts.')
    assert "- Uses no exclamation marks.\n  - Evidence:" in memory.read_text()
    with pytest.raises(TahiError, match="not overwritten"):
        agent.export(tmp_path / "out")


def test_the_paper_preset_asks_the_lm_for_everything(make_study, prompts):
    study = make_study({"study.preset": "paper"})
    assert (study.settings.weights.nll_weight, study.settings.weights.guard_tasks) == (0, 0)
    assert not study.settings.arm("full").enforce
    agent = teach(study, "p01", "context")
    assert any("You keep notes on one person" in chat for chat in prompts())
    assert agent.context.memory == ()  # the scripted inducer proposes nothing, and nothing is mined
    assert {v["grader"] for b in study.events().query("kind == 'grade'").body for v in b["verdicts"].values()} == {
        "judge"
    }


def test_past_edits_teach_once(study, tmp_path):
    rows = [
        {
            "participant": "007",
            "instruction": f"Describe {name}.",
            "before": f"The {name} hum!",
            "after": f"The {name} hum.",
        }
        for name in ("bees", "wasps")
    ]
    (path := tmp_path / "edits.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert study.import_edits(path, arm="context") == {"007": 2}
    assert "Uses no exclamation marks." in [line.text for line in study.agent("007").context.memory]
    assert study.import_edits(path) == {"007": 0}
    assert study.session("007").task.id == "spring"
    with pytest.raises(TahiError, match="already in the arm context"):
        study.import_edits(path, arm="baseline")


def test_an_update_that_could_not_run_can_be_retried(study):
    study.enrol("p01", "context")
    session = study.session("p01")
    session.trigger()
    session.add_criterion("Under 90 characters")
    path = study.folder / "settings.ini"
    good = path.read_text()
    path.write_text(good.replace("scripted:model", "scripted:missing"))
    with pytest.raises(TahiError, match="cannot be imported"):
        session.finish()
    assert [update.status for update in session.agent.updates] == ["failed"]
    path.write_text(good)
    session.agent.adapt()
    assert session.state.closed
    assert [line.text for line in session.agent.context.memory] == ["Under 90 characters"]


@pytest.mark.parametrize("arm", ["baseline", "context"])
def test_a_failed_close_is_made_up_for_by_the_next(study, arm):
    study.enrol("p01", arm)
    path = study.folder / "settings.ini"
    good = path.read_text()
    session = study.session("p01")
    session.trigger()
    session.add_criterion("Under 90 characters")
    path.write_text(good.replace("scripted:model", "scripted:missing"))
    with pytest.raises(TahiError):
        session.finish()
    path.write_text(good)
    (later := session.next()).trigger()
    later.finish()
    assert study.sessions().solo_success[0] == 1
    assert [c.text for c in session.agent.context.criteria] == ["Under 90 characters"] * (arm == "context")


def test_memory_and_rubric_follow_each_other_within_a_session(study, prompts):
    agent = teach(study, "p01", "context")
    session = study.session("p01")
    session.trigger()
    ids = {word: next(item.id for item in session.rubric if word in item.text) for word in ("quokka", "exclamation")}
    session.remove_criterion(ids["quokka"])
    agent.edit_line(ids["exclamation"], "No semicolons")
    prompts()
    session.trigger()
    (revision,) = [chat for chat in prompts() if "Reply with the requested text" in chat]
    assert "quokka" not in revision
    assert "exclamation" not in revision
    assert next(item.text for item in session.rubric if item.id == ids["exclamation"]) == "No semicolons"


def test_a_verdict_on_a_carried_criterion_reaches_an_agent_without_context(study, prompts):
    teach(study, "p01", "weight")
    session = study.session("p01")
    session.trigger()
    session.verify(next(item.id for item in session.rubric if "quokka" in item.text), passed=False)
    session.trigger()
    assert 'not met yet: Never use the word "quokka"' in "".join(prompts())
