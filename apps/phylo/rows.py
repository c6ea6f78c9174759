"""The rows of an alignment as a file has them, and the readers of FASTA and PHYLIP."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from streamlang.app import InputFile

_STRICT_NAME = 10  # characters
_PHYLIP_HEADER = re.compile(r"\s*(\d{1,12})\s+(\d{1,12})(\s+[A-Za-z]+)*\s*")


class Line(NamedTuple):
    number: int
    text: str


@dataclass
class Row:
    """A taxon. Its letters are kept by line, so that a message can point at any one of them."""

    name: str
    line: int | None = None
    pieces: list[tuple[int | None, str]] = field(default_factory=list)
    length: int = 0
    is_described: bool = False  # whether words after its name were dropped

    def add(self, line: int | None, text: str) -> "Row":
        letters = "".join(text.split())
        self.pieces.append((line, letters))
        self.length += len(letters)
        return self

    @property
    def letters(self) -> str:
        return "".join(letters for _, letters in self.pieces)

    def line_of(self, column: int) -> int | None:
        for line, letters in self.pieces:
            column -= len(letters)
            if column < 0:
                return line
        return self.line


def open_text(path: str | os.PathLike[str]) -> tuple[InputFile, str]:
    file = InputFile(path)
    data = b"".join(block for _, block in file.text())
    try:
        return file, data.decode().replace("\ufeff", "")
    except UnicodeDecodeError:
        return file, data.decode("cp1252", "backslashreplace")


def lines_of(text: str, first: int = 1) -> list[Line]:
    """The lines that are not blank."""
    return [Line(*each) for each in enumerate(text.split("\n"), first) if each[1].strip()]


def read_fasta(file: InputFile, lines: Sequence[Line]) -> list[Row]:
    rows: list[Row] = []
    for number, text in lines:
        if not text.lstrip().startswith(">"):
            rows[-1].add(number, text)
        elif words := text.lstrip()[1:].split(maxsplit=1):
            rows.append(Row(words[0], number, is_described=len(words) > 1))
        else:
            raise file.error("this header has no name", number)
    return rows


def is_phylip_header(text: str) -> bool:
    return bool(_PHYLIP_HEADER.fullmatch(text))


def read_phylip(file: InputFile, lines: Sequence[Line]) -> list[Row]:
    """Nothing says which of four layouts a file has, so the one that fits its header is taken."""
    header, *body = lines
    taxa, sites = map(int, header.text.split()[:2])
    if again := next((line for line in body if is_phylip_header(line.text)), None):
        raise file.error("a second alignment starts here; give one at a time", again.number)
    best, most = [], -1
    for layout in (_interleaved, _sequential):
        for start in (_relaxed, _strict):
            rows = list(layout(body, taxa, sites, start))
            fitting = sum(row.length == sites for row in rows)
            if fitting == len(rows) == taxa:
                return rows
            if fitting > most:
                best, most = rows, fitting
    require_shape(file, best, taxa, sites, header.number)
    return best


def require_shape(file: InputFile, rows: Sequence[Row], taxa: int, sites: int, line: int) -> None:
    """The rows are as the header on this line declares."""
    for row in rows:
        if row.length != sites:
            problem = f"taxon {row.name!r} has {row.length} sites, but line {line} declares {sites}"
            raise file.error(problem, row.line)
    if len(rows) != taxa:
        raise file.error(f"this line declares {taxa} taxa, but there are {len(rows)}", line)


def _relaxed(line: Line) -> Row:
    name, *rest = line.text.split(maxsplit=1)
    return Row(name, line.number).add(line.number, "".join(rest))


def _strict(line: Line) -> Row:
    name, rest = line.text[:_STRICT_NAME], line.text[_STRICT_NAME:]
    return Row(name.strip(), line.number).add(line.number, rest)


def _interleaved(
    body: Sequence[Line], taxa: int, sites: int, start: Callable[[Line], Row]
) -> Iterator[Row]:
    for k, first in enumerate(body[:taxa]):
        row = start(first)
        for number, text in body[k + taxa :: taxa]:
            row.add(number, text.removeprefix(f"{row.name} "))  # some programs repeat the names
        yield row


def _sequential(
    body: Sequence[Line], taxa: int, sites: int, start: Callable[[Line], Row]
) -> Iterator[Row]:
    lines = iter(body)
    for first in lines:
        row = start(first)
        while row.length < sites and (line := next(lines, None)):
            row.add(*line)
        yield row
