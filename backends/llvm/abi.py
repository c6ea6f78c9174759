"""How Python and compiled code talk.

The entry point is `i32 run(ptr arguments, ptr context, ptr cancel)`. The arguments are one i64
for each of the function's parameters, and `cancel` is a byte that loops poll.
"""

from enum import IntEnum
from typing import NamedTuple

ENTRY = "run"
ALIGNMENT = 64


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
    CURSORS = 6  # for each output cursor, the places taken and then the places there are


class Site(NamedTuple):
    """A place where a run can stop, in a form that JSON can hold."""

    fault: str | None
    type_name: str
    unsigned: list[bool]
    position: tuple[str, str, int, int, int, str]
