from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tahi_nb.rubric.check import AnyOf, all_of, load_check
from tahi_nb.rubric.checks.text_rules import RuleName
from tahi_nb.rubric.checks.text_units import FINDERS, Scope, Unit
from tahi_nb.rubric.checks.typed_checks import Count, Edge, Language, Mentions, Person, Phrase, Repeats, Rule
from tahi_nb.rubric.grammar.compiler import compile_criterion
from tahi_nb.rubric.grammar.vocabulary import SCOPES, UNITS


def readings():
    expected = None
    for line in (Path(__file__).parents[1] / "data" / "readings.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("= "):
            expected = line[2:]
        elif not line.startswith("#"):
            yield line.removeprefix("? "), {expected, "judge"} if line.startswith("? ") else {expected}


def read_as(criterion):
    reading = compile_criterion(criterion)
    return reading.plain if reading.whole or reading.check else "judge"


def test_each_phrasing_is_read_as_listed():
    assert [(line, read_as(line)) for line, expected in readings() if read_as(line) not in expected] == []


@pytest.mark.parametrize("form", ["{} unless it is a survey", "For surveys, {}", "{}, except in the appendix"])
def test_a_condition_leaves_no_check_at_all(form):
    criteria = [form.format(line.rstrip(".?!")) for line, _ in list(readings())[::3]]
    assert [one for one in criteria if read_as(one) != "judge"] == []


def test_every_unit_and_scope_has_a_name_and_a_finder():
    assert set(UNITS) == set(FINDERS) == set(get_args(Unit))
    assert set(SCOPES) == set(get_args(Scope)) - {"text"}


scopes = st.one_of(st.just("text"), st.sampled_from(get_args(Scope)))
units = st.sampled_from(get_args(Unit))
phrases = st.one_of(
    st.sampled_from(["no more than 5 words", "don't", "e.g.", "Hi,", "Thanks.", 'a "b" c', "§ 3", "!", "C++", "or"]),
    st.text("abcXYZé19 -'.,?", min_size=1, max_size=12).map(lambda text: " ".join(text.split())).filter(bool),
)
bounds = st.tuples(st.integers(0, 3) | st.integers(0, 5000), st.none() | st.integers(0, 2) | st.integers(0, 5000))
bounds = bounds.filter(lambda pair: pair != (0, None))
bounds = bounds.map(lambda pair: {"low": pair[0], "high": None if pair[1] is None else sum(pair)})
simple = st.one_of(
    st.builds(lambda unit, scope, limits: Count(unit=unit, scope=scope, **limits), units, scopes, bounds),
    bounds.map(lambda limits: Count(unit="words", scope="each sentence", average=True, **limits)),
    st.builds(lambda phrase, scope, limits: Mentions(phrase=phrase, scope=scope, **limits), phrases, scopes, bounds),
    st.builds(
        Phrase,
        phrases=st.lists(phrases, min_size=1, max_size=3),
        where=st.sampled_from(["anywhere", "start", "end"]),
        present=st.booleans(),
        forms=st.booleans(),
        scope=scopes,
    ),
    st.builds(Edge, unit=units, present=st.booleans(), scope=scopes),
    st.builds(Person, present=st.booleans(), scope=scopes),
    st.builds(Repeats, high=st.integers(1, 9), length=st.integers(1, 20), scope=scopes),
    st.builds(Language, name=st.sampled_from(["German", "English"]), scope=scopes),
    st.builds(Rule, name=st.sampled_from(get_args(RuleName)), scope=scopes),
)
alternatives = st.lists(simple, min_size=2, max_size=3).map(lambda checks: AnyOf(checks=checks))
checks = st.one_of(simple, st.lists(simple | alternatives, min_size=1, max_size=3).map(all_of))


@settings(max_examples=200, deadline=None)
@given(checks)
def test_a_description_compiles_back_to_its_check(check):
    reading = compile_criterion(check.describe())
    assert (reading.check, reading.whole) == (check, True), check.describe()
    assert load_check(check.model_dump(mode="json")) == check


WORDS = sorted({word for line, _ in readings() for word in line.split()})


@settings(max_examples=200, deadline=None)
@given(st.text(max_size=40) | st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join))
def test_any_text_has_a_reading(text):
    reading = compile_criterion(text)
    assert reading.plain
    assert reading.whole == (reading.grader != "judge")
