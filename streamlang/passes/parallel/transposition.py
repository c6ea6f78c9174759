"""Stores a scratch matrix by columns, where the lanes mostly differ in the row that they use.

Neighbouring lanes then read neighbouring elements. A matrix whose rows are passed on as arrays, or
sliced, is left alone.
"""

from collections import Counter, defaultdict

from ...analysis.cost import with_frequency
from ...analysis.uniformity import Kind, Uniformity
from ...ir.statements import Alloc, Function, Load, Operand, Statement, Store, View, is_undefined
from ...ir.types import I64
from ...ir.walk import Rewriter, use_counts


def transpose_scratch(function: Function) -> Function:
    kinds, uses = Uniformity(function), use_counts(function.body)
    rows: dict[Operand, list[View]] = {}
    accesses: dict[Operand, list[tuple[Load | Store, int]]] = defaultdict(list)
    for statement, frequency in with_frequency(function.body.body):
        if isinstance(statement, Alloc) and kinds[statement.result] is Kind.UNIFORM:
            rows[statement.result] = []
        elif isinstance(statement, View) and statement.buffer in rows:
            rows[statement.buffer].append(statement)
        elif isinstance(statement, Load | Store):
            accesses[statement.buffer].append((statement, frequency))

    def gains(matrix: Operand, views: list[View]) -> bool:
        is_plain = (
            len(views) == uses[matrix]
            and len({(view.stride, view.extent) for view in views}) == 1
            and not is_undefined(views[0].extent)
            and all(len(accesses[view.result]) == uses[view.result] for view in views)
        )
        votes: Counter[tuple[bool, bool]] = Counter()
        for view in views:
            for access, frequency in accesses[view.result]:
                votes[kinds.varies(view.index), kinds.varies(access.index)] += frequency
        return is_plain and votes[True, False] > votes[False, True]

    chosen = [view for matrix, views in rows.items() if gains(matrix, views) for view in views]
    return _Transposer({view.result: view for view in chosen}).rewrite(function)


class _Transposer(Rewriter):
    def __init__(self, views: dict[Operand, View]) -> None:
        super().__init__()
        self.views = views

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, Load | Store) and (view := self.views.get(statement.buffer)):
            matrix, row, _, height = self.all_new(view.args)
            column, width = self.new(statement.index), self.new(statement.extent)
            moved = self.view(matrix, column, self.convert(height, I64), width)
            self.copy(statement, buffer=moved, index=row, extent=height)
        else:
            self.copy(statement)
