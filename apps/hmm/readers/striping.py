"""Derives hmmsearch's tables from a HMMER3 model."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..alphabets import AMINO, LETTERS
from ..models import CUTOFFS
from ..profiles import (
    DD,
    DM,
    ENTRY,
    FACTS,
    II,
    LANES,
    MM,
    NOTES,
    PER_BYTE,
    PER_WORD,
    STAGES,
    WORD_LANES,
    Profiles,
    layout,
    rows_of,
)
from .hmmer3 import BACKGROUNDS, Probabilities, letter_weights, read_probabilities
from .model_text import ModelText
from .profile import Floats

# The columns that follow a node's match scores, by how many there are.
_NOTE_COLUMNS = {
    3: ("MAP", "RF", "CS"),
    4: ("MAP", "CONS", "RF", "CS"),
    5: ("MAP", "CONS", "RF", "MM", "CS"),
}


def why_unfit(text: ModelText) -> str | None:
    if text.version != 3:
        return "is HMMER2's: search with `streamlang run hmm`"
    if text.alphabet != AMINO:
        return "is for nucleotides: search with `streamlang run hmm`"
    if any(f"STATS LOCAL {stage}" not in text.tags for stage in STAGES):
        return "lacks its STATS lines: build it again with hmmbuild"
    return None


def part_of(text: ModelText) -> dict[str, Any]:
    """One model's words, and its rows of the facts and of each table."""
    if problem := why_unfit(text):
        raise text.file.error(f"model '{text.name}' {problem}", text.line)
    with np.errstate(all="ignore"):  # the logarithm of zero is meant
        model = read_probabilities(text)
        scores = np.column_stack([model.scores, model.log_steps, model.log_entries]).astype(
            np.float32
        )
        scores[-1, MM:ENTRY] = -math.inf
        weights, emits = letter_weights(AMINO)
        composition = np.where(emits, model.composition / BACKGROUNDS[AMINO] @ weights, 1)
        laws = [text.calibration(f"STATS LOCAL {stage}") for stage in STAGES]
        cutoffs = [text.cutoffs(name.upper()) for name in CUTOFFS]
        return {
            "names": text.name,
            "accessions": text.accession,
            "descriptions": text.tags.get("DESC", (0, ""))[1],
            "facts": np.array([(text.nodes, laws, cutoffs, composition)], FACTS),
            "ungapped": _ungapped(scores[:, : len(LETTERS)]),
            "words": _striped(_words(scores), WORD_LANES, -(1 << 15)),
            "odds": _striped(np.exp(scores), LANES, 0),
            "notes": _notes(text, model),
        }


def joined(parts: Sequence[dict[str, Any]]) -> Profiles:
    """It lets go of the parts, so that a large library is not held twice."""
    names, accessions, descriptions = (
        [x[key] for x in parts] for key in ("names", "accessions", "descriptions")
    )
    facts = np.concatenate([part["facts"] for part in parts])
    tables = {
        name: np.concatenate([part.pop(name) for part in parts], dtype=dtype)
        for name, (dtype, _) in layout(facts["nodes"]).items()
    }
    return Profiles(names, accessions, descriptions, facts, tables)


def _rounded(values: Floats, dtype: type[np.integer]) -> NDArray[Any]:
    """Halves go away from zero."""
    limits = np.iinfo(dtype)
    found: NDArray[Any] = np.clip(values + np.copysign(0.5, values), limits.min, limits.max).astype(
        dtype
    )
    return found


def _ungapped(scores: Floats) -> NDArray[np.int8]:
    period = np.full((len(LETTERS), len(scores) + 1), -128, np.int8)
    period[:, :-1] = _rounded(scores.T * np.float32(PER_BYTE), np.int8)
    width = rows_of(len(scores))["ungapped"] // len(LETTERS)
    rows = np.tile(period, width // period.shape[1] + 1)[:, :width]
    return np.append(rows, period[: len(AMINO)].max(initial=0))


def _words(scores: Floats) -> NDArray[np.int16]:
    words = _rounded(scores * np.float32(PER_WORD), np.int16)
    words[:, II] = np.minimum(words[:, II], -1)
    deleted = np.cumsum(words[:, DD], dtype=np.int64) - words[:, DD]  # on the way to each node
    gains = np.append(deleted[:-1] + words[:-1, DM] - words[1:, ENTRY], -math.inf)
    reach = np.append((np.maximum.accumulate(gains[::-1])[::-1] - deleted)[1:], -math.inf)
    return np.column_stack([words, _rounded(reach, np.int16)])


def _striped(table: NDArray[Any], lanes: int, padding: int) -> NDArray[Any]:
    rows = -(-len(table) // lanes)
    padded = np.full((lanes * rows, table.shape[1]), padding, table.dtype)
    padded[: len(table)] = table
    return padded.reshape(lanes, rows, -1).transpose(1, 2, 0).reshape(rows, -1)


def _notes(text: ModelText, model: Probabilities) -> NDArray[np.uint8]:
    count = text.counts[text.rows[model.rows[0]]] - 1 - len(AMINO)
    columns, notes = _NOTE_COLUMNS.get(count, ()), np.zeros((text.nodes, len(NOTES)), np.uint8)
    given = text.last_letters(model.rows, len(columns))
    given = np.where(given < 128, given, ord("?"))
    for k, name in enumerate(NOTES):
        if name in columns and text.tags.get(name, (0, ""))[1].lower() == "yes":
            notes[:, k] = given[:, columns.index(name)]
    if not notes[0, 0]:
        likeliest = np.frombuffer(AMINO.encode(), np.uint8)[model.log_match.argmax(axis=1)]
        notes[:, 0] = np.where(
            model.log_match.max(axis=1) >= math.log(0.5), likeliest, likeliest | 32
        )
    return notes
