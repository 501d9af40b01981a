"""A task's domain is chosen once, when its session starts."""

import json
import zipfile

import pytest

import tahi_nb as tahi
from tahi_nb.inputs.settings_file import with_values
from tahi_nb.workspace.episodes import episodes

PAGE = '<!DOCTYPE html><html><body><svg width="90" height="40"><text x="5" y="20">Honey</text></svg></body></html>'


def set_domain(study, name):
    (ini := study.folder / "settings.ini").write_text(
        with_values(ini.read_text("utf-8"), {"study.domain": name}), "utf-8"
    )


@pytest.fixture
def with_column(make_study, tmp_path):
    def make(*cells, name="study"):
        rows = [f"Do thing {number}.,{cell}" for number, cell in enumerate(cells)]
        (file := tmp_path / "tasks.csv").write_text("\n".join(["instruction,Domain", *rows]))
        return make_study(tasks=file, name=name)

    return make


@pytest.fixture
def own(tmp_path, monkeypatch):
    (tmp_path / "sql_domain.py").write_text("import tahi_nb as tahi\nSQL = tahi.Domain('sql', 'query.sql')\n")
    monkeypatch.syspath_prepend(tmp_path)
    return "python:sql_domain:SQL"


def test_an_edit_of_the_settings_reaches_only_later_sessions(make_study, own):
    study = make_study()
    study.session("p01")
    set_domain(study, own)
    first, second = study.session("p01"), study.session("p02")
    assert [(each.task.domain, each.domain.name) for each in (first, second)] == [("text", "text"), (own, "sql")]


def test_a_slip_in_the_domain_costs_no_typing_and_starts_no_session(make_study):
    study = make_study()
    study.session("p01")
    set_domain(study, "txet")
    tahi.Study(study.folder).session("p01").edit("Bees hum.")
    assert study.session("p01").draft == "Bees hum."
    with pytest.raises(tahi.TahiError, match="no domain 'txet'"):
        study.session("p02")
    assert list(study.participants) == ["p01"]


def test_a_column_of_domains_chooses_them(with_column, own):
    assert [task.domain for task in with_column("Code ", "", "text", own).tasks] == ["code", "", "text", own]


def test_a_column_of_topics_stays_data(with_column):
    assert [(task.domain, task.meta) for task in with_column("law").tasks] == [("", {"domain": "law"})]
    with pytest.warns(UserWarning, match="kept as data, since 'maths'"):
        assert {task.domain for task in with_column("code", "maths", name="mixed").tasks} == {""}


def test_an_unknown_domain_makes_no_study(make_study, with_column, tmp_path):
    with pytest.raises(tahi.TahiError, match="Did you mean 'charts'"):
        make_study({"study.domain": "chart"})
    with pytest.raises(tahi.TahiError, match="no domain 'poems'"):
        make_study(tasks=[tahi.Task(id="a", instruction="Write.", domain="poems")])
    with pytest.raises(tahi.TahiError, match="cannot be loaded"):
        with_column("text", "python:nowhere:Poems")
    assert not (tmp_path / "study").exists()


def test_a_task_s_own_domain_is_registered_archived_and_warned_of(with_column, own, tmp_path):
    study = with_column("text", own)
    assert f"code of {own}" in study.freeze().parts
    with zipfile.ZipFile(path := study.archive()) as archive:
        assert any(name.endswith("/sql_domain.py") for name in archive.namelist())
    with pytest.warns(UserWarning, match=f"a task's domain = {own}"):
        tahi.Study.restore(path, tmp_path / "copy")


def test_a_merge_names_code_that_only_a_session_would_run(make_study, own):
    here, there = make_study(), make_study({"study.domain": own}, name="there")
    there.session("p01")
    set_domain(there, "auto")
    with pytest.raises(tahi.TahiError, match=f"runs the code {own}"):
        here.merge(there.archive())


def test_naming_the_domain_that_a_task_has_anyway_is_no_difference(make_study):
    here = make_study()
    there = make_study(tasks=[task.model_copy(update={"domain": "text"}) for task in here.tasks], name="there")
    there.session("p01")
    assert not here.merge(there.archive()).notes


def test_an_imported_page_is_a_figure(make_study, tmp_path):
    edited = {"file": [{"path": "chart.html", "content": PAGE.replace("Honey", "Wax")}]}
    rows = [
        {"actor": "user", "action": 'message("Chart the honey.")'},
        {"actor": "agent", "action": f"write({json.dumps({'path': 'chart.html', 'content': PAGE})})"},
        {"actor": "user", "action": 'edit("chart.html")', "environment": edited},
    ]
    (file := tmp_path / "export.json").write_text(json.dumps({"uuid": "1", "trajectory": rows}))
    study = make_study()
    [key] = study.import_cowork(file, "p01", "context", learn=False).sessions
    assert [episode.domain for episode in episodes(study._workspace, "p01", "context")] == ["charts"]
    [edit] = [text for text in tahi.timeline(study, key)["text"] if text.startswith("Edited")]
    assert "Wax" in edit and "<" not in edit
    assert study.session("p01").previous().parts()
