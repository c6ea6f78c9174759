"""The memory of a region's shelves, which follows what its processes keep."""

from collections.abc import Iterable

import numpy as np

from ...ir import graph
from ...plan.rates import overgrown_state, too_many_keys
from ...regions.control import Header, Shelf
from ...regions.layout import Control, Layout, Shelved
from ...regions.shelves import MAX_KEYS, keys_shelf
from ..columns import NDArray
from ..limits import require_memory

_USED, _CAPACITY = int(Shelf.USED), int(Shelf.CAPACITY)
# A call that outgrows a shelf is made again, and pages that are never written cost nothing.
_GROWTH, _LARGE_GROWTH, _LARGE = 8, 3, 1 << 26
_LINE = 64  # bytes


class Shelving:
    def __init__(self, layout: Layout) -> None:
        self._shelves, self._firsts = layout.shelves, layout.control
        self.places = {shelf.at: shelf for shelf in layout.shelves}
        self._dtypes = {k: layout.parameters[k][0].dtype for x in layout.shelves for k in x.columns}
        self.columns = {k: shelf.at for shelf in layout.shelves for k in shelf.columns}
        self._row = {x.at: sum(self._dtypes[k].itemsize for k in x.columns) for x in layout.shelves}
        self._of: dict[graph.Stepping, list[Shelved]] = {}
        for shelf in layout.shelves:
            self._of.setdefault(shelf.op, []).append(shelf)
        heaps = (x for op, own in self._of.items() for x in own[: len(op.process.blocks)])
        self._blocks = {shelf.columns[0] for shelf in heaps}

    def allocate(self, arrays: list[NDArray]) -> None:
        words = arrays[0].data
        for k, at in self.columns.items():
            arrays[k] = self._new(k, words[at + _CAPACITY])

    def _new(self, column: int, length: int) -> NDArray:
        """A block starts on a cache line, as scratch does: a store across two is not forwarded."""
        dtype = self._dtypes[column]
        if column not in self._blocks:
            return np.empty(length, dtype)
        array = np.empty(length + _LINE, dtype)
        return array[-array.ctypes.data % _LINE // dtype.itemsize :][:length]

    def used_parts(self, arrays: list[NDArray]) -> dict[int, NDArray]:
        words = arrays[0].data
        return {k: arrays[k][: words[at + _USED]] for k, at in self.columns.items()}

    def bytes_used(self, control: Control, shelves: Iterable[Shelved] | None = None) -> int:
        words = control.data
        return sum(words[x.at + _USED] * self._row[x.at] for x in shelves or self._shelves)

    def require_within(self, control: Control, limit: int) -> None:
        for op, own in self._of.items():
            if op.is_keyed:
                keys = int(control[own[keys_shelf(op)].at + _USED])
                if keys > MAX_KEYS:
                    raise too_many_keys(op, MAX_KEYS)
                if self.bytes_used(control, own) > limit:
                    raise overgrown_state(op, keys, limit)

    def enlarge(self, arrays: list[NDArray], stopped: Control, limit: int) -> None:
        """All the shelves of the process that has run short, as they tend to fill together."""
        self.require_within(stopped, limit)
        op, used = self.places[int(stopped[Header.SHORT])].op, self.used_parts(arrays)
        require_memory(size := self.bytes_used(stopped, self._of[op]))
        growth = _LARGE_GROWTH if size > _LARGE else _GROWTH
        for shelf in self._of[op]:
            wanted = int(stopped[shelf.at + _USED])
            if op.is_keyed or op.process.blocks[self._of[op].index(shelf)].is_replaced is not None:
                wanted *= growth
            if wanted > arrays[0][shelf.at + _CAPACITY]:
                arrays[0][shelf.at + _CAPACITY] = wanted
                for k in shelf.columns:
                    arrays[k] = self._new(k, wanted)
                    arrays[k][: len(used[k])] = used[k]

    def fitted(self, blank: Control, control: Control) -> Control | None:
        """What the next run should start with, if not the `blank` that this one did."""
        fitted, before, words = None, blank.data, control.data
        for at in self.places:
            used, capacity = words[at + _USED], before[at + _CAPACITY]
            if used > capacity or capacity > _GROWTH * max(used, self._firsts[at + _CAPACITY]):
                fitted = blank.copy() if fitted is None else fitted
                fitted[at + _CAPACITY] = max(2 * used, self._firsts[at + _CAPACITY])
        return fitted
