"""Folding, with traceback, and the partition function, against ViennaRNA on one thread."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import RNA

import streamlang as sl
from streamlang.app import InputFile, Measurement, race, time_command

from .example import random_sequences, write_fasta
from .folder import Folder
from .notation import AS_RNA
from .reading import read_batches

_PEER = f"ViennaRNA {RNA.__version__}"
_PAPER_LENGTHS = (68, 120, 154, 221)
_BATCH = 1024
# How many sequences, and their range of lengths. Together they are like the ArchiveII collection.
_FAMILIES = ((510, 70, 90), (400, 115, 125), (300, 80, 320), (260, 280, 420), (40, 400, 770))
# ViennaRNA folds every nth sequence of a large set, and its time is scaled to the whole.
_PEER_SAMPLE = 64
_LONG = 1000  # bases; ViennaRNA takes seconds for one, so it is timed only once


def bench(inputs: Sequence[str]) -> Iterator[Measurement]:
    """Given a file, times only that. Otherwise the sequences are random."""
    folder = Folder(compile=partial(sl.compile, nodes=1))
    if inputs:
        batches = read_batches(InputFile(inputs[0]))
        sequences = [x.tobytes() for batch in batches for x in batch.letters.translated(AS_RNA)]
        name = f"{len(sequences)} from {Path(inputs[0]).name}"
        is_batch = len(sequences) >= _PEER_SAMPLE
        yield _in_memory(folder, name, sequences, 15 if is_batch else 4)
        if is_batch:
            yield _ensembles(folder, name, sequences)
        return
    for length in _PAPER_LENGTHS:
        yield _in_memory(
            folder, f"{_BATCH} of {length} bases", random_sequences([length] * _BATCH), 25
        )
    mixed, long = _mixture(_FAMILIES), random_sequences([2900])
    yield _in_memory(folder, f"{len(mixed)} of mixed lengths", mixed, 15)
    yield _ensembles(folder, f"{len(mixed)} of mixed lengths", mixed)
    yield _in_memory(folder, "one of 2900 bases", long, 4)
    yield _whole_command(folder, _mixture([(1500, 70, 90), (100, 280, 420)]))
    yield _two_nodes(folder, "2048 of 154 bases", random_sequences([154] * 2048))
    yield _two_nodes(folder, "one of 2900 bases", long)


def _mixture(families: Sequence[tuple[int, int, int]]) -> list[bytes]:
    rng = np.random.default_rng(7)
    lengths = np.concatenate([rng.integers(low, high, count) for count, low, high in families])
    return random_sequences(rng.permutation(lengths).tolist())


class _Task(NamedTuple):
    theirs: Callable[[str], Any]
    agrees: Callable[[Folder, dict[str, Any]], bool]  # given their answers, by sequence


def _same_folds(folder: Folder, theirs: dict[str, Any]) -> bool:
    return folder.fold([*theirs]) == [(x, round(energy, 2)) for x, energy in theirs.values()]


def _their_ensemble(sequence: str) -> tuple[float, str]:
    """The steps of `RNAfold -p`."""
    compound = RNA.fold_compound(sequence)
    compound.exp_params_rescale(compound.mfe()[1])
    return compound.pf()[1], compound.centroid()[0]


def _same_ensembles(folder: Folder, theirs: dict[str, Any]) -> bool:
    return all(
        math.isclose(x.energy, energy, abs_tol=1e-3) and x.centroid.structure == centroid
        for x, (energy, centroid) in zip(folder.ensembles([*theirs]), theirs.values(), strict=True)
    )


_FOLDS, _ENSEMBLES = _Task(RNA.fold, _same_folds), _Task(_their_ensemble, _same_ensembles)


def _against_peer(
    name: str,
    ours: Callable[[], object],
    folder: Folder,
    sequences: list[bytes],
    target: float,
    task: _Task = _FOLDS,
) -> Measurement:
    """Also checks that the answers are the same."""
    by_length, step = sorted(filter(None, sequences), key=len), len(sequences) // _PEER_SAMPLE or 1
    if not (sample := [text.decode() for text in by_length[step // 2 :: step]]):
        raise sl.InputError("there is nothing to fold")
    theirs: dict[str, Any] = {}

    def peer() -> None:
        theirs.update({text: task.theirs(text) for text in sample})

    ours()  # compiles
    best = race({"ours": ours, _PEER: peer}, rounds=3 if len(sample[-1]) < _LONG else 1)
    if not task.agrees(folder, theirs):
        raise sl.Error("the structures or their energies differ from ViennaRNA's")
    # Its time grows about as the square of the length, for all but very long sequences.
    scale = sum(len(x) ** 2 for x in sequences) / sum(len(x) ** 2 for x in sample)
    return Measurement(
        name=f"fold: {name}",
        seconds=best["ours"],
        peer=_PEER,
        peer_seconds=best[_PEER] * scale,
        target=target,
        note=f"it folded {len(sample)} of them" if step > 1 else "",
    )


def _in_memory(folder: Folder, name: str, sequences: list[bytes], target: float) -> Measurement:
    return _against_peer(name, lambda: folder.fold(sequences), folder, sequences, target)


def _ensembles(folder: Folder, name: str, sequences: list[bytes]) -> Measurement:
    ours = partial(folder.ensembles, sequences)
    return _against_peer(f"-p, {name}", ours, folder, sequences, 8, _ENSEMBLES)


def _whole_command(folder: Folder, sequences: list[bytes]) -> Measurement:
    """Ours starts, reads, folds and writes in a new process. ViennaRNA only folds."""
    with tempfile.TemporaryDirectory() as place:
        path = write_fasta(Path(place, "in.fa"), {f"s{k}": x for k, x in enumerate(sequences)})
        command = time_command("run", "fold", path, "-o", Path(place, "out"), "--nodes", 1)
        name = f"whole command, {len(sequences)} sequences"
        return _against_peer(name, command, folder, sequences, 12)


def _two_nodes(one: Folder, name: str, sequences: list[bytes]) -> Measurement:
    two = Folder(compile=partial(sl.compile, nodes=2))
    best = race({"one": lambda: one.fold(sequences), "two": lambda: two.fold(sequences)}, rounds=5)
    name = f"fold: {name}, two nodes"
    return Measurement(
        name=name, seconds=best["two"], peer="one node", peer_seconds=best["one"], target=1.8
    )
