from solution import run_lengths


def test_runs():
    assert run_lengths("aaabcc") == [("a", 3), ("b", 1), ("c", 2)]


def test_a_character_comes_back():
    assert run_lengths("aba") == [("a", 1), ("b", 1), ("a", 1)]


def test_empty():
    assert run_lengths("") == []
