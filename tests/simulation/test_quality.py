import pytest

from tahi_nb.simulation.personas.persona_prose import content, fluent, numbers, sentences, uncited


def test_content_is_the_share_of_distinct_content_words():
    source = "The bees cooled the hive, and the bees drank."
    assert content("A bee cools.", source) == 0.5
    assert content("Bees, bees and more bees.", source) == 0.25
    assert content(source, source) == 1
    assert content("", source) == content("Bees.", "") == 0


@pytest.mark.parametrize(
    "text",
    [
        "The shaded hives lost less water.",
        "## Key points\n\n- We weighed 40 hives.\n- Most of them lost 18% of their mass.",
        "We weighed the hives daily for six weeks. The shaded ones lost less water than",
    ],
)
def test_fluent_text(text):
    assert fluent(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        "...",
        "## Key points",
        "We weighed the hives. " * 4,
        "The hives were were were weighed in June.",
        "Hive water shade mass loss summer cloth.",
        "The xkcdq of zzzrt was brrrp in qwrtpsd.",
        "The 1 2 3 4 5 6 7 8 9 10 11 12.",
        "we weighed the hives and then",
    ],
)
def test_text_that_is_not_fluent(text):
    assert not fluent(text)


def test_sentences_leave_out_labels_and_headings():
    text = "# Bees\nTitle: Bees\n**Results:** Lee et al. Found 4.5%. It held.\n- So did\nKeywords: bees"
    assert sentences(text) == ("Lee et al. Found 4.5%.", "It held.", "So did")


def test_citations_go_and_figures_stay():
    text = "Ticks spread it 1 . Lee saw 14 cases in 3 towns [4] (Wu, 2019), as before 3, 4 ."
    assert uncited(text) == "Ticks spread it. Lee saw 14 cases in 3 towns, as before."
    assert numbers("CO2 fell 4.5% in 1,200 homes after COVID-19.") == ["4.5", "1200"]
