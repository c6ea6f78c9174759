"""The naive kernels against the same source under Numba."""

import ast
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import streamlang as sl

from ..ir.types import SCALARS
from ..report.timing import Measurement, race
from . import naive_kernels as naive

Bytes = sl.Array[sl.u8]
Singles = sl.Array[sl.f32]


@sl.program
def distances(reads: sl.Stream[Bytes], ref: Bytes) -> sl.Stream[sl.i16]:
    return reads.map(naive.edit_distance, ref=ref)


@sl.program
def subsequences(texts: sl.Stream[Bytes], other: Bytes) -> sl.Stream[sl.i32]:
    return texts.map(naive.common_subsequence, b=other)


@sl.program
def warps(series: sl.Stream[Singles], pattern: Singles) -> sl.Stream[sl.f32]:
    return series.map(naive.time_warp, pattern=pattern)


@sl.program
def mandelbrot(real: sl.Stream[sl.f64], imaginary: sl.Stream[sl.f64]) -> sl.Stream[sl.i32]:
    return sl.zip(real, imaginary).map(naive.escape_time)


@sl.program
def collatz(numbers: sl.Stream[sl.i64]) -> sl.Stream[sl.i32]:
    return numbers.map(naive.collatz_steps)


@sl.program
def soft_maxima(rows: sl.Stream[sl.Array[sl.f64]]) -> sl.Stream[sl.f64]:
    return rows.map(naive.log_sum_exp)


class Case(NamedTuple):
    kernel: Any
    program: Any
    streams: Sequence[Any]
    fixed: Sequence[Any] = ()


def cases(scale: float = 1) -> Iterator[Case]:
    rng = np.random.default_rng(1)

    def ragged(count: int, shortest: int, longest: int, draw: Callable[[int], Any]) -> sl.Ragged:
        lengths = rng.integers(shortest, longest + 1, int(count * scale))
        return sl.Ragged(draw(lengths.sum()), lengths)

    def bases(count: int) -> Any:
        return rng.choice(np.frombuffer(b"ACGT", np.uint8), count)

    def singles(count: int) -> Any:
        return rng.normal(size=count).astype(np.float32)

    plane = np.meshgrid(np.linspace(-2, 0.6, int(600 * scale)), np.linspace(-1.2, 1.2, 500))
    yield Case(naive.edit_distance, distances, [ragged(4000, 50, 250, bases)], [bases(150)])
    yield Case(naive.common_subsequence, subsequences, [ragged(4000, 20, 120, bases)], [bases(80)])
    yield Case(naive.time_warp, warps, [ragged(3000, 50, 250, singles)], [singles(100)])
    yield Case(naive.escape_time, mandelbrot, [axis.ravel() for axis in plane])
    yield Case(naive.collatz_steps, collatz, [np.arange(1, int(400_000 * scale))])
    yield Case(naive.log_sum_exp, soft_maxima, [ragged(20_000, 10, 400, rng.standard_normal)])


def under_numba(case: Case, output: Any) -> Callable[[], Any]:
    """The kernel's own source, compiled by Numba inside a compiled loop over the records."""
    import numba

    tree = deepcopy(case.kernel.source.tree)
    tree.decorator_list = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "sl.scratch":
            node.func = ast.parse("np.zeros", mode="eval").body
            node.args = [ast.Tuple(node.args[1:], ast.Load()), node.args[0]]
    source = ast.unparse(tree)
    for type in SCALARS:
        source = source.replace(f"sl.{type}", f"np.{type.dtype}")
    names: dict[str, Any] = {"np": np, "math": math}
    exec(f"from __future__ import annotations\n{source}", names)
    kernel, first = numba.njit(names[tree.name]), case.streams[0]

    def over_ragged(values: Any, ends: Any, out: Any, *fixed: Any) -> None:
        for k in range(len(out)):
            out[k] = kernel(values[ends[k] : ends[k + 1]], *fixed)

    def over_numbers(out: Any, xs: Any) -> None:
        for k in range(len(out)):
            out[k] = kernel(xs[k])

    def over_pairs(out: Any, xs: Any, ys: Any) -> None:
        for k in range(len(out)):
            out[k] = kernel(xs[k], ys[k])

    if isinstance(first, sl.Ragged):
        ends = np.concatenate([[0], np.cumsum(first.lengths)])
        return partial(numba.njit(over_ragged), np.concatenate(first), ends, output, *case.fixed)
    loop = over_numbers if len(case.streams) == 1 else over_pairs
    return partial(numba.njit(loop), output, *case.streams)


def bench() -> Iterator[Measurement]:
    rows = []
    for case in cases():
        ours = partial(sl.compile(case.program, nodes=1), *case.streams, *case.fixed)
        expected = ours()
        output = np.zeros_like(expected)
        theirs = under_numba(case, output)
        theirs()
        if not np.allclose(output, expected, rtol=1e-5):
            raise sl.Error(f"{case.kernel.name} does not agree with Numba")
        best = race({"ours": ours, "Numba": theirs})
        name = f"kernels: {case.kernel.name}"
        rows.append(
            Measurement(name=name, seconds=best["ours"], peer="Numba", peer_seconds=best["Numba"])
        )
        yield rows[-1]
    yield Measurement(
        name="kernels: geometric mean",
        seconds=statistics.geometric_mean(row.seconds for row in rows),
        peer="Numba",
        peer_seconds=statistics.geometric_mean(row.peer_seconds or 0 for row in rows),
        target=4,
    )
