"""A domain that the package has never heard of is piloted, evaluated, diagnosed and reported like its own."""

from typing import Literal

import pytest
from domains.test_code import sandboxed

import tahi_nb as tahi
from tahi_nb.analysis.evaluation.offline import merge_contexts
from tahi_nb.analysis.results import Results
from tahi_nb.core.context import Context
from tahi_nb.core.criteria import Criterion
from tahi_nb.rubric.check import Check, verdict


class Shouts(Check):
    kind: Literal["shouts"] = "shouts"

    def describe(self):
        return "Is shouted."

    def test(self, text, source=""):
        return verdict(text.isupper(), "Capitals were counted.")


class SignChecker(tahi.Checker):
    checks = (Shouts(),)

    def criteria(self, task):
        return ["Is shouted."]


class SignEditor(tahi.Editor):
    def page(self, text):
        return f"<marquee>{text}</marquee>"


SIGNS = tahi.Domain("signs", "sign.txt", SignChecker(), editor=SignEditor())
NAME = "python:analysis.test_own_domain:SIGNS"


def tasks(*domains, split="study"):
    made = [{"id": f"{split}-{at}", "instruction": f"Warn of bees, {split} {at}."} for at in range(len(domains))]
    return [tahi.Task(**task, domain=domain, split=split) for task, domain in zip(made, domains, strict=True)]


def test_a_pilot_on_a_domain_that_no_persona_knows_says_so_and_runs_to_the_report(make_study):
    study = make_study({"study.domain": NAME}, tasks("", "") + tasks("", split="held-out"))
    with pytest.raises(tahi.TahiError, match="terse has rules for text, but the study's tasks ask for signs"):
        tahi.simulate(study, "terse")
    with pytest.warns(UserWarning, match="No persona in this pilot knows signs.*the design runs"):
        assert tahi.simulate(study, arms=["context"], sessions=2) == ["sim-uncritical-context"]
    sessions = study.sessions()
    assert list(sessions.edit_distance) == [0, 0] and sessions[["hidden_met", "rating"]].isna().all(axis=None)
    assert not tahi.evaluate(study, progress=False).failed.any()
    for stage in ("frozen", "held-out"):
        verdicts = Results(study).verdicts(stage).query("origin == 'task'")
        assert set(zip(verdicts.criterion, verdicts.grader, verdicts.passed, strict=True)) == {
            ("Is shouted.", "check", 0)
        }
    assert set(tahi.diagnose(study, tasks=1, progress=False).criterion) == {"Is shouted."}
    page = tahi.report(study).read_text()
    assert "&lt;marquee&gt;Bees" in page and "its sessions show that the design runs" in page


@sandboxed
def test_a_code_study_is_evaluated_by_its_tests(make_study):
    first, second = tahi.read_tasks("code")[:2]
    pack = [first, second.model_copy(update={"split": "held-out"})]
    study = make_study({"agent.model": "python:domains.test_code:Coder"}, pack)
    with pytest.warns(UserWarning, match="No persona in this pilot knows code"):
        tahi.simulate(study, arms=["enforce"], sessions=1)
    assert not tahi.evaluate(study, ["frozen", "held-out"], progress=False).failed.any()
    results = Results(study)
    frozen = tahi.analyse(results, "frozen").set_index(["measure", "condition"])
    assert list(frozen.loc["Task's own criteria"].loc["adapted", ["reference_mean", "mean"]]) == [0, 1]
    assert set(results.verdicts("held-out").query("origin == 'task'").passed) == {0}  # it solves only the first
    assert "Task&#39;s own criteria" in tahi.report(study).read_text()


def test_a_held_out_task_is_held_only_to_what_was_learnt_in_its_domain(make_study):
    study = make_study({"design.task_order": "fixed"}, tasks("text", NAME) + tasks("text", NAME, split="held-out"))
    study.enrol("ann", "baseline")
    for wish in ("No exclamation marks.", "At most 3 words."):
        session = study.session("ann")
        session.trigger()
        session.add_criterion(wish)
        session.finish()
    assert not tahi.evaluate(study, "held-out", progress=False).failed.any()
    rubrics = Results(study).verdicts("held-out").groupby("task").criterion.agg(set)
    assert list(rubrics) == [{"No exclamation marks."}, {"At most 3 words.", "Is shouted."}]


def test_criteria_of_two_domains_do_not_clash_when_contexts_are_merged():
    def merged(*domains):
        wishes = zip(("At most 5 words.", "At least 50 words."), domains, strict=True)
        contexts = [Context(criteria=(Criterion(text=text, domain=domain),)) for text, domain in wishes]
        return len(merge_contexts(contexts, lambda domain: tahi.Checker()).criteria)

    assert (merged("signs", "text"), merged("text", "text"), merged("", "text")) == (2, 1, 1)
