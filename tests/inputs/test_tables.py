import csv
import io
import json
import math
import re
import zipfile

import openpyxl
import pytest

from tahi_nb.core.errors import LIMITS, TahiError
from tahi_nb.inputs.datasets import read_dataset, table_csv
from tahi_nb.inputs.files import read_text
from tahi_nb.inputs.table_files import read_table

CLEAN = 'id,note,rating\n007,"Café, ""open""\nlate",3.5\nNA,plain; text,4\n'
TEXTS = [["007", "NA"], ['Café, "open"\nlate', "plain; text"]]
RECORDS = [{"id": i, "note": note, "rating": r} for i, note, r in zip(*TEXTS, [3.5, 4], strict=True)]


@pytest.fixture
def save(tmp_path):
    def write(content, name="t.csv"):
        if isinstance(content, openpyxl.Workbook):
            content.save(tmp_path / name)
        else:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16, unmarked": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "title": "Ratings, spring\n\n" + CLEAN,
    "padded title": "Rating,,\n,,\n" + CLEAN + ",,\n\n",
    "header case": CLEAN.replace("id,note,rating", " ID , Note,RATING "),
    "header again": CLEAN.replace("\nNA", "\nid,note,rating\nNA"),
    "semicolons": 'id;note;rating\n007;"Café, ""open""\nlate";3,5\nNA;"plain; text";4\n',
    "stated separator": 'sep=|\nid|note|rating\n007|"Café, ""open""\nlate"|3,5\nNA|plain; text|4\n',
    "tabs": 'id\tnote\trating\n007\t"Café, ""open""\nlate"\t3.5\nNA\tplain; text\t4',
    "fenced": f"```csv\n{CLEAN}```\n",
    "json": json.dumps(RECORDS, indent=1),
    "wrapped json": json.dumps({"version": 1, "rows": RECORDS}),
    "json by column": json.dumps({key: dict(enumerate(r[key] for r in RECORDS)) for key in RECORDS[0]}),
    "jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "xlsx": workbook(["Ratings"], [], list(RECORDS[0]), *(list(r.values()) for r in RECORDS)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(save, form):
    table = read_table(save(FORMS[form]), ["id", "rating"])
    assert table.columns == ["id", "note", "rating"]
    assert [table.texts("id"), table.texts("note")] == TEXTS
    assert table.numbers("Rating") == [3.5, 4]


def test_a_title_is_skipped_without_expected_names(save):
    assert read_table(save("Spring ratings\n" + CLEAN)).columns == ["id", "note", "rating"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("note = Tell the customer that we refund £5.\n", "cp1252"),
        ("note = “a” at 25 °C ± 2 µm\n", "cp1252"),
        ("name = Zoë\n", "cp1252"),
        ("note = It’s a “naïve” plan, and the customer is to pay for it – 50% of €20\n", "cp1252"),
        ("note = Écrivez un résumé très bref, où ça?\n", "cp1252"),
        ("note = Größe und Übung für die Bären\n", "cp1252"),
        ("note = ¿Qué año? ¡Mañana! São João, £5 ½ 20°\n", "cp1252"),
        ("note = Напишите краткое изложение этой статьи для широкой публики\n", "cp1251"),
        ("note = この論文の要旨を、できるだけ短く書いてください。\n", "cp932"),
        ("note = Écrivez un résumé très bref, où ça?\n", "mac_roman"),
        ("note = Napisz krótkie streszczenie artykułu, używając własnych słów i zdań\n", "cp1250"),
    ],
)
def test_a_guessed_encoding_is_right_and_is_said(save, text, encoding):
    with pytest.warns(UserWarning, match="read as"):
        assert read_text(save(text.encode(encoding))) == text


def test_a_named_encoding_is_obeyed(save):
    assert read_text(save("Łódź".encode("cp1250")), encoding="cp1250") == "Łódź"


def test_one_column_keeps_its_commas(save):
    assert read_table(save("instruction\nBe brief, please; now\n")).texts("instruction") == ["Be brief, please; now"]


def test_plain_tsv_keeps_a_leading_quotation(save):
    assert read_table(save('id\tnote\n1\t"Go" she said\n')).texts("note") == ['"Go" she said']


def test_a_long_cell_is_whole(save):
    assert len(read_table(save("id,note\n1," + "x" * 300_000)).texts("note")[0]) == 300_000


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("a;x\n1;1,234\n2;3,5", [1.234, 3.5]),
        ("a;x\n0,5;1.234\n2;12", [1234, 12]),
        ('a,x\n0.5,"1,234"\n2,12', [1234, 12]),
        ("a,x\n1,1.234\n2,12", [1.234, 12]),
        ("a;x\n1;1\u00a0234,5\n2;\u22122", [1234.5, -2]),
        ("a,x\n1,50%\n2,３．５\n3,TRUE\n4,1e3", [0.5, 3.5, 1, 1000]),
        ("a,x\n1,NA\n2,\n3,0", [math.nan, math.nan, 0]),
    ],
)
def test_numbers(save, content, values):
    assert read_table(save(content)).numbers("x") == pytest.approx(values, nan_ok=True)


def test_an_ambiguous_number_needs_the_mark(save):
    table = read_table(save("a;x\n1;12\n2;1,234"))
    with pytest.raises(TahiError, match=r"t\.csv, row 3: '1,234' in column 'x' could be 1\.234 or 1234"):
        table.numbers("x")
    assert table.numbers("x", decimal=",") == [12, 1.234]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv: there are no rows"),
        ("x,a\n1,été\n2,".encode() + b"\xe9", "line 3: not valid utf-8"),
        ("a,x\n", "t.csv: there are no rows"),
        ("a,x\n1,2\n\n1,3,5\n", "row 4: 3 cells under a header of 2"),
        ("a,x\n1,2\nbroken\n", "row 3: one cell under a header of 2"),
        ('a,x\n1,"2\n3,4\n', "row 2: a quoted cell does not end"),
        ('x\n"1, 2\n3\n', "row 2: a quoted cell does not end"),
        ("x,X\n1,2\n", "row 1: two columns are called 'x'"),
        ('a,x\n"two\nlines",1\nb,good\n', "row 3: 'good' in column 'x' is not a number"),
        ("a,xx\n1,2\n", "no column 'x'. Did you mean 'xx'?"),
        ('{"x": 1}\n{"x": }\n', "line 2: not valid JSON"),
        ('{"x": 1}\n[1]\n', "line 2: not a record"),
        ('{"x": "\\ud83d"}', "record 1: a \\u escape is half"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
        (b"\xd0\xcf\x11\xe0 old", "as CSV or xlsx"),
        (workbook(["a", "x"], [1, "=A2*2"]), "cell B2: a formula has no saved result"),
    ],
)
def test_errors_name_the_place_and_cause(save, content, message):
    with pytest.raises(TahiError, match=re.escape(message)):
        read_table(save(content), ["x"]).numbers("x")


def test_missing_files_folders_and_the_limit(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(200_000_001)
    for name, message in [("none.csv", "no such file"), (".", "a folder"), ("big.csv", "limit of 200,000,000 bytes")]:
        with pytest.raises(TahiError, match=message):
            read_table(tmp_path / name)


def test_the_limit_holds_for_an_unpacked_workbook(save, monkeypatch):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 5000)
    monkeypatch.setitem(LIMITS, "file", (1000, "bytes"))
    with pytest.raises(TahiError, match="unpacked: 5,000 bytes"):
        read_table(save(packed.getvalue()))


def test_a_workbook_reads_as_it_looks(save):
    book = workbook(["id", "split"], [7, "held-out"], [8.0, None])
    book.active["A2"].number_format = "000"
    book.active.merge_cells("B2:B3")
    book.create_sheet("Notes", 0).append(["Read me first"])
    table = read_table(save(book), ["id"])
    assert (table.texts("id"), table.texts("split")) == (["007", "8"], ["held-out"] * 2)


def test_two_likely_sheets_need_a_name(save):
    book = workbook(["id"], ["a"])
    book.copy_worksheet(book.active)["A2"] = "b"
    with pytest.raises(TahiError, match="'Sheet' and 'Sheet Copy'"):
        read_table(save(book), ["id"])
    assert read_table(save(book), sheet="Sheet Copy").texts("id") == ["b"]


@pytest.mark.parametrize(
    "text",
    [
        '// tasks\n[{"x": "a, ] // b",}, {"x": "https://example.org"},\n]',
        '```json\n{"x": "a, ] // b"} // first\n{"x": "https://example.org",}\n```',
    ],
)
def test_json_as_people_write_it(save, text):
    assert read_table(save(text, "t.json")).texts("x") == ["a, ] // b", "https://example.org"]


def test_a_row_of_totals_is_left_out_only_if_it_adds_up(save):
    with pytest.warns(UserWarning, match="row 5 is the total"):
        assert read_table(save("Hive ;Honey\nA;1,5\nB;\nC;2\nTOTAL;3,5\n")).texts("hive") == ["A", "B", "C"]
    table = read_table(save("Brand,Litres\nA,1\nB,2\nTotal,7\n"))
    assert table.texts("brand") == ["A", "B", "Total"] and table.labels == {"brand": "Brand", "litres": "Litres"}


def test_a_stray_nul_is_found(save):
    with pytest.raises(TahiError, match="line 3: a NUL"):
        read_table(save("id,instruction\n1,Describe the hive.\n2,Describe the queen.\0\n"))


def test_a_stray_quote_never_merges_rows(save):
    tsv = 'id\tinstruction\n{}\t"Go, she said\n{}\tDescribe a hive.\n{}\tDescribe a nail of 5"\n'
    assert read_table(save(tsv.format("t1", "t2", "t3"))).texts("instruction") == [
        '"Go, she said',
        "Describe a hive.",
        'Describe a nail of 5"',
    ]
    with pytest.raises(TahiError, match="lines 2 to 4: the quotation marks could enclose one cell, or belong"):
        read_table(save(tsv.format("go", "hive", "nail")))
    for text in (tsv.format("", "", ""), tsv.replace("{}\t", "").replace("id\t", "")):
        with pytest.raises(TahiError, match="lines 2 to 4"):
            read_table(save(text, "t.tsv"), ["instruction"])


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(("title", "expect"), [("", []), ("Ratings\n\n", []), ("Ratings, spring\n", ["note"])])
def test_what_cells_hold_does_not_change_the_separator(save, separator, title, expect):
    notes = ["Short, warm; kind, please.", "| a | b |\n|---|---|", "It's 'a', 'b'", "def f():\n    return 1", "1,5"]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("id", "note"), *enumerate(notes)])
    assert read_table(save(title + text.getvalue()), expect).texts("note") == notes


def test_a_chart_table_keeps_a_name_that_holds_a_separator(save):
    text = table_csv(save(workbook(["town", "rain; mm"], ["Ayr", 9])))
    assert read_dataset(text)["rain; mm"].cells == (9,)


def test_a_chart_table_past_its_limit_is_refused_unparsed(save, monkeypatch):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "<c><v>123456789</v></c>" * 600_000)
    text = "a,b\n" + "1,2\n" * 1_300_000
    monkeypatch.setattr(csv, "reader", pytest.fail)
    monkeypatch.setattr(openpyxl, "load_workbook", pytest.fail)
    for read in (lambda: table_csv(save(text)), lambda: table_csv(save(packed.getvalue())), lambda: read_dataset(text)):
        with pytest.raises(TahiError, match="limit of 5,000,000"):
            read()


@pytest.mark.parametrize("title", ["Honey by hive, 2024\n", "Honey, by hive, in kg\n\n"])
@pytest.mark.parametrize("separator", [",", ";"])
def test_a_title_with_a_comma_is_no_header(save, title, separator):
    table = read_table(save(title + "hive,honey\nnorth,12\nsouth,9\n".replace(",", separator)))
    assert (table.columns, table.numbers("honey")) == (["hive", "honey"], [12, 9])
    assert table.places[0] == f"row {title.count(chr(10)) + 2}"


@pytest.mark.parametrize("first", ["12", "NA"])
def test_a_header_with_a_space_after_its_comma_is_no_title(save, first):
    table = read_table(save(f"hive, honey\nnorth,{first}\nsouth,9\neast,4\n"))
    assert table.texts("hive") == ["north", "south", "east"]
