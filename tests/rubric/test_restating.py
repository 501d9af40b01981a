"""A model's reading of a criterion is used only when it is verified. The models are scripted."""

import math

import pytest
from scripted import Scripted

from tahi_nb.core.resources import prompt
from tahi_nb.models.protocol import Reply
from tahi_nb.rubric.checker import Checker
from tahi_nb.rubric.questioner import Questioner, turns_of
from tahi_nb.rubric.restating import restated_check

BOTH = "Uses exactly 2 sentences. Is in lower case."


class Restater(Scripted):
    """Restates any sentence as `restated`, and says what that `missed`. With `sure=None` it gives no probabilities."""

    name = "restater"

    def __init__(self, restated, same=5.0, missed="Nothing", sure=0.9):
        self.restated, self.same, self.missed, self.sure, self.asked = restated, same, missed, sure, 0
        self.logprobs = sure is not None

    def generate(self, request, on_text=None, stop=None):
        self.asked += 1
        question = request.messages[-1]["content"]
        if question.endswith("in standard wording:"):
            return Reply(self.restated)
        if question.endswith("Missed:"):
            return Reply(self.missed, logprobs={"Nothing": math.log(self.sure)} if request.choices else {})
        odds = {"Yes": min(self.same, 0), "No": min(-self.same, 0)}
        return Reply("Yes" if self.same > 0 else "No", logprobs=odds if request.choices else {})


def read(sentence, model):
    check = restated_check(Questioner(model, {}), sentence, Checker())
    return check and check.describe()


@pytest.mark.parametrize("sure", [0.9, None])
@pytest.mark.parametrize(
    ("sentence", "restated", "same", "plain"),
    [
        ("Höchstens 80 Wörter", "Uses at most 80 words.", 5, "Uses at most 80 words."),
        ("Höchstens drei Sätze", "Uses at most 3 sentences.", 5, "Uses at most 3 sentences."),
        ("Nie „neuartig“ sagen", 'Does not contain "neuartig".', 5, "Does not contain “neuartig”."),
        ("Höchstens 80 Wörter", "Uses at least 80 words.", -5, None),
        ("Höchstens 80 Wörter", "Uses at most 60 words.", 5, None),
        ("Höchstens 80 Wörter, 3 Sätze", "Uses at most 80 words.", 5, None),
        ("Nie „neuartig“ sagen", 'Does not contain "novel".', 5, None),
        ("Tone down the hype", 'Does not contain "novel".', 5, None),
        ("Friendly, and 60 words tops", "Count: Uses at most 60 words. Content.", 5, None),
        ("Three lines unless it is a sonnet", "Uses exactly 3 lines.", 5, None),
        ("I can't paste more than 60 words", "Uses at most 60 words.", 5, "Uses at most 60 words."),
        ("Don't ramble for more than 60 words", "Uses fewer than 60 words.", 5, None),
        ("Bees should feature 3 times or more", 'Uses "bees" more than 3 times.', 5, None),
        ("Leaves out who decided", "Search: Does not contain “decided”.", 5, None),
        ("Shun jargon", 'Does not contain "jargon".', 5, None),
        ("Shun the word jargon, I beg", 'Does not contain "jargon".', 5, "Does not contain “jargon”."),
        ("Zwei Sätze, klein", "Count: Uses exactly 2 sentences. Format: Is in lower case.", 5, BOTH),
        ("Emoji: höchstens 2", "Count: Uses emoji at most 2 times.", 5, "Uses at most 2 emoji."),
        ("Jedes Wort höchstens 2-mal", "Count: Uses words at most 2 times.", 5, None),
        ("Jede Abkürzung nur 1-mal", "Count: Uses acronyms at most 1 time.", 5, None),
        ("Nie „Count: 3“ schreiben", "Search: Does not contain “Count: 3”.", 5, "Does not contain “Count: 3”."),
        ("Is tidy", '__import__("os")', 5, None),
    ],
)
def test_a_models_reading_is_trusted_only_when_verified(sentence, restated, same, plain, sure):
    assert read(sentence, Restater(restated, same, sure=sure)) == plain


@pytest.mark.parametrize(
    ("missed", "sure"),
    [
        ('"Friendly"', None),
        ('"Nothing but friendly"', None),
        ('"Nothing but friendly"', 0.9),
        ("", None),
        ("Nothing", 0.6),
    ],
)
def test_a_reading_that_may_miss_a_demand_is_refused(missed, sure):
    model = Restater("Count: Uses at most 60 words.", missed=missed, sure=sure)
    assert read("Nothing but friendly, and 60 words tops", model) is None


def test_a_rule_about_content_costs_one_question():
    assert (read("Opens with the finding", model := Restater("Content.")), model.asked) == (None, 1)


def test_the_grammar_reads_every_restatement_that_the_prompt_shows():
    turns = turns_of(prompt("restate_text", sentence="", own=[]))
    listed = [line.rpartition("» ")[2] for line in turns[0].splitlines() if line.startswith("«")]
    shown = [one.partition(": ")[2] for one in (*listed, *turns[1::2]) if one != "Content."]
    assert {Checker().read(one).grader for one in shown} == {"check"}
