"""Runs a task by one recipe, a window of records at a time, and finds any that faults."""

import contextlib
from collections.abc import Sequence

from streamlang.errors import KernelError
from streamlang.ir.types import holds_arrays
from streamlang.passes.target import LaneMapping, Spread
from streamlang.runtime.backend import Cancellation
from streamlang.runtime.columns import Column, concatenate, records_in

from ..common.batches import are_regular, slides
from ..common.launch import Deoptimise, Launcher
from ..common.mapping import LOOPS
from .reordering import counted_order
from .variants import Variants

# Ragged records are sorted by size, and yields put back in order, within windows of this many.
_WINDOW = 1 << 16
_MOST_RECORDS = 1 << 30


class Execution:
    def __init__(self, variants: Variants) -> None:
        self.task, self.variants = variants.task, variants
        self.launch = Launcher(self.task, counted_order)

    @property
    def compile_seconds(self) -> float:
        return self.variants.compile_seconds

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        first, *others = batches
        if len(first) <= _MOST_RECORDS and self.variants.runs_in_turn(batches):
            with contextlib.suppress(Deoptimise):
                return self.launch(self.variants.build(LOOPS), batches, None, fixed, cancellation)
        is_sorted = holds_arrays(self.task.records[0]) and not (
            self.variants.promised.regular or slides(first) or are_regular(first)
        )
        in_windows = self.task.tags_outputs or is_sorted
        most = _WINDOW if in_windows and not others else _MOST_RECORDS
        step = max(1, most // max(1, records_in(others)))
        return self._in_parts(batches, 0, range(0, len(first) or 1, step), fixed, cancellation)

    def _in_parts(
        self,
        batches: Sequence[Column],
        side: int,
        starts: range,
        fixed: Sequence[Column],
        cancellation: Cancellation,
    ) -> Column:
        outputs = []
        for start in starts:
            part = list(batches)
            part[side] = batches[side][start : start + starts.step]
            try:
                outputs.append(self._run(part, fixed, cancellation))
            except KernelError as error:
                raise error._moved(start * records_in(batches[side + 1 :])) from None
        return concatenate(outputs)

    def _run(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        """Vector code only stops. Halving the batch finds the record, which deoptimises."""
        build, order = self.variants.choose(batches)
        try:
            return self.launch(build, batches, order, fixed, cancellation)
        except Deoptimise:
            pass
        for side, batch in enumerate(batches):
            if len(batch) > 1:
                halves = range(0, len(batch), (len(batch) + 1) // 2)
                return self._in_parts(batches, side, halves, fixed, cancellation)
        build_of = self.variants.build
        if build.mapping.spread is Spread.RECORDS:
            with contextlib.suppress(Deoptimise):
                return self.launch(build_of(LOOPS), batches, None, fixed, cancellation)
        return self.launch(build_of(LaneMapping(Spread.SCALAR)), batches, None, fixed, cancellation)
