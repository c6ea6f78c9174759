"""Records that are a few of those in a block are weighed where they lie, and packed on request."""

from unittest import mock

import numpy as np
import pytest

import streamlang as sl
from streamlang.runtime import columns

BLOCKS = {
    "bytes": np.arange(9000).astype(np.uint8),
    "doubles": np.arange(9000.0),
    "strided": np.arange(18_000, dtype=np.int16)[::2],
    "records": np.arange(18_000, dtype=np.int32).view([("a", "i4"), ("b", "i4")]),
}


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_a_few_long_arrays(block):
    some = sl.Ragged(block, [0, 200, *[100] * 88])[np.array([70, 0, 1, 70, 89])]
    expected = np.concatenate([*some])
    assert some.values.dtype == block.dtype and some.values.tolist() == expected.tolist()
    assert some.values.flags.writeable and columns.trimmed(some).tolist() == some.tolist()
    with mock.patch.object(columns, "compact", None):
        assert columns.bytes_of(some) == expected.nbytes + 12 * len(some)
