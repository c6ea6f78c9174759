"""The quotes and comments that Newick and NEXUS share."""

import re
from collections.abc import Callable

import streamlang as sl

# Makes the error for a problem on a line.
Complain = Callable[[str, int | None], sl.InputError]

QUOTED = r"'(?:[^'\n]|'')*+'"
_BRACKET = re.compile(r"[\[\]]")
# An apostrophe inside a word starts no quote.
_QUOTE_OR_COMMENT = re.compile(rf"(?<![^\s(),;=\]]){QUOTED}|\[")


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
