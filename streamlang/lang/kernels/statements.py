"""Python statements to IR. Loops are in `loops.py`."""

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence

from ...ir.faults import Fault
from ...ir.layout import ArrayParts, parts_of
from ...ir.statements import TRUE, Operand, Value, Yield, constant_of, undefined
from ...ir.types import I32, NOTHING, Scalar, Type, open_ranks, with_rank
from ..definitions import reads
from ..definitions.annotations import DEFAULT_RANK
from ..definitions.kernel import Kernel
from ..values import advice, arrays, operators
from ..values.arrays import Element
from ..values.calls import call_kernel
from ..values.coercion import coerce, settle
from ..values.terms import Context, Guess, Literal, Static, Term, Total, Typed
from . import loops
from .expressions import Expressions
from .iteration import iterate
from .paths import RESULT, Arm, Path, Paths, Way, join
from .translators import Enclosing

MAX_NESTING = 60


class Statements:
    def __init__(self, cx: Context, params: Mapping[str, Typed], body: Sequence[ast.stmt]) -> None:
        self.cx = cx
        self.expressions = Expressions(cx, self._variable, self.assign)
        self.paths: Paths = {Way.ON: Path(TRUE, params)}
        self.types: dict[str, Type] = {name: value.type for name, value in params.items()}
        self.locals = {*params, *loops.assigned_names(body)}
        self.returns = cx.kernel.signature.returns
        self.yields = cx.kernel.signature.yields
        self.enclosing = Enclosing()
        self.nesting = 0
        self.guesses: dict[str, Guess] = {}
        self.declared: set[str] = set()  # by an annotation, or by a cast as the first value

    @property
    def variables(self) -> Mapping[str, Typed]:
        return self.paths[Way.ON].variables

    def set_variables(self, variables: Mapping[str, Typed]) -> None:
        self.paths[Way.ON] = Path(TRUE, variables)

    def suite(self, nodes: Sequence[ast.stmt], after_each: Callable[[], object] = tuple) -> None:
        """Translates statements. Those after a possible jump go under a test of its flag."""
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            problem = f"blocks, elif branches and early exits nest more than {MAX_NESTING} deep"
            self.cx.fail(problem, "move some into another kernel, or use a table")
        for done, node in enumerate(nodes, 1):
            with self.expressions.at(node):
                self._statement(node)
                after_each()
                if Way.ON not in self.paths:
                    break
                if len(self.paths) > 1 and nodes[done:]:
                    self._unless_jumped(nodes[done:])
                    after_each()
                    break
        self.nesting -= 1

    def _arm(self, nodes: Sequence[ast.stmt], variables: Mapping[str, Typed]) -> Arm:
        self.paths = {Way.ON: Path(TRUE, variables)}
        with self.cx.region() as body:
            self.suite(nodes)
        return Arm(body, self.paths)

    def _unless_jumped(self, nodes: Sequence[ast.stmt]) -> None:
        before, jumps = self.paths.pop(Way.ON).variables, self.paths
        jumped = self.cx.any_of(path.taken for path in jumps.values())
        if len(jumps) == 1:
            jumps = {way: Path(TRUE, path.variables) for way, path in jumps.items()}
        self.paths = join(self.cx, jumped, [Arm((), jumps), self._arm(nodes, before)], before)

    def _statement(self, node: ast.stmt) -> None:
        cx, evaluate = self.cx, self.expressions.evaluate
        is_assignment = isinstance(node, ast.Assign | ast.AugAssign)
        names = loops.assigned_names([node]) if is_assignment else []
        cx.guess = self.guesses.get(names[0]) if len(names) == 1 else None
        if loops.reduce_into(self, node):
            return
        match node:
            case ast.Assign(targets, value):
                term = evaluate(value)
                for target in targets:
                    self.assign(target, term)
            case ast.AnnAssign():
                self._declare(node)
            case ast.AugAssign():
                self._update(node)
            case ast.If():
                self._if(node)
            case ast.For() | ast.While():
                loops.translate_loop(self, node)
            case ast.Return(value):
                self._return(evaluate(value) if value else Static(None))
            case ast.Break():
                self._forbid_in_parallel("break", self.enclosing.innermost_is_parallel)
                self.paths = {Way.BREAK: Path(TRUE, self.variables)}
            case ast.Continue():
                self.paths = {Way.CONTINUE: Path(TRUE, self.variables)}
            case ast.Assert(test, message):
                said = f": {message.value!s}" if isinstance(message, ast.Constant) else ""
                condition = self.expressions.condition(test)
                cx.check(condition, Fault.ASSERTION, wording=" ".join(said.split()))
            case ast.Expr(ast.Yield(value)):
                self.emit(evaluate(value) if value else Static(None))
            case ast.Expr(ast.YieldFrom(value)):
                self._yield_from(value)
            case ast.Expr(value):
                evaluate(value)
            case ast.Pass():
                pass
            case _:
                what, fix = advice.STATEMENTS.get(type(node), ("such statements", "remove it"))
                cx.fail(f"kernels have no {what}", fix)

    def _variable(self, name: str) -> Typed | None:
        if name in self.enclosing.reductions:
            problem = f"'{name}' is being reduced by the sl.parallel loop, so it cannot be read"
            self.cx.fail(problem, "read it after the loop, or use range()")
        if name in self.locals and name not in self.variables:
            problem = f"'{name}' may not have a value here"
            self.cx.fail(problem, "assign it before the if or the loop that sets it")
        return self.variables.get(name)

    def assign(self, target: ast.expr, term: Term) -> None:
        for place, item in self.expressions.unpacked(target, term):
            if isinstance(place, ast.Name):
                self._assign_name(place.id, item)
                continue
            with self.expressions.at(place):
                found = self._place(place)
                if isinstance(found, Element):
                    found.store(self.cx, item)
                else:
                    arrays.fill(self.cx, found, item)

    def _assign_name(self, name: str, term: Term) -> None:
        if name in self.enclosing.shared and name.isidentifier():  # else its `break` is refused
            self.cx.fail(
                f"an sl.parallel loop cannot assign '{name}', which was set outside it",
                "reduce into it with +=, min or max, or use a new name inside the loop",
            )
        if name in self.types and name != "_":
            value = coerce(self.cx, term, self.types[name], f"variable '{name}'")
            if isinstance(value.type, Scalar):
                self.cx.intent.holders[value.parts[0]].append(name)
        else:
            value = settle(self.cx, term)
            self.guesses.pop(name, None)
            if isinstance(term, Literal):
                self.guesses[name] = Guess(name, value.type, term.value, self.cx.position.line)
            elif not self.cx.intent.meant.isdisjoint(value.parts):
                self.declared.add(name)
        self.types[name] = value.type
        self.bind(name, value)
        self.note_update(name)

    def note_update(self, name: str, in_parallel: bool = False) -> None:
        intent, value = self.cx.intent, self.variables[name]
        if name in self.declared:
            intent.declared.update(value.parts)
        elif name in self.guesses and value.type is I32 and isinstance(value.parts[0], Value):
            total = Total(self.guesses[name], self.cx.position, in_parallel)
            intent.totals.setdefault(value.parts[0], total)

    def bind(self, name: str, value: Typed) -> None:
        for part in value.parts:
            if isinstance(part, Value) and not part.name:
                part.name = name
        self.set_variables({**self.variables, name: value})

    def _element(self, target: ast.expr) -> Element:
        place = self._place(target)
        if not isinstance(place, Element):
            self.cx.fail("a row or a slice cannot be updated at once", "update it in a loop")
        return place

    def _place(self, target: ast.expr) -> Element | ArrayParts:
        cx = self.cx
        if isinstance(target, ast.Subscript):
            array = arrays.array_of(cx, self.expressions.evaluate(target.value), "assigned into")
            return arrays.locate(cx, array, self.expressions.subscripts(target))
        if isinstance(target, ast.Attribute) and not isinstance(target.value, ast.Name):
            owner = self._element(target.value)
            if field := owner.field(target.attr):
                return field
            cx.fail(f"{owner.type} has no field '{target.attr}'", "check the name")
        if isinstance(target, ast.Attribute):
            cx.fail("a record's fields cannot be changed", "build a new record")
        cx.fail("this cannot be assigned to", "assign to a name or an element of an array")

    def _declare(self, node: ast.AnnAssign) -> None:
        if not isinstance(node.target, ast.Name):
            self.cx.fail("only a variable can be annotated", "remove the annotation")
        name, type = node.target.id, reads.annotated_type(self.cx.kernel, node.annotation)
        if self.types.setdefault(name, type) != type and not open_ranks(type):
            problem = f"'{name}' is already {self.types[name]}, and a variable keeps one type"
            self.cx.fail(problem, "use a new name")
        self.declared.add(name)
        if node.value:
            self.assign(node.target, self.expressions.evaluate(node.value))

    def _update(self, node: ast.AugAssign) -> None:
        cx, evaluate = self.cx, self.expressions.evaluate
        if isinstance(node.target, ast.Name):
            old = evaluate(node.target)
            self.assign(node.target, operators.binary(cx, node.op, old, evaluate(node.value)))
            return
        with self.expressions.at(node.target):
            element = self._element(node.target)
        element.store(cx, operators.binary(cx, node.op, element.load(cx), evaluate(node.value)))

    def _if(self, node: ast.If) -> None:
        condition, before = self.expressions.condition(node.test), self.variables
        if constant_of(condition) is not None:
            self.suite(node.body if constant_of(condition) else node.orelse)
        else:
            arms = [self._arm(node.body, before), self._arm(node.orelse, before)]
            self.paths = join(self.cx, condition, arms, before)

    def _forbid_in_parallel(self, word: str, inside: bool) -> None:
        if inside:
            self.cx.fail(f"an sl.parallel loop cannot {word}", "use range(), or do it afterwards")

    def _return(self, term: Term) -> None:
        self._forbid_in_parallel("return", self.enclosing.any_is_parallel)
        if self.returns == NOTHING and isinstance(term, Typed) and term.type != NOTHING:
            kind = "yields" if self.yields else "is annotated -> None"
            fix = "use a bare return" if self.yields else f"annotate its result as {term.type}"
            self.cx.fail(f"this kernel {kind}, so it cannot return a value", fix)
        value = coerce(self.cx, term, self.returns, "the result")
        self.returns = value.type
        self.paths = {Way.RETURN: Path(TRUE, {RESULT: value})}

    def _yielded_type(self) -> Type:
        self._forbid_in_parallel("yield", self.enclosing.any_is_parallel)
        if self.yields is None:
            fix = f"annotate it as `-> Iterator[{self.returns}]`"
            self.cx.fail("this kernel yields, but its annotation says that it returns", fix)
        return self.yields

    def emit(self, term: Term) -> None:
        value = coerce(self.cx, term, self._yielded_type(), "the yielded value")
        self.yields = value.type
        self.cx.add(Yield, value.parts)

    def _yield_from(self, node: ast.expr) -> None:
        type = self._yielded_type()
        kernel = self.expressions.callee(node)
        if isinstance(node, ast.Call) and isinstance(kernel, Kernel) and kernel.signature.yields:
            function, _ = call_kernel(self.cx, kernel, *self.expressions.arguments(node))
            if function.yields != type:
                problem = f"'{kernel.name}' yields {function.yields}, and this kernel {type}"
                self.cx.fail(problem, "make the two types agree")
        else:
            iterate(self.expressions, node).for_each(self.cx, self.emit)

    def finish(self) -> Iterable[Operand]:
        """The parts of the kernel's result."""
        if self.returns == NOTHING:
            return ()
        if Way.ON in self.paths:
            problem = f"'{self.cx.kernel.name}' can reach its end without returning a value"
            self.cx.fail(problem, "return a value on every path")
        if Way.RETURN not in self.paths:  # it loops for ever
            self.returns = with_rank(self.returns, DEFAULT_RANK)
            return map(undefined, parts_of(self.returns))
        return self.paths[Way.RETURN].variables[RESULT].parts
