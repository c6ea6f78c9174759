"""Gathers the domains of a search, batch by batch, into HMMER's two tables."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import streamlang as sl

from .alignments import aligned
from .engine import Engine
from .significance import Thresholds, p_values

DATABASES = ("auto", "sequences", "models")
COORDINATES = ["seq_from", "seq_to", "hmm_from", "hmm_to"]
ALIGNMENT = ["consensus", "aligned"]

_OF_PAIRS, _OF_DOMAINS = 0, 1  # thresholds come in twos
_PAIR = [("model", "i4"), ("sequence", "i8")]
_SCORED = [*_PAIR, ("score", "f4"), ("evalue", "f8")]
_PLACE = [(name, "i4") for name in COORDINATES]


class Hits(NamedTuple):
    """Two structured arrays. Models and sequences go by their numbers."""

    pairs: NDArray[Any]
    domains: NDArray[Any]


class Search:
    """The database's size is known only at the end. Until then, thresholds are on the safe side."""

    def __init__(
        self,
        engine: Engine,
        thresholds: Thresholds,
        database: str = "auto",
        z: float | None = None,
        alignments: bool = False,
    ) -> None:
        if database not in DATABASES:
            raise sl.InputError(f"database must be one of {', '.join(DATABASES)}, not {database!r}")
        if z is not None and not 0 < z < np.inf:
            raise sl.InputError(f"the size of the database must be above 0, not {z}")
        self.engine, self.library, self.thresholds = engine, engine.library, thresholds
        self.database, self.given_z, self.alignments = database, z, alignments
        self.least_scores = thresholds.least_scores(self.library)
        self.texts = [(name, "O") for name in ALIGNMENT] * alignments
        self.found = np.dtype([*_PAIR, ("viterbi", "f8"), ("score", "f4"), *_PLACE, *self.texts])
        self.parts = [np.empty(0, self.found)]
        self.seen = self.counted = 0

    @property
    def scans(self) -> bool:
        """Whether the models are the database, as in hmmpfam."""
        is_auto = self.database == "auto"
        return len(self.library) > self.counted if is_auto else self.database == "models"

    @property
    def z(self) -> float:
        return self.given_z or (len(self.library) if self.scans else max(self.counted, 1))

    def add(
        self, sequences: sl.Ragged, progress: Callable[[float], None] = lambda _: None
    ) -> NDArray[np.intp]:
        """Searches further sequences. Gives the numbers, among them, of those that may be hits."""
        self.counted += int(np.count_nonzero(sequences.lengths))
        least_bits = self.thresholds.least_bits(self.library, self.z)
        wanted = np.zeros(len(sequences), bool)
        for done, domains in self.engine.domains(sequences, least_bits, self.alignments):
            part = np.empty(len(domains), self.found)
            for name in {*(self.found.names or ())} - {*ALIGNMENT}:
                part[name] = domains[name]
            if self.alignments and len(domains):
                steps = self.library._columns["steps"]
                texts = [aligned(x, steps[x["model"]], sequences[x["sequence"]]) for x in domains]
                part[ALIGNMENT] = texts
            wanted[part["sequence"]] = True
            part["sequence"] += self.seen
            self.parts.append(part)
            progress(done)
        self.seen += len(sequences)
        return np.flatnonzero(wanted)

    def hits(self) -> Hits:
        """The pairs of each model, or if it `scans` of each sequence, come best first."""
        is_hmmer3 = self.library._facts["is_hmmer3"]
        found = _listed(np.concatenate(self.parts), is_hmmer3)
        firsts = _firsts(found)
        pairs = np.empty(len(firsts), [*_SCORED, ("domains", "i4")])
        heads, counts = found[firsts], np.diff(firsts, append=len(found))
        pairs["model"], pairs["sequence"] = heads["model"], heads["sequence"]
        pairs["domains"] = counts
        totals = _totals(found["score"], firsts, counts)
        pairs["score"] = np.where(is_hmmer3[pairs["model"]], heads["viterbi"], totals)
        pairs["evalue"] = self._evalues(pairs)

        # As in HMMER2, the raw score must pass too. So it does not matter when Z became known.
        least_bits = self.thresholds.least_bits(self.library, self.z)[pairs["model"]]
        passed = self._passes(pairs, _OF_PAIRS) & (heads["viterbi"] >= least_bits)
        if self.scans:
            order = np.lexsort((-pairs["score"], pairs["evalue"], pairs["sequence"]))
        else:
            order = np.lexsort((-pairs["score"], pairs["model"]))
        order = order[passed[order]]
        return Hits(pairs[order], self._domains(found, firsts[order], counts[order]))

    def _evalues(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        return self.z * p_values(self.library, rows["model"], rows["score"])

    def _passes(self, rows: NDArray[Any], level: int) -> NDArray[np.bool_]:
        least = self.least_scores[rows["model"], level].astype(np.float32)
        largest = self.thresholds.largest_evalues[level]
        passes: NDArray[np.bool_] = (rows["score"] >= least) & (rows["evalue"] <= largest)
        return passes

    def _domains(
        self, found: NDArray[Any], firsts: NDArray[np.intp], counts: NDArray[np.intp]
    ) -> NDArray[Any]:
        places = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        chosen = found[np.repeat(firsts, counts) + places]
        numbering = [("domain", "i4"), ("domains", "i4")]
        domains = np.empty(len(chosen), [*_SCORED, *numbering, *_PLACE, *self.texts])
        for name in {*(self.found.names or ())} - {"viterbi"}:
            domains[name] = chosen[name]
        domains["evalue"] = self._evalues(domains)
        domains["domain"], domains["domains"] = places + 1, np.repeat(counts, counts)
        return domains[self._passes(domains, _OF_DOMAINS)]


def _firsts(found: NDArray[Any]) -> NDArray[np.intp]:
    """Where each pair's domains start."""
    changes = [np.diff(found[name], prepend=-1) != 0 for name in ("model", "sequence")]
    return np.flatnonzero(changes[0] | changes[1])


def _listed(found: NDArray[Any], is_hmmer3: NDArray[np.bool_]) -> NDArray[Any]:
    """HMMER2 keeps a pair's domains that score above zero, or else only its best."""
    firsts = _firsts(found)
    pair = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(found)))
    kept = (found["score"] > 0) | is_hmmer3[found["model"]]
    kept[np.lexsort((-found["score"], pair))[firsts]] = True
    listed: NDArray[Any] = found[kept]
    return listed


def _totals(
    scores: NDArray[np.float32], firsts: NDArray[np.intp], counts: NDArray[np.intp]
) -> NDArray[np.float32]:
    """Each pair's scores, added in singles from left to right."""
    totals = scores[firsts]
    for k in np.flatnonzero(counts > 1):
        totals[k] = np.add.accumulate(scores[firsts[k] : firsts[k] + counts[k]])[-1]
    return totals
