"""Stream kernels and keyed streams against SciPy, Numba and polars: on one thread, and on two."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

import streamlang as sl

from ...report.timing import Measurement, race, versus
from ..kernels import agree
from ..suite.cases import Buffer
from ..suite.peers import njit
from . import peers, programs

SAMPLES, RECORDS = 1 << 20, 1 << 22
_WARM_UPS = 3

Run = Callable[[], Any]


def bench() -> Iterator[Measurement]:
    rng = np.random.default_rng(0)
    yield from filters(rng, SAMPLES)
    yield from loops(rng, RECORDS)
    for distinct in 10_000, 1_000_000:
        yield from totals(rng, RECORDS, distinct)
    yield from heavy_step(rng, SAMPLES // 2)


def _on_one_thread(program: Any, *arguments: Any) -> Run:
    return partial(sl.compile(program, nodes=1), *arguments)


def _raced(name: str, ours: Run, others: Mapping[str, Run], answer: Buffer) -> dict[str, float]:
    """`answer` is what a peer gives, in the form in which we give it."""
    results = [ours() for _ in range(_WARM_UPS)]
    if not agree(results[-1], answer):
        raise sl.Error(f"the answer differs from the peer's in {name}")
    return race({"ours": ours, **others})


def _row(name: str, ours: Run, peer: str, theirs: Run, answer: Buffer, **rest: Any) -> Measurement:
    best = _raced(name, ours, {peer: theirs}, answer)
    return versus(f"state: {name}", best, "ours", peer, **rest)


def filters(rng: np.random.Generator, samples: int) -> Iterator[Measurement]:
    """SciPy is given each channel's samples side by side, as suits it best."""
    from scipy import signal

    sos, xs = signal.butter(8, 0.2, output="sos"), rng.standard_normal(samples)
    theirs = partial(signal.sosfilt, sos, xs)
    ours = _on_one_thread(programs.filtered, xs, sos)
    yield _row("4 biquads", ours, "SciPy", theirs, theirs(), target=1)
    frames = xs.reshape(-1, programs.CHANNELS)
    theirs = partial(signal.sosfilt, sos, np.ascontiguousarray(frames.T))
    ours, answer = _on_one_thread(programs.filtered_frames, frames, sos), theirs().T
    yield _row("4 biquads, 16 channels as records", ours, "SciPy", theirs, answer, target=3)
    channels = np.tile(np.arange(programs.CHANNELS, dtype=np.uint8), len(frames))
    ours = _on_one_thread(programs.filtered_by_key, channels, xs, sos)
    yield _row("4 biquads, 16 channels by key", ours, "SciPy", theirs, answer)


def loops(rng: np.random.Generator, records: int) -> Iterator[Measurement]:
    def row(name: str, program: Any, peer: Any, arguments: Any, *out: Any) -> Measurement:
        compiled = njit(peer)

        def theirs() -> Any:
            return compiled(*arguments, *(np.empty(len(arguments[0]), dtype) for dtype in out))

        ours = _on_one_thread(program, *arguments)
        return _row(name, ours, "Numba", theirs, theirs(), target=0.95)

    xs = rng.standard_normal(records // 16)
    echoed = np.convolve(xs, rng.standard_normal(20))[: len(xs)]
    yield row("LMS filter, 32 taps", programs.adapted, peers.lms, (xs, echoed, 32, 0.01), float)
    times = rng.exponential(10, records).astype(np.int64).cumsum()
    yield row("sessions", programs.session_sizes, peers.sessions, (times, 30), np.int32)
    yield row("histogram", programs.counted, peers.histogram, (rng.random(records), 256))


def totals(rng: np.random.Generator, records: int, distinct: int) -> Iterator[Measurement]:
    """polars may give its groups in any order, which is its quickest."""
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    import numba
    import polars

    sparse, xs = rng.integers(0, 1 << 62, distinct), rng.random(records)
    keys = sparse[rng.permutation(records) % distinct]
    frame, loop = polars.DataFrame({"key": keys, "x": xs}), njit(peers.totals)
    others: dict[str, Run] = {
        "Numba": lambda: loop(keys, xs, numba.typed.Dict.empty(numba.int64, numba.float64)),
        "polars": lambda: frame.group_by("key").agg(polars.col("x").sum()),
    }
    run, name = _on_one_thread(programs.totals, keys, xs), f"totals of {distinct:,} keys"
    best = _raced(name, lambda: run()["f1"], others, others["Numba"]())
    yield versus(f"state: {name}", best, "ours", "Numba", target=1.5, note="typed dict")
    threads = polars.thread_pool_size()
    note = f"{threads} thread{'s' * (threads > 1)}"
    yield versus(f"state: {name}, polars", best, "ours", "polars", note=note)


def heavy_step(rng: np.random.Generator, records: int) -> Iterator[Measurement]:
    arguments = rng.integers(0, 1000, records), rng.standard_normal(records)
    alone = _on_one_thread(programs.pendulums, *arguments)
    answer = [alone() for _ in range(_WARM_UPS)][-1]
    ours = partial(sl.compile(programs.pendulums, nodes=2), *arguments)
    yield _row("heavy step by key, two nodes", ours, "one node", alone, answer, target=1.6)
