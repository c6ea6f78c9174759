"""Tells position numbers, as GenBank and EMBL print them, from digits that stand among letters."""

import re

from streamlang.app import InputFile

from .feedback import FirstOfKind
from .letters import why_not_a_sequence

_MOST_DIGITS = 12
# One number on a line is a ruler only if it is at a block of ten.
_LONE_MARK = re.compile(rb"1|[1-9]\d{0,7}[01]")


def _is_number(word: bytes) -> bool:
    return word.isdigit() and len(word) <= _MOST_DIGITS


def split_positions(text: bytes) -> tuple[int | None, bytes, int | None]:
    """The number before a line's letters, the rest without blanks, and the number after them.

    A ruler, which is a line of rising numbers, gives nothing. All other digits stay.
    """
    words = text.split()
    if not words or not (words[0].isdigit() or words[-1].isdigit()):
        return None, b"".join(words), None
    if all(map(_is_number, words)):
        marks = list(map(int, words))
        is_ruler = marks == sorted(set(marks)) if marks[1:] else _LONE_MARK.fullmatch(words[0])
        return None, b"" if is_ruler else b"".join(words), None
    first = int(words.pop(0)) if _is_number(words[0]) else None
    last = int(words.pop()) if _is_number(words[-1]) else None
    return first, b"".join(words), last


class Positions:
    """Takes a file's lines of letters in order, and warns if their numbers do not count them."""

    def __init__(self, file: InputFile) -> None:
        self._file, self._warn = file, FirstOfKind(file)
        self._due = 1

    def dropped(self, line: int, text: bytes) -> bytes:
        """The line without blanks and position numbers."""
        first, letters, last = split_positions(text)
        if first is None and last is None:
            return letters
        start = (last or 0) - len(letters) + 1 if first is None else first
        if start not in (1, self._due) or last not in (None, start + len(letters) - 1):
            self._warn("a number is dropped as a position, but does not count the letters", line)
        self._due = start + len(letters)
        return letters

    def residues(self, line: int, text: bytes) -> bytes:
        """As `dropped`, but refuses what is then no sequence."""
        number, _, rest = text.partition(b" ")
        if number == b"%d" % self._due and (letters := rest.replace(b" ", b"")).isalpha():
            self._due += len(letters)  # as nearly all of GenBank's lines go
            return letters
        if (letters := text.replace(b" ", b"")).isalpha():
            return letters
        if problem := why_not_a_sequence(letters := self.dropped(line, text)):
            raise self._file.error(problem, line)
        return letters
