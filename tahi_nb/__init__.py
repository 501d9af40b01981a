"""Study agents that adapt to a person. `__init__.pyi` lists the public surface; each name loads on first use."""

import sys

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _register_display() -> None:
    """In a kernel, show a session as its workbench, an agent as its versions and a visit as its page."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if getattr(shell, "kernel", None) is None or shell is None:
        return
    from IPython.display import display

    formatter = shell.display_formatter.ipython_display_formatter
    views = [
        ("sessions.session", "Session", "Workbench"),
        ("agents", "Agent", "AgentVersions"),
        ("visits.visit", "Visit", "VisitPage"),
    ]
    for home, name, view in views:
        formatter.for_type_by_name(
            f"{__name__}.study.{home}", name, lambda value, view=view: display(__getattr__(view)(value))
        )


_register_display()
