"""What narrowing may trust: the range of a value by its form, and what no table can sway."""

from collections.abc import Mapping

from ...analysis.alias import aliases_of
from ...analysis.intervals import Interval, entries_of
from ...ir import statements as ir
from ...ir.ops import Op
from ...ir.statements import Function, Operand, Statement, constant_of
from ...ir.types import scalar_of
from ...ir.walk import walk


def sure_range(x: Operand, definition: Mapping[Operand, Statement], depth: int = 6) -> Interval:
    """By its type or its constant table, or as a choice among such. Other bounds need guards."""
    type, source = scalar_of(x.type), definition.get(x) if depth else None
    if (value := constant_of(x)) is not None:
        return Interval.round(int(value))
    if not type.is_integer:  # a bool
        return Interval(0, 1)
    if isinstance(source, ir.Load) and (entries := _of_table(source.buffer, definition)):
        return entries
    choices: list[Operand] = []
    if isinstance(source, ir.If):
        choices = [arm.results[source.results.index(x)] for arm in source.regions]
    elif isinstance(source, ir.Compute) and source.op is Op.SELECT:
        choices = [source.left, source.right]
    elif isinstance(source, ir.Compute) and source.op is Op.CONVERT:
        if not scalar_of(source.left.type).is_float:
            choices = [source.left]
    ends = [end for choice in choices for end in sure_range(choice, definition, depth - 1)]
    found = Interval.round(*ends or (type.low, type.high))
    return found if found.fits(type) else Interval(type.low, type.high)


def _of_table(buffer: Operand, definition: Mapping[Operand, Statement]) -> Interval | None:
    source = definition.get(buffer)
    if isinstance(source, ir.View):
        return _of_table(source.buffer, definition)
    return entries_of(source) if isinstance(source, ir.Table) else None


def unswayed(function: Function) -> set[Operand]:
    """The values that follow from the arguments alone, with no scratch and no carried value."""
    found, aliases = set[Operand](function.body.params), aliases_of(function)

    def is_known(*operands: Operand) -> bool:
        return all(isinstance(x, ir.Const) or x in found for x in operands)

    for statement in walk(function.body.body):
        if isinstance(statement, ir.For) and is_known(*statement.bounds):
            found.add(statement.counter)
        elif isinstance(statement, ir.Compute | ir.View | ir.Load | ir.Agree | ir.Table):
            if is_known(*statement.args) and aliases.reads(statement).isdisjoint(aliases.written):
                found.update(statement.results)
    return found
