"""A kernel that writes each row of a log, followed by its match."""

from collections.abc import Iterator

import streamlang as sl

from ..formats.putting import put
from .printing import CHUNK, ROWS_AHEAD, Labels, fetch_labels, put_label
from .queries import Matches
from .readers.addresses.cells import QUOTE, SPACE, cell_at
from .records import NO_ADDRESS, Bytes, Numbers
from .spelling import GROWTH, JSON, MARKS, put_cell

AS_IT_IS = -1  # in place of a form
LONGEST_NUMBER = 10


@sl.record
class Log:
    text: Bytes
    kinds: Bytes
    ends: Numbers
    widths: Numbers


@sl.record
class Style:
    separator: sl.u8  # the log's
    width: sl.i32  # to which shorter rows are padded
    form: sl.i32
    head: Bytes  # of a row
    mark: Bytes  # after a cell
    keys: sl.Array[Bytes]  # before each cell of JSON, as far as they are named


@sl.kernel
def undoubled(text: Bytes, spare: Bytes) -> sl.i32:
    """Copies what stood between quotes, with one quote for each two, and gives its size."""
    size, k = 0, 0
    while k < len(text):
        spare[size] = text[k]
        size, k = size + 1, k + 1 + sl.i32(text[k] == QUOTE)
    return size


@sl.kernel
def put_key(out: Bytes, start: sl.i32, column: sl.i32, style: Style) -> sl.i32:
    """A column with no name goes by its number."""
    if style.form != JSON:
        return start
    if column < len(style.keys):
        return put(out, start, style.keys[column])
    at, power = start + 1, 1
    while (column + 1) // power >= 10:
        power *= 10
    while power > 0:
        out[at] = ord("0") + (column + 1) // power % 10
        at, power = at + 1, power // 10
    out[start] = QUOTE
    return put(out, at, b'": ')


@sl.kernel
def put_cells(
    out: Bytes, start: sl.i32, line: Bytes, spare: Bytes, style: Style
) -> tuple[sl.i32, sl.i32]:
    """Gives their end and their count."""
    at, stop, count = start, -1, 0
    while stop < len(line) - 1:
        cell = cell_at(line, stop + 1, style.separator)
        text = line[cell.start : cell.end]
        if cell.is_quoted and style.separator != SPACE:
            text = spare[: undoubled(text, spare)]
        at = put_cell(out, put_key(out, at, count, style), text, style.form)
        at, stop, count = put(out, at, style.mark), cell.stop, count + 1
    return at, count


@sl.kernel(lanes=1)
def annotated(matches: Matches, log: Log, labels: Labels, style: Style) -> Iterator[Bytes]:
    per_cell = MARKS + len(style.mark) + LONGEST_NUMBER + 4
    per_row = sl.i64(style.width + 1) * per_cell + len(style.head)
    for key in style.keys:
        per_row += len(key)
    per_byte = 1 if style.form == AS_IT_IS else max(GROWTH, per_cell)
    fours, sixes, start = 0, 0, 0
    for first in range(0, len(log.kinds), ROWS_AHEAD):
        kinds = log.kinds[first : min(first + ROWS_AHEAD, len(log.kinds))]
        near = fetch_labels(kinds, matches.fours[fours:], matches.sixes[sixes:], labels)
        size = sl.i64(log.ends[first + len(kinds) - 1] + 1 - start)
        out = sl.scratch(sl.u8, size * per_byte + len(kinds) * per_row + near.size + CHUNK)
        spare, at = sl.scratch(sl.u8, 0 if style.form == AS_IT_IS else size), 0
        for k, kind in enumerate(kinds):
            line, start = log.text[start : log.ends[first + k] + 1], log.ends[first + k] + 1
            fours, sixes = fours + sl.i32(kind == 4), sixes + sl.i32(kind == 6)
            if kind == NO_ADDRESS:
                continue
            if style.form == AS_IT_IS:
                at = put(out, put(out, at, line[:-1]), style.mark)
                count = log.widths[first + k]
            else:
                at, count = put_cells(out, put(out, at, style.head), line, spare, style)
            for column in range(count, style.width):
                at = put_cell(out, put_key(out, at, column, style), line[:0], style.form)
                at = put(out, at, style.mark)
            at = put_label(out, at, near, k, labels)
        yield out[:at]


@sl.program
def annotate(
    batches: sl.Stream[Matches], log: Log, labels: Labels, style: Style
) -> sl.Stream[Bytes]:
    return batches.map(annotated, log=log, labels=labels, style=style)
