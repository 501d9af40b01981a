import json

import pytest

from tahi_nb.core.errors import TahiError
from tahi_nb.core.resources import data_path
from tahi_nb.core.tasks import Task
from tahi_nb.inputs.task_files import read_tasks
from tahi_nb.models.protocol import Reply
from tahi_nb.simulation.personas.persona_files import load_persona, persona_names
from tahi_nb.simulation.personas.persona_prose import british, content, fluent, shortened, swapped
from tahi_nb.simulation.personas.source_reading import read_source
from tahi_nb.simulation.simulate import simulate_all

NAMES = ["clinical", "formal", "newsletter", "plain", "skimmer", "terse"]
TASK = Task(
    id="hives",
    title="Shade cloth and water loss in honey bee hives",
    instruction="Write the abstract.",
    source="Honey bee hives overheat in summer 1 . Keepers rarely measure the cost. "
    "We tested whether shade cloth limits water loss. We weighed 40 hives daily for six weeks. "
    "Shaded hives lost 18% less water than open ones. Brood survival did not differ between the 2 groups.",
)
DRAFT = (
    "Abstract:\nThis paper tests whether shade cloth limits water loss. Bees prefer blue flowers in spring.\n\n"
    "This paper tests whether shade cloth limits water loss in hives. Shaded hives lost 75% less water. "
    "The keepers were"
)
JUNK = ["", "## Key points", "We the the the the the.", "We tested hives. " * 9, "Zxq vvvb nnnm krrt."]
each_persona = pytest.mark.parametrize("name", NAMES)


def test_bundled_personas():
    assert persona_names() == NAMES
    assert all(4 <= len(load_persona(name).score("", TASK)) <= 8 for name in NAMES)


@each_persona
def test_junk_and_text_about_something_else_meet_nothing(name):
    for text in [*JUNK, "We painted the old fence on a quiet morning."]:
        assert not any(load_persona(name).score(text, TASK).values()), text


def test_scores_name_the_rules_that_hold():
    text = "This study found that shaded hives lost 18% less water.\n\nHoney bee hives overheat in summer."
    assert load_persona("terse").score(text, TASK) == {
        "at most 60 words": True,
        "one plain paragraph": False,
        "opens with We": False,
        "we, not this paper": False,
        "ends on a result": False,
    }


@each_persona
def test_revisions_meet_every_rule_and_are_final(name):
    persona = load_persona(name, change_at=1)
    cases = [(TASK, draft) for draft in (DRAFT, *JUNK[:3])]
    cases += [(task, task.material[:500]) for task in read_tasks("writing")[NAMES.index(name) :: 18]]
    for task, draft in cases:
        for index in (0, 1):
            final = persona.revise(draft, task, index)
            assert all(persona.score(final, task, index).values()), final
            assert persona.revise(final, task, index) == final


@each_persona
def test_revisions_drop_what_is_invented_repeated_or_cut_off(name):
    final = load_persona(name).revise(DRAFT, TASK)
    assert "18%" in final
    assert final.count("whether") == 1
    assert not any(fault in final for fault in ("blue flowers", "75%", "The keepers were", "Abstract", " 1 ."))


def test_a_sound_sentence_keeps_the_agents_wording():
    final = load_persona("terse").revise("This paper tests whether water loss is limited by shade cloth.", TASK)
    assert final.startswith("We note that our paper tests whether water loss is limited by shade cloth.")


@each_persona
def test_a_thin_draft_does_not_make_a_thin_final(name):
    persona = load_persona(name)
    unaided, final = persona.revise("", TASK), persona.revise("We tested shade cloth.", TASK)
    assert content(final, TASK.material) >= 0.85 * content(unaided, TASK.material)


@each_persona
def test_a_task_that_asks_for_no_summary_keeps_the_draft(name):
    task = Task(id="note", instruction="I hope all is well. Is there any news of the flat?\n\nReply to the landlord.")
    draft = "The boiler stopped working on Monday. The flat has been cold since then. Please send an engineer soon."
    persona = load_persona(name)
    final = persona.revise(draft, task)
    assert "boiler stopped working on Monday" in final
    assert "send an engineer" in final
    assert "any news" not in final
    assert all(persona.score(final, task).values())
    assert fluent(persona.revise("", task))


@pytest.mark.parametrize(
    ("claim", "supported"),
    [
        ("Shaded hives lost 18% less water.", True),
        ("Shaded hives lost 40% less water.", False),
        ("Bees prefer blue flowers in spring.", False),
    ],
)
def test_support(claim, supported):
    assert read_source(TASK).supports(claim) is supported


def test_small_edits_stay_grammatical():
    assert swapped("Notably, a novel assay ran in the US.", {"notably,": "", "novel": "", "us": "them"}) == (
        "An assay ran in the US."
    )
    assert british("We analyzed the size and color.") == "We analysed the size and colour."
    assert shortened("The hives, which were shaded for six weeks in June, lost less water.", 8) == []


@each_persona
def test_a_change_of_mind_swaps_one_rule_from_its_session_on(name):
    persona = load_persona(name, change_at=4)
    before, after = (persona.score("", TASK, index).keys() for index in (3, 4))
    assert len(before - after) == len(after - before) == 1
    task = read_tasks("writing")[1]
    old, new = (persona.revise("", task, index) for index in (3, 4))
    assert not all(persona.score(old, task, 4).values()) or not all(persona.score(new, task, 3).values())


def test_overlooked_faults_stay_in_the_final_and_still_count():
    persona = load_persona("skimmer", overlook=1)
    final = persona.revise(DRAFT, TASK)
    assert not persona.score(final, TASK)["bullets"]
    assert persona.revise(final, TASK) == final


def test_noise_makes_stray_edits_that_break_no_rule():
    calm, noisy = load_persona("terse"), load_persona("terse", noise=1, seed=3)
    final = noisy.revise(DRAFT, TASK)
    assert final != calm.revise(DRAFT, TASK)
    assert final == load_persona("terse", noise=1, seed=3).revise(DRAFT, TASK) == noisy.revise(final, TASK)
    assert all(noisy.score(final, TASK).values())
    assert {noisy.react(final, TASK, index, 1).stars for index in range(12)} == {4, 5}


@each_persona
def test_every_channel_is_used_in_any_three_sessions(name):
    persona = load_persona(name)
    for text in (DRAFT, persona.revise(DRAFT, TASK)):
        reactions = [persona.react(text, TASK, index, 0) for index in range(6)]
        assert [reaction.retry for reaction in reactions] == [True, False, False] * 2
        assert all(quote in text for reaction in reactions for quote, _ in reaction.comments)
        for start in range(4):
            for channel in ("message", "comments", "criteria", "plan_step"):
                assert any(getattr(reaction, channel) for reaction in reactions[start : start + 3]), channel
        assert not persona.react(text, TASK, 0, 1).retry


@each_persona
def test_stars_follow_the_rules_met(name):
    persona = load_persona(name)
    stars = [persona.react(text, TASK, 0, 0).stars for text in ("", DRAFT, persona.revise(DRAFT, TASK))]
    assert stars[0] == 1 <= stars[1] < stars[2] == 5


def test_a_persona_of_ones_own(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        'description = "Signs off."\n[[rules]]\nname = "thanks"\nkind = "closing"\nline = "Thanks for reading."'
    )
    persona = load_persona(path)
    assert persona.name == "mine"
    assert persona.revise(DRAFT, TASK).endswith("\n\nThanks for reading.")


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("most = 60", "most = -1", "rules 1, words, most"),
        ("most = 60", "most = 60\nleast = 70", "least is above most"),
        ('kind = "we"', 'kind = "royal"', "rules 4"),
        ('name = "opens with We"', 'name = "ends on a result"', "two rules are named"),
        ('replaces = "one plain paragraph"', 'replaces = "one paragraph"', "Did you mean"),
        ("most = 60", "most = ", "cannot be read"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, old, new, problem):
    path = tmp_path / "mine.toml"
    path.write_text(data_path("personas", "terse.toml").read_text(encoding="utf-8").replace(old, new))
    with pytest.raises(TahiError, match=f"mine.toml.*{problem}"):
        load_persona(path)


@pytest.mark.parametrize(
    ("name", "options", "problem"),
    [
        ("ters", {}, "Did you mean 'terse'"),
        ("terse", {"noise": 2}, "from 0 to 1"),
        ("terse", {"change_at": -1}, "0 or more"),
        ("mentor", {}, "Give a model"),
    ],
)
def test_bad_options(name, options, problem):
    with pytest.raises(TahiError, match=problem):
        load_persona(name, **options)


class Replying:
    name = "scripted"

    def __init__(self, text):
        self.text, self.requests = text, []

    def generate(self, request):
        self.requests.append(request)
        return Reply(self.text)

    def count_tokens(self, text):
        return len(text.split())


def test_a_played_persona_reacts_in_a_schema():
    said = {"stars": 2, "message": "", "quote": "blue flowers", "remark": "Source?", "criterion": "Is true."}
    model = Replying(json.dumps({**said, "plan_step": " ", "retry": True}))
    persona = load_persona("mentor", model=model)
    first, later = persona.react(DRAFT, TASK, 0, 0), persona.react("Hives stay cool.", TASK, 0, 1)
    assert (first.stars, first.message, first.plan_step, first.retry) == (2, None, None, True)
    assert (first.comments, first.criteria) == ([("blue flowers", "Source?")], ["Is true."])
    assert (later.comments, later.retry) == ([], False)
    assert "stars" in model.requests[0].schema["required"]
    assert persona.description in model.requests[0].messages[0]["content"]
    assert persona.score(DRAFT, TASK) == {}


def test_a_played_persona_never_returns_a_broken_edit():
    edit = "The shaded hives lost less water."
    assert load_persona("mentor", model=Replying(json.dumps({"text": edit}))).revise(DRAFT, TASK) == edit
    for reply in ('{"text": "The sha', '{"text": ""}'):
        with pytest.raises(TahiError, match="stronger model"):
            load_persona("mentor", model=Replying(reply)).revise(DRAFT, TASK)


def test_a_crowd_of_none_at_once_is_refused():
    with pytest.raises(TahiError, match="at_once is 0"):
        simulate_all(None, ["terse"], at_once=0)
