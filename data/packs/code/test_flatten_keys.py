from solution import flatten_keys


def test_flat():
    assert flatten_keys({"a": 1}) == {"a": 1}


def test_nested():
    assert flatten_keys({"a": {"b": {"c": 1}, "d": 2}}) == {"a.b.c": 1, "a.d": 2}


def test_empty_dictionary():
    assert flatten_keys({"a": {}, "b": None}) == {"b": None}


def test_lists_stay():
    assert flatten_keys({"a": [{"b": 1}]}) == {"a": [{"b": 1}]}
