"""Turns what users pass into columns, or says why it does not fit."""

import builtins
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, NoReturn

import numpy as np

from ..errors import InputError
from ..ir.types import BOOL, MAX_LENGTH, Array, Scalar, Struct, Type
from .columns import Column, Fields, NDArray, Ragged, compact

_BYTES = (bytes, bytearray)
_LARGEST_FLOAT = int(sys.float_info.max)


class _Unfit(Exception):
    """`record` is the number of the value at fault, if one is."""

    def __init__(self, problem: str, record: int | None = None) -> None:
        self.problem, self.record = problem, record


def stream_column(values: Any, type: Type, name: str, first_record: int = 0) -> Column:
    try:
        return _stream(values, type)
    except _Unfit as unfit:
        where = "" if unfit.record is None else f", record {first_record + unfit.record}"
        raise InputError(
            f"argument '{name}' (a stream of {type}){where}: {unfit.problem}"
        ) from None


def fixed_column(value: Any, type: Type, name: str) -> Column:
    """A column that holds the one value."""
    try:
        _require_unmasked(value)
        return _column(np.asarray(value)[None] if isinstance(value, np.ndarray) else [value], type)
    except _Unfit as unfit:
        raise InputError(f"argument '{name}' ({type}): {unfit.problem}") from None


def rank_of(value: Any) -> int:
    """The number of axes of an array or of nested lists."""
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.ndim
    if isinstance(value, Ragged):
        return 1 + len(value._shape)
    if isinstance(value, list | np.ndarray | bytes):
        # An empty list may stand for an array of any number of axes.
        telling = (item for item in value if not isinstance(item, list) or item)
        return 1 + rank_of(next(telling, [] if len(value) else 0))
    return 0


def _wrong(value: Any, wanted: str, record: int | None = None) -> NoReturn:
    found = type(value).__name__
    if isinstance(value, np.ndarray):
        found = f"an array of shape {value.shape}"
    hint = "; encode text to bytes" if isinstance(value, str) else ""
    raise _Unfit(f"expected {wanted}, not {found}{hint}", record)


def _require_unmasked(values: Any, record: int | None = None) -> None:
    # Looking for the attribute first spares most runs the import of numpy.ma.
    if hasattr(values, "_mask") and np.ma.is_masked(values):
        raise _Unfit("it has masked values; fill them first", record)


def _listed(values: Any, record: int | None = None) -> NDArray | Ragged | Sequence[Any]:
    _require_unmasked(values, record)
    if isinstance(values, _BYTES):
        return np.frombuffer(values, np.uint8)
    if isinstance(values, list | tuple | Ragged):
        return values
    if hasattr(values, "__array__") or isinstance(values, memoryview):
        array = np.asarray(values)
        if array.ndim:
            return list(array) if array.dtype == object else array
    elif isinstance(values, Iterable) and not isinstance(values, str | Mapping | set):
        return list(values)
    _wrong(values, "an array or a list", record)


def _stream(values: Any, type: Type) -> Column:
    if not (isinstance(values, Mapping) and isinstance(type, Struct) and type.name):
        return _column(_listed(values), type)
    _require_fields(type, list(values))
    columns = _field_columns([values[name] for name in type.names], type, _stream)
    if len(lengths := set(map(len, columns))) > 1:
        raise _Unfit(f"its columns differ in length: {min(lengths)} and {max(lengths)}")
    return Fields(type, columns)


def _column(values: NDArray | Ragged | Sequence[Any], type: Type) -> Column:
    if isinstance(values, np.ndarray) and values.dtype == object:
        values = list(values)
    if isinstance(type, Scalar):
        return _scalars(values, type)
    return _structs(values, type) if isinstance(type, Struct) else _arrays(values, type)


def _scalars(values: NDArray | Sequence[Any], type: Scalar) -> NDArray:
    array = values if isinstance(values, np.ndarray) else _numbers(values, type)
    if array.ndim != 1:
        raise _Unfit(f"it has too many axes, by {array.ndim - 1}")
    if array.dtype != type.dtype and array.size:
        accepted = "b" if type is BOOL else "biuf" if type.is_float else "biu"
        if array.dtype.kind not in accepted:
            raise _Unfit(f"it holds {array.dtype}; convert it with .astype(numpy.{type.dtype})")
        if type.is_integer and not type.low <= int(array.min()) <= int(array.max()) <= type.high:
            _refuse_range(array.tolist(), type)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.require(array, type.dtype, ["C", "A"]) if array.size else np.empty(0, type.dtype)


def _numbers(values: Sequence[Any], type: Scalar) -> NDArray:
    kinds = set(map(builtins.type, values))
    whole = (bool, np.bool_) if type is BOOL else (int, np.integer, np.bool_)
    accepted = (*whole, float, np.floating) if type.is_float else whole
    if not all(issubclass(kind, accepted) for kind in kinds):
        record, value = next((k, x) for k, x in enumerate(values) if not isinstance(x, accepted))
        _wrong(value, "a bool" if type is BOOL else f"a value of {type}", record)
    try:
        plain = values if kinds <= {int, float, bool} else [np.asarray(x).item() for x in values]
        return np.array(plain, np.float64 if type.is_float else type.dtype)
    except OverflowError:
        _refuse_range(values, type)


def _refuse_range(values: Iterable[Any], type: Scalar) -> NoReturn:
    low, high = (-_LARGEST_FLOAT, _LARGEST_FLOAT) if type.is_float else (type.low, type.high)
    whole = ((k, x) for k, x in enumerate(values) if not isinstance(x, float | np.floating))
    record, value = next((k, x) for k, x in whole if not low <= int(x) <= high)
    raise _Unfit(f"{value} does not fit in {type}", record)


def _structs(values: NDArray | Sequence[Any], type: Struct) -> Fields:
    if isinstance(values, np.ndarray) and (names := values.dtype.names):
        if type.name is None and len(names) == len(type.names):
            fields: Sequence[Any] = [values[name] for name in names]
        else:
            _require_fields(type, names)
            fields = [values[name] for name in type.names]
    elif isinstance(values, np.ndarray) and values.shape[1:] == (len(type.names),):
        fields = list(values.T)
    else:
        rows = [_fields_of(value, type, record) for record, value in enumerate(values)]
        fields = list(zip(*rows, strict=True)) or [()] * len(type.fields)
    return Fields(type, _field_columns(fields, type, _column), len(values))


def _require_fields(type: Struct, names: Sequence[object]) -> None:
    if missing := [name for name in type.names if name not in names]:
        raise _Unfit(f"it has no field '{missing[0]}', only {', '.join(map(str, names))}")


def _field_columns(
    fields: Sequence[Any], type: Struct, convert: Callable[[Any, Type], Column]
) -> list[Column]:
    columns = []
    for name, field, field_type in zip(type.names, fields, type.fields, strict=True):
        try:
            columns.append(convert(field, field_type))
        except _Unfit as unfit:
            raise _Unfit(f"field '{name}': {unfit.problem}", unfit.record) from None
    return columns


def _fields_of(value: Any, type: Struct, record: int) -> Sequence[Any]:
    if isinstance(value, np.void) and set(type.names) <= set(value.dtype.names or ()):
        return [value[name] for name in type.names]
    if isinstance(value, Mapping) and all(name in value for name in type.names):
        return [value[name] for name in type.names]
    # A field may share its name with a method of tuples or arrays, such as `count` or `size`.
    is_plain = builtins.type(value) in (tuple, list, np.ndarray, np.void)
    if not is_plain and all(hasattr(value, name) for name in type.names):
        return [getattr(value, name) for name in type.names]
    items = value.tolist() if isinstance(value, np.ndarray | np.void) else value
    if isinstance(items, tuple | list) and len(items) == len(type.names):
        return items
    _wrong(value, f"{type} or a tuple of {len(type.names)}", record)


def _arrays(values: NDArray | Ragged | Sequence[Any], type: Array) -> Ragged:
    if isinstance(values, Ragged) and len(values._shape) == type.axes:
        try:
            return _converted(values, type)
        except _Unfit:  # perhaps only by what lies between its arrays
            return _converted(compact(values), type)
    if isinstance(values, np.ndarray) and values.dtype.kind not in "SU":
        if values.ndim <= type.axes and len(values):
            raise _Unfit(f"it has too few axes, by {1 + type.axes - values.ndim}")
        lengths = (*values.shape[1:], *[0] * type.axes)[: type.axes]
        _require_lengths(max(lengths))
        count, size = len(values), math.prod(lengths)
        flat = values.reshape(count * size, *values.shape[1 + type.axes :])
        starts = np.arange(0, count * size, size) if size else np.zeros(count, np.int64)
        shape = [np.full(count, length, np.int32) for length in lengths]
        return Ragged._of(starts, shape, _elements(flat, type, lambda k: k // size))
    return _ragged(*_flattened(list(values), type.axes), type)


def _converted(values: Column, type: Array) -> Ragged:
    assert isinstance(values, Ragged)
    elements = values._values
    if not isinstance(elements, Fields):
        elements = _elements(elements, type, lambda _: None)
    elif elements.type != type.element:
        raise _Unfit(f"it holds {elements.type}")
    return Ragged._of(values._starts, values._shape, elements)


def _flattened(records: Sequence[Any], rank: int) -> tuple[NDArray, NDArray | Sequence[Any]]:
    """The shape of each record, and the elements of all."""
    kinds = set(map(type, records))
    if rank == 1 and all(issubclass(kind, _BYTES) for kind in kinds):
        lengths = np.fromiter(map(len, records), np.int64, len(records))
        return lengths[:, None], np.frombuffer(b"".join(records), np.uint8)
    if kinds == {np.ndarray} and rank == 1:
        if set(map(attrgetter("dtype", "ndim"), records)) == {(records[0].dtype, 1)}:
            lengths = np.fromiter(map(len, records), np.int64, len(records))
            return lengths[:, None], np.concatenate(records)
    flat = [_flatten(value, rank, record) for record, value in enumerate(records)]
    shapes = np.array([shape for shape, _ in flat], np.int64).reshape(len(flat), rank)
    pieces = [piece for _, piece in flat if len(piece)]
    layouts = {(x.dtype, x.shape[1:]) if isinstance(x, np.ndarray) else None for x in pieces}
    if len(flat) == 1 or (len(layouts) == 1 and None not in layouts):
        return shapes, flat[0][1] if len(flat) == 1 else np.concatenate(pieces)
    return shapes, list(chain.from_iterable(pieces))


def _flatten(value: Any, rank: int, record: int) -> tuple[Sequence[int], Any]:
    items = _listed(value, record)
    if isinstance(items, np.ndarray):
        if items.ndim < rank:
            _wrong(items, f"an array of {rank} axes", record)
        shape = items.shape[:rank]
        return shape, items.reshape(math.prod(shape), *items.shape[rank:])
    if rank == 1:
        return [len(items)], items
    rows = [_flatten(row, rank - 1, record) for row in items]
    if len({tuple(shape) for shape, _ in rows}) > 1:
        raise _Unfit("its rows differ in length", record)
    inner = rows[0][0] if rows else [0] * (rank - 1)
    return [len(rows), *inner], list(chain.from_iterable(row for _, row in rows))


def _require_lengths(longest: int) -> None:
    if longest > MAX_LENGTH:
        raise _Unfit(f"an axis may have at most {MAX_LENGTH:,} elements")


def _ragged(shapes: NDArray, elements: NDArray | Sequence[Any], type: Array) -> Ragged:
    _require_lengths(shapes.max(initial=0))
    sizes = shapes.prod(axis=1) if type.axes > 1 else shapes[:, 0]
    ends = np.cumsum(sizes)
    values = _elements(elements, type, lambda k: int(np.searchsorted(ends, k, "right")))
    return Ragged._of(ends - sizes, [axis.astype(np.int32) for axis in shapes.T], values)


def _elements(
    elements: NDArray | Sequence[Any], type: Array, record_of: Callable[[int], int | None]
) -> Column:
    try:
        return _column(elements, type.element)
    except _Unfit as unfit:
        raise _Unfit(
            unfit.problem, None if unfit.record is None else record_of(unfit.record)
        ) from None
