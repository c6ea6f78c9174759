"""Cuts a placed graph into regions: the largest parts that can be compiled as one function.

Each operator gets a *level*, which rises across every edge that cannot lie inside a region. The
operators of one level and one place then form a region, and regions cannot form a cycle.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ..ir import graph
from ..ir.graph import Graph, Operator
from ..ir.types import holds_arrays
from ..regions.periods import Period, period_of
from ..regions.region import Region
from ..regions.steps import (
    is_heavy,
)
from .costs import Fusing, Grain
from .membership import Membership
from .plan import Stage
from .strategies import Place


class Placed(NamedTuple):
    place: Place | None  # None if it has no kernel, and any node may run it
    period: Period | None  # if it is run in pieces


class _Key(NamedTuple):
    level: int
    place: Place | None
    base: Operator | None = None  # of the rates of its inputs, if it is run in pieces


def find_regions(
    program: Graph, stages: Mapping[Operator, Stage], grain: Grain, only_loops: bool
) -> dict[Region, Placed]:
    """In an order in which they can run."""
    if grain.fusing is Fusing.NOTHING:
        return {}
    cutter = _Cutter(program, stages, grain, only_loops or grain.fusing is Fusing.LOOPS)
    groups: dict[_Key, list[Operator]] = defaultdict(list)
    for op, key in cutter.keys.items():
        groups[key].append(op)
    kept = {key: ops for key, ops in groups.items() if cutter.is_worthwhile(ops)}
    return cutter.regions(dict(sorted(kept.items(), key=lambda pair: pair[0].level)))


class _Cutter(Membership):
    def __init__(
        self, program: Graph, stages: Mapping[Operator, Stage], grain: Grain, only_loops: bool
    ) -> None:
        super().__init__(program, stages, grain, only_loops)
        self._wanted: dict[Operator, Place | None] = {}  # by the first kernel downstream
        for op in reversed(program.operators):
            later = (self._wanted.get(x) for x in program.consumers[op])
            self._wanted[op] = stages[op].place if op in stages else next(filter(None, later), None)
        self.keys: dict[Operator, _Key] = {}
        self._levels: dict[Operator, int] = {}
        # The nearest operator upstream in its region whose rate depends on data.
        self._origins: dict[Operator, Operator | None] = {}
        for group in self.order:
            self._place(group)

    def _place(self, group: list[Operator]) -> None:
        op, own = group[0], set(group)
        fixed = [x for member in group for x in member.fixed]
        if op not in self.members:
            sources = (x for member in group for x in member.sources if x not in own)
            self._levels |= dict.fromkeys(group, max(map(self._level_after, sources), default=0))
            return
        leaves = list(dict.fromkeys(x for y in group for x in self.leaves(y) if x not in own))
        place = self._place_of(group, leaves)
        level = max([*map(self._level_after, fixed), *(self._levels[x] for x in leaves)])
        near = [x for x in leaves if x in self.keys and self._levels[x] == level]
        origins = {self._origins[x] if x in near else None for x in leaves}
        origin = next(filter(None, origins), None)
        in_pieces = self.is_static(op) and (self.grain.in_pieces or _is_copied(place))
        base = self.rates[op.inputs[0]].base if in_pieces else None
        # What a filter has let through is dealt out afresh, unless little is left to do.
        is_light = isinstance(op, graph.Map) and not is_heavy(op.task.function)
        if in_pieces and origin and op.inputs == (*leaves,) and is_light:
            base = self.keys[leaves[0]].base
        elif in_pieces and origin:
            origins.add(None)
        key = _Key(level, place, base)
        is_cut = len(origins) > 1 or any(
            self.keys[x] != key or (holds_arrays(x.type) and not self.follows(op, x)) for x in near
        )
        if is_cut:
            origin, base = None, self.rates[op.inputs[0]].base if in_pieces else None
        origin = next((x for x in group if self.varies(x) or isinstance(x, graph.Top)), origin)
        for member in group:
            self.keys[member] = _Key(level + is_cut, place, base)
            self._levels[member], self._origins[member] = level + is_cut, origin

    def _level_after(self, op: Operator) -> int:
        return self._levels[op] + (op in self.members)

    def _place_of(self, group: list[Operator], leaves: list[Operator]) -> Place | None:
        """What has no kernel goes with its latest producer or else its consumer, if it may."""
        for op in filter(self.stages.__contains__, group):
            return self.stages[op].place
        producers = sorted(filter(self.keys.__contains__, leaves), key=self._levels.__getitem__)
        places = [*(self.keys[x].place for x in producers[-1:]), self._wanted[group[0]]]
        return next(
            (x for x in places if x and (self.is_static(group[0]) or not _is_copied(x))), None
        )

    def regions(self, groups: Mapping[_Key, list[Operator]]) -> dict[Region, Placed]:
        number = {op: k for k, op in enumerate(x for group in self.order for x in group)}
        owned = {op for ops in groups.values() for op in ops}
        insides = {
            key: sorted({*ops, *(x for op in ops for x in self.views(op))}, key=number.__getitem__)
            for key, ops in groups.items()
        }
        wanted = set(self.outputs)
        for inside in map(set, insides.values()):
            wanted |= {x for op in inside for x in op.sources if x not in inside}
        pending = [op for op in wanted if op not in owned]
        while pending:
            fresh = set(pending.pop().sources) - wanted
            wanted |= fresh
            pending += fresh - owned
        found = {}
        for key, ops in groups.items():
            outputs = tuple(filter(wanted.__contains__, ops))
            region = Region(tuple(insides[key]), outputs, self.program.loops)
            rates = {op: self.rates[op].multiple for op in region.inputs}
            period = period_of(region, rates) if key.base else None
            found[region] = Placed(
                key.place if period or not _is_copied(key.place) else None, period
            )
        return found


def _is_copied(place: Place | None) -> bool:
    return bool(place and len(place.nodes) > 1)
