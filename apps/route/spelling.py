"""Kernels that write text as a cell of TSV, CSV or JSON, just as `TableWriter` does."""

import streamlang as sl

from ..formats.putting import put
from .printing import HEX_DIGITS, NEWLINE, TAB, Labels
from .records import Bytes, Numbers

TSV, CSV, JSON = range(3)
FORMS = {"tsv": TSV, "csv": CSV, "json": JSON}
GROWTH, MARKS = 6, 3  # a cell takes at most so much for each byte, and so much more

QUOTE, APOSTROPHE, COMMA, DASH, DOT, ZERO, BACKSLASH = b"\"',-.0\\"
# What follows the backslash in JSON's escape for each byte, or 0 if it needs none.
_SHORT = dict(zip(b'\b\t\n\f\r"\\', b'btnfr"\\', strict=True))
ESCAPES = bytes(_SHORT.get(x, 0 if 32 <= x < 127 else ord("u")) for x in range(256))


@sl.kernel
def past_digits(text: Bytes, start: sl.i32) -> sl.i32:
    at = start
    while at < len(text) and text[at] - ZERO < 10:
        at += 1
    return at


@sl.kernel
def is_negative_number(text: Bytes) -> bool:
    at = past_digits(text, 1)
    has_point = at < len(text) and text[at] == DOT
    at = past_digits(text, at + 1) if has_point else at
    if text[0] != DASH or at == 1 + sl.i32(has_point):
        return False
    if at + 1 < len(text) and text[at] in b"eE":
        exponent = at + 1 + sl.i32(text[at + 1] in b"+-")
        return exponent < past_digits(text, exponent) == len(text)
    return at == len(text)


@sl.kernel
def is_formula(text: Bytes) -> bool:
    for byte in text:
        if byte not in b"\"' ":
            return byte in b"-=+@\t" and len(text) > 1 and not is_negative_number(text)
    return False


@sl.kernel
def put_byte(out: Bytes, at: sl.i32, byte: sl.u8, is_wanted: bool = True) -> sl.i32:
    out[at] = byte
    return at + sl.i32(is_wanted)


@sl.kernel
def put_tsv(out: Bytes, start: sl.i32, text: Bytes) -> sl.i32:
    swallows = len(text) > 0 and text[0] == QUOTE and sum(x == QUOTE for x in text) % 2 == 1
    at = put_byte(out, start, APOSTROPHE, swallows or is_formula(text))
    for byte in text:
        if byte == TAB:
            at = put_byte(out, put_byte(out, at, BACKSLASH), ord("t"))
        else:
            at = put_byte(out, at, byte)
    return at


@sl.kernel
def put_csv(out: Bytes, start: sl.i32, text: Bytes) -> sl.i32:
    is_quoted = any(x in (COMMA, QUOTE) for x in text)
    at = put_byte(out, put_byte(out, start, QUOTE, is_quoted), APOSTROPHE, is_formula(text))
    for byte in text:
        at = put_byte(out, put_byte(out, at, byte), QUOTE, byte == QUOTE)
    return put_byte(out, at, QUOTE, is_quoted)


@sl.kernel
def character_at(text: Bytes, start: sl.i32) -> tuple[sl.i32, sl.i32]:
    """Its code point and size. A byte that starts no character of UTF-8 is read as Latin-1."""
    lead = sl.i32(text[start])
    size = 2 + sl.i32(lead >= 0xE0) + sl.i32(lead >= 0xF0)
    if not 0xC2 <= lead <= 0xF4 or start + size > len(text):
        return lead, 1
    point = lead & 0x7F >> size
    for byte in text[start + 1 : start + size]:
        if byte >> 6 != 2:
            return lead, 1
        point = point << 6 | sl.i32(byte & 63)
    is_shortest = size == 2 or point >= (0x800 if size == 3 else 0x10000)
    if not is_shortest or point > 0x10FFFF or 0xD800 <= point <= 0xDFFF:
        return lead, 1
    return point, size


@sl.kernel
def put_code_unit(out: Bytes, at: sl.i32, unit: sl.i32) -> sl.i32:
    out[at], out[at + 1] = BACKSLASH, ord("u")
    for k in range(4):
        out[at + 2 + k] = HEX_DIGITS[unit >> (12 - 4 * k) & 15]
    return at + 6


@sl.kernel
def put_json(out: Bytes, start: sl.i32, text: Bytes) -> sl.i32:
    at, k = put_byte(out, start, QUOTE), 0
    while k < len(text):
        escape, size = ESCAPES[text[k]], 1
        if escape == 0:
            at = put_byte(out, at, text[k])
        elif escape != ord("u"):
            at = put_byte(out, put_byte(out, at, BACKSLASH), escape)
        else:
            point, size = character_at(text, k)
            if point > 0xFFFF:
                at = put_code_unit(out, at, 0xD800 + ((point - 0x10000) >> 10))
                point = 0xDC00 + (point & 0x3FF)
            at = put_code_unit(out, at, point)
        k += size
    return put_byte(out, at, QUOTE)


@sl.kernel
def put_cell(out: Bytes, at: sl.i32, text: Bytes, form: sl.i32) -> sl.i32:
    if form == JSON:
        return put_json(out, at, text)
    return put_csv(out, at, text) if form == CSV else put_tsv(out, at, text)


@sl.kernel(lanes=1)
def respelled(
    bounds: Numbers, text: Bytes, form: sl.i32, head: Bytes, between: Bytes, end: Bytes
) -> Labels:
    """Each label as two cells of any form, and the marks round them."""
    count = len(bounds) - 1
    size = len(text) + sl.i64(count) * (2 * MARKS + len(head) + len(between) + len(end))
    size += (GROWTH - 1) * sl.i64(sum(x in (QUOTE, BACKSLASH) or x - 32 > 94 for x in text))
    out, ends, at = sl.scratch(sl.u8, size), sl.scratch(sl.i32, count + 1), 0
    for k in range(count):
        at, start = put(out, at, head), bounds[k]
        for place in range(bounds[k], bounds[k + 1]):
            if text[place] == TAB or text[place] == NEWLINE:
                at = put_cell(out, at, text[start:place], form)
                at, start = put(out, at, between if text[place] == TAB else end), place + 1
        ends[k + 1] = at
    return Labels(out[:at], ends)


@sl.program
def respell(
    bounds: sl.Stream[Numbers], text: Bytes, form: sl.i32, head: Bytes, between: Bytes, end: Bytes
) -> sl.Stream[Labels]:
    return bounds.map(respelled, text=text, form=form, head=head, between=between, end=end)
