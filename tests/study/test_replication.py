"""The evaluation in the export, the replication package, and every kind of record on its way out of a study."""

import json

import pandas as pd
import pytest

import tahi_nb as tahi
from study.test_export import cells, rows
from study.test_visits import change
from study.test_withdrawal import holders
from tahi_nb.analysis.outcomes.catalogue import ANALYSES
from tahi_nb.analysis.outcomes.synthetic import synthetic_study
from tahi_nb.analysis.results import Results
from tahi_nb.core import events as ev
from tahi_nb.core.study_events import Answered, Away, Consented, Sat, ScreenedOut, WidgetLogged
from tahi_nb.inputs.settings_file import parse_settings

pytestmark = pytest.mark.filterwarnings("ignore:Only .* results", "ignore:Not evaluated", "ignore:The package lacks")

SECRETS = {
    "serve.completion_url": "https://platform.invalid/done?cc=ENDCODE1",
    "serve.screened_out_code": "OUTCODE2",
    "sitting.1.completion_code": "SITCODE3",
    "sitting.2.least_gap": "1 hour",
    "study.arms": "oz, far",
    "arm.oz.agent": "wizard",
    "arm.far.model": "openai:big",
    "arm.far.base_url": "https://gpu7.invalid/v1",
    "arm.far.key_variable": "LAB_KEY",
    "arm.far.system_prompt": "Be brief,\nand kind.",
}
WORDS = "Write to zq@example.org about Quillfeather."


def test_every_analysis_comes_out_the_same_from_the_package(tmp_path):
    (study := synthetic_study()).exclude("s1", "Did not read the tasks.")
    live, packaged = Results(study), tahi.PackagedResults(tahi.replication_package(study, tmp_path / "package"))
    for name in ANALYSES:
        excluding = name not in ("shared", "sharing", "merging")  # these were not evaluated again without s1
        tables = (tahi.analyse(each, name, excluding).select_dtypes("number") for each in (live, packaged))
        ours, theirs = (table.drop(columns="group", errors="ignore").astype(float) for table in tables)
        if name in ("matrix", "sharing"):  # their rows are in the order of the ids
            ours, theirs = (table.sort_values(list(table)) for table in (ours, theirs))
        assert len(ours), name
        assert theirs.to_numpy() == pytest.approx(ours.to_numpy(), rel=1e-3, abs=1e-5, nan_ok=True), name

    folder = study.export(formats="jsonl", pseudonymise=True)
    verdicts = pd.DataFrame(rows(folder, "evaluation")).query("stage == 'matrix'")
    assert list(verdicts["passed"]) == list(live.verdicts("matrix")["passed"])
    assert set(verdicts["agent"]) == set(verdicts["participant"]) and "s3" not in set(verdicts["agent"])


@pytest.fixture
def busy(make_study):
    """A study with secrets in its files, and with an event of each kind that designs, visits and pages add."""
    study = make_study(SECRETS)
    files = {
        "texts/debrief.md": "Your code is ENDCODE1.",
        "widgets/notes.js": f"const key = 'sk-{'x' * 30}'; export default {{}};",
        "translations/de.po": 'msgid "Go on"\nmsgstr "Weiter"\n',
        "prompts/system.j2": "Reply with the text alone.",
    }
    for name, text in files.items():
        (study.folder / name).parent.mkdir(exist_ok=True)
        (study.folder / name).write_text(text)
    with (study.folder / "settings.ini").open("a") as file:
        file.write("# The code was OLDCODE4.\n")
    study.enrol("k.writer", "oz")
    session, log = study.session("k.writer"), study._workspace.log
    start = session.edit("Bees.").id
    session.edit("Wild Bees.", typing=ev.Typing(start=start, bursts=[(1_800_000_000, 1.5, 0, 0, 5, 5, "typed")]))
    for actor, body, made_by in (
        ("person", ev.Triggered(turn="t"), None),
        ("agent", ev.Suggested(turn="t", files={"text.md": WORDS}, message=WORDS), None),
        ("researcher", ev.Relayed(turn="t", wizard="Z"), None),
        ("agent", ev.Said(text="Done."), ev.Provenance(model="wizard:Z")),
        ("agent", ev.TurnEnded(turn="t"), None),
        ("person", Away(began=1_800_000_060, seconds=42), None),
        ("person", WidgetLogged(widget="notes", name="change", data={WORDS: [{"kind": WORDS}]}), None),
        ("person", Sat(number=1, point="end"), None),
    ):
        study._workspace.record(session.state, actor, body, made_by)
    minor = Answered(questionnaire="screen", occasion="screening", answers={"age": 17})
    for body in (Consented(version="1"), minor, ScreenedOut(questionnaire="screen", items=("age",))):
        log.append(ev.Event(participant="young.one", actor="person", body=body))
    return study


def test_the_export_has_each_record_described_and_redacted(busy):
    folder = busy.export(formats="jsonl", redact="Quillfeather")
    assert [row for row in cells(folder, "codebook") if not row["description"]] == []
    assert holders(folder, "Quillfeather", "zq@", "k.writer", "young.one", '"Z"', "wizard:Z", "CODE", "gpu7") == []
    (burst,), (away,), (turn,), (logged,) = (
        rows(folder, name) for name in ("bursts", "absences", "wizard_turns", "widget_events")
    )
    assert (burst["how"], burst["added"], burst["began"][:10], away["seconds"]) == ("typed", 5, "2027-01-15", 42)
    assert (turn["wizard"], turn["as_suggested"], turn["files"]) == ("wizard-1", False, {"text.md": turn["message"]})
    assert logged["data"] == {turn["message"]: [{"kind": "Write to [email] about [redacted]."}]}


def test_the_records_and_own_files_are_archived_merged_and_withdrawn(busy, make_study, tmp_path):
    with pytest.warns(UserWarning, match="widgets/notes.js"):
        copy = tahi.Study.restore(archive := busy.archive(), tmp_path / "copy")
    assert (copy.folder / "widgets/notes.js").exists() and (copy.folder / "translations/de.po").exists()
    (copy.folder / "widgets/notes.js").write_text("export default {};")
    change(copy, {"serve.screened_out_code": "THEIRS"})
    with pytest.raises(tahi.TahiError, match=r"different study: widgets/notes\.js differs\. Nothing"):
        copy.merge(archive)
    (other := make_study(SECRETS, name="other")).merge(archive, prefix="b-", accept_differences=True)
    ours, theirs = (study.events().dropna(subset="participant") for study in (busy, other))
    assert list(theirs["body"]) == list(ours["body"]) and set(theirs["participant"]) == {"b-k.writer", "b-young.one"}
    for name in ("k.writer", "young.one"):
        busy.withdraw(name)
    assert holders(busy.folder, "Quillfeather", "k.writer", "young.one") == []


def test_a_package_holds_the_study_and_nothing_private(busy, tmp_path):
    (tmp_path / "cowork.json").write_text(json.dumps({"task": WORDS, "task_units": []}))
    busy.import_cowork(tmp_path / "cowork.json", "p02", "oz", learn=False)
    inside = tahi.replication_package(busy)
    outside = tahi.replication_package(busy, tmp_path / "open", free_text=True, redact=["Quillfeather"])
    for folder in (inside, outside):
        private = ("CODE1", "CODE2", "CODE3", "CODE4", ".invalid", "LAB_KEY", "sk-x", "Quillfeather", "zq@", "k.writer")
        assert holders(folder, *private) == []
        assert [row["time"][:4] for row in cells(folder / "data", "absences")] == ["1970"]
        assert cells(folder / "data", "answers") == [] and len(cells(folder / "data", "visits")) == 3
    assert (
        holders(inside, "Wild Bees", "Write to") == []
        and cells(outside / "data", "sessions")[0]["final"] == "Wild Bees."
    )
    listed = json.loads((inside / "tahi-export.json").read_text())["files"]
    assert {"study/prompts/system.j2", "bundled_prompts/draft.j2", "study/own_code/current/scripted.py"} <= {*listed}
    settings = parse_settings((inside / "study/settings.ini").read_text())
    assert settings.arm("far").own == {"model": "openai:big", "system_prompt": "Be brief,\nand kind."}
    assert (settings.design, settings.sittings["2"]) == (busy.settings.design, busy.settings.sittings["2"])

    (outside / "data/notes.txt").write_text("Mine.")
    busy.withdraw("k.writer")
    assert not inside.exists() and [path.name for path in outside.rglob("*")] == ["data", "notes.txt"]
