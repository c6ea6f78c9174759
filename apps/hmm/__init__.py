"""Searches sequences with Plan 7 profile hidden Markov models. See docs/hmm.md."""

from .library import Library
from .search import Hits
from .searcher import Searcher

__all__ = ["Hits", "Library", "Searcher"]
