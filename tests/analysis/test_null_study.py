"""A study in which no arm can have an effect, since the model writes the same draft whatever it is told."""

import itertools
import json
import re
import warnings

import pytest
import scripted
from conftest import SCRIPTED

import tahi_nb as tahi
from tahi_nb.analysis.outcomes.catalogue import ANALYSES
from tahi_nb.analysis.report import summary
from tahi_nb.analysis.results import Results
from tahi_nb.core import events as ev
from tahi_nb.core.study_events import Guided
from tahi_nb.models.protocol import Reply

TASKS = [tahi.Task(id=name, instruction=f"Describe life in {name}.") for name in ("spring", "summer", "rain", "frost")]
TASKS += [tahi.Task(id=name, instruction=f"Describe life in {name}.", split="held-out") for name in ("towns", "woods")]
WISHES = ["At most 60 words.", "No questions.", "One paragraph.", 'Never says "wasp".', 'Never says "sting".']
COMPLAINTS = ["truly", "amazing", "June", "workers"]  # the draft has them all
GUIDELINES = ["At most 100 words.", "No exclamation marks.", "At most 5 words."]  # people differ in how strict they are
PEOPLE = {"between": 6, "within": 4}  # at least two for each arm, or order of arms
GRADED = {"frozen", "held_out", "solo_success"}


class Deaf(scripted.Scripted):
    def generate(self, request, on_text=None, stop=None):
        if not request.schema:
            return Reply(scripted.DRAFT)
        plan = {"steps": [{"description": "Write it", "file": "text.md", "criteria": ["At most 200 words."]}]}
        return Reply(
            json.dumps(plan if "steps" in request.schema.get("properties", {}) else scripted.simplest(request.schema))
        )


def take_part(study, number):
    study.enrol(name := f"p{number}")
    if number:  # one person leaves the guidelines blank
        guided = Guided(text=GUIDELINES[number % 3])
        study._workspace.log.append(ev.Event(participant=name, actor="person", body=guided))
    for at, word in enumerate(COMPLAINTS):
        session = study.session(name)
        session.trigger()
        for wish in [*WISHES[: 3 + number % 3] * (at == 0), f'Never says "{word}".']:
            session.add_criterion(wish)
        session.rate(2 + at % 2)
        session.finish()


@pytest.fixture(scope="module", params=["between", "within"])
def null(request, tmp_path_factory):
    """The study, and its table of arms and its report from before the evaluation."""
    settings = {"agent.model": "python:analysis.test_null_study:Deaf", "study.arms": "baseline, context"}
    settings |= {"design.assignment": request.param, "evaluate.held_out": 1}
    study = tahi.Study.create(tmp_path_factory.mktemp("null") / "study", TASKS, SCRIPTED | settings)
    study.freeze()
    for number in range(PEOPLE[request.param]):
        take_part(study, number)
    with warnings.catch_warnings(action="ignore"):
        before = tahi.analyse(study, "arms"), tahi.report(study).read_text()
    assert not tahi.evaluate(study, progress=False).failed.any()
    return study, *before


def test_the_arms_wrote_the_same_drafts_and_shaped_their_own_rubrics(null):
    sessions = null[0].sessions()
    assert len(sessions) == 4 * PEOPLE[null[0].settings.design.assignment]
    assert set(sessions.first_draft) == {scripted.DRAFT}
    own = sessions.groupby("arm").solo_success.mean()
    assert own["context"] > own["baseline"]


def test_no_outcome_of_quality_differs_between_arms(null):
    study, before, _ = null
    after = tahi.analyse(study, "arms")
    assert set(after.outcome) >= GRADED | {"rating"}
    for table in (before, after):
        quality = table[table.kind != "effort"]
        assert list(quality.gain) == pytest.approx([0] * len(quality)) and (quality.p > 0.99).all()
    assert tahi.compare_arms(study).effect.abs().max() == pytest.approx(0)


def test_no_agent_gains_on_another_in_any_analysis(null):
    results = Results(null[0])
    for name in set(ANALYSES) - {
        "arms",
        "effort",
        "actions",
        "tokens",
        "sharing",
        "sources",
        "choices",
        "questionnaires",
        "curves",
        "matrix",
        "effects",
        "growth",
    }:
        gains = tahi.analyse(results, name).gain
        assert len(gains) and gains.abs().max() == pytest.approx(0), name
    effects = tahi.analyse(results, "effects").query("kind != 'effort'")
    assert len(effects) and not (effects.p < 0.99).any()
    curves = tahi.analyse(results, "curves").pivot(index=["arm", "number"], columns="condition", values="mean")
    assert list(curves.adapted) == list(curves.baseline)


def test_the_overview_and_the_curves_are_the_same_for_both_arms(null):
    sessions = null[0].sessions()
    baseline, context = summary(sessions)
    assert baseline | {"Arm": "context"} == context
    first, second = (line for line in tahi.learning_curves(sessions).data if line.name)
    assert list(first.y) == list(second.y)
    first, second = (line for line in tahi.learning_curves(sessions, "solo_success").data if line.name)
    assert first.yaxis != second.yaxis


def test_the_report_leads_with_the_frozen_rubric_and_shows_no_difference(null, tmp_path):
    study, _, unevaluated = null
    lead = unevaluated[unevaluated.index('<section id="answer"') : unevaluated.index('<section id="flow"')]
    assert "<code>frozen</code>" in lead and "tahi evaluate --only frozen" in lead
    page = tahi.report(study, tables=tmp_path).read_text()
    primary = (tmp_path / "arms-primary-outcome.tex").read_text()
    assert "Frozen: own guidelines" in primary and "Frozen: unadapted plan" in primary  # nobody is left without one
    for text in (unevaluated, page):
        assert "figure-curve-solo-success" not in text
        arms = text[text.index('<section id="people-arms"') : text.index('id="figure-arms-effort"')]
        assert set(re.findall(r'class="lead"><span>(.*?)<', arms)) in ({"+0.00"}, {"+0.0", "+0.00"})


class Varying(Deaf):
    """Ends each draft on a word that no other has, and plans no criterion."""

    words = map("".join, itertools.product("bdfgklmprt", "aeiou", "bdfgklmprt", ["ix"]))

    def generate(self, request, on_text=None, stop=None):
        if not request.schema:
            return Reply(f"Bees visit {next(self.words)}.")
        return Reply(super().generate(request).text.replace('"At most 200 words."', ""))


def test_carried_criteria_do_not_dilute_the_loss_of_drafts_that_vary(make_study):
    study = make_study({"agent.model": "python:analysis.test_null_study:Varying"}, TASKS)
    for name, arm in zip("abcd", ["baseline", "context"] * 2, strict=True):
        study.enrol(name, arm)
        for at in range(3):
            session = study.session(name)
            session.trigger()
            ban = f'Never says "{session.draft.split()[-1][:-1]}".'
            for wish in [*WISHES[:2] * (at == 0), *[ban] * (at < 2)]:  # the last draft draws no complaint
                session.add_criterion(wish)
            session.finish()
    assert not tahi.evaluate(study, "solo", progress=False).failed.any()
    results = Results(study)
    shares = tahi.analyse(results, "solo").set_index("arm").gain
    assert shares["context"] > shares["baseline"] + 0.3
    with pytest.warns(UserWarning, match="Not evaluated"):
        found = tahi.analyse(results, "arms").set_index("outcome").loc["solo_success"]
    assert list(found[["reference_mean", "mean", "gain", "n"]]) == pytest.approx([-2 / 3, -2 / 3, 0, 12])
    assert found.unit == "number" and found.p > 0.99
