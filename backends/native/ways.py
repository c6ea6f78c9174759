"""The compiled ways to run one task: one for each recipe, and for each of a few sets of shapes."""

import threading
from collections.abc import Sequence

from streamlang.ir.types import MAX_LANES
from streamlang.runtime.columns import Column

from ..common.batches import axes_of, shared_shapes
from ..common.convention import PLAIN, Convention
from .execution import Execution
from .recipe import Recipe
from .speculation import Speculation, with_void_flag
from .variants import Variants

_MOST_SHAPES = 4
_SMALL = 16  # the longest axis that becomes a constant

Way = Execution | Speculation


def promises_of(batches: Sequence[Column], fixed: Sequence[Column]) -> Convention:
    own = [length for batch in batches for length in shared_shapes(batch)]
    is_regular = 0 < sum(map(axes_of, batches)) == sum(x is not None for x in own)
    # A regular build has the last batch in its lanes.
    is_regular &= len(batches[-1]) >= min(len(batches[0]), MAX_LANES)
    lengths = [*own, *(length for column in fixed for length in shared_shapes(column))]
    known = tuple(x if x and x <= _SMALL else None for x in lengths)
    return Convention(regular=is_regular, known=known if any(known) else ())


class Ways:
    """Nodes share them."""

    def __init__(self, usual: Execution) -> None:
        self.usual = usual
        self._ways: dict[tuple[Recipe, Convention], Way] = {(Recipe(), PLAIN): usual}
        self._shapes: set[Convention] = set()
        self._lock = threading.Lock()

    @property
    def compile_seconds(self) -> float:
        return sum(way.compile_seconds for way in self._ways.copy().values())

    def for_batch(self, recipe: Recipe, batches: Sequence[Column], fixed: Sequence[Column]) -> Way:
        """After a few sets of sizes, the rest share a build."""
        if not recipe.specialises:
            return self.get(recipe, PLAIN)
        promises = promises_of(batches, fixed)
        with self._lock:
            if len(self._shapes) < _MOST_SHAPES:
                self._shapes.add(promises)
        return self.get(
            recipe, promises if promises in self._shapes else promises._replace(known=())
        )

    def get(self, recipe: Recipe, promises: Convention) -> Way:
        key = recipe, promises if recipe.specialises else PLAIN
        if key not in self._ways:
            task = with_void_flag(self.usual.task) if recipe.bits else self.usual.task
            usual = self.usual.variants
            way = Execution(Variants(task, usual.options, *key, usual.compiler))
            self._ways.setdefault(key, Speculation(way, self._wider(*key)) if recipe.bits else way)
        return self._ways[key]

    def _wider(self, recipe: Recipe, promises: Convention) -> Way:
        """For 8 bits, a build in 16: mostly the one that a search has tried before them."""
        if recipe.bits == 16 or promises != PLAIN:  # a promise need not hold of a few records
            return self.usual
        tried = recipe._replace(bits=16, lanes=None, most_jammed=Recipe().most_jammed)
        return self.get(tried, PLAIN)
