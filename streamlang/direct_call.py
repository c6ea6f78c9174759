"""Calls one kernel from Python, through the interpreter."""

import inspect
from typing import Any

import numpy as np

from .errors import InputError
from .ir.task import Task
from .ir.types import NOTHING, Struct, Type, with_rank
from .lang.definitions.annotations import DEFAULT_RANK
from .lang.definitions.kernel import Kernel
from .lang.definitions.source import MISSING, refuse
from .lang.graph.symbols import Symbol
from .lang.kernels.translate import translate
from .runtime.arguments.convert import fixed_column, rank_of
from .runtime.backend import Cancellation, Options, find_backend
from .runtime.columns import Column, Fields


def call_kernel(kernel: Kernel, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if any(isinstance(arg, Symbol) for arg in (*args, *keywords.values())):
        problem = f"a program cannot call the kernel '{kernel.name}' itself"
        refuse(problem, f"give it to an operator, as in xs.map({kernel.name})")
    given = _bind(kernel, args, keywords)
    params = kernel.signature.params
    types = tuple(with_rank(x.type, rank_of(given[x.name]) or DEFAULT_RANK) for x in params)
    fixed = [fixed_column(given[x.name], t, x.name) for x, t in zip(params, types, strict=True)]
    task = Task(
        translate(kernel, types, kernel.source.position(kernel.source.tree)), (NOTHING,), types
    )
    runner = find_backend("interp").load(task, Options())
    output = runner([Fields(NOTHING, (), 1)], fixed, Cancellation())
    values = [python_value(output, task.output, k) for k in range(len(output))]
    return iter(values) if task.function.yields else values[0]


def _bind(kernel: Kernel, args: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    P = inspect.Parameter
    signature = inspect.Signature(
        [
            P(
                param.name,
                P.KEYWORD_ONLY if param.keyword_only else P.POSITIONAL_OR_KEYWORD,
                default=P.empty if param.default is MISSING else param.default,
            )
            for param in kernel.signature.params
        ]
    )
    try:
        bound = signature.bind(*args, **keywords)
    except TypeError as error:
        raise InputError(f"kernel '{kernel.name}': {error}") from None
    bound.apply_defaults()
    return bound.arguments


def python_value(column: Column, type: Type, number: int) -> Any:
    """One value of a column: a Python number, a record's instance, a tuple or an array."""
    if isinstance(column, Fields) and isinstance(type, Struct):
        fields = [
            python_value(*pair, number) for pair in zip(column.columns, type.fields, strict=True)
        ]
        return type.python_class(*fields) if type.python_class else tuple(fields) or None
    assert not isinstance(column, Fields)
    return column.item(number) if isinstance(column, np.ndarray) else column[number]
