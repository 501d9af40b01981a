import json
import math
import re
import shutil
import sqlite3
import warnings
from contextlib import closing, suppress

import pytest
import scripted
from conftest import SCRIPTED
from scipy import stats

import tahi_nb as tahi
from tahi_nb.analysis.evaluation import offline, trials
from tahi_nb.analysis.evaluation.evaluate import estimate, evaluate
from tahi_nb.analysis.evaluation.rubric_sources import covered, held_out_rubric
from tahi_nb.analysis.outcomes.catalogue import ANALYSES, analyse
from tahi_nb.analysis.outcomes.methods import methods_text, participant_flow
from tahi_nb.analysis.outcomes.synthetic import synthetic_study
from tahi_nb.analysis.result_plots import plot
from tahi_nb.analysis.results import Results
from tahi_nb.core import events as ev
from tahi_nb.core.criteria import Criterion
from tahi_nb.core.study_events import Answered, Chose, Consented, Guided
from tahi_nb.inputs.settings_file import with_values
from tahi_nb.models.protocol import Reply
from tahi_nb.rubric.checker import Checker
from tahi_nb.workspace.episodes import episode_of

TASKS = [tahi.Task(id=name, instruction=f"Describe bees in {name}.") for name in ("spring", "summer")]
TASKS += [tahi.Task(id=name, instruction=f"Describe bees in {name}.", split="held-out") for name in ("towns", "woods")]
CALM = scripted.DRAFT.replace("!", ".")
# Everyone dislikes exclamation marks. Each has one more wish, which the scripted draft fails too.
PEOPLE = {
    "ann": ("learner", 'Never says "truly".', CALM.replace("truly", "really")),
    "bob": ("learner", 'Never says "amazing".', CALM.replace("amazing", "busy")),
    "cy": ("baseline", 'Never says "June".', CALM.replace("June", "summer")),
    "di": ("baseline", 'Never says "hive".', CALM.replace("hive", "nest")),
}


def record(study, name, body, arm=None):
    study._workspace.log.append(ev.Event(participant=name, arm=arm, actor="person", body=body))


def work(study, name, wish, final):
    session = study.session(name)
    session.trigger()
    session.say("No exclamation marks.")
    if wish not in [criterion.text for criterion in session.rubric]:
        session.add_criterion(wish)
    session.edit(final)
    session.finish()
    return session


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The folders of one study, before and after its evaluation."""
    top = tmp_path_factory.mktemp("evaluate")
    settings = {"arm.learner.context": "yes", "arm.learner.enforce": "yes", "study.arms": "baseline, learner"}
    study = tahi.Study.create(top / "before", TASKS, SCRIPTED | settings | {"worker.idle_seconds": 0.3})
    (study.folder / "rubric.txt").write_text("# Fixed\nNo exclamation marks.\n- Says 'clover'.\nIs witty.\n")
    for name, (arm, wish, final) in PEOPLE.items():
        study.enrol(name, arm)
        record(study, name, Guided(text=f"{wish} At most 100 words."))
        for _ in range(2):
            work(study, name, wish, final)
    after = copy(study.folder, top / "after")
    assert not evaluate(after, progress=False)["failed"].any()
    return top


def copy(folder, target):
    shutil.copytree(folder, target, ignore=shutil.ignore_patterns("study.db*", "worker.*"))
    with closing(sqlite3.connect(folder / "study.db")) as old, closing(sqlite3.connect(target / "study.db")) as new:
        old.backup(new)
    return tahi.Study(target)


@pytest.fixture
def fresh(made, tmp_path):
    return copy(made / "before", tmp_path / "study")


@pytest.fixture
def done(made, tmp_path):
    return copy(made / "after", tmp_path / "study")


@pytest.fixture(scope="module")
def results(made):
    return Results(tahi.Study(made / "after"))


def row(table, **equal):
    for column, value in equal.items():
        table = table[table[column] == value]
    (found,) = table.to_dict("records")
    return found


def change(study, old, new):
    path = study.folder / "settings.ini"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_solo_success_agrees_with_the_log_and_the_baseline_arm_gains_nothing(results):
    solo, logged = analyse(results, "solo"), results.sessions().groupby("arm")[["solo_success", "final_success"]].mean()
    learner = row(solo, arm="learner", condition="adapted")
    assert (learner["mean"], learner["oracle"]) == pytest.approx(tuple(logged.loc["learner"]))
    assert learner["gain"] > 0 and learner["unsure"] == 8  # the two that the agent planned, in four sessions
    assert row(solo, arm="learner", condition="unenforced")["gain"] == row(solo, arm="baseline")["gain"] == 0
    curve = (
        analyse(results, "curves").query("arm == 'learner'").pivot(index="number", columns="condition", values="mean")
    )
    assert curve.adapted[1] == curve.baseline[1] and curve.adapted[2] > curve.baseline[2]


def test_the_frozen_rubric_is_the_researchers_and_the_guidelines_from_before_any_draft(done):
    record(done, "ann", Guided(text="Mentions wasps."))
    frozen = analyse(done, "frozen")
    fixed = row(frozen, arm="learner", condition="adapted", measure="Researcher's rubric")
    assert [fixed[key] for key in ("reference_mean", "mean", "oracle", "gap_closed")] == [0.5, 0.75, 1, 0.5]
    assert (fixed["decided"], fixed["unsure"], fixed["relative"]) == (8, 4, 0.5)
    assert row(frozen, arm="baseline", measure="Own guidelines")["mean"] == 0.5
    with pytest.warns(UserWarning, match="held-out"):  # the newer guidelines belong in that rubric
        arms = analyse(done, "arms")
    assert row(arms, measure="Frozen: researcher's rubric")["gain"] == 0.25
    assert row(arms, measure="Frozen: researcher's rubric, before enforcement")["gain"] == 0


def test_arms_are_compared_on_their_gains_over_the_unadapted_agent(results):
    arms, passed = analyse(results, "arms"), results.verdicts("solo").groupby(["condition", "arm"]).passed.sum()
    gained = (passed["adapted"] - passed["baseline"]) / 4  # criteria a session
    found = row(arms, outcome="solo_success")
    assert (found["reference_mean"], found["mean"]) == pytest.approx((gained["baseline"], gained["learner"]))
    assert found["gain"] > 0 == row(arms, outcome="solo_success_unenforced")["gain"] and math.isnan(found["relative"])


def test_held_out_rubrics_hold_guidelines_and_what_evolved(results):
    rubric = results.verdicts("held-out").query("participant == 'ann' and task == 'towns' and condition == 'baseline'")
    assert list(rubric.criterion[rubric.origin == "person"]) == ['Never says "truly".', "At most 100 words."]
    assert [text for text in rubric.criterion[rubric.origin == "evolved"] if "exclamation" in text]
    assert not rubric.criterion.str.contains("clover|clear").any()
    held = row(analyse(results, "held-out"), condition="adapted", measure="Its guidelines alone")
    assert (held["arm"], held["reference_mean"], held["mean"], held["n"]) == ("learner", 0.5, 1, 4)


def test_rubric_sources_use_final_versions_as_a_control(results):
    sources = analyse(results, "sources").query("arm == 'learner' and condition == 'evolved'")
    own = sources.query("reference == 'human-only'").set_index("measure")[["mean", "reference_mean"]]
    # Of their guidelines the drafts fail the ban, and keep the length. The rubric has the ban, and exclamation marks.
    assert list(own.loc["First drafts failing"]) == [0.75, 0.5] and not own.loc["Final versions failing"].any()
    logged = results.study.rubrics().query("participant == 'ann' and rubric == 'human'")
    assert list(logged.text) == ['Never says "truly".', "At most 100 words."] * 2
    planned = row(sources, measure="First drafts failing", reference="LM-only")
    assert (planned["people"], planned["note"]) == (0, "No criterion was decided.")


def test_an_agent_adapted_from_messages_learns_nothing_else(results):
    passed = results.verdicts("channels").query("participant == 'cy'").groupby(["condition", "criterion"]).passed.mean()
    (calm,) = [text for text in passed["all"].index if "exclamation" in text]
    assert (passed["message", calm], passed["message", 'Never says "June".']) == (1, 0)
    assert (passed["all", calm], passed["all", 'Never says "June".'], passed["baseline", calm]) == (1, 1, 0)
    assert row(analyse(results, "channels"), reference="message only", arm="baseline")["gain"] > 0
    assert set(results.verdicts("channels").arm) == {"baseline"}


def test_hidden_channels_leave_no_trace_in_what_is_shown(results):
    state = results.schedule.agents["ann", "learner"][0]
    shown = offline.through(["message"], episode_of(state), state)
    assert (shown.episode.final, shown.episode.edits, shown.added) == (scripted.DRAFT, (), ())
    assert not shown.episode.accepted and [remark.channel for remark in shown.episode.remarks] == ["message"]
    shown = offline.through(["deliverable", "rubric"], episode_of(state), state)
    assert (shown.episode.final, shown.episode.remarks, len(shown.added)) == (PEOPLE["ann"][2], (), 1)


def test_shared_criteria_the_matrix_and_merging(results):
    cover = results.verdicts("shared").query("participant == 'ann'").groupby("criterion").passed.mean()
    assert (cover['Never says "truly".'], cover["Mentions clover."]) == (0, 1)
    assert analyse(results, "shared").query("arm == 'baseline'").of_criteria.sum() == pytest.approx(1)
    cells = analyse(results, "matrix").pivot(index="agent", columns="participant", values="mean")
    assert list(cells.columns) == ["ann", "bob"] and cells.ann["ann"] == 1 > cells.ann["bob"]
    off = (cells.ann["bob"] + cells.bob["ann"]) / 2
    assert row(analyse(results, "transfer"))["reference_mean"] == pytest.approx(off)
    merged = results.verdicts("merging").query("condition == 'merged contexts' and criterion.str.contains('Never')")
    assert set(merged.participant) == {"cy", "di"} and merged.passed.all()
    split = analyse(results, "merging").query("reference == 'baseline'").set_index("measure")
    assert split.decided.to_dict() == {"Held-out rubric": 12, "Shared criteria": 8, "Personal criteria": 4}
    assert list(split.gain[["Shared criteria", "Personal criteria"]]) == [0.5, 1]
    ann = row(analyse(results, "sharing"), participant="ann")
    assert (ann["share"], ann["personal_examples"]) == (0.75, 'Never says "truly".')


def test_effort_counts_actions_by_channel(results):
    effort = analyse(results, "effort").query("arm == 'learner'").set_index("measure")
    assert list(effort.overall[["Messages", "Rubric actions", "Plan actions", "Agent's turns"]]) == [1, 0.5, 0, 1]
    assert effort.gain["Rubric actions"] == -1 and effort.gain["Share of the words changed"] < 0


def test_actions_and_tokens_by_type_stand_against_the_arm_that_did_not_adapt(done):
    done.agent("ann").remember("Be kind.")
    actions = analyse(done, "actions").query("arm == 'learner'").set_index("measure")
    expected = {
        "message": 1,
        "file_edit": 1,
        "trigger": 1,
        "verify": 0.5,
        "context_edit": 0.25,
        "plan_edit": 0,
        "comment": 0,
    }
    assert actions.overall.to_dict() == expected and actions.gain["verify"] == -0.5
    written = row(analyse(done, "tokens"), arm="learner", measure="file_create")
    assert (written["reference"], written["reference_mean"]) == ("baseline", len(scripted.DRAFT.split()))


def test_an_evaluation_is_as_estimated_changes_no_agent_and_is_paid_for_once(fresh, prompts, capsys):
    before, cost = fresh._workspace.log.read(), estimate(fresh, ["solo", "held-out"]).set_index("part")
    assert not prompts() and not list(fresh.folder.rglob("evaluation"))
    assert list(cost.drafts) == [2, 6, 8] and cost.hosted_tokens["total"] == 0 < cost.input_tokens["total"]
    with pytest.warns(UserWarning, match="Not evaluated for solo"):
        assert analyse(fresh, "solo").empty
    evaluate(fresh, ["solo", "held-out"])
    assert capsys.readouterr().out.startswith("Estimate")
    stored = [path.name.partition("-")[0] for path in fresh.folder.glob("**/evaluation/*")]
    assert (stored.count("draft"), stored.count("grade"), stored.count("job")) == (8, cost.gradings["total"], 0)
    assert prompts() and fresh._workspace.log.read() == before
    assert not evaluate(fresh, ["solo", "held-out"], progress=False).computed.any() and not prompts()
    with pytest.raises(tahi.TahiError, match="Did you mean 'held-out'"):
        evaluate(fresh, "heldout")


def test_only_what_is_stale_or_damaged_is_done_again(done):
    change(done, "idle_seconds = 0.3", "idle_seconds = 0.2")
    assert not estimate(done).set_index("part").loc["total", ["drafts", "gradings", "updates"]].any()
    next(done.folder.glob("people/*/evaluation/grade-*.json")).write_text("{")
    assert estimate(done).gradings.iloc[-1] == 1
    change(done, "entailment = none", "entailment = auto")
    assert estimate(done).drafts.iloc[-1] == 0 < estimate(done).gradings.iloc[-1]


def test_a_failure_spares_the_rest_and_is_tried_again(fresh, monkeypatch):
    generate = scripted.Scripted.generate

    def refuse(self, request, *rest):
        if "summer" in request.messages[-1]["content"] and not request.schema:
            raise tahi.TahiError("The prompt is too long.")
        return generate(self, request, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(scripted.Scripted, "generate", refuse)
        first = row(evaluate(fresh, "solo", progress=False))
    assert (first["failed"], first["note"]) == (5, "The prompt is too long.")
    with pytest.warns(UserWarning, match="Only 24 of 28"):
        assert set(analyse(fresh, "solo").n) == {2}
    assert row(evaluate(fresh, "solo", progress=False)) == {"part": "solo", "computed": 5, "failed": 0, "note": ""}


def test_a_judge_is_never_told_the_arm_and_its_outage_is_not_kept(fresh, monkeypatch):
    from tahi_nb.rubric.judge import Judge

    def down(*_):
        raise tahi.TahiError("The server is down.")

    with monkeypatch.context() as patch:
        patch.setattr(Judge, "own_verdict", down)
        assert "server is down" in row(evaluate(fresh, "solo", progress=False))["note"]
    asked = []
    monkeypatch.setattr(Judge, "passes_probe", lambda _: True)
    monkeypatch.setattr(
        "tahi_nb.rubric.questioner.Questioner.words",
        lambda _, question, *rest, **more: (
            asked.append(question) or json.dumps({"quote": "", "reason": "r", "verdict": "pass"})
        ),
    )
    evaluate(fresh, "solo", progress=False)
    assert asked and not re.search(r"(?i)\b(learner|baseline|unadapted|adapted|oracle|ann|bob)\b", "\n".join(asked))
    assert not analyse(fresh, "solo").unsure.any()


def test_a_withdrawal_takes_everything_that_derives_from_the_person(done):
    def holding(word):
        return [path for path in done.folder.glob("**/evaluation/*.json") if word in path.read_text()] + [
            path for path in done.folder.glob("derived/*/*.json") if word in path.read_text()
        ]

    assert any("derived" in path.parts for path in holding('says \\"truly'))
    done.withdraw("ann")
    assert not holding('says \\"truly')
    assert set(analyse(done, "solo").query("arm == 'learner'").people) == {1}
    assert row(participant_flow(done), arm="learner")["withdrawn"] == 1


def test_exclusions_choices_questionnaires_and_flow(done):
    for name, picks in {"ann": ["own", "own", "unadapted"], "bob": ["own", "own", None]}.items():
        for task, pick in enumerate(picks):
            choice = Chose(task=str(task), shown=("own", "unadapted"), chosen=(pick,) if pick else ())
            record(done, name, choice, "learner")
    for name, score in zip(PEOPLE, (80, 90, 50, 70), strict=True):
        scores = {"scores": {"sus": score}, "ranges": {"sus": (0, 100)}}
        record(done, name, Answered(questionnaire="sus", occasion="end", answers={}, **scores))
    record(done, "eve", Consented(kind="decline", version="1"))
    done.enrol("flo", "baseline")
    done.exclude("di", "Left the room.")
    chosen = row(analyse(done, "choices"))
    assert (chosen["mean"], chosen["reference_mean"], chosen["ties"]) == pytest.approx((2 / 3, 1 / 6, 1))
    sus = row(analyse(done, "questionnaires"))
    assert (sus["gain"], sus["p"]) == pytest.approx((25, stats.ttest_ind([80, 90], [50, 70], equal_var=False).pvalue))
    assert row(analyse(done, "questionnaires", exclusions=True))["gain"] == 35
    assert sus["measure"] == "sus (0 to 100; at the end)" and math.isnan(sus["relative"])
    assert [row(analyse(done, "solo", each), arm="baseline")["people"] for each in (False, True)] == [2, 1]
    flow = participant_flow(done)
    assert list(row(flow, arm="baseline").values())[2:] == [3, 0, 1, 1, 0, 2, 0] and flow.declined.sum() == 1
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        page = tahi.report(done, tables=done.folder / "tex").read_text()
    body = page[page.index("<body>") :]
    sections = dict(re.findall(r'<section id="[^"-]+-([^"]+)">(.*?)</section>', body, re.DOTALL))
    assert [name for name in ANALYSES if "<summary>With exclusions" not in sections[name]] == ["growth"]
    assert "needs three sessions" in sections["growth"]
    assert "Left the room." in body
    assert "Not evaluated" not in body and not re.search(r">(nan|None|&lt;NA&gt;)<", body)
    assert "+25.00" in (done.folder / "tex" / "questionnaires.tex").read_text()


def test_every_figure_of_personas_says_so(results):
    for name in set(ANALYSES) - {"choices", "questionnaires", "growth"}:
        table = analyse(results, name)
        assert "Simulated" not in plot(table).layout.title.subtitle.text
        figure = plot(table.assign(simulated=True))
        assert figure.data and figure.layout.title.subtitle.text.startswith("Simulated participants")


def test_the_report_of_an_unevaluated_unbalanced_study_sandboxes_pages(make_study):
    study = make_study({"study.domain": "python:analysis.test_own_domain:SIGNS"}, TASKS)  # shown as pages
    study.freeze()
    study.enrol("ann", "context")
    work(study, "ann", "Is blue.", '<html><body onload="alert(1)"><svg></svg></body></html>')
    study.session("bob").trigger()
    (study.folder / "rubric.txt").write_text("Mentions clover.")
    page = tahi.report(study).read_text()
    assert "Not evaluated for solo" in page and "There are not two arms" in page
    assert '<body onload="alert' not in page and re.search(r'<iframe [^>]*sandbox="" srcdoc="[^">]*alert\(1\)', page)
    assert "rubric.txt" in page[page.index('<section id="deviations">') :]
    text = methods_text(study)
    assert text.startswith("Of 2 enrolled, 1 person finished 1 session on 1 task")
    assert "The agent was scripted" in text and "was 0." in text and "put 1 of them in an arm by name" in text


def test_within_subjects_people_are_compared_with_themselves_on_the_unadapted_plan(make_study):
    study = make_study(
        {"design.assignment": "within", "study.arms": "baseline, enforce", "design.primary_outcome": "held_out"}, TASKS
    )
    study.freeze()
    for name in ("ann", "bob"):
        for _ in range(2):
            work(study, name, *PEOPLE[name][1:])
    assert not evaluate(study, ["solo", "frozen", "held-out"], progress=False).failed.any()
    assert set(analyse(study, "frozen").measure) == {"Unadapted plan's criteria"}
    held = row(analyse(study, "arms"), outcome="held_out")
    assert (held["design"], held["people"], held["condition"]) == ("within", 2, "enforce") and held["gain"] > 0
    assert (held["kind"], held["p_holm"]) == ("primary outcome", held["p"])


def test_a_model_condenses_and_compares_what_no_check_can():
    class Model(scripted.Scripted):
        def generate(self, request):
            return Reply(
                json.dumps({"answers": [True] if "numbered" in request.messages[0]["content"] else ["Is warm."]})
            )

    warm, kind, short = (Criterion(text=text) for text in ("Sounds warm.", "Has a kind tone.", "At most 9 words."))
    assert [c.text for c in held_out_rubric("", [warm, short, kind], Checker(), Model())] == [
        "At most 9 words.",
        "Is warm.",
    ]
    assert (covered([warm], [kind], Checker()), covered([warm], [kind], Checker(), Model())) == ([False], [True])


def test_adapters_are_trained_again_pooled_and_averaged(make_study, tmp_path, monkeypatch):
    import torch
    from safetensors.torch import load_file
    from tiny import make_tiny_model

    tiny = {"agent.model": make_tiny_model(tmp_path / "tiny"), "agent.max_new_tokens": 8, "evaluate.held_out": 1}
    tiny |= {"weights.guard_tasks": 0, "weights.negatives": 0, "weights.epochs": 1, "weights.rank": 2}
    monkeypatch.setattr("tahi_nb.worker.running_job.JobModels.inducer", None)
    monkeypatch.setattr("tahi_nb.rubric.judge.Judge.passes_probe", lambda _: False)
    study = make_study(tiny, TASKS)
    for name in ("ann", "bob", "ann"):
        study.enrol(name, "weight")
        work(study, name, *PEOPLE[name][1:])
    live = {path: path.read_bytes() for path in study.folder.glob("adapters/*/*/*")}
    update, calls = offline.WeightAdaptation.update, []

    def once_broken(self, lesson):
        calls.append((len(lesson.history), lesson.like.adapter is not None))
        if len(calls) == 2:
            raise tahi.TahiError("Out of memory.")
        return update(self, lesson)

    monkeypatch.setattr(offline.WeightAdaptation, "update", once_broken)
    assert row(evaluate(study, "merging", progress=False))["note"] == "Out of memory."
    assert not evaluate(study, "merging", progress=False).failed.any()
    assert calls == [(2, False), (3, True), (3, True)]
    assert set(analyse(study, "merging").condition) == {"pooled training", "averaged adapters"}
    assert live == {path: path.read_bytes() for path in study.folder.glob("adapters/*/*/*")}
    assert len(list(study.folder.glob("derived/*/adapt-*/*/adapter_config.json"))) == 1

    def change_of(folder):
        config, weights = (
            json.loads((folder / "adapter_config.json").read_text()),
            load_file(folder / "adapter_model.safetensors"),
        )
        name = min(weights)
        return weights[name.replace("lora_A", "lora_B")] @ weights[name] * config["lora_alpha"] / config["r"]

    (averaged,) = study.folder.glob("derived/*/merge-*/")
    mean = sum(change_of(study.agent(name).adapter) for name in ("ann", "bob")) / 2
    assert mean.abs().max() > 1e-4 and torch.allclose(change_of(averaged), mean, atol=1e-7)
    assert analyse(study, "merging").note.str.contains("an arm that adapted").all()

    for name in ("cy", "di"):  # with an arm that did not adapt, all three ways learn from that
        study.enrol(name, "baseline")
        work(study, name, *PEOPLE[name][1:])
    (study.folder / "settings.ini").write_text(
        with_values((study.folder / "settings.ini").read_text(), {"study.arms": "baseline, weight"})
    )
    assert not evaluate(study, "merging", progress=False).failed.any()
    merging = analyse(study, "merging")
    assert set(merging.arm) == {"baseline"} and merging.condition.nunique() == 3
    assert len(list(study.folder.glob("derived/*/merge-*/adapter_config.json"))) == 2


def test_a_withdrawal_during_a_job_leaves_nothing_of_it(fresh, monkeypatch):
    merge = trials._merge

    def withdrawing(run, spec, folder):
        made = merge(run, spec, folder)
        tahi.Study(fresh.folder).withdraw("di")
        folder.mkdir(parents=True)  # as saving an adapter does
        return made

    monkeypatch.setattr(trials, "_merge", withdrawing)
    with suppress(tahi.TahiError):
        evaluate(fresh, "merging", progress=False)
    assert not list(fresh.folder.glob("derived/*"))
    assert row(evaluate(fresh, "merging", progress=False))["note"].startswith("It needs two people")


class Tooled(scripted.Scripted):
    """Writes its deliverable with a tool, and nothing at all for the woods."""

    tools = True

    def generate(self, request, on_text=None, stop=None):
        if not request.tools:
            return super().generate(request, on_text, stop)
        chat = "\n".join(message["content"] for message in request.messages)
        if "woods" not in chat and any(message["role"] == "tool" for message in request.messages):
            return Reply("Done.")
        steps = [{"description": "Write it", "file": "text.md", "criteria": []}]
        calls = [("plan", {"steps": steps}), ("write", {"file": "text.md", "text": "Made with a tool."})]
        calls = calls[:1] if "woods" in chat else calls
        return Reply("", calls=[{"id": name, "name": name, "arguments": given} for name, given in calls])


def test_an_agent_with_tools_drafts_with_them_and_no_draft_is_a_failure(make_study):
    study = make_study({"agent.model": "python:analysis.test_evaluate:Tooled", "tools.max_calls": 4}, TASKS)
    study.enrol("ann", "baseline")
    record(study, "ann", Guided(text='Says "tool". No questions.'))
    work(study, "ann", "At most 9 words.", "Made by hand.")
    assert not evaluate(study, "held-out", progress=False).failed.any()
    passed = Results(study).verdicts("held-out").query("origin == 'person'").groupby("task").passed.mean()
    assert passed.to_dict() == {"towns": 1, "woods": 0}


class Charting(scripted.Scripted):
    """Takes the least value of every field, which is a plain chart."""

    small = True

    def generate(self, request, on_text=None, stop=None):
        return Reply(json.dumps(scripted.simplest(request.schema))) if request.schema else Reply("")


def test_charts_are_drawn_and_graded_as_charts(make_study):
    tasks = tahi.read_tasks("charts")
    tasks = [next(task for task in tasks if task.split == split) for split in ("study", "held-out")]
    study = make_study({"agent.model": "python:analysis.test_evaluate:Charting"}, tasks)
    tahi.simulate(study, "presenter", ["enforce"], sessions=1)
    assert not evaluate(study, ["solo", "held-out", "channels"], progress=False).failed.any()
    solo, held = row(analyse(study, "solo"), condition="adapted"), analyse(study, "held-out")
    assert solo["reference_mean"] == solo["mean"] == study.sessions().solo_success[0] < solo["oracle"]
    assert row(held, condition="adapted", measure="Held-out rubric")["gain"] > 0


def test_imported_sessions_stand_apart_and_are_in_no_comparison_of_arms(done, tmp_path):
    from study.test_cowork import context, saved

    before = analyse(done, "arms")
    assert before.note.str.contains("by name, not at random: 4").all()
    done.import_cowork(saved(tmp_path, context()), "eve", "learner")
    assert not evaluate(done, ["solo", "frozen", "held-out"], progress=False).failed.any()
    results = Results(done)
    assert analyse(results, "arms").equals(before) and "eve" not in set(tahi.session_features(done).participant)
    solo = analyse(results, "solo").query("condition == 'adapted'")
    assert dict(zip(solo.arm, solo.people, strict=True)) == {"baseline": 2, "learner": 2, "learner (imported)": 1}
    assert set(analyse(results, "held-out").query("measure == 'Held-out rubric'").people) == {3}  # by our agent
    assert "Input tokens" not in set(analyse(results, "effort").query("arm == 'learner (imported)'").measure)
    assert "learner (imported) (n = 1)" in [line.name for line in tahi.learning_curves(done.sessions()).data]
    text = methods_text(results)
    assert "4 people finished 8 sessions" in text and "1 imported session" in text and "agent was scripted," in text


def test_a_held_out_task_that_an_agent_learnt_from_is_not_held_out(fresh, tmp_path):
    from study.test_cowork import TASK, context, saved

    export = json.loads(json.dumps(context()).replace(TASK, TASKS[2].instruction))
    fresh.import_cowork(saved(tmp_path, export), "eve", "learner", learn=False)
    assert [task.id for task in Results(fresh).schedule.held_out] == ["woods"]


def test_blind_choices_lead_the_report_when_they_are_the_primary_outcome(make_study):
    study = make_study({"design.primary_outcome": "choices"}, TASKS)
    study.enrol("ann", "context")
    study.freeze()
    work(study, "ann", *PEOPLE["ann"][1:])
    record(study, "ann", Chose(task="towns", shown=("own", "unadapted"), chosen=("own",)), "context")
    page = tahi.report(study, tables=study.folder / "tex").read_text()
    assert re.search("<h3>(.*?)</h3>", page[page.index("<body>") :])[1] == "Blind choices: primary outcome"
    assert "registered after 1 had enrolled" in page and "put in their arm by name: 1" in page
    assert "{Blind choices: primary outcome.}" in (study.folder / "tex" / "choices-primary-outcome.tex").read_text()


class Named(scripted.Scripted):
    """Goes by the name that the settings give it, as a real model does."""

    name = "python:analysis.test_evaluate:Named"


def test_a_judge_that_failed_its_probe_is_not_in_the_estimate(make_study):
    study = make_study({"agent.model": Named.name}, TASKS)
    study.enrol("ann", "context")
    work(study, "ann", "Is witty.", CALM)
    cost = row(estimate(study), part="total")
    assert cost["calls"] == cost["drafts"] + 1 > 1  # and the unadapted plan, for the frozen rubric
    path = study.folder / "settings.ini"
    path.write_text(re.sub(r"(?s)(\[verifier\].*?\nmodel =)[^\n]*", r"\1 stronger", path.read_text(), count=1))
    assert row(estimate(study), part="total")["calls"] > cost["calls"]


@pytest.fixture(scope="module")
def synthetic():
    return Results(synthetic_study())


def test_the_analyses_find_what_the_synthetic_study_holds(synthetic):
    study = synthetic.study
    for arm, gain in (("baseline", 0), ("context", 0.3)):
        found = row(analyse(synthetic, "solo"), arm=arm)
        assert found["low"] < gain < found["high"] and (found["p"] < 0.05) == bool(gain) and found["simulated"]
    assert tahi.plot(tahi.compare_arms(study)).layout.title.text == "Effect on ratings"
    mixed = study.sessions().assign(simulated=lambda rows: rows.participant != "s1")
    names = {line.name for line in tahi.learning_curves(mixed).data}
    assert {"context (n = 1)", "context (simulated) (n = 4)"} < names


def test_a_scale_asked_in_one_arm_is_drawn_on_its_range_or_said_to_be_missing(done):
    for score, (name, (arm, *_)) in enumerate(PEOPLE.items(), 2):
        for scale, occasion in [("trust", "start"), ("ownership", "end")][: 1 + (arm == "learner")]:
            given = {"scores": {scale: score}, "ranges": {scale: (1, 7)}}
            record(done, name, Answered(questionnaire=scale, occasion=occasion, answers={}, **given))
    table = analyse(done, "questionnaires")
    assert "no effect of the arm" in table.note[0] and table.overall[1] == 2.5
    assert plot(table).layout.title.subtitle.text.endswith("no two arms to compare: 1")
    assert plot(table[1:]).layout.yaxis.range == pytest.approx((0.76, 7.24))


@pytest.mark.parametrize(("name", "low"), [("arms", "low"), ("solo", "low"), ("effort", "overall_low")])
def test_a_figure_says_when_a_point_has_no_interval(synthetic, name, low):
    table = analyse(synthetic, name).dropna(subset=low)
    assert "no interval" not in plot(table).layout.title.subtitle.text
    table.loc[table.index[0], low] = float("nan")
    assert "A point with no bar has no interval" in plot(table).layout.title.subtitle.text
