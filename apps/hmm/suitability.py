"""Tells from their letters whether sequences suit the models."""

from collections.abc import Sequence

import numpy as np

import streamlang as sl

from ..formats.letters import Joined
from .alphabets import LETTERS, NOT_NUCLEOTIDES
from .models import Models

_SEQUENCES, _LETTERS_EACH = 200, 2000
_LONGEST = 10**9
_AMINO_ONLY = bytes(code in map(LETTERS.index, NOT_NUCLEOTIDES) for code in range(256))


def _share(sequences: sl.Ragged, letters: str) -> float:
    sample = [x[:_LETTERS_EACH] for x in sequences[:: len(sequences) // _SEQUENCES + 1]]
    counts = np.bincount(np.concatenate([np.empty(0, np.uint8), *sample]), minlength=len(LETTERS))
    return float(counts[list(map(LETTERS.index, letters))].sum() / max(counts.sum(), 1))


def unsuitable(models: Models, sequences: Joined, ids: Sequence[str] = ()) -> str | None:
    """A reason to refuse them. About a third of a protein's letters are not nucleotide codes."""
    if sequences.lengths.max(initial=0) > _LONGEST:
        return f"a sequence may have at most {_LONGEST:,} residues"
    if models.are_proteins:
        return None
    is_amino = sequences.translated(_AMINO_ONLY).letters.view(bool)
    if not len(odd := np.flatnonzero(sequences.counts(is_amino) > sequences.lengths / 10)):
        return None
    first = repr(ids[odd[0]]) if ids else f"number {odd[0]}"
    return f"the models are for DNA, but some sequences look like proteins, such as {first}"


def doubtful(are_proteins: bool, sequences: Joined) -> str | None:
    """A reason to warn."""
    is_telling = sequences.lengths.sum() >= 30
    if are_proteins and is_telling and _share(sequences, "ACGTUN") > 0.95:
        return "the models are for proteins, but these sequences look like DNA"
    if sequences.letters.max(initial=0) == LETTERS.index("-"):  # the last code
        return "these sequences have gaps ('-'), which are scored as unknown residues"
    return None
