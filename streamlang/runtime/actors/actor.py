"""An operator of a plan while it runs."""

from collections.abc import Mapping
from typing import Any

from ...errors import Error
from ...ir.graph import Operator
from ...plan.rates import starved_loop
from ..columns import Column
from .channel import Channel


class RecordError(Exception):
    """An error at one record of an actor's input, or of that of `op` in a region.

    `output` is from the records before it.
    """

    def __init__(
        self, record: int, error: Error, output: Column | None = None, op: Operator | None = None
    ) -> None:
        self.record, self.error, self.output, self.op = record, error, output, op


class Actor:
    """All but a kernel's own work is done under the scheduler's lock."""

    can_fault = False

    def __init__(self, op: Operator) -> None:
        self.operator = op
        self.results: tuple[Operator, ...] = (op,)  # those whose records or values it gives
        self.inputs: list[Channel] = []
        self.outputs: list[Channel] = []
        self.fixed: list[Actor] = []
        self.readers: list[Actor] = []
        self.writers: list[Actor] = []
        # The inputs that come round the feedback loop that this actor is in.
        self.looped: set[Channel] = set()
        self.value: Column | None = None  # what it gives, if that is a fixed value
        self.passed = 0  # records that it has finished with
        self.finished = self.failed = False

    def fixed_values(self) -> list[Column]:
        return [source.value for source in self.fixed if source.value is not None]

    def can_run(self) -> bool:
        waits = any(source.value is None for source in self.fixed)
        return not (self.finished or self.failed or waits)

    def wants(self, channel: Channel) -> bool:
        """Whether more records on `channel` would help, rather than only pile up."""
        return self.can_run()

    def backlog(self, channel: Channel) -> int:
        """The records from `channel` that are waiting for some other stream."""
        return 0 if self.wants(channel) else channel.records

    def could_precede(self, first: tuple[float, int], ranks: Mapping[Operator, int]) -> bool:
        """Whether it could still have a fault ahead of the `first`: a record, and a rank."""
        is_open = self.can_fault and not (self.finished or self.failed)
        return is_open and (self.passed, ranks[self.operator]) < first

    def starved(self) -> Error | None:
        """Once all input has ended: the error, if it waits for records to come round a loop."""
        empty = (x for x in self.inputs if x in self.looped and self.wants(x))
        return next((starved_loop(channel.name) for channel in empty), None)

    def emit(self, chunk: Column) -> None:
        for channel in self.outputs:
            channel.put(chunk)

    def has_room(self, promised: int = 0) -> bool:
        return not any(channel.is_full(promised) for channel in self.outputs)

    def step(self) -> bool:
        """Does a little routing, or finishes. Says whether anything changed."""
        return False

    def counts(self) -> list[dict[str, Any]]:
        """What a recurrence has counted, for the report."""
        return []

    def finish(self, value: Column | None = None) -> bool:
        self.finished, self.value = True, value
        for channel in self.outputs:
            channel.closed = True
        for channel in self.inputs:
            channel.abandon()
        return True
