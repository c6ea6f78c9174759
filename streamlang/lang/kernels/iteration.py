"""What a `for` statement can go through, each as a counted loop."""

import ast
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...ir.builder import i32
from ...ir.compose import call
from ...ir.faults import Fault
from ...ir.ops import Op
from ...ir.process import next_record
from ...ir.statements import Operand, constant_of
from ...ir.types import I32, I64, Array
from ..values import arrays, operators
from ..values.captures import is_table, table
from ..values.coercion import coerce, meet, number
from ..values.terms import Context, Group, Literal, Static, Term, Typed
from .stream_loop import Records
from .translators import Evaluator

LOOP_ONLY = range, enumerate, zip, reversed


class Iteration(NamedTuple):
    """`item(counter)` for each counter of `range(start, stop, step)`."""

    start: Operand
    stop: Operand
    step: int
    item: Callable[[Operand], Term]

    def for_each(self, cx: Context, action: Callable[[Term], None]) -> None:
        cx.count(self.start, self.stop, (), lambda i: action(self.item(i)), step=self.step)

    def from_zero(self, cx: Context) -> "Iteration":
        if self.start == i32(0) and self.step == 1:
            return self
        return _stepped(cx, self.start, self.stop, i32(self.step), self.item)


def iterate(expressions: Evaluator, node: ast.expr) -> Iteration:
    cx = expressions.cx
    with expressions.at(node):
        if isinstance(node, Records):
            return _records(cx, node)
        function = expressions.callee(node)
        if not isinstance(node, ast.Call) or function not in LOOP_ONLY:
            return elements(cx, expressions.sequence(node))
        strict = False
        if function is enumerate and [keyword.arg for keyword in node.keywords] == ["start"]:
            node = ast.Call(node.func, [*node.args, node.keywords[0].value], [])
        if function is zip and [keyword.arg for keyword in node.keywords] == ["strict"]:
            strict = bool(constant_of(expressions.condition(node.keywords[0].value)))
            node = ast.Call(node.func, node.args, [])
        most = {range: 3, enumerate: 2, reversed: 1}.get(function, len(node.args))
        if not 1 <= len(node.args) <= most or node.keywords:
            problem = f"{function.__name__}() takes 1 to {most} arguments here, all by position"
            cx.fail(problem, "correct the call")
        if function is range:
            return _range(cx, [expressions.evaluate(arg) for arg in node.args])
        first = iterate(expressions, node.args[0]).from_zero(cx)
        if function is reversed:
            return Iteration(
                cx.op(Op.SUB, cx.op(Op.MAX, first.stop, 0), 1), i32(-1), -1, first.item
            )
        if function is zip:
            others = [iterate(expressions, arg).from_zero(cx) for arg in node.args[1:]]
            for other in others if strict else ():
                lengths = [cx.op(Op.MAX, part.stop, 0) for part in (first, other)]
                cx.check(cx.op(Op.EQ, *lengths), Fault.UNEQUAL, *lengths)
            return _zipped(cx, [first, *others])
        start = expressions.evaluate(node.args[1]) if node.args[1:] else Literal(0)
        offset = arrays.integer(cx, start, "the first number")
        numbers = first._replace(item=lambda i: Typed.scalar(cx.op(Op.ADD, i, offset)))
        return _zipped(cx, [numbers, first])


def _records(cx: Context, node: Records) -> Iteration:
    stream = node.stream
    assert isinstance(stream.type, Array)
    fetch = next_record(stream.type)

    def record(number: Operand) -> Term:
        given = Typed(fetch.returns, tuple(call(cx, fetch, stream.parts, [number])))
        return coerce(cx, given, node.type, "a record of this stream")

    return Iteration(i32(0), stream.parts[-1], 1, record)


def _range(cx: Context, args: Sequence[Term]) -> Iteration:
    bounds = [arrays.integer(cx, arg, "an argument of range()") for arg in args]
    start, stop, step = [i32(0), *bounds, i32(1)] if len(bounds) == 1 else [*bounds, i32(1)][:3]
    if constant_of(step):
        return Iteration(start, stop, constant_of(step), Typed.scalar)
    cx.check(cx.op(Op.NE, step, 0), Fault.STEP)
    return _stepped(cx, start, stop, step, Typed.scalar)


def _stepped(
    cx: Context, start: Operand, stop: Operand, step: Operand, item: Callable[[Operand], Term]
) -> Iteration:
    """A loop with any step, as one that counts from zero."""
    first, end = cx.convert(start, I64), cx.convert(stop, I64)
    behind, stride = cx.op(Op.SUB, first, end), cx.convert(step, I64)
    cx.intent.meant.update((first, end, stride))
    count = cx.op(Op.NEG, cx.op(Op.FLOORDIV, behind, stride))
    trips = number(cx, Typed.scalar(cx.op(Op.MAX, count, 0)), I32)
    return Iteration(i32(0), trips, 1, lambda k: item(cx.op(Op.ADD, start, cx.op(Op.MUL, k, step))))


def _zipped(cx: Context, parts: Sequence[Iteration]) -> Iteration:
    stop = parts[0].stop
    for part in parts[1:]:
        stop = cx.op(Op.MIN, stop, part.stop)
    return Iteration(i32(0), stop, 1, lambda i: Group(tuple(part.item(i) for part in parts)))


def elements(cx: Context, term: Term) -> Iteration:
    if isinstance(term, Static) and is_table(term.value):
        term = table(cx, term.value)
    if items := operators.items_of(term):
        return Iteration(i32(0), i32(len(items)), 1, lambda i: pick(cx, items, i))
    array = arrays.array_of(cx, term, "looped over")

    def element(index: Operand) -> Term:
        return arrays.read(cx, arrays.locate(cx, array, [Typed.scalar(index)]))

    return Iteration(i32(0), array.shape[0], 1, element)


def pick(cx: Context, items: Sequence[Term], index: Operand) -> Term:
    """Item number `index` of a tuple of numbers, or of tuples of them."""
    rows = [operators.items_of(item) or () for item in items]
    if rows[0] and all(len(row) == len(rows[0]) for row in rows):
        return Group(tuple(pick(cx, column, index) for column in zip(*rows, strict=True)))
    type = meet(cx, items, bools=True)
    picked = number(cx, items[0], type)
    for position, item in enumerate(items[1:], 1):
        picked = cx.op(Op.SELECT, cx.op(Op.EQ, index, position), number(cx, item, type), picked)
    return Typed.scalar(picked)
