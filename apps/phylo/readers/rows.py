"""The rows of an alignment as a file has them, and the reader of FASTA."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from streamlang.app import InputFile

from ...formats.positions import Positions
from .text import Line, shown


@dataclass
class Row:
    """A taxon. Its letters are kept by line, so that a message can point at any one of them."""

    name: str
    line: int | None = None
    pieces: list[tuple[int | None, str]] = field(default_factory=list)
    length: int = 0
    is_described: bool = False  # whether words after its name were dropped

    def __str__(self) -> str:
        return f"taxon {shown(self.name)}"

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


def read_fasta(file: InputFile, lines: Sequence[Line]) -> list[Row]:
    rows: list[Row] = []
    positions, in_notes = Positions(file), False
    for number, text in lines:
        if not (text := text.strip()).startswith(">"):
            if not (in_notes := in_notes or text.startswith("//")):
                if text[0].isdigit() or text[-1].isdigit():
                    text = positions.dropped(number, " ".join(text.split()).encode()).decode()
                rows[-1].add(number, text)
        elif words := text[1:].split(maxsplit=1):
            in_notes = False
            rows.append(Row(words[0], number, is_described=len(words) > 1))
        else:
            raise file.error("this header has no name", number)
    return rows


def fitting(rows: Sequence[Row], sites: int) -> int:
    return sum(row.length == sites for row in rows)


def require_shape(file: InputFile, rows: Sequence[Row], taxa: int, sites: int, line: int) -> None:
    """The rows are as the header on this line declares."""
    for row in rows:
        if row.length != sites:
            problem = f"{row} has {row.length} sites, but line {line} declares {sites}"
            raise file.error(problem, row.line)
    if len(rows) != taxa:
        raise file.error(f"this line declares {taxa} taxa, but there are {len(rows)}", line)
