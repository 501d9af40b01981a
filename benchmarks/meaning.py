"""What an agent learns from the silent edits of personas of meaning, on held-out tasks.

Each persona edits the unadapted agent's drafts of its study tasks, and the edits are imported together. The agent then
drafts held-out tasks in three ways: `context` is the arm of that name; `examples` is the same agent with no room for
memory or skills; `paper` is that arm under `preset = paper`. The gap runs from the share of the persona's hidden rules
that the unadapted drafts meet to that of its own versions. `rubric` asks whether the learnt criteria, graded as in a
session, rank the persona's version of a held-out draft above that draft, and above another persona's version.

Intervals are at 95% and over tasks: they say nothing of other personas. With `--work DIR` every reply and result is
kept, a run goes on from where it stopped, and several processes can take different personas.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from statistics import mean
from typing import Any

import pandas as pd
from learning import gap_closed, kept, same_run
from scipy.stats import binomtest

import tahi_nb as tahi
from tahi_nb.inputs.settings_file import with_values
from tahi_nb.rubric.grading import Graders
from tahi_nb.simulation.personas.meaning_persona import facts_of, stated
from tahi_nb.simulation.personas.persona_files import persona_names
from tahi_nb.store.log import Cache
from tahi_nb.workspace.role_models import role_model
from tahi_nb.workspace.study_folder import Workspace
from tahi_nb.workspace.verdicts import labels_of

PACKS = ("summaries", "replies", "notices", "updates", "listings", "recommendations")
UNSEEN = ["declarer", "trader", "matchmaker", "enthusiast"]  # no prompt or default was tuned on these, or their tasks
WAYS = ("context", "examples", "paper")


@dataclass
class Trial:
    """One persona's part of the benchmark. Each of its parts gives plain data."""

    name: str
    folder: Path
    options: argparse.Namespace

    @cached_property
    def persona(self) -> Any:
        """The persona."""
        return tahi.load_persona(self.name)

    @cached_property
    def pack(self) -> str:
        """The pack whose facts the persona goes by."""
        return next(pack for pack in PACKS if self.persona.knows(tahi.read_tasks(pack)[0]))

    def tasks(self, split: str) -> list[tahi.Task]:
        """The study tasks or the held-out ones."""
        most = self.options.sessions if split == "study" else self.options.held_out
        return [task for task in tahi.read_tasks(self.pack) if task.split == split][:most]

    def study(self, name: str, settings: dict[str, object]) -> tahi.Study:
        """A study that records its replies, made on first use, and now with these settings."""
        if not (folder := self.folder / name).joinpath("study.db").exists():
            given = {"agent.model": self.options.model, "agent.max_new_tokens": 110, "study.arms": "baseline, context"}
            given |= {"worker.mode": "thread", "models.replies": "record"} | settings
            tahi.Study.create(folder, tahi.read_tasks(self.pack), given)
        file = folder / "settings.ini"
        file.write_text(with_values(file.read_text(encoding="utf-8"), settings), encoding="utf-8")
        return tahi.Study(folder)

    @cached_property
    def plain(self) -> dict[str, str]:
        """The unadapted agent's draft of each task in the pack."""

        def draft() -> dict[str, str]:
            (study := self.study(f"{self.name}-plain", {})).enrol("unadapted", "baseline")
            drafts = study.agent("unadapted").drafts(study.tasks)
            return {task.id: text for task, (text, _) in zip(study.tasks, drafts, strict=True)}

        return kept(self.folder / f"plain-{self.pack}.json", draft)

    def taught(self, preset: str = "default", budget: int = 300) -> tahi.Study:
        """The study in which the persona's edits have been imported."""
        study = self.study(f"{self.name}-{preset}", {"study.preset": preset, "context.budget": budget})
        pairs = [(task, self.plain[task.id]) for task in self.tasks("study")]
        rows = [(self.name, task.instruction, draft, self.persona.revise(draft, task)) for task, draft in pairs]
        file = self.folder / f"{self.name}-edits.csv"
        pd.DataFrame(rows, columns=["participant", "instruction", "before", "after"]).to_csv(file, index=False)
        study.import_edits(file, arm="context")
        study.agent(self.name).wait()
        if (last := study.agent(self.name).updates[-1]).status == "failed":
            raise SystemExit(f"{self.name}'s update failed: {last.reason}")
        return study

    def drafts(self, way: str) -> dict[str, Any]:
        """What the agent has learnt in one way, and its held-out drafts."""
        study = self.taught("paper" if way == "paper" else "default", 0 if way == "examples" else 300)
        agent, tasks = study.agent(self.name), self.tasks("held-out")
        notes = [line.text for line in agent.context.memory if line.supported]
        notes += [f"{skill.name}: {' '.join(skill.steps)}" for skill in agent.context.skills]
        texts = {task.id: text for task, (text, _) in zip(tasks, agent.drafts(tasks), strict=True)}
        return {"learnt": [] if way == "examples" else notes, "drafts": texts}

    def rubric(self) -> dict[str, Any]:
        """The learnt criteria's verdicts on the persona's version of each held-out draft, and on its two rivals."""
        workspace = Workspace((study := self.taught()).folder)
        criteria, labels = study.agent(self.name).context.criteria, labels_of(workspace, self.name, "context")
        graders = Graders(role_model(workspace, "verifier", self.name), cache=Cache(workspace.database, self.name))
        others = [tahi.load_persona(name) for name in persona_names(meaning=True) if name != self.name]
        rows = []
        for task in self.tasks("held-out"):
            plain, checker = self.plain[task.id], workspace.domain(task).checker
            other = next(one for one in others if one.knows(task)).revise(plain, task)
            rivals = {"plain": plain, "other": other}
            texts = {side: text for side, text in rivals.items() if not all(self.persona.score(text, task).values())}
            for side, text in (texts | {"own": self.persona.revise(plain, task)}).items():
                verdicts = [graders.grade(text, one, task, checker, labels(one)).passed for one in criteria]
                rows.append({"task": task.id, "side": side, "text": text, "verdicts": verdicts})
        return {"criteria": [one.text for one in criteria], "rows": rows}

    def result(self, part: str) -> Path:
        """Where a part's result is kept."""
        return self.folder / f"{self.name}-{part}.json"

    def scores(self, drafts: dict[str, str]) -> list[dict[str, Any]]:
        """For each held-out draft, the share of the rules met, and of the facts in the persona's version stated."""
        rows = []
        for task in (task for task in self.tasks("held-out") if task.id in drafts):
            texts = {"met": drafts[task.id], "floor": self.plain[task.id]}
            texts["oracle"] = self.persona.revise(texts["floor"], task)
            said, wanted = (set(stated(texts[side], facts_of(task))) for side in ("met", "oracle"))
            shares = {side: mean(self.persona.score(text, task).values()) for side, text in texts.items()}
            rows.append({"persona": self.name, "task": task.id, "facts": len(said & wanted) / len(wanted)} | shares)
        return rows


def told_apart(results: list[dict[str, Any]], rival: str) -> dict[str, Any]:
    """How often the persona's version has more passes less failures than its `rival`. A tie is a miss."""
    wins = []
    for result in results:
        net = {(r["task"], r["side"]): r["verdicts"].count(True) - r["verdicts"].count(False) for r in result["rows"]}
        wins += [net[task, "own"] > value for (task, side), value in net.items() if side == rival]
    if not wins:
        return {"share": None, "pairs": 0}
    interval = binomtest(sum(wins), len(wins)).proportion_ci(method="wilson")
    return {"share": round(mean(wins), 3), "interval": [round(end, 3) for end in interval], "pairs": len(wins)}


def figures(trials: list[Trial]) -> dict[str, Any]:
    """The figures from whatever results there are. Two ways are compared on the drafts that both have."""

    def read(part: str) -> list[tuple[Trial, Any]]:
        return [(one, json.loads(one.result(part).read_bytes())) for one in trials if one.result(part).exists()]

    found: dict[str, Any] = {"simulated": True, "model": trials[0].options.model}
    rows = {way: pd.DataFrame([row for one, r in read(way) for row in one.scores(r["drafts"])]) for way in WAYS}
    for way, table in ((way, table) for way, table in rows.items() if len(table)):
        each = {name: gap_closed(own)["share"] for name, own in table.groupby("persona")}
        found[way] = {"gap_closed": gap_closed(table), "personas": each, "facts_kept": round(table["facts"].mean(), 3)}
        found[way]["learnt"] = {one.name: result["learnt"] for one, result in read(way)}
        if way != "context" and len(rows["context"]):
            both = rows["context"].merge(table[["persona", "task", "met"]], on=["persona", "task"], suffixes=("", "_b"))
            found[way]["context_ahead_by"] = gap_closed(both, "met_b")
    rubrics = [result for _, result in read("rubric")]
    return found | {"rubric": {rival: told_apart(rubrics, rival) for rival in ("plain", "other")}}


def main() -> None:
    """Run the benchmark, and print its figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one object and nothing else")
    parser.add_argument("--work", type=Path, help="keep the studies, their replies and the drafts in this folder")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--personas", nargs="+", default=UNSEEN, choices=persona_names(meaning=True))
    parts = ["context", "examples", "rubric", "paper"]
    parser.add_argument("--parts", nargs="*", default=parts, choices=parts, help="none: only report what is kept")
    parser.add_argument("--sessions", type=int, default=6, help="how many edits each persona makes, up to 6")
    parser.add_argument("--held-out", type=int, default=4, help="how many held-out tasks, up to 4")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        same_run(folder := options.work or Path(scratch), options, "model", "sessions", "held_out")
        trials = [Trial(name, folder, options) for name in options.personas]
        for trial in trials:
            for part in options.parts:
                kept(trial.result(part), trial.rubric if part == "rubric" else partial(trial.drafts, part))
                print(trial.name, part, "is done", file=sys.stderr, flush=True)
        print(json.dumps(figures(trials), indent=None if options.json else 1))


if __name__ == "__main__":
    main()
