"""A function that Python calls directly, from kernel IR to lane IR."""

from dataclasses import replace

from streamlang.analysis.cost import count_work
from streamlang.ir import statements as ir
from streamlang.ir.layout import ColumnWriter, buffers_of, cursors_of
from streamlang.ir.statements import Const, Function, Operand, Operands, Statement, Value
from streamlang.ir.types import I64, NOTHING, Array, Type
from streamlang.ir.walk import Relinker, Rewriter, callees_first, reaches
from streamlang.passes.target import LaneMapping, Lowered, Spread, Target, Tuning

from ..common.convention import Variant
from ..common.driver import lower_function


def lower_call(
    function: Function, collected: Type | None, is_precise: bool, target: Target
) -> Lowered:
    """What is `collected` goes to output columns, which are its last parameters."""
    has_said = count_work(function).parallel_share or function.hints.lanes == 1
    spread = Spread.SCALAR if is_precise or reaches(function, ir.Report) else Spread.LOOPS
    tuning = Tuning(is_hosted=True, auto_parallelise=not has_said, unrolls=True, branchless=True)
    function = callees_first(function, lambda _, done: _Guarding(done))
    if collected:
        function = _Collector(collected).collecting(function)
    return lower_function(function, target, Variant(LaneMapping(spread), tuning=tuning))


class _Guarding(Relinker):
    """`checked=False` speeds up a kernel's programs. A call is how its author tries it out."""

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.Check) and statement.guards_calls:
            self.copy(statement, waived=False)
        else:
            super().visit(statement)


class _Collector(Rewriter, ColumnWriter):
    def __init__(self, type: Type) -> None:
        super().__init__()
        self.type, self.columns = type, [Value(x, "out") for x in buffers_of(type)]
        self.cursors = dict[Operand, int](zip(self.columns, cursors_of(type), strict=True))

    def collecting(self, function: Function) -> Function:
        body = function.body
        results = self.splice(body, *body.params)
        if not function.yields:
            self._append(results)
        body = ir.Block((*body.params, *self.columns), tuple(self.statements), ())
        return replace(function, body=body, params=(), returns=NOTHING, yields=None)

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.Call) and statement.callee.yields:
            self.splice(statement.callee.body, *self.all_new(statement.args))
        elif isinstance(statement, ir.Yield):
            self._append(self.all_new(statement.args))
        else:
            self.copy(statement)

    def _append(self, parts: Operands) -> None:
        place = self.value(ir.Reserve, [Const(I64, 1)], I64, cursor=0)
        self.store_value(self.type, self.columns, place, parts)

    def reserve(self, type: Array, heap: Operands, size: Operand) -> Operand:
        return self.value(ir.Reserve, [size], I64, cursor=self.cursors[heap[0]])
