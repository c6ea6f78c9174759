"""Dask's workers against native threads, and what a batch costs the process that deals them."""

import importlib.util
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import streamlang as sl

from ..report.timing import Measurement, race, versus
from .edit_distance import distances
from .graphs import two_stages

JOB_SECONDS = 24.0  # on two native threads
BATCHES = 200
_REFERENCE_LENGTH, _TRIAL_READS = 4000, 20_000


def _reads(count: int) -> sl.Ragged:
    rng = np.random.default_rng(5)
    lengths = rng.integers(100, 300, count)
    return sl.Ragged(rng.integers(0, 4, lengths.sum(), np.uint8), lengths)


def _long_job() -> Measurement:
    reference = np.random.default_rng(6).integers(0, 4, _REFERENCE_LENGTH, np.uint8)
    native, dask = (sl.compile(distances, name, 2, "dynamic") for name in ("native", "dask"))
    trial = _reads(_TRIAL_READS)
    dask(trial, reference)  # starts the cluster, and compiles
    pace = race({"trial": partial(native, trial, reference)}, 3)["trial"] / _TRIAL_READS
    reads, results = _reads(int(JOB_SECONDS / pace)), dict[str, Any]()

    def run(name: str, executable: sl.Executable) -> None:
        results[name] = executable.run(reads, reference)

    peer = "2 native threads"
    best = race({peer: partial(run, "native", native), "dask": partial(run, "dask", dask)}, 1)
    if not np.array_equal(results["dask"].outputs, results["native"].outputs):
        raise sl.Error("the workers' distances differ from the native ones")
    report = results["dask"].report
    note = f"{len(report['timeline'])} batches, {report['bytes_moved'] / 1e6:.0f} MB moved"
    return versus("dask: edit distances on 2 workers", best, "dask", peer, target=0.85, note=note)


def _one_batch() -> Iterator[Measurement]:
    """The local scheduler is a thread of this process, so its time is counted with the client's."""
    executable, chunk = sl.compile(two_stages, "dask", 1), np.arange(8, dtype=np.uint32)
    executable(chunk)
    started, processor = time.perf_counter(), time.process_time()
    count = sum(1 for _ in executable.stream([chunk] * BATCHES))
    seconds, spent = time.perf_counter() - started, time.process_time() - processor
    yield Measurement(name="dask: round trip of a batch", seconds=seconds / count)
    yield Measurement(
        name="dask: scheduler and client, for a batch",
        seconds=spent / count,
        note=f"processor time; batches of 1 s would keep about {count / spent:.0f} workers busy",
    )


def bench() -> Iterator[Measurement]:
    if not importlib.util.find_spec("distributed"):
        raise ModuleNotFoundError(name="distributed")
    yield from _one_batch()
    yield _long_job()
