"""A model's reading of edits stands only if other sessions bear it out. The texts are model-written."""

import json
import random
import re

import pandas as pd
import pytest
from scripted import Scripted

from tahi_nb.adapt.briefing import outlined_habits
from tahi_nb.core.context import Context, Habit, HabitOdds, MemoryLine
from tahi_nb.core.history import Edit, Episode, Remark, past_episode
from tahi_nb.core.resources import data_path
from tahi_nb.models.protocol import Reply
from tahi_nb.rubric.checker import Checker
from tahi_nb.rubric.evolution.habit_evidence import borne_out
from tahi_nb.rubric.evolution.habit_proposals import first_clause, words_of
from tahi_nb.rubric.evolution.induction import find_habits, retest_habits
from tahi_nb.rubric.evolution.revision import evolve
from tahi_nb.rubric.judge import PROBE, Judge
from tahi_nb.rubric.moves import Move

SEEN, JUNK = "the limitation of the study", "that the boiler was not insulated"
HABIT, PRECISE = (f"The last sentence should state {what}." for what in (SEEN, "the number of cases seen"))
SUBJECTS = ["boiler", "orchard", "ferry", "library", "clinic", "bakery", "quarry", "school", "harbour", "studio"]
LIMITS = ["However, few", "Still, few", "Yet few", "Admittedly few", "Too few", "Rather few", "Sadly few", "So few"]
CHECKER = Checker()


def row(at, before=False, after=True, kind="trial"):
    """A task, its draft and the person's version. `before` and `after` say which of them admit a limitation."""
    subject = f"{SUBJECTS[at % 10]}{'s' * (at // 10)}"
    start, limit = f"A trial at the {subject} cut waste.", f"{LIMITS[at % 8]} {subject} days were seen."
    draft = f"{start} {limit if before else 'This is welcome news.'}"
    final = draft if before == after else f"{start} {limit if after else f'Staff at the {subject} agreed.'}"
    return f"Summarise the {subject} {kind}.", draft, final


def sessions(*rows):
    return [past_episode(f"s{at}", *one) for at, one in enumerate(rows)]


class Reader(Scripted):
    """Passes the probe, names `habit`, and finds any habit wherever `sign` stands. It gives odds, or else votes."""

    def __init__(self, habit=SEEN, sign=" few ", logprobs=True):
        self.habit, self.sign, self.logprobs, self.asked = habit, sign, logprobs, []

    def odds(self, text, criterion):
        if "a task of this kind" in criterion:
            return 5.0 if "complaint" in text else 1.0
        return 6.0 if self.sign in text else 2.0  # as a small judge does, it says yes to both

    def generate(self, request, on_text=None, stop=None):
        fields, said = (request.schema or {}).get("properties", {}), request.messages[-1]["content"]
        self.asked.append(said)
        if request.prefix == "Each line gives":
            kind = "the number of cases seen" if "already been told" in said else self.habit
            return Reply(f"{request.prefix} {kind * (' few ' in said)}, while the others do not.")
        if "in some tasks only" in said:
            return Reply("They are all replies to complaints.")
        if "skills" in fields:
            return Reply(json.dumps({"memory": [JUNK], "skills": [{"name": "Insulate", "steps": ["Lag the pipes."]}]}))
        if not (request.choices or "verdict" in fields):
            return super().generate(request, on_text, stop)
        text = re.search(r"<text>\n(.*)\n</text>", said, re.DOTALL)[1]
        criterion = said.replace(text, "")
        odds = next((9.0 if right else -9.0 for _, case, right in PROBE if case == text), self.odds(text, criterion))
        if request.choices:
            return Reply("Yes", logprobs={"Yes": odds, "No": 0.0})
        return Reply(json.dumps({"quote": "", "reason": "So it is.", "verdict": "pass" if odds > 4 else "fail"}))


VECTORS = {}


def judge_of(model):
    """A judge that has kept the encoder's vectors, and none of its own odds."""
    for key in [key for key in VECTORS if not key.startswith("vectors:")]:
        del VECTORS[key]
    return Judge(model, VECTORS)


def learn_habits(context, history, checker, model, judge, new=1):
    return find_habits(retest_habits(context, history, checker, judge, new), history, checker, judge, new)


def live(model, history, context=None, start=0):
    """The context after each session, with no cache of odds to lean on."""
    contexts = [context or Context()]
    for end in range(start + 1, len(history) + 1):
        contexts.append(learn_habits(contexts[-1], history[:end], CHECKER, model, judge_of(model)))
    return contexts[1:]


def imported(model, history):
    return learn_habits(Context(), history, CHECKER, model, judge_of(model), len(history))


def texts(context):
    return [criterion.text for criterion in context.criteria]


@pytest.mark.parametrize("logprobs", [True, False])
def test_six_sessions_teach_a_habit_with_odds_or_with_votes(logprobs):
    model, history = Reader(logprobs=logprobs), sessions(*map(row, range(6)))
    contexts = live(model, history)
    assert list(map(texts, contexts)) == [[]] * 5 + [[HABIT]]
    [naming] = [said for said in model.asked if "same role" in said and " few " in said]
    assert [subject for subject in SUBJECTS if subject in naming] == SUBJECTS[:6] and "cut waste" not in naming
    assert len(model.asked) == len(set(model.asked))
    [learnt] = imported(Reader(logprobs=logprobs), history).criteria
    assert (learnt.text, learnt.why) == (HABIT, "You made this change in 6 sessions.")
    assert "few" in learnt.evidence[-1].quote


def test_three_like_edits_are_no_habit():
    other = [(task, draft, draft.replace("cut", "reduced")) for task, draft, _ in map(row, range(3, 6))]
    assert not any(map(texts, live(Reader(), sessions(*map(row, range(3)), *other))))


def test_a_habit_is_not_learnt_beside_an_edit_that_undoes_it_but_is_beside_one_oversight():
    rows = list(map(row, range(5)))
    assert texts(imported(Reader(), sessions(*rows[:2], row(5, True, False), *rows[2:]))) == []
    assert texts(imported(Reader(), sessions(*rows[:2], row(5, False, False), *rows[2:]))) == [HABIT]


@pytest.mark.parametrize("deed", ["pin", "reword"])
def test_a_habit_that_the_person_pins_or_rewords_is_left_as_they_have_it(deed):
    history = sessions(*map(row, range(12)))
    [one] = (context := imported(Reader(), history[:6])).criteria
    reworded = one.model_copy(update={"text": "Close on a caveat.", "origin": "person"})
    change = (
        {"memory": (MemoryLine(id=one.id, text=HABIT, pinned=True),)} if deed == "pin" else {"criteria": (reworded,)}
    )
    last = live(Reader("a weakness"), history, context := context.model_copy(update=change), 6)[-1]
    assert last.criteria == context.criteria
    assert bool(outlined_habits(last, texts(last))) is (deed == "pin")


def test_a_habit_is_learnt_in_each_domain_on_its_own():
    history = sessions(*map(row, range(6)))
    context = imported(Reader(), [one.model_copy(update={"domain": "letters"}) for one in history])
    other, model = [one.model_copy(update={"domain": "text"}) for one in history], Reader()
    learnt = learn_habits(context, other, CHECKER, model, judge_of(model), 6)
    assert [(one.text, one.domain) for one in learnt.criteria] == [(HABIT, "letters"), (HABIT, "text")]


def test_paragraphs_with_three_patterns_are_judged_within_the_sixth_update():
    lines = data_path("example", "updates.jsonl").read_text(encoding="utf-8").splitlines()
    model, generate = Reader(), Reader().generate
    model.generate = lambda request: (
        Reply(f"{request.prefix} x{len(str(request))}") if request.prefix else generate(request)
    )
    habits = live(model, [Episode.model_validate_json(line) for line in lines])[-1].habits
    assert len(habits) == 3 and all(habit.through for habit in habits)


def test_an_addition_to_long_texts_is_learnt_over_several_updates():
    padding = " The meters were read each week by the same two people." * 70
    history = sessions(*((task, draft + padding, final + padding) for task, draft, final in map(row, range(12))))
    assert texts(live(Reader(), history)[-1]) == [f"The text should mention {SEEN}."]


def test_a_habit_that_the_person_removed_does_not_return_in_other_words():
    history = sessions(*map(row, range(12)))
    learnt = imported(Reader(), history[:6])
    refused = learnt.model_copy(update={"criteria": (), "removed": learnt.criteria})
    assert not any(map(texts, live(Reader("a weakness"), history, refused, 6)))


@pytest.mark.parametrize(("habit", "sign"), [(JUNK, "boiler days"), ("a trial", "trial"), ("", " few ")])
def test_one_subject_or_what_drafts_do_already_is_no_habit(habit, sign):
    assert texts(imported(Reader(habit, sign), sessions(*map(row, range(6))))) == []


@pytest.mark.parametrize(("rise", "least", "most"), [(0, 0, 0.02), (6, 0.9, 1)])
def test_a_name_is_borne_out_by_a_real_rise_and_not_by_a_judges_noise(rise, least, most):
    dice, passed, passages = random.Random(1), 0, dict.fromkeys("012345", "")
    for _ in range(400):
        odds = [HabitOdds(session=at, draft=dice.gauss(-2, 2), final=dice.gauss(rise - 2, 2)) for at in passages]
        passed += borne_out(Habit(text=HABIT, passages=passages, odds=odds))
    assert least <= passed / 400 <= most


@pytest.mark.parametrize("sign", [" few ", "no such words"])
@pytest.mark.parametrize("padding", ["", " The meters were read each week by the same two people." * 12])
def test_an_update_reads_no_more_at_session_40_than_by_session_10(sign, padding):
    model, context, costs = Reader(sign=sign), Context(), []
    history = sessions(*((task, draft + padding, final + padding) for task, draft, final in map(row, range(40))))
    for end in range(1, 41):
        model.asked.clear()
        context = learn_habits(context, history[:end], CHECKER, model, judge_of(model))
        costs.append(sum(map(len, model.asked)))
    assert max(costs[30:]) <= 1.1 * max(costs[:10]) < 16_000


def test_a_habit_outlasts_the_agents_learning_it_and_a_slip_but_not_a_change_of_mind():
    rows = [*map(row, range(6)), row(6, True), row(7, False, False), row(8, True), row(9, True)]
    contexts = live(Reader(), sessions(*rows, row(10, True, False), row(11, True, False)))
    assert [bool(context.criteria) for context in contexts[5:]] == [True] * 6 + [False]
    assert len({context.criteria[0].id for context in contexts[5:11]}) == 1


def test_a_habit_that_drafts_still_miss_is_reworded_only_if_that_fits_better():
    for precise, expected in ((9.0, PRECISE), (5.0, HABIT)):
        model = Reader()
        model.odds = lambda text, asked, high=precise: (high if "number" in asked else 6.0) if " few " in text else 2.0
        contexts = live(model, sessions(*map(row, range(12))))
        assert [(one.id, one.text) for one in contexts[-1].criteria] == [(contexts[5].criteria[0].id, expected)]


def test_a_habit_of_one_kind_of_task_keeps_its_condition():
    rows = [row(at, False, at % 2 == 1, "complaint" if at % 2 else "trial") for at in range(18)]
    history = sessions(*rows)
    for context in (imported(Reader(), history[:12]), live(Reader(), history)[-1]):
        [learnt] = context.criteria
        assert learnt.text.startswith("In replies to complaints: ")
        assert (learnt.when.text, learnt.when.cut) == ("replies to complaints", 3)


def test_a_habit_that_accepted_versions_lack_for_no_reason_is_not_learnt():
    assert texts(imported(Reader(), sessions(*(row(at, False, at % 2 == 1) for at in range(12))))) == []


def test_a_request_lapses_when_edits_keep_undoing_it_and_returns_when_it_is_made_again():
    model, said = Reader(""), (Remark(channel="message", text="Always admit a limitation."),)
    model.odds = lambda text, criterion: 3.0 if " few " in text else -3.0
    history = sessions(row(0, True), row(1, True, False), row(2, True, False), row(3, True), row(4, True))
    history[0], history[4] = (history[at].model_copy(update={"remarks": said}) for at in (0, 4))
    contexts = live(model, history[:3], Context(criteria=evolve([], history[:1], CHECKER).added))
    assert [len(context.criteria) for context in contexts] == [1, 1, 0]
    assert [len(evolve([], history[:end], CHECKER, contexts[-1].removed).added) for end in (4, 5)] == [0, 1]


@pytest.mark.parametrize(
    ("reply", "clause"),
    [
        ("information about requirements or needs, so the kind of information in", "requirements or needs"),
        ("information about a problem or obstacle faced by the characters in their texts", "a problem or obstacle"),
        ("a **polite** instruction or reminder, typically used to", "a polite instruction or reminder"),
        ("specific numerical data (e.g., 9%, 14%, 40%) that", "specific numerical data"),
        ("simpler vocabulary compared to the originals.", "simpler vocabulary"),
        ("more direct language, focusing on the main point or", "more direct language"),
        (
            "the benefits of a product, service, or change, and they all",
            "the benefits of a product, service, or change",
        ),
        ("the price of an item in different texts.", "the price of an item"),
        (":\n- one\n- two", ""),
    ],
)
def test_a_description_is_cut_to_its_first_clause(reply, clause):
    assert first_clause(reply) == clause


def test_code_and_not_the_judge_finds_a_moves_place_and_negates_it():
    text, model = f"Bees fan. {'Hives were weighed each day. ' * 60}Too few summers were seen.", Reader()
    moves = [Move(aspect, "a limit of 1.5 years").sentence for aspect in ("first", "last", "added", "removed")]
    assert Judge(model).odds(text, [*moves, f"In reports: {moves[1]}"]) == [2, 6, 6, -6, 6]
    assert len(model.asked) == 3 and "Hives" not in model.asked[0] + model.asked[1] and " not " not in model.asked[2]
    Judge(model).odds(text, ["The text should not mention anything that is not in the source."], "Bees fan.")
    assert "<source>" in model.asked[-1]


def test_the_inducer_sees_words_and_plan_edits():
    plans = [json.dumps({"steps": [{"description": text}]}) for text in ("Add a slogan", "Check the sample")]
    remarks = (Remark(channel="plan", text="Check the sample"), Remark(channel="message", text="Too rosy."))
    episode = sessions(row(0))[0].model_copy(
        update={"remarks": remarks, "plan_edit": Edit(before=plans[0], after=plans[1])}
    )
    assert words_of(episode) == [
        "Planned: Check the sample",
        "Said: Too rosy.",
        "Took out of the plan: Add a slogan",
    ]


def test_imported_edits_teach_the_habit_and_no_invention_and_each_version_says_what_it_changed(make_study, tmp_path):
    study = make_study({"agent.model": f"python:{__name__}:Reader"})
    rows = [*map(row, range(6)), row(6, True, False), row(7, True, False)]
    table = pd.DataFrame(rows, columns=["instruction", "before", "after"]).assign(participant="p01")
    table[:6].to_csv(path := tmp_path / "edits.csv", index=False)
    study.import_edits(path, "context")
    agent = study.agent("p01")
    [line] = [line for line in agent.context.memory if line.text == HABIT]
    assert line.supported and line.evidence
    assert "boiler was not" not in agent.export_markdown() and "Insulate" not in agent.export_markdown()
    for end, kept in ((7, True), (8, False)):
        table[:end].to_csv(path, index=False)
        study.import_edits(path)
        assert (HABIT in agent.export_markdown()) is kept
    agent.rollback(1)
    agent.remember("Be kind.")
    changes = [(HABIT in one.added, HABIT in one.removed, one.learnt_from) for one in agent.changes]
    assert changes == [
        (True, False, "imported edits"),
        (False, False, "imported edits"),
        (False, True, "imported edits"),
        (False, False, ""),
    ]
    assert agent.changes[-1].added == ("Be kind.",)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_full_budget_keeps_the_newest_and_names_the_rest_and_the_paper_has_none(make_study, prompts, preset):
    study = make_study({"context.budget": 40, "study.preset": preset})
    study.enrol("p01", "context")
    agent = study.agent("p01")
    lines = [agent.remember(f"Think of the {subject} first.").text for subject in SUBJECTS]
    agent.solve("Describe ants.")
    missing = [line for chat in prompts()[-1:] for line in lines if line not in chat]
    assert missing == [line.text for line in agent.left_out] == lines[: 6 * (preset == "default")]
    assert ("context.budget" in agent.updates[-1].reason) is bool(missing)
    assert agent.export_markdown().count("Left out of the prompt") == len(missing)
