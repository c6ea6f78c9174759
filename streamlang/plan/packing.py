"""Coarse-grained data parallelism with software pipelining (Gordon, Thies and Amarasinghe, 2006).

Stateless neighbours are *coarsened* into groups, so that copies of them send each other nothing.
Units with state are bin packed, in whatever order packs best: queues decouple the stages, so a
node may hold both ends of a chain. Each group is then copied only as far as its work needs.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from .cuts import tightest
from .workload import Unit

_SLACK = 1.03  # the imbalance that is not worth a further copy, or parting two neighbours
_LEAST_ROOM = 0.2  # of a node, for it to take a copy


def pack(
    units: Sequence[Unit], flows: Mapping[tuple[int, int], float], nodes: int, shares: bool
) -> list[tuple[int, ...]]:
    """Each unit's nodes. Unless it `shares`, no copy goes beside state while others have none."""
    packer = _Packer(units, flows, nodes)
    packer.pack_state()
    packer.copy_the_rest(shares)
    order = dict.fromkeys(node for k in range(len(units)) for node in packer.places[k])
    number = {node: k for k, node in enumerate(order)}
    return [tuple(sorted(number[x] for x in packer.places[k])) for k in range(len(units))]


def coarsened(units: Sequence[Unit], flows: Mapping[tuple[int, int], float]) -> list[list[int]]:
    """The connected stateless units with as many stateful ones on their longest way in."""
    depths, leaders = [0] * len(units), list(range(len(units)))
    for j, k in sorted(flows):
        depths[k] = max(depths[k], depths[j] + (not units[j].stateless))

    def leader(k: int) -> int:
        while leaders[k] != k:
            leaders[k] = k = leaders[leaders[k]]
        return k

    for j, k in flows:
        if units[j].stateless and units[k].stateless and depths[j] == depths[k]:
            leaders[leader(k)] = leader(j)
    groups = defaultdict(list)
    for k in (k for k, unit in enumerate(units) if unit.stateless):
        groups[leader(k)].append(k)
    return list(groups.values())


def water_level(loads: Sequence[float], work: float) -> float:
    """The height to which `work`, poured over `loads`, fills the lowest of them."""
    level, filled = work + max(loads), work
    for count, load in enumerate(sorted(loads), 1):
        filled += load
        level = min(level, filled / count)
    return level


class _Packer:
    def __init__(
        self, units: Sequence[Unit], flows: Mapping[tuple[int, int], float], nodes: int
    ) -> None:
        self._units, self._flows, self._loads = units, flows, [0.0] * nodes
        self._neighbours: dict[int, list[int]] = defaultdict(list)  # the busiest edge first
        for j, k in sorted(flows, key=flows.__getitem__, reverse=True):
            self._neighbours[j].append(k)
            self._neighbours[k].append(j)
        self.places: dict[int, tuple[int, ...]] = {}

    def pack_state(self) -> None:
        """First fit, in the graph's order if that is as good, or else from the heaviest down."""
        units, nodes = self._units, len(self._loads)
        own = [k for k, unit in enumerate(units) if not unit.stateless]
        if not own:
            return
        total = sum(unit.seconds for unit in units)
        low = max(total / nodes, *(units[k].seconds for k in own))

        def packed(order: list[int]) -> tuple[dict[int, int], list[float]]:
            return tightest(low, total, lambda x: self._fit(order, x), lambda x: len(x[1]) <= nodes)

        in_order, by_size = packed(own), packed(sorted(own, key=lambda k: -units[k].seconds))
        is_as_good = max(in_order[1]) <= _SLACK * max(low, *by_size[1])
        bins, loads = in_order if is_as_good else by_size
        self.places |= {k: (node,) for k, node in bins.items()}
        self._loads[: len(loads)] = loads

    def _fit(self, order: Sequence[int], limit: float) -> tuple[dict[int, int], list[float]]:
        bins: dict[int, int] = {}
        loads: list[float] = []
        for k in order:
            seconds, near = self._units[k].seconds, (bins.get(j) for j in self._neighbours[k])
            wanted = (*(x for x in near if x is not None), *range(len(loads)))
            bins[k] = next((x for x in wanted if loads[x] + seconds <= limit), len(loads))
            loads += [0.0] * (bins[k] == len(loads))
            loads[bins[k]] += seconds
        return bins, loads

    def copy_the_rest(self, shares: bool) -> None:
        loads, groups = self._loads, coarsened(self._units, self._flows)
        works = [sum(self._units[k].seconds for k in group) for group in groups]
        free = [node for node, load in enumerate(loads) if not load]
        takers = list(range(len(loads))) if shares or not free else free
        # Beside a stateful bottleneck, more copies than keep well ahead of it gain nothing.
        level = max(water_level([loads[x] for x in takers], sum(works)), max(loads) / 2)
        limit = _SLACK * max(level, *loads)
        for work, group in sorted(zip(works, groups, strict=True), key=lambda pair: -pair[0]):
            near = (self.places.get(j, ()) for k in group for j in self._neighbours[k])
            beside = (x for x in near if len(x) == 1 and loads[x[0]] + work <= limit)
            own = next(beside, None) or self._roomiest(takers, work, level)
            height = water_level([loads[x] for x in own], work)
            for node in own:
                loads[node] = max(loads[node], height)
            self.places |= dict.fromkeys(group, own)

    def _roomiest(self, takers: Sequence[int], work: float, level: float) -> tuple[int, ...]:
        own: list[int] = []
        for node in sorted(takers, key=self._loads.__getitem__):
            if own and (work <= 0 or self._loads[node] > (1 - _LEAST_ROOM) * level):
                break
            own.append(node)
            work -= level - self._loads[node] + (_SLACK - 1) * level * (len(own) == 1)
        return tuple(own)
