"""Assignment, orders, practice, pilots, channels, exclusion and preregistration."""

import json
import threading
import zipfile
from collections import Counter
from itertools import pairwise

import pytest

import tahi_nb as tahi
from tahi_nb.core.events import Enrolled, Event
from tahi_nb.inputs.settings_file import with_values
from tahi_nb.simulation.simulate import simulate_all
from tahi_nb.workspace.design import latin_row


def change(study, values):
    path = study.folder / "settings.ini"
    path.write_text(with_values(path.read_text(encoding="utf-8"), values), encoding="utf-8")


def do(study, name, text="Bees visit clover."):
    session = study.session(name)
    session.edit(text)
    session.finish()
    return session


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 6, 20])
def test_latin_square_balances_positions_and_neighbours(count):
    rows = [latin_row(range(count), row) for row in range(count * (1 + count % 2))]
    assert all(sorted(row) == list(range(count)) for row in rows)
    assert len(set(Counter(cell for row in rows for cell in enumerate(row)).values())) == 1
    neighbours = Counter(pair for row in rows for pair in pairwise(row))
    assert len(neighbours) == count * (count - 1) and len(set(neighbours.values())) <= 1


def orders(study, arm):
    return [[slot.task.id for slot in study.schedule(name)] for name, at in study.participants.items() if at == arm]


@pytest.mark.parametrize("count", [3, 4])
@pytest.mark.parametrize("how", ["assigned", "named", "simulated"])
def test_the_default_order_is_balanced_in_each_arm_and_starts_with_the_files(make_study, how, count):
    study, people = make_study({"study.sessions": count}), count * (1 + count % 2)
    study.enrol("trial", "full", pilot=True)
    for at in range(2 * people):
        arm = None if how == "assigned" else ("baseline", "full")[at % 2]
        study.enrol(f"p{at}", arm, persona=f"taste{at // 2}" if how == "simulated" else None)
    rows = orders(study, "baseline")
    assert rows == orders(study, "full")[1:] and rows[0] == [task.id for task in study.tasks[:count]]
    for cells, kinds in ((enumerate, count * count), (pairwise, count * (count - 1))):
        seen = Counter(cell for row in rows for cell in cells(row))
        assert len(seen) == kinds and len(set(seen.values())) == 1


def test_personas_run_side_by_side_have_one_order_in_every_arm(make_study):
    study = make_study({"study.arms": "baseline, enforce"})
    names = simulate_all(study, ["terse", "skimmer", "clinical"], sessions=1, at_once=6)
    assert [study.schedule(name)[0].task.id for name in names] == ["spring"] * 2 + ["summer"] * 2 + ["winter"] * 2


def test_a_replacement_by_name_gets_the_order_that_was_left(study):
    for name in "abc":
        study.enrol(name, "baseline")
    study.exclude("b", "Left.")
    study.enrol("d", "baseline")
    assert study.schedule("d") == study.schedule("b") != study.schedule("a")


def test_two_people_never_hold_one_place(study):
    def places():
        people = study.people()
        return people[~people.excluded].set_index("participant").place.dropna().to_dict()

    study.enrol("a")
    study.exclude("a", "Left.")
    study.refill("a")
    study.include("a", "Came back before anyone else.")
    study.enrol("b")
    assert places() == {"a": 0, "b": 1}
    study.exclude("a", "Left again.")
    study.refill("a")
    study.enrol("c")
    order = study.schedule("a")
    study.include("a", "Came back too late.")
    assert places() == {"b": 1, "c": 0} and study.schedule("a") == order and not study.people().excluded.any()
    study.exclude("a", "Left for good.")
    study.refill("a")
    study.enrol("d")
    assert places() == {"b": 1, "c": 0, "d": 2}


@pytest.mark.parametrize("key", ["arm.full.recipe", "agent.model", "verifier.model"])
def test_a_change_to_the_studys_own_code_is_a_deviation_and_is_archived(make_study, tmp_path, monkeypatch, key):
    module = f"own_{key.replace('.', '_')}"
    (tmp_path / f"{module}.py").write_text("import json, own_rules\nclass Mine:\n    name, update = 'mine', print\n")
    (tmp_path / "own_rules.py").write_text("LIMIT = 80\n")
    monkeypatch.syspath_prepend(tmp_path)
    (study := make_study({key: f"python:{module}:Mine"})).freeze()
    assert study.deviations().empty
    (tmp_path / "own_rules.py").write_text("LIMIT = 120\n")
    with zipfile.ZipFile(path := study.archive()) as archive:
        names = archive.namelist()
        assert {archive.read(n) for n in names if n.endswith("own_rules.py")} == {b"LIMIT = 80\n", b"LIMIT = 120\n"}
    assert any(name.endswith(f"/{module}.py") for name in names) and not any("json/" in name for name in names)
    assert study.deviations().part.tolist() == [f"code of python:{module}:Mine"]
    with pytest.warns(UserWarning, match="run code"):
        assert len(list(tahi.Study.restore(path, tmp_path / "copy").folder.rglob("own_rules.py"))) == 2


def test_blocks_balance_and_follow_the_seed(make_study):
    def arms(seed, name):
        study = make_study({"study.arms": "baseline, context", "design.block_size": 4, "study.seed": seed}, name=name)
        planned = study.allocation(24).groupby("place").arm.first().tolist()
        assert [study.enrol(f"p{at}") for at in range(24)] == planned
        return planned

    first = arms(1, "a")
    assert all(first[at : at + 4].count("baseline") == 2 for at in range(0, 24, 4))
    assert any(first[at] == first[at + 1] for at in range(0, 24, 2))
    assert first == arms(1, "b") != arms(2, "c")


def test_within_subjects_crosses_every_task_with_every_arm(make_study):
    settings = {"study.arms": "baseline, context, enforce", "design.assignment": "within", "design.task_order": "latin"}
    plan = make_study(settings).allocation(36)
    assert set(plan.groupby(["place", "arm"]).size()) == {2}
    assert set(plan.groupby(["task", "arm", "position"]).size()) == {2}


def test_a_participants_agents_do_not_leak_into_each_other(make_study, prompts):
    settings = {"study.arms": "context, enforce", "design.assignment": "within", "design.arm_order": "fixed"}
    study = make_study(settings | {"study.sessions": 4})
    for _ in range(2):
        session = study.session("p")
        session.trigger()
        session.add_criterion("Never use the word zebra.")
        session.finish()
    assert "zebra" in prompts()[-1]
    (session := study.session("p")).trigger()
    assert "zebra" not in " ".join([*prompts(), *(item.text for item in session.rubric)])
    assert study.arms_of("p") == ("context", "enforce")
    assert (study.agent("p").arm, study.agent("p").version, study.agent("p", "context").version) == ("enforce", 0, 2)
    assert study.sessions()[["number", "position"]].to_numpy().tolist() == [[1, 1], [2, 2], [1, 3]]


def test_randomising_by_session_and_shuffling(make_study):
    plan = make_study({"design.assignment": "session", "design.task_order": "shuffled"}).allocation(12)
    assert set(plan.groupby(["place", "arm"]).size()) == {3}
    assert set(plan.groupby(["place", "task"]).size()) == {1}
    assert plan.groupby("place").arm.agg(tuple).nunique() > 3 and plan.groupby("place").task.agg(tuple).nunique() > 6


def test_practice_and_pilots_are_in_no_result_and_teach_nothing(make_study, prompts):
    study = make_study({"study.arms": "context", "design.practice": 1, "study.sessions": 2})
    study.enrol("trial", pilot=True)
    for name in ("trial", "p"):
        practice = study.session(name)
        practice.trigger()
        practice.add_criterion("Never use the word zebra.")
        practice.edit("Okapis are not bees.")
        practice.finish()
        prompts()
        study.session(name).trigger()
        do(study, name)
    study.session("p").trigger()
    assert not any(word in " ".join(prompts()) for word in ("zebra", "Okapi"))
    assert (practice.practice, practice.position) == (True, (0, 3))
    rows = study.sessions()[["participant", "task", "number"]].to_numpy().tolist()
    assert rows == [["p", "summer", 1], ["p", "autumn", 2]]
    assert len(study.sessions(everything=True)) == 5 and study.updates().live.tolist() == [1]
    assert study.people()[["place", "pilot", "finished"]].to_numpy().tolist() == [[0, True, 1], [0, False, 1]]


def test_a_place_is_refilled_only_on_request_and_once(make_study):
    study = make_study({"design.task_order": "latin"})
    arms = [study.enrol(name) for name in "abc"]
    with pytest.raises(tahi.TahiError, match="still in the study"):
        study.refill("c")
    order = [slot.task.id for slot in study.schedule("c")]
    study.exclude("c", "Left.")
    study.withdraw("b")
    study.enrol("d")
    for name in "ccb":
        study.refill(name)
    assert [study.enrol(name) for name in "efg"][:2] == [arms[2], arms[1]]
    assert [slot.task.id for slot in study.schedule("e")] == order
    assert study.people().place.tolist() == [0, 2, 3, 2, 1, 4]


def test_exclusion_keeps_the_data_and_can_be_taken_back(study):
    do(study, "p")
    with pytest.raises(tahi.TahiError, match="reason"):
        study.exclude("p", " ")
    study.exclude("p", "Pasted every answer.")
    assert (study.sessions().excluded.tolist(), study.people().reason[0]) == ([True], "Pasted every answer.")
    study.include("p", "They had not.")
    assert study.sessions().excluded.tolist() == [False]


def test_channels_are_switched_by_arm(make_study):
    study = make_study({"study.arms": "chat", "arm.chat.channels": "message, plan", "arm.chat.show_plan": "no"})
    (session := study.session("p")).trigger()
    session.say("Shorter.")
    before, criterion, step = session.revision(), session.rubric[0].id, session.state.steps[0].id
    for action in (
        lambda: session.edit("Mine."),
        lambda: session.comment("Bees", "No."),
        lambda: session.add_criterion("Short."),
        lambda: session.verify(criterion, False),
        lambda: session.reword_criterion(criterion, "Short."),
        lambda: session.remove_step(step),
        session.replan,
    ):
        with pytest.raises(tahi.TahiError, match="switched off"):
            action()
    assert (session.channels, session.shows_plan, session.revision()) == (("message",), False, before)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"design.task_order": "latn"}, "design.task_order = 'latn'.*Did you mean 'latin'"),
        ({"design.asignment": "within"}, "Did you mean 'design.assignment'"),
        ({"arm.full.channels": "plan, mesage"}, "arm.full.channels = 'mesage'.*Did you mean 'message'"),
        ({"design.block_size": 3}, "design.block_size.*multiple of 2"),
        ({"design.practice": 6}, "design.practice"),
        ({"design.assignment": "within", "study.sessions": 5}, "5 tasks equally among 2"),
    ],
)
def test_a_bad_design_is_refused_by_key(make_study, tmp_path, settings, message):
    with pytest.raises(tahi.TahiError, match=message):
        make_study(settings)
    assert not (tmp_path / "study").exists()


@pytest.mark.parametrize(
    "values",
    [{"study.seed": 9}, {"study.arms": "full"}, {"arm.full.enforce": "no"}, {"agent.model": "python:other:model"}],
)
def test_a_frozen_design_refuses_changes_but_keeps_typing(study, values):
    study.freeze()
    session, text = study.session("p"), (study.folder / "settings.ini").read_text(encoding="utf-8")
    change(study, values)
    for action in (lambda: study.enrol("q"), session.trigger):
        with pytest.raises(tahi.TahiError, match=f"frozen, and changing {next(iter(values))}"):
            action()
    with pytest.raises(tahi.TahiError, match="Participants have enrolled"):
        study.freeze(again=True)
    session.edit("Still saved.")
    (study.folder / "settings.ini").write_text(text, encoding="utf-8")
    session.trigger()
    assert "Still saved." in session.draft and study.deviations().empty


def test_other_changes_are_logged_once_and_tasks_are_held(study):
    digest = study.freeze().digest
    assert study.freeze().digest == digest == json.loads((study.folder / "registration.json").read_text())["digest"]
    change(study, {"agent.max_new_tokens": 99, "design.primary_outcome": "rating", "worker.idle_seconds": 0})
    study.session("p").trigger()
    rows = study.deviations()[["part", "registered", "now"]].to_numpy().tolist()
    assert rows == [["design.primary_outcome", "frozen", "rating"], ["agent.max_new_tokens", 0, 99]]
    path = study.folder / "tasks.jsonl"
    path.write_text(path.read_text().replace("winter", "a cold winter"))
    with pytest.raises(tahi.TahiError, match="changing tasks"):
        study.enrol("q")


def test_a_study_can_be_frozen_again_while_only_pilots_have_come(study):
    first = study.freeze()
    study.enrol("trial", pilot=True)
    change(study, {"study.seed": 3})
    with pytest.raises(tahi.TahiError, match=r"differ.*study\.seed.*--again"):
        study.freeze()
    assert study.freeze(again=True).digest != first.digest
    assert study.enrol("p") in ("baseline", "full")


def test_an_emptied_settings_file_is_not_read_as_the_defaults(study):
    (study.folder / "settings.ini").write_text("\n")
    with pytest.raises(tahi.TahiError, match="is empty"):
        study.enrol("p")


def test_a_refill_stands_if_the_excluded_person_then_withdraws(study):
    for name in ("a", "b"):
        study.enrol(name)
    study.exclude("a", "Left.")
    study.refill("a")
    study.withdraw("a")
    study.enrol("c")
    study.exclude("c", "Left too.")
    study.refill("c")
    study.enrol("d")
    study.withdraw("c")
    study.withdraw("d")
    study.enrol("e")
    assert study.people().set_index("participant").place.to_dict() == {"b": 1, "e": 2}
    assert [body["place"] for body in study.events().query("kind == 'withdraw'").body] == [0, 0, 0]
    assert study.remaining("a") == 0


def test_someone_assigned_before_places_were_stored_keeps_theirs_on_withdrawal(study):
    for name in ("a", "b", "c"):
        study._workspace.log.append(
            Event(participant=name, arm="full", actor="researcher", body=Enrolled(assigned=True))
        )
    study.withdraw("a")
    study.enrol("d")
    study.withdraw("b")
    study.enrol("e")
    assert study.people().place.dropna().tolist() == [3, 4]


def test_an_invitation_holds_however_the_person_is_enrolled(study):
    study.links.invite("trial", arm="enforce", pilot=True)
    study.session("trial")
    assert study.people()[["arm", "pilot"]].to_numpy().tolist() == [["enforce", True]]
    assert study.sessions().empty


def test_an_arm_added_after_freezing_is_a_deviation(study):
    study.freeze()
    change(study, {"arm.extra.enforce": "yes"})
    study.enrol("p", arm="extra")
    found = study.deviations().set_index("part")
    assert found.index.is_unique and all(part.startswith("arm.extra.") for part in found.index)
    assert found.loc["arm.extra.enforce", ["registered", "now"]].tolist() == [None, True]


def test_a_misspelt_primary_outcome_is_not_registered(study):
    change(study, {"design.primary_outcome": "Solo success"})
    with pytest.raises(tahi.TahiError, match=r"design\.primary_outcome.*Did you mean solo_success\?"):
        study.freeze()
    assert study.registration is None
    change(study, {"design.primary_outcome": "citations"})
    with pytest.warns(UserWarning, match="no outcome that the report knows"):
        assert study.freeze().parts["design.primary_outcome"] == "citations"


def test_others_can_save_while_a_frozen_study_hashes_its_model(study, monkeypatch):
    session, saved = study.session("p"), []
    study.freeze()

    def revision(name, fetch):
        (other := threading.Thread(target=session.say, args=("Meanwhile.",), daemon=True)).start()
        other.join(60)
        saved.append(not other.is_alive())
        return "another"

    monkeypatch.setattr("tahi_nb.workspace.freeze._revision", revision)
    study._workspace.record_settings(study.settings)
    assert saved == [True]
    assert study.deviations().now.tolist() == ["another"]


def test_an_update_that_a_refused_change_held_up_runs_before_the_next_turn(study):
    study.freeze()
    study.enrol("p", arm="context")
    first, seed = study.session("p"), study.settings.study.seed
    first.trigger()
    first.edit("Bees visit clover.")
    change(study, {"study.seed": seed + 1})
    with pytest.raises(tahi.TahiError, match="frozen"):
        first.finish()
    change(study, {"study.seed": seed})
    study.session("p").trigger()
    assert study.sessions().context_update[0] == "live"
    assert study.sessions().context_version[1] == 1
