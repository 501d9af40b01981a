"""Whether a diagnosis names the cause that was planted, on a real model.

A trial is a study of one simulated person with one rule for slogans. During their sessions the prompt has no room for
what the agent learns, so the first drafts fail in every trial. Then it is given room, with two examples, and
the rule is diagnosed on twelve new tasks. What is planted:

    approximation   the model cannot follow the rule; every draft is corrected, and the agent is told
    generalisation  it can, but of four drafts the person corrects one, or none
    optimisation    it can, and every draft is corrected, but the update fails, keeps nothing, or has no room
    none            it can, every draft is corrected, and the agent is told

Whether the model can is tried first, on six tasks that no diagnosis sees. A rule that is not as expected on five of
them plants nothing, and is listed. Intervals are Wilson's at 95% over trials, of which up to three share a rule.
Enforcement makes no retries, which bears on a remedy and on no cause.
With `--work DIR` every reply is kept: a run goes on from where it stopped, and a changed diagnosis costs only the
drafts that it changes.
"""

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

from graders import ReplyFile
from learning import same_run

import tahi_nb as tahi
from tahi_nb.adapt.protocol import Lesson
from tahi_nb.core.context import Context, Outcome
from tahi_nb.core.criteria import Criterion
from tahi_nb.core.errors import TahiError
from tahi_nb.domains.registry import load_domain
from tahi_nb.harness.diagnosis.causes import ERRORS
from tahi_nb.inputs.settings_file import with_values
from tahi_nb.models.loading import load_model
from tahi_nb.models.recording import Recorded
from tahi_nb.rubric.agreement import wilson
from tahi_nb.rubric.grading import Graders

SHOPS = """bakery, gym, library, florist, dentist, cinema, bank, zoo, hotel, museum, barber, brewery, pharmacy, garage,
nursery, laundry, bookshop, farm, theatre, pizzeria, tailor, campsite"""
TASKS = [tahi.Task(id=shop, instruction=f"Write a slogan for a {shop}.") for shop in re.split(r",\s", SHOPS)]
PAST, CHECKED, NEW = TASKS[:4], TASKS[4:10], TASKS[10:]


class Rule(NamedTuple):
    """A criterion, the person's way to put a draft right, and whether a model of 3B is expected to follow it."""

    text: str
    fix: Callable[[str], str]
    easy: bool = True


def _bare(draft: str) -> str:
    return draft.strip().splitlines()[0].strip('"“”*.! ')


def _words(count: int, draft: str) -> str:
    more = ["here", "for", "you", "and", "yours", "today"]
    return " ".join([*re.findall(r"[\w'’]+", _bare(draft)), *more * 3][:count]) + "."


def _without(letter: str, draft: str) -> str:
    return " ".join([*(word for word in _bare(draft).split() if letter not in word.lower()), "for you."])


def _characters(count: int, draft: str) -> str:
    return _words(18, draft)[: count - 1].strip().ljust(count, ".")


RULES = {
    "seen": [
        Rule("Includes an emoji.", lambda draft: f"{draft} 🌟"),
        Rule("Is all in lower case.", str.lower),
        Rule("Exactly 11 words.", partial(_words, 11), easy=False),
    ],
    "unseen": [  # nothing in the diagnosis was chosen with these in view
        Rule("Includes a hashtag.", lambda draft: f"{draft} #ShopLocal"),
        Rule('Does not use the letter "e".', partial(_without, "e"), easy=False),
        Rule('Mentions "Leeds".', lambda draft: f"{_bare(draft)}, in Leeds."),
        Rule("Exactly 40 characters.", partial(_characters, 40), easy=False),
        Rule('Starts with "New:".', lambda draft: f"New: {_bare(draft)}."),
        Rule("Exactly 13 words.", partial(_words, 13), easy=False),
        Rule("Ends with a question mark.", lambda draft: f"{_bare(draft)}?"),
        Rule('Does not use the letter "a".', partial(_without, "a"), easy=False),
        Rule("Includes a number.", lambda draft: f"{_bare(draft)}, since 1985."),
        Rule('Ends with "Visit today."', lambda draft: f"{_bare(draft)}. Visit today."),
    ],
}


class Fails:
    """An update that raises an error."""

    name = "context"

    def update(self, lesson: Lesson) -> Outcome:
        """Raise it."""
        raise TahiError("The notes could not be written.")


class KeepsNothing:
    """An update that succeeds, and leaves the agent as it began."""

    name = "context"

    def update(self, lesson: Lesson) -> Outcome:
        """An empty context."""
        return Outcome(context=Context())


ROOM: dict[str, object] = {"context.budget": 300, "context.examples": 2}
NO_ROOM: dict[str, object] = {"context.budget": 1, "context.examples": 0}
BROKEN: list[dict[str, object]] = [
    {"arm.context.recipe": f"python:{__name__}:KeepsNothing"},
    {"arm.context.recipe": f"python:{__name__}:Fails"},
    NO_ROOM,
]
_shared: list[Recorded] = []


def shared_model() -> Recorded:
    """The agent's model in every trial, so that a request which two trials make is answered once."""
    return _shared[0]


class Bench:
    """Makes the trials' studies in `folder`."""

    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder, self.options = folder, options
        self.plain = self.drafts(PAST)

    def study(self, settings: dict[str, object]) -> tahi.Study:
        """A new study, with one participant."""
        given = {"agent.model": f"python:{__name__}:shared_model", "agent.max_new_tokens": 32, "enforce.retries": 0}
        given |= {"verifier.model": self.options.reader, "inducer.model": self.options.reader}
        given |= {"study.arms": "baseline, context", "worker.mode": "thread", "worker.idle_seconds": 1}
        given |= {"design.task_order": "fixed", "verifier.entailment": "none"}
        study = tahi.Study.create(Path(tempfile.mkdtemp(dir=self.folder), "study"), PAST + NEW, given | settings)
        study.enrol("simulated", "context")
        return study

    def drafts(self, tasks: list[tahi.Task], told: str = "") -> list[str]:
        """What a new agent writes when it is told this, or nothing."""
        agent = self.study({}).agent("simulated")
        if told:
            agent.remember(told)
        return [text for text, _ in agent.drafts(tasks)]

    def passes(self, rule: Rule, texts: list[str]) -> int:
        """How many of the texts meet a rule."""
        criterion, checker = Criterion(text=rule.text), load_domain("text").checker
        return sum(Graders(None).grade(text, criterion, NEW[0], checker).passed is True for text in texts)

    def unfit(self, rule: Rule) -> str:
        """Why a rule can plant nothing with this model, if so."""
        if self.passes(rule, self.plain[:3]) > 1:
            return "the unadapted drafts meet it"
        if self.passes(rule, [*map(rule.fix, self.plain)]) < len(PAST):
            return "the person's versions do not meet it"
        met = self.passes(rule, self.drafts(CHECKED, rule.text))
        return "" if (met >= 5 if rule.easy else met <= 1) else f"met in {met} of {len(CHECKED)} drafts when told"

    def trial(self, rule: Rule, planted: str, turn: int) -> dict[str, Any]:
        """Plant a cause in the way whose `turn` it is, and diagnose."""
        broken = BROKEN[turn % len(BROKEN)] if planted == "optimisation" else {}
        study = self.study(broken | NO_ROOM)
        for corrects in (False, False, False, turn % 2 == 0) if planted == "generalisation" else [True] * len(PAST):
            (session := study.session("simulated")).trigger()
            if corrects:
                session.edit(rule.fix(session.draft))
            session.finish()
        file = study.folder / "settings.ini"
        file.write_text(with_values(file.read_text(encoding="utf-8"), ROOM | broken), encoding="utf-8")
        if planted in ("approximation", "none"):
            study.agent("simulated").remember(rule.text)
        table = tahi.diagnose(study, criteria=rule.text, progress=False)
        if table.attrs["trouble"]:
            raise SystemExit(table.attrs["trouble"])
        print(f"Planted: {planted}. {tahi.diagnosis_text(table)}\n", file=sys.stderr, flush=True)
        named = "none" if table.empty else table["cause"].iloc[0]
        outcome = "right" if named == planted else "wrong" if named in (*ERRORS, "none") else "cannot tell"
        return {"rule": rule.text, "planted": planted, "named": named, "outcome": outcome}

    def trials(self, rules: list[Rule]) -> Iterator[dict[str, Any]]:
        """Each trial's result, and each rule that is left out."""
        turns = cycle(range(6))
        for rule in rules:
            turn = next(turns) if rule.easy else 0
            if why := self.unfit(rule):
                yield {"rule": rule.text, "left_out": why}
                continue
            for planted in ("generalisation", "optimisation", "none") if rule.easy else ("approximation",):
                yield self.trial(rule, planted, turn)


def figures(results: list[dict[str, Any]]) -> dict[str, Any]:
    """The shares of right, undecided and wrong diagnoses, and what was named for each planted cause."""
    trials = [one for one in results if "outcome" in one]
    found: dict[str, Any] = {"trials": len(trials), "rules": len({one["rule"] for one in trials})}
    for outcome in ("right", "cannot tell", "wrong") if trials else ():
        count = sum(one["outcome"] == outcome for one in trials)
        interval = [round(end, 3) for end in wilson(count, len(trials))]
        found[outcome] = {"count": count, "share": round(count / len(trials), 3), "interval": interval}
    found["named"] = {cause: [t["named"] for t in trials if t["planted"] == cause] for cause in (*ERRORS, "none")}
    return found | {"left_out": {one["rule"]: one["left_out"] for one in results if "left_out" in one}}


def main() -> None:
    """Run the benchmark, and print its figures."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true", help="print one object and nothing else")
    parser.add_argument("--work", type=Path, help="keep the model's replies in this folder")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    reader = "the judge and inducer; checks decide every rule here, so a small model saves time"
    parser.add_argument("--reader", default="HuggingFaceTB/SmolLM2-135M-Instruct", help=reader)
    parser.add_argument("--rules", default="unseen", choices=list(RULES))
    parser.add_argument("--most", type=int, help="how many of those rules, from the first")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        same_run(folder := options.work or Path(scratch), options, "model")
        _shared.append(Recorded(options.model, ReplyFile(folder / "replies.jsonl"), partial(load_model, options.model)))
        results = list(Bench(Path(scratch), options).trials(RULES[options.rules][: options.most]))
    found = {"simulated": True, "model": options.model} | figures(results)
    print(json.dumps(found, indent=None if options.json else 1))


if __name__ == "__main__":
    main()
