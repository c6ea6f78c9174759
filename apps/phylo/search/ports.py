"""Between users' trees and the linked ports of the kernels' unrooted binary trees."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...formats.feedback import note
from ..readers.names import Taxa
from ..readers.text import shown
from ..trees import Tree

Branches = tuple[NDArray[np.int32], NDArray[np.float64]]  # links and lengths, by port


def unlinked(taxa: int) -> Branches:
    ports = 3 * (2 * taxa - 2)
    return np.zeros(ports, np.int32), np.zeros(ports)


def to_ports(tree: Tree, names: Sequence[str], lengths: Sequence[float]) -> Branches:
    """Drops the root and nodes with one child. Branches of length 0 resolve polytomies."""
    number, labels = {name: k for k, name in enumerate(names)}, with_taxa(tree, names).labels
    links, by_port = unlinked(len(names))
    free = 3 * len(names)
    # For each node, the ports that hang from it, and how far down they are.
    hanging: list[deque[tuple[int, float]]] = [deque() for _ in tree.parents]

    def link(port: int, other: int, length: float) -> None:
        links[[port, other]], by_port[[port, other]] = (other, port), length

    children = Counter(tree.parents)
    top = next(node for node in range(len(hanging)) if children[node] > 1)
    for node in range(len(hanging) - 1, top - 1, -1):
        own = hanging[node] or deque([(3 * number[labels[node]], 0.0)])
        while len(own) > (2 if node == top else 1):
            link(free + 1, *own.popleft())
            link(free + 2, *own.popleft())
            own.append((free, 0.0))
            free += 3
        if node == top:
            link(own[0][0], own[1][0], own[0][1] + own[1][1])
        else:
            hanging[tree.parents[node]].append((own[0][0], own[0][1] + lengths[node]))
    return links, by_port


def with_taxa(tree: Tree, names: Sequence[str]) -> Tree:
    """The tree with the alignment's names at its tips, which may have given their numbers."""
    taxa, labels, tips = Taxa(names), list(tree.labels), tree.tips
    may_be_numbered, is_numbered = not any(map(str.isdigit, names)), False
    for node in tips:
        name = taxa.named(tip := labels[node])
        if name is None and may_be_numbered and (name := taxa.numbered(tip)):
            is_numbered = True
        if name is None:
            alike = (x for x in names if _loosely(x) == _loosely(tip) and x not in tree.labels)
            hint = "".join(f", which has {x!r}; names must match exactly" for x in alike)
            raise tree._error(f"taxon {shown(tip)} is not in the alignment{hint}")
        labels[node] = name
    found = Counter(labels[node] for node in tips)
    for name, count in found.items():
        if count > 1:
            raise tree._error(f"taxon {name!r} is in the tree {count} times")
    if absent := [name for name in names if name not in found]:
        more = f", nor are {len(absent) - 1} more" * (len(absent) > 1)
        problem = f"taxon {absent[0]!r} of the alignment is not in the tree{more}"
        raise tree._error(problem)
    if is_numbered:
        note(tree._error("its numbers are taken for the taxa in the order of the alignment"))
    return replace(tree, labels=tuple(labels))


def _loosely(name: str) -> str:
    return name.casefold().replace("_", " ")


def from_ports(links: Sequence[int], lengths: Sequence[float], names: Sequence[str]) -> Tree:
    """The tree from the first taxon's neighbour, with subtrees in the order of their first taxa.

    Inner branches of length 0 become polytomies.
    """

    def children(entry: int) -> list[int]:
        first = entry - entry % 3
        ports = range(first, first + 3) if entry >= 3 * len(names) else ()
        return [links[port] for port in ports if port != entry]

    entries = [links[0]]
    for entry in entries:
        entries += children(entry)
    first_taxon: dict[int, int] = {}
    for entry in reversed(entries):
        first_taxon[entry] = min((first_taxon[x] for x in children(entry)), default=entry)

    nodes: list[tuple[int, str, float | None]] = [(-1, "", None), (0, names[0], lengths[0])]
    waiting = [(links[0], 0)]
    while waiting:
        entry, parent = waiting.pop()
        below = sorted(children(entry), key=first_taxon.__getitem__, reverse=True)
        if not below or (lengths[entry] > 0 and entry != links[0]):
            nodes.append((parent, "" if below else names[entry // 3], lengths[entry]))
            parent = len(nodes) - 1
        waiting += [(child, parent) for child in below]
    parents, labels, above = zip(*nodes, strict=True)
    return Tree(parents, labels, above)
