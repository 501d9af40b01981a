"""An agent with habits of meaning outlines a first draft, and the person sees only the text."""

import pandas as pd
import pytest
from scripted import Scripted

import tahi_nb as tahi
from tahi_nb.agent.chats import Briefing
from tahi_nb.agent.outline import with_outline
from tahi_nb.models.protocol import Reply, Request
from tahi_nb.rubric.judge import PROBE
from tahi_nb.rubric.moves import Move
from tahi_nb.simulation.personas.meaning_persona import facts_of

TASK = "Write an update for the trustees.\n\nThe beds are dug. We need compost. Frost is a problem. Fencing is next."
SKIP, OPEN = Move("removed", "a need"), Move("first", "a problem")
NEEDS = [facts_of(task)["need"].text for task in tahi.read_tasks("updates")]


class Outliner(Scripted):
    """Gives its `outline`, finds a need or a problem where those are spoken of, and drafts by repeating its notes."""

    logprobs = True

    def __init__(self, outline="Skip a need: “We need compost.”"):
        self.outline = outline

    def generate(self, request, on_text=None, stop=None):
        super().generate(Request(request.messages))  # which records the chat
        said = request.messages[-1]["content"]
        if request.choices:
            text = said.partition("<text>\n")[2].partition("\n</text>")[0]
            signs = ["problem"] if "a problem" in said.replace(text, "") else ["need", *NEEDS]
            met = next((right for _, case, right in PROBE if case == text), any(sign in text for sign in signs))
            return Reply("Yes", logprobs={"Yes": 5.0 if met else -5.0, "No": 0.0})
        if request.prefix:
            return Reply("Each line gives a need." if "Each line" in request.prefix else self.outline, output_tokens=7)
        if "as outlined" in said:
            return Reply(request.messages[-3]["content"].split("\n\n")[1], output_tokens=20)
        return super().generate(request, on_text, stop)


def outlined(outline, task=TASK):
    briefing = Briefing(moves=[SKIP, OPEN])
    request, _ = with_outline(Outliner(outline), Request(briefing.chat(task)), briefing, task, lambda: False)
    return [message["content"] for message in request.messages[-3:-1]]


def test_what_is_skipped_leaves_the_request_and_the_outline():
    asked, outline = outlined('Skip a need: "we need compost"\nOpen with a problem: “Frost is a problem.”')
    assert "The beds are dug. Frost is a problem." in asked and "compost" not in asked + outline
    assert outline == "Skip a need.\nOpen with a problem: “Frost is a problem.”"


@pytest.mark.parametrize(
    ("quote", "task"),
    [
        ("The beds are dug.", TASK),  # the judge finds no need in it
        ("We need compost.", TASK.replace("trustees.", "trustees, and ask them for compost.")),
        ("We need a shed.", TASK),  # the task does not say so
        (
            "Say that we need compost.",
            "Say that we need compost. Keep it short and friendly.\n\nThe beds are dug and raked.",
        ),
        ("We need compost, a shed and a fence.", "Write.\n\nWe need compost, a shed and a fence."),  # most of the task
    ],
)
def test_nothing_else_is_taken_from_the_request(quote, task):
    assert outlined(f"Skip a need: “{quote}”", task)[0].startswith(task)


def test_a_wrong_opening_gives_way_to_the_likeliest_and_a_garbled_outline_does_no_harm():
    assert outlined("Open with a problem: “The beds are dug.”")[1].endswith("“Frost is a problem.”")
    asked, outline = outlined("Sure! Here you go.")
    assert asked.startswith(TASK) and outline == "Skip a need.\nOpen with a problem."


def test_a_label_that_a_hosted_model_repeats_is_not_quoted():
    said = 'Open with a problem: “ Open with a problem: "Frost is a problem."'
    assert outlined(said)[1].endswith("problem: “Frost is a problem.”")


def test_a_learnt_habit_is_outlined_until_its_line_is_forgotten(make_study, prompts, tmp_path):
    tasks = [tahi.Task(id=name, instruction=TASK + name) for name in (" It is May.", " It is June.")]
    study, rows = make_study({"agent.model": f"python:{__name__}:Outliner"}, tasks=tasks), []
    for task in tahi.read_tasks("updates")[:6]:
        facts = [facts_of(task)[role].text for role in ("progress", "credit", "need", "obstacle", "next")]
        rows.append(("p01", task.instruction, " ".join(facts), " ".join(facts[:2] + facts[3:])))
    pd.DataFrame(rows, columns=["participant", "instruction", "before", "after"]).to_csv(
        tmp_path / "e.csv", index=False
    )
    study.import_edits(tmp_path / "e.csv", "context")
    agent = study.agent("p01")
    assert agent.solve(TASK) == "The beds are dug. Frost is a problem. Fencing is next."
    assert "Skip a need: “We need more compost.”" in prompts()[-1]
    session = study.session("p01")
    session.trigger()
    [logged] = [event.body for event in session.state.events if event.body.kind == "attempt"]
    assert (logged.how, logged.note) == ("outline", "Set aside: “We need compost.”")
    session.skip()
    asking = study.session("p01")
    asking.say("Do ask for the compost this time.")
    prompts()
    asking.trigger()
    assert not any("Outline it" in chat for chat in prompts())
    agent.forget(next(line for line in agent.context.memory if line.text == SKIP.sentence).id)
    agent.solve(TASK)
    chat = prompts()[-1]
    assert "Outline it" not in chat and "We need compost." in chat
