"""Reads a CSV file as an argument of a user's program.

NumPy reads the blocks of lines that are tidy. Any other is read cell by cell, which defines what
is accepted, and names what is not.
"""

import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..ir.types import BOOL, Array, Scalar, Struct, Type, dtype_of
from ..runtime.columns import NDArray, Ragged
from . import csv_layout
from .csv_dialect import BLANKS
from .csv_layout import Layout, Row, split
from .input_file import InputFile
from .literals import TEXT, parse_scalar, shown

_DOUBTFUL_WHOLE = re.compile(r"\.000(?!\d)")
_TOTALS = re.compile(r'"?(grand )?totals?:?"?[\t;,|]', re.IGNORECASE)
_EXACT_IN_A_DOUBLE = 2**53


class _Field(NamedTuple):
    path: tuple[str, ...]  # through nested records
    type: Type


class _Part(NamedTuple):
    """Some rows: the values of each field, and how many values each row has for one."""

    columns: list[NDArray]
    lengths: NDArray


def read_csv(file: InputFile, blocks: Iterable[tuple[int, bytes]], type: Type) -> Any:
    """A row is a record, or an array: a row of a matrix, or a record of a stream of arrays."""
    element = type.element if isinstance(type, Array) else type
    is_matrix = isinstance(type, Array) and type.rank != 1
    is_ragged = isinstance(element, Array) and element.rank in (1, None) and not is_matrix
    cell = element.element if isinstance(element, Array) and is_ragged else element
    fields = list(_fields(cell))
    are_cells = fields and all(isinstance(x.type, Scalar) or x.type == TEXT for x in fields)
    if not are_cells or (not isinstance(cell, Scalar) and (is_matrix or is_ragged)):
        raise file.error(f"a CSV file cannot hold {type}; use a .npy file or a literal")

    texts = list(_whole_rows(blocks))
    is_named = isinstance(cell, Struct) and cell.name
    names = [".".join(field.path) for field in fields] if is_named else []
    are_text = [field.type == TEXT for field in fields]
    layout = csv_layout.find_layout(file, texts[0][1], names, are_text)
    for line, text in texts:
        csv_layout.refuse_rows_like_comments(file, text, line, layout)
    texts[0] = layout.first_line, texts[0][1].split("\n", layout.first_line - 1)[-1]

    first_rows = (row for first, x in texts for row in split(file, x, first, layout.delimiter))
    first, second = next(first_rows, None), next(first_rows, None)
    if isinstance(cell, Struct):
        reader = _Reader(file, layout, fields, *_record_columns(file, layout, names, len(fields)))
    elif is_matrix or is_ragged or not (second or layout.header):
        width = len(first.cells) if is_matrix and first else None
        reader = _Reader(file, layout, fields, None, width)
    else:
        reader = _Reader(file, layout, fields, None, layout.labels + 1)
    parts = [reader.read(*text) for text in texts]
    if not any(are_text):
        _refuse_totals(file, *texts[-1])

    lengths = np.concatenate([part.lengths for part in parts])
    values = np.empty(lengths.sum(), dtype_of(cell))
    for k, field in enumerate(fields):
        column = reduce(lambda records, name: records[name], field.path, values)
        column[:] = np.concatenate([part.columns[k] for part in parts])
    if is_ragged:
        return Ragged(values, lengths)
    if is_matrix:
        return values.reshape(len(lengths), lengths.max(initial=0))
    if not isinstance(type, Array) and len(values) != 1:
        raise file.error(f"one {type} is needed, but the file has {len(values)}")
    return values if isinstance(type, Array) else values[0]


def _fields(type: Type, path: tuple[str, ...] = ()) -> Iterator[_Field]:
    if not isinstance(type, Struct):
        yield _Field(path, type)
        return
    for name, inner in zip(type.names, type.fields, strict=True):
        yield from _fields(inner, (*path, name))


def _whole_rows(blocks: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, str]]:
    """At least one block of text. None ends inside quotes, and the first can show the layout."""
    waiting: list[bytes] = []
    first, quotes = 1, 0
    for number, block in blocks:
        if waiting and not quotes % 2 and number > csv_layout.ROWS_SAMPLED:
            yield first, b"".join(waiting).decode(errors="surrogateescape")
            first, waiting = number, []
        waiting.append(block)
        quotes += block.count(b'"')
    yield first, b"".join(waiting).decode(errors="surrogateescape")


def _refuse_totals(file: InputFile, first_line: int, text: str) -> None:
    """A spreadsheet's sums would pass for a record if their label is in a column not in use."""
    rows = text.rstrip()
    if _TOTALS.match(rows, rows.rfind("\n") + 1):
        raise file.error("this is a row of totals; remove it", first_line + rows.count("\n"))


def _record_columns(
    file: InputFile, layout: Layout, names: Sequence[str], count: int
) -> tuple[list[int], int]:
    """The column of each field, and the most columns that a row may have."""
    if not layout.header or not names:
        columns = list(range(layout.labels, layout.labels + count))
        return columns, max(columns[-1] + 1, len(layout.header.cells) if layout.header else 0)
    titles = [cell.lower() for cell in layout.header.cells]
    for name in names:
        if titles.count(name.lower()) != 1:
            raise file.error(f"the header needs exactly one column '{name}'", layout.header.line)
    return [titles.index(name.lower()) for name in names], len(titles)


class _Reader(NamedTuple):
    file: InputFile
    layout: Layout
    fields: list[_Field]
    columns: list[int] | None  # by field. With None, the one field has all the cells of a row
    width: int | None  # None for any

    def read(self, first_line: int, text: str) -> _Part:
        for wholes_as_floats in (False, True):
            try:
                with warnings.catch_warnings(action="error"):
                    return self._read_tidy(text, wholes_as_floats)
            except (ValueError, Warning):
                pass
        return self._read_cells(list(split(self.file, text, first_line, self.layout.delimiter)))

    def _read_cells(self, rows: list[Row]) -> _Part:
        values: list[list[Any]] = [[] for _ in self.fields]
        least = max(self.columns) + 1 if self.columns else self.width or 0
        for line, cells in rows:
            if self.width and not least <= len(cells) <= self.width:
                problem = f"this row has {len(cells)} values, not {self.width}"
                raise self.file.error(problem, line)
            if self.columns:
                for own, column, field in zip(values, self.columns, self.fields, strict=True):
                    own.append(self._value(cells[column], field.type, line))
            else:
                type = self.fields[0].type
                values[0] += (self._value(x, type, line) for x in cells[self.layout.labels :])
        lengths = [1 if self.columns else len(row.cells) - self.layout.labels for row in rows]
        pairs = zip(values, self.fields, strict=True)
        columns = [np.array(own, dtype_of(field.type)) for own, field in pairs]
        return _Part(columns, np.array(lengths, np.int64))

    def _value(self, cell: str, type: Type, line: int) -> Any:
        if not isinstance(type, Scalar):
            return cell.encode(errors="surrogateescape")
        if self.layout.decimal_comma and "." in cell:
            raise self.file.error(f"{shown(cell)} has a point, but others a decimal comma", line)
        try:
            return parse_scalar(cell.replace(",", ".") if self.layout.decimal_comma else cell, type)
        except ValueError:
            hint = "; write it with a decimal point, and no mark for thousands" * ("," in cell)
            raise self.file.error(f"{shown(cell)} is not a value of {type}{hint}", line) from None

    def _read_tidy(self, text: str, wholes_as_floats: bool) -> _Part:
        """Raises ValueError wherever `_read_cells` might give something else."""
        text = csv_layout.without_comments(text, self.layout.delimiter)
        if self.layout.decimal_comma:
            _require(self.layout.delimiter != "," and "." not in text)
            _require(all(field.type != TEXT for field in self.fields))
            text = text.replace(",", ".")
        _require(' "' not in text and not (wholes_as_floats and _DOUBTFUL_WHOLE.search(text)))
        read_as = [_read_as(field.type, wholes_as_floats) for field in self.fields]
        if self.width:
            found, lengths = self._load_table(text, read_as, self.width)
        else:
            found, lengths = self._load_uneven(text, read_as[0])
        pairs = zip(found, self.fields, strict=True)
        return _Part([_as_type(column, field.type) for column, field in pairs], lengths)

    def _load_table(self, text: str, read_as: list[Any], width: int) -> _Part:
        """NumPy holds all rows to the count of cells in the first. Any spare ones must be empty."""
        labels = self.layout.labels
        delimiter = None if self.layout.delimiter == BLANKS else self.layout.delimiter
        count = len(re.sub('"[^"]*"', "x", text.lstrip("\n").partition("\n")[0]).split(delimiter))
        if self.columns:
            _require(max(self.columns) < count)
            types = dict(zip(self.columns, read_as, strict=True))
            spans: list[Any] = [(str(k), types.get(k, "U1")) for k in range(min(width, count))]
        else:
            _require(labels < width <= count)
            spans = [("labels", "U1", (labels,)), ("cells", read_as[0], (width - labels,))]
        spans.append(("spare", "U1", (max(count - width, 0),)))
        table = np.loadtxt(io.StringIO(text), spans, None, delimiter, quotechar='"', ndmin=1)
        _require(not (table["spare"] != "").any() and not text.count('"') % 2)
        if self.columns:
            return _Part([table[str(k)] for k in self.columns], np.full(len(table), 1))
        return _Part([table["cells"].ravel()], np.full(len(table), width - labels))

    def _load_uneven(self, text: str, read_as: Any) -> _Part:
        """As one column. An empty cell becomes a blank line, which makes the count fall short."""
        delimiter = self.layout.delimiter
        _require(not self.layout.labels)
        lines = (line.rstrip(delimiter) for line in text.split("\n"))
        lengths = np.array([line.count(delimiter) + 1 for line in lines if line], np.int64)
        column = io.StringIO(text.replace(delimiter, "\n"))
        values = np.loadtxt(column, read_as, None, delimiter, ndmin=1)
        _require(len(values) == lengths.sum())
        return _Part([values], lengths)


def _read_as(type: Type, wholes_as_floats: bool) -> Any:
    if not isinstance(type, Scalar) or type is BOOL:
        return object
    return np.float64 if type.is_float or wholes_as_floats else type.dtype


def _as_type(read: NDArray, type: Type) -> NDArray:
    if not isinstance(type, Scalar):
        texts = [cell.strip().encode(errors="surrogateescape") for cell in read]
        _require(all(texts))
        return np.array(texts, object)
    if type is BOOL:
        meanings = {cell: parse_scalar(cell, type) for cell in set(read)}
        return np.fromiter(map(meanings.__getitem__, read), bool, len(read))
    values = read.astype(type.dtype)
    if type.is_float:
        _require(not np.isinf(values).any())
    elif read.dtype != type.dtype:
        _require(bool((values == read).all() and abs(read).max() < _EXACT_IN_A_DOUBLE))
    return values


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError
