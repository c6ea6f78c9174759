"""The reported hits as columns, from which their text is made some thousands at a time."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...formats.calls import Map
from ...formats.letters import Joined
from .scoring import Found
from .search import Search

_AT_ONCE = 1 << 13  # hits and domains
_MOST_PRINTERS = 8
_BESIDE_A_HIT = [("name", "O"), ("description", "O"), ("name_length", "i4"), ("is_first_out", "?")]


@dataclass(frozen=True)
class Listed:
    """`beside` has a row for each hit. A model's first not included `is_first_out`."""

    hits: NDArray[Any]
    beside: NDArray[Any]
    domains: NDArray[Any]

    def by_domain(self, column: NDArray[Any]) -> NDArray[Any]:
        return column.repeat(self.hits["domains"])

    def domain_numbers(self) -> Any:
        """From 1, within each hit."""
        counts = self.hits["domains"]
        return np.arange(1, len(self.domains) + 1) - self.by_domain(counts.cumsum() - counts)


class Listing:
    """`titles` has each hit's name and description, by its target."""

    def __init__(
        self, search: Search, found: Found, titles: Mapping[int, tuple[str, str]], each: Map
    ) -> None:
        self.search, self._found, self._each = search, found, each
        hits, models = found.hits, len(search.profiles)
        self._beside = beside = np.zeros(len(hits), _BESIDE_A_HIT)
        beside[["name", "description"]] = list(map(titles.__getitem__, hits["target"].tolist()))
        beside["name_length"] = list(map(len, beside["name"]))
        left_out = np.flatnonzero(~hits["included"])
        beside["is_first_out"][left_out[np.diff(hits["model"][left_out], prepend=-1) != 0]] = True
        # These are for each model.
        self.counts = np.bincount(hits["model"], minlength=models)
        self.longest_names = np.zeros(models, np.int32)
        np.maximum.at(self.longest_names, hits["model"], beside["name_length"])
        self.names = np.array(search.profiles.names, object)
        self.nodes = search.profiles.facts["nodes"]

    def texts(self, text_of: Callable[[Listed], Joined]) -> Iterator[tuple[Listed, Joined]]:
        return self._each(lambda part: (part, text_of(part)), self._parts(), _MOST_PRINTERS)

    def texts_by_model(self, text_of: Callable[[Listed], Joined]) -> Iterator[Iterator[Any]]:
        """The pieces of text of each model that has hits. `text_of` gives one for each hit."""

        def pieces() -> Iterator[tuple[int, NDArray[np.uint8]]]:
            for part, text in self.texts(text_of):
                models, counts = np.unique(part.hits["model"], return_counts=True)
                yield from zip(models.tolist(), text.grouped(counts), strict=True)

        return (map(itemgetter(1), own) for _, own in groupby(pieces(), itemgetter(0)))

    def _parts(self) -> Iterator[Listed]:
        hits, domains = self._found
        firsts = np.concatenate([[0], hits["domains"].cumsum()])
        parts = (firsts[:-1] + np.arange(len(hits))) // _AT_ONCE
        for start, stop in pairwise([*np.flatnonzero(np.diff(parts, prepend=-1)), len(hits)]):
            own = domains[firsts[start] : firsts[stop]]
            yield Listed(hits[start:stop], self._beside[start:stop], own)
