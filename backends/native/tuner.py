"""Chooses a recipe for each kind of batch by trials, and remembers it in the disk cache.

Trials cost about a second, so a task earns them by a batch that is long, or by a second one of a
kind that took a millisecond.
"""

import os
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from streamlang.errors import KernelError
from streamlang.ir.walk import functions_of, statement_count
from streamlang.runtime import cache as disk
from streamlang.runtime.backend import Cancellation
from streamlang.runtime.columns import Column, records_in, weight_of

from ..common.cache_key import identity_of, key_of_facts
from ..llvm import jit, profiling
from .execution import Execution
from .recipe import Recipe, Verdict
from .trial import Trial, slice_of
from .variants import Variants
from .ways import Ways

REPEATED_SECONDS, _LONG_SECONDS = 1e-3, 0.25  # of a batch that earns trials
_PROBED, _FEWEST_PROBED = 32, 1 << 12  # one record in so many is run to see if a batch is long
_LONGEST_SLICE = 0.5  # seconds
_MOST_SEARCHES = 6  # for one task in one process
_MOST_WEIGHED = 1 << 8
_LARGEST_PARALLEL = 800  # statements, beyond which one trial takes seconds


class Kind(NamedTuple):
    """Of a batch, in rough logarithms: those of one kind are taken to suit one recipe."""

    records: int
    record_size: int
    fixed_size: int

    @classmethod
    def of(cls, batches: Sequence[Column], fixed: Sequence[Column]) -> "Kind":
        samples = [batch[:: len(batch) // _MOST_WEIGHED + 1] for batch in batches]
        size, fixed_size = sum(weight_of(x) // len(x) for x in samples), sum(map(weight_of, fixed))
        records = min(max(map(len, batches)).bit_length() // 3, 3)
        return cls(records, size.bit_length() // 2, fixed_size.bit_length() // 3)


def is_tunable(variants: Variants) -> bool:
    """What an author has chosen stands, as does a large kernel that is laid out for the lanes."""
    task = variants.task
    sizes = (statement_count(x.body) for x in functions_of(task.function))
    is_laid_out = variants.mapper.parallel_share and sum(sizes) > _LARGEST_PARALLEL
    is_chosen = variants.spread or variants.options.lanes or task.function.hints.lanes
    is_off = os.environ.get("STREAMLANG_TUNING") == "off"
    return not (is_chosen or is_laid_out or is_off)


class Tuner:
    def __init__(self, usual: Execution) -> None:
        self.usual, self.task, self._options = usual, usual.task, usual.variants.options
        self.verdicts: dict[Kind, Verdict] = {}
        self.latest: dict[Kind, Variants] = {}  # what each last ran by
        self._seen: set[Kind] = set()
        self._ways = Ways(usual)
        self._search_seconds, self._searches = 0.0, 0
        self._lock = threading.Lock()  # held by the node that searches, for which none waits

    @property
    def compile_seconds(self) -> float:
        """With the trials'."""
        return self._search_seconds + self._ways.compile_seconds

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        """Trials are only of records that have run, as those after a fault might never end."""
        if not (count := records_in(batches)):
            return self.usual(batches, fixed, cancellation)
        kind = Kind.of(batches, fixed)
        is_new = kind not in self._seen and kind not in self.verdicts
        self._seen.add(kind)
        if is_new and not self._recall(kind) and count >= _FEWEST_PROBED:
            probe = slice_of(batches, 1 / _PROBED)
            try:
                seconds = self._timed(probe, fixed, cancellation)[1]
            except KernelError:  # a slice of a cross numbers its pairs differently
                return self.usual(batches, fixed, cancellation)
            if seconds * count / records_in(probe) >= _LONG_SECONDS:
                self._tune(kind, probe, seconds, fixed, cancellation)
        if verdict := self.verdicts.get(kind):
            way = self._ways.for_batch(verdict.recipe, batches, fixed)
            self.latest[kind] = way.variants
            return way(batches, fixed, cancellation)
        results, seconds = self._timed(batches, fixed, cancellation)
        if seconds >= REPEATED_SECONDS and not is_new and not self._recall(kind):
            self._tune(kind, batches, seconds, fixed, cancellation)
        return results

    def _timed(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> tuple[Column, float]:
        before = time.thread_time() - self.usual.compile_seconds
        results = self.usual(batches, fixed, cancellation)
        return results, max(time.thread_time() - self.usual.compile_seconds - before, 1e-9)

    def _tune(
        self,
        kind: Kind,
        batches: Sequence[Column],
        seconds: float,
        fixed: Sequence[Column],
        cancellation: Cancellation,
    ) -> None:
        from .search import Search  # a run that finds its verdict never imports the passes

        trial = Trial(batches, seconds)
        if self._searches >= _MOST_SEARCHES or trial.slice_seconds > _LONGEST_SLICE:
            self.verdicts[kind] = Verdict(Recipe(), [])
        elif self._lock.acquire(blocking=False):
            started, compiled = time.thread_time(), self.compile_seconds
            try:
                self._searches += 1
                with profiling.outside_kernels():  # most of what trials run is dropped
                    verdict = Search(self._ways, trial, batches, fixed, cancellation).verdict()
                self.verdicts[kind] = verdict
                self.latest[kind] = self._ways.for_batch(verdict.recipe, batches, fixed).variants
            finally:
                spent = time.thread_time() - started
                self._search_seconds += spent - (self.compile_seconds - compiled)
                self._lock.release()
            disk.keep(self._key(kind), verdict.to_bytes())

    def _key(self, kind: Kind) -> str:
        identity = *identity_of(self.task), self._options.checked, kind
        return key_of_facts(identity, jit.host(), "native")

    def _recall(self, kind: Kind) -> bool:
        if payload := disk.fetch(self._key(kind)):
            self.verdicts[kind] = Verdict.from_bytes(payload)
        return bool(payload)
