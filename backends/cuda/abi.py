"""How the launcher and device code talk.

The kernel is `run(ptr control)`. The control is an array of i64 that all blocks share: the words
below, then a `Cursor` for each output cursor, a `Site` for each allocation in the code, and the
arguments of its `Signature`, without the tile.

A *tile* is some records of one batch and, given two, one record of the other. Each block starts
on the tile of its own number, and then takes the next that is left.
"""

from enum import IntEnum
from typing import NamedTuple

ENTRY = "run"
ALIGNMENT = 128  # of scratch: what a warp reads in one transaction
SHARED_ALIGNMENT = 16


class Word(IntEnum):
    STATUS = 0  # the first `Status` but DONE that a block, or the host, came to. All then stop
    NEXT_TILE = 1
    TILE_RECORDS = 2
    SCRATCH_START = 3
    SCRATCH_BYTES = 4  # of each block
    SCRATCH_WANTED = 5  # the most that any block asked for


class Cursor(IntEnum):
    TAKEN = 0
    PLACES = 1


class Site(IntEnum):
    SHARED_START = 0
    SHARED_BYTES = 1  # an array that is larger goes in global memory
    LARGEST = 2  # the most bytes that were asked for


class Layout(NamedTuple):
    cursors: int
    sites: int

    def cursor(self, number: int, word: Cursor) -> int:
        return len(Word) + number * len(Cursor) + word

    def site(self, number: int, word: Site) -> int:
        return len(Word) + self.cursors * len(Cursor) + number * len(Site) + word

    @property
    def arguments(self) -> int:
        return self.site(self.sites, Site(0))


class Scratch(NamedTuple):
    """What the compiler knows of one allocation."""

    size: int  # in bytes, or 0 if only a run can tell
    accesses: float  # a static count, or 0 if it cannot go in shared memory
