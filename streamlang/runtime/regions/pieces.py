"""A region with no state, run as many fresh instances, each on a piece of its inputs."""

from collections.abc import Sequence

import numpy as np

from ...ir.lane_statements import COMPRESS_SLACK
from ...regions.control import Fifo, Header, Pool, Visit
from ...regions.layout import Control, Edge, Layout
from ...regions.periods import Period
from ...regions.steps import yields
from ..backend import Call, Cut
from ..columns import Column, NDArray, Ragged, compact, from_leaves, leaves
from .loaded import LoadedRegion


def whole_periods(layout: Layout, period: Period, lengths: Sequence[int]) -> int:
    """How many there are in inputs of these lengths, with the last one's halo."""
    sizes = zip(lengths, period.halos, layout.region.inputs, strict=True)
    return max(0, min((length - halo) // period.records[op] for length, halo, op in sizes))


def limit(control: Control, layout: Layout, period: Period, periods: int | NDArray) -> None:
    """Keeps what yields out of the halo. Any other output can be cut to length afterwards."""
    for wiring in layout.steps:
        for op in (x.op for x in wiring.step.members if yields(x.op) and x.op in period.records):
            control[..., wiring.at + Visit.LIMIT] = periods * period.records[op]


def share_of(edge: Edge, period: Period) -> int | None:
    """An output's records for each period, unless that depends on data."""
    return None if yields(edge.op) else period.records.get(edge.op)


class Pieces:
    """Of `size` periods each. The last takes the rest, and if `is_closed` ends the streams."""

    def __init__(
        self,
        loaded: LoadedRegion,
        period: Period,
        arrays: Sequence[NDArray],
        inputs: Sequence[Column],
        size: int,
        is_closed: bool,
    ) -> None:
        self.loaded, self.period, self.arrays, self.is_closed = loaded, period, arrays, is_closed
        layout = loaded.layout
        periods = whole_periods(layout, period, list(map(len, inputs)))
        self.count = max(1, round(periods / size))
        self.firsts = np.arange(self.count) * size
        self.sizes = np.full(self.count, size)
        self.sizes[-1] = periods - self.firsts[-1]
        controls = self.controls = np.empty((self.count, len(arrays[0])), np.int64)
        controls[:] = arrays[0]
        limit(
            controls[: self.count - is_closed], layout, period, self.sizes[: self.count - is_closed]
        )
        self.cuts = {0: Cut(controls.reshape(-1), np.arange(self.count) * len(arrays[0]))}
        self.lengths = {0: np.full(self.count, len(arrays[0]))}
        longest = 0
        for (at, first), op, column, halo in zip(
            loaded.inputs, layout.region.inputs, inputs, period.halos, strict=True
        ):
            starts, lengths = (
                self.firsts * period.records[op],
                self.sizes * period.records[op] + halo,
            )
            if is_closed:
                lengths[-1], controls[-1, at + Fifo.IS_CLOSED] = len(column) - starts[-1], 1
            controls[:, at + Fifo.CAPACITY], longest = lengths, max(longest, int(lengths.max()))
            for number, leaf in enumerate(leaves(column), first):
                self.cuts[number], self.lengths[number] = (
                    Cut(np.ascontiguousarray(leaf), starts),
                    lengths,
                )
        self.rooms = []
        for outlet in loaded.outlets:
            self.rooms.append(
                int(outlet.gain * longest) + 2 * int(arrays[0][outlet.at + Fifo.BURST])
            )
            controls[:, outlet.at + Fifo.CAPACITY] = self.rooms[-1]

    def with_outputs(self) -> list[Cut]:
        """For each parameter. An output whose rate is known has each piece in its final place.

        Such a piece may run on into the next, but only with the very records that belong there.
        """
        loaded, cuts = self.loaded, self.cuts
        for edge, outlet, room in zip(
            loaded.layout.outputs, loaded.outlets, self.rooms, strict=True
        ):
            share = share_of(edge, self.period)
            starts = (
                self.firsts * share if share else np.arange(self.count) * (room + COMPRESS_SLACK)
            )
            for number, dtype in outlet.columns:
                cuts[number] = Cut(np.empty(starts[-1] + room + COMPRESS_SLACK, dtype), starts)
        shared, zeros = list(self.arrays), np.zeros(self.count, np.int64)
        for number, dtype, at in loaded.pools:  # what the pieces leave is of no use
            shared[number + 1] = np.empty(shared[0][at + Pool.ELEMENTS], dtype)
        return [cuts.get(k) or Cut(array, zeros) for k, array in enumerate(shared)]

    def run_remotely(self, call: Call) -> list[Column] | None:
        loaded, zeros = self.loaded, np.zeros(self.count, np.int64)
        given = {
            k: Ragged._of(
                self.cuts[k].starts if k in self.cuts else zeros,
                [self.lengths.get(k, zeros).astype(np.int32)],
                self.cuts[k].array if k in self.cuts else array,
            )
            for k, array in enumerate(self.arrays)
        }
        if not (found := loaded.call_remotely(call, given, self.arrays)):
            return None
        self.controls = np.asarray(compact(found[0])._values).reshape(self.controls.shape)  # type: ignore[union-attr]
        self.cuts |= {k: Cut(np.asarray(x._values), x._starts) for k, x in found.items()}
        return self.outputs()

    def outputs(self) -> list[Column] | None:
        """Once they have run. None if a piece needed more room, or its streams were unequal."""
        controls, loaded, found = self.controls, self.loaded, []
        is_stuck = self.is_closed and controls[-1, Header.UNFINISHED]
        if is_stuck or controls[:, Header.IS_BLOCKED : Header.IS_UNEQUAL + 1].any():
            return None
        for edge, outlet in zip(loaded.layout.outputs, loaded.outlets, strict=True):
            counts = controls[:, edge.at + Fifo.END].copy()
            if share := share_of(edge, self.period):
                open = slice(self.count - self.is_closed)
                counts[open] = self.sizes[open] * share
            arrays = (_end_to_end(self.cuts[number], counts) for number, _ in outlet.columns)
            found.append(from_leaves(edge.op.type, arrays))
        return found


def _end_to_end(cut: Cut, counts: NDArray) -> NDArray:
    ends = cut.starts + counts
    if (cut.starts[1:] == ends[:-1]).all():
        return cut.array[cut.starts[0] : ends[-1]]
    return np.concatenate(
        [cut.array[a:b] for a, b in zip(cut.starts.tolist(), ends.tolist(), strict=True)]
    )
