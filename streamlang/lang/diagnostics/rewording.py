"""Writes out a piece of a kernel again with the casts that would mend it."""

import ast
from collections.abc import Collection
from copy import deepcopy

from ...errors import Position
from ...ir.types import I64, Scalar
from ..definitions.source import Source

_KEEP_THEIR_TYPE = ("abs", "min", "max", "pow")


def widened(source: Source, at: Collection[Position], type: Scalar, carrier: str | None) -> str:
    """For some operations of one line. A `carrier` is a variable that keeps their result."""
    if carrier:
        return f"declare `{carrier}: sl.{type}` where it is first set"

    def widen(node: ast.expr) -> bool:
        """Casts an operand of each of those operations that has no wide one yet."""
        operands = _operands(node)
        is_wide = sum(map(widen, operands)) > 0
        if not is_wide and operands and source.position(node) in at:
            operand = min(operands, key=lambda x: isinstance(x, ast.Constant))
            _replace(node, operand, _cast(operand, type))
            return True
        return is_wide

    fixes, pending = [], list[ast.AST](deepcopy(source.tree.body))
    while pending:
        node = pending.pop(0)
        if isinstance(node, ast.AugAssign) and source.position(node) in at:
            return widened(source, at, type, ast.unparse(node.target))
        if isinstance(node, ast.expr) and widen(node):
            fixes.append(f"`{ast.unparse(node)}`")
        else:
            pending += ast.iter_child_nodes(node)
    return f"write {' and '.join(fixes)}" if fixes else f"cast an operand to sl.{type} first"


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
