from solution import ordinal


def test_first_few():
    assert [ordinal(n) for n in range(5)] == ["0th", "1st", "2nd", "3rd", "4th"]


def test_teens():
    assert [ordinal(n) for n in (11, 12, 13)] == ["11th", "12th", "13th"]


def test_large():
    assert [ordinal(n) for n in (101, 112, 1023)] == ["101st", "112th", "1023rd"]
