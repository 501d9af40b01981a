"""Weight adaptation inside a study: pairs, the guard, and a worker that dies."""

import psutil
import pytest
from study.test_session import until

import tahi_nb as tahi
from tahi_nb.adapt.weights.weight_update import is_worse, pairs_of
from tahi_nb.core.criteria import Criterion
from tahi_nb.core.history import Edit, Episode
from tahi_nb.rubric.checker import Checker

SMALL = {
    "agent.model": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "agent.precision": "full",  # replies are compared word for word, and eight bits round by what was cached
    "agent.max_new_tokens": 32,
    "weights.guard_tasks": 1,
    "weights.negatives": 0,
    "weights.replay": 0,
    "weights.epochs": 2,
}
ASK = "Describe the life of bees in gardens."


def write(study, text, wait=True):
    session = study.session("p01")
    session.trigger()
    session.edit(text)
    session.finish(wait)
    return session


def set_value(study, key, value):
    path = study.folder / "settings.ini"
    lines = [f"{key} = {value}" if line.startswith(f"{key} =") else line for line in path.read_text().splitlines()]
    path.write_text("\n".join(lines))


def test_a_pair_is_the_unenforced_draft_against_the_last_edit():
    plan = Edit(before="{}", after='{"steps":[]}')
    episode = Episode(session="s", instruction="Do it.", draft="b", unenforced="a", final="c", plan_edit=plan)
    text, planned = pairs_of(episode)
    assert (text.messages[-1]["content"], text.chosen, text.rejected) == ("Do it.", "c", ["a"])
    assert (planned.chosen, planned.rejected) == (plan.after, [plan.before])


def test_a_sample_as_good_as_the_final_is_no_negative():
    episode = Episode(session="s", instruction="Bees visit clover in June.", draft="", final="Bees visit clover.")
    criteria = [Criterion(text="No exclamation marks")]
    samples = ["In June, bees visit clover.", "Bees visit clover!", "Hello there."]
    assert [is_worse(sample, episode, criteria, Checker()) for sample in samples] == [False, True, True]


@pytest.mark.model
def test_the_agent_survives_a_killed_and_a_destructive_update(make_study):
    study = make_study(SMALL | {"worker.mode": "process", "worker.idle_seconds": 10})
    study.enrol("p01", "weight")
    study.enrol("p02", "weight")
    agent = study.agent("p01")
    unadapted = agent.solve(ASK)
    write(study, "In short, bees in spring leave the hive to gather pollen, and the life of the colony grows.")
    first, adapted = agent.adapter, agent.solve(ASK)
    assert agent.updates[-1].status == "live", agent.updates[-1].reason
    assert adapted != unadapted
    assert study.agent("p02").solve(ASK) == unadapted

    set_value(study, "epochs", 200)
    write(study, "In short, bees in summer work all day, and the life of a worker is brief.", wait=False)
    until(lambda: (now := agent.activity()) and now.stage.startswith("Learning"))
    assert study.agent("p02").solve(ASK) == unadapted  # another's turn runs between training steps
    (worker,) = [one for one in psutil.process_iter(["cmdline"]) if str(study.folder) in (one.info["cmdline"] or ())]
    worker.kill()
    assert tahi.Study(study.folder).agent("p01").adapter == first

    # The next worker runs the same update again, now with a step size that wrecks the adapter.
    set_value(study, "epochs", 3)
    set_value(study, "learning_rate", 0.05)
    assert agent.solve(ASK) == adapted
    weights = [update for update in agent.updates if update.by == "weights"]
    assert [update.status for update in weights] == ["live", "refused"]
    assert weights[-1].guard.trials[0].after != weights[-1].guard.trials[0].before
    assert list(first.parent.iterdir()) == [first]

    session = study.session("p01")
    session.trigger()
    session.finish()
    assert (agent.updates[-1].status, agent.adapter) == ("skipped", first)
    assert study.sessions().adapter_version.tolist() == [0, 2, 2]
    agent.rollback(0)
    assert agent.solve(ASK) == unadapted
