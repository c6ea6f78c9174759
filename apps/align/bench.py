"""Local alignment against pyopal and parasail, each at its best, on one thread."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import parasail
import pyopal

import streamlang as sl
from streamlang.app import InputFile, Measurement, race, time_command

from ..formats.sequences import read_sequences
from .aligner import Aligner
from .example import write_example
from .matrices import Matrix, codes_of

_LONG_RUN_CELLS = 50e9


def bench(inputs: Sequence[str]) -> Iterator[Measurement]:
    """Uses the query of median length. Without inputs, uses a made-up proteome and chromosome."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = inputs or write_example(folder, queries=(545,), targets=4400)
        queries, (ids, residues) = (read_sequences(InputFile(path)) for path in paths)
        query = sorted(map(bytes, queries.residues), key=len)[len(queries.ids) // 2]
        targets = list(map(bytes, residues))
        cells = len(query) * sum(map(len, targets))
        if not cells:
            raise sl.InputError("there is nothing to align")
        if len(targets) == 1 and not (query + targets[0]).upper().strip(b"ACGTN"):
            yield from _one_long_target(query.upper(), targets[0].upper())
            return
        yield _in_memory(query, targets, cells)
        yield _whole_command(query, ids, targets, cells, folder)
        yield _from_the_cache()
    if not inputs:
        bases = np.random.default_rng(0).choice(list(b"ACGT"), 330_075).astype(np.uint8).tobytes()
        yield from _one_long_target(bases[:75], bases[75:])


def _peers(query: bytes, targets: list[bytes]) -> dict[str, Callable[[], Any]]:
    """pyopal gets its database built and sorted beforehand, and parasail its query profile."""
    matrix = Matrix.load("BLOSUM62")
    spelled = bytes(ord(matrix.letters[code]) for code in codes_of(matrix))
    text, *texts = (sequence.translate(spelled).decode() for sequence in (query, *targets))
    opal = pyopal.Aligner("BLOSUM62", gap_open=11, gap_extend=1)
    # It refuses *, so it gets X: it is only timed, and parasail checks the scores.
    by_length = sorted((each.replace("*", "X") for each in texts), key=len)
    database, probe = pyopal.Database(by_length, opal.alphabet), text.replace("*", "X")
    profile = parasail.profile_create_sat(text, parasail.blosum62)
    return {
        "pyopal": lambda: opal.align(probe, database, mode="score", algorithm="sw"),
        "parasail": lambda: [
            parasail.sw_striped_profile_sat(profile, x, 11, 1).score for x in texts
        ],
    }


def _against(name: str, best: dict[str, float], cells: float, target: float) -> Measurement:
    ours = best.pop("ours")
    peer = min(best, key=best.__getitem__)
    rates = ", ".join(
        f"{who} {cells / time / 1e9:.1f}" for who, time in {"ours": ours, **best}.items()
    )
    note = f"billion cells a second: {rates}"
    return Measurement(
        name=name, seconds=ours, peer=peer, peer_seconds=best[peer], target=target, note=note
    )


def _in_memory(query: bytes, targets: list[bytes], cells: int) -> Measurement:
    aligner, peers = Aligner(compile=partial(sl.compile, nodes=1)), _peers(query, targets)
    if not np.array_equal(aligner.scores([query], targets)[0], peers["parasail"]()):
        raise sl.Error("the scores differ from parasail's")
    best = race({"ours": lambda: aligner.scores([query], targets), **peers}, rounds=15)
    return _against(f"align: {len(query)} residues against {len(targets)}", best, cells, 2)


def _whole_command(
    query: bytes, ids: list[str], targets: list[bytes], cells: int, folder: Path
) -> Measurement:
    """Ours reads, aligns and writes in a new process. The peers only align."""
    copies = min(max(1, round(_LONG_RUN_CELLS / cells)), 1000)
    (folder / "one.fa").write_bytes(b">query\n" + query + b"\n")
    records = (
        b"\n".join(
            [b">" + name.encode(), *(text[k : k + 60] for k in range(0, len(text), 60)), b""]
        )
        for name, text in zip(ids, targets, strict=True)
    )
    (folder / "many.fa").write_bytes(b"".join(records) * copies)
    ours = time_command(
        "run", "align", folder / "one.fa", folder / "many.fa", "-o", folder / "out", "--nodes", 1
    )
    best = race({"ours": ours, **_peers(query, targets * copies)}, rounds=3)
    name = f"align: whole command, {cells * copies / 1e9:.0f} billion cells"
    return _against(name, best, cells * copies, 1.5)


def _one_long_target(query: bytes, target: bytes) -> Iterator[Measurement]:
    """Against the fastest of parasail's routines that give the right score."""
    matrix, text, costs = parasail.matrix_create("ACGT", 2, -3), target.decode(), (5, 2)
    expected = parasail.sw_striped_32(query.decode(), text, *costs, matrix).score
    peers = {}
    for layout, width in product(("striped", "scan"), ("8", "16")):
        profile = getattr(parasail, f"profile_create_{width}")(query.decode(), matrix)
        routine = partial(getattr(parasail, f"sw_{layout}_profile_{width}"), profile, text, *costs)
        if routine().score == expected:
            peers[f"parasail {layout} {width}"] = routine
    for nodes in (1, 2):
        compile = partial(sl.compile, nodes=nodes)
        aligner = Aligner("local", Matrix.simple(2, -3), *costs, compile=compile)
        ours = partial(aligner.scores, [query], [target])
        if ours().item() != expected:
            raise sl.Error("the score differs from parasail's")
        name = (
            f"align: {len(query)} against {len(target):,} bases, {nodes} thread{'s' * (nodes > 1)}"
        )
        yield _against(name, race({"ours": ours, **peers}, 15), len(query) * len(target), 1.5)


def _from_the_cache() -> Measurement:
    seconds = race({"ours": time_command("run", "align")})["ours"]
    return Measurement(name="align: the example, whole process", seconds=seconds, target=0.5)
