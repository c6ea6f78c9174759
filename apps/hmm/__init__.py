"""Searches sequences with Plan 7 profile hidden Markov models. See docs/hmm.md."""

from .library import Library
from .searcher import Hits, Searcher

__all__ = ["Hits", "Library", "Searcher"]
