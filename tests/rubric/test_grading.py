import json
import re
import subprocess
import sys

import pytest

from tahi_nb import grade
from tahi_nb.core.criteria import Criterion
from tahi_nb.core.errors import TahiError
from tahi_nb.core.tasks import Task
from tahi_nb.models.protocol import Reply
from tahi_nb.rubric.agreement import agreement, wilson
from tahi_nb.rubric.checker import Checker
from tahi_nb.rubric.entailment import Entailment
from tahi_nb.rubric.grading import Graders, read
from tahi_nb.rubric.judge import PROBE
from tahi_nb.rubric.labels import NO_LABELS, Labels, overruled


def grade_by(graders, text, sentence, source="", labels=NO_LABELS):
    return graders.grade(text, Criterion(text=sentence), Task(id="t", instruction=source), Checker(), labels)


def answer(verdict, quote=""):
    return json.dumps({"quote": quote, "reason": "So it seems.", "verdict": verdict})


class Scripted:
    """Gives one reply to everything; if `able`, it gets the probe right."""

    name = "scripted"

    def __init__(self, reply, able=True):
        self.reply, self.able, self.requests = reply, able, []

    def generate(self, request):
        self.requests.append(request)
        question = request.messages[0]["content"]
        for _, text, expected in PROBE if self.able else ():
            if text in question:
                return Reply(answer("pass" if expected else "fail"))
        if isinstance(self.reply, Exception):
            raise self.reply
        return Reply(self.reply)


def test_a_check_needs_no_judge():
    model = Scripted(answer("pass"))
    verdict = grade("one two three", "under three words", judge=model)
    assert (verdict.passed, verdict.grader, model.requests) == (False, "check", [])


def test_a_criterion_that_is_read_in_part_gets_no_verdict():
    assert grade("one two three", "Under 3 words and friendly").passed is None
    assert grade("one", "Under 3 words and friendly").passed is None
    assert grade("one two three", "Under 3 words unless it is a survey").passed is None


def test_a_page_is_graded_on_what_it_shows():
    page = "<style>.novel{}</style><h1>Bees</h1><ul><li>Clover<li>Lime</ul>"
    assert grade(page, "Exactly 3 words. Two bullets. Has a heading, no 'novel'", kind="html").passed is True


def test_the_persons_reading_comes_before_a_stored_check_and_the_text():
    stored = Criterion(text="At most 5 words", check={"kind": "count", "unit": "words", "high": 7})
    assert read(stored, Checker()).check.high == 7
    assert read(stored.model_copy(update={"reading": "max 9 words"}), Checker()).check.high == 9
    assert read(stored.model_copy(update={"reading": "sounds brisk"}), Checker()).check is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, "No bullets"), "must be a string"),
        (("a", " "), "criterion is empty"),
        (("a", ["No bullets"]), "one at a time"),
        (("a", "No bullets", 3), "source to grade"),
        (("a", "No bullets", None, "htm"), "Did you mean 'html'"),
        (("é" * 1_000_001, "No bullets"), "2,000,000 bytes"),
        (("a", "No bullets", None, "text", "gpt"), "must be a model"),
    ],
    ids=range(7),
)
def test_bad_input(arguments, message):
    with pytest.raises(TahiError, match=message):
        grade(*arguments)


def test_grading_by_check_loads_no_torch():
    code = "import sys; from tahi_nb import grade; grade('a', 'no bullets'); print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_a_judge_that_always_says_yes_is_stopped_early_and_probed_once():
    model = Scripted(answer("pass"), able=False)
    assert [grade(text, "Is warm", judge=model).passed for text in ("Hello", "Bye")] == [None, None]
    assert len(model.requests) == 2


def test_a_trusted_judge_quotes_and_is_cached():
    model, cache = Scripted(answer("fail", "GO away")), {}
    for _ in range(2):
        verdict = grade_by(Graders(model, cache=cache), "Oh, go\naway.", "Is warm")
        assert (verdict.passed, verdict.grader, verdict.reason) == (False, "judge", "“GO away”: So it seems.")
    assert len(model.requests) == len(PROBE) + 2  # it is also asked to restate the sentence
    assert all(not request.choices and request.adapter is None for request in model.requests)


@pytest.mark.parametrize("reply", [answer("pass", "with love"), answer("maybe"), '{"quote": "', TahiError("Too long.")])
def test_an_invented_quotation_or_a_broken_reply_is_unsure(reply):
    assert grade("Go away.", "Is warm", judge=Scripted(reply)).passed is None


def test_a_judge_that_the_person_overrules_loses_its_say():
    graders, wrong, right = Graders(Scripted(answer("pass", "Hello"))), [(True, False)], [(True, True)]
    histories = [wrong * 2, wrong * 3, wrong * 3 + right * 7, wrong * 9 + right * 20]
    assert [grade_by(graders, "Hello", "Is warm", labels=Labels((), overruled(one))).passed for one in histories] == [
        True,
        None,
        True,
        True,
    ]


def test_the_paper_preset_asks_the_judge_alone():
    model = Scripted(answer("pass", "not there"), able=False)
    verdict = grade_by(Graders(model, paper=True), "one two three", "under three words")
    assert (verdict.passed, verdict.grader, len(model.requests)) == (True, "judge", 1)


@pytest.fixture
def literal(monkeypatch):
    """An entailment model for which a word is a token, and a claim holds if the passage contains it."""
    monkeypatch.setattr(Entailment, "_spans", lambda _, text: [m.span() for m in re.finditer(r"\S+", text)])
    monkeypatch.setattr(
        Entailment, "support", lambda _, passage, claim: 0.5 if "Maybe" in claim else float(claim in passage)
    )


FILLER = "Nothing happened today. " * 1000


@pytest.mark.parametrize(
    ("text", "source", "expected"),
    [
        ("Bees hum.", "Bees hum. Wasps sting.", True),
        ("Bees hum. Ants sing.", "Bees hum.", False),
        ("Maybe so.", "Bees hum.", None),
        ("Bees hum.", FILLER + "Bees hum.", True),
        ("Ants sing.", FILLER, None),
        ("It is 7.", FILLER, False),
        ("Bees hum.\n\n| ants | sing |", "Bees hum.", None),
        ("word " * 200, "word " * 200, None),
        ("", "Bees hum.", None),
        ("Bees hum.", None, None),
    ],
    ids=range(10),
)
def test_faithfulness_never_passes_or_fails_what_it_did_not_read(literal, text, source, expected):
    assert grade(text, "Faithful to the source", source).passed is expected


def test_passages_cover_the_source(literal):
    source = [f"w{number}" for number in range(1000)]
    assert set(" ".join(Entailment().passages(" ".join(source))).split()) == set(source)


def test_a_missing_entailment_model_is_unsure(tmp_path):
    verdict = grade_by(Graders(entailment=str(tmp_path)), "Bees hum.", "No hallucinations", "Bees hum.")
    assert verdict.passed is None
    assert "could not be loaded" in verdict.reason


@pytest.mark.model
def test_the_real_entailment_model():
    source = "The council planted 40 lime trees along the canal in March. Beekeepers welcomed the scheme."
    texts = ["The council planted trees by the canal.", "Beekeepers opposed the scheme."]
    assert [grade(text, "Follows from the source", source).passed for text in texts] == [True, False]


def test_a_model_whose_download_stopped_before_its_tokenizer_gives_no_verdict(tmp_path):
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = DebertaV2Config(vocab_size=100, id2label={0: "entailment", 1: "neutral"}, **sizes)
    DebertaV2ForSequenceClassification(config).save_pretrained(tmp_path)
    verdict = grade_by(Graders(entailment=str(tmp_path)), "Bees hum.", "No hallucinations", "Bees hum.")
    assert (verdict.passed, verdict.score, verdict.transient) == (None, None, True)


def test_agreement():
    found = agreement(
        [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15 + [(None, True)]
    )
    assert (found.n, found.unsure, found.share, found.kappa) == (50, 1, 0.7, 0.4)
    assert (found.low, found.high) == pytest.approx((0.5625, 0.8090), abs=1e-4)
    assert (agreement([]).share, agreement([(True, True)]).kappa) == (None, None)


@pytest.mark.parametrize("n", [0, 1, 7, 195])
def test_a_wilson_interval_reaches_a_share_of_none_or_all(n):
    assert (wilson(0, n)[0], wilson(n, n)[1]) == (0, 1)
