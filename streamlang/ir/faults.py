"""The faults that a running kernel can meet, worded once for every backend."""

from collections.abc import Sequence
from enum import Enum

from .types import MAX_LENGTH


class Fault(Enum):
    """Each value is a message whose gaps take the details and the wording of the check."""

    INDEX = "index {} is out of bounds for length {}"
    SLICE = "slice bound {} is negative"
    DIVISION = "integer division by zero"
    NARROWING = "{} does not fit in {wording}; cast it to wrap, or use a wider type"
    SIZE = f"scratch length {{}} is not between 0 and {MAX_LENGTH}"
    STEP = "the step of range() is zero"
    UNPACKING = "an array of length {} cannot be unpacked into {} names"
    ASSERTION = "assertion failed{wording}"
    UNEQUAL = "zip() is strict, but the lengths are {} and {}"
    EMPTY = "{wording} has no items; give it a default"
    NEGATIVE = "{wording} cannot take {}, which is negative"
    WHOLE = "this float is NaN or does not fit in i32; cast it, as in {wording}"
    SEMIRING = "this term is {wording}, which a semiring that multiplies and compares cannot have"
    ROOM = "an output has no room"  # which only the runtime sees
    COEFFICIENTS = "this table's coefficients need {:,} bytes, and may have {:,}; {wording}"

    def describe(self, details: Sequence[object], wording: str) -> str:
        return self.value.format(*details, wording=wording)


def out_of_memory(size: int) -> str:
    return f"cannot allocate {size:,} bytes of scratch"
