"""`streamlang run hmmsearch`."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields
from typing import Any, BinaryIO

import click

import streamlang as sl
from streamlang.app import App, InputFile, Job, open_output

from ...formats.commands import deferred, option
from ...formats.feedback import note, with_progress
from ...formats.sequences import sequence_batches
from ..alphabets import CODES
from ..models import CUTOFFS
from ..readers.loading import pack, read_profiles
from ..suitability import doubtful
from .listing import Listing
from .program import hmmsearch
from .reports import Text, main_output
from .search import LONGEST, Search, Searched
from .settings import Settings
from .tables import domain_table, hit_table

_TABLES = {"tblout": hit_table, "domtblout": domain_table}


def _number(name: str, help: str) -> click.Option:
    """click would put its name in lower case."""
    made = option(f"{'-' if len(name) == 1 else '--'}{name}", help, type=float, metavar="X")
    made.name = name
    return made


def _as_nodes(context: click.Context, _: click.Parameter, count: int | None) -> None:
    if count is not None:
        context.default_map = {**(context.default_map or {}), "nodes": str(max(count, 1))}


_OPTIONS = [
    option("--tblout", "Write a table of the hits here.", metavar="FILE"),
    option("--domtblout", "Write a table of the domains here.", metavar="FILE"),
    option("--noali", "Leave the alignments out.", is_flag=True),
    _number("E", "Report targets with at most this E-value.  [default: 10]"),
    _number("T", "Or those with at least this many bits."),
    _number("domE", "As -E, for domains.  [default: 10]"),
    _number("domT", "As -T, for domains."),
    _number("incE", "Mark targets with at most this E-value as significant.  [default: 0.01]"),
    _number("incT", "Or those with at least this many bits."),
    _number("incdomE", "As --incE, for domains.  [default: 0.01]"),
    _number("incdomT", "As --incT, for domains."),
    *(
        option(f"--cut_{x}", f"Use each model's {x.upper()} scores for all those.", is_flag=True)
        for x in CUTOFFS
    ),
    _number("Z", "Give E-values for this many targets."),
    _number("domZ", "Give domains' conditional E-values for this many."),
    option("--max", "Turn every filter off.", is_flag=True),
    _number("F1", "The P-value that passes MSV.  [default: 0.02]"),
    _number("F2", "That which passes Viterbi.  [default: 0.001]"),
    _number("F3", "That which passes Forward.  [default: 1e-05]"),
    option("--nobias", "Turn the filter for biased composition off.", is_flag=True),
    option("--nonull2", "Do not correct scores for biased composition.", is_flag=True),
    option("--seed", "For sampling. With 0, any.", type=int, default=42, metavar="N"),
    option(
        "--cpu",
        "As --nodes, with 0 for one.",
        type=click.IntRange(0),
        metavar="N",
        expose_value=False,
        callback=_as_nodes,
    ),
    option("--pack", "Write MODELS to -o in a form that opens at once.", is_flag=True),
]


def _settings(options: Mapping[str, Any]) -> Settings:
    if len(cutoffs := [x for x in CUTOFFS if options[f"cut_{x}"]]) > 1:
        raise sl.InputError("give only one of --cut_ga, --cut_tc and --cut_nc")
    given = {x.name: options[x.name] for x in fields(Settings) if options.get(x.name) is not None}
    return Settings(**given, cutoffs=cutoffs[0] if cutoffs else None)


def _run(job: Job) -> None:
    options, settings = job.options, _settings(job.options)
    if len(job.inputs) != (1 if options["pack"] else 2):
        raise sl.InputError("hmmsearch takes MODELS and SEQUENCES, or with --pack only MODELS")
    if options["pack"]:
        return pack(job.inputs[0], job.output, job.progress, needs_profiles=True)
    paths = {name: options[name] for name in _TABLES if options.get(name)}
    places = {os.path.realpath(x) for x in paths.values()}
    if len(places) < len(paths) and all(os.path.isfile(x) or not os.path.exists(x) for x in places):
        raise sl.InputError("--tblout and --domtblout need a file each")
    file = InputFile(job.inputs[1])
    file.head()  # a mistyped name is better found before a large library is read
    with contextlib.ExitStack() as stack:
        tables = {x: stack.enter_context(open_output(y, job.inputs)) for x, y in paths.items()}
        search = Search(
            read_profiles(job.inputs[0], job.progress), job.compile(hmmsearch), settings
        )
        titles = _search_file(search, file, job)
        names = {target: name for target, (name, _) in titles.items()}
        listing = Listing(search, search.results(names), titles, job.map)
        _write(job.output, main_output(listing, job.inputs, not options["noali"]))
        for name, table in tables.items():
            _write(table, _TABLES[name](listing))


def _write(file: BinaryIO, pieces: Iterable[Text]) -> None:
    for piece in pieces:
        file.write(
            piece.encode(errors="backslashreplace") if isinstance(piece, str) else piece.data
        )
    file.flush()


def _search_file(search: Search, file: InputFile, job: Job) -> dict[int, tuple[str, str]]:
    """Gives the name and the description of each target that may be a hit, by its number."""

    def calls() -> Iterator[tuple[Callable[[], Searched], int, list[str]]]:
        residues, warned = search.residues_at_once, False
        batches = sequence_batches(file, CODES, residues, whole_headers=True, each=job.map)
        for (headers, targets), progress in with_progress(batches, file, job.progress):
            if targets.lengths.max(initial=0) > LONGEST:
                name = headers[targets.lengths.argmax()].partition(" ")[0]
                raise file.error(f"{name!r} has more than {LONGEST:,} residues, which is the limit")
            if not warned and (doubt := doubtful(True, targets)):
                note(file.error(doubt))
                warned = True
            first = search.targets
            yield from ((call, first, headers) for call in search.calls(targets, progress))

    titles = {}
    for searched, first, headers in job.map(lambda x: (x[0](), x[1], x[2]), calls()):
        for k in searched.found.hits["target"].tolist():
            name, _, rest = headers[k - first].replace("\t", " ", 1).partition(" ")
            titles[k] = name, rest.partition("\1")[0].strip()  # as in NCBI's nr
        if job.options["noali"]:
            searched.found.domains["alignment"] = None
        search.keep(searched)
    return titles


APP = App(
    summary="Searches proteins with HMMER3 models, as HMMER's hmmsearch does.",
    usage="Pfam-A.hmm.gz proteins.fa --cut_ga --domtblout domains.txt",
    inputs=["MODELS", "[SEQUENCES]"],
    options=_OPTIONS,
    formats=("text",),
    run=_run,
    example=deferred(".example", "write_example", __package__),
    programs=lambda _: [hmmsearch],
    bench=deferred(".bench", "bench", __package__),
)
