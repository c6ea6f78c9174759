"""Records that are a few of those in a block are weighed where they lie, and packed on request."""

from unittest import mock

import numpy as np
import pytest

import streamlang as sl
from streamlang.runtime import columns

BLOCKS = {
    "bytes": np.arange(9000).astype(np.uint8),
    "swapped": np.arange(9000, dtype=">i4"),
    "doubles": np.arange(9000.0),
    "strided": np.arange(18_000, dtype=np.int16)[::2],
    "records": np.arange(18_000, dtype=np.int32).view([("a", "i4"), ("b", "i4")]),
}


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_a_few_long_arrays(block):
    some = sl.Ragged(block, [0, 200, *[100] * 88])[np.array([70, 0, 1, 70, 89])]
    expected = np.concatenate([*some])
    assert some.values.dtype == expected.dtype and some.values.tolist() == expected.tolist()
    assert some.values.flags.writeable and columns.trimmed(some).tolist() == some.tolist()
    with mock.patch.object(columns, "compact", None):
        assert columns.bytes_of(some) == expected.nbytes + 12 * len(some)


@pytest.mark.parametrize("some", [slice(5, 7), np.array([0, 99])], ids=["dense", "scattered"])
def test_arrays_of_arrays_weigh_only_their_own_elements(some):
    inner = sl.Ragged(np.zeros(100_000, np.uint8), [100] * 1000)
    outer = sl.Ragged._of(np.arange(0, 1000, 10), [np.full(100, 10, np.int32)], inner)
    assert columns.bytes_of(outer[some]) == 2 * (12 + 10 * (12 + 100))
