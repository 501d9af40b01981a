"""Each recipe's mechanism against its description, and each as an arm of a study."""

import json
from pathlib import Path

import pytest
import scripted_errands

import tahi_nb as tahi
from tahi_nb.adapt.protocol import Lesson
from tahi_nb.adapt.recipes.field_checks import FieldCheck, field_checks
from tahi_nb.adapt.recipes.field_feedback import Complaint, calls_episode, trigram_cosine
from tahi_nb.adapt.recipes.paper_recipes import RECIPES, recipe
from tahi_nb.core.context import Context, MemoryLine
from tahi_nb.core.criteria import Criterion
from tahi_nb.core.history import Episode, Remark
from tahi_nb.harness.episode_loop import harness_of
from tahi_nb.models.protocol import Reply, Request

WORDS = ["apple", "brick", "cloud", "dingo", "eagle", "flute", "gravy", "honey", "igloo", "jumpy", "koala", "lemon"]
WORDS += ["mirth", "nutty"]


class Answers:
    name = "answers"

    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    def generate(self, request):
        self.asked.append(request.messages[-1]["content"])
        self.request = request
        return Reply(json.dumps(self.answers.pop(0)))


def lesson(history, context, model, inducer=None):
    return Lesson(history, 1, context, None, None, model, inducer, Request([]), 1, Path())


def episode(complaints=("Not like that.",), corrected=None):
    said = [Complaint("pay.note", text) for text in complaints]
    return calls_episode("s", "Pay Ana.", [{"name": "pay", "note": "Lunch"}], said, corrected=corrected)


def taught(name, *answers, context=None):
    context, model = context or Context(), Answers(*answers)
    for _ in answers:
        context = recipe(name).update(lesson([episode()], context, model)).context
    return context


def active(context):
    return list(harness_of(context).memory)


def add(text):
    return {"deltas": [{"op": "add", "text": text}]}


@pytest.mark.parametrize("name", [name for name in RECIPES if name != "evidence"])
def test_only_a_complaint_and_a_readable_answer_make_an_update(name):
    assert recipe(name).update(lesson([episode(())], Context(), Answers())).status == "skipped"
    outcome = recipe(name).update(lesson([episode()], Context(), Answers("nonsense")))
    assert (outcome.status, outcome.context) == ("failed", None)


def test_ace_merges_deltas_drops_duplicates_and_keeps_twelve():
    modify = {"deltas": [{"op": "modify", "bullet": 1, "text": "cherry"}]}
    assert active(taught("ace", add("apple"), add("brick"), modify)) == ["cherry", "brick"]
    first, near, far = "Keep every payment private.", "Keep every payment private!", "Keep all payments private."
    assert trigram_cosine(first, near) > 0.85 > trigram_cosine(first, far)
    assert trigram_cosine("abc", "abd") == pytest.approx(1 / 3)
    assert active(taught("ace", add(first), add(near), add(far))) == [first, far]
    assert active(taught("ace", *map(add, WORDS))) == WORDS[2:]


def test_tepa_revokes_archives_and_brings_back():
    filed = [("case", "apple"), ("tag", "brick"), ("Case", "cloud"), ("case", "apple")]
    answers = [{"precedents": [{"key": key, "text": text}]} for key, text in filed]
    revoked = taught("tepa", *answers[:3])
    assert active(revoked) == ["brick", "cloud"] and revoked.memory[0].text == "apple"
    back = taught("tepa", answers[3], context=revoked)
    assert active(back) == ["apple", "brick"] and [line.id for line in back.memory] == [x.id for x in revoked.memory]


def test_trace_keeps_twelve_checks_and_says_nothing():
    context = taught("trace", *({"checks": [{"field": "pay.note", "test": "not contains", "value": w}]} for w in WORDS))
    assert [check.value for check in field_checks(context)] == WORDS[2:] and not context.memory
    call = {"name": "pay", "note": "a lemon"}
    assert harness_of(context).gate(call, {}) == (call, 'pay.note must not contain "lemon".')


@pytest.mark.parametrize(
    ("test", "passing"),
    [("equals", ["x"]), ("prefix", ["x", "xa"]), ("suffix", ["x", "ax"]), ("contains", ["x", "xa", "ax", "axa"])],
)
def test_the_four_tests_and_their_negations(test, passing):
    texts = ["x", "xa", "ax", "axa", "a"]
    plain, negated = (FieldCheck(field="f.g", test=test, value="x", negated=flag) for flag in (False, True))
    assert (
        [text for text in texts if plain.holds(text)] == [text for text in texts if not negated.holds(text)] == passing
    )
    assert all(plain.holds(plain.repair(text)) for text in texts)


def test_reflexion_keeps_the_last_three():
    assert active(taught("reflexion", *({"reflection": word} for word in WORDS[:5]))) == WORDS[2:5]


@pytest.mark.parametrize("name", ["rewrite", "corrective"])
def test_a_rewrite_replaces_memory_and_only_the_corrective_one_sees_corrections(name):
    model, old = Answers({"memory": ["brick"]}), Context(memory=(MemoryLine(text="apple"),))
    history = [episode(corrected=[{"name": "pay", "note": "Lunch #secret"}])]
    assert active(recipe(name).update(lesson(history, old, model)).context) == ["brick"]
    assert "apple" in model.asked[0] and ("#secret" in model.asked[0]) == (name == "corrective")


@pytest.mark.parametrize("name", ["ace", "tepa", "trace", "reflexion", "rewrite", "corrective"])
def test_worked_examples_open_a_prompt_about_calls_and_not_one_about_a_deliverable(name):
    session = Episode(session="s", instruction="Describe bees.", draft="Bees hum!", final="Bees hum.")
    remarked = session.model_copy(update={"remarks": (Remark(channel="message", text="Calmer, please."),)})
    for history, worked in (([episode()], 2), ([remarked], 0)):
        recipe(name).update(lesson(history, Context(), model := Answers("no answer")))
        *examples, _ = model.request.messages
        assert [message["role"] for message in examples] == ["user", "assistant"] * worked
        assert all(
            json.loads(one["content"]).keys() == model.request.schema["properties"].keys() for one in examples[1::2]
        )


def test_a_persons_own_lines_stay_and_removed_ones_stay_away():
    context = Context(memory=(MemoryLine(text="apple", own=True),), removed=(Criterion(text="brick"),))
    assert active(taught("rewrite", {"memory": ["brick"]}, {"memory": ["cloud"]}, context=context)) == [
        "apple",
        "cloud",
    ]


def rehearse(wishes, episodes=10, choices=None, stray=(), inducer=None):
    """Post titles through the evidence recipe's harness. A wish is a test of the title, and its complaints in turn."""
    context, history, learner = Context(), [], recipe("evidence")
    for at in range(episodes):
        title = choices[0] if choices else f"The {WORDS[at % len(WORDS)]} Report"
        call, _ = harness_of(context, True).gate({"name": "post", "title": title}, {})
        said = [texts[at % len(texts)] for holds, *texts in wishes if not holds(call["title"], at) or at in stray]
        complaints = [Complaint("post.title", text.format(call["title"])) for text in said]
        history.append(calls_episode(str(at), "Post.", [call], complaints, choices and {"post.title": choices}))
        context = learner.update(lesson(history, context, Answers(), inducer)).context
    return context, harness_of(context, True).gate({"name": "post", "title": "New Bees"}, {})


@pytest.mark.parametrize(
    ("wishes", "wanted"),
    [
        ([(lambda t, _: t.startswith("Re:"), "Wo bleibt 'Re:'?", "Bitte mit `Re:`!")], "Re: New Bees"),
        ([(lambda t, _: t.endswith("#hive"), "no #hive again")], "New Bees #hive"),
        ([(lambda t, _: t.endswith("ta ra"), "It should have been this: ta ra.")], "New Bees ta ra"),
        ([(lambda t, _: t.startswith("FYI"), 'You wrote "{}" without "FYI".')], "FYI New Bees"),
        ([(lambda t, _: t.islower(), "lowercase please")], "new bees"),
        ([(lambda t, _: t[0] == "<", 'Use "<".'), (lambda t, _: t[-1] == ">", 'Use ">".')], "< New Bees >"),
        ([(lambda t, _: t.endswith("hidden"), "That is not how I end a title.")], "New Bees"),
    ],
)
def test_evidence_finds_rules_that_it_was_not_written_for(wishes, wanted):
    context, (call, objection) = rehearse(wishes)
    assert (call["title"], objection, active(context)) == (wanted, "", [])


def test_evidence_finds_a_choice_that_no_complaint_names():
    _, (call, _) = rehearse([(lambda t, _: t == "blue", "Wrong colour.")], choices=["red", "green", "blue"])
    assert call["title"] == "blue"


def test_evidence_says_and_gates_what_it_cannot_repair():
    context, (_, objection) = rehearse([(lambda t, _: len(t.split()) < 2, "Just one word.")])
    assert (active(context), objection) == (["Just one word."], "post.title must have at most 1 words.")


def test_evidence_outlasts_a_stray_complaint_and_drops_one_that_accepted_values_contradict():
    assert rehearse([(lambda t, _: t.endswith("Bye"), 'Add "Bye".')], stray=[7])[1][0]["title"] == "New Bees Bye"
    history = [episode(['Add "Bye".']), *(episode(()).model_copy(update={"session": key}) for key in "ab")]
    assert not recipe("evidence").update(lesson(history, Context(), Answers())).context.criteria


def test_evidence_tests_an_inducers_candidates_like_any_other():
    offers = [{"checks": [{"field": "post.title", "test": test, "value": "yo"}]} for test in ("prefix", "suffix")]
    _, (call, _) = rehearse([(lambda t, _: t.endswith("yo"), "finish on yo")], inducer=Answers(*offers))
    assert call["title"] == "New Bees yo"


def test_names():
    assert recipe("python:tahi_nb.adapt.recipes.paper_recipes:Ace").name == "ace"
    for name, words in [
        ("acee", "Did you mean 'ace'"),
        ("python:no.such:X", "PYTHONPATH"),
        ("python:io:StringIO", "not an"),
    ]:
        with pytest.raises(tahi.TahiError, match=words):
            recipe(name)


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_is_an_arm(make_study, name):
    study = make_study({"agent.model": "python:scripted_errands:model", "study.arms": "mine", "arm.mine.recipe": name})
    session = study.session("p")
    session.trigger()
    session.say('Always end with "Yours truly".')
    session.finish()
    agent = study.agent("p")
    assert [(update.by, update.status) for update in agent.updates] == [(name, "live")]
    scripted_errands.ASKED.clear()
    agent.solve("Describe wasps.")
    told = ["Yours truly" in text for text in scripted_errands.ASKED]
    assert any(told) and told[0] == (name != "trace")  # its check speaks only once a draft has failed it
