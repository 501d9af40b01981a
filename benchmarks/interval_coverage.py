"""How often `compare`'s 95% intervals hold the truth, and how wide they are beside the plain ones.

Synthetic scenarios always run. With `--data DIR`, people are also resampled from `DIR/ratings.csv` (columns `worker`,
`arm` and `overall`, with the features last) and most of their ratings hidden; the truth is the whole file's difference.
`--forest` measures the forest instead, which takes some fifty times as long a resample.

`r` is the mean correlation that the fitted predictor reached. Where the signal is spread over many features and ratings
are few, it falls short of the features' own, and no valid interval can narrow by more than it allows.
"""

import argparse
import json
import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

from tahi_nb.analysis.stats.compare import compare
from tahi_nb.analysis.stats.predictors import Predictor, predict_ratings
from tahi_nb.inputs.table_files import read_table

Draw = Callable[[np.random.Generator], tuple[pd.DataFrame, float]]
EFFECT = 0.3
STAR_CUTS = np.array([-1.9, -1.5, -1.0, -0.3])  # 62% give five stars in the earlier arm


def synthetic(
    random: np.random.Generator,
    r: float,
    labels: int,
    people: int = 2000,
    each: int = 1,
    likeness: float = 0.0,
    within: bool = False,
    uneven: bool = False,
    stars: bool = False,
    features: int = 5,
    useful: int = 1,
) -> tuple[pd.DataFrame, float]:
    """Sessions whose `useful` features together correlate `r` with the score, with `labels` ratings an arm."""
    sizes = np.ceil(each * random.lognormal(-0.5, 1, people)).astype(int) if uneven else each
    person = np.repeat(np.arange(people), sizes)
    later = random.random(len(person)) < 0.5 if within else person % 2 == 1
    parts = math.sqrt(likeness) * random.normal(size=(people, features + 1))[person]
    parts += math.sqrt(1 - likeness) * random.normal(size=parts.shape)
    score = EFFECT * later + r * parts[:, :useful].sum(axis=1) / math.sqrt(useful) + math.sqrt(1 - r**2) * parts[:, -1]
    truth = EFFECT
    if stars:
        score = 1.0 + np.searchsorted(STAR_CUTS, score)
        truth = float((norm.cdf(STAR_CUTS) - norm.cdf(STAR_CUTS - EFFECT)).sum())
    kept = np.concatenate([random.permutation(np.flatnonzero(side))[:labels] for side in (later, ~later)])
    rating = np.full(len(person), np.nan)
    rating[kept] = score[kept]
    columns = {f"x{index}": parts[:, index] for index in range(features)}
    return pd.DataFrame({"arm": later.astype(int), "person": person, "rating": rating, **columns}), truth


SCENARIOS: dict[str, Draw] = {
    "useless predictor, 20 labels an arm": partial(synthetic, r=0, labels=20, features=15),
    "skewed stars, 20 labels an arm": partial(synthetic, r=0.5, labels=20, stars=True),
    "clustered, skewed, useless, 20 labels an arm": partial(
        synthetic, r=0, labels=20, people=60, each=20, likeness=0.5, stars=True
    ),
    "uneven clusters, between people": partial(
        synthetic, r=0.5, labels=100, people=40, each=30, likeness=0.5, uneven=True
    ),
    "people in both arms": partial(synthetic, r=0.5, labels=100, people=40, each=30, likeness=0.5, within=True),
    "five people an arm": partial(synthetic, r=0.5, labels=20, people=10, each=20, likeness=0.5),
    "r = 0.8, 20 labels an arm": partial(synthetic, r=0.8, labels=20),
    "r = 0.8, 100 labels an arm": partial(synthetic, r=0.8, labels=100, people=4000),
    "r = 0.8, clustered": partial(synthetic, r=0.8, labels=60, people=600, each=6, likeness=0.3, within=True),
    "r = 0.8 spread over 5 of 15 features, 20 labels an arm": partial(
        synthetic, r=0.8, labels=20, features=15, useful=5
    ),
    "r = 0.8 spread over 5 of 5 features, 20 labels an arm": partial(synthetic, r=0.8, labels=20, useful=5),
    "r = 0.8 spread over 5 of 15 features, 50 labels an arm": partial(
        synthetic, r=0.8, labels=50, features=15, useful=5
    ),
    "r = 0.8 spread over 15 of 15 features, 100 labels an arm": partial(
        synthetic, r=0.8, labels=100, people=4000, features=15, useful=15
    ),
}
FOREST_SCENARIOS: dict[str, Draw] = {
    "forest: clustered, skewed, r = 0.5, 150 labels an arm": partial(
        synthetic, r=0.5, labels=150, people=200, each=10, likeness=0.5, stars=True
    ),
}


def load_ratings(folder: Path) -> pd.DataFrame:
    """The ratings file under this benchmark's column names. Columns before `overall` are never features."""
    table = read_table(folder / "ratings.csv", ["worker", "arm", "overall"])
    features = table.columns[table.columns.index(table.column("overall")) + 1 :]
    columns = {f"x{index}": table.numbers(name) for index, name in enumerate(features)}
    person = pd.factorize(pd.Series(table.texts("worker")))[0]
    return pd.DataFrame({"arm": table.texts("arm"), "person": person, "rating": table.numbers("overall"), **columns})


def resampled(ratings: pd.DataFrame, share: float) -> Draw:
    """Draws of two arms and of people with replacement, keeping each rating with probability `share`."""
    means = ratings.groupby("arm")["rating"].mean()
    rows = list(ratings.groupby("person").indices.values())
    arm = pd.factorize(ratings["arm"], sort=True)[0]

    def draw(random: np.random.Generator) -> tuple[pd.DataFrame, float]:
        first, second = sorted(random.choice(len(means), 2, replace=False))
        picked = [rows[index] for index in random.integers(len(rows), size=len(rows))]
        taken, person = np.concatenate(picked), np.repeat(np.arange(len(picked)), [len(own) for own in picked])
        inside = np.isin(arm[taken], (first, second))
        frame = ratings.iloc[taken[inside]].assign(person=person[inside])
        frame["rating"] = np.where(random.random(len(frame)) < share, frame["rating"], np.nan)
        return frame, float(means.iloc[second] - means.iloc[first])

    return draw


def measure(draw: Draw, resamples: int, seed: int, predictor: Predictor = "auto") -> dict[str, float]:
    """Coverage and width over independent draws. An unbounded interval covers, and has no width to compare."""
    random, rows = np.random.default_rng(seed), []
    for _ in range(resamples):
        frame, truth = draw(random)
        features = [name for name in frame.columns if name.startswith("x")]
        found = compare(frame, features=features, cluster="person", predictor=predictor)
        held = [each.low <= truth <= each.high for each in (found, found.naive)]
        rows.append([*held, found.method != "plain", found.margin, found.naive.margin, found.r or 0.0])
    results = np.array(rows)
    coverage, plain, powered = results[:, :3].mean(axis=0)
    bounded = np.isfinite(results[:, 4])
    figures = {
        "coverage": coverage,
        "coverage_se": math.sqrt(coverage * (1 - coverage) / resamples),
        "plain_coverage": plain,
        "width_ratio": results[bounded, 3].mean() / results[bounded, 4].mean(),
        "r": results[:, 5].mean(),
        "share_powered": powered,
        "share_unbounded": 1 - bounded.mean(),
    }
    return {name: round(float(value), 4) for name, value in figures.items()}


def overhead(seed: int, predictor: Predictor = "auto") -> float:
    """The CPU time of `compare` on 36,000 sessions, 5% of them rated, over that of its cross-fitting; a median of 3."""
    frame, _ = synthetic(np.random.default_rng(seed), r=0.5, labels=900, people=3600, each=10, features=15)
    names = [name for name in frame.columns if name.startswith("x")]
    arrays = (
        frame[names].to_numpy(),
        frame["rating"].to_numpy(),
        frame["arm"].to_numpy(bool),
        frame["person"].to_numpy(),
    )
    predict_ratings(*arrays, predictor)  # loads scikit-learn
    ratios = []
    for _ in range(3):
        start = time.process_time()
        predict_ratings(*arrays, predictor)
        middle = time.process_time()
        compare(frame, features=names, cluster="person", predictor=predictor)
        ratios.append((time.process_time() - middle) / (middle - start))
    return round(float(np.median(ratios)), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds ratings.csv")
    parser.add_argument("--resamples", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--forest", action="store_true", help="measure the forest predictor")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    predictor: Predictor = "forest" if options.forest else "auto"
    scenarios = dict(FOREST_SCENARIOS if options.forest else SCENARIOS)
    if options.data:
        ratings = load_ratings(options.data)
        shares = (0.1,) if options.forest else (0.05, 0.1)
        scenarios |= {f"ratings.csv, {share:.0%} of labels": resampled(ratings, share) for share in shares}
    results = {name: measure(draw, options.resamples, options.seed, predictor) for name, draw in scenarios.items()}
    ratio, ridge = overhead(options.seed), overhead(options.seed, "ridge")
    if options.json:
        run = {"resamples": options.resamples, "seed": options.seed}
        print(json.dumps({**run, "scenarios": results, "time_over_model_fits": ratio, "time_over_ridge_fits": ridge}))
    else:
        print(pd.DataFrame(results).T.to_string(), end="\n\n")
        print(f"compare on 36,000 sessions: {ratio} times its model fits ({ridge} with ridge alone)")


if __name__ == "__main__":
    main()
