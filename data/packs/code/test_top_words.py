from solution import top_words


def test_commonest_first():
    assert top_words("bee ant bee wasp bee ant", 2) == ["bee", "ant"]


def test_case_and_punctuation():
    assert top_words("Bee, bee! Ant.", 1) == ["bee"]


def test_ties():
    assert top_words("wasp ant moth", 2) == ["ant", "moth"]


def test_too_few_words():
    assert top_words("bee", 5) == ["bee"]
