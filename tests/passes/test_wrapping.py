"""No pass reasons about an index or a length as if it could not wrap."""

import pytest
from harness import interpreted, native, seeds
from mapping import program_of
from random_nests import random_nest

from streamlang.passes.target import Spread

DIRTY = """
    def k(x: sl.i32) -> sl.Array[sl.i32]:
        room = sl.scratch(sl.i32, x)
        room[:] = 777
        return room
"""
JAMMED = """
    row, total = sl.scratch(sl.i32, 9), 0
    for i in range(n):
        row[3] = row[3] * 2 + x
        last = x
        for j in range({bounds}):
            at = {index}
            last += row[at]
            row[at] = last
        total += last
    return total
"""
CARRIED = """
    row, total = sl.scratch(sl.i32, 20), 0
    for j in range({bounds}):
        row[{written}] = j + x
        total += {read}
    return total
"""
FILLED = """
    count = {count}
    row = sl.scratch(sl.i32, {length})
    for j in range(count):
        row[j] = j
    return sum(row)
"""


def agree(source, *arguments):
    program = program_of(source)
    expected = interpreted(program, arguments)
    for spread in (Spread.RECORDS, Spread.LOOPS):
        native(program_of(DIRTY), [[5000] * 9], spread)  # scratch is reused from call to call
        assert native(program, arguments, spread) == expected, source
    return expected


@pytest.mark.parametrize(
    "body",
    [
        JAMMED.format(bounds="8", index="sl.i32(sl.i64(j) + 2**32)"),
        JAMMED.format(bounds="-2**31, 8 - 2**31", index="j + -2**31"),
        CARRIED.format(
            bounds="1, n", written="j * 65536 * 65536", read="row[(j - 1) * 65536 * 65536]"
        ),
        CARRIED.format(
            bounds="2**16, n << 16, 2**16", written="j << 16", read="row[j - 2**16 << 16]"
        ),
        CARRIED.format(bounds="1, 20", written="j", read="row[:j][j - 1]"),
        FILLED.format(count="x - 250", length="sl.u8(count)"),
        FILLED.format(count="x - 65500", length="sl.i16(count)"),
        FILLED.format(count="x - 250", length="sl.u8(sl.i64(count))"),
    ],
)
def test_cases_that_were_miscompiled(body):
    expected = agree(f"def k(x: sl.i32, n: sl.i32) -> sl.i32:{body}", [1, 2, 3] * 8, 9)
    assert not isinstance(expected, str)


@pytest.mark.parametrize("seed", seeds(24))
def test_random_loop_nests(seed):
    source, arguments = random_nest(seed)
    agree(source, *arguments)
