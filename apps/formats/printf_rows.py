"""The kernel behind `printf`. A text is given as its place in a table of them all."""

import streamlang as sl

from .putting import LONGEST_NUMBER, Bytes, characters, put, put_blanks, put_float, put_number

_IN_THE_ROW, _WHOLE, _USUAL_DIGITS = -1, 2**31 - 1, 6


@sl.record
class Conversion:
    before: Bytes
    kind: sl.u8  # its letter, or 0 for the end of the format
    is_left: bool
    width: sl.i32
    precision: sl.i32


def conversion(before: str, flag: str, width: str, precision: str, kind: str) -> Conversion:
    usual = _WHOLE if kind == "s" else _USUAL_DIGITS
    numbers = (_IN_THE_ROW if x == "*" else int(x) for x in (width or 0, precision or usual))
    return Conversion(before.encode(), ord(kind or "\0"), flag == "-", *numbers)


@sl.kernel
def _taken(given: sl.i32, values: sl.Array[sl.f64], column: sl.i32) -> tuple[sl.i32, sl.i32]:
    """A width or a precision, and the next column."""
    return (int(values[column]), column + 1) if given == _IN_THE_ROW else (given, column)


@sl.kernel
def _first(text: Bytes, count: sl.i32) -> Bytes:
    """So many characters."""
    seen = 0
    for k in range(len(text) if len(text) > count else 0):
        seen += sl.i32(text[k] >> 6 != 2)
        if seen > count:
            return text[:k]
    return text


@sl.kernel(lanes=1)
def print_row(
    row: sl.i32,
    conversions: sl.Array[Conversion],
    numbers: sl.Matrix[sl.f64],
    texts: sl.Array[Bytes],
) -> Bytes:
    values, size, column = numbers[:, row].copy(), 0, 0
    for x in conversions:
        width, column = _taken(x.width, values, column)
        column += sl.i32(x.precision == _IN_THE_ROW)
        size += len(x.before) + width
        size += len(texts[int(values[column])]) if x.kind == ord("s") else LONGEST_NUMBER
        column += 1
    line, number, at, column = sl.scratch(sl.u8, size), sl.scratch(sl.u8, LONGEST_NUMBER), 0, 0
    for x in conversions:
        at = put(line, at, x.before)
        if not x.kind:
            break
        width, column = _taken(x.width, values, column)
        precision, column = _taken(x.precision, values, column)
        value, column = values[column], column + 1
        if x.kind == ord("s"):
            cell = _first(texts[int(value)], precision)
        elif x.kind == ord("c"):
            number[0] = sl.u8(value)
            cell = number[:1]
        elif x.kind == ord("d"):
            cell = number[: put_number(number, 0, sl.i64(value))]
        else:
            cell = number[: put_float(number, 0, value, precision, x.kind == ord("f"))]
        blanks = width - characters(cell) if width else 0
        at = put(line, put_blanks(line, at, 0 if x.is_left else blanks), cell)
        at = put_blanks(line, at, blanks if x.is_left else 0)
    return line[:at]


@sl.program
def print_rows(
    rows: sl.Stream[sl.i32],
    conversions: sl.Array[Conversion],
    numbers: sl.Matrix[sl.f64],
    texts: sl.Array[Bytes],
) -> sl.Stream[Bytes]:
    return rows.map(print_row, conversions=conversions, numbers=numbers, texts=texts)
