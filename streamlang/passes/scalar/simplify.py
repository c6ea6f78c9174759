"""Constant folding, common subexpressions, and loop-invariant code motion for pure statements.

It leaves memory and checks alone, and ends by removing dead code.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ...ir import statements as ir
from ...ir.builder import folded, fresh
from ...ir.lane_statements import LaneNumbers, Splat
from ...ir.ops import Op
from ...ir.statements import Block, Function, Operand, Operands, Statement, Value, constant_of
from ...ir.types import BOOL, ValueType, Vector
from ...ir.walk import Rewriter, contains
from .dead_code import remove_dead_code
from .identities import simpler


def simplify(function: Function) -> Function:
    return remove_dead_code(_Simplifier().rewrite(function))


class _Scope(NamedTuple):
    statements: list[Statement]
    known: dict[object, Value]
    repeats: bool


class _Simplifier(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self.scopes: list[_Scope] = []
        self.level: dict[Operand, int] = {}
        self.definition: dict[Operand, ir.Compute] = {}

    @contextmanager
    def _scope(self, params: Sequence[Value], repeats: bool) -> Iterator[list[Statement]]:
        with self.region() as body:
            self.level |= dict.fromkeys(params, len(self.scopes))
            self.scopes.append(_Scope(body, {}, repeats))
            yield body
            self.scopes.pop()

    def copy_block(self, block: Block) -> Block:
        return self._region(block, repeats=False)

    def _region(
        self, block: Block, repeats: bool, fixed: dict[int, Operand] | None = None
    ) -> Block:
        params = fresh(block.params)
        with self._scope(params, repeats) as body:
            results = self.splice(block, *((fixed or {}).get(k, p) for k, p in enumerate(params)))
        return Block(params, tuple(body), results)

    def append(self, statement: Statement) -> None:
        self.level |= dict.fromkeys(statement.results, len(self.scopes) - 1)
        super().append(statement)

    def compute(self, op: Op, args: Operands, type: ValueType, fast: bool = False) -> Operand:
        result = folded(op, args, type) or simpler(self, op, args, type, self.definition.get)
        attributes: dict[str, object] = {"op": op, "fast": True} if fast else {"op": op}
        return result or self._pure(ir.Compute, tuple(args), type, attributes)

    def _pure(
        self,
        kind: type[Statement],
        args: tuple[Operand, ...],
        type: ValueType,
        attributes: dict[str, object],
    ) -> Value:
        key = (kind, args, type, *attributes.values())
        earliest = max((self.level.get(arg, 0) for arg in args), default=0)
        for scope in self.scopes[earliest:]:
            if key in scope.known:
                return scope.known[key]
        loops = (k for k in range(earliest + 1, len(self.scopes)) if self.scopes[k].repeats)
        level = next(loops, len(self.scopes)) - 1
        result = self.scopes[level].known[key] = Value(type)
        statement = kind(args, (result,), (), self.position, attributes)
        self.scopes[level].statements.append(statement)
        self.level[result] = level
        if isinstance(statement, ir.Compute):
            self.definition[result] = statement
        return result

    def visit(self, statement: Statement) -> None:
        new = self.new
        match statement:
            case ir.Compute(op=op, fast=fast):
                args = self.all_new(statement.args)
                self.bind(statement.results, [self.compute(op, args, statement.result.type, fast)])
            case ir.View() if constant_of(new(statement.index)) == 0 and ir.is_undefined(
                new(statement.extent)
            ):
                if statement.buffer.type == statement.result.type:
                    self.bind(statement.results, [new(statement.buffer)])
                else:
                    self.copy(statement)
            case Splat() if isinstance(scalar := new(statement.scalar), ir.Const):
                self.bind(statement.results, [ir.Const(statement.result.type, scalar.value)])
            case ir.View() | ir.Table() | Splat() | LaneNumbers():
                args, gives = self.all_new(statement.args), statement.result.type
                pure = self._pure(type(statement), args, gives, statement.attributes)
                self.bind(statement.results, [pure])
            case ir.Agree() if isinstance(new(statement.value), ir.Const):
                self.bind(statement.results, [new(statement.value)])
            case ir.Check() if new(statement.ok) == ir.TRUE:
                pass
            case ir.Exit() if new(statement.condition) == ir.FALSE:
                pass
            case ir.Store() if new(statement.when) == ir.FALSE:
                pass
            case ir.If():
                self._if(statement, new(statement.condition))
            case ir.For() if self._trips(statement) == 0:
                self.bind(statement.results, self.all_new(statement.inits))
            case ir.For() if self._runs_once(statement):
                first = self.all_new([statement.start, *statement.inits])
                self.bind(statement.results, self.splice(statement.body, *first))
            case ir.Loop():
                self._loop(statement)
            case ir.Parallel():
                self.copy(statement, regions=[self._region(statement.body, repeats=True)])
            case _:
                self.copy(statement)

    def _if(self, statement: ir.If, condition: Operand) -> None:
        if constant_of(condition) is not None:
            taken = statement.regions[0 if constant_of(condition) else 1]
            self.bind(statement.results, self.splice(taken))
            return
        arms = [self.copy_block(region) for region in statement.regions]
        self.copy(statement, regions=arms)
        for result, a, b in zip(statement.results, arms[0].results, arms[1].results, strict=True):
            if max(self.level.get(a, 0), self.level.get(b, 0)) < len(self.scopes):
                test = condition
                if isinstance(result.type, Vector):
                    test = self._pure(Splat, (condition,), Vector(BOOL, result.type.lanes), {})
                self.bind([result], [self.op(Op.SELECT, test, a, b)])

    def _loop(self, loop: ir.Loop) -> None:
        """Finds redundant phis: carried values that never change, as two swapped rows' lengths."""
        inits = dict(zip(loop.carried, self.all_new(loop.inits), strict=True))
        redundant = {param: init for param, init in inits.items() if not ir.is_undefined(init)}

        def keeps(param: Value, value: Operand) -> bool:
            outside = value if isinstance(value, ir.Const) else self.renamed.get(value)
            return ir.is_undefined(value) or redundant.get(value, outside) == inits[param]  # type: ignore[arg-type]

        nexts = dict(zip(loop.carried, loop.body.results, strict=True))
        while changing := [param for param in redundant if not keeps(param, nexts[param])]:
            for param in changing:
                del redundant[param]
        settled = [
            (result, redundant[param])
            for k, (result, param) in enumerate(zip(loop.results, loop.carried, strict=True))
            if param in redundant and all(keeps(param, exit.values[k]) for exit in loop.exits)
        ]
        fixed = {k: redundant[p] for k, p in enumerate(loop.body.params) if p in redundant}
        self.copy(loop, regions=[self._region(loop.body, True, fixed)])
        self.renamed.update(settled)

    def _runs_once(self, loop: ir.For) -> bool:
        """A loop with scratch stays, as its end frees that."""
        is_once = self._trips(loop) == 1
        return is_once and not loop.exits and not contains(loop.body, ir.Alloc)

    def _trips(self, loop: ir.For) -> int | None:
        start, stop = self.all_new(loop.bounds)
        first, last = (0, 0) if start == stop else map(constant_of, (start, stop))
        return None if None in (first, last) else len(range(first, last, loop.step))
