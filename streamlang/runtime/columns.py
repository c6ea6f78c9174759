"""Batches of records in memory, stored by columns as `ir/layout.py` describes.

Each kind of column has a `len`, and gives a smaller column for a slice or an array of indices.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias, overload

import numpy as np

from ..errors import InputError
from ..ir.layout import columns_of
from ..ir.types import MAX_LENGTH, Complex, Scalar, Struct, Type, dtype_of
from .extras import extra

NDArray: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Selection: TypeAlias = slice | NDArray

_CACHED_RECORDS = 1 << 15  # so many stay in the cache while one field after another is filled
_LONG_ARRAY = 64  # elements, from which it is quicker to copy each by itself


class Fields:
    """A column of records or tuples."""

    def __init__(self, type: Struct, columns: Sequence["Column"], count: int = 0) -> None:
        self.type = type
        self.columns = tuple(columns)
        self.count = len(columns[0]) if columns else count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, selection: Selection) -> "Fields":
        return Fields(self.type, [column[selection] for column in self.columns])

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + sum(leaf.nbytes for leaf in leaves(self))


class Ragged(Sequence[NDArray]):
    """A sequence of arrays that share one block of memory.

    Programs give these for streams of arrays, and take them without copying. A slice, or an array
    of indices or bools, gives another `Ragged` over the same memory.
    """

    __module__ = "streamlang"

    def __init__(self, values: NDArray | bytes, lengths: Sequence[int] | NDArray) -> None:
        """Cuts `values`, along its first axis, into consecutive arrays of the given lengths."""
        flat = np.frombuffer(values, np.uint8) if isinstance(values, bytes) else np.asarray(values)
        sizes = np.asarray(lengths)
        if not flat.ndim or sizes.ndim != 1 or (sizes.size and sizes.dtype.kind not in "iu"):
            raise InputError("Ragged takes an array of values and whole-number lengths")
        if sizes.size and not 0 <= sizes.min() <= sizes.max() <= MAX_LENGTH:
            raise InputError(f"the lengths of a Ragged must be between 0 and {MAX_LENGTH}")
        if sizes.sum() != len(flat):
            raise InputError(f"the lengths add up to {sizes.sum()}, for {len(flat)} values")
        rows_before = np.cumsum(sizes, dtype=np.int64) - sizes.astype(np.int64)
        later_axes = (np.full(len(sizes), length, np.int32) for length in flat.shape[1:])
        self._starts: NDArray = rows_before * math.prod(flat.shape[1:])
        self._shape: tuple[NDArray, ...] = (sizes.astype(np.int32), *later_axes)
        self._values: Column = flat.reshape(-1) if flat.ndim > 1 else flat

    @staticmethod
    def _of(starts: NDArray, shape: Sequence[NDArray], values: "Column") -> "Ragged":
        made = Ragged.__new__(Ragged)
        made._starts, made._shape, made._values = starts, tuple(shape), values
        return made

    @property
    def lengths(self) -> NDArray:
        """The `len` of each array."""
        view = self._shape[0].view()
        view.flags.writeable = False
        return view

    @property
    def values(self) -> "NDArray | Ragged":
        """The elements of all, end to end. They are copied only if they do not lie so."""
        return for_user(end_to_end(self))

    @property
    def offsets(self) -> NDArray:
        """Where each array starts in `values`, and then where the last one ends."""
        return _offsets(self._sizes())

    def __arrow_array__(self, type: Any = None) -> Any:
        found = to_arrow(self)
        if type is None:
            return found
        if str(type).endswith(("string", "binary")) and str(found.type.value_type) == "uint8":
            values = np.ascontiguousarray(self.values)
            buffers = [None, *map(_pyarrow().py_buffer, (self.offsets, values))]
            found = _pyarrow().Array.from_buffers(_pyarrow().large_binary(), len(self), buffers)
        return found.cast(type)

    def __arrow_c_array__(self, requested_schema: object = None) -> Any:
        return to_arrow(self).__arrow_c_array__(requested_schema)

    @property
    def _shapes_met(self) -> Sequence[NDArray]:
        """As `_shape`, but where all are known to be alike it need list only one."""
        return self._shape

    def _sizes(self) -> NDArray:
        sizes = self._shape[0]
        for axis in self._shape[1:]:
            sizes = np.multiply(sizes, axis, dtype=np.int64)
        return sizes

    def __len__(self) -> int:
        return len(self._starts)

    @overload
    def __getitem__(self, selection: int) -> NDArray: ...
    @overload
    def __getitem__(self, selection: Selection) -> "Ragged": ...
    def __getitem__(self, selection: int | Selection) -> Any:
        if not isinstance(selection, int | np.integer):
            shape = [axis[selection] for axis in self._shape]
            return Ragged._of(self._starts[selection], shape, self._values)
        start, lengths = self._starts.item(selection), [x.item(selection) for x in self._shape]
        elements = for_user(self._values[start : start + math.prod(lengths)])
        return elements if len(lengths) == 1 else _as_numpy(elements).reshape(lengths)

    def __iter__(self) -> Iterator[NDArray]:
        values = self._values
        if len(self._shape) > 1 or isinstance(values, Ragged):
            return map(self.__getitem__, range(len(self)))
        if isinstance(values, Fields):
            return self._arrays_of_records()
        ends = self._starts + self._shape[0]
        return map(values.__getitem__, map(slice, self._starts.tolist(), ends.tolist()))

    def _arrays_of_records(self) -> Iterator[NDArray]:
        """To make a structured array takes microseconds, so short ones are cut from a longer."""
        blocks = np.cumsum(self._shape[0], dtype=np.int64) // _CACHED_RECORDS
        for start, stop in pairwise([*np.flatnonzero(np.diff(blocks, prepend=-1)), len(self)]):
            starts, values = _packed(part := self[start:stop])
            yield from Ragged._of(starts, part._shape, for_user(values))

    def tolist(self) -> list[Any]:
        """The arrays, as nested lists."""
        return [array.tolist() for array in self]

    def __sizeof__(self) -> int:
        """With all the memory that it keeps alive. Dask decides by this what to spill."""
        return object.__sizeof__(self) + sum(leaf.nbytes for leaf in leaves(self))

    def __repr__(self) -> str:
        shown = ", ".join(map(str, self[:4]))
        return f"<Ragged of {len(self)}: {shown}{', ...' if len(self) > 4 else ''}>"


class Rows(Ragged):
    """The short rows of a matrix. Their starts and lengths are listed only if they are used."""

    def __init__(self, values: "Column", length: int, starts: range) -> None:
        self._values, self._length, self._range = values, length, starts

    @cached_property
    def _starts(self) -> NDArray:  # type: ignore[override]
        return np.arange(self._range.start, self._range.stop, self._length, dtype=np.int64)

    @cached_property
    def _shape(self) -> tuple[NDArray, ...]:  # type: ignore[override]
        return (np.full(len(self), self._length, np.int32),)

    @property
    def _shapes_met(self) -> Sequence[NDArray]:
        return (np.full(min(len(self), 1), self._length, np.int32),)

    def __len__(self) -> int:
        return len(self._range)

    def __getitem__(self, selection: Any) -> Any:
        if not isinstance(selection, slice):
            return super().__getitem__(selection)
        own = self._range[selection]
        if own.step == self._length:
            return Rows(self._values, self._length, own)
        starts = np.arange(own.start, own.stop, own.step, dtype=np.int64)
        return Ragged._of(starts, [np.full(len(own), self._length, np.int32)], self._values)


Column: TypeAlias = NDArray | Fields | Ragged


def for_user(column: Column) -> NDArray | Ragged:
    """A column as programs return it. An array inside a record is an object field."""
    if not isinstance(column, Fields):
        return column
    records = np.empty(len(column), dtype_of(column.type))
    if isinstance(column.type, Complex):
        records.real, records.imag = column.columns  # type: ignore[assignment]
        return records
    fields = [_as_numpy(for_user(field)) for field in column.columns]
    for start in range(0, len(records), _CACHED_RECORDS):
        block = slice(start, start + _CACHED_RECORDS)
        for name, field in zip(column.type.names, fields, strict=True):
            records[name][block] = field[block]
    return records


def _pyarrow() -> Any:
    return extra("pyarrow", "handing results to Arrow")


def _offsets(sizes: NDArray) -> NDArray:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


def to_arrow(column: Column) -> Any:
    """Records are structs, and arrays are lists, of lists if they have more axes."""
    pyarrow = _pyarrow()
    if isinstance(column, Fields):
        return pyarrow.StructArray.from_arrays([*map(to_arrow, column.columns)], column.type.names)
    if isinstance(column, np.ndarray):
        if column.dtype.names or column.dtype.kind == "c":  # as a user's own Ragged may hold
            names = column.dtype.names or ("real", "imag")
            fields = (column[x] if column.dtype.names else getattr(column, x) for x in names)
            return pyarrow.StructArray.from_arrays([*map(to_arrow, fields)], names)
        return pyarrow.array(column)
    found = to_arrow(end_to_end(column))
    for axis in reversed(range(len(column._shape))):
        lengths = column._shape[axis]
        if axis:
            lengths = lengths.repeat(np.prod(column._shape[:axis], 0, np.int64))
        found = pyarrow.LargeListArray.from_arrays(_offsets(lengths), found)
    return found


def python_value(column: Column, type: Type, number: int) -> Any:
    """One value of a column: a Python number, a record's instance, a tuple or an array."""
    if isinstance(column, Fields) and isinstance(type, Struct):
        pairs = zip(column.columns, type.fields, strict=True)
        fields = [python_value(*pair, number) for pair in pairs]
        return type.python_class(*fields) if type.python_class else tuple(fields) or None
    assert not isinstance(column, Fields)
    return column.item(number) if isinstance(column, np.ndarray) else column[number]


def _as_numpy(values: NDArray | Ragged) -> NDArray:
    return values if isinstance(values, np.ndarray) else np.fromiter(values, object, len(values))


def leaves(column: Column) -> Iterator[NDArray]:
    if isinstance(column, Fields):
        for field in column.columns:
            yield from leaves(field)
    elif isinstance(column, Ragged):
        yield from (column._starts, *column._shape, *leaves(column._values))
    else:
        yield column


def from_leaves(type: Type, arrays: Iterator[NDArray], count: int = 0) -> Column:
    if isinstance(type, Scalar):
        return next(arrays)
    if isinstance(type, Struct):
        return Fields(type, [from_leaves(field, arrays) for field in type.fields], count)
    starts, *shape = (next(arrays) for _ in range(1 + type.axes))
    return Ragged._of(starts, shape, from_leaves(type.element, arrays))


def empty(type: Type, count: int = 0) -> Column:
    """Any `count` but 0 is for records of numbers, yet to be filled in."""
    return from_leaves(type, (np.empty(count, column.scalar.dtype) for column in columns_of(type)))


def as_array(column: Column) -> Ragged:
    """A column of one array, whose elements are the records of `column`."""
    if len(column) > MAX_LENGTH:
        raise InputError(f"a stream that is used as a table may have {MAX_LENGTH:,} records")
    return Ragged._of(np.zeros(1, np.int64), [np.array([len(column)], np.int32)], column)


def elements(array: Column) -> Column:
    """The reverse of `as_array`."""
    assert isinstance(array, Ragged)
    start = array._starts.item()
    return array._values[start : start + array._sizes().item()]


def compact(column: Column) -> Column:
    """A copy that keeps no other records' memory alive."""
    if isinstance(column, Fields):
        return Fields(column.type, list(map(compact, column.columns)))
    if not isinstance(column, Ragged):
        return column.copy()
    starts, values = _packed(column)
    return Ragged._of(starts, [axis.copy() for axis in column._shape], compact(values))


def end_to_end(arrays: Column) -> Column:
    """The elements of each array in turn. They are copied only if they do not lie so already."""
    assert isinstance(arrays, Ragged)
    return _packed(arrays)[1]


def _packed(arrays: Ragged) -> tuple[NDArray, Column]:
    sizes = arrays._sizes()
    starts = np.cumsum(sizes, dtype=np.int64) - sizes
    shifts = arrays._starts - starts
    if len(arrays) and (shifts == shifts[0]).all():
        return starts, arrays._values[shifts[0] : shifts[0] + starts[-1] + sizes[-1]]
    if isinstance(arrays._values, np.ndarray) and sizes.sum() > _LONG_ARRAY * len(sizes):
        return starts, _gathered(arrays._values, arrays._starts, sizes)
    return starts, arrays._values[np.repeat(shifts, sizes) + np.arange(sizes.sum())]


def _gathered(values: NDArray, starts: NDArray, sizes: NDArray) -> NDArray:
    """Bytes are sliced and joined several times as quickly as arrays are."""
    is_plain = values.dtype.isnative and values.itemsize and not values.dtype.hasobject
    if not (is_plain and values.flags.c_contiguous):
        return np.concatenate([*Ragged._of(starts, [sizes], values)])
    bounds = ((x * values.itemsize).tolist() for x in (starts, starts + sizes))
    parts = map(values.view(np.uint8).data.__getitem__, map(slice, *bounds))
    return np.frombuffer(bytearray().join(parts), values.dtype)


def shortened(array: NDArray, length: int) -> NDArray:
    """Giving a little memory back would keep the allocator from reusing the block next time."""
    if length < len(array) // 4 and len(array) > 1024 and array.flags.owndata:
        array.resize(length, refcheck=False)
    return array[:length]


def detached(column: Column) -> Column:
    """A copy in which arrays that overlap, as windows do, still overlap."""
    if isinstance(column, Fields):
        return Fields(column.type, list(map(detached, column.columns)))
    if not isinstance(column, Ragged):
        return column.copy()
    kept = _trimmed(column)
    return Ragged._of(kept._starts, kept._shape, detached(kept._values))


def trimmed(column: Column) -> Column:
    """The same records, without most of the memory that only other records use."""
    if isinstance(column, Fields):
        return Fields(column.type, list(map(trimmed, column.columns)), len(column))
    if not isinstance(column, Ragged):
        return column
    kept = _trimmed(column)
    return Ragged._of(kept._starts, kept._shape, trimmed(kept._values))


def bytes_of(column: Column) -> int:
    """About how much memory a column's records take."""
    if isinstance(column, Fields):
        return sum(map(bytes_of, column.columns))
    if not isinstance(column, Ragged):
        return column.nbytes
    if (span := _span(column)) is None:
        held = bytes_of(column._values) * int(column._sizes().sum()) // len(column._values)
    else:
        held = bytes_of(column._values[span.start : span.stop])
    return held + sum(x.nbytes for x in (column._starts, *column._shape))


def sizes_of(column: Column) -> NDArray | None:
    """How many elements each record's arrays have, or None if the records hold no arrays."""
    if isinstance(column, Fields):
        found = [sizes for sizes in map(sizes_of, column.columns) if sizes is not None]
        return sum(found[1:], found[0].astype(np.int64)) if found else None
    return column._sizes() if isinstance(column, Ragged) else None


def records_in(batches: Sequence[Column]) -> int:
    """Of one batch, or the pairs of two."""
    return math.prod(map(len, batches))


def weight_of(column: Column) -> int:
    """How many records it has, and elements in their arrays."""
    if isinstance(column, Fields):
        return len(column) + sum(weight_of(x) - len(column) for x in column.columns)
    if isinstance(column, Rows):
        return len(column) * (1 + column._length)
    return len(column) + (int(column._sizes().sum()) if isinstance(column, Ragged) else 0)


def concatenate(columns: Sequence[Column]) -> Column:
    """One or more columns of one type, end to end."""
    first = columns[0]
    if len(columns) == 1:
        return first
    if isinstance(first, np.ndarray):
        return np.concatenate(columns)  # type: ignore[arg-type]
    if isinstance(first, Fields):
        fields = zip(*(x.columns for x in columns if isinstance(x, Fields)), strict=True)
        return Fields(first.type, list(map(concatenate, fields)))
    return _concatenate_ragged([x for x in columns if isinstance(x, Ragged)])


def _concatenate_ragged(parts: list[Ragged]) -> Ragged:
    shape = [np.concatenate(axis) for axis in zip(*(x._shape for x in parts), strict=True)]
    if all(part._values is parts[0]._values for part in parts):
        return Ragged._of(np.concatenate([x._starts for x in parts]), shape, parts[0]._values)
    parts = [_trimmed(part) for part in parts]
    offsets = np.cumsum([0, *(len(part._values) for part in parts[:-1])])
    starts = [part._starts + offset for part, offset in zip(parts, offsets, strict=True)]
    return Ragged._of(np.concatenate(starts), shape, concatenate([x._values for x in parts]))


def _span(ragged: Ragged) -> range | None:
    """The values from the first array to the last, unless they are mostly gaps."""
    low = int(ragged._starts.min(initial=len(ragged._values)))
    high = int((ragged._starts + ragged._sizes()).max(initial=low))
    return range(low, high) if high - low <= 4 * int(ragged._sizes().sum()) else None


def _trimmed(ragged: Ragged) -> Ragged:
    """The same arrays, without the values that lie before the first or after the last."""
    if (span := _span(ragged)) is None:
        packed = compact(ragged)
        assert isinstance(packed, Ragged)
        return packed
    values = ragged._values[span.start : span.stop]
    return Ragged._of(ragged._starts - span.start, ragged._shape, values)
