"""Trees as users have them. Nothing here recurses, so depth is no limit."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

import streamlang as sl

from .readers.names import Quoted, meaning
from .readers.newick import parse_newick, without_pamls_additions
from .readers.text import is_nexus, open_text, require_legible

_NEEDS_QUOTES = re.compile(r"""[\s()\[\]{},:;'"=\\]""")


@dataclass(frozen=True, repr=False)
class Tree:
    """Nodes are in the order in which Newick opens them, so the root is 0 and its parent is -1.

    A tip's label is its taxon, and an inner node's is its support. A length may be None.
    """

    parents: tuple[int, ...]
    labels: tuple[str, ...]
    lengths: tuple[float | None, ...]
    _source: str = field(default="the tree", compare=False)  # for messages

    @classmethod
    def parse(cls, newick: str) -> "Tree":
        if not isinstance(newick, str):
            raise sl.InputError(f"a tree is parsed from a string, not from {newick!r:.60}")
        return cls(*parse_newick(newick, lambda problem, _: sl.InputError(f"the tree: {problem}")))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Tree":
        """Reads Newick, or the tree in a NEXUS file."""
        file, text = open_text(path)
        if is_nexus(text):
            from .readers.nexus import read_tree

            tree = cls(*read_tree(file, text), file.name)
        else:
            tree = cls(*parse_newick(without_pamls_additions(text), file.error), file.name)
        require_legible(file, text, tree.labels)
        return tree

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

    def _error(self, problem: str) -> sl.InputError:
        return sl.InputError(f"{self._source}: {problem}")

    @cached_property
    def _with_blanks(self) -> set[str]:
        return {label for label in self.labels if " " in label}

    def _text(self, node: int) -> str:
        label, length = self.labels[node], self.lengths[node]
        # Without quotes an underscore is a blank, which may make the name that of another taxon.
        keeps_underscores = isinstance(label, Quoted) or meaning(label) in self._with_blanks
        if keeps_underscores or _NEEDS_QUOTES.search(label):
            label = "'" + label.replace("'", "''") + "'"
        if length is None:
            return label
        return f"{label}:{np.format_float_positional(length, 10, fractional=False, trim='-')}"
