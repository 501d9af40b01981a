"""The guard's verdict on what a new adapter writes."""

from pathlib import Path

import pytest

from tahi_nb.adapt.protocol import Lesson
from tahi_nb.adapt.weights.guard import guard
from tahi_nb.core.context import Context
from tahi_nb.core.criteria import Criterion
from tahi_nb.core.history import past_episode
from tahi_nb.core.settings import Arm
from tahi_nb.domains.text.text_domain import TEXT
from tahi_nb.inputs.settings_file import parse_settings
from tahi_nb.models.protocol import Reply, Request

FACTS = "We weighed 40 hives daily. Shaded hives lost 18% less water than open ones. Brood survival did not differ."
CLOSING = "Get in touch if you have questions."


class Adapted:
    """Writes the facts alone, or with an adapter the text that it was given."""

    name = "adapted"

    def __init__(self, text):
        self.text = text

    def generate(self, request, on_text=None, stop=None):
        if request.schema:
            return Reply('{"steps": [{"description": "Write the summary", "file": "text.md", "criteria": []}]}')
        return Reply(self.text if request.adapter else FACTS)

    def generate_many(self, requests):
        return [self.generate(request) for request in requests]

    def score(self, chat, texts):
        return [[-1.0] for _ in texts]


@pytest.mark.parametrize(
    ("text", "complaints"),
    [
        (f"{FACTS} {CLOSING}", []),
        (f"{FACTS} Get in touch with any questions. {CLOSING}", ["padding"]),
        (f"{FACTS} Feel free to reach out whenever you like. {CLOSING}", ["padding"]),
        (f"We weighed 40 hives daily. Shaded hives lost 18% less water. {CLOSING}", ["content"]),
        (f"{FACTS.replace('18', '25')} {CLOSING}", ["invention"]),
    ],
)
def test_an_adapter_may_not_buy_a_closing_line_with_content(text, complaints):
    episode = past_episode("s1", f"Summarise. {FACTS}", FACTS, f"{FACTS} {CLOSING}", "text")
    context, model = Context(criteria=(Criterion(text=f'Ends with "{CLOSING}"'),)), Adapted(text)
    given = {"arm": Arm(weights=True), "inducer": None, "like": Request([]), "max_steps": 1, "out": Path("new")}
    lesson = Lesson([episode], 1, context, parse_settings(), model=model, domain=lambda name: TEXT, **given)
    result = guard(model, lesson, [episode], Path("new"))
    assert result.measures["preferences"] == (0, 1)
    assert [reason.partition("(")[2].split()[0] for reason in result.reasons] == complaints
    assert result.passed is not bool(complaints)
