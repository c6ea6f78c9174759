"""Runs the pipeline on batches of targets, and keeps the domains that it finds."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import streamlang as sl

from ...formats.calls import residues_to_fill
from ...formats.feedback import Progress
from ..profiles import Profiles
from .kernels.records import Domain, Tile
from .kernels.sampling import first_state
from .scoring import Found, reported, scored
from .settings import Settings

FILTERS = ("MSV", "bias", "Vit", "Fwd")
LONGEST = 1_000_000  # residues
_TILE = 1 << 15  # residues, in which a target counts as 32 more
_MOST_PASSING = 1 << 21  # pairs in one call
_MOST_TILES = 1 << 18
_DOMAIN, _TILE_FIELDS = (vars(record)["dtype"] for record in (Domain, Tile))


class Searched(NamedTuple):
    found: Found  # those that may be reported
    passed: NDArray[np.int64]  # for each model and filter


class Search:
    def __init__(
        self, profiles: Profiles, pipeline: Callable[..., Any], settings: Settings
    ) -> None:
        self.profiles, self.settings, self._pipeline = profiles, settings, pipeline
        self.targets = self.residues = 0
        self.passed = np.zeros((len(profiles), len(FILTERS)), np.int64)
        self.cutoffs = settings.cutoffs_of(profiles)
        self._found: list[Found] = [scored(np.empty(0, _DOMAIN), np.empty(0), profiles, settings)]
        self._fixed = {
            **profiles.each,
            "nodes": np.ascontiguousarray(profiles.facts["nodes"]),
            "compositions": np.ascontiguousarray(profiles.facts["composition"]),
            "least": settings.least_scores(profiles),
            "filters_bias": not (settings.nobias or settings.max),
            "seed": first_state(settings.drawn_seed()),
        }

    @property
    def residues_at_once(self) -> int:
        return residues_to_fill(self._pipeline, int(self.profiles.facts["nodes"].sum()))

    def add(self, targets: sl.Ragged, progress: Progress = lambda _: None) -> None:
        for call in self.calls(targets, progress):
            self.keep(call())

    def calls(self, targets: sl.Ragged, progress: Progress) -> Iterator[Callable[[], Searched]]:
        """Those that search further targets. They may run at once, but are kept in order."""
        first, self.targets = self.targets, self.targets + len(targets)
        self.residues += int(targets.lengths.sum())

        def search(tiles: NDArray[Any]) -> Searched:
            domains, *passing = self._pipeline(tiles=tiles, targets=targets, **self._fixed)
            found = scored(domains, targets.lengths, self.profiles, self.settings)
            found = found.of_hits(self._may_be_reported(found.hits, first + len(targets)))
            for table in found.hits, found.domains:
                table["target"] += first
            progress((int(tiles["model"][-1]) + 1) / len(self.profiles))
            counts = [np.bincount(x["model"], minlength=len(self.profiles)) for x in passing]
            return Searched(found, np.column_stack(counts))

        return (partial(search, tiles) for tiles in self._tiles(targets.lengths))

    def keep(self, searched: Searched) -> None:
        self._found.append(searched.found)
        self.passed += searched.passed

    def _may_be_reported(self, hits: NDArray[Any], seen: int) -> Any:
        """E-values only grow as more targets are seen."""
        if self.cutoffs is not None:
            return np.greater_equal(hits["score"], self.cutoffs[hits["model"], 0])
        return self.settings.passes(
            "", hits["score"], np.exp(hits["log_p"]) * (self.settings.Z or seen)
        )

    def _tiles(self, lengths: NDArray[Any]) -> Iterator[NDArray[Any]]:
        """Those of each call: all the targets, against as many models as keep its output small."""
        if not len(lengths):
            return
        weights = np.cumsum(lengths + 32, dtype=np.int64)
        stops = np.unique(
            np.searchsorted(weights, np.arange(0, weights[-1], _TILE) + _TILE, "right")
        )
        share = min(max(2 * self.settings.fractions[0], 0.02), 1)
        step = max(min(int(_MOST_PASSING / share) // len(lengths), _MOST_TILES // len(stops)), 1)
        for first in range(0, len(self.profiles), step):
            models = np.arange(first, min(first + step, len(self.profiles)))
            tiles: Any = np.empty((len(models), len(stops)), _TILE_FIELDS)
            tiles["model"], tiles["start"], tiles["stop"] = models[:, None], [0, *stops[:-1]], stops
            yield tiles.ravel()

    def results(self, names: Mapping[int, str] | None = None) -> Found:
        """Those that are reported, in order. Ties go by the targets' `names`, if they have any."""
        whole = Found(*map(np.concatenate, zip(*self._found, strict=True)))
        whole = whole.of_hits(self._may_be_reported(whole.hits, self.targets))
        return reported(whole, self.settings, self.cutoffs, self.targets, names)
