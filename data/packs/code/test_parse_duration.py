from unittest import TestCase

from solution import parse_duration


def test_one_unit():
    assert parse_duration("45s") == 45
    assert parse_duration("2h") == 7200


def test_several_units():
    assert parse_duration("1h30m5s") == 5405


def test_wrong_order():
    with TestCase().assertRaises(ValueError):
        parse_duration("5s1h")


def test_no_duration():
    with TestCase().assertRaises(ValueError):
        parse_duration("")
    with TestCase().assertRaises(ValueError):
        parse_duration("12")
