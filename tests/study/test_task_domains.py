"""A task's domain is chosen once, when its session starts."""

import json
import sys
import zipfile

import pytest

import tahi_nb as tahi
from tahi_nb.adapt.briefing import brief
from tahi_nb.core.events import Finished, Wrote
from tahi_nb.domains.registry import load_domain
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


def pairs(study):
    lines = (study.export(formats="jsonl") / "preferences.jsonl").read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


def test_a_reader_who_lacks_the_study_s_domain_can_read_its_data(make_study, own, tmp_path):
    study = make_study({"study.domain": own, "study.arms": "baseline"})
    (session := study.session("p01")).trigger()
    session.edit("SELECT name FROM hives")
    session.finish()
    archive, told, paired = study.archive(), list(tahi.timeline(study, session.id).text), pairs(study)
    (tmp_path / "sql_domain.py").unlink()
    del sys.modules["sql_domain"]
    with pytest.warns(UserWarning, match=own):
        copy = tahi.Study.restore(archive, tmp_path / "copy")
    assert list(tahi.timeline(copy, session.id).text) == told
    assert pairs(copy) == paired and paired[0]["chosen"][0]["content"] == "SELECT name FROM hives"


def test_a_chart_s_preference_pair_has_its_table_and_its_pages(make_study):
    task = tahi.Task(id="honey", instruction="Chart the honey.", table="hives.csv", source="hive,kg\nnorth,12\nsouth,9")
    study = make_study({"study.arms": "baseline"}, [task])
    session = study.session("p01")
    study._workspace.record(session.state, "agent", Wrote(file="chart.html", text=PAGE))
    session.edit(final := PAGE.replace("Honey", "Wax"))
    study._workspace.record(session.state, "person", Finished())
    [pair] = pairs(study)
    assert task.source in pair["prompt"][-1]["content"] and pair["chosen"][0]["content"] == final


@pytest.mark.parametrize(("file", "text"), [("news.html", PAGE), ("hives.csv", "hive,kg\nnorth,12")])
def test_a_text_task_s_deliverable_is_an_example_for_the_next_whatever_its_file(make_study, file, text):
    study = make_study({"study.arms": "context"})
    (session := study.session("p01")).edit(text, file=file)
    session.finish()
    history, context = (
        episodes(study._workspace, "p01", "context"),
        study._workspace.lineage("p01", "context").current.context,
    )
    told = [
        brief(context, history, "Write.", load_domain(name), study._workspace.settings, lambda _: 1)
        for name in ("text", "code")
    ]
    assert [[final for _, final in each.examples] for each in told] == [[text], []]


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
