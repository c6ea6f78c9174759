"""The shortest way through a region: one call, on the whole of its streams.

It does a part of what `RegionRun` does, in a third of the time, and gives up on anything else.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from ...ir.graph import Operator
from ...ir.lane_statements import COMPRESS_SLACK
from ...ir.types import holds_arrays
from ...regions.control import Fifo, Header, Pool
from ..backend import NEVER_CANCELLED, Stopped
from ..columns import Column, NDArray, from_leaves, leaves, shortened
from ..interrupt import interruptibly
from .code import Outlet, RegionCode

_END, _CAPACITY, _UNFINISHED = int(Fifo.END), int(Fifo.CAPACITY), int(Header.UNFINISHED)


class QuickCall:
    def __init__(self, code: RegionCode, brief_records: float, is_alone: bool) -> None:
        """Unless it `is_alone`, it takes only brief calls, as its outputs are held whole."""
        self._code, self._host = code, code.host
        self._brief_records, self._is_alone = brief_records, is_alone
        self._inputs = [(x, *own) for x, own in zip(code.region.inputs, code.inputs, strict=True)]
        self._blank = self._prepared()

    def _prepared(self) -> tuple[int, list[NDArray], list[tuple[Outlet, int]]]:
        """What every call starts with, as of so many of the code's lessons."""
        code = self._code
        lessons, arrays = code.lessons, code.arrays.copy()
        control = arrays[0] = arrays[0].copy()
        for _, at, _ in self._inputs:
            control[at + Fifo.IS_CLOSED] = 1
        for number, dtype, at in code.pools:  # a call that finishes leaves nothing there
            arrays[number + 1] = np.empty(control[at + Pool.ELEMENTS], dtype)
        return lessons, arrays, [(x, int(control[x.at + Fifo.BURST])) for x in code.outlets]

    @staticmethod
    def suits(code: RegionCode) -> bool:
        streams = (*code.region.inputs, *(x.op for x in code.layout.outputs if x.columns))
        return not any(holds_arrays(op.type) for op in streams)

    def __call__(self, given: Mapping[Operator, Column]) -> dict[Operator, Column] | None:
        code, longest = self._code, 0
        if self._blank[0] != code.lessons:
            self._blank = self._prepared()
        _, blank, outlets = self._blank
        arrays = code.completed(blank, given)
        words = arrays[0].data
        for op, at, first in self._inputs:
            column = given[op]
            longest = max(longest, count := len(column))
            words[at + _CAPACITY] = count
            if isinstance(column, np.ndarray):
                arrays[first] = column
            else:
                for number, leaf in enumerate(leaves(column), first):
                    arrays[number] = leaf
        is_brief = longest <= self._brief_records
        if not (is_brief or self._is_alone):
            return None
        for outlet, burst in outlets:
            room = words[outlet.at + _CAPACITY] = outlet.guess(longest) + burst
            for number, dtype in outlet.columns:
                arrays[number] = np.empty(room + COMPRESS_SLACK, dtype)
        try:
            if is_brief:
                arrays = self._host(arrays, False, NEVER_CANCELLED)
            else:
                arrays = interruptibly(partial(self._host, arrays, False))
        except Stopped:
            return None
        words, found = arrays[0].data, {}
        if words[_UNFINISHED]:
            return None
        code.learn_shelves(arrays[0])
        for op, edge in zip(code.region.outputs, code.layout.outputs, strict=True):
            if edge.columns:
                count, (first, stop) = words[edge.at + _END], code.spans[edge]
                own = [shortened(array, count) for array in arrays[first:stop]]
                found[op] = from_leaves(op.type, iter(own))
            else:
                found[op] = code.state_of(op, arrays)
        return found
