"""A check decides only what it read in full, and only in a language that it knows. The cases are model-written."""

import sys

import pytest

from tahi_nb import grade
from tahi_nb.core.criteria import Criterion
from tahi_nb.core.diffs import changes, merge, shorten, word_diff
from tahi_nb.core.history import Episode
from tahi_nb.domains.text.text_checker import TextChecker
from tahi_nb.domains.text.text_repair import repair
from tahi_nb.rubric.checks.prose import sentences, words

HAIKU = "An old silent pond\nA frog jumps into the pond\nSplash! Silence again"
STARRED = "# Bees\n\n* They hum\n* They dance\n* They rest"
ENGLISH = "The parcel left the depot this morning, and the driver has your address. "
GERMAN = "Ich glaube, wir melden uns."


@pytest.mark.parametrize(
    ("text", "criterion", "right"),
    [
        ("The gate was shut. Nothing more to add.", 'Ends with "That is all." or "Nothing more to add."', True),
        ("The gate was shut. That is all.", 'Ends with "That is all." or "Nothing more to add."', True),
        ("Nothing more to add. The gate was shut.", 'Ends with "That is all." or "Nothing more to add."', False),
        ("Oops. It fell.", 'Does not say "Sorry." or "Oops."', False),
        ("Quiet queues form.", "Does not contain the letter 'q'", False),
        ("Long lines form.", "Does not contain the letter 'q'", True),
        ("Quiet queues form.", "The letter u appears at least 3 times", True),
        (STARRED, 'Each bullet starts with "*"', True),
        (STARRED, 'Each bullet starts with "-"', False),
        (STARRED, "Each bullet starts with an asterisk", True),
        (STARRED, 'Each heading starts with "#"', True),
        ("The kettle boiled.", 'Mentions "teapot" only once', False),
        ("The teapot cooled.", 'Mentions "teapot" only once', True),
        (STARRED, "Only 2 bullets", False),
        ("# Bees and wasps\n\nThey hum.", 'The title is "Bees"', False),
        ("Ana, not Sam. Why?", "Ends with a question", True),
        ("It is cafe\u0301 time.", 'Contains "café"', True),
        ("Quiet queues form.", "No first person", True),
        (ENGLISH * 9 + "The café opens. Thanks, José Muñoz.", "No first person", True),
        ("I agree.", "No first person", False),
        ('```json\n{"hives": [1, 2]}\n```', "Is valid JSON", True),
        ("Here it is: {}", "Is valid JSON", False),
        ("“Bees hum.”\n", "Is enclosed in quotation marks", True),
        ('"Bees hum," she said.', "Is enclosed in quotation marks", False),
        ("It came.\n\nPS: Bring gloves.", "Has a postscript", True),
        ("The GPS came. Ps and Qs.", "Has a postscript", False),
        ("**Bees** hum and *wasps* sting.", "Exactly 2 emphasised spans", True),
        ("Bees hum.\n\nWasps sting.\n\nAnts dig.", 'The second paragraph starts with "Wasps"', True),
        (GERMAN * 3, "Written in German", True),
        (ENGLISH, "Written in German", False),
        ("Stay at [Hotel 1] or [Hotel 2], as [Lee 2020] and [3] advise.", "Exactly 2 placeholders", True),
        (GERMAN, "Under 6 words, no semicolons", True),
        ("Wir kommen morgen. Danach gehen wir.", "Exactly two sentences", True),
        ("我们今天去北京大学参观图书馆。" * 70, "Keep it under 50 words", False),
        ("我们去北京。", 'Contains "北京"', True),
        ("你好，再见。", "No commas", False),
        ("मधुमक्खियाँ नाचती हैं। वे उड़ती हैं।", "Exactly two sentences", True),
        ("👨‍👩‍👧‍👦 hello all", "At most 11 characters", True),
    ],
)
def test_what_has_a_definite_answer_gets_it(text, criterion, right):
    assert grade(text, criterion).passed is right


@pytest.mark.parametrize(
    ("text", "criterion"),
    [
        (HAIKU, 'Is written as a "haiku"'),
        (HAIKU, 'Should not be "boring"'),
        (HAIKU, 'Ends with a "call to action"'),
        (HAIKU, 'Uses "active voice"'),
        (HAIKU, "Say please, no emoji"),
        (HAIKU, "One sentence is under 5 words"),
        (HAIKU, "Is under 5 words, including the title"),
        (HAIKU, 'No abbreviations such as "info"'),
        (HAIKU, "No semicolons. Period."),
        (HAIKU, "Under 3 words and friendly"),
        (STARRED, "Only 4 bullets"),
        (STARRED + "\n\nAnd a paragraph.", "Is entirely in bullets"),
        ("# Bees\n\nNote: they hum.", "Has a heading with no colon"),
        ("Why? It is so.", "Is a question"),
        ("Quiet queues form.", 'Does not contain "q"'),
        ("Two teapots.", 'Mentions "teapot" once'),
        ("It is state of the art.", 'Does not contain "state-of-the-art"'),
        ('She said "I will go."', "Written in the third person"),
        (GERMAN, "No first person"),
        ("Ja, gern.", "Written in German"),
        (GERMAN, "Written in the first person"),
        ("J'ai vu qu'il pleut aujourd'hui.", "No contractions"),
        ("The report is attached, as promised last week.\n\n" * 9 + GERMAN * 2, "No first person"),
        (f"{ENGLISH} {GERMAN}", "No first person"),
        (f"{ENGLISH} Je pense que nous viendrons demain. {ENGLISH}", "No first person"),
        (f"{ENGLISH * 9} 我们今天去北京。", "No first person"),
        ("Wir treffen uns am dritten Mai im Garten.", "Includes a date"),
        ("Wir kommen z. B. am 3. Mai zu euch.", "Exactly one sentence"),
        ("ภาษาไทยง่ายนิดเดียว ผมชอบกินข้าว วันนี้อากาศดี", "At most one sentence"),
        ("我们去北京。", "Is in upper case"),
    ],
)
def test_what_was_not_read_in_full_or_needs_english_is_unsure(text, criterion):
    assert grade(text, criterion).passed is None


def test_plain_english_needs_no_language_model(monkeypatch):
    monkeypatch.setitem(sys.modules, "py3langid", None)
    text = (
        ENGLISH * 2 + "Quiet queues form daily. Lee et al. agree.\n\n- Faster page load times\n\nBest wishes,\nAna Diaz"
    )
    assert grade(text, "No first person").passed is True


def test_a_check_stored_without_the_newer_fields_still_grades():
    stored = Criterion(text="Once.", check={"kind": "mentions", "scope": "text", "phrase": "q", "low": 0, "high": 1})
    assert [grade(text, stored).passed for text in ("q", "q q")] == [True, False]


def test_other_scripts_are_cut_into_words_and_sentences():
    assert words("我们今天去北京。") == ["我们", "今天", "去", "北京"]
    assert words("ภาษาไทยง่าย") == ["ภาษา", "ไทย", "ง่าย"]
    assert words("नाचती हैं।") == ["नाचती", "हैं"]
    assert sentences("هل أنت هنا؟ نعم.") == ["هل أنت هنا؟", "نعم."]


@pytest.mark.parametrize("frame", ["{}", "<p>{}</p>"])
@pytest.mark.parametrize(
    ("old", "new", "removed", "added"),
    [
        ("我们今天去北京", "我们明天去北京", "今天", "明天"),
        ("वह नाचती है", "वह नाचता है", "नाचती", "नाचता"),
        ("ผมชอบข้าว", "ผมชอบน้ำ", "ข้าว", "น้ำ"),
        ("Good 👍🏽", "Good 👍🏿", "👍🏽", "👍🏿"),
    ],
)
def test_a_diff_changes_whole_words_and_letters(frame, old, new, removed, added):
    pieces = word_diff(frame.format(old), frame.format(new))
    assert [piece.text for piece in pieces if piece.kind != "same"] == [removed, added]


def test_edits_to_different_chinese_words_merge():
    assert merge("我们今天去北京", "我们明天去北京", "我们今天去上海") == "我们明天去上海"


def test_a_shortened_line_and_a_broken_character_stay_whole():
    assert shorten("👍🏽" * 5, 4) == "👍🏽" * 3 + "…"
    assert changes("a \ud83d b", "a \ud83d c") == [(4, 5, "c")]


def test_no_wording_is_mined_from_another_language():
    history = [
        Episode(
            session=animal,
            instruction=f"Schreibe über {animal}.",
            draft=f"Die {animal} können zählen und sie finden auch das Futter sehr schnell.",
            final=f"Die {animal} können zählen, sie finden das Futter sehr schnell.",
        )
        for animal in ("Bienen", "Krähen", "Ameisen")
    ]
    assert [finding.text for finding in TextChecker().mine(history) if finding.check.kind != "count"] == []
    assert TextChecker().replacements(history) == {}


def test_no_english_is_put_into_another_language():
    text = "Das Gift wirkt also nicht bei allen Bienen im Stock."
    assert repair(text, [], replacements={"also": "", "gift": "present"}).text == text
