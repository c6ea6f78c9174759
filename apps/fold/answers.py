"""What the programs give for a batch: as columns, or as a record for each sequence."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..formats.letters import Joined
from .kernels.traceback import IMPOSSIBLE

_FOLDED = np.dtype([("energy", np.int32), ("structure", object)])
_DESCRIBED = np.dtype(
    [
        *[("energy", float), ("frequency", float), ("propensities", object), ("centroid", object)],
        *[("centroid_energy", float), ("centroid_distance", float), ("diversity", float)],
        ("pairs", object),
    ]
)
_NOISE = 1e-7  # what is left of the scales in the energy of a sequence that cannot fold


class Fold(NamedTuple):
    structure: str  # in dots and brackets
    energy: float  # in kcal/mol


class Ensemble(NamedTuple):
    """All the structures of a sequence, each as likely as its Boltzmann factor says."""

    mfe: Fold  # the one of least free energy
    frequency: float  # its probability
    energy: float  # the free energy of them all, in kcal/mol
    propensities: str  # how each base tends to pair, in RNAfold's marks
    centroid: Fold  # has the pairs whose probability is over a half
    centroid_distance: float  # the mean number of pairs by which a structure differs from it
    diversity: float  # the mean number by which two structures differ
    pairs: NDArray[Any]  # with the fields i, j and probability; positions count from 0


@dataclass(frozen=True)
class Answers:
    """The records that the programs give, in the order of their sequences."""

    folds: NDArray[Any]
    ensembles: NDArray[Any] | None

    @staticmethod
    def blank(count: int, has_ensembles: bool) -> "Answers":
        ensembles = np.zeros(count, _DESCRIBED) if has_ensembles else None
        return Answers(np.empty(count, _FOLDED), ensembles)

    def __getitem__(self, part: slice) -> "Answers":
        return Answers(self.folds[part], None if self.ensembles is None else self.ensembles[part])

    def first_problem(self) -> tuple[int, str] | None:
        """The first sequence that has no answer, and why."""
        failed = impossible = self.folds["energy"] == IMPOSSIBLE
        if self.ensembles is not None:
            failed = failed | ~np.isfinite(self.ensembles["energy"] + self.ensembles["diversity"])
        if not failed.any():
            return None
        if impossible[first := int(failed.argmax())]:
            return first, "no structure obeys this constraint"
        return first, "with these energies, the partition function does not fit in 64-bit floats"

    def columns(self) -> tuple[Joined, NDArray[np.float64]]:
        """The fields of `Fold`."""
        return _joined(self.folds["structure"]), self.folds["energy"] / 100

    def as_folds(self) -> list[Fold]:
        return _folds(self.folds["structure"], self.folds["energy"])

    def as_ensembles(self) -> list[Ensemble]:
        found = self.ensembles
        assert found is not None
        energies = np.where(abs(found["energy"]) < _NOISE, 0, found["energy"] / 100)
        return list(
            map(
                Ensemble,
                self.as_folds(),
                found["frequency"].tolist(),
                energies.tolist(),
                _joined(found["propensities"]).texts(),
                _folds(found["centroid"], found["centroid_energy"]),
                found["centroid_distance"].tolist(),
                found["diversity"].tolist(),
                found["pairs"],
            )
        )


def _folds(structures: NDArray[Any], energies: NDArray[Any]) -> list[Fold]:
    return list(map(Fold, _joined(structures).texts(), (energies / 100).tolist()))


def _joined(arrays: NDArray[Any]) -> Joined:
    return Joined.of_bytes(arrays.tolist())
