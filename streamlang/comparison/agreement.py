"""Finds the first record in which two runs of a program differ."""

from typing import Any

import numpy as np

from ..pictures.style import shortened
from ..runtime.columns import NDArray, Ragged

_RECORDS_AT_ONCE = 1 << 12  # of a ragged stream, whose elements are copied to compare them


def first_difference(expected: Any, found: Any, fastmath: bool = False) -> str | None:
    """Floats must have the same bits or both be NaN; under `fastmath`, half their digits do."""
    if isinstance(expected, tuple):
        for number, pair in enumerate(zip(expected, found, strict=True)):
            if problem := first_difference(pair[0], pair[1], fastmath):
                return f"in output {number}, {problem}"
        return None
    if not isinstance(expected, Ragged) and not np.ndim(expected):
        same = _first_unequal(np.atleast_1d(expected), np.atleast_1d(found), fastmath) is None
        return None if same else f"the result is {_shown(found)}, not {_shown(expected)}"
    record = _first_unequal(expected, found, fastmath)
    if record is None:
        return None
    counts = f"there are {len(found)} records, not {len(expected)}"
    if record == min(len(expected), len(found)):
        return f"{counts}, so record {record} is the first to differ"
    problem = f"record {record} is {_shown(found[record])}, not {_shown(expected[record])}"
    return problem if len(found) == len(expected) else f"{problem}, and {counts}"


def _shown(record: Any) -> str:
    return shortened(" ".join(str(record).split()), 100)


def _first_unequal(a: NDArray | Ragged, b: NDArray | Ragged, fastmath: bool) -> int | None:
    common = min(len(a), len(b))
    record = _first_unequal_in_step(a[:common], b[:common], fastmath) if common else None
    return common if record is None and len(a) != len(b) else record


def _first_unequal_in_step(a: NDArray | Ragged, b: NDArray | Ragged, fastmath: bool) -> int | None:
    if isinstance(a, Ragged) or isinstance(b, Ragged) or a.dtype == object:
        for start in range(0, len(a), _RECORDS_AT_ONCE):
            part = slice(start, start + _RECORDS_AT_ONCE)
            record = _first_unequal_array(list(a[part]), list(b[part]), fastmath)
            if record is not None:
                return start + record
        return None
    if a.dtype != b.dtype or a.shape != b.shape:
        return 0
    if a.dtype.names is not None:
        firsts = (_first_unequal(a[name], b[name], fastmath) for name in a.dtype.names)
        return min((record for record in firsts if record is not None), default=None)
    equal = _equal_floats(a, b, fastmath) if a.dtype.kind == "f" else a == b
    return None if equal.all() else int(np.unravel_index(equal.argmin(), a.shape)[0])


def _first_unequal_array(a: list[Any], b: list[Any], fastmath: bool) -> int | None:
    """Compares all the elements at once, since records are many and often short."""
    if any(isinstance(x, Ragged) for x in (a[0], b[0])):
        firsts = (_first_unequal(x, y, fastmath) for x, y in zip(a, b, strict=True))
        return next((record for record, first in enumerate(firsts) if first is not None), None)
    misshapen = next((k for k, x in enumerate(a) if x.shape != b[k].shape), None)
    a, b = a[:misshapen], b[:misshapen]
    if a:
        flat = np.concatenate(a, axis=None), np.concatenate(b, axis=None)
        if (element := _first_unequal(*flat, fastmath)) is not None:
            return int(np.searchsorted(np.cumsum([x.size for x in a]), element, side="right"))
    return misshapen


def _equal_floats(a: NDArray, b: NDArray, fastmath: bool) -> NDArray:
    bits = f"u{a.itemsize}"
    equal: NDArray = (a.view(bits) == b.view(bits)) | (np.isnan(a) & np.isnan(b))
    if fastmath and not equal.all():
        tolerance = float(np.finfo(a.dtype).eps) ** 0.5
        # A sum that cancels to nearly nothing errs by as much as its neighbours do.
        sizes = np.abs(a[np.isfinite(a)])
        with np.errstate(all="ignore"):
            typical = float(np.median(sizes)) if sizes.size else 0
            equal |= np.isclose(b, a, rtol=tolerance, atol=tolerance * typical)
    return equal
