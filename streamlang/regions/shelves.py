"""Where a process keeps what has no fixed size: its blocks and, if it is keyed, all for each key.

A *shelf* is some columns that fill together. Calls update them in place, and one that finds a
shelf too small stops, to be made again with a larger.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ..ir import graph
from ..ir.process import Process
from ..ir.statements import Operand
from ..ir.types import I32, I64, U8, U64, Scalar, Struct, Type
from . import fifos
from .control import Shelf
from .terms import Term, Words

MAX_KEYS = 1 << 28
FIRST_KEYS = 1 << 8
PLACES_FOR_A_KEY, MOST_PLACES_FOR_A_KEY = 4, 16  # in the index of a hash table
_FIRST_ELEMENTS = 1 << 6
_MOST_GUESSED = 1 << 16


class ShelfPlan(NamedTuple):
    columns: tuple[Scalar, ...]
    capacity: int  # at first


def key_type(op: graph.Stepping) -> Type:
    pair = op.inputs[0].type
    assert op.is_keyed and isinstance(pair, Struct)
    return pair.fields[1]


def shelves_of(op: graph.Stepping) -> list[ShelfPlan]:
    """One for each block. If it is keyed, then one for the registers, and those of the table."""
    process, sizes = op.process, (x.length or _FIRST_ELEMENTS for x in op.process.blocks)
    if op.is_keyed:
        sizes = (min(FIRST_KEYS * size, _MOST_GUESSED) for size in sizes)
    heaps = [ShelfPlan((x.scalar,), size) for x, size in zip(process.blocks, sizes, strict=True)]
    if not op.is_keyed:
        return heaps
    return [*heaps, ShelfPlan(_key_columns(process), FIRST_KEYS), *table_shelves(key_type(op))]


def keys_shelf(op: graph.Stepping) -> int:
    """Which of those has a row for each key: it follows the registers' and the index."""
    return len(op.process.blocks) + 2


def _key_columns(process: Process) -> tuple[Scalar, ...]:
    """A block that may be replaced has a start, a length and a room for each key."""
    replaced = sum(block.is_replaced is not None for block in process.blocks)
    return *process.registers, *(I64, I32, I32) * replaced


def table_shelves(key: Type) -> list[ShelfPlan]:
    """The index, and the keys. A string's are a hash and its place on a shelf of text."""
    index = ShelfPlan((I32,), PLACES_FOR_A_KEY * FIRST_KEYS)
    if isinstance(key, Scalar):
        return [index, ShelfPlan((key,), FIRST_KEYS)]
    return [index, ShelfPlan((U64, I64, I32), FIRST_KEYS), ShelfPlan((U8,), 16 * FIRST_KEYS)]


class OpenShelf(NamedTuple):
    """A shelf, as code sees it."""

    words: Words
    columns: Sequence[Operand]

    @property
    def used(self) -> Term:
        return self.words[Shelf.USED]

    def fill_to(self, used: Term) -> None:
        self.words[Shelf.USED] = used
        self.require_room()

    def require_room(self) -> None:
        fifos.require_room(self.words, self.used <= self.words[Shelf.CAPACITY])

    def take(self, count: Term | int) -> Term:
        """The first of so many new places."""
        self.fill_to((first := self.used) + count)
        return first


def open_shelves(
    plans: Sequence[ShelfPlan], first: Words, buffers: Iterator[Operand]
) -> list[OpenShelf]:
    """Their records lie side by side, from the `first` on."""
    return [
        OpenShelf(first.after(k * Shelf.SIZE), list(islice(buffers, len(plan.columns))))
        for k, plan in enumerate(plans)
    ]
