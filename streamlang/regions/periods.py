"""Fission: how a region with no state is cut into pieces that need nothing of one another.

After one *period* of its inputs, every window, split and join is as it was at the start. So a piece
is some periods, given to a fresh instance with the *halo* that its last windows reach into.
"""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from ..ir import graph
from ..ir.graph import Operator
from .region import Member, Region
from .steps import exact_yields, follows_data

_LONGEST = 1 << 16


class Period(NamedTuple):
    """What each input or member gives, and what each member takes, unless that depends on data."""

    records: Mapping[Operator, int]
    firings: Mapping[Operator, int]
    halos: list[int]


def period_of(region: Region, rates: Mapping[Operator, Fraction]) -> Period | None:
    """`rates` are those of the inputs, in any one unit. None if the period is too long."""
    given, firings, units = {op: rates[op] for op in region.inputs}, {}, []
    static = []
    for member in region.members.all:
        if all(port.source in given for port in member.ports):
            op, pairs = member.op, zip(member.ports, _sizes(member), strict=True)
            turns = [given[port.source] / size for port, size in pairs]
            each = sum(op.weights) if isinstance(op, graph.Join) else member.ports[0].pattern.width
            firings[op] = turns[0] * each
            if not follows_data(op):
                given[op] = firings[op] * (exact_yields(op) or 1)
            units += turns
            static.append(member)
    scale = Fraction(
        math.lcm(*(x.denominator for x in units)), math.gcd(*(x.numerator for x in units))
    )
    extra = dict.fromkeys(given, 0)
    for member in reversed(static):
        more = -(-extra.get(member.op, 0) // (exact_yields(member.op) or 1))
        for port, size in zip(member.ports, _sizes(member), strict=True):
            period, width, offset, peek, _ = port.pattern
            turn, place = divmod(more - 1, width)
            needed = turn * period + offset + place + peek
            if isinstance(member.op, graph.Join):
                needed = -(-more // sum(member.op.weights)) * size
            extra[port.source] = max(extra[port.source], needed)
    if max(given.values()) * scale > _LONGEST:
        return None
    counts = ({op: int(x * scale) for op, x in own.items()} for own in (given, firings))
    return Period(next(counts), next(counts), [extra[op] for op in region.inputs])


def _sizes(member: Member) -> list[int]:
    """The records of each port's stream that make up one turn."""
    if isinstance(member.op, graph.Join):
        return list(member.op.weights)
    return [port.pattern.period for port in member.ports]
