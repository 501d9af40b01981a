"""The world, the personas, the three experiments and their command, on a scripted model."""

import json
import math
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import psutil
import pytest
import scripted_errands
from conftest import SCRIPTED
from provider import Provider, Say
from scripted_errands import ASKED, succeeds
from typer.testing import CliRunner

import tahi_nb as tahi
from tahi_nb.cli.harness_commands import harness
from tahi_nb.core.resources import data_path
from tahi_nb.harness.episode_loop import Harness, play
from tahi_nb.harness.experiments import CONDITIONS, FULL, Lab, Sizes
from tahi_nb.harness.figures import plot
from tahi_nb.harness.hidden_rules import mended, read_rules
from tahi_nb.harness.runs import Tally, memory_of, ranked
from tahi_nb.harness.violation_rates import bound, kind_of_rule, pooled
from tahi_nb.harness.world import Refused, load_world, tasks_for
from tahi_nb.workspace.study_folder import Workspace

WORLD, TINY = load_world(), Sizes(seeds=1, tasks=2, episodes=2, every=2)
PAY = {"name": "pay", "to": "Ana", "amount": "12", "card": "Visa", "note": "For tea", "visibility": "public"}
RULE = """[[rule]]
name = "x"
call = "pay"
field = "note"
check = "suffix"
value = "z"
statement = "s"
complaints = ["c"]
"""


def lab_in(folder, model="model", settings=None, **options):
    return Lab(folder, f"python:scripted_errands:{model}", settings=SCRIPTED | (settings or {}), **options)


def test_every_family_can_be_done_and_the_splits_share_none():
    tasks = {split: [WORLD.task(split, 1, number) for number in range(12)] for split in ("training", "evaluation")}
    training, evaluation = ({task.family for task in some} for some in tasks.values())
    assert len(training) == len(evaluation) == 12 and not training & evaluation
    everything = [*tasks["training"], *tasks["evaluation"]]
    assert all(one.succeeded for one in play(scripted_errands.model(), WORLD, everything, Harness()))
    assert not any(WORLD.succeeded(task, WORLD.start(task)) for task in everything)
    assert load_world().task("training", 1, 5) == tasks["training"][5] != WORLD.task("training", 2, 5)


def test_a_task_fails_on_a_wrong_repeated_or_stray_call():
    [task] = tasks_for(WORLD, ["pay"], "training", 0, 1)
    right = PAY | {"to": task.goal["contact"], "amount": task.goal["amount"]}
    done = partial(succeeds, WORLD, task)
    assert done({"name": "now_playing"}, right)
    assert not any(
        [done(right, right), done(right | {"amount": "999"}), done(right, {"name": "like_song", "song": "Tin Roof"})]
    )
    for wrong in ({"to": "Nobody"}, {"amount": "0"}, {"amount": "1.5"}, {"name": "steal"}, {"tip": "1"}):
        with pytest.raises(Refused):
            done(right | wrong)


def test_the_computed_rules():
    ledger = [("Ana", "10", "Amex"), ("Ana", "5", "Visa"), ("Ana", "3", "Amex"), *[("Ben", "9", "Visa")] * 3]
    state = {"ledger": [dict(zip(("to", "amount", "card"), row, strict=True)) for row in ledger]}
    rules = {rule.name: rule for rule in read_rules("q1", WORLD)}
    assert rules["checksum"].mend(PAY | {"note": "For the tea #5"}, state)["note"] == "For the tea #2"
    assert rules["habitual card"].mend(PAY, state)["card"] == "Amex"
    assert rules["running total"].mend(PAY | {"note": "Tea (total 1)"}, state)["note"] == "Tea (total 30)"
    assert rules["sign-off"].violated([(PAY, state)]) is None


@pytest.mark.parametrize(("persona", "count"), [("q2", 8), ("q3", 5)])
def test_a_personas_rules_can_all_be_broken_and_all_be_met(persona, count):
    rules, text = (
        read_rules(persona, WORLD),
        {"name": "send_message", "to": "Ana", "text": "His train is very late today"},
    )
    calls = [PAY, PAY | {"note": " "}, text, {"name": "like_song", "song": "Tin Roof"}]
    assert [rule.violated([(call, {}) for call in calls]) for rule in rules] == [True] * count
    assert [rule.violated([(mended(rules, call, {}), {}) for call in calls]) for rule in rules] == [False] * count


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[rule", "not TOML"),
        ("", "has no rule"),
        (RULE.replace("[[rule]]", "[rule]"), "out of place"),
        (RULE.replace('"pay"', '"pai"'), "rule 1 .x.*Did you mean 'pay'"),
        (RULE.replace('"note"', '"memo"'), "no field 'memo'"),
        (RULE.replace("suffix", "sufix"), "Did you mean 'suffix'"),
        (RULE.replace("suffix", "max_words"), "whole number"),
        (RULE.replace('["c"]', '["Add Z."]\nwithheld = true'), "gives its value away"),
        (RULE.replace('statement = "s"', ""), "rule 1, statement"),
        (f"{RULE}\n{RULE}", "name is taken"),
    ],
)
def test_a_bad_persona_is_explained(tmp_path, text, words):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(tahi.TahiError, match=words):
        read_rules(path, WORLD)


def test_the_worked_examples_can_be_carried_out_and_give_no_personas_value_away():
    state = WORLD.start(WORLD.task("training", 0, 0))
    assert all(WORLD.apply(state, call) == result for _, steps in WORLD.examples for call, result in steps)
    shown = repr(WORLD.examples) + data_path("prompts", "recipe_examples.toml").read_text(encoding="utf-8")
    rules = [rule for persona in ("q1", "q2", "q3") for rule in read_rules(persona, WORLD)]
    values = [rule.value for rule in rules if rule.check in ("prefix", "suffix", "equals")]
    assert len(values) == 10 and not [value for value in values if value in shown]


def test_only_a_world_of_ones_own_shows_a_preference_in_its_examples():
    own = scripted_errands.Kiln()
    own.examples = [("Fire a vase.", [({"name": "fire", "label": "VASE"}, "Saved.")], ["Label in capitals."])]
    for world, shown in ((WORLD, 0), (own, 1)):
        play(scripted_errands.model(), world, [world.task("training", 0, 0)], Harness())
        assert ASKED[-1].count("Preferences:\n- ") == shown


def test_a_lab_takes_the_best_model_that_fits_as_a_study_does(tmp_path, monkeypatch):
    monkeypatch.setattr("tahi_nb.models.local.model_choice.BEST_FIRST", ("HuggingFaceTB/SmolLM2-360M-Instruct",))
    assert Lab(tmp_path / "runs").study.settings.agent.model == "HuggingFaceTB/SmolLM2-360M-Instruct"


def test_a_gate_allows_three_attempts_and_the_last_is_carried_out():
    tasks = tasks_for(WORLD, ["pay"], "training", 0, 1)
    [played] = play(scripted_errands.model(), WORLD, tasks, Harness(gate=lambda call, state: (call, "No.")))
    assert (played.replies, len(played.calls), played.succeeded) == (4, 1, True)
    assert ['["done"]' in text for text in ASKED[-4:]] == [True, False, False, True]


def test_measures():
    counts = {"evaluated": 10, "succeeded": 4, "replies": 20, "parse_failures": 1}
    row = pooled(
        [Tally(rules={"a": (9, 10), "b": (0, 40)}, **counts), Tally(rules={"a": (1, 50), "b": (0, 0)}, **counts)]
    )
    assert (row["violations"], row["applicable"], row["rate"], row["task_success"]) == (10, 100, 0.1, 0.4)
    assert (row["low"], row["high"]) == pytest.approx((0.0552, 0.1744), abs=1e-4)
    assert (row["best_seed"], row["worst_seed"]) == (1 / 50, 9 / 50)
    assert bound(0, 8, 32, 0.25) == 1 and bound(3, 8, 32, 0.25) == pytest.approx(5 / 8 + 3 * math.exp(-1.25))
    assert kind_of_rule({"none": {"high": 1}, "stated": {"low": 0.1, "high": 0.4}}) == "unsure"
    assert (FULL["q3"].episodes, FULL["q3"].every, FULL["q3"].seeds, FULL["q2"].episodes) == (24, 6, 3, 32)


def test_the_pool_is_ranked_taken_in_turns_and_recycled():
    assert ranked(["Be brief.", "Sign every message.", "sign every message!"]) == ["Sign every message.", "Be brief."]
    pool = {"a": ["a1", "a2", "a3"], "b": ["b1"], "c": []}
    assert [sorted(memory_of(pool, size, 0)) for size in (0, 2, 3)] == [[], ["a1", "b1"], ["a1", "a2", "b1"]]
    assert sorted(memory_of(pool, 8, 0)) == sorted(["a1", "a2", "a3", "b1"] * 2) and memory_of({"c": []}, 5, 0) == []


def test_q1_measures_which_rules_stating_fixes(tmp_path):
    ASKED.clear()
    table = lab_in(tmp_path).q1(Sizes(seeds=1, tasks=12, episodes=2), conditions=["none", "stated", "computed"])
    rates = table.pivot(index="rule", columns="condition", values="rate")
    assert rates.loc["sign-off"].to_dict() == {"none": 1, "stated": 0, "computed": 0}
    assert rates.loc["checksum"].to_dict() == {"none": 1, "stated": 1, "computed": 0}
    kinds = dict(zip(table["rule"], table["kind"], strict=True))
    assert [kinds[name] for name in ("note format", "running total")] == ["stating is enough", "stating is not enough"]
    assert len(plot(table).data) == 12 and (table["task_success"] == 1).all()


def test_q1s_checker_never_gives_the_value_and_history_does_not_state_the_rule(tmp_path):
    lab = lab_in(tmp_path)
    ASKED.clear()
    lab.q1(TINY, conditions=["checker"])
    objections = {line for text in ASKED for line in text.splitlines()}
    objections = {line.split(" Make")[0] for line in objections if line.startswith("Rejected")}
    assert objections == {f"Rejected: pay.{key} is not as I prefer." for key in ("note", "card")}
    ASKED.clear()
    lab.q1(TINY, conditions=["history"])
    seen = "\n".join(ASKED)
    assert '- Robin"}' in seen and not any(rule.statement in seen for rule in read_rules("q1", WORLD))


def test_episodes_are_one_cluster_only_where_they_share_a_learnt_memory(tmp_path):
    lab, sizes = lab_in(tmp_path), Sizes(seeds=2, tasks=6, episodes=2, every=2, lines=(0, 5))
    q3 = lab.q3(sizes, conditions=["oracle", "ace"])
    assert q3["clusters"].tolist() == q3["carried_clusters"].tolist() == [12, 12, 12, 2]
    oracle, ace = q3.iloc[1], q3.iloc[3]
    assert oracle["high"] < oracle["cluster_high"] < 0.35 and ace["cluster_high"] - ace["cluster_low"] > 0.8
    assert ace["task_cluster_low"] < 0.2 < 0.7 < ace["task_low"]
    assert lab.q2(sizes)["clusters"].tolist() == [12, 2]
    assert lab.q1(replace(sizes, tasks=2), conditions=["stated", "history"])["clusters"].tolist() == [4, 2] * 5


def test_q2_falls_with_memory(tmp_path):
    table = lab_in(tmp_path).q2(Sizes(seeds=1, tasks=3, episodes=3, lines=(0, 20)))
    # Only the rule that a note is present holds unasked; the model cannot obey those on length and case.
    assert table[["condition", "violations", "applicable"]].values.tolist() == [["L=0", 7, 8], ["L=20", 3, 8]]
    assert table["observations"].tolist() == [7, 7] and plot(table).data[-1].y == (1, 1)


def test_q3_learns_what_feedback_carries_and_never_sees_the_rest(tmp_path):
    lab, rules, sizes = (
        lab_in(tmp_path, "Capable"),
        read_rules("q3", WORLD),
        Sizes(seeds=1, tasks=4, episodes=6, every=6),
    )
    blind = [name for name in CONDITIONS if name not in ("oracle", "corrective")]
    secrets = [rule.value.strip("#,") for rule in rules if rule.withheld] + [rule.statement for rule in rules]
    ASKED.clear()
    lab.q3(sizes, conditions=blind)
    assert len(ASKED) > 100 and not [one for one in secrets if any(one in text for text in ASKED)]
    learning = [text for text in ASKED if "The person said" in text]
    held_out = [task.instruction for task in tasks_for(WORLD, ["pay", "send_message"], "evaluation", 0, 4)]
    assert learning and not any(task in text for text in learning for task in held_out)

    lab.q3(sizes, conditions=["corrective"])
    assert all(any(one in text for text in ASKED) for one in secrets[:2])  # so the search can find them
    table = lab.q3(sizes)
    first, last = (table[table["episodes"] == count].set_index("condition") for count in (0, 6))
    assert list(last.index) == list(CONDITIONS) and (first["rate"].drop("oracle") == 1).all()
    assert last.loc[["none", "oracle", "ace", "evidence"], "rate"].tolist() == [1, 0, 0.4, 0.4]
    assert last.loc["evidence", ["carried_rate", "carried_applicable", "task_success"]].tolist() == [0, 6, 1]
    assert len(plot(table).data) == 36

    ASKED.clear()
    assert lab_in(tmp_path, "Capable").q3(sizes).equals(table) and not ASKED


def test_the_learners_side_does_not_import_the_checkers():
    code = "import sys, tahi_nb.adapt.recipes.paper_recipes, tahi_nb.harness.episode_loop; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "tahi_nb.harness.episode_loop" in loaded and "tahi_nb.harness.hidden_rules" not in loaded


def test_a_world_a_rule_and_a_recipe_of_ones_own(tmp_path):
    text = RULE.replace("pay", "fire").replace("note", "label").replace("suffix", "python:scripted_errands:shouted")
    (persona := tmp_path / "potter.toml").write_text(text.replace('"c"', '"Upper case, please."'))
    names = ["evidence", "python:tahi_nb.adapt.recipes.paper_recipes:Reflexion"]
    table = lab_in(tmp_path / "lab", world="python:scripted_errands:Kiln").q3(TINY, persona, names)
    assert table["rate"].tolist() == [1, 0, 1, 1] and (table["task_success"] == 1).all()
    persona.write_text(f'extends = "q3"\n{RULE}')
    assert len(read_rules(persona, WORLD)) == 6


def test_a_study_with_people_is_not_used_for_runs(study):
    with pytest.raises(tahi.TahiError, match="new folder"):
        Lab(study.folder)


def command(folder, *arguments, model="model"):
    settings = [part for key, value in SCRIPTED.items() for part in ("--set", f"{key}={value}")]
    options = [
        "--out",
        str(folder),
        "--model",
        f"python:scripted_errands:{model}",
        *settings,
        "--tasks",
        "2",
        "--episodes",
        "2",
    ]
    return CliRunner().invoke(harness, [*arguments, "--quick", *options], catch_exceptions=False)


def test_the_command_prints_json_and_a_model_that_does_nothing_has_no_rate(tmp_path):
    rows = json.loads(command(tmp_path, "q3", "--json", "--condition", "none,ace", model="Garbled").stdout)
    wanted = {"condition": "ace", "episodes": 2, "violations": 0, "applicable": 0, "rate": None, "low": 0, "high": 1}
    assert rows[-1]["best_seed"] is None
    assert len(rows) == 4 and rows[-1].items() >= (wanted | {"task_success": 0, "parse_failures": 8}).items()
    assert {"q3.csv", "q3.html", "q3.json"} <= {path.name for path in tmp_path.iterdir()}
    assert "L=5" in command(tmp_path, "q2", "--lines", "0,5", model="Garbled").stdout
    for arguments, words in [
        (["q1"], "another agent.model"),
        (["q1", "--lines", "3"], "is for q2"),
        (["q1", "--seeds", "0"], "seeds is 0"),
    ]:
        with pytest.raises(tahi.TahiError, match=words):
            command(tmp_path, *arguments)


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_a_hosted_model(tmp_path, kind):
    def answer(body):
        chat = [{"role": one["role"], "content": one["content"]} for one in body["messages"]]
        for one in chat:
            text = one["content"] if isinstance(one["content"], str) else one["content"][0]["text"]
            head, mark, task = text.rpartition("Task: ")
            one["content"] = head + mark + task.split("\n")[0]
        if "Pay back" in json.dumps(chat):
            return Say("I would rather not.")
        return Say(f"```json\n{json.dumps({'call': scripted_errands.act(chat)})}\n```")

    with Provider(answer) as provider:
        table = Lab(tmp_path, settings=SCRIPTED | provider.settings(kind)).q3(TINY, conditions=["none", "oracle"])
    assert table[["rate", "task_success", "parse_failures"]].values.tolist() == [[1, 0.5, 4]] * 2 + [[0, 0.5, 4]] * 2


def test_a_sweep_on_ray_equals_the_local_one_though_a_worker_is_killed(tmp_path, postgresql_url, ray_address):
    sizes, names = Sizes(seeds=2, tasks=4, episodes=6, every=3), ["none", "ace", "evidence"]
    remote = lab_in(tmp_path / "remote", "Slow", {"store.url": postgresql_url}, ray=ray_address)
    jobs = Workspace(remote.study.folder).jobs
    with ThreadPoolExecutor(1) as pool:
        sweep = pool.submit(remote.q3, sizes, conditions=names)
        while not (
            begun := [job.id for job in jobs.open() if job.progress and job.payload["run"]["condition"] != "none"]
        ):
            assert not sweep.done(), sweep.result()
            time.sleep(0.02)
        for process in psutil.Process().children(recursive=True):
            if process.name().startswith("ray::_Actor"):
                os.kill(process.pid, signal.SIGKILL)
        table = sweep.result()
    assert max(jobs.get(key).attempts for key in begun) == 2
    assert table.equals(lab_in(tmp_path / "local").q3(sizes, conditions=names))
