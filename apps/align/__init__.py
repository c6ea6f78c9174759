"""Affine-gap alignment of proteins and DNA. See docs/align.md."""

from .aligner import Aligner
from .engine import Alignment
from .matrices import Matrix

__all__ = ["Aligner", "Alignment", "Matrix"]
