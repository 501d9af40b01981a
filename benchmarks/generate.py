"""How `LocalModel` compares with llama.cpp's own server, and what a participant waits for, on this machine's processor.

The peer serves the same rounded weights, so no quantisation is nearer in perplexity, on as many threads and with its
prompt cache on. By default it is the server in the xllamacpp wheel, which uses AVX2 but not AVX-512; `--server` names a
`llama-server` that was built for this processor. Both sides decode greedily and are timed end to end, and the peer is
made to write as many tokens as we did. Each drafts from cold, and then revises its own draft.

Perplexity is against the published weights, in float32 arithmetic. With `--data DIR` it is that of the abstracts in
`DIR/papers.jsonl`; the bundled papers have no abstracts, so their introductions stand in.

The session is a real one, with a worker process at the default settings. Its first turn starts the worker and is timed
apart. `--update` also edits the draft, finishes the session in an arm that trains, and times the update.
"""

import argparse
import json
import math
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

# Before torch, as in a study, so that its setting for waiting threads holds. It holds for both sides.
from tahi_nb.models.local.local_model import LocalModel  # isort: skip

import gguf
import psutil
import torch
import xllamacpp

import tahi_nb as tahi
from tahi_nb.models.local.llama_api import llama
from tahi_nb.models.protocol import Message, Request

REVISE = "Revise the abstract: use British spelling, and keep everything else as it is."
PARTS = ("session", "race", "perplexity")
Peer = Callable[[list[int], int], dict[str, Any]]


def asking(text: str) -> list[Message]:
    """A chat of one question."""
    return [{"role": "user", "content": text}]


def with_vocabulary(model: LocalModel, path: Path) -> None:
    """Copy the model's GGUF file, adding what a server needs to turn tokens into text."""
    source, size = gguf.GGUFReader(model.rounded), model.config.vocab_size
    writer = gguf.GGUFWriter(path, source.fields["general.architecture"].contents())
    for name, field in source.fields.items():
        if not name.startswith(("GGUF.", "general.", "tokenizer.")):
            writer.add_key_value(name, field.contents(), field.types[0])
    merges = json.loads(model.tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("llama-bpe")
    writer.add_token_list(
        [token or f"[{at}]" for at, token in enumerate(model.tokenizer.convert_ids_to_tokens(range(size)))]
    )
    writer.add_token_types([3 if at in model.tokenizer.added_tokens_decoder else 1 for at in range(size)])
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_eos_token_id(model.tokenizer.eos_token_id)
    for tensor in source.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    os.sync()  # or the system would write it out while the first side is timed


@contextmanager
def serving(file: Path, program: Path | None) -> Iterator[Peer]:
    """llama.cpp's server on a loopback port, behind a key, as a function of a prompt and the tokens to write."""
    key, threads, process = secrets.token_hex(16), torch.get_num_threads(), None
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def complete(prompt: list[int], tokens: int) -> dict[str, Any]:
        body = {"prompt": prompt, "n_predict": tokens, "temperature": 0, "ignore_eos": True, "cache_prompt": True}
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/completion", json.dumps(body).encode(), headers)
        start = time.perf_counter()
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return {**json.load(response), "seconds": time.perf_counter() - start}

    if program:
        options = {"-m": file, "-c": 4096, "-np": 1, "-t": threads, "-ngl": 0, "--port": port, "--api-key": key}
        command = [program, *(str(part) for pair in options.items() for part in pair)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    else:
        params = xllamacpp.CommonParams()
        params.model.path, params.n_ctx, params.n_parallel, params.n_gpu_layers = str(file), 4096, 1, 0
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
        params.hostnames, params.port, params.api_keys, params.verbosity = ["127.0.0.1"], port, [key], 0
        _server = xllamacpp.Server(params)
    try:
        for _ in range(240):
            with suppress(OSError):
                complete([100], 2)
                break
            time.sleep(0.5)
        else:
            raise tahi.TahiError("llama.cpp's server did not start. Check --server.")
        yield complete
    finally:
        if process:
            process.kill()


def race(model: LocalModel, peer: Peer, task: tahi.Task, most: int) -> dict[str, dict[str, float]]:
    """A draft and its revision by each side."""
    model.forget()
    ours, theirs, rows = asking(task.instruction), asking(task.instruction), {}
    for kind in ("draft", "revision"):
        passes: list[tuple[int, float]] = []
        with recording_passes(model, passes):
            start = time.perf_counter()
            reply = model.generate(Request(ours, most))
            seconds = time.perf_counter() - start
        other = peer(model.encode_chat(theirs), reply.output_tokens + (reply.finish == "done"))
        reading = sum(spent for known, spent in passes if known < reply.input_tokens)
        rows[kind] = {
            "prompt_tokens": reply.input_tokens,
            "tokens": reply.output_tokens,
            "seconds": seconds,
            "reading_seconds": reading,
            "writing_seconds": sum(spent for _, spent in passes) - reading,
            "writing_passes": sum(known >= reply.input_tokens for known, _ in passes),
            "peer_seconds": other["seconds"],
            "peer_tokens_read": other["timings"]["prompt_n"],
            "peer_reading_seconds": other["timings"]["prompt_ms"] / 1000,
        }
        ours += [reply.message, *asking(REVISE)]
        theirs += [{"role": "assistant", "content": other["content"]}, *asking(REVISE)]
    return rows


@contextmanager
def recording_passes(model: LocalModel, passes: list[tuple[int, float]]) -> Iterator[None]:
    """Note, for each pass of the engine, how many tokens it had read before and the seconds that it took."""
    read = model.engine.read

    def timed(feeds: Sequence[Any]) -> Any:
        known, start = feeds[0].track.shared(feeds[0].tokens), time.perf_counter()
        logits = read(feeds)
        passes.append((known, time.perf_counter() - start))
        return logits

    vars(model.engine)["read"] = timed
    yield
    del vars(model.engine)["read"]


def measure_race(model: LocalModel, tasks: Sequence[tahi.Task], args: argparse.Namespace) -> dict[str, Any]:
    """Our speed over the peer's."""
    if not model.rounded:
        raise tahi.TahiError(f"llama.cpp does not run {model.name} here. Choose another model.")
    with tempfile.TemporaryDirectory() as folder:
        with_vocabulary(model, file := Path(folder, "peer.gguf"))
        with serving(file, args.server) as peer:
            model.generate(Request(asking("Hello."), 2))
            machine, used, start = psutil.cpu_times(), own_seconds(), time.perf_counter()
            races = [race(model, peer, task, args.tokens) for task in tasks[: args.prompts]]
            spent = psutil.cpu_times().user + psutil.cpu_times().system - machine.user - machine.system
            others = (spent - own_seconds() + used) / (time.perf_counter() - start)
    return {
        **{
            f"{kind}_ratio": sum(r[kind]["peer_seconds"] for r in races) / sum(r[kind]["seconds"] for r in races)
            for kind in ("draft", "revision")
        },
        "peer": str(args.server or f"xllamacpp {xllamacpp.__version__}"),
        "cores_used_by_others": max(0.0, others),  # well above 0, the timings are not to be trusted
        "races": races,
    }


def own_seconds() -> float:
    """The processor seconds of this process and its children."""
    family = [psutil.Process(), *psutil.Process().children()]
    return float(sum(sum(process.cpu_times()[:2]) for process in family))


def measure_perplexity(model: LocalModel, tasks: Sequence[tahi.Task], args: argparse.Namespace) -> dict[str, Any]:
    """Perplexity of the abstracts given their titles, by the engine that generates and by the published weights."""
    ours, full = [], []
    for task in sorted(tasks, key=lambda task: task.id)[:: max(1, len(tasks) // args.texts)][: args.texts]:
        messages = asking(f"Write the abstract of this paper: {task.title}")
        text = str(task.meta.get("abstract") or task.material.removeprefix(task.title).strip())
        ours += model.score(messages, [text])[0]
        answer = model.encode_answer(text)
        with torch.no_grad():
            tokens = torch.tensor([model.encode_chat(messages) + answer[:-1]])
            logits = model.module(input_ids=tokens, use_cache=False, logits_to_keep=len(answer)).logits[0]
        full += logits.log_softmax(-1)[range(len(answer)), answer].tolist()
    losses = torch.tensor(full) - torch.tensor(ours)
    return {
        "perplexity_ratio": math.exp(losses.mean()),
        "perplexity_standard_error": float(losses.std()) / math.sqrt(len(losses)),  # as if tokens were independent
        "perplexity_tokens": len(losses),
    }


def watch(study: tahi.Study, work: Callable[[], object]) -> dict[str, Any]:
    """The seconds that `work` takes, those until the worker first shows text and each stage, and its peak memory."""
    start, peak, stages = time.perf_counter(), 0, {}
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work)
        while not done.done():
            peak = max([peak, *(child.memory_info().rss for child in psutil.Process().children())])
            if now := study.agent("p01").activity():
                stages.setdefault("first words" if now.text else now.stage, time.perf_counter() - start)
            time.sleep(0.25)
        done.result()
    return {"seconds": time.perf_counter() - start, "peak_gb": peak / 1e9, "stages": stages}


def measure_session(model: LocalModel, tasks: Sequence[tahi.Task], args: argparse.Namespace) -> dict[str, Any]:
    """What a participant waits for, and the worker's memory."""
    short = tahi.Task(id="short", instruction="Write one sentence about bees.")
    settings = {"agent.model": model.name, "agent.device": "cpu", "design.task_order": "fixed"}
    with tempfile.TemporaryDirectory() as folder:
        chosen = [short, tasks[0].model_copy(update={"split": short.split})]
        study = tahi.Study.create(Path(folder, "study"), chosen, settings)
        study.enrol("p01", arm="weight" if args.update else "context")
        try:
            first = study.session("p01")
            starting = watch(study, first.trigger)
            first.finish()
            turn = watch(study, (session := study.session("p01")).trigger)
            found = {
                "memory_gb": max(starting["peak_gb"], turn["peak_gb"]),
                "first_words_seconds": turn["stages"].get("first words"),
                "turn_seconds": turn["seconds"],
                "task_tokens": model.count_tokens(tasks[0].instruction),
                "session": {"starting": starting, "turn": turn, "draft": (draft := session.draft)},
            }
            if args.update:
                session.edit(". ".join(draft.split(". ")[1:]) or "We report a new result.")
                update = watch(study, session.finish) | {"status": study.agent("p01").updates[-1].status}
                found |= {"update_seconds": update["seconds"], "update": update}
        finally:
            for child in psutil.Process().children():
                child.kill()
                child.wait()
    return found


def measure(args: argparse.Namespace) -> dict[str, Any]:
    """Every figure, from one run, on the tasks whose length is nearest 400 tokens."""
    model = LocalModel(args.model, device="cpu")
    tasks = tahi.read_tasks(args.data / "papers.jsonl" if args.data else "writing")
    tasks = sorted(tasks, key=lambda task: abs(model.count_tokens(task.instruction) - 400))
    found = {
        "model": model.name,
        "threads": torch.get_num_threads(),
        "build": llama().llama_print_system_info().decode(),
    }
    for part, work in zip(PARTS, (measure_session, measure_race, measure_perplexity), strict=True):
        if part in (args.only or PARTS):
            found |= work(model, tasks, args)
    return found


def main() -> None:
    """Print the comparison."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds papers.jsonl; the default is the bundled pack")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--server", type=Path, help="a llama-server to use as the peer")
    parser.add_argument("--only", action="append", choices=PARTS, help="measure just this; repeatable")
    parser.add_argument("--update", action="store_true", help="also time an update of the weights")
    parser.add_argument("--prompts", type=int, default=2, help="papers to draft and revise for")
    parser.add_argument("--tokens", type=int, default=120, help="the most that a reply may have")
    parser.add_argument("--texts", type=int, default=8, help="abstracts to measure perplexity on")
    args = parser.parse_args()
    if min(args.prompts, args.tokens, args.texts) < 1:
        parser.error("--prompts, --tokens and --texts must be at least 1")
    try:
        result = measure(args)
    except tahi.TahiError as error:
        sys.exit(str(error))
    if args.json:
        print(json.dumps(result))
        return
    for name, value in result.items():
        if not isinstance(value, list | dict):
            print(f"{name:28}{round(value, 3) if isinstance(value, float) else value}")


if __name__ == "__main__":
    main()
