"""How often the embedded model's charts are right, and how much of a chart persona's taste each arm learns.

A chart is right if Chromium finds marks on its page, and its spec draws the columns that the task lists and no others.
The gap runs from the unadapted agent's share of a persona's hidden rules, on held-out tasks, to that of its own
revisions. With `--data DIR` the tasks in `data/chart_tasks.jsonl` are set on `DIR/tables`, for both figures; personas
always work through the bundled study tasks. With `--work DIR`, an interrupted run goes on from where it stopped.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from learning import kept

import tahi_nb as tahi
from tahi_nb.domains.charts.checking.anatomy import read_figure
from tahi_nb.domains.charts.spec.encodings import layouts
from tahi_nb.domains.charts.spec.pages import page_spec
from tahi_nb.inputs.datasets import read_dataset, table_csv
from tahi_nb.simulation.personas.persona import Persona


def tasks_over(data: Path | None) -> list[tahi.Task]:
    """The held-out tasks of the pack, or the benchmark's tasks for those tables that `data` has."""
    if data is None:
        return [task for task in tahi.read_tasks("charts") if task.split == "held-out"]
    lines = Path(__file__).with_name("data").joinpath("chart_tasks.jsonl").read_text(encoding="utf-8").splitlines()
    tasks = [
        tahi.Task(
            id=f"table-{number}",
            instruction=row["instruction"],
            table=row["table"],
            source=table_csv(data / "tables" / row["table"]),
            meta={"columns": row["columns"]},
        )
        for number, row in enumerate(map(json.loads, lines), 1)
        if (data / "tables" / row["table"]).exists()
    ]
    if not tasks:
        sys.exit(f"{data / 'tables'} has none of the tables that benchmarks/data/chart_tasks.jsonl names.")
    return tasks


def draft(study: tahi.Study, participant: str, task: tahi.Task) -> list[str]:
    """A solo chart after and before enforcement. One that could not be made is empty, and counts as wrong."""
    try:
        return list(study.agent(participant).drafts([task])[0])
    except tahi.TahiError as error:
        print(f"{task.id}: {error}", file=sys.stderr)
        return ["", ""]


def rightness(tasks: list[tahi.Task], pages: list[str]) -> dict[str, Any]:
    """The shares of charts that render and that are right, and the share that a choice by lot would get right."""
    renders, right, by_lot = [], [], []
    for task, page in zip(tasks, pages, strict=True):
        spec, wanted = page_spec(page), {*task.meta["columns"], None}
        renders.append(bool(spec and read_figure(page).marks))
        right.append(bool(renders[-1] and spec and {spec.x, *spec.y, spec.color, None} == wanted))
        offered = layouts(task.instruction, read_dataset(task.source))
        by_lot.append(mean({one.x, *one.y, one.color, None} == wanted for one in offered))
    wrong = [task.instruction for task, good in zip(tasks, right, strict=True) if not good]
    return {"tasks": len(tasks), "renders": mean(renders), "right": mean(right), "by_lot": mean(by_lot), "wrong": wrong}


def met(persona: Persona, tasks: list[tahi.Task], pages: list[str]) -> float:
    """The mean share of the persona's hidden rules that the pages meet."""
    return mean(mean(persona.score(page, task).values()) for page, task in zip(pages, tasks, strict=True))


def run_arm(study: tahi.Study, persona: Persona, arm: str, tasks: list[tahi.Task], sessions: int) -> list[list[str]]:
    """Held-out charts by the persona's agent once it has done `sessions` tasks."""
    (name,) = tahi.simulate(study, persona, [arm], sessions)
    return [draft(study, name, task) for task in tasks]


def run(folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    """All figures."""
    settings = {"agent.model": options.model, "worker.idle_seconds": 30}
    settings |= dict(pair.split("=", 1) for pair in options.set)
    study = tahi.Study(folder) if (folder / "study.db").exists() else tahi.Study.create(folder, "charts", settings)
    study.enrol("unadapted", "baseline")
    tasks = tasks_over(options.data)
    base = kept(folder / "base.json", lambda: [draft(study, "unadapted", task)[0] for task in tasks])
    result = {"model": study.settings.agent.model, "charts": rightness(tasks, base)}
    print(result, file=sys.stderr)
    chosen = sorted({at * len(tasks) // options.held_out for at in range(options.held_out)})
    tasks, base = [tasks[at] for at in chosen], [base[at] for at in chosen]
    arms: dict[str, dict[str, Any]] = {}
    for arm in options.arms:
        for persona in map(tahi.load_persona, options.personas):
            low, high = met(persona, tasks, base), met(persona, tasks, list(map(persona.revise, base, tasks)))
            work = partial(run_arm, study, persona, arm, tasks, options.sessions)
            pairs = kept(folder / f"{persona.name}-{arm}-{options.sessions}.json", work)
            after, before = ([pair[side] for pair in pairs] for side in range(2))
            arms.setdefault(arm, {})[persona.name] = {
                "baseline": low,
                "oracle": high,
                "met": met(persona, tasks, after),
                "gap_closed": (met(persona, tasks, after) - low) / (high - low),
                "gap_closed_unenforced": (met(persona, tasks, before) - low) / (high - low),
                "right": rightness(tasks, after)["right"],
            }
            print(arm, persona.name, arms[arm][persona.name], file=sys.stderr)
    learning = {"simulated": True, "sessions": options.sessions, "held_out_tasks": len(tasks), "arms": arms}
    return result | learning | {"updates": study.updates().to_dict("records")}


def main() -> None:
    """Run the benchmark, and print its figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one object and nothing else")
    parser.add_argument("--data", type=Path, help="a folder with tables/, in place of the pack's held-out tasks")
    parser.add_argument("--work", type=Path, help="keep the study and its charts in this folder")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--arms", nargs="*", default=["full"], help="give none to measure only the charts")
    parser.add_argument("--personas", nargs="+", default=["presenter", "journal"])
    parser.add_argument("--sessions", type=int, default=10)
    parser.add_argument("--held-out", type=int, default=17, help="how many of the tasks personas score, evenly spread")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the study")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        result = run(options.work or Path(scratch), options)
    print(json.dumps(result, indent=None if options.json else 1))


if __name__ == "__main__":
    main()
