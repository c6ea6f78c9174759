"""What a caller gives or gets stays the caller's own."""

import itertools

import numpy as np
from small_kernels import Ints, add_entry, double, total

import streamlang as sl


def test_a_constant_keeps_the_value_that_its_operator_saw():
    table = np.zeros(1, np.int64)

    @sl.program
    def bank(xs: Ints):
        outputs = []
        for table[0] in (2, 3):
            outputs.append(xs.fold(add_entry, table, 0))
        return outputs

    exe = sl.compile(bank)
    table[0] = 9
    assert [output.tolist() for output in exe([1])] == [[2], [3]]


def test_writing_to_a_result_changes_nothing_else():
    @sl.kernel
    def latest(state: sl.Array[sl.i64], x: sl.Array[sl.i64]) -> sl.Array[sl.i64]:
        return x

    @sl.program
    def views(xs: Ints):
        doubled = xs.map(double)
        return xs, xs.window(2), doubled, doubled, xs.window(9).reduce(latest, [7])

    exe, xs = sl.compile(views), np.array([1, 2])
    same, windows, first, second, initial = exe(xs)
    same[:] = windows[0][:] = first[:] = initial[:] = 0
    assert (xs.tolist(), second.tolist(), exe(xs)[-1].tolist()) == ([1, 2], [2, 4], [7])


def test_writing_to_a_chunk_leaves_later_chunks_alone():
    @sl.program
    def both(xs: Ints):
        doubled = xs.map(double)
        return doubled, doubled.window(2).map(total)

    sums = []
    for doubled, found in sl.compile(both).stream([[1, 2], [3, 4]]):
        doubled[:] = 0
        sums += found.tolist()
    assert sums == [6, 10, 14]


def test_a_stream_that_nothing_needs_is_not_read_to_its_end():
    @sl.program
    def first(xs: Ints, unused: Ints) -> Ints:
        return xs.map(double)

    unused = ([k] for k in range(1000))
    assert list(itertools.chain(*sl.compile(first).stream([[1], [2]], unused))) == [2, 4]
    assert next(unused) == [1]
