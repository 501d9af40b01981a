"""How far rubrics can be trusted: the compiler, the graders, and evolution on simulated and on real people.

`evolution`: a real model plans and drafts each task once, and every persona edits those same drafts. A hidden rule that
a draft fails counts as caught only if some criterion agrees with that rule on the draft, on the persona's final version
and on every partial revision in between (made by letting the persona overlook faults at random). A criterion that fails
the draft for another reason therefore earns nothing. Criteria that a persona would write in the rubric are left out.

`people` needs `--data DIR` with `edits.jsonl`. Each person's edits are replayed in file order. Criteria learnt from the
earlier ones separate a later edit if they fail its draft more often than its final version, and reverse it if less.
Intervals resample whole personas or people, so with few of them they are rough.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tahi_nb.agent.planner import make_plan
from tahi_nb.core.criteria import Criterion
from tahi_nb.core.errors import TahiError
from tahi_nb.core.history import Episode, Remark
from tahi_nb.core.resources import prompt
from tahi_nb.core.tasks import Task
from tahi_nb.domains.text.text_domain import TEXT
from tahi_nb.inputs.task_files import read_edits, read_tasks
from tahi_nb.models.local.local_model import LocalModel
from tahi_nb.models.protocol import Message, Model, Request
from tahi_nb.rubric.checks.prose import words
from tahi_nb.rubric.evolution.revision import evolve
from tahi_nb.rubric.grading import Graders
from tahi_nb.simulation.personas.persona import Persona
from tahi_nb.simulation.personas.persona_files import load_persona, persona_names

PARTS = ("compiler", "labels", "evolution", "people")
PARTIAL_REVISIONS = 8
Start = tuple[Task, str, Sequence[Criterion]]  # a task, its first draft, and the model's own criteria


def share(groups: Sequence[Counter[str]], hits: str, total: str, minus: str = "") -> dict[str, Any]:
    """A pooled share, or a difference of two, with a 95% bootstrap interval over the groups."""
    top = np.array([group[hits] - group[minus] for group in groups])
    bottom = np.array([group[total] for group in groups])
    if not bottom.sum():
        return {"value": None, "n": 0}
    picks = np.random.default_rng(0).integers(len(groups), size=(4000, len(groups)))
    tops, bottoms = top[picks].sum(1), bottom[picks].sum(1)
    low, high = np.percentile(tops[bottoms > 0] / bottoms[bottoms > 0], [2.5, 97.5])
    spread = {"low": round(low, 3), "high": round(high, 3)} if np.count_nonzero(bottom) > 1 and low < high else {}
    return {"value": round(top.sum() / bottom.sum(), 3), **spread, "count": int(top.sum()), "n": int(bottom.sum())}


def initial_rubric(model: Model, task: Task) -> Sequence[Criterion]:
    """The criteria of the model's plan. A plan that is not usable is sampled again, as a participant would ask."""
    for seed in range(3):
        with suppress(TahiError):
            return make_plan(model, task, TEXT, sampling=Request([], temperature=0.7 * bool(seed), seed=seed)).criteria
    return make_plan(model, task, TEXT, sampling=Request([], temperature=1.0)).criteria


def first_drafts(model: Model, tasks: Sequence[Task]) -> list[Start]:
    """The unadapted model's plan criteria and first draft for each task."""
    starts: list[Start] = []
    for task in tasks:
        chat: list[Message] = [
            {"role": "system", "content": prompt("system", memory=[], skills=[])},
            {"role": "user", "content": task.instruction},
        ]
        criteria = initial_rubric(model, task)
        starts.append((task, model.generate(Request(chat, 160, no_repeat=6)).text.strip(), criteria))
    return starts


def persona_episode(persona: Persona, task: Task, draft: str, index: int, speaks: bool) -> Episode:
    """One session of a persona: their edit and, if they speak, their message, comments and plan step."""
    reaction, remarks = persona.react(draft, task, index, 0), []
    if speaks:
        remarks = [Remark(channel="deliverable", text=text, quote=span) for span, text in reaction.comments]
        remarks += [Remark(channel="message", text=reaction.message)] if reaction.message else []
        remarks += [Remark(channel="plan", text=reaction.plan_step)] if reaction.plan_step else []
    final = persona.revise(draft, task, index)
    return Episode(
        session=f"s{index}",
        instruction=task.instruction,
        source=task.material,
        draft=draft,
        final=final,
        remarks=tuple(remarks),
    )


def partial_revisions(name: str, starts: Sequence[Start]) -> list[list[str]]:
    """For each draft, versions in which the persona put right only some of its faults."""
    careless = [load_persona(name, overlook=0.5, seed=seed) for seed in range(PARTIAL_REVISIONS)]
    return [[one.revise(draft, task, index) for one in careless] for index, (task, draft, _) in enumerate(starts)]


def replay(
    name: str, starts: Sequence[Start], between: Sequence[Sequence[str]], graders: Graders, speaks: bool, slips: float
) -> Counter[str]:
    """Counts of failures caught and of false failures, for one persona over all sessions."""
    persona, counts = load_persona(name, noise=slips, overlook=slips), Counter[str]()
    history: list[Episode] = []
    carried: list[Criterion] = []
    for index, (task, draft, initial) in enumerate(starts):
        history.append(episode := persona_episode(persona, task, draft, index, speaks))
        evolved = evolve([*carried, *initial], history, TEXT.checker).apply([*carried, *initial])
        versions = list(dict.fromkeys([draft, episode.final, *between[index]]))
        scores = [persona.score(text, task, index) for text in versions]
        failures = [[not score[rule] for score in scores] for rule, met in scores[0].items() if not met]
        counts["failures"] += len(failures)
        for key, rubric in {"initial": initial, "evolved": evolved, "carried": [*carried, *initial]}.items():
            verdicts = [[graders.grade(text, one, task, TEXT.checker).passed for text in versions] for one in rubric]
            patterns = [[passed is False for passed in row] for row in verdicts]
            counts[f"{key} caught"] += sum(pattern in patterns and not all(pattern) for pattern in failures)
            for one, row in zip(rubric, verdicts, strict=True):
                accepted = row[versions.index(episode.final)]
                if key == "initial" or one.origin == "evolved":
                    counts[f"{key} {'unsure' if accepted is None else 'decided'}"] += 1
                    counts[f"{key} false"] += accepted is False
        carried = [one for one in evolved if one.standing and one.origin == "evolved"]
    counts["standing at the end"] = len(carried)
    return counts


def evolution(name: str, sessions: int, personas: Sequence[str]) -> dict[str, Any]:
    """Initial against evolved rubrics. `carried` is the rubric before the session, which has not seen its edit."""
    model = LocalModel(name)
    starts = first_drafts(model, [task for task in read_tasks("writing") if task.split == "study"][:sessions])
    graders = Graders(judge=model, entailment=None)
    between = {persona: partial_revisions(persona, starts) for persona in personas}
    result: dict[str, Any] = {"participants": "simulated", "model": name, "sessions": len(starts)}
    conditions = {"edits_and_remarks": (True, 0.0), "edits_only": (False, 0.0), "noise_and_overlook_0.15": (True, 0.15)}
    for condition, (speaks, slips) in conditions.items():
        groups = [replay(persona, starts, between[persona], graders, speaks, slips) for persona in personas]
        result[condition] = {
            "caught": {key: share(groups, f"{key} caught", "failures") for key in ("initial", "evolved", "carried")},
            "gain": {
                key: share(groups, f"{key} caught", "failures", "initial caught") for key in ("evolved", "carried")
            },
            "false_failures": {
                "same_session": share(groups, "evolved false", "evolved decided"),
                "next_session": share(groups, "carried false", "carried decided"),
                "initial": share(groups, "initial false", "initial decided"),
            },
            "unsure": {key: sum(group[f"{key} unsure"] for group in groups) for key in ("initial", "evolved")},
            "by_persona": {
                persona: {key: group[key] for key in ("failures", "evolved caught", "standing at the end")}
                for persona, group in zip(personas, groups, strict=True)
            },
        }
    return result


def rubrics_over_time(episodes: Sequence[Episode]) -> list[list[Criterion]]:
    """The standing criteria after each of a person's edits."""
    rubrics: list[list[Criterion]] = [[]]
    for end in range(1, len(episodes) + 1):
        rubrics.append(
            [one for one in evolve(rubrics[-1], episodes[:end], TEXT.checker).apply(rubrics[-1]) if one.standing]
        )
    return rubrics[1:]


def best_length(episodes: Sequence[Episode]) -> Criterion:
    """The one word bound that best separates everyone's edits. It sees the answers, so it flatters not learning."""
    sizes = [(len(words(episode.draft)), len(words(episode.final))) for episode in episodes]
    nets = {}
    for bound in sorted({size for pair in sizes for size in pair if size}):
        nets[f"Uses at least {bound} words."] = sum((old < bound) - (new < bound) for old, new in sizes)
        nets[f"Uses at most {bound} words."] = sum((old > bound) - (new > bound) for old, new in sizes)
    return Criterion(text=max(nets, key=nets.__getitem__))


def _needs(file: str) -> dict[str, Any]:
    return {"skipped": f"No data from real people is bundled. Give --data a folder that holds {file}."}


def people(data: Path | None) -> dict[str, Any]:
    """Learnt criteria on real people's later edits, beside two fixed rubrics and another person's learnt one."""
    if data is None:
        return _needs("edits.jsonl")
    edits: dict[str, list[Episode]] = defaultdict(list)
    for index, edit in enumerate(read_edits(data / "edits.jsonl")):
        episode = Episode(session=f"s{index}", instruction=edit.instruction, draft=edit.before, final=edit.after)
        edits[edit.participant].append(episode)
    learnt = {person: rubrics_over_time(episodes) for person, episodes in edits.items()}
    others = dict(zip(learnt, [*list(learnt)[1:], *list(learnt)[:1]], strict=True))
    general = ("Is exactly one sentence.", "Uses at most 30 words.", "Uses only numbers that occur in the source.")
    fixed, graders = [Criterion(text=text) for text in general], Graders(entailment=None)
    hindsight = best_length([episode for episodes in edits.values() for episode in episodes])
    rubrics: dict[str, Callable[[str, int], Sequence[Criterion]]] = {
        "learnt": lambda person, seen: learnt[person][seen - 1],
        "no_learning": lambda person, seen: fixed,
        "best_fixed_length": lambda person, seen: [hindsight],
        "another_persons": lambda person, seen: learnt[others[person]][:seen][-1],
    }
    groups = [Counter[str]() for _ in edits]
    for counts, (person, episodes) in zip(groups, edits.items(), strict=True):
        for seen, episode in enumerate(episodes[1:], 1):
            changed = episode.draft.split() != episode.final.split()
            counts["edits"] += changed
            for key, rubric in rubrics.items():
                criteria = rubric(person, seen)
                before, after = (
                    sum(graders.grade(text, one, episode.task, TEXT.checker).passed is False for one in criteria)
                    for text in (episode.draft, episode.final)
                )
                counts[f"{key} net"] += (before > after) - (before < after)
                counts.update({f"{key} separated": int(before > after), f"{key} reversed": int(before < after)})
                counts.update({f"{key} false": after, f"{key} criteria": len(criteria)})
                counts[f"{key} any"] += changed and bool(criteria)
    result: dict[str, Any] = {"participants": "real", "people": len(edits), "no_learning_criteria": general}
    result["best_fixed_length_criterion"] = hindsight.text
    for key in rubrics:
        result[key] = {name: share(groups, f"{key} {name}", "edits") for name in ("separated", "reversed", "net")}
        result[key]["had_criteria"] = share(groups, f"{key} any", "edits")
        result[key]["false_failures"] = share(groups, f"{key} false", f"{key} criteria")
    result["net_gain"] = {key: share(groups, "learnt net", "edits", f"{key} net") for key in list(rubrics)[1:]}
    return result


def measure(args: argparse.Namespace) -> dict[str, Any]:
    """The parts that were asked for."""
    from graders import compiler_cases, label_agreement

    parts: dict[str, Callable[[], Any]] = {
        "compiler": compiler_cases,
        "labels": lambda: label_agreement(args.data) if args.data else _needs("criteria_labels.jsonl"),
        "evolution": lambda: evolution(args.model, args.sessions, args.personas or persona_names()),
        "people": lambda: people(args.data),
    }
    return {name: parts[name]() for name in args.only}


def show(result: dict[str, Any], indent: str = "") -> None:
    """Print nested results, a share to a line."""
    for name, value in result.items():
        if isinstance(value, dict) and value.get("value") is not None:
            interval = f" ({value['low']:.1%} to {value['high']:.1%})" if "low" in value else ""
            print(f"{indent}{name}: {value['value']:.1%}{interval}, n = {value['n']}")
        elif isinstance(value, dict) and any(isinstance(inner, dict) for inner in value.values()):
            print(f"{indent}{name}")
            show(value, f"{indent}  ")
        else:
            print(f"{indent}{name}: {value}")


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder that holds criteria_labels.jsonl and edits.jsonl")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--sessions", type=int, default=10)
    parser.add_argument("--personas", nargs="+", help="names or files; the default is every bundled one with rules")
    args = parser.parse_args()
    if args.sessions < 1:
        parser.error("--sessions must be at least 1")
    try:
        result = measure(args)
    except TahiError as error:
        sys.exit(str(error))
    if args.json:
        print(json.dumps(result))
    else:
        show(result)


if __name__ == "__main__":
    main()
