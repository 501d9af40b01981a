"""What the report says of people who left, were excluded or got no draft, and what a withdrawal does to its files."""

import json

import pandas as pd
import pytest
import scripted

import tahi_nb as tahi
from tahi_nb.analysis.outcomes.methods import methods_text, participant_flow
from tahi_nb.analysis.outcomes.synthetic import synthetic_study
from tahi_nb.analysis.results import Results
from tahi_nb.core import events as ev
from tahi_nb.core.study_events import Withdrawn
from tahi_nb.models.protocol import Reply

TASKS = [tahi.Task(id=name, instruction=f"Describe bees in {name}.") for name in ("spring", "summer")]


def work(study, name, final=scripted.DRAFT):
    session = study.session(name)
    session.trigger()
    session.add_criterion("No exclamation marks.")
    session.edit(final)
    session.finish()


def body_of(study):
    page = tahi.report(study).read_text()
    return page[page.index("<body>") :]


def test_a_withdrawn_person_is_counted_under_their_whole_order_of_arms(make_study):
    study = make_study({"design.assignment": "within", "study.arms": "baseline, context"}, TASKS)
    for name in ("ann", "bob", "cy"):
        study.enrol(name)
    orders = dict(study.people().arms.value_counts())
    study.withdraw("ann")
    flow = participant_flow(study)
    assert dict(zip(flow.arm, flow.enrolled, strict=True)) == orders and flow.withdrawn.sum() == 1


def test_a_withdrawal_that_was_stored_without_its_order_of_arms_gets_it_from_its_place(make_study):
    settings = {"design.assignment": "within", "study.arms": "baseline, context"}
    twin, study = make_study(settings, TASKS, "twin"), make_study(settings, TASKS)
    twin.enrol("ann")
    study._workspace.log.append(ev.Event(arm=twin.people().arm[0], actor="researcher", body=Withdrawn(place=0)))
    assert list(participant_flow(study).arm) == list(twin.people().arms)


def test_someone_who_is_included_again_without_a_place_was_still_randomised(make_study):
    study = make_study({"study.arms": "baseline, context"}, TASKS)
    study.enrol("ann")
    study.exclude("ann", "Seemed to have left.")
    study.refill("ann")
    study.enrol("bob")
    study.include("ann", "Came back.")
    study.enrol("cy", "context")
    assert study.people().set_index("participant").place.isna()["ann"] and Results(study).placed == ["cy"]


def test_a_curve_says_how_many_people_are_behind_each_point(make_study):
    study = make_study(tasks=TASKS)
    for name in ("ann", "bob", "cy", "ann"):
        study.enrol(name, "baseline")
        work(study, name)
    (line,) = (line for line in tahi.learning_curves(study.sessions()).data if line.name)
    assert (line.name, line.text) == ("baseline (n = 1 to 3)", ("n = 3", "n = 1"))
    tahi.evaluate(study, "solo", progress=False)
    figure = tahi.plot(tahi.analyse(study, "curves"))
    assert figure.layout.annotations[0].text == "baseline (n = 1 to 3)" and figure.data[0].text == line.text


def test_the_overview_says_that_it_holds_the_excluded_and_is_also_given_without_them(tmp_path):
    study = synthetic_study(evaluated=False)
    study.exclude("s0", "Did not read the tasks.")
    page = tahi.report(study, tables=tmp_path).read_text()
    assert "including 1 excluded" in page and "Includes 1 excluded" in page
    assert "baseline & 5 & 30" in (tmp_path / "simulated-overview.tex").read_text()
    assert "baseline & 4 & 24" in (tmp_path / "simulated-overview-with-exclusions.tex").read_text()


def test_the_excluded_have_no_part_in_merged_agents_or_in_what_is_shared(make_study):
    study = make_study(tasks=[TASKS[0], TASKS[1].model_copy(update={"split": "held-out"})])
    for name, wishes in {"ann": ['Never says "truly".'], "bob": [], "cy": ['Never says "truly".']}.items():
        study.enrol(name, "enforce")
        session = study.session(name)
        session.trigger()
        for wish in [*wishes, *['Never says "amazing".'] * (name == "cy")]:
            session.add_criterion(wish)
        session.finish()
    study.exclude("cy", "Left the room.")
    assert not tahi.evaluate(study, ["shared", "merging"], progress=False).failed.any()
    results = Results(study)
    own = "participant == 'ann' and criterion.str.contains('truly')"
    assert [results.verdicts("shared", each).query(own).passed.item() for each in (False, True)] == [0.5, 0]
    assert {name for cell in results.schedule.cells("merging", True) for name in cell.unit.owners} == {"ann", "bob"}
    assert set(tahi.analyse(results, "merging", exclusions=True).people) == {1}  # bob has no rubric


def test_a_withdrawal_deletes_the_reports_and_tables_wherever_they_were_written(tmp_path):
    study = synthetic_study()
    inside, outside = study.folder / "tex", tmp_path / "paper"
    tahi.report(study, tmp_path / "report.html", tables=outside)
    (outside / "main.tex").write_text("Our paper.")
    (edited := outside / "simulated-solo.tex").write_text("% Reworded.\n" + edited.read_text())
    inside.mkdir()
    (inside / "mine.tex").write_text(tahi.to_latex(tahi.analyse(study, "matrix")))
    assert "s3" in (outside / "simulated-matrix.tex").read_text() and "s3" in (inside / "mine.tex").read_text()
    receipt = study.withdraw("s3")
    assert set(outside.iterdir()) == {outside / "main.tex", edited} and not (tmp_path / "report.html").exists()
    assert not list(inside.iterdir()) and receipt.left == [edited.as_posix()]


class Refusing(scripted.Scripted):
    def generate(self, request, on_text=None, stop=None):
        if "summer" in request.messages[-1]["content"]:
            raise tahi.TahiError("The model refused.")
        return super().generate(request, on_text, stop)


def test_sessions_that_were_skipped_or_written_alone_are_counted_and_are_no_drafts(make_study):
    study = make_study({"agent.model": "python:analysis.test_report:Refusing", "design.task_order": "fixed"}, TASKS)
    for name, arm in {"ann": "baseline", "bob": "context"}.items():
        study.enrol(name, arm)
        work(study, name)
        session = study.session(name)
        with pytest.raises(tahi.TahiError, match="refused"):
            session.trigger()
        if name == "ann":
            session.skip()
        else:
            session.edit("I wrote this by myself.")
            session.add_criterion("No exclamation marks.")
            session.finish()
    exported = pd.read_csv((folder := study.export()) / "sessions.csv").query("task == 'summer'")
    assert (list(exported.skipped), list(exported.alone)) == ([True, False], [False, True])
    assert exported[["first_draft", "solo_success", "edit_distance"]].isna().all(axis=None)
    assert "by myself" not in (folder / "preferences.jsonl").read_text()
    flow = participant_flow(study)
    assert (list(flow["sessions skipped"]), list(flow["sessions written alone"])) == ([1, 0], [0, 1])
    assert not tahi.evaluate(study, ["solo", "frozen"], progress=False).failed.any()
    assert set(Results(study).verdicts("solo").task) == set(Results(study).verdicts("frozen").task) == {"spring"}
    assert "sessions skipped in baseline, 1; sessions written alone in context, 1." in body_of(study)
    assert "skipped 1 task" in methods_text(study) and "wrote alone" in methods_text(study)


class Outlining(scripted.Scripted):
    """Plans two steps, and writes better from its notes than without them."""

    def generate(self, request, on_text=None, stop=None):
        if "steps" in (request.schema or {}).get("properties", {}):
            steps = [{"description": f"Write {file}", "file": file, "criteria": []} for file in ("notes.md", "text.md")]
            return Reply(json.dumps({"steps": steps}))
        if not request.schema and "Write text.md" in request.messages[-1]["content"]:
            return Reply("Bees visit clover.")
        return super().generate(request, on_text, stop)


def test_planning_several_steps_is_not_taken_for_a_gain_from_adapting(make_study):
    study = make_study({"agent.model": "python:analysis.test_report:Outlining"}, TASKS)
    study.enrol("ann", "context")
    work(study, "ann", "Bees visit the clover.")
    assert not tahi.evaluate(study, "solo", progress=False).failed.any()
    assert tahi.analyse(study, "solo")[["reference_mean", "mean"]].to_numpy().tolist() == [[1, 1]]


def test_a_table_with_a_column_of_participants_is_clustered_by_it():
    ratings = pd.DataFrame({"participant": [*"aaabbbcccddd"], "arm": [*"xxxxxxyyyyyy"]})
    ratings["rating"] = [1, 1, 1, 3, 3, 3, 3, 3, 3, 5, 5, 5]
    assert tahi.compare(ratings).p == tahi.compare(ratings, cluster="participant").p > 0.05
