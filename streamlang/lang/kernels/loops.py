"""`for`, `while` and `sl.parallel` loops to IR."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...errors import Position
from ...ir import statements as ir
from ...ir.arithmetic import identity
from ...ir.builder import fresh, types_of
from ...ir.ops import Op
from ...ir.statements import FALSE, TRUE, Block, Const, Operand, Statement, Value, undefined
from ...ir.types import BOOL, I32, Scalar
from ..definitions import intrinsics
from ..values import arrays, operators
from ..values.coercion import coerce
from ..values.terms import Typed
from .iteration import iterate
from .paths import RESULT, Path, Way
from .translators import Body, Enclosing

_RETURNED = "<returned>"


def assigned_names(nodes: Iterable[ast.AST]) -> list[str]:
    """The variables that these assign. Those of a generator expression are its own."""
    inside = [inner for node in nodes for inner in ast.walk(node)]
    own = {x for c in inside if isinstance(c, ast.comprehension) for x in ast.walk(c.target)}
    names = (inner for inner in inside if isinstance(inner, ast.Name) and inner not in own)
    return list(dict.fromkeys(name.id for name in names if isinstance(name.ctx, ast.Store)))


def translate_loop(s: Body, node: ast.For | ast.While) -> None:
    outer = s.enclosing
    if isinstance(node, ast.For) and s.expressions.callee(node.iter) is intrinsics.parallel:
        assert isinstance(node.iter, ast.Call)
        _parallel_loop(s, node, node.iter)
    else:
        s.enclosing = replace(outer, innermost_is_parallel=False)
        _SequentialLoop(s, node).translate()
    s.enclosing = outer


def _start_counter(s: Body, target: ast.expr) -> None:
    """A loop's own variable starts afresh, so that two loops can use one name for two types."""
    for name in assigned_names([target]):
        if name not in s.variables:
            s.types.pop(name, None)


def _end_of_iteration(s: Body, names: Iterable[str]) -> dict[str, Typed]:
    """The variables as the next iteration finds them, whether or not it came by `continue`."""
    on, skipped = s.paths.get(Way.ON), s.paths.get(Way.CONTINUE)
    if not (on and skipped):
        return dict(path.variables) if (path := on or skipped) else {}
    merged = {}
    for name in names:
        pairs = zip(skipped.variables[name].parts, on.variables[name].parts, strict=True)
        parts = tuple(s.cx.op(Op.SELECT, skipped.taken, a, b) for a, b in pairs)
        merged[name] = Typed(on.variables[name].type, parts)
    return merged


class _PendingExit(NamedTuple):
    """Which variables leave a loop is known only when its whole body has been seen."""

    index_in_body: int
    way: Way
    path: Path
    position: Position


class _SequentialLoop:
    def __init__(self, s: Body, node: ast.For | ast.While) -> None:
        self.s, self.node = s, node
        self.exits: list[_PendingExit] = []

    def translate(self) -> None:
        s, cx, node = self.s, self.s.cx, self.node
        iteration = iterate(s.expressions, node.iter) if isinstance(node, ast.For) else None
        before = s.variables
        inits = {n: before[n] for n in assigned_names([node]) if n in before and n != "_"}
        params = {name: Typed(init.type, fresh(init.parts)) for name, init in inits.items()}
        counter = Value(I32)
        with cx.region() as body:
            s.set_variables({**before, **params})
            if isinstance(node, ast.While):
                ends = cx.op(Op.NOT, s.expressions.condition(node.test))
                if ends != FALSE:
                    s.paths[Way.BREAK] = Path(ends, s.variables)
                    self._take_exits()
            elif iteration:
                _start_counter(s, node.target)
                s.assign(node.target, iteration.item(counter))
            s.suite(node.body, after_each=self._take_exits)
            nexts = _end_of_iteration(s, inits)
        slots = inits | self._further_results(inits, counted=iteration is not None)
        if _RETURNED in slots:
            inits[_RETURNED] = nexts[_RETURNED] = Typed.scalar(FALSE)
        self._insert_exits(body, slots)
        carried = [
            part
            for name, slot in slots.items()
            for part in (params[name].parts if name in params else fresh(slot.parts))
        ]
        nexts = {name: value for name, value in nexts.items() if name in inits}
        args, leading = _flatten(slots, inits), [counter] if iteration else []
        block = Block(_values([*leading, *carried]), tuple(body), _flatten(slots, nexts))
        if iteration:
            unroll = cx.kernel.hints.unroll
            args = (iteration.start, iteration.stop, *args)
            results = cx.add(
                ir.For, args, types_of(carried), [block], step=iteration.step, unroll=unroll
            )
        else:
            results = cx.add(ir.While, args, types_of(carried), [block])
        self._leave(before, slots, results, counted=iteration is not None)

    def _take_exits(self) -> None:
        cx = self.s.cx
        for way in (Way.BREAK, Way.RETURN):
            if path := self.s.paths.pop(way, None):
                self.exits.append(_PendingExit(len(cx.statements), way, path, cx.position))

    def _further_results(self, carried: Mapping[str, Typed], counted: bool) -> dict[str, Typed]:
        """Models of what leaves the loop without going round it."""
        further: dict[str, Typed] = {}
        breaks = [exit.path.variables for exit in self.exits if exit.way is Way.BREAK]
        if breaks and not counted:
            for name in assigned_names([self.node]):
                types = {found[name].type if name in found else None for found in breaks}
                if name not in carried and None not in types and len(types) == 1:
                    further[name] = breaks[0][name]
        for exit in self.exits:
            if exit.way is Way.RETURN:
                further |= {_RETURNED: Typed.scalar(TRUE), **exit.path.variables}
        return further

    def _insert_exits(self, body: list[Statement], slots: Mapping[str, Typed]) -> None:
        for index, way, path, position in reversed(self.exits):
            values = {**path.variables, _RETURNED: Typed.scalar(Const(BOOL, way is Way.RETURN))}
            body.insert(
                index, ir.Exit((path.taken, *_flatten(slots, values)), (), (), position, {})
            )

    def _leave(
        self,
        before: Mapping[str, Typed],
        slots: Mapping[str, Typed],
        results: Sequence[Value],
        counted: bool,
    ) -> None:
        s, remaining = self.s, iter(results)
        after = {
            name: Typed(slot.type, tuple(next(remaining) for _ in slot.parts))
            for name, slot in slots.items()
        }
        goes_on = counted or any(exit.way is Way.BREAK for exit in self.exits)
        s.paths = {}
        if returned := after.pop(_RETURNED, None):
            taken = returned.parts[0] if goes_on else TRUE
            s.paths[Way.RETURN] = Path(taken, {RESULT: after.pop(RESULT)})
        if goes_on:
            s.set_variables(before)
            for name, value in after.items():
                s.bind(name, value)


def _flatten(slots: Mapping[str, Typed], values: Mapping[str, Typed]) -> tuple[Operand, ...]:
    """The parts of each slot's value. A slot that has none is never looked at."""
    return tuple(
        part
        for name, slot in slots.items()
        for part in (values[name].parts if name in values else map(undefined, types_of(slot.parts)))
    )


def _values(operands: Iterable[Operand]) -> tuple[Value, ...]:
    return tuple(operand for operand in operands if isinstance(operand, Value))


class _Reduction(NamedTuple):
    name: str
    op: Op
    terms: Sequence[ast.expr]
    negated: bool = False


def _as_reduction(node: ast.AST) -> _Reduction | None:
    """Reads `x += a`, `x -= a`, their long forms, `x = min(x, a)` and `x = max(x, a)`."""
    match node:
        case ast.AugAssign(ast.Name(name), ast.Add() | ast.Sub() as sign, term):
            return _Reduction(name, Op.ADD, [term], isinstance(sign, ast.Sub))
        case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(old), ast.Sub(), term)) if old == name:
            return _Reduction(name, Op.ADD, [term], negated=True)
        case ast.Assign([ast.Name(name)], ast.BinOp(left, ast.Add(), right)):
            op, operands = Op.ADD, [left, right]
        case ast.Assign([ast.Name(name)], ast.Call(ast.Name("min" | "max" as word), operands, [])):
            op = Op(word)
        case _:
            return None
    terms = [x for x in operands if not (isinstance(x, ast.Name) and x.id == name)]
    return _Reduction(name, op, terms) if len(terms) == len(operands) - 1 else None


def reduce_into(s: Body, node: ast.stmt) -> bool:
    """Translates `node` if it adds a term to a reduction of an enclosing parallel loop."""
    reduction = _as_reduction(node)
    if reduction is None or reduction.name not in s.enclosing.reductions:
        return False
    name, op = reduction.name, s.enclosing.reductions[reduction.name]
    if reduction.op is not op:
        problem = f"'{name}' is reduced by both {op} and {reduction.op}"
        s.cx.fail(problem, "use a variable for each")
    for term in reduction.terms:
        total = s.variables[name]
        value = coerce(s.cx, s.expressions.evaluate(term), total.type, f"variable '{name}'")
        s.bind(name, operators.apply(s.cx, Op.SUB if reduction.negated else op, [total, value]))
        s.note_update(name, in_parallel=True)
    return True


def _parallel_loop(s: Body, node: ast.For, call: ast.Call) -> None:
    cx = s.cx
    if len(call.args) not in (1, 2) or call.keywords or not isinstance(node.target, ast.Name):
        problem = "sl.parallel() takes a count, or a start and a stop, and gives one index"
        cx.fail(problem, "write `for i in sl.parallel(n)`, and multiply i by any step")
    *starts, count = (arrays.integer(cx, s.expressions.evaluate(x), "a bound") for x in call.args)
    for start in starts:
        count = cx.op(Op.SUB, cx.op(Op.MAX, count, start), start)
    before = {name: value for name, value in s.variables.items() if name != node.target.id}
    reductions: dict[str, Op] = {}
    for inner in ast.walk(node):
        if (found := _as_reduction(inner)) and found.name in before:
            type = before[found.name].type
            if isinstance(type, Scalar) and type is not BOOL:
                reductions.setdefault(found.name, s.enclosing.reductions.get(found.name, found.op))
    s.enclosing = Enclosing(True, True, frozenset(before), {**s.enclosing.reductions, **reductions})

    def body(index: Value) -> list[Operand]:
        s.set_variables(before)
        for name, op in reductions.items():
            type = before[name].type
            assert isinstance(type, Scalar)
            s.bind(name, Typed.scalar(Const(type, identity(op, type))))
        _start_counter(s, node.target)
        s.assign(node.target, Typed.scalar(cx.op(Op.ADD, index, *starts) if starts else index))
        s.suite(node.body)
        terms = _end_of_iteration(s, reductions) or before
        return [terms[name].parts[0] for name in reductions]

    inits = [before[name].parts[0] for name in reductions]
    block, reducers = cx.block([Value(I32)], body), tuple(reductions.values())
    results = cx.add(ir.Parallel, [count, *inits], types_of(inits), [block], reducers=reducers)
    s.paths = {Way.ON: Path(TRUE, before)}
    for name, result in zip(reductions, results, strict=True):
        s.bind(name, Typed.scalar(result))
