"""The Python API."""

import os
from typing import NamedTuple

import streamlang as sl

from ..formats.feedback import Progress
from ..formats.letters import Texts, coded
from .energies.evaluate import evaluate
from .energies.model import build_model
from .energies.parameters import load_energies
from .engine import Compile, Engine
from .notation import as_rna
from .program import METHODS

DANGLES = (0, 2)


class Fold(NamedTuple):
    structure: str  # in dots and brackets
    energy: float  # in kcal/mol


class Folder:
    """`temperature` is in degrees Celsius, and `parameters` is a file in ViennaRNA's format.

    `compile` is as `sl.compile`; pass a `functools.partial` of that to choose a backend or plan.
    """

    def __init__(
        self,
        *,
        dangles: int = 2,
        lonely_pairs: bool = True,
        temperature: float = 37.0,
        parameters: str | os.PathLike[str] | None = None,
        method: str = "fast",
        compile: Compile = sl.compile,
    ) -> None:
        if dangles not in DANGLES:
            raise sl.InputError(f"dangles must be 0 or 2, not {dangles!r}")
        if method not in METHODS:
            raise sl.InputError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
        self._energies, self._dangles = load_energies(parameters, temperature), dangles
        try:
            model = build_model(self._energies, dangles, bool(lonely_pairs))
            self._engine = Engine(model, compile, method)
        except sl.InputError as error:
            raise sl.InputError(f"{parameters}: {error}") from None

    def fold(self, sequences: Texts, progress: Progress | None = None) -> list[Fold]:
        """Each sequence's structure of least free energy. `progress` takes the fraction done."""
        results = self._engine.fold(coded(sequences), progress)
        structures = (each.tobytes().decode() for each in results["structure"])
        return list(map(Fold, structures, (results["energy"] / 100).tolist()))

    def evaluate(self, sequence: str | bytes, structure: str) -> float:
        """The free energy of a given structure, in kcal/mol."""
        return evaluate(self._energies, self._dangles, as_rna(sequence), structure) / 100
