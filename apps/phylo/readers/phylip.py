"""Reads PHYLIP: strict or relaxed, and sequential or interleaved."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise, takewhile

from streamlang.app import InputFile

from ...formats.feedback import note
from ...formats.positions import split_positions
from .names import name_of
from .rows import Row, fitting, require_shape
from .text import FIRST_WORD, Line

_STRICT_NAME = 10  # characters
_PHYLIP_HEADER = re.compile(r"\s*(\d{1,12})\s+(\d{1,12})(\s+[A-Za-z]+)*\s*")
_NO_RESIDUE = re.compile(r"[^A-Za-z?.~*-]")
_NO_BASE = re.compile(r"[^A-Za-z?.~*-]|[EFIJLPQZefijlpqz]")


def is_phylip_header(text: str) -> bool:
    return bool(_PHYLIP_HEADER.fullmatch(text))


def read_phylip(file: InputFile, lines: Sequence[Line]) -> list[Row]:
    """Nothing need say which layout a file has, so the one that fits its header is taken."""
    header, *body = lines
    taxa, sites = map(int, header.text.split()[:2])
    options = "".join(header.text.upper().split()[2:])
    body = _without_notes(file, body)
    if again := next((line for line in body if is_phylip_header(line.text)), None):
        raise file.error("a second alignment starts here; give one at a time", again.number)
    layouts = [_sequential, _interleaved] if "S" in options else [_interleaved, _sequential]
    readings = [partial(x, body, taxa, sites, start) for x in layouts for start in _STARTS]
    best, most = [], -1
    for k, reading in enumerate(readings):
        count = fitting(rows := list(reading()), sites)
        if count == len(rows) == taxa:
            if k < len(_STARTS) and len(body) > taxa > 0 and not {"I", "S"} & set(options):
                return _only_reading(file, header, rows, readings[len(_STARTS) :])
            return rows
        if count > most:
            best, most = rows, count
    if "G" in options:
        raise file.error("PAML's option G, for several genes, is not supported", header.number)
    require_shape(file, best, taxa, sites, header.number)
    return best


def _without_notes(file: InputFile, body: list[Line]) -> list[Line]:
    """PAML's files have notes after a `//`."""
    end = next((k for k, x in enumerate(body) if x.text.lstrip().startswith("//")), len(body))
    for line, below in pairwise(body[end:]):
        if is_phylip_header(line.text) and not below.text.lstrip().startswith("("):
            note(
                file.error(
                    "this alignment is among the notes after '//', so is not read", line.number
                )
            )
            break
    return body[:end]


def _only_reading(
    file: InputFile, header: Line, rows: list[Row], others: Sequence[Callable[[], Iterator[Row]]]
) -> list[Row]:
    """Lines that fit as interleaved may fit as sequential too. Names among the letters may tell."""
    for reading in others:
        other = list(takewhile(lambda row: row.length == rows[0].length, reading()))
        if len(other) != len(rows) or _lines_in(other) != _lines_in(rows):
            continue
        if _oddness(other) < _oddness(rows):
            return other
        if _oddness(other) == _oddness(rows):
            problem = "this file fits as interleaved and as sequential; add I or S to this line"
            raise file.error(problem, header.number)
    return rows


def _oddness(rows: Sequence[Row]) -> int:
    """0 for DNA, 1 for other letters, and 2 for what no sequence holds."""
    return sum(any(x.search(row.letters) for row in rows) for x in (_NO_BASE, _NO_RESIDUE))


def _lines_in(rows: Sequence[Row]) -> int:
    return sum(len(row.pieces) for row in rows)


def _add(row: Row, line: int, text: str) -> Row:
    """The header's count of sites checks that a dropped number was a position."""
    if (text := text.strip()) and (text[0].isdigit() or text[-1].isdigit()):
        text = split_positions(" ".join(text.split()).encode())[1].decode()
    return row.add(line, text)


def _begin(name: str, line: int, text: str, may_count: bool = True) -> Row:
    """After a name only 1 is a position. Any other number may be the name's end."""
    row, first = Row(name, line), next(iter(text.split(maxsplit=1)), "")
    is_kept = first.isdigit() and not (may_count and first == "1")
    return row.add(line, text) if is_kept else _add(row, line, text)


def _relaxed(line: Line, may_count: bool = False) -> Row:
    name = FIRST_WORD.match(line.text)
    assert name
    return _begin(name_of(name[1]), line.number, line.text[name.end() :], may_count)


def _strict(line: Line) -> Row:
    name, rest = line.text[:_STRICT_NAME], line.text[_STRICT_NAME:]
    return _begin(name.strip(), line.number, rest)


def _pamls(line: Line) -> Row:
    """A name may have blanks, and ends at two of them or a tab."""
    name, *rest = re.split("  |\t", line.text.strip(), maxsplit=1)
    return _begin(name.strip(), line.number, "".join(rest))


# `Human 1` is a name wherever it can be one.
_STARTS = (_relaxed, _strict, _pamls, partial(_relaxed, may_count=True))


def _interleaved(
    body: Sequence[Line], taxa: int, sites: int, start: Callable[[Line], Row]
) -> Iterator[Row]:
    for k, first in enumerate(body[:taxa]):
        row = start(first)
        for number, text in body[k + taxa :: taxa]:
            _add(row, number, text.removeprefix(f"{row.name} "))  # some programs repeat the names
        yield row


def _sequential(
    body: Sequence[Line], taxa: int, sites: int, start: Callable[[Line], Row]
) -> Iterator[Row]:
    lines = iter(body)
    for first in lines:
        row = start(first)
        while row.length < sites and (line := next(lines, None)):
            _add(row, *line)
        yield row
