"""P-values, and the thresholds that decide what is reported."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

import streamlang as sl

from .models import CUTOFFS, Models

Doubles = NDArray[np.float64]
# The least score for an E-value is found in closed form, so it is lowered by this against rounding.
_SLACK = 1e-3


def p_values(models: Models, numbers: NDArray[np.integer], scores: NDArray[Any]) -> Doubles:
    """By the tail of each model's Gumbel distribution, or by a bound that holds for any model."""
    facts, bits = models.facts, scores.astype(np.float32)
    mu, slope = (facts[name].astype(np.float32)[numbers] for name in ("mu", "slope"))
    with np.errstate(over="ignore"):
        bound = 1 / (1 + np.exp2(bits.astype(float)))
        exponent = slope.astype(float) * (bits - mu)
        tail = np.where(exponent >= 708.4, 0, -np.expm1(-np.exp(-exponent)))
    return _chosen(facts["is_hmmer3"][numbers], tail, bound)


def _chosen(is_hmmer3: NDArray[np.bool_], tail: Doubles, bound: Doubles | float) -> Doubles:
    """HMMER2 takes the lesser. Without calibration the tail is NaN, and the bound stands in."""
    return np.where(is_hmmer3 & ~np.isnan(tail), tail, np.fmin(tail, bound))


def _bits_for(models: Models, p: float) -> Doubles:
    """For each model, the least score whose P-value is at most `p`."""
    facts = models.facts
    if p >= 1:
        return np.full(len(facts), -math.inf)
    p = max(p, 1e-300)
    bound, tail = math.log2(1 / p - 1), facts["mu"] - math.log(-math.log1p(-p)) / facts["slope"]
    return _chosen(facts["is_hmmer3"], tail - _SLACK, bound - _SLACK)


@dataclass(frozen=True)
class Thresholds:
    """What a hit and a domain must meet. A model's own `cutoffs` replace all four."""

    evalue: float = 10.0
    score: float = -math.inf
    domain_evalue: float = math.inf
    domain_score: float = -math.inf
    cutoffs: str | None = None

    def __post_init__(self) -> None:
        numbers: list[Any] = [self.evalue, self.domain_evalue, self.score, self.domain_score]
        if not all(isinstance(x, Real) and x == x for x in numbers) or min(numbers[:2]) < 0:
            raise sl.InputError("thresholds must be numbers, and E-values cannot be negative")
        if self.cutoffs not in (None, *CUTOFFS):
            raise sl.InputError(
                f"cutoffs must be one of {', '.join(CUTOFFS)}, not {self.cutoffs!r}"
            )

    def least_scores(self, models: Models) -> Doubles:
        """For each model: the least score of a sequence, and of a domain."""
        if not self.cutoffs:
            return np.tile([float(self.score), self.domain_score], (len(models), 1))
        scores: Doubles = models.facts["cutoffs"][:, CUTOFFS.index(self.cutoffs)]
        if len(missing := np.flatnonzero(np.isnan(scores[:, 0]))):
            name = models.names[missing[0]]
            raise sl.InputError(f"model '{name}' has no {self.cutoffs.upper()} cutoffs")
        return scores

    @property
    def largest_evalues(self) -> tuple[float, float]:
        return (math.inf, math.inf) if self.cutoffs else (self.evalue, self.domain_evalue)

    def least_bits(self, models: Models, z: float) -> Doubles:
        """For each model, the Viterbi score below which a pair is dropped without a traceback."""
        by_evalue = _bits_for(models, self.largest_evalues[0] / z)
        return np.maximum(by_evalue, self.least_scores(models)[:, 0] - _SLACK)
