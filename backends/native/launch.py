"""One call of compiled code on one batch: its arguments, its scratch and its outputs."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlang.errors import KernelError, Position
from streamlang.ir.faults import Fault, out_of_memory
from streamlang.ir.layout import columns_of
from streamlang.ir.nodes import COPY_SLACK
from streamlang.ir.task import Task
from streamlang.passes.driver import cursors_of
from streamlang.passes.target import Spread
from streamlang.runtime.backend import Cancellation, Cancelled
from streamlang.runtime.columns import Column, NDArray, from_leaves, leaves, sizes_of
from streamlang.runtime.limits import physical_memory, require_memory

from ..llvm.abi import ALIGNMENT, PAGE, Slot, Status
from .builds import Code

# Vector code may use this much scratch. Records that need more are run one at a time.
LANE_SCRATCH_BYTES = 256 << 20
_GROWTH = 4


class Unsuitable(Exception):
    """This build could not finish the batch: a check failed, or the scratch is over budget."""


class Launcher:
    """Remembers how much memory earlier batches needed, since running out means starting again."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.dtypes = [column.scalar.dtype for column in columns_of(task.output)]
        self.cursors = cursors_of(task.output)
        if task.tags_outputs:
            self.dtypes.append(np.dtype(np.int32))
            self.cursors.append(0)
        self.scratch_bytes = 1 << 20
        self.places = [1 << 18] * (max(self.cursors) + 1)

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
        for batch in batches:
            inputs += [len(batch), *map(_with_slack, leaves(batch))]
        inputs += [] if order is None else [order]
        inputs += [np.ascontiguousarray(leaf) for column in fixed for leaf in leaves(column)]
        records = math.prod(map(len, batches))
        places, scratch = list(self.places), aligned(self.scratch_bytes)
        is_scan = self.task.serial and self.task.function.yields
        if is_scan and (sizes := sizes_of(batches[0])) is not None:
            places[0] = int(sizes.sum())  # it yields for each record in its block
        elif not self.task.tags_outputs:
            places[0] = records
        while True:
            outputs = [
                np.empty(places[k], x) for k, x in zip(self.cursors, self.dtypes, strict=True)
            ]
            context = new_context(scratch, places, team)
            status, context = _call(build, [*inputs, *outputs], context, cancellation)
            taken = context[Slot.CURSORS :: 2]
            if status == Status.DONE:
                return self.collect(outputs, taken, records)
            del outputs
            if status == Status.NEEDS_OUTPUT:
                pairs = zip(taken, places, strict=True)
                places = [_GROWTH * used if used > room else room for used, room in pairs]
                require_memory(max(taken) * max(dtype.itemsize for dtype in self.dtypes))
                self.places = [
                    min(max(pair), 1 << 26) for pair in zip(self.places, places, strict=True)
                ]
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

    def collect(self, outputs: list[NDArray], taken: list[int], records: int) -> Column:
        yields = self.task.function.yields
        for array, cursor in zip(outputs, self.cursors, strict=True):
            if cursor or yields:
                array.resize(taken[cursor], refcheck=False)
        column = from_leaves(self.task.output, iter(outputs))
        sources = outputs[-1]
        if not self.task.tags_outputs or not (sources[1:] < sources[:-1]).any():
            return column
        # NumPy sorts 16-bit keys by radix.
        keys = sources.astype(np.uint16) if records <= 1 << 16 else sources
        return column[np.argsort(keys, kind="stable")]


def _address(array: NDArray) -> int:
    address: int = array.__array_interface__["data"][0]
    return address


def aligned(size: int) -> NDArray:
    block = np.empty(size + 2 * ALIGNMENT, np.uint8)
    return block[-_address(block) % ALIGNMENT :][:size]


def _with_slack(array: NDArray) -> NDArray:
    """The array, where reading a little past its end cannot reach an unmapped page."""
    array = np.ascontiguousarray(array)
    if -(_address(array) + array.nbytes) % PAGE >= COPY_SLACK:
        return array
    padded = np.empty(len(array) + COPY_SLACK, array.dtype)
    padded[: len(array)] = array
    return padded


def new_context(scratch: NDArray, places: Sequence[int] = (), team: int = 0) -> Any:
    context = (ctypes.c_int64 * (Slot.CURSORS + 2 * len(places)))()
    context[Slot.SCRATCH_START] = _address(scratch)
    context[Slot.SCRATCH_END] = _address(scratch) + len(scratch)
    context[Slot.TEAM] = team
    context[Slot.CURSORS + 1 :: 2] = [*places]
    return context


def _call(
    build: Code, arguments: Sequence[int | NDArray], context: Any, cancellation: Cancellation
) -> tuple[int, list[int]]:
    words = [x if isinstance(x, int) else _address(x) for x in arguments]
    packed = (ctypes.c_int64 * len(words))(*words)
    return build.entry(packed, context, ctypes.byref(cancellation.flag)), list(context)


def _fault(build: Code, context: list[int]) -> Exception:
    if build.variant.spread is not Spread.NOTHING:
        return Unsuitable()
    site = build.sites[context[Slot.SITE]]
    pairs = zip(context[Slot.DETAILS :], site.unsigned, strict=False)
    details = [value % 2**64 if unsigned else value for value, unsigned in pairs]
    problem = Fault[site.fault or ""].describe(details, site.type_name)
    return KernelError(problem, Position(*site.position))
