"""The Python API for files of models."""

import os
from typing import Self

import numpy as np
from numpy.typing import NDArray

import streamlang as sl
from streamlang.app import open_output

from .models import Models
from .readers.loading import read_models
from .readers.packing import write_packed


class Library:
    """The models of one file, in its order. They are all for proteins or all for nucleotides."""

    def __init__(self, models: Models) -> None:
        if not isinstance(models, Models):
            raise sl.InputError("a library is made by Library.load(path)")
        self._models = models
        self.names, self.accessions = models.names, models.accessions

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a HMMER2, HMMER3 or packed file."""
        return cls(read_models(path))

    def pack(self, path: str | os.PathLike[str]) -> None:
        """Saves the library in the binary form that `load` opens at once."""
        with open_output(os.fspath(path)) as file:
            write_packed(file, self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __repr__(self) -> str:
        return f"<Library of {len(self)} {self.alphabet} models, {self.lengths.sum()} nodes>"

    @property
    def lengths(self) -> NDArray[np.int32]:
        """Each model's number of nodes."""
        return self._models.facts["nodes"].copy()

    @property
    def alphabet(self) -> str:
        """`"protein"` or `"DNA"`."""
        return "protein" if self._models.are_proteins else "DNA"
