"""How much the compiler decides and how rightly, and how the graders agree with people.

python benchmarks/graders.py [--data DIR] [--judge MODEL] [--json]

The criterion cases are bundled, and are model-written and model-labelled. Agreement with people needs `--data`: a
folder with `criteria_labels.jsonl` (`source, text, criterion, label, participant`).
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from tahi_nb.core.criteria import Criterion, Verdict
from tahi_nb.core.errors import TahiError
from tahi_nb.core.tasks import Task
from tahi_nb.domains.registry import load_domain
from tahi_nb.models.protocol import Model
from tahi_nb.rubric.agreement import agreement, wilson
from tahi_nb.rubric.grading import Graders

CASES = Path(__file__).parent / "data"


def _grade(graders: Graders, row: dict[str, Any], sentence: str) -> Verdict:
    checker = load_domain("charts" if row.get("kind") == "html" else "text").checker
    return graders.grade(
        row["text"], Criterion(text=sentence), Task(id="", instruction=row.get("source") or ""), checker
    )


def _rows(path: Path, *fields: str) -> list[dict[str, Any]]:
    if not path.is_file():
        raise TahiError(f"{path} does not exist. Name the folder that holds {path.name}.")
    rows = []
    for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except ValueError:
            row = None
        if not isinstance(row, dict) or not set(fields) <= set(row) or not isinstance(row["label"], bool):
            raise TahiError(f"{path}, line {number}: expected {', '.join(fields)}, with a label of true or false.")
        rows.append(row)
    if not rows:
        raise TahiError(f"{path} is empty. Give it one JSON object a line.")
    return rows


def score_cases(path: Path) -> dict[str, Any]:
    """The share of a file's cases that typed checks alone decide, and the share of those that are wrong."""
    rows, graders = _rows(path, "criterion", "text", "label"), Graders(entailment=None)
    verdicts = [_grade(graders, row, row["criterion"]) for row in rows]
    right = [one.passed == row["label"] for one, row in zip(verdicts, rows, strict=True) if one.passed is not None]
    decided, wrong = len(right), right.count(False)
    return {
        "cases": len(rows),
        "decided": decided,
        "wrong": wrong,
        "decided_share": decided / len(rows),
        "decided_interval": wilson(decided, len(rows)),
        "wrong_share": wrong / decided if decided else None,
        "wrong_interval": wilson(wrong, decided),
    }


def compiler_cases() -> dict[str, Any]:
    """Scores on the cases that faults were fixed from ("seen"), and on those that they never were ("unseen")."""
    return {
        "seen": score_cases(CASES / "criterion_cases.jsonl"),
        "unseen": score_cases(CASES / "criterion_cases_unseen.jsonl"),
    }


def _auc(rows: list[dict[str, Any]], verdicts: list[Verdict]) -> dict[str, Any]:
    """AUC on every case, one without a score counting as 0.5; the interval resamples participants."""
    labels = np.array([row["label"] for row in rows])
    scores = np.array(
        [one.score if one.score is not None else 0.5 if one.passed is None else float(one.passed) for one in verdicts]
    )
    if len(set(labels)) < 2 or len(set(scores)) < 2:
        return {"auc": None, "auc_interval": None}
    people = np.array([str(row.get("participant", at)) for at, row in enumerate(rows)])
    groups, random = [np.flatnonzero(people == person) for person in np.unique(people)], np.random.default_rng(0)
    samples = (
        np.concatenate([groups[at] for at in random.integers(len(groups), size=len(groups))]) for _ in range(1000)
    )
    aucs = [roc_auc_score(labels[at], scores[at]) for at in samples if len(set(labels[at])) == 2]
    interval = np.quantile(aucs, [0.025, 0.975]).tolist() if len(groups) > 1 else None
    return {"auc": float(roc_auc_score(labels, scores)), "auc_interval": interval}


def label_agreement(
    data: Path, judge: Model | None = None, cache: MutableMapping[str, str] | None = None
) -> dict[str, Any]:
    """For each criterion that people labelled: which grader took it, its AUC, and its agreement where it decided."""
    by_criterion = defaultdict(list)
    for row in _rows(data / "criteria_labels.jsonl", "source", "text", "criterion", "label"):
        by_criterion[row["criterion"]].append(row)
    graders, report = Graders(judge, cache=cache), {}
    for criterion, rows in by_criterion.items():
        verdicts = [_grade(graders, row, criterion) for row in rows]
        pairs = [(one.passed, row["label"]) for one, row in zip(verdicts, rows, strict=True)]
        report[criterion] = {
            "cases": len(rows),
            "grader": Counter(one.grader for one in verdicts).most_common(1)[0][0],
            "judge": judge.name if judge else None,
            "people_pass_share": sum(row["label"] for row in rows) / len(rows),
            **_auc(rows, verdicts),
            "agreement": agreement(pairs).model_dump(),
        }
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder with criteria_labels.jsonl")
    parser.add_argument("--judge", help="a local model to judge what no other grader takes")
    parser.add_argument("--json", action="store_true", help="print one object on one line")
    arguments = parser.parse_args()
    try:
        judge = None
        if arguments.judge:
            from tahi_nb.models.local.local_model import LocalModel

            judge = LocalModel(arguments.judge)
        labels = label_agreement(arguments.data, judge) if arguments.data else None
        print(json.dumps({"compiler": compiler_cases(), "labels": labels}, indent=None if arguments.json else 2))
    except TahiError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
