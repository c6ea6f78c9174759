"""Confirms that a kernel is linear over a semiring, and derives its coefficient form.

A value is *variable* if it depends on the recurrence's earlier results, and otherwise a *term*.
If variables are only joined, extended by terms, and chosen among by terms, then the kernel is
`f(s) = join(A s, c)`. Putting zero for each term that stands in the place of a variable leaves
`A s`. So the coefficients of one unknown are carried forward by the kernel's own code, run without
those terms, and the constant part by the code as it is.
"""

from collections.abc import Iterable, Sequence
from typing import NoReturn

from ...analysis.alias import aliases_of
from ...errors import CompileError
from ...ir import statements as ir
from ...ir.builder import Builder, constant, fresh, i32
from ...ir.ops import COMPARISONS, Op
from ...ir.statements import FALSE, Block, Function, Operand, Operands, Statement, Value
from ...ir.types import BOOL, I32, Buffer
from ...ir.walk import Rewriter, flows, walk
from ...passes.scalar.dead_code import remove_dead_code
from ...passes.scalar.inline import inline
from .semiring import Algebra

_USE_THE_INPUT = "make it depend only on the input"


class Linear:
    """A function whose first `count` parts are variables, and whose results are their new values.

    A variable that is a buffer stands for its elements. `sizes` counts further results, which are
    the length of such an array.
    """

    def __init__(self, function: Function, count: int, algebra: Algebra, sizes: int = 0) -> None:
        self.as_written: dict[Function, Function] = {}  # inlining changes the callees that stay

        def is_inlined(call: ir.Call, callee: Function, _: int) -> bool:
            self.as_written[callee] = call.callee
            return not (algebra.is_join(call.callee) or algebra.is_extend(call.callee))

        self.function = remove_dead_code(inline(function, is_inlined))
        self.count, self.algebra, self.sizes = count, algebra, sizes
        self.variables = _spread(self.function, self.function.body.params[:count])
        self.apply(Builder(), self.function.body.params, ir.TRUE)

    def apply(self, b: Builder, args: Operands, affine: Operand) -> list[Operand]:
        """`join(A s, c)` where `affine` is true, and else `A s`."""
        lifter, body = _Lifter(self, affine), self.function.body
        lifter.statements = b.statements
        lifter.splice(body, *args)
        lifter.position = self.function.position
        own = len(body.results) - self.sizes
        return [*map(lifter.lifted, body.results[:own]), *lifter.all_new(body.results[own:])]

    def reaches(self, number: int) -> set[int]:
        """The results that depend on one of the variables."""
        params, zero = self.function.body.params, self.algebra.zero
        args = [x if k == number or k >= self.count else zero for k, x in enumerate(params)]
        return {k for k, x in enumerate(self.apply(Builder(), args, FALSE)) if x != zero}


def _spread(function: Function, seeds: Iterable[Value]) -> set[Operand]:
    """All that depends on `seeds`. A buffer does so as a whole, if any of its elements does."""
    aliases, found, before = aliases_of(function), set[Operand](seeds), 0
    while len(found) > before:
        before = len(found)
        for statement in walk(function.body.body):
            if isinstance(statement, ir.Store):
                found |= aliases.of(statement.buffer) if statement.value in found else set()
            elif isinstance(statement, ir.Parallel):
                ways = statement.results, statement.inits, statement.body.results
                found |= {x for x, *ends in zip(*ways, strict=True) if found.intersection(ends)}
            elif statement.regions:
                found |= {target for target, source in flows(statement) if source in found}
            elif not found.isdisjoint(statement.args):
                found.update(statement.results)
    return found


class _Lifter(Rewriter):
    def __init__(self, linear: Linear, affine: Operand) -> None:
        super().__init__()
        self.algebra, self.variables, self.affine = linear.algebra, linear.variables, affine
        self.aliases, self.as_written = aliases_of(linear.function), linear.as_written

    def lifted(self, old: Operand) -> Operand:
        """An operand that stands in the place of a variable."""
        if isinstance(old.type, Buffer):
            if not self.aliases.of(old) <= self.variables:
                fix = "copy it into the scratch that holds the new state"
                self._refuse("an array of terms stands for the state here", fix)
            return self.new(old)
        if old in self.variables or ir.is_undefined(old):
            return self.new(old)
        return self._if_affine(self._term(self.new(old)))

    def _if_affine(self, term: Operand) -> Operand:
        zero = self.algebra.zero
        return zero if term == zero else self.op(Op.SELECT, self.affine, term, zero)

    def _term(self, term: Operand) -> Operand:
        if self.affine != FALSE:
            self.algebra.require_member(self, term)
        return term

    def _refuse(self, problem: str, fix: str) -> NoReturn:
        problem = f"the recurrence is not linear over {self.algebra.semiring}: {problem}"
        raise CompileError(problem, fix, self.position)

    def visit(self, statement: Statement) -> None:
        args, is_variable = statement.args, self.variables.__contains__
        if statement.regions:
            self._control(statement)
        elif isinstance(statement, ir.Alloc) and is_variable(statement.result):
            self._scratch(statement)
        elif not any(map(is_variable, args)):
            self.copy(statement)
        elif isinstance(statement, ir.Compute | ir.Call):
            self.bind(statement.results, [self._operation(statement)])
        elif not isinstance(statement, ir.Load | ir.Store | ir.View):
            self._refuse("this size or bound depends on the state", _USE_THE_INPUT)
        elif is_variable(statement.index):
            self._refuse("this index depends on the state", _USE_THE_INPUT)
        elif isinstance(statement, ir.Store):
            value = self.lifted(statement.value)
            self.copy(statement, buffer=self.lifted(statement.buffer), value=value)
        else:
            self.copy(statement, buffer=self.lifted(statement.buffer))

    def _scratch(self, alloc: ir.Alloc) -> None:
        """Its zeros are terms like any other."""
        self.copy(alloc)
        blank = constant(self.algebra.type, 0)
        if blank != self.algebra.zero:
            buffer, blank_here = self.new(alloc.result), self._if_affine(blank)
            count = self.convert(self.new(alloc.count), I32)
            self.count(i32(0), count, (), lambda k: self.store(buffer, k, blank_here))

    def _handed_to(self, targets: Sequence[Value], sources: Operands) -> tuple[Operand, ...]:
        pairs = zip(targets, sources, strict=True)
        return tuple(self.lifted(x) if to in self.variables else self.new(x) for to, x in pairs)

    def _control(self, statement: Statement) -> None:
        results = statement.results
        leading = len(statement.bounds) if isinstance(statement, ir.Loop) else 1
        if not self.variables.isdisjoint(statement.args[:leading]):
            is_logic = self.algebra.type is BOOL
            fix = "write & for `and`, and | for `or`" if is_logic else _USE_THE_INPUT
            self._refuse("this choice depends on the state", fix)
        if isinstance(statement, ir.Parallel):
            for result, reducer in zip(results, statement.reducers, strict=True):
                if result in self.variables and reducer is not self.algebra.joining:
                    self._refuse("this loop reduces the state by another operation", self._fix())
        carried = statement.carried if isinstance(statement, ir.Loop) else results
        bounds, inits = statement.args[:leading], statement.args[leading:]
        args = self.all_new(bounds) + self._handed_to(carried[: len(inits)], inits)
        regions = [self._region(x, carried, results) for x in statement.regions]
        self.copy(statement, args, regions)
        if isinstance(statement, ir.If):
            for result, *arms in zip(results, *(x.results for x in regions), strict=True):
                if result in self.variables and all(x == self.algebra.zero for x in arms):
                    self.renamed[result] = self.algebra.zero

    def _region(self, block: Block, carried: Sequence[Value], results: Sequence[Value]) -> Block:
        def fill(*params: Operand) -> Operands:
            self.bind(block.params, params)
            for inner in block.body:
                self.position = inner.position
                if not isinstance(inner, ir.Exit):
                    self.visit(inner)
                elif inner.condition in self.variables:
                    self._refuse("this exit depends on the state", _USE_THE_INPUT)
                else:
                    given = self._handed_to(results, inner.values)
                    self.copy(inner, [self.new(inner.condition), *given])
            return self._handed_to(carried, block.results)

        return self.block(fresh(block.params), fill)

    def _operation(self, statement: ir.Compute | ir.Call) -> Operand:
        algebra, args = self.algebra, statement.args
        op = self._applied_by(statement)
        is_first_only = self.variables.isdisjoint(args[1:])
        if algebra.is_join(op):
            return algebra.join(self, *map(self.lifted, args))
        if algebra.is_extend(op):
            return self._extended(*args)
        if op is Op.SELECT and args[0] not in self.variables:
            arms = [self.lifted(x) for x in args[1:]]
            return arms[0] if arms[0] == arms[1] else self.op(op, self.new(args[0]), *arms)
        if algebra.is_ring and op is Op.FMA:
            return algebra.join(self, self._extended(*args[:2]), self.lifted(args[2]))
        if algebra.is_ring and (op is Op.SUB or op is Op.NEG):
            return self.op(op, *map(self.lifted, args), fast=algebra.type.is_float)
        if algebra.is_ring and op is Op.SHL and is_first_only:
            return self.op(op, *self.all_new(args))
        if is_first_only and (inverse := self._inverse(op, self.new(args[-1]))):
            return algebra.extend(self, self.new(args[0]), self._term(inverse))
        if op is Op.WITHIN:
            self._refuse("this index or size depends on the state", _USE_THE_INPUT)
        if op in COMPARISONS:
            fix = "choose between results with min() or max(), and test only the input"
            self._refuse("this compares the state", fix)
        if op is Op.CONVERT:
            problem = f"this changes the state from {algebra.type} to {statement.result.type}"
            self._refuse(problem, f"cast the other operand, as in sl.{algebra.type}(x)")
        self._refuse("this is neither a join nor an extension by a term", self._fix())

    def _applied_by(self, statement: ir.Compute | ir.Call) -> Op | Function:
        if isinstance(statement, ir.Compute):
            return statement.op
        return self.as_written[statement.callee]

    def _extended(self, x: Operand, y: Operand) -> Operand:
        if x in self.variables and y in self.variables:
            self._refuse("both sides depend on the state, so it is not monadic", self._fix())
        if self.variables.isdisjoint([x, y]):
            return self._if_affine(self.algebra.extend(self, self.new(x), self.new(y)))
        variable, term = self.all_new((x, y) if x in self.variables else (y, x))
        return self.algebra.extend(self, variable, self._term(term))

    def _inverse(self, op: Op | Function, term: Operand) -> Operand | None:
        """What to extend by, in place of subtracting a term or dividing by it."""
        extending, type = self.algebra.extending, self.algebra.type
        if (op, extending) == (Op.SUB, Op.ADD) and (type.is_signed or type.is_float):
            return self.op(Op.NEG, term)
        if (op, extending) == (Op.DIV, Op.MUL):
            return self.op(Op.DIV, constant(type, 1), term)
        return None

    def _fix(self) -> str:
        join, extend = self.algebra.join_name, self.algebra.extend_name
        return f"join results with {join}, and extend one with {extend} and a term from the input"
