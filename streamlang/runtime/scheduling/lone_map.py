"""Calls a plan that is one map on one node of this machine, with no actors or queues."""

import contextlib
from collections.abc import Mapping
from functools import partial

from ...errors import KernelError
from ...ir import graph
from ...ir.graph import Operator
from ...ir.types import Struct
from ...plan.costs import Fusing
from ...plan.plan import Plan
from ..backend import Runner
from ..columns import Column, Fields
from ..interrupt import interruptibly


def lone_map(plan: Plan) -> graph.Map | None:
    """Its records are arguments, or a zip of them, and its results the program's."""
    op, *others = plan._graph.outputs
    if others or plan._regions or len(plan._used) != 1 or not isinstance(op, graph.Map):
        return None
    (source, *crossed), is_here = op.inputs, plan._stages[op].grain.fusing is Fusing.EVERYTHING
    read = *(source.inputs if isinstance(source, graph.Zip) else [source]), *op.fixed
    is_given = all(isinstance(x, graph.Parameter | graph.Constant) for x in read)
    return op if is_here and is_given and len(plan._stages) == 1 and not crossed else None


def call_map(op: graph.Map, runner: Runner, given: Mapping[Operator, Column]) -> Column | None:
    """None leaves it to a run, which knows what to say of a fault or of unequal streams."""
    (source,) = op.inputs
    if isinstance(source, graph.Zip):
        assert isinstance(source.type, Struct)
        if len({len(given[x]) for x in source.inputs}) > 1:
            return None
        batch: Column = Fields(source.type, [given[x] for x in source.inputs])
    else:
        batch = given[source]
    with contextlib.suppress(KernelError):
        return interruptibly(partial(runner, [batch], [given[x] for x in op.fixed]))
    return None
