"""Reads FASTA and FASTQ files in batches."""

import re
import string
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import streamlang as sl
from streamlang.app import InputFile

# Besides letters, a sequence may hold stops and gaps. Blanks and position numbers are dropped.
_RESIDUES = (string.ascii_letters + "*-.").encode()
_IGNORED = (string.whitespace + string.digits).encode()
_BOM, _NO_BREAK_SPACE = b"\xef\xbb\xbf", b"\xc2\xa0"
_COMMENTS = (b";", b"#")
_FIRST_WORD = re.compile(rb"[\0- ]*([^\0- ]*)")
_UNCHANGED = bytes(range(256))
# For less text than this, loading the scanning kernel takes longer than it saves.
_WORTH_SCANNING = 1 << 18


class Sequences(NamedTuple):
    """`ids` are the first words of the headers."""

    ids: list[str]
    residues: sl.Ragged


class _Piece(NamedTuple):
    """A part of a file. `lengths[0]` letters belong to the last sequence of the parts before."""

    ids: list[str]
    letters: NDArray[np.uint8]
    lengths: NDArray[np.integer]


def read_sequences(file: InputFile, codes: bytes = _UNCHANGED) -> Sequences:
    """All the sequences of a file, with their letters translated by the table `codes`."""
    (whole,) = sequence_batches(file, codes, residues=1 << 62)
    return whole


def sequence_batches(
    file: InputFile, codes: bytes = _UNCHANGED, residues: int = 1 << 23
) -> Iterator[Sequences]:
    """Batches of about `residues` letters. Each sequence counts as 64 more, for its id."""
    ids: list[str] = []
    letters, lengths = [np.empty(0, np.uint8)], [np.zeros(1, np.int64)]
    size = count = 0
    for piece in _parse(file, codes):
        lengths[-1][-1] += piece.lengths[0]
        letters.append(piece.letters[: piece.lengths[0]])
        size += len(piece.letters) + 64 * len(piece.ids)
        if not piece.ids:
            continue
        if size >= residues and ids:
            yield Sequences(ids, sl.Ragged(np.concatenate(letters), np.concatenate(lengths)[1:]))
            ids, letters, lengths = [], [], [np.zeros(1, np.int64)]
            size = len(piece.letters) + 64 * len(piece.ids)
        named = (id or f"sequence{k}" for k, id in enumerate(piece.ids, count + 1))
        ids += piece.ids if all(piece.ids) else named
        letters.append(piece.letters[piece.lengths[0] :])
        lengths.append(piece.lengths[1:].astype(np.int64))
        count += len(piece.ids)
    if not count:
        raise file.error("there are no sequences in this file")
    yield Sequences(ids, sl.Ragged(np.concatenate(letters), np.concatenate(lengths)[1:]))


_Block = tuple[int, bytes]


def _parse(file: InputFile, codes: bytes) -> Iterator[_Piece]:
    blocks = file.text()
    for number, block in blocks:
        rest = block
        while rest:
            text, _, after = rest.partition(b"\n")
            text = _trimmed(text)
            if text.startswith(b">"):
                return (_fasta(file, *each, codes) for each in chain([(number, rest)], blocks))
            if text.startswith(b"@"):
                return _fastq(file, chain([(number, rest)], blocks), codes)
            if text and not text.startswith(_COMMENTS):
                problem = "expected a FASTA header ('>name') or a FASTQ header ('@name')"
                raise file.error(problem, number)
            number, rest = number + 1, after.lstrip(b"\n")
            number += len(after) - len(rest)
    return iter(())


def _trimmed(line: bytes) -> bytes:
    """Files that were joined may have a byte-order mark in the middle."""
    return line.removeprefix(_BOM).replace(_NO_BREAK_SPACE, b" ").strip()


def _piece(headers: list[bytes], bodies: list[bytes], codes: bytes) -> _Piece:
    names = b"".join(_FIRST_WORD.findall(header)[0] + b"\n" for header in headers)
    letters = np.frombuffer(b"".join(bodies).translate(codes), np.uint8)
    return _Piece(_ids(names), letters, np.fromiter(map(len, bodies), np.int64, len(bodies)))


def _ids(names: bytes) -> list[str]:
    return names.decode(errors="backslashreplace").split("\n")[:-1]


@cache
def _scanner(codes: bytes) -> Callable[[bytes], Any]:
    from .fasta_scan import NOT_A_RESIDUE, scan_blocks

    table = bytes(codes[byte] if byte in _RESIDUES else NOT_A_RESIDUE for byte in range(256))
    executable = sl.compile(scan_blocks, nodes=1)
    return lambda block: executable([block], table)[0]


def _fasta(file: InputFile, number: int, block: bytes, codes: bytes) -> _Piece:
    if len(block) >= _WORTH_SCANNING:
        names, letters, lengths = _scanner(codes)(block)
        if len(lengths) and _NO_BREAK_SPACE not in (names := names.tobytes()):
            return _Piece(_ids(names), letters, lengths)
    headers: list[bytes] = []
    bodies: list[list[bytes]] = [[]]
    for line, text in enumerate(block.split(b"\n"), number):
        if text.isalpha():
            bodies[-1].append(text)
        elif (text := _trimmed(text)).startswith(b">"):
            headers.append(text[1:])
            bodies.append([])
        elif not text.startswith(_COMMENTS):
            bodies[-1].append(_residues(file, line, text))
    return _piece(headers, list(map(b"".join, bodies)), codes)


def _residues(file: InputFile, line: int, text: bytes) -> bytes:
    kept = text.translate(None, _IGNORED)
    if stray := kept.translate(None, _RESIDUES):
        character = stray.decode(errors="replace")[0]
        hint = "; a header must start its own line" if character == ">" else ""
        raise file.error(f"{character!r} cannot be part of a sequence{hint}", line)
    return kept


def _fastq(file: InputFile, blocks: Iterable[_Block], codes: bytes) -> Iterator[_Piece]:
    """Sequences and qualities may be wrapped, so a record ends where its qualities are enough."""
    numbered = (enumerate(block[:-1].split(b"\n"), first) for first, block in blocks)
    lines = chain.from_iterable(numbered)
    headers: list[bytes] = []
    bodies, size = [b""], 0
    for start, header in lines:
        if not (header := _trimmed(header)):
            continue
        if not header.startswith(b"@"):
            raise file.error("expected a FASTQ header ('@name')", start)
        body = b""
        for line, text in lines:
            if text.lstrip().startswith(b"+"):
                break
            body += text if text.isalpha() else _residues(file, line, _trimmed(text))
        else:
            raise file.error("this record has no '+' line; the file is cut short", start)
        qualities = 0
        while qualities < len(body) and (following := next(lines, None)):
            qualities += len(following[1].strip())
        if qualities != len(body):
            raise file.error(f"this record's qualities do not match its {len(body)} letters", start)
        headers.append(header[1:])
        bodies.append(body)
        size += len(header) + len(body)
        if size > 1 << 20:
            yield _piece(headers, bodies, codes)
            headers, bodies, size = [], [b""], 0
    yield _piece(headers, bodies, codes)
