"""How compiled code is called on a batch. The driver and every launcher read it from here."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from itertools import chain
from typing import NamedTuple

import numpy as np

from streamlang.ir.layout import columns_of, cursors_of
from streamlang.ir.task import Task
from streamlang.ir.types import I32, Buffer, Scalar, Type, holds_arrays
from streamlang.passes.target import LaneMapping, Spread, Tuning
from streamlang.runtime.columns import Column, Fields, NDArray, Ragged, from_leaves, leaves


class Convention(NamedTuple):
    """What the caller promises of its batches."""

    sliding: bool = False  # windows of one length, each starting one element after the last
    regular: bool = False  # the records' arrays all have the first one's shape
    # The length of each of a regular record's arrays, if each starts where the last one's ends.
    packed: tuple[int, ...] = ()
    tiled: bool = False  # a call takes a range of each batch, so many calls can share the outputs
    # For each column of the records and then of the fixed values: all its values, if they are one.
    known: tuple[int | None, ...] = ()


PLAIN = Convention()


class Variant(NamedTuple):
    """One build of a task. `checked` keeps every check or none, whatever its kernels ask for."""

    mapping: LaneMapping
    convention: Convention = PLAIN
    tuning: Tuning = Tuning()
    checked: bool | None = None


class Role(Enum):
    """What a parameter is for."""

    COUNT = auto()  # of a batch's records
    IN = auto()
    ORDER = auto()  # in which to take the records that go over the lanes
    FIXED = auto()  # a column that holds one value
    OUT = auto()
    SOURCES = auto()  # for each output, the number of the record or pair that it came from
    FIRST = auto()  # of a tile's positions in a batch
    SIZE = auto()  # of the tile


class Parameter(NamedTuple):
    role: Role
    type: Scalar | Buffer
    number: int = 0  # of the batch, or of the fixed value
    in_heap: bool = False  # whether it holds the elements of arrays


class Output(NamedTuple):
    dtype: np.dtype[np.generic]
    cursor: int


def stable_order(sources: NDArray, records: int) -> NDArray:
    """The order that sorts outputs by the record that each came from."""
    # NumPy sorts 16-bit keys by radix.
    return np.argsort(sources.astype(np.uint16) if records <= 1 << 16 else sources, kind="stable")


class Signature:
    def __init__(self, task: Task, variant: Variant) -> None:
        self.task, convention = task, variant.convention
        self.is_regular, self._is_packed = convention.regular, bool(convention.packed)
        self.side = variant.mapping.side % len(task.records)
        on_lanes = variant.mapping.spread is Spread.RECORDS
        # Whether records are copied to the lanes, which reads up to `COPY_SLACK` bytes past them.
        is_in_place = convention.sliding or convention.packed
        self.interleaves = on_lanes and holds_arrays(task.records[self.side]) and not is_in_place
        # Ragged records are sorted by size, so that the lanes of a group finish together.
        self.is_sorted = self.interleaves and not convention.regular
        # Tiles run in any order, so even a filter's outputs must then say whose they are.
        self.is_tagged = task.tags_outputs or (convention.tiled and bool(task.function.yields))
        # Whether one stream's records run one after another, so that no tag needs to be read.
        self.yields_in_turn = not on_lanes and len(task.records) == 1 and not convention.tiled

        self.parameters: list[Parameter] = []
        for number, type in enumerate(task.records):
            self.parameters += [
                Parameter(Role.COUNT, I32, number),
                *_columns(Role.IN, type, number),
            ]
        self.parameters += [Parameter(Role.ORDER, Buffer(I32))] * self.is_sorted
        for number, type in enumerate(task.fixed):
            self.parameters += _columns(Role.FIXED, type, number)
        self.input_count = len(self.parameters)
        self.parameters += _columns(Role.OUT, task.output)
        self.parameters += [Parameter(Role.SOURCES, Buffer(I32))] * self.is_tagged
        for number in range(len(task.records) * convention.tiled):
            self.parameters += [Parameter(role, I32, number) for role in (Role.FIRST, Role.SIZE)]

        cursors = zip(columns_of(task.output), cursors_of(task.output), strict=True)
        self.outputs = [Output(column.scalar.dtype, cursor) for column, cursor in cursors]
        self.outputs += [Output(I32.dtype, 0)] * self.is_tagged
        self.cursor_count = max((x.cursor for x in self.outputs), default=0) + 1

    def inputs(
        self, batches: Sequence[Column], order: NDArray | None, fixed: Sequence[Column]
    ) -> list[int | NDArray]:
        """The arguments that come before the outputs."""
        found: list[int | NDArray] = []
        for batch in batches:
            found += [len(batch), *(_packed_leaves if self._is_packed else leaves)(batch)]
        found += [] if order is None else [order]
        return found + [leaf for column in fixed for leaf in leaves(column)]

    def result(
        self,
        outputs: Sequence[NDArray],
        length: int,
        records: int,
        sort: Callable[[NDArray, int], NDArray] = stable_order,
    ) -> Column:
        """The `length` outputs that a call on so many `records` wrote, in the stream's order."""
        column = from_leaves(self.task.output, iter(outputs), length)
        if (
            self.is_tagged
            and not self.yields_in_turn
            and (outputs[-1][1:] < outputs[-1][:-1]).any()
        ):
            return column[sort(outputs[-1], records)]
        return column


def _packed_leaves(batch: Column) -> Iterator[NDArray]:
    """The code reads only where the first of each field's arrays starts."""
    if isinstance(batch, Fields):
        return chain.from_iterable(map(_packed_leaves, batch.columns))
    return leaves(batch[:1] if isinstance(batch, Ragged) else batch)


def _columns(role: Role, type: Type, number: int = 0) -> list[Parameter]:
    return [Parameter(role, Buffer(x.scalar), number, x.in_heap) for x in columns_of(type)]
