"""Hosted models against a stand-in that speaks each provider's wire format."""

import json
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from email.utils import formatdate
from typing import Literal

import pydantic
import pytest
from provider import Fail, Provider, Raw, Say, not_strict, plain, schema_of

from tahi_nb import TahiError
from tahi_nb.models.hosted import hosted_model as hosted
from tahi_nb.models.hosted import retries as calling
from tahi_nb.models.hosted.endpoint import Endpoint
from tahi_nb.models.hosted.hosted_model import HostedModel
from tahi_nb.models.hosted.provider_errors import retry_after
from tahi_nb.models.hosted.vllm import served_name
from tahi_nb.models.loading import is_small, load_model
from tahi_nb.models.protocol import KeyProblem, Malformed, ModelError, Refusal, Request, closed, image_url
from tahi_nb.models.recording import Recorded
from tahi_nb.models.reply_parsing import split_reasoning, strict_schema, with_prefix
from tahi_nb.rubric.judge import Judge
from tahi_nb.rubric.questioner import VOTE

ASK = Request([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Describe bees."}], 300)
FORM = replace(ASK, schema=closed(name={"type": "string", "maxLength": 4}, legs={"type": "integer"}))
READ = {"name": "read", "description": "Read a file.", "parameters": closed(file={"type": "string"})}
TEXT = "Bees visit clover in June — 蜜蜂 🐝."
KEY = "key-that-must-stay-secret"
VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
TOO_LARGE = (
    "Request too large for gpt-4o in organization org-x on tokens per min (TPM): Limit 30000, Requested 40000. The "
    "input or output tokens must be reduced in order to run successfully."
)
both = pytest.mark.parametrize("kind", ["openai", "anthropic"])


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr(calling, "_BACKOFF", 0.001)
    monkeypatch.setattr(hosted, "_known", {})
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    with Provider(lora=True) as provider:
        yield provider


def model(provider, kind="openai", notify=lambda text: None, **options):
    return HostedModel(Endpoint(f"{kind}:m", provider.url(kind), **{"retries": 1} | options), notify=notify)


@both
def test_streams_and_counts(provider, kind):
    provider.script(Say(TEXT, reasoning="They want it short."))
    seen = []
    reply = model(provider, kind).generate(ASK, seen.append)
    assert (reply.text, reply.finish, reply.reasoning) == (TEXT, "done", "They want it short.")
    assert (reply.input_tokens, reply.output_tokens, reply.estimated) == (100, 10, False)
    assert seen == [TEXT[: at + 5] for at in range(0, len(TEXT), 5)]
    assert provider.requests[0]["max_tokens"] == 300
    assert provider.requests[0].get("system") == ("Be brief." if kind == "anthropic" else None)


def test_counts_that_are_not_reported_are_marked(provider):
    provider.script(Say("x" * 40, usage=None))
    reply = model(provider).generate(ASK)
    assert (reply.input_tokens, reply.output_tokens, reply.estimated) == (15, 10, True)


@pytest.mark.parametrize("piece", [1, 3, 100])
def test_think_tags_never_show_however_they_are_split(provider, piece):
    provider.script(Say("\n<think>SECRET\nplan</think>\n\nIf a < b, bees dance.", piece=piece))
    seen = []
    reply = model(provider).generate(ASK, seen.append)
    assert (reply.text, reply.reasoning) == ("If a < b, bees dance.", "SECRET\nplan")
    assert seen and all(reply.text.startswith(text) for text in seen)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hmm, short.\n</think>\n\nBees.", ("Bees.", "Hmm, short.")),
        ("<think>never closed", ("", "never closed")),
        ("<thinking>a</thinking>One.\n<think>b</think>\nTwo.", ("One.\nTwo.", "a\nb")),
        ("Models write `<think>` and `</think>` tags.", None),
        ("An example:\n```\n<think>\nx\n</think>\n```\nDone.", None),
        ("  Indented, and 1 <", None),
    ],
)
def test_reasoning_is_told_from_text_about_it(text, expected):
    assert split_reasoning(text) == (expected or (text, ""))


@both
def test_tool_calls_go_round_with_images_and_reasoning(provider, kind):
    calls = [("read", {"file": "é.csv"}), ("read", '{"file": oops}'), ("list", "")]
    provider.script(Say("Reading.", calls, reasoning="Look first."), Say("Done."))
    agent, image = model(provider, kind), image_url(b"\x89PNG")
    first = agent.generate(replace(ASK, tools=[READ]))
    assert [(call["name"], call["arguments"], "problem" in call) for call in first.calls] == [
        ("read", {"file": "é.csv"}, False),
        ("read", {}, True),
        ("list", {}, False),
    ]
    results = [{"role": "tool", "call_id": call["id"], "content": ""} for call in first.calls]
    results[0]["images"] = [image]
    assert agent.generate(Request([*ASK.messages, first.message, *results], tools=[READ])).text == "Done."
    sent = provider.requests[1]["messages"]
    if kind == "openai":
        assert sent[2]["reasoning_content"] == "Look first."
        assert sent[-1]["content"][0] == {"type": "image_url", "image_url": {"url": image}}
    else:
        assert sent[1]["content"][0] == {"type": "thinking", "thinking": "Look first.", "signature": "c2ln"}
        source = {"type": "base64", "media_type": "image/png", "data": "iVBORw=="}
        assert sent[2]["content"][0]["content"][0] == {"type": "image", "source": source}


def test_a_server_that_neither_streams_nor_numbers_its_calls(provider):
    calls = [{"function": {"name": "read", "arguments": {"file": name}}} for name in "ab"]
    whole = {
        "choices": [{"message": {"content": None, "reasoning": "Hm.", "tool_calls": calls}, "finish_reason": "stop"}]
    }
    provider.script(Raw(json.dumps(whole).encode()))
    reply = model(provider).generate(replace(ASK, tools=[READ]))
    assert [call["arguments"] for call in reply.calls] == [{"file": "a"}, {"file": "b"}]
    assert len({call["id"] for call in reply.calls}) == 2 and reply.reasoning == "Hm."


@both
def test_cut_off_replies_are_marked(provider, kind):
    provider.script(Say("Bees vis", [("read", '{"file": "a')], finish="length"))
    reply = model(provider, kind).generate(ASK)
    assert (reply.text, reply.finish) == ("Bees vis", "length")
    assert reply.calls[0]["problem"] == "The arguments were cut off at the length limit."


@both
@pytest.mark.parametrize("reasoning", ["Let me see", ""])
def test_a_model_that_reasons_is_given_room(provider, kind, reasoning):
    thought = Say(reasoning=reasoning, finish="length")
    provider.script(thought, Say(TEXT), thought)
    reply = model(provider, kind).generate(ASK)
    assert (reply.text, reply.output_tokens) == (TEXT, 20)
    with pytest.raises(ModelError, match=r"models\.reasoning_tokens"):
        model(provider, kind).generate(ASK)
    assert [body["max_tokens"] for body in provider.requests] == [300, 4396, 4396]


FAULTS = [
    (Fail(429, "Slow down."), "rate limit.*Slow down"),
    (Fail(500), "fault on its server"),
    (Fail(529, "Overloaded"), "Overloaded"),
    (Say(TEXT, fault="drop"), "broke off"),
    (Say(TEXT, fault="end"), "broke off"),
    (Say(TEXT, fault="error"), "Overloaded"),
    (Say(TEXT, fault="garbage"), "cannot be read"),
    (Raw(b'{"error": {"code": 502, "message": "Upstream is down."}}'), "status 502.*Upstream is down"),
]


@both
@pytest.mark.parametrize(("fault", "words"), FAULTS)
def test_passing_faults_are_retried_and_then_explained(provider, kind, fault, words):
    provider.script(fault, Say(TEXT), fault, fault)
    waits = []
    agent = model(provider, kind, waits.append)
    assert agent.generate(ASK).text == TEXT
    assert "Trying again" in waits[0]
    with pytest.raises(ModelError, match=f"{words}.*Nothing was lost"):
        agent.generate(ASK)
    assert len(provider.requests) == 4


@both
@pytest.mark.parametrize("silent", ["at first", "half way"])
def test_time_outs(provider, kind, silent):
    provider.script(Say(TEXT, gate=provider.closed) if silent == "at first" else Say(TEXT, fault="stall"))
    with pytest.raises(ModelError, match=r"timed out.*models\.timeout"):
        model(provider, kind, timeout=0.3, retries=0).generate(ASK)


@both
def test_a_server_that_has_gone(provider, kind):
    with Provider() as gone:
        agent = model(gone, kind)
    with pytest.raises(ModelError, match=r"cannot be reached at http://127\.0\.0\.1"):
        agent.generate(ASK)


@both
def test_retry_after_is_obeyed_unless_it_is_too_long(provider, kind):
    provider.script(Fail(429, headers={"Retry-After": "0.2"}), Say(TEXT), Fail(429, headers={"Retry-After": "3600"}))
    assert model(provider, kind).generate(ASK).seconds >= 0.2
    with pytest.raises(ModelError, match="try again in 3,600 s"):
        model(provider, kind).generate(ASK)
    assert retry_after({"retry-after": formatdate(time.time() + 1000, usegmt=True)}) == pytest.approx(1000, abs=100)


@both
@pytest.mark.parametrize(
    ("answer", "error", "words"),
    [
        (Say("I cannot help with that.", finish="refused"), Refusal, "declined"),
        (Say(finish="refused"), Refusal, "declined"),
        (Fail(429, "Your credit balance is too low.", "insufficient_quota"), ModelError, "no credit"),
        (Fail(404, "The model `m` does not exist."), ModelError, "not found.*Check the model's name"),
        (Fail(400, "prompt is too long: 210000 tokens > 200000 maximum"), ModelError, "window.*Nothing was cut"),
        (Raw(b"<html>Sign in</html>", "text/html"), ModelError, "sent a web page.*Check base_url"),
        (Raw(b'{"error": {"code": 401, "message": "No auth."}}'), KeyProblem, "refused access.*No auth"),
        (Raw(b'[{"error": {"code": 402, "message": "Add credits."}}]'), ModelError, "no credit"),
        (Raw(b'{"error": "Unexpected endpoint or method."}'), ModelError, "ends in /v1"),
        (Raw(b'{"error": {"type": "invalid_request_error", "message": "Odd."}}'), ModelError, "rejected.*Odd"),
        (Fail(429, TOO_LARGE, "rate_limit_exceeded"), ModelError, "Limit 30000.*Waiting will not help"),
        (Fail(400, "Too long.", "context_length_exceeded"), ModelError, "window|Too long"),
    ],
)
def test_lasting_faults_are_not_retried(provider, kind, answer, error, words):
    provider.script(answer)
    with pytest.raises(error, match=words):
        model(provider, kind).generate(replace(ASK, max_new_tokens=100))
    assert len(provider.requests) == 1


def test_the_longest_reply_is_lowered_to_fit_the_window(provider):
    full = Fail(400, "'max_tokens' or 'max_completion_tokens' is too large. The maximum context length is 2048 tokens.")
    provider.default = lambda body: full if body["max_tokens"] > 1500 else Say(TEXT)
    assert model(provider).generate(replace(ASK, max_new_tokens=4096)).text == TEXT
    assert provider.requests[-1]["max_tokens"] == 1024 and provider.requests[-1]["messages"] == ASK.messages


@both
def test_stop_keeps_the_text_and_does_not_wait_for_the_server(provider, kind):
    provider.script(Say(TEXT, fault="stall"), Fail(429, headers={"Retry-After": "100"}))
    seen, waits = [], []
    reply = model(provider, kind).generate(ASK, seen.append, lambda: bool(seen))
    assert (reply.text, reply.finish, reply.estimated) == ("Bees ", "stopped", True)
    assert model(provider, kind, waits.append).generate(ASK, stop=lambda: bool(waits)).finish == "stopped"
    assert len(provider.requests) == 2


def test_rejected_parameters_are_left_out_from_then_on(provider):
    complaints = {
        "max_tokens": "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
        "seed": "Unknown name 'seed'.",
        "stream_options": "Extra inputs are not permitted: stream_options",
    }

    def fussy(body):
        if body["messages"][0]["role"] == "system":
            return Fail(400, "System role not supported")
        return next((Fail(400, text) for key, text in complaints.items() if key in body), Say(TEXT))

    provider.default = fussy
    assert [reply.text for reply in model(provider).generate_many([ASK] * 4)] == [TEXT] * 4
    provider.requests.clear()
    assert model(provider).generate(ASK).text == TEXT
    chat = [{"role": "user", "content": "Be brief.\n\nDescribe bees."}]
    unthinking = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
    assert provider.requests == [
        {"model": "m", "messages": chat, "max_completion_tokens": 300, "stream": True, "store": False, **unthinking}
    ]


def test_openai_is_asked_not_to_store_and_a_server_without_that_field_still_answers(provider):
    provider.script(Say("One."), Fail(400, 'Invalid JSON payload received. Unknown name "store".'), Say("Two."))
    assert [model(provider).generate(ASK).text for _ in range(2)] == ["One.", "Two."]
    assert [request.get("store") for request in provider.requests] == [False, False, None]


def test_a_change_that_did_not_help_is_not_kept(provider):
    provider.script(*[Fail(400, "Unknown image format.")] * 4)
    with pytest.raises(ModelError, match="Unknown image format"):
        model(provider).generate(FORM)
    model(provider).generate(FORM)
    assert provider.requests[-1]["response_format"]["json_schema"]["strict"] is True


def test_an_emoji_in_two_events_is_whole(provider):
    provider.script(Say("\ud83d\udc1d!", piece=1))
    assert model(provider).generate(ASK).text == "🐝!"


def test_anthropic_without_temperature(provider):
    provider.script(Fail(400, "`temperature` is deprecated for this model."), Say(TEXT))
    assert model(provider, "anthropic").generate(ASK).text == TEXT
    assert ["temperature" in body for body in provider.requests] == [True, False]


@both
def test_structured_output_falls_back_to_the_prompt(provider, kind):
    answer = Say('Sure [1]:\n```json\n{"name": "bumblebee", "legs": 6}\n```')
    unsupported = Fail(400, "This model does not support response_format or output_config.")
    provider.default = lambda body: unsupported if body.keys() & {"response_format", "output_config"} else answer
    assert json.loads(model(provider, kind).generate(FORM).text) == {"name": "bumblebee", "legs": 6}
    assert schema_of(provider.requests[0])["required"] == ["name", "legs"]
    assert "JSON Schema" in json.dumps(provider.requests[-1]["messages"])
    assert len(provider.requests) == (4 if kind == "openai" else 2)


@both
def test_malformed_json_is_sent_back_once(provider, kind):
    wrong = Say('{"name": "bee", "legs": "six"}')
    provider.script(wrong, Say('{"name": "bee", "legs": 6}'), wrong, Say("Bees."))
    reply = model(provider, kind).generate(FORM)
    assert (json.loads(reply.text)["legs"], reply.input_tokens) == (6, 200)
    assert "$.legs" in json.dumps(provider.requests[1]["messages"][-1])
    with pytest.raises(Malformed, match="holds no JSON"):
        model(provider, kind).generate(FORM)


def test_a_small_model_that_rambles_is_left_at_once(provider):
    provider.script(Say("Bees. " * 200, fault="stall", piece=100))
    with pytest.raises(Malformed):
        HostedModel(Endpoint("openai:bee-135M", provider.url(), retries=0)).generate(FORM)
    assert len(provider.requests) == 1


def test_a_prefix_and_banned_words_are_asked_for(provider):
    provider.script(Say("In short: bees dance."), Say("bees dance."))
    request = replace(ASK, prefix="In short: ", banned=["amazing"])
    assert [model(provider).generate(request).text for _ in range(2)] == ["In short: bees dance."] * 2
    assert all(part in provider.requests[0]["messages"][-1]["content"] for part in ("In short:", "amazing"))
    assert with_prefix("One. Two. Three.", "One.\n\nTwo. ") == "One.\n\nTwo. Three."


@both
def test_a_key_goes_only_where_it_belongs(provider, kind, monkeypatch):
    def sent(**options):
        HostedModel(Endpoint(f"{kind}:m", **options)).generate(ASK)
        return json.dumps([*provider.headers, *other.headers])

    with Provider() as other:
        monkeypatch.setenv(f"{kind.upper()}_BASE_URL", provider.url(kind))
        for name in (*VARIABLES, "OPENAI_ORG_ID", "OPENAI_ADMIN_KEY"):
            monkeypatch.setenv(name, f"secret-of-{name}")
        monkeypatch.setenv(f"{kind.upper()}_CUSTOM_HEADERS", "X-Gateway: secret-pass\nAuthorization: secret-too")
        monkeypatch.setenv("LAB_KEY", f"{KEY}\n")
        assert "secret" not in sent(base_url=other.url(kind))
        assert "secret" not in (headers := sent(base_url=other.url(kind), key_variable="LAB_KEY")).replace(KEY, "")
        assert KEY in headers
        monkeypatch.delenv(f"{kind.upper()}_CUSTOM_HEADERS")
        assert f"secret-of-{kind.upper()}_API_KEY" in sent()
        provider.script(Fail(307, headers={"Location": f"{other.url()}/messages"}))
        with pytest.raises(ModelError, match="base_url"):
            sent()
        assert len(other.headers) == 2


@both
@pytest.mark.parametrize("status", [400, 401, 500])
def test_no_key_reaches_an_error(provider, kind, status, monkeypatch):
    monkeypatch.setenv("LAB_KEY", KEY)
    provider.default = lambda body: Fail(status, f"Incorrect API key: {KEY}, that is key-that****cret.")
    with pytest.raises(KeyProblem if status == 401 else ModelError, match="Incorrect API key") as caught:
        model(provider, kind, key_variable="LAB_KEY").generate(ASK)
    assert "key-that" not in "".join(traceback.format_exception(caught.value))


def test_a_missing_or_damaged_key_is_named_before_any_request(provider, monkeypatch):
    with pytest.raises(KeyProblem, match="Put it in LAB_KEY"):
        model(provider, key_variable="LAB_KEY").generate(ASK)
    monkeypatch.setenv("LAB_KEY", "first\nsecond")
    with pytest.raises(KeyProblem, match=r"^LAB_KEY holds a space"):
        model(provider, key_variable="LAB_KEY").generate(ASK)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with pytest.raises(KeyProblem, match="OPENAI_API_KEY"):
        Endpoint("openai:m").client()
    assert not provider.requests


def test_abilities_are_probed_once(provider):
    provider.script(Say(calls=[("open", {"file": "notes.txt"})]), Fail(500, "image input is not supported"))
    assert [(model(provider).tools, model(provider).images) for _ in range(2)] == [(True, False)] * 2
    assert len(provider.requests) == 2
    names = ["HuggingFaceTB/SmolLM2-135M-Instruct", "qwen2.5:0.5b", "Qwen2.5-7B-Instruct-1M", "gpt-4o-mini", "x-10.7B"]
    assert [is_small(load_model(f"openai:{name}")) for name in names] == [True, True, False, False, False]


@both
def test_thirty_requests_are_served_together(provider, kind):
    gate, agent = threading.Barrier(30), model(provider, kind, retries=0)
    provider.default = lambda body: Say(str(body["max_tokens"]), gate=gate)
    with ThreadPoolExecutor(30) as pool:
        replies = pool.map(agent.generate, [replace(ASK, max_new_tokens=n) for n in range(1, 31)])
    assert [reply.text for reply in replies] == [str(n) for n in range(1, 31)]


def adapter_at(path, weights="w"):
    path.mkdir(parents=True)
    (path / "adapter_config.json").write_text("{}")
    (path / "adapter_model.safetensors").write_text(weights)
    return path


def test_adapters_are_loaded_by_name_and_again_after_a_restart(provider, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_ADMIN_KEY", KEY)
    one, two = (adapter_at(tmp_path / "adapters" / (digit * 16) / "v1") for digit in "ab")
    for adapter in (one, two, None, one):
        model(provider).generate(replace(ASK, adapter=adapter))
    assert [provider.adapters.get(body["model"]) for body in provider.requests] == [str(one), str(two), None, str(one)]
    provider.adapters.clear()
    assert model(provider).generate(replace(ASK, adapter=two)).text
    assert provider.adapters == {provider.requests[-1]["model"]: str(two)}
    hosted._known.clear()  # the worker restarts, and the server does not
    assert model(provider).generate(replace(ASK, adapter=two)).text
    assert KEY not in json.dumps(provider.headers)
    assert len({served_name(adapter_at(tmp_path / who / "offline" / "adapter", who)) for who in "pq"}) == 2


def test_the_base_model_never_answers_for_an_adapter(provider, tmp_path):
    request = replace(ASK, adapter=adapter_at(tmp_path / "adapters" / ("a" * 16) / "v1"))
    with pytest.raises(ModelError, match=r"No adapter found for /mnt/a{16}/v1.*agent\.adapter_root"):
        model(provider, adapter_root="/mnt/").generate(request)
    provider.adapters = None
    with pytest.raises(ModelError, match="VLLM_ALLOW_RUNTIME_LORA_UPDATING"):
        model(provider).generate(request)
    with pytest.raises(TahiError, match="cannot use an adapter"):
        model(provider, "anthropic").generate(request)
    assert not provider.requests


def second_call(provider, agent, **say):
    """The body that follows a reply of two calls."""
    calls = [("read", {"file": "a.csv"}), ("read", {"file": "b.csv"})]
    provider.script(Say("Reading.", calls, "Look first.", **say), Say("Done."))
    first = agent.generate(replace(ASK, tools=[READ]))
    assert (first.text, [(call["name"], call["arguments"]) for call in first.calls]) == ("Reading.", calls)
    results = [{"role": "tool", "call_id": call["id"], "content": "Bees."} for call in first.calls]
    chat = json.loads(json.dumps([*ASK.messages, first.message, *results]))
    assert agent.generate(Request(chat, tools=[READ])).text == "Done."
    return provider.requests[-1]


def test_openai_calls_tools_with_reasoning_off(provider):
    provider.service = "openai"
    assert second_call(provider, model(provider))["reasoning_effort"] == "none"


@pytest.mark.parametrize("why", ["thinking is on", "it cannot stop thinking"])
def test_openai_calls_tools_while_it_reasons_in_a_response(provider, why):
    provider.service = "openai"
    if why == "it cannot stop thinking":
        provider.script(Fail(400, "Unsupported value: 'reasoning_effort' does not support 'none' with this model."))
    agent = model(provider, thinking=why == "thinking is on")
    sent = second_call(provider, agent)
    kinds = ["system", "user", "reasoning", "message", *["function_call"] * 2, *["function_call_output"] * 2]
    assert [item.get("type") or item["role"] for item in sent["input"]] == kinds and sent["store"] is False
    failed = b'data: {"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Oh."}}}\n\n'
    provider.script(
        Raw(failed, "text/event-stream"), plain, Say("Bees vis", finish="length"), Say("No.", finish="refused")
    )
    assert set(json.loads(agent.generate(FORM).text)) == {"name", "legs"}
    reply = agent.generate(ASK)
    assert (reply.text, reply.finish, reply.input_tokens, reply.output_tokens) == ("Bees vis", "length", 100, 10)
    with pytest.raises(Refusal):
        agent.generate(ASK)


def test_geminis_signature_goes_back_on_its_call(provider):
    provider.service = "gemini"
    calls = second_call(provider, model(provider))["messages"][2]["tool_calls"]
    assert ["extra_content" in call for call in calls] == [True, False]


def test_openrouters_reasoning_goes_back_in_whole_blocks(provider):
    provider.service = "openrouter"
    details = second_call(provider, model(provider))["messages"][2]["reasoning_details"]
    assert [detail.get("text") or detail["data"] for detail in details] == ["Look first.", "c2ln"]


def test_anthropics_blocks_go_back_in_their_order_and_are_cached(provider):
    sent = second_call(provider, model(provider, "anthropic"), interleaved=True)
    blocks = sent["messages"][1]["content"]
    assert [block["type"] for block in blocks] == ["thinking", "text", "redacted_thinking", "tool_use", "tool_use"]
    assert (blocks[1]["text"], blocks[4]["input"]) == ("Reading.", {"file": "b.csv"})
    assert sent["cache_control"] == {"type": "ephemeral"}


@pytest.mark.parametrize(
    ("thinking", "modes"), [(False, ["disabled", "between_tools", None]), (True, ["adaptive", "enabled", None])]
)
def test_anthropic_is_tried_on_each_word_for_thinking(provider, thinking, modes):
    provider.script(*(Fail(400, f'"thinking.type.{mode}" is not supported for this model.') for mode in modes[:2]))
    model(provider, "anthropic", thinking=thinking).generate(ASK)
    assert [body.get("thinking", {}).get("type") for body in provider.requests] == modes


@pytest.mark.parametrize(
    "complaint", ["Reasoning is mandatory for this endpoint.", "Budget 0 is invalid. It only works in thinking mode."]
)
def test_a_model_that_must_think_still_answers(provider, complaint):
    provider.default = lambda body: Fail(400, complaint) if "reasoning_effort" in body else Say(TEXT)
    assert model(provider).generate(ASK).text == TEXT


def test_reasoning_that_a_template_opens_does_not_show_or_become_the_draft(provider):
    thought, facts, seen = "SECRET plan.\n</think>\n\n", {}, []
    provider.script(Say(f"{thought}Hello."), Say("SECRET and more " * 9, finish="length"), Say(thought + TEXT))
    HostedModel(Endpoint("openai:m", provider.url()), facts=facts).generate(ASK)  # as the doctor or a probe does
    hosted._known.clear()
    assert HostedModel(Endpoint("openai:m", provider.url()), facts=facts).generate(ASK, seen.append).text == TEXT
    provider.script(Say(thought + TEXT), Say(thought + TEXT))
    for endpoint in (
        Endpoint("openai:deepseek-r1:8b", provider.url()),
        Endpoint("openai:n", provider.url(), thinking=True),
    ):
        assert HostedModel(endpoint).generate(ASK, seen.append).reasoning == "SECRET plan."
    assert len(seen) > 9 and all(TEXT.startswith(text) for text in seen)


def test_a_model_that_turns_out_not_to_think_streams(provider):
    provider.default, seen = Say(TEXT), []
    assert [model(provider, thinking=True).generate(ASK, seen.append).text for _ in range(2)] == [TEXT] * 2
    assert seen[0] == TEXT[:5]


@pytest.mark.parametrize(
    "unclear",
    [Fail(400, "Something went wrong."), Say("Well, let me see now " * 9, finish="length"), Say(finish="refused")],
)
def test_a_probe_that_shows_nothing_is_not_kept(provider, unclear):
    provider.script(unclear, unclear, Say(calls=[("open", {"file": "notes.txt"})]), Say("Green."))
    assert [(model(provider).tools, model(provider).images) for _ in range(2)] == [(False, False), (True, True)]


@pytest.mark.parametrize(
    ("what", "answer"),
    [
        ("tools", Fail(400, "registry.ollama.ai/library/m:latest does not support tools")),
        ("tools", Fail(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set')),
        ("tools", Fail(404, "No endpoints found that support tool use.")),
        ("images", Fail(400, "m is not a multimodal model")),
        ("images", Fail(400, "Invalid content type. image_url is only supported by certain models.")),
    ],
)
def test_a_plain_no_is_kept(provider, what, answer):
    provider.script(answer)
    assert [getattr(model(provider), what) for _ in range(2)] == [False, False] and len(provider.requests) == 1


def test_hidden_reasoning_is_counted_and_cuts_no_verdict(provider):
    provider.service, verdict = "gemini", json.dumps({"quote": "", "reason": "It is.", "verdict": "pass"})
    provider.default = lambda body: Say(
        verdict if body["max_tokens"] > 900 else verdict[:20],
        finish="done" if body["max_tokens"] > 900 else "length",
        hidden=470,
    )
    assert Judge(model(provider)).odds("Thank you.", ["Is polite."]) == [VOTE]
    assert model(provider).generate(ASK).output_tokens == 480


def test_a_cut_verdict_is_neither_cached_nor_recorded(provider):
    verdict = json.dumps({"quote": "", "reason": "It is.", "verdict": "pass"})
    provider.script(*[Say(verdict[:20], finish="length")] * 2, Say(verdict))
    judge = Judge(Recorded("openai:m", {}, lambda: model(provider)))
    assert [judge.odds("Thank you.", ["Is polite."]) for _ in range(2)] == [[0], [VOTE]]


@pytest.mark.parametrize(
    ("top", "odds"),
    [
        ({"Yes": -0.1, "No": -3.1}, 3),
        ({"No": -0.7, " no": -0.7, "**Yes": -5}, -5.7 + 0.7 + 0.0069),
        ({"Yes": 0, "The": -12, "It": -9999}, 40),
        ({"Yes": 0, "The": -12}, 12),
    ],
)
def test_odds_come_from_logprobs_and_are_metered_and_replayed(provider, top, odds):
    provider.logprobs, provider.default, store, spent = True, Say("Yes", top=top), {}, []
    live = HostedModel(Endpoint("openai:m", provider.url()), lambda most: nullcontext(spent.append))
    for load in (lambda: live, None):
        found = Judge(Recorded("openai:m", store, load)).odds("Thank you.", ["Is polite.", "Is short."])
        assert found == pytest.approx([odds] * 2, abs=0.01)
    assert len(spent) == len(provider.requests) == 3


@pytest.mark.parametrize(
    "answer",
    [
        Say("Yes"),
        Say("Yes", reasoning="It is.", top={"Yes": 0, "No": -30}),
        Say("Well, yes", top={"Well": -0.1, "Yes": -3}),
        Fail(400, "Unsupported parameter: 'logprobs' is not supported with this model."),
        Fail(403, "You are not allowed to request logprobs from this model"),
    ],
    ids=["ignored", "after a thought", "another word", "rejected", "forbidden"],
)
def test_a_server_that_gives_no_usable_logprobs_votes(provider, answer):
    verdict = Say(json.dumps({"quote": "", "reason": "It is not.", "verdict": "fail"}))
    provider.logprobs, provider.default = True, lambda body: answer if body.get("logprobs") else verdict
    assert [Judge(model(provider)).odds(text, ["Is polite."]) for text in ("Go.", "Now.")] == [[-VOTE]] * 2
    assert sum("logprobs" in body for body in provider.requests) == 1


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]


class Home(pydantic.BaseModel):
    pet: Cat | Dog = pydantic.Field(discriminator="kind")
    default: Cat = pydantic.Field(description="A field with a keyword's name.")


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"anyOf": [closed(mark={"enum": ["bar"]}), closed(size={"enum": [8, None]})]}, {"size": None}),
        (Home.model_json_schema(), {"pet": {"kind": "dog"}, "default": {"kind": "cat", "lives": 1}}),
        (pydantic.TypeAdapter(list[Cat]).json_schema(), [{"kind": "cat", "lives": 1}]),
    ],
)
def test_any_schema_is_sent_strict_and_read_as_it_was_asked(provider, schema, value):
    assert not_strict(schema) and not not_strict(strict_schema(schema))
    provider.script(Say(json.dumps(value if schema.get("type") == "object" else {"reply": value})))
    assert json.loads(model(provider).generate(replace(ASK, schema=schema)).text) == value
    assert [body["response_format"]["json_schema"]["strict"] for body in provider.requests] == [True]


def test_geminis_retry_delay_is_obeyed(provider):
    def limited(delay):
        details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]
        error = {"code": 429, "message": "You exceeded your current quota.", "details": details}
        return Raw(json.dumps([{"error": error}]).encode(), status=429)

    provider.script(limited("0.2s"), Say(TEXT), limited("52758s"))
    assert model(provider).generate(ASK).seconds >= 0.2
    with pytest.raises(ModelError, match="try again in 52,758 s"):
        model(provider).generate(ASK)


@pytest.mark.parametrize(("chat", "reply"), [([600], 1), ([20, 5, 490], 1), ([480], 60)])
def test_what_ollama_leaves_out_is_an_error(provider, chat, reply):
    provider.service, provider.window, provider.default = "ollama", 512, Say("buzz " * reply)
    messages = [{"role": ("user", "assistant")[at % 2], "content": "bee " * words} for at, words in enumerate(chat)]
    with pytest.raises(ModelError, match=r"left part of it out.*OLLAMA_CONTEXT_LENGTH"):
        model(provider).generate(Request(messages))
    provider.window = 1024
    assert model(provider).generate(Request(messages)).text and len(provider.requests) == 2


def test_any_server_that_reads_fewer_tokens_than_words_is_caught(provider):
    provider.script(Say(TEXT, usage=(2048, 10)))
    with pytest.raises(ModelError, match="left part of it out"):
        model(provider).generate(Request([{"role": "user", "content": "bee " * 3000}]))


def test_calls_that_llama_cpp_leaves_in_the_text_are_read_and_go_back_as_text(provider):
    tagged = 'Reading.<tool_call>\n{"name": "read", "arguments": {"file": "{a}.csv"}}\n</tool_call>\n<tool_call>oops'
    provider.script(Say(tagged, piece=19), Say("Done."), Say(tagged))
    seen = []
    first = model(provider).generate(replace(ASK, tools=[READ]), seen.append)
    assert (first.text, seen) == ("Reading.", ["Reading."])
    assert [(call["arguments"], "problem" in call) for call in first.calls] == [
        ({"file": "{a}.csv"}, False),
        ({}, True),
    ]
    results = [{"role": "tool", "call_id": call["id"], "content": "Bees."} for call in first.calls]
    model(provider).generate(Request([*ASK.messages, first.message, *results], tools=[READ]))
    assert provider.requests[1]["messages"][2] == {"role": "assistant", "content": tagged}
    assert model(provider).generate(ASK).text == tagged  # no tool was offered


def test_a_reply_recorded_without_thinking_is_not_used_with_it(provider):
    provider.script(Say("One."), Say("Two."))
    store = {}
    asked = (Recorded("openai:m", store, lambda: model(provider), thinking) for thinking in (False, True, False))
    assert [recorded.generate(ASK).text for recorded in asked] == ["One.", "Two.", "One."]
