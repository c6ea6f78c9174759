"""A user's own strategy: the graph that it is given, and the checks of what it gives back."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import InputError, suggestion
from ..ir.graph import Operator
from .strategies import Assignment, place_on
from .workload import Workload

if TYPE_CHECKING:
    import networkx


class OwnStrategy(NamedTuple):
    name: str
    function: Callable[["networkx.DiGraph[str]", int], Any]

    def __call__(self, work: Workload, nodes: int) -> list[Assignment]:
        names, who = _names(work), f"strategy '{self.name}'"
        found = self.function(_as_networkx(work, names), nodes)
        if not isinstance(found, Mapping):
            fix = "return a dict that gives each kernel a node, or a list of nodes"
            raise InputError(f"{who} returned {type(found).__name__}: {fix}")
        found = {getattr(kernel, "name", kernel): own for kernel, own in found.items()}
        for name in (name for name in found if name not in names):
            known = f"{suggestion(str(name), names)}the kernels are {', '.join(names)}"
            raise InputError(f"{who} places {name!r}, which is not in the graph: {known}")
        if missing := [name for name in names if name not in found]:
            raise InputError(f"{who} gives no node to {', '.join(map(repr, missing))}")
        assignment: Assignment = {}
        for name, kernels, unit in zip(names, work.members, work.units, strict=True):
            own = nodes_given(found[name], f"{who}: the node of '{name}'", nodes - 1)
            if len(own) > 1 and not unit.stateless:
                raise InputError(f"{who}: {cannot_be_copied(name)}")
            assignment |= {op: [(Fraction(1), place_on(own))] for op in kernels}
        return [assignment]


def nodes_given(value: object, what: str, last: int) -> tuple[int, ...]:
    """A user may give one node, or several."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    is_several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    found = set()
    for node in value if isinstance(value, Iterable) and is_several else [value]:
        if not isinstance(node, Integral) or not 0 <= int(node) <= last:
            rule = f"must be a whole number from 0 to {last:,}, not {node!r}"
            is_beyond = isinstance(node, Integral) and int(node) > last
            raise InputError(f"{what} {rule}" + f", as there are {last + 1:,} nodes" * is_beyond)
        found.add(int(node))
    if not found:
        raise InputError(f"{what} is missing: its list is empty")
    return tuple(sorted(found))


def cannot_be_copied(name: str) -> str:
    return f"'{name}' keeps state or feeds back, so it can be on only one node"


def _names(work: Workload) -> list[str]:
    """A kernel's second use is `name#2`, and a feedback loop is its kernels, joined by `+`."""
    names, uses = [], Counter[str]()
    for kernels in work.members:
        uses[name := "+".join(map(repr, kernels))] += 1
        names.append(name if uses[name] == 1 else f"{name}#{uses[name]}")
    return names


def _as_networkx(work: Workload, names: list[str]) -> "networkx.DiGraph[str]":
    import networkx

    costs = work.costs
    made: networkx.DiGraph[str] = networkx.DiGraph(name=costs.program.name)

    def rate(op: Operator) -> float:
        return costs.produced[op] / max(costs.kernels[op].records, 1)

    for name, kernels, unit in zip(names, work.members, work.units, strict=True):
        tables = dict.fromkeys(source for op in kernels for source in op.fixed)
        made.add_node(
            name,
            work=unit.seconds,
            stateful=not unit.stateless,
            records=costs.kernels[kernels[0]].records,
            rate=rate(kernels[-1]),
            fixed_bytes=sum(map(costs.bytes_given, tables)),
        )
    for (j, k), size in work.flows.items():
        made.add_edge(names[j], names[k], bytes=size)
    return made
