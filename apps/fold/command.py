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
from .program import fold_program
from .reading import Entry, read_entries
from .writing import FORMATS, Row, write

# A batch ends at either of these, which bounds memory whatever the file's size.
_BATCH_SEQUENCES, _BATCH_BASES = 1 << 13, 1 << 20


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
    _option("--eval", "Give the energy of the structure that follows each sequence.", is_flag=True),
]


def _run(job: Job) -> None:
    options = job.options
    folder = Folder(
        dangles=options["dangles"],
        lonely_pairs=not options["no_lp"],
        temperature=options["temperature"],
        parameters=options["params"],
        compile=job.compile,
    )
    write(_rows(job, folder, InputFile(job.inputs[0])), job.format, job.output)


def _rows(job: Job, folder: Folder, file: InputFile) -> Iterator[list[Row]]:
    count, done = 0, 0.0
    for entries in _batches(_with_warning(file, read_entries(file))):
        read = file.fraction_read

        def report(part: float, done: float = done, read: float | None = read) -> None:
            job.progress(read and done + part * (read - done))

        if job.options["eval"]:
            folds = [_evaluated(folder, file, entry) for entry in entries]
        else:
            longest = max(entries, key=lambda entry: len(entry.sequence))
            if problem := why_too_long(len(longest.sequence)):
                raise file.error(problem, longest.line)
            folds = folder.fold([entry.sequence for entry in entries], report)
        yield [
            Row(_id(entry.header, number), energy, structure, entry.sequence.decode(), entry.header)
            for number, (entry, (structure, energy)) in enumerate(
                zip(entries, folds, strict=True), count + 1
            )
        ]
        count, done = count + len(entries), read or 0


def _id(header: str | None, number: int) -> str:
    return next(iter((header or "").split(maxsplit=1)), None) or f"sequence{number}"


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch, bases = [], 0
    for entry in entries:
        batch.append(entry)
        bases += len(entry.sequence)
        if len(batch) == _BATCH_SEQUENCES or bases >= _BATCH_BASES:
            yield batch
            batch, bases = [], 0
    if batch:
        yield batch


def _with_warning(file: InputFile, entries: Iterator[Entry]) -> Iterator[Entry]:
    """Any letter can be folded, so a protein or a line of prose would otherwise pass unnoticed."""
    for entry in entries:
        yield entry
        if 2 * len(entry.sequence.translate(None, b"ACGUN-.")) > len(entry.sequence):
            warning = file.error("this does not look like RNA; only A, C, G and U pair", entry.line)
            click.echo(f"streamlang: {warning}", err=True)
            break
    yield from entries


def _evaluated(folder: Folder, file: InputFile, entry: Entry) -> Fold:
    if entry.structure is None:
        raise file.error("--eval needs a line of dots and brackets after this sequence", entry.line)
    try:
        return Fold(entry.structure, folder.evaluate(entry.sequence, entry.structure))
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
    programs=lambda options: [fold_program(NARROW), fold_program(WIDE)],
    bench=_bench,
)
