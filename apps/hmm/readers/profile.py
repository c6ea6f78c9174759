"""One model, ready to score with, whichever HMMER wrote it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels.records import CONSENSUS, ENTRY, EXIT, MM, NEVER, STEP_COLUMNS

Floats = NDArray[np.floating[Any]]


class Profile(NamedTuple):
    """The fields are those of `records.Model`. `mu` and `slope` are NaN without calibration."""

    per_bit: float
    flanks: NDArray[np.int32]
    match: NDArray[np.int32]
    insert: NDArray[np.int32]
    steps: NDArray[np.int32]
    emitted: Floats
    background: Floats
    mu: float
    slope: float


def whole(scores: Any) -> NDArray[np.int32]:
    """Scores that are whole numbers already, or minus infinity."""
    clipped: Floats = np.clip(scores, NEVER, -NEVER)
    return clipped.astype(np.int32)


def step_table(
    transitions: Any, entry: Any, exit: Any, reported: list[Any], match: Floats, alphabet: str
) -> NDArray[np.int32]:
    """`reported` are the columns from `ENTRY_PAID` to `LAST_NODE`, and `match` is probabilities."""
    table = np.empty((len(match), STEP_COLUMNS))
    table[:, MM:ENTRY], table[:, ENTRY], table[:, EXIT] = transitions, entry, exit
    table[-1, MM:ENTRY] = NEVER
    table[:, EXIT + 1 : CONSENSUS] = np.transpose(reported)
    likeliest = np.frombuffer(alphabet.encode(), np.uint8)[match.argmax(axis=1)]
    conserved = match.max(axis=1) >= (0.5 if len(alphabet) > 4 else 0.9)
    table[:, CONSENSUS] = np.where(conserved, likeliest, likeliest + (ord("a") - ord("A")))
    return whole(table)
