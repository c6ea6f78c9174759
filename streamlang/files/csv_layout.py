"""Finds the dialect, the header and the data of a CSV file of a program's records."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

from .csv_dialect import BLANKS, MARKS, CsvDialect, likeliest_marks, not_csv, rows_of
from .input_file import InputFile

ROWS_SAMPLED = 1000

_COMMENT = re.compile(r"(?m)^[ \t]*+(sep=|#(?!N/A|[A-Z/0]+[!?])).*")  # #DIV/0! is a broken cell
_HASH_AFTER_BLANK = re.compile(r"#(?<!\S#)")
_MOST_TITLES = 20
_QUOTED = re.compile(r'"[^"]*"')
# A number, or what stands in the place of one that is missing.
_LIKE_DATA = re.compile(
    r"#[A-Z]|[-+\N{MINUS SIGN}]?(\.?\d|(inf|infinity|nan|true|false|n/?a|null|none)$)"
    r"|\W++\d*+\W*+$",
    re.IGNORECASE,
)
_DECIMAL_COMMA = re.compile(r"[-+\N{MINUS SIGN}]?(?![1-9]\d{0,2},\d{3}$)\d+,\d+([eE][-+]?\d+)?")
_DECIMAL_CELL = re.compile(r"(?<![^\t;|]) *[-+]?[\d.]+,\d+([eE][-+]?\d+)? *(?![^\t;|])")
_PARTED_NUMBERS = re.compile(r"([-+\d.,eE ]++[\t;|])+[-+\d.,eE ]+")
_FIRST_LABEL = re.compile(r'"?1"?[\t; |]')  # of R's rows


class Row(NamedTuple):
    line: int
    cells: list[str]


class Layout(NamedTuple):
    delimiter: str
    header: Row | None
    first_line: int  # of the data
    labels: int  # how many columns, at the left, only label the rows
    decimal_comma: bool
    named_width: int  # the cells in a row, if the first is a name and no number; else 0


def _comments_and_quoted(delimiter: str) -> re.Pattern[str]:
    """Only a comment has a group. A line that starts inside a quoted cell is none."""
    return re.compile(rf'{_COMMENT.pattern}|(?<![^\n{delimiter}]) *+"(?:[^"]++|"")*+"')


def _may_have_comments(text: str) -> bool:
    return ("#" in text and bool(_HASH_AFTER_BLANK.search(text))) or "sep=" in text


def without_comments(text: str, delimiter: str) -> str:
    if not _may_have_comments(text):
        return text
    if '"' not in text or not _COMMENT.search(text):
        return _COMMENT.sub("", text)
    return _comments_and_quoted(delimiter).sub(lambda x: "" if x[1] else x[0], text)


def refuse_rows_like_comments(file: InputFile, text: str, line: int, layout: Layout) -> None:
    """Where the first column holds names, `#12,3,4` may be a comment or the row of '#12'."""
    if not layout.named_width or not _may_have_comments(text) or not _COMMENT.search(text):
        return
    for found in _comments_and_quoted(layout.delimiter).finditer(text):
        if found[1] != "#" or not found[0].lstrip()[1:2].strip():
            continue
        cells = [x.strip() for x in _QUOTED.sub("x", found[0]).split(layout.delimiter)]
        if len(cells) == layout.named_width and any(map(_LIKE_DATA.match, cells[1:])):
            problem = "this may be a comment or a row; put a blank after '#', or quote the cell"
            raise file.error(problem, line + text.count("\n", 0, found.start()))


def split(file: InputFile, text: str, first_line: int, delimiter: str) -> Iterator[Row]:
    """The rows that are not empty, without the empty cells at their ends."""
    lines = without_comments(text, delimiter).split("\n")
    done = 0
    try:
        for end, cells in rows_of(lines, delimiter):
            while cells and not cells[-1] and lines[done] != '""':  # which is a lone empty cell
                cells.pop()
            if cells:
                yield Row(first_line + done, cells)
            done = end
    except csv.Error as error:
        raise file.error(not_csv(error), first_line + done) from None


def find_layout(
    file: InputFile, text: str, names: Sequence[str], are_text: Sequence[bool]
) -> Layout:
    """`text` is the start of the file. `names` are those of the fields, if they have any."""
    delimiter = _delimiter(file, text, names, are_text)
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
    numbers = _columns_of_numbers(data, header, names, are_text)
    decimal_comma = any(map(_DECIMAL_COMMA.fullmatch, numbers))
    first_line = data[0].line if data else 1 + text.count("\n") * bool(header)
    first = data[0].cells if data else [""]
    is_unused = header and names and header.cells[0].lower() not in map(str.lower, names)
    is_named = is_unused or labels or (any(are_text) and not _LIKE_DATA.match(first[0]))
    width = len(header.cells if header else first) if is_named else 0
    return Layout(delimiter, header, first_line, labels, decimal_comma, width)


def _delimiter(file: InputFile, text: str, names: Sequence[str], are_text: Sequence[bool]) -> str:
    """A header that has the names decides. Without one, the mark that the most rows have does."""
    if declared := re.match(r'"?sep=([\t;,|])"?\n', text):
        return declared[1]
    text = _COMMENT.sub("", text[: 1 << 16])
    if names and (found := _delimiter_of_header(_first_lines(text), names)):
        return found
    first = _first_lines(_QUOTED.sub("x", text))
    is_parted = any(map(_PARTED_NUMBERS.fullmatch, first))  # then `4,5` is a short row
    marked = [_DECIMAL_CELL.sub("0", x) if is_parted or set(x) & set("\t;|") else x for x in first]
    if not (marked := [line for line in marked if set(line) & set(MARKS)]):
        data = [*filter(_LIKE_DATA.match, first), *first[-1:]]
        return BLANKS if not any(are_text) and any(BLANKS in line for line in data) else ","
    best = likeliest_marks(marked)
    if len(best) > 1 and any(are_text):  # among numbers, a wrong choice cannot go unnoticed
        best = [x for x in best if _fits(marked[-1].rstrip(x).split(x), are_text)] or best[:1]
        if len(best) > 1:
            problem = f"{best[0]!r} or {best[1]!r} may part the cells"
            raise file.error(f"{problem}; add a header, or a first line such as 'sep=,'")
    return best[0]


def _fits(cells: Sequence[str], are_text: Sequence[bool]) -> bool:
    numbers = (x.strip() for x, is_text in zip(cells, are_text, strict=False) if not is_text)
    return len(cells) == len(are_text) and not any(set(x) & set(MARKS) for x in numbers)


def _first_lines(text: str) -> list[str]:
    return [line.strip(" ") for line in islice(filter(str.strip, text.split("\n")), _MOST_TITLES)]


def _delimiter_of_header(lines: Sequence[str], names: Sequence[str]) -> str | None:
    has_names = partial(_has_names, names=names)
    for line in lines:
        marks = (mark for mark in MARKS if mark in line)
        if found := CsvDialect.find(line.replace('"', ""), has_names, marks):
            return found.delimiter
    for line, below in pairwise(lines):
        if set(line) & set(MARKS) or not has_names(CsvDialect(BLANKS).cells(line)):
            continue
        if BLANKS in line and len(below.split()) >= len(line.split()) and "\t" not in below:
            return BLANKS
        if BLANKS not in line and not _FIRST_LABEL.match(below):
            return ","  # there is one column, whatever its cells hold
    return None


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
    rows: Sequence[Row], header: Row | None, names: Sequence[str], are_text: Sequence[bool]
) -> Iterator[str]:
    if header and names:
        wanted = {x.lower() for x, is_text in zip(names, are_text, strict=True) if not is_text}
        others = {k for k, title in enumerate(header.cells) if title.lower() not in wanted}
    else:
        others = {k for k, is_text in enumerate(are_text) if is_text}
    return (cell for row in rows for k, cell in enumerate(row.cells) if k not in others)
