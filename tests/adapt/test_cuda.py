"""Training on a CUDA GPU, against the same tiny random model on the processor. Skipped without one."""

from dataclasses import replace

import pytest
import torch
from tiny import make_tiny_model

from adapt.test_training import PAIRS, RECIPE, weights
from tahi_nb.adapt.weights.training import train
from tahi_nb.models.local.local_model import LocalModel

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize(("architecture", "stock"), [("smollm3", False), ("smollm3", True), ("lfm2", True)])
@pytest.mark.parametrize(("precision", "rounding"), [("full", 1e-3), ("auto", 0.1)])
def test_two_updates_give_the_processors_adapter(tmp_path, architecture, stock, precision, rounding):
    name = str(make_tiny_model(tmp_path / "model", architecture))
    processor, gpu = LocalModel(name, "cpu", "full"), LocalModel(name, precision=precision)
    start, pair = None, PAIRS[0]
    for version in ("v1", "v2"):
        ours, theirs = tmp_path / "gpu" / version, tmp_path / "cpu" / version
        trained = train(gpu, PAIRS, replace(RECIPE, stock=stock), start, ours)
        assert trained.trainer == ("stock" if stock else "packed")
        assert trained.losses == pytest.approx(train(processor, PAIRS, RECIPE, start, theirs).losses, abs=rounding)
        assert weights(ours).dtype == torch.float32
        assert (weights(ours) - weights(theirs)).abs().mean() < rounding / 50
        start = ours
    before, after = (processor.score(pair.messages, [pair.chosen], adapter)[0] for adapter in (None, start))
    assert sum(after) > sum(before) + 3
    assert gpu.score(pair.messages, [pair.chosen], start) == [pytest.approx(after, abs=2 * rounding)]
