"""Reads what RNAfold reads and writes: FASTA or bare lines, with or without structures."""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from streamlang.app import InputFile

from .notation import AS_RNA, why_not_a_sequence

_BOM, _NO_BREAK_SPACE = b"\xef\xbb\xbf", b"\xc2\xa0"
_IGNORED = (string.whitespace + string.digits).encode()
# The last is the line with which `RNAfold -p` ends a record.
_COMMENTS = (b"#", b"%", b";", b"/", b"*", b"frequency of mfe structure")
_ENERGY = rb"[(\[{] *[-+]?\d+\.\d+[^\n]*"
_STRUCTURE = re.compile(rb"%s|([.,|()\[\]{}<>]+)(?:\s+(?:%s|[-+]?\d+\.\d+))?" % (_ENERGY, _ENERGY))
_FASTQ = re.compile(rb"(?:%s)?\s*@\S" % _BOM)


class Entry(NamedTuple):
    header: str | None  # without its ">"
    sequence: bytes  # in upper case, with U for T
    structure: str | None = None
    line: int | None = None  # where the entry starts
    structure_line: int | None = None


def read_entries(file: InputFile) -> Iterator[Entry]:
    entries = _fastq(file) if _FASTQ.match(file.head()) else _entries(file)
    if (first := next(entries, None)) is None:
        raise file.error("there are no sequences in this file")
    yield first
    yield from entries


def _fastq(file: InputFile) -> Iterator[Entry]:
    from ..formats.sequences import sequence_batches

    for ids, sequences in sequence_batches(file, AS_RNA, residues=1 << 20):
        yield from map(Entry, ids, map(bytes, sequences))


class _Draft:
    """An entry that later lines may add to."""

    def __init__(self, header: bytes | None, line: int) -> None:
        self.header, self.line = header, line
        self.letters, self.marks = bytearray(), bytearray()
        self.marks_line: int | None = None

    def takes_letters(self) -> bool:
        """Only under a header does a sequence run on over several lines."""
        return self.header is not None and self.marks_line is None

    def add_marks(self, marks: bytes, line: int) -> None:
        """A structure may be wrapped. Any after the first, such as a centroid, is dropped."""
        self.marks_line = self.marks_line or line
        if len(self.marks) < len(self.letters):
            self.marks += marks

    def finished(self) -> Entry:
        header = None if self.header is None else self.header.decode(errors="backslashreplace")
        structure = self.marks.decode() if self.marks_line or not self.letters else None
        sequence = bytes(self.letters).translate(AS_RNA)
        return Entry(header, sequence, structure, self.line, self.marks_line)


def _entries(file: InputFile) -> Iterator[Entry]:
    draft: _Draft | None = None
    for line, text in file.lines():
        if not text.isalpha():
            # Files that were joined may have a byte-order mark in the middle.
            text = text.removeprefix(_BOM).replace(_NO_BREAK_SPACE, b" ").strip()
            if text.startswith(b">"):
                yield from [draft.finished()] if draft else []
                draft = _Draft(text[1:].strip(), line)
                continue
            if text == b"@":
                break
            if structure := _STRUCTURE.fullmatch(text):
                if not draft:
                    raise file.error("this structure has no sequence before it", line)
                draft.add_marks(structure[1] or b"", line)
                continue
            if text.startswith(_COMMENTS) or not (text := text.translate(None, _IGNORED)):
                continue
            if problem := why_not_a_sequence(text):
                raise file.error(problem, line)
        if not draft or not draft.takes_letters():
            yield from [draft.finished()] if draft else []
            draft = _Draft(None, line)
        draft.letters += text
    yield from [draft.finished()] if draft else []
