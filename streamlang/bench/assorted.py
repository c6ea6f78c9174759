"""Programs of kinds that the suite of `kernels` does not have, against Numba."""

from collections.abc import Iterator

from ..report.timing import Measurement
from .kernels import race_groups
from .suite.assorted import CASES


def bench() -> Iterator[Measurement]:
    return race_groups("assorted", {"assorted": CASES})
