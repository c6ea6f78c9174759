"""A file as text and lines, and the quotes and comments that Newick and NEXUS share."""

import os
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import streamlang as sl
from streamlang.app import InputFile

# Makes the error for a problem on a line.
Complain = Callable[[str, int | None], sl.InputError]

QUOTED = r"'(?:[^'\n]|'')*+'"
FIRST_WORD = re.compile(rf"\s*({QUOTED}|\S+)")
_BRACKET = re.compile(r"[\[\]]")
# An apostrophe inside a word starts no quote.
_QUOTE_OR_COMMENT = re.compile(rf"(?<![^\s(),;=\]]){QUOTED}|\[")


class Line(NamedTuple):
    number: int
    text: str


def open_text(path: str | os.PathLike[str]) -> tuple[InputFile, str]:
    if not isinstance(path, str | os.PathLike):
        raise sl.InputError(f"expected the path of a file, not {path!r:.60}")
    file = InputFile(path)
    data = b"".join(block for _, block in file.text())
    return file, data.decode(errors="replace").replace("\ufeff", "")


def require_legible(file: InputFile, text: str, words: Iterable[str]) -> None:
    """Comments may be in any encoding, but names and letters are not to be guessed."""
    for word in (word for word in words if "\ufffd" in word):
        line = line_at(text, max(text.find(word), text.find("\ufffd")))
        raise file.error("this line is not UTF-8; save the file as UTF-8", line)


def lines_of(text: str, first: int = 1) -> list[Line]:
    """The lines that are not blank."""
    return [Line(*each) for each in enumerate(text.split("\n"), first) if each[1].strip()]


def is_nexus(text: str) -> bool:
    return bool(re.match(r"\s*#nexus", text, re.IGNORECASE))


def shown(text: str) -> str:
    return repr(text if len(text) <= 80 else text[:77] + "...")


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def unquoted(word: str) -> str:
    return word[1:-1].replace("''", "'") if re.fullmatch(QUOTED, word) else word


def without_comments(text: str, complain: Complain) -> str:
    """Drops what is in square brackets, which may nest, but keeps its line ends."""
    kept, start, position = [], 0, 0
    while found := _QUOTE_OR_COMMENT.search(text, position):
        position, depth = found.end(), int(found[0] == "[")
        if not depth:
            continue
        while depth:
            if not (bracket := _BRACKET.search(text, position)):
                raise complain("this '[' is never closed", line_at(text, found.start()))
            position, depth = bracket.end(), depth + (1 if bracket[0] == "[" else -1)
        kept += [text[start : found.start()], "\n" * text.count("\n", found.start(), position)]
        start = position
    return "".join([*kept, text[start:]])
