"""Runs a batch with narrowed tables, and again in full width the records that overflowed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from streamlang.errors import KernelError
from streamlang.ir.statements import FALSE
from streamlang.ir.task import Task
from streamlang.ir.types import BOOL, tuple_of
from streamlang.runtime.backend import Cancellation
from streamlang.runtime.columns import Column, Fields, concatenate

from .execution import Execution

_MOST_VOID = 0.3  # of a batch's records. Beyond that, narrowing has lost
_BATCHES_OF_REST = 8


@lru_cache(maxsize=64)
def with_void_flag(task: Task) -> Task:
    """Each result comes with a flag, which `narrow_tables` sets where it is not to be used."""
    function = task.function
    body = replace(function.body, results=(*function.body.results, FALSE))
    flagged = replace(function, body=body, returns=tuple_of(function.returns, BOOL))
    return replace(task, function=flagged)


class Speculation:
    def __init__(self, narrow: Execution, wide: Execution) -> None:
        self.variants, self._narrow, self._wide = narrow.variants, narrow, wide
        self._rest = 0  # batches that are to go straight to full width

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        if self._rest > 0:
            self._rest -= 1
        else:
            try:
                return self._speculate(batches[0], fixed, cancellation)
            except KernelError:  # which may come of an overflow, or not be the first
                self._rest = _BATCHES_OF_REST
        return self._wide(batches, fixed, cancellation)

    def _speculate(
        self, batch: Column, fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        pairs = self._narrow([batch], fixed, cancellation)
        assert isinstance(pairs, Fields)
        results, flags = pairs.columns
        if not len(void := np.flatnonzero(np.asarray(flags))):
            return results
        if len(void) > _MOST_VOID * len(batch):
            self._rest = _BATCHES_OF_REST
        places = np.arange(len(batch))
        places[void] = len(batch) + np.arange(len(void))
        return concatenate([results, self._wide([batch[void]], fixed, cancellation)])[places]
