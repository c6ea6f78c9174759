"""The code that keeps a process's state between firings: of its one instance, or of each key's."""

from collections.abc import Iterator, Sequence

from ..ir import graph
from ..ir import statements as ir
from ..ir.builder import Builder, i32
from ..ir.ops import Op
from ..ir.statements import FALSE, Operand, Operands
from ..ir.types import F32, F64, I64, U32, Scalar, scalar_of
from ..ir.walk import Rewriter
from .control import Instance, Shelf
from .key_table import KeyTable
from .shelves import OpenShelf, key_type, open_shelves, shelves_of
from .terms import Term, Words, copy, count, word

Array = tuple[Operand, Operand]  # a buffer and a length


def instance_words(op: graph.Stepping) -> int:
    """Those of its `Instance`, and the registers of one with no keys. Its shelves follow."""
    return Instance.SIZE + (0 if op.is_keyed else len(op.process.registers))


class Instances:
    """With no keys, the registers are words, and each block has a shelf to itself."""

    def __init__(self, op: graph.Stepping, words: Words, buffers: Iterator[Operand]) -> None:
        self.b, self.op, self.process, self.words = words.b, op, op.process, words
        self.shelves = open_shelves(shelves_of(op), words.after(instance_words(op)), buffers)
        self.heaps = self.shelves[: len(self.process.blocks)]

    @staticmethod
    def of(op: graph.Stepping, words: Words, buffers: Iterator[Operand]) -> "Instances":
        return (KeyedInstances if op.is_keyed else Instances)(op, words, buffers)

    @property
    def wanted(self) -> Term:
        """How many there should be."""
        return word(self.b, 1)

    def start(self, fixed: Operands) -> None:
        """Those that are new. The set-up sees no key, so one run of it serves them all."""

        def run() -> None:
            plain = Rewriter()
            plain.statements = self.b.statements
            self._add(*self.process.apart(plain.splice(self.process.start.body, *fixed)), first)
            self.words[Instance.STARTED] = self.wanted

        first = self.words[Instance.STARTED]
        (first < self.wanted).then(run)

    def _add(self, registers: Operands, blocks: Sequence[Array], first: Term) -> None:
        for heap, (_, length) in zip(self.heaps, blocks, strict=True):
            heap.words[Shelf.USED] = Term(self.b, length)  # so that one stop asks for all
        for heap, block in zip(self.heaps, blocks, strict=True):
            self._replace(heap, block)
        self._save_registers(first, registers, [None] * len(registers))

    def load(self, slot: Term) -> list[Operand]:
        state = self._registers(slot)
        for k, block in enumerate(self.process.blocks):
            buffer, length = self._block(k, slot)
            self.b.add(ir.AssumeLength, [length := i32(block.length) if block.length else length])
            state += [buffer, length]
            if block.is_replaced is not None:
                state[block.is_replaced] = FALSE
        return state

    def save(self, slot: Term, state: Operands, loaded: Operands) -> None:
        registers, blocks = self.process.apart(state)
        self._save_registers(slot, registers, loaded)
        for k, block in enumerate(self.process.blocks):
            if block.is_replaced is not None:
                is_new = Term(self.b, registers[block.is_replaced])
                is_new.then(lambda k=k: self._save_block(k, slot, blocks[k]))  # type: ignore[misc]

    def _registers(self, slot: Term) -> list[Operand]:
        words = enumerate(self.process.registers, Instance.SIZE)
        return [_from_word(self.b, self.words[k].operand, type) for k, type in words]

    def _save_registers(self, slot: Term, new: Operands, old: Sequence[Operand | None]) -> None:
        for k, (value, before) in enumerate(zip(new, old, strict=False), Instance.SIZE):
            if value is not before:
                self.words[k] = Term(self.b, _as_word(self.b, value))

    def _block(self, number: int, slot: Term) -> Array:
        return self.heaps[number].columns[0], self.heaps[number].used.narrow

    def _save_block(self, number: int, slot: Term, block: Array) -> None:
        self._replace(self.heaps[number], block)

    def _replace(self, heap: OpenShelf, block: Array) -> None:
        heap.fill_to(length := Term(self.b, block[1]))
        copy(heap.columns[0], block[0], length)


class KeyedInstances(Instances):
    """Each register is a column. Blocks lie end to end, but one that outgrows its room moves on."""

    def __init__(self, op: graph.Stepping, words: Words, buffers: Iterator[Operand]) -> None:
        super().__init__(op, words, buffers)
        self.states, *table = self.shelves[len(self.heaps) :]
        self.table = KeyTable(key_type(op), table, words[Instance.SEED])
        rest = iter(self.states.columns[len(self.process.registers) :])
        self._places = {
            k: (next(rest), next(rest), next(rest))
            for k, block in enumerate(self.process.blocks)
            if block.is_replaced is not None
        }

    @property
    def wanted(self) -> Term:
        return self.table.keys.used

    def _add(self, registers: Operands, blocks: Sequence[Array], first: Term) -> None:
        b, stop = self.b, self.wanted
        lengths, starts = [Term(b, length).wide for _, length in blocks], []
        self.states.words[Shelf.USED] = stop
        for heap, length in zip(self.heaps, lengths, strict=True):
            starts.append(heap.used)
            heap.words[Shelf.USED] = starts[-1] + (stop - first) * length
            heap.words[Shelf.EACH] = length
        for shelf in (self.states, *self.heaps):
            shelf.require_room()

        def add(slot: Term) -> None:
            self._save_registers(slot, registers, [None] * len(registers))
            for k, (heap, (buffer, length)) in enumerate(zip(self.heaps, blocks, strict=True)):
                start = starts[k] + (slot - first) * lengths[k]
                copy(b.view(heap.columns[0], start.operand), buffer, lengths[k])
                place = start.operand, length, length
                for column, part in zip(self._places.get(k, ()), place, strict=False):
                    b.store(column, slot.operand, part)

        count(first, stop, add)

    def _registers(self, slot: Term) -> list[Operand]:
        columns = self.states.columns[: len(self.process.registers)]
        return [self.b.load(column, slot.operand) for column in columns]

    def _save_registers(self, slot: Term, new: Operands, old: Sequence[Operand | None]) -> None:
        for column, value, before in zip(self.states.columns, new, old, strict=False):
            if value is not before:
                self.b.store(column, slot.operand, value)

    def _block(self, number: int, slot: Term) -> Array:
        b, heap, known = self.b, self.heaps[number], self.process.blocks[number].length
        if number in self._places:
            start, length, _ = (b.load(x, slot.operand) for x in self._places[number])
            return b.view(heap.columns[0], start), length
        each = word(b, known) if known else heap.words[Shelf.EACH]
        return b.view(heap.columns[0], (slot.wide * each).operand), each.narrow

    def _save_block(self, number: int, slot: Term, block: Array) -> None:
        """Its room at least doubles, so what it has left behind is never more than it has."""
        b, heap, (starts, lengths, rooms) = self.b, self.heaps[number], self._places[number]
        at, length = slot.operand, Term(b, block[1])
        room = Term(b, b.load(rooms, at))

        def move_on() -> None:
            more = (room * 2).at_least(length)
            b.store(starts, at, heap.take(more.wide).operand)
            b.store(rooms, at, more.operand)

        (room < length).then(move_on)
        b.store(lengths, at, length.operand)
        copy(b.view(heap.columns[0], b.load(starts, at)), block[0], length)


_BITS = {F32: U32, F64: I64}


def _as_word(b: Builder, value: Operand) -> Operand:
    bits = _BITS.get(scalar_of(value.type))
    return b.convert(b.compute(Op.BITCAST, [value], bits) if bits else value, I64)


def _from_word(b: Builder, value: Operand, type: Scalar) -> Operand:
    narrowed = b.convert(value, _BITS.get(type, type))
    return b.compute(Op.BITCAST, [narrowed], type) if type.is_float else narrowed
