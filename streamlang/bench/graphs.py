"""What a graph costs to call and to compile, scaling on two nodes, and how `auto` chooses."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

import streamlang as sl

from ..plan.strategies import BY_NAME
from ..report.timing import Measurement, race, versus
from .edit_distance import distances
from .startup import seconds_afresh
from .suite.cases import Buffer

Words = sl.Stream[sl.u32]
Floats = sl.Stream[sl.f32]

_STAGES = 16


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


@sl.kernel
def mean(pair: sl.Array[sl.f32]) -> sl.f32:
    return (pair[0] + pair[1]) * 0.5


@sl.kernel
def blend(pair: sl.Array[sl.f32], share: sl.f32) -> sl.f32:
    return pair[0] + share * (pair[1] - pair[0])


@sl.program
def smooth(xs: Floats) -> Floats:
    for _ in range(_STAGES):
        xs = xs.window(2).map(mean)
    return xs


@sl.program
def thousand_operators(xs: Floats) -> Floats:
    for stage in range(500):
        xs = xs.window(2).map(blend, share=1 / (stage + 2))
    return xs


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


def _words(count: int) -> Buffer:
    return np.random.default_rng(3).integers(0, 2**32, count, np.uint32)


def _reads_and_reference(count: int) -> list[Any]:
    rng, bases = np.random.default_rng(1), np.frombuffer(b"ACGT", np.uint8)
    lengths = rng.integers(50, 251, count)
    return [sl.Ragged(rng.choice(bases, lengths.sum()), lengths), rng.choice(bases, 150)]


def _cases() -> Iterator[Case]:
    words = _words(1 << 23)
    yield Case(two_stages, [words[: 1 << 22]], ["parallel", "pipelined"])
    yield Case(table_scan, [words[: 1 << 21], words[-10_000:]], ["parallel", "pipelined"])
    yield Case(distances, _reads_and_reference(80_000), ["parallel"])
    plane = np.meshgrid(np.linspace(-2, 0.6, 12_000), np.linspace(-1.2, 1.2, 500))
    yield Case(mandelbrot, [axis.ravel() for axis in plane], ["parallel"])
    yield Case(around_a_scan, [words])
    yield Case(five_maps, [words.astype(np.float32)])


def _warmed(program: Any, args: Sequence[Any], nodes: int, strategy: str) -> Any:
    run = partial(sl.compile(program, nodes=nodes, strategy=strategy), *args)
    run(), run()  # the second has the plan that the first one's timings lead to
    return run


def bench() -> Iterator[Measurement]:
    for rows in small_calls, _short_jobs, _auto_by_size, _long_jobs, _fusion, _compiling:
        yield from rows()


def _smooth_in_numpy(xs: Buffer) -> Buffer:
    for _ in range(_STAGES):
        xs = (xs[:-1] + xs[1:]) * 0.5
    return xs


def _smooth_chunks_in_numpy(chunks: Iterable[Buffer]) -> Iterator[Buffer]:
    xs = np.empty(0, np.float32)
    for chunk in chunks:
        xs = np.concatenate([xs[-_STAGES:], chunk])
        yield _smooth_in_numpy(xs)


def small_calls() -> Iterator[Measurement]:
    samples, exe = np.random.default_rng(0).random(256, np.float32), sl.compile(smooth, nodes=1)
    chunks, their_chunks = exe.stream(repeat(samples)), _smooth_chunks_in_numpy(repeat(samples))
    for title, target, ours, theirs in (
        ("a call", 1, partial(exe, samples), partial(_smooth_in_numpy, samples)),
        ("a chunk", 0.5, chunks.__next__, their_chunks.__next__),
    ):
        if not all(np.array_equal(ours(), theirs()) for _ in range(3)):
            raise sl.Error(f"the answer differs from NumPy's in {title} of smooth")
        best = race({"ours": ours, "NumPy": theirs}, 1000)
        name = f"graphs: {_STAGES} stages, {title} of 256"
        yield versus(name, best, "ours", "NumPy", target=target)


def _two_against_one(
    title: str, program: Any, args: Sequence[Any], rounds: int, target: float
) -> Measurement:
    runs = {"1 node": _warmed(program, args, 1, "auto"), "2": _warmed(program, args, 2, "auto")}
    return versus(f"graphs: {title}", race(runs, rounds), "2", "1 node", target=target)


def _short_jobs() -> Iterator[Measurement]:
    """Each is cut to take 5 ms on one node. The first is one region, and the second is in none."""
    jobs = Case(two_stages, [_words(1 << 19)]), Case(distances, _reads_and_reference(30_000))
    for program, (xs, *fixed), _ in jobs:
        count = len(xs) // 10
        seconds = race({"1": _warmed(program, [xs[:count], *fixed], 1, "auto")}, 20)["1"]
        args = xs[: round(count * 0.005 / seconds)], *fixed
        yield _two_against_one(f"{program.name}, 5 ms on 2 nodes", program, args, 100, 1.8)


def _auto_by_size() -> Iterator[Measurement]:
    """A second node should never cost much, however little there is to share."""
    words = _words(1 << 20)
    for program, (xs,), _ in Case(five_maps, [words.astype(np.float32)]), Case(two_stages, [words]):
        for count in 1 << 8, 1 << 12, 1 << 16, 1 << 20:
            title, args = f"{program.name}, auto on {count:,}", [xs[:count]]
            yield _two_against_one(title, program, args, max(20, (1 << 18) // count), 1 / 1.1)


def _long_jobs() -> Iterator[Measurement]:
    for program, args, scales_under in _cases():
        plans = {name: _warmed(program, args, 2, name) for name in [*BY_NAME, "auto"]}
        best, title = race(plans, rounds=5), f"graphs: {program.name}"
        for name in scales_under:
            yield versus(f"{title}, {name} on 2 nodes", best, name, "single", target=1.8)
        fastest = min(BY_NAME, key=best.__getitem__)
        yield versus(f"{title}, auto", best, "auto", fastest, target=1 / 1.1)


def _fusion() -> Iterator[Measurement]:
    samples = [np.ones(1 << 23, np.float32)]
    chains = {"chain": five_maps, "one kernel": one_map}
    best = race({name: _warmed(each, samples, 1, "single") for name, each in chains.items()}, 25)
    yield versus("graphs: five cheap maps", best, "chain", "one kernel", target=1 / 1.2)


def _compiling() -> Iterator[Measurement]:
    """The first call counts, as code is generated only once there is a plan."""
    setup = f"from {__name__} import np, sl, thousand_operators"
    timed = "sl.compile(thousand_operators, nodes=1)(np.ones(4096, np.float32))"
    with tempfile.TemporaryDirectory() as cache:
        seconds = seconds_afresh(setup, timed, cache)
    yield Measurement(name="graphs: 1,000 operators, compile and call", seconds=seconds)
