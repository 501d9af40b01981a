from unittest import TestCase

from solution import moving_average


def test_pairs():
    assert moving_average([1, 3, 5, 9], 2) == [2, 4, 7]


def test_fractions():
    assert moving_average([1, 2], 2) == [1.5]


def test_too_few_values():
    assert moving_average([1, 2], 3) == []


def test_bad_window():
    with TestCase().assertRaises(ValueError):
        moving_average([1], 0)
