"""Reads an argument of a user's program: a .npy file, a CSV file or a literal."""

import ast
import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..ir.types import BOOL, U8, Array, Scalar, Struct, Type
from ..lang.program import Declared
from ..runtime.files import InputFile

_TEXT = Array(U8, 1)
_LOOKS_LIKE_FILE = re.compile(r".*\.(npy|npz|csv|tsv|txt|gz)", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(sep=|#(?!N/A|[A-Z/0]+[!?]))")  # #DIV/0! is a cell that went wrong
_NUMBERS = re.compile(rb'[\d\s,;"]*|\s*(sep=.|# .*)')
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.000")  # 9.000 is nine thousand in much of the world
_BOOLS = {"true": True, "false": False, "1": True, "0": False}


def read_argument(text: str, name: str, declared: Declared) -> Any:
    type = Array(declared.type, 1) if declared.is_stream else declared.type
    if text != "-" and not os.path.exists(text) and not _LOOKS_LIKE_FILE.fullmatch(text):
        return _literal(text, name, type)
    file = InputFile(text)
    if not file.head().startswith(b"\x93NUMPY"):
        lines = [line for _, line in file.lines()]
        if type == Array(_TEXT, 1) and not all(map(_NUMBERS.fullmatch, lines)):
            return [_unquoted(line.strip()) for line in lines if line.strip()]
        return _from_rows(file, list(_rows(file, lines)), type)
    data = b"".join(file.blocks())
    try:
        return np.load(io.BytesIO(data), allow_pickle=False)
    except Exception as error:  # NumPy lets several kinds through from its header parser
        raise file.error(f"this .npy file cannot be read: {error}") from None


def _unquoted(text: bytes) -> bytes:
    is_quoted = len(text) > 1 and text[:1] == text[-1:] == b'"'
    return text[1:-1].replace(b'""', b'"') if is_quoted else text


def _literal(text: str, name: str, type: Type) -> Any:
    try:
        value = _scalar(text, type) if isinstance(type, Scalar) else ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        if type == _TEXT:
            return text.encode()
        raise InputError(f"argument '{name}': '{text}' is neither a file nor {type}") from None
    if isinstance(type, Array) and isinstance(value, int | float):
        return text.encode() if type == _TEXT else [value]
    return _encoded(value)


def _encoded(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_encoded(item) for item in value]
    return value.encode() if isinstance(value, str) else value


def _scalar(text: str, type: Scalar) -> Any:
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if type is BOOL and text.lower() in _BOOLS:
        return _BOOLS[text.lower()]
    if type.is_float:
        return float(text)
    # Spreadsheets write whole numbers as 3.0, and NumPy as 3.0e+00.
    try:
        value = int(text, 16) if "x" in text.lower() else Decimal(text)
        is_whole = type.low <= value <= type.high and value == int(value)
    except ArithmeticError:
        is_whole = False
    if type is BOOL or not is_whole or _THOUSANDS.fullmatch(text):
        raise ValueError(text)
    return int(value)


class _Row(NamedTuple):
    line: int
    cells: list[str]


def _rows(file: InputFile, lines: Sequence[bytes]) -> Iterator[_Row]:
    decoded = (line.decode(errors="replace") for line in lines)
    kept = ["" if _COMMENT.match(line) else line for line in decoded]
    first = next((line for line in kept if line.strip()), "")
    delimiter = next((mark for mark in "\t;," if mark in first), ",")
    reader = csv.reader(kept, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            while (
                cells and not cells[-1] and kept[reader.line_num - 1] != '""'
            ):  # a lone empty cell
                cells.pop()
            if cells:
                yield _Row(reader.line_num, cells)
    except csv.Error as error:
        raise file.error(str(error), reader.line_num) from None


def _is_number(cell: str) -> bool:
    return bool(
        re.match(
            r"#[A-Z]|[-+\N{MINUS SIGN}]?(\.?\d|(inf|infinity|nan|true|false)$)", cell, re.IGNORECASE
        )
    )


def _from_rows(file: InputFile, rows: list[_Row], type: Type) -> Any:
    """A row is a record. A first row without numbers is a header."""
    element = type.element if isinstance(type, Array) else type
    header = rows.pop(0) if rows and not any(map(_is_number, rows[0].cells)) else None
    if isinstance(type, Array) and type.rank != 1:
        element = Array(element, 1)
    if isinstance(element, Struct):
        order = _field_order(file, header, element)
        values = [_record(file, row, order, element, header) for row in rows]
    elif isinstance(element, Array):
        values = [[_cell(file, row, x, element.element) for x in row.cells] for row in rows]
    else:
        if len(rows) > 1 or header:
            _require_width(file, rows, 1)
        values = [_cell(file, row, x, element) for row in rows for x in row.cells]
    if isinstance(type, Array) and type.rank != 1 and rows:
        _require_width(file, rows, len(rows[0].cells))
    if not isinstance(type, Array) and len(values) != 1:
        raise file.error(f"one {type} is needed, but the file has {len(values)}")
    return values if isinstance(type, Array) else values[0]


def _require_width(file: InputFile, rows: Sequence[_Row], width: int) -> None:
    for row in rows:
        if len(row.cells) != width:
            raise file.error(f"this row has {len(row.cells)} values, not {width}", row.line)


def _field_order(file: InputFile, header: _Row | None, record: Struct) -> list[int]:
    if header is None or record.name is None:
        return list(range(len(record.names)))
    titles = [cell.lower() for cell in header.cells]
    for name in record.names:
        if titles.count(name.lower()) != 1:
            raise file.error(f"the header needs exactly one column '{name}'", header.line)
    return [titles.index(name.lower()) for name in record.names]


def _record(file: InputFile, row: _Row, order: list[int], type: Struct, header: _Row | None) -> Any:
    if not max(order) < len(row.cells) <= (len(header.cells) if header else len(order)):
        _require_width(file, [row], len(header.cells) if header else len(order))
    pairs = zip(order, type.fields, strict=True)
    return tuple(_cell(file, row, row.cells[column], field) for column, field in pairs)


def _cell(file: InputFile, row: _Row, text: str, type: Type) -> Any:
    if type == _TEXT:
        return text.encode()
    if not isinstance(type, Scalar):
        raise file.error(f"a cell of a CSV file cannot hold {type}; use a .npy file or a literal")
    try:
        return _scalar(text, type)
    except ValueError:
        raise file.error(f"'{text[:40]}' is not a value of {type}", row.line) from None
