"""How Python and compiled code talk.

The entry point is `i32 run(ptr arguments, ptr context, ptr cancel)`. The arguments are one i64
for each of the function's parameters, and `cancel` is a byte that loops poll. Code that
shares its loops among threads also has `i32 help(ptr team, ptr context, ptr cancel)`.
"""

from enum import IntEnum
from typing import NamedTuple

ENTRY, HELP = "run", "help"
ALIGNMENT = 64
PAGE = 4096  # a read that stays within the page of a valid byte cannot fault


class Status(IntEnum):
    DONE = 0
    FAULT = 1
    NEEDS_SCRATCH = 2
    NEEDS_OUTPUT = 3
    CANCELLED = 4


class Slot(IntEnum):
    """The places in the context, an array of i64."""

    SCRATCH_START = 0
    SCRATCH_END = 1
    SCRATCH_WANTED = 2  # the address up to which scratch was asked for
    SITE = 3  # the number of the check or allocation that stopped the run
    DETAILS = 4  # two values for the message of a failed check
    TEAM = 6  # the address of a team, or 0
    CURSORS = 7  # for each output cursor, the places taken and then the places there are


class TeamSlot(IntEnum):
    """The places in a team, an array of i64. Those that threads contend for are a line apart."""

    UNCLAIMED = 0  # pieces of the current loop
    TAKEN_BY_OWNER = 1
    TAKEN_BY_HELPERS = 2
    UNFINISHED = 8
    FUNCTION = 16
    ARGUMENTS = 17
    BLOCKS = 18
    PIECES = 19
    STATUS = 20
    MOST_PIECES = 21
    OVER = 24
    SIZE = 32


class Site(NamedTuple):
    """A place where a run can stop, in a form that JSON can hold."""

    fault: str | None
    wording: str
    unsigned: list[bool]
    position: tuple[str, str, int, int, int, str]
