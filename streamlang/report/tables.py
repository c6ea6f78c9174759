"""Writes rows as TSV, CSV or JSON, a batch of columns at a time."""

import csv
import io
import json
import math
from collections.abc import Sequence
from types import TracebackType
from typing import Any, BinaryIO, Self, TypeAlias

import numpy as np

TABLE_FORMATS = ("tsv", "csv", "json")

_Column: TypeAlias = Sequence[Any] | np.ndarray[Any, Any]

_ROWS_AT_ONCE = 1 << 16
_strict_json = json.JSONEncoder(check_circular=False, allow_nan=False).encode
_TSV_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n", "\r": "\\r"})


class TableWriter:
    """A context manager. Nothing is written before the first rows, so an early error is alone."""

    def __init__(self, output: BinaryIO, format: str, names: Sequence[str]) -> None:
        self._output, self._names = output, list(names)
        self._is_json = format == "json"
        self._text = {"tsv": _tsv, "csv": _csv, "json": self._json}[format]
        self._started = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: object, trace: TracebackType | None) -> None:
        if kind is None:
            if not self._started:
                self._send(self._opening())
            self._send("\n]\n" if self._is_json else "")

    def write(self, *columns: _Column) -> None:
        """Adds rows. There is one column for each name, and all have the same length."""
        for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
            part = [column[start : start + _ROWS_AT_ONCE] for column in columns]
            before = ("," if self._is_json else "") if self._started else self._opening()
            self._started = True
            self._send(before + self._text(part))

    def _opening(self) -> str:
        return "[" if self._is_json else self._text([[name] for name in self._names])

    def _send(self, text: str) -> None:
        self._output.write(text.encode(errors="backslashreplace"))

    def _json(self, columns: list[_Column]) -> str:
        keys = (json.dumps(name).replace("%", "%%") for name in self._names)
        row = ",\n{" + ", ".join(f"{key}: %s" for key in keys) + "}"
        return _filled(row, list(map(_as_json, columns)))[1:]


def json_value(value: Any) -> Any:
    """JSON has no NaN or infinity, so those become the strings that `float` reads."""
    if isinstance(value, list | tuple):
        return [json_value(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _plain(column: _Column) -> Sequence[Any]:
    if not isinstance(column, np.ndarray):
        return column
    # Through its own shortest text, a single prints as 0.1 and not as 0.10000000149011612.
    listed: list[Any] = (
        list(map(float, map(str, column))) if column.dtype == "f4" else column.tolist()
    )
    return listed


def _are_numbers(column: _Column) -> bool:
    return isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "iuf"


def _filled(row: str, columns: list[Sequence[Any]]) -> str:
    """`row` has a %s for each column. One format for all the rows is much the quickest."""
    count, width = len(columns[0]), len(columns)
    cells: list[Any] = [None] * (count * width)
    for k, column in enumerate(columns):
        cells[k::width] = column
    return (row * count) % tuple(cells)


def _as_json(column: _Column) -> Sequence[Any]:
    cells = _plain(column)
    if _are_numbers(column) and np.isfinite(column).all():
        return cells
    try:
        return list(map(_strict_json, cells))
    except ValueError:
        return [json.dumps(json_value(cell)) for cell in cells]


def _tsv(columns: list[_Column]) -> str:
    row, plain = "\t".join(["%s"] * len(columns)) + "\n", list(map(_plain, columns))
    text = _filled(row, plain)
    if text.count("\t") + text.count("\n") == len(plain) * len(plain[0]) and "\r" not in text:
        return text
    return _filled(row, [[str(x).translate(_TSV_ESCAPES) for x in column] for column in plain])


def _csv(columns: list[_Column]) -> str:
    if all(map(_are_numbers, columns)):
        return _filled(",".join(["%s"] * len(columns)) + "\n", list(map(_plain, columns)))
    text = io.StringIO()
    rows = zip(*(map(_as_text, _plain(column)) for column in columns), strict=True)
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that looks like a formula, unless an apostrophe leads it."""
    is_formula = isinstance(cell, str) and len(cell) > 1 and cell[0] in "=+-@\t\r"
    return f"'{cell}" if is_formula else cell
