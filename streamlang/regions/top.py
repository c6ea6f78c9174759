"""The code of `top`: a binary heap whose root is the worst of the records that are kept."""

from collections.abc import Sequence

from ..ir import graph
from ..ir.builder import Builder
from ..ir.layout import ArrayParts
from ..ir.ops import Op
from ..ir.statements import Const, Operand, Operands
from ..ir.types import F64, I64, U64, Array, scalar_of
from .layout import state_type
from .terms import Term, count, repeat, word

_SIGN = 1 << 63


def offer(op: graph.Top, state: Operands, args: Operands, number: Term) -> None:
    """`args` are a record's parts and then its key. Of equal keys, the later is the worse."""
    b, heap, key = number.b, _Heap(op, state), Term(number.b, args[-1])
    root = heap.at(word(b, 0), 3)

    def compare() -> None:
        entry = [_rank(b, key.operand).operand, b.convert((~number).operand, U64), key.operand]
        _is_worse(b, root, entry).then(lambda: heap.sift([*entry, *args[:-1]], word(b, op.count)))

    is_full = Term(b, root[1]).differs(0)
    (~(is_full & (key <= Term(b, root[2])))).then(compare)


def drain(op: graph.Top, state: Operands, filled: Term, targets: Sequence[Operands]) -> None:
    """Empties the heap into each of the `targets`' columns, best first."""
    b, heap = filled.b, _Heap(op, state)

    def pop(popped: Term) -> None:
        last = -popped + (op.count - 1)

        def write() -> None:
            record = heap.at(word(b, 0))[3:]
            for columns in targets:
                for column, part in zip(columns, record, strict=True):
                    b.store(column, last.operand, part)

        (last < filled).then(write)
        heap.sift(heap.at(last), last)

    count(word(b, 0), word(b, op.count), pop)


def _rank(b: Builder, key: Operand) -> Term:
    """A u64 in the order of the keys, where NaN is the least and the two zeros are equal."""
    type = scalar_of(key.type)
    if not type.is_float:
        wide = Term(b, b.convert(b.convert(key, I64) if type.is_signed else key, U64))
        return wide ^ _SIGN if type.is_signed else wide
    number = Term(b, b.convert(key, F64))
    bits = Term(b, b.compute(Op.BITCAST, [number.operand], U64))
    ordered = (number < 0).choose(~bits, bits | _SIGN)
    return number.equals(number).choose(ordered, Term(b, Const(U64, 0)))


def _is_worse(b: Builder, entry: Operands, other: Operands) -> Term:
    rank, age, other_rank, other_age = (Term(b, x) for x in (*entry[:2], *other[:2]))
    return (rank < other_rank) | (rank.equals(other_rank) & (age < other_age))


class _Heap:
    def __init__(self, op: graph.Top, state: Operands) -> None:
        type = state_type(op)
        assert isinstance(type, Array)
        self.columns = ArrayParts.of(type, state).buffers

    def at(self, place: Term, parts: int | None = None) -> list[Operand]:
        return [place.b.load(column, place.operand) for column in self.columns[:parts]]

    def _put(self, place: Term, entry: Operands) -> None:
        for column, part in zip(self.columns, entry, strict=True):
            place.b.store(column, place.operand, part)

    def sift(self, entry: Operands, size: Term) -> None:
        """Puts `entry` in place of the root, in a heap of `size`."""
        b = size.b

        def descend(hole: Term) -> list[Term]:
            left = hole * 2 + 1
            (left >= size).leaves_with(hole)
            right = (left + 1).at_most(size - 1)
            child = _is_worse(b, self.at(right, 2), self.at(left, 2)).choose(right, left)
            (~_is_worse(b, self.at(child, 2), entry)).leaves_with(hole)
            self._put(hole, self.at(child))
            return [child]

        self._put(repeat(b, descend, word(b, 0))[0], entry)
