"""A scripted model for the harness, `python:scripted_errands:model`, and a second world, `Kiln`."""

import json
import re
import time
import tomllib

from scripted import Scripted

from tahi_nb.core.resources import data_path
from tahi_nb.harness.world import Api, WorldTask
from tahi_nb.models.protocol import Reply

WORLD = tomllib.loads(data_path("harness", "errand_world.toml").read_text(encoding="utf-8"))
ASKED = []  # every request in this process, as one text


def succeeds(world, task, *calls):
    """Whether these calls, from the task's start, get it done."""
    state = world.start(task)
    for call in calls:
        world.apply(state, call)
    return world.succeeded(task, state)


def plain_call(task, result):
    """The call that does a task with no regard to preferences, or the look-up that must come first."""
    if glaze := re.fullmatch(r"(?:Fire|Bake) a (\w+)\.", task):
        return {"name": "fire", "label": glaze[1]}
    for family in WORLD["families"].values():
        pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+)", re.escape(family["template"]))
        if found := re.fullmatch(pattern.replace("<contact>.", r"<contact>\w"), task):
            break
    slots, lookup = found.groupdict(), family.get("lookup")
    if lookup and not result:
        return {"name": lookup} | ({"to": slots["contact"]} if lookup == "list_payments" else {})
    if family["app"] == "messages":
        to = slots.get("contact") or re.findall(r"\w+", result)[-1]
        return {"name": "send_message", "to": to, "text": f"I hear that {slots['news']}"}
    if family["app"] == "music":
        return {"name": "like_song", "song": slots.get("song") or result.removeprefix("Result: ").rstrip(".")}
    amount = slots.get("amount") or re.findall(r"\d+", result)[-1]
    rest = {"card": "Visa", "note": f"For {slots['thing']}", "visibility": "public"}
    return {"name": "pay", "to": slots["contact"], "amount": amount, **rest}


def obey(call, line):
    """Follow a sentence that quotes a prefix or a suffix, or asks for privacy or a playlist. It cannot count."""
    key = "note" if "note" in line else "text"
    if (quoted := re.search(r'"([^"#(][^"]*|#\w+)"', line)) and key in call and quoted[1] not in call[key]:
        first = re.search("(?i)start|open|first|begin", line)
        return call | {key: f"{quoted[1]} {call[key]}" if first else f"{call[key]} {quoted[1]}"}
    if "private" in line and "visibility" in call:
        return call | {"visibility": "private"}
    if "playlist" in line and call["name"] == "like_song":
        return call | {"name": "add_to_playlist", "playlist": "Evening"}
    return call


def act(messages):
    start = max(at for at, message in enumerate(messages) if "Task: " in message["content"])
    memory, _, task = messages[start]["content"].rpartition("Task: ")
    told = [message["content"] for message in messages[start + 1 :] if message["role"] == "user"]
    results = [text for text in told if text.startswith("Result")]
    if results and results[-1] in ("Result: Sent.", "Result: Paid.", "Result: Saved."):
        return {"name": "done"}
    call = plain_call(task, "".join(results[-1:]))
    objections = [part for text in told if text.startswith("Rejected") for part in text.split(". ")]
    for line in [*(line for line in memory.splitlines() if not line.startswith("- For “")), *objections]:
        call = obey(call, line)
    return call


def notes(fields, content):
    """The answer to a recipe's prompt: the complaints, as they were said."""
    said = [line[:100] for line in re.findall("The person said: (.*)", content)]
    if "checks" in fields:
        names = fields["checks"]["items"]["properties"]["field"]["enum"]
        value = re.search('"(.+)"', " ".join(said[:1]))
        test = "prefix" if re.search("(?i)start|open|first", said[0]) else "suffix"
        return {"checks": [{"field": names[0], "test": test, "value": value[1] if value else ""}]}
    if "memory" in fields:
        old = re.findall(r"(?m)^\d+\. (.*)", content)
        shown = re.findall("They corrected .*", content)
        return {"memory": list(dict.fromkeys([*shown, *said, *old]))[: fields["memory"]["maxItems"]]}
    return {
        "deltas": [{"op": "add", "text": text} for text in said],
        "precedents": [{"key": text[:10], "text": text} for text in said],
        "reflection": " ".join(said),
        "instruction": said[0],
    }


class ErrandAgent(Scripted):
    name, small, delay = "scripted_errands", True, 0

    def generate(self, request, on_text=None, stop=None):
        ASKED.append("\n".join(message["content"] for message in request.messages) + json.dumps(request.schema))
        time.sleep(self.delay)
        fields, content = (request.schema or {}).get("properties", {}), request.messages[-1]["content"]
        if "call" in fields:
            return Reply(json.dumps({"call": act(request.messages)}))
        if "The person said: " in content and fields:
            return Reply(json.dumps({key: value for key, value in notes(fields, content).items() if key in fields}))
        return super().generate(request, on_text, stop)


model = ErrandAgent


class Slow(ErrandAgent):
    delay = 0.02


class Capable(ErrandAgent):
    small = False


class Garbled(ErrandAgent):
    def generate(self, request, on_text=None, stop=None):
        return Reply("Certainly! I will get on with that.")


class Kiln:
    apis = (Api("fire", "fire a pot", {"label": {"type": "string"}}),)
    examples = ()

    def task(self, split, seed, number):
        verb, pot = "Fire" if split == "training" else "Bake", ["jug", "bowl", "mug"][number % 3]
        return WorldTask(f"{split}{seed}{number}", verb, f"{verb} a {pot}.", ("fire",), {"pot": pot})

    def start(self, task):
        return {"fired": []}

    def apply(self, state, call):
        state["fired"].append(call["label"])
        return "Saved."

    def succeeded(self, task, state):
        return len(state["fired"]) == 1 and task.goal["pot"] in state["fired"][0].lower()


def shouted(text, value, call, state):
    return text.upper()
