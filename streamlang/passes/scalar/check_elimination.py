"""Removes the checks that are waived or sure to pass, and the branches that are never taken."""

from ...analysis.inequalities import RewriterWithFacts
from ...ir.faults import Fault
from ...ir.statements import Check, Function, If, Statement
from ...ir.walk import Rewriter


def is_waived(check: Check, checked: bool | None) -> bool:
    """`checked` overrides what the kernel asked for. Scratch sizes are always checked."""
    is_kept = check.is_vital or check.fault is Fault.SIZE
    return not is_kept and (check.waived if checked is None else not checked)


def drop_waived_checks(function: Function, checked: bool | None) -> Function:
    class Dropper(Rewriter):
        def visit(self, statement: Statement) -> None:
            if not (isinstance(statement, Check) and is_waived(statement, checked)):
                self.copy(statement)

    return Dropper().rewrite(function)


def eliminate_checks(function: Function) -> Function:
    return _Eliminator(function).rewrite(function)


class _Eliminator(RewriterWithFacts):
    def visit(self, statement: Statement) -> None:
        if isinstance(statement, Check) and self.facts.holds(statement.ok):
            return
        if isinstance(statement, If):
            for arm, truth in zip(statement.regions, (True, False), strict=True):
                if self.facts.holds(statement.condition, truth):
                    with self.facts.inside(statement, arm):
                        self.bind(statement.results, self.splice(arm))
                    return
        self.copy(statement)
