"""Runs the cascade on coded sequences, in whichever direction fills the lanes."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import streamlang as sl

from ..formats.calls import USUAL_RESIDUES, records_to_fill, residues_to_fill
from .models import Models
from .pairs import screen_pairs, trace_pairs
from .program import METHODS, cascade
from .readers.hmmer3 import length_scores

Compile = Callable[[Any], Callable[..., Any]]
Call = Callable[[], NDArray[Any]]  # gives the `records.Domain`s of the pairs that pass

_TYPICAL_LANES, _FILLS = 32, 8
_WORTH_A_CALL, _MOST_IDLE = 8, 16  # pairs; and lanes of a wide machine, for each of those
_CELLS_PER_CALL, _MOST_PAIRS = 3 * 10**10, 1 << 22
# In steps of all the lanes by one cell: a call, and laying a node of a model over the lanes.
_CALL_STEPS, _INTERLEAVING_STEPS = 350_000, 30
# Nearly every protein is traced in one strip.
_LEAST_STRIP = 2600


class Engine:
    def __init__(
        self, models: Models, null2: bool, compile: Compile, method: str = "direct"
    ) -> None:
        if method not in METHODS:
            raise sl.InputError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
        self.method = method
        self.models, self.null2, self.compiled = models, bool(null2), cache(compile)

    @property
    def residues_at_once(self) -> int:
        """Few models leave a wide machine idle, unless each batch has more sequences."""
        if self.method != "direct":
            return USUAL_RESIDUES
        return residues_to_fill(self.compiled(screen_pairs), int(self.models.facts["nodes"].sum()))

    def calls(
        self, sequences: sl.Ragged, least_bits: NDArray[np.float64], keep_paths: bool
    ) -> Iterator[tuple[float, Call]]:
        """Each with the share of the work that is done after it."""
        numbers = np.flatnonzero(sequences.lengths).astype(np.int32)
        letters, nodes = sequences[numbers], self.models.facts["nodes"]
        targets = {"number": numbers, "letters": letters, **length_scores(letters.lengths)}
        models = {**self.models.columns, "least_bits": least_bits}
        models_stream = _scanning_is_quicker(nodes, letters.lengths)
        stream, fixed = (models, targets) if models_stream else (targets, models)
        sizes = letters.lengths if models_stream else nodes
        if self.method == "rolling":
            self._require_room(int(letters.lengths.max(initial=0)))
        screened = bool(np.isfinite(least_bits).any())
        # A saved row costs 8 times a row of moves.
        height = max(_LEAST_STRIP, math.isqrt(8 * int(letters.lengths.max(initial=0))))
        rest = height, self.null2, keep_paths
        if self.method == "direct" and len(sizes) > 1:
            at_once = records_to_fill(self.compiled(screen_pairs))
            if (screened and not models_stream) or len(numbers) * len(nodes) / len(sizes) < at_once:
                yield from self._in_pairs(models, targets, at_once, rest)
                return
        program = self.compiled(cascade(models_stream, screened, self.method))
        for k, done in enumerate(np.cumsum(sizes) / sizes.sum()):
            yield done, partial(program, stream, record_of(fixed, k), *rest)

    def _in_pairs(
        self, models: dict[str, Any], targets: dict[str, Any], at_once: int, rest: tuple[Any, ...]
    ) -> Iterator[tuple[float, Call]]:
        """Each call has models enough for a few seconds, and to fill the machine several times."""
        numbers, count = targets["number"], len(self.models)
        targets = targets | {"number": np.arange(len(numbers), dtype=np.int32)}
        cells = targets["letters"].lengths.sum() * self.models.facts["nodes"].mean()
        step = max(_CELLS_PER_CALL / cells, _FILLS * at_once / len(numbers))
        step = math.ceil(min(step, _MOST_PAIRS / len(numbers)))

        def call(start: int) -> NDArray[Any]:
            some = record_of(models, slice(start, start + step))
            some["number"] = np.arange(len(some["number"]), dtype=np.int32)
            pairs = self.compiled(screen_pairs)(some, targets)
            found = self._traced(pairs, some, targets, at_once, rest)
            found["model"], found["sequence"] = start + found["model"], numbers[found["sequence"]]
            return found

        for start in range(0, count, step):
            yield min(start + step, count) / count, partial(call, start)

    def _traced(
        self,
        pairs: NDArray[Any],
        models: dict[str, Any],
        targets: dict[str, Any],
        at_once: int,
        rest: tuple[Any, ...],
    ) -> NDArray[Any]:
        """Lanes that share a model are five times as quick, so one with many pairs has a call."""
        owners, places = (pairs[name] for name in pairs.dtype.names or ())
        has_many = np.bincount(owners) >= max(_WORTH_A_CALL, at_once // _MOST_IDLE)
        found = [
            self.compiled(cascade(False, False))(
                record_of(targets, places[owners == k]), record_of(models, int(k)), *rest
            )
            for k in np.flatnonzero(has_many)
        ]
        if len(few := pairs[~has_many[owners]]) or not found:
            found.append(self.compiled(trace_pairs)(few, models, targets, *rest))
        whole: NDArray[Any] = np.concatenate(found)
        return whole[np.argsort(whole["model"], kind="stable")]

    def _require_room(self, residues: int) -> None:
        from .kernels.rolling import MOST_ROLLED

        largest = int(self.models.facts["nodes"].argmax())
        name, nodes = self.models.names[largest], self.models.facts["nodes"][largest]
        if min(nodes, residues) > MOST_ROLLED:
            raise sl.InputError(
                f"model '{name}' has {nodes:,} nodes, and against more than {MOST_ROLLED:,} "
                f"residues the coefficient memory holds {MOST_ROLLED:,}; use --method tiled"
            )


def record_of(columns: dict[str, Any], k: int | slice | NDArray[Any]) -> dict[str, Any]:
    return {name: record_of(x, k) if isinstance(x, dict) else x[k] for name, x in columns.items()}


def _scanning_is_quicker(nodes: NDArray[np.integer], residues: NDArray[np.integer]) -> bool:
    def steps(lengths: NDArray[np.integer]) -> int:
        """Records of like length run side by side."""
        return int(np.sort(lengths)[::-_TYPICAL_LANES].sum())

    searching = len(nodes) * _CALL_STEPS + int(nodes.sum()) * steps(residues)
    rows = int(residues.sum()) + len(residues) * _INTERLEAVING_STEPS
    return len(residues) * _CALL_STEPS + 1.3 * rows * steps(nodes) < searching
