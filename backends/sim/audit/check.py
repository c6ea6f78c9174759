"""Holds one kernel call of the fast path to what the stepper finds."""

from collections.abc import Sequence

import numpy as np

from streamlang.runtime.columns import Column, NDArray, compact, leaves, records_in

from ..timing.call_cost import CallCost
from ..timing.timer import UNSTEPPED
from .meanings import AuditError, Pointer
from .stepper import Stepper


def audit(
    cost: CallCost,
    batches: Sequence[Column],
    order: NDArray | None,
    fixed: Sequence[Column],
    output: Column,
) -> None:
    code, signature = cost.code, cost.code.signature
    records = records_in(batches)
    room = max(records, *map(len, leaves(output)))
    outputs = [np.zeros(room, x.dtype) for x in signature.outputs]
    given = [*signature.inputs(batches, order, fixed), *outputs]
    cursors = signature.cursor_count
    stepper = Stepper(cost.core, cost.timer.program, code.lowered.lanes, cursors)
    stepper.call(code.lowered.function, [x if isinstance(x, int) else Pointer(x) for x in given])
    name = code.task.function.name
    outputs = [array.copy() for array in outputs]
    stepped = code.launcher.collect(signature, outputs, stepper.cursors, records)[: len(output)]
    for ours, theirs in zip(leaves(compact(stepped)), leaves(compact(output)), strict=True):
        if not np.array_equal(ours, theirs, equal_nan=ours.dtype.kind == "f"):
            raise AuditError(f"stepping through '{name}' gave other outputs")
    counted = cost.tally.cycles - sum(cost.tally.limits[cause] for cause in UNSTEPPED)
    if stepper.cycles != counted:
        raise AuditError(f"'{name}' took {stepper.cycles:,} cycles when stepped, not {counted:,}")
