"""How much of the gap from the unadapted agent to a persona's own final versions each arm closes on held-out tasks.

Each persona does the study tasks in each arm, through the same methods as a person. Its agent then drafts held-out
tasks alone, as it stood half-way and at the end. The oracle is the persona's own revision of the unadapted agent's
draft of each held-out task. With `--work DIR`, an interrupted run goes on from where it stopped.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import tahi_nb as tahi
from tahi_nb.simulation.personas.persona import Persona
from tahi_nb.simulation.personas.persona_prose import content, fluent

ARMS = ["context", "context+enforce", "weight", "full"]
PERSONAS = ["terse", "clinical", "skimmer"]


def open_study(folder: Path, options: argparse.Namespace) -> tahi.Study:
    """The benchmark's study, made on first use."""
    if (folder / "study.db").exists():
        return tahi.Study(folder)
    tasks = tahi.read_tasks(options.data / "papers.jsonl" if options.data else "writing")
    if options.data:
        tasks = [task.model_copy(update={"split": "held-out" if i >= 20 else "study"}) for i, task in enumerate(tasks)]
    settings = {"agent.model": options.model, "agent.max_new_tokens": 200, "worker.idle_seconds": 5}
    settings |= {"arm.context+enforce.context": True, "arm.context+enforce.enforce": True}
    return tahi.Study.create(folder, tasks, settings | dict(pair.split("=", 1) for pair in options.set))


def kept(path: Path, make: Callable[[], Any]) -> Any:
    """What `make` returns, stored as JSON so that it is made once."""
    if not path.exists():
        path.write_text(json.dumps(make(), indent=1), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def measure(persona: Persona, tasks: list[tahi.Task], texts: list[str]) -> dict[str, float]:
    """Means over tasks, by measures that share no code with the graders."""
    rows = list(zip(texts, tasks, strict=True))
    return {
        "met": mean(mean(persona.score(text, task).values()) for text, task in rows),
        "content": mean(content(text, task.material) for text, task in rows),
        "fluent": mean(fluent(text) for text in texts),
    }


def run_arm(study: tahi.Study, persona: Persona, arm: str, tasks: list[tahi.Task], sessions: int) -> list[list[str]]:
    """Held-out drafts, after and before enforcement, by the persona's agent once it has done `sessions` tasks."""
    (name,) = tahi.simulate(study, persona, [arm], sessions)
    return [list(pair) for pair in study.agent(name).drafts(tasks)]


def run(folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    """All figures, by arm, number of sessions and persona."""
    study = open_study(folder, options)
    tasks = [task for task in study.tasks if task.split == "held-out"][options.skip :][: options.held_out]
    study.enrol("unadapted", "baseline")
    base = kept(folder / "base.json", lambda: [text for text, _ in study.agent("unadapted").drafts(tasks)])
    personas = [tahi.load_persona(name) for name in options.personas]
    floor = {p.name: measure(p, tasks, base) for p in personas}
    oracle = {p.name: measure(p, tasks, list(map(p.revise, base, tasks))) for p in personas}

    def figures(persona: Persona, pairs: list[list[str]]) -> dict[str, float]:
        low, high = floor[persona.name], oracle[persona.name]
        after, before = (measure(persona, tasks, list(texts)) for texts in zip(*pairs, strict=True))
        return {
            "met": after["met"],
            "gap_closed": (after["met"] - low["met"]) / (high["met"] - low["met"]),
            "gap_closed_unenforced": (before["met"] - low["met"]) / (high["met"] - low["met"]),
            "content_ratio": after["content"] / high["content"],
            "fluent": after["fluent"],
        }

    arms: dict[str, dict[int, Any]] = {}
    for arm in options.arms:
        for sessions in (0, *options.sessions):
            each = {}
            for persona in personas:
                path = folder / f"{persona.name}-{arm}-{sessions}.json"
                work = partial(run_arm, study, persona, arm, tasks, sessions)
                each[persona.name] = figures(persona, kept(path, work) if sessions else [[text, text] for text in base])
            means = {key: mean(row[key] for row in each.values()) for key in each[personas[0].name]}
            arms.setdefault(arm, {})[sessions] = means | {"personas": each}
            print(arm, sessions, {key: round(value, 2) for key, value in means.items()}, file=sys.stderr)
    return {
        "simulated": True,
        "model": study.settings.agent.model,
        "held_out_tasks": len(tasks),
        "baseline": floor,
        "oracle": oracle,
        "arms": arms,
        "updates": study.updates().to_dict("records"),
    }


def main() -> None:
    """Run the benchmark, and print its figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one object and nothing else")
    parser.add_argument("--data", type=Path, help="a folder with papers.jsonl, in place of the writing pack")
    parser.add_argument("--work", type=Path, help="keep the study and its drafts in this folder")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--arms", nargs="+", default=ARMS)
    parser.add_argument("--personas", nargs="+", default=PERSONAS)
    parser.add_argument("--sessions", nargs="+", type=int, default=[5, 10], help="measure after these, in order")
    parser.add_argument("--held-out", type=int, default=10, help="how many held-out tasks")
    parser.add_argument("--skip", type=int, default=0, help="pass over this many held-out tasks, to tune on others")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the study")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        result = run(options.work or Path(scratch), options)
    print(json.dumps(result, indent=None if options.json else 1))


if __name__ == "__main__":
    main()
