from tahi_nb.adapt.briefing import brief
from tahi_nb.agent.domain import Domain
from tahi_nb.core.context import Context
from tahi_nb.core.history import past_episode
from tahi_nb.inputs.settings_file import parse_settings

SUBJECTS = ["clover", "heather", "borage", "lavender", "thyme", "willow", "bramble", "hazel"]
HISTORY = [past_episode(name, f"Describe {name}.", "A draft.", name) for name in SUBJECTS]


def examples(instruction, tokens):
    context, notes = Context(sessions=SUBJECTS), Domain("notes", "notes.md")
    briefing = brief(context, HISTORY, instruction, notes, parse_settings(), lambda text: tokens)
    return [accepted for _, accepted in briefing.examples]


def test_the_nearest_examples_that_fit_are_shown_oldest_first():
    assert examples("Compare hazel with heather.", 300) == ["heather", "hazel"]


def test_short_tasks_give_six_examples_and_the_newest_where_none_is_nearer():
    assert examples("Say something.", 10) == SUBJECTS[2:]
