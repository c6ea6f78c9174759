"""Reads what RNAfold reads and writes: FASTA or bare lines, with or without structures."""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass

from streamlang.app import InputFile

from .notation import AS_RNA, why_not_a_sequence

# A batch ends at either of these, which bounds memory whatever the file's size.
_BATCH_SEQUENCES, _BATCH_BASES = 1 << 13, 1 << 20
_BOM, _NO_BREAK_SPACE = b"\xef\xbb\xbf", b"\xc2\xa0"
_IGNORED = (string.whitespace + string.digits).encode()
# The last is the line with which `RNAfold -p` ends a record.
_COMMENTS = (b"#", b"%", b";", b"/", b"*", b"frequency of mfe structure")
_ENERGY = rb"[(\[{] *[-+]?\d+\.\d+[^\n]*"
_STRUCTURE = re.compile(rb"%s|([.,|()\[\]{}<>]+)(?:\s+(?:%s|[-+]?\d+\.\d+))?" % (_ENERGY, _ENERGY))
_FASTQ = re.compile(rb"(?:%s)?\s*@\S" % _BOM)


@dataclass(slots=True)
class Entry:
    header: str | None  # without its ">"
    line: int | None  # where it starts
    letters: bytearray
    structure: str = ""
    structure_line: int | None = None

    def add_structure(self, marks: bytes, line: int) -> None:
        """A structure may be wrapped. Any after the first, such as a centroid, is dropped."""
        self.structure_line = self.structure_line or line
        if len(self.structure) < len(self.letters):
            self.structure += marks.decode()


def read_batches(file: InputFile) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    bases = 0
    for entry in _fastq(file) if _FASTQ.match(file.head()) else _entries(file):
        if len(batch) == _BATCH_SEQUENCES or bases >= _BATCH_BASES:
            yield batch
            batch, bases = [], 0
        batch.append(entry)
        bases += len(entry.letters)
    if not batch:
        raise file.error("there are no sequences in this file")
    yield batch


def sequences_of(entries: list[Entry]) -> list[str]:
    """In upper case, with U for T."""
    return b"\n".join([entry.letters for entry in entries]).translate(AS_RNA).decode().split("\n")


def _fastq(file: InputFile) -> Iterator[Entry]:
    from ..formats.sequences import sequence_batches

    for ids, sequences in sequence_batches(file, residues=_BATCH_BASES):
        yield from (Entry(id, None, bytearray(x)) for id, x in zip(ids, sequences, strict=True))


def _entries(file: InputFile) -> Iterator[Entry]:
    entry: Entry | None = None
    for line, text in file.lines():
        if not text.isalpha():
            # Files that were joined may have a byte-order mark in the middle.
            text = text.removeprefix(_BOM).replace(_NO_BREAK_SPACE, b" ").strip()
            if text.startswith(b">"):
                if entry:
                    yield entry
                entry = Entry(text[1:].strip().decode(errors="backslashreplace"), line, bytearray())
                continue
            if text == b"@":
                break
            if structure := _STRUCTURE.fullmatch(text):
                if not entry:
                    raise file.error("this structure has no sequence before it", line)
                entry.add_structure(structure[1] or b"", line)
                continue
            if text.startswith(_COMMENTS) or not (text := text.translate(None, _IGNORED)):
                continue
            if problem := why_not_a_sequence(text):
                raise file.error(problem, line)
        # Only under a header does a sequence run on over several lines.
        if not entry or entry.header is None or entry.structure_line:
            if entry:
                yield entry
            entry = Entry(None, line, bytearray())
        entry.letters += text
    if entry:
        yield entry
