"""`LocalModel` and its engines, against transformers and peft on tiny random models."""

import copy
import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import pytest
import torch
from peft import IA3Config, LoraConfig, PeftModel, get_peft_model
from tiny import ARCHITECTURES, make_tiny_model

from tahi_nb.core.errors import TahiError
from tahi_nb.models.local import llama
from tahi_nb.models.local.engine import Feed, StockEngine, Track
from tahi_nb.models.local.kernels import ByteProduct, FloatProduct, bytes_pay
from tahi_nb.models.local.llama import LeanEngine, choose_engine
from tahi_nb.models.local.local_model import LocalModel
from tahi_nb.models.protocol import Request

ASK = [{"role": "user", "content": "Write an abstract for this paper. We show that bees dance, and bees dance well."}]
needs_bytes = pytest.mark.skipif(not bytes_pay(), reason="this processor has no fast eight-bit product")
both_engines = pytest.mark.parametrize("architecture", ["llama", "qwen3"])


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Tiny models gain nothing from threads, and on a busy machine lose much."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    @cache
    def folder(architecture, **overrides):
        return make_tiny_model(tmp_path_factory.mktemp(architecture), architecture, **overrides)

    def load(architecture="llama", precision="full", **overrides):
        return LocalModel(str(folder(architecture, **overrides)), "cpu", precision)

    return load


def make_adapter(model, folder, seed=0, size=0.1, config=None):
    torch.manual_seed(seed)
    config = config or LoraConfig(r=4, lora_alpha=8, target_modules="all-linear")
    wearing = get_peft_model(copy.deepcopy(model.module), config)
    for name, weight in wearing.named_parameters():
        if weight.requires_grad and "lora_A" not in name:
            weight.data += size * torch.randn_like(weight)
    wearing.save_pretrained(folder, save_embedding_layers=False)
    return folder


def greedy(model, messages, count):
    """What the model's own forward chooses, with no cache."""
    prompt, reply = model.encode_chat(messages), []
    for _ in range(count):
        logits = model.module(input_ids=torch.tensor([prompt + reply])).logits[0, -1]
        logits[:2] = -torch.inf
        if (token := int(logits.argmax())) == model.tokenizer.eos_token_id:
            break
        reply.append(token)
    return model.tokenizer.decode(reply)


def exact_score(model, answer, adapter=None):
    module = PeftModel.from_pretrained(copy.deepcopy(model.module), adapter) if adapter else model.module
    tokens = model.encode_answer(answer)
    with torch.no_grad():
        logits = module(input_ids=torch.tensor([model.encode_chat(ASK) + tokens[:-1]])).logits[0, -len(tokens) :]
    return logits.log_softmax(-1)[range(len(tokens)), tokens].tolist()


def count_reads(model, monkeypatch):
    """A list that gains, at each pass, how many tokens it had to compute."""
    counts, read = [], model.engine.read

    def counted(feeds):
        counts.append(sum(max(last, len(tokens) - track.shared(tokens)) for track, tokens, last in feeds))
        return read(feeds)

    monkeypatch.setattr(model.engine, "read", counted)
    return counts


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_architecture_writes_and_scores_as_its_own_forward(load, architecture):
    model = load(architecture)
    assert isinstance(model.engine, LeanEngine if architecture in ("llama", "qwen2") else StockEngine)
    reply = model.generate(Request(ASK, 24))
    assert reply.text == greedy(model, ASK, 24) == model.generate(Request(ASK, 24)).text
    later = [*ASK, {"role": "assistant", "content": reply.text}, {"role": "user", "content": "Shorter."}]
    assert model.generate(Request(later, 8)).text == greedy(model, later, 8)
    answers = ["Bees dance.", "", "xq" * 150]
    for answer, values in zip(answers, model.score(ASK, answers), strict=True):
        assert values == pytest.approx(exact_score(model, answer), abs=1e-4)


def test_the_lean_engine_matches_over_long_ragged_batches(load):
    module = load("qwen2").module
    for name, weight in module.named_parameters():
        if "norm" in name or "bias" in name:
            weight.add_(torch.linspace(-0.5, 0.5, len(weight)))
    engine, dice = LeanEngine(module, FloatProduct), random.Random(0)
    feeds = [Feed(Track(None), [], last) for last in (1, 5, 2)]
    for lengths in ((700, 5, 256), (1, 400, 30)):
        feeds = [
            feed._replace(tokens=feed.tokens[:-3] + dice.choices(range(300), k=length))
            for feed, length in zip(feeds, lengths, strict=True)
        ]
        for feed, logits in zip(feeds, engine.read(feeds), strict=True):
            expected = module(input_ids=torch.tensor([feed.tokens])).logits[0, -feed.last :]
            torch.testing.assert_close(logits, expected, atol=1e-4, rtol=0)


def test_a_model_that_differs_from_its_family_gets_the_stock_engine(load):
    module = load().module
    module.model.layers[0].mlp.register_forward_hook(lambda _, __, output: -5 * output)
    assert isinstance(choose_engine(module, list(range(40))), StockEngine)


def test_a_processor_without_fast_bytes_gets_floats(load, monkeypatch):
    monkeypatch.setattr(llama, "bytes_pay", lambda: False)
    assert load(precision="auto").engine.product is FloatProduct


@needs_bytes
def test_eight_bit_products_bear_outliers_and_treat_rows_apart():
    generator = torch.Generator().manual_seed(0)
    weight, rows = torch.randn(600, 192, generator=generator), torch.randn(5, 192, generator=generator)
    rows[:, 3] *= 100
    rows[1] *= 1000
    rows[4] = 0
    product, exact = ByteProduct(weight), rows @ weight.T
    assert ((product(rows) - exact).norm(dim=1) <= 0.01 * exact.norm(dim=1)).all()
    torch.testing.assert_close(product(rows[:1]), product(rows)[:1])


@needs_bytes
def test_a_change_smaller_than_one_level_survives_rounding():
    generator = torch.Generator().manual_seed(0)
    weight, rows = torch.randn(512, 512, generator=generator), torch.randn(512, 512, generator=generator)
    change = 0.002 * torch.randn(512, 512, generator=generator)  # a level is about 0.025
    wanted, got = rows @ change.T, ByteProduct(weight + change)(rows) - ByteProduct(weight)(rows)
    assert float((got * wanted).sum() / wanted.square().sum()) == pytest.approx(1, abs=0.05)


@needs_bytes
def test_eight_bit_weights_wear_adapters_and_take_them_off(load, tmp_path):
    model, answer = load(precision="auto"), "The results of the study suggest a short plan."
    assert model.engine.product is ByteProduct
    adapters = [None, *(make_adapter(model, tmp_path / str(seed), seed) for seed in range(2))]
    exact = torch.tensor([exact_score(model, answer, adapter) for adapter in adapters])
    for index in (1, 0, 2, 1, 0):
        errors = (exact - torch.tensor(model.score(ASK, [answer], adapters[index]))).abs().mean(1)
        assert errors.argmin() == index
        assert errors.min() < errors.median() / 5


@both_engines
@pytest.mark.parametrize("options", [{}, {"temperature": 0.05}, {"no_repeat": 12}, {"schema": {"type": "string"}}])
def test_guessing_ahead_does_not_change_the_reply(load, architecture, options):
    guessing, plodding = load(architecture, initializer_range=0.05), load(architecture, initializer_range=0.05)
    plodding.engine.ahead = 0
    request = Request(ASK, 80, **options)
    assert guessing.generate(request).text == plodding.generate(request).text


def test_repetitive_text_takes_few_passes(load, monkeypatch):
    model = load(initializer_range=0.02, tie_word_embeddings=True)
    counts = count_reads(model, monkeypatch)
    assert model.generate(Request(ASK, 100)).output_tokens == 100
    assert len(counts) < 25


@both_engines
def test_a_prompt_is_read_once_for_retries_and_samples(load, monkeypatch, architecture):
    model = load(architecture)
    counts = count_reads(model, monkeypatch)
    replies = model.generate_many([Request(ASK, 1, temperature=1, seed=seed) for seed in range(3)])
    model.generate(Request(ASK, 1))
    model.forget()
    model.generate(Request(ASK, 1))
    assert counts == [replies[0].input_tokens, 1, 1, 1, replies[0].input_tokens]


def test_sampling_is_seeded_and_leaves_global_generators_alone(load, tmp_path):
    model = load()
    request = Request(ASK, 12, temperature=1, adapter=make_adapter(model, tmp_path))
    before = torch.get_rng_state(), random.getstate()
    first, other, again = (model.generate(replace(request, seed=seed)).text for seed in (1, 2, 1))
    assert first == again != other
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == random.getstate()


@both_engines
def test_many_requests_and_threads_get_the_replies_of_single_ones(load, tmp_path, architecture):
    model = load(architecture)
    adapters = [None, None, None, None, make_adapter(model, tmp_path)]
    requests = [
        Request([{"role": "user", "content": "Bees. " * (n % 7)}], n % 9, n % 2, seed=n, adapter=adapters[n % 5])
        for n in range(25)
    ]
    together = [reply.text for reply in model.generate_many(requests)]
    with ThreadPoolExecutor(3) as pool:
        assert together == [reply.text for reply in pool.map(load(architecture).generate, requests)]
    assert model.generate_many([]) == []


@pytest.mark.parametrize("seed", range(4))
def test_a_schema_is_followed_to_its_limits(load, seed):
    words = {"type": "array", "items": {"type": "string", "maxLength": 5}, "minItems": 1, "maxItems": 3}
    schema = {"type": "object", "properties": {"words": words}, "required": ["words"], "additionalProperties": False}
    reply = load(precision="auto").generate(Request(ASK, temperature=1, seed=seed, schema=schema, no_repeat=2))
    assert reply.finish == "done"
    assert reply.text.startswith('{"words":["')
    assert 1 <= len(written := json.loads(reply.text)["words"]) <= 3
    assert max(map(len, written)) <= 5


def test_streaming_and_stopping(load):
    model, shown = load(), []
    whole = model.generate(Request(ASK, 30, prefix="So"), shown.append)
    assert (shown[-1], whole.finish, whole.output_tokens) == (whole.text, "length", 30)
    assert all(text.startswith("So") and whole.text.startswith(text) for text in shown)
    shown.clear()
    part = model.generate(Request(ASK, 30, prefix="So"), shown.append, lambda: len(shown) >= 3)
    assert part.finish == "stopped"
    assert 0 < part.output_tokens < 30


def test_a_long_prompt_can_be_stopped_while_it_is_read(load, monkeypatch):
    model = load()
    counts = count_reads(model, monkeypatch)
    reply = model.generate(Request([{"role": "user", "content": "xq" * 1500}]), stop=lambda: bool(counts))
    assert (reply.text, reply.finish, counts) == ("", "stopped", [1024])


@both_engines
def test_adapters_match_peft_and_never_leak(load, tmp_path, architecture):
    model = load(architecture)
    before = copy.deepcopy(model.module.state_dict())
    adapters = [None, *(make_adapter(model, tmp_path / str(seed), seed) for seed in range(5))]
    expected = [exact_score(model, "Bees dance.", adapter) for adapter in adapters]
    assert len({round(sum(values), 2) for values in expected}) == 6
    for index in (1, 0, 2, 1, 3, 4, 5, 2, 0):
        assert model.score(ASK, ["Bees dance."], adapters[index])[0] == pytest.approx(expected[index], abs=1e-4)
    torch.testing.assert_close(model.module.state_dict(), before, atol=0, rtol=0)
    assert not any(weight.requires_grad for weight in model.module.parameters())


@pytest.mark.parametrize(
    "config",
    [
        LoraConfig(target_modules=["q_proj", "up_proj"], use_rslora=True, rank_pattern={"q_proj": 2}),
        LoraConfig(target_modules=["v_proj"], use_dora=True),
        LoraConfig(target_modules=["v_proj", "lm_head"]),
        LoraConfig(target_modules=["v_proj"], modules_to_save=["norm"]),
        IA3Config(target_modules=["v_proj"], feedforward_modules=[]),
    ],
)
def test_other_kinds_of_adapter_match_peft(load, tmp_path, config):
    model = load()
    adapter, base = make_adapter(model, tmp_path, config=config), exact_score(model, "Bees.")
    model.generate(Request(ASK, 3, adapter=adapter))
    assert model.score(ASK, ["Bees."], adapter)[0] == pytest.approx(exact_score(model, "Bees.", adapter), abs=1e-4)
    assert model.score(ASK, ["Bees."])[0] == pytest.approx(base, abs=1e-4)


def test_an_adapter_that_is_replaced_or_deleted_is_not_remembered(load, tmp_path):
    model = load()
    model.score(ASK, ["Bees."], adapter := make_adapter(model, tmp_path / "a"))
    other = make_adapter(model, tmp_path / "b", seed=1)
    shutil.rmtree(adapter)
    other.rename(adapter)
    assert model.score(ASK, ["Bees."], adapter)[0] == pytest.approx(exact_score(model, "Bees.", adapter), abs=1e-4)
    shutil.rmtree(adapter)
    with pytest.raises(TahiError, match="cannot be read"):
        model.generate(Request(ASK, adapter=adapter))


@pytest.mark.parametrize("fault", ["absent", "cut", "config", "wider", "deeper", "nan"])
def test_a_bad_adapter_is_refused_and_the_model_goes_on(load, tmp_path, fault):
    model = load(precision="auto")
    shapes = {"wider": {"hidden_size": 64}, "deeper": {"num_hidden_layers": 3}}
    good = model.generate(Request(ASK, 5)).text
    if fault != "absent":
        make_adapter(load(**shapes.get(fault, {})), tmp_path, size=torch.nan if fault == "nan" else 0.1)
    if name := {"cut": "adapter_model.safetensors", "config": "adapter_config.json"}.get(fault):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:200])
    with pytest.raises(TahiError, match="adapter"):
        model.generate(Request(ASK, 5, adapter=tmp_path))
    with pytest.raises(TahiError, match="adapter"):
        model.score(ASK, ["Bees."], tmp_path)
    assert model.generate(Request(ASK, 5)).text == good


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_the_window_ends_a_reply_and_refuses_a_prompt(load, architecture):
    model = load(architecture, max_position_embeddings=64)
    reply = model.generate(Request(ASK, 500))
    assert (reply.finish, reply.input_tokens + reply.output_tokens) == ("length", 64)
    with pytest.raises(TahiError, match="past the window of 64"):
        model.generate(Request(ASK * 3))
    with pytest.raises(TahiError, match="past the window of 64"):
        model.score(ASK, ["xq" * 30])


def test_what_cannot_be_loaded_says_why(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(TahiError, match=r"nobody/nothing.*be online"):
        LocalModel("nobody/nothing")
    with pytest.raises(TahiError, match="Give a folder that holds"):
        LocalModel(str(tmp_path))
    with pytest.raises(TahiError, match="Did you mean 'full'"):
        LocalModel(str(tmp_path), precision="ful")
    with pytest.raises(TahiError, match="no device 'abacus'"):
        LocalModel(str(tmp_path), device="abacus")
    (make_tiny_model(tmp_path) / "chat_template.jinja").unlink()
    with pytest.raises(TahiError, match="no chat template"):
        LocalModel(str(tmp_path))


@pytest.mark.model
def test_a_real_model_answers_and_keeps_its_perplexity():
    model = LocalModel("HuggingFaceTB/SmolLM2-135M-Instruct", "cpu")
    assert len(model.revision) == 40
    assert model.engine.product is (ByteProduct if bytes_pay() else FloatProduct)
    assert "Paris" in model.generate(Request([{"role": "user", "content": "What is the capital of France?"}], 12)).text
    answer = (
        "Honeybees tell one another where food is by dancing on the comb. We filmed forty hives over two summers and "
        "found that the angle of a dance gives the direction of the flowers, while its length gives their distance."
    )
    ours, exact = model.score(ASK, [answer])[0], exact_score(model, answer)
    assert sum(ours) / len(ours) == pytest.approx(sum(exact) / len(exact), abs=0.05)
