"""One call of compiled code on one batch: its arguments, its scratch and its outputs."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from streamlang.errors import KernelError, Position
from streamlang.ir.faults import Fault, out_of_memory
from streamlang.ir.lane_statements import PACK_SLACK
from streamlang.ir.layout import columns_of
from streamlang.ir.task import Task
from streamlang.passes.driver import cursors_of, interleaves, yields_in_turn
from streamlang.passes.target import Spread
from streamlang.runtime.backend import Cancellation, Cancelled
from streamlang.runtime.columns import Column, NDArray, from_leaves, leaves, weight_of
from streamlang.runtime.limits import physical_memory, require_memory

from ..llvm.abi import Slot, Status
from ..native.builds import Code
from .memory import address_of, aligned, borrow, give_back, shortened, with_slack

# Vector code may use this much scratch. Records that need more are run one at a time.
LANE_SCRATCH_BYTES = 256 << 20
_GROWTH = 4
# Outputs are sized closely, as the allocator then reuses their memory instead of mapping more.
_HEADROOM, _SPARE_PLACES, _MOST_GUESSED = 1.125, 1 << 14, 1 << 26


class Unsuitable(Exception):
    """This build could not finish the batch: a check failed, or the scratch is over budget."""


def stable_order(sources: NDArray, records: int) -> NDArray:
    """The order that sorts outputs by the record that each came from."""
    # NumPy sorts 16-bit keys by radix.
    return np.argsort(sources.astype(np.uint16) if records <= 1 << 16 else sources, kind="stable")


class Launcher:
    """Remembers how much memory earlier batches needed, since running out means starting again."""

    def __init__(self, task: Task, sort: Callable[[NDArray, int], NDArray] = stable_order) -> None:
        self.task, self.sort = task, sort
        self.dtypes = [column.scalar.dtype for column in columns_of(task.output)]
        self.cursors = cursors_of(task.output)
        if task.tags_outputs:
            self.dtypes.append(np.dtype(np.int32))
            self.cursors.append(0)
        self.scratch_bytes = 1 << 20
        # For each output that grows: the most places taken for a record or an element of input.
        self.rates = [1.0] * (max(self.cursors) + 1)

    def __call__(
        self,
        build: Code,
        batches: Sequence[Column],
        order: NDArray | None,
        fixed: Sequence[Column],
        cancellation: Cancellation,
        team: int = 0,
    ) -> Column:
        inputs: list[int | NDArray] = []
        reads_beyond = interleaves(self.task, build.variant)
        for side, batch in enumerate(batches):
            if reads_beyond and side == build.variant.side % len(batches):
                batch = with_slack(batch)
            inputs += [len(batch), *map(np.ascontiguousarray, leaves(batch))]
        inputs += [] if order is None else [order]
        inputs += [np.ascontiguousarray(leaf) for column in fixed for leaf in leaves(column)]
        records = math.prod(map(len, batches))
        yields, scratch = self.task.function.yields, borrow(self.scratch_bytes)
        weight = max(records, *map(weight_of, batches), 1) if yields or self.rates[1:] else 1
        places = [min(int(rate * weight), _MOST_GUESSED) + _SPARE_PLACES for rate in self.rates]
        if self.task.serial and yields:
            places[0] = weight  # a scan yields for each record in its block
        elif not self.task.tags_outputs:
            places[0] = records
        while True:
            outputs = [
                np.empty(places[k] + PACK_SLACK * bool(k or yields), dtype)
                for k, dtype in zip(self.cursors, self.dtypes, strict=True)
            ]
            context = new_context(scratch, places, team)
            status, context = _call(build, [*inputs, *outputs], context, cancellation)
            taken = context[Slot.CURSORS :: 2]
            if status == Status.DONE:
                give_back(scratch)
                pairs = zip(self.rates, taken, strict=True)
                self.rates = [max(rate, _HEADROOM * used / weight) for rate, used in pairs]
                in_turn = yields_in_turn(self.task, build.variant)
                return self.collect(outputs, taken, records, in_turn)
            del outputs
            if status == Status.NEEDS_OUTPUT:
                rooms = zip(taken, places, strict=True)
                places = [_GROWTH * used if used > room else room for used, room in rooms]
                require_memory(max(taken) * max(dtype.itemsize for dtype in self.dtypes))
            elif status == Status.NEEDS_SCRATCH:
                scratch = self._more_scratch(build, context, len(scratch))
            else:
                raise Cancelled if status == Status.CANCELLED else _fault(build, context)

    def _more_scratch(self, build: Code, context: list[int], had: int) -> NDArray:
        wanted = context[Slot.SCRATCH_WANTED] - context[Slot.SCRATCH_START]
        spread = build.variant.spread
        limit = LANE_SCRATCH_BYTES if spread is Spread.RECORDS else physical_memory()
        size = max(wanted, min(max(2 * wanted, _GROWTH * had), limit))
        try:
            if wanted > limit:
                raise MemoryError
            scratch = aligned(size)
        except MemoryError:
            if spread is not Spread.NOTHING:
                raise Unsuitable from None
            position = Position(*build.sites[context[Slot.SITE]].position)
            raise KernelError(out_of_memory(wanted), position) from None
        self.scratch_bytes = min(size, LANE_SCRATCH_BYTES)
        return scratch

    def collect(
        self, outputs: list[NDArray], taken: list[int], records: int, in_turn: bool = False
    ) -> Column:
        yields = self.task.function.yields
        pairs = zip(outputs, self.cursors, strict=True)
        outputs = [shortened(x, taken[k]) if k or yields else x for x, k in pairs]
        column = from_leaves(self.task.output, iter(outputs))
        sources = outputs[-1]
        if in_turn or not self.task.tags_outputs or not (sources[1:] < sources[:-1]).any():
            return column
        return column[self.sort(sources, records)]


def new_context(scratch: NDArray, places: Sequence[int] = (), team: int = 0) -> Any:
    context = (ctypes.c_int64 * (Slot.CURSORS + 2 * len(places)))()
    context[Slot.SCRATCH_START] = address_of(scratch)
    context[Slot.SCRATCH_END] = address_of(scratch) + len(scratch)
    context[Slot.TEAM] = team
    context[Slot.CURSORS + 1 :: 2] = [*places]
    return context


def _call(
    build: Code, arguments: Sequence[int | NDArray], context: Any, cancellation: Cancellation
) -> tuple[int, list[int]]:
    words = [x if isinstance(x, int) else address_of(x) for x in arguments]
    packed = (ctypes.c_int64 * len(words))(*words)
    return build.entry(packed, context, ctypes.byref(cancellation.flag)), list(context)


def _fault(build: Code, context: list[int]) -> Exception:
    if build.variant.spread is not Spread.NOTHING:
        return Unsuitable()
    site = build.sites[context[Slot.SITE]]
    pairs = zip(context[Slot.DETAILS :], site.unsigned, strict=False)
    details = [value % 2**64 if unsigned else value for value, unsigned in pairs]
    problem = Fault[site.fault or ""].describe(details, site.wording)
    return KernelError(problem, Position(*site.position))
