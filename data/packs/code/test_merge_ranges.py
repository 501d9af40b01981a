from solution import merge_ranges


def test_overlap():
    assert merge_ranges([(1, 4), (2, 6), (8, 9)]) == [(1, 6), (8, 9)]


def test_touching_and_unsorted():
    assert merge_ranges([(3, 5), (1, 3)]) == [(1, 5)]


def test_one_inside_another():
    assert merge_ranges([(1, 9), (2, 3)]) == [(1, 9)]


def test_argument_is_unchanged():
    given = [(3, 5), (1, 3)]
    merge_ranges(given)
    assert given == [(3, 5), (1, 3)]
