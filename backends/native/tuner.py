"""Chooses a recipe for each kind of batch by trials, and remembers it in the disk cache.

Trials cost about a second, so a task earns them by a batch that is long, or by a second one of a
kind that took a millisecond. The search is greedy: a change is kept if it beats the best so far.
"""

import contextlib
import json
import os
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from streamlang.errors import CompileError
from streamlang.passes.target import LaneMapping, Spread
from streamlang.runtime import cache as disk
from streamlang.runtime.backend import Cancellation
from streamlang.runtime.columns import Column, bytes_of, weight_of

from ..common.batches import axes_of, shared_shapes
from ..common.cache_key import identity_of, key_of
from ..common.convention import PLAIN, Convention
from ..llvm import jit
from .builds import Build
from .execution import Execution
from .recipe import Recipe
from .speculation import Speculation, with_void_flag
from .trial import FEWEST_RECORDS, Run, Trial
from .variants import Variants

_REPEATED_SECONDS, _LONG_SECONDS = 1e-3, 0.25  # of a batch that earns trials
_PROBED, _FEWEST_PROBED = 32, 1 << 12  # one record in so many is run to see if a batch is long
_BUDGET, _LEAST_BUDGET = 1.65, 0.7  # seconds: with the usual build's compiling, and without
_LONGEST_SLICE = 0.5  # seconds
_MOST_SEARCHES, _MOST_SHAPES = 6, 4  # for one task in one process
_SMALL = 16  # the longest axis that becomes a constant
_MOST_WEIGHED = 1 << 8


class Kind(NamedTuple):
    """Of a batch, in rough logarithms: those of one kind are taken to suit one recipe."""

    records: int
    record_size: int
    fixed_size: int

    @classmethod
    def of(cls, batch: Column, fixed: Sequence[Column]) -> "Kind":
        sample = batch[:: len(batch) // _MOST_WEIGHED + 1]
        size, fixed_size = weight_of(sample) // len(sample), sum(map(weight_of, fixed))
        records = min(len(batch).bit_length() // 3, 3)
        return cls(records, size.bit_length() // 2, fixed_size.bit_length() // 3)


class Verdict(NamedTuple):
    recipe: Recipe
    trials: list[tuple[str, float, bool]]  # each change, its speedup, and whether it was kept


def is_tunable(variants: Variants) -> bool:
    """What an author has chosen stands."""
    task, mapper = variants.task, variants.mapper
    is_chosen = variants.spread or variants.options.lanes or task.function.hints.lanes
    is_off = os.environ.get("STREAMLANG_TUNING") == "off"
    return len(task.records) == 1 and not (is_chosen or mapper.parallel_share or is_off)


class Tuner:
    def __init__(self, usual: Execution) -> None:
        self.usual, self.task, self._options = usual, usual.task, usual.variants.options
        self.verdicts: dict[Kind, Verdict] = {}
        self.latest: dict[Kind, Variants] = {}  # what each last ran by
        self._seen: set[Kind] = set()
        self._ways: dict[tuple[Recipe, Convention], Execution | Speculation] = {}
        self._shapes: set[Convention] = set()
        self._search_seconds, self._searches = 0.0, 0
        self._lock = threading.Lock()  # held by the node that searches, for which none waits

    @property
    def compile_seconds(self) -> float:
        """With the trials'."""
        ways = (self.usual, *self._ways.values())
        return self._search_seconds + sum(way.variants.compile_seconds for way in ways)

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        """Trials are only of records that have run, as those after a fault might never end."""
        if not len(batch := batches[0]):
            return self.usual(batches, fixed, cancellation)
        kind = Kind.of(batch, fixed)
        is_new = kind not in self._seen and kind not in self.verdicts
        self._seen.add(kind)
        if is_new and not self._recall(kind) and len(batch) >= _FEWEST_PROBED:
            probe = batch[: max(len(batch) // _PROBED, FEWEST_RECORDS)]
            seconds = self._timed(probe, fixed, cancellation)[1]
            if seconds * len(batch) / len(probe) >= _LONG_SECONDS:
                self._tune(kind, probe, seconds, fixed, cancellation)
        if verdict := self.verdicts.get(kind):
            way = self.way_for(verdict.recipe, batch, fixed)
            self.latest[kind] = way.variants
            return way(batches, fixed, cancellation)
        results, seconds = self._timed(batch, fixed, cancellation)
        if seconds >= _REPEATED_SECONDS and not self._recall(kind) and not is_new:
            self._tune(kind, batch, seconds, fixed, cancellation)
        return results

    def _timed(
        self, batch: Column, fixed: Sequence[Column], cancellation: Cancellation
    ) -> tuple[Column, float]:
        before = time.thread_time() - self.usual.compile_seconds
        results = self.usual([batch], fixed, cancellation)
        return results, max(time.thread_time() - self.usual.compile_seconds - before, 1e-9)

    def _tune(
        self,
        kind: Kind,
        batch: Column,
        seconds: float,
        fixed: Sequence[Column],
        cancellation: Cancellation,
    ) -> None:
        trial = Trial(batch, seconds)
        if self._searches >= _MOST_SEARCHES or trial.slice_seconds > _LONGEST_SLICE:
            self.verdicts[kind] = Verdict(Recipe(), [])
        elif self._lock.acquire(blocking=False):
            started, compiled = time.thread_time(), self.compile_seconds
            try:
                self._searches += 1
                self.verdicts[kind] = verdict = self._search(trial, batch, fixed, cancellation)
                self.latest[kind] = self.way_for(verdict.recipe, batch, fixed).variants
            finally:
                spent = time.thread_time() - started
                self._search_seconds += spent - (self.compile_seconds - compiled)
                self._lock.release()
            disk.keep(self._key(kind), json.dumps(verdict).encode())

    def _key(self, kind: Kind) -> str:
        return key_of((*identity_of(self.task), self._options.checked, kind), jit.host(), "native")

    def _recall(self, kind: Kind) -> bool:
        if payload := disk.fetch(self._key(kind)):
            (spread, *choices), trials = json.loads(payload)
            self.verdicts[kind] = Verdict(Recipe(spread and Spread(spread), *choices), trials)
        return bool(payload)

    def _search(
        self, trial: Trial, batch: Column, fixed: Sequence[Column], cancellation: Cancellation
    ) -> Verdict:
        from .proposals import (  # a run that finds its verdict never imports the passes
            Proposer,
            Sample,
        )

        promises = _promises_of(batch, fixed)
        usual, last = self.usual.variants, time.thread_time()
        in_turn = usual.runs_in_turn([batch])
        build = usual.build(LaneMapping(Spread.LOOPS)) if in_turn else usual.choose([batch])[0]
        verdict, deadline = (
            Verdict(Recipe(), []),
            last + max(_BUDGET - usual.compile_seconds, _LEAST_BUDGET),
        )

        def best() -> tuple[Recipe, Build]:
            return verdict.recipe._replace(spread=build.mapping.spread), build

        def way(recipe: Recipe) -> Execution | Speculation:
            return self._way(recipe, promises if recipe.specialises else PLAIN)

        def run(recipe: Recipe) -> Run:
            compiled = way(recipe)
            return lambda records: compiled([records], fixed, cancellation)

        sample = Sample(
            len(batch),
            bytes_of(batch),
            sum(map(bytes_of, fixed)),
            trial.seconds / weight_of(batch),
            promises,
        )
        is_checked = self._options.checked is not False
        for recipe, change, wanted in Proposer(self.task, sample, best).proposals(is_checked):
            with contextlib.suppress(CompileError):
                speedup = trial.speedup(run(verdict.recipe), run(recipe), wanted)
                verdict.trials.append((change, speedup, speedup > wanted))
                if speedup > wanted:
                    verdict = verdict._replace(recipe=recipe)
                    build = next(iter(way(recipe).variants.builds.values()))
            before, last = last, time.thread_time()
            if last + (last - before) > deadline:
                break
        return verdict

    def way_for(
        self, recipe: Recipe, batch: Column, fixed: Sequence[Column]
    ) -> Execution | Speculation:
        """After a few sets of sizes, the rest share a build."""
        if not recipe.specialises:
            return self._way(recipe, PLAIN)
        promises = _promises_of(batch, fixed)
        if len(self._shapes) < _MOST_SHAPES:
            self._shapes.add(promises)
        is_kept = promises in self._shapes
        return self._way(recipe, promises if is_kept else promises._replace(known=()))

    def _way(self, recipe: Recipe, promises: Convention) -> Execution | Speculation:
        if recipe == Recipe():
            return self.usual
        if (recipe, promises) not in self._ways:
            task = with_void_flag(self.task) if recipe.bits else self.task
            way = Execution(Variants(task, self._options, recipe, promises))
            self._ways[recipe, promises] = Speculation(way, self.usual) if recipe.bits else way
        return self._ways[recipe, promises]


def _promises_of(batch: Column, fixed: Sequence[Column]) -> Convention:
    own = shared_shapes(batch)
    is_regular = 0 < axes_of(batch) == sum(x is not None for x in own)
    lengths = [*own, *(length for column in fixed for length in shared_shapes(column))]
    known = tuple(x if x and x <= _SMALL else None for x in lengths)
    return Convention(regular=is_regular, known=known if any(known) else ())
