"""Signal chains against SciPy, on one thread: the whole input at once, and a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import streamlang as sl

from ...report.timing import Measurement, race, versus
from ..suite.cases import Buffer
from . import peers, programs

CHUNK = 4096  # samples of each channel
_BLOCK = 32_768  # a peer may cut a whole input this small, to keep its temporaries in the cache

Run = Callable[[], Iterable[Buffer]]


class Case(NamedTuple):
    program: Any
    peer: Callable[[bool], list[peers.Stage]]
    samples: Buffer


def cases(length: int) -> Iterator[Case]:
    """The beamformer has an eighth of that length in each of its channels."""
    rng = np.random.default_rng(0)
    noise = rng.standard_normal(length, np.float32)
    yield Case(programs.fm_radio, peers.fm_radio, noise)
    yield Case(programs.filter_bank, peers.filter_bank, noise)
    snapshots = programs.complex_noise(rng, length // 8, programs.CHANNELS)
    yield Case(programs.beamformer, peers.beamformer, snapshots)


def chunks_of(samples: Buffer, size: int) -> list[Buffer]:
    return [samples[start : start + size] for start in range(0, len(samples), size)]


def agree(ours: Buffer, theirs: Buffer) -> bool:
    """To single precision. A polyphase peer gives whole frames, so it may be a sample short."""
    if len(ours) - len(theirs) not in (0, 1):
        return False
    return bool(np.abs(ours[: len(theirs)] - theirs).max() <= 1e-5 * np.abs(theirs).max())


def bench() -> Iterator[Measurement]:
    for case in cases(1 << 20):
        yield from measure(case, "whole", [case.samples])
        yield from measure(case, "chunks", chunks_of(case.samples, CHUNK))


def measure(case: Case, title: str, chunks: Sequence[Buffer]) -> Iterator[Measurement]:
    """A row against the quickest peer, and one against the quickest that merges no filters."""
    name, exe = f"signals: {case.program.name}, {title}", sl.compile(case.program, nodes=1)
    records = [programs.as_records(chunk) for chunk in chunks]

    def ours() -> Iterable[Buffer]:
        return exe.stream(records) if len(records) > 1 else [exe(records[0])]

    unmerged = dict(_peers(case, False, chunks))
    everyone = unmerged | dict(_peers(case, True, chunks))
    answer = np.concatenate([*ours()])
    if not all(agree(answer, np.concatenate([*run()])) for run in everyone.values()):
        raise sl.Error(f"the answer differs from SciPy's in {case.program.name}")
    best = race({key: partial(_drain, run) for key, run in {"ours": ours, **everyone}.items()})
    for row, rivals in (name, everyone), (f"{name}, unmerged", unmerged):
        winner = min(rivals, key=best.__getitem__)
        yield versus(row, best | {"SciPy": best[winner]}, "ours", "SciPy", note=winner)


def _peers(case: Case, merged: bool, chunks: Sequence[Buffer]) -> Iterator[tuple[str, Run]]:
    """Each under a name that says how it works."""

    def named(stages: Sequence[peers.Stage]) -> str:
        return "merged: " * merged + ", ".join(way for x in stages for way in x.ways if way)

    stages = peers.quickest(case.peer(merged), chunks[0])
    yield named(stages), partial(peers.stream, stages, chunks)
    if len(chunks) == 1:
        blocks = chunks_of(chunks[0], _BLOCK)
        small = peers.quickest(case.peer(merged), blocks[0])
        yield f"{named(small)}; in blocks", lambda: [np.concatenate([*peers.stream(small, blocks)])]


def _drain(run: Run) -> None:
    for _ in run():
        pass
