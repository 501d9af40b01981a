import subprocess
import sys

import nbformat
import pytest
from conftest import SCRIPTED

from tahi_nb import Study, TahiError
from tahi_nb.cli.main import app
from tahi_nb.core.resources import data_path


def python(code, *arguments, cwd=None):
    return subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, cwd=cwd, check=False
    )


def tahi(*arguments, cwd=None):
    return python("from tahi_nb.cli.main import main; main()", *arguments, cwd=cwd)


def test_importing_and_opening_load_nothing_heavy():
    code = (
        "import sys, tahi_nb, tahi_nb.cli.main; tahi_nb.Study, tahi_nb.grade, tahi_nb.read_tasks; print(*sys.modules)"
    )
    loaded = set(python(code).stdout.split())
    assert "tahi_nb.study.study" in loaded
    assert not loaded & {"torch", "transformers", "sklearn", "plotly", "pandas"}


def test_every_public_name_resolves():
    import tahi_nb

    assert all(getattr(tahi_nb, name).__name__ == name for name in tahi_nb.__all__)


def test_init_simulate_and_report_with_a_worker_process(tmp_path):
    (tmp_path / "tasks.csv").write_text("Title;Introduction\nBees;Bees visit clover. We counted 40 hives in June.\n")
    settings = [f"--set={key}={value}" for key, value in (SCRIPTED | {"worker.mode": "process"}).items()]
    assert "1 task (0 held out)" in tahi("init", "pilot", "--tasks", "tasks.csv", *settings, cwd=tmp_path).stdout
    assert (tmp_path / "pilot/start.ipynb").exists()
    done = tahi("simulate", "pilot", "--arm", "baseline,context", cwd=tmp_path)
    assert "Hidden preferences met" in done.stdout, done.stderr
    assert tahi("report", "pilot", "--out", "out.html", cwd=tmp_path).returncode == 0
    assert "sim-terse-context" in (tmp_path / "out.html").read_text()


def test_compare_reads_a_file(tmp_path):
    (path := tmp_path / "ratings.csv").write_text("arm,rating\na,1\na,2\na,3\nb,3\nb,4\nb,5\nb,\n")
    assert "+2" in tahi("compare", str(path)).stdout


def test_an_error_is_one_line(tmp_path):
    done = tahi("simulate", str(tmp_path))
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "is not a study" in done.stderr


def test_init_says_what_nobody_will_see_even_on_an_ascii_console(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    (file := tmp_path / "mail.csv").write_text("To do,Body,Année\nReply.,It leaks.,2024\n", encoding="utf-8")
    options = ["--tasks", str(file), "--model=python:scripted:model", "--instruction=To do", "--show=Body"]
    said = tahi("init", str(tmp_path / "study"), *options).stdout
    assert "Columns that neither agent nor participant sees: ann\\xe9e.\n" in said
    assert Study(tmp_path / "study").tasks[0].instruction == "It leaks.\n\nReply."


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """No model on the machine, and no hub."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))


def test_offline_a_simulation_names_its_models_before_it_starts(make_study, offline):
    study = make_study({"agent.model": "HuggingFaceTB/SmolLM2-135M-Instruct", "verifier.entailment": "auto"})
    with pytest.raises(TahiError, match=r"135M-Instruct \(270 MB\) and \S+DeBERTa\S+ \(380 MB\).*`tahi doctor`"):
        app(["simulate", str(study.folder)], standalone_mode=False)
    assert not study.participants


def test_offline_a_simulation_does_without_the_entailment_model(make_study, offline):
    study = make_study({"verifier.entailment": "auto"})
    with pytest.warns(UserWarning, match="lacks MoritzLaurer.*claims are not checked"):
        app(["simulate", str(study.folder), "--sessions=1", "--arm=baseline"], standalone_mode=False)
    assert list(study.sessions()["finished"]) == [True]


def test_the_starter_notebook_keeps_the_researcher_out_of_the_results(make_study, monkeypatch, capsys):
    study = make_study({"study.sessions": 1, "study.arms": "baseline, context"})
    monkeypatch.chdir(study.folder)
    cells = nbformat.read(data_path("starter", "start.ipynb"), 4).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    exec(code, {})
    (session := study.session("me")).trigger()
    session.finish()
    exec(code, {})
    assert "You have done every task" in capsys.readouterr().out
    assert study.participants == {"me": "context"}
    assert (len(study.sessions()), len(study.sessions(everything=True))) == (0, 1)
    for name in ("me", "me#2"):
        study.withdraw(name)
        exec(code, scope := {})
    assert study.participants == {scope["me"]: "context"} and "ContextEditor" in code


def test_monitor_notes_who_is_no_ordinary_participant(study, capsys):
    app(["monitor", str(study.folder)], standalone_mode=False)
    study.enrol("p01")
    study.enrol("me", pilot=True)
    study.exclude("p01", "Left early.")
    app(["monitor", str(study.folder)], standalone_mode=False)
    rows = {words[0]: words[-1] for line in capsys.readouterr().out.splitlines() if (words := line.split())}
    assert (rows["p01"], rows["me"]) == ("excluded", "pilot")
