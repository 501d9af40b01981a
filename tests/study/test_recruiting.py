"""Return addresses, bonus formulas and the payment table."""

import pytest
from typer.testing import CliRunner

import tahi_nb as tahi
from tahi_nb.cli.main import app
from tahi_nb.inputs.settings_file import parse_settings
from tahi_nb.study.recruiting.bonus_formula import BonusFormula
from tahi_nb.study.recruiting.link_file import Submission
from tahi_nb.study.recruiting.platforms import Arrival, WayOut, way_out
from tahi_nb.study.recruiting.recruits import join

BACK = "https://app.prolific.com/submissions/complete"
COUNTS = {"completed": 1, "tasks": 3, "failed": 0}


@pytest.mark.parametrize(
    ("lines", "ending", "expected"),
    [
        ("", "finished", ("OWN", "")),
        (f"completion_url = {BACK}?cc=C1", "finished", ("C1", f"{BACK}?cc=C1")),
        (f"completion_url = {BACK}\ncompletion_code = C1", "finished", ("C1", f"{BACK}?cc=C1")),
        (f"completion_url = {BACK}?cc=C1", "declined", ("", "https://app.prolific.com/")),
        (f"completion_url = {BACK}?cc=C1\nfull_code = A&B", "full", ("A&B", f"{BACK}?cc=A%26B")),
        ("completion_url = https://a.example/done\nfull_code = F", "full", ("F", "https://a.example/")),
        ("completion_url = https://a.example/{id}?c={code}", "finished", ("OWN", "https://a.example/w%2B1?c=OWN")),
    ],
)
def test_the_code_shown_is_the_one_in_the_address_and_only_finishing_leads_to_credit(lines, ending, expected):
    own = "OWN" if ending == "finished" else ""
    assert way_out(parse_settings(f"[serve]\n{lines}"), ending, "w+1", own) == WayOut(*expected)


@pytest.mark.parametrize(
    ("formula", "amount"),
    [
        ("", "0.00"),
        ("0.335 * tasks", "1.01"),
        ("min(1, 0.5 * tasks) if completed and not failed else 0", "1.00"),
        ("(1 < tasks <= 3) * 0.2 + floor(tasks / 2)", "1.20"),
        ("failed - tasks", "0.00"),
    ],
)
def test_a_formula_is_decimal_arithmetic(formula, amount):
    assert str(BonusFormula(formula, COUNTS).amount(COUNTS)) == amount


@pytest.mark.parametrize(
    "formula",
    [
        "print(1)",
        "tasks.real",
        "9**9**9",
        "'a'",
        "[1][0]",
        "0,5 * tasks",
        "£1",
        "1e999",
        "min(1)",
        "min",
        "task",
        "1/failed",
    ],
)
def test_any_other_formula_is_refused(formula):
    with pytest.raises(tahi.TahiError, match="bonus formula"):
        BonusFormula(formula, COUNTS).amount(COUNTS)


def test_everyone_who_came_can_be_paid_in_prolifics_form(make_study):
    brief = {"serve.tour": "no", "serve.guidelines": "no", "serve.after_arm": "", "serve.at_end": ""}
    bonus = "0.5 * tasks_finished + 0.1 * turns + completed"
    study = make_study(brief | {"study.arms": "baseline", "study.sessions": 1, "serve.bonus": bonus})
    arrivals = {key: Arrival(key * 24, Submission(study_id="study7", session_id=f"session-{key}")) for key in "abcd"}
    names = {key: study.links.owner(join(study._workspace, arrival)) for key, arrival in arrivals.items()}
    for key in "abc":
        study.visit(names[key]).consent()
    for key in "ab":
        (session := study.session(names[key])).trigger()
        session.say(f"My submission is session-{key}.")
        session.finish()
    study.visit(names["a"]).proceed()
    study.withdraw(names["b"], by="person")

    def pay(*options):
        return CliRunner().invoke(app, ["pay", str(study.folder), *options], catch_exceptions=False).stdout

    assert pay("--bulk") == f"{'a' * 24},1.60\n{'b' * 24},0.60\n"
    assert pay("--approve") == f"{'a' * 24}\n"
    assert pay().splitlines()[1].startswith(f"{'a' * 24},study7,session-a,{names['a']},completed,1.60,1,")
    with pytest.warns(UserWarning, match="bonus are unknown"):
        table = study.links.payments("tasks_skipped + 1")
    assert table[["status", "bonus"]].fillna(-1).values.tolist() == [
        ["completed", 1],
        ["started", 1],
        ["withdrawn", -1],
    ]
    exported = b"".join(path.read_bytes() for path in study.export(formats=["csv"], redact=True).rglob("*.csv"))
    assert b"My submission" in exported and b"session-a" not in exported
