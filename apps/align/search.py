"""Streams a file of targets past the queries, and gives the rows of the result."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import streamlang as sl
from streamlang.app import InputFile

from ..formats.feedback import Progress, with_progress
from ..formats.letters import Joined
from ..formats.sequences import sequence_batches
from .alphabets import EitherAlphabet
from .engine import Engine

_PAIRS_AT_ONCE = 1 << 21
_ROWS_AT_ONCE = 1 << 16


class Hits(NamedTuple):
    """Pairs, by columns. A query goes by its number."""

    queries: NDArray[np.intp]
    target_ids: NDArray[Any]
    targets: sl.Ragged
    scores: NDArray[np.int64]


class Search(NamedTuple):
    engine: Engine | EitherAlphabet
    queries: Joined
    file: InputFile
    progress: Callable[[float | None], None]

    def _scored(self) -> Iterator[tuple[NDArray[Any], sl.Ragged, NDArray[np.int64]]]:
        """The ids and residues of some targets, and a row of their scores for each query."""
        step = max(1, _PAIRS_AT_ONCE // len(self.queries))
        batches = sequence_batches(self.file, self.engine.codes)
        for (ids, residues), progress in with_progress(batches, self.file, self.progress):
            for start in range(0, len(ids), step):
                targets = residues.part(start, start + step)
                report = _part_of(progress, start / len(ids), len(targets) / len(ids))
                scores = self.engine.scores(self.queries, targets, report)
                yield np.array(ids[start : start + step], object), targets, scores

    def all_pairs(self) -> Iterator[Hits]:
        """Every pair, a target at a time: the one order that needs no memory of earlier ones."""
        for ids, targets, scores in self._scored():
            for start in range(0, scores.size, _ROWS_AT_ONCE):
                pairs = np.arange(start, min(start + _ROWS_AT_ONCE, scores.size))
                columns, rows = np.divmod(pairs, len(scores))
                yield Hits(rows, ids[columns], targets[columns], scores[rows, columns])

    def best_pairs(self, top: int) -> Iterator[Hits]:
        """Each query's `top` targets, best first. Of equal scores, the earlier target is first."""
        count = len(self.queries)
        kept = [np.empty((count, 0), dtype) for dtype in (object, object, np.int64)]
        for ids, targets, scores in self._scored():
            best = _best(scores, top)
            copies = np.empty(len(ids), object)
            for column in np.unique(best):
                copies[column] = targets[column].tobytes()
            new = ids[best], copies[best], np.take_along_axis(scores, best, 1)
            kept = [np.hstack(pair) for pair in zip(kept, new, strict=True)]
            best = _best(kept[2], top)
            kept = [np.take_along_axis(table, best, 1) for table in kept]
        rows = np.arange(count).repeat(kept[0].shape[1])
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            ids, texts, scores = (table.ravel()[part] for table in kept)
            yield Hits(rows[part], ids, sl.Ragged(b"".join(texts), list(map(len, texts))), scores)


def _part_of(progress: Progress, start: float, share: float) -> Progress:
    return lambda part: progress(start + part * share)


def _best(scores: NDArray[np.int64], top: int) -> NDArray[np.intp]:
    return np.argsort(-scores, axis=1, kind="stable")[:, :top]
