import sqlite3
from collections import Counter

import pytest

import tahi_nb as tahi
from tahi_nb import TahiError
from tahi_nb.agent.chats import summed
from tahi_nb.models.protocol import Reply


def test_blocks_balance_the_arms_and_named_arms_take_no_place(make_study):
    study = make_study({"study.arms": ["baseline", "context", "full"]})
    study.enrol("pilot", arm="weight")
    assert Counter(study.enrol(f"p{i}") for i in range(9)) == {"baseline": 3, "context": 3, "full": 3}
    assert study.enrol("p0") == study.participants["p0"]
    with pytest.raises(TahiError, match="already in the arm weight"):
        study.enrol("pilot", arm="full")
    with pytest.raises(TahiError, match="Did you mean 'baseline'"):
        study.enrol("new", arm="basline")


def test_held_out_tasks_are_never_given(make_study):
    tasks = [tahi.Task(id="a", instruction="A.", split="held-out"), tahi.Task(id="b", instruction="B.")]
    study = make_study({"study.arms": "baseline"}, tasks)
    session = study.session("p01")
    assert session.task.id == "b"
    session.edit("Mine.")
    session.finish()
    assert session.next() is None
    with pytest.raises(TahiError, match="finished all 1 tasks"):
        study.session("p01")


def test_creating_never_overwrites_or_leaves_half_a_study(study, make_study, tmp_path):
    with pytest.raises(TahiError, match="already holds a study"):
        make_study()
    with pytest.raises(TahiError, match=r"Did you mean 'agent\.model'"):
        make_study({"agent.modle": "x"}, name="other")
    assert not (tmp_path / "other").exists()
    with pytest.raises(TahiError, match="is not a study"):
        tahi.Study(tmp_path)


def test_a_newer_or_damaged_database_is_refused(study):
    with sqlite3.connect(study.folder / "study.db") as connection:
        connection.execute("UPDATE meta SET value = '99'")
    with pytest.raises(TahiError, match="format 99"):
        tahi.Study(study.folder)
    (broken := study.folder / "broken").mkdir()
    (broken / "study.db").write_text("not a database " * 100)
    with pytest.raises(TahiError, match="not a database"):
        tahi.Study(broken)


def test_an_empty_study_has_tables_and_a_report(study):
    assert {"participant", "arm", "task", "solo_success", "rating"} <= set(study.sessions().columns)
    assert list(study.events().columns[:5]) == ["participant", "session", "actor", "kind", "time"]
    assert "No session has been finished" in tahi.report(study).read_text()


def test_events_name_the_settings_that_made_them(study):
    session = study.session("p01")
    session.trigger()
    path = study.folder / "settings.ini"
    path.write_text(path.read_text().replace("temperature = 0", "temperature = 0.5"))
    session.trigger()
    events = study.events()
    logged = {
        body["digest"]: body["values"]["agent"]["temperature"] for body in events.query("kind == 'configure'").body
    }
    drafts = events.query("kind == 'file_edit'")
    assert [logged[digest] for digest in drafts.settings] == [0, 0.5]
    assert set(drafts.model) == {"scripted"}


def test_a_persona_uses_all_four_channels_and_resumes(make_study):
    study = make_study(tasks="writing")
    tahi.simulate(study, "terse", ["enforce"], sessions=2)
    (name,) = tahi.simulate(study, "terse", ["enforce"], sessions=4)
    rows = study.sessions()
    assert (list(rows.number), set(rows.participant), rows.simulated.all()) == ([1, 2, 3, 4], {name}, True)
    kinds = set(study.events().query("actor == 'person'").kind)
    assert {"plan_edit", "file_edit", "message", "criterion_add", "rate"} <= kinds
    assert rows.hidden_met.notna().all()
    assert tahi.simulate(study, tahi.load_persona("terse", noise=0.5), "enforce", 1) == ["sim-terse-noise=0.5-enforce"]


def test_the_report_labels_personas_and_keeps_text_inert(make_study):
    study = make_study(tasks="writing")
    tahi.simulate(study, "terse", ["baseline"], sessions=1)
    study.enrol("<img src=x>", "baseline")
    session = study.session("<img src=x>")
    session.trigger()
    session.edit("<script>alert(1)</script>")
    session.finish()
    page = tahi.report(study).read_text()
    assert "<script>alert(1)" not in page
    assert "<img src=x>" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert page.index("<h2>Participants") < page.index("<h2>Simulated participants")
    assert "<script src=" not in page


@pytest.mark.parametrize("tasks", [7, {"instruction": ["Write."]}, ["Write."]])
def test_tasks_of_another_type_are_refused(tmp_path, tasks):
    with pytest.raises(tahi.TahiError, match="a file, a pack's name or Task objects"):
        tahi.Study.create(tmp_path / "new", tasks)
    assert not (tmp_path / "new").exists()


def test_a_cost_is_an_estimate_if_any_part_is():
    replies = [Reply("a", "done", 5, 1, estimated=True), Reply("b", "length", 7, 2)]
    assert summed(replies, replies[1]) == Reply("b", "length", 12, 3, estimated=True)


def test_a_criterion_about_charts_is_graded_on_a_text_too(study):
    (session := study.session("p01")).edit("Bees visit clover.")
    item = session.add_criterion("The bars are green.")
    assert not item.stale and (item.id, session.state.head().id) in session.state.grades


def test_a_line_remembered_again_is_stored_once(study):
    study.enrol("p01", "context")
    agent = study.agent("p01")
    lines = {
        agent.remember(text) for text in ("No exclamation marks.", "No exclamation marks.", "no exclamation marks")
    }
    assert lines == set(agent.context.memory) and len(lines) == len(agent.context.criteria) == agent.version == 1
