"""The harness experiments on a real model, at sizes that one core can finish.

Each part is one experiment in one world, such as `q3-appworld`. With `--work DIR` every reply and each condition's rows
are kept, and a run goes on from where it stopped; other sizes pay only for the calls that are new. The tables and
figures are written there too. `ranked` lists the pairs of conditions whose clustered intervals lie apart at the end.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

import pandas as pd
from learning import kept, same_run

from tahi_nb.harness.experiments import CONDITIONS, MECHANISMS, Lab, Sizes
from tahi_nb.harness.figures import write_results

SIZES = {"seeds": 1, "tasks": 4, "episodes": 4}
PARTS = {  # with the conditions that are run unless others are named
    "q3-appworld": ["none", "oracle", "ace", "tepa", "trace", "reflexion"],
    "q1-town": ["none", "stated", "computed"],
    "q3-town": ["none", "oracle", "ace", "tepa"],
}


def measure(folder: Path, model: str, part: str, sizes: Sizes, conditions: list[str]) -> dict[str, Any]:
    """Some conditions of one part, as plain data."""
    experiment, world = part.split("-")
    lab = Lab(folder / "lab", model, settings={"worker.mode": "thread"}, world=world)
    table = getattr(lab, experiment)(sizes, conditions=conditions)
    return {"rows": json.loads(table.to_json(orient="records", double_precision=4)), "attrs": table.attrs}


def ranked(table: pd.DataFrame) -> list[str]:
    """Which conditions of Q3 end with fewer violations than which."""
    last = table[table["episodes"] == table["episodes"].max()].itertuples()
    return [f"{a.condition} < {b.condition}" for a, b in permutations(last, 2) if a.cluster_high < b.cluster_low]


def figures(folder: Path, part: str, options: argparse.Namespace) -> dict[str, Any]:
    """Run what is missing of one part, write its table and figure, and give its rows."""
    sizes, conditions = Sizes(options.seeds, options.tasks, options.episodes), options.conditions or PARTS[part]
    results = []
    for group in [conditions] if part.startswith("q1") else [[name] for name in conditions]:  # Q1's kinds need all
        file = folder / f"{'-'.join(map(str, [part, *group, sizes.seeds, sizes.tasks, sizes.episodes]))}.json"
        results.append(kept(file, partial(measure, folder, options.model, part, sizes, group)))
        print(part, *group, "is done", file=sys.stderr, flush=True)
    table = pd.DataFrame(rows := [row for result in results for row in result["rows"]])
    learnt = {name: lines for result in results for name, lines in result["attrs"].get("learnt", {}).items()}
    table.attrs = results[0]["attrs"] | {"learnt": learnt}
    write_results(table, folder)
    found = {"seeds": sizes.seeds, "tasks": sizes.tasks, "episodes": sizes.episodes, "rows": rows}
    return found | ({"ranked": ranked(table), "learnt": learnt} if part.startswith("q3") else {})


def main() -> None:
    """Run the benchmark, and print its figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one object and nothing else")
    parser.add_argument("--work", type=Path, help="keep the replies, tables and figures in this folder")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=list(PARTS))
    parser.add_argument("--conditions", nargs="+", choices=sorted({*CONDITIONS, *MECHANISMS}), help="only these")
    for name, size in SIZES.items():
        parser.add_argument(f"--{name}", type=int, default=size)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        same_run(folder := options.work or Path(scratch), options, "model")
        found = {part: figures(folder, part, options) for part in options.parts}
    print(json.dumps({"simulated": True, "model": options.model} | found, indent=None if options.json else 1))


if __name__ == "__main__":
    main()
