"""The order in which arrays are offered a small, fast memory, on real and simulated machines."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


def busiest_first(
    arrays: Iterable[T], sizes: Mapping[T, int], accesses: Mapping[T, float]
) -> list[T]:
    """By accesses for each byte. Those that are never accessed are left out."""
    used = (array for array in arrays if array in accesses)
    return sorted(used, key=lambda array: -accesses[array] / max(sizes[array], 1))
