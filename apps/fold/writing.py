"""The output formats."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

import streamlang as sl
from streamlang.app import TableWriter

from .notation import partners_of
from .picture import Panel, draw_panels

FORMATS = ("rnafold", "tsv", "csv", "json", "ct", "svg")
_MOST_DRAWN = 100


class Row(NamedTuple):
    id: str
    energy: float
    structure: str
    sequence: str
    header: str | None


def write(batches: Iterable[list[Row]], format: str, output: BinaryIO) -> None:
    if format == "svg":
        output.write(_svg(chain.from_iterable(batches)).encode())
    elif format in ("rnafold", "ct"):
        for rows in batches:
            output.write("".join(map(_ct if format == "ct" else _rnafold, rows)).encode())
    else:
        with TableWriter(output, format, Row._fields[:4]) as table:
            for rows in batches:
                ids, energies, structures, sequences, _ = zip(*rows, strict=True)
                shown = [f"{energy:.2f}" for energy in energies] if format == "tsv" else energies
                table.write(ids, shown, structures, sequences)


def _rnafold(row: Row) -> str:
    header = "" if row.header is None else f">{row.header}\n"
    return f"{header}{row.sequence}\n{row.structure} ({row.energy:6.2f})\n"


def _ct(row: Row) -> str:
    """A line for each base: its number, its letter, its neighbours, its partner, its number."""
    length = len(row.sequence)
    bases = enumerate(zip(row.sequence, partners_of(row.structure, length), strict=True), 1)
    return f"{length:5} ENERGY = {row.energy:.2f} {row.id}\n" + "".join(
        f"{k:5} {base} {k - 1:5} {(k + 1) % (length + 1):5} {partner + 1:5} {k:5}\n"
        for k, (base, partner) in bases
    )


def _svg(rows: Iterator[Row]) -> str:
    drawn = list(islice(rows, _MOST_DRAWN + 1))
    if len(drawn) > _MOST_DRAWN:
        raise sl.InputError(f"a picture holds at most {_MOST_DRAWN} structures; give fewer")
    return draw_panels(
        [Panel(x.sequence, x.structure, f"{x.id}: {x.energy:.2f} kcal/mol") for x in drawn]
    )
