"""Synthetic factorial studies in which no factor, covariate or session has an effect on average.

People and tasks differ in their level and in each effect, and people in their growth, which goes with their level.
"""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Scenario:
    """A kind of study. Spreads are standard deviations, where that of a single score's noise is 1."""

    between: dict[str, tuple[str, ...]] = field(default_factory=dict)
    within: dict[str, tuple[str, ...]] = field(default_factory=dict)
    tasks: int = 6  # a person; with 1, a closing questionnaire, which has no task
    latin: bool = True  # else everyone has the tasks in one order
    person: float = 0.7
    person_effect: float = 0.6
    person_growth: float = 0.25
    task: float = 0.5
    task_effect: float = 0.3
    dropout: float = 0.0  # the share who leave after a random session
    stars: bool = False  # skewed people, and scores rounded to 1 to 5 near the ceiling
    covariate: bool = False

    @property
    def factors(self) -> dict[str, tuple[str, ...]]:
        """Every factor's levels."""
        return self.between | self.within


MODEL, ADAPTS, ARMS = {"model": ("small", "large")}, {"adapts": ("no", "yes")}, {"arm": ("a", "b", "c")}
SCENARIOS = {
    "between": Scenario(MODEL | ADAPTS, tasks=3, covariate=True),
    "mixed": Scenario(MODEL, ADAPTS, tasks=8, dropout=0.3),
    "within": Scenario(within=MODEL | ADAPTS, tasks=12),
    "arms": Scenario(ARMS, tasks=5, latin=False, dropout=0.2, stars=True),
    "closing": Scenario(MODEL | ADAPTS, tasks=1, stars=True, covariate=True),
}


def factorial_study(scenario: Scenario, people: int, random: np.random.Generator) -> pd.DataFrame:
    """A row a session, with `people` in each cell between people."""
    groups, arms = (list(product(*factors.values())) for factors in (scenario.between, scenario.within))
    count, tasks = people * len(groups), scenario.tasks
    person, position = np.divmod(np.arange(count * tasks), tasks)
    row, group = np.divmod(person, len(groups))
    block, session = np.divmod(position, tasks // len(arms))
    arm, task = (block + row) % len(arms), (position + scenario.latin * (row // len(arms))) % tasks
    level = random.exponential(1, count) - 1 if scenario.stars else random.normal(size=count)
    growth = 0.5 * level[:, None] + random.normal(size=(count, len(arms)))
    score = scenario.person * level[person] + scenario.person_growth * growth[person, arm] * session
    score += random.normal(0, scenario.task, tasks)[task] + random.normal(size=len(person))
    cells = [groups[g] + arms[a] for g, a in zip(group, arm, strict=True)]
    columns = dict(zip(scenario.factors, map(np.array, zip(*cells, strict=True)), strict=True))
    for name, levels in scenario.factors.items():
        code = np.unique(columns[name], return_inverse=True)[1]
        score += random.normal(0, scenario.task_effect * (tasks > 1), (tasks, len(levels)))[task, code]
        score += random.normal(0, scenario.person_effect * (name in scenario.within), (count, len(levels)))[
            person, code
        ]
    age = np.where(random.random(count) < 0.1, np.nan, random.normal(35, 10, count))
    last = np.where(random.random(count) < scenario.dropout, random.integers(tasks, size=count), tasks)
    columns |= {"participant": person, "session": session + 1, "age": age[person]} | (
        {"task": task} if tasks > 1 else {}
    )
    score = np.clip(np.round(4 - score), 1, 5) if scenario.stars else score
    return pd.DataFrame(columns | {"score": score})[position <= last[person]]
