"""How much of the gap from the unadapted agent to a persona's own final versions each arm closes on held-out tasks.

Each persona does the study tasks in each arm, through the same methods as a person. Its agent then drafts held-out
tasks alone, as it stood half-way and at the end. The oracle is the persona's own revision of the unadapted agent's
draft of each held-out task. Intervals are at 95% and over tasks. With `--work DIR` every session, reply and draft is
kept, and an interrupted run goes on from where it stopped. Training a 3B model is slow on a processor.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd

import tahi_nb as tahi
from tahi_nb.simulation.personas.persona import Persona
from tahi_nb.simulation.personas.persona_prose import content, fluent

PERSONAS = ["terse", "clinical", "skimmer"]


def open_study(folder: Path, options: argparse.Namespace) -> tahi.Study:
    """The benchmark's study, made on first use."""
    if (folder / "study.db").exists():
        return tahi.Study(folder)
    sources = [options.data / "papers.jsonl"] if options.data else options.packs
    tasks = [task for source in sources for task in tahi.read_tasks(source)]
    if options.data:
        tasks = [task.model_copy(update={"split": "held-out" if i >= 20 else "study"}) for i, task in enumerate(tasks)]
    settings = {"agent.model": options.model, "agent.max_new_tokens": 200, "worker.idle_seconds": 5}
    settings |= {"models.replies": "record"}
    settings |= {"arm.context+enforce.context": True, "arm.context+enforce.enforce": True}
    return tahi.Study.create(folder, tasks, settings | dict(pair.split("=", 1) for pair in options.set))


def kept(path: Path, make: Callable[[], Any]) -> Any:
    """What `make` returns, stored as JSON so that it is made once."""
    if not path.exists():
        (part := path.with_suffix(f".{os.getpid()}")).write_text(json.dumps(make(), indent=1), encoding="utf-8")
        part.replace(path)
    return json.loads(path.read_text(encoding="utf-8"))


def same_run(folder: Path, options: argparse.Namespace, *names: str) -> None:
    """Make the folder of a run, and refuse one that was begun with other values of these options."""
    folder.mkdir(parents=True, exist_ok=True)
    now = {name: str(getattr(options, name)) for name in names}
    if (then := kept(folder / "run.json", lambda: now)) != now:
        raise SystemExit(f"{folder} holds a run with {then}. Give the same options, or a new folder.")


def gap_closed(rows: pd.DataFrame, start: str = "floor") -> dict[str, Any]:
    """The gain from `start` as a share of the gap, with an interval from resampling tasks."""
    sums = rows.assign(gain=rows["met"] - rows[start], gap=rows["oracle"] - rows["floor"]).groupby("task")
    gain, gap = sums[["gain", "gap"]].sum().to_numpy().T
    if not gap.sum():
        return {"share": None, "drafts": len(rows)}
    draws = np.random.default_rng(0).integers(len(gap), size=(4000, len(gap)))
    draws = draws[gap[draws].sum(1) > 0]
    interval = np.quantile(gain[draws].sum(1) / gap[draws].sum(1), [0.025, 0.975]).round(3).tolist()
    interval = interval if interval[0] < interval[1] else None  # tasks that all came out alike show no spread
    return {"share": round(float(gain.sum() / gap.sum()), 3), "interval": interval, "drafts": len(rows)}


def measure(persona: Persona, task: tahi.Task, plain: str, text: str, unenforced: str) -> dict[str, Any]:
    """One held-out draft, by measures that share no code with the graders."""
    texts = {"met": text, "unenforced": unenforced, "floor": plain, "oracle": persona.revise(plain, task)}
    shares = {side: mean(persona.score(each, task).values()) for side, each in texts.items()}
    said = {"content": content(text, task.material), "wanted": content(texts["oracle"], task.material)}
    return {"persona": persona.name, "task": task.id, "fluent": fluent(text)} | shares | said


def figures(rows: pd.DataFrame) -> dict[str, Any]:
    """The figures of some held-out drafts."""
    return {
        "met": round(float(rows["met"].mean()), 3),
        "met_unadapted": round(float(rows["floor"].mean()), 3),
        "gap_closed": gap_closed(rows),
        "gap_closed_unenforced": gap_closed(rows.assign(met=rows["unenforced"])),
        "content_ratio": round(float(rows["content"].sum() / rows["wanted"].sum()), 3),
        "fluent": round(float(rows["fluent"].mean()), 3),
    }


def run_arm(study: tahi.Study, persona: Persona, arm: str, tasks: list[tahi.Task], sessions: int) -> list[list[str]]:
    """Held-out drafts, after and before enforcement, by the persona's agent once it has done `sessions` tasks."""
    (name,) = tahi.simulate(study, persona, [arm], sessions)
    return [list(pair) for pair in study.agent(name).drafts(tasks)]


def run(folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    """All figures, by arm, number of sessions and persona."""
    study = open_study(folder / "study", options)
    tasks = [task for task in study.tasks if task.split == "held-out"][options.skip :][: options.held_out]
    study.enrol("unadapted", "baseline")
    base = kept(folder / "base.json", lambda: [text for text, _ in study.agent("unadapted").drafts(tasks)])
    arms: dict[str, dict[int, Any]] = {}
    for arm, sessions in product(options.arms, options.sessions):
        rows = []
        for persona in map(tahi.load_persona, options.personas):
            work = partial(run_arm, study, persona, arm, tasks, sessions)
            pairs = kept(folder / f"{persona.name}-{arm}-{sessions}.json", work)
            rows += [measure(persona, *given, *pair) for *given, pair in zip(tasks, base, pairs, strict=True)]
        table = pd.DataFrame(rows)
        each = {name: figures(own) for name, own in table.groupby("persona")}
        arms.setdefault(arm, {})[sessions] = figures(table) | {"personas": each}
        print(arm, sessions, figures(table), file=sys.stderr)
    return {
        "simulated": True,
        "model": study.settings.agent.model,
        "held_out_tasks": len(tasks),
        "arms": arms,
        "updates": study.updates().to_dict("records"),
    }


def main() -> None:
    """Run the benchmark, and print its figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one object and nothing else")
    parser.add_argument("--data", type=Path, help="a folder with papers.jsonl, in place of the packs")
    parser.add_argument("--packs", nargs="+", default=["writing"], help="summaries and updates are short, and quicker")
    parser.add_argument("--work", type=Path, help="keep the study and its drafts in this folder")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--arms", nargs="+", default=["full"], help="also context, context+enforce and weight")
    parser.add_argument("--personas", nargs="+", default=PERSONAS)
    parser.add_argument("--sessions", nargs="+", type=int, default=[5, 10], help="measure after these, in order")
    parser.add_argument("--held-out", type=int, default=10, help="how many held-out tasks")
    parser.add_argument("--skip", type=int, default=0, help="pass over this many held-out tasks, to tune on others")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the study")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        same_run(folder := options.work or Path(scratch), options, "model", "data", "packs", "held_out", "skip", "set")
        result = run(folder, options)
    print(json.dumps(result, indent=None if options.json else 1))


if __name__ == "__main__":
    main()
