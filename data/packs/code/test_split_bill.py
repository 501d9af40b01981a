from unittest import TestCase

from solution import split_bill


def test_even():
    assert split_bill(900, 3) == [300, 300, 300]


def test_odd_pence():
    assert split_bill(1001, 3) == [334, 334, 333]


def test_fewer_pence_than_people():
    assert split_bill(1, 3) == [1, 0, 0]


def test_nobody():
    with TestCase().assertRaises(ValueError):
        split_bill(100, 0)
