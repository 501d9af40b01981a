"""How much faster `LocalModel` writes than plain float32 `generate`, and what its arithmetic costs in perplexity.

Both sides decode greedily from the same prompt and are timed end to end, reading the prompt included. The peer is made
to write exactly as many tokens as we did. Nothing is kept from an earlier call, except for `next_turn_speedup`: there
the turn that wrote the draft has just run, as in a session. A revision's prompt holds the task, a draft and a request.
With `--data DIR` the draft and the text for perplexity are the abstracts in `DIR/papers.jsonl`; the bundled papers have
no abstracts, so their introductions stand in.
"""

import argparse
import json
import math
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

# Before torch, as in a study, so that its setting for waiting threads holds. It holds for both sides.
from tahi_nb.models.local.local_model import LocalModel  # isort: skip

import psutil
import torch

from tahi_nb.core.errors import TahiError
from tahi_nb.core.tasks import Task
from tahi_nb.inputs.task_files import read_tasks
from tahi_nb.models.local.engine import Feed, Track
from tahi_nb.models.local.kernels import ByteProduct
from tahi_nb.models.local.llama import LeanEngine
from tahi_nb.models.protocol import Message, Request

REVISE = "Revise the abstract: use British spelling, and keep everything else as it is."


def timed(work: Callable[[], object]) -> float:
    """The seconds that `work` takes."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def others() -> float:
    """The processor seconds that other processes have used so far."""
    machine = psutil.cpu_times()
    return float(machine.user + machine.system) - time.process_time()


def spread(tasks: Sequence[Task], count: int) -> list[Task]:
    """The middle task of each of `count` equal parts, from the shortest instruction to the longest."""
    ordered, count = sorted(tasks, key=lambda task: len(task.instruction)), min(count, len(tasks))
    return [ordered[(2 * part + 1) * len(ordered) // (2 * count)] for part in range(count)]


def abstract(task: Task) -> str:
    """The paper's abstract, or else its introduction."""
    return str(task.meta.get("abstract") or task.material.removeprefix(task.title).strip())


def plain(model: LocalModel, messages: list[Message], tokens: int) -> None:
    """Write exactly `tokens` tokens as transformers does by default."""
    prompt = torch.tensor([model.encode_chat(messages)])
    options = {"min_new_tokens": tokens, "max_new_tokens": tokens, "do_sample": False}
    model.module.generate(prompt, attention_mask=torch.ones_like(prompt), **options)


def race(model: LocalModel, messages: list[Message], most: int) -> dict[str, float]:
    """One reply by each side, from cold."""
    model.forget()
    start = time.perf_counter()
    reply = model.generate(Request(messages, most))
    ours = time.perf_counter() - start
    tokens = reply.output_tokens + (reply.finish == "done")
    theirs = timed(partial(plain, model, messages, tokens))
    return {"prompt_tokens": reply.input_tokens, "tokens": tokens, "seconds": ours, "plain_seconds": theirs}


def next_turn(model: LocalModel, messages: list[Message], most: int) -> float:
    """The seconds for a reply when the model has just read all but the last message."""
    model.forget()
    model.score(messages[:-2], [messages[-2]["content"]])
    return timed(partial(model.generate, Request(messages, most)))


def perplexities(model: LocalModel, tasks: Sequence[Task]) -> dict[str, float]:
    """Perplexity of the abstracts given their titles, by the engine that generates and by the float32 model."""
    ours, theirs, count = 0.0, 0.0, 0
    for task in tasks:
        messages: list[Message] = [{"role": "user", "content": f"Write the abstract of this paper: {task.title}"}]
        answer = model.encode_answer(abstract(task))
        ours -= sum(model.score(messages, [abstract(task)])[0])
        with torch.no_grad():
            tokens = torch.tensor([model.encode_chat(messages) + answer[:-1]])
            logits = model.module(input_ids=tokens, use_cache=False).logits[0, -len(answer) :]
        theirs += float(torch.nn.functional.cross_entropy(logits, torch.tensor(answer), reduction="sum"))
        count += len(answer)
    return {"ours": math.exp(ours / count), "float32": math.exp(theirs / count), "texts": len(tasks), "tokens": count}


def bandwidth(model: LocalModel, task: Task) -> dict[str, float]:
    """How fast a step of one token, with no guessing, reads weights and cache, beside a sum over a gigabyte."""
    if not isinstance(engine := model.engine, LeanEngine):
        return {}
    tokens = model.encode_chat([{"role": "user", "content": task.instruction}])
    feeds, block = [Feed(Track(None), tokens, 1)], torch.ones(2**28)
    step = min(timed(partial(engine.read, feeds)) for _ in range(30))
    memory = block.nbytes / min(timed(block.sum) for _ in range(10))
    decoding = (engine.nbytes + engine.token_bytes * len(tokens)) / step
    return {
        "step_ms": 1e3 * step,
        "decode_gb_per_second": decoding / 1e9,
        "memory_gb_per_second": memory / 1e9,
        "bandwidth_fraction": decoding / memory,
    }


def measure(args: argparse.Namespace) -> dict[str, Any]:
    """Every figure, from one run."""
    tasks = read_tasks(args.data / "papers.jsonl" if args.data else "writing")
    model = LocalModel(args.model, device="cpu")
    greeting: list[Message] = [{"role": "user", "content": "Hello."}]
    model.generate(Request(greeting, 4))
    plain(model, greeting, 4)
    drafts, revisions, warm = [], [], 0.0
    start, used = time.perf_counter(), others()
    for task in spread(tasks, args.prompts):
        asked: Message = {"role": "user", "content": task.instruction}
        chat: list[Message] = [asked, {"role": "assistant", "content": abstract(task)}]
        chat.append({"role": "user", "content": REVISE})
        drafts.append(race(model, [asked], args.tokens))
        revisions.append(race(model, chat, args.tokens))
        warm += next_turn(model, chat, args.tokens)
    busy = (others() - used) / (time.perf_counter() - start)

    def total(races: list[dict[str, float]], key: str) -> float:
        return sum(each[key] for each in races)

    perplexity = perplexities(model, spread(tasks, args.texts))
    return {
        "draft_speedup": total(drafts, "plain_seconds") / total(drafts, "seconds"),
        "revision_speedup": total(revisions, "plain_seconds") / total(revisions, "seconds"),
        "next_turn_speedup": total(revisions, "plain_seconds") / warm,
        "perplexity_ratio": perplexity["ours"] / perplexity["float32"],
        **bandwidth(model, spread(tasks, 1)[0]),
        "model": model.name,
        "engine": type(model.engine).__name__,
        "eight_bit": getattr(model.engine, "product", None) is ByteProduct,
        "threads": torch.get_num_threads(),
        "cores_used_by_others": max(0.0, busy),  # well above 0, the timings are not to be trusted
        "perplexity": perplexity,
        "drafts": drafts,
        "revisions": revisions,
    }


def main() -> None:
    """Print the comparison."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds papers.jsonl; the default is the bundled pack")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--prompts", type=int, default=2, help="papers to draft and revise for")
    parser.add_argument("--tokens", type=int, default=128, help="the most that a reply may have")
    parser.add_argument("--texts", type=int, default=16, help="abstracts to measure perplexity on")
    args = parser.parse_args()
    if min(args.prompts, args.tokens, args.texts) < 1:
        parser.error("--prompts, --tokens and --texts must be at least 1")
    try:
        result = measure(args)
    except TahiError as error:
        sys.exit(str(error))
    if args.json:
        print(json.dumps(result))
        return
    for name, value in result.items():
        if not isinstance(value, list | dict):
            print(f"{name:22}{round(value, 3) if isinstance(value, float) else value}")


if __name__ == "__main__":
    main()
