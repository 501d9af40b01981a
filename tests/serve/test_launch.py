"""The launch benchmark at a small size: `tahi serve` itself, with its worker, killed half-way."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARK = Path(__file__).resolve().parents[2] / "benchmarks" / "serve.py"


@pytest.mark.skipif(sys.platform == "win32", reason="sets a limit of open files")
def test_a_killed_server_loses_nothing_and_every_page_resumes():
    options = ["--json", "--kill", "--pages", "10", "--arrivals", "0.5", "--seconds", "6", "--every", "0.5"]
    run = subprocess.run(
        [sys.executable, BENCHMARK, *options, "--reply", "0"], capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    assert (result["pages"], result["lost"], result["resumed"]) == (10, 0, 10)
    assert result["actions"] >= 10
