"""Reads PHYLIP: strict or relaxed, and sequential or interleaved."""

import re
from collections.abc import Callable, Iterator, Sequence

from streamlang.app import InputFile

from .rows import Row, require_shape
from .text import Line

_STRICT_NAME = 10  # characters
_PHYLIP_HEADER = re.compile(r"\s*(\d{1,12})\s+(\d{1,12})(\s+[A-Za-z]+)*\s*")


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
