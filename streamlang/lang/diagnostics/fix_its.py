"""Writes out a piece of a kernel again with the casts that would mend it."""

import ast
from collections.abc import Collection
from copy import deepcopy

from ...errors import Position
from ...ir.types import I64, Scalar
from ..definitions.source import Source

_KEEP_THEIR_TYPE = ("abs", "min", "max", "pow")


def widened(
    source: Source, at: Collection[Position], type: Scalar, holders: Collection[str]
) -> str:
    """For some operations of one line, and the variables that would narrow their results again."""

    def widen(node: ast.expr) -> bool:
        """Casts an operand of each of those operations that has no wide one yet."""
        operands = _operands(node)
        is_wide = sum(map(widen, operands)) > 0 or getattr(node, "id", None) in holders
        if not is_wide and operands and source.position(node) in at:
            operand = min(operands, key=lambda x: isinstance(x, ast.Constant))
            _replace(node, operand, _cast(operand, type))
            return True
        return is_wide

    line = next(iter(at)).line
    fixes, pending = [], list[ast.AST](source.tree.body)
    while pending:
        node = pending.pop(0)
        if not getattr(node, "lineno", line) <= line <= getattr(node, "end_lineno", line):
            continue
        if isinstance(node, ast.expr) and widen(new := deepcopy(node)):
            if ast.unparse(new) != ast.unparse(node):
                fixes.append(f"`{ast.unparse(new)}`")
                continue
        pending += ast.iter_child_nodes(node)
    steps = [_redeclared(source, name, type) for name in holders]
    steps += [f"write {' and '.join(fixes)}"] if fixes else []
    return ", and ".join(steps) or f"cast an operand to sl.{type} first"


def _redeclared(source: Source, name: str, type: Scalar) -> str:
    """A loop's own variable has the type of its items, whatever it was declared to be."""
    targets = (x.target for x in ast.walk(source.tree) if isinstance(x, ast.For))
    if any(getattr(x, "id", None) == name for target in targets for x in ast.walk(target)):
        return f"start the loop with `wide = sl.{type}({name})`, and use that for {name}"
    return f"declare `{name}: sl.{type}` where it is first set"


def wide_sum(source: Source, at: Position) -> str:
    calls = (x for x in ast.walk(source.tree) if isinstance(x, ast.Call))
    call = next(x for x in calls if source.position(x) == at)
    starts = [*call.args[1:], *(keyword.value for keyword in call.keywords), ast.Constant(0)]
    return f"write `{ast.unparse(ast.Call(call.func, [call.args[0], _cast(starts[0], I64)], []))}`"


def _operands(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, op, right):
            return [left] if isinstance(op, ast.Pow) else [left, right]
        case ast.UnaryOp(ast.USub(), operand):
            return [operand]
        case ast.Call(ast.Name(name), args) if name in _KEEP_THEIR_TYPE:
            return args[:1] if name == "pow" else args
    return []


def _replace(parent: ast.expr, old: ast.expr, new: ast.expr) -> None:
    for field, value in ast.iter_fields(parent):
        if isinstance(value, list):
            value[:] = [new if item is old else item for item in value]
        elif value is old:
            setattr(parent, field, new)


def _cast(node: ast.expr, type: Scalar) -> ast.expr:
    return ast.Call(ast.Name(f"sl.{type}"), [node], [])
