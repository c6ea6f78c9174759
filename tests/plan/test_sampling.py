"""The planner's sample must not give a kernel a value that it is not safe to run on."""

import numpy as np
import pytest

import streamlang as sl
from streamlang.runtime.scheduling.sampling import Start

Ints = sl.Stream[sl.i64]


@sl.kernel
def count(n: sl.i64, x: sl.i64) -> sl.i64:
    return n + 1


def colour(rank: sl.i64, n: sl.i64, palette: sl.Array[sl.i64]) -> sl.i64:
    return palette[rank * len(palette) // n]


def percentile(rank: sl.i64, n: sl.i64, palette: sl.Array[sl.i64]) -> sl.i64:
    share = 0
    while rank >= n // 100:
        rank, share = rank - n // 100, share + 1
    return palette[share]


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    ("kernel", "checked", "is_harmless"),
    [
        (sl.kernel(colour), None, True),
        (sl.kernel(colour), False, False),
        (sl.kernel(checked=False)(colour), None, False),
        (sl.kernel(percentile), None, False),
    ],
)
def test_a_part_is_taken_for_the_whole_only_if_harmless(
    kernel, checked, is_harmless, is_streamed, monkeypatch
):
    @sl.program
    def paint(ranks: Ints, palette: sl.Array[sl.i64]) -> Ints:
        return ranks.map(kernel, n=ranks.reduce(count, 0), palette=palette)

    closed, run = [], Start.run

    def watched(start, network):
        closed.append(bool(start.closed))
        assert is_harmless or not start.closed
        run(start, network)

    monkeypatch.setattr(Start, "run", watched)
    ranks, palette = np.arange(40_000)[::-1], np.arange(100)
    exe = sl.compile(paint, "imagine", 1, checked=checked)
    if is_streamed:
        found = np.concatenate(list(exe.stream(np.split(ranks, [50]), palette)))
    else:
        found = exe(ranks, palette)
    assert np.array_equal(found, ranks // 400)
    assert set(closed) == {is_harmless}
