"""Turns what users pass into columns, or says why it does not fit."""

import builtins
import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any, TypeGuard

import numpy as np

from ...analysis.lane_strides import WIDEST_STRIDE
from ...errors import InputError
from ...ir.types import MAX_LENGTH, U8, Array, Complex, Scalar, Struct, Type
from ..columns import Column, Fields, NDArray, Ragged, Rows, as_array, compact, end_to_end, for_user
from .frames import Frame, Lists, Opened, Texts, as_matrix, is_columnar, kind_of, opened
from .scalars import complex_column, scalar_column
from .unfit import NULL_ADVICE, Unfit, refuse, require_lengths, require_unmasked

_BYTES, _TEXT = (bytes, bytearray), Array(U8, 1)
_FEWEST_REMEMBERED, _MOST_REMEMBERED = 1 << 12, 1 << 19
_FEWEST_ROWS = 1 << 12  # that repay a build which reads them in place
_READY = 0x101  # NumPy's flags for contiguous and aligned


def stream_column(values: Any, type: Type, name: str, first_record: int = 0) -> Column:
    if _is_ready(values, type):
        return values
    try:
        return _stream(values, type)
    except Unfit as unfit:
        where = "" if unfit.record is None else f", record {first_record + unfit.record}"
        raise InputError(
            f"argument '{name}' (a stream of {type}){where}: {unfit.explained(values)}"
        ) from None


def fixed_column(value: Any, type: Type, name: str) -> Column:
    """A column that holds the one value."""
    if isinstance(type, Array) and type.rank == 1 and _is_ready(value, type.element):
        if len(value) <= MAX_LENGTH:
            return as_array(value)
    try:
        require_unmasked(value)
        if isinstance(value, Mapping) and isinstance(type, Array) and type.rank == 1:
            if isinstance(type.element, Struct) and type.element.name:
                return as_array(_stream(value, type.element))
        return _column(np.asarray(value)[None] if isinstance(value, np.ndarray) else [value], type)
    except Unfit as unfit:
        raise InputError(f"argument '{name}' ({type}): {unfit.explained(value)}") from None


def _is_ready(values: Any, type: Type) -> TypeGuard[NDArray]:
    """Whether it is a column as it stands, as it mostly is where a call's cost matters."""
    if values.__class__ is not np.ndarray or not isinstance(type, Scalar) or values.ndim != 1:
        return False
    return bool(values.dtype == type.dtype and values.flags.num & _READY == _READY)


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


def _listed(values: Any, item: Type, record: int | None = None) -> NDArray | Ragged | Sequence[Any]:
    require_unmasked(values, record)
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
    refuse(values, "an array or a list", record, item)


def _stream(values: Any, type: Type) -> Column:
    if is_columnar(values):
        if isinstance(type, Array) and (matrix := as_matrix(values)) is not None:
            with contextlib.suppress(Unfit):  # a fault is found again below, with its column
                return _arrays(matrix, type)
        return _columnar(opened(values), type)
    if not (isinstance(values, Mapping) and isinstance(type, Struct) and type.name):
        return _column(_listed(values, type), type)
    _require_fields(type, list(values))
    columns = _field_columns([values[name] for name in type.names], type, _stream)
    if len(lengths := set(map(len, columns))) > 1:
        raise Unfit(f"its columns differ in length: {min(lengths)} and {max(lengths)}")
    return Fields(type, columns)


def _column(values: NDArray | Ragged | Sequence[Any], type: Type) -> Column:
    if isinstance(values, np.ndarray) and values.dtype == object:
        values = list(values)
    if isinstance(type, Scalar):
        return scalar_column(values, type)
    if isinstance(type, Complex):
        return complex_column(values, type)
    return _structs(values, type) if isinstance(type, Struct) else _arrays(values, type)


def _columnar(values: Opened, type: Type) -> Column:
    if isinstance(values, Texts):
        return values.as_bytes if type == _TEXT else _column(values.as_python(), type)
    if isinstance(values, Lists):
        if isinstance(type, Array):
            return _lists(values, type)
        is_table = isinstance(type, Struct) and (values.lengths == len(type.names)).all()
        values = values.as_frame() if is_table and len(values.lengths) else values.as_python()
    if not isinstance(values, Frame):
        return _column(values, type)
    if len(values.names) == 1 and _holds_records(only := values.in_order()[0][1], type):
        return _named_column(values.names[0], only, type)
    if isinstance(type, Struct):
        pairs = zip(values.columns_for(type), type.fields, strict=True)
        return Fields(type, [_named_column(*named, field) for named, field in pairs])
    if isinstance(type, Scalar) or not values.names:
        raise Unfit(f"it is a table, whose rows are not values of {type}; give one of its columns")
    item = _item_of(type)
    columns = [_named_column(*named, item) for named in values.in_order()]
    if isinstance(item, Scalar):
        return _arrays(np.stack([np.asarray(x) for x in columns], axis=1), type)
    return _arrays(list(zip(*map(for_user, columns), strict=True)), type)


def _holds_records(column: Any, type: Type) -> bool:
    """Whether a table's only column does, rather than one element or field of each."""
    if isinstance(type, Scalar):
        return True
    part = (
        _item_of(type)
        if isinstance(type, Array)
        else type.fields[0]
        if len(type.fields) == 1
        else None
    )
    return (
        is_columnar(column) and not (part and _fits(column[:1], part)) and _fits(column[:1], type)
    )


def _fits(values: Any, type: Type) -> bool:
    try:
        _stream(values, type)
    except Unfit as unfit:
        return unfit.problem.endswith(NULL_ADVICE)
    return True


def _named_column(name: Any, values: Any, type: Type) -> Column:
    try:
        return _stream(values, type)
    except Unfit as unfit:
        raise unfit.within(f"column {name!r}") from None


def _lists(lists: Lists, type: Array) -> Ragged:
    """The items are converted all at once, as elements or, for a matrix, as rows."""
    lengths, starts = lists.lengths, lists.starts
    require_lengths(lengths.max(initial=0))
    if starts is None:
        starts = np.cumsum(lengths := lengths.astype(np.int64)) - lengths
    try:
        items = _stream(lists.items, _item_of(type))
    except Unfit as unfit:
        if unfit.record is None:
            raise
        raise unfit.at(int(np.searchsorted(starts, unfit.record, "right")) - 1) from None
    if type.axes == 1:
        return Ragged._of(np.require(starts, np.int64, "A"), [np.asarray(lengths, np.int32)], items)
    assert isinstance(items, Ragged)
    shapes, owners = (
        np.zeros((len(starts), type.axes), np.int64),
        np.arange(len(starts)).repeat(lengths),
    )
    shapes[:, 0], shapes[owners, 1:] = lengths, (rows := np.stack(items._shape, axis=1))
    if (differs := (shapes[owners, 1:] != rows).any(axis=1)).any():
        raise Unfit("its rows differ in length", int(owners[differs.argmax()]))
    sizes = shapes.prod(axis=1)
    return Ragged._of(
        sizes.cumsum() - sizes, [x.astype(np.int32) for x in shapes.T], end_to_end(items)
    )


def _item_of(type: Array) -> Type:
    return type.element if type.axes == 1 else Array(type.element, type.axes - 1)


def _structs(values: NDArray | Sequence[Any], type: Struct) -> Fields:
    if isinstance(values, np.ndarray) and (names := values.dtype.names):
        if type.name is None and len(names) == len(type.names):
            fields: Sequence[Any] = [values[name] for name in names]
        else:
            _require_fields(type, names)
            fields = [values[name] for name in type.names]
    elif isinstance(values, np.ndarray) and values.shape[1:] == (len(type.names),):
        fields = list(values.T)
    elif type.python_class and set(map(builtins.type, values)) == {type.python_class}:
        fields = [list(map(attrgetter(name), values)) for name in type.names]
    else:
        rows = [_fields_of(value, type, record) for record, value in enumerate(values)]
        fields = list(zip(*rows, strict=True)) or [()] * len(type.fields)
    return Fields(type, _field_columns(fields, type, _column), len(values))


def _require_fields(type: Struct, names: Sequence[object], record: int | None = None) -> None:
    if missing := [name for name in type.names if name not in names]:
        raise Unfit(f"it has no field '{missing[0]}', only {', '.join(map(str, names))}", record)


def _field_columns(
    fields: Sequence[Any], type: Struct, convert: Callable[[Any, Type], Column]
) -> list[Column]:
    columns = []
    for name, field, field_type in zip(type.names, fields, type.fields, strict=True):
        try:
            columns.append(convert(field, field_type))
        except Unfit as unfit:
            raise unfit.within(f"field '{name}'") from None
    return columns


def _fields_of(value: Any, type: Struct, record: int) -> Sequence[Any]:
    if isinstance(value, np.void) and set(type.names) <= set(value.dtype.names or ()):
        return [value[name] for name in type.names]
    if isinstance(value, Mapping) and all(name in value for name in type.names):
        return [value[name] for name in type.names]
    if is_columnar(value):  # a row of a pandas frame has its columns as an index
        labels = list(getattr(value, "index", ())) if kind_of(value.__class__) == "pandas" else []
        if all(labels.count(name) == 1 for name in type.names):
            return [value[name] for name in type.names]
        refuse(value, f"{type} or a tuple of {len(type.names)}", record)
    # A field may share its name with a method of tuples or arrays, such as `count` or `size`.
    is_plain = builtins.type(value) in (tuple, list, np.ndarray, np.void)
    if not is_plain and all(hasattr(value, name) for name in type.names):
        return [getattr(value, name) for name in type.names]
    items = value.tolist() if isinstance(value, np.ndarray | np.void) else value
    if isinstance(items, tuple | list) and len(items) == len(type.names):
        names = value.dtype.names if isinstance(value, np.void) else getattr(value, "_fields", ())
        if names and any(
            x != y and x in type.names for x, y in zip(names, type.names, strict=True)
        ):
            _require_fields(type, names, record)  # its own names contradict the order
        return items
    refuse(value, f"{type} or a tuple of {len(type.names)}", record)


def _arrays(values: NDArray | Ragged | Sequence[Any], type: Array) -> Ragged:
    if isinstance(values, Ragged) and len(values._shape) == type.axes:
        try:
            return _converted(values, type)
        except Unfit:  # perhaps only by what lies between its arrays
            return _converted(compact(values), type)
    if isinstance(values, np.ndarray) and values.dtype.kind not in "SUT":
        if values.ndim <= type.axes and len(values):
            raise Unfit(f"it has too few axes, by {1 + type.axes - values.ndim}")
        lengths = (*values.shape[1:], *[0] * type.axes)[: type.axes]
        require_lengths(max(lengths))
        count, size = len(values), math.prod(lengths)
        flat = values.reshape(count * size, *values.shape[1 + type.axes :])
        elements = _elements(flat, type, lambda k: k // size)
        if type.axes == 1 and 1 < size <= WIDEST_STRIDE and count >= _FEWEST_ROWS:
            return Rows(elements, size, range(0, count * size, size))
        remembers = _FEWEST_REMEMBERED <= count <= _MOST_REMEMBERED
        starts, *shape = (_remembered_rows if remembers else _rows)(count, lengths)
        return Ragged._of(starts, shape, elements)
    return _ragged(*_flattened(list(values), type), type)


def _rows(count: int, lengths: tuple[int, ...]) -> list[NDArray]:
    """The starts and the shapes of so many arrays of one shape, end to end."""
    size = math.prod(lengths)
    starts = np.arange(0, count * size, size) if size else np.zeros(count, np.int64)
    return [starts, *(np.full(count, length, np.int32) for length in lengths)]


# To fill fresh pages with these can take a quarter as long as a light kernel on the rows.
_remembered_rows = lru_cache(maxsize=2)(_rows)


def _converted(values: Column, type: Array) -> Ragged:
    assert isinstance(values, Ragged)
    elements = values._values
    if not isinstance(elements, Fields):
        elements = _elements(elements, type, lambda _: None)
    elif elements.type != type.element:
        raise Unfit(f"it holds {elements.type}")
    return Ragged._of(values._starts, values._shape, elements)


def _flattened(records: Sequence[Any], type: Array) -> tuple[NDArray, NDArray | Sequence[Any]]:
    """The shape of each record, and the elements of all."""
    kinds, rank = set(map(builtins.type, records)), type.axes
    if type == _TEXT and any(issubclass(kind, str) for kind in kinds):
        return _flattened([*map(_encoded, records, itertools.count())], type)
    if rank == 1 and all(issubclass(kind, _BYTES) for kind in kinds):
        lengths = np.fromiter(map(len, records), np.int64, len(records))
        return lengths[:, None], np.frombuffer(b"".join(records), np.uint8)
    if kinds == {np.ndarray} and rank == 1 and len(records) > 1:  # one alone need not be copied
        if set(map(attrgetter("dtype", "ndim"), records)) == {(records[0].dtype, 1)}:
            lengths = np.fromiter(map(len, records), np.int64, len(records))
            return lengths[:, None], np.concatenate(records)
    flat = [_flatten(value, type, record) for record, value in enumerate(records)]
    shapes = np.array([shape for shape, _ in flat], np.int64).reshape(len(flat), rank)
    pieces = [piece for _, piece in flat if len(piece)]
    layouts = {(x.dtype, x.shape[1:]) if isinstance(x, np.ndarray) else None for x in pieces}
    if len(flat) == 1 or (len(layouts) == 1 and None not in layouts):
        return shapes, flat[0][1] if len(flat) == 1 else np.concatenate(pieces)
    return shapes, list(chain.from_iterable(pieces))


def _encoded(value: Any, record: int) -> Any:
    try:
        return value.encode() if isinstance(value, str) else value
    except UnicodeEncodeError:
        raise Unfit("it has a lone surrogate, which UTF-8 cannot hold", record) from None


def _flatten(value: Any, type: Array, record: int) -> tuple[Sequence[int], Any]:
    if is_columnar(value):
        return _flatten_columnar(value, type, record)
    rank, item = type.axes, _item_of(type)
    items = _listed(value, item, record)
    if isinstance(items, np.ndarray):
        if items.ndim < rank:
            refuse(items, f"an array of {rank} axes", record)
        shape = items.shape[:rank]
        return shape, items.reshape(math.prod(shape), *items.shape[rank:])
    if rank == 1:
        return [len(items)], items
    assert isinstance(item, Array)
    rows = [_flatten(row, item, record) for row in items]
    if len({tuple(shape) for shape, _ in rows}) > 1:
        raise Unfit("its rows differ in length", record)
    inner = rows[0][0] if rows else [0] * (rank - 1)
    return [len(rows), *inner], list(chain.from_iterable(row for _, row in rows))


def _flatten_columnar(value: Any, type: Array, record: int) -> tuple[Sequence[int], Any]:
    try:
        items = _stream(value, _item_of(type))
    except Unfit as unfit:
        if unfit.record is not None:
            raise unfit.within(f"row {unfit.record}").at(record) from None
        raise unfit.at(record) from None
    if type.axes == 1:
        return [len(items)], for_user(items)
    assert isinstance(items, Ragged)
    if any((axis != axis[:1]).any() for axis in items._shape):
        raise Unfit("its rows differ in length", record)
    return [len(items), *(axis.max(initial=0) for axis in items._shape)], items.values


def _ragged(shapes: NDArray, elements: NDArray | Sequence[Any], type: Array) -> Ragged:
    require_lengths(shapes.max(initial=0))
    sizes = shapes.prod(axis=1) if type.axes > 1 else shapes[:, 0]
    ends = np.cumsum(sizes)
    values = _elements(elements, type, lambda k: int(np.searchsorted(ends, k, "right")))
    return Ragged._of(ends - sizes, [axis.astype(np.int32) for axis in shapes.T], values)


def _elements(
    elements: NDArray | Sequence[Any], type: Array, record_of: Callable[[int], int | None]
) -> Column:
    try:
        return _column(elements, type.element)
    except Unfit as unfit:
        raise unfit.at(None if unfit.record is None else record_of(unfit.record)) from None
