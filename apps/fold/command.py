"""`streamlang run fold`."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import accumulate, islice, pairwise
from typing import Any

import click
import numpy as np

import streamlang as sl
from streamlang.app import App, InputFile, Job

from ..formats.commands import deferred, option
from ..formats.feedback import FirstOfKind, Progress, with_progress
from ..formats.letters import Joined
from .answers import Answers
from .batches import Batch, checked_batches
from .example import write_example
from .folder import DANGLES, THRESHOLD, Folder
from .kernels.cells import NARROW, WIDE
from .program import METHODS, constrained_program, ensemble_program, fold_program
from .writing import FORMATS, Results, write

_OPTIONS = [
    option(
        "-p --partfunc",
        "Also give the ensemble: its free energy, how bases pair in it, and its centroid.",
        is_flag=True,
    ),
    option(
        "--bppmThreshold threshold",
        "--format pairs lists the pairs that are likelier than this.",
        type=float,
        default=THRESHOLD,
    ),
    option("-C --constraint", "Obey the constraint that follows each sequence.", is_flag=True),
    option(
        "--enforceConstraint enforce",
        "With -C, the bases marked ( ) or | have to pair.",
        is_flag=True,
    ),
    option(
        "--canonicalBPonly canonical_only",
        "With -C, drop pairs other than GC, AU and GU from a constraint.",
        is_flag=True,
    ),
    option(
        "-d --dangles",
        "2 counts the bases beside every stem, and 0 none.",
        type=click.Choice(DANGLES),
        default=2,
    ),
    option("--no-lp --noLP", "No lonely pairs: every stem has two pairs or more.", is_flag=True),
    option("--noconv", "Do not turn T into U.", is_flag=True),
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

_Group = list[tuple[Batch, Progress]]


def _run(job: Job) -> None:
    options = {**job.options, "lists_pairs": job.format == "pairs"}
    options["partfunc"] |= options["lists_pairs"]
    _refuse_clashes(options)
    folder = Folder(
        dangles=options["dangles"],
        lonely_pairs=not options["no_lp"],
        temperature=options["temperature"],
        parameters=options["params"],
        method=options["method"],
        convert=not options["noconv"],
        enforce_constraints=options["enforce"],
        canonical_only=options["canonical_only"],
        compile=job.compile,
    )
    results = _results(job, options, folder, InputFile(job.inputs[0]))
    write(results, job.format, options["partfunc"], job.output)


def _refuse_clashes(options: Mapping[str, Any]) -> None:
    if options["eval"] and (options["partfunc"] or options["constraint"]):
        raise sl.InputError("--eval folds nothing, so it cannot go with -p, -C or --format pairs")
    if (options["enforce"] or options["canonical_only"]) and not options["constraint"]:
        raise sl.InputError("--enforceConstraint and --canonicalBPonly need -C")
    if not 0 <= options["threshold"] <= 1:
        raise sl.InputError(f"--bppmThreshold must lie between 0 and 1, not {options['threshold']}")


def _results(
    job: Job, options: Mapping[str, Any], folder: Folder, file: InputFile
) -> Iterator[Results]:
    batches = with_progress(checked_batches(file, options, folder), file, job.progress)
    answered: Iterator[tuple[Batch, Answers | None]]
    if options["eval"]:
        answered = ((batch, None) for batch, _ in batches)
    else:
        # No pair is likelier than 2, so the formats that do not show them have none listed.
        listed = options["threshold"] if options["lists_pairs"] else 2.0
        work = partial(
            _solve, folder, options["constraint"], listed if options["partfunc"] else None
        )
        groups = iter(lambda: list(islice(batches, folder.engine.breadth)), [])
        answered = (each for group in job.map(work, groups) for each in group)

    number, warn = 1, FirstOfKind(file)
    for batch, answers in answered:
        entries = batch.entries
        if answers is None:
            columns = Joined.of([x.structure for x in entries]), np.array(batch.evaluated)
        elif problem := answers.first_problem():
            entry = entries[problem[0]]
            raise file.error(
                problem[1], (options["constraint"] and entry.structure_line) or entry.line
            )
        else:
            columns = answers.columns()
        for doubt, line in batch.doubts.items():
            warn(doubt, line)
        if batch.error:
            raise batch.error
        ensembles = answers.as_ensembles() if answers and options["partfunc"] else []
        yield Results(number, entries.headers, batch.sequences, *columns, ensembles)
        number += len(entries)


def _solve(
    folder: Folder, constrained: bool, threshold: float | None, group: _Group
) -> Iterator[tuple[Batch, Answers]]:
    """Folds several batches as one."""
    batches = [batch for batch, _ in group]
    sequences = Joined.all([batch.sequences for batch in batches])
    marks = Joined.of([x.structure for y in batches for x in y.entries]) if constrained else None

    def progress(fraction: float) -> None:
        place = min(int(fraction * len(group)), len(group) - 1)
        group[place][1](fraction * len(group) - place)

    answers = folder.engine.solve(sequences, marks, threshold, progress)
    bounds = pairwise(accumulate((len(x.entries) for x in batches), initial=0))
    return zip(batches, [answers[start:stop] for start, stop in bounds], strict=True)


def _programs(options: Mapping[str, Any]) -> list[Any]:
    folds = [
        constrained_program(cells)
        if options["constraint"]
        else fold_program(cells, options["method"])
        for cells in (NARROW, WIDE)
    ]
    return [*folds, ensemble_program()] if options["partfunc"] else folds


APP = App(
    summary="Folds RNA into its structure of least free energy, as RNAfold does.",
    usage="rna.fa --no-lp --format tsv -o folded.tsv",
    inputs=["SEQUENCES"],
    options=_OPTIONS,
    formats=FORMATS,
    run=_run,
    example=write_example,
    programs=_programs,
    bench=deferred(".bench", "bench", __package__),
)
