"""The states of a stream kernel's instances outside a region, by slot."""

import numpy as np

from ...ir.process import Process
from ..columns import Column, Fields, NDArray, Ragged, compact


def _grown(array: NDArray, length: int) -> NDArray:
    if length <= len(array):
        return array
    larger = np.zeros(2 * length, array.dtype)
    larger[: len(array)] = array
    return larger


class _Heap:
    """One block of each state. It is only added to, so what has been read from it stays good."""

    def __init__(self, values: NDArray) -> None:
        self.starts, self.lengths = np.zeros(0, np.int64), np.zeros(0, np.int32)
        self.values, self._end, self.live = values, 0, 0

    def get(self, slots: NDArray | slice) -> Ragged:
        return Ragged._of(self.starts[slots], [self.lengths[slots]], self.values)

    def put(self, slots: NDArray | slice, blocks: Column) -> None:
        """One block is shared by all the `slots`."""
        packed = compact(blocks)
        assert isinstance(packed, Ragged)
        added = np.asarray(packed._values)
        self.live -= int(self.lengths[slots].sum())
        self.lengths[slots] = 0
        if self._end + len(added) > len(self.values):
            self._collect(len(added))
        self.values[self._end : self._end + len(added)] = added
        self.starts[slots], self.lengths[slots] = packed._starts + self._end, packed.lengths
        self._end += len(added)
        self.live += int(self.lengths[slots].sum())

    def _collect(self, wanted: int) -> None:
        kept = compact(self.get(slice(None)))
        assert isinstance(kept, Ragged)
        self.starts, self._end = kept._starts, len(kept._values)
        self.values = _grown(np.asarray(kept._values), self._end + wanted + len(self.starts))


class States:
    def __init__(self, process: Process) -> None:
        self._type, self.count = process.state, 0
        self._registers = [np.zeros(0, scalar.dtype) for scalar in process.registers]
        self._heaps = [_Heap(np.zeros(0, block.scalar.dtype)) for block in process.blocks]

    def bytes_with(self, count: int, first: Column) -> int:
        """What they would take if they were extended."""
        assert isinstance(first, Fields)
        blocks = first.columns[len(self._registers) :]
        total = count * sum(column.itemsize for column in self._registers)
        for heap, block in zip(self._heaps, blocks, strict=True):
            assert isinstance(block, Ragged)
            total += (
                heap.live + (count - self.count) * block.lengths.item()
            ) * heap.values.itemsize
        return total

    def extend(self, count: int, first: Column) -> None:
        """To `count` instances. The new ones have the state `first`."""
        if count > self.count:
            self._registers = [_grown(column, count) for column in self._registers]
            for heap in self._heaps:
                heap.starts, heap.lengths = _grown(heap.starts, count), _grown(heap.lengths, count)
            self.put(slice(self.count, count), first)
            self.count = count

    def get(self, slots: NDArray) -> Fields:
        columns: list[Column] = [column[slots] for column in self._registers]
        return Fields(self._type, [*columns, *(x.get(slots) for x in self._heaps)], len(slots))

    def put(self, slots: NDArray | slice, states: Column) -> None:
        assert isinstance(states, Fields)
        for column, values in zip(self._registers, states.columns, strict=False):
            column[slots] = values
        for heap, blocks in zip(self._heaps, states.columns[len(self._registers) :], strict=True):
            heap.put(slots, blocks)
