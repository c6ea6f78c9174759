"""Follows which node holds each record that is on its way from one kernel to another.

What a batch gives is a *parcel*, which stays on its node. Operators that only route records do not
move them, so a record in a queue may have parts in several parcels. A program's inputs are in none.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from ...ir import graph
from ...ir.graph import Operator
from ...plan.workload import drops_records
from ...regions.region import pattern_of
from ..actors.actor import Actor
from ..actors.channel import Channel
from ..actors.stages import Batch, KernelActor, Output
from ..columns import Column, bytes_of

_MOST_HELD = 64  # parcels


@dataclass(eq=False)
class Parcel:
    node: int
    size: float
    asked: dict[int, float] = field(default_factory=dict)  # the bytes that each other node has read
    sent: dict[int, float] = field(default_factory=dict)  # and that it has been sent


Contents: TypeAlias = dict[Parcel, float]  # bytes
Run: TypeAlias = tuple[int, Contents]  # of records that are alike in where they are


class Whereabouts:
    def __init__(self, size_of: Callable[[Column], int] = bytes_of) -> None:
        self.moved = 0.0  # bytes, from one node to another
        self._size_of = size_of
        self._runs: dict[Channel, deque[Run]] = defaultdict(deque)
        self._given, self._taken = Counter[Channel](), Counter[Channel]()  # as last seen
        self._held: dict[Actor, Run] = {}  # taken in, and not yet passed on

    def parcels(self, actor: KernelActor, node: int, output: Output) -> dict[Operator, Parcel]:
        sizes = Counter[Operator]()
        for own in [x.outputs for x in output] if isinstance(output, list) else [[output]]:
            for op, column in zip(actor.results, own, strict=True):
                sizes[op] += 0 if column is None else self._size_of(column)
        return {op: Parcel(node, size) for op, size in sizes.items() if size}

    def note_given(self, actor: KernelActor, node: int, parcels: Mapping[Operator, Parcel]) -> None:
        for tap in actor.taps:
            parcel = parcels.get(tap.operator)
            for channel in tap.outputs:
                if count := self._fresh(channel):
                    parcel = parcel or Parcel(node, self._size_of(channel.chunks[-1]))
                    self._runs[channel].append((count, {parcel: parcel.size}))

    def note_routed(self, actor: Actor) -> None:
        """What it has given is taken to be spread over the nodes as what it took was."""
        op, start = actor.operator, sum(map(self._taken.__getitem__, actor.inputs))
        taken = [self._take(channel) for channel in actor.inputs]
        fresh = {channel: self._fresh(channel) for channel in actor.outputs}
        given = max(fresh.values(), default=0)
        if isinstance(op, graph.Branch):
            runs = _picked(op, start, taken[0])
        elif isinstance(op, graph.Zip):
            runs = _side_by_side(taken)
        else:
            held = [self._held.pop(actor)] if actor in self._held else []
            count, contents = _joined([*held, *(run for runs in taken for run in runs)])
            kept = given * len(taken) / max(count, 1) if drops_records(op) else 1
            runs = [(given, _scaled(contents, kept))]
            if not given and (isinstance(op, graph.Top) or not drops_records(op)):
                self._held[actor] = count, _few(contents)
        for channel in (channel for channel, count in fresh.items() if count):
            self._runs[channel] += [run for run in runs if run[0]]

    def note_read(self, actor: KernelActor, batch: Batch) -> Contents:
        """Batches that are dealt to their nodes share what was taken for them all."""
        held = [self._held.pop(actor)] if actor in self._held else []
        count, contents = _joined([*held, *(x for own in actor.inputs for x in self._take(own))])
        if batch.node is None or batch.records >= count:
            return contents
        self._held[actor] = count - batch.records, _scaled(contents, 1 - batch.records / count)
        return _scaled(contents, batch.records / count)

    def send(self, parcel: Parcel, node: int) -> None:
        """All of it, before it is asked for."""
        parcel.sent[node] = parcel.size
        self.moved += parcel.size

    def fetch(self, contents: Contents, node: int) -> dict[int, int]:
        """The bytes that `node` still lacks of these, by the node that has them."""
        lacking: dict[int, float] = defaultdict(float)
        for parcel, size in contents.items():
            asked = parcel.asked[node] = min(parcel.asked.get(node, 0) + size, parcel.size)
            if parcel.node != node and asked > (sent := parcel.sent.get(node, 0)):
                parcel.sent[node] = asked
                lacking[parcel.node] += asked - sent
        self.moved += sum(lacking.values())
        return {home: round(size) for home, size in lacking.items() if round(size)}

    def _fresh(self, channel: Channel) -> int:
        count, self._given[channel] = channel.given - self._given[channel], channel.given
        return count if channel.is_read else 0

    def _take(self, channel: Channel) -> list[Run]:
        count, self._taken[channel] = channel.taken - self._taken[channel], channel.taken
        return _first(self._runs[channel], count)


def _first(runs: deque[Run], count: int) -> list[Run]:
    """Takes so many records off the front. Those that it lacks are a program's inputs."""
    found = []
    while count > 0:
        length, contents = runs.popleft() if runs else (count, {})
        if length > count:
            runs.appendleft((length - count, _scaled(contents, 1 - count / length)))
            length, contents = count, _scaled(contents, count / length)
        found.append((length, contents))
        count -= length
    return found


def _scaled(contents: Contents, share: float) -> Contents:
    return {parcel: size * share for parcel, size in contents.items()}


def _few(contents: Contents) -> Contents:
    """What is held for a whole stream becomes a parcel for each node, so that it cannot grow."""
    if len(contents) <= _MOST_HELD:
        return contents
    sizes: dict[int, float] = defaultdict(float)
    for parcel, size in contents.items():
        sizes[parcel.node] += size
    return {Parcel(node, size): size for node, size in sizes.items()}


def _joined(runs: list[Run]) -> Run:
    total: Contents = defaultdict(float)
    for _, contents in runs:
        for parcel, size in contents.items():
            total[parcel] += size
    return sum(count for count, _ in runs), total


def _picked(branch: graph.Branch, start: int, runs: list[Run]) -> list[Run]:
    pattern, found = pattern_of(branch), []
    for count, contents in runs:
        own = pattern.items(start + count, False) - pattern.items(start, False)
        found.append((own, _scaled(contents, own / count)))
        start += count
    return found


def _side_by_side(inputs: list[list[Run]]) -> list[Run]:
    queues, found = list(map(deque, inputs)), []
    while all(queues):
        count = min(runs[0][0] for runs in queues)
        found.append((count, _joined([x for runs in queues for x in _first(runs, count)])[1]))
    return found
