"""One way to run a task's batches. All give the same answers, so only time chooses among them."""

import json
from typing import NamedTuple

from streamlang.passes.target import Spread, Tuning


class Recipe(NamedTuple):
    spread: Spread | None = None  # unless it is chosen for each batch
    specialises: bool = False  # on the shapes that all records share, and on small ones' sizes
    bits: int | None = None  # to which tables of integers are narrowed
    lanes: int | None = None
    most_jammed: int = Tuning().most_jammed
    tiles: bool = False
    refills: bool = False
    branchless: bool = False
    hardware_gathers: bool = False
    places_results: bool = False
    leans_on_llvm: bool = False
    aligns: bool = False
    prefetches: bool = False
    prefetches_entries: bool = False

    def applied_to(self, tuning: Tuning) -> Tuning:
        same = {name: x for name, x in self._asdict().items() if name in Tuning._fields}
        lanes = self.lanes or tuning.lanes
        return tuning._replace(**same)._replace(lanes=lanes, unrolls=self.specialises)


class Outcome(NamedTuple):
    """Of one trial."""

    change: str
    reason: str  # for which it was tried
    speedup: float
    is_kept: bool


class Verdict(NamedTuple):
    recipe: Recipe
    outcomes: list[Outcome]

    def to_bytes(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def from_bytes(cls, payload: bytes) -> "Verdict":
        (spread, *choices), outcomes = json.loads(payload)
        return cls(Recipe(spread and Spread(spread), *choices), [Outcome(*x) for x in outcomes])
