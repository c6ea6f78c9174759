"""A few yields that stand in no branch go over the lanes, and come out in their order."""

from collections.abc import Iterator

import numpy as np
import pytest
from harness import plain
from small_kernels import Ints, add

import streamlang as sl

Pair = tuple[sl.i64, sl.f32]


@sl.kernel
def powers(x: sl.i64) -> Iterator[Pair]:
    power = x
    for k in range(6, 0, -2):
        for _ in range(2):
            yield power, sl.f32(k)
        power *= x
    yield 1000 // (x - 4000), 0.5


@sl.kernel
def by_sign(x: sl.i64) -> Iterator[Pair]:
    if x & 1:
        yield x, 1.0
    else:
        yield -x, 2.0
    yield 1000 // (x - 4000), 0.5


@sl.kernel
def unpadded(x: sl.i64) -> Iterator[Pair]:
    yield x, 1.0
    for _ in range(x & 3):
        for _ in range(0):
            yield 0, 0.0
    yield 1000 // (x - 4000), 0.5


@sl.kernel
def weighed(x: sl.i64, by: sl.f32) -> sl.i64:
    return x * sl.i64(2 * by)


@pytest.mark.parametrize(
    ("kernel", "is_phased"), [(powers, True), (by_sign, False), (unpadded, False)]
)
def test_records_and_faults_are_the_interpreters(kernel, is_phased):
    @sl.program
    def program(xs: Ints):
        pairs = xs.map(add, b=1).map(kernel)
        return pairs, pairs.map(weighed).scan(add, 0)

    exe, meant = sl.compile(program, nodes=1), sl.compile(program, "interp")
    for count in 0, 1, 33, 3001:
        assert plain(exe(np.arange(count))) == plain(meant(np.arange(count)))
    assert ("'shuffle' is not inlined" in exe.emit("notes")) == is_phased
    with pytest.raises(sl.KernelError, match="record 3999"):
        exe(np.arange(5000))
