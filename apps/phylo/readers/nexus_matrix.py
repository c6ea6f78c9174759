"""Cuts the body of a NEXUS matrix into rows."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..letters import Alphabet
from .names import meaning, name_of
from .rows import Row, fitting
from .text import FIRST_WORD, Line

_CHOICE = re.compile(r"[{(]([A-Za-z, ]{1,60})[})]")
_LETTERS = re.compile(rf"\s*((?:{_CHOICE.pattern}|[^\s{{(]++|\S)+)")


class Matrix(NamedTuple):
    body: list[Line]
    taxa: int
    sites: int
    alphabet: Alphabet
    is_interleaved: bool

    def labelled_rows(self) -> list[Row]:
        """Line ends mean nothing unless it is interleaved, but they show best what is amiss."""
        best: list[Row] = []
        for rows in self._readings():
            if fitting(rows, self.sites) == len(rows) == self.taxa:
                return rows
            if not best or (len(best) < self.taxa and not fitting(best, self.sites)):
                best = rows
        return best

    def unlabelled_rows(self, names: Sequence[str]) -> list[Row]:
        """Taxa beyond the `names` go by their numbers."""
        rows: list[Row] = []

        def start(line: int) -> None:
            rows.append(
                Row(names[len(rows)] if len(rows) < len(names) else f"{len(rows) + 1}", line)
            )

        for k, (number, text) in enumerate(self.body):
            if self.is_interleaved:
                if k < max(self.taxa, 1):
                    start(number)
                rows[k % len(rows)].add(number, self._spelled(text))
                continue
            for word in self._spelled(text).split():
                if not rows or rows[-1].length >= self.sites:
                    start(number)
                rows[-1].add(number, word)
        return rows

    def _readings(self) -> Iterator[list[Row]]:
        yield self._by_lines(self.is_interleaved)
        yield self._by_words()
        if not self.is_interleaved:
            yield self._by_lines(is_interleaved=True)

    def _by_lines(self, is_interleaved: bool) -> list[Row]:
        rows: list[Row] = []
        named: dict[str, Row] = {}
        for number, text in self.body:
            row = rows[-1] if rows and not is_interleaved and rows[-1].length < self.sites else None
            if row is None or (row.length and _starts_a_row(text, self.sites - row.length)):
                word = FIRST_WORD.match(text)
                assert word
                row = named.get(meaning(name := name_of(word[1])))
                if row is None or row.length >= self.sites:
                    row = named[meaning(name)] = Row(name, number)
                    rows.append(row)
                text = text[word.end() :]
            row.add(number, self._spelled(text))
        return rows

    def _by_words(self) -> list[Row]:
        rows: list[Row] = []
        for number, text in self.body:
            at, text = 0, text.rstrip()
            while at < len(text):
                is_name = not rows or rows[-1].length >= self.sites
                word = (FIRST_WORD if is_name else _LETTERS).match(text, at)
                assert word
                if is_name:
                    rows.append(Row(name_of(word[1]), number))
                else:
                    rows[-1].add(number, self._spelled(word[1]))
                at = word.end()
        return rows

    def _spelled(self, text: str) -> str:
        return _CHOICE.sub(lambda x: self.alphabet.letter_for(x[1]), text)


def _starts_a_row(text: str, room: int) -> bool:
    """A line that cannot be the rest of a short row is not taken for it."""
    return len("".join(_CHOICE.sub("N", text).split())) > room
