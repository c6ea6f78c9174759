"""Sizes the calls of a program for the machine that it is compiled for."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

Map = Callable[..., Iterator[Any]]  # as `Job.map`

_NARROW = 256  # records at once, up to which even the smallest calls fill a machine well enough
USUAL_RESIDUES, _MOST_RESIDUES = 1 << 23, 1 << 26
_CELLS_FOR_A_LANE = 1 << 22  # with which a batch takes far longer than its handing over


def in_turn(work: Callable[[Any], Any], batches: Iterable[Any], up_to: int = 1) -> Iterator[Any]:
    return map(work, batches)


def residues_to_fill(compiled: object, cells_each: int) -> int:
    """How many residues are worth gathering for one call, if each takes so many cells."""
    wanted = records_to_fill(compiled) * _CELLS_FOR_A_LANE // max(cells_each, 1)
    return min(max(wanted, USUAL_RESIDUES), _MOST_RESIDUES)


def records_to_fill(compiled: object) -> int:
    """How many records are worth gathering for one call, or 0 if it hardly matters."""
    records = int(getattr(compiled, "records_at_once", 0))
    return records if records > _NARROW else 0
