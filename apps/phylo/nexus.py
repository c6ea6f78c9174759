"""Reads the matrix of a NEXUS file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from streamlang.app import InputFile

from .letters import ALPHABETS
from .rows import Line, Row, lines_of, require_shape
from .tokens import QUOTED, unquoted, without_comments

_COMMAND = re.compile(rf"\s*+([^\s;]*+)((?:(?<=[\s=]){QUOTED}|[^;])*+)(;?)")
_SETTING = re.compile(rf'(\w++)(?:\s*+=\s*+("[^"]*"|{QUOTED}|\S+))?')
_NAME = re.compile(rf"\s*({QUOTED}|\S+)")
_CHOICE = re.compile(r"[{(]([A-Za-z, ]{1,60})[})]")
_TYPES = {"dna": "dna", "rna": "dna", "nucleotide": "dna", "protein": "protein"}


class _Command(NamedTuple):
    word: str
    rest: str
    line: int


def read_nexus(file: InputFile, text: str) -> tuple[list[Row], str | None]:
    """The rows, and the type of data if the file declares it."""
    settings: dict[str, str] = {}
    lines: dict[str, int] = {}
    block, matrix = "", None
    for command in _commands(file, re.sub("(?i)#nexus", "", text, count=1)):
        if command.word == "begin":
            block = command.rest.strip().lower()
        elif block in ("taxa", "data", "characters") and command.word in ("dimensions", "format"):
            for key, value in _SETTING.findall(command.rest):
                settings[key.lower()], lines[key.lower()] = unquoted(value).strip('"'), command.line
        elif block in ("data", "characters") and command.word == "matrix":
            if matrix:
                raise file.error("a second matrix starts here; give one at a time", command.line)
            matrix = command
    if not matrix:
        raise file.error("this NEXUS file has no matrix in a DATA or CHARACTERS block")
    for key in ("transpose", "nolabels", "tokens", "equate"):
        if settings.get(key, "no").lower() != "no":
            raise file.error(f"the format option {key.upper()} is not supported", lines[key])
    for key in ("ntax", "nchar"):
        if not re.fullmatch("[0-9]{1,12}", settings.get(key, "")):
            raise file.error(f"the matrix needs DIMENSIONS {key.upper()}=number", matrix.line)
    type = _TYPES.get(declared := settings.get("datatype", "").lower())
    if declared and not type:
        problem = f"the data type is {declared!r}, but only DNA or protein alone can be read"
        raise file.error(problem, lines["datatype"])

    body = [
        Line(number, text) for number, text in lines_of(matrix.rest, matrix.line) if text.strip()
    ]
    interleaved = settings.get("interleave", "no").lower() != "no"
    rows = _rows(body, int(settings["nchar"]), interleaved, type)
    require_shape(file, rows, int(settings["ntax"]), int(settings["nchar"]), lines["nchar"])
    _spell_out(rows, settings)
    return rows, type


def _commands(file: InputFile, text: str) -> Iterator[_Command]:
    text = without_comments(text, file.error)
    line, counted = 1, 0
    for found in _COMMAND.finditer(text):
        line += text.count("\n", counted, found.start(1))
        counted, word = found.start(1), found[1].lower()
        if word == "matrix" and not found[3]:
            raise file.error("the matrix does not end in ';'; the file may be cut short", line)
        yield _Command(word, found[2], line)


def _rows(body: list[Line], sites: int, interleaved: bool, type: str | None) -> list[Row]:
    rows: list[Row] = []
    named: dict[str, Row] = {}
    for number, text in body:
        row = rows[-1] if rows and not interleaved and rows[-1].length < sites else None
        if row is None or (row.length and _starts_a_row(text, sites - row.length)):
            name = _NAME.match(text)
            assert name
            row = named.get(unquoted(name[1]))
            if row is None or row.length >= sites:
                row = named[unquoted(name[1])] = Row(unquoted(name[1]), number)
                rows.append(row)
            text = text[name.end() :]
        alphabet = ALPHABETS[type or "dna"]
        row.add(number, _CHOICE.sub(lambda x: alphabet.letter_for(x[1]), text))  # noqa: B023
    return rows


def _starts_a_row(text: str, room: int) -> bool:
    """A line that cannot be the rest of a short row is not taken for it."""
    return len("".join(_CHOICE.sub("N", text).split())) > room


def _spell_out(rows: list[Row], settings: dict[str, str]) -> None:
    """Replaces the file's own symbols for a gap, for missing data and for "as in the first row"."""
    own = {ord(x): "?" for key in ("gap", "missing") for x in settings.get(key, "")[:1]}
    match, first = settings.get("matchchar", "")[:1], ""
    for row in rows:
        column = 0
        for k, (line, letters) in enumerate(row.pieces):
            letters = letters.translate(own)
            if first and match and match in letters:
                above = first[column : column + len(letters)]
                letters = "".join(
                    y if x == match else x for x, y in zip(letters, above, strict=True)
                )
            row.pieces[k], column = (line, letters), column + len(letters)
        first = first or row.letters
