import json
import random
from functools import partial

import pytest

from tahi_nb.core.criteria import Criterion, Evidence
from tahi_nb.core.errors import TahiError
from tahi_nb.core.history import Edit, Episode, Remark
from tahi_nb.domains.text.form_mining import ceilings, floors
from tahi_nb.domains.text.text_checker import TextChecker
from tahi_nb.models.protocol import Reply
from tahi_nb.rubric.checks.typed_checks import Count
from tahi_nb.rubric.evolution import evidence, revision
from tahi_nb.rubric.evolution.preferences import MOST_LEARNT
from tahi_nb.rubric.evolution.revision import Evolution

CHECKER = TextChecker()
replacements = CHECKER.replacements
check_of, support = partial(evidence.check_of, checker=CHECKER), partial(evidence.support, checker=CHECKER)
TOPICS = ["bees", "crows", "otters", "moths", "eels", "voles", "newts", "wrens", "seals", "hares"]
SENTENCES = [
    "The movements of {} were tracked over two summers in a northern valley.",
    "Most animals kept to the same routes from one week to the next.",
    "Longer trips were more common after rain and in the early morning.",
    "Young individuals followed older ones before they set out alone.",
    "Feeding sites near water drew the largest groups in both years.",
    "Tags had no effect on weight or on the time spent resting.",
    "These patterns can guide where new reserves are placed.",
    "Later surveys should cover the winter months as well.",
]


def evolve(rubric, history, *more, **options):
    return revision.evolve(rubric, history, CHECKER, *more, **options)


def prose(index, count=4, gap=" "):
    return gap.join(SENTENCES[:count]).format(TOPICS[index % 10])


def bullets(index, count=4):
    return "- " + prose(index, count, "\n- ")


def episode(index, draft=None, final=None, say=(), **more):
    draft = prose(index) if draft is None else draft
    remarks = tuple(Remark(channel="message", text=text) for text in ([say] if isinstance(say, str) else say))
    instruction = f"Summarise this study of {TOPICS[index % 10]}, which were watched at Tarn Moor."
    values = {"draft": draft, "final": draft if final is None else final, "remarks": remarks, **more}
    return Episode(session=f"s{index}", instruction=instruction, **values)


def run(history, rubric=(), removed=()):
    """The rubric after each session, carrying the standing criteria forward."""
    rubrics = []
    for end in range(1, len(history) + 1):
        rubric = [one for one in rubric if one.standing]
        rubric = evolve(rubric, history[:end], removed).apply(rubric)
        assert evolve(rubric, history[:end], removed) == Evolution()
        rubrics.append(rubric)
    return rubrics


def texts(rubric):
    return [one.text for one in rubric]


def fails(rubric, text):
    return [one.text for one in rubric if (check := check_of(one)) and check.test(text).passed is False]


class Canned:
    name = "canned"

    def __init__(self, *answers):
        self.answers, self.prompts = list(answers), []

    def generate(self, request, on_text=None, stop=None):
        self.prompts.append(request.messages[-1]["content"])
        answer = self.answers.pop(0)
        answer = answer(self.prompts[-1]) if callable(answer) else answer
        return Reply(answer if isinstance(answer, str) else json.dumps(answer))


def test_nothing_is_learnt_from_drafts_left_alone():
    assert run([episode(index) for index in range(4)])[-1] == []
    assert evolve([], []) == Evolution()


def test_one_cut_gives_a_bound_for_its_own_task_and_cuts_to_one_size_make_it_stand():
    first, *_, last = run([episode(index, prose(index, 8 - index), prose(index, 3)) for index in range(3)])
    assert [(one.text, one.standing, one.why) for one in first] == [
        ("Uses at most 45 words.", False, "You shortened the draft.")
    ]
    assert first[0].evidence == (Evidence(session="s0", channel="deliverable", quote="went from 89 to 38 words"),)
    assert fails([one for one in last if one.standing], prose(0, 4))


@pytest.mark.parametrize("sizes", [(20, 10, 30, 15, 25, 20, 10, 35, 15, 30), (20,) * 10, (30, 25, 20, 15, 10, 10)])
def test_someone_who_trims_by_a_fifth_is_given_no_cap(sizes):
    dice, history = random.Random(0), []
    for index, size in enumerate(sizes):
        parts = [dice.choice(SENTENCES[1:]) for _ in range(size)]
        history.append(episode(index, " ".join(parts), " ".join(parts[: size * 4 // 5])))
    assert [one.text for rubric in run(history) for one in rubric if one.standing] == []


def test_a_word_that_goes_with_much_else_is_not_banned():
    drafts = [prose(index).replace("northern", "silent northern") for index in range(3)]
    rewritten = [
        draft.replace("were tracked over two summers in a silent northern", "took two years in one") for draft in drafts
    ]
    rewritten = [text.replace("kept to the same routes", "held their paths") for text in rewritten]
    picked = [draft.replace("silent ", "") for draft in drafts]
    for finals, banned in ((rewritten, False), (picked, True)):
        rubric = run([episode(index, drafts[index], finals[index]) for index in range(3)])[-1]
        assert bool(fails([one for one in rubric if "not contain" in one.text], "All was silent.")) is banned


def test_evidence_against_is_not_forgotten():
    cuts = [episode(index, prose(index, 8), prose(index, 3)) for index in range(15, 18)]
    long = [episode(index, prose(index, 8)) for index in range(15)]
    assert [support(Criterion(text="At most 45 words."), history).supported for history in (cuts, long + cuts[:2])] == [
        True,
        False,
    ]


def test_random_edits_teach_nothing():
    dice, learnt = random.Random(0), 0
    for _ in range(40):
        history = []
        for index in range(6):
            kept = [dice.sample(SENTENCES, dice.randint(3, 6)) for _ in range(2)]
            words = " ".join(kept[0]).format(TOPICS[index]).split()
            changed = [word for word in words if dice.random() > 0.05] if dice.random() < 0.5 else kept[1]
            history.append(episode(index, " ".join(words), " ".join(changed).format(TOPICS[index])))
        learnt += any(one.standing for one in evolve([], history).added)
    assert learnt <= 2


@pytest.mark.parametrize(
    ("draft", "final", "expected"),
    [
        (prose(0), bullets(0), "Uses at least 2 bullets."),
        (bullets(0), prose(0), "Is a single paragraph."),
        (prose(0, gap="\n\n"), prose(0), "Is a single paragraph."),
        (prose(0), "## Summary\n\n" + prose(0), "Has the heading “Summary”."),
        (prose(0), "## Bees at Tarn Moor\n\n" + prose(0), "Starts with a heading."),
        ("# Bees\n\n" + prose(0), prose(0), "Uses no headings."),
        (
            prose(0),
            "Aim: " + prose(0).replace("Longer", "Results: Longer"),
            "Has the labels “Aim:” at the start, “Results:”.",
        ),
        (prose(0).replace("valley.", "valley [3]."), prose(0), "Uses no citations."),
        (prose(0).replace("valley.", "valley!"), prose(0), "Uses no exclamation marks."),
        (prose(0, 2), prose(0, 6), "Uses at least 60 words."),
    ],
)
def test_a_clear_change_of_form_counts_at_once_and_alone(draft, final, expected):
    assert texts(evolve([], [episode(0, draft, final)]).added) == [expected]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (str, lambda text: "Here we show that t" + text[1:], "Starts with “Here we show that”."),
        (str, lambda text: text + " Code is available on request.", "Ends with “Code is available on request.”."),
        (lambda text: text.replace("Longer", "Needless to say, longer"), str, "Does not contain “needless to say”."),
        (lambda text: text.replace("kept to", "utilised"), str, "Does not contain “utilised”."),
    ],
)
def test_a_phrase_counts_after_two_sessions(before, after, expected):
    first, second = run([episode(index, before(prose(index)), after(prose(index))) for index in range(2)])
    assert not any("“" in text for text in texts(first))
    assert texts(second) == [expected]


def test_a_closing_opener_stops_short_of_what_varies():
    endings = [" In practice, hives need shade.", " In practice, nests need cover."]
    rubric = run([episode(index, None, prose(index) + ending) for index, ending in enumerate(endings)])[-1]
    assert texts(rubric) == ["The last sentence starts with “In practice,”."]


def test_two_hype_words_teach_their_family():
    draft = prose(0).replace("northern", "remarkable northern").replace("same", "same exciting")
    rubric = evolve([], [episode(0, draft, prose(0))]).added
    assert fails(rubric, "A groundbreaking result.") == ["Uses no hype words, such as “remarkable” or “exciting”."]


def test_task_content_never_stands():
    history = [episode(index, None, prose(index).replace("valley", "valley at Tarn Moor")) for index in range(2)]
    history += [episode(2, None, "Otters: " + prose(2)), episode(3, say='Mention "Tarn Moor".')]
    rubrics = run(history)
    assert [one.text for rubric in rubrics for one in rubric if one.standing] == []
    assert fails(rubrics[-1], prose(3)) == ['Mention "Tarn Moor".']


def test_a_fault_that_left_with_its_sentence_teaches_nothing_at_once():
    draft = prose(0, 8).replace("placed.", "placed [3]!")
    assert texts(evolve([], [episode(0, draft, prose(0))]).added) == ["Uses at most 55 words."]


def test_a_criterion_outlasts_the_agents_learning_it_and_a_slip():
    history = [episode(0, None, bullets(0)), *(episode(index, bullets(index)) for index in range(1, 50))]
    history[6] = episode(6)
    rubrics = run(history)
    assert {tuple(one.id for one in rubric) for rubric in rubrics} == {(rubrics[0][0].id,)}


def test_an_overlooked_long_draft_does_not_loosen_the_bound():
    history = [episode(index, prose(index, 8), prose(index, 8 if index == 2 else 4)) for index in range(4)]
    assert all(fails(rubric, prose(0, 5)) and not fails(rubric, prose(0, 4)) for rubric in run(history))


def test_a_bound_moves_under_its_id():
    sizes = [(8, 2), (6, 2), (8, 3), (7, 3)]
    _, first, _, second = run([episode(at, prose(at, old), prose(at, new)) for at, (old, new) in enumerate(sizes)])
    assert first[0].text == "Uses at most 30 words."
    assert (first[0].id, "Uses at most 40 words.") in [(one.id, one.text) for one in second]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (bullets, prose),
        (lambda index: prose(index, 5), lambda index: prose(index, 2)),
        (lambda index: prose(index, 2), lambda index: prose(index, 6)),
        (lambda index: "We show: " + prose(index), lambda index: "Put simply, " + prose(index)),
    ],
)
def test_a_change_of_mind_is_followed(old, new):
    history = [episode(index, prose(index, 8), old(index)) for index in range(5)]
    history += [episode(index, old(index), new(index)) for index in range(5, 9)]
    rubrics = [[one for one in rubric if one.standing] for rubric in run(history)]
    assert not fails(rubrics[4], old(7))
    assert not fails(rubrics[6], new(7)) and not fails(rubrics[8], new(7))
    assert fails(rubrics[8], old(7))


def test_a_criterion_that_accepted_versions_keep_failing_is_retired():
    history = [episode(index, None, bullets(index)) for index in range(4)] + [episode(index) for index in range(4, 7)]
    assert [len(rubric) for rubric in run(history)] == [1, 1, 1, 1, 1, 0, 0]


def test_an_open_session_counts_fixes_but_not_faults_still_there():
    rubric = evolve([], [episode(0, None, bullets(0))]).added
    edit = Edit(before=prose(1) + " Wow!", after=prose(1) + " Wow.")
    open_one = episode(1, edit.before, edit.after, accepted=False, edits=(edit,))
    evolution = evolve(rubric, [episode(0, None, bullets(0)), open_one])
    assert (texts(evolution.added), evolution.retired) == (["Uses no exclamation marks."], [])


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Too long, keep it under 30 words please.", [("Keep it under 30 words.", True)]),
        ("Can you use bullet points this time?", [("Use bullet points.", False)]),
        ("I always want a modest tone.", [("I want a modest tone.", True)]),
        ("Explain why the tags matter.", [("Explain why the tags matter.", False)]),
        ("No headings. Use bullet points this time.", [("Use bullet points.", False), ("No headings.", True)]),
        ("Use bullet points. Just this once.", [("Use bullet points.", False)]),
        ("You used bullet points.", []),
        ("Thanks, that looks good. Make it better.", []),
    ],
)
def test_messages(message, expected):
    added = evolve([], [episode(0, say=message, accepted=False)]).added
    assert [(one.text, one.standing) for one in added] == expected


def test_a_condition_is_not_cut_down_to_a_check():
    [kept] = evolve([], [episode(0, say="Always stay under 30 words, unless it is a survey.", accepted=False)]).added
    assert (kept.check, kept.text) == (None, "Stay under 30 words, unless it is a survey.")


def test_a_request_made_twice_comes_to_stand():
    rubrics = run([episode(index, say="Use a modest tone.") for index in range(2)])
    assert [[one.standing for one in rubric] for rubric in rubrics] == [[False], [True]]


def test_comments_and_plan_steps_are_read():
    remarks = (
        Remark(channel="deliverable", text="I hate this word.", quote="tracked"),
        Remark(channel="plan", text="Check that it is under 30 words"),
    )
    added = evolve([], [episode(0, accepted=False).model_copy(update={"remarks": remarks})]).added
    assert len(fails(added, prose(0))) == 2
    assert {one.evidence[0].channel for one in added} == {"deliverable", "plan"}


def test_a_one_off_neither_stands_nor_unseats_a_habit():
    history = [
        episode(0, bullets(0), prose(0)),
        episode(1, None, bullets(1), "Use bullet points this time."),
        episode(2),
    ]
    first, second, third = run(history)
    assert [one.standing for one in second] == [True, False]
    assert third == first


def test_a_stated_bound_replaces_a_mined_one_under_its_id():
    cuts = [episode(index, prose(index, 8 - index), prose(index, 2)) for index in range(2)]
    _, first, second = run([*cuts, episode(2, say="Use at most 70 words.")])
    assert [(one.id, one.text) for one in second] == [(first[0].id, "Use at most 70 words.")]


def test_a_removed_criterion_and_its_variants_stay_out():
    history = [
        episode(index, prose(index, 8), prose(index, 2 + index % 2), "Keep it under 40 words.") for index in range(3)
    ]
    removed = [Criterion(text="Uses at most 55 words.", origin="evolved"), Criterion(text="Uses a modest tone.")]
    assert run([*history, episode(4, prose(4, 3), say="I always want a modest tone.")], removed=removed)[-1] == []


def test_the_persons_criterion_is_not_reworded_doubled_or_retired_by_edits():
    theirs = [Criterion(text="no more than 70 words pls"), Criterion(text="No bullet points.")]
    assert (
        run([episode(index, prose(index, 8), prose(index, 4 + index % 2)) for index in range(3)], theirs)[-1] == theirs
    )
    assert run([episode(index, None, bullets(index)) for index in range(4)], theirs)[-1] == theirs


def test_only_their_own_later_words_retire_the_persons_criterion():
    theirs = Criterion(text="No bullet points.")
    history = [episode(0, None, bullets(0), "From now on, use bullet points.")]
    assert texts(run(history, [theirs])[-1]) == ["Use bullet points."]
    later = Criterion(text="Use bullet points.")
    assert run([episode(0)], [theirs, later])[-1] == [later]


def test_a_criterion_written_after_a_message_wins():
    history = [episode(0, say="Use bullet points.", accepted=False)]
    theirs = Criterion(text="No bullet points.")
    rubric = [*evolve([], history).added, theirs]
    assert [(one.id, one.text) for one in run(history, rubric)[-1]] == [(theirs.id, theirs.text)]


def test_the_rubric_stays_short():
    draft = (
        "# T\n\n**I** can't; you see — it's (so) *odd*! 😀 Why? A & B… [1] #tag https://a.org TODO: \"x\" 5% CNN. " * 2
    )
    history = [
        episode(index, draft, "T I cannot you see it is so odd why a b tag x".replace("I ", "")) for index in range(3)
    ]
    assert 0 < len(run(history)[-1]) <= MOST_LEARNT


def test_very_long_texts():
    draft = " ".join(f"Sentence {index} tells of the valley once more." for index in range(8000))
    assert "Uses at most 36800 words." in texts(
        evolve([], [episode(0, draft, draft[: draft.index("Sentence 4000")])]).added
    )


def test_bounds():
    assert ceilings([(130, 70), (118, 78), (140, 66), (125, 125)])[0] == 80
    assert ceilings([(100, 98)]) == floors([(100, 104)]) == []


def test_replacements_are_repeated_and_current():
    history = [
        episode(index, prose(index).replace("kept to", "really utilised").replace("more", "far more"), prose(index))
        for index in range(3)
    ]
    assert replacements(history[:1]) == {}
    assert replacements(history) == {"really utilised": "kept to", "far": ""}
    assert replacements([*history, *(episode(index, history[0].draft) for index in (3, 4))]) == {}


def test_a_label_is_no_part_of_a_replacement():
    draft, final = "We tracked the {} for two long summers.", "Method: The authors tracked the {} for two long summers."
    history = [episode(index, draft.format(TOPICS[index]), final.format(TOPICS[index])) for index in range(2)]
    assert replacements(history) == {"we": "the authors"}


def test_replacing_a_stub_sets_no_least_length():
    assert evolve([], [episode(0, "See the link.", prose(0))]).added == []


def test_a_new_opening_is_no_replacement():
    history = [episode(index, f"Notably, {prose(index)}", f"We show that {prose(index)}") for index in range(2)]
    assert replacements(history) == {}


def test_support():
    history = [episode(0, prose(0, 8), prose(0, 2)), episode(1, prose(1, 8)), episode(2, prose(2, 8), prose(2, 2))]
    found = support(Criterion(text="At most 30 words."), history)
    assert (found.sessions_for, found.sessions_against, found.supported) == (("s0", "s2"), ("s1",), True)
    for idle in ("At most 500 words.", "Be clear and concise.", "Use bullet points."):
        assert not support(Criterion(text=idle), history).supported
    assert support(Criterion(text="Uses a modest tone."), [episode(0, say="I always want a modest tone.")]).supported


def test_no_model_is_asked_about_one_session():
    evolution = evolve([], [episode(0, None, bullets(0))], model=(model := Canned()))
    assert ([check_of(one) for one in evolution.added], model.prompts) == ([Count(unit="bullets", low=2)], [])


def test_paper_rewrites_without_mining():
    rubric = [
        Criterion(text="Is clear.", origin="plan"),
        Criterion(text="Is long.", origin="plan"),
        Criterion(text="No jargon."),
    ]
    lines = [(1, "Is clear to a layperson."), (3, "Avoids all jargon."), (0, "Names the site."), (0, "Is witty.")]
    model = Canned({"criteria": [{"number": number, "text": text} for number, text in lines]})
    evolution = evolve(rubric, [episode(0, None, bullets(0))], [Criterion(text="Is witty.")], model, paper=True)
    assert texts(evolution.apply(rubric)) == ["Is clear to a layperson.", "No jargon.", "Names the site."]
    assert evolution.changed[0].id == rubric[0].id
    assert "3. No jargon. (written by the person)" in model.prompts[0]
    assert "- Is witty." in model.prompts[0]


@pytest.mark.parametrize("answer", ["", "{", '{"criteria": []}', '{"criteria": [{"text": 3}]}', "[1]"])
def test_paper_ignores_a_malformed_reply(answer):
    rubric = [Criterion(text="Is clear.", origin="plan")]
    assert evolve(rubric, [episode(0)], model=Canned(answer), paper=True).apply(rubric) == rubric


def test_paper_needs_a_model():
    with pytest.raises(TahiError, match="language model"):
        evolve([], [episode(0)], paper=True)


def test_the_replacement_for_a_banned_phrase_is_not_required():
    remark = Remark(channel="message", text='Never say "we". Say "the authors".')
    text = "Bees dance to share a route."
    episode = Episode(session="s1", instruction="Describe bees.", draft=text, final=text, remarks=(remark,))
    assert [criterion.text for criterion in evolve([], [episode]).added] == ['Never say "we".']


def test_a_lower_bound_leaves_room_below_an_upper_one():
    sizes = [(2, 6), (12, 6), (2, 6), (12, 6), (2, 6)]
    history = [episode(index, prose(index, before), prose(index, after)) for index, (before, after) in enumerate(sizes)]
    lows = [one.check["low"] for one in run(history)[-1] if one.check.get("unit") == "words"]
    assert 0 < max(lows) <= 0.75 * len(prose(0, 6).split())


def test_edits_that_a_request_explains_add_nothing_to_it():
    def seen(index, subject, **more):
        line = "{} saw the {} leave."
        return episode(index, *(line.format(who, TOPICS[index]) for who in (subject, TOPICS[index].title())), **more)

    person = "Does not use the first person."
    history = [*(seen(index, "We") for index in range(4)), seen(4, "We", say='Never say "we".'), seen(5, "Our team")]
    rubrics = run(history)
    assert [person in texts(rubric) for rubric in rubrics[3:]] == [True, False, True]
    assert fails(rubrics[4], "We came.") == ['Never say "we".']


def test_a_stated_word_limit_is_not_doubled_by_a_count_of_sentences():
    cuts = [episode(index, prose(index, 8), prose(index, 3)) for index in range(3)]
    assert "Uses at most 3 sentences." in texts(run(cuts)[-1])
    assert "Uses at most 3 sentences." not in texts(run(cuts, [Criterion(text="At most 45 words.")])[-1])


def test_a_ban_that_is_said_again_is_not_added_again():
    written = Criterion(text='No "we" or "our".')
    assert run([episode(0, say='Never say "we".')], [written])[-1] == [written]


def test_a_sign_off_is_learnt_apart_from_the_name_below_it():
    mails = [episode(index, f"{prose(index)}\n\nRegards,\nSam", f"{prose(index)}\n\nCheers\nSam") for index in range(2)]
    rubric = run(mails)[-1]
    assert "Ends with “Cheers”." in fails(rubric, "They have come.\n\nBest,\nSam")
    assert fails(rubric, "They have come.\n\nCheers,\nSam") == []
