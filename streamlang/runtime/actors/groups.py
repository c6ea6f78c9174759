"""Sorts a stretch of a stream into a group for each key, and what they yield back into order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..columns import Column, NDArray, Ragged, concatenate, end_to_end, leaves


class Yielded(NamedTuple):
    records: Column
    sources: NDArray  # the position in the stretch of the record that each came from


def _sorted_stably(keys: NDArray, positions: NDArray) -> tuple[NDArray, NDArray]:
    """NumPy sorts plain 64-bit integers several times as fast as it finds a stable order."""
    packed = keys.astype(np.int64)
    packed <<= 32
    packed |= positions
    packed.sort()
    return packed >> 32, packed & 0xFFFFFFFF


class Groups:
    """Of the records at some `positions` of a stretch whose records have these `slots`."""

    def __init__(self, slots: NDArray, positions: NDArray) -> None:
        ordered, self._order = _sorted_stably(slots[positions], positions)
        self._starts = np.append(0, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1)
        self._lengths = np.diff(self._starts, append=len(ordered)).astype(np.int32)
        self.slots = ordered[self._starts]

    def of(self, records: Column) -> Ragged:
        return Ragged._of(self._starts, [self._lengths], records[self._order])

    def yielded(self, outputs: Column, numbers: Column | None) -> Yielded:
        """With no `numbers` within each group, every record has given one."""
        if numbers is None:
            return Yielded(end_to_end(outputs), self._order)
        assert isinstance(numbers, Ragged)
        places = np.repeat(self._starts, numbers.lengths) + np.asarray(end_to_end(numbers))
        return Yielded(end_to_end(outputs), self._order[places])


def place(part: Yielded, output: Column) -> None:
    """Where each record gives one, of numbers, every node can put its own in their places."""
    for target, source in zip(leaves(output), leaves(part.records), strict=True):
        target[part.sources] = source


def merged(parts: Sequence[Yielded], stop: int) -> Column:
    """What the records before `stop` have yielded, in their order."""
    records = concatenate([part.records for part in parts])
    sources = np.concatenate([part.sources for part in parts])
    ordered, order = _sorted_stably(sources, np.arange(len(sources)))
    return records[order[: np.searchsorted(ordered, stop)]]
