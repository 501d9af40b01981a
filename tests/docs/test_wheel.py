"""A wheel built from the sdist holds all that it needs, and works away from the checkout without any extra."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from conftest import SCRIPTED

ROOT = Path(__file__).parents[2]
NOT_INSTALLED = ["anthropic", "psycopg", "kaleido", "ray", "playwright", "nbdev", "pytest", "statsmodels", "jupytext"]

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="without Node, a build fetches it from the network")


def build(target, source, out):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target, "--directory", out]
    subprocess.run(command, cwd=source, check=True)
    return next(out.iterdir())


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the unpacked wheel, and the scripted model."""
    home = tmp_path_factory.mktemp("wheel")
    with tarfile.open(build("sdist", ROOT, home / "sdist")) as sdist:
        assert [name for name in sdist.getnames() if "node_modules" in name or "/static/" in name] == []
        sdist.extractall(home / "source", filter="data")
    [source] = (home / "source").iterdir()
    (source / "frontend" / "node_modules").symlink_to(ROOT / "frontend" / "node_modules")
    os.utime(source / "frontend" / "package-lock.json", (0, 0))  # so that those packages count as up to date
    with zipfile.ZipFile(build("wheel", source, home / "wheel")) as wheel:
        wheel.extractall(home / "site")
    shutil.rmtree(source)
    shutil.copy(ROOT / "tests" / "scripted.py", home / "site")
    (home / "site" / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({NOT_INSTALLED}))")
    return home / "site"


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in paths}


def test_it_holds_the_package_the_bundle_and_the_data_and_no_more(site):
    code = {name for name in files(ROOT / "tahi_nb") if name.endswith((".py", ".pyi", "py.typed"))}
    data = {f"data/{name}" for name in (*files(ROOT / "data"), "settings.ini") if not name.startswith(".")}
    assert files(site / "tahi_nb") == code | data | {"static/host.js", "static/widgets.js", "static/widgets.css"}


USE = """
import json, sys
import tahi_nb as tahi
from tahi_nb.cli.main import app

app(["init", "pilot", *sys.argv[1:]], standalone_mode=False)
app(["simulate", "pilot", "--sessions=1", "--arm=context"], standalone_mode=False)
study, errors = tahi.Study("pilot"), []
for attempt in (
    lambda: tahi.save_figure(tahi.learning_curves(study.sessions()), "curves.pdf"),
    lambda: study.on_ray("auto").__enter__(),
    lambda: tahi.Study.create("other", settings={"agent.model": "a", "store.url": "postgresql://localhost/none"}),
):
    try:
        attempt()
    except tahi.TahiError as error:
        errors.append(str(error))
errors.append(tahi.grade("<svg></svg>", "The chart has a legend.", kind="html").reason)
bundle = tahi.Workbench(study.session("p01")).get_state()["_esm"]
print(json.dumps({"file": tahi.__file__, "bundle": bundle, "errors": errors}))
"""


def test_it_runs_a_study_and_names_the_extra_that_is_missing(site, tmp_path):
    settings = [f"--set={key}={value}" for key, value in SCRIPTED.items()]
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run(
        [sys.executable, "-c", USE, *settings], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout.splitlines()[-1])
    assert Path(found["file"]).parent == site / "tahi_nb"
    assert found["bundle"] == (site / "tahi_nb" / "static" / "widgets.js").read_text(encoding="utf-8")
    assert "sim-terse-context" in (tmp_path / "pilot" / "report.html").read_text(encoding="utf-8")
    for extra, error in zip(["print", "ray", "postgresql", "render"], found["errors"], strict=True):
        assert f"[{extra}]" in error or f"`{extra}` extra" in error
