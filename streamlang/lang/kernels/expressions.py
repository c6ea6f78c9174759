"""Python expressions to IR."""

import ast
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from ...errors import suggestion
from ...ir.builder import i32
from ...ir.faults import Fault
from ...ir.ops import Op
from ...ir.statements import FALSE, TRUE, Operand
from ...ir.types import BOOL, Struct
from ..definitions import reads
from ..definitions.source import MISSING
from ..values import advice, arrays, comparisons, library, operators, terms
from ..values.arrays import Slice
from ..values.captures import capture, is_table, table
from ..values.choices import choose
from ..values.coercion import settle, truth
from ..values.terms import Context, Group, Literal, Static, Term, Typed
from . import reductions
from .iteration import LOOP_ONLY, pick

MAX_EXPRESSION_DEPTH = 100


def _as_term(test: Callable[[], Operand]) -> Term:
    return Typed.scalar(test())


class Expressions:
    """`variable` gives the value of a name, or None if the kernel never assigns that name."""

    def __init__(
        self,
        cx: Context,
        variable: Callable[[str], Typed | None],
        assign: Callable[[ast.expr, Term], None],
    ) -> None:
        self.cx = cx
        self.variable = variable
        self.assign = assign
        self.inner_names: dict[str, Typed] = {}
        self.conditional = 0  # how many parts round this one may be skipped or repeated
        self.depth = 0

    @contextmanager
    def at(self, node: ast.expr | ast.stmt) -> Iterator[None]:
        outer, self.cx.position = self.cx.position, self.cx.kernel.source.position(node)
        yield
        self.cx.position = outer

    @contextmanager
    def trial(self) -> Iterator[None]:
        """For learning what an expression is. The code that it makes is thrown away."""
        self.conditional += 1
        with self.cx.region():
            yield
        self.conditional -= 1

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
                return self._subscript(self.sequence(node.value), self.subscripts(node))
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
                return self._call(node)
            case ast.NamedExpr(target, value):
                if self.conditional:
                    fix = "assign it in a statement of its own"
                    cx.fail("a kernel cannot have := where it may be skipped or repeated", fix)
                self.assign(target, self.evaluate(value))
                return self._name(target.id)
        what, fix = advice.EXPRESSIONS.get(type(node), ("such expressions", "use plain arithmetic"))
        cx.fail(f"kernels have no {what}", fix)

    def callee(self, node: ast.expr) -> Any:
        """The Python object that `node` calls, if it is a call of one."""
        if not isinstance(node, ast.Call):
            return None
        with self.trial():
            term = self._target(node.func)[0]
        is_function = isinstance(term, Static) and not is_table(term.value)
        return getattr(term, "value", None) if is_function else None

    def is_loop_only(self, node: ast.expr) -> bool:
        """Whether `node` can be gone through, but has no value."""
        return isinstance(node, reductions.COMPREHENSIONS) or self.callee(node) in LOOP_ONLY

    def sequence(self, node: ast.expr) -> Term:
        """What is only to be looked through, so that a list display will do as a tuple."""
        if isinstance(node, ast.List):
            return Group(tuple(map(self.sequence, node.elts)))
        return self.evaluate(node)

    def applied(self, function: ast.expr, argument: Term) -> Term:
        """`function(argument)`, where the function may be a lambda."""
        if not isinstance(function, ast.Lambda):
            return library.call(self.cx, self.evaluate(function), [argument], {})
        if len(function.args.args) != 1:
            self.cx.fail("a key takes one argument", "write, say, key=lambda i: a[i]")
        with self.bound(ast.Name(function.args.args[0].arg), argument):
            return self.evaluate(function.body)

    @contextmanager
    def bound(self, target: ast.expr, term: Term) -> Iterator[None]:
        """Gives the variables of a generator or a lambda their values, for the time being."""
        outer = self.inner_names
        self.inner_names, self.conditional = dict(outer), self.conditional + 1
        for name, item in self.unpacked(target, term):
            if not isinstance(name, ast.Name):
                self.cx.fail("this cannot be assigned to", "use a name")
            self.inner_names[name.id] = settle(self.cx, item)
        yield
        self.inner_names, self.conditional = outer, self.conditional - 1

    def unpacked(self, target: ast.expr, term: Term) -> Iterator[tuple[ast.expr, Term]]:
        """Each name or element in an assignment's target, with its value."""
        if not isinstance(target, ast.Tuple | ast.List):
            yield target, term
            return
        items = operators.items_of(term) or arrays.unpack(self.cx, term, len(target.elts))
        if items is None or len(items) != len(target.elts):
            problem = f"{terms.describe(term)} cannot be unpacked into {len(target.elts)} names"
            self.cx.fail(problem, "unpack a tuple, with one name for each item")
        for inner, item in zip(target.elts, items, strict=True):
            yield from self.unpacked(inner, item)

    def _call(self, node: ast.Call) -> Term:
        target, owners = self._target(node.func)
        if reduced := reductions.reduction(self, getattr(target, "value", None), node):
            return reduced
        args, keywords = self.arguments(node)
        return library.call(self.cx, target, [*owners, *args], keywords)

    def _target(self, node: ast.expr) -> tuple[Term, list[Term]]:
        """What is called and, for a method, its owner."""
        if not isinstance(node, ast.Attribute):
            return self.evaluate(node), []
        with self.at(node):
            owner = self.evaluate(node.value)
            if method := library.method(owner, node.attr):
                return method, [owner]
            return self._attribute(owner, node.attr), []

    def arguments(self, node: ast.Call) -> tuple[list[Term], dict[str, Term]]:
        if any(keyword.arg is None for keyword in node.keywords):
            self.cx.fail("kernels have no ** arguments", "name each one")
        args: list[Term] = []
        for arg in node.args:
            if not isinstance(arg, ast.Starred):
                args.append(self.evaluate(arg))
            elif (items := operators.items_of(self.evaluate(arg.value))) is not None:
                args += items
            else:
                self.cx.fail("only a tuple can be spread with *", "name each value")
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
        if (variable := self.inner_names.get(name) or self.variable(name)) is not None:
            return variable
        source = self.cx.kernel.source
        value = reads.read(self.cx.kernel, self.cx.kernel, reads.NAME, name)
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
                return capture(reads.read(self.cx.kernel, owner.value, reads.ATTRIBUTE, name))
            known = dir(owner.value)
        elif array := terms.as_array(owner):
            if name == "shape":
                return Group(tuple(map(Typed.scalar, array.shape)))
            self.cx.fail(f"{array.type} has no '{name}'", advice.for_attribute_of_array(name))
        elif isinstance(owner, Typed) and isinstance(owner.type, Struct):
            known = owner.type.names
            if name in known:
                return owner.fields()[known.index(name)]
            fix = f"{suggestion(name, known)}its fields are {', '.join(known)}"
            self.cx.fail(f"{owner.type} has no field '{name}'", fix)
        owner_name = getattr(getattr(owner, "value", None), "__name__", terms.describe(owner))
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
            if first is None or isinstance(first, Slice) or not items:
                cx.fail("a tuple takes one index, and no slice", "name the items that you want")
            if not all(isinstance(item, Literal) for item in items):
                index, length = arrays.integer(cx, first, "an index"), i32(len(items))
                cx.check(cx.op(Op.WITHIN, index, length), Fault.INDEX, index, length)
                return pick(cx, items, index)
            owner = Static([getattr(item, "value", None) for item in items])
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
            kind, comparator = node.ops[index], node.comparators[index]
            is_last = index + 1 == len(node.ops)
            if isinstance(kind, ast.In | ast.NotIn):
                if not is_last:
                    self.cx.fail("a comparison cannot follow `in`", "join the two with `and`")
                found = reductions.contains(self, comparator, left)
                return found if isinstance(kind, ast.In) else self.cx.op(Op.NOT, found)
            right = self.sequence(comparator)
            holds = comparisons.compare(self.cx, kind, left, right)
            if is_last:
                return holds
            return self._short_circuit(True, [lambda: holds, lambda: link(index + 1, right)])

        return link(0, self.evaluate(node.left))

    def _either(self, is_and: bool, nodes: Sequence[ast.expr]) -> Term:
        """`and` or `or` as a value: as in Python, one of the operands."""
        result = self.evaluate(nodes[0])
        for node in nodes[1:]:
            holds = truth(self.cx, result)
            if terms.scalar_type(result) is BOOL:
                result = Typed.scalar(FALSE if is_and else TRUE)
            arms = [lambda node=node: self.evaluate(node), lambda result=result: result]
            result = self._choose(holds, *(arms if is_and else arms[::-1]))
        return result

    def _choose(self, condition: Operand, *arms: Callable[[], Term]) -> Term:
        self.conditional += 1
        term = choose(self.cx, condition, *arms)
        self.conditional -= 1
        return term
