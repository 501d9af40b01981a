"""Retake the picture of the workbench in the docs: a real model's draft in JupyterLab, after some feedback."""

import argparse
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect

import tahi_nb as tahi

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from lab import chromium, jupyterlab, set_theme  # noqa: E402


def stage(folder: Path, model: str) -> None:
    """Make a study whose first session has had two turns, and has an edit waiting for the third."""
    settings = {"agent.model": model, "study.arms": "context", "verifier.entailment": "none", "worker.idle_seconds": 5}
    session = tahi.Study.create(folder, tasks="writing", settings=settings).session("p01")
    session.add_step("Write the abstract", file="abstract.md")
    session.add_criterion("At most 80 words.")
    session.add_criterion("Mentions the word error rate.")
    session.trigger()
    session.rate(3)
    session.say("Do not use acronyms.")
    session.trigger()
    session.rate(4)
    session.edit(f"Sieve cuts the cost of training a speech recogniser by 43%. {session.draft}")
    session.comment("by 43%", "Say that this is in GPU hours.")
    session.check()


def main() -> None:
    """Stage a session, show it, and save the picture."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--theme", choices=["Light", "Dark"], default="Light")
    parser.add_argument("--out", type=Path, default=ROOT / "nbs" / "images" / "workbench.png")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        stage(Path(scratch, "pilot"), arguments.model)
        with jupyterlab(Path(scratch)) as lab, chromium() as browser:
            page = browser.new_page(viewport={"width": 1366, "height": 800}, device_scale_factor=1.5)
            lab.open(page, "workbench", 'import tahi_nb as tahi\ntahi.Study("pilot").session("p01")')
            if arguments.theme != "Light":
                set_theme(page, arguments.theme)
            expect(page.get_by_role("textbox", name="Text of abstract.md")).to_be_visible(timeout=60_000)
            page.locator(".tahi").screenshot(path=arguments.out)
    print(f"Wrote {arguments.out}")


if __name__ == "__main__":
    main()
