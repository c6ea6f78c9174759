"""Derives the screen's 16-bit model, which scores every path at least as high as the exact one.

Each step below either keeps a path's score or raises it.

1. Very low scores are raised to a floor.
2. The inserts share one row of emissions. What a node's own row has more joins its transitions.
3. Each state is charged in advance for going on to the next match, and refunded if it does not.
   The three transitions into a match are then free, which saves three additions in every cell.
4. Scores are scaled to fit, and rounded up.
"""

from typing import Any

import numpy as np

from ..kernels import records
from ..kernels.records import BOUND_LARGEST, DD, DM, ENTRY, EXIT, II, IM, MD, MI, MM, NEVER
from .profile import Floats, Profile

_FLOOR_BITS = -24
# How far down the cells reach: at least so far, and so far below the model's shortest path.
_LEAST_DEPTH, _MARGIN = 128, 64
_FULL_DEPTH = 32_000


def bound_of(profile: Profile) -> dict[str, Any]:
    """The fields of a `records.Bound`."""
    steps = profile.steps / profile.per_bit
    match, insert = (_lumped(x) / profile.per_bit for x in (profile.match, profile.insert))
    insert = np.maximum(insert, _FLOOR_BITS)
    # The best that any insert does by going on. A looser row would reward endless insertions.
    shared = (insert + np.maximum(steps[:, II, None], _FLOOR_BITS)).max(axis=0)
    excess = (insert - shared).max(axis=1)

    mm, im, dm = (np.maximum(steps[:, column], _FLOOR_BITS) for column in (MM, IM, DM))
    mm[-1] = im[-1] = dm[-1] = 0
    next_dm = np.append(dm[1:], 0)
    columns = [
        steps[:, MI] + excess + im - mm,
        steps[:, II] + excess,
        steps[:, MD] + next_dm - mm,
        steps[:, DD] + next_dm - dm,
        steps[:, ENTRY],
        steps[:, EXIT] - mm,
    ]
    tables = {"match": match + mm[:, None], "insert": shared, "steps": np.column_stack(columns)}

    nb, nn, ec, ej, ct, cc, jb, jj = profile.flanks / profile.per_bit
    never = NEVER / profile.per_bit
    loop = max(nn, cc, jj if min(ej, jb) > never else never, _FLOOR_BITS)
    flanks = {"start": nb, "again": ej + jb, "end": ec + ct, "loop": loop}
    largest = max(*(table.max() for table in tables.values()), loop)
    ways = steps[:, [ENTRY, EXIT]]
    shortest = np.where(ways > never, ways, 0).sum(axis=1).min()
    depth = max(_LEAST_DEPTH, _MARGIN - shortest, largest * _FULL_DEPTH / (BOUND_LARGEST - 1))
    per_bit = _FULL_DEPTH / depth
    scaled = {name: _rounded_up(table * per_bit) for name, table in tables.items()}
    return {"per_bit": per_bit, **scaled, **flanks}


def _lumped(scores: np.ndarray) -> np.ndarray:
    """The rare letters share the last column."""
    rare = scores[:, records.BOUND_LETTERS - 1 :].max(axis=1)
    return np.column_stack([scores[:, : records.BOUND_LETTERS - 1], rare])


def _rounded_up(scores: Floats) -> np.ndarray:
    return np.maximum(np.ceil(scores), -(1 << 15)).astype(np.int16)
