"""The public surface is as `data/surface.txt` has it. After adding to it, run `python tests/docs/test_surface.py`.

That command records additions only. To give up a name on purpose, delete its line from the file first.
"""

import dis
import inspect
import pkgutil
import re
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import typer

import tahi_nb as tahi
from tahi_nb.cli.main import app
from tahi_nb.core.settings import Arm
from tahi_nb.inputs.settings_file import parse_settings

ROOT = Path(__file__).parents[2]
SNAPSHOT = ROOT / "tests" / "data" / "surface.txt"
HANDED_OVER = {"tahi_nb.adapt.protocol.Lesson", "tahi_nb.harness.world.World"}  # what a user's own class gets, or is


def forms(name, function, bound=False):
    """A call as it is now, and then each form that it had if its last optional parameters are additions."""
    parameters = [  # a function is shown with its address, which differs from run to run
        p.replace(annotation=p.empty, default=... if inspect.isfunction(p.default) else p.default)
        for p in inspect.signature(function).parameters.values()
    ][bound:]
    found = [f"{name}{inspect.Signature(parameters)}"]
    while parameters and ((last := parameters.pop()).default is not last.empty or last.kind == last.VAR_KEYWORD):
        found.append(f"{name}{inspect.Signature(parameters)}")
    return found


def members(name, cls):
    """The public methods, properties and attributes that this package gives a class."""
    for owner in (base for base in cls.__mro__ if base.__module__.startswith("tahi_nb.")):
        keys = {*vars(owner), *inspect.get_annotations(owner)}
        if inspect.isfunction(init := vars(owner).get("__init__")):
            keys |= {step.argval for step in dis.get_instructions(init) if step.opname == "STORE_ATTR"}
        for key in (key for key in keys if not key.startswith(("_", "model_config"))):
            static = inspect.getattr_static(cls, key, None)
            if inspect.isfunction(static) or isinstance(static, classmethod | staticmethod):
                yield forms(f"{name}.{key}", getattr(cls, key), bound=inspect.isfunction(static))
            else:
                yield [f"{name}.{key}"]


def taught():
    """Names within the package that the manual imports, or once did."""
    pages = [page for part in ("guides", "tutorials") for page in (ROOT / "nbs" / part).glob("[!.]*.*")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    imports = re.findall(r"from (tahi_nb[\w.]+) import ([\w, ]+)", text)
    found = {f"{module}.{name.strip()}" for module, listed in imports for name in listed.split(",")}
    found |= {match[0] for line in pinned() if (match := re.match(r"tahi_nb(\.[a-z_]+)+\.\w+", line))}
    for name in found | HANDED_OVER:
        with suppress(ImportError, AttributeError):  # its lines are then reported as lost
            if inspect.ismodule(value := pkgutil.resolve_name(name)):
                yield from ((f"{name}.{key}", getattr(value, key)) for key in value.__all__)
            else:
                yield name, value


def names():
    for name, value in (*((f"tahi.{key}", getattr(tahi, key)) for key in tahi.__all__), *taught()):
        if inspect.isclass(value) and not value.__module__.startswith("tahi_nb.widgets."):  # a widget is only shown
            yield from members(name, value)
        plain = inspect.isclass(value) and (issubclass(value, Exception) or getattr(value, "_is_protocol", False))
        yield [name] if plain else forms(name, value)
    if hasattr(tahi.Study, "links"):
        yield from members("tahi.Study.links", inspect.get_annotations(tahi.Study.links.fget)["return"])


def commands(command, name):
    given = [p for p in command.params if p.param_type_name == "argument"]
    words = [name, *(p.name.upper() if p.required else f"[{p.name.upper()}]" for p in given)]
    yield [" ".join(words[:end]) for end in range(len(words), sum(p.required for p in given), -1)]
    for option in (p for p in command.params if p.param_type_name == "option"):
        value = "" if option.is_flag else " (required)" if option.required else f"={option.default!r}"
        yield from ([f"{name} {flag}{value}"] for flag in (*option.opts, *option.secondary_opts))
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def settings():
    values = parse_settings().model_dump()
    yield from ([f"[arm.{arm}]"] for arm in values.pop("arms"))
    yield from ([f"[arm.*] {key}"] for key in Arm.model_fields)
    yield from ([f"[{section}] {key}"] for section, keys in values.items() for key in keys)


def surface():
    """For each part of the surface, its line and then the earlier lines that it still honours."""
    return [*names(), *commands(typer.main.get_command(app), "$ tahi"), *settings()]


def lost(pinned, parts):
    return sorted(set(pinned) - {line for part in parts for line in part})


def pinned():
    return SNAPSHOT.read_text(encoding="utf-8").splitlines()


def test_nothing_is_removed_or_changed():
    if gone := lost(pinned(), surface()):
        pytest.fail("\n- ".join(["Users rely on these, which are removed or changed:", *gone]), pytrace=False)


def test_additions_are_recorded():
    if new := sorted({part[0] for part in surface()} - set(pinned())):
        advice = "If these are meant to be kept for good, run `python tests/docs/test_surface.py`:"
        pytest.fail("\n+ ".join([advice, *new]), pytrace=False)


@pytest.mark.parametrize(
    ("now", "kept"),
    [
        (lambda a, b=1: None, True),
        (lambda a, b=1, c=2, *, d=3: None, True),
        (lambda a, b=2: None, False),
        (lambda a, c=2, b=1: None, False),
        (lambda a, b=1, *, c: None, False),
        (lambda a, *, b=1: None, False),
        (lambda a: None, False),
    ],
)
def test_only_optional_parameters_at_the_end_are_additions(now, kept):
    assert lost(["f(a, b=1)"], [forms("f", now)]) == ([] if kept else ["f(a, b=1)"])


if __name__ == "__main__":
    if gone := lost(pinned(), parts := surface()):
        sys.exit("\n- ".join(["Nothing was written, since these are removed or changed:", *gone]))
    SNAPSHOT.write_text("".join(sorted({f"{part[0]}\n" for part in parts})), encoding="utf-8")
