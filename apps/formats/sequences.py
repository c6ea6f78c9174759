"""Reads FASTA and FASTQ files in batches."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import streamlang as sl
from streamlang.app import InputFile

from .calls import USUAL_RESIDUES, Map, in_turn
from .fastq import fastq_records
from .letters import UNCHANGED, Joined, strict
from .lines import COMMENTS, NO_BREAK_SPACE, Block, sequence_text, trimmed
from .positions import Positions

_FIRST_WORD = re.compile(rb"[\0- ]*([^\0- ]*)")
_ALL_WORDS = re.compile(rb"[\0- ]*(.*)")
# For less text than this, loading the scanning kernel takes longer than it saves.
_WORTH_SCANNING = 1 << 18
_MOST_SCANNERS = 4  # with which reading the file takes as long


class Sequences(NamedTuple):
    """`ids` are the first words of the headers, unless they were asked for whole."""

    ids: list[str]
    residues: Joined


class _Coding(NamedTuple):
    codes: bytes
    whole_headers: bool


class _Piece(NamedTuple):
    """A part of a file. `lengths[0]` letters belong to the last sequence of the parts before."""

    ids: list[str]
    letters: NDArray[np.uint8]
    lengths: NDArray[np.integer]


def read_sequences(file: InputFile, codes: bytes = UNCHANGED) -> Sequences:
    """All the sequences of a file, with their letters translated by the table `codes`."""
    (whole,) = sequence_batches(file, codes, residues=1 << 62)
    return whole


def sequence_batches(
    file: InputFile,
    codes: bytes = UNCHANGED,
    residues: int = USUAL_RESIDUES,
    whole_headers: bool = False,
    each: Map = in_turn,
) -> Iterator[Sequences]:
    """Batches of about `residues` letters. Each sequence counts as 64 more, for its id.

    The blocks of a FASTA file are scanned through `each`, which may be `Job.map`.
    """
    ids: list[str] = []
    letters, lengths = [np.empty(0, np.uint8)], [np.zeros(1, np.int64)]
    size = count = 0
    for piece in _parse(file, _Coding(codes, whole_headers), each):
        lengths[-1][-1] += piece.lengths[0]
        letters.append(piece.letters[: piece.lengths[0]])
        size += len(piece.letters) + 64 * len(piece.ids)
        if not piece.ids:
            continue
        if size >= residues and ids:
            yield Sequences(ids, Joined(np.concatenate(letters), np.concatenate(lengths)[1:]))
            ids, letters, lengths = [], [], [np.zeros(1, np.int64)]
            size = len(piece.letters) + 64 * len(piece.ids)
        named = (id or f"sequence{k}" for k, id in enumerate(piece.ids, count + 1))
        ids += piece.ids if all(piece.ids) else named
        letters.append(piece.letters[piece.lengths[0] :])
        lengths.append(piece.lengths[1:].astype(np.int64))
        count += len(piece.ids)
    yield Sequences(ids, Joined(np.concatenate(letters), np.concatenate(lengths)[1:]))


def _parse(file: InputFile, coding: _Coding, each: Map) -> Iterator[_Piece]:
    mark, blocks = sequence_text(file)
    if mark == b">":
        positions, scan = Positions(file), partial(_scanned, coding)
        scanned = each(scan, blocks, _MOST_SCANNERS)
        return (x if isinstance(x, _Piece) else _fasta(positions, x, coding) for x in scanned)
    if mark == b"@":
        return _fastq(file, blocks, coding)
    problem = "expected a FASTA header ('>name') or a FASTQ header ('@name')"
    raise file.error(problem, next(blocks)[0])


def _piece(headers: list[bytes], bodies: list[bytes], coding: _Coding) -> _Piece:
    kept = _ALL_WORDS if coding.whole_headers else _FIRST_WORD
    names = b"".join(kept.findall(header)[0] + b"\n" for header in headers)
    letters = np.frombuffer(b"".join(bodies).translate(coding.codes), np.uint8)
    return _Piece(_ids(names), letters, np.fromiter(map(len, bodies), np.int64, len(bodies)))


def _ids(names: bytes) -> list[str]:
    return names.decode(errors="backslashreplace").split("\n")[:-1]


@cache
def _scanner() -> Callable[..., Any]:
    from .fasta_scan import scan_blocks

    return sl.compile(scan_blocks, nodes=1)


def scanned(
    text: bytes, codes: bytes, whole_headers: bool
) -> tuple[bytes, NDArray[np.uint8], NDArray[np.int32]] | None:
    """The fields of `fasta_scan.Scanned`, unless the text is short or untidy."""
    if len(text) >= _WORTH_SCANNING:
        names, letters, lengths = _scanner()([text], codes, whole_headers)[0]
        if len(lengths) and NO_BREAK_SPACE not in (names := names.tobytes()):
            return names, letters, lengths
    return None


def _scanned(coding: _Coding, block: Block) -> _Piece | Block:
    found = scanned(block[1], strict(coding.codes), coding.whole_headers)
    return _Piece(_ids(found[0]), *found[1:]) if found else block


def _fasta(positions: Positions, block: Block, coding: _Coding) -> _Piece:
    headers: list[bytes] = []
    bodies: list[list[bytes]] = [[]]
    for line, text in enumerate(block[1].split(b"\n"), block[0]):
        if text.isalpha():
            bodies[-1].append(text)
        elif (text := trimmed(text)).startswith(b">"):
            headers.append(text[1:])
            bodies.append([])
        elif text and not text.startswith(COMMENTS):
            bodies[-1].append(positions.residues(line, text))
    return _piece(headers, list(map(b"".join, bodies)), coding)


def _fastq(file: InputFile, blocks: Iterator[Block], coding: _Coding) -> Iterator[_Piece]:
    headers: list[bytes] = []
    bodies, size = [b""], 0
    for _, header, body in fastq_records(file, blocks):
        headers.append(header)
        bodies.append(body)
        size += len(header) + len(body)
        if size > 1 << 20:
            yield _piece(headers, bodies, coding)
            headers, bodies, size = [], [b""], 0
    yield _piece(headers, bodies, coding)
