import pytest

from tahi_nb.domains.charts.chart_checker import visible_text
from tahi_nb.rubric.checks.prose import blocks, paragraphs, plain, repeated_share, sentences, words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Bees\n\n- one two\n1. three", ["Bees", "one", "two", "three"]),
        ("A state-of-the-art 3.5% gain — isn't it?", ["A", "state-of-the-art", "3.5", "gain", "isn't", "it"]),
        ("fast—very fast", ["fast", "very", "fast"]),
        ("See [the docs](https://example.org/a_b), **now**.", ["See", "the", "docs", "now"]),
        ("| a | b |\n|---|---|\n| c | d |", ["a", "b", "c", "d"]),
        ("Größe café snake_case", ["Größe", "café", "snake_case"]),
        (" \n---\n", []),
    ],
)
def test_words(text, expected):
    assert words(text) == expected


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Ng paid $3.50, e.g. for tea.", "She left."],
        ["Lee et al. (2020) agree, as in Fig. 3.", "J. K. Smith does not."],
        ["It grew in the U.S.", "The U.S. Army did not."],
        ["Take vitamin D.", "It helps."],
        ['He asked "why?" and left.', "Then?!", "Nothing... at all."],
        ['She said "stop."', "We did."],
        ["all in lower case.", "two of them."],
        ["We meet at 3 p.m. on Friday.", "Bring pens, paper, etc.", "Thanks."],
        ["The answer was no.", "We left at No. 5."],
        ["Visit example.org today.", "It is wrapped\nover two lines"],
        ["It works.[1]", "It is fast."],
    ],
)
def test_sentences(expected):
    assert sentences(" ".join(expected)) == expected


def test_headings_code_and_salutations_are_not_sentences():
    text = "# Title\n\nDear Dr. Ng,\n\nIt works.\n\n```\nx = 1. Y = 2.\n```\n\n- Fast\n- Small\n\nBest,\nAl"
    assert sentences(text) == ["It works.", "Fast", "Small"]


def test_paragraphs():
    assert paragraphs("# T\r\nOne\r\nline.\r\n \r\nTwo.\r\n* a\r\n\r\n* b") == ["One\nline.", "Two.", "- a\n- b"]


def test_block_kinds():
    text = (
        "Title\n===\n\n#tag\n\n-5 degrees\n\n• dot\n  wrapped\n2) two\n> said\n\na | b\n--|--\nc | d\n\n```\n# no\n```"
    )
    kinds = ["heading", "prose", "prose", "bullet", "numbered", "quote", "table", "code"]
    assert [block.kind for block in blocks(text)] == kinds


def test_plain_keeps_arithmetic():
    assert plain("2 * 3 * 4 is ***big*** and `x`") == "2 * 3 * 4 is big and x"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<title>t</title><style>p{}</style><script>a<b</script><!-- c --><p>A &amp; B", "A & B"),
        ("<p hidden>a<p>b<div style='display: none'><div>c</div>d</div>e", "b\n\ne"),
        ("<h2>T</h2><ol><li><p>a</p><li>b</ol>", "## T\n\n1. a\n2. b"),
        ("<p>un<i></i>broken <b> bold </b>and <a href='/x y'>link</a>", "unbroken **bold** and [link](/xy)"),
        ("<table><tr><th>a<th>b<tr><td>1<td>2</table>", "| a | b |\n| --- | --- |\n| 1 | 2 |"),
        ("<svg><text>2019</text><text>2020</text></svg></div>", "2019\n\n2020"),
    ],
)
def test_visible_text(html, expected):
    assert visible_text(html) == expected


def test_a_heading_loses_its_closing_marks_and_no_others():
    assert plain("# Learning C#\n## Bees ##\n### C# #") == "Learning C#\n\nBees\n\nC#"


@pytest.mark.parametrize("stray", ["<![x]>", "<![ >", "<![CDATA[y]]>"])
def test_a_stray_declaration_is_a_comment(stray):
    assert visible_text(f"<p>Bees {stray}dance.</p>") == "Bees dance."


def test_repeated_share():
    assert [repeated_share(text.split()) for text in ("", "a b c d", "a b a b a b")] == [0, 0, 0.5]
