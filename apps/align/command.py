"""`streamlang run align`."""

import string
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click
import numpy as np

import streamlang as sl
from streamlang.app import App, InputFile, Job, Measurement, TableWriter

from ..formats.sequences import Sequences, read_sequences
from .aligner import Aligner
from .example import write_example
from .matrices import NUCLEOTIDES, Matrix
from .program import MODES, alignments, score_program, widths
from .search import Hits, all_pairs, best_pairs

_COORDINATES = ["query_start", "query_end", "target_start", "target_end"]
_RESIDUES_PER_TRACE = 1 << 24


def _option(name: str, help: str, **settings: Any) -> click.Option:
    return click.Option([name], help=help, show_default=True, **settings)


_OPTIONS = [
    _option("--mode", "semi frees all four ends.", type=click.Choice(MODES), default="local"),
    _option("--matrix", "A BLOSUM or PAM name, DNAFULL, or a file.  [default: BLOSUM62]"),
    _option("--match", "Score for equal letters, instead of a matrix.", type=int),
    _option("--mismatch", "Score for unequal letters; 3 means -3.", type=int),
    _option("--gap-open", "Cost of a gap's first letter.", type=int, default=11),
    _option("--gap-extend", "Cost of each further letter.", type=int, default=1),
    _option("--top", "Only each query's N best targets.", type=click.IntRange(1), metavar="N"),
    _option("--coordinates", "Add where each alignment starts and ends.", is_flag=True),
    _option("--cigar", "Add the coordinates and a CIGAR string.", is_flag=True),
    _option("--method", "How to fill the table.", type=click.Choice(["direct"]), default="direct"),
]


def _are_nucleotides(sequences: Sequences) -> bool:
    letters = b"".join(sequences.residues[:1000])
    return len(letters.upper().translate(None, b"ACGTUN-")) <= len(letters) // 10


def _matrix(options: Mapping[str, Any], queries: Sequences) -> Matrix:
    match, mismatch = options["match"], options["mismatch"]
    if match is None and mismatch is None:
        if not options["matrix"] and _are_nucleotides(queries) and any(queries.residues):
            advice = "give --match and --mismatch, or --matrix DNAFULL"
            click.echo(f"streamlang: using BLOSUM62 on what looks like DNA; {advice}", err=True)
        return Matrix.load(options["matrix"] or "BLOSUM62")
    if match is None or mismatch is None or options["matrix"]:
        raise sl.InputError("give either --matrix, or both --match and --mismatch")
    letters = NUCLEOTIDES if _are_nucleotides(queries) else string.ascii_uppercase
    return Matrix.simple(match, -abs(mismatch), letters)


def _run(job: Job) -> None:
    options = job.options
    queries, targets = read_sequences(InputFile(job.inputs[0])), InputFile(job.inputs[1])
    costs = options["gap_open"], options["gap_extend"]
    aligner = Aligner(options["mode"], _matrix(options, queries), *costs, compile=job.compile)
    if options["top"]:
        found = best_pairs(aligner, queries, targets, job.progress, options["top"])
    else:
        found = all_pairs(aligner, queries, targets, job.progress)
    extra = [*_COORDINATES, "cigar"] if options["cigar"] else _COORDINATES * options["coordinates"]
    ids = np.array(queries.ids, object)
    with TableWriter(job.output, job.format, ["query", "target", "score", *extra]) as table:
        for hits in found:
            for part in _traceable_parts(hits, queries) if extra else [hits]:
                traced = _trace(aligner, queries, part, extra)
                table.write(ids[part.queries], part.target_ids, part.scores, *traced)


def _traceable_parts(hits: Hits, queries: Sequences) -> Iterable[Hits]:
    """Tracing copies both sequences of each pair, so it takes a bounded amount at a time."""
    sizes = np.array(list(map(len, queries.residues)))[hits.queries] + 256
    sizes += np.fromiter(map(len, hits.target_residues), int, len(sizes))
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _RESIDUES_PER_TRACE)) + 1
    return map(Hits._make, zip(*(np.split(column, cuts) for column in hits), strict=True))


def _trace(aligner: Aligner, queries: Sequences, hits: Hits, names: list[str]) -> list[list[Any]]:
    if not names:
        return []
    rows = [queries.residues[number] for number in hits.queries]
    traced = aligner.alignments(rows, hits.target_residues.tolist())
    return [
        [getattr(each, name) if name != "cigar" else each.cigar or "*" for each in traced]
        for name in names
    ]


def _programs(options: Mapping[str, Any]) -> list[Any]:
    scorers = [score_program(options["mode"], bits) for bits in widths(options["mode"])[:-1]]
    return [*scorers, alignments] if options["cigar"] or options["coordinates"] else scorers


def _bench(inputs: Sequence[str]) -> Iterable[Measurement]:
    from .bench import bench

    return bench(inputs)


APP = App(
    summary="Aligns every query with every target (Smith-Waterman and its relatives).",
    inputs=["QUERIES", "TARGETS"],
    options=_OPTIONS,
    run=_run,
    example=write_example,
    programs=_programs,
    bench=_bench,
)
