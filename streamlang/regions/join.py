"""The function that fires a join. Its inputs are in a table, so one serves any number of them.

It interleaves whole rounds while it can, and otherwise goes turn by turn. Outside a feedback loop,
an input that has ended is passed over. Inside one, it ends the join.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from ..ir import statements as ir
from ..ir.builder import Builder
from ..ir.statements import Function, Hints, Operand, Operands, Value
from ..ir.types import I32, I64, ValueType
from . import fifos
from .control import NEVER, Fifo, Reader, Turn, Visit
from .layout import Wiring
from .terms import Term, Words, copy, count, every, rearrange, repeat, word

_LONG_TURN = 8  # from so many records on, a turn is copied over the lanes


def joining(wiring: Wiring, types: Sequence[ValueType]) -> Function:
    """It takes the arguments of any other firing."""

    def body(header: Words, at: Operand, *buffers: Operand) -> Term:
        return Join(wiring, header.after(Term(header.b, at)), buffers).fire()

    return fifos.bookkeeping("join", (I64, *types), body)


class _Input:
    def __init__(self, reader: Words) -> None:
        self.reader, self.fifo = reader, reader.follow(Reader.FIFO)
        self.weight, self.position = reader[Reader.OFFSET], reader.follow(Reader.POSITION)[0]
        self.waiting = self.fifo[Fifo.END] - self.position
        self.has_ended = self.fifo.holds(Fifo.IS_CLOSED) & (self.waiting <= 0)

    def take(self, records: Term) -> None:
        self.reader.follow(Reader.POSITION)[0] = self.position + records


class Join:
    def __init__(self, wiring: Wiring, visit: Words, buffers: Operands) -> None:
        self.b, self.visit, self.turn = visit.b, visit, visit.after(Visit.SIZE)
        self.sink, self.is_inside = self.turn.follow(Turn.SINK), wiring.sinks[0][1].is_inside
        self.targets, self.pools = buffers[: len(buffers) // 2], buffers[len(buffers) // 2 :]
        self.is_looped, self.weights = bool(wiring.step.loop), wiring.short_round
        self.shuffles = wiring.step.shuffles

    def _input(self, number: Term) -> _Input:
        return _Input(self.turn.after(number * Reader.SIZE + Turn.SIZE))

    def _each(self, body: Callable[..., Iterable[Term] | None], *inits: Term) -> list[Term]:
        first, stop = word(self.b, 0), self.turn[Turn.INPUTS]
        return count(first, stop, lambda k, *carried: body(self._input(k), *carried), *inits)

    def next_places(self) -> list[Operand]:
        return fifos.columns_at(self.sink, self.targets, self.is_inside, self.sink[Fifo.END])

    def _waiting(self, source: _Input) -> list[Operand]:
        return fifos.columns_at(source.fifo, self.pools, True, source.position)

    def _columns(self, source: _Input) -> list[tuple[Operand, Operand]]:
        return list(zip(self.next_places(), self._waiting(source), strict=True))

    def _inputs(self) -> list[_Input]:
        return [self._input(word(self.b, k)) for k in range(len(self.weights))]

    def open_rounds(self) -> Term:
        """How many rounds its producers may write for it. It must have none of theirs waiting."""
        is_fresh = (self.turn[Turn.CURRENT] | self.turn[Turn.TAKEN]).equals(0)
        is_clear = is_fresh & every(self.b, (x.waiting.equals(0) for x in self._inputs()))
        room = fifos.room(self.sink, self.targets, self.is_inside)
        return is_clear.choose(room // len(self.weights), 0)

    def skip_rounds(self, rounds: Term) -> None:
        """Counts what its producers have written for it as having passed through their FIFOs."""
        for source in self._inputs():
            source.take(rounds)
            source.fifo[Fifo.BASE] = source.fifo[Fifo.END]
        self.sink[Fifo.END] = self.sink[Fifo.END] + rounds * len(self.weights)

    def fire(self) -> Term:
        b, turn, sink = self.b, self.turn, self.sink
        fifos.room(sink, self.targets, self.is_inside)
        before = sink[Fifo.END]

        def take_turn(passed_over: Term) -> list[Term]:
            """`passed_over` counts the inputs in a row that have ended."""
            is_fresh = (turn[Turn.CURRENT] | turn[Turn.TAKEN]).equals(0)
            if not self.is_looped:
                is_fresh.then(self._whole_rounds)
            source = self._input(turn[Turn.CURRENT])
            passed_over = source.has_ended.choose(passed_over + 1, 0)
            is_over = passed_over >= (word(b, 1) if self.is_looped else turn[Turn.INPUTS])
            is_over.leaves_with(word(b, NEVER))
            left = source.weight - turn[Turn.TAKEN]
            records = left.at_most(source.waiting).at_most(fifos.free_places(sink))
            ((records <= 0) & ~source.has_ended).leaves_with(source.waiting)
            for target, origin in self._columns(source):
                _copy_few(target, origin, records)
            source.take(records)
            sink[Fifo.END] = sink[Fifo.END] + records
            is_done, following = source.has_ended | records.equals(left), turn[Turn.CURRENT] + 1
            following = following.differs(turn[Turn.INPUTS]).choose(following, 0)
            turn[Turn.CURRENT] = is_done.choose(following, turn[Turn.CURRENT])
            turn[Turn.TAKEN] = (~is_done).choose(turn[Turn.TAKEN] + records, 0)
            return [passed_over]

        def finish() -> None:
            self._each(lambda source: fifos.let_go(source.reader))
            sink[Fifo.IS_CLOSED] = 1
            fifos.finish(self.visit)

        (waiting,) = repeat(b, take_turn, word(b, 0))
        waiting.equals(NEVER).then(finish, lambda: fifos.note_blocked(self.visit, waiting > 0))
        return waiting.equals(NEVER) | sink[Fifo.END].differs(before)

    def _whole_rounds(self) -> None:
        b, sink = self.b, self.sink

        def measure(source: _Input, period: Term, rounds: Term) -> list[Term]:
            own = source.has_ended.choose(rounds, source.waiting // source.weight)
            return [period + (~source.has_ended).choose(source.weight, 0), rounds.at_most(own)]

        period, rounds = self._each(measure, word(b, 0), word(b, NEVER))
        rounds = rounds.at_most(fifos.free_places(sink) // period)

        def deal(source: _Input, offset: Term) -> list[Term]:
            weight = (~source.has_ended).choose(source.weight, 0)
            for target, origin in self._columns(source):
                _interleave(
                    b.view(target, offset.operand), origin, rounds, weight, period, self.shuffles
                )
            source.take(rounds * weight)
            return [offset + weight]

        def shuffle() -> None:
            inputs = self._inputs()
            for columns in zip(self.next_places(), *map(self._waiting, inputs), strict=True):
                callee = shuffling(self.weights, columns[0].type, self.shuffles)
                b.add(ir.Call, [rounds.narrow, *columns], callee=callee)
            for source in inputs:
                source.take(rounds * source.weight)

        def interleave() -> None:
            self._each(deal, word(b, 0))

        if self.weights:
            (rounds > 0).then(lambda: period.equals(sum(self.weights)).then(shuffle, interleave))
        else:
            (rounds > 0).then(interleave)
        sink[Fifo.END] = sink[Fifo.END] + rounds * period


@cache
def shuffling(weights: tuple[int, ...], type: ValueType, shuffles: bool) -> Function:
    """Interleaves whole rounds of one column. It is a call so that its buffers do not overlap."""

    def body(rounds: Operand, target: Operand, *sources: Operand) -> None:
        def move(turn: Term) -> None:
            places = (
                (x, turn * w + k) for x, w in zip(sources, weights, strict=True) for k in range(w)
            )
            for number, (source, place) in enumerate(places):
                b.store(
                    target, (turn * sum(weights) + number).operand, b.load(source, place.operand)
                )

        rearrange(Term(b, rounds).wide, move, shuffles)

    b = Builder()
    block = b.block(list(map(Value, (I32, *[type] * (1 + len(weights))))), body)
    return Function("shuffle", block, hints=Hints(inline=False), params_overlap=False)


def _copy_few(target: Operand, source: Operand, records: Term) -> None:
    b = records.b

    def move(k: Term) -> None:
        b.store(target, k.operand, b.load(source, k.operand))

    in_turn = lambda: count(word(b, 0), records, move)  # noqa: E731
    (records >= _LONG_TURN).then(lambda: copy(target, source, records), in_turn)


def _interleave(
    target: Operand, source: Operand, rounds: Term, weight: Term, period: Term, shuffles: bool
) -> None:
    b, zero = rounds.b, word(rounds.b, 0)

    def whole_turn(turn: Term) -> None:
        places = b.view(target, (turn * period).operand), b.view(source, (turn * weight).operand)
        if shuffles:  # the host copies a block quicker than lanes store a partial group
            b.add(ir.CopyOut, [*places, weight.narrow])
        else:
            copy(*places, weight)

    def one_of_each_turn(k: Term) -> None:
        def move(turn: Term) -> None:
            value = b.load(source, (turn * weight + k).operand)
            b.store(target, (turn * period + k).operand, value)

        if shuffles:
            count(zero, rounds, move)
        else:
            rearrange(rounds, move, shuffles)

    (weight >= _LONG_TURN).then(
        lambda: count(zero, rounds, whole_turn), lambda: count(zero, weight, one_of_each_turn)
    )
