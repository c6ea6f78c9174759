"""Plans against each other: scaling on two nodes, fusion, and how well `auto` chooses."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import streamlang as sl

from ..plan.strategies import BY_NAME
from ..report.timing import Measurement, race, versus
from .edit_distance import distances

Words = sl.Stream[sl.u32]
Floats = sl.Stream[sl.f32]


@sl.kernel
def scramble(x: sl.u32, rounds: sl.i32) -> sl.u32:
    for _ in range(rounds):
        x = (x ^ x >> 15) * 0x2C1B3C6D
    return x


@sl.kernel
def absorb(state: sl.u32, x: sl.u32) -> sl.u32:
    return scramble(state + x, 4)


@sl.kernel
def closer(best: sl.u32, x: sl.u32, entry: sl.u32) -> sl.u32:
    return min(best, x ^ entry)


@sl.kernel
def affine(x: sl.f32, scale: sl.f32, shift: sl.f32) -> sl.f32:
    return x * scale + shift


@sl.kernel
def five_affines(x: sl.f32, scale: sl.f32, shift: sl.f32) -> sl.f32:
    x = (x * scale + shift) * scale + shift
    return ((x * scale + shift) * scale + shift) * scale + shift


@sl.kernel
def escape_time(real: sl.f64, imaginary: sl.f64) -> sl.i32:
    x = 0.0
    y = 0.0
    steps = 0
    while steps < 500 and x * x + y * y <= 4.0:
        x, y = x * x - y * y + real, 2.0 * x * y + imaginary
        steps += 1
    return steps


@sl.program
def mandelbrot(real: sl.Stream[sl.f64], imaginary: sl.Stream[sl.f64]) -> sl.Stream[sl.i32]:
    return sl.zip(real, imaginary).map(escape_time)


@sl.program
def two_stages(xs: Words) -> Words:
    return xs.map(scramble, rounds=500).map(scramble, rounds=500)


@sl.program
def table_scan(xs: Words, table: sl.Array[sl.u32]) -> Words:
    return xs.fold(closer, table, 2**32 - 1)


@sl.program
def around_a_scan(xs: Words) -> Words:
    return xs.map(scramble, rounds=30).scan(absorb, 0).map(scramble, rounds=10)


@sl.program
def five_maps(xs: Floats) -> Floats:
    for _ in range(5):
        xs = xs.map(affine, scale=0.5, shift=1.0)
    return xs


@sl.program
def one_map(xs: Floats) -> Floats:
    return xs.map(five_affines, scale=0.5, shift=1.0)


class Case(NamedTuple):
    program: Any
    args: Sequence[Any]
    scales_under: Sequence[str] = ()


def _cases() -> Iterator[Case]:
    words = np.random.default_rng(3).integers(0, 2**32, 1 << 23, np.uint32)
    yield Case(two_stages, [words[: 1 << 22]], ["parallel", "pipelined"])
    yield Case(table_scan, [words[: 1 << 21], words[-10_000:]], ["parallel", "pipelined"])
    rng, bases = np.random.default_rng(1), np.frombuffer(b"ACGT", np.uint8)
    lengths = rng.integers(50, 251, 80_000)
    reads = sl.Ragged(rng.choice(bases, lengths.sum()), lengths)
    yield Case(distances, [reads, rng.choice(bases, 150)], ["parallel"])
    plane = np.meshgrid(np.linspace(-2, 0.6, 12_000), np.linspace(-1.2, 1.2, 500))
    yield Case(mandelbrot, [axis.ravel() for axis in plane], ["parallel"])
    yield Case(around_a_scan, [words])
    yield Case(five_maps, [words.astype(np.float32)])


def _warmed(program: Any, args: Sequence[Any], nodes: int, strategy: str) -> Any:
    run = partial(sl.compile(program, nodes=nodes, strategy=strategy), *args)
    run(), run()  # the second has the plan that the first one's timings lead to
    return run


def bench() -> Iterator[Measurement]:
    for program, args, scales_under in _cases():
        plans = {name: _warmed(program, args, 2, name) for name in [*BY_NAME, "auto"]}
        best, title = race(plans, rounds=5), f"graphs: {program.name}"
        for name in scales_under:
            yield versus(f"{title}, {name} on 2 nodes", best, name, "single", target=1.8)
        fastest = min(BY_NAME, key=best.__getitem__)
        yield versus(f"{title}, auto", best, "auto", fastest, target=1 / 1.1)
    samples = [np.ones(1 << 23, np.float32)]
    chains = {"chain": five_maps, "one kernel": one_map}
    best = race({name: _warmed(each, samples, 1, "single") for name, each in chains.items()}, 25)
    yield versus("graphs: five cheap maps", best, "chain", "one kernel", target=1 / 1.2)
