"""The hash table of `group_by`. It gives each key a *slot*: 0, 1, 2, ... as keys first appear.

The index has a slot in each place, by linear probing. An empty place holds 0, which needs no test
of its own: whoever has the first key finds it there. The hash is seeded afresh for each plan, so
that no keys can be chosen to collide. Slots, and so all results, do not depend on it.
"""

import os
from collections.abc import Callable, Sequence

from ..ir.builder import Builder, i32
from ..ir.ops import Op
from ..ir.statements import Const, Operand, Operands
from ..ir.types import U64, Scalar, Type
from .shelves import FIRST_KEYS, PLACES_FOR_A_KEY, OpenShelf
from .terms import Term, count, flag, repeat, word

_STIR = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio
_SMALL_INDEX = 1 << 19  # places, below which it grows fourfold
_BYTES_AT_ONCE = 4  # a difference in the top bits of a word would pass any multiplier unchanged


def hash_seed() -> int:
    return int.from_bytes(os.urandom(8), signed=True)


class KeyTable:
    def __init__(self, type: Type, shelves: Sequence[OpenShelf], seed: Term) -> None:
        self.b: Builder = seed.b
        self.is_number, (self.index, self.keys, *self.texts) = isinstance(type, Scalar), shelves
        self.seed = self._unsigned(seed.operand) | 1

    def _unsigned(self, number: Operand) -> Term:
        return Term(self.b, self.b.convert(number, U64))

    def _at(self, column: Operand, place: Term) -> Term:
        return Term(self.b, self.b.load(column, place.operand))

    def key(self, slot: Term) -> Operands:
        if self.is_number:
            return [self._at(self.keys.columns[0], slot).operand]
        _, start, length = (self._at(column, slot).operand for column in self.keys.columns)
        return [self.b.view(self.texts[0].columns[0], start), length]

    def find_slots(
        self, key_at: Callable[[Operand], Operands], total: Term, slots: Operand
    ) -> None:
        """Of `total` keys, which are added if they are new.

        A first pass looks in one place for each, with no branch, so that cache misses overlap.
        """
        b, zero = self.b, word(self.b, 0)
        self.index.used.equals(0).then(
            lambda: self._rebuild(word(b, PLACES_FOR_A_KEY * FIRST_KEYS))
        )
        shift, has_keys = self._shift(), self.keys.used > 0

        def guess(i: Operand) -> None:
            (key,) = key_at(i)
            slot = self._at(self.index.columns[0], self._place(self._hash([key]), shift))
            is_it = self._at(self.keys.columns[0], slot).equals(Term(b, key)) & has_keys
            b.store(slots, i, is_it.choose(slot, -1).operand)

        def look_up(i: Term) -> None:
            b.store(slots, i.narrow, self._slot(key_at(i.narrow)).narrow)

        if self.is_number:
            b.count(i32(0), total.narrow, (), guess, in_order=True)
            count(zero, total, lambda i: (self._at(slots, i) < 0).then(lambda: look_up(i)))
        else:
            count(zero, total, look_up)

    def _shift(self) -> Term:
        return self._unsigned(self.b.op(Op.CLZ, self.index.used.operand)) + 1

    def _place(self, hashed: Term, shift: Term) -> Term:
        return (hashed >> shift).wide

    def _stirred(self, number: Term) -> Term:
        product = number * self.seed
        return product ^ product >> 32

    def _hash(self, key: Operands) -> Term:
        b = self.b
        if self.is_number:
            return self._stirred(self._unsigned(key[0]) ^ self.seed) * _STIR
        text, length = key[0], Term(b, key[1]).wide

        def byte(place: Term) -> Term:
            return self._unsigned(b.load(text, place.operand))

        def add_word(place: Term, hashed: Term) -> list[Term]:
            joined = byte(place)
            for k in range(1, _BYTES_AT_ONCE):
                joined |= byte(place + k) << 8 * k
            return [self._stirred(hashed ^ joined)]

        whole, first = length & -_BYTES_AT_ONCE, self._stirred(self._unsigned(key[1]) ^ self.seed)
        (hashed,) = count(word(b, 0), whole, add_word, first, step=_BYTES_AT_ONCE)
        zero = Term(b, Const(U64, 0))
        (rest,) = count(whole, length, lambda place, now: [now << 8 | byte(place)], zero)
        return self._stirred(hashed ^ rest) * _STIR

    def _is_key(self, slot: Term, key: Operands, hashed: Term) -> Term:
        b, first = self.b, self._at(self.keys.columns[0], slot)
        if self.is_number:
            return first.equals(Term(b, key[0])) & (slot.wide < self.keys.used)

        def has_its_bytes() -> Term:
            (own, length), text = self.key(slot), key[0]
            is_as_long = Term(b, length).equals(Term(b, key[1]))

            def compare(k: Term, same: Term) -> list[Term]:
                return [same & self._at(own, k).equals(self._at(text, k))]

            return count(word(b, 0), is_as_long.choose(Term(b, length), 0), compare, is_as_long)[0]

        is_likely = first.equals(hashed) & (slot.wide < self.keys.used)
        return is_likely.either(has_its_bytes, lambda: flag(b, False))

    def _slot(self, key: Operands) -> Term:
        b, hashed, (index,) = self.b, self._hash(key), self.index.columns
        last = self.index.used - 1

        def probe(place: Term, *others: Term) -> list[Term]:
            slot = self._at(index, place)
            self._is_key(slot, key, hashed).leaves_with(place, slot)
            slot.equals(0).leaves_with(place, none)
            return [(place + 1) & last, none]

        none = Term(b, i32(-1))
        place, found = repeat(b, probe, self._place(hashed, self._shift()), none)
        return (found < 0).either(lambda: self._add(key, hashed, place), lambda: found.wide)

    def _add(self, key: Operands, hashed: Term, place: Term) -> Term:
        b, slot, entry = self.b, self.keys.take(1), key
        for shelf in self.texts:
            start = shelf.take(length := Term(b, key[1]).wide)
            own = b.view(shelf.columns[0], start.operand)
            count(word(b, 0), length, lambda k: b.store(own, k.operand, b.load(key[0], k.operand)))  # noqa: B023
            entry = [hashed.operand, start.operand, key[1]]
        for column, part in zip(self.keys.columns, entry, strict=True):
            b.store(column, slot.operand, part)
        b.store(self.index.columns[0], place.operand, slot.narrow)
        size = self.index.used
        larger = (size < _SMALL_INDEX).choose(size * 4, size * 2)
        (slot * PLACES_FOR_A_KEY >= size).then(lambda: self._rebuild(larger))
        return slot

    def _rebuild(self, size: Term) -> None:
        """The index, where it is: the keys have all that it needs."""
        b, (index,) = self.b, self.index.columns
        self.index.fill_to(size)
        b.parallel(size.narrow, lambda i: b.store(index, i, i32(0)))
        shift = self._shift()

        def pass_over(place: Term) -> list[Term]:
            self._at(index, place).equals(0).leaves_with(place)
            return [(place + 1) & (size - 1)]

        def enter(slot: Term) -> None:
            first = self._at(self.keys.columns[0], slot)
            hashed = self._hash([first.operand]) if self.is_number else first
            b.store(index, repeat(b, pass_over, self._place(hashed, shift))[0].operand, slot.narrow)

        count(word(b, 1), self.keys.used, enter)
