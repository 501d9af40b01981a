"""Scripted models. A study names one as `python:scripted:model`."""

import json
import os
import re
import time
from pathlib import Path

from tahi_nb.models.protocol import Reply

DRAFT = "Bees are truly amazing! They visit clover in June. A hive holds 40,000 workers!"
PLAN = {"steps": [{"description": "Write the text", "file": "text.md", "criteria": ["Mentions clover.", "Is clear."]}]}


def simplest(schema):
    """The least value that a JSON Schema allows, saying yes where it can, as a small model does."""
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return simplest(options[0])
    if schema.get("type") == "object":
        return {name: simplest(part) for name, part in schema.get("properties", {}).items()}
    return {"array": [], "string": "yes", "boolean": True, "integer": 0, "number": 0}.get(schema.get("type"))


class Scripted:
    """Writes `DRAFT`, and revises by adding a sentence. Markers in the last message change that.

    `[slow]` streams for half a minute and `[brief]` for three seconds, `[fail]` raises and `[empty]` returns nothing.
    Every chat is appended to the file that the variable SCRIPTED_PROMPTS names.
    """

    name = "scripted"

    def generate(self, request, on_text=None, stop=None):
        if record := os.environ.get("SCRIPTED_PROMPTS"):
            with Path(record).open("a", encoding="utf-8") as file:
                file.write(json.dumps(list(request.messages), ensure_ascii=False) + "\n")
        last = request.messages[-1]["content"]
        if request.schema:
            return Reply(
                json.dumps(PLAN if "steps" in request.schema.get("properties", {}) else simplest(request.schema))
            )
        if "[fail]" in last:
            raise RuntimeError("the model broke")
        more = 300 if "[slow]" in last else 25 if "[brief]" in last else 0
        text = DRAFT
        if "Do not rewrite" in last:
            text = "Because the task asks for it."
        elif "the text" in last and len(request.messages) > 2:
            text = request.messages[-2]["content"] + " They also dance."
        text = "" if "[empty]" in last else request.prefix + text + " And more." * more
        said = ""
        for word in re.findall(r"\s*\S+", text):
            if stop and stop():
                return Reply(said, "stopped")
            said += word
            if on_text:
                on_text(said)
            time.sleep(0.05 if more else 0)
        return Reply(text, "done", self.count_tokens(last), self.count_tokens(text), 0.01)

    def generate_many(self, requests):
        return [self.generate(request) for request in requests]

    def count_tokens(self, text):
        return len(text.split())


def model():
    return Scripted()
