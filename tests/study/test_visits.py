"""A participant's way through a study, their links, and what their page is sent."""

import csv
import io
import json
import re
import stat
import time
from collections import Counter

import pytest
from recruiting import recruit
from scripted import DRAFT, Scripted
from typer.testing import CliRunner

import tahi_nb as tahi
from tahi_nb.cli.main import app
from tahi_nb.inputs.questionnaires import SUS, TLX, questionnaires, write_texts
from tahi_nb.inputs.settings_file import with_values
from tahi_nb.models.protocol import Reply
from tahi_nb.study.visits import comparison
from tahi_nb.widgets.screens import Screen
from tahi_nb.widgets.visit_page import VisitPage

BRIEF = {"serve.tour": "no", "serve.guidelines": "no", "serve.after_arm": "", "serve.at_end": ""}
SHARED = {"serve.compare_with_others": "yes"}


class Parrot(Scripted):
    """Adds `learnt` to a held-out draft if its prompt holds examples, and refuses the tasks in `down`."""

    learnt, down = "", ()

    def generate(self, request, on_text=None, stop=None):
        last, chat = request.messages[-1]["content"], json.dumps(list(request.messages))
        if any(words in last for words in self.down):
            raise tahi.TahiError("The server answered 503.")
        reply = super().generate(request, on_text, stop)
        return Reply(f"{reply.text} {self.learnt}") if "Quillfeather" in chat and not request.schema else reply


PARROT = {"agent.model": f"python:{__name__}:Parrot"}


def tasks(study=1, held_out=2):
    splits = ["study"] * study + ["held-out"] * held_out
    return [tahi.Task(id=f"t{n}", instruction=f"Describe hive {n}.", split=split) for n, split in enumerate(splits)]


def work(visit, criterion=None):
    session = visit.session()
    session.trigger()
    if criterion:
        session.add_criterion(criterion)
    session.finish()


def finished(study, name, criterion=None):
    (visit := study.visit(name)).consent()
    work(visit, criterion)
    return visit


def write(study, name, text):
    write_texts(study.folder)
    (study.folder / "texts" / name).write_text(text, encoding="utf-8")


def change(study, values):
    path = study.folder / "settings.ini"
    path.write_text(with_values(path.read_text(encoding="utf-8"), values), encoding="utf-8")


def holding(study, text):
    return [path for path in study.folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def token(link):
    return link.rstrip("/").rpartition("/")[2]


@pytest.fixture
def show():
    pages = []
    yield lambda visit: pages.append(VisitPage(visit)) or pages[-1]
    for page in pages:
        page.close()


def test_nothing_is_collected_and_no_place_is_spent_before_consent(study):
    study.links.invite(3)
    visit = study.visit("p01")
    for step in (visit.session, visit.proceed, lambda: visit.guide("Be brief."), lambda: visit.answer({})):
        with pytest.raises(tahi.TahiError, match="stage 'consent'"):
            step()
    visit.decline()
    assert (visit.stage.name, visit.completion_code, study.participants) == ("declined", None, {})
    study.visit("p02").consent()
    events = study.events()
    assert list(events[events["participant"] == "p02"]["kind"]) == ["consent", "enrol"]
    assert list(study.people()["place"]) == [0]
    assert list(study.links.table()["status"]) == ["declined", "started", "unused"]


def test_changed_words_ask_again_and_keep_the_work(make_study, show):
    study = make_study(BRIEF, tasks(held_out=0))
    write(study, "consent.md", "We record your edits.")
    (visit := study.visit("p01")).consent()
    (session := visit.session()).edit("Bees fly.")
    write(study, "consent.md", "\ufeffWe record\r\nyour edits.\r\n")
    assert visit.stage.name == "task"
    write(study, "consent.md", "We record and publish your edits.")
    page = show(visit)
    assert (page.view["stage"], page.view["agreed"]) == ("consent", True)
    with pytest.raises(tahi.TahiError, match="consent"):
        page.act("a", session.id, "say", {"text": "Hello"})
    write(study, "consent.md", "We sell your edits.")
    with pytest.raises(tahi.TahiError, match="just been changed"):
        page.act("b", page.view["key"], "consent", {})
    visit.consent()
    assert visit.session().draft == "Bees fly."
    texts = [event.body.text for event in study._workspace.log.read(["consent"])]
    assert texts == ["We record your edits.", "We sell your edits."]
    session.finish()
    visit.proceed()
    write(study, "consent.md", "Other terms.")
    assert visit.stage.name == "done"


def test_stages_follow_practice_tasks_and_arms_in_any_kernel(make_study):
    design = {"design.assignment": "within", "design.practice": 1, "study.arms": "baseline, context"}
    asked = {
        "serve.at_start": "closing",
        "serve.after_task": "TLX",
        "serve.after_arm": "sus",
        "serve.at_end": "closing",
    }
    study, seen = make_study(design | asked, tasks(study=5, held_out=0)), []
    while (visit := tahi.Study(study.folder).visit("p01")).stage.name != "done":
        stage = visit.stage
        seen.append(stage.questionnaire.name if stage.questionnaire else stage.name)
        if stage.name == "task":
            visit.session().edit("Bees fly.")
            visit.session().finish()
        elif stage.questionnaire:
            visit.answer({item.id: item.values[0] for item in stage.questionnaire.items if item.values})
        else:
            {"consent": visit.consent, "guidelines": lambda v=visit: v.guide("")}.get(stage.name, visit.proceed)()
    arm = ["task", "tlx", "task", "tlx", "sus"]
    assert seen == ["consent", "tour", "closing", "guidelines", "task", *arm, *arm, "closing", "debrief"]
    scores, (a, b) = study.scores(), study.arms_of("p01")
    assert list(scores["arm"]) == [a, a, a, b, b, b]
    assert list(scores["task"].dropna()) == list(study.sessions()["task"])
    assert study.answers().query("occasion == 'end'")["arm"].isna().all()


@pytest.mark.parametrize(
    ("values", "score"),
    [
        ([5, 1] * 5, 100),
        ([1, 5] * 5, 0),
        ([3] * 10, 50),
        ([5, 4, 2, 1, 2, 3, 2, 4, 5, 2], 55),
        ([3] * 9 + [None], None),
    ],
)
def test_sus_is_scored_as_published(values, score):
    assert SUS.answered(dict(zip([item.id for item in SUS.items], values, strict=True))).scores == {"sus": score}


def test_raw_tlx_is_the_mean_and_bad_answers_are_refused():
    given = dict(zip([item.id for item in TLX.items], [70, 0, 40, 25, 60, 15], strict=True))
    assert TLX.answered(given).scores == {"tlx": 35}
    for bad in ({"mental": 3}, {"mental": True}, {"mental": "5"}, {"mental": float("nan")}, {"mentl": 5}):
        with pytest.raises(tahi.TahiError, match="mental"):
            TLX.answered(bad)


def test_own_questions_are_read_as_a_spreadsheet_saves_them(study):
    rows = ["Questionnaire;Text;Points;Scale;Reverse;Type", "Trust;Très bien;5;t;;", "", "trust;Wary;5;t;Yes;"]
    write(study, "questions.csv", "\ufeff" + "\r\n".join([*rows, "trust;Why?;;;;Text"]))
    answered = questionnaires(study.folder)["trust"].answered({"q1": 5, "q2": 2, "q3": " =1+1 "})
    assert (answered.scores, answered.ranges) == ({"t": 4.5}, {"t": (1, 5)})
    assert (answered.questions["q1"], answered.answers["q3"]) == ("Très bien", "=1+1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("questionnaire,text,type\na,Hi,likkert", "row 2: there is no type 'likkert'. Did you mean 'likert'"),
        ("questionnaire,text,points\na,Hi,5\na,Ho,1", "row 3: points is '1'"),
        ("questionnaire,item,text\na,x,Hi\na,x,Ho", "row 3: a has the item 'x' twice"),
        ("questionnaire,text,points,scale\na,Hi,5,s\na,Ho,7,s", "differ in points"),
        ("questionnaire,text,reveres\na,Hi,yes", "Did you mean 'reverse'"),
        ("questionnaire,text\nSUS,Hi", "built in"),
    ],
)
def test_a_slip_in_the_questions_names_its_row(study, text, message):
    write(study, "questions.csv", text)
    with pytest.raises(tahi.TahiError, match=message):
        questionnaires(study.folder)


def test_the_comparison_is_blind_stable_and_outlives_the_other_person(make_study, show):
    study = make_study(BRIEF | SHARED | {"study.arms": "enforce"}, tasks())
    first = finished(study, "first", "No exclamation marks.")
    theirs = next(text for text in first.trial().drafts if text != DRAFT)
    assert len(first.trial().drafts) == 2  # nobody else has finished
    visit = finished(study, "second", "Use bullet points.")
    trial = visit.trial()
    own = next(text for text in trial.drafts if text.startswith("- "))
    assert sorted(trial.drafts) == sorted([DRAFT, theirs, own])
    assert tahi.Study(study.folder).visit("second").trial() == trial
    sent = json.dumps(show(visit).view) + repr(trial)
    assert not re.search(r"\b(own|unadapted|other|first|enforce)\b", sent)
    for bad in ((3,), (True,), (1, 1)):
        with pytest.raises(tahi.TahiError):
            visit.choose(*bad)
    visit.choose(trial.drafts.index(theirs), trial.drafts.index(DRAFT))

    stale = visit.trial()
    first.withdraw()
    assert holding(study, theirs) == []
    with pytest.raises(tahi.TahiError, match="drafts have changed"):
        visit.choose(0, key=stale.key)
    assert sorted(visit.trial().drafts) == sorted([DRAFT, own])
    visit.choose(None)
    assert (visit.stage.name, first.stage.name) == ("debrief", "withdrawn")
    rows = study.choices()[["against", "preferred"]].values.tolist()
    assert rows == [["unadapted", "own"], ["other", "against"], ["unadapted", "tie"]]


def test_the_comparison_shows_the_request_before_its_source(make_study, show):
    held_out = tahi.Task(id="h", instruction="Bees fly.\n\nWrite its abstract.", source="Bees fly.", split="held-out")
    visit = finished(
        make_study(BRIEF | {"study.arms": "enforce"}, [*tasks(1, 0), held_out]), "p", "No exclamation marks."
    )
    visit.trial()
    trial = show(visit).view["trial"]
    assert (trial["request"], trial["instruction"]) == ("Write its abstract.", "Bees fly.")


def test_own_drafts_come_first_about_half_the_time(make_study):
    study = make_study(BRIEF | {"study.arms": "enforce", "serve.comparisons": 30}, tasks(held_out=30))
    visit, places = finished(study, "p01", "No exclamation marks."), Counter()
    while trial := visit.trial():
        places[trial.drafts.index(DRAFT)] += 1
        visit.choose(0)
    assert places.total() == 30
    assert min(places[0], places[1]) >= 2  # fails by chance once in 17 million runs
    choices = study.choices()
    assert list(choices["preferred"] == "own") == list(choices["own_first"])


def test_identical_drafts_are_ties_and_the_person_is_told(make_study, show):
    study = make_study(BRIEF | {"study.arms": "baseline", "serve.completion_code": "C0DE"}, tasks())
    visit = finished(study, "p01")
    assert (visit.trial(), visit.stage.name) == (None, "debrief")
    assert study.choices()[["preferred", "identical"]].values.tolist() == [["tie", True]] * 2
    assert show(visit).view["identical"] == 2
    visit.proceed()
    assert visit.completion_code == "C0DE"


def test_failed_drafts_cost_only_their_own_trial_and_are_tried_again(make_study, show, monkeypatch):
    monkeypatch.setattr(comparison, "_PAUSES", (0, 3600), raising=False)
    monkeypatch.setattr(Parrot, "down", ("hive 1", "hive 2"))
    study = make_study(BRIEF | PARROT | {"study.arms": "enforce"}, tasks(held_out=3))
    visit = finished(study, "p01", "No exclamation marks.")
    assert visit.trial().task.id == "t3"
    visit.choose(0)
    assert (visit.trial(), visit.stage.name) == (None, "comparison")
    assert show(visit).view["waiting"] == {"failed": 2, "trying": False}
    monkeypatch.setattr(Parrot, "down", ("hive 1",))
    assert visit.trial().task.id == "t2"
    visit.choose(1)
    assert visit.trial() is None
    visit.proceed()
    visit.proceed()
    assert (sorted(study.choices()["task"]), bool(visit.completion_code)) == (["t2", "t3"], True)
    notes = [event.body.text for event in study._workspace.log.read(["note"])]
    assert "503" in notes[0]
    assert "after 2 of 3" in notes[-1]


def test_the_comparison_outlasts_an_outage_by_itself(make_study, show, monkeypatch):
    monkeypatch.setattr(comparison, "_PAUSES", (0.2,), raising=False)
    monkeypatch.setattr(Parrot, "down", ("hive 1",))
    study = make_study(BRIEF | PARROT | {"study.arms": "enforce"}, tasks(held_out=1))
    page = show(finished(study, "p01", "No exclamation marks."))
    for down, reached in ((("hive 1",), lambda view: view["waiting"]["failed"]), ((), lambda view: "trial" in view)):
        monkeypatch.setattr(Parrot, "down", down)
        deadline = time.monotonic() + 60
        while not reached(page.view):
            assert (page.view["stage"], time.monotonic() < deadline) == ("comparison", True)
            time.sleep(0.05)


def test_by_default_nobody_sees_another_persons_agent(make_study):
    study = make_study(BRIEF | {"study.arms": "enforce"}, tasks())
    assert "other participants" not in study.visit("first").stage.text.lower()
    finished(study, "first", "No exclamation marks.")
    assert sorted(finished(study, "second", "Use bullet points.").trial().sources) == [("own",), ("unadapted",)]


def test_only_agents_of_people_who_were_told_are_shown(make_study):
    study = make_study(BRIEF | {"study.arms": "enforce"}, tasks())
    write(study, "consent.md", "Our own terms.")
    early = finished(study, "early", "No exclamation marks.")
    early.proceed()
    early.proceed()
    change(study, SHARED)
    assert re.match(r"Our own terms.*shown to other participants", study.visit("told").stage.text, re.DOTALL)
    assert len(finished(study, "told", "No exclamation marks.").trial().drafts) == 2
    late = finished(study, "late", "Use bullet points.")
    assert len(late.trial().drafts) == 3
    write(study, "consent.md", "Our new terms.")
    study.visit("told").decline()
    late.consent()
    assert len(late.trial().drafts) == 2


def test_no_draft_is_shown_that_repeats_the_other_persons_words(make_study, monkeypatch):
    study = make_study(BRIEF | SHARED | PARROT | {"study.arms": "context"}, tasks(held_out=1))
    (author := study.visit("author")).consent()
    (session := author.session()).trigger()
    session.edit(f"{DRAFT} Ask Zofia Quillfeather, 12 Mill Lane, 07700 900123, zq@example.org. 王小明")
    session.say("my neighbour is called tobiah")
    session.finish()
    secrets = ["ZOFIA's", "Mill Lane", "+447700900123", "zq@example.org", "我是王小明。", "tobiah"]
    for number, text in enumerate([*secrets, "Wax melts."]):
        monkeypatch.setattr(Parrot, "learnt", text)
        viewer = finished(study, f"viewer{number}")
        trial = viewer.trial()
        assert (text in str(trial and trial.drafts)) == (text not in secrets), text
        study.exclude(viewer.participant, "Not to be drawn as the other person.")


def test_someone_who_skips_or_writes_alone_reaches_their_code(make_study, show, monkeypatch):
    monkeypatch.setattr(comparison, "_PAUSES", (0,), raising=False)
    monkeypatch.setattr(Parrot, "down", ("hive",))
    study = make_study(BRIEF | PARROT | {"serve.after_task": "tlx", "serve.after_arm": "sus"}, tasks(2, 1))
    for name, ways, expected in (("a", ["skip", "skip"], []), ("b", ["write_alone", "skip"], ["tlx", "sus"])):
        (visit := study.visit(name)).consent()
        page, asked = show(visit), []
        while (stage := visit.stage).name != "done":
            if stage.name == "task":
                with pytest.raises(tahi.TahiError, match="503"):
                    (session := visit.session()).trigger()
                page.act(way := ways.pop(0), session.id, way, {})
                if way == "write_alone":
                    session.edit("Bees fly.")
                    session.finish()
            elif stage.questionnaire:
                asked.append(stage.questionnaire.name)
                visit.answer({})
            else:
                assert page.describe()["stage"] == stage.name
                visit.proceed()
        assert (asked, page.describe()["code"]) == (expected, study.links.completion_code(name))


def test_a_form_from_a_device_that_has_fallen_behind_is_not_stored(make_study, show):
    (visit := make_study({"serve.tour": "no"}).visit("p01")).consent()
    page = show(visit)
    for key, text in (("later", "Say the finding first."), ("left over", "Say th")):
        page.act(key, page.view["key"], "keep", {"values": text, "seen": 0})
    assert show(visit).view["kept"] == "Say the finding first."


def test_a_resent_action_does_not_answer_the_next_page_or_reach_another_person(make_study, show):
    study = make_study(BRIEF | {"serve.at_start": "sus, tlx"})
    (visit := study.visit("p01")).consent()
    key = show(visit).view["key"]
    show(visit).act("a", key, "keep", {"values": {"sus1": 4}})
    assert show(visit).view["kept"] == {"sus1": 4}
    for _ in range(2):
        show(visit).act("b", key, "answer", {"answers": {}})
    assert (visit.stage.questionnaire.name, show(visit).view["kept"]) == ("tlx", None)
    with pytest.raises(tahi.TahiError, match="does not belong"):
        show(visit).act("c", study.session("p02").id, "say", {"text": "Hello"})


def test_a_page_in_the_middle_of_a_task_follows_a_withdrawal(make_study, show):
    (visit := make_study(BRIEF).visit("p01")).consent()
    page = show(visit)
    assert page.view["stage"] == "task"
    visit.withdraw()
    deadline = time.monotonic() + 60
    while (page.view["stage"], page.problem) != ("withdrawn", ""):
        assert time.monotonic() < deadline, page.problem
        time.sleep(0.05)


def test_links_are_private_stable_and_forgotten(study, show):
    made = study.links.invite(["007", "p02"]) | study.links.invite(1, pilot=True, arm="context")
    assert list(made) == ["007", "p02", "pilot01"]
    assert tahi.Study(study.folder).links.invite("007") == {"007": made["007"]}
    assert [study.links.owner(token(link)) for link in made.values()] == list(made)
    assert stat.S_IMODE((study.folder / "private" / "links.json").stat().st_mode) == 0o600
    study.visit("pilot01").consent()
    assert study.people()[["arm", "pilot"]].values.tolist() == [["context", True]]

    page = show(study.visit("007"))
    study.links.renew("007")
    assert (study.links.owner(token(made["007"])), page.describe()["stage"]) == (None, "closed")
    with pytest.raises(tahi.TahiError, match="no longer works"):
        page.act("a", page.view["key"], "consent", {})
    study.withdraw("p02")
    assert holding(study, token(made["p02"])) == []
    with pytest.raises(tahi.TahiError, match="has withdrawn"):
        study.links.invite("p02")
    assert list(study.links.invite(2)) == ["p01", "p03"]


def test_a_platform_id_never_opens_work_and_goes_with_a_refusal(make_study):
    study = make_study({"serve.places": 1})
    links = study.links
    early, mine = recruit(links, "5f2c01"), recruit(links, "5F2C01")
    refuser, late = (study.visit(links.owner(recruit(links, each))) for each in ("77aa02", "88bb03"))
    refuser.decline()
    assert holding(study, "77aa02") == []
    study.visit(links.owner(mine)).consent()
    assert recruit(links, "5f2c01", mine) == mine
    assert study.visit(links.owner(early)).stage.name == "closed"
    for arguments, message in ((["5f2c01", early], "already started"), (["99"], "full")):
        with pytest.raises(tahi.TahiError, match=message):
            recruit(links, *arguments)
    with pytest.raises(tahi.TahiError, match="stage 'full'"):
        late.consent()
    assert (late.stage.name, len(study.participants)) == ("full", 1)


def test_the_links_command_makes_and_lists(study):
    def rows(*arguments):
        output = CliRunner().invoke(app, ["links", str(study.folder), *arguments], catch_exceptions=False).stdout
        return list(csv.DictReader(io.StringIO(output)))

    made = rows("--new", "2") + rows("guest", "--pilot")
    assert [(row["participant"], row["pilot"]) for row in made] == [
        ("p01", "False"),
        ("p02", "False"),
        ("guest", "True"),
    ]
    assert rows() == made
    assert rows("p01", "--renew")[0]["link"] != made[0]["link"]


def test_what_an_arm_hides_is_not_sent(make_study):
    study = make_study({"study.arms": "chat", "arm.chat.channels": "message, plan", "arm.chat.show_plan": "no"})
    (session := study.session("p01")).trigger()
    assert (len(session.state.steps), len(session.rubric)) == (1, 2)
    view = Screen(session).bench()
    assert (view["steps"], view["rubric"], view["channels"]) == ([], [], ["message"])


@pytest.mark.parametrize("begin", ["write_alone", "edit", "add_step"])
def test_work_that_is_begun_before_any_plan_goes_to_the_file_of_the_domain(make_study, begin):
    session = make_study(tasks=[tahi.Task(id="t", instruction="Double.", domain="code")]).session("p01")
    getattr(session, begin)("double = lambda n: 2 * n")
    assert session.state.file == "solution.py"


def test_a_skipped_task_is_not_paid_as_finished(study):
    study.links.invite("p01")
    study.session("p01").skip()
    assert study.links.rows()[0]["tasks_finished"] == 0
