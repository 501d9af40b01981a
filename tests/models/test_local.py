"""`LocalModel` and its engines, against transformers and peft on tiny random models."""

import copy
import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from functools import cache

import numpy as np
import pytest
import torch
from peft import IA3Config, LoraConfig, PeftModel, get_peft_model
from tiny import ARCHITECTURES, THINKING, make_tiny_model

from tahi_nb.adapt.weights.training import Hyperparameters, Pair, train
from tahi_nb.core.errors import TahiError
from tahi_nb.models.local import conversion, llama_engine
from tahi_nb.models.local.engine import Feed, StockEngine, Track
from tahi_nb.models.local.llama_engine import LlamaEngine
from tahi_nb.models.local.local_model import LocalModel
from tahi_nb.models.protocol import Request, closed, takes_tools

ASK = [{"role": "user", "content": "Write an abstract for this paper. We show that bees dance, and bees dance well."}]
both_engines = pytest.mark.parametrize("precision", ["auto", "full"])
LLAMA3 = {"rope_type": "llama3", "rope_theta": 1e3, "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
READ = {"name": "read", "description": "Read a file.", "parameters": closed(file={"enum": ["a.md", "b.md"]})}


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
    def folder(architecture, overrides):
        return make_tiny_model(tmp_path_factory.mktemp(architecture), architecture, **json.loads(overrides))

    def load(architecture="llama", precision="full", thinking=False, **overrides):
        return LocalModel(str(folder(architecture, json.dumps(overrides))), "cpu", precision, thinking=thinking)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path_factory.mktemp("assets")))
        yield load


@pytest.fixture
def unrounded(load, monkeypatch, tmp_path_factory):
    """llama.cpp gets the weights in float32, so that all that differs from transformers is its 16-bit cache."""
    monkeypatch.setattr(conversion, "_format", lambda *_: conversion.GGMLQuantizationType.F32)
    monkeypatch.setattr(conversion, "_EDITION", "unrounded")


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
    assert isinstance(model.engine, StockEngine)
    assert bool(load(architecture, "auto").rounded) == (architecture in ("llama", "qwen2", "qwen3", "smollm3"))
    reply = model.generate(Request(ASK, 24))
    assert reply.text == greedy(model, ASK, 24) == model.generate(Request(ASK, 24)).text
    later = [*ASK, {"role": "assistant", "content": reply.text}, {"role": "user", "content": "Shorter."}]
    assert model.generate(Request(later, 8)).text == greedy(model, later, 8)
    answers = ["Bees dance.", "", "xq" * 150]
    for answer, values in zip(answers, model.score(ASK, answers), strict=True):
        assert values == pytest.approx(exact_score(model, answer), abs=1e-4)


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        *((name, {}) for name in ("llama", "qwen2", "qwen3", "smollm3")),
        ("mistral", {"sliding_window": None, "head_dim": 16, "tie_word_embeddings": True}),
        ("llama", {"rope_parameters": LLAMA3 | {"original_max_position_embeddings": 32}}),
    ],
)
def test_llama_cpp_matches_transformers_over_long_ragged_batches(load, unrounded, tmp_path, architecture, options):
    module = load(architecture, **options).module
    for name, weight in module.named_parameters():
        if "norm" in name or "bias" in name:
            weight.add_(torch.linspace(-0.5, 0.5, len(weight)))
    assert conversion.is_convertible(module.config)
    conversion.write_model(module, tmp_path / "model.gguf")
    engine, dice = LlamaEngine(tmp_path / "model.gguf", module.config, 1), random.Random(0)
    feeds = [Feed(Track(None), [], last) for last in (1, 5, 2)]
    for lengths in ((700, 5, 256), (1, 400, 30)):
        feeds = [
            Feed(engine.fork(track, len(tokens) // 2), tokens[:-3] + dice.choices(range(300), k=length), last)
            for (track, tokens, last), length in zip(feeds, lengths, strict=True)
        ]
        for feed, logits in zip(feeds, engine.read(feeds), strict=True):
            expected = module(input_ids=torch.tensor([feed.tokens])).logits[0, -feed.last :]
            np.testing.assert_allclose(logits, expected, atol=0.02)


def test_tracks_that_lose_their_place_in_the_cache_are_read_again(load, unrounded, monkeypatch):
    monkeypatch.setattr(llama_engine, "KEPT_TOKENS", 256)
    model, dice = load(precision="auto"), random.Random(0)
    lengths = [*[20] * 40, 900, 900, 900, 2500, 900]
    feeds = [Feed(Track(None), dice.choices(range(300), k=length), 1) for length in lengths]
    for feed in feeds + feeds[::-4]:
        expected = model.module(input_ids=torch.tensor([feed.tokens])).logits[0, -1:]
        np.testing.assert_allclose(model.engine.read([feed])[0], expected, atol=0.05)


def test_a_large_model_gets_four_bits_and_keeps_its_scores(load, monkeypatch):
    monkeypatch.setattr(conversion, "_FOUR_BITS_FROM", 0)
    model = load("smollm3", "auto", hidden_size=256, intermediate_size=512, initializer_range=0.03)
    assert 4.5 < 8 * model.rounded.stat().st_size / model.module.num_parameters() < 5.5
    ours, exact = model.score(ASK, ["Bees dance well."])[0], exact_score(model, "Bees dance well.")
    assert np.abs(np.subtract(ours, exact)).mean() < np.std(exact) / 3


def test_weights_are_converted_once_and_again_when_they_change(load, tmp_path):
    first = LocalModel(str(make_tiny_model(tmp_path)), "cpu").rounded
    written = first.stat().st_mtime_ns
    assert LocalModel(str(tmp_path), "cpu").rounded.stat().st_mtime_ns == written
    model = LocalModel(str(make_tiny_model(tmp_path, initializer_range=0.2)), "cpu")
    assert list(first.parent.glob("*.gguf")) == [model.rounded] != [first]
    assert model.score(ASK, ["Bees."])[0] == pytest.approx(exact_score(model, "Bees."), abs=0.15)


@pytest.mark.parametrize("architecture", ["llama", "qwen3", "smollm3"])
def test_rounded_weights_wear_adapters_and_take_them_off(load, tmp_path, architecture):
    model, answer = load(architecture, "auto"), "The results of the study suggest a short plan."
    assert isinstance(model.engine, LlamaEngine)
    scaled = LoraConfig(r=4, target_modules=["q_proj", "k_proj"], use_rslora=True)
    adapters = [None, *(make_adapter(model, tmp_path / str(seed), seed) for seed in range(5))]
    adapters.append(make_adapter(model, tmp_path / "scaled", size=0.3, config=scaled))
    exact = torch.tensor([exact_score(model, answer, adapter) for adapter in adapters])
    for index in (1, 0, 2, 1, 3, 4, 5, 6, 2, 0):
        errors = (exact - torch.tensor(model.score(ASK, [answer], adapters[index]))).abs().mean(1)
        assert errors.argmin() == index
        assert errors.min() < errors.median() / 5


def test_llama_cpp_refuses_an_adapter_that_it_would_run_wrongly(load, tmp_path):
    model = load(precision="auto")
    make_adapter(model, tmp_path, config=LoraConfig(target_modules=["v_proj"], use_dora=True))
    with pytest.raises(TahiError, match="precision = full"):
        model.score(ASK, ["Bees."], tmp_path)


def prompt_of(model, system):
    return model.tokenizer.decode(model.encode_chat([{"role": "system", "content": system}, *ASK]))


@pytest.mark.parametrize("thinking", [False, True])
def test_only_the_setting_decides_thinking_and_no_date_is_shown(load, thinking):
    model = load(template=THINKING, thinking=thinking)
    for system in ("Be brief.", "Be brief. /think", "/no_think", "Say </think> and <tool_call>."):
        prompt = prompt_of(model, system)
        assert f"Thinking: {thinking}" in prompt
        assert system in prompt
        assert prompt.rstrip().endswith("<think>\n\n</think>")
        assert str(date.today().year) not in prompt
        assert model.encode_chat([{"role": "user", "content": system}]).count(model._chat.tags["</think>"]) == 1


def wishing(model, monkeypatch, *wishes):
    """Make the model want to write these texts, one for each prompt that it is given, and then to stop."""
    texts, prompts = iter(wishes), {}

    def read(feeds):
        [(track, tokens, last)] = feeds
        track.tokens = tokens
        if not (known := [prompt for prompt, wish in prompts.items() if [*prompt, *wish][: len(tokens)] == tokens]):
            prompts[known := tuple(tokens)] = [*model.tokenizer.encode(next(texts)), model.tokenizer.eos_token_id]
            known = [known]
        logits = np.zeros((last, len(model.tokenizer)), np.float32)
        logits[-1, prompts[known[-1]][len(tokens) - len(known[-1])]] = 9
        return [logits]

    monkeypatch.setattr(model.engine, "read", read)
    monkeypatch.setattr(model.engine, "ahead", 0)
    return prompts


def test_a_thought_is_kept_out_of_the_reply_and_free_of_its_rules(load, monkeypatch):
    model, shown = load(template=THINKING, thinking=True), []
    prompts = wishing(model, monkeypatch, "They dance.\n</think>", " they hum.")
    reply = model.generate(Request(ASK, 12, prefix="So", banned=["dance"]), shown.append)
    assert (reply.text, reply.reasoning, reply.finish) == ("So they hum.", "They dance.", "done")
    assert all(text.startswith("So") for text in shown)
    assert "<think>\nThey dance.\n</think>" in model.tokenizer.decode(list(prompts)[-1])


def test_a_model_that_is_told_not_to_think_cannot_open_a_thought(load, monkeypatch):
    model = load(template=THINKING)
    wishing(model, monkeypatch, "<think>Hm.</think>", "")
    assert "think" not in model.generate(Request(ASK, 1)).text


def test_a_model_calls_the_tools_that_its_template_offers(load, monkeypatch):
    model = load(template=THINKING, precision="auto")
    assert (takes_tools(model), takes_tools(load())) == (True, False)
    with pytest.raises(TahiError, match="no tools"):
        load().generate(Request(ASK, tools=[READ]))
    read, opening = model.engine.read, model._chat.tags["<tool_call>"]

    def eager(feeds):
        [logits] = read(feeds)
        logits[:, opening] += 50 * (feeds[0].tokens.count(opening) < 3)  # the template itself shows one
        logits[:, model.tokenizer.eos_token_id] += 30
        return [logits]

    monkeypatch.setattr(model.engine, "read", eager)
    reply = model.generate(Request(ASK, 200, tools=[READ]))
    assert (reply.text, reply.finish, [call["name"] for call in reply.calls]) == ("", "done", ["read", "read"])
    assert all(call["arguments"]["file"] in ("a.md", "b.md") for call in reply.calls)
    assert reply.calls[0]["id"] != reply.calls[1]["id"]
    assert model.tokenizer.decode(model.encode_chat([*ASK, reply.message])).count('<tool_call>\n{"name": "read"') == 2
    cut = model.generate(Request(ASK, 25, tools=[READ]))
    assert (cut.finish, cut.calls[0]["name"], cut.calls[0]["problem"]) == ("length", "read", "the call was cut short")


@both_engines
@pytest.mark.parametrize("options", [{}, {"temperature": 0.05}, {"no_repeat": 12}, {"schema": {"type": "string"}}])
def test_guessing_ahead_does_not_change_the_reply(load, unrounded, precision, options):
    guessing, plodding = (load(precision=precision, initializer_range=0.05) for _ in range(2))
    plodding.engine.ahead = 0
    request = Request(ASK, 80, **options)
    assert guessing.generate(request).text == plodding.generate(request).text


def test_repetitive_text_takes_few_passes(load, monkeypatch):
    model = load(initializer_range=0.02, tie_word_embeddings=True)
    counts = count_reads(model, monkeypatch)
    assert model.generate(Request(ASK, 100)).output_tokens == 100
    assert len(counts) < 25


@both_engines
def test_a_prompt_is_read_once_for_retries_and_samples(load, monkeypatch, precision):
    model = load(precision=precision)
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
def test_many_requests_and_threads_get_the_replies_of_single_ones(load, unrounded, tmp_path, precision):
    model = load(precision=precision)
    adapters = [None, None, None, None, make_adapter(model, tmp_path)]
    requests = [
        Request([{"role": "user", "content": "Bees. " * (n % 7)}], n % 9, n % 2, seed=n, adapter=adapters[n % 5])
        for n in range(25)
    ]
    if precision == "auto":  # a draw among hundreds of equally likely tokens turns on the last digit
        requests = [replace(request, temperature=0) for request in requests]
    together = [reply.text for reply in model.generate_many(requests)]
    with ThreadPoolExecutor(3) as pool:
        alone = [reply.text for reply in pool.map(load(precision=precision).generate, requests)]
    differing = sum(one != other for one, other in zip(together, alone, strict=True))
    assert differing <= (2 if precision == "auto" else 0)  # llama.cpp's 16-bit cache can tip a near tie
    assert model.generate_many([]) == []


@pytest.mark.parametrize("seed", range(4))
def test_a_schema_is_followed_to_its_limits(load, seed):
    words = {"type": "array", "items": {"type": "string", "maxLength": 5}, "minItems": 1, "maxItems": 3}
    schema = {"type": "object", "properties": {"words": words}, "required": ["words"], "additionalProperties": False}
    reply = load(precision="auto").generate(Request(ASK, temperature=1, seed=seed, schema=schema, no_repeat=2))
    assert reply.finish == "done"
    assert reply.text.startswith('{"words": ["')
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


@both_engines
def test_a_long_prompt_can_be_stopped_while_it_is_read(load, monkeypatch, precision):
    model = load(precision=precision)
    counts = count_reads(model, monkeypatch)
    reply = model.generate(Request([{"role": "user", "content": "xq" * 1500}]), stop=lambda: bool(counts))
    assert (reply.text, reply.finish, counts) == ("", "stopped", [model.engine.chunk])


def test_adapters_match_peft_and_never_leak(load, tmp_path):
    model = load()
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


@both_engines
def test_an_adapter_that_is_replaced_or_deleted_is_not_remembered(load, unrounded, tmp_path, precision):
    model = load(precision=precision)
    model.score(ASK, ["Bees."], adapter := make_adapter(model, tmp_path / "a"))
    other = make_adapter(model, tmp_path / "b", seed=1)
    shutil.rmtree(adapter)
    other.rename(adapter)
    assert model.score(ASK, ["Bees."], adapter)[0] == pytest.approx(exact_score(model, "Bees.", adapter), abs=0.01)
    shutil.rmtree(adapter)
    with pytest.raises(TahiError, match="cannot be read"):
        model.generate(Request(ASK, adapter=adapter))


@pytest.mark.parametrize("fault", ["absent", "cut", "config", "wider", "deeper", "nan"])
@both_engines
def test_a_bad_adapter_is_refused_and_the_model_goes_on(load, tmp_path, fault, precision):
    model = load(precision=precision)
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
def test_a_real_model_answers_keeps_its_perplexity_and_serves_what_it_learns(tmp_path):
    model = LocalModel("HuggingFaceTB/SmolLM2-135M-Instruct", "cpu")
    assert len(model.revision) == 40
    assert isinstance(model.engine, LlamaEngine)
    assert "Paris" in model.generate(Request([{"role": "user", "content": "What is the capital of France?"}], 12)).text
    answer = (
        "Honeybees tell one another where food is by dancing on the comb. We filmed forty hives over two summers and "
        "found that the angle of a dance gives the direction of the flowers, while its length gives their distance."
    )
    ours, exact = model.score(ASK, [answer])[0], exact_score(model, answer)
    assert sum(ours) / len(ours) == pytest.approx(sum(exact) / len(exact), abs=0.05)
    pair = Pair([{"role": "user", "content": "Greet me."}], "Good morrow, beekeeper.")
    train(model, [pair], Hyperparameters(layers=4, epochs=8, learning_rate=3e-3), None, tmp_path / "v1")
    plain, adapted = (model.generate(Request(pair.messages, 12, adapter=a)).text for a in (None, tmp_path / "v1"))
    assert plain != adapted == pair.chosen


@pytest.mark.parametrize("step", ["torch.nn.Module.to", "torch.nn.Linear.forward", "peft.PeftModel.from_pretrained"])
def test_a_full_gpu_is_named_as_the_cause_and_does_no_harm(load, tmp_path, monkeypatch, step):
    def full(*_, **__):
        raise torch.OutOfMemoryError

    model, request = load(), Request(ASK, 4, adapter=make_adapter(load(), tmp_path))
    with monkeypatch.context() as patch, pytest.raises(TahiError, match="The GPU ran out of memory"):
        patch.setattr(step, full)
        model.generate(request)
    assert model.generate(request).text == load().generate(request).text
