"""One launch of one build on one part of a batch: its memory, its blocks and its outputs.

A stream's memory holds the inputs, the control, the outputs and then scratch. The first two go to
the card in one copy, and the control comes back in one with the outputs whose size is known.
"""

import copy
import math
import time
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from streamlang.runtime.backend import Cancellation, Cancelled
from streamlang.runtime.columns import Column, NDArray, trimmed

from ..common.batches import sort_by_size
from ..common.convention import Role
from ..common.mapping import WARP
from ..llvm.abi import Status
from .abi import ALIGNMENT, MOST_PARAMETERS, Cursor, Site, Word, is_by_value, largest_block
from .builds import Build
from .cards import Card
from .driver import OutOfMemory
from .memory_estimate import MemoryEstimate, rounded_up
from .parts import Part
from .streams import Stream

_TILES_PER_GROUP = 8  # so that groups finish together
_LONGEST_NAP = 0.002


class Faulted(Exception):
    """A check failed. Device code does not say which."""


class NoRoomForScratch(OutOfMemory):
    """Not even for one group."""


class Setting(NamedTuple):
    """How a task is to be launched."""

    build: Build
    estimate: MemoryEstimate
    warps: int  # that a multiprocessor is to have room for
    load: Callable[[Card, Build, frozenset[int], int], object]  # gives the kernel


class _Grid(NamedTuple):
    blocks: int
    groups: int  # in a block
    tile: int  # records


class Launch:
    def __init__(
        self, setting: Setting, part: Part, fixed: Sequence[Column], card: Card, stream: Stream
    ) -> None:
        self.setting, self.part, self.fixed = setting, part, fixed
        self.build, self.card, self.stream = setting.build, card, stream
        self.estimate, signature = copy.copy(setting.estimate), self.build.signature
        self._count, self._in_hand = len(part.batches[signature.side]), self.build.records_in_hand
        order = None
        if signature.is_sorted:
            order, _ = sort_by_size(part.batches[signature.side], self._in_hand)
        # A slice of ragged records still holds the elements of all the others.
        self._inputs = signature.inputs([*map(trimmed, part.batches)], order, fixed)
        self._is_started = False
        # Pinning may wait for the whole card, so it cannot be left until a kernel must be stopped.
        self._stop = card.aside.pinned(8).view(np.int64)

    @property
    def fills_the_card(self) -> bool:
        warps = self._tiles(self._in_hand) * self.build.threads // WARP
        return warps >= self.card.multiprocessors * self.card.most_warps // 2

    def start(self) -> None:
        """It does not wait for the kernel."""
        build, layout, outputs = self.build, self.build.layout, self.build.signature.outputs
        places = self._with_records(self.estimate.places(self.part.records))
        arguments = self._arguments()
        sent = {k: x for k, x in enumerate(arguments) if not isinstance(x, int)}
        words = layout.arguments + len(arguments) + len(outputs)
        # Those whose size is not known come last.
        order = sorted(range(len(outputs)), key=self._grows)
        sizes = [*(x.nbytes for x in sent.values()), 8 * words]
        sizes += [places[outputs[k].cursor] * outputs[k].dtype.itemsize for k in order]
        *offsets, used = accumulate((rounded_up(size, ALIGNMENT) for size in sizes), initial=0)
        self._offsets = dict(zip(order, offsets[len(sent) + 1 :], strict=True))
        self._control_at = offsets[len(sent)]
        known = min([used, *(self._offsets[k] for k in order if self._grows(k))])

        shared = self.estimate.shared_memory(self.card.shared_room(build.lanes, self.setting.warps))
        in_shared = frozenset(k for k, own in enumerate(shared) if own)
        kernel = self.setting.load(self.card, build, in_shared, self.setting.warps)
        shared_bytes = shared[-1].stop if shared else 0
        grid = self._grid(kernel, shared_bytes, used)
        groups = grid.blocks * grid.groups
        base = self._base = self.stream.memory(used + groups * self.estimate.scratch_bytes)
        staged = self._staged = self.stream.pinned(known)

        control = self._control = staged[self._control_at :][: 8 * words].view(np.int64)
        for (k, array), offset in zip(sent.items(), offsets, strict=False):
            staged[offset:][: array.nbytes].view(array.dtype)[:] = array
            arguments[k] = base + offset
        control[: layout.arguments] = 0
        control[layout.arguments :] = [
            *arguments,
            *(base + self._offsets[k] for k in sorted(order)),
        ]
        control[Word.NEXT_TILE], control[Word.TILE_RECORDS] = groups, grid.tile
        control[Word.SCRATCH_START], control[Word.SHARED_BYTES] = base + used, shared_bytes
        control[Word.SCRATCH_BYTES] = self.estimate.scratch_bytes
        for number, count in enumerate(places):
            control[layout.cursor(number, Cursor.PLACES)] = count
        for number, own in enumerate(shared):
            control[layout.site(number, Site.SHARED_START)] = own.start
            control[layout.site(number, Site.SHARED_BYTES)] = len(own)
        passed = [base + self._control_at, *control[layout.arguments :][:MOST_PARAMETERS].tolist()]
        self._is_started = True
        self.stream.upload(base, staged[: self._control_at + control.nbytes])
        shape = grid.blocks, grid.groups * build.threads, grid.groups * shared_bytes
        try:
            self.stream.launch(kernel, *shape, passed)
        except OutOfMemory:  # for the threads' stacks. The control would read as if it were done
            self.abandon()
            raise
        self.stream.download(staged[self._control_at :], base + self._control_at)

    def _arguments(self) -> list[int | NDArray]:
        """Each is its word, or else an array that goes with the batch."""
        arguments, tables = list[int | NDArray](), {}
        for parameter, given in zip(self.build.signature.parameters, self._inputs, strict=False):
            if is_by_value(parameter):
                given = int.from_bytes(
                    np.asarray(given)[:1].tobytes().ljust(8, b"\0"), "little", signed=True
                )
            elif parameter.role is Role.FIXED:
                tables[len(arguments)] = np.asarray(given)
            arguments.append(given)
        addresses = self.card.residents.addresses([*tables.values()], self.stream)
        for k, address in zip(tables, addresses, strict=True):
            arguments[k] = address or arguments[k]
        return arguments

    def _grows(self, output: int) -> bool:
        return bool(self.build.signature.outputs[output].cursor or self.build.task.function.yields)

    def _with_records(self, counts: list[int]) -> list[int]:
        """A kernel that returns has one output for each record, and does not count them."""
        return counts if self.build.task.function.yields else [self.part.records, *counts[1:]]

    def _tiles(self, records_in_each: int) -> int:
        return math.ceil(self._count / records_in_each) * (self.part.records // self._count)

    def _grid(self, kernel: object, shared_bytes: int, used: int) -> _Grid:
        """Every multiprocessor gets a warp before any block gets a second."""
        card, threads, tiles = self.card, self.build.threads, self._tiles(self._in_hand)
        fitting = self._groups_that_fit(used)
        in_a_block = math.ceil(min(tiles, fitting) / card.multiprocessors)
        in_a_block = min(in_a_block, largest_block(self.build.lanes) // threads)
        resident = card.resident_blocks(kernel, in_a_block * threads, in_a_block * shared_bytes)
        blocks = min(resident * card.multiprocessors, fitting // in_a_block)
        each = tiles // (blocks * in_a_block * _TILES_PER_GROUP)
        tile = self._in_hand * max(1, min(each, self._count // self._in_hand))
        return _Grid(min(blocks, math.ceil(self._tiles(tile) / in_a_block)), in_a_block, tile)

    def _groups_that_fit(self, used: int) -> int:
        estimate, room = self.estimate, (self.card.room() - used) // ALIGNMENT * ALIGNMENT
        if room <= 0:
            raise OutOfMemory("a batch's columns do not fit on the GPU")
        if estimate.least_scratch_bytes > room:
            raise NoRoomForScratch("a group's scratch does not fit on the GPU")
        estimate.scratch_bytes = min(estimate.scratch_bytes, room)
        return room // max(estimate.scratch_bytes, 1)

    def finish(self, cancellation: Cancellation) -> Column:
        """Starts the kernel if need be, and again with more memory whenever it runs out."""
        while True:
            try:
                if not self._is_started:
                    self.start()
                self._wait(cancellation)
            finally:
                self.abandon()
            if self._control[Word.STATUS] == Status.DONE:
                self.estimate.settle(self._control, self.part.records)
                return self._collect(self.estimate.taken(self._control))
            if self._control[Word.STATUS] == Status.FAULT:
                raise Faulted
            self.estimate.grow(self._control, self.part.records)

    def _wait(self, cancellation: Cancellation) -> None:
        """Naps in proportion to the time waited, so that little is added to it."""
        started = time.perf_counter()
        while self.stream.is_busy():
            if cancellation.flag.value:
                raise Cancelled
            time.sleep(min((time.perf_counter() - started) / 16, _LONGEST_NAP))

    def abandon(self) -> None:
        """Stops the kernel. A control still on its way would undo one request, so it repeats."""
        while self._is_started and self.stream.is_busy():
            aside, stop = self.card.aside, self._stop
            stop[0] = Status.CANCELLED
            aside.upload(self._base + self._control_at + stop.itemsize * Word.STATUS, stop)
            aside.wait()
            time.sleep(_LONGEST_NAP)
        self._is_started = False

    def _collect(self, counted: list[int]) -> Column:
        taken, arrays = self._with_records(counted), list[NDArray]()
        try:
            for k, (dtype, cursor) in enumerate(self.build.signature.outputs):
                arrays.append(array := np.empty(taken[cursor], dtype))
                if not self._grows(k):
                    array[:] = self._staged[self._offsets[k] :][: array.nbytes].view(dtype)
                elif array.nbytes:
                    self.stream.download(array, self._base + self._offsets[k])
        finally:
            self.stream.wait()
        return self.build.signature.result(arrays, taken[0], self.part.records)
