"""The Python API."""

import math
import os

import numpy as np
from numpy.typing import NDArray

import streamlang as sl

from ..formats.letters import Texts, coded
from .alphabets import CODES
from .engine import Compile, Engine
from .library import Library
from .search import Hits, Search
from .significance import Thresholds
from .suitability import unsuitable


class Searcher:
    """`models` is a library or its path. `null2` corrects HMMER2 scores for biased composition.

    `compile` is as `sl.compile`; pass a `functools.partial` of that to choose a backend or plan.
    """

    def __init__(
        self,
        models: Library | str | os.PathLike[str],
        *,
        null2: bool = True,
        method: str = "direct",
        compile: Compile = sl.compile,
    ) -> None:
        self.library = models if isinstance(models, Library) else Library.load(models)
        self._engine = Engine(self.library._models, null2, compile, method)

    def search(
        self,
        sequences: Texts,
        *,
        evalue: float = 10.0,
        score: float = -math.inf,
        domain_evalue: float = math.inf,
        domain_score: float = -math.inf,
        cutoffs: str | None = None,
        database: str = "auto",
        z: float | None = None,
        alignments: bool = False,
    ) -> Hits:
        """The pairs and the domains that meet the thresholds."""
        thresholds = Thresholds(evalue, score, domain_evalue, domain_score, cutoffs)
        search = Search(
            self._engine, thresholds, database, z, domains=True, alignments=bool(alignments)
        )
        search.add(self._encode(sequences))
        return search.hits()

    def scores(self, sequences: Texts) -> NDArray[np.float32]:
        """The bits of every pair, with a row for each model. Without a path, minus infinity."""
        search = Search(self._engine, Thresholds(evalue=math.inf))
        search.add(self._encode(sequences))
        pairs = search.hits().pairs
        table = np.full((len(self.library), search.seen), -np.inf, np.float32)
        table[pairs["model"], pairs["sequence"]] = pairs["score"]
        return table

    def _encode(self, texts: Texts) -> sl.Ragged:
        sequences = coded(texts, CODES)
        if problem := unsuitable(self._engine.models, sequences):
            raise sl.InputError(problem)
        return sequences
