"""What the shapes of a batch's records say of how to run them."""

import math

import numpy as np

from streamlang.runtime.columns import (
    Column,
    Fields,
    NDArray,
    Ragged,
    Rows,
    leaves,
    sizes_of,
    weight_of,
)

_MANY_WINDOWS = 256
_MANY_ALIKE = 2048  # fewer do not repay a build of their own
# From this many elements on, a record's parallel loops fill the lanes by themselves.
_LONG_RECORD = 64
_LONG_ROW = 32
_HUGE_RECORD = 1 << 14  # a group of these, interleaved, overflows the cache


def slides(batch: Column) -> bool:
    """Whether these are many windows that are one element apart."""
    if not isinstance(batch, Ragged) or isinstance(batch, Rows):
        return False
    if len(batch) < _MANY_WINDOWS or len(batch._shape) > 1:
        return False
    starts, lengths = batch._starts, batch._shape[0]
    likely = starts[-1] - starts[0] == len(batch) - 1
    return bool(likely and (np.diff(starts) == 1).all() and (lengths == lengths[0]).all())


def packing(batch: Column) -> tuple[int, ...]:
    """Of records whose arrays are all short rows of matrices: the length of each."""
    arrays = [x for x in _fields(batch) if isinstance(x, Ragged)]
    lengths = tuple(x._length for x in arrays if isinstance(x, Rows))
    return lengths if len(lengths) == len(arrays) else ()


def _axes(batch: Column) -> list[NDArray]:
    """The lengths of all the records' arrays, or of one that stands for the rest."""
    arrays = (x for x in _fields(batch) if isinstance(x, Ragged))
    return [axis for x in arrays for axis in x._shapes_met]


def are_regular(batch: Column) -> bool:
    """Whether these are many records whose arrays have the same shapes."""
    axes = _axes(batch)
    likely = len(batch) >= _MANY_ALIKE and axes and all(x[0] == x[-1] for x in axes)
    return bool(likely) and all((axis == axis[0]).all() for axis in axes)


def shared_shapes(column: Column) -> list[int | None]:
    """For each of its leaves, the one length that all records have there, if there is one."""
    if isinstance(column, Fields):
        return [length for field in column.columns for length in shared_shapes(field)]
    if not isinstance(column, Ragged) or not len(column):
        return [None for _ in leaves(column)]
    axes = (int(x[0]) if x[0] == x[-1] and (x == x[0]).all() else None for x in _axes(column))
    return [None, *axes, *(None for _ in leaves(column._values))]


def axes_of(column: Column) -> int:
    """Of all the arrays of a record."""
    return len(_axes(column))


def sort_by_size(batch: Column, lanes: int) -> tuple[NDArray | None, float]:
    """The order for a batch, longest first, and the lanes then busy on average."""
    sizes = sizes_of(batch)
    if sizes is None or not len(batch):
        busy = len(batch) / max(1, math.ceil(len(batch) / lanes))
        return None if sizes is None else np.empty(0, np.int32), busy
    longest, total = int(sizes.max()), int(sizes.sum())
    if total == longest * len(sizes):
        return np.arange(len(sizes), dtype=np.int32), len(sizes) / math.ceil(len(sizes) / lanes)
    keys = longest - sizes
    order = np.argsort(keys.astype(np.uint16) if longest < 1 << 16 else keys, kind="stable")
    steps = int(sizes[order[::lanes]].sum())
    return order.astype(np.int32), total / steps if steps else lanes


def are_long(batch: Column) -> bool:
    sizes = sizes_of(batch)
    return sizes is not None and int(sizes.sum()) >= _LONG_RECORD * len(sizes)


def are_better_in_place(batch: Column, depth: int) -> bool:
    """Whether to run these one at a time, given that loops `depth` deep can all use the lanes.

    A depth of 0 says that they cannot. Interleaving costs more than it gains where each element is
    visited only once or twice.
    """
    arrays = [x for x in _fields(batch) if isinstance(x, Ragged) and len(x)]
    return bool(depth) and any(
        x._shape[-1].mean() >= _LONG_ROW
        and (depth <= len(x._shape) or x._sizes().mean() >= _HUGE_RECORD)
        for x in arrays
    )


def are_few_and_huge(batch: Column, lanes: int) -> bool:
    """Whether so few lanes would be busy that to interleave these would cost more than it gains."""
    return 4 * len(batch) <= lanes and weight_of(batch) >= _HUGE_RECORD * len(batch) > 0


def _fields(batch: Column) -> list[Column]:
    if isinstance(batch, Fields):
        return [field for column in batch.columns for field in _fields(column)]
    return [batch]
