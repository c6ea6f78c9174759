"""Holds one kernel call of the fast path to what the stepper finds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlang.runtime.columns import Column, NDArray, compact, leaves

from ..timing.call_cost import Effort
from ..timing.timer import UNSTEPPED
from .meanings import AuditError, Pointer
from .stepper import Stepper


def audit(
    effort: Effort,
    batches: Sequence[Column],
    order: NDArray | None,
    fixed: Sequence[Column],
    output: Column,
) -> None:
    code, launcher = effort.code, effort.code.launcher
    records = math.prod(map(len, batches))
    room = max(records, *map(len, leaves(output)))
    outputs = [np.zeros(room, dtype) for dtype in launcher.dtypes]
    args: list[Any] = [x for batch in batches for x in (len(batch), *map(Pointer, leaves(batch)))]
    args += [] if order is None else [Pointer(order)]
    args += [Pointer(leaf) for column in fixed for leaf in leaves(column)]
    cursors = max(launcher.cursors) + 1
    stepper = Stepper(effort.core, effort.timer.program, code.lowered.lanes, cursors)
    stepper.call(code.lowered.function, [*args, *map(Pointer, outputs)])
    name = code.task.function.name
    outputs = [array.copy() for array in outputs]
    stepped = launcher.collect(outputs, stepper.cursors, records)[: len(output)]
    for ours, theirs in zip(leaves(compact(stepped)), leaves(compact(output)), strict=True):
        if not np.array_equal(ours, theirs, equal_nan=ours.dtype.kind == "f"):
            raise AuditError(f"stepping through '{name}' gave other outputs")
    counted = effort.tally.cycles - sum(effort.tally.limits[cause] for cause in UNSTEPPED)
    if stepper.cycles != counted:
        raise AuditError(f"'{name}' took {stepper.cycles:,} cycles when stepped, not {counted:,}")
