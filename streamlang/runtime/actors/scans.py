"""The actors that hand a state from batch to batch: scans and reductions."""

from functools import cached_property
from threading import Event

from ...errors import KernelError
from ...ir.graph import Scan
from ...ir.messages import printing_once
from ...ir.statements import Check
from ...ir.walk import reaches
from ..backend import Call, Cancelled
from ..columns import Column, as_array, compact, concatenate
from ..pool import WAKE_SECONDS
from .actor import RecordError
from .stages import Batch, KernelActor


class State:
    """The state after one batch, for the next to wait on. None if that batch failed."""

    def __init__(self, value: Column | None = None) -> None:
        self.value, self.known = value, Event()
        if value is not None:
            self.known.set()

    def set(self, value: Column | None) -> None:
        if not self.known.is_set():
            self.value = value
            self.known.set()

    def get(self) -> Column:
        while not self.known.wait(WAKE_SECONDS):
            pass
        if self.value is None:
            raise Cancelled
        return self.value


class ScanActor(KernelActor):
    """Runs a scan or a reduction, handing the state from batch to batch.

    Copies on several nodes form a parallel prefix. Each first finds its batch's total, with no
    state; passes the state on at once by combining that; and only then scans its own batch.
    """

    can_queue = False  # a batch waits only for one that has started, so waits cannot form a cycle
    _state: State | None = None

    @cached_property
    def _can_fault(self) -> bool:
        return isinstance(self.operator, Scan) and reaches(self.operator.step, Check)

    def result(self) -> Column | None:
        if self.operator.is_stream:
            return None
        return self._state.get() if self._state else self._first_state()

    def cut(self) -> Batch:
        records, start = self.inputs[0].take(self._batch_records()), self.taken
        before, after = self._state or State(self._first_state()), State()
        self._state, self.taken = after, start + len(records)
        return self._batch_for(records, before, after, start)

    def _batch_records(self) -> int:
        return self._count(self._batch_size(self.inputs[0].records))[0]

    def _batch_for(self, records: Column, before: State, after: State, start: int) -> Batch:
        def work(call: Call) -> Column | None:
            try:
                if len(self.stage.place.nodes) > 1:
                    if self._pass_on(call, records, before, after) and not self.operator.is_stream:
                        return None
                output, state = self._advance(call, records, before.get(), start)
                after.set(state)
                return output
            finally:
                after.set(None)

        return Batch(len(records), work)

    def _pass_on(self, call: Call, records: Column, before: State, after: State) -> bool:
        rest, totalling = self.fixed_values()[1:], self.runners[-1]
        try:
            total = call(totalling, [as_array(records[1:])], [records[:1], *rest])
            after.set(call(totalling, [as_array(total)], [before.get(), *rest]))
            if self._can_fault:  # the first record was only ever a state, which nothing checks
                call(totalling, [as_array(records[:1])], [before.get(), *rest])
        except KernelError:  # only the plain order says whether a fault is real, and where
            return False
        return True

    @printing_once()
    def _advance(
        self, call: Call, records: Column, state: Column, start: int
    ) -> tuple[Column | None, Column]:
        """The output and the new state. Halving a batch that faults finds the record."""
        try:
            output = call(self.runners[0], [as_array(records)], self._fixed_with(state))
        except KernelError as error:
            if len(records) == 1:
                raise RecordError(start, error._moved(start)) from None
        else:
            return output if self.operator.is_stream else None, compact(output[-1:])
        half = len(records) // 2
        first, state = self._advance(call, records[:half], state, start)
        try:
            self._advance(call, records[half:], state, start + half)
        except RecordError as fault:
            pieces = [piece for piece in (first, fault.output) if piece is not None]
            raise RecordError(
                fault.record, fault.error, concatenate(pieces) if pieces else None
            ) from None
        raise AssertionError("a fault did not happen again")

    def _first_state(self) -> Column:
        return self.fixed_values()[0]

    def _fixed_with(self, state: Column) -> list[Column]:
        return [state, *self.fixed_values()[1:]]
