"""`int(x)` in scalar code on x86, whose instruction gives the least i64 for what does not fit.

So one comparison of integers stands for the range check, and after it LLVM drops the saturation.
"""

from collections.abc import Iterator

from streamlang.ir import statements as ir
from streamlang.ir.faults import Fault
from streamlang.ir.ops import Op
from streamlang.ir.statements import Operand, Statement
from streamlang.ir.types import F32, F64, I32

from .text import Body, Reg, constant

_INTRINSICS = {"float": ("llvm.x86.sse.cvttss2si64", 4), "double": ("llvm.x86.sse2.cvttsd2si64", 2)}


def checked_float(statement: Statement, definition: dict[Operand, Statement]) -> Operand | None:
    """The scalar float that a statement checks to fit in an i32, if it does."""
    if not isinstance(statement, ir.Check) or statement.fault is not Fault.WHOLE:
        return None
    both = definition.get(statement.ok)
    if not isinstance(both, ir.Compute) or both.op is not Op.AND:
        return None
    above, below = map(definition.get, both.args)
    if not isinstance(above, ir.Compute) or not isinstance(below, ir.Compute):
        return None
    x = above.right
    is_range = above.op in (Op.LT, Op.LE) and below.op is Op.LT and below.left is x
    bounds = ir.constant_of(above.left), ir.constant_of(below.right)
    is_whole = bounds in ((I32.low - 1, I32.high + 1), (I32.low, I32.high + 1))
    return x if is_range and is_whole and x.type in (F32, F64) else None


def covering_checks(
    block: ir.Block, floats: dict[Statement, Operand], definition: dict[Operand, Statement]
) -> Iterator[tuple[Statement, ir.Compute]]:
    """Each of those checks that an index check is sure to follow, with that one's test.

    Where faults need not be precise, one comparison of 64 bits does for both. The cast then loses
    its saturation, so it too must be sure to be followed by the index check.
    """
    pending: dict[Operand, Statement] = {}
    straight: set[Statement] = set()  # since the last statement that could go elsewhere
    for statement in block.body:
        straight.add(statement)
        if statement in floats:
            pending[floats[statement]] = statement
        elif statement.regions or isinstance(statement, ir.Exit | ir.Call):
            pending.clear()
            straight.clear()
            for region in statement.regions:
                yield from covering_checks(region, floats, definition)
        elif isinstance(statement, ir.Check):
            test = definition.get(statement.ok)
            if isinstance(test, ir.Compute) and test.op is Op.WITHIN and test in straight:
                cast = definition.get(test.left)
                if isinstance(cast, ir.Compute) and cast.op is Op.CONVERT and cast in straight:
                    if test.left.type is I32 and (covered := pending.pop(cast.left, None)):
                        yield covered, test


def whole_part(b: Body, x: Reg) -> Reg:
    name, lanes = _INTRINSICS[x.element]
    return b.call(name, "i64", 0, b.insert(constant(x.element, lanes, None), x, 0))


def truncated(b: Body, x: Reg) -> tuple[Reg, Reg]:
    """An i32, and whether it is the float's whole part."""
    wide = whole_part(b, x)
    return b.cast("trunc", wide, "i32"), b.compare("ult", b.binary("sub", wide, I32.low), 1 << 32)
