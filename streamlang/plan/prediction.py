"""Predicts how long a plan takes, by scheduling its batches as a run would, with no data.

A job's progress is the fraction of its stream that it has passed on, and its readers may go as far
in theirs. So filling a pipeline, waiting for a busy node and crowding on a link all come out. Of a
long run only the start is scheduled, and the rest goes at the pace of the busiest part.
"""

import heapq
import math
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from itertools import count

from .costs import Costs, Demand, Wiring
from .jobs import Job, Runnable, is_one_host_region, jobs_of
from .packing import water_level
from .plan import AHEAD, STRETCH, Plan, queue_capacity
from .strategies import Dispatch

_MOST_BATCHES, _MOST_OF_A_COPY = 600, 24
_TINY = 1e-9


def predict(plan: Plan, costs: Costs, rehearsed: Mapping[Runnable, Demand]) -> float:
    machine, used, jobs = costs.machine, len(plan._used), jobs_of(plan, costs, rehearsed)
    batches = sum(map(_batches, jobs.values()))
    fewest = max(
        (job.at_once / _batches(job) for job in jobs.values() if job.at_once > 1), default=0
    )
    most = min(_MOST_BATCHES, _MOST_OF_A_COPY * (sum(job.at_once for job in jobs.values()) or 1))
    part = min(max(most / max(batches, 1), fewest), 1)
    schedule = _Schedule(jobs, part, machine.cores, wiring := costs.wiring(plan.nodes))
    seconds = schedule.makespan()
    pace = max(_busiest(jobs, machine.cores), schedule.busiest_link / part)
    seconds = max(seconds + (1 - part) * pace, pace)
    if not (wiring or is_one_host_region(plan, costs)):  # the host joins the batches of an output
        joined = sum(job.output_bytes for job in jobs.values() if _batches(job) > 1)
        seconds += joined * machine.seconds_per_byte
    return seconds + (used * machine.seconds_per_thread if used > 1 else 0)


def _batches(job: Job) -> float:
    return max(job.stage.records / job.stage.usual_batch, 1)


def _busiest(jobs: Mapping[Runnable, Job], cores: int) -> float:
    """The seconds of the node, or of the part that nodes share, that has most to do."""
    loads: dict[Hashable, float] = defaultdict(float)
    total = longest = 0.0
    turns: dict[int, float] = defaultdict(float)
    for job in jobs.values():
        for node in job.stage.place.nodes:
            turns[node] += _batches(job) / len(job.stage.place.nodes)
    # Work that is taken on demand goes last, and flows to wherever there is least.
    for job in sorted(jobs.values(), key=lambda job: job.at_once):
        (nodes, dispatch), seconds = job.stage.place, job.demand.seconds * _batches(job)
        others = sum(map(turns.__getitem__, nodes)) - _batches(job)
        seconds += job.demand.evicted * min(others, _batches(job))
        total, longest = total + seconds, max(longest, seconds / job.at_once)
        level = water_level([loads[node] for node in nodes], seconds)
        for node in nodes:
            is_dealt = dispatch is Dispatch.IN_TURN
            loads[node] = (
                loads[node] + seconds / len(nodes) if is_dealt else max(loads[node], level)
            )
        for part, each in job.demand.shared.items():
            loads[part] += each * _batches(job)
    return max([total / cores, longest, *loads.values()])


class _Running:
    """A job's state. Its batches are stretches of the fractions of its stream."""

    def __init__(self, job: Job, part: float, capacity: int) -> None:
        self.job, (self.nodes, dispatch) = job, job.stage.place
        self.is_dealt = dispatch is Dispatch.IN_TURN and job.at_once > 1
        self.records, self.part = max(job.stage.records, 1), part
        self._batch = job.stage.usual_batch
        self.feeds: dict[_Running, float] = {}
        self.awaits: list[_Running] = []
        self.readers: list[_Running] = []
        self.partners: list[_Running] = []
        self.lead = capacity * self._batch / self.records  # that its queues allow
        self.ends: list[float] = [0]  # of the batches that have been cut
        self.homes: list[int] = []  # the node of each
        self.queued: dict[int, deque[int]] = {}
        self.delivered: set[int] = set()
        self.retired = 0
        self.warm: set[int] = set()
        self._last_share = 0.0

    @property
    def passed(self) -> float:
        return self.ends[self.retired]

    def waiting(self) -> float:
        """The records that it could take now."""
        if any(x.passed < self.part - _TINY for x in self.awaits):
            return 0
        arrived = min((x.passed for x in self.feeds), default=self.part)
        return (arrived - self.ends[-1]) * self.records if arrived > self.ends[-1] + _TINY else 0

    def can_cut(self) -> bool:
        most = AHEAD * self.job.at_once if self.job.at_once > 1 else math.inf
        if len(self.homes) - self.retired >= most or not self.waiting():
            return False
        followers = [
            *(x.ends[-1] for x in self.readers if not x.awaits),
            *(x.passed for x in self.partners),
        ]
        return self.ends[-1] < min(followers, default=1) + self.lead - _TINY

    def cut(self, node: int) -> int:
        """As an actor does: its first batches, and its last, are shared among the idle copies."""
        size, waiting, copies = float(self._batch), self.waiting(), self.job.at_once
        share = waiting / max(copies - len(self.homes) + self.retired, 1)
        is_closed = self.part == 1 and all(x.passed > 1 - _TINY for x in self.feeds)
        if is_closed:
            self._last_share = share = self._last_share or share
        if is_closed or len(self.homes) + 1 < copies:
            size = min(size, self.job.stage.shared_out(math.ceil(share - _TINY)))
        for feed in () if self.job.joins_chunks else self.feeds:
            chunk_end = feed.ends[bisect_right(feed.ends, self.ends[-1] + _TINY)]
            waiting = min(waiting, (chunk_end - self.ends[-1]) * self.records)
        self.ends.append(
            self.ends[-1] + (waiting if waiting < STRETCH * size else size) / self.records
        )
        self.homes.append(node)
        return len(self.homes) - 1

    def seconds(self, batch: int, follows_itself: bool) -> float:
        demand, lanes, node = self.job.demand, self.job.stage.lanes, self.homes[batch]
        records = (self.ends[batch + 1] - self.ends[batch]) * self.records
        share = math.ceil(records / lanes - 1e-6) / math.ceil(self._batch / lanes)
        loading = demand.evicted * (not follows_itself) if node in self.warm else demand.cold
        self.warm.add(node)
        return demand.fixed + (demand.seconds - demand.fixed) * share + loading

    def holders(self, low: float, high: float) -> Iterator[tuple[int, float]]:
        """The nodes that made that stretch of its output, and how much of it each made."""
        for batch in range(bisect_right(self.ends, low + _TINY) - 1, len(self.homes)):
            if self.ends[batch] >= high - _TINY:
                break
            yield self.homes[batch], min(self.ends[batch + 1], high) - max(self.ends[batch], low)


class _Schedule:
    def __init__(
        self, jobs: Mapping[Runnable, Job], part: float, cores: int, wiring: Wiring | None
    ) -> None:
        self._free = {node for job in jobs.values() for node in job.stage.place.nodes}
        running = {
            unit: _Running(job, part, queue_capacity(len(self._free))) for unit, job in jobs.items()
        }
        for own in running.values():
            own.feeds = {running[unit]: size for unit, size in own.job.feeds.items()}
            own.awaits = [running[unit] for unit in own.job.awaits]
            own.partners = [running[unit] for unit in own.job.partners]
            for feed in own.feeds:
                feed.readers.append(own)
        self._order = {own: (len(own.nodes) == 1, k) for k, own in enumerate(running.values())}
        self._stirred = set(self._order)  # those that may have work
        self._last_on: dict[int, _Running] = {}
        self._spare_cores, self._wiring = cores, wiring
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._numbers, self._now = count(), 0.0
        self._free_at: dict[Hashable, float] = defaultdict(float)  # of nodes, and of links
        self._link_seconds: dict[Hashable, float] = defaultdict(float)

    @property
    def busiest_link(self) -> float:
        return max(self._link_seconds.values(), default=0)

    def makespan(self) -> float:
        """When all are blocked, the queues grow."""
        while unfinished := [own for own in self._order if own.waiting()]:
            self._stirred.update(unfinished)
            self._hand_out()
            while self._events:
                self._now, _, happen = heapq.heappop(self._events)
                happen()
            for own in self._order:
                own.lead *= 2
        return self._now

    def _at(self, time: float, happen: Callable[[], None]) -> None:
        heapq.heappush(self._events, (time, next(self._numbers), happen))

    def _hand_out(self) -> None:
        for own in sorted(self._stirred, key=self._order.__getitem__, reverse=True):
            if not (self._free and self._spare_cores):
                break
            if not own.queued and not own.can_cut():
                self._stirred.discard(own)
                continue
            for node in sorted(self._free.intersection(own.nodes)):
                if not self._spare_cores or not (own.queued or own.can_cut()):
                    break
                if (batch := self._batch_for(own, node)) is not None:
                    self._start(own, batch, node)

    def _batch_for(self, own: _Running, node: int) -> int | None:
        if not own.is_dealt:
            is_held = own.job.at_once < len(own.nodes) and own.retired < len(own.homes)
            return None if is_held else own.cut(node)
        while node not in own.queued and own.can_cut():
            owner = own.nodes[len(own.homes) % len(own.nodes)]
            own.queued.setdefault(owner, deque()).append(own.cut(owner))
        if node not in own.queued:
            return None
        return (own.queued.pop(node) if len(own.queued[node]) == 1 else own.queued[node]).popleft()

    def _start(self, own: _Running, batch: int, node: int) -> None:
        """One node is sent its records ahead. Each of several copies fetches its own."""
        self._free.remove(node)
        self._spare_cores -= 1
        start = max(self._now, self._free_at[node])
        for feed, size in own.feeds.items() if self._wiring and len(own.nodes) > 1 else ():
            for home, share in () if feed in own.awaits else feed.holders(*own.ends[batch:][:2]):
                start = max(start, self._move(home, node, size * share))
        self._free_at[node] = end = start + own.seconds(batch, self._last_on.get(node) is own)
        self._last_on[node] = own
        self._stirred.update(own.feeds)
        self._at(end, partial(self._release, node))
        self._at(end + own.job.demand.latency, partial(self._send, own, batch))

    def _release(self, node: int) -> None:
        self._free.add(node)
        self._spare_cores += 1
        self._hand_out()

    def _send(self, own: _Running, batch: int) -> None:
        node, share, last = own.homes[batch], own.ends[batch + 1] - own.ends[batch], own.nodes[-1]
        sizes = {last: own.job.output_bytes} if self._wiring else {}
        for reader in own.readers if self._wiring else ():
            for target in reader.nodes if len(reader.nodes) == 1 or own in reader.awaits else ():
                sizes[target] = max(sizes.get(target, 0), reader.feeds[own])
        arrivals = [self._move(node, target, size * share) for target, size in sizes.items()]
        self._at(max(arrivals, default=self._now), partial(self._merge, own, batch, share))

    def _merge(self, own: _Running, batch: int, share: float) -> None:
        end, last = self._now, own.nodes[-1]
        if self._wiring and len(own.nodes) > 1 and own.job.output_bytes:
            if seconds := self._wiring.merge(own.job.output_bytes * share):
                self._free_at[last] = end = max(end, self._free_at[last]) + seconds
        self._at(end, partial(self._retire, own, batch))

    def _retire(self, own: _Running, batch: int) -> None:
        own.delivered.add(batch)
        while own.retired in own.delivered:
            own.retired += 1
        self._stirred.update([own, *own.readers, *own.partners])
        self._hand_out()

    def _move(self, source: int, target: int, size: float) -> float:
        """When it arrives."""
        if source == target or not size or not self._wiring:
            return self._now
        demand, wait = self._wiring.move(source, target, size), 0.0
        longest = max(demand.shared.values(), default=0)
        for link, seconds in demand.shared.items():
            self._free_at[link] = max(self._free_at[link], self._now) + seconds
            self._link_seconds[link] += seconds
            wait = max(wait, self._free_at[link] - longest - self._now)
        return self._now + wait + demand.seconds
