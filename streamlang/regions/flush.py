"""The function that flushes a process: one instance after another, for as long as there is room.

It is `flush(control, visit, *buffers)`, with the buffers of the step's loop. To a fault, each
instance's flush is one more record.
"""

from collections.abc import Sequence
from itertools import islice

from ..ir.statements import Function, Hints, Operand, Operands, Value
from ..ir.types import I64, ValueType
from . import fifos
from .control import Fifo, Header, Instance
from .instances import KeyedInstances
from .layout import Wiring
from .running import MemberWriter, Running, Sink
from .terms import Term, Words, count, flag, some, word


def flushing(wiring: Wiring, types: Sequence[ValueType], precise: bool) -> Function:
    """Of the step's last member, which is the only one that can have a pace of its own."""
    b = _Flush(precise, on_lanes=False)
    b.position = wiring.step.members[-1].op.position

    def body(control: Operand, at: Operand, *buffers: Operand) -> None:
        visit = Words(control, Term(b, at))
        rest = islice(buffers, sum(len(edge.columns) for _, _, edge in wiring.ports), None)
        b.run([b.member(own, visit, rest, wiring.is_generic) for own in wiring.members][-1])

    block = b.block(list(map(Value, (fifos.CONTROL, I64, *types))), body)
    hints = Hints(inline=False)
    return Function("flush", block, hints=hints, position=b.position, params_overlap=False)


class _Flush(MemberWriter):
    def run(self, member: Running) -> None:
        instances, self.yielding = member.instances, member
        assert instances
        words, zero = instances.words, word(self, 0)

        def is_alive(slot: Term) -> Term:
            return member.is_alive_at(slot) if self.precise else flag(self, True)

        def flush(slot: Term, stop: Term) -> list[Term]:
            bursts = (member.yielded + x.fifo[Fifo.BURST] > x.room for x in member.sinks)
            (some(self, bursts) | ~is_alive(slot)).leaves_with(slot)
            self._flush(member, slot)
            return [stop]

        if not isinstance(instances, KeyedInstances):  # its stream may have been empty
            is_alive(zero).then(lambda: self.start(member, zero))
        (done,) = count(words[Instance.FLUSHED], instances.wanted, flush, instances.wanted)
        words[Instance.FLUSHED], is_whole = done, done.equals(instances.wanted)
        words[Instance.IS_FLUSHED] = is_whole | ~is_alive(done)
        for sink in member.sinks:
            sink.fifo[Fifo.END] = sink.fifo[Fifo.END] + member.yielded
            sink.fifo[Fifo.IS_CLOSED] = is_whole & is_alive(done - 1)

    def _flush(self, member: Running, slot: Term) -> None:
        instances, before = member.instances, member.yielded
        assert instances
        if self.precise:
            member.is_at(slot)
        flush = instances.process.flush
        result = self.splice(flush.body, *instances.load(slot), *member.fixed)
        if flush.yields is None:
            keys = instances.table.key(slot) if isinstance(instances, KeyedInstances) else ()
            self.give([*keys, *result])
        for sink in member.sinks if flush.yields else ():
            is_short = member.yielded > sink.room
            is_short.then(lambda x=sink: self._ask_for_room(x, member.yielded - before))  # type: ignore[misc]

    def _ask_for_room(self, sink: Sink, burst: Term) -> None:
        sink.fifo.header[Header.BURST] = burst
        fifos.require_room(sink.fifo, flag(self, False))

    def has_room_ahead(self, member: Running) -> bool:
        return False

    def put(self, member: Running, sink: Sink, place: Operand, parts: Operands) -> None:
        """It counts on past the end, as the whole call is made again for each guess at the room."""
        fits = Term(self, place).wide < sink.room
        fits.then(lambda: self.store_value(member.op.type, sink.buffers, place, parts))
