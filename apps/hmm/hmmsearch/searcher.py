"""The Python API."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any

import streamlang as sl

from ...formats.letters import Texts, coded
from ..alphabets import CODES
from ..readers.loading import read_profiles
from .kernels.records import LINES
from .program import hmmsearch
from .scoring import Found
from .search import LONGEST, Search
from .settings import Settings


class Hmmsearch:
    """`models` is a HMMER3 file, or a packed one.

    `compile` is as `sl.compile`; pass a `functools.partial` of that to choose a backend or plan.
    """

    def __init__(
        self, models: str | os.PathLike[str], *, compile: Callable[[Any], Any] = sl.compile
    ) -> None:
        self._profiles, self._compile = read_profiles(models), compile
        self.names, self.accessions = self._profiles.names, self._profiles.accessions

    @cached_property
    def _pipeline(self) -> Any:
        return self._compile(hmmsearch)

    def search(self, sequences: Texts, **options: Any) -> Found:
        """The hits and their domains. The options are the command's, with `cutoffs="ga"`."""
        settings, targets = Settings.of(options), coded(sequences, CODES)
        if targets.lengths.max(initial=0) > LONGEST:
            raise sl.InputError(f"a sequence may have at most {LONGEST:,} residues")
        search = Search(self._profiles, self._pipeline, settings)
        search.add(targets)
        found = search.results()
        found.domains["alignment"] = list(map(_lines_of, found.domains["alignment"]))
        return found


def _lines_of(alignment: bytes) -> dict[str, str]:
    """But for the notes that its model lacks."""
    text, size = alignment.decode(), len(alignment) // len(LINES)
    return {x: text[k * size : (k + 1) * size] for k, x in enumerate(LINES) if alignment[k * size]}
