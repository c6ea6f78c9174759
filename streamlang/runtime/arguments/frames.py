"""Takes apart the frames and series of pandas, polars and Arrow, without importing any of them.

`np.asarray` is safe only on a flat series with no nulls. On anything else it finds one type for
all the values, in which a null is NaN and a large integer is rounded.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ...ir.types import Struct
from ..columns import NDArray
from .unfit import NULL_ADVICE, Unfit

_SERIES = {
    "pandas": ("Series", "Index", "ExtensionArray"),
    "polars": ("Series",),
    "pyarrow": ("Array", "ChunkedArray"),
}
_POLARS_NUMBER = re.compile(r"U?Int(8|16|32|64)|Float(32|64)")


class Frame(NamedTuple):
    """A table, or a series of structs. Columns are fetched by position, and only if needed."""

    names: Sequence[Any]
    columns: Sequence[Callable[[], Any]]

    def columns_for(self, type: Struct) -> list[tuple[Any, Any]]:
        """The name and the values of each field's column."""
        places = range(len(type.names))
        defaults = [list(places), [f"column_{k}" for k in places], [f"f{k}" for k in places]]
        if type.name and (list(self.names) not in defaults or set(type.names) & set(self.names)):
            return [(name, self._named(name)) for name in type.names]
        if len(self.names) != len(type.names):
            raise Unfit(f"it needs {len(type.names)} columns, but has {len(self.names)}")
        return self.in_order()

    def in_order(self) -> list[tuple[Any, Any]]:
        return [(name, column()) for name, column in zip(self.names, self.columns, strict=True)]

    def _named(self, name: str) -> Any:
        pairs = list(zip(map(str, self.names), self.columns, strict=True))
        if len(found := [column for own, column in pairs if own == name]) > 1:
            raise Unfit(f"it has {len(found)} columns named '{name}'")
        if found:
            return found[0]()
        if inner := [(x.partition(".")[2], y) for x, y in pairs if x.startswith(f"{name}.")]:
            return Frame(*zip(*inner, strict=True))
        known = ", ".join(repr(own) for own, _ in pairs)
        raise Unfit(f"it has no column '{name}', only {known}" if pairs else "it has no columns")


class Lists(NamedTuple):
    """A series of lists: the length of each, and a series of the items of all."""

    lengths: NDArray
    items: Any
    as_python: Callable[[], list[Any]]

    def as_frame(self) -> Frame:
        """Lists of one length, as rows."""
        width = int(self.lengths[0])
        return _by_position(range(width), lambda k: self.items[k::width])


@lru_cache(256)
def kind_of(cls: type) -> str | None:
    """`frame`, or the library of a series, or None for any other class."""
    if cls is Frame or (hasattr(cls, "columns") and hasattr(cls, "__array__")):
        return "frame"
    bases = ((str(x.__module__).partition(".")[0], x.__name__) for x in cls.__mro__)
    return next((library for library, name in bases if name in _SERIES.get(library, ())), None)


def is_columnar(value: Any) -> bool:
    return kind_of(value.__class__) is not None


def opened(values: Any) -> Frame | Lists | NDArray | list[Any]:
    """One level of a frame or a series. A null at that level is refused."""
    openers = {"frame": _frame, "pandas": _pandas, "polars": _polars, "pyarrow": _arrow}
    return openers[kind_of(values.__class__) or ""](values)


def as_matrix(table: Any) -> NDArray | None:
    """A frame's values at one stroke, if all its columns hold one type of number and no null."""
    if not hasattr(table.__class__, "dtypes") or kind_of(table.__class__) != "frame":
        return None
    if len(dtypes := set(table.dtypes)) > 1:
        return None
    if all(isinstance(x, np.dtype) and x.kind in "biuf" for x in dtypes):
        return np.asarray(table)
    is_polars = hasattr(table.__class__, "null_count") and _POLARS_NUMBER.fullmatch(str(*dtypes))
    return np.asarray(table) if is_polars and not any(table.null_count().row(0)) else None


def _require_present(is_null: Any) -> None:
    if (nulls := np.asarray(is_null)).any():
        raise Unfit(f"it is null; {NULL_ADVICE}", int(nulls.argmax()))


def _frame(table: Any) -> Frame | list[Any]:
    if isinstance(table, Frame):
        return table
    if not len(table.columns) and not len(table):  # as is made from an empty list of rows
        return []
    if hasattr(table.__class__, "column_names"):
        return _by_position(table.column_names, table.column)
    if not hasattr(table.__class__, "iloc"):
        return Frame(table.columns, [partial(table.__getitem__, x) for x in table.columns])
    # With several levels of names, pandas gives tuples, and pads them with empty names.
    names = [".".join(map(str, x)).rstrip(".") if type(x) is tuple else x for x in table.columns]
    return _by_position(names, lambda k: table.iloc[:, k])


def _by_position(names: Sequence[Any], column: Callable[[int], Any]) -> Frame:
    return Frame(names, [partial(column, k) for k in range(len(names))])


def _pandas(series: Any) -> Frame | Lists | NDArray | list[Any]:
    if hasattr(series.dtype, "pyarrow_dtype"):
        return _arrow(getattr(series, "array", series).__arrow_array__())
    # In NumPy's own types, even stored sparsely, NaN is a value.
    if type(series.dtype).__name__ not in ("NumpyEADtype", "SparseDtype"):
        if not isinstance(series.dtype, np.dtype):
            _require_present(series.isna())
    return np.asarray(series)


def _polars(series: Any) -> Frame | Lists | NDArray | list[Any]:
    _require_present(series.is_null())
    kind = type(series.dtype).__name__
    if kind == "Struct":
        return _frame(series.struct.unnest())
    if kind in ("List", "Array"):
        lists = series.arr.to_list() if kind == "Array" else series
        lengths = lists.list.len()
        # Some versions explode an empty list into a null.
        return Lists(np.asarray(lengths), lists.filter(lengths > 0).explode(), series.to_list)
    return list(series) if kind.endswith("Int128") else np.asarray(series)


def _arrow(array: Any) -> Frame | Lists | NDArray | list[Any]:
    if hasattr(array.type, "storage_type"):
        array = array.cast(array.type.storage_type)
    _require_present(array.is_null())
    kind = type(array.type).__name__
    if kind == "StructType":
        return _by_position([field.name for field in array.type], array.flatten().__getitem__)
    if "List" in kind:
        lists = array.combine_chunks() if hasattr(array, "chunks") else array
        return Lists(np.asarray(lists.value_lengths()), lists.flatten(), lists.to_pylist)
    is_nested = kind == "MapType" or getattr(array.type, "value_type", array.type).num_fields
    return list(array.to_pylist()) if is_nested else np.asarray(array)
