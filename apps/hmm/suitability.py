"""Tells from a sample of their letters whether sequences suit the models."""

import numpy as np

import streamlang as sl

from .alphabets import LETTERS, NOT_NUCLEOTIDES
from .models import Models

_SEQUENCES, _LETTERS_EACH = 200, 2000
_LONGEST = 10**9


def _share(sequences: sl.Ragged, letters: str) -> float:
    sample = [x[:_LETTERS_EACH] for x in sequences[:: len(sequences) // _SEQUENCES + 1]]
    counts = np.bincount(np.concatenate([np.empty(0, np.uint8), *sample]), minlength=len(LETTERS))
    return float(counts[list(map(LETTERS.index, letters))].sum() / max(counts.sum(), 1))


def unsuitable(models: Models, sequences: sl.Ragged) -> str | None:
    """A reason to refuse them. About a third of a protein's letters are not nucleotide codes."""
    if sequences.lengths.max(initial=0) > _LONGEST:
        return f"a sequence may have at most {_LONGEST:,} residues"
    if not models.are_proteins and _share(sequences, NOT_NUCLEOTIDES) > 0.05:
        return "the models are for DNA, but these sequences look like proteins"
    return None


def doubtful(models: Models, sequences: sl.Ragged) -> str | None:
    """A reason to warn."""
    is_telling = sequences.lengths.sum() >= 30
    if models.are_proteins and is_telling and _share(sequences, "ACGTUN") > 0.95:
        return "the models are for proteins, but these sequences look like DNA"
    if _share(sequences, "-"):
        return "these sequences have gaps ('-'), which are scored as unknown residues"
    return None
