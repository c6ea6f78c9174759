"""Gives keys their slots outside a region: 0, 1, 2, ... in the order in which they first appear."""

from functools import cache
from typing import Protocol

import numpy as np

from ...errors import NOWHERE
from ...ir.builder import Builder
from ...ir.compose import entry, make_task
from ...ir.layout import ArrayParts, allocate
from ...ir.statements import Operands
from ...ir.task import Task
from ...ir.types import I32, I64, Array, Type
from ...regions.control import Header, Shelf
from ...regions.key_table import KeyTable, hash_seed
from ...regions.shelves import MOST_PLACES_FOR_A_KEY, open_shelves, table_shelves
from ...regions.terms import Term, Words, word
from ..backend import NEVER_CANCELLED, Options, Runner, find_backend
from ..columns import Column, NDArray, Ragged, as_array, elements, weight_of

_SEED = int(Header.SIZE)
_FIRST_SHELF = _SEED + 1


class Slots(Protocol):
    count: int
    bytes: int

    def __call__(self, keys: Column) -> NDArray: ...


class PlainSlots:
    """The reference."""

    def __init__(self) -> None:
        self._known: dict[object, int] = {}
        self.count = self.bytes = 0

    def __call__(self, keys: Column) -> NDArray:
        known = self._known
        listed = (
            [x.tobytes() for x in keys] if isinstance(keys, Ragged) else np.asarray(keys).tolist()
        )
        slots = np.array([known.setdefault(key, len(known)) for key in listed], np.int32)
        self.count, self.bytes = len(known), 24 * len(known)
        return slots


class CompiledSlots:
    """The hash table of a region, run on the host. It is given room for all its keys to be new."""

    def __init__(self, type: Type) -> None:
        plans, self._runner = table_shelves(type), _runner(type)
        self._control = np.zeros(_FIRST_SHELF + len(plans) * Shelf.SIZE, np.int64)
        self._control[_SEED] = hash_seed()
        self._words = self._control[_FIRST_SHELF:].reshape(len(plans), Shelf.SIZE)
        self._words[:, Shelf.CAPACITY] = [plan.capacity for plan in plans]
        self._shelves = [[np.empty(x.capacity, y.dtype) for y in x.columns] for x in plans]
        self.count = self.bytes = 0

    def __call__(self, keys: Column) -> NDArray:
        most, text = self.count + len(keys), int(self._words[-1, Shelf.USED]) + weight_of(keys)
        wanted = MOST_PLACES_FOR_A_KEY * most, most, text
        for words, columns, places in zip(self._words, self._shelves, wanted, strict=False):
            if places > words[Shelf.CAPACITY]:
                words[Shelf.CAPACITY], used = 2 * places, words[Shelf.USED]
                for k, old in enumerate(columns):
                    columns[k] = np.empty(2 * places, old.dtype)
                    columns[k][:used] = old[:used]
        # The code takes only their addresses, and writes them whole, as a region does its shelves.
        # They are cut short as they may be longer than an array can be.
        held = [self._control, *(column for columns in self._shelves for column in columns)]
        slots = self._runner([as_array(keys)], [as_array(x[:1]) for x in held], NEVER_CANCELLED)
        rows = [sum(column.itemsize for column in columns) for columns in self._shelves]
        self.count, self.bytes = (
            int(self._words[1, Shelf.USED]),
            int(self._words[:, Shelf.USED] @ rows),
        )
        return np.asarray(elements(slots))


@cache
def _runner(type: Type) -> Runner:
    plans, keys = table_shelves(type), Array(type, 1)

    def fill(b: Builder, given: Operands, control: Operands, *columns: Operands) -> Operands:
        header, array = Words(control[0], word(b, 0)), ArrayParts.of(keys, given)
        shelves = open_shelves(plans, header.after(_FIRST_SHELF), (x[0] for x in columns))
        slots, count = allocate(b, I32, array.shape, zeroed=False), Term(b, array.shape[0]).wide
        table = KeyTable(type, shelves, header[_SEED])
        table.find_slots(lambda i: entry(b, array, i), count, slots.buffers[0])
        return slots.parts

    fixed = [Array(x, 1) for x in (I64, *(column for plan in plans for column in plan.columns))]
    made = make_task("group_by", NOWHERE, [keys], fixed, Array(I32, 1), fill)
    task = Task(made.function, made.records, made.fixed, serial=True)
    return find_backend("native").load(task, Options())
