"""How the report's time grows from 600 to 6,000 sessions, on synthetic studies with every result stored.

Times are this process's CPU seconds. The evaluation's verdicts are written directly, so no model runs.
"""

import argparse
import json
import random
import tempfile
import time
from pathlib import Path
from typing import Any

from synthetic import RULES, grow

import tahi_nb as tahi
from tahi_nb.analysis.evaluation.schedule import STAGES, Schedule
from tahi_nb.analysis.evaluation.units import home, store

SESSIONS, HELD_OUT = 20, 5  # for each person


def fill(study: tahi.Study) -> int:
    """Store a synthetic result for everything that the analyses read, and count the files."""
    schedule, draw = Schedule(study), random.Random(0)
    units = {cell.unit.file: cell.unit for stage in STAGES for cell in schedule.cells(stage)}
    for owners in {unit.owners for unit in units.values()}:
        home(schedule.workspace, owners, create=True)
    for file, unit in units.items():
        result: Any
        if unit.kind == "theme":
            result = {"by": "", "themes": [draw.choice(unit.spec["themes"])[0] for _ in unit.spec["criteria"]]}
        elif unit.kind == "cover":
            rubrics = {key: RULES if isinstance(own, str) else own for key, (_, own) in unit.spec.items()}
            result = {"by": "", "shares": {key: [draw.random() for _ in own] for key, own in rubrics.items()}}
        else:
            result = [{"text": t, "origin": "person", "passed": draw.random() < 0.7, "grader": "check"} for t in RULES]
        store(study.folder / file, result)
    return len(units)


def measure(sessions: int) -> dict[str, float]:
    """The time and size of the report on a study of this many sessions."""
    with tempfile.TemporaryDirectory() as folder:
        study = grow(Path(folder, "study"), sessions // SESSIONS, SESSIONS, {"evaluate.held_out": HELD_OUT})
        results, start = fill(study), time.process_time()
        size = tahi.report(study).stat().st_size
        seconds = time.process_time() - start
    return {"sessions": sessions, "results": results, "seconds": round(seconds, 2), "megabytes": round(size / 1e6, 1)}


def main() -> None:
    """Print each size's time, and the cost of a further session in the later stretch over that in the earlier."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=3, default=[600, 3000, 6000], help="three numbers of sessions")
    parser.add_argument("--data", help="not used: the studies are synthetic")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    measure(4 * SESSIONS)  # imports and plotly's validators load once
    small, middle, large = runs = [measure(size) for size in sorted(arguments.sizes)]

    def slope(a: dict[str, float], b: dict[str, float]) -> float:
        return (b["seconds"] - a["seconds"]) / (b["sessions"] - a["sessions"])

    result = {
        "runs": runs,
        "size_ratio": large["sessions"] / small["sessions"],
        "time_ratio": round(large["seconds"] / small["seconds"], 2),
        "slope_ratio": round(slope(middle, large) / slope(small, middle), 2),  # 1 is linear
    }
    print(json.dumps(result, indent=None if arguments.json else 2))


if __name__ == "__main__":
    main()
