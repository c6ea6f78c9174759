"""Lets a call that updates its shelves in place be made again, by checkpoint and replay.

To copy the shelves for each call would cost a stream of small chunks all its keys for each. So they
are copied only once the calls since the last copy have had as many bytes of their own.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...regions.layout import Layout, Role
from ..backend import Cancellation, RegionRunner
from ..columns import NDArray
from .shelving import Shelving

_LEAST_BYTES = 1 << 14  # that a call counts for


class _Entry(NamedTuple):
    given: dict[int, NDArray]
    rooms: dict[int, int]  # the lengths of the arrays that it only writes
    precise: bool


class Journal:
    def __init__(self, layout: Layout, shelving: Shelving) -> None:
        self._shelving, roles = shelving, [role for _, role in layout.parameters]
        fixed = {k for bank in layout.banks if bank.role is not Role.UPDATE for k in bank.columns}
        self._written = [k for k, role in enumerate(roles) if role is Role.WRITE]
        reads = (Role.READ, Role.UPDATE)
        self._given = [k for k, role in enumerate(roles) if role in reads and k not in fixed]
        self._overwritten = [k for k, role in enumerate(roles) if role is Role.OVERWRITE]
        self._checkpoint: dict[int, NDArray] | None = None  # None if a new one is due
        self._entries: list[_Entry] = []
        self._bytes, self._is_spoiled = 0, False

    def call(
        self, host: RegionRunner, arrays: list[NDArray], precise: bool, cancellation: Cancellation
    ) -> list[NDArray]:
        undo = partial(self._restore, host, arrays, cancellation, len(self._entries))
        if self._is_spoiled:
            undo()
        elif self._checkpoint is None:
            self._checkpoint = {k: x.copy() for k, x in self._shelving.used_parts(arrays).items()}
        self._is_spoiled = True
        after = host(arrays, precise, cancellation, undo)
        self._is_spoiled = False
        self._bytes += max(sum([arrays[k].nbytes for k in self._given]), _LEAST_BYTES)
        if self._bytes >= self._shelving.bytes_used(after[0]):
            self._checkpoint, self._entries, self._bytes = None, [], 0
        else:
            given = {k: arrays[k].copy() for k in self._given}
            self._entries.append(_Entry(given, {k: len(arrays[k]) for k in self._written}, precise))
        return after

    def _restore(
        self, host: RegionRunner, arrays: list[NDArray], cancellation: Cancellation, calls: int
    ) -> None:
        """To what the shelves were after so many calls since the checkpoint."""
        assert self._checkpoint is not None
        for k, saved in self._checkpoint.items():
            arrays[k][: len(saved)] = saved
        for number, (given, rooms, precise) in enumerate(self._entries[:calls]):
            own = given | {k: np.empty(room, arrays[k].dtype) for k, room in rooms.items()}
            own |= {k: arrays[k].copy() for k in self._overwritten}
            undo = partial(self._restore, host, arrays, cancellation, number)
            host([own.get(k, x) for k, x in enumerate(arrays)], precise, cancellation, undo)
