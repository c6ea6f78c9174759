"""Folding, with traceback, against ViennaRNA on one thread."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import RNA

import streamlang as sl
from streamlang.app import InputFile, Measurement, race, time_command

from .example import random_sequences, write_fasta
from .folder import Folder
from .reading import read_entries

_PEER = f"ViennaRNA {RNA.__version__}"
_PAPER_LENGTHS = (68, 120, 154, 221)
_BATCH = 1024
# How many sequences, and their range of lengths. Together they are like the ArchiveII collection.
_FAMILIES = ((510, 70, 90), (400, 115, 125), (300, 80, 320), (260, 280, 420), (40, 400, 770))
# ViennaRNA folds every nth sequence of a large set, and its time is scaled to the whole.
_PEER_SAMPLE = 100


def bench(inputs: Sequence[str]) -> Iterator[Measurement]:
    """Given a file, times only that. Otherwise the sequences are random."""
    folder = Folder(compile=partial(sl.compile, nodes=1))
    if inputs:
        sequences = [entry.sequence for entry in read_entries(InputFile(inputs[0]))]
        target = 15 if len(sequences) >= _PEER_SAMPLE else 4
        yield _in_memory(folder, f"{len(sequences)} from {Path(inputs[0]).name}", sequences, target)
        return
    for length in _PAPER_LENGTHS:
        yield _in_memory(
            folder, f"{_BATCH} of {length} bases", random_sequences([length] * _BATCH), 25
        )
    mixed, long = _mixture(_FAMILIES), random_sequences([2900])
    yield _in_memory(folder, f"{len(mixed)} of mixed lengths", mixed, 15)
    yield _in_memory(folder, "one of 2900 bases", long, 4)
    yield _whole_command(_mixture([(1500, 70, 90), (100, 280, 420)]))
    yield _two_nodes(folder, "4096 of 154 bases", random_sequences([154] * 4096))
    yield _two_nodes(folder, "one of 2900 bases", long)


def _mixture(families: Sequence[tuple[int, int, int]]) -> list[bytes]:
    rng = np.random.default_rng(7)
    lengths = np.concatenate([rng.integers(low, high, count) for count, low, high in families])
    return random_sequences(rng.permutation(lengths).tolist())


def _peer_seconds(folder: Folder, sequences: list[bytes]) -> float:
    """Also checks that the answers are the same."""
    by_length, step = sorted(sequences, key=len), max(1, len(sequences) // _PEER_SAMPLE)
    sample = [text.decode() for text in by_length[step // 2 :: step] if text]
    if not sample:
        raise sl.InputError("there is nothing to fold")
    theirs: list[tuple[str, float]] = []
    seconds = race({_PEER: lambda: theirs.extend(map(RNA.fold, sample))}, rounds=1)[_PEER]
    if folder.fold(sample) != [(structure, round(energy, 2)) for structure, energy in theirs]:
        raise sl.Error("the structures or their energies differ from ViennaRNA's")
    # Its time grows about as the square of the length, for all but very long sequences.
    return seconds * sum(len(x) ** 2 for x in sequences) / sum(len(x) ** 2 for x in sample)


def _in_memory(folder: Folder, name: str, sequences: list[bytes], target: float) -> Measurement:
    theirs = _peer_seconds(folder, sequences)
    ours = race({"ours": lambda: folder.fold(sequences)}, rounds=3)["ours"]
    note = f"{ours / len(sequences) * 1000:.3g} ms a sequence"
    return Measurement(
        name=f"fold: {name}",
        seconds=ours,
        peer=_PEER,
        peer_seconds=theirs,
        target=target,
        note=note,
    )


def _whole_command(sequences: list[bytes]) -> Measurement:
    """Ours starts, reads, folds and writes in a new process. ViennaRNA only folds."""
    theirs = _peer_seconds(Folder(), sequences)
    with tempfile.TemporaryDirectory() as name:
        path = write_fasta(Path(name, "in.fa"), {f"s{k}": x for k, x in enumerate(sequences)})
        command = time_command("run", "fold", path, "-o", Path(name, "out"), "--nodes", 1)
        ours = race({"ours": command}, rounds=4)["ours"]
    name = f"fold: whole command, {len(sequences)} sequences"
    return Measurement(name=name, seconds=ours, peer=_PEER, peer_seconds=theirs, target=12)


def _two_nodes(one: Folder, name: str, sequences: list[bytes]) -> Measurement:
    two = Folder(compile=partial(sl.compile, nodes=2))
    best = race({"one": lambda: one.fold(sequences), "two": lambda: two.fold(sequences)}, rounds=5)
    name = f"fold: {name}, two nodes"
    return Measurement(
        name=name, seconds=best["two"], peer="one node", peer_seconds=best["one"], target=1.8
    )
