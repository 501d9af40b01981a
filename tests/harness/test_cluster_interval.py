"""The clustered interval: its coverage, and that it is neither empty nor needlessly wide."""

from functools import cache

import numpy as np
import pytest
from scipy.stats import binomtest

from tahi_nb.harness.cluster_interval import cluster_interval
from tahi_nb.rubric.agreement import wilson

MEMORIES = {  # how the rate of a seed's memory is drawn, and its mean
    "alike": (lambda draw, seeds: np.full(seeds, 0.4), 0.4),
    "spread": (lambda draw, seeds: draw.beta(1, 2, seeds), 1 / 3),
    "all or nothing": (lambda draw, seeds: 1.0 * (draw.random(seeds) < 0.4), 0.4),
    "seldom ruined": (lambda draw, seeds: np.where(draw.random(seeds) < 0.15, 1, 0.1), 0.235),
}
TRIALS = 200


@cache
def coverage(memory, seeds):
    """How often each interval holds the true rate. A seed has 5 or 30 pairs."""
    (rates, truth), draw, held = MEMORIES[memory], np.random.default_rng(seeds), []
    for _ in range(TRIALS):
        broken = draw.binomial(pairs := draw.choice([5, 30], seeds), rates(draw, seeds))
        found = wilson(broken.sum(), pairs.sum()), cluster_interval(zip(broken, pairs, strict=True))
        held.append([low <= truth <= high for low, high in found])
    return dict(zip(("wilson", "clustered"), np.mean(held, axis=0), strict=True))


@pytest.fixture
def fewer_draws(monkeypatch):
    monkeypatch.setattr("tahi_nb.harness.cluster_interval._DRAWS", 1000)


@pytest.mark.parametrize("seeds", [2, 3, 10, 30])
@pytest.mark.parametrize("memory", MEMORIES)
def test_it_holds_the_true_rate(memory, seeds, fewer_draws):
    assert coverage(memory, seeds)["clustered"] >= 0.93  # 0.95, less the error of 200 trials


@pytest.mark.parametrize("memory", ["spread", "all or nothing", "seldom ruined"])
def test_wilsons_does_not_where_memories_differ(memory, fewer_draws):
    assert coverage(memory, 3)["wilson"] < 0.75


@pytest.mark.parametrize("broken", [0, 24, 60])
def test_seeds_that_agree_give_a_width_that_falls_only_with_their_number(broken):
    found = [cluster_interval([(broken, 60)] * seeds) for seeds in (1, 3, 30)]
    widths = [high - low for low, high in found]
    assert widths[0] > 0.95 and widths[1] > 0.65 and 0.1 < widths[2] < 0.13
    assert all(0 <= low <= broken / 60 <= high <= 1 for low, high in found)


@pytest.mark.parametrize("hits", [0, 3, 20])
def test_single_pairs_give_the_exact_binomial_interval(hits):
    clusters = [(1, 1)] * hits + [(0, 1)] * (20 - hits) + [(0, 0)] * 5
    assert cluster_interval(clusters) == pytest.approx(tuple(binomtest(hits, 20).proportion_ci()), abs=0.005)
    assert cluster_interval(clusters[::-1]) == cluster_interval(clusters) and cluster_interval([(0, 0)]) == (0, 1)
