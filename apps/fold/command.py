"""`streamlang run fold`."""

from collections.abc import Iterator

import click

import streamlang as sl
from streamlang.app import App, InputFile, Job

from ..formats.commands import deferred, option
from ..formats.feedback import FirstOfKind, with_progress
from .engine import why_too_long
from .example import write_example
from .folder import DANGLES, Fold, Folder
from .kernels.cells import NARROW, WIDE
from .program import METHODS, fold_program
from .reading import USUAL_BASES, Entry, read_batches, sequences_of
from .writing import FORMATS, Results, write

_OPTIONS = [
    option(
        "-d --dangles",
        "2 counts the bases beside every stem, and 0 none.",
        type=click.Choice(DANGLES),
        default=2,
    ),
    option("--no-lp", "No lonely pairs: every stem has two pairs or more.", is_flag=True),
    option("-T --temperature", "In degrees Celsius.", type=float, default=37.0),
    option(
        "-P --params", "Energies in ViennaRNA's format.  [default: Turner 2004]", metavar="FILE"
    ),
    option(
        "--method",
        "How the matrices are filled. All give the same.",
        type=click.Choice(METHODS),
        default="fast",
    ),
    option("--eval", "Give the energy of the structure that follows each sequence.", is_flag=True),
]


def _run(job: Job) -> None:
    options = job.options
    folder = Folder(
        dangles=options["dangles"],
        lonely_pairs=not options["no_lp"],
        temperature=options["temperature"],
        parameters=options["params"],
        method=options["method"],
        compile=job.compile,
    )
    write(_results(job, folder, InputFile(job.inputs[0])), job.format, job.output)


def _results(job: Job, folder: Folder, file: InputFile) -> Iterator[Results]:
    number, warn = 1, FirstOfKind(file)
    for entries, progress in with_progress(read_batches(file), file, job.progress):
        sequences = sequences_of(entries)
        if job.options["eval"]:
            folds = [_evaluated(folder, file, entry) for entry in entries]
        elif problem := why_too_long(len(longest := max(sequences, key=len))):
            raise file.error(problem, entries[sequences.index(longest)].line)
        else:
            folds = folder.fold(sequences, progress)
        _warn_of_doubts(warn, entries, job.options["eval"])
        yield Results(number, [entry.header for entry in entries], sequences, folds)
        number += len(entries)


def _warn_of_doubts(warn: FirstOfKind, entries: list[Entry], evaluates: bool) -> None:
    for entry in entries:
        # Any letter can be folded, so a protein or a line of prose would otherwise pass unnoticed.
        if 2 * len(entry.letters.translate(None, USUAL_BASES)) > len(entry.letters):
            warn("this does not look like RNA; only A, C, G and U pair", entry.line)
        if evaluates and entry.surplus_line:
            warn("only a sequence's first structure is evaluated", entry.surplus_line)
        elif not evaluates and entry.structure_line and not entry.has_energy:
            warn("a constraint or structure has no effect on the folding", entry.structure_line)


def _evaluated(folder: Folder, file: InputFile, entry: Entry) -> Fold:
    if entry.letters and not entry.structure:
        raise file.error("--eval needs a line of dots and brackets after this sequence", entry.line)
    try:
        return Fold(entry.structure, folder.evaluate(bytes(entry.letters), entry.structure))
    except sl.InputError as error:
        raise file.error(str(error), entry.structure_line) from None


APP = App(
    summary="Folds RNA into its structure of least free energy, as RNAfold does.",
    usage="rna.fa --no-lp --format tsv -o folded.tsv",
    inputs=["SEQUENCES"],
    options=_OPTIONS,
    formats=FORMATS,
    run=_run,
    example=write_example,
    programs=lambda options: [fold_program(x, options["method"]) for x in (NARROW, WIDE)],
    bench=deferred(".bench", "bench", __package__),
)
