"""Finds how a user's CSV file is laid out, and splits it into cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from ..runtime.files import InputFile

BLANKS = " "
COMMENT = re.compile(r"(?m)^[ \t]*+(sep=|#(?!N/A|[A-Z/0]+[!?])).*")  # #DIV/0! is a cell gone wrong

ROWS_SAMPLED = 1000
_MOST_TITLES = 20
_QUOTED = re.compile(r'"[^"]*"')
# A number, or what stands in the place of one that is missing.
_LIKE_DATA = re.compile(
    r"#[A-Z]|[-+\N{MINUS SIGN}]?(\.?\d|(inf|infinity|nan|true|false|n/?a|null|none)$)"
    r"|\W++\d*+\W*+$",
    re.IGNORECASE,
)
_DECIMAL_COMMA = re.compile(r"[-+\N{MINUS SIGN}]?(?![1-9]\d{0,2},\d{3}$)\d+,\d+([eE][-+]?\d+)?")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Layout(NamedTuple):
    delimiter: str
    header: Row | None
    first_line: int  # of the data
    labels: int  # how many columns, at the left, only label the rows
    decimal_comma: bool


def split(file: InputFile, text: str, first_line: int, delimiter: str) -> Iterator[Row]:
    """The rows that are not empty, without the empty cells at their ends."""
    lines = COMMENT.sub("", text).split("\n")
    reader = csv.reader((f"{x}\n" for x in lines), delimiter=delimiter, skipinitialspace=True)
    done = 0
    try:
        for cells in reader:
            if "\n" in "".join(cells[-1:]) and reader.line_num == len(lines):
                raise csv.Error("a quote on this line is never closed")
            cells = [cell.strip() for cell in cells]
            while cells and not cells[-1] and lines[done] != '""':  # which is a lone empty cell
                cells.pop()
            if cells:
                yield Row(first_line + done, cells)
            done = reader.line_num
    except csv.Error as error:
        raise file.error(f"this is not valid CSV: {error}", first_line + done) from None


def find_layout(file: InputFile, text: str, names: Sequence[str], has_text: bool) -> Layout:
    """`text` is the start of the file. `names` are the columns that are wanted, if any."""
    delimiter = _delimiter(text, has_text)
    rows = list(islice(split(file, text, 1, delimiter), ROWS_SAMPLED))
    above = _rows_above_data(rows, names)
    header, data = rows[above - 1] if above else None, rows[above:]
    if not header and names and data:
        header = _commented_header(text, data[0].line, names)
    labels = 0
    if header and data:
        # R leaves out the name of the column of labels, and pandas leaves it empty.
        is_wider = all(len(row.cells) == len(header.cells) + 1 for row in data)
        if is_wider and _is_numbered(data) and delimiter != ",":  # 1,5 may be one and a half
            header = header._replace(cells=["", *header.cells])
        labels = int(header.cells[0] in ("", "Unnamed: 0") and len(header.cells) > 1)
    numbers = _columns_of_numbers(data, header, names)
    decimal_comma = any(map(_DECIMAL_COMMA.fullmatch, numbers))
    first_line = data[0].line if data else 1 + text.count("\n") * bool(header)
    return Layout(delimiter, header, first_line, labels, decimal_comma)


def _delimiter(text: str, has_text: bool) -> str:
    """A title has none, so the first line that has one tells."""
    if declared := re.match(r'"?sep=([\t;,|])"?\n', text):
        return declared[1]
    lines = filter(str.strip, _QUOTED.sub("x", COMMENT.sub("", text[: 1 << 16])).split("\n"))
    first = [line.strip(" ") for line in islice(lines, _MOST_TITLES)]
    if found := next((mark for mark in "\t;,|" if any(mark in line for line in first)), None):
        return found
    data = [*filter(_LIKE_DATA.match, first), *first[-1:]]
    return BLANKS if not has_text and any(BLANKS in line for line in data) else ","


def _rows_above_data(rows: Sequence[Row], names: Sequence[str]) -> int:
    """How many rows are titles and the header."""
    for count, row in enumerate(rows[:_MOST_TITLES], 1):
        if names and _has_names(row.cells, names):
            return count
        if _LIKE_DATA.match(row.cells[0]):
            break
    filled = (row for row in rows[:_MOST_TITLES] if any(row.cells))
    worded = list(takewhile(lambda row: _is_header(row.cells), filled))
    if len(worded) > 1:
        # A title is narrower than the header, or apart from it. Else the first is over bad data.
        title, header = worded[-2:]
        if len(title.cells) >= len(header.cells) and title.line + 1 == header.line:
            del worded[1:]
    return rows.index(worded[-1]) + 1 if worded else 0


def _is_header(cells: Sequence[str]) -> bool:
    is_from_pandas = list(cells) == ["", *map(str, range(len(cells) - 1))] and len(cells) > 1
    return is_from_pandas or not any(map(_LIKE_DATA.match, cells))


def _has_names(cells: Sequence[str], names: Sequence[str]) -> bool:
    return {name.lower() for name in names} <= {cell.lower() for cell in cells}


def _is_numbered(rows: Sequence[Row]) -> bool:
    return len(rows) > 1 and all(row.cells[0] == str(k) for k, row in enumerate(rows, 1))


def _commented_header(text: str, before: int, names: Sequence[str]) -> Row | None:
    """NumPy's `savetxt` writes its header as a comment."""
    comment = text.split("\n", before)[before - 2] if before > 1 else ""
    cells = re.findall(r"[\w.]+", comment)
    return Row(before - 1, cells) if len(cells) == len(names) and _has_names(cells, names) else None


def _columns_of_numbers(
    rows: Sequence[Row], header: Row | None, names: Sequence[str]
) -> Iterator[str]:
    wanted = {name.lower() for name in names}
    titles = enumerate(header.cells if header and names else [])
    unused = {column for column, title in titles if title.lower() not in wanted}
    return (cell for row in rows for k, cell in enumerate(row.cells) if k not in unused)
