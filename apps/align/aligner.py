"""The Python API: prepares sequences, and runs the narrowest cells that suffice."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

import streamlang as sl

from .kernels import TOO_NARROW, Scoring
from .matrices import Matrix
from .program import MODES, alignments, score_program, widths

Texts = Sequence[str | bytes]

MAX_GAP_COST = 10_000
_CELLS_PER_CALL = 10**10  # between reports of progress
_TYPICAL_LANES = 32
_LARGEST_TRACED_SCORE = 2**29


@dataclass(frozen=True)
class Alignment:
    """Positions count from 1 and include their ends. An empty alignment has 0s and no CIGAR."""

    score: int
    query_start: int
    query_end: int
    target_start: int
    target_end: int
    cigar: str


class Aligner:
    """A gap of length k costs `gap_open + (k - 1) * gap_extend`.

    `compile` is as `sl.compile`; pass a `functools.partial` of that to choose a backend or plan.
    """

    def __init__(
        self,
        mode: str = "local",
        matrix: Matrix | str = "BLOSUM62",
        gap_open: int = 11,
        gap_extend: int = 1,
        *,
        compile: Callable[[Any], Callable[..., Any]] = sl.compile,
    ) -> None:
        if mode not in MODES:
            raise sl.InputError(f"the mode must be one of {', '.join(MODES)}, not '{mode}'")
        if not (0 <= gap_open <= MAX_GAP_COST and 0 <= gap_extend <= MAX_GAP_COST):
            raise sl.InputError(f"gap costs must be between 0 and {MAX_GAP_COST}")
        matrix = matrix if isinstance(matrix, Matrix) else Matrix.load(matrix)
        self._mode, self._codes, self._compiled = mode, matrix.codes, cache(compile)
        scores: Any = matrix.scores
        self._scoring = Scoring(scores, int(scores.max()), gap_open, gap_extend)
        self._mirrored = replace(self._scoring, matrix=scores.T.copy())

    def scores(
        self, queries: Texts, targets: Texts, progress: Callable[[float], None] | None = None
    ) -> NDArray[np.int64]:
        """The score of every pair: a row for each query. `progress` gets the fraction done."""
        rows, columns = self._encode(queries), self._encode(targets)
        # The kernel's targets share the lanes, so that part goes to the side that fills them best.
        if _lane_use(rows) > 1.2 * _lane_use(columns):
            return self._table(columns, rows, self._mirrored, progress).T
        return self._table(rows, columns, self._scoring, progress)

    def alignments(self, queries: Texts, targets: Texts) -> list[Alignment]:
        """One best alignment of each query with the target in the same place."""
        rows, columns = self._encode(queries), self._encode(targets)
        if len(rows) != len(columns):
            raise sl.InputError(f"{len(rows)} queries cannot be paired with {len(columns)} targets")
        longest, scoring = int(columns.lengths.max(initial=0)), self._scoring
        step = max(scoring.best_match, scoring.gap_open, scoring.gap_extend)
        if (int(rows.lengths.max(initial=0)) + longest) * step > _LARGEST_TRACED_SCORE:
            raise sl.InputError("these sequences are too long to trace with such large scores")
        strip = max(64, math.isqrt(8 * longest))  # a saved column costs 8 times a column of moves
        traced = self._compiled(alignments)(rows, columns, scoring, MODES.index(self._mode), strip)
        return [
            Alignment(score, i + 1, i_end, j + 1, j_end, cigar.tobytes().decode())
            if len(cigar)
            else Alignment(score, 0, 0, 0, 0, "")
            for score, i, i_end, j, j_end, cigar in traced.tolist()
        ]

    def _encode(self, texts: Texts) -> sl.Ragged:
        if isinstance(texts, str | bytes):
            raise sl.InputError("pass a list of sequences, even if there is only one")
        raw = [text.encode("ascii", "replace") if isinstance(text, str) else text for text in texts]
        return sl.Ragged(b"".join(raw).translate(self._codes), list(map(len, raw)))

    def _table(
        self,
        rows: sl.Ragged,
        columns: sl.Ragged,
        scoring: Scoring,
        progress: Callable[[float], None] | None,
    ) -> NDArray[np.int64]:
        table = np.empty((len(rows), len(columns)), np.int64)
        narrowest, *wider = widths(self._mode)
        cells = np.cumsum(rows.lengths, dtype=float) * columns.lengths.sum()
        cuts = np.flatnonzero(np.diff(cells // _CELLS_PER_CALL)) + 1
        for start, stop in zip([0, *cuts], [*cuts, len(rows)], strict=True):
            part = table[start:stop]
            part.flat = self._score(narrowest, rows[start:stop], columns, scoring)
            for bits in wider:
                for row in start + np.flatnonzero((part == TOO_NARROW).any(axis=1)):
                    again = np.flatnonzero(table[row] == TOO_NARROW)
                    table[row, again] = self._score(
                        bits, rows[row : row + 1], columns[again], scoring
                    )
            if progress and stop:
                progress(cells[stop - 1] / max(cells[-1], 1))
        return table

    def _score(self, bits: int, rows: sl.Ragged, columns: sl.Ragged, scoring: Scoring) -> Any:
        return self._compiled(score_program(self._mode, bits))(rows, columns, scoring)


def _lane_use(sequences: sl.Ragged) -> float:
    """About how many lanes are busy when sequences of like length run side by side."""
    steps = np.sort(sequences.lengths)[::-_TYPICAL_LANES].sum()
    return float(sequences.lengths.sum() / max(steps, 1))
