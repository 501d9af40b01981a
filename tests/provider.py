"""A stand-in for hosted models on loopback, in OpenAI's, Anthropic's and vLLM's documented wire formats.

    with Provider() as provider:
        provider.script(Say("Reading.", calls=[("read", {"file": "a.csv"})]), Fail(429), Say("Done."))
        study = make_study(provider.settings("anthropic"))

Requests take the scripted answers in order. After those, `provider.default(body)` answers. Like the real services, it
rejects a chat whose tool calls and results do not pair up, an empty Anthropic text block, a strict schema that strict
mode cannot take, and an unknown adapter. `provider.service` adds the ways of one service:

| service | what it does |
|---|---|
| openai | refuses tools on a chat completion unless reasoning is off, and wants encrypted reasoning back |
| gemini | signs a reply's first call and wants that back, and counts thoughts only in `total_tokens` |
| openrouter | streams `reasoning_details` in pieces, and wants them back joined |
| ollama | silently drops what is over `provider.window` words, unless told not to on its own API |
"""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from scripted import DRAFT, PLAN, simplest

USAGE = (100, 10)
SIGNATURE = {"google": {"thought_signature": "c2ln"}}
NO_TOOLS_HERE = (
    "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. To use function tools, use "
    "/v1/responses or set reasoning_effort to 'none'."
)


@dataclass
class Say:
    """A reply. A call's arguments may be a string, which is sent as it is."""

    text: str = ""
    calls: list = field(default_factory=list)
    reasoning: str = ""
    finish: str = "done"  # or "length" or "refused"
    usage: tuple | None = USAGE
    piece: int = 5  # characters in an event
    fault: str = ""  # half way: "drop" the connection, "end" the stream, "stall", send "garbage" or an "error"
    hidden: int = 0  # tokens of reasoning that are not shown
    interleaved: bool = False  # Anthropic thinks again after the text
    top: dict | None = None  # the log-probabilities of the likeliest first tokens, for a request that asks
    gate: object = None  # an Event or Barrier to wait for before the first byte


@dataclass
class Fail:
    """An HTTP error."""

    status: int
    message: str = "It failed."
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """Any bytes."""

    content: bytes
    kind: str = "application/json"
    status: int = 200


def schema_of(body):
    """The JSON Schema that a request's body asks the server to enforce, if any."""
    forms = [body.get("response_format", {}).get("json_schema")]
    forms += [body.get(key, {}).get("format") for key in ("output_config", "text")]
    return next((form["schema"] for form in forms if form), None)


def plain(body):
    """The scripted model's answer: a plan, the simplest JSON, or a draft."""
    if (schema := schema_of(body)) is None:
        return Say(DRAFT)
    return Say(json.dumps(PLAN if "steps" in schema.get("properties", {}) else simplest(schema)))


def _pieces(text, size):
    text = text if isinstance(text, str) else json.dumps(text)
    return [text[at : at + size] for at in range(0, len(text), size)]


def _openai_events(say, body, number, service):
    def chunk(choices, **more):
        head = {"id": f"chatcmpl-{number}", "object": "chat.completion.chunk", "created": 1}
        head |= {"system_fingerprint": "fp_ollama"} if service == "ollama" else {}
        return f"data: {json.dumps(head | {'model': body['model'], 'choices': choices} | more)}\n\n"

    deltas = [{"role": "assistant", "content": ""}]
    thoughts = _pieces(say.reasoning, say.piece)
    if service == "openrouter" and thoughts:
        block = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
        deltas += [{"reasoning": piece, "reasoning_details": [block | {"text": piece}]} for piece in thoughts]
        deltas.append({"reasoning_details": [block | {"signature": f"signed:{say.reasoning}"}]})
        deltas.append({"reasoning_details": [{"type": "reasoning.encrypted", "data": "c2ln", "index": 1}]})
    else:
        deltas += [{"reasoning_content": piece} for piece in thoughts]
    deltas += [{"refusal" if say.finish == "refused" else "content": piece} for piece in _pieces(say.text, say.piece)]
    for at, (name, arguments) in enumerate(say.calls):
        function = {"name": name, "arguments": ""}
        if service == "gemini":  # whole, and with no index
            call = {"id": f"call_{number}_{at}", "function": function | {"arguments": json.dumps(arguments)}}
            deltas.append({"tool_calls": [call | ({} if at else {"extra_content": SIGNATURE})]})
            continue
        deltas.append(
            {"tool_calls": [{"index": at, "id": f"call_{number}_{at}", "type": "function", "function": function}]}
        )
        deltas += [{"tool_calls": [{"index": at, "function": {"arguments": p}}]} for p in _pieces(arguments, say.piece)]
    reasons = {"done": "tool_calls" if say.calls else "stop", "length": "length"}
    reason = reasons.get(say.finish, "stop" if say.text else "content_filter")
    events = [chunk([{"index": 0, "delta": delta, "finish_reason": None}]) for delta in deltas]
    if say.top and body.get("logprobs"):
        listed = [{"token": token, "logprob": value} for token, value in say.top.items()][: body["top_logprobs"]]
        events.append(
            chunk([{"index": 0, "delta": {}, "logprobs": {"content": [listed[0] | {"top_logprobs": listed}]}}])
        )
    events.append(chunk([{"index": 0, "delta": {}, "finish_reason": reason}]))
    if say.usage and body.get("stream_options", {}).get("include_usage"):
        usage = {"prompt_tokens": say.usage[0], "completion_tokens": say.usage[1], "total_tokens": sum(say.usage)}
        usage["total_tokens"] += say.hidden
        usage["completion_tokens"] += say.hidden * (service != "gemini")
        events.append(chunk([], usage=usage))
    return [*events, "data: [DONE]\n\n"]


def _event(kind, **data):
    return f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n"


def _response_events(say, body, number, service):
    items = [{"type": "reasoning", "id": f"rs_{number}", "summary": []}] if say.reasoning else []
    for item in items if "reasoning.encrypted_content" in body.get("include", ()) else ():
        item["encrypted_content"] = "c2ln"
    if say.text:
        items.append({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": say.text}]})
    for at, (name, arguments) in enumerate(say.calls):
        call = {"call_id": f"call_{number}_{at}", "name": name, "arguments": json.dumps(arguments)}
        items.append({"type": "function_call", "id": f"fc_{number}_{at}", **call})
    cut, kind = say.finish == "length", "refusal" if say.finish == "refused" else "output_text"
    whole = {
        "model": body["model"],
        "output": items,
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
    }
    whole["usage"] = {"input_tokens": say.usage[0], "output_tokens": say.usage[1] + say.hidden}
    deltas = [_event(f"response.{kind}.delta", delta=piece) for piece in _pieces(say.text, say.piece)]
    return [
        _event("response.created"),
        *deltas,
        _event(f"response.{'incomplete' if cut else 'completed'}", response=whole),
    ]


def _anthropic_events(say, body, number, service):
    def deltas(kind, key, text):
        return [{"type": kind, key: piece} for piece in _pieces(text, say.piece)]

    blocks = []
    if say.reasoning:
        signed = [
            *deltas("thinking_delta", "thinking", say.reasoning),
            {"type": "signature_delta", "signature": "c2ln"},
        ]
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, signed))
    if say.text:
        blocks.append(({"type": "text", "text": ""}, deltas("text_delta", "text", say.text)))
    if say.interleaved:
        blocks.append(({"type": "redacted_thinking", "data": "c2ln"}, []))
    for at, (name, arguments) in enumerate(say.calls):
        start = {"type": "tool_use", "id": f"toolu_{number}_{at}", "name": name, "input": {}}
        blocks.append((start, deltas("input_json_delta", "partial_json", arguments)))
    read, written = say.usage or USAGE
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"], "content": []}
    usage = {"input_tokens": read - 1, "cache_read_input_tokens": 1, "output_tokens": 1}
    events = [_event("message_start", message=message | {"stop_reason": None, "usage": usage}), _event("ping")]
    for at, (start, parts) in enumerate(blocks):
        events.append(_event("content_block_start", index=at, content_block=start))
        events += [_event("content_block_delta", index=at, delta=part) for part in parts]
        events.append(_event("content_block_stop", index=at))
    reason = {"done": "tool_use" if say.calls else "end_turn", "length": "max_tokens", "refused": "refusal"}[say.finish]
    end = _event(
        "message_delta", delta={"stop_reason": reason, "stop_sequence": None}, usage={"output_tokens": written}
    )
    return [*events, end, _event("message_stop")]


def not_strict(schema, root=True):
    """Why OpenAI's strict mode would refuse a schema, if it would."""
    if root and (schema.get("type") != "object" or "anyOf" in schema):
        return "schema must be a JSON Schema of 'type: \"object\"'"
    if not schema.keys() & {"type", "anyOf", "$ref"}:
        return "schema must have a 'type' key"
    if banned := schema.keys() & {"oneOf", "allOf", "default", "uniqueItems"} or ("$ref" in schema and len(schema) > 1):
        return f"{banned} is not permitted"
    fields = schema.get("properties", {})
    closed = schema.get("additionalProperties") is False and set(schema.get("required", ())) == set(fields)
    if schema.get("type") == "object" and not closed:
        return "'required' must hold every key, and 'additionalProperties' must be false"
    parts = [*fields.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    parts += [schema["items"]] if "items" in schema else []
    return next(filter(None, (not_strict(part, root=False) for part in parts)), "")


def _own_complaint(body, service):
    """What one service alone would reject."""
    if "input" in body:
        kinds = [item.get("type") for item in body["input"]]
        sealed = all("encrypted_content" in item for item in body["input"] if item.get("type") == "reasoning")
        if "function_call" in kinds and not (sealed and "reasoning" in kinds[: kinds.index("function_call")]):
            return "Item of type 'function_call' was provided without its required 'reasoning' item."
        paired = kinds.count("function_call") == kinds.count("function_call_output")
        return "" if paired else "No tool output found for function call."
    if service == "openai" and "chat_template_kwargs" in body:
        return "Unknown parameter: 'chat_template_kwargs'."
    if service == "openai" and body.get("tools") and body.get("reasoning_effort") != "none":
        return NO_TOOLS_HERE
    for message in (message for message in body["messages"] if message.get("tool_calls")):
        if service == "gemini" and message["tool_calls"][0].get("extra_content") != SIGNATURE:
            return "Function call is missing a thought_signature in functionCall parts."
        first = message.get("reasoning_details", [{}])[0]
        if service == "openrouter" and first.get("signature") != f"signed:{first.get('text')}":
            return "messages.1.content.0: Invalid `signature` in `thinking` block"
    return ""


def _words(messages):
    return sum(len(str(message["content"]).split()) for message in messages)


def _complaint(body, anthropic):
    """What a real service would reject in a chat."""
    form = body.get("response_format", {}).get("json_schema") or body.get("text", {}).get("format", {})
    if form.get("strict") and (reason := not_strict(form["schema"])):
        return f"Invalid schema for response_format 'reply': {reason}."
    waiting = set()
    for message in body.get("messages", ()):
        blocks = message["content"] if isinstance(message["content"], list) else []
        if anthropic and message["role"] not in ("user", "assistant"):
            return f"messages: Unexpected role {message['role']!r}."
        if anthropic and (not message["content"] or any(not block.get("text", "x").strip() for block in blocks)):
            return "messages: text content blocks must be non-empty"
        answers = {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"}
        answers |= {message["tool_call_id"]} if message["role"] == "tool" else set()
        if "<tool_call>" in str(message["content"]):
            return ""
        if answers - waiting or (waiting - answers and message["role"] != "tool"):
            return "Each tool call must be followed by its result."
        calls = [*message.get("tool_calls", ()), *(block for block in blocks if block["type"] == "tool_use")]
        waiting = waiting - answers | {call["id"] for call in calls}
    return "Each tool call must be followed by its result." if waiting else ""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        provider, self.anthropic = self.server.provider, self.path == "/v1/messages"
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        provider.headers.append({name.lower(): value for name, value in self.headers.items()})
        if self.path.endswith("_lora_adapter") and provider.adapters is not None:
            answer = provider._lora(self.path, body)
        elif self.path == "/api/chat" and provider.service == "ollama":
            over = body.get("truncate") is False and _words(body["messages"]) > provider.window
            error = b'{"error":"the input length exceeds the context length"}'
            answer = Raw(error, status=400) if over else Raw(b'{"done":true}')
        elif self.path not in ("/v1/messages", "/v1/chat/completions", "/v1/responses"):
            answer = Fail(404, "Not Found")
        else:
            answer = provider._answer(body, self.anthropic)
        if isinstance(answer, Say):
            self._stream(answer, body)
        elif isinstance(answer, Raw):
            self._whole(answer.status, answer.content, {"Content-Type": answer.kind})
        else:
            self._whole(answer.status, self._error(answer), {"Content-Type": "application/json"} | answer.headers)

    def _error(self, fail):
        kinds = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}
        kind = kinds.get(fail.status, "invalid_request_error" if fail.status < 500 else "api_error")
        error = {"type": kind, "message": fail.message}
        error |= {} if self.anthropic else {"param": None, "code": fail.code}
        return json.dumps({"error": error} | ({"type": "error"} if self.anthropic else {})).encode()

    def _whole(self, status, content, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def _stream(self, say, body):
        if say.gate:
            say.gate.wait(60)
        write = _anthropic_events if self.anthropic else _response_events if "input" in body else _openai_events
        events = write(say, body, len(body.get("messages") or body["input"]), self.server.provider.service)
        if say.fault:
            name = "event: %s\n" if self.anthropic else "%.0s"
            ends = {
                "garbage": f'{name % "content_block_delta"}data: {{"type": "cont\n\n',
                "error": f"{name % 'error'}data: {self._error(Fail(529, 'Overloaded')).decode()}\n\n",
            }
            events = [*events[: len(events) // 2], ends.get(say.fault, ": still here\n\n")]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for data in map(str.encode, events):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if say.fault == "stall":
            self.server.provider.closed.wait(60)
        self.close_connection = bool(say.fault)
        if say.fault not in ("drop", "stall"):
            self.wfile.write(b"0\r\n\r\n")


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class Provider:
    """The server. `requests` holds each chat's body; with `lora`, `adapters` maps loaded names to paths."""

    def __init__(self, default=plain, lora=False, service="", window=4096):
        self.service, self.window, self.logprobs = service, window, False
        self.default, self.adapters = default, {} if lora else None
        self.requests, self.headers, self.closed, self._script = [], [], threading.Event(), deque()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def url(self, kind="openai"):
        """The base URL for a client of this kind."""
        return f"http://127.0.0.1:{self._server.server_port}{'/v1' * (kind == 'openai')}"

    def settings(self, kind="openai", tools=False, images=False):
        """A study's settings that put every role on this server."""
        return {
            "agent.model": f"{kind}:stand-in",
            "agent.base_url": self.url(kind),
            "agent.tools": "yes" if tools else "no",
            "agent.images": "yes" if images else "no",
            "study.arms": "baseline, context",
        }

    def script(self, *answers):
        """Queue answers: each a Say, Fail or Raw, or a function from the request's body to one."""
        self._script.extend(answers)

    def _answer(self, body, anthropic):
        self.requests.append(body)
        if complaint := _complaint(body, anthropic) or _own_complaint(body, self.service):
            return Fail(400, complaint)
        if body["model"].startswith("tahi-") and body["model"] not in (self.adapters or {}):
            return Fail(404, f"The model `{body['model']}` does not exist.")
        if body.get("logprobs") and not self.logprobs:  # as servers that ignore the parameter
            return Say("Yes")
        try:
            answer = self._script.popleft()
        except IndexError:
            answer = self.default
        answer = answer(body) if callable(answer) else answer
        if self.service == "ollama" and isinstance(answer, Say):
            tails = (_words(body["messages"][at:]) + 10 for at in range(len(body["messages"])))
            return replace(answer, usage=(next((read for read in tails if read <= self.window), self.window), 10))
        return answer

    def _lora(self, path, body):
        name = body["lora_name"]
        if path == "/v1/unload_lora_adapter":
            if self.adapters.pop(name, None) is None:
                return Fail(404, f"The lora adapter '{name}' cannot be found.")
            return Raw(f"Success: LoRA adapter '{name}' removed successfully.".encode(), "text/plain")
        if name in self.adapters:
            return Fail(400, f"The lora adapter '{name}' has already been loaded.")
        if not Path(body["lora_path"], "adapter_config.json").is_file():
            return Fail(404, f"Loading lora {name} failed: No adapter found for {body['lora_path']}")
        self.adapters[name] = body["lora_path"]
        return Raw(f"Success: LoRA adapter '{name}' added successfully.".encode(), "text/plain")
