"""Whether a study loses anything under kills and crowds, and how long people wait.

kills    A process acts as a participant and runs the worker, and gets SIGKILL at a random moment. Every action that it
         had reported as done must be in the log, once, and the session must go on.
writers  Processes, one a participant, send messages and edits: at a fast typist's pace, and then without any pause.
waits    People ask for a first draft at the same moment: on the local model, and on a stand-in endpoint on loopback
         that takes a fixed time for each reply.
scale    Open and continue a session in synthetic studies of 600 and 6,000 sessions, in turn.
"""

import argparse
import json
import multiprocessing
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import psutil
from synthetic import MODEL, grow

import tahi_nb as tahi

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from provider import Provider, plain

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["__main__", "openai.resources", "tahi_nb.study.study", "tahi_nb.worker.job_loop"])
TASKS = [tahi.Task(id=str(at), instruction=f"Describe hive {at}.") for at in range(2000)]
REPLY_SECONDS = 2.0


def act(session: tahi.Session, text: str, number: int) -> None:
    """Send `text` as a message, or put it in the deliverable."""
    if number % 2:
        session.edit(f"{text}\n" + "Bees visit clover. " * 50)
    else:
        session.say(text)


def stored(study: tahi.Study) -> Counter[str]:
    """How often each text of `act` is in the log."""
    rows = study.events().query("actor == 'person' and kind in ('message', 'file_edit')")
    return Counter((body.get("unmerged") or body["text"]).partition("\n")[0] for body in rows["body"])


def victim(folder: Path, life: int, pipe: Any) -> None:
    """Work through sessions without end, reporting each action once it has returned."""
    study = tahi.Study(folder)
    for number in count():
        session = study.session(f"p{life % 10}")
        act(session, text := f"life {life} action {number}", number)
        pipe.send(text)
        if not (state := session.state).running:
            (session.finish if state.turns and state.versions else session.trigger)(wait=False)


def kills(folder: Path, times: int) -> dict[str, Any]:
    """Kill `times` processes, and look for what they had reported."""
    acknowledged, draw = [], random.Random(0)
    with Provider() as provider:
        settings = {"study.arms": "context", "worker.mode": "thread", "worker.idle_seconds": 1}
        study = tahi.Study.create(folder, TASKS[:200], provider.settings() | settings | {"verifier.entailment": "none"})
        for life in range(times):
            ours, theirs = PROCESSES.Pipe(duplex=False)
            (process := PROCESSES.Process(target=victim, args=(folder, life, theirs))).start()
            theirs.close()
            acknowledged.append(ours.recv())
            time.sleep(draw.uniform(0, 0.5))
            process.kill()
            process.join()
            try:
                while True:
                    acknowledged.append(ours.recv())
            except (EOFError, OSError):
                ours.close()
        for name in study.participants:
            while study.agent(name).activity():
                time.sleep(0.05)
        found, events = stored(study), study.events()
    ends = Counter(body["status"] for body in events.query("kind == 'turn_end'")["body"])
    return {
        "kills": times,
        "acknowledged": len(acknowledged),
        "lost": sum(not found[text] for text in acknowledged),
        "doubled": sum(times > 1 for times in found.values()),
        "turns": dict(ends),  # one fails, and says so, when three workers in a row were killed on it
        "turns_left_open": int((events["kind"] == "trigger").sum()) - ends.total(),
    }


def writer(folder: Path, name: str, actions: int, pause: float, gate: Any, results: Any) -> None:
    """Act `actions` times, about `pause` seconds apart, and report how long each took."""
    session, draw, rows = tahi.Study(folder).session(name), random.Random(name), []
    gate.wait()
    for number in range(actions):
        time.sleep(draw.uniform(0, 2 * pause))
        began = time.perf_counter()
        act(session, text := f"{name} action {number}", number)
        rows.append((text, time.perf_counter() - began))
    gate.wait()  # a process that is ending would slow the others
    results.put(rows)


def writers(folder: Path, people: int, pause: float, actions: int = 40) -> dict[str, Any]:
    """Acknowledgement times of `people` writing at once."""
    study = tahi.Study.create(folder, TASKS[:20], {"agent.model": MODEL})
    shared = PROCESSES.Barrier(people), PROCESSES.Queue()
    for at in range(people):
        PROCESSES.Process(target=writer, args=(folder, f"p{at}", actions, pause, *shared)).start()
    rows = [row for _ in range(people) for row in shared[1].get(timeout=600)]
    found, times = stored(study), [1000 * seconds for _, seconds in rows]
    return {
        "writers": people,
        "pause_seconds": pause,
        "acknowledged": len(rows),
        "lost": sum(found[text] != 1 for text, _ in rows),
        "median_ms": median(times),
        "p95_ms": quantiles(times, n=20)[-1],
        "max_ms": max(times),
    }


def waits(folder: Path, crowds: list[int], settings: dict[str, Any]) -> list[dict[str, Any]]:
    """The wait for a graded first draft, and the worker's peak memory, for each number of people."""
    study = tahi.Study.create(folder, "writing", settings | {"study.arms": "baseline", "design.task_order": "latin"})
    study.session("warm-up").trigger()
    (worker,) = (one for one in psutil.Process().children() if "tahi_nb.worker.job_loop" in one.cmdline())

    def wait(session: tahi.Session) -> float:
        began = time.perf_counter()
        session.trigger()
        return time.perf_counter() - began

    rows = []
    for people in crowds:
        sessions, peak = [study.session(f"{people}-{at}") for at in range(people)], 0
        with ThreadPoolExecutor(people) as pool:
            pending = [pool.submit(wait, session) for session in sessions]
            while not all(one.done() for one in pending):
                peak = max(peak, worker.memory_info().rss)
                time.sleep(0.1)
        seconds = [one.result() for one in pending]
        rows.append({"people": people, "median_s": median(seconds), "max_s": max(seconds), "worker_gb": peak / 1e9})
    worker.kill()
    worker.wait()
    return rows


def endpoint_waits(folder: Path) -> dict[str, Any]:
    """`waits` on the stand-in endpoint."""

    def slow(body: dict[str, Any]) -> Any:
        threading.Event().wait(REPLY_SECONDS)
        return plain(body)

    with Provider(slow) as provider:
        return {"stand_in": True, "reply_seconds": REPLY_SECONDS, "waits": waits(folder, [1, 30], provider.settings())}


def scale(folder: Path) -> dict[str, Any]:
    """The median time to open a study, open a participant's next session, and write in it."""
    sizes = {people * 20: grow(folder / str(people), people, 20).folder for people in (30, 300)}
    times: dict[int, list[float]] = {size: [] for size in sizes}
    for at in range(30):
        for size, where in sizes.items():
            began = time.perf_counter()
            session = tahi.Study(where).session(f"p{at:04}")
            session.edit("Bees.")
            session.say("Longer, please.")
            _ = session.rubric, session.position, session.agent.context, session.revision()
            times[size].append(1000 * (time.perf_counter() - began))
    return {
        "ms": {size: median(some) for size, some in times.items()},
        "ratio": median(times[6000]) / median(times[600]),
        "mb": {size: (where / "study.db").stat().st_size / 1e6 for size, where in sizes.items()},
    }


def main() -> None:
    """Run the parts that are asked for, and print their figures."""
    parts = {
        "kills": lambda folder: kills(folder, options.kills),
        "writers": lambda folder: writers(folder, 30, pause=0.5),
        "writers_flat_out": lambda folder: writers(folder, 30, pause=0),
        "local": lambda folder: waits(folder, [1, 4, 8], {"agent.model": MODEL, "agent.max_new_tokens": 200}),
        "endpoint": endpoint_waits,
        "scale": scale,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", action="store_true", help="print one object and nothing else")
    parser.add_argument("--data", type=Path, help="accepted as by the other benchmarks; nothing here reads data")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--kills", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        result = {name: parts[name](Path(scratch, name)) for name in options.only}
    print(json.dumps(result, indent=None if options.json else 1))


if __name__ == "__main__":
    main()
