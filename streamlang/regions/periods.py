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
from .steps import yields

_LONGEST = 1 << 16


class Period(NamedTuple):
    # Those of each input, and each member's firings, where they do not depend on data.
    records: Mapping[Operator, int]
    halos: list[int]


def period_of(region: Region, rates: Mapping[Operator, Fraction]) -> Period | None:
    """`rates` are those of the inputs, in any one unit. None if the period is too long."""
    shares, units = {op: rates[op] for op in region.inputs}, []
    static = []
    for member in region.members.all:
        if all(x.source in shares and not _follows_data(x.source, region) for x in member.ports):
            static.append(member)
            turns = [shares[x.source] / size for x, size in zip(member.ports, _sizes(member))]  # noqa: B905
            op = member.op
            each = sum(op.weights) if isinstance(op, graph.Join) else member.ports[0].pattern.width
            shares[op] = turns[0] * each
            units += turns
    scale = Fraction(
        math.lcm(*(x.denominator for x in units)), math.gcd(*(x.numerator for x in units))
    )
    records = {op: int(share * scale) for op, share in shares.items()}
    extra = dict.fromkeys(shares, 0)
    for member in reversed(static):
        more = extra[member.op]
        for port, size in zip(member.ports, _sizes(member), strict=True):
            period, width, offset, peek = port.pattern
            turn, place = divmod(more - 1, width)
            needed = turn * period + offset + place + peek
            if isinstance(member.op, graph.Join):
                needed = -(-more // sum(member.op.weights)) * size
            extra[port.source] = max(extra[port.source], needed)
    if max(records.values()) > _LONGEST:
        return None
    return Period(records, [extra[op] for op in region.inputs])


def _follows_data(op: Operator, region: Region) -> bool:
    return yields(op) and op not in region.inputs


def _sizes(member: Member) -> list[int]:
    """The records of each port's stream that make up one turn."""
    if isinstance(member.op, graph.Join):
        return list(member.op.weights)
    return [port.pattern.period for port in member.ports]
