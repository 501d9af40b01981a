"""How many criteria become typed checks and how rightly, and how the graders agree with people.

python benchmarks/graders.py [--data DIR] [--judge MODEL] [--replies FILE] [--instructions N] [--summaries N] [--json]

The criterion cases are bundled, and are model-written and model-labelled. The rest needs `--data`: a folder with
`instruction_checks.jsonl` (`criterion, text, label`) and `criteria_labels.jsonl` (`source, text, criterion, label,
participant`). The judge's replies are kept in `--replies`, so a run that was interrupted goes on where it stopped.
"""

import argparse
import json
import random
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from tahi_nb.core.criteria import Criterion, Verdict
from tahi_nb.core.errors import TahiError
from tahi_nb.core.tasks import Task
from tahi_nb.domains.registry import load_domain
from tahi_nb.models.loading import load_model
from tahi_nb.models.recording import Recorded
from tahi_nb.rubric.agreement import agreement, wilson
from tahi_nb.rubric.grading import Graders
from tahi_nb.rubric.labels import NO_LABELS, Labelled, Labels

CASES = Path(__file__).parent / "data"
Row = dict[str, Any]


class ReplyFile(dict[str, str]):
    """A dictionary that appends each entry to a file, and starts with what the file holds."""

    def __init__(self, path: Path) -> None:
        self.path = path
        super().__init__(map(json.loads, path.read_text(encoding="utf-8").splitlines() if path.exists() else ()))

    def __setitem__(self, key: str, value: str) -> None:
        super().__setitem__(key, value)
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps([key, value]) + "\n")


def _rows(path: Path, *fields: str) -> list[Row]:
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


def _grade(graders: Graders, row: Row, criterion: Criterion, labels: Labels = NO_LABELS) -> Verdict:
    checker = load_domain("charts" if row.get("kind") == "html" else "text").checker
    return graders.grade(row["text"], criterion, Task(id="", instruction=row.get("source") or ""), checker, labels)


def score_cases(rows: list[Row], reader: Graders | None = None) -> dict[str, Any]:
    """The share of cases that typed checks decide, and the share of those that are wrong.

    A `reader`'s judge reads the criteria that the grammar cannot. No text is put to it, so the rest count as undecided.
    """
    graders, decided, wrong = Graders(entailment=None), Counter[str](), []
    for row in rows:
        criterion = Criterion(text=row["criterion"])
        if check := reader and reader.propose_check(criterion, load_domain("text").checker):
            criterion = Criterion(text=row["criterion"], check=check.model_dump(mode="json"))
        if (verdict := _grade(graders, row, criterion)).passed is not None:
            decided["model" if check else "grammar"] += 1
            miss = {"criterion": row["criterion"], "model_read": check and check.describe(), "reason": verdict.reason}
            wrong += [miss] * (verdict.passed != row["label"])
    return {
        "cases": len(rows),
        "sentences": len({row["criterion"] for row in rows}),
        "decided": decided.total(),
        "read_by": dict(decided),
        "wrong": len(wrong),
        "decided_share": decided.total() / len(rows),
        "decided_interval": wilson(decided.total(), len(rows)),
        "wrong_share": len(wrong) / decided.total() if decided else None,
        "wrong_interval": wilson(len(wrong), decided.total()),
        "misses": wrong,
    }


def compiler_cases() -> dict[str, Any]:
    """The grammar alone, on the cases that it was developed on ("seen") and on those that it never was ("unseen")."""
    files = {"seen": "criterion_cases.jsonl", "unseen": "criterion_cases_unseen.jsonl"}
    return {name: score_cases(_rows(CASES / file, "criterion", "text", "label")) for name, file in files.items()}


def instruction_checks(data: Path, reader: Graders | None, size: int, seed: int) -> dict[str, Any]:
    """The grammar alone on every row, and with a `reader` on a sample. The intervals take rows as independent."""
    rows = _rows(data / "instruction_checks.jsonl", "criterion", "text", "label")
    sample = random.Random(seed).sample(rows, len(rows))[:size]
    return {"grammar": score_cases(rows), "with_model": reader and score_cases(sample, reader)}


def _auc(rows: list[Row], verdicts: list[Verdict]) -> dict[str, Any]:
    """AUC on every case, one without a score counting as 0.5; the interval resamples participants."""
    labels = np.array([row["label"] for row in rows])
    scores = np.array([0.5 if one.score is None else one.score for one in verdicts])
    if len(set(labels)) < 2 or len(set(scores)) < 2:
        return {"auc": None, "auc_interval": None}
    people = np.array([str(row.get("participant", at)) for at, row in enumerate(rows)])
    groups, draw = [np.flatnonzero(people == person) for person in np.unique(people)], np.random.default_rng(0)
    samples = (np.concatenate([groups[at] for at in draw.integers(len(groups), size=len(groups))]) for _ in range(1000))
    aucs = [roc_auc_score(labels[at], scores[at]) for at in samples if len(set(labels[at])) == 2]
    interval = np.quantile(aucs, [0.025, 0.975]).tolist() if len(groups) > 1 else None
    return {"auc": float(roc_auc_score(labels, scores)), "auc_interval": interval}


def _agreement(rows: list[Row], verdicts: list[Verdict]) -> dict[str, Any]:
    found = agreement((one.passed, row["label"]) for one, row in zip(verdicts, rows, strict=True))
    return found.model_dump() | {
        "unsure_share": found.unsure / len(rows),
        "unsure_interval": wilson(found.unsure, len(rows)),
    }


def _sample(rows: list[Row], size: int | None, seed: int) -> list[Row]:
    """The rows of whole sources, drawn until there are `size` summaries. A judge then reads each source once."""
    by_source = defaultdict(list)
    for row in rows:
        by_source[row["source"]].append(row)
    sample: list[Row] = []
    for source in random.Random(seed).sample(list(by_source), len(by_source)):
        if size is None or len({(row["source"], row["text"]) for row in sample}) < size:
            sample += sorted(by_source[source], key=lambda row: row["text"])
    return sample


def label_agreement(
    data: Path, graders: Graders | None = None, size: int | None = None, seed: int = 0
) -> dict[str, Any]:
    """For each criterion that people labelled: its grader, its AUC, and its agreement where it decided.

    A row is graded with no labels, as a new criterion is, and with thresholds from the rows of the other sources.
    """
    graders, by_criterion, report = graders or Graders(), defaultdict(list), {}
    for row in _sample(_rows(data / "criteria_labels.jsonl", "source", "text", "criterion", "label"), size, seed):
        by_criterion[row["criterion"]].append((row, _grade(graders, row, Criterion(text=row["criterion"]))))
    for sentence, graded in by_criterion.items():
        rows, plain, fitted = [row for row, _ in graded], [verdict for _, verdict in graded], []
        for row in rows:
            others = [
                Labelled(one["text"], one["source"], one["label"]) for one in rows if one["source"] != row["source"]
            ]
            fitted.append(_grade(graders, row, Criterion(text=sentence), Labels(others)))
        report[sentence] = {
            "cases": len(rows),
            "grader": Counter(one.grader for one in plain).most_common(1)[0][0],
            "people_pass_share": sum(row["label"] for row in rows) / len(rows),
            **_auc(rows, plain),
            "agreement": _agreement(rows, plain),
            "agreement_with_labels": _agreement(rows, fitted),
        }
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder with the two files")
    parser.add_argument("--judge", help="the model that reads criteria, and judges what no other grader takes")
    parser.add_argument("--replies", type=Path, help="a file that keeps the judge's replies")
    parser.add_argument("--instructions", type=int, default=80, help="rows of instruction_checks.jsonl; 0 skips it")
    parser.add_argument("--summaries", type=int, default=40, help="summaries of criteria_labels.jsonl; 0 skips it")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true", help="print one object on one line")
    given = parser.parse_args()
    try:
        store = ReplyFile(given.replies) if given.replies else {}
        graders = given.judge and Graders(Recorded(given.judge, store, lambda: load_model(given.judge)))
        report = {"judge": given.judge, "seed": given.seed, "compiler": compiler_cases()}
        if given.data and given.instructions:
            report["instructions"] = instruction_checks(given.data, graders, given.instructions, given.seed)
        if given.data and given.summaries:
            report["labels"] = label_agreement(given.data, graders, given.summaries, given.seed)
        print(json.dumps(report, indent=None if given.json else 2))
    except TahiError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
