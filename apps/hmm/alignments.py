"""Spells out a domain's path as two rows of text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .alphabets import LETTERS
from .kernels.records import CONSENSUS, INSERT

_UPPER, _LOWER = (np.frombuffer(x.encode(), np.uint8) for x in (LETTERS, LETTERS.lower()))


def aligned(domain: Any, steps: NDArray[np.int32], letters: NDArray[np.uint8]) -> tuple[str, str]:
    """The consensus, with `.` at insertions; the residues, small if inserted, with `-` at gaps."""
    nodes, inserted = domain["path"] >> 2, domain["path"] & 3 == INSERT
    residues = letters[domain["seq_from"] - 1 : domain["seq_to"]]
    first, last = domain["hmm_from"] - 1, domain["hmm_to"]
    columns = nodes - first + np.cumsum(inserted)
    model, sequence = np.empty((2, last - first + np.count_nonzero(inserted)), np.uint8)
    is_node = np.ones(len(model), bool)
    is_node[columns[inserted]] = False
    model[:], sequence[:] = ord("."), ord("-")
    model[is_node] = steps[first:last, CONSENSUS]
    sequence[columns] = np.where(inserted, _LOWER[residues], _UPPER[residues])
    return model.tobytes().decode(), sequence.tobytes().decode()
