"""Maximum-likelihood trees, by RAxML's method. See docs/phylo.md."""

from .alignment import Alignment
from .analysis import Analysis, Result
from .simulation import simulate
from .trees import Tree

__all__ = ["Alignment", "Analysis", "Result", "Tree", "simulate"]
