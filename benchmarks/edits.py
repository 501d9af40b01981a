"""What is learnt from edits: nothing where there is no habit, and what holds for real people's later versions.

`null` replays runs of edits that have no habit in them, and counts those that end with nothing standing:
  flipped   one person's real edits, each turned round by the toss of a coin
  unpaired  a draft and a "version" that are two unrelated texts of the same pool
  random    one text with words or sentences dropped, added, replaced or moved at random
`people` learns from each person's earlier edits and tests on their later ones, beside every other person's criteria.
`cost` counts what the inducer reads and writes in the updates up to session 10 and up to session 40.

Without `--inducer` only what can be computed is learnt, and `cost` is left out. With it, replies are kept in
`--replies`, so that a run that was stopped goes on where it was. Without `--data`, `null` runs on six short
model-written edits that do share a habit. `adapter_fit.py` asks the same of an adapter.
"""

import argparse
import json
import random
import shelve
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from tahi_nb.core.context import Context
from tahi_nb.core.criteria import Criterion
from tahi_nb.core.history import Episode, past_episode
from tahi_nb.domains.text.text_domain import TEXT
from tahi_nb.inputs.task_files import read_edits
from tahi_nb.models.loading import load_model
from tahi_nb.models.protocol import Reply, Request
from tahi_nb.models.recording import Recorded
from tahi_nb.rubric.agreement import wilson
from tahi_nb.rubric.checks.prose import sentences
from tahi_nb.rubric.evolution.evidence import check_of
from tahi_nb.rubric.evolution.induction import find_habits, retest_habits
from tahi_nb.rubric.evolution.revision import evolve
from tahi_nb.rubric.grading import Graders
from tahi_nb.rubric.judge import Judge
from tahi_nb.rubric.labels import Labels, edit_labels

CHECKER = TEXT.checker
People = dict[str, list[Episode]]
# Model-written: a finding, an upbeat ending, and a limitation.
SHORT = [
    (
        "A new boiler control cut gas use by 12%.",
        "This could save families money.",
        "The trial ran for one mild winter.",
    ),
    ("Cover crops raised apple yields.", "Growers may want to try them.", "Soil types were not compared."),
    ("Online booking shortened ferry queues.", "Travellers welcomed the change.", "Weekend sailings were left out."),
    ("Longer hours doubled library visits.", "Other towns could follow.", "No control library was observed."),
    ("Text reminders cut missed appointments.", "They are cheap to adopt.", "Patients without phones were excluded."),
    ("Cooler proving kept loaves fresh longer.", "Customers will notice.", "Freshness was judged by one taster."),
]


class Inducer(Recorded):
    """A recorded model that also keeps what each reply cost, whether it was made now or earlier."""

    def __init__(self, name: str, store: MutableMapping[str, str]) -> None:
        super().__init__(name, store, partial(load_model, name))
        self.spent: list[Reply] = []

    def generate(self, request: Request, *args: Any, **options: Any) -> Reply:
        """One reply."""
        return self.generate_many([request])[0]

    def generate_many(self, requests: Sequence[Request]) -> list[Reply]:
        """Several replies."""
        replies = [Recorded.generate(self, r) for r in requests] if self.hosted else super().generate_many(requests)
        self.spent += replies
        return replies


def share(hits: Sequence[bool]) -> dict[str, Any]:
    """A share of independent runs, with its Wilson interval."""
    return {"share": mean(hits), "interval": wilson(sum(hits), len(hits)), "n": len(hits)}


def clustered(groups: Sequence[Sequence[float]]) -> dict[str, Any]:
    """A pooled mean, with a bootstrap interval over people; over rows if there are under five people."""
    unit = "people" if len(groups) >= 5 else "rows"
    groups = [group for group in groups if group] if unit == "people" else [[x] for group in groups for x in group]
    sums, sizes = np.array([sum(group) for group in groups]), np.array([len(group) for group in groups])
    picks = np.random.default_rng(0).integers(len(groups), size=(4000, len(groups)))
    interval = np.percentile(sums[picks].sum(1) / sizes[picks].sum(1), [2.5, 97.5]).round(3).tolist()
    return {"mean": round(sums.sum() / sizes.sum(), 3), "interval": interval, "over": unit, "n": int(sizes.sum())}


def read_people(path: Path) -> People:
    """Each person's edits, in the file's order."""
    found: People = defaultdict(list)
    for at, edit in enumerate(read_edits(path)):
        found[edit.participant].append(past_episode(f"s{at}", edit.instruction, edit.before, edit.after))
    return found


def contexts(history: Sequence[Episode], inducer: Inducer | None = None, step: int = 1) -> Iterator[Context]:
    """The context after each `step` sessions, as an adapting arm updates it."""
    context, cache = Context(), dict[str, str]()
    for end in range(1, len(history) + 1):
        rubric = evolve(context.criteria, history[:end], CHECKER, context.removed).apply(context.criteria)
        context = context.model_copy(update={"criteria": tuple(one for one in rubric if one.standing)})
        if end % step == 0 or end == len(history):
            for learn in (retest_habits, find_habits) if inducer else ():
                context = learn(context, history[:end], CHECKER, Judge(inducer, cache), step)
            yield context


def at_random(text: str, pool: Sequence[str], dice: random.Random) -> str:
    """The text after one to three random changes."""
    for _ in range(dice.randint(1, 3)):
        split: Callable[[str], Sequence[str]] = dice.choice([sentences, str.split])
        parts, other = list(split(text)), dice.choice(split(dice.choice(pool)))
        at, how = dice.randrange(len(parts)), dice.choice(["drop", "add", "replace", "move"])
        old = parts.pop(at) if how != "add" and len(parts) > 1 else other
        if how != "drop":
            parts.insert(dice.randint(0, len(parts)) if how == "move" else at, old if how == "move" else other)
        text = " ".join(parts)
    return text


def null_run(kind: str, people: People, sessions: int, dice: random.Random) -> list[Episode]:
    """One run of edits with no habit in them."""
    pool = [episode for episodes in people.values() for episode in episodes]
    own = dice.choice([episodes for episodes in people.values() if len(episodes) >= sessions] or [pool])
    rows, drafts = dice.sample(own if kind == "flipped" else pool, sessions), [episode.draft for episode in pool]
    pairs = {
        "flipped": lambda row: dice.sample([row.draft, row.final], 2),
        "unpaired": lambda row: (row.draft, dice.choice(drafts)),
        "random": lambda row: (row.draft, at_random(row.draft, drafts, dice)),
    }[kind]
    return [past_episode(f"n{at}", row.instruction, *pairs(row)) for at, row in enumerate(rows)]


def nulls(files: dict[str, People], inducer: Inducer | None, runs: int, sessions: int, seed: int) -> dict[str, Any]:
    """How often nothing stands at the end of a run, and at every session of it; and no pattern was put to a model."""
    result: dict[str, Any] = {"sessions": sessions}
    for kind in ("flipped", "unpaired", "random"):
        end, always, unasked, junk = [], [], [], []
        for run in range(runs):
            dice = random.Random(f"{seed} {kind} {run}")
            steps = list(contexts(null_run(kind, list(files.values())[run % len(files)], sessions, dice), inducer))
            end.append(not steps[-1].criteria)
            always.append(not any(context.criteria for context in steps))
            unasked.append(not steps[-1].habits)
            junk += [criterion.text for criterion in steps[-1].criteria]
        result[kind] = {"nothing_at_the_end": share(end), "nothing_ever": share(always), "learnt": junk[:10]}
        result[kind] |= {"no_pattern": share(unasked)} if inducer else {}
    return result


def _rise(criteria: Sequence[Criterion], episode: Episode, judge: Judge | None) -> float:
    """Whether criteria favour the person's version (1) or the draft (-1)."""
    net = 0.0
    for criterion in criteria:
        if check := check_of(criterion, CHECKER):
            old, new = (CHECKER.test(check, t, episode.task).passed is False for t in (episode.draft, episode.final))
            net += old - new
        elif judge:
            net += np.sign(np.subtract(*(judge.odds(t, [criterion.text])[0] for t in (episode.final, episode.draft))))
    return float(np.sign(net))


def _fails(criteria: Sequence[Criterion], episode: Episode, earlier: Sequence[Episode], graders: Graders) -> bool:
    """Whether the person's version fails any of their criteria, graded as in a session."""
    labelled = ((one, Labels(edit_labels(one, earlier))) for one in criteria)
    return any(
        graders.grade(episode.final, one, episode.task, CHECKER, known).passed is False for one, known in labelled
    )


def real_people(people: People, first: int, inducer: Inducer | None, later: int | None) -> dict[str, Any]:
    """Criteria from each person's `first` edits (at most 60% of them), on their later ones."""
    cut = {name: min(first, round(0.6 * len(episodes))) for name, episodes in people.items()}
    learnt = {name: [*contexts(people[name][:n], inducer, n)][-1].criteria for name, n in cut.items() if n}
    graders, rows = Graders(judge := inducer and Judge(inducer), None), defaultdict(list)
    for name, criteria in learnt.items():
        tests = people[name][cut[name] :][:later]
        edited = [episode for episode in tests if episode.draft != episode.final]
        own = [_rise(criteria, episode, judge) for episode in edited]
        others = [mean(_rise(learnt[who], e, judge) for who in learnt if who != name) for e in edited]
        rows["later_versions_that_fail"].append([_fails(criteria, episode, people[name], graders) for episode in tests])
        rows["separated_by_own"].append(own)
        rows["separated_by_others"].append(others)
        rows["own_less_others"].append(np.subtract(own, others).tolist())
    lines = {name: [criterion.text for criterion in criteria] for name, criteria in learnt.items() if criteria}
    return {"people": len(learnt), "learnt": lines} | {key: clustered(groups) for key, groups in rows.items()}


def cost(inducer: Inducer) -> dict[str, Any]:
    """Updates for someone who keeps one habit, over 40 sessions in which the same six short tasks recur.

    A recurring text is answered from the record, at the cost that it first had. From the seventh session on, every
    third draft still lacks the habit."""
    history = []
    for at in range(40):
        finding, upbeat, limit = SHORT[at % 6]
        ending = upbeat if at < 6 or at % 3 == 0 else limit
        history.append(past_episode(f"s{at}", "Summarise the study.", f"{finding} {ending}", f"{finding} {limit}"))
    updates, start = [], time.process_time()
    inducer.spent.clear()
    for context in contexts(history, inducer):
        counts = {name: sum(getattr(one, name) for one in inducer.spent) for name in ("input_tokens", "output_tokens")}
        seconds = round(sum(one.seconds for one in inducer.spent), 1)
        updates.append(counts | {"model_seconds": seconds, "standing": [one.text for one in context.criteria]})
        inducer.spent.clear()
    spans = {"1_to_10": updates[:10], "31_to_40": updates[30:]}
    dearest = {f"dearest_of_{name}": max(some, key=lambda one: one["input_tokens"]) for name, some in spans.items()}
    return {"session_10": updates[9], "session_40": updates[39], **dearest, "cpu": round(time.process_time() - start)}


def measure(options: argparse.Namespace, inducer: Inducer | None) -> Iterator[tuple[str, Any]]:
    """The parts that were asked for."""
    files = {name: read_people(options.data / name) for name in ("edits.jsonl", "writers.jsonl") if options.data}
    if "null" in options.only:
        edits = [past_episode("", "Summarise.", f"{finding} {old}", f"{finding} {new}") for finding, old, new in SHORT]
        yield "null", nulls(files or {"bundled": {"": edits}}, inducer, options.runs, options.sessions, options.seed)
    for name, people in files.items() if "people" in options.only else ():
        chosen = random.Random(options.seed).sample(sorted(people), min(options.people or len(people), len(people)))
        yield name, real_people({who: people[who] for who in chosen}, options.first, inducer, options.later)
    if "cost" in options.only and inducer:
        yield "cost", cost(inducer)


def main() -> None:
    """Run the benchmark, and print its figures."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true", help="print one object on one line")
    parser.add_argument("--data", type=Path, help="a folder with edits.jsonl and writers.jsonl")
    parser.add_argument("--only", nargs="+", choices=("null", "people", "cost"), default=("null", "people", "cost"))
    parser.add_argument("--inducer", help="a capable model, such as HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--replies", default="edits-replies", help="the file that keeps the inducer's replies")
    parser.add_argument("--runs", type=int, default=100, help="of each kind of null")
    parser.add_argument("--sessions", type=int, default=6, help="in each null run")
    parser.add_argument("--first", type=int, default=20, help="how many of a person's edits to learn from, at most")
    parser.add_argument("--later", type=int, help="how many later edits to test on; by default all")
    parser.add_argument("--people", type=int, help="a seeded sample of each file's people; by default all")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.inducer:
        with shelve.open(options.replies) as store:
            result = dict(measure(options, Inducer(options.inducer, store)))
    else:
        result = dict(measure(options, None))
    print(json.dumps(result, indent=None if options.json else 1, ensure_ascii=False))


if __name__ == "__main__":
    main()
