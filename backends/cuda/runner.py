"""Runs a task on a card, copying one part of a batch while the last is worked on."""

import contextlib
import time
from collections import deque
from collections.abc import Sequence
from functools import cached_property
from itertools import cycle

from streamlang.errors import KernelError
from streamlang.ir.statements import Parallel
from streamlang.ir.task import Task
from streamlang.ir.walk import reaches
from streamlang.passes.target import LaneMapping, Spread
from streamlang.runtime.backend import Cancellation, Options
from streamlang.runtime.columns import Column, bytes_of, concatenate, empty

from ..common.convention import Variant
from ..common.listing import by_mapping
from ..common.mapping import GPU_THREADS, WARP, Mapper
from ..llvm import jit
from .builds import Build, listing, variant_for
from .cards import Card, OutOfMemory, Stream, borrowed_card
from .host import HostTask, Rate, share_of_host
from .launch import Faulted, Launch, NoRoomForScratch
from .memory_estimate import MemoryEstimate
from .parts import Part

WIDE_BLOCK = 8 * WARP
_WARPS_THAT_FILL = 4  # a multiprocessor
_TITLES = {Spread.RECORDS: "a record in each thread", Spread.LOOPS: "a record in each block"}


class CardTask:
    def __init__(
        self, task: Task, options: Options, share: float | None = None, spread: Spread | None = None
    ) -> None:
        """Where given, `share` fixes the host's part, `spread` the mapping, and `options.lanes`
        the threads that share a record.
        """
        self.task, self._options, self._share, self._spread = task, options, share, spread
        self.compile_seconds = 0.0
        self._mapper = Mapper(task, GPU_THREADS)
        self._has_loops = reaches(task.function, Parallel)
        self._builds: dict[Variant, tuple[Build, MemoryEstimate]] = {}
        self._rate = Rate(task)

    @cached_property
    def _host(self) -> HostTask:
        return HostTask(self.task, Options(self._options.checked))

    def on_host(self) -> HostTask:
        return self._host

    def host_share(self, typical: Column, fixed: Sequence[Column], cards: int) -> float:
        if self._share is not None:
            return self._share
        return share_of_host(self._host.rate, self._rate, cards)

    def team(self) -> None:
        return None

    def listing(self, kind: str) -> str | None:
        def form(spread: Spread) -> str | None:
            variant = variant_for(LaneMapping(spread), WARP, self._options.checked)
            return listing(self.task, variant, kind)

        spreads = [self._mapper.choose().spread, *[Spread.LOOPS] * self._has_loops]
        comment = {"llvm": ";", "ptx": "//", "asm": "//"}.get(kind, "#")
        return by_mapping(self.task, {x: _TITLES[x] for x in spreads}, comment, form)

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        with borrowed_card() as card, self._rate.measuring(self, batches, fixed):
            if not all(map(len, batches)):
                return empty(self.task.output)
            outputs: list[Column] = []
            flying: deque[Launch] = deque()
            try:
                for part, stream in zip(Part(batches).pieces(), cycle(card.streams)):
                    if len(flying) == len(card.streams):
                        outputs.append(self._finish(flying.popleft(), cancellation))
                    flying.append(self._launch(part, fixed, stream))
                    with contextlib.suppress(OutOfMemory):  # it is met again in its turn
                        flying[-1].start()
                while flying:
                    outputs.append(self._finish(flying.popleft(), cancellation))
            finally:
                for launch in flying:
                    launch.abandon()
        return concatenate(outputs)

    def _finish(self, launch: Launch, cancellation: Cancellation) -> Column:
        """What the card cannot finish is tried in a leaner way, and at last in native code."""
        part, fixed, stream = launch.part, launch.fixed, launch.stream
        retries: list[tuple[Part, Spread | None]] = []
        try:
            output = launch.finish(cancellation)
        except NoRoomForScratch:
            if launch.build.variant.mapping.spread is Spread.RECORDS:
                retries = [(part, Spread.LOOPS)]
        except OutOfMemory:
            if part.records > 1 and sum(map(bytes_of, fixed)) < stream.card.room() // 2:
                retries = [(half, None) for half in part.halves()]
        except Faulted:
            pass  # native code says which record, and why
        else:
            self._builds[launch.build.variant] = launch.build, launch.estimate
            return output
        if retries:
            again = (self._launch(each, fixed, stream, spread) for each, spread in retries)
            return concatenate([self._finish(each, cancellation) for each in again])
        try:
            return self._host(part.batches, fixed, cancellation)
        except KernelError as error:
            raise error._moved(part.before) from None

    def _launch(
        self, part: Part, fixed: Sequence[Column], stream: Stream, spread: Spread | None = None
    ) -> Launch:
        spread = spread or self._spread or self._mapper.choose(part.batches).spread
        variant = self._variant(part, spread, stream.card)
        if variant not in self._builds:
            started = time.thread_time()
            with jit.lock:  # so that nodes that need one build at once compile it once
                if variant not in self._builds:
                    build = Build(self.task, variant)
                    self._builds[variant] = build, MemoryEstimate(build)
            stream.card.kernel(self._builds[variant][0].ptx)
            self.compile_seconds += time.thread_time() - started
        return Launch(*self._builds[variant], part, fixed, stream)

    def _variant(self, part: Part, spread: Spread, card: Card) -> Variant:
        checked = self._options.checked
        if spread is Spread.RECORDS:
            return variant_for(self._mapper.over_records(part.batches), WARP, checked)
        are_few = part.records < _WARPS_THAT_FILL * card.multiprocessors
        # A region's filters count across the lanes, which only one warp can do.
        threads = WIDE_BLOCK if are_few and self._has_loops and not self.task.of_streams else WARP
        return variant_for(LaneMapping(spread), self._options.lanes or threads, checked)
