"""A kernel's accesses to a far memory, gathered into the runs that could each be one transfer."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from streamlang.ir import statements as ir

from ..codegen.operations import PipelinedLoop, Straight, Touch
from .call_cost import CallCost
from .timer import Timer


class Flow(NamedTuple):
    """`runs` times, `loop` goes along an array. With no loop, each run is one access."""

    memory: str
    writes: bool
    loop: object | None
    runs: int
    bytes: int
    accesses: int
    iterations: int


class _Key(NamedTuple):
    memory: str
    writes: bool
    loop: object | None
    space: object


@lru_cache(maxsize=512)
def flows_of(cost: CallCost) -> list[Flow]:
    counts, found = cost.counts, []
    for (memory, writes, loop, _), parts in _grouped(cost.timer).items():
        accesses = size = 0
        for site, is_once, each in parts:
            times = counts.entries(site) if is_once else counts.times(site)
            accesses, size = accesses + times, size + times * each
        if accesses:
            runs = min(counts.entries(loop), accesses) if loop else accesses
            found.append(
                Flow(memory, writes, loop, runs, size, accesses, counts.times(loop) or runs)
            )
    return found


@lru_cache(maxsize=64)
def _grouped(timer: Timer) -> dict[_Key, list[tuple[object, bool, int]]]:
    """For each access: what counts it, whether that is only once for a loop, and its bytes."""
    blocks = [x for items in timer.items.values() for x in items if isinstance(x, Straight)]
    written: dict[object, list[Touch]] = defaultdict(list)
    for touch in (touch for block in blocks for touch in block.touches if touch.writes):
        written[touch.address.loop if touch.address else None, touch.space].append(touch)
    groups = defaultdict(list)
    for block in blocks:
        for touch in block.touches:
            if not touch.memory:
                continue
            loop: object = None
            address, part = touch.address, (block.site, False, touch.bytes)
            if address and address.loop and not _awaits(touch, written[address.loop, touch.space]):
                loop = address.loop if address.steps else None
                # What does not move is fetched once, before the loop.
                part = (address.loop, True, touch.bytes) if address.stride == 0 else part
            elif isinstance(block, PipelinedLoop) and not isinstance(block.site, ir.For):
                loop = block.site
            key = _Key(touch.memory, touch.writes, loop, touch.space if loop else None)
            groups[key].append(part)
    return groups


def _awaits(touch: Touch, writes: list[Touch]) -> bool:
    """Whether it may need what an earlier iteration of its loop has written."""
    assert touch.address
    loop = touch.address.loop
    if touch.writes or (isinstance(loop, ir.For) and loop.was_parallel):
        return False
    return any(not x.address or x.address.distance_to(touch.address) for x in writes)
