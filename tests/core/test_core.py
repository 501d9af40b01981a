import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tahi_nb import TahiError, Task
from tahi_nb.agent.chats import bare
from tahi_nb.agent.planner import make_plan
from tahi_nb.core.diffs import merge, word_diff
from tahi_nb.domains.text.text_domain import TEXT
from tahi_nb.inputs.settings_file import default_text, parse_settings, with_values
from tahi_nb.models.protocol import Reply
from tahi_nb.store.database import Database
from tahi_nb.store.jobs import Jobs

texts = st.lists(st.sampled_from(["bees", "hum", " ", " ", "\n", ".", "é", "😀"]), max_size=20).map("".join)


@given(texts, texts)
def test_a_diff_holds_both_texts(old, new):
    pieces = word_diff(old, new)
    assert "".join(text for kind, text in pieces if kind != "added") == old
    assert "".join(text for kind, text in pieces if kind != "removed") == new


@given(texts, texts)
def test_merging_with_no_change_or_the_same_change(base, edited):
    assert merge(base, edited, base) == merge(base, base, edited) == merge(base, edited, edited) == edited


def test_two_insertions_at_one_place_clash():
    assert merge("Bees hum.", "Bees hum. Yes.", "Bees hum. No.") is None


def test_settings_as_people_type_them():
    settings = parse_settings(
        "[Agent]\r\n  Model = my%model  # ours\r\n  temperature: 0.5\r\n[arm.full]\r\nweights = on"
    )
    assert (settings.agent.model, settings.agent.temperature) == ("my%model", 0.5)
    assert (settings.arm("full").weights, settings.arm("full").context) == (True, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[agent]\ntemperature = hot", r"agent\.temperature = 'hot'"),
        ("[weights]\nlearning_rate = nan", r"weights\.learning_rate"),
        ("[arm.mine]\nweight = yes", r"Did you mean 'arm\.mine\.weights'"),
        ("[agnet]", "Did you mean 'agent'"),
        ("[study]\narms = ful", "Did you mean 'full'"),
        ("seed = 1", "no section headers"),
        ("[study]\nseed = 1\nseed = 2", "line 3"),
    ],
)
def test_bad_settings_name_the_key(text, message):
    with pytest.raises(TahiError, match=message):
        parse_settings(text)


@pytest.mark.parametrize("rules", ['Anyone who answers "no"', '"Yes" to all, or "no"', "Not the authors'", '5"'])
def test_quotes_within_a_setting_are_kept(rules):
    assert parse_settings(f"[design]\nexclusion_rules = {rules}").design.exclusion_rules == rules


@pytest.mark.parametrize("value", ['"my model"', "'my model'"])
def test_quotes_around_a_setting_are_dropped(value):
    assert parse_settings(f"[agent]\nmodel = {value}").agent.model == "my model"


def test_setting_a_value_changes_only_its_line():
    before, after = default_text().splitlines(), with_values(default_text(), {"verifier.model": "big"}).splitlines()
    assert [pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]] == [("model =", "model = big")]
    with pytest.raises(TahiError, match="line break"):
        with_values("", {"agent.model": "x\n[study]"})


def test_turns_go_first_but_wait_for_their_own_update(tmp_path):
    jobs = Jobs(Database(tmp_path / "study.db", create=True))
    update, blocked, other = (jobs.add(*job, "full") for job in [("update", "a"), ("turn", "a"), ("turn", "b")])
    assert jobs.claim("w1").id == other
    assert jobs.claim("w1", urgent=True) is None
    assert jobs.claim("w1").id == update
    assert jobs.claim("w1") is None
    jobs.set(other, status="done")
    jobs.reclaim("w2")
    again = jobs.claim("w2")
    assert (again.id, again.attempts) == (update, 2)
    jobs.set(update, status="done")
    assert jobs.claim("w2").id == blocked


def test_a_transaction_is_all_or_nothing(tmp_path):
    database = Database(tmp_path / "study.db", create=True)
    jobs = Jobs(database)
    with pytest.raises(ZeroDivisionError), database.write():
        jobs.add("turn", "a", "full")
        raise ZeroDivisionError
    assert jobs.open() == []


def test_an_announcement_is_dropped_and_real_text_is_not():
    assert bare("Sure! Here's a revised version of the text:\n\nBees dance.") == "Bees dance."
    for text in ("Here is the agenda:\n1. Bees", "Here is the revised text:", "Here is the abstract: bees dance."):
        assert bare(text) == text


def test_an_update_without_training_does_not_wait_for_one_with(tmp_path):
    jobs = Jobs(Database(tmp_path / "study.db", create=True))
    jobs.add("update", "a", "full")
    quick = jobs.add("update", "b", "baseline", quick=True)
    assert jobs.claim("w1", urgent=True).id == quick


def test_a_plan_with_paths_for_files_is_still_used():
    steps = [{"description": "Write it", "file": file} for file in ("out/notes.md", "", "Summary.txt")]
    model = SimpleNamespace(name="stub", generate=lambda *_, **__: Reply(json.dumps({"steps": steps})))
    plan = make_plan(model, Task(id="a", instruction="Bees."), TEXT, most=3)
    assert [step.file for step in plan.steps] == ["notes.md", "draft.md", "Summary.txt"]


@pytest.mark.parametrize("url", ["postgresql://a:hunter2@db/b", "postgresql://a@db:5432/b?password=hunter2"])
def test_a_password_edited_into_the_settings_is_refused_unspoken(url):
    with pytest.raises(TahiError, match="PGPASSWORD") as caught:
        parse_settings(f"[store]\nurl = {url}")
    assert "hunter2" not in str(caught.value)
    assert parse_settings("[store]\nurl = postgresql://a@db:5432/b").store.url
