"""Scripted people through screening, every kind of item, checks and wordings, to the export."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from recruiting import recruit

import tahi_nb as tahi
from study.test_visits import BRIEF, change, holding, tasks, write
from tahi_nb.core import events as ev
from tahi_nb.core.study_events import Answered
from tahi_nb.inputs.questionnaires import SUS
from tahi_nb.widgets.visit_page import VisitView

EVERY_KIND = Path(__file__).parent.parent / "inputs" / "every_kind.csv"
ASKED = BRIEF | {"serve.screening": "screen", "serve.at_start": "all", "study.arms": "baseline, context"}
GOOD = {"role": "A newsletter", "used": "No", "often": 4}
BACK = "https://platform.invalid/done?cc="


def with_every_kind(study):
    (study.folder / "texts").mkdir(exist_ok=True)
    shutil.copy(EVERY_KIND, study.folder / "texts" / "questions.csv")
    return study


@pytest.fixture
def asking(make_study):
    return lambda settings=None: with_every_kind(make_study(ASKED | (settings or {}), tasks(held_out=0)))


def screened(study, name, age=30, level="Some"):
    (visit := study.visit(name)).consent()
    visit.answer({"age": age, "level": level})
    return visit


def test_someone_screened_out_takes_no_place_and_has_a_code_of_their_own(asking):
    study = asking({"serve.places": 1, "serve.screened_out_url": f"{BACK}OUT", "serve.full_url": f"{BACK}FULL"})
    young, fit, slow, unasked = (study.links.owner(recruit(study.links, each)) for each in ("a1", "b2", "c3", "d4"))
    study.visit(slow).consent()
    assert (study.visit(slow).stage.occasion, study.participants) == ("screening", {})
    view = VisitView(visit := screened(study, young, age=17)).view
    assert (view["stage"], view["code"], view["return_to"]) == ("screened_out", "OUT", f"{BACK}OUT")
    for again in (visit.consent, visit.session, lambda: visit.answer({"age": 30}), lambda: study.enrol(young)):
        with pytest.raises(tahi.TahiError, match=r"screened.out"):
            again()
    screened(study, fit)
    assert study.people()[["participant", "place"]].values.tolist() == [[fit, 0]]
    assert {(study.visit(name).stage.name, study.visit(name).completion_code) for name in (slow, unasked)} == {
        ("full", "FULL")
    }
    visits = study.visits().set_index("participant")
    assert visits["screening"].dropna().to_dict() == {young: "failed", fit: "passed"}


def test_a_screened_out_recruit_who_withdraws_still_takes_no_place(asking):
    study = asking({"serve.places": 1})
    young, fit = (study.links.owner(recruit(study.links, each)) for each in ("a1", "b2"))
    screened(study, young, age=17).withdraw()
    assert study.answers().empty
    assert screened(study, fit).stage.occasion == "start"
    assert list(study.people()["place"]) == [0]


def test_arms_are_balanced_within_the_answers_to_a_screening_item(asking):
    study = asking({"design.stratify_by": "screen.level"})
    levels = ["Little", "A lot", "A lot", "Little", "Little", "A lot", "Little", "A lot"]
    for number, level in enumerate(levels):
        screened(study, f"p{number}", level=level)
    assert set(Counter(zip(levels, study.participants.values(), strict=True)).values()) == {2}


def test_the_page_is_the_same_whatever_is_correct_or_eligible(asking):
    study, text = asking(), EVERY_KIND.read_text()
    study.visit("p1").consent()
    visits = [study.visit("p1"), screened(study, "p2")]
    before = [json.dumps(VisitView(visit).view) for visit in visits]
    other = text.replace("18 to 65", ">= 70").replace(",A newsletter,", ",A novel,").replace("attention,Often", ",")
    write(study, "questions.csv", other)
    assert [json.dumps(VisitView(visit).view) for visit in visits] == before
    assert "Does that tire you?" in before[1]
    assert "Does that tire you?" not in json.dumps(VisitView(screened(study, "p3", 80, "Little")).view)


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"used": None}, "needs an answer: Have you used"),
        ({"used": "Yes", "uses": []}, "needs an answer: What for"),
        ({"used": "Maybe"}, "used has no option 'Maybe'"),
        ({"used": "Yes", "uses": ["Writing", "Code", "Charts"]}, "uses takes 1 to 2"),
        ({"hours": 81}, "hours takes a number from 0 to 80"),
        ({"hours": 0.3}, "steps of 0.5"),
        ({"hours": "many"}, "hours takes a number"),
        ({"sure": float("inf")}, "sure takes a number"),
        ({"sure": True}, "sure takes a number"),
        ({"order": ["Speed", "Style"]}, "order takes 3 of its options"),
        ({"order": ["Speed", "Speed", "Style"]}, "each once"),
        ({"rely": 6}, "rely takes one of"),
    ],
)
def test_answers_are_checked_by_the_study(asking, answers, message):
    visit = screened(study := asking(), "p1")
    with pytest.raises(tahi.TahiError, match=message):
        visit.answer(GOOD | answers)
    assert set(study.answers()["questionnaire"]) == {"screen"}


def test_a_comprehension_check_has_a_second_try_and_an_attention_check_has_none(asking):
    study = asking()
    page = VisitView(visit := screened(study, "second"))
    first = page.view
    for key in "ab":  # the same press, sent twice
        page.act(key, first["key"], "answer", {"answers": GOOD | {"role": "A novel", "often": 1, "rely": 2, "wary": 4}})
    form = page.describe()["form"]
    assert (form["wrong"], form["given"]["rely"], form["items"]) == (["role"], 2, first["form"]["items"])
    assert visit.answer(GOOD | {"rely": 5, "wary": 2}) == {"trust": 4.5}
    never = screened(study, "never")
    for _ in range(2):
        never.answer({"used": "No"})
    screened(study, "always").answer(GOOD)
    assert (visit.stage.name, never.stage.name) == ("task", "task")
    columns = ["checks", "checks_failed", "attention_failed", "comprehension_failed"]
    assert study.visits()[columns].values.tolist() == [[2, 1, 1, 0], [2, 2, 1, 1], [2, 0, 0, 0]]
    assert list(study.scores().query("participant == 'second'")["score"]) == [4.5]
    tries = study.answers().query("participant == 'second' and item == 'role'")
    assert tries[["option", "correct", "final"]].values.tolist() == [
        ["A novel", False, False],
        ["A newsletter", True, True],
    ]


def test_a_second_try_in_screening_is_no_second_chance_to_be_eligible(make_study):
    study = make_study(BRIEF | {"serve.screening": "s"})
    rows = "s,age,Age?,number,,,,>= 18\ns,sum,2 + 2?,number,comprehension,4,,4"
    write(study, "questions.csv", f"questionnaire,item,text,type,check,correct,tries,eligible\n{rows}")
    for name, tries, stage in (("a", [(30, 5), (30, 4)], "task"), ("b", [(30, 5)] * 2, ""), ("c", [(17, 5)], "")):
        (visit := study.visit(name)).consent()
        for age, total in tries:
            visit.answer({"age": age, "sum": total})
        assert visit.stage.name == (stage or "screened_out")


def test_shuffling_is_seeded_logged_and_keeps_to_its_matrix(asking):
    study, orders = asking(), set()
    for number in range(12):
        visit = screened(study, name := f"p{number}")
        items = visit.stage.questionnaire.items
        assert tahi.Study(study.folder).visit(name).stage.questionnaire.items == items
        ids = [item.id for item in items]
        assert (ids[7], set(ids[8:11]), ids[11]) == ("keen", {"rely", "wary", "often"}, "tell")
        orders.add((tuple(ids), items[-1].options))
    assert min(len(set(each)) for each in zip(*orders, strict=True)) > 2
    visit.answer(GOOD | {"order": ["Truth", "Speed", "Style"]})
    given = study.answers().query("questionnaire == 'all' and shown")
    assert list(given.sort_values("item_order")["item"].unique()) == [i for i in ids[1:] if i not in ("uses", "tired")]
    assert tuple(given.query("item == 'order'").sort_values("option_order")["option"]) == items[-1].options


def test_answers_are_exported_tidily_and_withdrawn(asking, tmp_path):
    study = asking()
    given = {"used": "yes", "uses": ["Code"], "hours": 12.5, "tired": "Quillfeather", "sure": 0, "rely": 5, "wary": 1}
    screened(study, "kept").answer(GOOD | given | {"order": ["Truth", "Speed", "Style"]})
    screened(study, "hidden").answer(GOOD | {"uses": ["Code"], "hours": 2, "tired": "Not shown, so not kept."})
    screened(study, "minor", age=17)
    folder = study.export(tmp_path / "out", pseudonymise=True)
    assert not [path for path in folder.rglob("*.csv") if "minor" in path.read_text(encoding="utf-8")]
    answers = pd.read_parquet(study.export(tmp_path / "plain") / "answers.parquet")
    kept = answers.query("participant == 'kept'").set_index("item")
    assert kept.loc["uses"].set_index("option")["value"].to_dict() == {"Writing": 0, "Code": 1, "Charts": 0}
    assert kept.loc["order"].set_index("option")["value"].to_dict() == {"Truth": 1, "Speed": 2, "Style": 3}
    assert (kept.loc["sure", "value"], pd.isna(kept.loc["keen", "value"]), kept.loc["wary", "scored"]) == (0, True, 5)
    hidden = answers.query("participant == 'hidden' and not shown")
    assert (list(hidden["item"]), holding(study, "Not shown, so")) == (["uses", "tired"], [])
    assert [kept.loc["age", "value"], kept.loc["used", "option"], kept.loc["hours", "value"]] == [30, "Yes", 12.5]
    assert list(pd.read_parquet(tmp_path / "plain" / "visits.parquet")["enrolled"]) == [True, True, False]
    for name in ("kept", "minor"):
        study.withdraw(name)
    assert (list(study.visits()["participant"]), holding(study, "Quillfeather")) == (["hidden"], [])


def test_instruction_pages_and_items_for_one_arm(make_study):
    arms = {"study.arms": "solo, context", "arm.solo.agent": "none", "serve.at_end": "closing"}
    study = make_study(BRIEF | arms | {"serve.at_start": "Briefing"}, tasks(held_out=1))
    write(study, "briefing.md", "# Your role")
    seen = {}
    for arm in ("solo", "context"):
        study.links.invite(arm, arm=arm)
        (visit := study.visit(arm)).consent()
        assert VisitView(visit).view["form"]["items"][0]["text"] == "# Your role"
        visit.answer({})
        visit.session().skip()
        shown = [item["id"] for item in VisitView(visit).view["form"]["items"]]
        visit.answer({})
        seen[arm] = (shown, visit.stage.name)
    assert seen == {
        "solo": (["control", "remarks"], "debrief"),
        "context": (["learnt", "control", "repeated", "remarks"], "comparison"),
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"serve.screening": "", "serve.at_start": "screen, all"}, "serve.at_start asks screen after assignment"),
        ({"serve.screening": ""}, "names screen.level, which is not asked before it"),
        ({"design.stratify_by": "all.used"}, "stratify_by = all.used is no item that serve.screening asks"),
        ({"design.stratify_by": "age"}, "of the type number"),
        ({"serve.after_task": "al"}, "serve.after_task names no questionnaire 'al'"),
    ],
)
def test_what_does_not_fit_is_refused_before_anyone_enrols(asking, settings, message):
    study = asking(settings)
    for step in (study.visit("p1").consent, study.freeze):
        with pytest.raises(tahi.TahiError, match=message):
            step()
    assert study.visits().empty


def test_a_standard_scale_keeps_its_scoring_in_other_words_and_says_whose(make_study):
    study = make_study(BRIEF | {"serve.at_start": "sus"})
    answers = dict(zip([item.id for item in SUS.items], [5, 4, 2, 1, 2, 3, 2, 4, 5, 2], strict=True))

    def first_item(name):
        (visit := study.visit(name)).consent()
        text = visit.stage.questionnaire.items[0].text
        visit.answer(answers)
        return text

    english = first_item("en")
    change(study, {"study.language": "de"})
    with pytest.warns(UserWarning, match="sus will be asked in a model's translation"):
        study.freeze()
    assert first_item("ours") != english
    rows = "\n".join(f"sus,{item.id},Satz {item.id},Nein,Ja" for item in SUS.items)
    write(study, "questions.csv", f"questionnaire,item,text,low,high\n{rows}")
    assert first_item("theirs") == "Satz sus1"
    scores = study.scores()
    assert (list(scores["wording"]), set(scores["score"])) == (["published", "model-translated", "study"], {55})
    assert list(study.reliability()["people"]) == [1, 1, 1]


def test_answers_stored_before_items_had_kinds_still_count_in_their_scale(study):
    study.enrol("p1")
    answers = dict.fromkeys((item.id for item in SUS.items), 5)
    body = Answered(questionnaire="sus", occasion="end", version="3fc7e986a55f", answers=answers, scores={"sus": 50})
    study._workspace.log.append(ev.Event(participant="p1", actor="person", body=body))
    table = study.answers()
    assert (list(table["scored"]), set(table["wording"]), table["shown"].all()) == ([100, 0] * 5, {"published"}, True)
