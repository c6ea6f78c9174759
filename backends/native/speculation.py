"""Runs a batch with narrowed tables, and again in the next width the records that overflowed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from streamlang.errors import KernelError
from streamlang.ir.statements import FALSE
from streamlang.ir.task import Task
from streamlang.ir.types import BOOL, tuple_of
from streamlang.runtime.backend import Cancellation
from streamlang.runtime.columns import Column, Fields, NDArray, concatenate

from ..common.convention import PLAIN
from .execution import Execution
from .recipe import Recipe
from .variants import Variants

_MOST_VOID = 0.3  # of a batch's records. Beyond that, narrowing has lost
_BATCHES_OF_REST = 8
# Lanes that share a first record need not gather from it, but each such record takes a call.
_WORTH_A_CROSS, _MOST_CROSSES = 3, 8


@lru_cache(maxsize=64)
def with_void_flag(task: Task) -> Task:
    """Each result comes with a flag, which `narrow_tables` sets where it is not to be used."""
    function = task.function
    body = replace(function.body, results=(*function.body.results, FALSE))
    flagged = replace(function, body=body, returns=tuple_of(function.returns, BOOL))
    return replace(task, function=flagged)


class Speculation:
    def __init__(self, narrow: Execution, wide: "Execution | Speculation") -> None:
        self.variants, self._narrow, self._wide = narrow.variants, narrow, wide
        self._full: Variants = wide.variants if isinstance(wide, Execution) else wide._full
        self._rest = 0  # batches that are to go straight to the next width
        self._zipped: Execution | None = None
        self.has_lost = False

    def start_afresh(self) -> None:
        """For batches of another kind."""
        self._rest, self.has_lost = 0, False
        if isinstance(self._wide, Speculation):
            self._wide.start_afresh()

    @property
    def compile_seconds(self) -> float:
        return sum(x.compile_seconds for x in (self._narrow, self._zipped) if x)

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        if self._rest > 0:
            self._rest -= 1
        else:
            try:
                return self._speculate(batches, fixed, cancellation)
            except KernelError:  # which may come of an overflow, or not be the first
                self._rest, self.has_lost = _BATCHES_OF_REST, True
        return self._wide(batches, fixed, cancellation)

    def _speculate(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        flagged = self._narrow(batches, fixed, cancellation)
        assert isinstance(flagged, Fields)
        results, flags = flagged.columns
        if not len(void := np.flatnonzero(np.asarray(flags))):
            return results
        if len(void) > _MOST_VOID * len(results):
            self._rest, self.has_lost = _BATCHES_OF_REST, True
        places = np.arange(len(results))
        places[void] = len(results) + np.arange(len(void))
        return concatenate([results, self._again(batches, void, fixed, cancellation)])[places]

    def _again(
        self,
        batches: Sequence[Column],
        void: NDArray,
        fixed: Sequence[Column],
        cancellation: Cancellation,
    ) -> Column:
        if len(batches) == 1:
            return self._wide([batches[0][void]], fixed, cancellation)
        (xs, ys), (rows, columns) = batches, np.divmod(void, len(batches[1]))
        if len(ys) == 1:
            return self._wide([xs[rows], ys], fixed, cancellation)
        firsts = np.flatnonzero(np.diff(rows, prepend=-1))
        if len(firsts) > min(max(len(void) // _WORTH_A_CROSS, 1), _MOST_CROSSES):
            pairs = Fields(tuple_of(*self._full.task.records), [xs[rows], ys[columns]])
            return self._for_scattered_pairs()([pairs], fixed, cancellation)
        crosses = zip(rows[firsts], np.split(columns, firsts[1:]), strict=True)
        return concatenate(
            [self._wide([xs[k : k + 1], ys[own]], fixed, cancellation) for k, own in crosses]
        )

    def _for_scattered_pairs(self) -> Execution:
        if not self._zipped:
            usual = self._full
            task = replace(usual.task, records=(tuple_of(*usual.task.records),))
            self._zipped = Execution(Variants(task, usual.options, Recipe(), PLAIN, usual.compiler))
        return self._zipped
