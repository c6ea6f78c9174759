"""A region as a task, for the backends that run it elsewhere than in this process's memory.

Its one record is a tuple of the control block, the inputs, the states and what is held. Its fixed
values are the other banks. It returns a tuple of all the arrays that the function writes.
"""

from dataclasses import replace

from ..ir import statements as ir
from ..ir.builder import Builder
from ..ir.compose import make_task
from ..ir.layout import cursors_of
from ..ir.statements import Operand, Operands
from ..ir.task import Task
from ..ir.types import Array, Buffer, tuple_of
from .control import Fifo, Pool
from .executive import region_function
from .layout import Layout, Role
from .terms import Term, Words, copy, word


def sorted_parameters(layout: Layout) -> tuple[list[int], list[int], list[int]]:
    """The numbers of the function's parameters that are in the record, fixed, and in the result."""
    fixed = [k for bank in layout.banks if bank.role is Role.READ for k in bank.columns]
    roles, apart = [role for _, role in layout.parameters], set(fixed)
    record = [k for k, role in enumerate(roles) if role is not Role.WRITE and k not in apart]
    return record, fixed, [k for k, role in enumerate(roles) if role is not Role.READ]


def region_task(layout: Layout) -> Task:
    function, (record, fixed, result) = region_function(layout), sorted_parameters(layout)
    arrays = [Array(scalar, 1) for scalar, _ in layout.parameters]

    def fill(b: Builder, *args: Operands) -> Operands:
        flat = [part for arg in args for part in arg]
        buffers: dict[int, Operand] = dict(zip([*record, *fixed], flat[::2], strict=True))
        lengths = {k: Term(b, x) for k, x in zip([*record, *fixed], flat[1::2], strict=True)}
        rooms = lengths | _written(layout, Words(buffers[0], word(b, 0)), is_room=True)
        for k in result:
            type, size = Buffer(layout.parameters[k][0]), [rooms[k].wide.operand]
            made = b.value(ir.Alloc, size, type, zeroed=False, returned=True)
            if k in buffers:
                copy(made, buffers[k], lengths[k])
            buffers[k] = made
        b.add(ir.Call, [buffers[k] for k in range(len(arrays))], callee=function)
        lengths |= _written(layout, Words(buffers[0], word(b, 0)), is_room=False)
        return [part for k in result for part in (buffers[k], lengths[k].narrow)]

    given, output = (tuple_of(*(arrays[k] for k in own)) for own in (record, result))
    task = make_task(
        function.name, function.position, [given], [arrays[k] for k in fixed], output, fill
    )
    return replace(task, serial=True, of_streams=True)


def _written(layout: Layout, header: Words, is_room: bool) -> dict[int, Term]:
    """The room that each array needs before a call, or how much of it the call has filled."""
    found = {}
    for edge in layout.outputs:
        for column, cursor in zip(edge.columns, cursors_of(edge.op.type), strict=False):
            assert isinstance(column, int)
            fifo = header.after(edge.at + cursor * Fifo.SIZE)
            found[column] = fifo[Fifo.CAPACITY] if is_room else fifo[Fifo.END] - fifo[Fifo.BASE]
    for k, at in enumerate(layout.pools.values()):
        found[layout.held + 2 * k + 1] = header[at + (Pool.ELEMENTS if is_room else Pool.HELD)]
    return found
