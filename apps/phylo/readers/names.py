"""Names of taxa. In NEXUS and Newick, an underscore outside quotes stands for a blank.

A name keeps its spelling, and is compared by its meaning.
"""

import re
from collections.abc import Iterable, Sequence

from .text import unquoted

_NUMBER = re.compile("[1-9][0-9]{0,8}")


class Quoted(str):
    """A name that was in quotes, so that its underscores are no blanks."""


def name_of(word: str) -> str:
    name = unquoted(word)
    return Quoted(name) if name != word and "_" in name else name


def meaning(name: str) -> str:
    return name if isinstance(name, Quoted) else name.replace("_", " ")


def told_apart(names: Sequence[str]) -> list[str]:
    """Beside `'a_b'`, the name `a_b` has to be spelled with its blank."""
    quoted = {name for name in names if isinstance(name, Quoted)}
    return [meaning(name) if name in quoted else name for name in names]


class Taxa:
    """Finds the taxon that a word stands for."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._spelled = {name: name for name in self.names}
        self._meant: dict[str, str | None] = {}
        for name in self.names:
            self._meant[meaning(name)] = None if meaning(name) in self._meant else name

    def named(self, word: str) -> str | None:
        """By spelling, or else by meaning if only one has it."""
        spelled = self._spelled.get(word)
        if spelled is not None and meaning(spelled) == meaning(word):
            return spelled
        return self._meant.get(meaning(word)) or spelled

    def numbered(self, word: str) -> str | None:
        is_number = _NUMBER.fullmatch(word) and int(word) <= len(self.names)
        return self.names[int(word) - 1] if is_number else None
