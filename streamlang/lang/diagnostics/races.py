"""Tells the author of an `sl.parallel` loop whose iterations can be seen to clash."""

from ...analysis.races import When, find_races
from ...errors import CompileError
from ...ir.statements import Function, Store
from ..values.terms import Context

_FIX = "use range() for that loop, reduce into a variable, or give each iteration its own elements"


def report_races(cx: Context, function: Function) -> None:
    for loop, store, other, when, count in find_races(function):
        at = loop.position
        where = f"line {at.line}" if at.file == store.position.file else at.place
        iterations = f"iterations of the sl.parallel loop of {where}"
        if when is When.DATA:
            problem = f"{iterations} clash if more than one updates this element"
            cx.warn(problem, _FIX, store.position)
            continue
        if when is When.LONG:
            cx.warn(f"{iterations} clash here if there are {count} or more", _FIX, store.position)
            continue
        verb = "writes" if isinstance(other, Store) else "reads"
        there = "too" if other is store else f"on line {other.position.line}"
        problem = f"{iterations} clash: one writes an element here that another {verb} {there}"
        raise CompileError(problem, _FIX, store.position)
