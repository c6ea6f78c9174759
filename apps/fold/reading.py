"""Reads what RNAfold reads and writes: FASTA or bare lines, with or without structures."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from streamlang.app import InputFile

from ..formats.fastq import fastq_records
from ..formats.lines import Block, no_sequences, numbered, residues_of, sequence_text, trimmed
from .notation import AS_RNA

# A batch ends at either of these, which bounds memory whatever the file's size.
_BATCH_SEQUENCES, _BATCH_BASES = 1 << 13, 1 << 20
# The last is the line with which `RNAfold -p` ends a record.
_COMMENTS = (b"#", b"%", b";", b"/", b"*", b"frequency of mfe structure")
_ENERGY = rb"[(\[{] *[-+]?\d+\.\d+[^\n]*"
_STRUCTURE = re.compile(rb"%s|([.,|()\[\]{}<>]+)(?:\s+(?:%s|[-+]?\d+\.\d+))?" % (_ENERGY, _ENERGY))
USUAL_BASES = b"ACGTUNacgtun-."


@dataclass(slots=True)
class Entry:
    header: str | None  # without its ">"
    line: int  # where it starts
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
    bases, (mark, blocks) = 0, sequence_text(file)
    for entry in (_fastq if mark == b"@" else _entries)(file, blocks):
        if len(batch) == _BATCH_SEQUENCES or bases >= _BATCH_BASES:
            yield batch
            batch, bases = [], 0
        batch.append(entry)
        bases += len(entry.letters)
    if not batch:
        raise no_sequences(file)
    yield batch


def sequences_of(entries: list[Entry]) -> list[str]:
    """In upper case, with U for T."""
    return b"\n".join([entry.letters for entry in entries]).translate(AS_RNA).decode().split("\n")


def _fastq(file: InputFile, blocks: Iterator[Block]) -> Iterator[Entry]:
    for line, header, letters in fastq_records(file, blocks):
        yield Entry(_shown(header), line, bytearray(letters))


def _shown(header: bytes) -> str:
    return header.strip().decode(errors="backslashreplace")


def _entries(file: InputFile, blocks: Iterator[Block]) -> Iterator[Entry]:
    entry: Entry | None = None
    dots_line = 0  # the last one of nothing but dots, which may be gaps and not a structure
    for line, text in numbered(blocks):
        # Only under a header does a sequence run on over several lines.
        runs_on = entry and entry.header is not None and not entry.structure_line
        if not text.isalpha():
            if (text := trimmed(text)).startswith(b">"):
                if entry:
                    yield entry
                entry = Entry(_shown(text[1:]), line, bytearray())
                continue
            if text == b"@":
                break
            if structure := _STRUCTURE.fullmatch(text):
                if not entry:
                    raise file.error("this structure has no sequence before it", line)
                entry.add_structure(structure[1] or b"", line)
                dots_line = 0 if text.strip(b".") or entry.header is None else line
                continue
            if text.startswith(_COMMENTS) or not (letters := residues_of(file, line, text)):
                continue
            # Dropping blanks and digits would make a name or a column part of the sequence.
            if not runs_on and letters != text and letters.translate(None, USUAL_BASES):
                raise file.error("expected only a sequence here; a name goes on a '>' line", line)
            text = letters
        if not (entry and runs_on):
            if dots_line == line - 1 > 0:
                raise file.error("a line of dots is a structure; write gaps as '-'", dots_line)
            if entry:
                yield entry
            entry = Entry(None, line, bytearray())
        entry.letters += text
    if entry:
        yield entry
