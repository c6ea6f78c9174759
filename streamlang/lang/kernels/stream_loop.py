"""Finds a stream kernel's one loop over its stream, and refuses any other use of the stream."""

import ast
from collections.abc import Sequence
from typing import NoReturn

from ...errors import CompileError
from ...ir.types import I64, Type
from ..definitions import reads
from ..definitions.kernel import Kernel
from ..values.terms import Typed

_POSITION = "<position>"


class Records(ast.expr):
    """Stands in the loop's header for the `stream`, whose records the kernel takes as `type`."""

    stream: Typed
    type: Type


def with_stream_loop(kernel: Kernel, body: Sequence[ast.stmt], stream: Typed) -> list[ast.stmt]:
    """The body, with `Records` in the header of that loop."""
    param = kernel.signature.params[0]
    name, example = param.name, f"`for x in {param.name}:`"

    def fail(node: ast.expr | ast.stmt, problem: str, fix: str) -> NoReturn:
        raise CompileError(problem, fix, kernel.source.position(node))

    inside = [node for statement in body for node in ast.walk(statement)]
    headers = {x: use for x in inside if isinstance(x, ast.For) and (use := _use(kernel, x, name))}
    uses = [x for x in inside if isinstance(x, ast.Name) and x.id == name]
    for loop in (x for x in headers if x not in body):
        problem = f"the loop over the stream '{name}' is inside another block"
        fix = f"write {example} once, at the top level of the body, and move the rest into it"
        fail(loop, problem, fix)
    for loop in list(headers)[1:]:
        problem = f"the stream '{name}' is gone through twice, but its records come only once"
        fail(loop, problem, "do both jobs in one loop, or apply two kernels to the stream")
    for use in (x for x in uses if x not in headers.values()):
        problem = f"'{name}' is a stream, so only a for statement can go through it"
        fix = f"write {example} at the top level of the body, and keep what you need in variables"
        fail(use, problem, fix)
    if not headers:
        problem = f"'{kernel.name}' never loops over its stream '{name}'"
        fail(kernel.source.tree, problem, f"write {example} at the top level of the body")
    ((loop, use),) = headers.items()
    assert param.records is not None
    records = ast.copy_location(Records(), use)
    records.stream, records.type = stream, param.records
    made = _numbered(loop, records) if isinstance(loop.iter, ast.Call) else _plain(loop, records)
    located = [ast.fix_missing_locations(ast.copy_location(x, loop)) for x in made]
    return [x for statement in body for x in (located if statement is loop else [statement])]


def _use(kernel: Kernel, loop: ast.For, name: str) -> ast.expr | None:
    """The stream in a header that goes through it, alone or by `enumerate`."""
    match loop.iter:
        case ast.Name(found) if found == name:
            return loop.iter
        case ast.Call(ast.Name(function), [ast.Name(found) as use, *start], keywords):
            is_plain = len(start + keywords) <= 1 and all(x.arg == "start" for x in keywords)
            if found == name and is_plain:
                return (
                    use if reads.read(kernel, kernel, reads.NAME, function) is enumerate else None
                )
    return None


def _plain(loop: ast.For, records: Records) -> list[ast.stmt]:
    return [ast.For(loop.target, records, loop.body, [])]


def _numbered(loop: ast.For, records: Records) -> list[ast.stmt]:
    """A stream may be longer than any array, so its positions are i64."""

    def variable(name: str, is_set: bool = False) -> ast.Name:
        return ast.Name(name, ast.Store() if is_set else ast.Load())

    assert isinstance(loop.iter, ast.Call)
    first, *_ = *loop.iter.args[1:], *(x.value for x in loop.iter.keywords), ast.Constant(0)
    widened = ast.Call(ast.Constant(I64), [first], [])  # type: ignore[arg-type]
    pair = ast.Tuple([variable(_POSITION), variable("<record>")], ast.Load())
    count = ast.AugAssign(variable(_POSITION, True), ast.Add(), ast.Constant(1))
    body = [ast.Assign([loop.target], pair), count, *loop.body]
    return [
        ast.Assign([variable(_POSITION, True)], widened),
        ast.For(variable("<record>", True), records, body, []),
    ]
