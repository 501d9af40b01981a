"""Any sequence of actions replays to the same state, and survives export and import."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from conftest import SCRIPTED
from hypothesis import HealthCheck, example, given, seed, settings
from hypothesis import strategies as st

import tahi_nb as tahi
from tahi_nb.core.events import Event
from tahi_nb.core.state import fold

pytestmark = pytest.mark.filterwarnings("ignore:The restored settings")

TASKS = [tahi.Task(id=f"00{number}", instruction=f"Describe hive {number}.") for number in range(3)]
PEOPLE = {"007": "context", "é/../=b": "baseline"}


def pick(items, number):
    return items[number % len(items)].id if items else "none"


ACTIONS = {
    "trigger": lambda s, text, n: s.trigger(),
    "replan": lambda s, text, n: s.replan(),
    "edit": lambda s, text, n: s.edit(text),
    "stale edit": lambda s, text, n: s.edit(s.draft + text, base=pick(s.state.versions, n)),
    "say": lambda s, text, n: s.say(text),
    "comment": lambda s, text, n: s.comment(s.draft[: n + 1], text),
    "add step": lambda s, text, n: s.add_step(text, parent=pick(s.state.steps, n) if n % 2 else None),
    "rename step": lambda s, text, n: s.rename_step(pick(s.state.steps, n), text),
    "move step": lambda s, text, n: s.move_step(pick(s.state.steps, n), 0),
    "remove step": lambda s, text, n: s.remove_step(pick(s.state.steps, n)),
    "add criterion": lambda s, text, n: s.add_criterion(text),
    "reword": lambda s, text, n: s.reword_criterion(pick(s.state.criteria, n), text, wait=True),
    "remove criterion": lambda s, text, n: s.remove_criterion(pick(s.state.criteria, n)),
    "verify": lambda s, text, n: s.verify(pick(s.state.criteria, n), (True, False, None)[n % 3]),
    "rate": lambda s, text, n: s.rate(n or None),
    "finish": lambda s, text, n: s.finish(),
    "remember": lambda s, text, n: s.agent.remember(text),
    "rollback": lambda s, text, n: s.agent.rollback(n % 2),
    "exclude": lambda s, text, n: tahi.Study(s._workspace.folder).exclude(s.participant, text),
}
AWKWARD = [
    "=1+1",
    'a,"b"\r\nc\u2028d\x85',
    "NA",
    "007",
    "\0",
    "🐝 \ud83d",
    "Uses at most 20 words.",
    "No exclamation marks.",
]
texts = st.sampled_from(AWKWARD) | st.text(max_size=30)
names = st.sampled_from([*ACTIONS, "trigger", "trigger", "finish"])
actions = st.lists(st.tuples(st.sampled_from(list(PEOPLE)), names, texts, st.integers(0, 5)), min_size=8, max_size=25)


def states(study):
    """Every session and agent, without the numbers that a merge gives anew."""
    workspace = study._workspace
    sessions = {
        key: fold(event.model_copy(update={"seq": 0}) for event in workspace.log.read(session=key))
        for key in study.sessions()["session"]
    }
    return sessions, {name: workspace.lineage(name, arm) for name, arm in study.participants.items()}


@seed(6)
@settings(max_examples=8, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@example([("007", name, AWKWARD[at % len(AWKWARD)], 1) for at, name in enumerate(ACTIONS)])
@given(actions)
def test_any_actions_replay_and_survive_export_and_import(actions):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        study, other = (tahi.Study.create(Path(folder, name), TASKS, SCRIPTED) for name in "ab")
        seen, said = [], []
        for name, arm in PEOPLE.items():
            study.enrol(name, arm)
        for at, (name, action, text, number) in enumerate(actions):
            with suppress(tahi.TahiError):
                session = study.session(name)
                ACTIONS[action](session, text, number)
                seen.append(session.state)
                said += [text.replace("\ud83d", "\ufffd")] * (action == "say")
            if at == len(actions) // 2:
                other.merge(study.archive())

        # The exported log, cut where an action ended, gives the state that the person then saw.
        out = study.export()
        lines = [json.loads(line) for line in (out / "events.jsonl").read_text("utf-8").splitlines()]
        exported = [Event(**{key: line[key] for key in Event.model_fields if key in line}) for line in lines]
        for state in seen:
            bare = fold(event.model_copy(update={"made_by": None}) for event in state.events)
            assert fold(e for e in exported if e.session == state.id and e.seq <= state.events[-1].seq) == bare
            assert state == fold(study._workspace.log.read(session=state.id)[: len(state.events)])
        messages = pd.read_parquet(out / "messages.parquet").query("actor == 'person' and kind == 'message'")
        assert list(messages.sort_values("time")["text"]) == said

        restored = tahi.Study.restore(study.archive(), Path(folder, "c"))
        other.merge(restored.archive())
        assert restored._workspace.log.read() == study._workspace.log.read()
        for copy in (tahi.Study(study.folder), restored, other):
            assert states(copy) == states(study)
            assert copy.sessions().equals(study.sessions()) and copy.people().equals(study.people())
