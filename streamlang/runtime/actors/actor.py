"""An operator of a plan while it runs."""

from typing import Any

from ...errors import Error
from ...ir.graph import Operator
from ..columns import Column
from .channel import Channel


class RecordError(Exception):
    """An error at one record of an actor's input. `output` is from the records before it."""

    def __init__(self, record: int, error: Error, output: Column | None = None) -> None:
        self.record, self.error, self.output = record, error, output


class Actor:
    """All but a kernel's own work is done under the scheduler's lock."""

    can_fault = False

    def __init__(self, op: Operator) -> None:
        self.operator = op
        self.inputs: list[Channel] = []
        self.outputs: list[Channel] = []
        self.fixed: list[Actor] = []
        self.readers: list[Actor] = []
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
