"""How `tahi serve` bears a launch: simulated participants over real WebSockets on loopback.

Each comes by the recruitment link, fetches the page, consents, and then acts every ten seconds: mostly edits, with
messages, ratings, criteria, turns of the agent, and now and then the next task. Each pings as a browser does, and sends
an action again after a lost connection. The study has two arms that look alike, on a stand-in endpoint that takes two
seconds a reply. The servers start under a soft limit of 1,024 open files.

pages        participants whose page answered at the end
lost         actions that were acknowledged and are not in the log, or that were never answered
p95_ms       from when an action was due to its answer, which follows the commit and the new view; over the whole run,
             arrivals included, apart from actions that a kill interrupted. One that could not even be sent by ten
             seconds after the end is `unsent`, and counts with its wait until then
mb_per_page  the growth of the servers' resident memory since the first participant's turn, for each page
"""

import argparse
import asyncio
import json
import random
import resource
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from statistics import quantiles
from typing import Any

import psutil
from tornado import httpclient, simple_httpclient, websocket

import tahi_nb as tahi

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from provider import Provider, Say, plain, schema_of
from servers import postgresql
from serving import ServerCommand

PING_EVERY, PATIENCE, OVERTIME = 3.0, 60.0, 10.0
MIX = {"edit": 50, "spend": 20, "say": 10, "trigger": 8, "rate": 5, "add_criterion": 5, "finish": 2}
WHILE_WAITING = {"spend": 2, "say": 1}
DRAFT = " ".join(f"In week {week} the hive sends its workers to the clover by the river." for week in range(1, 13))
TASKS = [tahi.Task(id=f"hive{at}", instruction=f"Describe a season of hive {at}.") for at in range(12)]


def reply(seconds: float, body: dict[str, Any]) -> Say:
    """What the stand-in endpoint answers, after its wait."""
    time.sleep(seconds)
    return plain(body) if schema_of(body) else Say(DRAFT, piece=20)


@dataclass
class Tally:
    """What all participants have seen."""

    seconds: list[float] = field(default_factory=list)
    acknowledged: list[str] = field(default_factory=list)  # the uids that must be in the log
    done: Counter[str] = field(default_factory=Counter)
    refused: Counter[str] = field(default_factory=Counter)
    unanswered: int = 0
    unsent: int = 0
    longest_entry: float = 0
    resumed: list[float] = field(default_factory=list)


class Participant:
    """One person and their browser."""

    def __init__(self, number: int, ports: list[int], tally: Tally) -> None:
        self.number, self.ports, self.tally, self.random = number, ports, tally, random.Random(number)
        self.state: dict[str, Any] = {}
        self.shown, self.keys, self.outages = asyncio.Event(), count(), 0
        self.flight: tuple[dict[str, Any], asyncio.Future[dict[str, Any]]] | None = None

    async def arrive(self, recruitment: str) -> None:
        fetch, began = httpclient.AsyncHTTPClient().fetch, time.monotonic()
        ids = f"PROLIFIC_PID={self.number:024x}&STUDY_ID={'a' * 24}&SESSION_ID={self.random.getrandbits(96):024x}"
        for attempt in count(self.number):
            url = f"http://127.0.0.1:{self.ports[attempt % len(self.ports)]}/join/{recruitment}/?{ids}"
            try:
                link = (await fetch(url, request_timeout=PATIENCE)).effective_url
                for name in ("static/host.js", "static/widgets.js", "static/widgets.css", "language.json"):
                    await fetch(link + name, decompress_response=False, headers={"Accept-Encoding": "gzip"})
                break
            except (OSError, simple_httpclient.HTTPStreamClosedError):  # a killed server: they try the link again
                if time.monotonic() - began > PATIENCE:
                    raise
                await asyncio.sleep(1)
        self.token = link.split("/")[-2]
        self.background = [asyncio.create_task(self._listen()), asyncio.create_task(self._ping())]
        await asyncio.wait_for(self.shown.wait(), PATIENCE)

    async def _listen(self) -> None:
        lost_at, failures = None, 0
        for attempt in count(self.number):
            with suppress(OSError, httpclient.HTTPClientError, websocket.WebSocketError):
                url = f"ws://127.0.0.1:{self.ports[attempt % len(self.ports)]}/p/{self.token}/socket"
                self.socket = await websocket.websocket_connect(url)
                while (text := await self.socket.read_message()) is not None:
                    self.state |= (message := json.loads(text)).get("state", {})
                    if message["type"] == "state" and not self.shown.is_set():
                        self.tally.resumed += [time.monotonic() - lost_at] if lost_at else []
                        lost_at, failures = None, 0
                        self.shown.set()
                        self._send(self.flight and self.flight[0])
                    elif self.flight and message.get("key") == self.flight[0]["key"]:
                        self.flight[1].set_result(message)
                        self.flight = None
            self.shown.clear()
            lost_at, self.outages, failures = lost_at or time.monotonic(), self.outages + 1, failures + 1
            await asyncio.sleep(min(0.25 * 2**failures, 8) * (0.5 + self.random.random()))

    async def _ping(self) -> None:
        while True:
            await asyncio.sleep(PING_EVERY)
            self._send({"type": "ping"})

    def _send(self, message: dict[str, Any] | None) -> None:
        if message and self.shown.is_set():
            with suppress(websocket.WebSocketClosedError):
                self.socket.write_message(json.dumps(message)).add_done_callback(lambda write: write.exception())

    def choose(self) -> tuple[str, str, dict[str, Any]]:
        """The target, name and arguments of what this person does next, given their screen."""
        view, activity = self.state["view"], self.state["activity"]
        if not (task := view.get("task")):
            return view["key"], "consent" if view["stage"] == "consent" else "proceed", {}
        working = (activity and activity["kind"] == "turn") or (task["turn"] or {}).get("status") == "running"
        mix = WHILE_WAITING if working else MIX if task["files"] else {"trigger": 1}
        name, words = self.random.choices(list(mix), list(mix.values()))[0], self.random.randrange(10**6)
        file = task["files"][0] if task["files"] else {"name": "", "text": "", "head": ""}
        arguments = {
            "edit": {"file": file["name"], "base": file["head"], "text": f"{file['text']} It has {words} cells."},
            "spend": {"seconds": 30},
            "say": {"text": f"Please say more about frame {words}."},
            "rate": {"stars": 4, "turn": (task["turn"] or {}).get("id")},
            "add_criterion": {"text": f"At most {words} words."},
        }
        return task["id"], name, arguments.get(name, {})

    async def act(self, due: float, action: tuple[str, str, dict[str, Any]] | None = None) -> None:
        (target, name, args), key = action or self.choose(), f"{self.number}-{next(self.keys)}"
        message, answered = {"type": "act", "key": key, "target": target, "name": name, "args": args}, asyncio.Future()
        self.flight, outages = (message, answered), self.outages if self.shown.is_set() else -1
        self._send(message)
        if not (await asyncio.wait([answered], timeout=PATIENCE))[0]:
            self.tally.unanswered += 1
            return
        self.tally.seconds += [time.monotonic() - due] if outages == self.outages else []
        self.tally.done[name] += 1
        if error := answered.result().get("error"):
            self.tally.refused[f"{name}: {error}"] += 1
        elif name not in ("consent", "proceed"):
            self.tally.acknowledged.append(f"{target}:{key}")

    async def warm_up(self, recruitment: str) -> None:
        """Take a turn and leave, so that what a server loads once is not counted for each page."""
        await self.arrive(recruitment)
        while not self.state["view"].get("task", {}).get("files"):
            await (asyncio.sleep(0.5) if self.state["activity"] else self.act(0))
        await self.act(0, (self.state["view"]["task"]["id"], "add_criterion", {"text": "At most 200 words."}))
        for task in self.background:
            task.cancel()
        self.socket.close()

    async def take_part(self, recruitment: str, start: float, end: float, every: float) -> None:
        await asyncio.sleep(start - time.monotonic())
        await self.arrive(recruitment)
        due = time.monotonic()
        self.tally.longest_entry = max(self.tally.longest_entry, due - start)
        end = max(end, due + every)  # someone who got in late still acts
        while due < end:
            await asyncio.sleep(due - time.monotonic())
            outages = self.outages
            if time.monotonic() < end + OVERTIME:
                await self.act(due)
            else:
                self.tally.seconds.append(time.monotonic() - due)
                self.tally.unsent += 1
            due = max(due + every, time.monotonic() if outages != self.outages else 0)


async def launch(study: tahi.Study, servers: list[ServerCommand], options: argparse.Namespace) -> dict[str, Any]:
    """Run the crowd, and check the log against what it was told."""
    httpclient.AsyncHTTPClient.configure(None, max_clients=options.pages)
    recruitment, ports, tally = study.links.recruitment().split("/")[-2], [each.port for each in servers], Tally()
    await asyncio.gather(*(Participant(10**6 + at, ports, Tally()).warm_up(recruitment) for at in range(len(ports))))
    before, start = sum(each.process.memory_info().rss for each in servers), time.monotonic()
    used, end = sum(sum(each.process.cpu_times()[:2]) for each in servers), start + options.arrivals + options.seconds
    people = [Participant(number, ports, tally) for number in range(options.pages)]
    times = (start + options.arrivals * each.number / len(people) for each in people)
    crowd = asyncio.gather(
        *(p.take_part(recruitment, at, end, options.every) for p, at in zip(people, times, strict=True))
    )
    if options.kill:
        await asyncio.sleep(options.arrivals + options.seconds / 2)
        used -= sum(servers[0].process.cpu_times()[:2])
        servers[0].kill()
        await asyncio.to_thread(servers[0].start)
    await crowd
    await asyncio.wait([asyncio.create_task(each.shown.wait()) for each in people], timeout=PATIENCE)
    grown = sum(each.process.memory_info().rss for each in servers) - before
    used = sum(sum(each.process.cpu_times()[:2]) for each in servers) - used
    pages, events = sum(each.shown.is_set() for each in people), study._workspace.log.read()
    missing = len(set(tally.acknowledged) - {event.uid for event in events})
    missing += sum(
        not study._workspace.log.last(participant=study.links.owner(p.token), kind="consent") for p in people
    )
    cuts = quantiles(tally.seconds, n=100, method="inclusive")
    return {
        "pages": pages,
        "lost": missing + tally.unanswered,
        "p95_ms": round(1000 * cuts[94], 1),
        "mb_per_page": round(grown / 1e6 / len(people), 2),
        "p50_ms": round(1000 * cuts[49], 1),
        "p99_ms": round(1000 * cuts[98], 1),
        "actions": len(tally.seconds),
        "longest_entry_s": round(tally.longest_entry, 1),
        "unsent": tally.unsent,
        "mix": dict(tally.done.most_common()),
        "refused": dict(tally.refused),
        "turns_asked": sum(event.body.kind == "trigger" for event in events),
        "turns_ended": dict(Counter(event.body.status for event in events if event.body.kind == "turn_end")),
        "server_cpu_share": round(used / (time.monotonic() - start), 2),
        "resumed": len(tally.resumed),
        "longest_outage_s": round(max(tally.resumed, default=0), 1),
    }


def main() -> None:
    """Run one launch, and print its figures."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true", help="print one object on one line")
    parser.add_argument("--data", type=Path, help="accepted as by the other benchmarks; nothing here reads data")
    parser.add_argument("--pages", type=int, default=500)
    parser.add_argument("--arrivals", type=float, default=100, help="the seconds over which people come")
    parser.add_argument("--seconds", type=float, default=40, help="how long all of them then work")
    parser.add_argument("--every", type=float, default=10, help="the seconds between one person's actions")
    parser.add_argument("--reply", type=float, default=2, help="the seconds that the endpoint takes")
    parser.add_argument("--kill", action="store_true", help="SIGKILL a server half-way, and start it again")
    parser.add_argument("--servers", type=int, default=1, help="several share one study in a temporary PostgreSQL")
    options = parser.parse_args()
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (10_240 if hard == resource.RLIM_INFINITY else hard, hard))
    with ExitStack() as stack:
        settings = stack.enter_context(Provider(partial(reply, options.reply))).settings() | {
            "verifier.entailment": "none"
        }
        settings |= {"store.url": stack.enter_context(postgresql())} if options.servers > 1 else {}
        settings |= {"serve.tour": "no", "serve.guidelines": "no"}
        scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        study = tahi.Study.create(Path(scratch, "study"), TASKS, settings)
        stack.callback(start_worker(study).kill)
        servers = [stack.enter_context(ServerCommand(study.folder)) for _ in range(options.servers)]
        print(json.dumps(asyncio.run(launch(study, servers, options)), indent=None if options.json else 1))


def start_worker(study: tahi.Study) -> psutil.Popen:
    """The study's worker, as a child of this program. One that a server started would outlive the run."""
    study._workspace.jobs.add("solve", "warm-up", "baseline", tasks=[])
    worker = psutil.Popen([sys.executable, "-m", "tahi_nb.worker.job_loop", str(study.folder)])
    while study._workspace.jobs.pending() and worker.poll() is None:
        time.sleep(0.1)
    return worker


if __name__ == "__main__":
    main()
