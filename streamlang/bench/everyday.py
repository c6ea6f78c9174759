"""The suite's stream group, under a name of its own."""

from collections.abc import Iterator

from ..report.timing import Measurement
from .kernels import race_groups
from .suite import GROUPS


def bench() -> Iterator[Measurement]:
    return race_groups("everyday", {"stream": GROUPS["stream"]})
