"""Retake the pictures of the widgets in the docs. The agent is a real model, and this script plays the participants."""

import argparse
import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Locator, Page, expect

import tahi_nb as tahi
from tahi_nb.rubric.checks.prose import split_sentences

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from lab import chromium, jupyterlab, run_all, set_theme  # noqa: E402
from serving import ServerCommand  # noqa: E402

OPENING = """import tahi_nb as tahi
study = tahi.Study("pilot")
s = study.session("p02")
"""
QUICK_TO_TRAIN = "HuggingFaceTB/SmolLM2-135M-Instruct"
CODES = ["cuts length", "states a rule", "changes voice"]


def shortened(draft: str) -> str:
    """A participant's edit: the first three sentences, in the first person."""
    return " ".join(split_sentences(draft)[:3]).replace("This paper presents", "We present")


def stage(folder: Path, model: str) -> None:
    """Make a writing study, with one participant at the comparison and one at work, and a chart study."""
    shared = {"agent.model": model, "verifier.entailment": "none", "worker.idle_seconds": 5}
    visits = {"serve.guidelines": "no", "serve.after_arm": "", "serve.at_end": "", "serve.comparisons": 1}
    design = {"study.arms": "baseline, context, full", "study.sessions": 2, "arm.full.model": QUICK_TO_TRAIN}
    study = tahi.Study.create(folder / "pilot", "writing", shared | visits | design)
    for name, arm in {"p01": "full", "p02": "context", "p03": "baseline"}.items():
        study.enrol(name, arm=arm)
        study.visit(name).consent()

    visit = study.visit("p01")
    visit.proceed()
    for stars in (2, 4):
        session = visit.session()
        session.trigger()
        session.rate(stars)
        session.say("Do not use acronyms, and keep it under 90 words.")
        session.edit(shortened(session.draft))
        session.finish()
    visit.trial()

    study.visit("p02").proceed()
    session = study.session("p02")
    session.add_step("Write the abstract", file="abstract.md")
    session.add_criterion("At most 100 words.")
    session.add_criterion("Mentions the word error rate.")
    session.trigger()
    session.rate(3)
    session.say("Do not use acronyms.")
    session.trigger()
    session.rate(4)
    session.edit(f"Sieve cuts the cost of training a speech recogniser by 43%. {shortened(session.draft)}")
    session.comment("by 43%", "Say that this is in GPU hours.")
    session.check()

    session = tahi.Study.create(folder / "charts", "charts", shared | {"study.arms": "context"}).session("p01")
    session.trigger()


def button(page: Page, name: str) -> Locator:
    """The button with exactly this name."""
    return page.get_by_role("button", name=name, exact=True)


def show(page: Page, code: str, width: int, height: int | None = None) -> None:
    """Make `code` the notebook's one cell, run it, and give its widget a size."""
    page.evaluate(
        "(code) => jupyterapp.shell.currentWidget.content.widgets[0].model.sharedModel.setSource(code)", OPENING + code
    )
    run_all(page)
    size = f"width: {width}px;" + (f"height: {height}px; max-height: none" if height else "")
    page.locator(".tahi").evaluate("(widget, size) => { widget.style.cssText = size; }", size)


def in_a_notebook(page: Page) -> Iterator[str]:
    """Put each widget on the page, and give the name of its picture."""
    show(page, "s", 1180, 600)
    expect(page.get_by_role("textbox", name="Text of abstract.md")).to_be_visible()
    yield "workbench"
    show(page, "tahi.DeliverableEditor(s)", 720, 400)
    page.get_by_role("tab", name="Changes").click()
    expect(page.locator(".tahi-diff del").first).to_be_visible()
    yield "deliverable"
    show(page, "tahi.MessageEditor(s)", 720, 260)
    yield "messages"
    show(page, "tahi.RubricEditor(s)", 720)
    yield "rubric"
    show(page, 's.add_step("Cut it to length")\ntahi.PlanEditor(s)', 720)
    yield "plan"
    show(page, 'tahi.DeliverableEditor(tahi.Study("charts").session("p01"))', 720, 500)
    page.get_by_label("Selected part").select_option(label="title")
    yield "figure"
    show(page, 'tahi.ContextEditor(study.agent("p01"))', 900)
    page.get_by_text("Evidence").first.click()
    yield "memory"
    show(page, 'study.agent("p01")', 1000, 560)
    yield "versions"
    show(page, "tahi.Monitor(study)", 1100)
    yield "monitor"
    show(page, f'tahi.Replay(study, coder="A", codes={CODES})', 1180, 620)
    page.locator(".tahi-event[data-actor=person]", has_text="Edited").first.click()
    button(page, CODES[0]).click()
    yield "replay"
    show(page, 'tahi.BlindGrader(study, "A", ["States the main finding."])', 1100, 420)
    button(page, "3").click()
    yield "blind"
    show(page, 'tahi.Histories(study, "p01")', 1000, 420)
    expect(page.locator(".tahi-trail li").first).to_be_visible()
    yield "histories"


def as_served(page: Page, study: tahi.Study) -> Iterator[str]:
    """Open two participants' links, and give the name of each picture."""
    for name, participant, heading, height in (
        ("visit", "p03", "How it works", 680),
        ("comparison", "p01", "Which do you prefer?", 900),
    ):
        page.set_viewport_size({"width": 1100, "height": height})
        page.goto(study.links.invite(participant)[participant])
        expect(page.get_by_role("heading", name=heading)).to_be_visible()
        yield name


def with_palette(png: bytes) -> Image.Image:
    """A picture in its 256 commonest colours. Pillow's own ways of choosing them merge the panels' pale greys."""
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), dtype=np.int32)
    codes, places, counts = np.unique(pixels @ [65536, 256, 1], return_inverse=True, return_counts=True)
    colours = codes[:, None] >> [16, 8, 0] & 255
    palette = colours[np.argsort(-counts)[:256]]
    nearest = ((colours[:, None] - palette) ** 2).sum(axis=2).argmin(axis=1)
    picture = Image.fromarray(nearest[places].reshape(pixels.shape[:2]).astype(np.uint8))
    picture.putpalette(palette.astype(np.uint8).tobytes())
    return picture


def keep(page: Page, path: Path) -> None:
    """Save the widget once it has settled."""
    expect(page.locator(".tahi :is([aria-busy=true], [data-tone=busy])")).to_have_count(0)
    page.mouse.move(0, 0)
    with_palette(page.locator(".tahi").screenshot()).save(path, optimize=True)
    print(f"{path.name}: {path.stat().st_size // 1000} kB")


def main() -> None:
    """Stage the studies, show each widget, and save the pictures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--theme", choices=["Light", "Dark"], default="Light")
    parser.add_argument("--out", type=Path, default=ROOT / "nbs" / "images", help="a folder")
    parser.add_argument("--staged", type=Path, help="a folder that keeps the studies, so a later run needs no model")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    expect.set_options(timeout=120_000)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        staged, folder = arguments.staged or Path(scratch, "staged"), Path(scratch, "shown")
        if not staged.exists():
            stage(staged, arguments.model)
        shutil.copytree(staged, folder)
        with chromium() as browser:
            size = {"width": 1440, "height": 1000}
            page = browser.new_page(viewport=size, device_scale_factor=1.5, color_scheme=arguments.theme.lower())
            page.set_default_timeout(120_000)
            with jupyterlab(folder) as lab:
                lab.open(page, "pictures", OPENING)
                set_theme(page, arguments.theme)
                for name in in_a_notebook(page):
                    keep(page, arguments.out / f"{name}.png")
            with ServerCommand(folder / "pilot"):
                page = browser.new_page(device_scale_factor=1.5, color_scheme=arguments.theme.lower())
                for name in as_served(page, tahi.Study(folder / "pilot")):
                    keep(page, arguments.out / f"{name}.png")


if __name__ == "__main__":
    main()
