"""Which values of a function a machine must really work out in full."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from streamlang.ir import lane_statements as simd
from streamlang.ir import statements as ir
from streamlang.ir.ops import Op
from streamlang.ir.statements import Function, Operand, Statement
from streamlang.ir.types import I32, scalar_of
from streamlang.ir.walk import flows, reachable, walk

# The low half of the result depends only on the low halves of the operands.
_LOW_HALF = {Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.AND, Op.OR, Op.XOR, Op.NOT, Op.SHL, Op.SELECT}
_MOVES = (simd.Splat, simd.PrefixSum, simd.ReduceLanes)


def _closure(function: Function, seeds: Callable[[Statement], Iterable[Operand]]) -> set[Operand]:
    """The values that flow into one that `seeds` names or that the function returns."""
    sources: dict[Operand, list[Operand]] = defaultdict(list)
    roots: list[Operand] = list(function.body.results)
    for statement in walk(function.body.body):
        roots += seeds(statement)
        for target, source in flows(statement):
            sources[target].append(source)
        if isinstance(statement, (ir.Compute, *_MOVES)):
            sources[statement.result] += statement.args
    return set(reachable(roots, sources.__getitem__))


def wide_values(function: Function) -> set[Operand]:
    """Those whose upper half matters. The IR's addresses have 64 bits, but these machines' 32."""

    def seeds(statement: Statement) -> Iterable[Operand]:
        if isinstance(statement, ir.Store | simd.VectorStore | simd.Scatter):
            return [statement.value]
        if isinstance(statement, ir.Compute) and statement.op not in _LOW_HALF:
            narrows = statement.op is Op.CONVERT and scalar_of(statement.result.type) is I32
            return () if narrows else statement.args
        return ()

    return _closure(function, seeds)


def steering_values(function: Function, flattened: set[Statement]) -> set[Operand]:
    """Those that decide a jump. A check or a flattened branch needs no vote of the lanes."""

    def seeds(statement: Statement) -> Iterable[Operand]:
        if isinstance(statement, ir.Exit | ir.If) and statement not in flattened:
            return [statement.condition]
        return ()

    return _closure(function, seeds)
