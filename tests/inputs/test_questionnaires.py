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
        ("questionnaire,text,Options\na,Hi,Yes|No", "the column 'Options' is not known"),
        ("questionnaire,text,points,Number of points\na,Hi,5,7", "'points' and 'Number of points' both give"),
        ("questionnaire,text,scale\na,Hi,1-5", "row 2: scale is '1-5'"),
        ("questionnaire,text,low,high\na,Hi,1,5", "row 2: low and high are the words"),
        ("questionnaire,item,text\na,x,Hi\na,X,Ho", "row 3: a has the item 'X' twice"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(tahi.TahiError, match=message):
        questionnaires(write(tmp_path, text))


def test_a_study_with_an_unknown_column_still_opens_and_reports(make_study, tmp_path):
    study = make_study({"study.arms": "baseline", "serve.at_end": "closing"})
    session = study.session("p")
    session.trigger()
    session.finish()
    write(study.folder, "questionnaire,text,options\nclosing,Hi,Yes|No")
    again = tahi.Study(study.folder)
    assert len(again.sessions()) == 1
    assert tahi.report(again, tmp_path / "report.html").stat().st_size
