from solution import slugify


def test_words():
    assert slugify("Bees in June") == "bees-in-june"


def test_punctuation():
    assert slugify("Honey: 10 jars, sold!") == "honey-10-jars-sold"


def test_ends():
    assert slugify("  --Hive--  ") == "hive"


def test_nothing_left():
    assert slugify("?!") == ""
