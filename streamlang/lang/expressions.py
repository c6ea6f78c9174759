"""Python expressions to IR."""

import ast
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from ..errors import suggestion
from ..ir.builder import types_of
from ..ir.nodes import FALSE, TRUE, Block, If, Operand, constant_of
from ..ir.types import BOOL, Struct, Type, tuple_of
from . import arrays, library, operators
from .arrays import Slice
from .captures import capture, is_table, table
from .coercion import coerce, meet, settle, truth
from .source import MISSING
from .values import (
    Choice,
    Context,
    Group,
    Literal,
    Static,
    Term,
    Typed,
    as_array,
    describe,
    scalar_type,
)

MAX_EXPRESSION_DEPTH = 100

_UNSUPPORTED: dict[type[ast.expr], tuple[str, str]] = {
    ast.List: ("lists", "use sl.scratch(T, n), or a tuple"),
    ast.ListComp: ("comprehensions", "fill sl.scratch(T, n) in a loop"),
    ast.GeneratorExp: ("generator expressions", "write a loop"),
    ast.SetComp: ("comprehensions", "write a loop"),
    ast.DictComp: ("comprehensions", "write a loop"),
    ast.Dict: ("dictionaries", "use an array as the table"),
    ast.Set: ("sets", "use a tuple"),
    ast.Lambda: ("lambdas", "define another kernel"),
    ast.JoinedStr: ("strings", "return numbers, and format them in Python"),
    ast.NamedExpr: (":= expressions", "assign in a statement of its own"),
    ast.Starred: ("starred expressions", "name each value"),
    ast.Yield: ("yields inside expressions", "make the yield a statement of its own"),
}


def _as_term(test: Callable[[], Operand]) -> Term:
    return Typed.scalar(test())


class Expressions:
    """`variable` gives the value of a name, or None if the kernel never assigns that name."""

    def __init__(self, cx: Context, variable: Callable[[str], Typed | None]) -> None:
        self.cx = cx
        self.variable = variable
        self.depth = 0

    @contextmanager
    def at(self, node: ast.expr | ast.stmt) -> Iterator[None]:
        outer, self.cx.position = self.cx.position, self.cx.kernel.source.position(node)
        yield
        self.cx.position = outer

    def evaluate(self, node: ast.expr) -> Term:
        with self.at(node):
            self.depth += 1
            if self.depth > MAX_EXPRESSION_DEPTH:
                problem = f"this expression is more than {MAX_EXPRESSION_DEPTH} levels deep"
                self.cx.fail(problem, "assign parts of it to variables")
            term = self._evaluate(node)
            self.depth -= 1
            return term

    def condition(self, node: ast.expr) -> Operand:
        with self.at(node):
            if isinstance(node, ast.BoolOp):
                tests = [partial(self.condition, value) for value in node.values]
                return self._short_circuit(isinstance(node.op, ast.And), tests)
            return truth(self.cx, self.evaluate(node))

    def _evaluate(self, node: ast.expr) -> Term:
        cx = self.cx
        match node:
            case ast.Constant(value):
                return capture(value)
            case ast.Name(name):
                return self._name(name)
            case ast.Tuple(items):
                return Group(tuple(map(self.evaluate, items)))
            case ast.Attribute(owner, name):
                return self._attribute(self.evaluate(owner), name)
            case ast.Subscript():
                return self._subscript(self.evaluate(node.value), self.subscripts(node))
            case ast.BinOp(left, op, right):
                return operators.binary(cx, op, self.evaluate(left), self.evaluate(right))
            case ast.UnaryOp(ast.Not() as op, operand):
                return operators.unary(cx, op, Typed.scalar(self.condition(operand)))
            case ast.UnaryOp(op, operand):
                return operators.unary(cx, op, self.evaluate(operand))
            case ast.BoolOp(op, values):
                return self._either(isinstance(op, ast.And), values)
            case ast.Compare():
                return Typed.scalar(self._chain(node))
            case ast.IfExp(test, a, b):
                condition = self.condition(test)
                return self._choose(condition, lambda: self.evaluate(a), lambda: self.evaluate(b))
            case ast.Call():
                return library.call(cx, self.evaluate(node.func), *self.arguments(node))
        what, fix = _UNSUPPORTED.get(type(node), ("such expressions", "use plain arithmetic"))
        cx.fail(f"kernels have no {what}", fix)

    def arguments(self, node: ast.Call) -> tuple[list[Term], dict[str, Term]]:
        if any(keyword.arg is None for keyword in node.keywords):
            self.cx.fail("kernels have no ** arguments", "name each one")
        args = [self.evaluate(arg) for arg in node.args]
        return args, {keyword.arg or "": self.evaluate(keyword.value) for keyword in node.keywords}

    def subscripts(self, node: ast.Subscript) -> list[Term | Slice]:
        found: list[Term | Slice] = []
        for item in node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]:
            if not isinstance(item, ast.Slice):
                found.append(self.evaluate(item))
            elif item.step is None:
                bounds = (self.evaluate(x) if x else None for x in (item.lower, item.upper))
                found.append(Slice(*bounds))
            else:
                self.cx.fail("a slice cannot have a step", "loop over range(start, stop, step)")
        return found

    def _name(self, name: str) -> Term:
        if (variable := self.variable(name)) is not None:
            return variable
        source = self.cx.kernel.source
        value = source.lookup(name)
        if value is MISSING:
            known = [node.id for node in ast.walk(source.tree) if isinstance(node, ast.Name)]
            known += [param.name for param in self.cx.kernel.signature.params]
            hint = suggestion(name, {*known, *source.visible_names()} - {name})
            self.cx.fail(f"name '{name}' is not defined", hint + "define it or make it a parameter")
        return capture(value)

    def _attribute(self, owner: Term, name: str) -> Term:
        known: Sequence[str] = ()
        if isinstance(owner, Static):
            if hasattr(owner.value, name):
                return capture(getattr(owner.value, name))
            known = dir(owner.value)
        elif array := as_array(owner):
            if name == "shape":
                return Group(tuple(map(Typed.scalar, array.shape)))
            self.cx.fail(f"{array.type} has no '{name}'", "use len(a), a.shape, or a loop")
        elif isinstance(owner, Typed) and isinstance(owner.type, Struct):
            known = owner.type.names
            if name in known:
                return owner.fields()[known.index(name)]
            fix = f"{suggestion(name, known)}its fields are {', '.join(known)}"
            self.cx.fail(f"{owner.type} has no field '{name}'", fix)
        owner_name = getattr(getattr(owner, "value", None), "__name__", describe(owner))
        self.cx.fail(f"{owner_name} has no '{name}'", suggestion(name, known) + "check the name")

    def _subscript(self, owner: Term, subscripts: list[Term | Slice]) -> Term:
        cx, first = self.cx, subscripts[0] if len(subscripts) == 1 else None
        items = operators.items_of(owner)
        if items is not None and isinstance(first, Literal):
            if not isinstance(first.value, int) or not 0 <= first.value < len(items):
                cx.fail(f"a tuple of {len(items)} has no item {first.value}", "count from zero")
            return items[first.value]
        if isinstance(owner, Static) and isinstance(owner.value, dict):
            if not isinstance(first, Literal | Static):
                cx.fail("a dict's key must be a constant", "use an array as the table")
            return operators.fold_constants(cx, owner.value.__getitem__, first.value)
        if isinstance(owner, Static) and isinstance(owner.value, type):  # as in tuple[T, U]
            arguments = tuple(getattr(subscript, "value", None) for subscript in subscripts)
            return operators.fold_constants(cx, operator.getitem, owner.value, arguments)
        if items is not None and not (isinstance(owner, Static) and is_table(owner.value)):
            cx.fail("a tuple's index must be a constant", "use sl.scratch, or a captured table")
        if isinstance(owner, Static) and is_table(owner.value):
            owner = table(cx, owner.value)
        return arrays.read(cx, arrays.locate(cx, arrays.array_of(cx, owner, "indexed"), subscripts))

    def _short_circuit(self, needs_all: bool, tests: Sequence[Callable[[], Operand]]) -> Operand:
        result, settled = tests[0](), Typed.scalar(FALSE if needs_all else TRUE)
        for test in tests[1:]:
            arms: list[Callable[[], Term]] = [partial(_as_term, test), lambda: settled]
            result = truth(self.cx, self._choose(result, *(arms if needs_all else arms[::-1])))
        return result

    def _chain(self, node: ast.Compare) -> Operand:
        def link(index: int, left: Term) -> Operand:
            comparator = node.comparators[index]
            if isinstance(comparator, ast.List | ast.Set):
                right: Term = Group(tuple(map(self.evaluate, comparator.elts)))
            else:
                right = self.evaluate(comparator)
            holds = operators.compare(self.cx, node.ops[index], left, right)
            if index + 1 == len(node.ops):
                return holds
            return self._short_circuit(True, [lambda: holds, lambda: link(index + 1, right)])

        return link(0, self.evaluate(node.left))

    def _either(self, is_and: bool, nodes: Sequence[ast.expr]) -> Term:
        """`and` or `or` as a value: as in Python, one of the operands."""
        result = self.evaluate(nodes[0])
        for node in nodes[1:]:
            holds = truth(self.cx, result)
            if scalar_type(result) is BOOL:
                result = Typed.scalar(FALSE if is_and else TRUE)
            arms = [lambda node=node: self.evaluate(node), lambda result=result: result]
            result = self._choose(holds, *(arms if is_and else arms[::-1]))
        return result

    def _choose(self, condition: Operand, *arms: Callable[[], Term]) -> Term:
        """The first arm's value if `condition`, else the second's. Only that arm is run."""
        cx = self.cx
        if constant_of(condition) is not None:
            return arms[0 if constant_of(condition) else 1]()
        bodies, terms = [], []
        for arm in arms:
            with cx.region() as body:
                terms.append(arm())
            bodies.append(body)
        a, b = terms
        if isinstance(a, Literal | Choice) and isinstance(b, Literal | Choice) and not any(bodies):
            return Choice(condition, a, b)
        type = self._common_type(a, b)
        blocks = []
        for body, term in zip(bodies, terms, strict=True):
            with cx.region(body):
                parts = coerce(cx, term, type, "the other branch").parts
            blocks.append(Block((), tuple(body), parts))
        return Typed(type, cx.add(If, [condition], types_of(parts), blocks))

    def _common_type(self, a: Term, b: Term) -> Type:
        if all(isinstance(x, Literal | Choice) or scalar_type(x) for x in (a, b)):
            if (scalar_type(a) is BOOL) != (scalar_type(b) is BOOL):
                problem = f"one branch is {describe(a)} and the other is {describe(b)}"
                self.cx.fail(problem, "compare the number, or cast the bool")
            return meet(self.cx, [a, b], bools=True)
        firsts, seconds = operators.items_of(a), operators.items_of(b)
        if firsts and seconds and len(firsts) == len(seconds):
            return tuple_of(*map(self._common_type, firsts, seconds))
        with self.cx.region():
            return settle(self.cx, b if isinstance(b, Typed) else a).type
