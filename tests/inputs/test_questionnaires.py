import pytest

import tahi_nb as tahi
from tahi_nb.inputs.questionnaires import questionnaires


def write(folder, text):
    (folder / "texts").mkdir(exist_ok=True)
    (folder / "texts" / "questions.csv").write_text(text, encoding="utf-8")
    return folder


def test_columns_and_cells_are_understood_as_people_write_them(tmp_path):
    clean = "questionnaire,text,points,low,high,scale,reverse\nq,A,5,Never,Always,trust,\nq,B,5,Never,Always,trust,yes"
    typed = (
        "Survey,Question,Number of points,Left anchor,Right anchor,Subscale,Reverse-coded?,Notes,Unused\n"
        "q,A,5.0,Never,Always,trust,0.0,from the pilot,\nQ,B,1-5,Never,Always,Trust,1.0,,"
    )
    found = questionnaires(write(tmp_path, typed))["q"]
    assert found == questionnaires(write(tmp_path, clean))["q"]
    assert found.answered({"q1": 5, "q2": 2}).scores == {"trust": 4.5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("questionnaire,text,Skip to\na,Hi,q9", "the column 'Skip to' is not known"),
        ("questionnaire,text,options\na,Hi,Yes|No", "row 2: options are given, but no type"),
        ("questionnaire,text,type,options\na,Hi,multiple choice,A|B", "single for one answer, or multiple"),
        ("questionnaire,text,type,options\na,Hi,single,A;B", r"at least two, with \|"),
        ("questionnaire,text,type,options\na,Hi,single,A|a", "has 'a' twice"),
        (
            "questionnaire,text,type,options,scale\na,Hi,single,A|B,s",
            "scale has no effect on an item of the type single",
        ),
        ("questionnaire,text,type,options,shuffle\na,Hi,single,A|B,yes", "items, options or both"),
        ("questionnaire,text,type,options,correct\na,Hi,single,Red|Blue,Blu", "correct: 'Blu' is none of the options"),
        ("questionnaire,text,type,options,eligible\na,Hi,single,1|2,> 1", "eligible: > needs one number"),
        ("questionnaire,text,type,options,correct\na,Hi,ranking,A|B|C,A|B", "takes 3 of its options"),
        ("questionnaire,text,correct\na,Hi,8", "correct: q1 takes one of"),
        ("questionnaire,text,check\na,Hi,attention", "a check needs its answer"),
        ("questionnaire,text,type,max,eligible\na,Hi,number,9,> 9", "no answer from -inf to 9 meets"),
        ("questionnaire,text,type,max\na,Hi,number,1.000", "could be 1 or 1000"),
        ("questionnaire,text,type,step\na,Hi,slider,7", "steps of 7 do not lead"),
        ("questionnaire,text,type,points,options\na,Hi,likert,5,No|Yes", "same number of points"),
        ("questionnaire,text,show_if\na,Hi,q2 > 3\na,Ho,", "row 2: show_if: q2 must come before q1"),
        ("questionnaire,text,show_if,shuffle\na,Hi,,yes\na,Ho,q1 > 3,", "do not shuffle"),
        ("questionnaire,text,show_if\na,Hi,\na,Ho,q1", "'q1' is no comparison"),
        ("questionnaire,item,text,show_if\na,x,Hi,\nb,y,Ho,x = 1", "b has no item 'x'. Write a.x"),
        ("questionnaire,item,text,low,high\ntlx,mental,Hi,a,b", "reworded without physical"),
        ("questionnaire,item,text,low,high,points\nsus,sus1,Hi,a,b,7", "keeps its points and scoring"),
        ("questionnaire,text,points,Number of points\na,Hi,5,7", "'points' and 'Number of points' both give"),
        ("questionnaire,text,scale\na,Hi,1-5", "row 2: scale is '1-5'"),
        ("questionnaire,text,low,high\na,Hi,1,5", "row 2: low and high are the words"),
        ("questionnaire,item,text\na,x,Hi\na,X,Ho", "row 3: a has the item 'X' twice"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(tahi.TahiError, match=message):
        questionnaires(write(tmp_path, text))


@pytest.mark.parametrize(
    ("condition", "answers", "shown"),
    [
        ("home = Trinidad and Tobago and age < 30", {"home": "Trinidad and Tobago", "age": 29}, True),
        ("home = trinidad and tobago AND age < 30", {"home": "Peru", "age": 29}, False),
        ("home = Peru and age < 30 or age ≥ 60", {"age": 60}, True),
        ("home != Peru", {}, False),
        ("home = < 18", {"home": "< 18"}, True),
        ("home == 'Peru'|18-24", {"home": "18-24"}, True),
        ("age = 18-24", {"age": 24}, True),
        ("age > 0,5", {"age": 0.5}, False),
        ("uses = A|B", {"uses": ["B", "C"]}, True),
        ("uses != A|B", {"uses": ["B", "C"]}, False),
        ("often >= Rarely", {"often": 2}, True),
    ],
)
def test_conditions_read_as_they_are_written(tmp_path, condition, answers, shown):
    rows = ["home,single,Trinidad and Tobago|Peru|< 18|18-24,", "age,number,,", "uses,multiple,A|B|C,"]
    rows += ["often,likert,Never|Rarely|Always,", f'more,text,,"{condition}"']
    text = "questionnaire,text,item,type,options,show_if\n" + "\n".join(f"a,Hi,{row}" for row in rows)
    assert ("more" in questionnaires(write(tmp_path, text))["a"].answered(answers).shown) == shown


def test_a_check_with_several_options_needs_all_of_them_and_no_other(tmp_path):
    text = "questionnaire,text,type,options,correct\na,Hi,multiple,A|B|C,B|A\na,Ho,ranking,A|B,B|A\na,Hu,text,,bee"
    page = questionnaires(write(tmp_path, text))["a"]
    assert all(page.answered({"q1": ["A", "B"], "q2": ["B", "A"], "q3": " Bee."}).attention.values())
    for ticked in (["A"], ["A", "B", "C"]):
        assert not any(page.answered({"q1": ticked, "q2": ["A", "B"], "q3": "wasp"}).attention.values())


def test_a_study_with_an_unknown_column_still_opens_and_reports(make_study, tmp_path):
    study = make_study({"study.arms": "baseline", "serve.at_end": "closing"})
    session = study.session("p")
    session.trigger()
    session.finish()
    write(study.folder, "questionnaire,text,colour\nclosing,Hi,red")
    again = tahi.Study(study.folder)
    assert len(again.sessions()) == 1
    assert tahi.report(again, tmp_path / "report.html").stat().st_size
