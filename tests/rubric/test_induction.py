"""A model's reading of edits stands only if several sessions bear it out. The texts are model-written."""

import json
import random

import pandas as pd
import pytest
from scripted import Scripted

from tahi_nb.core.history import past_episode
from tahi_nb.models.protocol import Reply
from tahi_nb.rubric.checker import Checker
from tahi_nb.rubric.evolution.induction import new_habit
from tahi_nb.rubric.judge import PROBE

HABIT, JUNK = "Admits a limitation of the study.", "Mentions that the boiler was not insulated."
SUBJECTS = ["boiler", "orchard", "ferry", "library", "clinic", "bakery", "quarry", "school", "harbour", "studio"]
LIMITS = ["However, few", "Still, few", "Yet few", "Admittedly few", "Too few", "Rather few", "Sadly few", "So few"]


def rows(limited=range(6)):
    for at, subject in enumerate(SUBJECTS):
        start = f"A trial at the {subject} cut waste."
        end = f"{LIMITS[at % 8]} {subject} days were seen." if at in limited else f"Staff at the {subject} agreed."
        yield f"Summarise the {subject} trial.", f"{start} This is welcome news.", f"{start} {end}"


def episodes(count, limited=range(6)):
    return [past_episode(f"s{at}", *row) for at, row in enumerate(rows(limited))][:count]


class Reader(Scripted):
    """Passes the probe, names `habit`, invents a skill if asked, and finds the habit wherever `sign` stands."""

    def __init__(self, habit=HABIT, sign=" few "):
        self.habit, self.sign, self.asked = habit, sign, []

    def meets(self, text):
        return self.sign in text

    def generate(self, request, on_text=None, stop=None):
        fields, said = (request.schema or {}).get("properties", {}), request.messages[-1]["content"]
        self.asked.append(said)
        if "What does this person want" in said:
            return Reply(self.habit)
        if "a" in fields:
            first, second = said.partition("Criterion:")[0].split("<text_b>")
            return Reply(json.dumps({"a": self.meets(first), "b": self.meets(second)}))
        if "verdict" in fields:
            passed = next((right for _, text, right in PROBE if text in said), True)
            return Reply(json.dumps({"quote": "", "reason": "So it is.", "verdict": "pass" if passed else "fail"}))
        if "skills" in fields:
            return Reply(json.dumps({"memory": [JUNK], "skills": [{"name": "Insulate", "steps": ["Lag the pipes."]}]}))
        return super().generate(request, on_text, stop)


def test_a_habit_needs_five_sessions_and_two_that_the_proposer_did_not_see():
    model = Reader()
    assert new_habit(model, episodes(4), Checker(), []) is None and model.asked == []
    habit = new_habit(model, episodes(5), Checker(), [])
    assert (habit.text, [one.session for one in habit.evidence]) == (HABIT, ["s0", "s1", "s2", "s3", "s4"])
    assert [subject for subject in SUBJECTS if subject in model.asked[0]] == SUBJECTS[:3]
    assert new_habit(Reader(), episodes(6, limited=range(4)), Checker(), []) is None
    assert new_habit(Reader(), episodes(5), Checker(), [habit]) is None


@pytest.mark.parametrize(("habit", "sign"), [(JUNK, "boiler days"), ("Reports a trial.", "trial"), ("", " few ")])
def test_one_subject_or_what_drafts_do_already_is_no_habit(habit, sign):
    assert new_habit(Reader(habit, sign), episodes(6), Checker(), []) is None


def test_a_reader_that_guesses_seldom_teaches_anything():
    model, dice = Reader(), random.Random(0)
    model.meets = lambda text: dice.random() < 0.5
    assert sum(bool(new_habit(model, episodes(6), Checker(), [])) for _ in range(200)) <= 2


def test_the_cost_does_not_grow_with_the_history():
    model = Reader()
    assert new_habit(model, episodes(10, limited=range(10)), Checker(), [])
    assert len(model.asked) == 1 + 8


def test_imported_edits_teach_the_habit_and_no_invention_and_a_change_of_mind_retires_it(make_study, tmp_path):
    study = make_study({"agent.model": f"python:{__name__}:Reader"})
    table = pd.DataFrame(rows(), columns=["instruction", "before", "after"]).assign(participant="p01")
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
