"""Streams a file of targets past the queries, and gives the rows of the result."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlang.app import InputFile

from ..formats.sequences import Sequences, sequence_batches
from .aligner import Aligner

_PAIRS_PER_BATCH = 1 << 22
Progress = Callable[[float | None], None]


class Hits(NamedTuple):
    """Pairs, by columns. A query goes by its number."""

    queries: NDArray[np.intp]
    target_ids: NDArray[Any]
    target_residues: NDArray[Any]
    scores: NDArray[np.int64]


def _objects(items: list[Any]) -> NDArray[Any]:
    return np.fromiter(items, object, len(items))


def _scored_batches(
    aligner: Aligner, queries: Sequences, file: InputFile, progress: Progress
) -> Iterator[tuple[NDArray[Any], NDArray[Any], NDArray[np.int64]]]:
    """The ids and residues of a batch of targets, and a row of scores for each query."""
    before = 0.0
    records = max(1, min(1 << 16, _PAIRS_PER_BATCH // len(queries.ids)))
    for batch in sequence_batches(file, records=records):
        after = file.fraction_read

        def report(part: float, before: float = before, after: float | None = after) -> None:
            progress(after and before + part * (after - before))

        scores = aligner.scores(queries.residues, batch.residues, report)
        yield _objects(batch.ids), _objects(batch.residues), scores
        before = after or 0


def all_pairs(
    aligner: Aligner, queries: Sequences, file: InputFile, progress: Progress
) -> Iterator[Hits]:
    """Every pair, a target at a time: the one order that needs no memory of earlier targets."""
    count = len(queries.ids)
    for ids, residues, scores in _scored_batches(aligner, queries, file, progress):
        numbers = np.tile(np.arange(count), len(ids))
        yield Hits(numbers, ids.repeat(count), residues.repeat(count), scores.T.ravel())


def best_pairs(
    aligner: Aligner, queries: Sequences, file: InputFile, progress: Progress, top: int
) -> Iterator[Hits]:
    """Each query's `top` targets, best first. Of equal scores, the earlier target comes first."""
    count = len(queries.ids)
    kept = [np.empty((count, 0), dtype) for dtype in (object, object, np.int64)]
    for batch in _scored_batches(aligner, queries, file, progress):
        best = np.argsort(-batch[2], axis=1, kind="stable")[:, :top]
        new = batch[0][best], batch[1][best], np.take_along_axis(batch[2], best, 1)
        kept = [np.hstack(pair) for pair in zip(kept, new, strict=True)]
        best = np.argsort(-kept[2], axis=1, kind="stable")[:, :top]
        kept = [np.take_along_axis(table, best, 1) for table in kept]
    yield Hits(np.arange(count).repeat(kept[0].shape[1]), *(table.ravel() for table in kept))
