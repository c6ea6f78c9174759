"""The loops that a Numba user would write. NumPy allocates their large results."""

from typing import Any

import numpy as np

from ..suite.cases import Buffer


def lms(xs: Buffer, wanted: Buffer, taps: int, rate: float, errors: Buffer) -> Buffer:
    weights, line = np.zeros(taps), np.zeros(taps)
    for i in range(len(xs)):
        for k in range(taps - 1, 0, -1):
            line[k] = line[k - 1]
        line[0] = xs[i]
        y = 0.0
        for k in range(taps):
            y += weights[k] * line[k]
        error = errors[i] = wanted[i] - y
        for k in range(taps):
            weights[k] += rate * error * line[k]
    return errors


def sessions(times: Buffer, gap: int, sizes: Buffer) -> Buffer:
    last, count, closed = 0, 0, 0
    for t in times:
        if count and t - last > gap:
            sizes[closed] = count
            closed, count = closed + 1, 0
        last, count = t, count + 1
    if count:
        sizes[closed] = count
        closed += 1
    return sizes[:closed]


def histogram(xs: Buffer, bins: int) -> Buffer:
    counts = np.zeros(bins, np.int32)
    for x in xs:
        counts[int(x * bins)] += 1
    return counts


def totals(keys: Buffer, xs: Buffer, sums: Any) -> Buffer:
    """`sums` is an empty typed dict, which keeps its keys in order."""
    for i in range(len(keys)):
        sums[keys[i]] = sums.get(keys[i], 0.0) + xs[i]
    found = np.empty(len(sums))
    for k, value in enumerate(sums.values()):
        found[k] = value
    return found
