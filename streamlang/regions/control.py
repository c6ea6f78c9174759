"""The control block: one array of i64 that has a region's schedule and says how far it has run.

It holds the `Header`, a `Pool` for each scalar type, and a `Fifo` for each output, heap of an
output, input and edge inside, in that order. Then come tables, and a `Visit` for each step. All
counts of records are from the start of the stream.
"""

from enum import IntEnum

NEVER = 1 << 62


class Header(IntEnum):
    BUDGET = 0  # the most sweeps over the steps that a call may make
    SWEEPS = 1  # that this call has completed, and in which something moved
    UNFINISHED = 2  # steps
    IS_BLOCKED = 3  # whether a step of the last sweep lacked room
    IS_UNEQUAL = 4  # whether a step has found that its streams differ in length
    SHORT = 5  # the FIFO that one record's output has overrun, or the shelf that is full, or 0
    MEMBER = 6  # in a precise build: the number of the member that is running
    RECORD = 7  # and of its record
    FIRST_VISIT = 8
    FIFOS_END = 9
    IS_EAGER = 10  # whether steps have stopped waiting for whole groups of lanes
    BURST = 11  # how many records have overrun that FIFO, where that is known
    SIZE = 12


class Pool(IntEnum):
    """Scratch for all the columns of one type. What is left in them is *held* between calls."""

    ELEMENTS = 0
    HELD = 1
    COLUMNS = 2  # a table with two words for each: its FIFO, and its start in the pool
    COLUMNS_END = 3
    SIZE = 4


class Fifo(IntEnum):
    BASE = 0  # the record in its first place
    END = 1
    IS_CLOSED = 2
    CAPACITY = 3  # of an input: the records that a call is given
    OLDEST = 4  # that a reader still needs
    READERS = 5  # a table of the first record that each needs
    READERS_END = 6
    STARTS = 7  # a table that points to each column's start
    BURST = 8  # the room that its writer wants before it takes another record
    SIZE = 9


class State(IntEnum):
    RUNNING = 0
    FINISHED = 1
    UNEQUAL = 2
    FAILED = 3


class Visit(IntEnum):
    """After these words come the step's operands, as `Layout` lists them."""

    SITE = 0  # which call fires it
    NEXT = 1  # the visit that follows, or 0
    AFTER_MOVE = 2  # the one that follows if this has moved
    STATE = 3
    PASSED = 4
    LIMIT = 5  # on `PASSED`
    STRIP = 6  # the most records for a firing
    LEAST = 7  # a power of two: firings are multiples of it, for as long as more may come
    SIZE = 8


class Reader(IntEnum):
    """A step's operands for one port."""

    FIFO = 0
    POSITION = 1  # its place in the FIFO's table of readers
    OFFSET = 2  # of its pattern; or in a join its weight, or in generic code its window's size
    SIZE = 3


class Instance(IntEnum):
    """A step's operands for a member that is a process. Registers and shelves follow."""

    STARTED = 0  # instances
    FLUSHED = 1
    HAS_ENDED = 2  # whether its one instance has stopped reading
    IS_FLUSHED = 3
    SEED = 4  # of the hash of its keys
    SIZE = 5


class Shelf(IntEnum):
    USED = 0
    CAPACITY = 1
    EACH = 2  # of a block's shelf: the elements that a new key takes
    SIZE = 3


class Turn(IntEnum):
    """A join's operands. Its readers follow."""

    SINK = 0
    INPUTS = 1
    CURRENT = 2
    TAKEN = 3  # in the current turn
    SIZE = 4
