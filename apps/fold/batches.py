"""Checks what was read, and gathers it for the calls that fold it.

Doubts and errors travel with their batch, so they come in the same order however far ahead of the
writing the file is read.
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import streamlang as sl
from streamlang.app import InputFile

from ..formats.letters import Joined
from .engine import why_too_long
from .entries import Entries, Entry
from .folder import Folder
from .notation import CONSTRAINT_MARKS, why_not_a_constraint
from .reading import USUAL_BASES, Warn, read_batches

_IS_UNUSUAL = bytes(x not in USUAL_BASES for x in range(256))
_TOO_TIGHT = re.compile(rb"\([^()]{0,2}\)")
# A low threshold lists a pair for about a fifth of the cells of each sequence's square.
_MOST_LISTED_CELLS = 1 << 26


@dataclass
class Batch:
    entries: Entries
    sequences: Joined  # as they are folded and shown
    evaluated: list[float] = field(default_factory=list)  # the energies of the given structures
    doubts: dict[str, int] = field(default_factory=dict)  # each with its first line
    error: sl.InputError | None = None  # a batch that has one is the last, and has no entries


def checked_batches(file: InputFile, options: Mapping[str, Any], folder: Folder) -> Iterator[Batch]:
    doubts: dict[str, int] = {}

    def warn(doubt: str, line: int) -> None:
        doubts.setdefault(doubt, line)

    most_cells = _MOST_LISTED_CELLS if options["lists_pairs"] else math.inf
    try:
        for entries in read_batches(file, warn, options["constraint"], most_cells):
            sequences = entries.letters.translated(folder.spelling)
            longest = int(sequences.lengths.argmax())
            problem = why_too_long(len(sequences[longest]), options["partfunc"])
            if problem and not options["eval"]:
                raise file.error(problem, entries.lines[longest])
            if options["constraint"]:
                _check_constraints(file, list(entries), warn, options["enforce"])
            evaluated = [_energy(folder, file, x) for x in entries] if options["eval"] else []
            _find_doubts(entries, warn, options)
            yield Batch(entries, sequences, evaluated, dict(doubts))
    except sl.InputError as error:
        yield Batch(Entries.of([]), Joined.of([]), doubts=doubts, error=error)


def _energy(folder: Folder, file: InputFile, entry: Entry) -> float:
    if entry.letters and not entry.structure:
        raise file.error("--eval needs a line of dots and brackets after this sequence", entry.line)
    try:
        return folder.evaluate(bytes(entry.letters), entry.structure)
    except sl.InputError as error:
        raise file.error(str(error), entry.structure_line) from None


def _check_constraints(file: InputFile, entries: list[Entry], warn: Warn, enforced: bool) -> None:
    for entry in entries:
        marks = entry.structure.encode()
        if problem := why_not_a_constraint(marks, len(entry.letters)):
            raise file.error(problem, entry.structure_line)
    for entry in entries:
        marks, line = entry.structure.encode(), entry.structure_line or entry.line
        if entry.lacks_marks and marks:
            warn("this constraint is shorter than its sequence, so the last bases are free", line)
        elif entry.lacks_marks:
            warn("this sequence has no constraint", line)
        if entry.surplus_line:
            warn("only a sequence's first constraint is used", entry.surplus_line)
        if marks.translate(None, CONSTRAINT_MARKS):
            warn(f"only the marks {' '.join(CONSTRAINT_MARKS.decode())} have any effect", line)
        if b"|" in marks and not enforced:
            warn("as in RNAfold, '|' has no effect without --enforceConstraint", line)
        if _TOO_TIGHT.search(marks):
            warn("a pair round fewer than three bases is left out of the constraint", line)


def _find_doubts(entries: Entries, warn: Warn, options: Mapping[str, Any]) -> None:
    evaluates, uses_marks = options["eval"], options["eval"] or options["constraint"]
    # Any letter can be folded, so a protein or a line of prose would otherwise pass unnoticed.
    letters = entries.letters
    unusual = letters.counts(letters.translated(_IS_UNUSUAL).letters.view(bool))
    odd = np.flatnonzero(2 * unusual > letters.lengths)[:1].tolist()
    for place in sorted([*odd, *entries.with_structures]):
        entry = entries[place]
        if place in odd:
            warn("this does not look like RNA; only A, C, G and U pair", entry.line)
        if evaluates and entry.surplus_line:
            warn("only a sequence's first structure is evaluated", entry.surplus_line)
        elif not uses_marks and entry.structure_line and not entry.has_energy:
            warn("a constraint or structure has no effect on the folding", entry.structure_line)
