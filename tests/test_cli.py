import subprocess
import sys

from conftest import SCRIPTED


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
    assert "1 tasks (0 held out)" in tahi("init", "pilot", "--tasks", "tasks.csv", *settings, cwd=tmp_path).stdout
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
