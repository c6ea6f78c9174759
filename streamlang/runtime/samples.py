"""Typical sizes of the values in a column, from which work is predicted."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..analysis.cost import count_work
from ..ir.graph import Operator
from ..ir.layout import columns_of
from ..ir.task import Task
from ..ir.types import Array, Struct, Type
from .columns import Column, Fields, NDArray, Ragged, sizes_of

_SIZES_COUNTED = 12


def typical_parts(type: Type, column: Column, is_stream: bool) -> Iterator[Any]:
    """For each part of a value, a typical number where one is known."""
    if isinstance(type, Struct) and isinstance(column, Fields):
        for field, own in zip(type.fields, column.columns, strict=True):
            yield from typical_parts(field, own, is_stream)
    elif isinstance(type, Array) and isinstance(column, Ragged):
        yield from [None] * len(columns_of(type.element))
        yield from map(_typical_length, column._shapes_met)
        yield from [None] * (type.axes - 1)
    elif isinstance(column, np.ndarray):
        yield None if is_stream or column.dtype.kind == "f" else column.item()


def _typical_length(lengths: NDArray) -> int:
    some = lengths[:: len(lengths) // 256 + 1]
    return int(some[0] if len(some) == 1 else some.sum() // max(len(some), 1))


def size_class(op: Operator, column: Column) -> object:
    """Equal for arguments that may share a plan."""
    if op.is_stream and isinstance(column, np.ndarray):
        return len(column).bit_length()
    parts = typical_parts(op.type, column, op.is_stream)
    return tuple([int(x or 0).bit_length() for x in (len(column), *parts)])


def predicted_work(task: Task, records: Column, fixed: Sequence[Column]) -> NDArray:
    """For each record. It is counted for a few sizes, and interpolated between them."""
    sizes = sizes_of(records)
    if sizes is None:
        return np.ones(len(records))
    shared = [
        x for pair in zip(task.fixed, fixed, strict=True) for x in typical_parts(*pair, False)
    ]
    known, firsts = np.unique(sizes, return_index=True)
    picks = np.unique(np.linspace(0, len(known) - 1, _SIZES_COUNTED).round().astype(int))
    counted = [
        count_work(
            task.function, [*typical_parts(task.records[0], records[k : k + 1], True), *shared]
        )
        for k in firsts[picks]
    ]
    works = np.log1p([work.operations for work in counted])
    found: NDArray = np.exp(np.interp(np.log1p(sizes), np.log1p(known[picks]), works))
    return found
