import json
import math

import numpy as np
import pandas as pd
import pytest
from scripted import DRAFT
from sklearn.metrics import cohen_kappa_score

import tahi_nb as tahi
from tahi_nb.analysis.pulse import pulse_sections
from tahi_nb.analysis.stats.coders import coder_agreement, reliability
from tahi_nb.core import events as ev
from tahi_nb.core.errors import TahiError
from tahi_nb.study.coding import OVERALL, Coder, grades, tags
from tahi_nb.study.replay import histories, state_at, timeline
from tahi_nb.widgets.replay_widgets import BlindGrader, Histories, Replay
from tahi_nb.workspace.episodes import history

EDITED = {"p-one": "Bees visit clover in June.", "p-two": "A hive holds 40,000 workers."}


@pytest.fixture
def done(study):
    """The study after two people finished a session each, from the same first draft; and their sessions' ids."""
    keys = []
    for (name, text), arm in zip(EDITED.items(), ["context", "baseline"], strict=True):
        study.enrol(name, arm)
        session = study.session(name)
        session.trigger()
        session.edit(text)
        session.say("Never use exclamation marks.")
        session.finish()
        keys.append(session.id)
    return study, *keys


def test_a_session_is_shown_as_it_stood(done):
    study, key, _ = done
    events = timeline(study, key)
    edit = events.query("kind == 'file_edit' and actor == 'person'").iloc[0]
    before, after = state_at(study, key, edit["at"] - 1), state_at(study, key, edit.event)
    assert (before.head().text, after.head().text) == (DRAFT, EDITED["p-one"]) and "removed" in edit.text
    assert [note.actor for note in after.messages] == ["agent"] and len(state_at(study, key).messages) == 2
    assert state_at(study, key).closed and not state_at(study, key, 0).steps
    replay = Replay(study, key)
    views = [replay.ask("moment", {"session": key, "event": event}) for event in events.event]
    replay.close()
    pieces = json.loads(json.dumps(views))[edit["at"]]["files"][0]["last"]
    assert "".join(text for kind, text in pieces if kind != "added") == DRAFT
    assert "".join(text for kind, text in pieces if kind != "removed") == EDITED["p-one"]
    assert len(views[edit["at"]]["rubric"]) < len(views[-1]["rubric"]) and views[-1]["steps"][0]["state"] == "done"


def test_annotations_change_no_session_and_reach_no_learner(done, prompts):
    study, key, _ = done
    workspace, coder = study._workspace, Coder(study, "A")
    before = workspace.state(key), history(workspace, "p-one", "context"), study.sessions()
    coder.tag(key, 2, "zebra", note="zebra")
    coder.review(key)
    coder.grade(coder.drafts()[0], "fail", "Has a zebra.")
    assert (workspace.state(key), history(workspace, "p-one", "context")) == before[:2]
    pd.testing.assert_frame_equal(study.sessions(), before[2])
    study.agent("p-one").adapt()
    study.session("p-one").trigger()
    assert (sent := prompts()) and not any("zebra" in prompt for prompt in sent)


def test_tags_are_kept_by_coder_and_can_be_taken_back(done):
    study, key, _ = done
    first, second = Coder(study, "A"), Coder(tahi.Study(study.folder), "B")
    first.tag(key, 1, " slow  start ", "old")
    first.tag(key, 1, "slow start", "new")
    first.tag(key, -1, "slip")
    first.untag(key, -1, "slip")
    second.tag(key, 1, "private code")
    found = tags(study)[["coder", "code", "note", "participant", "at", "kind"]].values.tolist()
    assert found == [
        ["A", "slow start", "new", "p-one", 1, "trigger"],
        ["B", "private code", "", "p-one", 1, "trigger"],
    ]
    replay = Replay(study, coder="A", codes=["repair"])
    replay.close()
    assert replay.view["codes"] == ["repair", "slow start"] and "private code" not in json.dumps(replay.view)


def test_nothing_that_unblinds_reaches_the_browser(done):
    study, *keys = done
    other = Coder(study, "B")
    other.grade(other.drafts()[0], "fail", "Theirs alone.")
    grader = BlindGrader(study, "A", ["Is plain."], stage="both", rubric=True)
    drafts = [grader.ask("draft", {"draft": draft["id"]}) for draft in grader.view["drafts"]]
    sent = json.dumps([{k: v for k, v in grader.get_state().items() if k not in ("_esm", "_css")}, drafts])
    assert sorted(draft["text"] for draft in drafts) == sorted([DRAFT, *EDITED.values()])
    versions = [version.id for key in keys for version in state_at(study, key).versions]
    for secret in [*EDITED, "baseline", "context", *keys, *versions, "Theirs alone", "passed", "fail", "first", "time"]:
        assert secret not in sent
    for question in ("timeline", "moment", "histories"):
        with pytest.raises(TahiError, match="cannot answer"):
            grader.ask(question, {"session": keys[0], "event": 0})
    grader.close()
    orders = {tuple(draft.id for draft in Coder(study, name).drafts("both")) for name in "ABCDEFGH"}
    assert len(orders) > 1 and [draft["id"] for draft in grader.view["drafts"]] == [
        d.id for d in grader.coder.drafts("both")
    ]


def test_a_draft_that_two_sessions_share_is_graded_once_for_both(done):
    study, *_ = done
    coder = Coder(study, "A")
    [draft] = coder.drafts()
    coder.grade(draft, 2)
    coder.grade(draft.id, np.int64(4))
    criterion = next(text for text in draft.rubric if "exclamation" in text)
    coder.grade(draft, False, criterion)
    coder.grade(draft, "unsure", "Is kind.")
    coder.grade(draft, None, "Is kind.")
    assert Coder(study, "A").answers == {draft.id: {OVERALL: 4, criterion: "fail"}}
    found = grades(study)
    assert found[["arm", "stage", "score"]].values.tolist() == [
        [arm, "first", score] for arm in ("context", "baseline") for score in (4, 0)
    ]
    assert found.grader_passed.tolist() == [pd.NA, False] * 2


def test_withdrawal_takes_a_participants_annotations(done):
    study, key, kept = done
    grader = BlindGrader(study, "A", stage="both")
    grader.close()
    coder = grader.coder
    coder.tag(key, 1, "gone")
    coder.tag(kept, 1, "kept")
    drafts = {draft.text: draft for draft in coder.drafts("both")}
    for draft in drafts.values():
        coder.grade(draft, 3)
    study.withdraw("p-one")
    assert tags(study).code.tolist() == ["kept"] and grades(study).participant.tolist() == ["p-two"] * 2
    assert key not in str(study.events().body.tolist()) and len(grader.describe()["drafts"]) == 2
    with pytest.raises(TahiError, match="may have withdrawn"):
        coder.grade(drafts[EDITED["p-one"]], 5)


def test_agreement_counts_the_sessions_that_both_coders_did(done):
    study, first, second = done
    a, b = Coder(study, "A"), Coder(study, "B")
    for coder, events in ((a, [1, 2, 3]), (b, [2, 3, 4, 5])):
        for event in events:
            coder.tag(first, event, "x")
    a.tag(second, 1, "x")
    size = len(timeline(study, first))
    [row] = coder_agreement(study).itertuples()
    marks = [[at in events for at in range(size)] for events in ([1, 2, 3], [2, 3, 4, 5])]
    assert (row.units, row.kappa, row.agreed) == pytest.approx((size, cohen_kappa_score(*marks), 1 - 3 / size))
    b.review(second)
    for coder, stars in ((a, [1, 3, 5]), (b, [1, 3, 4])):
        for draft, given in zip(a.drafts("both"), stars, strict=True):
            coder.grade(draft, given)
    found = coder_agreement(study)
    assert found.units.tolist() == [size + len(timeline(study, second)), 3] and found.agreed[1] == pytest.approx(2 / 3)
    assert pulse_sections(study)[-1].table.equals(found)


def test_alpha_is_that_of_krippendorffs_worked_example():
    # "Computing Krippendorff's Alpha-Reliability" (2011): four coders and twelve units, with gaps.
    rows = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    answers = pd.DataFrame([[math.nan if mark == "." else int(mark) for mark in row] for row in rows]).T
    nominal, ordinal = reliability(answers), reliability(answers, ordinal=True)
    assert (nominal.alpha, ordinal.alpha) == pytest.approx((0.743, 0.815), abs=0.0005)
    assert (nominal.units, nominal.coders) == (11, 4) and math.isnan(nominal.kappa)
    two = answers[[1, 2]].dropna()
    theirs = cohen_kappa_score(two[1], two[2], weights="quadratic", labels=[1, 2, 3, 4, 5])
    assert reliability(two, ordinal=True).kappa == pytest.approx(theirs)


def test_little_agreement_data_claims_little():
    same = reliability(pd.DataFrame({"A": [0, 1] * 5, "B": [0, 1] * 5}))
    assert same.alpha == same.high == 1 and same.low < 0.5
    assert math.isnan(reliability(pd.DataFrame({"A": ["pass"] * 9, "B": ["pass"] * 9})).alpha)
    assert reliability(pd.DataFrame({"A": [1, 2], "B": None})).units == 0


@pytest.mark.parametrize(
    ("shares", "units", "alpha"),
    [([0.5, 0.5], 20, 0.8), ([0.95, 0.05], 200, 0.6), ([0.9, 0.1], 60, 0.0), ([0.05, 0.1, 0.2, 0.3, 0.35], 30, 0.7)],
)
def test_alphas_interval_holds(shares, units, alpha):
    random, held = np.random.default_rng(0), []
    for _ in range(150):
        first, other = random.choice(len(shares), (2, units), p=shares)
        answers = pd.DataFrame({"A": first, "B": np.where(random.random(units) < alpha, first, other)})
        found = reliability(answers, ordinal=len(shares) > 2)
        held.append(found.low <= alpha <= found.high)
    assert np.mean(held) >= 0.92


def test_histories_follow_a_preference_through_edits_and_rollback(done):
    study, key, _ = done
    agent = study.agent("p-one")
    [line] = [line for line in agent.context.memory if "exclamation" in line.text]
    session = study.session("p-one")
    session.trigger()
    session.remove_criterion(line.id)
    agent.edit_line(line.id, "Avoid exclamation marks.", pinned=True)
    agent.rollback(0)
    rows = histories(study, "p-one").query("id == @line.id")
    memory, criterion = (rows[rows.kind == kind] for kind in ("memory", "criterion"))
    assert memory.change.tolist() == ["added", "reworded, pinned", "removed"] and "version 0" in memory.why.iloc[-1]
    assert criterion[["change", "position"]].values.tolist()[-2:] == [["carried over", 2], ["removed", 2]]
    said = {"session": key, "channel": "message", "quote": "Never use exclamation marks.", "position": 1}
    assert said in memory.evidence.iloc[0] and not criterion.first_draft_passed.iloc[0]
    widget = Histories(study)
    items = json.loads(json.dumps(widget.ask("histories", {"participant": "p-one"}), allow_nan=False))
    widget.close()
    assert [len(item["changes"]) for item in items if item["id"].endswith(line.id)] == [len(rows)]


def test_an_empty_study_gives_empty_tables(study):
    assert all(make(study).empty for make in (tags, grades, histories, coder_agreement))
    assert Coder(study, "A").drafts() == []


def test_errors(study):
    session, coder = study.session("p01"), Coder(study, "A")
    for call, message in [
        (lambda: Coder(study, " "), "name is empty"),
        (lambda: coder.tag("nope", 0, "x"), "no session 'nope'"),
        (lambda: coder.tag(session.id, 99, "x"), "no event 99"),
        (lambda: coder.tag(session.id, 0, ""), "code is empty"),
        (lambda: coder.grade("nope", 3), "no draft 'nope'"),
        (lambda: coder.grade("nope", 6), "takes 1, 2, 3, 4, 5"),
        (lambda: coder.grade("nope", 3, "Is plain."), "takes 'pass'"),
        (lambda: coder.drafts("finl"), "Did you mean 'final'"),
        (lambda: Replay(study, codes=["x"]), "Give your name"),
        (lambda: Replay(session), "shows a Study"),
        (lambda: Histories(study, "p1"), "Did you mean 'p01'"),
    ]:
        with pytest.raises(TahiError, match=message):
            call()
    assert not any(isinstance(event.body, ev.CodingBody) for event in study._workspace.log.read())
