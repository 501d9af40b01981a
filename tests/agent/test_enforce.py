import re
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tahi_nb.agent.assignment import AgentSetup, Assignment, Progress
from tahi_nb.agent.enforce import write_file
from tahi_nb.agent.planner import only_step
from tahi_nb.agent.turn_log import scratch_log
from tahi_nb.core.criteria import Criterion
from tahi_nb.core.errors import TahiError
from tahi_nb.core.settings import Arm
from tahi_nb.core.tasks import Task
from tahi_nb.domains.text.rewording import guarded, replaced, stripped
from tahi_nb.domains.text.text_domain import TEXT
from tahi_nb.domains.text.text_repair import repair
from tahi_nb.inputs.settings_file import default_text, parse_settings, with_values
from tahi_nb.models.protocol import Reply
from tahi_nb.rubric.check import all_of
from tahi_nb.rubric.checks.typed_checks import Count, Edge, Phrase, Rule

ASK = "Write about bees."
DRAFT = "Bees dance in the dark hive. Others follow them closely. The angle gives the way. It may not work in rain."


class Stubborn:
    """Ignores the prompt, and streams its next script word by word until it is stopped."""

    name = "stubborn"

    def __init__(self, *scripts):
        self.scripts, self.requests = scripts, []

    def generate(self, request, on_text=None, stop=None):
        script = self.scripts[min(len(self.requests), len(self.scripts) - 1)]
        self.requests.append(request)
        if isinstance(script, Exception):
            raise script
        text = ""
        for word in re.findall(r"\S+\s*", script):
            if stop and stop():
                return Reply(text, "stopped", 1, 1)
            text += word
            if on_text:
                on_text(text)
        return Reply(text, "done", 1, 1)


def wanting(*checks):
    return [
        Criterion(id=f"c{index}", text=one.describe(), check=one.model_dump(mode="json"))
        for index, one in enumerate(checks)
    ]


def enforce(model, instruction, criteria, source, retries=2, stop=lambda: False):
    agent = AgentSetup(
        model, parse_settings(with_values(default_text(), {"enforce.retries": retries})), Arm(enforce=True)
    )
    state = scratch_log(Task(id="bees", instruction=instruction, source=source), criteria).read()
    assignment, attempts = Assignment(agent, state, only_step(TEXT), TEXT.checker, Progress(stopped=stop)), []
    reply, unenforced = write_file(TEXT.writer, assignment, attempts.append)
    return SimpleNamespace(text=reply.text, reply=reply, unenforced=unenforced, attempts=attempts)


def none(unit):
    return Count(unit=unit, high=0)


@pytest.mark.parametrize(
    ("text", "check", "expected"),
    [
        ("One ran. Two sat.", Count(unit="bullets", low=2), "- One ran.\n- Two sat."),
        (
            "Al ran. Bo sat. Cy hid. Di ate.",
            Count(unit="bullets", low=2, high=2),
            "- Al ran. Bo sat.\n- Cy hid. Di ate.",
        ),
        ("Facts.\n\n- One ran\n- Two sat.", none("list items"), "Facts.\n\nOne ran. Two sat."),
        ("# T\n\nOne ran.\n\nTwo sat.", Count(unit="paragraphs", high=1), "# T\n\nOne ran. Two sat."),
        ("One ran. Two sat.", Count(unit="paragraphs", low=2), "One ran.\n\nTwo sat."),
        ("# Abstract\n\nOne ran.", none("headings"), "One ran."),
        ("# It does not work\n\nOne ran.", none("headings"), "It does not work\n\nOne ran."),
        ("One ran.", Edge(unit="headings", where="start"), "# Bee dances\n\nOne ran."),
        ("One ran.", Phrase(phrases=("Summary",), scope="some heading"), "# Summary\n\nOne ran."),
        ("One ran.", Phrase(phrases=("TL;DR:",), where="start"), "TL;DR: One ran."),
        ("Abstract: one ran.", Phrase(phrases=("Abstract:",), present=False), "One ran."),
        ("One ran.", Phrase(phrases=("Code is online.",), where="end"), "One ran.\n\nCode is online."),
        ("It ran [1, 2] fast (Ng et al., 2020).", none("citations"), "It ran fast."),
        ("It is **not** so, `**x**`.", none("Markdown marks"), "It is **not** so, `**x**`."),
        ("It is **not** so.", none("bold spans"), "It is not so."),
        (
            "It ran! It can't stop.",
            all_of([none("exclamation marks"), none("contractions")]),
            "It ran. It cannot stop.",
        ),
        (
            "The bees ran home. It sat. The bees ran home.",
            Rule(name="no repeated sentence"),
            "The bees ran home. It sat.",
        ),
    ],
)
def test_repairs(text, check, expected):
    assert repair(text, [check], "Title: Bee dances").text == expected


@pytest.mark.parametrize(
    ("text", "check"),
    [
        (DRAFT, Count(unit="words", high=10)),
        (DRAFT, Phrase(phrases=("may",), present=False)),
        (DRAFT, Phrase(phrases=("We show that",), where="start")),
        (DRAFT, Phrase(phrases=("Results:",))),
        ("It fell by 5%.", none("numbers")),
        ("Scores lie in [1, 5].", none("citations")),
        ("Ng (2020) disagrees.", none("citations")),
        ("We do not claim that bees count, and they fly well.", Count(unit="words", high=8, scope="each sentence")),
        ("There are 5! orders.", none("exclamation marks")),
        ("```\na\n\nb\n```\n\nOne ran. Two sat.", Count(unit="bullets", low=2)),
        ("<p>One ran. Two sat.</p>", Count(unit="bullets", low=2)),
    ],
)
def test_what_would_change_the_meaning_is_left(text, check):
    assert repair(text, [check]).text == text


@pytest.mark.parametrize(
    ("text", "table", "expected"),
    [
        ("Basically, we utilise a novel assay.", {"basically": "", "utilise": "use", "novel": ""}, "We use an assay."),
        ("It is, in fact, so.", {"in fact": ""}, "It is so."),
        ("The idea is novel. A novel and cheap test.", {"novel": ""}, None),
        ("It may not fail in ten.", {"may": "will", "not": "", "ten": "many", "fail": "work"}, None),
        ("It is safe.", {"safe": "unsafe"}, None),
        ('She said "we utilise it" at https://a.org/utilise', {"utilise": "use"}, None),
    ],
)
def test_replacements(text, table, expected):
    assert replaced(text, table) == (expected or text)


PIECES = [
    "It may not work",
    "We saw 3.5 bees",
    "**no** gain",
    "can't",
    ". ",
    "! ",
    "; it ",
    "\n\n",
    "\n- ",
    "\n# ",
    " [2]",
]
CHECKS = [none(unit) for unit in ("list items", "headings", "Markdown marks", "citations", "contractions")]
CHECKS += [Count(unit="bullets", low=2), Count(unit="paragraphs", high=1), Count(unit="paragraphs", low=2)]


@settings(deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=12), st.lists(st.sampled_from(CHECKS), max_size=4))
def test_a_repair_keeps_every_negation_hedge_and_number_and_breaks_nothing(pieces, checks):
    text = " ".join(pieces)
    after = repair(text, checks).text
    assert set(guarded(after)) == set(guarded(text))
    assert all(check.test(after).passed for check in checks if check.test(text).passed)


def test_a_passing_draft_costs_one_plain_call():
    model = Stubborn(DRAFT)
    enforced = enforce(model, ASK, [*wanting(none("headings")), Criterion(text="Sounds modest.")], "")
    (request,) = model.requests
    assert (request.messages[1:], request.prefix, request.banned) == ([{"role": "user", "content": ASK}], "", ())
    assert (enforced.text, [one.how for one in enforced.attempts]) == (DRAFT, ["draft"])


def test_repair_comes_before_any_retry():
    model = Stubborn(DRAFT)
    enforced = enforce(model, ASK, wanting(Count(unit="bullets", low=2)), "")
    assert [(one.how, one.failed) for one in enforced.attempts] == [("draft", ("c0",)), ("repair", ())]
    assert (len(model.requests), enforced.unenforced, enforced.text) == (1, DRAFT, enforced.attempts[1].text)


def test_a_retry_is_shown_its_text_and_its_faults_and_may_not_use_a_forbidden_word():
    model = Stubborn(f"A novel fact. {DRAFT}", DRAFT)
    assert enforce(model, ASK, wanting(Phrase(phrases=("novel",), present=False)), "").text == DRAFT
    *_, shown, asked = model.requests[1].messages
    assert (shown["content"], model.requests[1].banned) == (f"A novel fact. {DRAFT}", ["novel"])
    assert "novel" in asked["content"]


SOURCE = (
    "We weighed 40 hives daily for six weeks. Shaded hives lost 18% less water than open ones. "
    "Brood survival did not differ. Keepers should hang cloth before summer."
)
SHORT = "Shaded hives lost 18% less water than open ones. Brood survival did not differ."
CLOSING = "Get in touch if you have questions."


@pytest.mark.parametrize(
    ("retry", "taken"),
    [
        (f"{SOURCE} {CLOSING}", True),
        (f"{SOURCE} {CLOSING} {CLOSING}", False),
        (f"{SOURCE} Get in touch with any questions. {CLOSING}", False),
        (f"{SOURCE} Feel free to reach out whenever you like. {CLOSING}", False),
        (f"{SOURCE} Experts everywhere praise the technique. {CLOSING}", False),
        (f"{SOURCE} The shaded hives lost less water. {CLOSING}", False),
    ],
)
def test_a_length_and_a_closing_line_are_not_reached_by_padding(retry, taken):
    criteria = wanting(Phrase(phrases=(CLOSING,), where="end"), Count(unit="words", low=30))
    assert enforce(Stubborn(SHORT, retry), ASK, criteria, SOURCE).text == (retry if taken else f"{SHORT}\n\n{CLOSING}")


def test_a_closing_line_is_moved_to_the_end_and_never_set_beside_a_variant():
    criteria, varied = wanting(Phrase(phrases=(CLOSING,), where="end")), f"{SHORT} Get in touch with any questions."
    assert enforce(Stubborn(f"{CLOSING} {SHORT}"), ASK, criteria, SOURCE).text == f"{SHORT}\n\n{CLOSING}"
    assert enforce(Stubborn(varied), ASK, criteria, SOURCE).text == varied
    assert enforce(Stubborn(varied, f"{SHORT} {CLOSING}"), ASK, criteria, SOURCE).text == f"{SHORT} {CLOSING}"


@pytest.mark.parametrize(
    ("check", "retry", "taken"),
    [
        (Count(unit="words", high=15), SHORT, True),
        (Count(unit="words", high=15), "It is fair to say that the hives did as one might expect.", False),
        (Phrase(phrases=("we",), present=False), SHORT, False),
        (Phrase(phrases=("we",), present=False), SOURCE.replace("We", "They"), True),
        (none("numbers"), "We weighed hives daily for weeks. " + SOURCE[41:].replace("18% ", ""), True),
    ],
)
def test_a_retry_loses_no_more_of_the_source_than_its_limits_demand(check, retry, taken):
    assert enforce(Stubborn(SOURCE, retry), ASK, wanting(check), SOURCE).text == (retry if taken else SOURCE)


def test_a_task_that_asks_for_new_matter_may_be_given_more():
    longer = f"{DRAFT} Scouts return with nectar. Foragers leave at dawn."
    assert enforce(Stubborn(DRAFT, longer), ASK, wanting(Count(unit="words", low=25)), "").text == longer


@pytest.mark.parametrize(
    "retry", ["", "Bees.", "the bees and " * 20, "# Worse! " + DRAFT + " 5", TahiError("Too long.")]
)
def test_a_bad_retry_never_replaces_the_draft(retry):
    criteria = wanting(Phrase(phrases=("dark",), present=False), none("numbers"))
    assert enforce(Stubborn(DRAFT, retry), ASK, criteria, "", retries=1).text == DRAFT


def test_a_heading_is_the_tasks_title():
    criteria = wanting(Edge(unit="headings", where="start"))
    assert enforce(Stubborn(DRAFT), "Title: Bees\n\nGo.", criteria, "").text == f"# Bees\n\n{DRAFT}"


def test_an_empty_draft_is_retried():
    assert enforce(Stubborn("", DRAFT), ASK, wanting(none("headings")), "").text == DRAFT


@pytest.mark.parametrize(("retries", "expected"), [(0, ["draft"]), (2, ["draft", "retry", "retry"])])
def test_the_budget_holds(retries, expected):
    enforced = enforce(Stubborn(DRAFT), ASK, wanting(Count(unit="tables", low=1)), "", retries)
    assert ([one.how for one in enforced.attempts], enforced.text) == (expected, DRAFT)


def test_stop_ends_it_with_the_text_so_far():
    asked = iter(range(99))
    criteria = wanting(Count(unit="words", low=50))
    enforced = enforce(Stubborn(DRAFT), ASK, criteria, "", stop=lambda: next(asked) > 1)
    assert (enforced.text, enforced.reply.finish, len(enforced.attempts)) == ("Bees dance", "stopped", 1)


def test_a_request_for_this_task_beats_a_standing_one():
    criteria = [Criterion(text="Use bullet points.", standing=False), Criterion(text="No bullet points.")]
    assert enforce(Stubborn(DRAFT), ASK, criteria, "").text.startswith("- Bees")


@pytest.mark.parametrize(
    ("retry", "taken"), [("In all, 95 bees came back.", True), ("In all, 44 bees came back.", False)]
)
def test_a_retry_that_makes_up_a_number_does_not_win(retry, taken):
    draft, source = "Perhaps 95 bees came back.", "Of the 120 bees, 95 came back."
    hedge = wanting(Phrase(phrases=("perhaps",), present=False))
    assert enforce(Stubborn(draft, retry), ASK, hedge, source).text == (retry if taken else draft)


def test_code_keeps_its_marks_when_parentheses_go():
    assert stripped("Match `[,.]` first (as usual).", "parentheses") == "Match `[,.]` first, as usual."


@pytest.mark.parametrize(
    ("check", "body"),
    [
        (Count(unit="paragraphs", high=1), "It came. It is sound."),
        (Count(unit="bullets", low=2), "- It came.\n- It is sound."),
        (Phrase(phrases=("We are open daily.",), where="end"), "It came.\n\nIt is sound.\n\nWe are open daily."),
    ],
)
def test_a_letter_is_repaired_between_its_greeting_and_its_sign_off(check, body):
    letter = "Hi Ana,\n\n{}\n\nCheers,\nSam".format
    assert repair(letter("It came.\n\nIt is sound."), [check]).text == letter(body)
