"""A declared table as one kernel."""

from collections.abc import Sequence
from dataclasses import replace

from ...ir.builder import Builder
from ...ir.compose import call, make_task
from ...ir.layout import parts_of
from ...ir.ops import Op
from ...ir.statements import Function, Hints, Operands
from ...ir.types import Type
from ...passes.scalar.inline import inline_calls
from ..kernels.translate import translate
from .declarations import Table
from .schedules import solver
from .table_form import TableForm


def table_function(table: Table, types: Sequence[Type]) -> Function:
    """The whole table as one kernel, given arguments of these `types`."""
    form, position = TableForm(table, types), table.position
    method = "sequential" if table.method == "auto" else table.method
    schedule = solver(form, method)
    solve = translate(schedule, [x.type for x in schedule.signature.params], position)
    result = len(parts_of(table.signature.returns))

    def fill(b: Builder, *args: Operands) -> Operands:
        height, width, *state = call(b, form.start, *args)
        for value in state:
            form.algebra.require_member(b, value)
        shape = [b.op(Op.MAX, length, 0) for length in (height, width)]
        return call(b, solve, shape, state, *args)[:result]

    function = make_task(table.name, position, types, (), table.signature.returns, fill).function
    # Any other schedule has parallel loops of its own for the lanes.
    hints = table.cell.hints if method == "sequential" else Hints(lanes=1)
    # Inlined, the table's sizes can be followed to its loops by the cost model.
    return replace(inline_calls(function), hints=hints)
