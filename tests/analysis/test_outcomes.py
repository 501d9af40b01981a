"""Any outcome as the primary one, and a report that opens with it, on a made-up 2 x 2 with planted effects."""

import io
import re
from html import unescape
from random import Random

import pandas as pd
import pytest
from conftest import SCRIPTED
from lab import chromium

import tahi_nb as tahi
from tahi_nb.analysis.outcomes import synthetic
from tahi_nb.analysis.outcomes.outcome_rows import outcome_rows
from tahi_nb.analysis.results import Results
from tahi_nb.analysis.stats.outcome_tables import arms_table, effects_table
from tahi_nb.core import events as ev
from tahi_nb.inputs.questionnaires import questionnaires
from tahi_nb.workspace.analysis_plan import OUTCOMES

TASKS = [tahi.Task(id=name, instruction=f"Describe bees in {name}.") for name in ("spring", "summer", "rain", "frost")]
QUESTIONS = "questionnaire,item,text,scale\ntrust,rely,I rely on it.,trust\ntrust,safe,It is safe.,trust\n"
FACTORIAL = {
    "factor.model.levels": "small, large",
    "factor.model.assignment": "between",
    "factor.model.small.temperature": 0,
    "factor.model.large.temperature": 0.5,
    "factor.adaptation.levels": "baseline, context",
    "factor.adaptation.assignment": "between",
    "serve.at_start": "trust",
    "serve.at_end": "trust",
    "design.primary_outcome": "trust",
    "design.covariates": "trust",
    "design.exclude_if": "finished < 4",
}


def factorial(folder, changes=(), people=20):
    """Trust ends two points higher with the large model. The last person leaves after two tasks."""
    study, draw = tahi.Study.create(folder, TASKS, SCRIPTED | FACTORIAL | dict(changes)), Random(0)
    (study.folder / "texts").mkdir(exist_ok=True)
    (study.folder / "texts" / "questions.csv").write_text(QUESTIONS)
    study.freeze()
    page, events = questionnaires(study.folder)["trust"], []
    for number in range(people):
        arm, before = study.enrol(name := f"p{number}"), draw.randint(1, 3)
        for index, slot in enumerate(study.schedule(name)[: 2 if number == people - 1 else 4]):
            who = {"participant": name, "arm": slot.arm, "session": f"{name}-{index}"}
            steps = synthetic._session(slot.arm.partition("+")[2], slot.task, index, draw)
            events += [ev.Event(**who, actor=actor, body=body) for actor, body in steps]
        for occasion, level in (("start", before), ("end", before + 1 + 2 * arm.startswith("large"))):
            answers = {item: level + draw.randint(0, 1) for item in ("rely", "safe")}
            events.append(ev.Event(participant=name, actor="person", body=page.answered(answers, occasion)))
    study._workspace.log.extend(events)
    return study


def opening(page):
    text = page[page.index('<section id="answer"') : page.index("<nav>")]
    return " ".join(unescape(re.sub(r"<[^>]+>", "", text)).split())


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return Results(factorial(tmp_path_factory.mktemp("factorial") / "study"))


@pytest.fixture(scope="module")
def page(results):
    return tahi.report(results.study).read_text()


pytestmark = pytest.mark.filterwarnings("ignore:Not evaluated")


def test_a_scale_is_primary_and_is_adjusted_for_its_value_at_the_start(results):
    found = tahi.analyse(results, "effects").query("kind == 'primary outcome'").set_index("term")
    assert set(found.outcome) == {"trust@end"} and list(found.index)[-1] == "trust@start"
    assert found.low["model"] < 2 < found.high["model"] and list(found.p_holm < 0.05) == [True, False, False, False]
    assert found.df["model"] < 16 and found.p["trust@start"] < 0.01
    assert tahi.analyse(results, "arms").outcome[0] == "trust@end"
    assert set(results.outcomes.outcome) - {"trust@end"} <= set(OUTCOMES)


def test_the_report_opens_with_the_answer_with_and_without_exclusions(results, page):
    said = opening(page)
    for exclusions, people in ((False, 20), (True, 19)):
        row = tahi.analyse(results, "effects", exclusions).iloc[0]
        ends = f"{row.estimate:+.2f} (95% interval {row.low:+.2f} to {row.high:+.2f}; corrected p < 0.001; {people} "
        assert f"“trust (at the end)” was higher with model = large than with small: large − small was {ends}" in said
    assert "It was not shown that “trust (at the end)” was any higher or lower with adaptation = context" in said
    assert page.index('id="figure-answer"') < page.index("<nav>") and "<script" not in page
    assert "finished &lt; 4" in page and "Reliability of scales" in page and "adjusted for trust@start" in page


def test_the_outcomes_read_from_a_file_give_the_same_tables(results):
    copy = pd.read_csv(
        io.StringIO(outcome_rows(results).query("outcome in ('trust@end', 'rating')").to_csv(index=False))
    )
    for name, again in {
        "effects": effects_table(copy, results.factors, results.primary, True),
        "growth": effects_table(copy, results.factors, results.primary, True, growth=True),
        "arms": arms_table(copy, results.arms, results.primary, True),
    }.items():
        table = tahi.analyse(results, name, exclusions=True).query("outcome in ('trust@end', 'rating')")
        assert len(again) and list(again.high) == pytest.approx(list(table.high))


def test_an_answer_at_the_end_of_a_mixed_design_tests_the_factor_between_people(tmp_path):
    study = factorial(tmp_path / "study", {"factor.adaptation.assignment": "within"}, people=8)
    found = tahi.analyse(study, "effects").groupby("outcome").term.agg(list)
    assert found["trust@end"] == ["model", "trust@start"] and "model × adaptation" in found["edit_distance"]


def test_arms_with_different_agents_are_compared_on_the_share_of_the_frozen_rubric(tmp_path):
    study = factorial(tmp_path / "study", people=4)
    (study.folder / "rubric.txt").write_text("At most 60 words.")
    for cell in Results(study).schedule.cells("frozen"):  # the large model passes, whether or not it has adapted
        synthetic.home(study._workspace, cell.unit.owners, create=True)
        verdict = {"passed": cell.arm.startswith("large"), "grader": "check"}
        synthetic.store(study.folder / cell.unit.file, [each | verdict for each in cell.unit.spec["rubric"]])
    found = tahi.analyse(study, "effects").query("outcome == 'frozen' and role == 'factor'")
    assert list(found.estimate) == pytest.approx([1, 0, 0])


def test_a_lone_coders_blind_grades_can_be_the_answer():
    study = synthetic.synthetic_study(evaluated=False)
    path, sessions = study.folder / "settings.ini", study.sessions()
    path.write_text(path.read_text().replace("primary_outcome = frozen", "primary_outcome = grade_first"))
    coder, arms = tahi.Coder(study, "A"), dict(zip(sessions.first_draft, sessions.arm, strict=True))
    coder.review("s0-spring")
    for at, draft in enumerate(coder.drafts()):
        coder.grade(draft, 1 + at % 2 + 2 * (arms[draft.text] == "context"))
        coder.grade(draft, arms[draft.text] == "context", "Is vivid.")
        if arms[draft.text] == "context":
            coder.grade(draft, False, "One paragraph.")  # of the session's own rubric
    found = tahi.analyse(study, "arms").set_index("outcome")
    assert found.low["grade_first"] < 2 < found.high["grade_first"] and found.n["grade_first"] == 59
    assert found.gain["grade_first_criteria"] == 1 and set(tahi.coder_agreement(study).coders) == {1}
    said = opening(tahi.report(study).read_text())
    assert "“Blind grade of first drafts (1 to 5)” was higher in context than in baseline" in said
    assert "personas, not people" in said and "not registered in advance" in said


def test_an_arm_keeps_its_colour_in_every_plot(results):
    last, sessions = "small+context", results.study.sessions()
    (curve,) = (line for line in tahi.learning_curves(sessions[sessions.arm == last]).data if line.name)
    pairs, ratings = tahi.analyse(results, "arms"), tahi.compare_arms(results.study, predictor="ridge")
    figures = [tahi.plot(table[table.arm == last]) for table in (pairs, tahi.analyse(results, "effort"), ratings)]
    assert {figure.data[0].marker.color for figure in figures} == {curve.line.color}
    assert curve.line.color != tahi.plot(pairs[pairs.arm == "large+context"]).data[0].marker.color


OVERPRINTS = """() => [...document.querySelectorAll(".plot")].flatMap((plot) => {
  const walker = document.createTreeWalker(plot, NodeFilter.SHOW_TEXT), boxes = [];
  while (walker.nextNode()) {
    const node = walker.currentNode, range = new Range();
    range.selectNode(node);
    if (node.data.trim() && !node.parentElement.closest(".plot-grid, title"))
      for (const box of range.getClientRects()) boxes.push([node.data, box]);
  }
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  return boxes
    .filter(([, a], at) => a.left < 0 || a.right > innerWidth || boxes.slice(at + 1).some(([, b]) => meet(a, b)))
    .map(([text]) => `${plot.id}: ${text}`);
})"""


@pytest.mark.browser
def test_plots_show_without_scripts_and_no_label_overprints_on_a_phone(page):
    with chromium() as browser:
        tab = browser.new_context(java_script_enabled=False, viewport={"width": 340, "height": 700}).new_page()
        tab.set_content(page)
        assert tab.locator("#figure-answer path").count() == 3 and tab.locator("#figure-answer path").first.is_visible()
        assert tab.evaluate(OVERPRINTS) == [] and tab.evaluate("document.documentElement.scrollWidth") <= 340
