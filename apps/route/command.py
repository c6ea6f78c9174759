"""`streamlang run route`."""

from collections.abc import Iterator

import click
import numpy as np
from numpy.typing import NDArray

from streamlang.app import App, InputFile, Job, TableWriter

from ..formats.commands import deferred, option
from .example import write_example
from .program import PROGRAMS
from .readers.address_files import read_addresses, starts_as_table
from .readers.notation import ORDER
from .readers.table_files import read_routes
from .records import NO_ADDRESS
from .router import Router

_COLUMNS = ("address", "prefix", "next_hop")
_METHOD = option(
    "--method",
    "Walk a multi-bit trie, or compare every address with every route.",
    type=click.Choice(list(PROGRAMS)),
    default="trie",
)


def _run(job: Job) -> None:
    table, addresses = map(InputFile, job.inputs)
    may_be_swapped = starts_as_table(addresses)
    router = Router(read_routes(table), job.options["method"], job.compile)
    if not len(router):
        raise table.error("there are no routes in this file")
    if may_be_swapped and router.has_only_hosts:
        raise addresses.error(f"this looks like a table, and {table.name} like addresses; {ORDER}")
    batches = _rows(job, router, addresses)
    if job.format == "tsv" and router.has_plain_hops:
        first = next(batches, None)  # so that an early error is all that is written
        job.output.write("\t".join(_COLUMNS).encode() + b"\n")
        if first is not None:
            job.output.write(first.data)
        for rows in batches:
            job.output.write(rows.data)
        return
    with TableWriter(job.output, job.format, _COLUMNS) as writer:
        for rows in batches:
            cells = rows.tobytes().decode().replace("\n", "\t").split("\t")[:-1]
            writer.write(*(cells[k :: len(_COLUMNS)] for k in range(len(_COLUMNS))))


def _rows(job: Job, router: Router, file: InputFile) -> Iterator[NDArray[np.uint8]]:
    for batch in read_addresses(file):
        is_ip = batch["version"] != NO_ADDRESS
        addresses = batch if is_ip.all() else batch.compress(is_ip)
        if len(addresses):
            yield router.rows(addresses)
        job.progress(file.fraction_read)


APP = App(
    summary="Finds the longest matching prefix of each IPv4 or IPv6 address.",
    inputs=["TABLE", "ADDRESSES"],
    usage="rib.mrt.gz capture.pcap --format csv -o hops.csv",
    options=[_METHOD],
    run=_run,
    example=write_example,
    programs=lambda options: list(PROGRAMS[options["method"]].values()),
    bench=deferred(".bench", "bench", __package__),
)
