"""The task that a backend runs for each kind of kernel operator."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import accumulate

from ..ir import compose, graph
from ..ir.graph import Operator
from ..ir.task import Task
from ..ir.types import Array, tuple_of


def task_of(op: Operator, total_only: bool = False) -> Task:
    """`total_only` asks for the last state of a scan rather than all of them."""
    if isinstance(op, graph.Scan):
        rest = [source.type for source in op.fixed[1:]]
        emits_all = op.is_stream and not total_only
        return compose.scan_task(op.step, op.inputs[0].type, rest, emits_all)
    if isinstance(op, graph.Fold):
        return _fold_task(op, first=True)
    if isinstance(op, graph.Apply):  # which is run in parts
        stream, *fixed = op.process.whole.params
        return Task(op.process.whole, (stream,), tuple(fixed), serial=True)
    assert isinstance(op, graph.Map)
    return op.task


def _fold_task(fold: graph.Fold, first: bool) -> Task:
    table, _, *rest = (source.type for source in fold.fixed)
    assert isinstance(table, Array)
    return compose.fold_task(fold.step, fold.inputs[0].type, table, rest, first, fold.exchange)


def cut_fold(
    fold: graph.Fold, shares: Sequence[Fraction], new: Callable[[Operator], Operator]
) -> list[graph.Map]:
    """A chain of maps, each over its share of the table, that pass (record, state) along."""
    records, (table, first, *rest) = new(fold.inputs[0]), map(new, fold.fixed)
    stages: list[graph.Map] = []
    for share, high in zip(shares, accumulate(shares), strict=True):
        part, name, source = table, fold.name, records
        if share != 1:
            part = graph.TablePart(
                table.type, fold.position, (), (table,), low=high - share, high=high
            )
            name = f"{fold.name}[{float(high - share):.0%}:{float(high):.0%}]"
        if stages:
            source = graph.Zip(
                tuple_of(records.type, fold.type), fold.position, (records, stages[-1])
            )
        fixed = (part, *rest) if stages else (part, first, *rest)
        task = _fold_task(fold, first=not stages)
        stages.append(graph.Map(fold.type, fold.position, (source,), fixed, name=name, task=task))
    return stages
