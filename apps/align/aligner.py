"""The Python API."""

import os

import numpy as np
from numpy.typing import NDArray

import streamlang as sl

from ..formats.letters import RESIDUES, Texts, coded
from .engine import Alignment, Compile, Engine
from .matrices import Matrix


class Aligner:
    """A gap of length k costs `gap_open + (k - 1) * gap_extend`.

    `compile` is as `sl.compile`; pass a `functools.partial` of that to choose a backend or plan.
    """

    def __init__(
        self,
        mode: str = "local",
        matrix: Matrix | str | os.PathLike[str] = "BLOSUM62",
        gap_open: int = 11,
        gap_extend: int = 1,
        *,
        method: str = "direct",
        compile: Compile = sl.compile,
    ) -> None:
        matrix = matrix if isinstance(matrix, Matrix) else Matrix.load(matrix)
        self._engine = Engine(mode, matrix, gap_open, gap_extend, compile, method)
        self._allowed = RESIDUES + matrix.letters.encode()

    def scores(self, queries: Texts, targets: Texts) -> NDArray[np.int64]:
        """The score of every pair: a row for each query."""
        return self._engine.scores(self._encode(queries), self._encode(targets))

    def alignments(self, queries: Texts, targets: Texts) -> list[Alignment]:
        """One best alignment of each query with the target in the same place."""
        rows, columns = self._encode(queries), self._encode(targets)
        if len(rows) != len(columns):
            raise sl.InputError(f"{len(rows)} queries cannot be paired with {len(columns)} targets")
        return self._engine.alignments(rows, columns)

    def _encode(self, texts: Texts) -> sl.Ragged:
        return coded(texts, self._engine.codes, self._allowed)
