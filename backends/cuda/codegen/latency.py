"""Lets a thread have the loads of several iterations in flight at once.

A card runs a thread's instructions in order, and its assembler moves no load above a store that
might be to the same place. So the busiest innermost loops are unrolled, and their stores are put
off for as long as no later access can tell. This comes after the barriers are placed, so only a
thread's own accesses need keep their order.
"""

from collections import Counter

from streamlang.analysis.cost import with_frequency
from streamlang.analysis.inequalities import Facts
from streamlang.ir import lane_statements as simd
from streamlang.ir import statements as ir
from streamlang.ir.builder import UNIT_STRIDE
from streamlang.ir.operands import Effect
from streamlang.ir.ops import Op
from streamlang.ir.statements import Block, Function, Operand, Operands, Statement
from streamlang.ir.types import I32, SAFE_OFFSET
from streamlang.ir.walk import Relinker, callees_first, contains, walk

_MOST_COPIES = 4
_LARGEST_BODY, _MOST_LOADS = 320, 32  # in all the copies. More loads than this spill registers
_LEAST_SHARE = 0.03  # of a function's work, for a loop to repay the longer compile
_HARMLESS = Effect.STOP | Effect.ASSUME | Effect.CONVERGE  # a part that stops is run again


def with_loads_in_flight(root: Function) -> Function:
    return callees_first(callees_first(root, _Unroller), _Sinker)


def _is_plain(statement: Statement) -> bool:
    """Whether all that it does to memory is in its accesses."""
    others = (x for x in walk([statement]) if not isinstance(x, ir.Access))
    return all(x.has_only(_HARMLESS) for x in others)


class _Unroller(Relinker):
    def __init__(self, function: Function, done: dict[Function, Function]) -> None:
        super().__init__(done)
        self.work = dict(with_frequency(function.body.body))
        self.least_work = _LEAST_SHARE * sum(self.work.values())

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.For) and (copies := self._copies(statement)) > 1:
            self._unroll(statement, copies)
        else:
            super().visit(statement)

    def _copies(self, loop: ir.For) -> int:
        """A longer step could take the counter of the unrolled loop past the end of an i32."""
        if abs(loop.step) != 1 or contains(loop.body, ir.Loop) or not _is_plain(loop):
            return 1
        body = [*walk(loop.body.body)]
        loads = sum(isinstance(x, ir.Access) for x in body if x.results)
        if not loads or sum(self.work.get(x, 0) for x in body) < self.least_work:
            return 1
        most = min(
            _MOST_COPIES,
            _LARGEST_BODY // len(body),
            _MOST_LOADS // loads,
            loop.trips or _MOST_COPIES,
        )
        return 1 << max(most, 1).bit_length() - 1

    def _unroll(self, loop: ir.For, copies: int) -> None:
        def body(counter: Operand, carried: Operands) -> Operands:
            for k in range(copies):
                own = self.op(Op.ADD, counter, k * loop.step) if k else counter
                carried = self.splice(loop.body, own, *carried)
            return carried

        self.copy(loop, args=self.unrolled(loop, copies, body))


class _Sinker(Relinker):
    def __init__(self, function: Function, done: dict[Function, Function]) -> None:
        super().__init__(done)
        self.facts = Facts(function)

    def copy_regions(self, statement: Statement) -> list[Block]:
        if isinstance(statement, ir.Loop) and not contains(statement.body, ir.Loop):
            block = statement.body
            return [self.copy_block(Block(block.params, self._sunk(block), block.results))]
        return super().copy_regions(statement)

    def _sunk(self, block: Block) -> tuple[Statement, ...]:
        ordered: list[Statement] = []
        waiting: list[ir.Access] = []
        for statement in block.body:
            if isinstance(statement, ir.Access) and not statement.results:
                waiting.append(statement)
                continue
            accesses = [x for x in walk([statement]) if isinstance(x, ir.Access)]
            are_apart = (self._are_apart(a, b) for a in waiting for b in accesses)
            if not (_is_plain(statement) and all(are_apart)):
                ordered += waiting
                waiting.clear()
            ordered.append(statement)
        return (*ordered, *waiting)

    def _are_apart(self, a: ir.Access, b: ir.Access) -> bool:
        if a.space is None or b.space is None:
            return False
        if a.space != b.space:
            return True
        if not all(isinstance(x, simd.VectorLoad | simd.VectorStore) for x in (a, b)):
            return False
        gaps, ours, theirs = Counter[Operand](), a.buffer, b.buffer
        while ours != theirs:
            x, y = map(self.facts.definition.get, (ours, theirs))
            if not (isinstance(x, ir.View) and isinstance(y, ir.View) and x.stride == y.stride):
                return False
            if x.index.type is not I32 or y.index.type is not I32:
                return False
            gap = self.facts.modular(x.index).minus(self.facts.modular(y.index))
            if gap.terms or abs(gap.constant) >= SAFE_OFFSET:
                return False
            if isinstance(x.stride, ir.Const):
                gaps[UNIT_STRIDE] += gap.constant * x.stride.value
            else:
                gaps[x.stride] += gap.constant
            ours, theirs = x.buffer, y.buffer
        # Rows that can be written are never 0 elements apart.
        return sum(map(bool, gaps.values())) == 1
