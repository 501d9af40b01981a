"""A very small simulated study under `preset = paper` that fills every table of the TAHI paper.

Personas of meaning do the first tasks of the `summaries` pack in each arm, and then the study is evaluated. For each
table this prints its size, its estimates with 95% intervals over personas, and the share of its criteria that were
unsure. It shows that the tables can be made with a model; it is far too small to compare arms.

With `--work DIR` every reply and result is kept, and a run goes on from where it stopped.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from learning import same_run

import tahi_nb as tahi
from tahi_nb.analysis.outcomes.methods import verdict_counts
from tahi_nb.analysis.results import Results
from tahi_nb.core.events import Event
from tahi_nb.core.study_events import Guided
from tahi_nb.workspace.study_folder import Workspace

PERSONAS = ["headline", "sceptic", "mechanist", "teacher"]  # those of meaning that are not held back
PARTS = ["solo", "held-out", "sources", "shared", "channels", "merging", "themes"]
TABLES = [*PARTS, "curves", "sharing", "actions", "tokens"]
SHOWN = [
    "arm",
    "participant",
    "number",
    "measure",
    "condition",
    "reference",
    "people",
    "n",
    "criteria",
    "share",
    "mean",
]
SHOWN += ["gain", "low", "high", "overall", "overall_low", "overall_high", "absorbed", "absorbed_low", "absorbed_high"]


def open_study(folder: Path, options: argparse.Namespace) -> tahi.Study:
    """The study, made on first use."""
    if not (folder / "study.db").exists():
        pack, sizes = tahi.read_tasks("summaries"), {"study": options.sessions, "held-out": options.held_out}
        tasks = [task for split, size in sizes.items() for task in [t for t in pack if t.split == split][:size]]
        settings = {"preset": "paper", "study.arms": ["baseline", "context", *["weight"] * options.weights]}
        settings |= {"agent.model": options.model, "agent.max_new_tokens": 110, "agent.max_steps": 1}
        settings |= {"design.task_order": "fixed", "worker.mode": "thread", "models.replies": "record"}
        tahi.Study.create(folder, tasks, settings)
    return tahi.Study(folder)


def take_part(study: tahi.Study, name: str, arm: str, sessions: int) -> None:
    """Have a persona write its rules down as guidelines, which no agent reads, and do its sessions."""
    persona: Any = tahi.load_persona(name)
    study.enrol(participant := f"sim-{name}-{arm}", arm, persona=name)
    if not (log := Workspace(study.folder).log).last(participant=participant, kind="guidelines"):
        text = "\n".join(f"The text {rule.name}." for rule in persona.rules())
        log.append(Event(participant=participant, arm=arm, actor="person", body=Guided(text=text)))
    tahi.simulate(study, name, [arm], sessions)


def described(table: pd.DataFrame) -> dict[str, Any]:
    """A table's rows, and the share of unsure criteria if it rests on verdicts."""
    counts = table.reindex(columns=["decided", "unsure"]).astype(float).sum()
    rows = json.loads(table.filter(SHOWN).to_json(orient="records", double_precision=3))
    unsure = round(counts["unsure"] / counts.sum(), 3) if counts.sum() else None
    return {"unsure": unsure, "rows": [{key: value for key, value in row.items() if value is not None} for row in rows]}


def run(folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    """Do what is left of the study and its evaluation, and describe its tables."""
    study = open_study(folder, options)
    for name in options.personas:
        for arm in study.settings.study.arms:
            take_part(study, name, arm, options.sessions)
    done, results = tahi.evaluate(study, PARTS, progress=not options.json), Results(study)
    tables = {name: described(tahi.analyse(results, name)) for name in TABLES}
    size = {"personas": len(options.personas), "arms": study.settings.study.arms, "sessions": len(results.sessions())}
    return {
        "simulated": True,
        "model": options.model,
        "size": size | {"held_out": len(results.schedule.held_out)},
        "failed": {row["part"]: row["note"] for row in done.to_dict("records") if row["failed"]},
        "failed_updates": int(study.updates()["failed"].sum()),
        "empty": [name for name, table in tables.items() if not table["rows"]],
        "verdicts": {
            key: int(count) for key, count in verdict_counts(results)[["passed", "failed", "unsure"]].sum().items()
        },
        "tables": tables,
    }


def main(arguments: list[str] | None = None) -> None:
    """Run the study, and print its figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one object and nothing else")
    parser.add_argument("--work", type=Path, help="keep the study, its replies and its results in this folder")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--personas", nargs="+", default=PERSONAS[:2], choices=PERSONAS)
    parser.add_argument("--sessions", type=int, default=2, choices=range(1, 7), help="tasks for each persona and arm")
    parser.add_argument("--held-out", type=int, default=2, choices=range(1, 5), help="held-out tasks")
    parser.add_argument("--weights", action="store_true", help="add the arm that trains, and merge adapters too")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        same_run(folder := options.work or Path(scratch), options, "model", "sessions", "held_out", "weights")
        print(json.dumps(run(folder / "study", options), indent=None if options.json else 1))


if __name__ == "__main__":
    main()
