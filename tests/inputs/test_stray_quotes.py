"""Two stray quotation marks never merge the rows of a CSV, and a cell of several lines is still one cell."""

import csv
import io

import pytest

from tahi_nb.core.errors import TahiError
from tahi_nb.inputs.table_files import parse_table


@pytest.mark.parametrize("separator", [",", ";", "|", ", "])
@pytest.mark.parametrize(
    "text",
    [
        'id,instruction\na,"Hello\nb,plain\nc,bye"\n',
        'id,instruction\na,"Hello\nc,bye"\n',
        'instruction,id\n"Hello,a\nplain,b\nbye",c\n',
        'id,instruction,source\na,"Hello,\nb,plain,\nc,bye",\n',
        'id,instruction,source\na,"Hello,x\nb,plain,y\nc,Part,bye"\n',
    ],
)
def test_rows_between_stray_quotes_are_named(text, separator):
    with pytest.raises(TahiError, match="row 2: the quotation marks could enclose one cell, or belong"):
        parse_table("t.csv", text.replace(",", separator), ["instruction"])


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("row", [["{}"], ["a", "{}"], ["{}", "a"], ["a", "{}", "b"]])
def test_cells_of_several_lines_are_read_as_a_spreadsheet_saves_them(row, separator):
    texts = [
        "Hello\nplain\nbye",
        "Write a note.\nBe brief, please.\nThanks, Ana",
        "Write a note.\nBe brief; be kind.",
        "Dear Sam,\nthanks",
        "Dear Sam,\n\nIt came.\n\nBest,\nAna",
        "Summarise:\n1,000 bees left",
        "hive,honey\nnorth,12\nsouth,9\n",
        "def f(a,b):\n    x = 1\n    return g(a,b)",
    ]
    rows = [[cell.format(text) for cell in row] for text in ["note", *texts]]
    csv.writer(saved := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(
        [[c.upper() for c in rows[0]], *rows[1:]]
    )
    assert parse_table("t.csv", saved.getvalue(), ["note"]).texts("note") == [text.strip() for text in texts]
