"""Takes a loop out of the branch that it is in, as an early `return` before it leaves it.

What came before it and after it each keep the branch. Where that is not taken, it leaves at once.
"""

from ...ir import statements as ir
from ...ir.builder import constant, fresh, types_of
from ...ir.ops import Op
from ...ir.statements import Function, Operand, Operands, Statement
from ...ir.types import Scalar
from ...ir.walk import Rewriter, contains, operands_of


def unnest_loops(function: Function) -> Function:
    """By one level of branches. What is made before a loop must not be scratch."""
    return _Unnester().rewrite(function)


class _Unnester(Rewriter):
    def visit(self, statement: Statement) -> None:
        for number, arm in enumerate(statement.regions if isinstance(statement, ir.If) else ()):
            loops = [k for k, x in enumerate(arm.body) if isinstance(x, ir.Loop)]
            if len(loops) == 1 and not contains(arm, ir.Alloc):
                self._unnest(statement, number, loops[0])
                return
        self.copy(statement)

    def _unnest(self, branch: Statement, number: int, at: int) -> None:
        arm, other = branch.regions[number], branch.regions[1 - number]
        before, loop, after = arm.body[:at], arm.body[at], arm.body[at + 1 :]
        assert isinstance(loop, ir.Loop)
        condition = self.new(branch.args[0])
        is_taken = self.op(Op.NOT, condition) if number else condition
        used = {*operands_of([loop, *after]), *arm.results}
        held = [x for statement in before for x in statement.results if x in used]
        blanks = [
            constant(x.type, 0) if isinstance(x.type, Scalar) else ir.undefined(x.type)
            for x in held
        ]

        def begin() -> Operands:
            self.visit_all(before)
            return self.all_new(held)

        def iteration(*params: Operand) -> Operands:
            self.add(ir.Exit, [self.op(Op.NOT, is_taken), *params[bool(loop.bounds) :]])
            return self.splice(loop.body, *params)

        def finish() -> Operands:
            self.visit_all(after)
            return self.all_new(arm.results)

        self.bind(held, self.branch(is_taken, begin, lambda: blanks))
        body, types = self.block(fresh(loop.body.params), iteration), types_of(loop.results)
        self.position, args = loop.position, self.all_new(loop.args)
        self.bind(loop.results, self.add(type(loop), args, types, [body], **loop.attributes))
        self.bind(branch.results, self.branch(is_taken, finish, lambda: self.splice(other)))
