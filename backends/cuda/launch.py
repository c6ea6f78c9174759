"""One launch of one build on one part of a batch: its memory, its blocks and its outputs."""

import copy
import math
import time
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from streamlang.passes.target import Spread
from streamlang.runtime.backend import Cancellation, Cancelled
from streamlang.runtime.columns import Column, NDArray, detached

from ..common.batches import sort_by_size
from ..llvm.abi import Status
from .abi import ALIGNMENT, Cursor, Site, Word
from .builds import Build
from .cards import OutOfMemory, Stream
from .memory_estimate import MemoryEstimate, rounded_up
from .parts import Part

_TILES_PER_BLOCK = 8  # so that blocks finish together
_KEPT_SHARED_BYTES = 1280  # of each block's, by the driver and by `collectives.py`
_LONGEST_NAP = 0.002


class Faulted(Exception):
    """A check failed. Device code does not say which."""


class NoRoomForScratch(OutOfMemory):
    """Not even for one block."""


class Launch:
    def __init__(
        self,
        build: Build,
        estimate: MemoryEstimate,
        part: Part,
        fixed: Sequence[Column],
        stream: Stream,
    ) -> None:
        self.build, self.part, self.fixed, self.stream = build, part, fixed, stream
        self.estimate = copy.copy(estimate)
        signature = build.signature
        self._count = len(part.batches[signature.side])
        # The records that a block has in hand at once.
        self._group = build.threads if build.variant.mapping.spread is Spread.RECORDS else 1
        order = None
        if signature.is_sorted:
            order, _ = sort_by_size(part.batches[signature.side], self._group)
        # A slice of ragged records still holds the elements of all the others.
        self._inputs = signature.inputs([*map(detached, part.batches)], order, fixed)
        self._outputs = signature.outputs
        self._control: int | None = None  # its address, once the kernel has been started

    def start(self) -> int:
        """It does not wait for the kernel. Memory has the control, the columns, then scratch."""
        build, layout, card = self.build, self.build.layout, self.stream.card
        places = self._with_records(self.estimate.places(self.part.records))
        control = np.zeros(layout.arguments + len(self._inputs) + len(self._outputs), np.int64)
        sizes = [control.nbytes, *(0 if isinstance(x, int) else x.nbytes for x in self._inputs)]
        sizes += [places[cursor] * dtype.itemsize for dtype, cursor in self._outputs]
        *offsets, used = accumulate(rounded_up(size, ALIGNMENT) for size in sizes)

        kernel = card.kernel(build.ptx)
        shared = self.estimate.shared_memory(self._shared_room(kernel))
        shared_bytes = shared[-1].stop if shared else 0
        resident = card.resident_blocks(kernel, build.threads, shared_bytes)
        blocks, tile = self._grid(self._blocks_that_fit(resident * card.multiprocessors, used))
        address = self.stream.memory(used + blocks * self.estimate.scratch_bytes)

        control[layout.arguments :] = [address + offset for offset in offsets]
        for word, given in enumerate(self._inputs, layout.arguments):
            if isinstance(given, int):
                control[word] = given
            else:
                self.stream.upload(int(control[word]), given)
        control[Word.NEXT_TILE], control[Word.TILE_RECORDS] = blocks, tile
        control[Word.SCRATCH_START] = address + used
        control[Word.SCRATCH_BYTES] = self.estimate.scratch_bytes
        for number, count in enumerate(places):
            control[layout.cursor(number, Cursor.PLACES)] = count
        for number, own in enumerate(shared):
            control[layout.site(number, Site.SHARED_START)] = own.start
            control[layout.site(number, Site.SHARED_BYTES)] = len(own)
        self.stream.upload(address, control)
        self.stream.launch(kernel, blocks, build.threads, shared_bytes, address)
        self._control = address
        return address

    def _with_records(self, counts: list[int]) -> list[int]:
        """A kernel that returns has one output for each record, and does not count them."""
        return counts if self.build.task.function.yields else [self.part.records, *counts[1:]]

    def _tiles(self, records_in_each: int) -> int:
        return math.ceil(self._count / records_in_each) * (self.part.records // self._count)

    def _shared_room(self, kernel: object) -> int:
        """What a block can have without keeping another off its multiprocessor."""
        card = self.stream.card
        wanted = math.ceil(self._tiles(self._group) / card.multiprocessors)
        resident = min(wanted, card.resident_blocks(kernel, self.build.threads, 0))
        return min(card.shared_bytes // resident, card.block_shared_bytes) - _KEPT_SHARED_BYTES

    def _blocks_that_fit(self, most: int, used: int) -> int:
        estimate, room = self.estimate, (self.stream.card.room() - used) // ALIGNMENT * ALIGNMENT
        if room <= 0:
            raise OutOfMemory("a batch's columns do not fit on the GPU")
        if estimate.least_scratch_bytes > room:
            raise NoRoomForScratch("a block's scratch does not fit on the GPU")
        estimate.scratch_bytes = min(estimate.scratch_bytes, room)
        return min(most, room // max(estimate.scratch_bytes, 1))

    def _grid(self, most: int) -> tuple[int, int]:
        """How many blocks to launch, and the records in a tile."""
        groups = self._tiles(self._group) // (most * _TILES_PER_BLOCK)
        tile = self._group * max(1, min(groups, self._count // self._group))
        return min(most, self._tiles(tile)), tile

    def finish(self, cancellation: Cancellation) -> Column:
        """Starts the kernel if need be, and again with more memory whenever it runs out."""
        words = self.build.layout.arguments + len(self._inputs) + len(self._outputs)
        address = self._control or self.start()
        while True:
            self._wait(cancellation)
            control = self.stream.download(address, words, np.dtype(np.int64))
            if control[Word.STATUS] == Status.DONE:
                self.estimate.settle(control, self.part.records)
                return self._collect(control)
            if control[Word.STATUS] == Status.FAULT:
                raise Faulted
            self.estimate.grow(control, self.part.records)
            address = self.start()

    def _wait(self, cancellation: Cancellation) -> None:
        """Naps in proportion to the time waited, so that little is added to it."""
        started = time.perf_counter()
        try:
            while self.stream.is_busy():
                if cancellation.flag.value:
                    raise Cancelled
                time.sleep(min((time.perf_counter() - started) / 16, _LONGEST_NAP))
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Stops the kernel. A control still on its way would undo one request, so it repeats."""
        while self._control and self.stream.is_busy():
            stop, aside = np.array([Status.CANCELLED], np.int64), self.stream.card.aside
            aside.upload(self._control + stop.itemsize * Word.STATUS, stop)
            aside.wait()
            time.sleep(_LONGEST_NAP)

    def _collect(self, control: NDArray) -> Column:
        taken = self._with_records(self.estimate.taken(control))
        pairs = zip(control[len(control) - len(self._outputs) :], self._outputs, strict=True)
        arrays = [self.stream.download(int(at), taken[k], dtype) for at, (dtype, k) in pairs]
        return self.build.signature.result(arrays, taken[0], self.part.records)
