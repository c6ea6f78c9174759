"""Runs a task on a card, copying one part of a batch while the last is worked on."""

import contextlib
import time
from collections import deque
from collections.abc import Iterator, Sequence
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
from .abi import PAIRED, WIDE_BLOCK
from .builds import Build, variant_for
from .cards import Card, borrowed_card
from .driver import OutOfMemory
from .host import HostTask, Rate, share_of_host
from .launch import Faulted, Launch, NoRoomForScratch, Setting
from .memory_estimate import MemoryEstimate
from .occupancy import FEW_WARPS, USUAL_WARPS, Choice, Occupancy
from .parts import Part
from .streams import Stream

_WARPS_THAT_FILL = 4  # a multiprocessor
_FOUND_SECONDS = 1e-3  # code that takes no longer to get was there already
_LISTED_SHARED_BYTES = 2 << 10  # for a group, as on the least of the cards
_TITLES = {Spread.RECORDS: "a record in each thread", Spread.LOOPS: "a record in each warp"}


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
        self._builds: dict[Variant, Build] = {}
        self._estimates: dict[Build, MemoryEstimate] = {}
        self._occupancies: dict[tuple[Variant, str], Occupancy] = {}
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
            build = Build(self.task, variant_for(LaneMapping(spread), WARP, self._options.checked))
            shared = MemoryEstimate(build).shared_memory(_LISTED_SHARED_BYTES)
            return build.listing(kind, frozenset(k for k, x in enumerate(shared) if x), USUAL_WARPS)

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
            started, parts = time.perf_counter() - self.compile_seconds, [*Part(batches).pieces()]
            try:
                for part, stream in zip(parts, cycle(card.streams)):
                    if len(flying) == len(card.streams):
                        outputs.append(self._finish(flying.popleft(), cancellation))
                    flying.append(last := self._launch(part, fixed, card, stream))
                    with contextlib.suppress(OutOfMemory):  # it is met again in its turn
                        last.start()
                while flying:
                    outputs.append(self._finish(flying.popleft(), cancellation))
            finally:
                for launch in flying:
                    launch.abandon()
            seconds = time.perf_counter() - self.compile_seconds - started
            self._tune(last, seconds, len(parts), cancellation)
        return concatenate(outputs)

    def _tune(self, last: Launch, seconds: float, launches: int, stop: Cancellation) -> None:
        def again(choice: Choice) -> None:
            self._finish(
                self._launch(last.part, last.fixed, last.card, last.stream, None, choice), stop
            )

        occupancy = self._occupancy(self._variant(last.part, None, last.card), last.card)
        occupancy.note(seconds, seconds / launches, again if last.fills_the_card else None)

    def _finish(self, launch: Launch, cancellation: Cancellation) -> Column:
        """What the card cannot finish is tried in a leaner way, and at last in native code."""
        part, fixed, card, stream = launch.part, launch.fixed, launch.card, launch.stream
        retries: list[tuple[Part, Spread | None]] = []
        try:
            output = launch.finish(cancellation)
        except NoRoomForScratch:
            if launch.build.variant.mapping.spread is Spread.RECORDS:
                retries = [(part, Spread.LOOPS)]
        except OutOfMemory:
            if part.records > 1 and sum(map(bytes_of, fixed)) < card.room() // 2:
                retries = [(half, None) for half in part.halves()]
        except Faulted:
            pass  # native code says which record, and why
        else:
            self._estimates[launch.build] = launch.estimate
            return output
        if retries:
            again = (self._launch(each, fixed, card, stream, spread) for each, spread in retries)
            return concatenate([self._finish(each, cancellation) for each in again])
        try:
            return self._host(part.batches, fixed, cancellation)
        except KernelError as error:
            raise error._moved(part.before) from None

    def _launch(
        self,
        part: Part,
        fixed: Sequence[Column],
        card: Card,
        stream: Stream,
        spread: Spread | None = None,
        choice: Choice | None = None,
    ) -> Launch:
        variant = self._variant(part, spread, card)
        warps, is_paired = choice or self._occupancy(variant, card).choice
        # Pairs halve the warps, so they are for a part that has warps to spare.
        if is_paired and part.records >= PAIRED * _WARPS_THAT_FILL * card.multiprocessors:
            variant = variant_for(variant.mapping, PAIRED, variant.checked)
        build = self._build(variant)
        # A part that leaves room on the card may as well have the registers.
        threads = part.records * build.threads // build.records_in_hand
        if not choice and threads <= FEW_WARPS * WARP * card.multiprocessors:
            warps = FEW_WARPS
        estimate = self._estimates.get(build) or MemoryEstimate(build)
        return Launch(Setting(build, estimate, warps, self._kernel), part, fixed, card, stream)

    def _occupancy(self, variant: Variant, card: Card) -> Occupancy:
        if (key := (variant, card.name)) not in self._occupancies:
            self._occupancies[key] = Occupancy(self._build(variant), card)
        return self._occupancies[key]

    @contextlib.contextmanager
    def _compiling(self) -> Iterator[None]:
        started = time.thread_time()
        yield
        if (seconds := time.thread_time() - started) > _FOUND_SECONDS:
            self.compile_seconds += seconds

    def _build(self, variant: Variant) -> Build:
        if variant not in self._builds:
            with self._compiling(), jit.lock:  # so that nodes that need one at once compile it once
                self._builds[variant] = self._builds.get(variant) or Build(self.task, variant)
        return self._builds[variant]

    def _kernel(self, card: Card, build: Build, in_shared: frozenset[int], warps: int) -> object:
        with self._compiling():
            return card.modules.kernel(build.ptx(in_shared, warps))

    def _variant(self, part: Part, spread: Spread | None, card: Card) -> Variant:
        spread = spread or self._spread or self._mapper.choose(part.batches).spread
        if self._mapper.loops_fill_lanes and part.records <= FEW_WARPS * card.multiprocessors:
            spread = self._spread or Spread.LOOPS  # there is a warp for each, however short
        checked = self._options.checked
        if spread is Spread.RECORDS:
            return variant_for(self._mapper.over_records(part.batches), WARP, checked)
        are_few = part.records < _WARPS_THAT_FILL * card.multiprocessors
        # A region's filters count across the lanes, which only one warp can do.
        threads = WIDE_BLOCK if are_few and self._has_loops and not self.task.of_streams else WARP
        lanes = self._options.lanes
        return variant_for(
            LaneMapping(spread), lanes if lanes in (WARP, WIDE_BLOCK) else threads, checked
        )
