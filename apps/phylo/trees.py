"""Trees as users have them, and Newick. Nothing here recurses, so depth is no limit."""

import math
import os
import re
from dataclasses import dataclass, field

import numpy as np

import streamlang as sl

from .rows import open_text
from .tokens import QUOTED, Complain, line_at, unquoted, without_comments

_TOKEN = re.compile(rf"{QUOTED}|[(),:;]|[^\s(),:;]+")
_NUMBER = re.compile(r"[-+]?([0-9]++\.?[0-9]*+|\.[0-9]++)([eE][-+]?[0-9]++)?")
_NEEDS_QUOTES = re.compile(r"""[\s()\[\]{},:;'"=\\]""")


@dataclass(frozen=True, repr=False)
class Tree:
    """Nodes are in the order in which Newick opens them, so the root is 0 and its parent is -1.

    A tip's label is its taxon, and an inner node's is its support. A length may be None.
    """

    parents: tuple[int, ...]
    labels: tuple[str, ...]
    lengths: tuple[float | None, ...]
    source: str = field(default="the tree", compare=False)  # for messages

    @classmethod
    def parse(cls, newick: str) -> "Tree":
        return _parse(newick, "the tree", lambda problem, _: sl.InputError(f"the tree: {problem}"))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Tree":
        file, text = open_text(path)
        return _parse(text, file.name, file.error)

    def __repr__(self) -> str:
        return f"<tree of {len(self.tips)} taxa>"

    @property
    def tips(self) -> list[int]:
        inner = set(self.parents)
        return [node for node in range(len(self.parents)) if node not in inner]

    def splits(self) -> dict[int, int]:
        """For each node, the taxa on one side of the branch above it, as bits.

        Bit k is the kth name in sorted order, and the side is the one without the first name.
        """
        below = [0] * len(self.parents)
        for k, node in enumerate(sorted(self.tips, key=self.labels.__getitem__)):
            below[node] = 1 << k
        for node in range(len(below) - 1, 0, -1):
            below[self.parents[node]] |= below[node]
        sides = (taxa ^ below[0] if taxa & 1 else taxa for taxa in below)
        return {node: side for node, side in enumerate(sides) if node}

    def newick(self) -> str:
        words: list[str] = []
        open_nodes = [-1]
        for node, parent in enumerate([*self.parents, -1]):
            if open_nodes[-1] == parent:
                words.append("(" * (node > 0))
            else:
                words.append(self._text(open_nodes.pop()))
                while open_nodes[-1] != parent:
                    words += [")", self._text(open_nodes.pop())]
                words.append("," if parent >= 0 else ";")
            open_nodes.append(node)
        return "".join(words)

    def _text(self, node: int) -> str:
        label, length = self.labels[node], self.lengths[node]
        if _NEEDS_QUOTES.search(label):
            label = "'" + label.replace("'", "''") + "'"
        if length is None:
            return label
        return f"{label}:{np.format_float_positional(length, 10, fractional=False, trim='-')}"


def _parse(text: str, source: str, complain: Complain) -> Tree:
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
                raise error(f"expected a branch length, not {token[0][:40]!r}")
            lengths[node] = float(token[0])
        elif word not in ("(", ")", ",", ":", ";") and last in ("(", ",", ")"):
            labels[node], word = unquoted(word), "label"
        elif word == ";" and node:
            raise error("a ')' is missing")
        elif word != ";":
            advice = "; put a name with blanks in single quotes" if last == "label" else ""
            raise error(f"{word[:40]!r} is out of place{advice * (word not in '(),:')}")
        last = word
    if node:
        raise error("a ')' is missing; the file may be cut short")
    return Tree(tuple(parents), tuple(labels), tuple(lengths), source)
