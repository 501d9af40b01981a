"""Study agents that adapt to a person. The names in `__all__` are the public surface; each loads on first use."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core.errors import TahiError

if TYPE_CHECKING:
    from .analysis.compare import compare
    from .analysis.curves import learning_curves
    from .analysis.report import report
    from .core.packs import read_tasks
    from .core.tasks import Task
    from .models.local import LocalModel
    from .models.protocol import Model, Reply, Request
    from .rubric.grading import grade
    from .study.agents import Agent
    from .study.personas import load_persona
    from .study.session import Session
    from .study.simulate import simulate
    from .study.study import Study
    from .widgets.editors import ContextEditor, DeliverableEditor, MessageEditor, PlanEditor, RubricEditor, Workbench
    from .widgets.versions import AgentVersions

__version__ = "0.1.0"
__all__ = [
    "Agent",
    "AgentVersions",
    "ContextEditor",
    "DeliverableEditor",
    "LocalModel",
    "MessageEditor",
    "Model",
    "PlanEditor",
    "Reply",
    "Request",
    "RubricEditor",
    "Session",
    "Study",
    "TahiError",
    "Task",
    "Workbench",
    "compare",
    "grade",
    "learning_curves",
    "load_persona",
    "read_tasks",
    "report",
    "simulate",
]

_HOMES = {
    "analysis.compare": "compare",
    "analysis.curves": "learning_curves",
    "analysis.report": "report",
    "core.packs": "read_tasks",
    "core.tasks": "Task",
    "models.local": "LocalModel",
    "models.protocol": "Model Reply Request",
    "rubric.grading": "grade",
    "study.agents": "Agent",
    "study.personas": "load_persona",
    "study.session": "Session",
    "study.simulate": "simulate",
    "study.study": "Study",
    "widgets.editors": "ContextEditor DeliverableEditor MessageEditor PlanEditor RubricEditor Workbench",
    "widgets.versions": "AgentVersions",
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def _register_display() -> None:
    """In a kernel, show a session as its workbench and an agent as its versions."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if getattr(shell, "kernel", None) is None or shell is None:
        return
    from IPython.display import display

    formatter = shell.display_formatter.ipython_display_formatter
    for home, name, view in (("session", "Session", "Workbench"), ("agents", "Agent", "AgentVersions")):
        formatter.for_type_by_name(
            f"{__name__}.study.{home}", name, lambda value, view=view: display(__getattr__(view)(value))
        )


_register_display()
