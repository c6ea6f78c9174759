"""Formats columns as rows of text. A kernel does many rows, so that they do not hold the GIL."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

import streamlang as sl

from .letters import Joined

# One number or text for all the rows, or one for each.
Column = float | str | Sequence[Any] | np.ndarray[Any, Any]

_CONVERSION = re.compile(r"([^%]*)(?:%(-?)(\*|\d*)(?:\.(\*|\d+))?([cdfgs])|\Z)")
# For fewer rows, loading the kernel takes longer than it saves.
_WORTH_A_KERNEL = 1 << 11


def printf(format: str, *columns: Column) -> Joined:
    """`format % row` for each row, in UTF-8. Numbers have up to 12 digits, and `*` is positive.

    It may have %c, %d, %f, %g and %s. Texts are `str`, or the arrays of a `Joined`.
    """
    count = len(next(x for x in columns if not isinstance(x, int | float | str)))
    if count >= _WORTH_A_KERNEL:
        return _printer(format)(count, columns)
    rows = zip(*(_listed(x, count) for x in columns), strict=True)
    return Joined.of(list(map(format.__mod__, rows)))


def _listed(column: Column, count: int) -> Sequence[Any]:
    if isinstance(column, int | float | str):
        return [column] * count
    if isinstance(column, Joined):
        return column.texts()
    return column.tolist() if isinstance(column, np.ndarray) else column


@cache
def _rows() -> Callable[..., Any]:
    from .printf_rows import print_rows

    return sl.compile(print_rows, nodes=1)


@cache
def _printer(format: str) -> Callable[[int, Sequence[Column]], Joined]:
    from .printf_rows import conversion

    parts = _CONVERSION.findall(format)
    conversions = [conversion(*x) for x in parts]
    taken = (x for _, _, *numbers, kind in parts for x in ["d"] * numbers.count("*") + [kind] if x)
    are_texts = [kind == "s" for kind in taken]

    def printed(count: int, columns: Sequence[Column]) -> Joined:
        numbers, texts = np.empty((len(columns), count)), [Joined.of([])]
        for values, column, is_text in zip(numbers, columns, are_texts, strict=True):
            if is_text:
                own = column if isinstance(column, Joined) else Joined.of(_listed(column, 1))
                values[:] = sum(map(len, texts)) + np.arange(len(own))
                texts.append(own)
            else:
                values[:] = column
        rows = _rows()(np.arange(count, dtype=np.int32), conversions, numbers, Joined.all(texts))
        return Joined(rows.values, rows.lengths)

    return printed
