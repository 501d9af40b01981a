import pytest

from tahi_nb.core.errors import TahiError
from tahi_nb.rubric.check import AnyOf, all_of, load_check
from tahi_nb.rubric.checks.text_units import FINDERS
from tahi_nb.rubric.checks.typed_checks import Count, Edge, Mentions, Person, Phrase, Repeats, Rule


@pytest.mark.parametrize(
    ("unit", "text", "expected"),
    [
        ("numbers", "1. GPT-4 in 3D gains 4.5% on 1,200 H2O cases [3].", ["4.5", "1,200"]),
        (
            "citations",
            "See [1, 2], (Lee et al., 2020) and Ng (2019), not (in 2020).",
            ["[1, 2]", "Lee et al., 2020", "Ng (2019)"],
        ),
        ("citations", "It ended (March 2020); see [1](http://a.b).", []),
        ("acronyms", "I saw CNNs, a PhD and Phase II in the U.S. A cat.", ["CNN", "PhD", "U.S."]),
        ("contractions", "Ng's cat isn’t here; it's out.", ["isn’t", "it's"]),
        ("colons", "At 10:30 see https://a.org/x. Note: none", [":"]),
        ("commas", "1,200 bees, wasps", [","]),
        ("characters", "# A\n\n**b** c", list("A\nb c")),
        ("dates", "May we meet on 3rd May or 2020-01-02?", ["3rd May", "2020-01-02"]),
        ("em dashes", "a—b, well-known, 3–4\n\n---\n\n- item", ["—"]),
        ("bold spans", "**a** and *b* and __c__", ["**a**", "__c__"]),
        ("italic spans", "**a** and *b*, 2 * 3 * 4, snake_case_name", ["*b*"]),
        ("emoji", "👍🏽 👩‍🔬 → ©", ["👍🏽", "👩‍🔬"]),
        ("hashtags", "# Title\n\n#bees are #1", ["#bees"]),
        ("quotations", "Ng's and the bees' “hum”", ["“hum”"]),
    ],
)
def test_finders(unit, text, expected):
    assert FINDERS[unit](text) == expected


@pytest.mark.parametrize(
    ("check", "text", "expected"),
    [
        (Count(unit="words", low=2, high=3), "a b", True),
        (Count(unit="words", low=2, high=3), "a b c", True),
        (Count(unit="words", low=2, high=3), "a b c d", False),
        (Count(unit="words", high=3, scope="each sentence"), "Go. We go there now.", False),
        (Count(unit="words", high=3, scope="each sentence", average=True), "Go. We go there now.", True),
        (Count(unit="words", high=3, scope="each bullet"), "No list here at all.", None),
        (Count(unit="words", high=3, scope="each sentence", average=True, strict=True), "Go. We go there now.", True),
        (Count(unit="words", high=2, scope="each sentence", average=True, strict=True), "Go. We go there.", False),
        (Count(unit="paragraphs", low=1, high=1), "- a\n- b", False),
        (Count(unit="colons", high=0, scope="title"), "# Bees\n\nNote: they hum.", True),
        (Count(unit="words", low=1, scope="title"), "They hum.", False),
        (Phrase(phrases=["art"], present=False), "Start smart.", True),
        (Phrase(phrases=["don't go"]), "**DON’T**\ngo", True),
        (Phrase(phrases=["delve"], present=False), "It delves.", None),
        (Phrase(phrases=["delve"], present=False, forms=True), "It is delving.", False),
        (Phrase(phrases=["I", "us"], present=False), "The US, i.e. America.", True),
        (Phrase(phrases=["a.*b"]), "a and b", False),
        (Phrase(phrases=["We"], where="start"), "# Title\n\nWe hum.", True),
        (Phrase(phrases=["We"], where="start"), "Weather is fine.", False),
        (Phrase(phrases=["thanks"], where="end"), "Many thanks!\n", True),
        (Phrase(phrases=["?"], where="end"), "Why? No.", False),
        (Phrase(phrases=["Limits"], scope="some heading"), "Limits exist.\n\n## Other", False),
        (Phrase(phrases=["Limits"], scope="some heading"), "Text.\n\n**Limits**\n\nFew.", True),
        (Mentions(phrase="very", high=1), "Very, very, every", False),
        (Repeats(high=2), "Go, go on, GO.", False),
        (Repeats(high=1, length=2), "Go on, go off.", True),
        (Edge(unit="questions", where="end"), "Why? No.", False),
        (Edge(unit="questions", where="end"), "No. **Why?**", True),
        (Edge(unit="numbers", where="start"), "40% agree.", True),
        (Edge(unit="full stops", where="end", present=False, scope="each bullet"), "- a\n- b.", False),
        (Person(person="first"), "A US Phase I trial of a gold mine.", False),
        (Person(person="first singular"), "So do I.", True),
        (Person(person="third"), "Your turn.", False),
        (Rule(name="title case"), "The Life of Bees", True),
        (Rule(name="sentence case"), "The Life of Bees", False),
        (Rule(name="sentence case"), "The life of bees in Kent", True),
        (Rule(name="no repeated sentence"), "It hums. So. it hums!", False),
        (Rule(name="no consecutive opening"), "We go. It is. We stay.", True),
        (Rule(name="no repeated opening"), "We go. It is. We stay.", False),
        (Rule(name="acronyms defined"), "Large language models (LLMs) err. An LLM is big.", True),
        (Rule(name="acronyms defined"), "An LLM errs. A large language model (LLM) is big.", False),
        (Rule(name="numbers in source"), "It has 3.", None),
    ],
)
def test_verdicts(check, text, expected):
    assert check.test(text).passed is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12 hives, 1200 bees, 4.50%", True),
        ("2 million", True),
        ("25 queens", True),
        ("120 bees", False),
        ("4.6%", False),
    ],
)
def test_numbers_in_source(text, expected):
    source = "Twelve hives held 1,200 bees and twenty-five queens, up 4.5%, for 2,000,000 flowers."
    assert Rule(name="numbers in source").test(text, source).passed is expected


def test_reasons_give_the_count_or_the_quotation():
    assert Count(unit="words", high=2).test("a b c").reason == "3 words; there should be at most 2."
    assert Phrase(phrases=["novel"], present=False).test("A Novel way").reason == "Contains “Novel”."


def test_combinations_follow_three_valued_logic():
    yes, no, unsure = Count(unit="words", low=1), Count(unit="words", low=9), Rule(name="numbers in source")
    pairs = [(yes, no), (yes, unsure), (no, unsure)]
    assert [all_of(pair).test("a").passed for pair in pairs] == [False, None, False]
    assert [AnyOf(checks=pair).test("a").passed for pair in pairs] == [True, True, None]


@pytest.mark.parametrize(
    "data",
    [
        {"kind": "python", "code": "1"},
        {"kind": "count", "unit": "words"},
        {"kind": "count", "unit": "words", "low": 5, "high": 2},
        {"kind": "phrase", "phrases": [" "]},
        "count",
    ],
)
def test_invalid_checks_are_refused(data):
    with pytest.raises(TahiError, match="Not a valid check"):
        load_check(data)
