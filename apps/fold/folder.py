"""The Python API."""

import os
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

import streamlang as sl

from ..formats.texts import as_bytes
from .engine import Compile, Engine, Progress
from .evaluate import evaluate
from .model import build_model
from .notation import as_rna, why_not_a_sequence
from .parameters import load_energies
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

    def fold(
        self, sequences: Iterable[str | bytes], progress: Progress | None = None
    ) -> list[Fold]:
        """Each sequence's structure of least free energy. `progress` takes the fraction done."""
        results = self._engine.fold(_ragged(sequences), progress)
        structures = (each.tobytes().decode() for each in results["structure"])
        return list(map(Fold, structures, (results["energy"] / 100).tolist()))

    def evaluate(self, sequence: str | bytes, structure: str) -> float:
        """The free energy of a given structure, in kcal/mol."""
        return evaluate(self._energies, self._dangles, as_rna(sequence), structure) / 100


def _ragged(sequences: Iterable[str | bytes]) -> sl.Ragged:
    texts = as_bytes(sequences, "utf-8")
    letters = b"".join(texts)
    if problem := why_not_a_sequence(letters):
        number = next(k for k, text in enumerate(texts) if why_not_a_sequence(text))
        raise sl.InputError(f"sequence {number}: {problem}")
    return sl.Ragged(letters, np.fromiter(map(len, texts), np.int64, len(texts)))
