"""Every call and design on the page that lists the papers' results runs, on scripted models."""

import json
import re
import runpy
from contextlib import redirect_stdout
from io import StringIO

import pandas as pd
import pytest
from analysis.test_pulse import fill
from conftest import SCRIPTED
from manual import ROOT
from scripted import Scripted

import tahi_nb as tahi
from tahi_nb.analysis import satisfaction
from tahi_nb.analysis.page_plots import plot_html
from tahi_nb.analysis.pulse import FEATURES
from tahi_nb.analysis.validity import benchmark_correlation
from tahi_nb.harness.experiments import Lab, Sizes
from tahi_nb.inputs.settings_file import read_sections
from tahi_nb.models.protocol import Reply
from tahi_nb.rubric.judge import PROBE

PAGE = (ROOT / "nbs/guides/papers.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"(?ms)^## (\w+)(.*?)(?=^## |\Z)", PAGE))
MODEL, ASKED = "python:docs.test_papers:Capable", []


def calls(section):
    return re.findall(r"(?m)^\| [^|]+ \| `(.+?)` \|", SECTIONS[section])


class Capable(Scripted):
    """Gives odds, and notes two more long lines after each session. With notes, it keeps only the finding."""

    logprobs = True

    def generate(self, request, on_text=None, stop=None):
        ASKED.append(request)
        last, keys = request.messages[-1]["content"], (request.schema or {}).get("properties", {})
        if request.choices:
            best = self.choose(last, request.choices)
            return Reply(best, logprobs={word: -9.0 * (word != best) for word in request.choices})
        if "memory" in keys:
            old = re.findall(r"(?m)^- (Note .*)", last)
            new = [
                f"Note {len(old) + at}: " + " ".join(f"{'abcdefgh'[len(old) + at] * 3}{n}" for n in range(90))
                for at in (0, 1)
            ]
            return Reply(json.dumps({"memory": old + new, "skills": []}))
        if "criteria" in keys:
            own = "Leaves out the method." if "Only one" in last.partition("accepted")[2] else "Opens with the finding."
            return Reply(json.dumps({"criteria": [{"number": 0, "text": text} for text in ("Is short.", own)]}))
        if "answers" in keys:
            return Reply(json.dumps({"answers": [False] * keys["answers"].get("minItems", 0) or ["Is short."]}))
        if keys:
            return super().generate(request, on_text, stop)
        facts = re.split(r"(?<=\.) ", last.split("\n\n")[1])
        text = " ".join(facts[1:3] if "Note 0" in request.messages[0]["content"] else facts)
        return Reply(text, "done", sum(len(m["content"].split()) for m in request.messages), len(text.split()))

    def choose(self, question, choices):
        if "<record>" in question:
            return next(
                word
                for word in choices
                if word
                in (("Yes", "negative", "1") if "Said: wrong" in question else ("No", "neutral", "5")) + ("writing",)
            )
        if "A" in choices:
            return "A" if "Criterion: Is short." in question else "B"
        probed = [met for criterion, text, met in PROBE if criterion in question and text in question]
        return (
            "Yes"
            if (probed[0] if probed else question.partition("<text>")[2].partition("</text>")[0].count(". ") < 3)
            else "No"
        )


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """The benchmark's study, its figures, and the requests of a first run and of a second."""
    folder, runs = tmp_path_factory.mktemp("papers"), []
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        main = runpy.run_path(str(ROOT / "benchmarks/paper_study.py"))["main"]
        for _ in range(2):
            ASKED.clear()
            with redirect_stdout(StringIO()) as out:
                main(["--json", "--work", str(folder), "--model", MODEL, "--sessions=3", "--held-out=1"])
            runs.append(list(ASKED))
    return tahi.Study(folder / "study"), json.loads(out.getvalue()), *runs


def test_the_simulated_study_fills_every_table_and_is_paid_for_once(simulated):
    _, found, first, second = simulated
    assert (found["failed"], found["empty"], found["failed_updates"], found["verdicts"]["unsure"]) == ({}, [], 0, 0)
    assert (
        set(found["tables"]) == set(re.findall(r'analyse\(study, "(.+?)"', SECTIONS["TAHI"])) and first and not second
    )
    assert found["size"]["sessions"] == 12 and found["tables"]["solo"]["unsure"] == 0


def test_each_call_for_tahi_gives_a_table_and_a_figure(simulated):
    for call in calls("TAHI"):
        table = eval(call, {"tahi": tahi, "study": simulated[0]})
        assert len(table) and "Simulated" in plot_html(tahi.plot(table), "x") and "toprule" in tahi.to_latex(table), (
            call
        )


def test_the_presets_context_grows_past_the_budget(simulated):
    study, _, asked, _ = simulated
    memory = [line.text for line in study.agent("sim-headline-context").context.memory]
    assert len(memory) == 6 and sum(len(line.split()) for line in memory) > study.settings.context.budget
    assert any(
        all(line in request.messages[0]["content"] for line in memory) for request in asked if not request.schema
    )


def test_a_coder_corrects_the_grouping_and_the_list_can_be_changed(simulated):
    study, scope = simulated[0], {"tahi": tahi, "study": simulated[0]}
    exec(re.search(r"(?s)```python\n(.*?)```", SECTIONS["TAHI"])[1], scope)
    first, grouping = scope["grouping"].criterion[0], scope["criterion_themes"]
    assert scope["grouping"].set_index("criterion").theme["Is short."] == "surface form"
    assert grouping(study).query("by == 'A'")[["criterion", "theme"]].values.tolist() == [[first, "framing"]]
    assert "framing" in set(tahi.analyse(study, "themes").measure)
    with pytest.raises(tahi.TahiError, match="Did you mean 'framing'"):
        tahi.Coder(study, "A").theme(first, "framin")
    tahi.Coder(study, "A").theme(first, None)
    (study.folder / "themes.txt").write_bytes("\ufeff- Length: how long\r\n\r\nOrder\r\n".encode())
    assert tahi.evaluate(study, "themes", progress=False).computed.tolist()[0] == 0  # nothing is graded again
    assert set(tahi.analyse(study, "themes").measure) == {"Length", "Order"}


def test_each_call_for_harness_evolution_runs(tmp_path):
    lab = Lab(
        tmp_path, "python:scripted_errands:model", settings=SCRIPTED | {"agent.model": "python:scripted_errands:model"}
    )
    scope = {"lab": lab, "sizes": Sizes(seeds=1, tasks=1, episodes=1, every=1, lines=(0, 1))}
    assert [eval(call, scope)["evaluated"].sum() > 0 for call in calls("Harness")] == [True] * 3


def test_each_design_for_pulse_varies_one_thing_by_session(make_study):
    model, plan, memory = (read_sections(text, "papers.md") for text in re.findall(r"(?s)```ini\n(.*?)```", PAGE))
    for key, design in {"model": model, "show_plan": plan, "budget": memory}.items():
        sections = {"design": model["design"], **design}
        study = make_study({f"{name}.{k}": v for name, keys in sections.items() for k, v in keys.items()}, name=key)
        a, b = (dict(arm) | arm.own for arm in map(study.settings.arm, study.settings.study.arms))
        assert {name for name in a if a[name] != b[name]} - {"own"} == {key}
        assert set(study.allocation(1).arm) == set(study.settings.study.arms)
    with pytest.raises(tahi.TahiError, match="budget does not fit"):
        make_study({"preset": "paper", "study.arms": "short", "arm.short.context": "yes", "arm.short.budget": 100})


def test_each_call_for_pulse_runs_on_features_from_odds(make_study):
    study = make_study({"inducer.model": MODEL})
    fill(study, people=4, each=5)
    ASKED.clear()
    sessions = tahi.session_features(study, read=True)
    assert all(request.choices for request in ASKED) and set(sessions.task_kind) == {"writing"}
    cross = (sessions.messages > 0).astype(float)
    for name, expected in {"ignored_instructions": cross, "sentiment": -cross, "judge": 5 - 4 * cross}.items():
        assert list(sessions[name]) == pytest.approx(list(expected), abs=0.01)
    scope = {**vars(satisfaction), "tahi": tahi, "study": study, "sessions": sessions, "features": list(FEATURES)}
    scope |= {
        "benchmark_correlation": benchmark_correlation,
        "scores": pd.DataFrame({"b": [1, 2]}, ["baseline", "full"]),
    }
    assert [len(eval(call, scope)) > 0 for call in calls("PULSE")] == [True] * 6
