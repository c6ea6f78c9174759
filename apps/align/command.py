"""`streamlang run align`."""

from collections.abc import Mapping
from typing import Any

import click
import numpy as np

import streamlang as sl
from streamlang.app import App, InputFile, Job, TableWriter

from ..formats.commands import deferred, option
from ..formats.feedback import note
from ..formats.sequences import read_sequences
from .alphabets import ALPHABETS, EitherAlphabet
from .engine import Alignment, Engine
from .example import write_example
from .matrices import NUCLEOTIDES, Matrix
from .program import METHODS, MODES, score_program, widths
from .search import Search
from .suitability import doubtful

_COORDINATES = ["query_start", "query_end", "target_start", "target_end"]


_OPTIONS = [
    option("--mode", "semi frees all four ends.", type=click.Choice(MODES), default="local"),
    option(
        "--matrix",
        "Scores in NCBI's format, or a name: BLOSUM80, PAM250, DNAFULL...  [default: BLOSUM62]",
        metavar="FILE",
    ),
    option("--match", "Score for equal letters, instead of a matrix.", type=int),
    option("--mismatch", "Score for unequal letters; 3 means -3.", type=int),
    option(
        "--alphabet",
        "For --match. In dna, letters such as N score 0.  [default: by each pair's letters]",
        type=click.Choice(list(ALPHABETS), False),
    ),
    option("--gap-open", "Cost of a gap's first letter.", type=int, default=11),
    option("--gap-extend", "Cost of each further letter.", type=int, default=1),
    option("--top", "Only each query's N best targets.", type=click.IntRange(1), metavar="N"),
    option("--coordinates", "Add where each alignment starts and ends.", is_flag=True),
    option("--cigar", "Add the coordinates and a CIGAR string.", is_flag=True),
    option("--method", "How to fill the table.", type=click.Choice(METHODS), default="direct"),
]


def _matrix(options: Mapping[str, Any], alphabet: str) -> Matrix:
    """`alphabet` is that of --match, unless --alphabet gives one."""
    match, mismatch = options["match"], options["mismatch"]
    if match is None and mismatch is None:
        if options["alphabet"]:
            raise sl.InputError("--alphabet is for --match and --mismatch; a matrix has its own")
        return Matrix.load("BLOSUM62" if options["matrix"] is None else options["matrix"])
    if match is None or mismatch is None or options["matrix"]:
        raise sl.InputError("give either --matrix, or both --match and --mismatch")
    return Matrix.simple(match, -abs(mismatch), ALPHABETS.get(options["alphabet"], alphabet))


def _run(job: Job) -> None:
    options = job.options
    ids, residues = read_sequences(InputFile(job.inputs[0]))
    letters, costs = residues.letters.tobytes(), (options["gap_open"], options["gap_extend"])
    matrix, targets = _matrix(options, ALPHABETS["protein"]), InputFile(job.inputs[1])

    def engine_for(scores: Matrix) -> Engine:
        return Engine(options["mode"], scores, *costs, job.compile, options["method"])

    engine: Engine | EitherAlphabet
    if options["match"] is None or options["alphabet"]:
        engine = engine_for(matrix)
    else:
        engine = EitherAlphabet(lambda alphabet: engine_for(_matrix(options, alphabet)))
    is_chosen = options["matrix"] is not None or options["match"] is not None
    if doubt := doubtful(matrix, is_chosen, letters, targets):
        note(doubt)
    queries = engine.encode(letters, residues.lengths)
    search = Search(engine, queries, targets, job.progress)
    extra = [*_COORDINATES, "cigar"] if options["cigar"] else _COORDINATES * options["coordinates"]
    names = np.array(ids, object)
    with TableWriter(job.output, job.format, ["query", "target", "score", *extra]) as table:
        for hits in search.best_pairs(options["top"]) if options["top"] else search.all_pairs():
            traced = engine.alignments(queries[hits.queries], hits.targets) if extra else []
            columns = ([_cell(each, name) for each in traced] for name in extra)
            table.write(names[hits.queries], hits.target_ids, hits.scores, *columns)


def _cell(alignment: Alignment, name: str) -> Any:
    return alignment.cigar or "*" if name == "cigar" else getattr(alignment, name)


def _programs(options: Mapping[str, Any]) -> list[Any]:
    from .traceback import alignments

    mode, letters = options["mode"], len(_matrix(options, NUCLEOTIDES).letters)
    scorers = [score_program(mode, bits, letters) for bits in widths(mode)[:-1]]
    if options["method"] == "rolling":
        from .rolling import rolling_program

        scorers = [rolling_program(mode, method, sl.i32) for method in ("partitioned", "rolling")]
    return [*scorers, alignments] if options["cigar"] or options["coordinates"] else scorers


APP = App(
    summary="Aligns every query with every target (Smith-Waterman and its relatives).",
    usage="queries.fa proteome.fa.gz --top 5 --cigar",
    inputs=["QUERIES", "TARGETS"],
    options=_OPTIONS,
    run=_run,
    example=write_example,
    programs=_programs,
    bench=deferred(".bench", "bench", __package__),
)
