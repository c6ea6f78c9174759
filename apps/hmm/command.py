"""`streamlang run hmm`."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

import streamlang as sl
from streamlang.app import App, InputFile, Job, TableWriter

from ..formats.commands import deferred, option
from ..formats.feedback import note, with_progress
from ..formats.sequences import sequence_batches
from .alphabets import CODES
from .engine import Engine
from .models import CUTOFFS, Models
from .pairs import screen_pairs, trace_pairs
from .program import METHODS, cascade
from .readers.loading import pack, read_models
from .search import DATABASES, Found, Search
from .significance import Thresholds
from .suitability import doubtful, unsuitable

_THRESHOLDS = ("evalue", "score", "domain_evalue", "domain_score", "cutoffs")
_ROWS_AT_ONCE = 1 << 13


def _number(names: str, help: str, least: float | None = None) -> click.Option:
    kind = float if least is None else click.FloatRange(least)
    return option(names, help, type=kind, metavar="X")


def _choice(name: str, help: str, choices: Sequence[str], **settings: Any) -> click.Option:
    kind = click.Choice(choices, case_sensitive=False)
    return option(name, help, type=kind, **settings)


_OPTIONS = [
    _number("-E --evalue", "Report pairs with at most this E-value.  [default: 10]", least=0),
    _number("-T --score", "Report pairs with at least this many bits."),
    _number("--domain-evalue", "As -E, for domains.", least=0),
    _number("--domain-score", "As -T, for domains."),
    _choice("--cutoffs", "Use each model's own thresholds.", CUTOFFS),
    option("--all", "Report every pair.", is_flag=True),
    _choice("--database", "What E-values count. auto: the larger side.", DATABASES, default="auto"),
    _number("-Z z", "Give E-values for a database of this size."),
    option("--no-null2", "Do not correct HMMER2 scores for biased composition.", is_flag=True),
    option("--domains", "Write a row for each domain.", is_flag=True),
    option("--alignments", "As --domains, with the alignments.", is_flag=True),
    option("--pack", "Write MODELS to -o in a form that opens at once.", is_flag=True),
    _choice("--method", "How to fill the table.", METHODS, default="direct"),
]


def _thresholds(options: Mapping[str, Any]) -> Thresholds:
    given = {name: options[name] for name in _THRESHOLDS if options[name] is not None}
    if options["cutoffs"] and (options["all"] or len(given) > 1):
        raise sl.InputError("--cutoffs sets every threshold, so give no other beside it")
    if options["all"] and given.keys() & {"evalue", "score"}:
        raise sl.InputError("--all reports every pair, so give no -E or -T beside it")
    return Thresholds(**given | {"evalue": math.inf} if options["all"] else given)


def _run(job: Job) -> None:
    options, thresholds = job.options, _thresholds(job.options)
    if len(job.inputs) != (1 if options["pack"] else 2):
        raise sl.InputError("hmm takes MODELS and SEQUENCES, or with --pack only MODELS")
    if options["pack"]:
        return pack(job.inputs[0], job.output, job.progress)
    file = InputFile(job.inputs[1])
    file.head()  # a mistyped name is better found before a large library is read
    models = read_models(job.inputs[0], job.progress)
    engine = Engine(models, not options["no_null2"], job.compile, options["method"])
    alignments = options["alignments"]
    domains = options["domains"] or alignments
    search = Search(
        engine,
        thresholds,
        options["database"],
        options["z"],
        domains=domains,
        alignments=alignments,
    )
    ids = _search_file(search, file, job)
    if models.facts["is_hmmer3"].any():
        harsh = ", and for which the models' cutoffs were set" if options["cutoffs"] else ""
        higher = f"hmmsearch prints Forward scores, which are higher{harsh}"
        note(f"these are Viterbi scores; {higher}. For those, use `streamlang run hmmsearch`")
    if options["database"] == "auto" and not options["z"] and min(len(models), search.counted) > 1:
        side = "models" if search.scans else "sequences"
        note(f"E-values count the {search.z:,} {side}, as the larger side; see --database and -Z")
    hits = search.hits()
    _write(job, hits.domains if domains else hits.pairs, models, ids)


def _search_file(search: Search, file: InputFile, job: Job) -> dict[int, str]:
    """Gives the ids of the sequences that may be hits, by number."""

    def calls() -> Iterator[tuple[Callable[[], Found], int, list[str]]]:
        residues, warned = search.engine.residues_at_once, False
        batches = sequence_batches(file, CODES, residues, each=job.map)
        for (ids, sequences), progress in with_progress(batches, file, job.progress):
            if problem := unsuitable(search.models, sequences, ids):
                raise file.error(problem)
            if not warned and (doubt := doubtful(search.models.are_proteins, sequences)):
                note(file.error(doubt))
                warned = True
            first = search.seen
            yield from ((call, first, ids) for call in search.calls(sequences, progress))

    kept: dict[int, str] = {}
    for found, first, ids in job.map(lambda x: (x[0](), x[1], x[2]), calls()):
        search.keep(found)
        kept |= {k: ids[k - first] for k in found.pairs["sequence"].tolist()}
    return kept


def _write(job: Job, rows: NDArray[Any], models: Models, ids: Mapping[int, str]) -> None:
    """Numbers are rounded as HMMER prints them, but stay numbers in JSON and CSV."""
    names, is_hmmer3 = rows.dtype.names or (), models.facts["is_hmmer3"].tolist()
    with TableWriter(job.output, job.format, [*names, "accession"], aligned=["aligned"]) as table:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE]
            columns = {name: part[name].tolist() for name in names}
            numbers, evalues = columns["model"], [f"{x:.2g}" for x in columns["evalue"]]
            scores = zip(columns["score"], numbers, strict=True)
            columns["score"] = [round(x, 3 if is_hmmer3[k] else 1) for x, k in scores]
            columns["evalue"] = evalues if job.format == "tsv" else np.array(evalues, float)
            columns["sequence"] = [ids[k] for k in columns["sequence"]]
            columns["model"] = [models.names[k] for k in numbers]
            table.write(*columns.values(), [models.accessions[k] or "-" for k in numbers])


def _programs(options: Mapping[str, Any]) -> list[Any]:
    screened, method = not options["all"], options["method"]
    programs = [cascade(models_stream, screened, method) for models_stream in (False, True)]
    return [*programs, screen_pairs, trace_pairs] if method == "direct" else programs


APP = App(
    summary="Searches sequences with profile HMMs (HMMER2 and HMMER3 files).",
    usage="Pfam-A.hmm.gz proteins.fa -E 1e-5 --domains",
    inputs=["MODELS", "[SEQUENCES]"],
    options=_OPTIONS,
    run=_run,
    example=deferred(".example", "write_example", __package__),
    programs=_programs,
    bench=deferred(".bench", "bench", __package__),
)
