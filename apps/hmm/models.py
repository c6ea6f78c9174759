"""Many models in a few arrays, which kernels take without copying and a packed file stores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import streamlang as sl

from .alphabets import AMINO, LETTERS
from .kernels.records import BOUND_COLUMNS, BOUND_LETTERS, STEP_COLUMNS, Flanks

CUTOFFS = ("ga", "tc", "nc")
OF_BOUND = "bound_"  # before the name of each field of `records.Bound`

# What there is one of for each model.
FACTS = np.dtype(
    [
        ("nodes", "<i4"),
        ("is_hmmer3", "?"),
        ("flanks", "<i4", 8),
        ("cutoffs", "<f8", (len(CUTOFFS), 2)),
        *((name, "<f8") for name in ("per_bit", "mu", "slope")),
        *((OF_BOUND + name, "<f8") for name in ("per_bit", "start", "again", "end", "loop")),
    ]
)


def layout(facts: NDArray[Any], residues: int) -> dict[str, tuple[str, tuple[int, ...]]]:
    """The type and shape of each of the `tables`."""
    models, nodes = len(facts), int(facts["nodes"].sum())
    return {
        "background": ("<f4", (models, residues)),
        "bound_insert": ("<i2", (models, BOUND_LETTERS)),
        "bound_match": ("<i2", (nodes, BOUND_LETTERS)),
        "bound_steps": ("<i2", (nodes, BOUND_COLUMNS)),
        "match": ("<i4", (nodes, len(LETTERS))),
        "insert": ("<i4", (nodes, len(LETTERS))),
        "steps": ("<i4", (nodes, STEP_COLUMNS)),
        "emitted": ("<f4", (int(facts["nodes"][~facts["is_hmmer3"]].sum()), 2 * residues)),
    }


@dataclass(frozen=True, eq=False)
class Models:
    names: list[str]
    accessions: list[str]
    facts: NDArray[Any]
    tables: dict[str, NDArray[Any]]

    def __len__(self) -> int:
        return len(self.names)

    @property
    def residues(self) -> int:
        """How many the alphabet has."""
        return int(self.tables["background"].shape[1])

    @property
    def are_proteins(self) -> bool:
        return self.residues == len(AMINO)

    @cached_property
    def columns(self) -> dict[str, Any]:
        """A stream of `records.Model`, by columns, but for `least_bits`."""
        facts, tables = self.facts, self.tables
        columns: dict[str, Any] = {
            name: np.ascontiguousarray(facts[name]) for name in FACTS.names or ()
        }
        for name in ("match", "insert", "steps", "bound_match", "bound_steps"):
            columns[name] = sl.Ragged(tables[name], facts["nodes"])
        columns["emitted"] = sl.Ragged(tables["emitted"], facts["nodes"] * ~facts["is_hmmer3"])
        columns |= {name: tables[name] for name in ("background", "bound_insert")}
        columns["number"] = np.arange(len(self), dtype=np.int32)
        flanks = columns["flanks"].T.copy()
        columns["flanks"] = dict(zip(Flanks.__annotations__, flanks, strict=True))
        own = [name for name in columns if name.startswith(OF_BOUND)]
        columns["bound"] = {name.removeprefix(OF_BOUND): columns.pop(name) for name in own}
        return columns
