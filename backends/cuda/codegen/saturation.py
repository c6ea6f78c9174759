"""Saturating sums of narrow integers, for a card whose registers all have 32 bits.

Each is a sum of whole words, clamped. Where such sums are most of a type's arithmetic, its values
stay in whole words from load to store, and so need not be extended again after every step.
Clamps commute with minima and maxima, so several sums that meet in one share their clamps.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from streamlang.analysis.cost import with_frequency
from streamlang.ir import statements as ir
from streamlang.ir.builder import fresh
from streamlang.ir.operands import NUMBER, Effect, operand
from streamlang.ir.ops import COMPARISONS, Op
from streamlang.ir.statements import Block, Const, Function, Operand, Operands, Statement, Value
from streamlang.ir.types import I32, Scalar, ValueType, scalar_of
from streamlang.ir.walk import Rewriter, callees_first, use_counts, walk

_SUMS = {Op.ADD_SAT: Op.ADD, Op.SUB_SAT: Op.SUB}
_WRAPPING = {Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.SHL}
# These give the same on extended operands, and their results need no extending.
_EXACT = COMPARISONS | {Op.SELECT, Op.AND, Op.OR, Op.XOR, Op.SHR}


class Opaque(Statement, effects=Effect.NONE):
    """Gives an i32 whose range LLVM does not know, and so cannot make narrow again."""

    value: Operand = operand(NUMBER)


class _Unclamped(NamedTuple):
    word: Operand
    clamps: frozenset[Op] = frozenset()  # MAX if it may be too low, and MIN if too high


def in_whole_words(root: Function) -> Function:
    return callees_first(root, _Promoter)


def _is_narrow(type: ValueType) -> bool:
    return isinstance(type, Scalar) and type.is_integer and type.bits < I32.bits


def _mostly_saturating(function: Function) -> set[ValueType]:
    balance = Counter[ValueType]()
    for x, frequency in with_frequency(function.body.body):
        if isinstance(x, ir.Compute) and _is_narrow(x.result.type):
            balance[x.result.type] += frequency * ((x.op in _SUMS) - (x.op in _WRAPPING))
    return {type for type, excess in balance.items() if excess > 0}


class _Promoter(Rewriter):
    def __init__(self, function: Function, done: dict[Function, Function]) -> None:
        super().__init__()
        self.done, self.promoted = done, _mostly_saturating(function)
        self.uses, self.unclamped = use_counts(function.body), dict[Operand, _Unclamped]()
        found = (x for x in walk(function.body.body) if isinstance(x, ir.Compute))
        self.compared = Counter(arg for x in found if x.op in (Op.MIN, Op.MAX) for arg in x.args)

    def rewrite(self, function: Function) -> Function:
        def body(*params: Operand) -> Operands:
            self._give(function.body.params, params)
            self.visit_all(function.body.body)
            return [*map(self._as_it_was, function.body.results)]

        return replace(function, body=self.block(fresh(function.body.params), body))

    def new(self, operand: Operand) -> Operand:
        if isinstance(operand, Const) and operand.type in self.promoted:
            return Const(I32, operand.value)
        return super().new(operand)

    def _held(self, old: Value) -> Value:
        return Value(I32 if old.type in self.promoted else old.type, old.name)

    def _as_it_was(self, old: Operand) -> Operand:
        if isinstance(old, Const) or old.type not in self.promoted:
            return super().new(old)
        return self.convert(self.new(old), scalar_of(old.type))

    def _extended(self, narrow: Operand) -> Operand:
        return self.value(Opaque, [self.convert(narrow, I32)], I32)

    def _give(self, old: tuple[Value, ...], narrow: Operands) -> None:
        self.bind(old, [self._extended(x) if x.type in self.promoted else x for x in narrow])

    def copy_block(self, block: Block) -> Block:
        def body(*params: Operand) -> Operands:
            self.splice(block, *params)
            return [*map(self.new, block.results)]

        return self.block([*map(self._held, block.params)], body)

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.Compute) and self._in_words(statement):
            return
        kind, attributes = type(statement), statement.attributes
        if statement.regions or isinstance(statement, ir.Exit):
            args, regions = [*map(self.new, statement.args)], self.copy_regions(statement)
            results = tuple(map(self._held, statement.results))
            self.append(kind(args, results, tuple(regions), statement.position, attributes))
            self.bind(statement.results, results)
            return
        if isinstance(statement, ir.Call):
            attributes = attributes | {"callee": self.done[statement.callee]}
        args, results = [*map(self._as_it_was, statement.args)], fresh(statement.results)
        self.append(kind(args, results, (), statement.position, attributes))
        self._give(statement.results, results)

    def _in_words(self, x: ir.Compute) -> bool:
        """Emits it, if it is better done on whole words."""
        result, is_promoted = x.result, x.left.type in self.promoted
        if x.op in _SUMS and _is_narrow(result.type):
            self._clamp(result, self._sum(x))
        elif is_promoted and x.op in (Op.MIN, Op.MAX):
            self._clamp(result, self._extreme(x))
        elif is_promoted and x.op in _EXACT:
            args = [*map(self.new, x.args)]
            self.bind(x.results, [self.compute(x.op, args, self._held(result).type)])
        elif is_promoted and x.op is Op.CONVERT:
            self._give(x.results, [self.convert(self.new(x.left), scalar_of(result.type))])
        else:
            return False
        return True

    def _sum(self, x: ir.Compute) -> _Unclamped:
        total = self.op(_SUMS[x.op], *(self.convert(self.new(arg), I32) for arg in x.args))
        only = Op.MIN if x.op is Op.ADD_SAT else Op.MAX
        clamps = [Op.MIN, Op.MAX] if scalar_of(x.result.type).is_signed else [only]
        return _Unclamped(self.value(Opaque, [total], I32), frozenset(clamps))

    def _extreme(self, x: ir.Compute) -> _Unclamped:
        """The card adds and compares in one instruction, so a sum's first clamp is free."""
        once, shared = sorted(x.args, key=self.uses.__getitem__)
        a, b = (self.unclamped.get(arg, _Unclamped(self.new(arg))) for arg in (once, shared))
        other = b.word
        if x.op in a.clamps & b.clamps:
            other = self._limited(other, x.op, scalar_of(x.result.type))
        return _Unclamped(self.op(x.op, a.word, other), (a.clamps | b.clamps) - {x.op})

    def _limited(self, word: Operand, op: Op, type: Scalar) -> Operand:
        return self.op(op, word, type.low if op is Op.MAX else type.high)

    def _clamp(self, result: Value, value: _Unclamped) -> None:
        """LLVM drops the clamps of a value that is only compared."""
        word, type = value.word, scalar_of(result.type)
        for op in sorted(value.clamps):
            word = self._limited(word, op, type)
        self.bind([result], [word if type in self.promoted else self.convert(word, type)])
        if self.compared[result] == self.uses[result]:
            self.unclamped[result] = value
