"""Stores a scratch matrix by columns, where the lanes mostly differ in the row that they use.

Neighbouring lanes then read neighbouring elements. A matrix whose rows are passed on as arrays, or
sliced, is left alone.
"""

from collections import Counter, defaultdict

from ...analysis.cost import TRIPS
from ...analysis.uniformity import Kind, Uniformity
from ...ir.statements import Alloc, Function, Load, Operand, Statement, Store, View, is_undefined
from ...ir.types import I64
from ...ir.walk import Rewriter, use_counts, walk_with_depth


def transpose_scratch(function: Function) -> Function:
    kinds, uses = Uniformity(function), use_counts(function.body)
    rows: dict[Operand, list[View]] = {}
    accesses: dict[Operand, list[tuple[Statement, int]]] = defaultdict(list)
    for statement, depth in walk_with_depth(function.body.body):
        if isinstance(statement, Alloc) and kinds[statement.result] is Kind.UNIFORM:
            rows[statement.result] = []
        elif isinstance(statement, View) and statement.args[0] in rows:
            rows[statement.args[0]].append(statement)
        elif isinstance(statement, Load | Store):
            accesses[statement.args[0]].append((statement, depth))

    def gains(matrix: Operand, views: list[View]) -> bool:
        is_plain = (
            len(views) == uses[matrix]
            and len({view.args[2:] for view in views}) == 1
            and not is_undefined(views[0].args[3])
            and all(len(accesses[view.result]) == uses[view.result] for view in views)
        )
        votes: Counter[tuple[bool, bool]] = Counter()
        for view in views:
            for access, depth in accesses[view.result]:
                votes[kinds.varies(view.args[1]), kinds.varies(access.args[1])] += TRIPS**depth
        return is_plain and votes[True, False] > votes[False, True]

    chosen = [view for matrix, views in rows.items() if gains(matrix, views) for view in views]
    return _Transposer({view.result: view for view in chosen}).rewrite(function)


class _Transposer(Rewriter):
    def __init__(self, views: dict[Operand, View]) -> None:
        super().__init__()
        self.views = views

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, Load | Store) and (view := self.views.get(statement.args[0])):
            matrix, row, _, height = self.all_new(view.args)
            _, column, width, *rest = self.all_new(statement.args)
            moved = self.view(matrix, column, self.convert(height, I64), width)
            self.copy(statement, args=[moved, row, height, *rest])
        else:
            self.copy(statement)
