"""Rules for exclusion: how they are read, when they are refused, and that every table applies them alike."""

import pandas as pd
import pytest

import tahi_nb as tahi
from tahi_nb.core import events as ev
from tahi_nb.core.study_events import Active
from tahi_nb.inputs.questionnaires import questionnaires
from tahi_nb.workspace.predicates import ColumnType, parse_predicate

COLUMNS = {"n": ColumnType(), "gap": ColumnType(), "part": ColumnType("share"), "done": ColumnType("flag")}
COLUMNS |= {"about.main role": ColumnType("text", ("Student", "Part time")), "notes": ColumnType()}
ROW = {"n": 2, "gap": float("nan"), "part": 0.1 + 0.2, "done": True, "about.main role": "Part time", "notes": 1}
QUESTIONS = """questionnaire,item,text,type,options,correct
about,age,How old are you?,number,,
about,role,What do you do?,single,Student|Staff,
about,awake,Choose Blue.,single,Red|Blue,Blue
"""


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("n<3", True),
        ("N ≥ 2,5", False),
        ("n == 2 AND NOT done", False),
        ("n = 1 and n = 3 or done = Yes", True),
        ("n = 1 and (n = 3 or done)", False),
        ("part > 30%", False),
        ("part >= .3 and notes > -1", True),
        ("`main role` = “part time”", True),
        ("`main role` not in (student, 'Part time')", False),
        ("n in [1, 2]", True),
        ("gap > 1", None),
        ("not gap > 1", None),
        ("gap != 1 and n = 2", None),
        ("gap > 1 and n = 3", False),
        ("gap > 1 or n = 2", True),
        ("gap is missing and n is not missing", True),
    ],
)
def test_a_rule_is_true_false_or_unknown(text, holds):
    assert parse_predicate(text, COLUMNS).holds(ROW) is holds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gaps > 1", "no column 'gaps'. Did you mean 'gap'"),
        ("part > 50", "0.5 or 50%"),
        ("n > 50%", "no share"),
        ("n > 1,000", "fraction or thousands"),
        ("n in (1,2)", "one number or two"),
        ("n > many", "holds numbers"),
        ("n", "Compare it"),
        ("`main role` = Studnet", "Did you mean 'Student'"),
        ("done > 0", "holds no numbers"),
        ("n <", "ends too early"),
        ("n < 3, done", "from ', done' on"),
        ("print('hello')", "cannot be read"),
        ("Anyone who did not finish.", "cannot be read"),
    ],
)
def test_what_is_not_understood_is_named(text, message):
    with pytest.raises(tahi.TahiError, match=message):
        parse_predicate(text, COLUMNS)


def asking(make_study, settings):
    study = make_study({"serve.at_start": "about", "serve.after_arm": "", "serve.at_end": "sus"} | settings)
    (study.folder / "texts").mkdir(exist_ok=True)
    (study.folder / "texts" / "questions.csv").write_text(QUESTIONS)
    return study


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"design.exclude_if": "age < 18\ncheks_failed > 0"}, "exclude_if = cheks_failed > 0: .* mean 'checks_failed'"),
        ({"design.exclude_if": "arm = baseline"}, "no column 'arm'"),
        ({"design.covariates": "age, sus"}, "covariates = sus: An arm could have changed it"),
        ({"design.primary_outcome": "tlx"}, "primary_outcome = tlx: .* asked after a task"),
        ({"design.primary_outcome": "age"}, "asked after a task"),
        ({"design.primary_outcome": "sus", "design.assignment": "within"}, "serve.after_arm"),
    ],
)
def test_a_plan_that_is_not_understood_is_refused_before_anyone_enrols(make_study, settings, message):
    study = asking(make_study, settings)
    for start in (study.freeze, lambda: study.enrol("ann")):
        with pytest.raises(tahi.TahiError, match=message):
            start()
    assert not study.participants and study.registration is None


def test_rules_mark_the_same_people_in_every_table_and_a_change_is_a_deviation(make_study):
    rules = "checks_failed > 0\nage < 18 and role = student\nactive_minutes < 1"
    study = asking(make_study, {"design.exclude_if": rules, "design.exclusion_rules": "Anyone who is rude."})
    assert study.freeze().parts["design.exclude_if"] == rules
    page, log = questionnaires(study.folder)["about"], study._workspace.log
    given = {"ann": (30, "Blue", 90), "bob": (30, "Red", 90), "cy": (17, "Blue", 30), "di": (None, "Blue", None)}
    for name, (age, awake, seconds) in given.items():
        session, answers = study.session(name), {"age": age, "role": "Student", "awake": awake}
        log.append(ev.Event(participant=name, actor="person", body=page.answered(answers, "start")))
        if seconds:
            study._workspace.record(study._workspace.state(session.id), "person", Active(seconds=seconds))
    study.include("bob", "Rules have no exceptions.")
    people = study.people().set_index("participant")
    assert people.reason["cy"] == "Rule: age < 18 and role = student; Rule: active_minutes < 1"
    assert people.undecided.dropna().to_dict() == {"di": "age < 18 and role = student; active_minutes < 1"}
    assert people.loc["ann", ["about.age", "about.role", "active_minutes"]].tolist() == [30, "Student", 1.5]
    exported = [pd.read_csv(study.export() / f"{name}.csv") for name in ("participants", "sessions")]
    for table in (study.people(), study.sessions(), study.answers(), *exported):
        assert set(table.participant[table.excluded]) == {"bob", "cy"}
    path = study.folder / "settings.ini"
    path.write_text(path.read_text().replace("= checks_failed > 0\n", "= checks_failed > 1\n"))
    assert list(study.deviations().part) == ["design.exclude_if"] and study.people().excluded.sum() == 1


def test_prose_is_a_note_and_a_rule_written_there_is_pointed_out(make_study):
    study = make_study({"design.exclusion_rules": "finished < 3"})
    with pytest.warns(UserWarning, match="move it to design.exclude_if"):
        study.freeze()
    study.enrol("ann")
    assert not study.people().excluded.any()
