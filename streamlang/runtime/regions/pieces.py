"""A region with no state, run as many fresh instances, each on a piece of its inputs."""

from collections.abc import Sequence

import numpy as np

from ...ir.lane_statements import COMPRESS_SLACK
from ...regions.control import Fifo, Header, Pool, Visit
from ...regions.layout import Control, Layout
from ...regions.periods import Period
from ...regions.steps import FEW_YIELDS, follows_data
from ..backend import Call
from ..columns import Column, NDArray, Ragged, compact, from_leaves, leaves
from .code import RegionCode


def whole_periods(layout: Layout, period: Period, lengths: Sequence[int]) -> int:
    """How many there are in inputs of these lengths, with the last one's halo."""
    sizes = zip(lengths, period.halos, layout.region.inputs, strict=True)
    return max(0, min((length - halo) // period.records[op] for length, halo, op in sizes))


def limit(control: Control, layout: Layout, period: Period, periods: int | NDArray) -> None:
    """Keeps filters out of the halo. Any other output can be cut to length afterwards."""
    for wiring in layout.steps:
        for op in (x.op for x in wiring.step.members if x.op in period.firings):
            if follows_data(op):
                control[..., wiring.at + Visit.LIMIT] = periods * period.firings[op]


def has_bounded_pieces(code: RegionCode, period: Period | None) -> bool:
    """Whether room for all that a piece could give is no great waste."""
    edges = (edge for edge in code.layout.outputs if period and edge.op not in period.records)
    return bool(period) and all(not edge.is_open and edge.rate <= FEW_YIELDS for edge in edges)


class Pieces:
    """How inputs of some `lengths` are cut, into `size` periods each.

    The last piece takes the rest, and if `is_closed` ends the streams. An output whose rate is
    known has each piece in its final place. Such a piece may run on into the next, but only with
    the very records that belong there.
    """

    def __init__(
        self,
        code: RegionCode,
        period: Period,
        lengths: Sequence[int],
        size: int,
        is_closed: bool,
    ) -> None:
        self._code, self._is_closed, layout = code, is_closed, code.layout
        periods, blank = whole_periods(layout, period, lengths), code.arrays[0]
        count = self.count = max(1, round(periods / size))
        firsts, sizes = np.arange(count) * size, np.full(count, size)
        sizes[-1] = periods - firsts[-1]
        controls = self._controls = np.tile(blank, (count, 1))
        limit(controls[: count - is_closed], layout, period, sizes[: count - is_closed])
        # For each piece and each parameter: where its part starts, and for an input how long it is.
        self.starts = np.zeros((count, len(layout.parameters)), np.int64)
        self._lengths = np.zeros(self.starts.shape, np.int32)
        self.starts[:, 0], self._lengths[:, 0] = np.arange(count) * len(blank), len(blank)
        for edge, length, halo in zip(layout.inputs, lengths, period.halos, strict=True):
            starts, own = firsts * period.records[edge.op], sizes * period.records[edge.op] + halo
            if is_closed:
                own[-1], controls[-1, edge.at + Fifo.IS_CLOSED] = length - starts[-1], 1
            controls[:, edge.at + Fifo.CAPACITY] = own
            columns = slice(*code.spans[edge])
            self.starts[:, columns], self._lengths[:, columns] = starts[:, None], own[:, None]
        longest = int(self._lengths[:, 1:].max())
        self._counts: list[NDArray | None] = []  # of each output's records, but the last piece's
        self._totals = []
        for edge, outlet in zip(layout.outputs, code.outlets, strict=True):
            room = int(outlet.gain * longest) + 2 * int(blank[edge.at + Fifo.BURST])
            controls[:, edge.at + Fifo.CAPACITY], share = room, period.records.get(edge.op)
            starts = firsts * share if share else np.arange(count) * (room + COMPRESS_SLACK)
            self.starts[:, slice(*code.spans[edge])] = starts[:, None]
            self._counts.append(sizes * share if share else None)
            self._totals.append(int(starts[-1]) + room + COMPRESS_SLACK)

    def arrays(self, blank: Sequence[NDArray], inputs: Sequence[Column]) -> list[NDArray]:
        """For each parameter, the whole of which the pieces have their parts."""
        code, arrays = self._code, [self._controls.copy(), *blank[1:]]
        for (_, first), column in zip(code.inputs, inputs, strict=True):
            for number, leaf in enumerate(leaves(column), first):
                arrays[number] = np.ascontiguousarray(leaf)
        for outlet, total in zip(code.outlets, self._totals, strict=True):
            for number, dtype in outlet.columns:
                arrays[number] = np.empty(total, dtype)
        for number, dtype, at in code.pools:  # what the pieces leave is of no use
            arrays[number + 1] = np.empty(arrays[0][0, at + Pool.ELEMENTS], dtype)
        return arrays

    def outputs(self, arrays: Sequence[NDArray], starts: NDArray) -> list[Column] | None:
        """Once they have run. None if a piece needed more room, or its streams were unequal."""
        controls, code, found = arrays[0], self._code, []
        is_stuck = self._is_closed and controls[-1, Header.UNFINISHED]
        if is_stuck or np.count_nonzero(controls[:, Header.IS_BLOCKED : Header.IS_UNEQUAL + 1]):
            return None
        for edge, known in zip(code.layout.outputs, self._counts, strict=True):
            counts, columns = controls[:, edge.at + Fifo.END], range(*code.spans[edge])
            if known is not None:
                counts = np.append(known[:-1], (counts if self._is_closed else known)[-1])
            if known is not None and starts is self.starts:
                own = (arrays[k][: starts[-1, k] + counts[-1]] for k in columns)
            else:
                own = (_end_to_end(arrays[k], starts[:, k], counts) for k in columns)
            found.append(from_leaves(edge.op.type, own))
        return found

    def run_remotely(
        self, call: Call, blank: Sequence[NDArray], inputs: Sequence[Column]
    ) -> tuple[list[Column], Control] | None:
        """Each piece is a record of the region's task. Gives the control blocks' sum as well."""
        arrays, starts = self.arrays(blank, inputs), self.starts.copy()
        given = {
            k: Ragged._of(starts[:, k].copy(), [self._lengths[:, k].copy()], array.reshape(-1))
            for k, array in enumerate(arrays)
        }
        if not (found := self._code.call_remotely(call, given, arrays)):
            return None
        *_, controls = leaves(compact(found.pop(0)))
        arrays[0] = controls.reshape(arrays[0].shape)
        for k, column in found.items():
            arrays[k], starts[:, k] = np.asarray(column._values), column._starts
        outputs = self.outputs(arrays, starts)
        return (outputs, arrays[0].sum(axis=0)) if outputs else None


def _end_to_end(array: NDArray, starts: NDArray, counts: NDArray) -> NDArray:
    bounds = zip(starts.tolist(), (starts + counts).tolist(), strict=True)
    return np.concatenate([array[start:stop] for start, stop in bounds])
