"""The Python API."""

import os
from collections.abc import Iterable, Mapping
from numbers import Real

import streamlang as sl

from ..formats.feedback import Progress
from ..formats.letters import Joined, Texts, coded
from .answers import Answers, Ensemble, Fold
from .energies.evaluate import evaluate
from .energies.model import build_model
from .energies.parameter_files import read_parameters
from .energies.parameters import energies_at
from .engine import Compile, Conditions, Engine
from .kernels.constraints import Strictness
from .notation import AS_RNA, KEEPING_T, as_rna, why_not_a_constraint
from .program import METHODS

DANGLES = (0, 2)
THRESHOLD = 1e-5

Constraints = Iterable[str | bytes | None]


class Folder:
    """`temperature` is in degrees Celsius, and `parameters` is a file in ViennaRNA's format.

    `convert=False`, `enforce_constraints` and `canonical_only` are RNAfold's `--noconv`,
    `--enforceConstraint` and `--canonicalBPonly`.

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
        convert: bool = True,
        enforce_constraints: bool = False,
        canonical_only: bool = False,
        compile: Compile = sl.compile,
    ) -> None:
        if dangles not in DANGLES:
            raise sl.InputError(f"dangles must be 0 or 2, not {dangles!r}")
        if method not in METHODS:
            raise sl.InputError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
        measured = read_parameters(parameters)
        self._energies, self._dangles = energies_at(measured, temperature), dangles
        try:
            model = build_model(self._energies, dangles, bool(lonely_pairs))
        except sl.InputError as error:
            raise sl.InputError(f"{parameters}: {error}") from None
        strictness = Strictness(bool(enforce_constraints), bool(canonical_only))
        conditions = Conditions(measured, temperature, dangles, strictness)
        self.spelling = AS_RNA if convert else KEEPING_T
        # The study's fills know only the four bases of RNA.
        self.engine = Engine(model, conditions, compile, method if convert else "fast")

    def fold(
        self,
        sequences: Texts,
        progress: Progress | None = None,
        *,
        constraints: Constraints | None = None,
    ) -> list[Fold]:
        """Each sequence's structure of least free energy. `progress` takes the fraction done.

        `constraints` has one for each sequence, in RNAfold's notation, or None for a free one.
        """
        return self._solved(sequences, constraints, None, progress).as_folds()

    def ensembles(
        self,
        sequences: Texts,
        progress: Progress | None = None,
        *,
        constraints: Constraints | None = None,
        threshold: float = THRESHOLD,
    ) -> list[Ensemble]:
        """As `fold`, with the partition function. Lists the pairs likelier than `threshold`."""
        if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
            raise sl.InputError(f"the threshold must lie between 0 and 1, not {threshold!r}")
        return self._solved(sequences, constraints, float(threshold), progress).as_ensembles()

    def evaluate(self, sequence: str | bytes, structure: str) -> float:
        """The free energy of a given structure, in kcal/mol."""
        letters = as_rna(sequence, self.spelling)
        return evaluate(self._energies, self._dangles, letters, structure) / 100

    def _solved(
        self,
        sequences: Texts,
        constraints: Constraints | None,
        threshold: float | None,
        progress: Progress | None,
    ) -> Answers:
        letters = coded(sequences, self.spelling)
        marks = None if constraints is None else _marks(constraints, letters.lengths.tolist())
        answers = self.engine.solve(letters, marks, threshold, progress)
        if problem := answers.first_problem():
            raise sl.InputError("sequence {}: {}".format(*problem))
        return answers


def _marks(constraints: Constraints, lengths: list[int]) -> Joined:
    is_listed = isinstance(constraints, Iterable) and not isinstance(constraints, str | Mapping)
    given = list(constraints) if is_listed else []
    if not is_listed or not all(isinstance(x, str | bytes | None) for x in given):
        raise sl.InputError("constraints must be given as a list of str, bytes or None")
    if len(given) != len(lengths):
        raise sl.InputError(f"there are {len(given)} constraints for {len(lengths)} sequences")
    texts = [x.encode(errors="replace") if isinstance(x, str) else x or b"" for x in given]
    for number, problem in enumerate(map(why_not_a_constraint, texts, lengths)):
        if problem:
            raise sl.InputError(f"sequence {number}: {problem}")
    return Joined.of_bytes(texts)
