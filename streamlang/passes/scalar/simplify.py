"""Folds constants, shares equal computations, and lifts pure ones out of loops.

It leaves memory and checks alone, and ends by removing dead code.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ...ir.builder import Operands, folded, fresh
from ...ir.lane_statements import LaneNumbers, Splat
from ...ir.ops import Op
from ...ir.statements import (
    FALSE,
    TRUE,
    Agree,
    Alloc,
    Block,
    Check,
    Compute,
    Const,
    Exit,
    For,
    Function,
    If,
    Loop,
    Operand,
    Parallel,
    Statement,
    Store,
    Table,
    Value,
    View,
    constant_of,
    is_undefined,
)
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
        self.definition: dict[Operand, Compute] = {}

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
        return result or self._pure(Compute, tuple(args), type, attributes)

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
        if isinstance(statement, Compute):
            self.definition[result] = statement
        return result

    def visit(self, statement: Statement) -> None:
        args = self.all_new(statement.args)
        match statement:
            case Compute(op=op, fast=fast):
                self.bind(statement.results, [self.compute(op, args, statement.result.type, fast)])
            case View() if constant_of(args[1]) == 0 and is_undefined(args[3]):
                if args[0].type == statement.result.type:
                    self.bind(statement.results, args[:1])
                else:
                    self.copy(statement)
            case Splat() if isinstance(args[0], Const):
                self.bind(statement.results, [Const(statement.result.type, args[0].value)])
            case View() | Table() | Splat() | LaneNumbers():
                pure = self._pure(
                    type(statement), args, statement.result.type, statement.attributes
                )
                self.bind(statement.results, [pure])
            case Agree() if isinstance(args[0], Const):
                self.bind(statement.results, args)
            case Check() if args[0] == TRUE:
                pass
            case Exit() if args[0] == FALSE:
                pass
            case Store() if args[4] == FALSE:
                pass
            case If():
                self._if(statement, args[0])
            case For() if _is_empty(args[0], args[1], statement.step):
                self.bind(statement.results, args[2:])
            case For() if _runs_once(statement, args[0], args[1]):
                self.bind(statement.results, self.splice(statement.body, args[0], *args[2:]))
            case Loop():
                self._loop(statement)
            case Parallel():
                self.copy(statement, regions=[self._region(statement.regions[0], repeats=True)])
            case _:
                self.copy(statement)

    def _if(self, statement: If, condition: Operand) -> None:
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

    def _loop(self, loop: Loop) -> None:
        """Finds carried values that never change, such as the lengths of two swapped rows."""
        inits = dict(zip(loop.carried, self.all_new(loop.inits), strict=True))
        steady = {param: init for param, init in inits.items() if not is_undefined(init)}

        def keeps(param: Value, value: Operand) -> bool:
            outside = value if isinstance(value, Const) else self.renamed.get(value)
            return is_undefined(value) or steady.get(value, outside) == inits[param]  # type: ignore[arg-type]

        nexts = dict(zip(loop.carried, loop.body.results, strict=True))
        while changing := [param for param in steady if not keeps(param, nexts[param])]:
            for param in changing:
                del steady[param]
        settled = [
            (result, steady[param])
            for k, (result, param) in enumerate(zip(loop.results, loop.carried, strict=True))
            if param in steady and all(keeps(param, exit.args[1 + k]) for exit in loop.exits)
        ]
        fixed = {k: steady[p] for k, p in enumerate(loop.body.params) if p in steady}
        self.copy(loop, regions=[self._region(loop.body, True, fixed)])
        self.renamed.update(settled)


def _is_empty(start: Operand, stop: Operand, step: int) -> bool:
    first, last = constant_of(start), constant_of(stop)
    return start == stop or (None not in (first, last) and not range(first, last, step))


def _runs_once(loop: For, start: Operand, stop: Operand) -> bool:
    """A loop with scratch stays, as its end frees that."""
    first, last = constant_of(start), constant_of(stop)
    is_once = None not in (first, last) and len(range(first, last, loop.step)) == 1
    return is_once and not loop.exits and not contains(loop.body, Alloc)
