"""One way to run a task's batches. All give the same answers, so only time chooses among them."""

from typing import NamedTuple

from streamlang.passes.target import Spread, Tuning


class Recipe(NamedTuple):
    spread: Spread | None = None  # unless it is chosen for each batch
    specialises: bool = False  # on the shapes that all records share, and on small ones' sizes
    bits: int | None = None  # to which tables of integers are narrowed
    lanes: int | None = None
    most_jammed: int = Tuning().most_jammed
    refills: bool = False
    branchless: bool = False
    hardware_gathers: bool = False
    aligns: bool = False
    prefetches: bool = False

    def applied_to(self, tuning: Tuning) -> Tuning:
        return tuning._replace(
            lanes=self.lanes or tuning.lanes,
            unrolls=self.specialises,
            most_jammed=self.most_jammed,
            bits=self.bits,
            refills=self.refills,
            branchless=self.branchless,
            hardware_gathers=self.hardware_gathers,
            aligns=self.aligns,
            prefetches=self.prefetches,
        )
