"""Lays a directed graph out in layers, from top to bottom (Sugiyama's method)."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from statistics import fmean
from typing import NamedTuple

from .drawing import Point

_GAP, _LAYER_GAP, _LABEL_HEIGHT, _LOOP_WIDTH = 18, 19, 14, 26
_ORDERING_SWEEPS, _PLACING_SWEEPS = 8, 40


class Link(NamedTuple):
    source: int
    target: int
    label_width: float
    backward: bool


class Route(NamedTuple):
    """A Bézier path from source to target, and the middle of its label's left edge."""

    points: list[Point]
    label: Point


class Layout(NamedTuple):
    width: float
    height: float
    centres: dict[int, Point]
    routes: list[Route]


@dataclass(eq=False)
class _Slot:
    """Room in a layer for a box or a passing link, reaching `left` and `right` of `x`."""

    left: float
    right: float
    height: float = 0
    x: float = 0
    y: float = 0
    above: list["_Slot"] = field(default_factory=list)
    below: list["_Slot"] = field(default_factory=list)


def lay_out(sizes: Mapping[int, Point], links: Sequence[Link]) -> Layout:
    """Places boxes of the given sizes. Links join boxes by their keys."""
    ranks = _ranks(sizes, links)
    boxes = {key: _Slot(width / 2, width / 2, height) for key, (width, height) in sizes.items()}
    # Boxes take the even layers, which leaves the odd ones for labels.
    depths = {boxes[key]: 2 * rank for key, rank in ranks.items()}
    chains = []
    for link in links:
        top, bottom = sorted((boxes[link.source], boxes[link.target]), key=depths.__getitem__)
        if top is bottom:
            top.right = max(top.right, top.left + _LOOP_WIDTH + link.label_width)
            chains.append([top])
            continue
        between = {_Slot(0, 0): depth for depth in range(depths[top] + 1, depths[bottom])}
        depths |= between
        chain = [top, *between, bottom]
        chain[1].right, chain[1].height = link.label_width, _LABEL_HEIGHT
        for upper, lower in pairwise(chain):
            upper.below.append(lower)
            lower.above.append(upper)
        chains.append(chain)
    width, height = _place(_ordered(depths))
    routes = [
        _route(chain, chain[0] is not boxes[link.source])
        for link, chain in zip(links, chains, strict=True)
    ]
    return Layout(width, height, {key: (box.x, box.y) for key, box in boxes.items()}, routes)


def _ranks(sizes: Mapping[int, Point], links: Sequence[Link]) -> dict[int, int]:
    import networkx as nx

    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(sizes)
    for source, target, _, _ in sorted(links, key=lambda link: link.backward):
        if not nx.has_path(graph, target, source):  # a link that closes a cycle points upwards
            graph.add_edge(source, target)
    generations = nx.topological_generations(graph)
    ranks = {key: rank for rank, keys in enumerate(generations) for key in keys}
    for key in sizes:
        if graph.out_degree(key) and not graph.in_degree(key):  # just above its first reader
            ranks[key] = min(ranks[reader] for reader in graph[key]) - 1
    return {key: ranks[key] for key in sizes}


def _ordered(depths: Mapping[_Slot, int]) -> list[list[_Slot]]:
    """The layers, each in an order that crosses few links."""
    by_depth: dict[int, list[_Slot]] = defaultdict(list)
    seen = set()
    pending = [slot for slot in reversed(list(depths)) if not slot.above]
    while pending:  # depth first, which keeps each branch of a split together
        if (slot := pending.pop()) not in seen:
            seen.add(slot)
            slot.x = len(by_depth[depths[slot]])
            by_depth[depths[slot]].append(slot)
            pending += reversed(slot.below)
    layers = [by_depth[depth] for depth in sorted(by_depth)]
    best, fewest = [list(layer) for layer in layers], _crossings(layers)
    for sweep in range(_ORDERING_SWEEPS):
        if not fewest:
            break
        for layer in reversed(layers) if sweep % 2 else layers:
            layer.sort(key=lambda slot: _pull(slot, slot.below if sweep % 2 else slot.above))
            for place, slot in enumerate(layer):
                slot.x = place
        if (crossings := _crossings(layers)) < fewest:
            best, fewest = [list(layer) for layer in layers], crossings
    return best


def _pull(slot: _Slot, neighbours: Sequence[_Slot]) -> float:
    return fmean(other.x for other in neighbours) if neighbours else slot.x


def _crossings(layers: Sequence[Sequence[_Slot]]) -> int:
    gaps = ([(slot.x, lower.x) for slot in layer for lower in slot.below] for layer in layers)
    return sum((a - c) * (b - d) < 0 for gap in gaps for (a, b), (c, d) in combinations(gap, 2))


def _place(layers: Sequence[Sequence[_Slot]]) -> Point:
    for sweep in range(_PLACING_SWEEPS):
        for layer in reversed(layers) if sweep % 2 else layers:
            _spread(layer, [_pull(slot, slot.above + slot.below) for slot in layer])
    for layer in layers:  # straightens chains, which the sweeps leave slightly bowed
        _spread(layer, [_pull(x, x.above if _in_chain(x) else []) for x in layer])
    slots = [slot for layer in layers for slot in layer]
    leftmost = min((slot.x - slot.left for slot in slots), default=0)
    top = 0.0
    for layer in layers:
        height = max(slot.height for slot in layer)
        for slot in layer:
            slot.x, slot.y = slot.x - leftmost, top + height / 2
            slot.height = slot.height if slot.left else height  # links pass a layer upright
        # Links that fan out widely need more height to stay apart.
        reach = max((abs(x.x + leftmost - y.x) for x in layer for y in x.below), default=0)
        top += height + _LAYER_GAP + min(reach / 10, 70)
    return max((slot.x + slot.right for slot in slots), default=0), max(top - _LAYER_GAP, 0)


def _in_chain(slot: _Slot) -> bool:
    return len(slot.above) == 1 and len(slot.above[0].below) == 1


def _spread(layer: Sequence[_Slot], wanted: Sequence[float]) -> None:
    """Puts each slot as near to where it is `wanted` as their order and widths allow."""
    offsets = [0.0]
    for before, after in pairwise(layer):
        offsets.append(offsets[-1] + before.right + _GAP + after.left)
    pools: list[list[float]] = []  # slots that touch, and so move as one
    for x, offset in zip(wanted, offsets, strict=True):
        pools.append([x - offset])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    shifts = [shift for pool in pools for shift in [fmean(pool)] * len(pool)]
    for slot, shift, offset in zip(layer, shifts, offsets, strict=True):
        slot.x = shift + offset


def _port(box: _Slot, neighbours: Sequence[_Slot], towards: _Slot) -> float:
    """Where a link meets a box's edge. Links share the edge in the order that they leave."""
    place = sorted(neighbours, key=lambda slot: slot.x).index(towards)
    pitch = min(22, 1.5 * box.left / len(neighbours))
    return box.x + pitch * (place - (len(neighbours) - 1) / 2)


def _route(chain: Sequence[_Slot], upwards: bool) -> Route:
    top, bottom = chain[0], chain[-1]
    if top is bottom:
        x, y, far = top.x + top.left, top.y, top.x + top.left + _LOOP_WIDTH
        return Route([(x, y + 8), (far, y + 14), (far, y - 8), (x, y - 8)], (far - 4, y))
    stops = [(_port(top, top.below, chain[1]), top.y + top.height / 2)]
    for slot in chain[1:-1]:
        stops += [(slot.x, slot.y - slot.height / 2), (slot.x, slot.y + slot.height / 2)]
    stops.append((_port(bottom, bottom.above, chain[-2]), bottom.y - bottom.height / 2))
    # The last stretch is straight, to carry the arrowhead.
    if upwards:
        stops = [*reversed(stops[1:]), (stops[0][0], stops[0][1] + 7), stops[0]]
    else:
        stops.insert(-1, (stops[-1][0], stops[-1][1] - 7))
    points = stops[:1]
    for (x0, y0), (x1, y1) in pairwise(stops):
        points += [(x0, (y0 + y1) / 2), (x1, (y0 + y1) / 2), (x1, y1)]
    return Route(points, (chain[1].x, chain[1].y))
