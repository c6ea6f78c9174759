"""Formats a table of scores in a kernel: in Python, a row takes as long as a short pair."""

from collections.abc import Sequence

import numpy as np

import streamlang as sl
from streamlang.app import TableWriter

from ..formats.putting import LONGEST_NUMBER, Bytes, put, put_number
from .search import Scored
from .strands import SIGNS

Texts = sl.Array[Bytes]

_ROWS_IN_A_RECORD, _RECORDS_IN_A_CALL = 1 << 11, 1 << 8


@sl.kernel(lanes=1)
def rows_from(
    first: sl.i32,
    scores: sl.Matrix[sl.i64],
    is_minus: sl.Matrix[bool],
    queries: Texts,
    targets: Texts,
    endings: Texts,
) -> Bytes:
    """A row is its query's text, its target's, its score and its strand's ending."""
    count = min(_ROWS_IN_A_RECORD, len(queries) * len(targets) - first)
    size = count * (LONGEST_NUMBER + len(endings[0]))
    t, q = divmod(first, len(queries))
    for _ in range(count):
        size += len(queries[q]) + len(targets[t])
        t, q = (t, q + 1) if q + 1 < len(queries) else (t + 1, 0)
    text, at = sl.scratch(sl.u8, size), 0
    t, q = divmod(first, len(queries))
    for _ in range(count):
        at = put(text, put(text, at, queries[q]), targets[t])
        at = put(text, put_number(text, at, scores[q, t]), endings[sl.i32(is_minus[q, t])])
        t, q = (t, q + 1) if q + 1 < len(queries) else (t + 1, 0)
    return text[:at]


@sl.program
def rows(
    firsts: sl.Stream[sl.i32],
    scores: sl.Matrix[sl.i64],
    is_minus: sl.Matrix[bool],
    queries: Texts,
    targets: Texts,
    endings: Texts,
) -> sl.Stream[Bytes]:
    return firsts.map(
        rows_from,
        scores=scores,
        is_minus=is_minus,
        queries=queries,
        targets=targets,
        endings=endings,
    )


class ScoreWriter:
    """For a `table` whose columns are query, target, score and perhaps strand."""

    def __init__(self, table: TableWriter, query_ids: Sequence[str], nodes: int) -> None:
        self._table, self._rows, self._nodes = table, sl.compile(rows, nodes=nodes), nodes
        opening, between, self._before_score, *strand, end = table.around_cells()
        self._queries = _texts(opening, table.spelled(query_ids), between)
        signs = table.spelled(SIGNS) if strand else ["", ""]
        self._endings = _texts("".join(strand), signs, end)

    def write(self, scored: Scored) -> None:
        targets = _texts("", self._table.spelled(scored.ids), self._before_score)
        tables = map(np.ascontiguousarray, (scored.scores, scored.is_minus))
        fixed = *tables, self._queries, targets, self._endings
        firsts = np.arange(0, scored.scores.size, _ROWS_IN_A_RECORD, dtype=np.int32)
        step = _RECORDS_IN_A_CALL * (1 + self._nodes // 16)
        for start in range(0, len(firsts), step):
            for text in self._rows(firsts[start : start + step], *fixed):
                self._table.write_spelled(text.data)


def _texts(before: str, cells: Sequence[str], after: str) -> sl.Ragged:
    """Each cell between `before` and `after`."""
    text = before + (after + before).join(cells) + after
    if not text.isascii():
        return sl.Ragged(text.encode(), [len((before + x + after).encode()) for x in cells])
    lengths = np.fromiter(map(len, cells), np.int64, len(cells)) + len(before + after)
    return sl.Ragged(text.encode(), lengths)
