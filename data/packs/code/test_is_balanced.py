from solution import is_balanced


def test_nested():
    assert is_balanced("f(a[1], {2: 3})") is True


def test_crossed():
    assert is_balanced("([)]") is False


def test_left_over():
    assert is_balanced("(()") is False
    assert is_balanced(")(") is False


def test_no_brackets():
    assert is_balanced("") is True
