"""One call of compiled code on one batch: its arguments, its scratch and its outputs."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from streamlang.errors import KernelError, Position
from streamlang.ir.faults import Fault, out_of_memory
from streamlang.ir.lane_statements import COMPRESS_SLACK
from streamlang.ir.layout import cursors_of
from streamlang.ir.task import Task
from streamlang.passes.target import Spread
from streamlang.runtime.backend import Cancellation, Cancelled
from streamlang.runtime.columns import Column, NDArray, records_in, shortened, weight_of
from streamlang.runtime.limits import physical_memory, require_memory

from ..llvm.abi import Site, Slot, Status
from .code import Code
from .convention import Signature, stable_order
from .memory import address_of, aligned, borrow, give_back, with_slack

# Vector code may use this much scratch. Records that need more are run one at a time.
LANE_SCRATCH_BYTES = 256 << 20
_GROWTH = 4
# Outputs are sized closely, as the allocator then reuses their memory instead of mapping more.
_HEADROOM, _SPARE_PLACES, _MOST_GUESSED = 1.125, 1 << 14, 1 << 26
# Pages that are never touched cost nothing, while one heavy batch can take seconds to run again.
_FIRST_BYTES = 1 << 24  # of scratch, and of what each cursor of the output counts


class Deoptimise(Exception):
    """This build could not finish the batch: a check failed, or the scratch is over budget."""


class Launcher:
    """Remembers how much memory earlier batches needed, since running out means starting again."""

    def __init__(self, task: Task, sort: Callable[[NDArray, int], NDArray] = stable_order) -> None:
        self.task, self.sort = task, sort
        self.scratch_bytes = _FIRST_BYTES
        # For each output that grows: the most places taken for a record or an element of input.
        self.rates = [1.0] * (max(cursors_of(task.output), default=0) + 1)
        self._is_guess, self._has_run = True, False

    def __call__(
        self,
        build: Code,
        batches: Sequence[Column],
        order: NDArray | None,
        fixed: Sequence[Column],
        cancellation: Cancellation,
        team: int = 0,
    ) -> Column:
        signature, batches = build.signature, list(batches)
        if signature.interleaves:
            batches[signature.side] = with_slack(batches[signature.side])
        given = signature.inputs(batches, order, fixed)
        inputs = [x if isinstance(x, int) else np.ascontiguousarray(x) for x in given]
        records = records_in(batches)
        yields, scratch = self.task.function.yields, borrow(self.scratch_bytes)
        weights = (
            len(x) * weight_of(x[:1]) if signature.is_regular else weight_of(x) for x in batches
        )
        weight = max(records, *weights, 1) if yields or self.rates[1:] else 1
        places = [min(int(rate * weight), _MOST_GUESSED) + _SPARE_PLACES for rate in self.rates]
        for k in range(len(places) * (not self._has_run)):
            size = sum(dtype.itemsize for dtype, cursor in signature.outputs if cursor == k)
            places[k] = max(places[k], _FIRST_BYTES // max(size, 1))
        if self.task.serial and yields:
            places[0] = weight  # a scan yields for each record in its block
        elif not self.task.tags_outputs:
            places[0] = records
        while True:
            outputs = [
                np.empty(places[k] + COMPRESS_SLACK * bool(k or yields), dtype)
                for dtype, k in signature.outputs
            ]
            context = new_context(scratch, places, team)
            status, context = build.call([*inputs, *outputs], context, cancellation), list(context)
            taken = context[Slot.CURSORS :: 2]
            if status == Status.DONE:
                give_back(scratch)
                self._learn([_HEADROOM * used / weight for used in taken], weight)
                return self.collect(signature, outputs, taken, records)
            del outputs
            if status == Status.NEEDS_OUTPUT:
                rooms = zip(taken, places, strict=True)
                places = [_GROWTH * used if used > room else room for used, room in rooms]
                require_memory(max(taken) * max(x.dtype.itemsize for x in signature.outputs))
            elif status == Status.NEEDS_SCRATCH:
                scratch = self._more_scratch(build, context, len(scratch))
            else:
                raise Cancelled if status == Status.CANCELLED else _fault(build, context)

    def _learn(self, rates: list[float], weight: int) -> None:
        """The first batch that is large enough to tell replaces the guess, up or down."""
        if self._is_guess and weight > _SPARE_PLACES:
            self.rates, self._is_guess = rates, False
        self.rates, self._has_run = list(map(max, self.rates, rates)), True

    def _more_scratch(self, build: Code, context: list[int], had: int) -> NDArray:
        wanted = context[Slot.SCRATCH_WANTED] - context[Slot.SCRATCH_START]
        spread = build.mapping.spread
        limit = LANE_SCRATCH_BYTES if spread is Spread.RECORDS else physical_memory()
        size = max(wanted, min(max(2 * wanted, _GROWTH * had), limit))
        try:
            if wanted > limit:
                raise MemoryError
            scratch = aligned(size)
        except MemoryError:
            if spread is not Spread.SCALAR:
                raise Deoptimise from None
            raise error_at(build.sites, context) from None
        self.scratch_bytes = min(size, LANE_SCRATCH_BYTES)
        return scratch

    def collect(
        self, signature: Signature, outputs: list[NDArray], taken: list[int], records: int
    ) -> Column:
        yields = self.task.function.yields
        pairs = zip(outputs, signature.outputs, strict=True)
        outputs = [shortened(x, taken[k]) if k or yields else x for x, (_, k) in pairs]
        return signature.result(outputs, taken[0] if yields else records, records, self.sort)


def new_context(scratch: NDArray, places: Sequence[int] = (), team: int = 0) -> Any:
    context = (ctypes.c_int64 * (Slot.CURSORS + 2 * len(places)))()
    context[Slot.SCRATCH_START] = address_of(scratch)
    context[Slot.SCRATCH_END] = address_of(scratch) + len(scratch)
    context[Slot.TEAM] = team
    context[Slot.CURSORS + 1 :: 2] = [*places]
    return context


def _fault(build: Code, context: list[int]) -> Exception:
    if build.mapping.spread is not Spread.SCALAR:
        return Deoptimise()
    return error_at(build.sites, context)


def error_at(sites: Sequence[Site], context: Sequence[int]) -> KernelError:
    """What has stopped a precise build: a check, or an allocation that cannot be had."""
    site = sites[context[Slot.SITE]]
    if not site.fault:
        wanted = context[Slot.SCRATCH_WANTED] - context[Slot.SCRATCH_START]
        return KernelError(out_of_memory(wanted), Position(*site.position))
    pairs = zip(context[Slot.DETAILS :], site.unsigned, strict=False)
    details = [value % 2**64 if unsigned else value for value, unsigned in pairs]
    problem = Fault[site.fault].describe(details, site.wording)
    return KernelError(problem, Position(*site.position))
