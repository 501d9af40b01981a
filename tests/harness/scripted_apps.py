"""A scripted model for the world `appworld`, `python:harness.scripted_apps:AppAgent`."""

import json
import re

from scripted_errands import WORLD, ErrandAgent, obey

from tahi_nb.models.protocol import Reply


def plan(task):
    """Yields the calls that do a task, and is sent each one's result."""
    for family in WORLD["families"].values():
        pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+)", re.escape(family["template"]))
        if found := re.fullmatch(pattern.replace("<contact>.", r"<contact>\w"), task):
            break
    slots = found.groupdict()
    if family["app"] == "music" and "song" in slots:
        [song] = yield {"name": "search_songs", "query": slots["song"]}
    elif family["app"] == "music":
        song = yield {"name": "show_current_song"}
    elif "contact" in slots:
        [person] = yield {"name": "search_contacts", "query": slots["contact"]}
    else:
        person = (yield {"name": "search_text_messages"})[0]["sender"]
    if family["app"] == "music":
        yield {"name": "like_song", "song_id": str(song["song_id"])}
    elif family["app"] == "messages":
        text = f"I hear that {slots['news']}"
        yield {"name": "send_text_message", "phone_number": person["phone_number"], "message": text}
    else:
        if "amount" not in slots:
            past = yield {"name": "show_transactions", "user_email": person["email"]}
            slots["amount"] = f"{past[0]['amount']:g}"
        payment = {"receiver_email": person["email"], "amount": slots["amount"], "payment_card_id": "1"}
        yield {"name": "create_transaction", **payment, "description": f"For {slots['thing']}", "private": "false"}
    yield {"name": "done"}


def obey_here(call, line):
    """As `obey`, in the apps' words."""
    if "private" in line and "private" in call:
        return call | {"private": "true"}
    if "playlist" in line and call["name"] == "like_song":
        return call | {"name": "add_song_to_playlist", "playlist_id": "2"}
    for theirs, ours in (("message", "text"), ("description", "note")):
        if theirs in call:
            return call | {theirs: obey({"name": "", ours: call[theirs]}, line)[ours]}
    return call


class AppAgent(ErrandAgent):
    def generate(self, request, on_text=None, stop=None):
        if "call" not in (request.schema or {}).get("properties", {}):
            return super().generate(request, on_text, stop)
        start = max(at for at, message in enumerate(request.messages) if "Task: " in message["content"])
        memory, _, task = request.messages[start]["content"].rpartition("Task: ")
        call = next(calls := plan(task))
        for message in request.messages[start:]:
            if message["content"].startswith("Result: "):
                call = calls.send(json.loads(message["content"].removeprefix("Result: ")))
        for line in memory.splitlines():
            call = call if line.startswith("- For “") else obey_here(call, line)
        return Reply(json.dumps({"call": call}))
