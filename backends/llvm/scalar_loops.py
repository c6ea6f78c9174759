"""What LLVM is asked to do for innermost loops of scalar code, as it would for C."""

from streamlang.ir import statements as ir
from streamlang.ir.arithmetic import TREE_BLOCK
from streamlang.ir.ops import Op
from streamlang.ir.statements import Function
from streamlang.ir.types import I32, MAX_LANES
from streamlang.ir.walk import walk

from .cpu import Cpu
from .half_width import is_scalar, suits_half_width

_LARGEST_UNROLLED, _UNROLLED = 16, 4  # statements, and times
_LARGEST_PASS = 4 * _LARGEST_UNROLLED  # as of a loop into which four are jammed


def shifts(loop: ir.Loop) -> bool:
    """Whether it only moves an array along, as a delay line does."""
    work = [x for x in loop.body.body if not (isinstance(x, ir.Compute) and x.op is Op.ADD)]
    match work:
        case [ir.Load() as load, ir.Store() as store] if isinstance(loop, ir.For):
            is_plain = store.value is load.result and store.when == ir.TRUE and not loop.carried
            return is_plain and load.buffer is store.buffer and abs(loop.step) == 1
    return False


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
    is_light = len(body) <= _LARGEST_PASS and abs(loop.step) <= MAX_LANES
    return is_light and any(x.index is loop.counter for x in used)


def attributes(function: Function, cpu: Cpu, is_hosted: bool) -> str:
    found = []
    if any(isinstance(x, ir.Loop) and shifts(x) for x in walk(function.body.body)):
        found.append('"no-builtins"')  # a call of memmove costs more than a short line does
    if suits_half_width(function, cpu, is_hosted):
        found += ['"prefer-vector-width"="256"', '"min-legal-vector-width"="256"']
    return "".join(f" {attribute}" for attribute in found)
