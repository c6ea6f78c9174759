"""The records of one input that a region has been given and has not yet finished with."""

import numpy as np

from ...ir.types import Type, holds_arrays
from ..columns import Column, compact, concatenate, from_leaves, leaves


class Backlog:
    """They lie side by side, as a call needs. Adding to them takes time only for what is added."""

    def __init__(self, type: Type) -> None:
        self._type = type
        self.records: Column | None = None
        self._store: Column | None = None  # where `records` lie, if it has room after them
        self._end = 0
        self._is_borrowed = False

    def add(self, records: Column, is_borrowed: bool = False) -> None:
        """If they are borrowed, `keep` must be called before their lender goes on."""
        before = self.records
        if before is None or not len(before):
            self.records, self._store, self._is_borrowed = records, None, is_borrowed
        elif len(before) <= len(records):
            self.records, self._store = concatenate([before, records]), None
            self._is_borrowed = is_borrowed and not isinstance(records, np.ndarray)
        elif holds_arrays(self._type):
            self.records = concatenate([before, compact(records)])
        else:
            self._append(before, records)

    def _append(self, before: Column, records: Column) -> None:
        if self._store is None or self._end + len(records) > len(self._store):
            grown = (np.resize(leaf, 3 * len(leaf)) for leaf in leaves(before))
            self._store, self._end = from_leaves(self._type, grown), len(before)
        start, self._end = self._end, self._end + len(records)
        for target, source in zip(leaves(self._store), leaves(records), strict=True):
            target[start : self._end] = source
        self.records = self._store[start - len(before) : self._end]

    def drop(self, count: int) -> None:
        if self.records is not None:
            self.records = self.records[count:] if count < len(self.records) else None

    def keep(self) -> None:
        if self._is_borrowed and self.records is not None:
            self.records = compact(self.records)
        self._is_borrowed = False
