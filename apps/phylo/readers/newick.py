"""Reads Newick. Nothing here recurses, so depth is no limit."""

import math
import re
from typing import NamedTuple

import streamlang as sl

from .names import name_of, told_apart
from .text import QUOTED, Complain, line_at, shown, without_comments

_TOKEN = re.compile(rf"{QUOTED}|[(),:;]|[^\s(),:;]+")
_NUMBER = re.compile(r"[-+]?([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][-+]?[0-9]++)?")
_COUNTS = re.compile(r"\s*+[0-9]++([ \t]++[0-9]++)?(?=\s*+\()")
_BEFORE_NOTES = re.compile(rf"(?:(?<=[\s(),]){QUOTED}|\[[^\]]*+\]|[^;])*+;(?=\s*+//)")


class Nodes(NamedTuple):
    parents: tuple[int, ...]
    labels: tuple[str, ...]
    lengths: tuple[float | None, ...]


def without_pamls_additions(text: str) -> str:
    """PAML has the numbers of taxa and trees before a tree, and notes after a `//`."""
    if counts := _COUNTS.match(text):
        text = re.sub("[0-9]", " ", counts[0]) + text[counts.end() :]
    return tree[0] if "//" in text and (tree := _BEFORE_NOTES.match(text)) else text


def parse_newick(text: str, complain: Complain) -> Nodes:
    text = without_comments(text, complain)
    if not text.lstrip().startswith("("):
        problem = "expected a Newick tree, which starts with '('"
        raise complain(problem, line_at(text, len(text) - len(text.lstrip())) if text else None)
    parents, labels = [-1], [""]
    lengths: list[float | None] = [None]
    node, last = 0, ","
    tokens = _TOKEN.finditer(text)

    def error(problem: str) -> sl.InputError:
        column = token.start() - text.rfind("\n", 0, token.start())
        return complain(f"{problem} (column {column})", line_at(text, token.start()))

    for token in tokens:
        word = token[0]
        if last == ";":
            raise error("there is more after the ';'; give one tree at a time")
        if word in (",", ")") and last in ("(", ","):
            raise error("a taxon's name is missing here")
        if (word == "(" and last in ("(", ",")) or (word == "," and node):
            parents.append(node if word == "(" else parents[node])
            labels.append("")
            lengths.append(None)
            node = len(parents) - 1
        elif word == ")" and node:
            node = parents[node]
        elif word == ":" and last in (")", "label"):
            token = next(tokens, token)
            if not _NUMBER.fullmatch(token[0]) or not math.isfinite(float(token[0])):
                raise error(f"expected a branch length, not {shown(token[0])}")
            lengths[node] = float(token[0])
        elif word not in ("(", ")", ",", ":", ";") and last in ("(", ",", ")"):
            labels[node], word = name_of(word), "label"
        elif word == ";" and node:
            raise error("a ')' is missing")
        elif word != ";":
            advice = "; put a name with blanks in single quotes" if last == "label" else ""
            raise error(f"{shown(word)} is out of place{advice * (word not in '(),:')}")
        last = word
    if node:
        raise error("a ')' is missing; the file may be cut short")
    return Nodes(tuple(parents), tuple(told_apart(labels)), tuple(lengths))
