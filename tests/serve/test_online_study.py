"""The tutorial's 2 x 2, from the recruitment link to a replication package that gives the report's numbers."""

import re
import shutil
from datetime import UTC, datetime, timedelta
from html import unescape
from random import Random

import pytest
from lab import VIEWPORT, chromium
from manual import ROOT, cells
from playwright.sync_api import expect
from serving import Server
from study.test_withdrawal import holders
from widgets.test_widgets_browser import button, editor, saved, type_at

from tahi_nb.analysis.tables import readable
from tahi_nb.cli.main import app
from tahi_nb.study.visits import sittings

pytestmark = [pytest.mark.browser, pytest.mark.timeout(1200)]
expect.set_options(timeout=90_000)

STAND_INS = {
    "openai:gpt-5-mini": "python:scripted:model",
    "openai:gpt-5": "python:serve.calm:Calm",
    "[verifier]": "[worker]\nmode = thread\nidle_seconds = 1\n[verifier]",
}
CODES = ("C1FIRST", "C2SECOND", "C3THIRD")
PASTED = " Quillfeather says so, in words that were written somewhere else." * 3
RECRUITS = {"5f3c00000000000000typist": None, "5f3c00000000000000paster": PASTED}


def run(notebook, changes=()):
    scope = {}
    for source in cells(notebook, "code"):
        for old, new in dict(changes).items():
            source = source.replace(old, new)
        exec(compile(source, notebook.name, "exec"), scope)
    return scope


def sit(study, name, draw):
    """One sitting by script. Trust is three points higher with the large model. `p8` fails the attention check."""
    visit = study.visit(name)
    visit.consent() if visit.stage.name == "consent" else visit.proceed()
    while not visit.completion_code:
        if page := visit.stage.questionnaire:
            trust = 2 + 3 * study.participants.get(name, "").startswith("large")
            answers = {"age": draw.randint(20, 60), "colour": "Red" if name == "p8" else "Green"}
            answers |= {"rely": trust + draw.randint(0, 1), "wary": 8 - trust - draw.randint(0, 1)}
            visit.answer({item.id: answers[item.id] for item in page.items})
        elif visit.stage.name == "task":
            (session := visit.session()).trigger()
            session.edit(session.draft + " Sorry, Ms Quillfeather." * draw.randint(1, 4))
            session.finish()
        else:
            visit.proceed()
    return visit.completion_code


def arrive(page, link, age):
    page.goto(link)
    button(page, "I agree to take part").click()
    page.get_by_role("textbox", name="How old").fill(age)
    button(page, "Go on").click()


def first_sitting(page, pasted):
    expect(page.get_by_role("heading", name="How it works")).to_be_visible()
    button(page, "Go on").click()
    page.get_by_role("radio", name="Green").check()
    button(page, "Go on").click()
    button(page, "Start the agent").click()
    expect(button(page, "Send to agent")).to_be_visible()
    expect(editor(page)).to_contain_text("workers")
    type_at(page, "ControlOrMeta+End", " Sorry.")
    if pasted:
        page.evaluate("(text) => navigator.clipboard.writeText(text)", pasted)
        page.keyboard.press("ControlOrMeta+v")
    saved(page)
    for name in ("Finish and go on", "Yes, finish"):
        button(page, name).click()
    for item in ("rely on", "wary of"):
        page.locator(".tahi-ask", has_text=item).get_by_role("radio").nth(3).check()
    for name in ("Go on", "Show my completion code"):
        button(page, name).click()
    expect(page.get_by_label("Completion code")).to_have_text(CODES[0])


def test_the_tutorials_design_runs_to_a_package_that_gives_the_reports_numbers(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    made, draw = run(ROOT / "nbs/tutorials/online_study.ipynb", STAND_INS), Random(0)
    study, names = made["study"], [f"p{number}" for number in range(9)]
    with Server(study) as server, chromium() as browser:
        for platform_id, pasted in {"5f3c000000000000000minor": None, **RECRUITS}.items():
            with browser.new_context(viewport=VIEWPORT, permissions=["clipboard-read", "clipboard-write"]) as device:
                (page := device.new_page()).set_default_timeout(90_000)
                link = f"{server.url}join/{made['link'].split('/')[-2]}/?PROLIFIC_PID={platform_id}"
                arrive(page, link, "41" if platform_id in RECRUITS else "17")
                if platform_id in RECRUITS:
                    first_sitting(page, pasted)
                else:
                    expect(page.get_by_label("Completion code")).to_have_text("C0SCREEN")
    typist, paster = (study.links.table().set_index("platform_id")["participant"][key] for key in RECRUITS)
    for day, code in enumerate(CODES):
        monkeypatch.setattr(sittings, "_now", lambda day=day: datetime.now(UTC) + timedelta(days=day))
        assert {sit(study, name, draw) for name in names} == {code}

    people = study.people().query("not pilot").set_index("participant")
    assert sorted(people["arm"].value_counts()) == [2, 3, 3, 3] and study.deviations().empty
    assert people["reason"].dropna().to_dict() == {paster: "Rule: share_pasted > 0.5", "p8": "Rule: checks_failed > 0"}
    (final,) = study.sessions().query("participant == @typist")["final"]
    assert people["share_typed"][typist] == pytest.approx(len(" Sorry.") / len(final))
    assert people["share_pasted"][names].isna().all()

    for command in ("evaluate online --only frozen", "report online", "export online --replication --out package"):
        app(command.split(), standalone_mode=False)
    report = unescape(re.sub("</?span>", "", (study.folder / "report.html").read_text(encoding="utf-8")))
    private = (*CODES, "C0SCREEN", "example.org", "Quillfeather", *RECRUITS, str(tmp_path), f'"{typist}"', '"p8"')
    assert holders(tmp_path / "package", *private) == []

    monkeypatch.chdir(shutil.copytree("package", tmp_path / "elsewhere"))
    study.folder.rename(away := tmp_path / "away")
    capsys.readouterr()
    tables = run(tmp_path / "elsewhere/replication.ipynb")["tables"]
    away.rename(study.folder)
    said = [line[2:] for line in capsys.readouterr().out.splitlines() if line.startswith("- ")]
    assert len(said) == 6 and "was higher with model = large than with small" in said[0]
    readme = (tmp_path / "package/README.md").read_text(encoding="utf-8")
    assert all(line in readme and line.partition(": large")[2] in report for line in said)
    for exclusions, count in ((False, 11), (True, 9)):
        effects = tables["effects", exclusions].query("term == 'model'").set_index("outcome")
        assert effects["people"]["trust"] == count and effects["estimate"]["frozen"] == pytest.approx(0.5)
    shown = [text for table in tables.values() for text in readable(table).filter(like="[95%]").to_numpy().flat]
    assert len(shown) > 100 and [text for text in shown if text not in report] == []

    assert str(tmp_path / "package") in study.withdraw(typist).deleted and not (tmp_path / "package").exists()
