"""Time and peak memory of one update, against trl's DPOTrainer without checkpointing and with a precomputed reference.

Both sides train the same adapter on every linear layer, from the same tokens, with the same loss and the same steps.
Each runs in a process of its own. The clock starts once libraries and the model are loaded; it covers building the
adapter, scoring the reference, training and saving. Neither pads beyond the longest row.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tahi_nb.adapt.weights.training import Hyperparameters, Pair, train
from tahi_nb.core.errors import TahiError
from tahi_nb.inputs.task_files import read_tasks
from tahi_nb.models.local.local_model import LocalModel

SETTINGS = Hyperparameters(layers=0)
NEGATIVES = 2


def make_pairs(data: Path | None, count: int) -> list[Pair]:
    """Pairs from papers spread evenly over the shorter half, which keeps the peer within a laptop's memory.

    The chosen answer is the abstract, or without one the middle of the introduction. The rejected ones are the
    introduction's first and last words, at the same length where it has enough, so that the peer pads little.
    """
    tasks = sorted(read_tasks(data / "papers.jsonl" if data else "writing"), key=lambda task: len(task.instruction))
    pairs = []
    for index in range(count):
        task = tasks[(2 * index + 1) * len(tasks) // (4 * count)]
        words = task.material.split()
        chosen = task.meta.get("abstract") or " ".join(words[len(words) // 4 : -len(words) // 4])
        size = min(len(chosen.split()), len(words) - 1)
        rejected = [" ".join(words[:size]), " ".join(words[-size:])]
        pairs.append(Pair([{"role": "user", "content": task.instruction}], chosen, rejected))
    return pairs


def run_ours(model: LocalModel, pairs: list[Pair], folder: Path) -> dict[str, Any]:
    """One update by `train`."""
    import tahi_nb.adapt.weights.objectives  # noqa: F401  (loads peft before the clock starts, as for the peer)

    began = time.perf_counter()
    trained = train(model, pairs, SETTINGS, None, folder / "adapter")
    seconds = time.perf_counter() - began
    if trained.left_out:
        raise TahiError(f"{trained.left_out[0]} The two sides would differ, so use shorter papers.")
    return {
        "seconds": seconds,
        "steps": len(trained.losses),
        "mean_loss": sum(trained.losses) / len(trained.losses),
        "trainer": trained.trainer,
        "prompt_tokens": [len(model.encode_chat(pair.messages)) for pair in pairs],
        "answer_tokens": [[len(model.encode_answer(text)) for text in (p.chosen, *p.rejected)] for p in pairs],
    }


def run_trl(model: LocalModel, pairs: list[Pair], folder: Path) -> dict[str, Any]:
    """The same update by `DPOTrainer`, with the rows of one pair in each batch."""
    from datasets import Dataset
    from peft import LoraConfig
    from trl import DPOConfig, DPOTrainer

    began = time.perf_counter()
    rows = [
        {
            "prompt": model.tokenizer.apply_chat_template(pair.messages, add_generation_prompt=True, tokenize=False),
            "chosen": pair.chosen,
            "rejected": rejected,
        }
        for pair in pairs
        for rejected in pair.rejected
    ]
    config = DPOConfig(
        output_dir=str(folder),
        beta=SETTINGS.beta,
        loss_type=["sigmoid", "sft"],
        loss_weights=[1.0, SETTINGS.nll_weight],
        learning_rate=SETTINGS.learning_rate,
        lr_scheduler_type="constant",
        num_train_epochs=SETTINGS.epochs,
        per_device_train_batch_size=NEGATIVES,
        train_sampling_strategy="sequential",
        activation_checkpointing=False,
        precompute_ref_log_probs=True,
        max_length=None,
        pad_to_multiple_of=None,
        bf16=False,
        use_cpu=True,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    lora = LoraConfig(task_type="CAUSAL_LM", r=SETTINGS.rank, lora_alpha=SETTINGS.alpha, target_modules="all-linear")
    trainer = DPOTrainer(
        model.module,
        args=config,
        train_dataset=Dataset.from_list(rows),
        processing_class=model.tokenizer,
        peft_config=lora,
    )
    result = trainer.train()
    trainer.model.save_pretrained(folder / "adapter", save_embedding_layers=False)
    return {"seconds": time.perf_counter() - began, "steps": result.global_step, "mean_loss": result.training_loss}


def measure(args: argparse.Namespace) -> dict[str, Any]:
    """Run one side in this process."""
    pairs, model = make_pairs(args.data, args.pairs), LocalModel(args.model, device="cpu")
    with tempfile.TemporaryDirectory() as folder:
        result = {"ours": run_ours, "trl": run_trl}[args.side](model, pairs, Path(folder))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {**result, "peak_gb": peak / 1e9}


def compare(args: argparse.Namespace) -> dict[str, Any]:
    """Run each side in a process of its own."""
    sides = {}
    for side in ("ours", "trl"):
        done = subprocess.run([sys.executable, __file__, *sys.argv[1:], "--side", side], capture_output=True, text=True)
        if done.returncode:
            raise TahiError(done.stderr.strip() or f"The {side} side was killed. Free some memory and try again.")
        sides[side] = json.loads(done.stdout.splitlines()[-1])
    return {
        "speedup": sides["trl"]["seconds"] / sides["ours"]["seconds"],
        "memory_ratio": sides["ours"]["peak_gb"] / sides["trl"]["peak_gb"],
        "model": args.model,
        "data": "papers.jsonl" if args.data else "writing",
        "pairs": args.pairs,
        "negatives": NEGATIVES,
        "epochs": SETTINGS.epochs,
        **sides,
    }


def main() -> None:
    """Print the comparison."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds papers.jsonl; the default is the bundled pack")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--pairs", type=int, default=3, choices=range(1, 33), metavar="N")
    parser.add_argument("--side", choices=["ours", "trl"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    try:
        result = measure(args) if args.side else compare(args)
    except TahiError as error:
        sys.exit(str(error))
    if args.json or args.side:
        print(json.dumps(result))
        return
    for side in ("ours", "trl"):
        print(f"{side:5}{result[side]['seconds']:7.1f} s{result[side]['peak_gb']:6.1f} GB")
    print(f"speedup {result['speedup']:.2f}, memory ratio {result['memory_ratio']:.2f}")


if __name__ == "__main__":
    main()
