"""What `tahi init` chooses, says and refuses. No model is loaded, and the hub is a stand-in."""

import pytest

from tahi_nb import LocalModel, Study, TahiError
from tahi_nb.cli.main import app
from tahi_nb.models import hub
from tahi_nb.models.local import model_choice

LARGE, MEDIUM, SMALL, TINY = MODELS = (
    "HuggingFaceTB/SmolLM3-3B",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Describe a machine of two cores: its memory, its GPU's if any, the models on it, and those on the hub."""

    def describe(gigabytes=16, gpu=0, capability=(8, 6), here=(), online=MODELS):
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("psutil.cpu_count", lambda logical=True: 2)
        monkeypatch.setattr(model_choice, "BEST_FIRST", MODELS)
        monkeypatch.setattr(
            model_choice, "total_memory", lambda name: (gpu if gpu and name != "cpu" else gigabytes) * 10**9
        )
        monkeypatch.setattr("torch.cuda.is_available", lambda: bool(gpu))
        monkeypatch.setattr("torch.cuda.device_count", lambda: int(bool(gpu)))
        monkeypatch.setattr("torch.cuda.get_device_capability", lambda device: capability)
        monkeypatch.setattr(model_choice, "needs_download", lambda name: name not in here)
        monkeypatch.setattr(model_choice, "download_bytes", lambda name: name in online and hub.weight_bytes(name))

    return describe


def init(folder, *options):
    app(["init", str(folder), *options], standalone_mode=False)
    settings = Study(folder).settings
    return settings.agent.model, ", ".join(settings.study.arms)


@pytest.mark.parametrize(
    ("described", "options", "chosen"),
    [
        ({"gigabytes": 8}, [], (LARGE, "baseline, context")),
        ({"gigabytes": 5}, [], (MEDIUM, "baseline, context")),
        ({"gigabytes": 2}, [], (TINY, "baseline, full")),
        ({"gpu": 16}, [], (LARGE, "baseline, full")),
        ({"gpu": 12}, [], (LARGE, "baseline, context")),
        ({"gpu": 16, "capability": (7, 5)}, [], (LARGE, "baseline, context")),
        ({"gigabytes": 16}, ["--set=study.arms=full"], (LARGE, "full")),
        ({"gigabytes": 10}, ["--set=study.arms=full"], (MEDIUM, "full")),
        ({"gigabytes": 10}, ["--set=agent.precision=full"], (MEDIUM, "baseline, context")),
        ({"online": (), "here": [SMALL, TINY]}, ["--set=study.arms=context"], (SMALL, "context")),
        ({}, [f"--model={TINY}"], (TINY, "baseline, full")),
    ],
)
def test_init_writes_the_best_model_that_fits_and_arms_that_keep_nobody_waiting(
    machine, tmp_path, described, options, chosen
):
    machine(**described)
    assert init(tmp_path / "study", *options) == chosen


@pytest.mark.parametrize(
    ("gpu", "options", "sizes"),
    [(0, [], (0, 1, 1)), (24, [], (1, 3, 3)), (0, ["--set=weights.replay=2"], (1, 2, 3))],
)
def test_a_large_model_on_a_processor_gets_a_light_update_unless_one_was_chosen(machine, tmp_path, gpu, options, sizes):
    machine(gigabytes=24, gpu=gpu)
    init(tmp_path / "study", *options)
    weights = Study(tmp_path / "study").settings.weights
    assert (weights.negatives, weights.replay, weights.guard_tasks) == sizes


def test_init_says_what_will_be_downloaded_and_waited_for(machine, tmp_path, capsys):
    machine()
    init(tmp_path / "study")
    said = capsys.readouterr().out
    assert all(part in said for part in ("download is 6.2 GB.", "first words", "minutes between tasks")), said


@pytest.mark.parametrize("gpu", [4, 12])
def test_init_says_so_if_the_processor_could_run_a_better_model_than_the_gpu(machine, tmp_path, capsys, gpu):
    machine(gpu=gpu)
    init(tmp_path / "study")
    assert (f"{LARGE} is better" in capsys.readouterr().out) == (gpu == 4)


def test_only_a_gpu_that_is_here_is_measured(machine):
    machine(gpu=24)
    assert list(filter(model_choice.has_gpu, ["auto", "cpu", "mps", "cuda:0", "cuda:1"])) == ["auto", "cuda:0"]


@pytest.mark.parametrize(
    ("described", "options", "message"),
    [
        ({"gigabytes": 5}, [], f"Running {LARGE} takes about 5.6 GB.* has 5.0 GB.*such as {MEDIUM}"),
        ({"gigabytes": 8}, ["--set=study.arms=full"], f"Training {LARGE}.*arms without weights.*such as {SMALL}"),
        ({"gpu": 8}, [], f"9.9 GB.*the GPU has 8.0 GB.*such as {MEDIUM}. Or set agent.device = cpu"),
        ({"online": (), "here": [SMALL]}, [], f"lacks {LARGE}.*such as {SMALL}"),
    ],
)
def test_a_model_that_cannot_run_is_refused_with_a_smaller_one(machine, tmp_path, described, options, message):
    machine(**described)
    with pytest.raises(TahiError, match=message):
        init(tmp_path / "study", f"--model={LARGE}", *options)
    assert not (tmp_path / "study").exists()
    if not options:
        with pytest.raises(TahiError, match=message):
            LocalModel(LARGE)
