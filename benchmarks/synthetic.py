"""Large synthetic studies for benchmarks of scale. The events are written directly; no model runs."""

import random
from pathlib import Path

import tahi_nb as tahi
from tahi_nb.core import events as ev
from tahi_nb.core.criteria import Criterion, Verdict, new_id
from tahi_nb.core.plan import Step
from tahi_nb.workspace.study_folder import Workspace

WORDS = ["the", "a", "hive", "bee", "clover", "field", "honey", "queen", "summer", "visits", "keeps", "finds", "many"]
RULES = ["At most 60 words.", "No exclamation marks.", "Mentions clover.", "One paragraph."]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def session_events(who: dict[str, str], task: tahi.Task, index: int, draw: random.Random) -> list[ev.Event]:
    """One finished session: a plan, a draft, a message, an edit, verdicts and a rating."""
    turn, step = new_id(), Step(description="Write the text", file="text.md")
    criteria = [Criterion(text=text) for text in RULES]
    words = draw.choices(WORDS, k=80)
    draft = ev.Wrote(file=step.file, text=" ".join(words) + "!", step=step.id)
    final = ev.Wrote(file=step.file, text=" ".join(words[: draw.randint(40, 60)]) + ".", base=draft.id)
    chance = 0.4 + 0.02 * index * (who["arm"] != "baseline")

    def graded(version: ev.Wrote, chance: float) -> ev.Graded:
        verdicts = {c.id: Verdict(passed=draw.random() < chance, reason="", grader="check") for c in criteria}
        return ev.Graded(version=version.id, verdicts=verdicts)

    bodies: list[tuple[ev.Actor, ev.Body]] = [
        ("person", ev.SessionStarted(task=task, index=index)),
        ("person", ev.Triggered(turn=turn)),
        ("agent", ev.Planned(steps=(step,))),
        ("agent", ev.StepStarted(step=step.id)),
        ("agent", draft),
        ("agent", ev.TurnEnded(turn=turn)),
        ("person", ev.Said(text="Shorter, please.")),
        *(("person", ev.CriterionSet(criterion=criterion)) for criterion in criteria),
        ("person", final),
        ("person", ev.Rated(turn=turn, stars=draw.randint(1, 5))),
        ("person", ev.Finished()),
        ("verifier", graded(draft, chance)),
        ("verifier", graded(final, 0.95)),
        ("verifier", ev.Closed()),
    ]
    cost = ev.Provenance(model="synthetic", input_tokens=300, output_tokens=100)
    return [ev.Event(**who, actor=actor, body=body, made_by=cost if body is draft else None) for actor, body in bodies]


def grow(folder: Path, people: int, sessions: int, settings: dict[str, object] | None = None) -> tahi.Study:
    """A study in which each of `people` has finished `sessions` tasks, and has as many again still to do."""
    tasks = [tahi.Task(id=f"t{at}", instruction=f"Describe hive {at}.") for at in range(2 * sessions)]
    study, draw = tahi.Study.create(folder, tasks, {"agent.model": MODEL, **(settings or {})}), random.Random(0)
    workspace, arms = Workspace(folder), study.settings.study.arms
    with workspace.database.write():
        for place in range(people):
            who = {"participant": f"p{place:04}", "arm": arms[place % len(arms)]}
            enrolled = ev.Enrolled(persona=f"synthetic-{place}")
            workspace.log.append(ev.Event(**who, actor="researcher", body=enrolled))
            for index in range(sessions):
                workspace.log.extend(session_events(who | {"session": new_id()}, tasks[index], index, draw))
    workspace.database.close()
    return study
