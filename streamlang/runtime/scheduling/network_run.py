"""A run of a plan, as an executable sees it, and the kind that goes through a network of actors."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from ...ir.graph import Operator
from ..columns import Column, compact
from .loaded import Loaded, Timed
from .scheduler import Scheduler, Timing


class Whole(Protocol):
    """A call."""

    def drain(self) -> Sequence[Column | None]: ...

    def timing(self) -> Timing: ...

    def counts(self) -> list[dict[str, Any]]:
        """What recurrences have counted, for the report."""


class Streaming(Protocol):
    def feed(self, source: Operator, records: Column | None, is_last: bool) -> None:
        """The caller may write over `records` once it has drained them."""

    def drain(self) -> Sequence[Column | None]:
        """Works off what it has been fed. Gives the outputs, with fixed ones None till the end."""

    def next_source(self) -> Operator | None:
        """The stream to read on from: none, once every output is complete."""


class NetworkRun:
    def __init__(self, loaded: Loaded, scheduler: Scheduler, seconds_per_batch: float) -> None:
        self._loaded, self._scheduler, self._network = loaded, scheduler, scheduler.network
        self._seconds_per_batch, self._fed = seconds_per_batch, 0
        self.timing = scheduler.timing

    def feed(self, source: Operator, records: Column | None, is_last: bool) -> None:
        self.lend(source, records if is_last or records is None else compact(records), is_last)

    def lend(self, source: Operator, records: Column | None, is_last: bool) -> None:
        """As `feed`, for records that stay as they are."""
        actor = self._network.actor[source]
        if records is not None:
            actor.emit(records)
            actor.passed, self._fed = actor.passed + len(records), self._fed + len(records)
        if is_last or not actor.outputs:
            actor.finish()

    def drain(self) -> Sequence[Column | None]:
        loaded, network = self._loaded, self._network
        planned = sum(loaded.costs.produced[source.operator] for source in network.sources)
        later, share = network.downstream(network.kernels), self._fed / max(planned, 1)
        for actor in network.kernels:
            actor.expect(actor.stage.records * share if actor in later else 0)
        compiled, self._fed = loaded.compile_seconds if not loaded.phase else {}, 0
        self._scheduler.drain()
        if not loaded.phase:
            loaded.learn(self._timed(compiled), network.kept_by_filters())
        return network.take_outputs(is_last=not network.open_sources())

    def _timed(self, before: dict[Operator, float]) -> Iterator[Timed]:
        after = self._loaded.compile_seconds
        for dispatcher in self._scheduler.dispatchers:
            actor, op = dispatcher.actor, dispatcher.actor.operator
            spent = dispatcher.processor_seconds - (after[op] - before[op])
            spent = max(spent - dispatcher.count * self._seconds_per_batch, spent / 10, 1e-9)
            yield Timed(spent, *actor.traffic(), actor.record_bytes())

    def next_source(self) -> Operator | None:
        live, backlog = self._network.open_sources(), self._network.backlog
        if len(live) > 1:
            return min(live, key=lambda source: (backlog(source), source.passed)).operator
        return live[0].operator if live else None

    def counts(self) -> list[dict[str, Any]]:
        return [entry for actor in self._network.actors for entry in actor.counts()]
