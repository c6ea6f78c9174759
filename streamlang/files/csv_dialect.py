"""How the lines of a CSV file part into cells."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from operator import methodcaller
from typing import NamedTuple, Self

BLANKS = " "
MARKS = "\t;,|"

_FIRST_MARK = re.compile(rf"[^\s{MARKS}]* *([{MARKS}])")


class CsvDialect(NamedTuple):
    """`delimiter` is a tab, `;`, `,`, `|`, or a blank for any run of blanks."""

    delimiter: str

    @classmethod
    def of(cls, line: str) -> Self:
        """Going by what ends the line's first word."""
        found = _FIRST_MARK.match(line.lstrip())
        return cls(found[1] if found else BLANKS)

    @classmethod
    def find(
        cls,
        line: str,
        recognises: Callable[[list[str]], object],
        among: Iterable[str] | None = None,
    ) -> Self | None:
        """The first of those delimiters, or the likeliest, whose cells the caller recognises."""
        marks = [cls.of(line).delimiter, *"\t,;|", BLANKS] if among is None else among
        return next((x for x in map(cls, marks) if recognises(x.cells(line))), None)

    def cells(self, line: str) -> list[str]:
        """Without their quotes and padding. It raises `csv.Error` if a quote is left open."""
        if self.delimiter == BLANKS:
            return [word.strip('"') for word in line.split()]
        if '"' not in line:
            return [cell.strip() for cell in line.split(self.delimiter)]
        return next(rows_of([line], self.delimiter))[1]


def not_csv(error: csv.Error) -> str:
    return f"this is not valid CSV: {error}"


def likeliest_marks(lines: list[str]) -> list[str]:
    """Where no line is recognised. It counts from the bottom, since a title may have any mark."""
    runs = {x: sum(1 for _ in takewhile(methodcaller("count", x), lines[::-1])) for x in MARKS}
    return [mark for mark in MARKS if runs[mark] == max(runs.values())]


def rows_of(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, after the number of lines that have been read up to its end."""
    reader = csv.reader((f"{x}\n" for x in lines), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if cells and cells[-1].endswith("\n") and reader.line_num == len(lines):
            raise csv.Error("a quote on this line is never closed")
        yield reader.line_num, [cell.strip() for cell in cells]
