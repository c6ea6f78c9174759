"""Lets schedules be written in the language itself, around functions that were built as IR."""

import sys
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from ...errors import NOWHERE, Position
from ...ir.builder import Builder
from ...ir.compose import Fill, make_task
from ...ir.statements import Function, Hints, Operands
from ...ir.types import Type
from ..definitions.kernel import Kernel, Parameter, Signature
from ..definitions.source import MISSING, Source
from .semiring import Algebra

_INLINED = Hints(inline=True)


class _Built(Kernel):
    def __init__(self, function: Function) -> None:
        self.name, self._function = function.name, function
        params = (Parameter(f"p{k}", x, MISSING, False) for k, x in enumerate(function.params))
        self.signature = Signature(tuple(params), function.returns, None)

    def generate(self, types: Sequence[Type]) -> Function:
        return self._function


def built(name: str, position: Position, params: Sequence[Type], gives: Type, fill: Fill) -> Any:
    """A kernel whose body `fill` builds. It is always inlined."""
    function = make_task(name, position, params, (), gives, fill).function
    return _Built(Function(name, function.body, function.params, gives, None, _INLINED, position))


def template(function: Callable[..., Any]) -> Any:
    """A kernel of a schedule. Its annotations may be types of the IR."""
    assert isinstance(function, FunctionType)
    return Kernel(Source(function, sys._getframe(1)), _INLINED, checked=False)


def multiply_add(algebra: Algebra) -> Any:
    """(total, x, y) -> `join(total, extend(x, y))`."""

    def fill(b: Builder, total: Operands, x: Operands, y: Operands) -> Operands:
        return [algebra.join(b, total[0], algebra.extend(b, x[0], y[0]))]

    return built("multiply_add", NOWHERE, [algebra.type] * 3, algebra.type, fill)
