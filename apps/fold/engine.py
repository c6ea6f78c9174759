"""Runs the program on sequences of like length, in the narrowest cells that suffice."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

import streamlang as sl

from ..formats.feedback import Progress
from .energies.model import Model
from .kernels.cells import NARROW, WIDE, Cells
from .kernels.traceback import TOO_NARROW
from .program import fold_program

Compile = Callable[[Any], Callable[..., Any]]

# A natural RNA much longer than this is likely to be too stable for narrow cells.
_LONGEST_NARROW = 600
# Lanes wait for the longest sequence among them, so no call mixes lengths across these bounds.
_LENGTH_CLASSES = (64, 256, _LONGEST_NARROW + 1)
# A plan that parts the stages may hold the matrices of a whole call.
_CELLS_PER_CALL = 1 << 26


def why_too_long(length: int) -> str | None:
    needed = 2 * length**2 * WIDE.bits // 8
    if needed <= (memory := _memory()):
        return None
    sizes = f"{needed / 2**30:,.1f} GiB of memory to fold, and there are {memory / 2**30:,.1f} GiB"
    return f"a sequence of {length:,} bases needs {sizes}"


@cache
def _memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


class Engine:
    def __init__(self, model: Model, compile: Compile, method: str) -> None:
        self.model, self._compiled, self._method = model, cache(compile), method

    def fold(self, sequences: sl.Ragged, progress: Progress | None = None) -> NDArray[Any]:
        """A `Folded` for each sequence."""
        lengths = sequences.lengths
        if problem := why_too_long(int(lengths.max(initial=0))):
            raise sl.InputError(problem)
        results = np.empty(len(lengths), [("energy", np.int32), ("structure", object)])
        work, done = (lengths + 100.0) * lengths * lengths + 1, 0.0
        for chosen in _calls(lengths):
            longest, again = int(lengths[chosen[0]]), chosen
            for cells in self._widths(longest):
                program = fold_program(cells, self._method)
                results[again] = self._compiled(program)(sequences[again], self.model)
                again = again[results["energy"][again] == TOO_NARROW]
                if not len(again):
                    break
            else:
                raise sl.InputError("these parameters give energies that are too large to add up")
            if progress:
                progress((done := done + work[chosen].sum()) / work.sum())
        return results

    def _widths(self, longest: int) -> Iterator[Cells]:
        wanted = (NARROW, WIDE) if longest <= _LONGEST_NARROW else (WIDE,)
        return (cells for cells in wanted if cells.suit(self.model, longest))


def _calls(lengths: NDArray[np.integer]) -> list[NDArray[np.intp]]:
    """The sequences for each call of the program, longest first."""
    order = np.argsort(-lengths, kind="stable")
    classes = np.searchsorted(_LENGTH_CLASSES, lengths[order], side="right")
    filled = np.cumsum(lengths[order].astype(np.int64) ** 2) // _CELLS_PER_CALL
    cuts = np.flatnonzero(np.diff(classes) | np.diff(filled)) + 1
    return np.split(order, cuts) if len(order) else []
