"""The judge's odds, its thresholds, its reasons, and its reading of criteria. The models are scripted."""

import json
import re

import pytest
from scripted import Scripted

import tahi_nb as tahi
from tahi_nb.core.criteria import Criterion, Evidence
from tahi_nb.core.history import past_episode
from tahi_nb.models.protocol import Reply
from tahi_nb.models.recording import Recorded
from tahi_nb.rubric.checker import Checker
from tahi_nb.rubric.grading import Graders
from tahi_nb.rubric.judge import PROBE, Judge
from tahi_nb.rubric.labels import Labelled, Labels, edit_labels
from tahi_nb.rubric.thresholds import fit_thresholds

TASK = tahi.Task(id="t", instruction="Sum up.", source="The long source.")


class Weigher(Scripted):
    """Gives a text the log-odds that it names ("odds 3"), else 7; restates any sentence as `restated`."""

    name, logprobs = "weigher", True

    def __init__(self, restated="Content.", able=True, slow=False):
        self.restated, self.able, self.slow, self.asked = restated, able, slow, []

    def generate(self, request, on_text=None, stop=None):
        self.asked.append(question := request.messages[0]["content"])
        if question.endswith("Missed:"):
            return Reply("Nothing")
        if request.choices:
            named = re.search(r"odds (-?\d+)", question)
            odds = 5.0 if "<text>" not in question else float(named[1]) if named else 7.0
            odds = next((5 + 4 * met * self.able for _, text, met in PROBE if text in question), odds)
            return Reply("Yes", logprobs={"Yes": min(odds, 0), "No": min(-odds, 0)})
        if "<text>" in question:
            return Reply(f"Because of the bees ({request.messages[1]['content']}).")
        return Reply(self.restated) if "standard wording" in question else super().generate(request, on_text, stop)


def passed(odds, *labels):
    known = Labels([Labelled(f"Another with odds {one}", "", met) for one, met in labels])
    return Graders(Weigher()).grade(f"odds {odds}", Criterion(text="Is warm."), TASK, Checker(), known).passed


def test_the_text_comes_first_and_no_pair_is_judged_twice():
    model, store = Weigher(), {}
    judge = Judge(Recorded("weigher", store, lambda: model))
    assert judge.odds("odds -3", ["Is warm.", "Is clear.", "Is warm."]) == [-3] * 3
    assert judge.odds("odds -3", ["Is clear."]) == Judge(Recorded("weigher", store)).odds("odds -3", ["Is clear."])
    warm, clear = model.asked
    assert "odds -3" in warm.partition("Is warm.")[0] == clear.partition("Is clear.")[0]


def test_without_labels_only_long_odds_decide():
    assert [passed(odds) for odds in (-6, -1, 0, 1, 6)] == [False, None, None, None, True]


def test_labels_move_a_lenient_judges_line_and_leave_the_middle_unsure():
    labels = [(odds, odds > 6) for odds in (3, 4, 4, 5, 9, 10, 10, 11)]
    assert [passed(odds, *labels) for odds in (4, 7, 10)] == [False, None, True]


def test_labels_that_the_odds_do_not_separate_leave_everything_unsure():
    labels = [(odds, met) for odds in (-7, 0, 7) for met in (True, False)]
    assert [passed(odds, *labels) for odds in (-7, 7)] == [None, None]


def test_a_judge_that_is_wrong_at_long_odds_stops_deciding_there():
    assert fit_thresholds(missed=[6, 7]).decide(6) is not True


def test_a_text_is_not_judged_by_its_own_label():
    own = Labels([Labelled("odds 1", "", True)] * 9)
    assert Graders(Weigher()).grade("odds 1", Criterion(text="Is warm."), TASK, Checker(), own).passed is None


def test_the_edits_behind_a_learnt_criterion_set_its_threshold():
    history = [past_episode(f"s{n}", "Sum up.", f"Draft {n}, odds 6", f"Theirs {n}, odds 12") for n in range(5)]
    evidence = tuple(Evidence(session=one.session, channel="deliverable", quote="") for one in history[1:])
    habit = Criterion(text="Is warm.", origin="evolved", induced=True, evidence=evidence)
    labels = Labels(edit_labels(habit, history))
    verdicts = [Graders(Weigher()).grade(text, habit, TASK, Checker(), labels) for text in ("odds 6", "odds 12")]
    assert (len(labels.texts), [one.passed for one in verdicts]) == (8, [False, True])


def test_odds_that_do_not_rank_the_probe_are_not_trusted():
    assert tahi.grade("odds 9", "Is warm.", judge=Weigher(able=False)).passed is None


def test_under_the_paper_preset_even_odds_decide_and_nothing_is_unsure():
    graders = Graders(model := Weigher(able=False), paper=True)
    verdicts = [graders.grade(f"odds {odds}", Criterion(text="Under 1 word."), TASK, Checker()) for odds in (-1, 0, 1)]
    assert ([one.passed for one in verdicts], len(model.asked)) == ([False, False, True], 3)


@pytest.mark.parametrize(("text", "origin", "asked"), [("Is warm.", "plan", False), ("Is warm.", "person", True)])
def test_a_slow_judge_restates_the_persons_criteria_and_not_the_plans(text, origin, asked):
    tahi.grade("Bees.", Criterion(text=text, origin=origin), TASK, judge=(model := Weigher(slow=True)))
    assert (TASK.source in model.asked[-1], any("standard wording" in one for one in model.asked)) == (True, asked)


def test_a_sentence_is_read_once_and_its_reading_is_shown():
    model = Weigher("Uses at most 2 words.")
    verdicts = [tahi.grade(text, "Höchstens 2 Wörter", judge=model) for text in ("Ja gern", "Ja, sehr gern")]
    assert [(one.passed, one.grader) for one in verdicts] == [(True, "check"), (False, "check")]
    assert "Uses at most 2 words." in verdicts[0].reason
    assert sum("standard wording" in one for one in model.asked) == 1


def test_a_persons_correction_is_not_read_again():
    criterion = Criterion(text="Höchstens 2 Wörter", reading="Höchstens 2 Wörter, ungefähr")
    assert tahi.grade("odds 9", criterion, judge=Weigher("Uses at most 2 words.")).grader == "judge"


def verdict_in_new_session(study, participant, arm, mark=None):
    session = study.session(participant)
    assert session.state.arm == arm
    session.trigger()
    session.edit(f"Text {session.id}, odds 6.")
    session.add_criterion("Sounds warm.")
    item = next(item for item in session.rubric if item.text == "Sounds warm.")
    if mark is not None:
        session.verify(item.id, mark)
    return session, item


@pytest.fixture
def judged_study(make_study):
    settings = {"verifier.model": f"python:{__name__}:Weigher", "study.arms": "baseline, context"}
    return make_study(settings | {"design.assignment": "within", "design.arm_order": "fixed"})


def test_marks_set_thresholds_for_that_participant_and_arm_alone(judged_study):
    session, first = verdict_in_new_session(judged_study, "p01", "baseline", mark=False)
    session.finish()
    later = [("p01", "baseline"), ("p01", "baseline"), ("p01", "context"), ("p02", "baseline")]
    verdicts = []
    for who in later:
        session, item = verdict_in_new_session(judged_study, *who)
        verdicts.append(item.passed)
        session.finish()
    assert (first.passed, verdicts) == (True, [None, None, True, True])


def test_a_reason_is_written_on_request_and_logged(judged_study):
    session, before = verdict_in_new_session(judged_study, "p01", "baseline")
    session.explain(before.id)
    after = next(item for item in session.rubric if item.id == before.id)
    assert (before.terse, after.terse, after.passed, after.reason) == (True, False, True, "Because of the bees (Yes).")
    assert "Because of the bees" in json.dumps([event.body.model_dump() for event in session.state.events])
