import math
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file
from tiny import make_tiny_model
from transformers import AutoModelForCausalLM

from tahi_nb.adapt.weights.lora import attach, restore
from tahi_nb.adapt.weights.objectives import PackedObjective, StockObjective
from tahi_nb.adapt.weights.packed import Pack, Scorer, can_pack, score_alone
from tahi_nb.adapt.weights.shortcuts import recompute_blocks
from tahi_nb.adapt.weights.training import Hyperparameters, Pair, train
from tahi_nb.core.errors import TahiError
from tahi_nb.models.local.local_model import LocalModel
from tahi_nb.models.protocol import Request


def ask(text):
    return [{"role": "user", "content": text}]


PAIRS = [
    Pair(ask("Write an abstract for this paper."), "We show that bees dance.", ["The results suggest a plan.", "No."]),
    Pair(ask("Give the study a title."), "where the flowers are", ["A Short Study Of The Hive"]),
    Pair(ask("Plan it."), "one step", []),
]
RECIPE = Hyperparameters(rank=4, alpha=8, learning_rate=5e-3)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    def build(architecture="llama", **overrides):
        folder = make_tiny_model(tmp_path_factory.mktemp(architecture), architecture, **overrides)
        return LocalModel(str(folder), device="cpu")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path_factory.mktemp("assets")))
        yield build


@pytest.fixture(scope="module")
def model(tiny):
    return tiny(num_hidden_layers=3)


@pytest.fixture(scope="module")
def earlier(model, tmp_path_factory):
    out = tmp_path_factory.mktemp("adapters") / "v1"
    train(model, PAIRS, RECIPE, None, out)
    return out


def encode(model, pair):
    answers = tuple(tuple(model.encode_answer(text)) for text in (pair.chosen, *pair.rejected))
    return Pack(tuple(model.encode_chat(pair.messages)), answers)


def weights(folder):
    return torch.cat([w.flatten() for _, w in sorted(load_file(folder / "adapter_model.safetensors").items())])


def adapter(policy):
    return [weight for name, weight in sorted(policy.named_parameters()) if ".default." in name]


def nudge(policy, seed):
    generator = torch.Generator().manual_seed(seed)
    for weight in adapter(policy):
        weight.data += 0.05 * torch.randn(weight.shape, generator=generator)
    return policy


def gradient(policy):
    return torch.cat([weight.grad.flatten() for weight in adapter(policy)])


def trl_trainer(policy, model, pair, folder, nll_weight, **settings):
    """trl as its own users run it: from text, with all of a pair's rows in one batch."""
    from datasets import Dataset
    from trl import DPOConfig, DPOTrainer

    prompt = model.tokenizer.apply_chat_template(pair.messages, add_generation_prompt=True, tokenize=False)
    rows = Dataset.from_list([{"prompt": prompt, "chosen": pair.chosen, "rejected": text} for text in pair.rejected])
    loss = {"loss_type": ["sigmoid", "sft"], "loss_weights": [1.0, nll_weight]} if nll_weight else {}
    plain = {"bf16": False, "use_cpu": True, "activation_checkpointing": False, "report_to": "none"}
    config = DPOConfig(str(folder), beta=0.1, per_device_train_batch_size=len(rows), **loss, **plain, **settings)
    return DPOTrainer(policy, args=config, train_dataset=rows, processing_class=model.tokenizer)


@pytest.mark.parametrize("nll_weight", [0.0, 0.7])
@pytest.mark.parametrize("layers", [0, 1])
@pytest.mark.parametrize("stock", [False, True])
def test_loss_and_gradients_equal_trls(model, tmp_path, nll_weight, layers, stock):
    ours, theirs = (nudge(attach(model.module, 4, 8, layers), seed=1) for _ in range(2))
    trainer = trl_trainer(theirs, model, PAIRS[0], tmp_path, nll_weight)
    pack = encode(model, PAIRS[0])
    objective = (
        StockObjective(ours, model.tokenizer, 0.1, nll_weight) if stock else PackedObjective(ours, 0.1, nll_weight)
    )
    objective.prepare(pack, first=False)
    for policy in (ours, theirs):  # away from the reference, where the margin is no longer zero
        nudge(policy, seed=2)

    expected = trainer.compute_loss(theirs, trainer.data_collator(list(trainer.train_dataset)))
    expected.backward()

    assert abs(expected.item() - math.log(2)) > 0.01
    assert objective.backward(pack) == pytest.approx(expected.item(), abs=1e-4)
    assert (gradient(ours) - gradient(theirs)).abs().max() < 1e-4
    assert (gradient(ours) - gradient(theirs)).norm() < 1e-4 * gradient(theirs).norm()


@pytest.mark.parametrize("native", [False, True])
def test_a_large_model_trains_its_top_blocks_from_narrow_weights(tiny, tmp_path, monkeypatch, native):
    exact = tiny("smollm3", num_hidden_layers=8)
    exact.module.to(torch.bfloat16).float()
    monkeypatch.setattr("tahi_nb.models.local.local_model._LARGE", 0)
    monkeypatch.setattr("tahi_nb.models.local.mixed_precision._has_bfloat16", lambda: native)
    monkeypatch.setattr("tahi_nb.models.local.mixed_precision._PART", 512)
    large = tiny("smollm3", num_hidden_layers=8)
    assert large.module.model.layers[0].mlp.up_proj.weight.dtype == torch.bfloat16
    pack = encode(large, PAIRS[0])
    packed, plain = Scorer(attach(large.module, 4, 8))(pack), score_alone(exact.module, pack)
    assert (torch.cat(packed) - torch.cat(plain)).abs().mean() < 0.03

    ours = train(large, PAIRS, RECIPE, None, tmp_path / "ours")
    theirs = train(exact, PAIRS, replace(RECIPE, layers=6, stock=True), None, tmp_path / "theirs")

    assert ours.losses == pytest.approx(theirs.losses, abs=0.05)
    assert weights(tmp_path / "ours").shape == weights(tmp_path / "theirs").shape
    assert "module" not in vars(large)
    before, after = (sum(large.score(PAIRS[0].messages, [PAIRS[0].chosen], a)[0]) for a in (None, tmp_path / "ours"))
    assert after > before + 3


def test_a_whole_update_equals_trls_training_loop(model, earlier, tmp_path):
    base = AutoModelForCausalLM.from_pretrained(model.name)
    policy = PeftModel.from_pretrained(base, earlier, is_trainable=True)
    schedule = {"num_train_epochs": 3, "learning_rate": 5e-3, "lr_scheduler_type": "constant", "logging_steps": 1}
    trainer = trl_trainer(policy, model, PAIRS[0], tmp_path, 1.0, save_strategy="no", **schedule)
    trainer.train()
    policy.save_pretrained(tmp_path / "theirs")

    trained = train(model, PAIRS[:1], replace(RECIPE, epochs=3), earlier, tmp_path / "ours")

    assert trained.losses == pytest.approx([row["loss"] for row in trainer.state.log_history[:3]], abs=1e-4)
    assert (weights(tmp_path / "ours") - weights(tmp_path / "theirs")).abs().mean() < 1e-5


@pytest.mark.parametrize("reference", ["previous", "base"])
def test_packed_and_stock_give_the_same_update(model, earlier, tmp_path, reference):
    recipe = replace(RECIPE, reference=reference)
    packed = train(model, PAIRS, recipe, earlier, tmp_path / "packed")
    stock = train(model, PAIRS, replace(recipe, stock=True), earlier, tmp_path / "stock")
    assert (packed.trainer, stock.trainer) == ("packed", "stock")
    assert packed.losses == pytest.approx(stock.losses, abs=1e-4)
    assert (weights(tmp_path / "packed") - weights(tmp_path / "stock")).abs().mean() < 1e-5
    assert sorted(path.name for path in (tmp_path / "stock").iterdir()) == [
        "adapter_config.json",
        "adapter_model.safetensors",
    ]


def test_the_reference_is_the_starting_adapter_or_the_base(model, earlier, tmp_path):
    recipe = replace(RECIPE, nll_weight=0.0)
    previous = train(model, PAIRS[:1], recipe, earlier, tmp_path / "previous").losses
    base = train(model, PAIRS[:1], replace(recipe, reference="base"), earlier, tmp_path / "base").losses
    assert previous[0] == pytest.approx(math.log(2))
    assert previous[1] < previous[0] - 0.01  # it would stay at log 2 if the reference followed the policy
    assert base[0] < math.log(2) - 0.01  # the earlier adapter already prefers the chosen answer


@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3", "gpt2", "granite"])
def test_packed_scores_and_gradients_equal_plain_ones(tiny, architecture):
    module = tiny(architecture).module
    pack = Pack((5, 6, 7, 8), ((9, 10, 11), (2,), (12, 13), (14, 15, 16, 17, 18)))  # an empty answer is one token
    ours, plain = (nudge(attach(module, 4, 8, layers=1), seed=1) for _ in range(2))
    scorer = Scorer(ours)
    scorer(pack)  # the next call starts from the remembered output of the frozen block
    scores, expected = torch.cat(scorer(pack)), torch.cat(score_alone(plain, pack))
    scores.sum().backward()
    expected.sum().backward()
    assert can_pack(module, 4000)
    assert torch.allclose(scores, expected, atol=1e-4)
    assert torch.allclose(gradient(ours), gradient(plain), atol=1e-4)


@pytest.mark.parametrize("architecture", ["mistral", "gemma2", "lfm2", "bloom"])
def test_falls_back_where_packing_is_wrong(tiny, tmp_path, architecture):
    model = tiny(architecture)
    trained = train(model, PAIRS[:1], RECIPE, None, tmp_path / "v1")
    likelihood = score_alone(model.module, encode(model, PAIRS[0]))[0].mean().item()
    assert trained.trainer == "stock"
    assert trained.losses[0] == pytest.approx(math.log(2) - likelihood, abs=1e-4)
    assert trained.losses[1] < trained.losses[0]


def test_a_sliding_window_packs_only_what_fits_it(tiny):
    module = tiny("mistral", sliding_window=64).module
    assert (can_pack(module, 64), can_pack(module, 65)) == (True, False)


@pytest.mark.parametrize(("architecture", "trainer"), [("llama", "packed"), ("lfm2", "stock")])
def test_a_16_bit_model_trains_a_32_bit_adapter(tiny, tmp_path, architecture, trainer):
    model = tiny(architecture)
    model.module.to(torch.bfloat16)
    trained = train(model, PAIRS[:1], RECIPE, None, tmp_path / "v1")
    assert trained.trainer == trainer
    assert trained.losses[1] < trained.losses[0]
    assert weights(tmp_path / "v1").dtype == torch.float32


def test_plain_peft_loads_an_adapter_that_has_learnt(model, earlier):
    pack = encode(model, PAIRS[0])
    loaded = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(model.name), earlier)
    restore(policy := attach(model.module, 4, 8), earlier)
    gains = [a.sum() - b.sum() for a, b in zip(score_alone(loaded, pack), score_alone(model.module, pack), strict=True)]
    assert gains[0] > max(0, *gains[1:]) + 1
    assert torch.allclose(torch.cat(score_alone(loaded, pack)), torch.cat(Scorer(policy)(pack)), atol=1e-4)


@pytest.mark.parametrize(("layers", "adapted"), [(2, {"1", "2"}), (0, {"0", "1", "2"}), (9, {"0", "1", "2"})])
def test_only_the_top_blocks_are_adapted(model, tmp_path, layers, adapted):
    train(model, PAIRS, replace(RECIPE, layers=layers), None, tmp_path / "v1")
    names = load_file(tmp_path / "v1" / "adapter_model.safetensors")
    assert {name.split("layers.")[1].split(".")[0] for name in names} == adapted
    assert len(names) == len(adapted) * 7 * 2


def test_a_gpu_trains_on_in_the_blocks_that_a_processor_adapted(model, tmp_path, monkeypatch):
    train(model, PAIRS, replace(RECIPE, layers=2), None, tmp_path / "v1")
    monkeypatch.setattr(model, "slow", False)
    train(model, PAIRS, RECIPE, tmp_path / "v1", tmp_path / "v2")
    assert weights(tmp_path / "v2").shape == weights(tmp_path / "v1").shape


@pytest.mark.parametrize("stock", [False, True])
def test_recomputed_blocks_run_again_and_give_the_same_gradient(model, stock):
    found, pack = [], encode(model, PAIRS[1])
    for recomputed in (False, True):
        policy, passes = nudge(attach(model.module, 4, 8, layers=2), seed=1), []
        objective = StockObjective(policy, model.tokenizer, 0.1, 1.0) if stock else PackedObjective(policy, 0.1, 1.0)
        if recomputed:
            recompute_blocks(policy)
        policy.model.model.layers[-1].mlp.register_forward_pre_hook(lambda *_, passes=passes: passes.append(1))
        objective.prepare(pack, first=False)
        nudge(policy, seed=2)
        objective.backward(pack)
        found.append((len(passes), gradient(policy)))
    assert found[1][0] == found[0][0] + 1
    assert torch.allclose(found[0][1], found[1][1], atol=1e-6)


def test_the_seed_decides_the_adapter(model, earlier, tmp_path):
    train(model, PAIRS, RECIPE, None, tmp_path / "same")
    train(model, PAIRS, replace(RECIPE, seed=1), None, tmp_path / "other")
    assert torch.equal(weights(tmp_path / "same"), weights(earlier))
    assert not torch.equal(weights(tmp_path / "other"), weights(earlier))


@pytest.mark.parametrize("stock", [False, True])
def test_the_model_and_global_generators_are_left_alone(tiny, tmp_path, stock):
    model, calls = tiny(), []
    request = Request(ask("Name a bee."), max_new_tokens=6)

    def observe():
        model.forget()
        state = [(name, p.sum().item(), p.requires_grad) for name, p in model.module.named_parameters()]
        config = model.module.config
        return model.generate(request).text, state, str(model.module), config.to_dict(), config._attn_implementation

    def generators():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    def on_step(done, total):
        calls.append((done, total))
        assert observe() == before

    before, states = observe(), generators()
    with torch.no_grad():
        trained = train(model, PAIRS[:2], replace(RECIPE, stock=stock), None, tmp_path / "v1", on_step)
    assert calls == [(0, 4), (0, 4), (1, 4), (2, 4), (3, 4), (4, 4)]
    assert generators() == states
    assert trained.tokens == 2 * sum(encode(model, pair).tokens for pair in PAIRS[:2])
    assert train(model, PAIRS[:2], replace(RECIPE, stock=stock), None, tmp_path / "v2").losses == trained.losses


def test_an_aborted_update_writes_nothing(model, tmp_path):
    def on_step(done, total):
        if done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(model, PAIRS, RECIPE, None, tmp_path / "v1", on_step)
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_no_folder_and_clears_an_earlier_one(model, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    (tmp_path / ".v1.partial-killed").mkdir()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(TahiError, match="No space left"):
        train(model, PAIRS, RECIPE, None, tmp_path / "v1")
    assert not list(tmp_path.iterdir())


def test_an_adapter_is_never_overwritten(model, earlier, tmp_path):
    with pytest.raises(TahiError, match="never overwritten"):
        train(model, PAIRS, RECIPE, earlier, earlier)
    train(model, PAIRS, RECIPE, None, tmp_path)  # an empty folder will do
    assert torch.equal(weights(tmp_path), weights(earlier))


def test_a_loss_that_is_not_finite_is_an_error(model, tmp_path):
    with pytest.raises(TahiError, match="not finite"):
        train(model, PAIRS, replace(RECIPE, learning_rate=1e30), None, tmp_path / "v1")
    assert not list(tmp_path.iterdir())


def test_long_pairs_are_left_out_whole(tiny, tmp_path):
    model = tiny(max_position_embeddings=100)
    long, many = Pair(ask("?" * 100), "a", ["b"]), Pair(ask("?"), "a", ["?" * 60, "!" * 60])
    trained = train(model, [long, PAIRS[1], many], replace(RECIPE, max_tokens=120), None, tmp_path / "v1")
    assert trained.left_out == [
        f"Pair 1 needs {len(model.encode_chat(long.messages)) + 2} tokens, past the model's window of 100.",
        f"Pair 3 has {encode(model, many).tokens} tokens, past max_tokens of 120.",
    ]
    assert trained.tokens == 2 * encode(model, PAIRS[1]).tokens
    with pytest.raises(TahiError, match=r"No pair can be trained on\. Pair 1 needs"):
        train(model, [long], RECIPE, None, tmp_path / "v2")


def test_the_stock_trainer_does_not_cut_a_long_answer(model, tmp_path):
    pairs, recipe = [Pair(ask("?" * 1000), "!" * 20 + "bees dance " * 20, ["No."])], replace(RECIPE, epochs=1)
    stock = train(model, pairs, replace(recipe, stock=True), None, tmp_path / "stock")
    assert stock.losses == pytest.approx(train(model, pairs, recipe, None, tmp_path / "packed").losses, abs=1e-4)


def test_a_pair_without_a_rejected_answer_is_likelihood_alone(model, tmp_path):
    unchanged = replace(PAIRS[2], rejected=[PAIRS[2].chosen])
    likelihood = score_alone(model.module, encode(model, PAIRS[2]))[0].mean().item()
    trained = train(model, [unchanged], replace(RECIPE, nll_weight=0.5), None, tmp_path / "v1")
    assert trained.losses[0] == pytest.approx(-0.5 * likelihood, abs=1e-5)
    plain = train(model, [unchanged, PAIRS[0]], replace(RECIPE, nll_weight=0), None, tmp_path / "v2")
    assert (len(plain.losses), len(plain.left_out)) == (2, 1)


@pytest.mark.parametrize(
    ("change", "reason"), [({"rank": 8}, "rank 4"), ({"alpha": 4}, "alpha 8"), ({"layers": 1}, "other layers")]
)
def test_a_start_of_another_shape_is_refused(model, earlier, tmp_path, change, reason):
    with pytest.raises(TahiError, match=reason):
        train(model, PAIRS, replace(RECIPE, **change), earlier, tmp_path / "v2")


def test_a_missing_or_damaged_start_is_refused(model, tmp_path):
    (tmp_path / "adapter_model.safetensors").write_bytes(b"half a file")
    for start in (tmp_path, tmp_path / "absent"):
        with pytest.raises(TahiError, match="not a readable adapter"):
            train(model, PAIRS, RECIPE, start, tmp_path / "v2")


@pytest.mark.parametrize(
    "change",
    [{"rank": 0}, {"epochs": 1.5}, {"layers": -1}, {"beta": math.nan}, {"nll_weight": -1}, {"reference": "last"}],
)
def test_a_bad_recipe_names_its_field(change):
    with pytest.raises(TahiError, match=next(iter(change))):
        Hyperparameters(**change)


def test_importing_does_not_load_torch():
    code = "import sys, tahi_nb.adapt.weights.training; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
