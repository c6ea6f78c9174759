"""The plain meaning of each operator that only moves records about.

The interpreter runs these, as the reference for compiled regions. Other backends need them only for
records that hold arrays, and for what is kept whole.
"""

import math

import numpy as np

from ...errors import KernelError
from ...ir import faults, graph
from ...ir.graph import Operator
from ...ir.types import Struct
from ...plan.rates import unequal_lengths
from ..columns import (
    Column,
    Fields,
    NDArray,
    Ragged,
    as_array,
    compact,
    concatenate,
    elements,
    empty,
    end_to_end,
    leaves,
)
from .actor import Actor, RecordError
from .channel import Channel

# The most records that one step makes, where it does more than pass a chunk on.
_STEP = 1 << 18


class Single(Actor):
    """Has one input, and takes whatever is there."""

    def step(self) -> bool:
        (channel,) = self.inputs
        if channel.records:
            self.route(channel.take(channel.head_size()))
            return True
        return channel.closed and self.finish(self.result())

    def route(self, chunk: Column) -> None:
        self.emit(chunk)

    def result(self) -> Column | None:
        return None


class Branch(Single):
    operator: graph.Branch

    def route(self, chunk: Column) -> None:
        weights, number = self.operator.weights, self.operator.number
        period, own = sum(weights), weights[number]
        # Counted from the start of one of this branch's turns.
        start = (self.passed - sum(weights[:number])) % period
        self.passed += len(chunk)
        first, last = (
            x // period * own + min(x % period, own) for x in (start, start + len(chunk))
        )
        picks = np.arange(first, last)
        self.emit(chunk[picks + (picks // own * (period - own) - start)])


class Feedback(Single):
    def step(self) -> bool:
        if self.passed:
            return super().step()
        self.emit(elements(self.fixed_values()[0]))
        self.passed = 1
        return True


class Delay(Single):
    held: Column | None = None

    def route(self, chunk: Column) -> None:
        held = elements(self.fixed_values()[0]) if self.held is None else self.held
        line = concatenate([held, chunk])
        self.emit(line[: len(chunk)])
        self.held = line[len(chunk) :]


class Prepend(Feedback):
    pass


class Take(Single):
    def step(self) -> bool:
        return self.finish() if self.passed == _count_of(self) else super().step()

    def route(self, chunk: Column) -> None:
        self.emit(wanted := chunk[: _count_of(self) - self.passed])
        self.passed += len(wanted)


class Skip(Single):
    def route(self, chunk: Column) -> None:
        self.emit(chunk[max(_count_of(self) - self.passed, 0) :])
        self.passed += len(chunk)


def _count_of(actor: Actor) -> int:
    return int(np.asarray(actor.fixed_values()[0]).item())


class Enumerate(Single):
    def route(self, chunk: Column) -> None:
        assert isinstance(self.operator.type, Struct)
        positions = np.arange(self.passed, self.passed + len(chunk), dtype=np.int64)
        self.emit(Fields(self.operator.type, [positions, chunk]))
        self.passed += len(chunk)


class Flatten(Single):
    def step(self) -> bool:
        """Windows overlap, so a chunk of them may have far more elements than it takes memory."""
        (channel,) = self.inputs
        if not channel.records:
            return super().step()
        arrays = channel.take(min(channel.head_size(), _STEP))
        assert isinstance(arrays, Ragged)
        count = int(np.searchsorted(np.cumsum(arrays._sizes()), 16 * _STEP)) + 1
        channel.put_back(arrays[count:])
        self.emit(end_to_end(arrays[:count]))
        return True


class Collect(Single):
    def __init__(self, op: Operator) -> None:
        super().__init__(op)
        self.chunks: list[Column] = []

    def route(self, chunk: Column) -> None:
        self.chunks.append(chunk)

    def result(self) -> Column:
        return as_array(concatenate(self.chunks or [empty(self.operator.inputs[0].type)]))


class TablePart(Actor):
    operator: graph.TablePart

    def step(self) -> bool:
        (table,) = self.fixed_values()
        assert isinstance(table, Ragged)
        rows, *others = table._shape
        low, high = (int(rows.item() * end) for end in (self.operator.low, self.operator.high))
        start = table._starts + low * math.prod(axis.item() for axis in others)
        return self.finish(
            Ragged._of(start, [np.array([high - low], np.int32), *others], table._values)
        )


class Window(Actor):
    operator: graph.Framing
    to_skip = 0
    # Every chunk of windows shares these, as fresh memory is slow to get.
    starts: NDArray = np.empty(0, np.int64)
    lengths: NDArray = np.empty(0, np.int32)

    def step(self) -> bool:
        (channel,), size, step = self.inputs, self.operator.size, self.operator.step
        if skipped := min(self.to_skip, channel.head_size()):
            channel.take(skipped)
            self.to_skip -= skipped
            return True
        if channel.records < size:
            if channel.closed and channel.records and isinstance(self.operator, graph.Blocks):
                self.emit(as_array(channel.take(channel.records)))
            return channel.closed and self.finish()
        head_size = channel.head_size() if channel.head_size() >= size else channel.records
        count = min((head_size - size) // step + 1, _STEP)
        values = channel.take((count - 1) * step + size)
        channel.put_back(values[count * step :])
        self.to_skip = max(0, step - size)
        if count > len(self.starts):
            self.starts = np.arange(0, count * step, step)
            self.lengths = np.full(count, size, np.int32)
        self.emit(Ragged._of(self.starts[:count], [self.lengths[:count]], values))
        return True


class Blocks(Window):
    pass


class _InStep(Actor):
    """Takes as many records from each input."""

    can_fault = True

    def wants(self, channel: Channel) -> bool:
        return self.can_run() and not channel.records

    def step(self) -> bool:
        if count := min(channel.head_size() for channel in self.inputs):
            self.route(*(channel.take(count) for channel in self.inputs))
            self.passed += count
            return True
        # What is still on its way round a feedback loop is not counted.
        counted = [x for x in self.inputs if x not in self.looped]
        if not any(channel.ended for channel in counted or self.inputs):
            return False
        if longer := next((channel for channel in counted if channel.records), None):
            short = next(channel for channel in counted if channel.ended)
            error = unequal_lengths(self.operator, short.name, longer.name, self.passed)
            raise RecordError(self.passed, error)
        return all(channel.ended for channel in counted) and self.finish(self.result())

    def route(self, *chunks: Column) -> None:
        raise NotImplementedError

    def result(self) -> Column | None:
        return None


class Zip(_InStep):
    def route(self, *chunks: Column) -> None:
        assert isinstance(self.operator.type, Struct)
        self.emit(Fields(self.operator.type, chunks))


class _WithKeys(_InStep):
    """Its second input is computed from its first, so the lengths cannot differ."""

    can_fault = False


class Filter(_WithKeys):
    def route(self, *chunks: Column) -> None:
        records, keep = chunks
        self.emit(records[np.flatnonzero(np.asarray(keep))])


class Top(_WithKeys):
    operator: graph.Top
    best: tuple[Column, Column] | None = None

    def route(self, *chunks: Column) -> None:
        records, keys = self._best(*chunks)
        if self.best:
            pairs = zip(self.best, (records, keys), strict=True)
            records, keys = self._best(*map(concatenate, pairs))
        self.best = compact(records), keys

    def _best(self, records: Column, keys: Column) -> tuple[Column, Column]:
        values, count = np.asarray(keys), self.operator.count
        # Ascending in these, the largest come first and NaNs last.
        ranks = -values if values.dtype.kind == "f" else ~values
        limit = np.partition(ranks, count - 1)[count - 1] if len(ranks) > count else ranks.max()
        likely = np.flatnonzero(~(ranks > limit))
        chosen = likely[np.argsort(ranks[likely], kind="stable")[:count]]
        return records[chosen], keys[chosen]

    def result(self) -> None:
        if self.best:
            self.emit(self.best[0])


class Scatter(_InStep):
    table: Column | None = None

    def _table(self) -> Column:
        if self.table is None:
            shared = elements(self.fixed_values()[0])
            self.table = shared[np.arange(len(shared))]
        return self.table

    def route(self, *chunks: Column) -> None:
        values, indices, table = chunks[0], np.asarray(chunks[1]), self._table()
        for k in np.flatnonzero((indices < 0) | (indices >= len(table)))[:1].tolist():
            problem = faults.Fault.INDEX.describe([indices[k], len(table)], "")
            position = self.operator.position._replace(kernel="scatter")
            raise RecordError(self.passed + k, KernelError(problem, position, self.passed + k))
        for target, source in zip(leaves(table), leaves(values), strict=True):
            target[indices] = source

    def result(self) -> Column:
        return as_array(self._table())


class Join(Actor):
    operator: graph.Join

    def __init__(self, op: graph.Join) -> None:
        super().__init__(op)
        self.taken = [0] * len(op.inputs)

    def _first_gap(self) -> tuple[float, int]:
        """The round, and the input, of the first record that has not arrived and is waited for."""
        gaps = [
            ((taken + channel.records) // weight, k)
            for k, (channel, taken, weight) in enumerate(self._each())
            if not channel.closed or self.looped
        ]
        return min(gaps, default=(math.inf, 0))

    def _each(self) -> list[tuple[Channel, int, int]]:
        return list(zip(self.inputs, self.taken, self.operator.weights, strict=True))

    def wants(self, channel: Channel) -> bool:
        return channel is self.inputs[self._first_gap()[1]]

    def step(self) -> bool:
        gap = self._first_gap()
        now = min((taken // w for channel, taken, w in self._each() if channel.records), default=0)
        last, late = min(gap, (now + _STEP // sum(self.operator.weights) + 1, -1))
        chunks, rounds = [], []
        for k, (channel, taken, weight) in enumerate(self._each()):
            if (count := min(int(last + (k <= late)) * weight - taken, channel.records)) > 0:
                chunks.append(channel.take(count))
                rounds.append(np.arange(taken, taken + count) // weight)
                self.taken[k] += count
        if not chunks:
            return self.inputs[gap[1]].closed and self.finish()
        self.emit(concatenate(chunks)[np.argsort(np.concatenate(rounds), kind="stable")])
        return True


class HeldSide:
    """The second stream of a cross, which is kept whole."""

    def __init__(self) -> None:
        self._chunks: list[Column] = []
        self.whole: Column | None = None

    def absorb(self, channel: Channel, op: Operator) -> bool:
        if channel.records:
            self._chunks.append(channel.take(channel.head_size()))
        elif channel.closed and self.whole is None:
            self.whole, self._chunks = concatenate(self._chunks or [empty(op.type)]), []
        else:
            return False
        return True


class Cross(Actor):
    def __init__(self, op: Operator) -> None:
        super().__init__(op)
        self.held = HeldSide()

    def wants(self, channel: Channel) -> bool:
        return channel is self.inputs[self.held.whole is None]

    def step(self) -> bool:
        first, ys = self.inputs[0], self.held.whole
        if ys is None:
            return self.held.absorb(self.inputs[1], self.operator.inputs[1])
        if not first.records:
            return first.closed and self.finish()
        xs = first.take(min(first.head_size(), _STEP // max(len(ys), 1) + 1))
        rows, columns = np.divmod(np.arange(len(xs) * len(ys)), max(len(ys), 1))
        assert isinstance(self.operator.type, Struct)
        self.emit(Fields(self.operator.type, [xs[rows], ys[columns]]))
        return True


# Each actor here runs the operator of its own name.
ROUTERS: dict[type[Operator], type[Actor]] = {
    getattr(graph, name): actor
    for name, actor in globals().items()
    if isinstance(actor, type) and issubclass(actor, Actor) and hasattr(graph, name)
}
