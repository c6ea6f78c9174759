"""Places the bases of a structure in the plane: stems are ladders, and loops are circles."""

import cmath
import math

from .notation import UNPAIRED, branches_of

_RUNG = 1.5  # between paired bases; neighbours are 1 apart


def lay_out(partners: list[int]) -> list[complex]:
    """The exterior loop is drawn as one that a pair just beyond the two ends would close."""
    length = len(partners)
    places = {-1: 0j, length: complex(_RUNG)}
    waiting = [(-1, length)]
    while waiting:
        i, j = waiting.pop()
        branches = branches_of(partners, i, j)
        corners, steps = _outline(partners, i, j)
        _place_on_circle(places, corners, steps)
        waiting += branches
    return [places[k] for k in range(length)]


def _outline(partners: list[int], i: int, j: int) -> tuple[list[int], list[float]]:
    """The bases round the loop from i to j, and the distance from each to the next."""
    corners, steps = [i, i + 1], [1.0]
    while (k := corners[-1]) < j:
        crosses_pair = partners[k] != UNPAIRED and partners[k] > k
        corners.append(partners[k] if crosses_pair else k + 1)
        steps.append(_RUNG if crosses_pair else 1.0)
    return corners, steps


def _place_on_circle(places: dict[int, complex], corners: list[int], steps: list[float]) -> None:
    """The first and last corners have places already. The rest go to the left of that chord."""
    first, last = places[corners[0]], places[corners[-1]]
    radius = _radius([*steps, _RUNG])
    inward = 1j * (last - first) / _RUNG
    centre = (first + last) / 2 + inward * math.sqrt(max(radius**2 - _RUNG**2 / 4, 0))
    spoke = first - centre
    for corner, step in zip(corners[1:-1], steps, strict=False):
        spoke *= cmath.exp(-1j * _angle(step, radius))
        places[corner] = centre + spoke


def _angle(chord: float, radius: float) -> float:
    return 2 * math.asin(chord / radius / 2)


def _radius(chords: list[float]) -> float:
    """Of the circle that these chords go round once."""
    low, high = _RUNG / 2, sum(chords)
    for _ in range(40):
        radius = (low + high) / 2
        too_small = sum(_angle(chord, radius) for chord in chords) > math.tau
        low, high = (radius, high) if too_small else (low, radius)
    return high
