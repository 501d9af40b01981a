"""A local model on a CUDA GPU, against the same tiny random model on the processor. Skipped without one."""

import json
from dataclasses import replace

import pytest
import torch
from tiny import ARCHITECTURES, make_tiny_model, make_tiny_tokenizer
from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

from models.test_local import ASK, count_reads, make_adapter
from tahi_nb.models.local.local_model import LocalModel
from tahi_nb.models.protocol import Request, closed
from tahi_nb.rubric.entailment import Entailment, _load

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
ANSWER = "We show that bees dance to tell the hive where the flowers are."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return str(make_tiny_model(tmp_path_factory.mktemp("smollm3"), "smollm3"))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_architecture_writes_and_scores_as_on_the_processor(tmp_path, architecture):
    name = str(make_tiny_model(tmp_path, architecture))
    processor, full, default = LocalModel(name, "cpu", "full"), LocalModel(name, precision="full"), LocalModel(name)
    assert (default.module.device.type, default.rounded, default.slow) == ("cuda", None, False)
    assert not torch.backends.cuda.cudnn_sdp_enabled()
    assert full.generate(Request(ASK, 24)).text == processor.generate(Request(ASK, 24)).text
    [exact] = processor.score(ASK, [ANSWER])
    assert full.score(ASK, [ANSWER]) == [pytest.approx(exact, abs=1e-4)]
    assert default.score(ASK, [ANSWER]) == [pytest.approx(exact, abs=0.1)]


def test_streams_batches_and_choices_agree_with_the_processor(folder):
    processor, gpu, shown = LocalModel(folder, "cpu", "full"), LocalModel(folder, "cuda:0", "full"), []
    requests = [Request(ASK, 12, temperature=0.8, seed=seed) for seed in range(3)]
    texts = [reply.text for reply in processor.generate_many(requests)]
    assert [reply.text for reply in gpu.generate_many(requests)] == texts
    assert gpu.generate(requests[0], shown.append).text == shown[-1] == texts[0]
    question = Request(ASK, choices=["yes", "no"])
    assert gpu.generate(question).logprobs == pytest.approx(processor.generate(question).logprobs, abs=1e-4)


def test_a_schema_is_followed_and_its_prompt_is_read_once(folder, monkeypatch):
    model = LocalModel(folder)
    request = Request(ASK, 64, schema=closed(bee={"enum": ["queen", "drone"]}))
    assert json.loads(model.generate(request).text)["bee"] in ("queen", "drone")
    reads = count_reads(model, monkeypatch)
    model.generate(Request(ASK, 1))
    assert reads == [1]


def test_an_adapter_changes_only_the_requests_that_name_it(folder, tmp_path):
    processor, gpu = LocalModel(folder, "cpu", "full"), LocalModel(folder)
    adapter, plain = make_adapter(processor, tmp_path), Request(ASK, 12)
    before = gpu.generate(plain).text
    assert gpu.generate(replace(plain, adapter=adapter)).text != before
    gpu.forget()
    assert gpu.generate(plain).text == before
    assert gpu.score(ASK, [ANSWER], adapter) == [pytest.approx(processor.score(ASK, [ANSWER], adapter)[0], abs=0.1)]


def test_entailment_runs_where_it_is_told_and_agrees(tmp_path):
    (tokenizer := make_tiny_tokenizer()).save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = DebertaV2Config(
        vocab_size=len(tokenizer), id2label={0: "entailment", 1: "neutral"}, initializer_range=0.3, **sizes
    )
    DebertaV2ForSequenceClassification(config).save_pretrained(tmp_path)
    name, devices = str(tmp_path), ("auto", "cpu")
    on_gpu, on_processor = (Entailment(name, device).support(ANSWER, "Bees dance.") for device in devices)
    assert [_load(name, device).network.device.type for device in devices] == ["cuda", "cpu"]
    assert on_gpu == pytest.approx(on_processor, abs=1e-4)
