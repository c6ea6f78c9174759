"""What LLVM is asked to do for innermost loops of scalar code, as it would for C."""

from streamlang.ir import statements as ir
from streamlang.ir.arithmetic import TREE_BLOCK
from streamlang.ir.ops import Op
from streamlang.ir.statements import Function, Operand, Statement
from streamlang.ir.types import I32, MAX_LANES, scalar_of
from streamlang.ir.walk import contains, walk

from .cpu import Cpu
from .half_width import is_scalar, suits_half_width

_LARGEST_UNROLLED, _UNROLLED = 16, 4  # statements, and times


def shifts(loop: ir.Loop) -> bool:
    """Whether it only moves an array along, as a delay line does."""
    work = [x for x in loop.body.body if not (isinstance(x, ir.Compute) and x.op is Op.ADD)]
    match work:
        case [ir.Load() as load, ir.Store() as store] if isinstance(loop, ir.For):
            is_plain = store.value is load.result and store.when == ir.TRUE and not loop.carried
            return is_plain and load.buffer is store.buffer and abs(loop.step) == 1
    return False


def carried_extremes(function: Function) -> set[Statement]:
    """Of integers. LLVM would make branches of them, which are hard to predict."""
    found = set[Statement]()
    for loop in (x for x in walk(function.body.body) if isinstance(x, ir.For) and x.carried):
        if not contains(loop.body, ir.Loop) and all(map(is_scalar, walk([loop]))):
            late = set[Operand](loop.carried)
            for step in (x for x in loop.body.body if not late.isdisjoint(x.args)):
                late.update(step.results)
                if isinstance(step, ir.Compute) and step.op in (Op.MIN, Op.MAX):
                    found.add(step)
    return {x for x in found if scalar_of(x.result.type).is_integer}


def unrolling(loop: ir.Loop) -> int:
    """A short one spends much of its time on its own counter and branch."""
    body = list(walk(loop.body.body))
    if isinstance(loop, ir.For) and loop.was_parallel and loop.stop == ir.Const(I32, TREE_BLOCK):
        is_light = len(body) <= _LARGEST_UNROLLED and loop.step > 1  # the terms of a tree's block
        return (is_light and loop.trips) or 1
    is_short = isinstance(loop, ir.For) and len(body) <= _LARGEST_UNROLLED
    return _UNROLLED if is_short and all(map(is_scalar, body)) else 1


def is_one_pass(loop: ir.For) -> bool:
    """Whether it does little more than go once through an array, and so cannot take long."""
    body = list(walk(loop.body.body))
    used = (x for x in loop.body.body if isinstance(x, ir.Load | ir.Store | ir.View))
    chains = min(max(len(loop.carried), 1), _UNROLLED)  # as of loops that are jammed into it
    is_light = len(body) <= _LARGEST_UNROLLED * chains and abs(loop.step) <= MAX_LANES
    return is_light and any(x.index is loop.counter for x in used)


def attributes(function: Function, cpu: Cpu, is_hosted: bool) -> str:
    found = []
    if any(isinstance(x, ir.Loop) and shifts(x) for x in walk(function.body.body)):
        found.append('"no-builtins"')  # a call of memmove costs more than a short line does
    if suits_half_width(function, cpu, is_hosted):
        found += ['"prefer-vector-width"="256"', '"min-legal-vector-width"="256"']
    return "".join(f" {attribute}" for attribute in found)
