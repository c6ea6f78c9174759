"""The output formats."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

import streamlang as sl
from streamlang.app import TableWriter

from ..formats.letters import Joined
from ..formats.printf import printf
from .answers import Ensemble, Fold
from .notation import partners_of
from .picture import Panel, draw_panels

_TABLES = ("tsv", "csv", "json")
FORMATS = ("rnafold", *_TABLES, "ct", "svg", "pairs")
_MOST_DRAWN = 100
# Each column's name, and for one of numbers how TSV shows them.
_COLUMNS = {"id": "", "energy": ".2f", "structure": "", "sequence": ""}
_ENSEMBLE_COLUMNS = {
    "ensemble_energy": ".4f",
    "mfe_frequency": "g",
    "ensemble_diversity": ".4f",
    "centroid": "",
    "centroid_energy": ".2f",
    "centroid_distance": ".4f",
}


class Results(NamedTuple):
    """For a batch of sequences, of which the first has this `number` in its file."""

    number: int
    headers: Sequence[str | None]
    sequences: Joined
    structures: Joined
    energies: NDArray[np.float64]
    ensembles: list[Ensemble]  # empty unless they were asked for

    def ids(self) -> list[str]:
        words = ((header or "").split(maxsplit=1) for header in self.headers)
        return [own[0] if own else f"sequence{k}" for k, own in enumerate(words, self.number)]

    def cells(self) -> list[Sequence[Any]]:
        """The `_COLUMNS`."""
        return [self.ids(), self.energies.tolist(), self.structures.texts(), self.sequences.texts()]

    def titled_folds(self) -> Iterator[tuple[str, str, Fold]]:
        """Each structure after its title and its sequence. A centroid follows the best one."""
        for k, (id, energy, structure, sequence) in enumerate(zip(*self.cells(), strict=True)):
            yield id, sequence, Fold(structure, energy)
            if self.ensembles:
                yield f"{id} centroid", sequence, self.ensembles[k].centroid


def write(batches: Iterable[Results], format: str, has_ensembles: bool, output: BinaryIO) -> None:
    if format == "svg":
        titled = chain.from_iterable(map(Results.titled_folds, batches))
        output.write(_svg(_panel(*each) for each in titled).encode())
    elif format == "pairs":
        _write_pairs(batches, output)
    elif format in _TABLES:
        _write_table(
            batches, format, _COLUMNS | (_ENSEMBLE_COLUMNS if has_ensembles else {}), output
        )
    elif format == "ct":
        for results in batches:
            output.write("".join(_ct(*x) for x in results.titled_folds()).encode())
    else:
        for results in batches:
            output.write(_rnafold(results).letters.data)


def _write_table(
    batches: Iterable[Results], format: str, styles: dict[str, str], output: BinaryIO
) -> None:
    with TableWriter(output, format, list(styles), aligned=["sequence"]) as table:
        for results in batches:
            columns = results.cells()
            columns += zip(*map(_ensemble_cells, results.ensembles), strict=True)
            if format == "tsv":
                styled = zip(columns, styles.values(), strict=True)
                columns = [[f"{x:{style}}" for x in own] if style else own for own, style in styled]
            table.write(*columns)


def _ensemble_cells(x: Ensemble) -> tuple[Any, ...]:
    return x.energy, x.frequency, x.diversity, *x.centroid, x.centroid_distance


def _write_pairs(batches: Iterable[Results], output: BinaryIO) -> None:
    with TableWriter(output, "tsv", ["id", "i", "j", "probability"]) as table:
        for results in batches:
            for id, ensemble in zip(results.ids(), results.ensembles, strict=True):
                pairs = ensemble.pairs
                shown = [f"{x:g}" for x in pairs["probability"].tolist()]
                table.write([id] * len(pairs), pairs["i"] + 1, pairs["j"] + 1, shown)


def _rnafold(results: Results) -> Joined:
    titles = ["" if header is None else f">{header}\n" for header in results.headers]
    columns = titles, results.sequences, results.structures, results.energies
    more = list(map(_ensemble_lines, results.ensembles))
    return printf("%s%s\n%s (%6.2f)\n%s", *columns, more or "")


def _ensemble_lines(x: Ensemble) -> str:
    """RNAfold gives a sequence that cannot fold an energy of minus zero."""
    return (
        f"{x.propensities} [{x.energy or -0.0:6.2f}]\n"
        f"{x.centroid.structure} {{{x.centroid.energy:6.2f} d={x.centroid_distance:.2f}}}\n"
        f" frequency of mfe structure in ensemble {x.frequency:g}; "
        f"ensemble diversity {x.diversity:<6.2f}\n"
    )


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
