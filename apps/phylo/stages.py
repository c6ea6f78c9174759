"""The stages that each task goes through."""

import math
from dataclasses import dataclass, replace

from .kernels.round import BUILD, FIT_ALL, FIT_MODEL, RATE_SITES, REARRANGE, Stage
from .models import Model

MAX_CATEGORIES = 25
MAX_RADIUS = 25
_FINAL_TOLERANCE = 0.001


@dataclass(frozen=True)
class Effort:
    """What a user can choose about a search."""

    radius: int = 10
    cutoff: bool = True


def category_count(patterns: int) -> int:
    """Each category costs two matrices and some padding, so a short alignment gets fewer."""
    return min(max(patterns // 32, 10), MAX_CATEGORIES)


def fitting(model: Model, moves_branches: bool) -> list[Stage]:
    action = FIT_ALL if moves_branches else FIT_MODEL
    if not model.is_cat:
        return [Stage(action, model.classes, tolerance=_FINAL_TOLERANCE)]
    rough = Stage(action, by_category=True, tolerance=1.0)
    last = replace(rough, tolerance=_FINAL_TOLERANCE)
    return [Stage(action, tolerance=10.0), Stage(RATE_SITES), rough, Stage(RATE_SITES), last]


def searching(model: Model, effort: Effort, builds: bool) -> list[Stage]:
    """Quick rounds, then thorough ones. The model is fitted more closely as the tree settles."""
    stages = [Stage(BUILD)] * builds
    rates = Stage(FIT_ALL, model.classes)

    def fit(tolerance: float) -> None:
        if rates.by_category:
            stages.append(Stage(RATE_SITES))
        stages.append(replace(rates, tolerance=tolerance))

    def rearrange(*reaches: tuple[int, float]) -> None:
        """A gain in any of them leads back to the first."""
        again = replace(rates, action=REARRANGE, cuts_off=effort.cutoff, if_improved=len(stages))
        stages.extend(replace(again, radius=far, margin=margin) for far, margin in reaches)

    if model.classes > 1:
        stages.append(Stage(FIT_ALL, tolerance=math.inf))
        rates = Stage(FIT_ALL, by_category=True)
    fit(10.0)
    rearrange((effort.radius, 5.0))
    if not model.is_cat:
        rates = Stage(FIT_ALL, model.classes)
    fit(1.0)
    rearrange((5, math.inf), (20, math.inf))
    return [*stages, Stage(FIT_ALL, model.classes, tolerance=_FINAL_TOLERANCE)]
