"""How often each test finds an effect that is not there, on synthetic studies.

By default these are the tests of two arms, with five people an arm. `--mixed` gives the mixed models' tests instead,
with five and with thirty people a cell, on the studies of factorial_studies.py.

Scores are shares of criteria passed, drawn from a logistic model. The two conditions are drawn alike, so every
rejection is false. `gain` is an agent against the unadapted one on the same tasks, `between` is two groups of people,
and `within` is the same people in two arms with the tasks counterbalanced.
"""

import argparse
import json
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from factorial_studies import SCENARIOS, Scenario, factorial_study
from numpy.typing import NDArray
from scipy import stats

from tahi_nb.analysis.stats.contrasts import person_test
from tahi_nb.analysis.stats.mixed import mixed_model

Array = NDArray[Any]
DESIGNS = ("gain", "between", "within")


@dataclass(frozen=True)
class Shape:
    """A kind of study. Spreads are standard deviations on the logit scale."""

    tasks: int = 20
    criteria: int = 10
    level: float = 1.4  # about 80% passed
    person: float = 0.5  # how strict people are
    task: float = 0.5  # how hard tasks are
    own: float = 0.4  # how much a condition suits one person more than another
    shared: float = 0.4  # how much a condition's draft of one task is better or worse for everyone
    tails: str = "normal"
    dropout: bool = False
    tokens: bool = False
    effect: float = 0.0


SHAPES = {
    "independent sessions": Shape(person=0, task=0, own=0, shared=0),
    "people differ": Shape(shared=0),
    "one baseline draft for everyone": Shape(own=0, shared=0.6),
    "people and drafts differ": Shape(),
    "near the ceiling": Shape(level=3.2),
    "skewed people": Shape(own=0.8, tails="skewed"),
    "outlying people": Shape(tails="heavy"),
    "people leave early": Shape(dropout=True),
    "four short sessions": Shape(tasks=4, criteria=3),
    "eight blind choices": Shape(tasks=8, criteria=1, level=0),
    "token counts": Shape(tokens=True),
}


def studies(shape: Shape, design: str, runs: int, random: np.random.Generator, people: int = 5) -> tuple[Array, Array]:
    """Scores under two conditions, each indexed by study, person and task."""

    def of_people(spread: float) -> Array:
        size = (runs, people, 1)
        draws = {"skewed": random.exponential(1, size) - 1, "heavy": random.standard_t(3, size)}
        return spread * draws.get(shape.tails, random.normal(size=size))

    def done() -> Array:
        return np.arange(shape.tasks) < random.integers(2, shape.tasks + 1, (runs, people, 1))

    strictness, stayed = of_people(shape.person), done()
    hardness, scores = random.normal(0, shape.task, (runs, 1, shape.tasks)), []
    for second in (False, True):
        if second and design == "between":
            strictness, stayed = of_people(shape.person), done()
        logit = shape.level + strictness + hardness + of_people(shape.own) + shape.effect * (not second)
        logit = logit + random.normal(0, shape.shared, (runs, 1, shape.tasks))
        score = random.binomial(shape.criteria, 1 / (1 + np.exp(-logit))) / shape.criteria
        score = random.lognormal(logit, 0.5) if shape.tokens else score
        if design == "within":
            score[:, np.add.outer(np.arange(people), np.arange(shape.tasks)) % 2 == second] = np.nan
        scores.append(np.where(stayed, score, np.nan) if shape.dropout else score)
    return scores[0], scores[1]


def plain(first: Array, second: Array, paired: bool) -> Array:
    """The p of a t-test over the last axis."""

    def moments(values: Array) -> tuple[Array, Array, Array]:
        return np.nanmean(values, -1), np.nanstd(values, -1, ddof=1), (~np.isnan(values)).sum(-1)

    with np.errstate(divide="ignore", invalid="ignore"):
        if not paired:
            return np.asarray(stats.ttest_ind_from_stats(*moments(first), *moments(second)).pvalue)
        mean, spread, count = moments(first - second)
        return np.asarray(2 * stats.t.sf(abs(mean) / spread * np.sqrt(count), count - 1))


def rates(shape: Shape, design: str, runs: int, random: np.random.Generator) -> dict[str, float]:
    """The share of studies in which each test rejects at 5%."""
    first, second = studies(shape, design, runs, random)
    found = person_test(first - second) if design == "gain" else person_test(first, second, design == "within")
    tests = {
        "leading": found.p,
        "plain": plain(first.reshape(runs, -1), second.reshape(runs, -1), design == "gain"),
        "people_only": plain(np.nanmean(first, -1), np.nanmean(second, -1), design != "between"),
    }
    return {name: float(np.mean(p < 0.05)) for name, p in tests.items()}


def measure(runs: int, seed: int = 0) -> dict[str, Any]:
    """False rejections for each shape and design, and power for a gain of about 10 points."""
    random = np.random.default_rng(seed)
    null = {name: {design: rates(shape, design, runs, random) for design in DESIGNS} for name, shape in SHAPES.items()}
    worst = {
        test: max(rate[test] for designs in null.values() for rate in designs.values())
        for test in ("leading", "plain", "people_only")
    }
    power = {design: rates(replace(Shape(), effect=0.8), design, runs, random)["leading"] for design in DESIGNS}
    return {"runs": runs, "people_an_arm": 5, "worst": worst, "false_rejections": null, "power": power}


def mixed_rejections(scenario: Scenario, people: int, runs: int, seed: int = 0) -> dict[str, list[bool]]:
    """For each test that the report makes of such a study, whether it rejected at 5% in each run that gave a p."""
    random, found = np.random.default_rng(seed), defaultdict(list)
    for _ in range(runs):
        table = factorial_study(scenario, people, random)
        for growth in (None, "session")[: 1 + (scenario.tasks > 2)]:
            terms = mixed_model(table, "score", scenario.factors, ["age"] * scenario.covariate, growth)
            for row in terms.itertuples():
                if (row.role == "growth") == bool(growth) and not np.isnan(row.p):
                    found[f"{row.term}: {row.contrast}"].append(row.p < 0.05)
    return dict(found)


def measure_mixed(runs: int, sizes: list[int], names: list[str], seed: int = 0) -> list[dict[str, Any]]:
    """Each test's false rejections, with their exact 95% interval."""
    rows = []
    for people, (at, name) in product(sizes, enumerate(SCENARIOS)):
        rejections = mixed_rejections(SCENARIOS[name], people, runs, seed + at) if name in names else {}
        for test, rejected in rejections.items():
            low, high = stats.binomtest(int(sum(rejected)), len(rejected)).proportion_ci()
            rate = {"runs": len(rejected), "rate": float(np.mean(rejected)), "low": low, "high": high}
            rows.append({"people_a_cell": people, "study": name, "test": test} | rate)
    return rows


def main() -> None:
    """Print the rates."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, help="synthetic studies for each rate: 10,000, or 2,000 with --mixed")
    parser.add_argument("--mixed", action="store_true", help="the tests of the mixed models")
    parser.add_argument("--people", type=int, nargs="+", default=[5, 30], help="people a cell, with --mixed")
    parser.add_argument("--studies", nargs="+", choices=SCENARIOS, default=list(SCENARIOS), help="with --mixed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", help="not used: the studies are synthetic")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    if arguments.mixed:
        rows = measure_mixed(arguments.runs or 2000, arguments.people, arguments.studies, arguments.seed)
        line = "{people_a_cell:3} {study:9} {test:58} {rate:5.1%} ({low:.1%} to {high:.1%}) of {runs}"
        return print(json.dumps(rows) if arguments.json else "\n".join(line.format(**row) for row in rows))
    result = measure(arguments.runs or 10_000, arguments.seed)
    if arguments.json:
        return print(json.dumps(result))
    print(f"{'':42}{'leading':>9}{'plain t':>9}{'t on means':>12}")
    rows = {f"{name}, {d}": rate for name, designs in result["false_rejections"].items() for d, rate in designs.items()}
    for name, rate in (rows | {"worst": result["worst"]}).items():
        print(f"{name:42}{rate['leading']:9.1%}{rate['plain']:9.1%}{rate['people_only']:12.1%}")
    print("Power for about 10 points:", ", ".join(f"{name} {rate:.0%}" for name, rate in result["power"].items()))


if __name__ == "__main__":
    main()
