"""The message catalogues: complete, safe to fill, and open to a study's changes."""

import re
import runpy
from pathlib import Path

import pytest

import tahi_nb as tahi
from tahi_nb.core.errors import TahiError
from tahi_nb.core.phrases import joined, phrase, plural
from tahi_nb.inputs.translations import blanks, forms_of, load_catalogue, read_catalog
from tahi_nb.widgets.editors import Workbench

ROOT = Path(__file__).resolve().parents[2]
LANGUAGES = ("de", "es", "zh", "ar")
TOOL = runpy.run_path(str(ROOT / "tools" / "messages.py"))


@pytest.fixture(scope="module")
def marked():
    return TOOL["marked"]()


def own(folder, language, text, encoding="utf-8"):
    (folder / "translations").mkdir(exist_ok=True)
    (folder / "translations" / f"{language}.po").write_text(text, encoding=encoding)


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_marked_sentence_is_translated_with_its_blanks(marked, language):
    path = TOOL["FOLDER"] / f"{language}.po"
    given = {forms_of(each.id): forms_of(each.string) for each in read_catalog(path, language) if not each.fuzzy}
    missing = [message for message in marked if not all(given.get(forms_of(message), [""]))]
    assert missing == [], "Run tools/messages.py, and translate the empty entries."
    for message in map(forms_of, marked):
        *counted, general = map(blanks, given[message])
        wanted = blanks(message[-1])
        assert general == wanted, message
        assert all(each | {"n"} == wanted for each in counted), message  # "two" may be a word
    assert path.read_text(encoding="utf-8").startswith("# Model-translated")


def test_the_template_lists_what_is_marked(marked):
    listed = {forms_of(each.id) for each in read_catalog(TOOL["FOLDER"] / "messages.pot", "en") if each.id}
    assert listed == set(map(forms_of, marked)), "Run tools/messages.py."
    assert {"Start the agent", ("{n} word", "{n} words"), "The agent is working", "## Risks"} <= marked.keys()


def test_no_participant_screen_has_unmarked_words():
    source = ROOT / "frontend" / "src"
    files = [
        path for part in ("session", "visit", "parts", "domains", "own") for path in (source / part).rglob("*.tsx")
    ]
    bare = r'(?<!=)>\s*[A-Z][^<>{}=;]*</|\s(?:aria-label|label|placeholder|title)="[^"]'
    assert len(files) > 20
    assert [(path.name, hit) for path in files for hit in re.findall(bare, path.read_text(encoding="utf-8"))] == []


def test_counts_and_lists_follow_the_language():
    words = [plural("{n} word", "{n} words", n) for n in (1, 2, 3, 11, 103)]
    assert load_catalogue("ar").localise(words) == ["كلمة واحدة", "كلمتان", "3 كلمات", "11 كلمة", "103 كلمات"]
    assert load_catalogue("de-CH").say(joined(words[:2], "or")) == "1 Wort oder 2 Wörter"
    assert load_catalogue("es").localise({"theirs": "Saved", "ours": phrase("Saved")}) == {
        "theirs": "Saved",
        "ours": "Guardado",
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_study_changes_a_sentence_or_brings_a_language(tmp_path, encoding):
    counted = 'msgid "{n} word"\nmsgid_plural "{n} words"\nmsgstr[0] "{n} é"\nmsgstr[1] "{n} és"\n'
    for language in ("en", "es", "fr"):
        own(tmp_path, language, f'msgid "Agent"\r\nmsgstr "Aidé"\r\n\r\n{counted}', encoding)
        said = load_catalogue(language, tmp_path).localise(
            [phrase("Agent"), plural("{n} word", "{n} words", 5), phrase("Saved")]
        )
        assert said == ["Aidé", "5 és", "Guardado" if language == "es" else "Saved"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('msgid "Step {number}"\nmsgstr "Schritt {nummer}"\n', r"de.po, line 1: .* no blank \{nummer\}"),
        ('msgid "Step {number}"\nmsgstr "Schritt {number.real}"\n', "no blank"),
        ('msgid "Step {number}"\nmsgstr "Schritt {number"\n', "brace"),
        ("Step = Schritt\n", "not gettext's format"),
    ],
)
def test_a_faulty_catalogue_is_refused_by_line(tmp_path, text, complaint):
    own(tmp_path, "de", text)
    with pytest.raises(TahiError, match=complaint):
        load_catalogue("de", tmp_path)


def test_a_language_without_a_catalogue_is_refused_before_anyone_enrols(make_study):
    with pytest.raises(TahiError, match="no translation into 'fi'"):
        make_study({"study.language": "fi"}).enrol("p01")


def test_the_page_is_translated_and_the_log_is_not(make_study):
    study = make_study({"study.language": "de", "study.arms": "baseline"}, [tahi.Task(id="t", instruction="Saved")])
    session = study.session("p01")
    session.trigger()
    session.add_criterion("At most 5 words.")
    session.add_criterion('The last sentence contains "honey".')
    (bench := Workbench(session)).close()
    short, honey = bench.view["rubric"][-2:]
    assert (short["read_as"], short["reason"]) == ("Wörter: höchstens 5", "Wörter: 14 (verlangt: höchstens 5)")
    assert honey["read_as"] == "Letzter Satz: enthält “honey”"
    assert bench.view["thread"][-1]["text"] == "text.md geschrieben."
    assert bench.view["pending"][0] == "Kriterium „At most 5 words.“ hinzugefügt"
    assert (bench.view["instruction"], bench.language["messages"]["Saved"]) == ("Saved", ("Gespeichert",))
    assert session.rubric[-2].reason == "14 words; there should be at most 5."
    refusal = bench.reply({"type": "act", "key": "k", "target": "other", "name": "say", "args": {}})
    assert refusal["error"].startswith("Das gehört zu einer früheren Aufgabe")
