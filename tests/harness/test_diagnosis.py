"""Constructed studies, each with a planted cause. The agent's model is a function of this module."""

import json
import os
import re

import numpy as np
import pytest
import scripted
import typer
from conftest import SCRIPTED
from scipy import stats
from typer.testing import CliRunner

import tahi_nb as tahi
from tahi_nb.cli.diagnose_command import diagnose as command
from tahi_nb.core import events as ev
from tahi_nb.core.errors import TahiError
from tahi_nb.core.history import past_episode
from tahi_nb.core.study_events import Guided
from tahi_nb.domains.registry import load_domain
from tahi_nb.harness.diagnosis.causes import Rate, drafts_needed, split_errors, tasks_needed
from tahi_nb.harness.diagnosis.conditions import evidence_lines
from tahi_nb.harness.diagnosis.diagnose import diagnose, estimate_diagnosis
from tahi_nb.harness.diagnosis.diagnosis_views import diagnosis_text, plot_diagnosis
from tahi_nb.models.protocol import Reply

WISH = "No exclamation marks."
RULE = re.compile(r"exclamation", re.IGNORECASE)
TASKS = [tahi.Task(id=f"t{n}", instruction=f"Describe the bees of valley {n}.") for n in range(15)]


def about(valley, mark):
    return f"Bees work hard in valley {valley} all day{mark} They visit clover in June and fly home at dusk."


class Writer(scripted.Scripted):
    """Exclaims, unless it `heeds` a system message that forbids it, or has `needs` examples that all do not."""

    def __init__(self, heeds, needs):
        self.heeds, self.needs = heeds, needs

    def generate(self, request, on_text=None, stop=None):
        reply = super().generate(request)
        valley = re.search(r"valley (\d+)", request.messages[-1]["content"])
        if request.schema or not valley:
            return reply
        shown = [message["content"] for message in request.messages if message["role"] == "assistant"]
        if len(shown) > 2 and os.environ.get("SHORT_WINDOW"):
            raise TahiError("The prompt is longer than the window.")
        told = self.heeds and RULE.search(request.messages[0]["content"])
        calm = told or (len(shown) >= self.needs and "!" not in "".join(shown))
        return Reply(about(valley[1], "." if calm else "!"), "done", 20, 15, 0.01)


def deaf():
    return Writer(heeds=False, needs=99)


def apt():
    return Writer(heeds=True, needs=3)


def quick():
    return Writer(heeds=False, needs=3)


class Patchy(Writer):
    """Does as it is told, but for three valleys."""

    def generate(self, request, on_text=None, stop=None):
        valley = re.search(r"valley (5|6|7)\b", request.messages[-1]["content"])
        return Reply(about(valley[1], "!")) if valley and not request.schema else super().generate(request)


def patchy():
    return Patchy(heeds=True, needs=99)


def begin(folder, model, settings=None, tasks=TASKS, **enrolment):
    settings = {"agent.model": f"python:harness.test_diagnosis:{model}", "worker.idle_seconds": 0.3} | (settings or {})
    settings["context.examples"] = 2  # fewer than a writer needs, so that only the evidence shows enough
    study = tahi.Study.create(folder / "study", tasks, SCRIPTED | settings)
    study.enrol("ann", "context", **enrolment)
    return study


def work(study, fix=True, write=None, fail=None):
    session = study.session("ann")
    session.trigger()
    if write:
        item = session.add_criterion(write)
        if fail:
            session.verify(item.id, passed=False)
    if fix:
        session.edit(session.draft.replace("!", "."))
    session.finish()


def guide(study, text):
    study._workspace.log.append(ev.Event(participant="ann", actor="person", body=Guided(text=text)))


def finding(study, **options):
    table = diagnose(study, progress=False, **options)
    rows = table[table["criterion"].str.contains(RULE)]
    assert rows["criterion"].nunique() == 1
    return rows.iloc[0], dict(zip(rows["condition"], rows["violations"], strict=True))


@pytest.fixture(scope="module")
def unheeded(tmp_path_factory):
    """The person corrects every draft, and the model cannot do as it is told."""
    study = begin(tmp_path_factory.mktemp("deaf"), "deaf")
    for _ in range(3):
        work(study, write=WISH)
    return study


def test_a_model_that_cannot_follow_is_approximation(unheeded):
    before = unheeded.events()
    row, failed = finding(unheeded)
    assert row["cause"] == "approximation"
    assert failed == {"first drafts": 3, "unadapted": 12, "stated": 12, "evidence": 12, "learnt": 12, "enforced": 0}
    assert (row["approximation"], row["generalisation"], row["optimisation"]) == (1, 0, 0)
    assert row["remedy"] == "Enforce it: put `enforce = yes` in the arm. Then 0 of 12 drafts fail."
    assert (row["low"], row["high"]) == pytest.approx(stats.binomtest(3, 3).proportion_ci(method="wilson"))
    assert list(unheeded.events()["seq"]) == list(before["seq"])


def test_a_wish_seldom_corrected_is_generalisation_and_more_sessions_mend_it(tmp_path):
    study = begin(tmp_path, "apt")
    guide(study, WISH)
    for fix in (False, False, False):
        work(study, fix)
    row, failed = finding(study)
    assert (row["cause"], row["source"], row["established"]) == ("generalisation", "guidelines", False)
    assert (failed["stated"], failed["evidence"], failed["learnt"]) == (0, 12, 12)
    assert row["remedy"].startswith("Gather more sessions")
    for _ in range(4):
        work(study)
    assert diagnose(study, criteria=WISH, progress=False).empty


def test_an_update_that_loses_the_lesson_is_optimisation_and_changing_it_mends_it(tmp_path):
    study = begin(tmp_path, "apt", {"context.budget": 1})
    for _ in range(3):
        work(study)
    row, failed = finding(study)
    assert (row["cause"], row["source"], row["established"]) == ("optimisation", "rubric", True)
    assert (failed["stated"], failed["evidence"], failed["learnt"]) == (0, 0, 12)
    assert row["remedy"].startswith("Change the update.")
    assert "does not fit context.budget" in row["remedy"]
    path = study.folder / "settings.ini"
    path.write_text(re.sub(r"(?m)^budget = 1$", "budget = 300", path.read_text()))
    row, failed = finding(study)
    assert (row["cause"], failed["learnt"]) == ("none", 0)


def test_three_tasks_name_no_cause_and_say_what_would(unheeded):
    row, failed = finding(unheeded, tasks=3)
    assert (row["cause"], failed["stated"], failed["learnt"]) == ("unclear", 3, 3)
    needed = int(re.match(r"About (\d+) tasks would settle it", row["remedy"])[1])
    assert finding(unheeded, tasks=needed)[0]["cause"] == "approximation"


def test_an_agent_that_mostly_keeps_to_it_is_not_said_to_be_unable(tmp_path):
    study = begin(tmp_path, "patchy")
    work(study, fix=False)
    work(study, write=WISH)
    row, failed = finding(study)
    assert (failed["stated"], failed["evidence"], failed["learnt"]) == (3, 3, 3)
    assert row["cause"] == "unclear"
    assert "more or less than 25%" in row["why"]


@pytest.mark.parametrize("seen", [Rate(0, 3), Rate(1, 12), Rate(5, 12)])
def test_the_drafts_that_are_asked_for_would_settle_how_often_it_fails(seen):
    more = Rate(round(seen.share * (needed := drafts_needed(seen))), needed)
    assert not (seen.rarely or seen.often)
    assert (more.rarely, more.often) == (seen.share < 0.25, seen.share > 0.25)


def test_a_criterion_is_stated_in_the_words_that_are_given(unheeded, prompts):
    row, _ = finding(unheeded, criteria="Never use exclamation marks.", tasks=1)
    assert (row["criterion"], row["source"], row["established"]) == ("Never use exclamation marks.", "rubric", True)
    assert any("Never use exclamation marks." in chat for chat in prompts())


def test_what_examples_teach_is_not_approximation_and_a_failed_draft_is_not_a_violation(tmp_path, monkeypatch):
    study = begin(tmp_path, "quick")
    for _ in range(3):
        work(study)
    monkeypatch.setenv("SHORT_WINDOW", "1")
    table = diagnose(study, progress=False).set_index("condition")
    assert list(table.loc["evidence", ["cause", "violations", "applicable", "missing"]]) == ["unclear", 0, 0, 12]
    assert "longer than the window" in table.loc["evidence", "why"]
    assert "longer than the window" in str(run(study).exception)
    monkeypatch.delenv("SHORT_WINDOW")
    assert estimate_diagnosis(study)["drafts"].item() == 12
    row, failed = finding(study)
    assert (row["cause"], failed["stated"], failed["evidence"]) == ("optimisation", 12, 0)


def test_each_condition_is_told_only_its_own_and_never_the_answer(tmp_path, prompts):
    study = begin(tmp_path, "deaf", tasks=TASKS[:3], pilot=True)
    work(study, write=WISH)
    session = study.session("ann")
    session.trigger()
    session.say("Lovely, thank you.")
    session.finish()
    work(study)
    prompts()
    finding(study)
    chats = [chat for chat in prompts() if "valley" in chat]
    for chat in chats:
        valley = re.findall(r"bees of valley (\d+)", chat)[-1]
        assert f"hard in valley {valley}" not in chat
    on_last = [chat for chat in chats if chat.endswith("valley 2.")]
    bare = [chat for chat in on_last if "hard in" not in chat]
    assert sorted(chat.count(WISH) for chat in bare) == [0, 1]
    (evidence,) = [chat for chat in on_last if "On task 1" in chat]
    for part in ("they edited the draft", f"in the rubric: {WISH}", "they said: Lovely", about(0, "."), about(1, "!")):
        assert part in evidence
    finding(study)
    assert not prompts()

    def traces():
        files = [path for path in study.folder.rglob("*.json") if path.is_file()]
        return [path for path in files if RULE.search(path.read_text()) or "Lovely" in path.read_text()]

    assert traces()
    study.withdraw("ann")
    assert not traces()


def test_the_record_quotes_a_small_edit_and_leaves_a_rewrite_to_its_example():
    draft = "Where Blooms Meet Beauty: Your Garden of Joy"
    past = [
        past_episode(name, "A slogan.", draft, new) for name, new in (("a", draft.lower()), ("b", f"{draft} #Shop"))
    ]
    (line,) = evidence_lines(past, load_domain("text"))
    assert line.startswith("On task 2") and "#Shop" in line


def test_a_criterion_that_no_grader_decides_is_said_to_be_so(tmp_path):
    study = begin(tmp_path, "apt")
    guide(study, "Is charming.")
    for _ in range(2):
        work(study, fix=False, write="Is witty.", fail=True)
    table = diagnose(study, progress=False).set_index("criterion")
    assert table["cause"].to_dict() == {"Is witty.": "ungradable", "Is charming.": "ungradable"}
    assert table[["violations", "applicable", "unsure"]].to_numpy().tolist() == [[2, 2, 0], [0, 0, 2]]
    assert np.isnan(table.loc["Is charming.", "rate"])
    assert "none decided, 2 unsure" in diagnosis_text(table.reset_index())


def test_a_grader_that_the_person_overrules_is_not_believed(tmp_path):
    study = begin(tmp_path, "apt")
    for _ in range(2):
        work(study, fix=False, write="At most 90 words.", fail=True)
    (row,) = diagnose(study, progress=False).to_dict("records")
    assert (row["cause"], row["why"]) == ("ungradable", "The person overruled the grader on 2 of 2 first drafts.")


def run(study, *arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, [str(study.folder), *arguments])


def test_the_command_prints_text_or_rows_and_draws(unheeded, tmp_path):
    text = run(unheeded, "--criterion", WISH, "--figure", str(tmp_path / "why.html")).stdout
    assert re.search(r"enforced +0% \(0% to 24%\) +0 of 12", text)
    assert "Cause: approximation." in text
    assert "approximation" in (tmp_path / "why.html").read_text(encoding="utf-8")
    rows = json.loads(run(unheeded, "--json", "--criterion", WISH).stdout)
    assert [row["rate"] for row in rows] == [1, 1, 1, 1, 1, 0]
    assert "No agent keeps failing" in run(unheeded, "--criterion", "At most 90 words.").stdout


def test_simulated_participants_are_labelled_and_text_stays_text(tmp_path):
    study = begin(tmp_path, "deaf", persona="terse")
    for _ in range(2):
        work(study, fix=False)
    table = diagnose(study, criteria='Says "<b>wasps</b>".', tasks=1, progress=False)
    assert "ann (context, simulated)" in diagnosis_text(table)
    layout = plot_diagnosis(table).layout
    assert layout.title.subtitle.text.startswith("Simulated participants")
    assert "&lt;b&gt;wasps" in layout.annotations[0].text


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"participants": "anne"}, "no participant 'anne'"),
        ({"tasks": 0}, "`tasks` is 0"),
        ({"criteria": [" "]}, "empty"),
    ],
)
def test_bad_input_is_refused(unheeded, options, said):
    with pytest.raises(TahiError, match=said):
        diagnose(unheeded, **options)


def test_one_session_is_too_few(tmp_path):
    work(study := begin(tmp_path, "deaf"))
    with pytest.raises(TahiError, match="no two solo first drafts"):
        diagnose(study)


def test_the_errors_add_up_to_the_failures_as_learnt():
    failed = [(True, True, True)] * 2 + [(False, True, True)] * 3 + [(False, False, True)] * 4 + [(False, False, False)]
    assert [size for size, *_ in split_errors(failed).sizes.values()] == [0.2, 0.3, 0.4]
    assert [size for size, *_ in split_errors(failed, established=True).sizes.values()] == [0.2, 0, 0.7]
    assert [size for size, *_ in split_errors([(True, True, False)] * 12).sizes.values()] == [0, 0, 0]
    assert tasks_needed([(True, True, True), (False, False, True)] * 6) is None


PURE = [(True, True, True), (False, True, True), (False, False, True)]


@pytest.mark.parametrize(("one", "other", "established"), [(0, 1, False), (1, 2, False), (0, 2, False), (0, 2, True)])
def test_two_errors_of_one_size_are_told_apart_in_under_one_study_of_twenty(one, other, established):
    named = [n for n in range(13) if split_errors([PURE[one]] * n + [PURE[other]] * (12 - n), established).dominant]
    assert {0, 1, 11, 12} <= set(named)
    assert stats.binom.pmf(named, 12, 0.5).sum() < 0.05
