"""Criteria on e-mails. The messages and their labels are model-written."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tahi_nb import grade
from tahi_nb.rubric.checks.letters import read_letter
from tahi_nb.rubric.checks.relations import contradicts
from tahi_nb.rubric.entailment import Entailment
from tahi_nb.rubric.grammar.compiler import compile_criterion

BODY = "Thanks for writing. The frames left us on 3 May. Does that suit?"
GREETINGS = ["Hi Ana,\n\n", "Hi Ana\n\n", "Hi Ana!\n", "Subject: Your Order\n\nHi Ana,\n\n", "**Hi Ana,**\r\n\r\n"]
SIGN_OFFS = [
    "\n\nCheers\nSam",
    "\n\nCheers,\nSam",
    "\nCheers, Sam",
    "\n\nCheers!\n\nSam\n",
    "\n\nCheers,\n- Sam",
    "\r\n\r\nCheers,  \r\nSam Lee\r\nSupport team | Acme Ltd.\r\nsam@example.org",
    "\n\nCheers\n--\nSam",
]
MET = """Sign off with "Cheers"|Sign off with Cheers|Ends with "Cheers"|Sign off as Sam|Sign off with "Cheers, [name]"
Never sign off with "Best"|Start with "Hi"|Start with "Hi [first name]"|Start with "Hi X"|Open with "Thanks"
Never start with "Dear"|Has a greeting|Starts with a greeting|Include a greeting and a sign-off|Ends with a sign-off
End with a question|The first sentence says "thanks"|One paragraph|Three sentences max
Exactly three sentences|Each paragraph has at least two sentences|No bullets|No headings|The body is under 14 words
Each sentence starts with a capital letter|Sentence case|Include a date|No links in the body"""
BROKEN = """Sign off with "Best"|Sign off with "Best wishes"|Never sign off with "Cheers"|Don't end with "Cheers"
Sign off as Ana|Sign off with "Thanks"|Start with "Dear"|Start with "Dear [name]"|Don't start with "Thanks"
Never open with "Hi"|No greeting|No sign-off|Don't end with a question|Start with a question
At least two paragraphs|At least four sentences|The body is under 13 words|End with a full stop"""


def passed(text, criterion):
    return grade(text, criterion).passed


@pytest.mark.parametrize(("criteria", "expected"), [(MET, True), (BROKEN, False)], ids=["met", "broken"])
def test_a_verdict_does_not_depend_on_how_a_letter_is_laid_out(criteria, expected):
    mails = [greeting + BODY + sign_off for greeting in GREETINGS for sign_off in SIGN_OFFS]
    listed = criteria.replace("\n", "|").split("|")
    assert {one: mail for one in listed for mail in mails if passed(mail, one) is not expected} == {}


@pytest.mark.parametrize(
    ("criterion", "text", "expected"),
    [
        ('Sign off with "Cheers"', "See the report. Cheers!", True),
        ('Sign off with "Cheers"', "Hi Ana, see the report. Cheers, Sam", True),
        ('Sign off with "Cheers"', "See the report.\n\nCheers,\nSam\n\nP.S. It is long.", True),
        ('Sign off with "Cheers"', "Cheers rang out. Bye.", False),
        ('Sign off with "Cheers"', "Cheers, that helps.\n\nBest,\nSam", False),
        ('Sign off with "Cheers"', "Hi Ana,\nIt came.\nCheers,\nSam\n\nThis e-mail is meant only for you.", True),
        (
            'Sign off with "Cheers"',
            "It came.\n\nCheers,\nSam\nHelp | Acme | 12 High Street, Leeds | 0113 496 0000",
            True,
        ),
        ('Sign off with "Cheers"', "Has it come? Cheers Sam", True),
        ("One paragraph", "hi ana\n\nhas it come?\n\nthanks\nsam", True),
        ("Two paragraphs", "Hi Ana,\n\nWe need these:\n\nGloves\nVeil", True),
        ("Has a greeting", "This is the reply that I would send:\n\nDear Ana,\n\nIt has come.", None),
        ('Sign off with "Onwards"', "See the report.\n\nOnwards,\nSam", True),
        ('Sign off with "Ta"', "See the report.\n\nTa\nSam", True),
        ('Sign off with "Thanks, Sam"', "See the report.\n\nThanks!\nSam", True),
        ('Sign off with "Best"', "See the report.\n\nBest regards,\nSam", None),
        ('Sign off with "Thanks"', "Hi Ana,\n\nIt has come. Thanks for waiting!\n\nSam", None),
        ('Never sign off with "Best"', "I will do my best.\n\nCheers,\nSam", True),
        ('End with "Let me know."', "It has come. Let me know.\n\nBest,\nSam", True),
        ('Start with "Hi [name]"', "Hi there,\n\nIt has come.", False),
        ('Start with "Hi [name]"', "Hi\nIt has come.", False),
        ('Start with "Hi [first name]"', "Hi Dr Ng,\n\nIt has come.", False),
        ('No "[Your Name]"', "It has come.\n\nBest,\nSam", True),
        ('No "Dear [Name]"', "Dear Ana,\n\nIt has come.", None),
        ('Don\'t start with "I"', "Hi Ana, I have it.", False),
        ('The first line is "Hi Ana"', "Subject: Frames\n\nHi Ana,\n\nThey have come.", None),
        ("Has a greeting", "Dear Sir or Madam,\n\nThe frames have come.", True),
        ("Has a greeting", "Good morning, Dr. Ng. The frames have come.", True),
        ("Has a greeting", "The frames have come at last.", False),
        ("Has a greeting", "Thanks for waiting so long, Ana. They have come.", None),
        ("Has a sign-off", "Hi Ana,\n\nThe frames have come at last.", False),
        ("Has a sign-off", "Hi Ana,\n\nThe frames have come at last.\n\nSam", None),
        ("Has a title", "Hi Ana\n\nThe frames have come.", False),
        ("Two sentences max", "Hi Ana,\n\nThey have come. All are sound.\n\nThanks!", None),
        ("At most 2 lines", "Hi Ana,\n\nThey have come.\n\nBest,\nSam", None),
        ("No bullets", "Hi Ana,\n\nPlease bring:\n\n- Gloves", False),
        ("Exactly 2 bullets", "Hi Ana,\n\nBring these.\n\n- Gloves.\n- Veil", True),
        ("No acronyms", "They have come.\n\nBest,\nSam\n\nP.S. Bring gloves.", True),
        ("Give a date", "They will come on Friday.", None),
        ("Give a date", "They will come soon.", False),
        ("Include a reference", "Your reference is AB-1234.", None),
        ("Give a quote", "It would cost £400.", None),
        ("Stay on the subject", "They have come.", None),
        ("Start with thanks", "Thank you for writing.", None),
    ],
)
def test_a_verdict_is_right_or_unsure(criterion, text, expected):
    assert passed(text, criterion) is expected


@pytest.mark.parametrize(
    "text",
    [
        "Abstract:\nBees dance.\n\nKeywords: bees",
        "Morning Routines\n\nBees wake early.",
        "Hey Jude is a song. We love it.",
        "Bees like these.\n\n- Clover\n- Lime",
        "Roses are red,\nviolets are blue,\nbees are busy",
        "Bees dance.\n\n## Best Practice",
        "Clover is good.\n\nLime is best",
    ],
)
def test_other_texts_are_all_body(text):
    assert read_letter(text) == ("", text, "", "", "", "", text)


@settings(max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*GREETINGS, *SIGN_OFFS, BODY, "\n", " ", "**", "Sam", "Hi, ", "\nP.S. Yes", "# A\n"])))
def test_the_pieces_make_up_the_text(pieces):
    text = "".join(pieces)
    assert "".join(read_letter(text)[:4]) == text


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ('Sign off with "Cheers"', 'Sign off with "Best"', True),
        ('Sign off with "Cheers"', "Sign off as Sam", False),
        ('Sign off with "Cheers"', 'End with "Let me know."', False),
        ('Start with "Hi"', 'Start with "Dear"', True),
        ('Start with "Hi"', 'Start with "Thanks"', False),
        ('Start with "Hi"', "No greeting", True),
    ],
)
def test_a_letter_has_room_for_a_greeting_an_opening_a_sign_off_and_a_name(one, other, expected):
    assert contradicts(compile_criterion(one).check, compile_criterion(other).check) is expected


@pytest.mark.parametrize(
    ("criterion", "grader"),
    [
        ("Is faithful to the customer's message", "entailment"),
        ("No numbers in the e-mail", "check"),
    ],
)
def test_the_message_that_is_answered_is_the_source(criterion, grader):
    assert compile_criterion(criterion).grader == grader


class Literal(Entailment):
    """Supports a sentence only if the source has it word for word."""

    def _spans(self, text):
        return [(0, len(text))]

    def support(self, passage, claim):
        return float(claim in passage)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("They have come.", True),
        ("Thanks for writing. They have come.", None),
        ("Thanks for writing. They broke.", False),
    ],
)
def test_politeness_is_not_an_unsupported_claim(body, expected):
    assert Literal().grade(f"Hi Ana\n\n{body}\n\nCheers\nSam", "They have come.").passed is expected
