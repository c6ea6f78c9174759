"""Which functions run quicker in 256-bit registers, on Intel's cores that have 512."""

from streamlang.ir import lane_statements as simd
from streamlang.ir import statements as ir
from streamlang.ir.ops import Op
from streamlang.ir.statements import Function, Statement
from streamlang.ir.types import Scalar, Vector, scalar_of
from streamlang.ir.walk import contains, walk, walk_with_depth

from .cpu import Cpu

_MOVES = simd.VectorLoad | simd.VectorStore
_OF_ANY_WIDTH = _MOVES | ir.Compute | ir.If | ir.Loop | simd.Splat | simd.LaneNumbers
_CHEAP = Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.FMA
_OPERATIONS_FOR_A_MOVE = 2


def is_scalar(statement: Statement) -> bool:
    return not any(isinstance(x.type, Vector) for x in (*statement.args, *statement.results))


def suits_half_width(function: Function, cpu: Cpu, is_hosted: bool) -> bool:
    edges = (*function.body.params, *function.body.results)
    if not cpu.has_dear_wide_vectors or any(isinstance(x.type, Vector) for x in edges):
        return False
    vectors = [x for x in walk(function.body.body) if not is_scalar(x)]
    if not all(isinstance(x, _OF_ANY_WIDTH) for x in vectors):
        return False
    return _is_bound_by_scalar_floats(function) or (is_hosted and _is_bound_by_moves(vectors))


def _is_bound_by_scalar_floats(function: Function) -> bool:
    """Whether a loop that carries a scalar float is as deep as any vector.

    With 512-bit work in flight the core shuts a port, and float sums take longer.
    """
    chains, vectors = [-1], [-1]
    for statement, depth in walk_with_depth(function.body.body):
        if not is_scalar(statement):
            vectors.append(depth)
        elif isinstance(statement, ir.For) and not contains(statement.body, ir.Loop):
            carries = any(isinstance(x.type, Scalar) and x.type.is_float for x in statement.carried)
            chains += [depth + 1] * (carries and all(map(is_scalar, walk([statement]))))
    return max(chains) >= max(vectors) > 1


def _is_bound_by_moves(vectors: list[Statement]) -> bool:
    """Whether it does little but load and store floats.

    A direct call works in NumPy's arrays, which are aligned only to 16 bytes. So it is likely that
    every 512-bit access spans two cache lines.
    """
    moves = [x for x in vectors if isinstance(x, _MOVES)]
    if not moves or not all(scalar_of(x.buffer.type).is_float for x in moves):
        return False
    if any(isinstance(x, ir.Loop) for x in vectors):  # its totals stay in registers
        return False
    computed = (x for x in vectors if isinstance(x, ir.Compute))
    work = [x.op for x in computed if any(scalar_of(arg.type).is_float for arg in x.args)]
    return all(op in _CHEAP for op in work) and len(work) <= _OPERATIONS_FOR_A_MOVE * len(moves)
