import numpy as np
import pytest

import streamlang as sl
from streamlang.comparison.agreement import first_difference


def ragged(*arrays):
    return sl.Ragged(
        np.array([x for array in arrays for x in array], float), list(map(len, arrays))
    )


def records(*pairs):
    made = np.empty(len(pairs), [("id", "i4"), ("path", object)])
    for place, (number, path) in enumerate(pairs):
        made[place] = number, np.array(path, "u1")
    return made


def test_equal_outputs_agree():
    def outputs(nan):
        floats = np.array([1.5, nan, np.inf], "f4")
        return floats, np.float64(nan), ragged([], [nan]), records((1, [2])), np.empty(0), ragged()

    assert first_difference(outputs(np.nan), outputs(-np.nan)) is None


@pytest.mark.parametrize(
    ("expected", "found", "words"),
    [
        (np.array([1, 2, 3]), np.array([1, 5, 6]), "record 1 is 5, not 2"),
        (np.array([0.0]), np.array([-0.0]), "record 0 is -0.0, not 0.0"),
        (np.array([1.0]), np.array([1 + 2**-52]), "record 0 is 1.0000000000000002"),
        (np.array([1], "i4"), np.array([1], "i8"), "record 0"),
        (np.arange(3), np.arange(2), "there are 2 records, not 3, so record 2"),
        (np.array([1, 2, 3]), np.array([1, 3]), "record 1 is 3, not 2, and there are 2 records"),
        (np.int32(4), np.int32(5), "the result is 5, not 4"),
        ((np.arange(2), 1.0), (np.arange(2), 2.0), "in output 1, the result is 2.0"),
        (ragged([1], [], [2, 3]), ragged([1], [], [4, 3]), "record 2 is [4. 3.]"),
        (ragged([1], [2, 3]), ragged([1, 2], [3]), "record 0 is [1. 2.]"),
        (ragged(*[[1]] * 5000, [2]), ragged(*[[1]] * 5000, [3]), "record 5000"),
        (records((1, [1]), (2, [2]), (3, [])), records((1, [1]), (2, [9]), (4, [])), "record 1"),
    ],
)
def test_the_first_difference_is_named(expected, found, words):
    assert words in first_difference(expected, found)


def test_fastmath_allows_rounding_in_floats_and_nothing_else():
    floats = np.array([1, 1e-9, 3, np.inf], "f4")
    assert first_difference(floats, floats + np.float32(1e-6), fastmath=True) is None
    assert "record 0" in first_difference(floats, floats * np.float32(1.01), fastmath=True)
    assert "record 3" in first_difference(floats, floats.clip(0, 1e30), fastmath=True)
    assert first_difference(np.array([10**12]), np.array([10**12 + 1]), fastmath=True)
