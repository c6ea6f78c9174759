"""Cuts a batch, or the pairs of two, into parts that keep their order."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streamlang.runtime.columns import Column, bytes_of, records_in

_MOST_BYTES = 32 << 20
_MOST_RECORDS = 1 << 24


class Part(NamedTuple):
    batches: Sequence[Column]
    before: int = 0  # the records, or pairs, that come before it

    @property
    def records(self) -> int:
        return records_in(self.batches)

    @property
    def _side_to_cut(self) -> int:
        return 0 if len(self.batches[0]) > 1 else len(self.batches) - 1

    def halves(self) -> Iterator["Part"]:
        side, before = self._side_to_cut, self.before
        whole = self.batches[side]
        for half in (whole[: len(whole) // 2], whole[len(whole) // 2 :]):
            part = Part([*self.batches[:side], half, *self.batches[side + 1 :]], before)
            before += part.records
            yield part

    def pieces(self) -> Iterator["Part"]:
        """Parts that are small enough for the copying of one to hide behind the work on another."""
        is_bulky = bytes_of(self.batches[self._side_to_cut]) > _MOST_BYTES
        if self.records > _MOST_RECORDS or (is_bulky and self.records > 1):
            for half in self.halves():
                yield from half.pieces()
        else:
            yield self
