"""Minimum free energy folding of RNA. See docs/fold.md."""

from .folder import Fold, Folder
from .picture import draw

__all__ = ["Fold", "Folder", "draw"]
