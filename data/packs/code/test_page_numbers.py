from unittest import TestCase

from solution import page_numbers


def test_ranges_and_pages():
    assert page_numbers("1-3, 7") == [1, 2, 3, 7]


def test_repeats_and_order():
    assert page_numbers("5,2-3,3") == [2, 3, 5]


def test_blank():
    assert page_numbers(" ") == []


def test_backwards():
    with TestCase().assertRaises(ValueError):
        page_numbers("4-2")
