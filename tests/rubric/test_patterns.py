"""The real encoder finds what edits share, and no more often than it should where they share nothing."""

import random

import pytest

import tahi_nb as tahi
from tahi_nb.core.history import past_episode
from tahi_nb.models import encoder
from tahi_nb.rubric.checker import Checker
from tahi_nb.rubric.checks.prose import sentences
from tahi_nb.rubric.evolution.habit_proposals import origin_of
from tahi_nb.rubric.evolution.patterns import beyond_chance, clauses, pattern_in, revision_of
from tahi_nb.rubric.moves import ASPECTS
from tahi_nb.simulation.personas.meaning_persona import facts_of

TASKS, CACHE = tahi.read_tasks("updates")[:6], {}
ROLES = ["progress", "credit", "obstacle", "need", "next"]


def text(task, roles):
    return " ".join(facts_of(task)[role].text for role in roles)


def revisions(pairs):
    episodes = (past_episode(task.id, task.instruction, *pair) for task, pair in zip(TASKS, pairs, strict=True))
    return [one for episode in episodes if (one := revision_of(episode, Checker(), CACHE))]


def found(pairs):
    edits = revisions(pairs)
    return beyond_chance([one for aspect in ASPECTS if (one := pattern_in(edits, aspect))], 0.1)


@pytest.mark.parametrize(
    ("before", "after", "aspect", "role"),
    [
        (ROLES, ["need", "progress", "credit", "obstacle", "next"], "first", "need"),
        (ROLES, ["progress", "obstacle", "need", "next", "credit"], "last", "credit"),
        (ROLES, ["progress", "credit", "need", "next"], "removed", "obstacle"),
        (["progress", "credit", "obstacle", "next"], ROLES, "added", "need"),
    ],
)
def test_a_habit_is_found_in_its_aspect_with_its_own_passages(before, after, aspect, role):
    [pattern] = found([(text(task, before), text(task, after)) for task in TASKS])
    assert pattern.aspect == aspect
    assert all(one.passage in text(task, [role]) for one, task in zip(pattern.changes, TASKS, strict=True))


def test_sentences_that_are_moved_and_cut_at_random_seldom_make_a_pattern():
    dice, whole = random.Random(0), revisions([(text(task, ROLES), "Nothing.") for task in TASKS])
    hits = 0
    for _ in range(100):
        edits = [one._replace(new=dice.sample(one.old, 4)) for one in whole]
        hits += bool(beyond_chance([one for aspect in ASPECTS if (one := pattern_in(edits, aspect))], 0.1))
    assert hits <= 15


def test_a_sentence_of_the_material_is_one_to_skip_only_if_the_person_kept_none_of_it():
    material = "Write a notice.\n\nThe council has decided to close the top floor. The roof is unsafe."
    draft = "The roof is unsafe. After a vote by the council, the top floor is closing."
    origins = []
    for final in ("The roof is unsafe.", "The roof is unsafe. The top floor is closing."):
        edit = revision_of(past_episode("s", material, draft, final), Checker(), CACHE)
        change = pattern_in([edit] * 4, "removed").changes[0]._replace(passage=sentences(draft)[1])
        origins.append(origin_of(change, "removed", CACHE))
    assert origins == ["The council has decided to close the top floor.", ""]


def test_kept_vectors_need_no_encoder(monkeypatch):
    first = encoder.encode(["Bees dance.", "Die Bienen tanzen.", "The roof leaks."], kept := {})
    monkeypatch.setattr(encoder, "_loaded", None)
    assert (encoder.encode(["Bees dance.", "Die Bienen tanzen.", "The roof leaks."], kept) == first).all()
    assert first[0] @ first[1] > 0.8 > 0.4 > first[0] @ first[2]


def test_clauses_in_a_script_without_spaces():
    assert clauses("由于最近的霜冻天气，我们的种植工作已经推迟。") == [
        "由于最近的霜冻天气，",
        "我们的种植工作已经推迟。",
    ]
