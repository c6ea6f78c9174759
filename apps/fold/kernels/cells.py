"""The two widths of the matrices' cells, and when each is sure to give exact answers.

A cell that no structure can fill holds `infinite`. Adding negative terms to that wears it down, so
the fill puts back `infinite` for every result above `ceiling`. That is right as long as

1. no real energy of a cell is above the ceiling, which `Cells.suit` proves from the model; and
2. no cell is below `floor`, which one look at the last cell settles afterwards (`lowest_whole`).
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import streamlang as sl

from ..energies.model import NEVER, Model
from ..energies.parameter_files import LONGEST_LISTED

_TERMS_IN_A_STEP = 4  # the most that a recurrence adds to a cell: size, asymmetry and two ends


@dataclass(frozen=True)
class Cells:
    bits: int
    type: type[int]
    infinite: int
    ceiling: int
    floor: int

    @property
    def lowest_whole(self) -> int:
        """The multiloop cell of a whole sequence is less than the ceiling above any other cell."""
        return self.floor + self.ceiling

    def suit(self, model: Model, length: int) -> bool:
        """Whether sequences up to this length are either folded exactly, or seen not to fit."""
        tables = [x for x in map(np.asarray, vars(model).values()) if x.dtype == np.int16]
        scalars = model.multi_closing, model.multi_unpaired
        least = min(0, *scalars, *(int(table.min(initial=0)) for table in tables))
        if self.infinite + self.floor + _TERMS_IN_A_STEP * least <= self.ceiling:
            return False
        # A wide ceiling is above 300,000 kcal/mol, which no part of a best structure reaches.
        return self.bits > 16 or _highest_cell(model, length) < self.ceiling


def _highest_cell(model: Model, length: int) -> float:
    """Any pair can close a hairpin, or a stack on one, and be a multiloop's only branch."""
    tables: Any = model
    stacks = tables.small_loops[0][tables.small_loops[0] < NEVER]
    terms = tables.hairpin[3:], tables.hairpin_end[:, 1:], tables.branch_end[1:], stacks
    highest = sum(int(table.max(initial=0)) for table in (*terms, tables.special_hairpins))
    growth = model.growth * math.log(max(length / LONGEST_LISTED, 1))
    return highest + growth + max(model.multi_unpaired, 0) * length


# Narrow sums saturate. Wide ones have room for several infinite terms.
NARROW = Cells(16, sl.i16, infinite=NEVER, ceiling=4000, floor=-26000)
WIDE = Cells(32, sl.i32, infinite=2**28, ceiling=2**25, floor=-(2**27))
