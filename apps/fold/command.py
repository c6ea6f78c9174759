"""`streamlang run fold`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import click

import streamlang as sl
from streamlang.app import App, InputFile, Job, Measurement

from .cells import NARROW, WIDE
from .engine import why_too_long
from .example import write_example
from .folder import DANGLES, Fold, Folder
from .program import METHODS, fold_program
from .reading import Entry, read_batches, sequences_of
from .writing import FORMATS, Results, write


def _option(names: str, help: str, **settings: Any) -> click.Option:
    return click.Option(names.split(), help=help, show_default=True, **settings)


_OPTIONS = [
    _option(
        "-d --dangles",
        "2 counts the bases beside every stem, and 0 none.",
        type=click.Choice(DANGLES),
        default=2,
    ),
    _option("--no-lp", "No lonely pairs: every stem has two pairs or more.", is_flag=True),
    _option("-T --temperature", "In degrees Celsius.", type=float, default=37.0),
    _option(
        "-P --params", "Energies in ViennaRNA's format.  [default: Turner 2004]", metavar="FILE"
    ),
    _option(
        "--method",
        "How the matrices are filled. All give the same.",
        type=click.Choice(METHODS),
        default="fast",
    ),
    _option("--eval", "Give the energy of the structure that follows each sequence.", is_flag=True),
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
    number, done, warned = 1, 0.0, False
    for entries in read_batches(file):
        sequences, read = sequences_of(entries), file.fraction_read
        warned = warned or _warn_unless_rna(file, entries)

        def report(part: float, done: float = done, read: float | None = read) -> None:
            job.progress(read and done + part * (read - done))

        if job.options["eval"]:
            folds = [_evaluated(folder, file, entry) for entry in entries]
        elif problem := why_too_long(len(longest := max(sequences, key=len))):
            raise file.error(problem, entries[sequences.index(longest)].line)
        else:
            folds = folder.fold(sequences, report)
        yield Results(number, [entry.header for entry in entries], sequences, folds)
        number, done = number + len(entries), read or 0


def _warn_unless_rna(file: InputFile, entries: list[Entry]) -> bool:
    """Any letter can be folded, so a protein or a line of prose would otherwise pass unnoticed."""
    for entry in entries:
        if 2 * len(entry.letters.translate(None, b"ACGTUNacgtun-.")) > len(entry.letters):
            warning = file.error("this does not look like RNA; only A, C, G and U pair", entry.line)
            click.echo(f"streamlang: {warning}", err=True)
            return True
    return False


def _evaluated(folder: Folder, file: InputFile, entry: Entry) -> Fold:
    if entry.letters and not entry.structure:
        raise file.error("--eval needs a line of dots and brackets after this sequence", entry.line)
    try:
        return Fold(entry.structure, folder.evaluate(bytes(entry.letters), entry.structure))
    except sl.InputError as error:
        raise file.error(str(error), entry.structure_line) from None


def _bench(inputs: Sequence[str]) -> Iterable[Measurement]:
    from .bench import bench

    return bench(inputs)


APP = App(
    summary="Folds RNA into its structure of least free energy, as RNAfold does.",
    inputs=["SEQUENCES"],
    options=_OPTIONS,
    formats=FORMATS,
    run=_run,
    example=write_example,
    programs=lambda options: [fold_program(x, options["method"]) for x in (NARROW, WIDE)],
    bench=_bench,
)
