"""What an adapter learns from real people's edits.

The people with most rows in `edits.jsonl` each teach an agent with their earlier rows, through `import_edits`. On
their later rows, three agents are compared: their own, the base model, and the next person's. If the guard refuses
an update, that agent is the base model. The bundled data is a
persona's revisions of cut-down sources, and only shows that the script runs.
"""

import argparse
import json
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

from rapidfuzz.distance import Levenshtein

import tahi_nb as tahi
from tahi_nb.agent.chats import Briefing
from tahi_nb.inputs.task_files import read_edits
from tahi_nb.rubric.agreement import wilson

Row = dict[str, str]
FIELDS = ("participant", "instruction", "before", "after")


def read_rows(data: Path | None) -> list[Row]:
    """Real edits from `data`, or simulated ones."""
    if data:
        return [{field: getattr(edit, field) for field in FIELDS} for edit in read_edits(data / "edits.jsonl")]
    rows = []
    for name in ("terse", "skimmer"):
        for task in tahi.read_tasks("writing")[:8]:
            before = task.material.rpartition("\n")[2]
            after = tahi.load_persona(name).revise(before, task)
            rows.append(dict(zip(FIELDS, (name, task.instruction, before, after), strict=True)))
    return rows


def trial(model: tahi.LocalModel, rows: list[Row], adapter: Path | None) -> list[dict[str, Any]]:
    """For each row, which side the agent finds likelier, and the distance of its own draft from `after`."""
    like = tahi.Request([], max_new_tokens=80, adapter=adapter, no_repeat=6)
    chats = [Briefing().chat(row["instruction"]) for row in rows]
    drafts = model.generate_many([replace(like, messages=chat) for chat in chats])
    results = []
    for row, chat, draft in zip(rows, chats, drafts, strict=True):
        after, before = model.score(chat, [row["after"], row["before"]], adapter)
        distance = Levenshtein.normalized_distance(draft.text.split(), row["after"].split())
        favours = mean(after) > mean(before)
        results.append({"changed": row["after"] != row["before"], "distance": distance, "favours": favours})
    return results


def share(hits: list[bool]) -> dict[str, Any]:
    """A share with its Wilson interval, which takes rows as independent."""
    return {"share": mean(hits) if hits else None, "interval": wilson(sum(hits), len(hits)), "n": len(hits)}


def summarise(results: list[dict[str, Any]]) -> dict[str, Any]:
    """How often `after` has the higher mean log-probability, among changed rows; and the distance left, over all."""
    return {
        "favours_after": share([result["favours"] for result in results if result["changed"]]),
        "edit_distance": mean(result["distance"] for result in results),
    }


def run(folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    """Train on the earlier part of each person's rows, and test on the rest."""
    rows = read_rows(options.data)
    people = [name for name, _ in Counter(row["participant"] for row in rows).most_common(4)]
    own = {name: [row for row in rows if row["participant"] == name] for name in people}
    cut = {name: round(options.train * len(own[name])) for name in people}
    (path := folder / "earlier.json").write_text(json.dumps([r for name in people for r in own[name][: cut[name]]]))
    settings = {"agent.model": options.model, "agent.max_new_tokens": 80, "worker.mode": "thread"}
    study = tahi.Study.create(folder / "study", settings=settings | dict(pair.split("=", 1) for pair in options.set))
    study.import_edits(path, arm="weight")

    model, results = tahi.LocalModel(options.model), {}
    for name, other in zip(people, [*people[1:], people[0]], strict=True):
        adapters = {"base": None, "own": study.agent(name).adapter, "other": study.agent(other).adapter}
        results[name] = {side: trial(model, own[name][cut[name] :], path) for side, path in adapters.items()}
    pooled = {side: [row for name in people for row in results[name][side]] for side in ("base", "own", "other")}
    return {
        "simulated": options.data is None,
        "model": options.model,
        "pooled": {side: summarise(some) for side, some in pooled.items()},
        "people": {
            name: {
                "trained_on": cut[name],
                "update": study.agent(name).updates[-1].status,
                "reason": study.agent(name).updates[-1].reason,
                **{side: summarise(some) for side, some in sides.items()},
            }
            for name, sides in results.items()
        },
    }


def main() -> None:
    """Run the benchmark, and print its figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one object and nothing else")
    parser.add_argument("--data", type=Path, help="a folder with edits.jsonl")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--train", type=float, default=0.6, help="the share of each person's rows to learn from")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the study")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        print(json.dumps(run(Path(scratch), options), indent=None if options.json else 1))


if __name__ == "__main__":
    main()
