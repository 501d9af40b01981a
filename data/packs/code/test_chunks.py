from unittest import TestCase

from solution import chunks


def test_even():
    assert chunks([1, 2, 3, 4], 2) == [[1, 2], [3, 4]]


def test_remainder():
    assert chunks([1, 2, 3], 2) == [[1, 2], [3]]


def test_empty():
    assert chunks([], 3) == []


def test_bad_size():
    with TestCase().assertRaises(ValueError):
        chunks([1], 0)
    with TestCase().assertRaises(ValueError):
        chunks([1], -1)
