"""The output formats."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import BinaryIO, NamedTuple

import streamlang as sl
from streamlang.app import TableWriter

from .folder import Fold
from .notation import partners_of
from .picture import Panel, draw_panels

_TABLES = ("tsv", "csv", "json")
FORMATS = ("rnafold", *_TABLES, "ct", "svg")
_MOST_DRAWN = 100


class Results(NamedTuple):
    """For a batch of sequences, of which the first has this `number` in its file."""

    number: int
    headers: list[str | None]
    sequences: list[str]
    folds: list[Fold]

    def ids(self) -> list[str]:
        words = ((header or "").split(maxsplit=1) for header in self.headers)
        return [own[0] if own else f"sequence{k}" for k, own in enumerate(words, self.number)]


def write(batches: Iterable[Results], format: str, output: BinaryIO) -> None:
    if format == "svg":
        panels = (map(_panel, x.ids(), x.sequences, x.folds) for x in batches)
        output.write(_svg(chain.from_iterable(panels)).encode())
    elif format in _TABLES:
        names = ["id", "energy", "structure", "sequence"]
        with TableWriter(output, format, names, aligned=["sequence"]) as table:
            for results in batches:
                structures, energies = zip(*results.folds, strict=True)
                shown = [f"{energy:.2f}" for energy in energies] if format == "tsv" else energies
                table.write(results.ids(), shown, structures, results.sequences)
    else:
        for results in batches:
            if format == "ct":
                texts = map(_ct, results.ids(), results.sequences, results.folds)
            else:
                texts = map(_rnafold, results.headers, results.sequences, results.folds)
            output.write("".join(texts).encode())


def _rnafold(header: str | None, sequence: str, fold: Fold) -> str:
    lines = f"{sequence}\n{fold.structure} ({fold.energy:6.2f})\n"
    return lines if header is None else f">{header}\n{lines}"


def _ct(id: str, sequence: str, fold: Fold) -> str:
    """A line for each base: its number, its letter, its neighbours, its partner, its number."""
    length = len(sequence)
    bases = enumerate(zip(sequence, partners_of(fold.structure, length), strict=True), 1)
    return f"{length:5} ENERGY = {fold.energy:.2f} {id}\n" + "".join(
        f"{k:5} {base} {k - 1:5} {(k + 1) % (length + 1):5} {partner + 1:5} {k:5}\n"
        for k, (base, partner) in bases
    )


def _panel(id: str, sequence: str, fold: Fold) -> Panel:
    return Panel(sequence, fold.structure, f"{id}: {fold.energy:.2f} kcal/mol")


def _svg(panels: Iterator[Panel]) -> str:
    drawn = list(islice(panels, _MOST_DRAWN + 1))
    if len(drawn) > _MOST_DRAWN:
        raise sl.InputError(f"a picture holds at most {_MOST_DRAWN} structures; give fewer")
    return draw_panels(drawn)
