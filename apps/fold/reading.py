"""Reads what RNAfold reads and writes: FASTA or bare lines, with or without structures."""

import math
import re
import string
from collections.abc import Callable, Iterator

import numpy as np

from streamlang.app import InputFile

from ..formats.fastq import fastq_records
from ..formats.feedback import FirstOfKind
from ..formats.letters import UNCHANGED, Joined, strict
from ..formats.lines import Block, no_sequences, sequence_text, trimmed
from ..formats.positions import Positions, split_positions
from ..formats.sequences import scanned
from .entries import Entries, Entry, in_batches

Warn = Callable[[str, int], None]  # takes a doubt and its line

# The last is the line with which `RNAfold -p` ends a record.
_COMMENTS = (b"#", b"%", b";", b"/", b"*", b"frequency of mfe structure")
_ENERGY = rb"[(\[{] *[-+]?\d+\.\d+[^\n]*"
# Dots and brackets, the marks of ViennaRNA's constraints, and those of WUSS.
_MARKS = rb"[.,|()\[\]{}<>xXel+_:~-]+"
_STRUCTURE = re.compile(rb"%s|(%s)(\s+(?:%s|[-+]?\d+\.\d+))?" % (_ENERGY, _MARKS, _ENERGY))
_ALSO_LETTERS = b".xXel-"
_MASK_OR_GAPS = re.compile(rb"[X-]+|\.*-[.-]*")
_MARKS_LIKE_A_HEADER = re.compile(rb">(?!x*$)[x.,|()<>]+")
_HEADER_LIKE_MARKS = re.compile(rb"\n(?:%s)?[^\S\n]*\n" % _MARKS)
_ONLY_LETTERS = string.ascii_letters.encode().translate(None, _ALSO_LETTERS)
_BLANKS = bytes(range(ord(" ") + 1))  # with control characters, as the scanning kernel has it
USUAL_BASES = b"ACGTUNacgtun-."
_CODES = USUAL_BASES + b"RYSWKMBDHVIXryswkmbdhvix*"
_NUMBERED_BASES = b"ACGTUNacgtun 0123456789"
_ONLY_A_SEQUENCE = "expected only a sequence here; a name goes on a '>' line"
_MARKS_OR_LETTERS = (
    "a line of dots is a structure; write gaps as '-' and unknown bases as N, "
    "or give a structure or constraint one mark for each base"
)


def read_batches(
    file: InputFile,
    warn: Warn | None = None,
    constrained: bool = False,
    most_cells: float = math.inf,
) -> Iterator[Entries]:
    """If the sequences are `constrained`, a line that could be marks or bases is marks.

    A batch also ends once the squares of its lengths add up to `most_cells`.
    """
    mark, blocks = sequence_text(file)
    warn = warn or FirstOfKind(file)
    entries = _fastq(file, blocks) if mark == b"@" else _entries(file, blocks, warn, constrained)
    batch = None
    for batch in in_batches(entries if constrained else _undoubted(file, entries), most_cells):
        yield batch
    if batch is None:
        raise no_sequences(file)


def _fastq(file: InputFile, blocks: Iterator[Block]) -> Iterator[Entry]:
    for line, header, letters in fastq_records(file, blocks):
        yield Entry(_shown(header), line, bytearray(letters))


def _shown(header: bytes) -> str:
    return header.lstrip(_BLANKS).rstrip().decode(errors="backslashreplace")


def _lines(blocks: Iterator[Block]) -> Iterator[tuple[int, bytes | Entries]]:
    """Plain FASTA, from a block's first header to its end, comes as entries in place of lines."""
    for first, block in blocks:
        start = 0 if block.startswith(b">") else block.find(b"\n>") + 1
        line = first + block.count(b"\n", 0, start)
        if plain := block.startswith(b">", start) and _plain_fasta(line, block[start:]):
            yield from enumerate(block[:start].split(b"\n")[:-1], first)
            yield line, plain
        else:
            yield from enumerate(block[:-1].split(b"\n"), first)


def _plain_fasta(line: int, text: bytes) -> Entries | None:
    """None if any line needs a closer look."""
    if not (found := scanned(text, strict(UNCHANGED, _ONLY_LETTERS), whole_headers=True)):
        return None
    titles, letters, lengths = found
    if not titles.isascii() or _HEADER_LIKE_MARKS.search(b"\n" + titles):
        return None
    data = np.frombuffer(text, np.uint8)
    is_header = data[np.flatnonzero(data[:-1] == ord("\n")) + 1] == ord(">")
    lines = [line, *(np.flatnonzero(is_header) + line + 1).tolist()]
    headers = titles.decode().split("\n")[:-1]
    return Entries(
        [x.rstrip(string.whitespace) for x in headers], lines, Joined(letters, lengths[1:])
    )


def _entries(
    file: InputFile, blocks: Iterator[Block], warn: Warn, constrained: bool
) -> Iterator[Entry | Entries]:
    entry: Entry | None = None
    lines, positions = _lines(blocks), Positions(file)
    for line, text in lines:
        if isinstance(text, Entries):  # of which the last may go on
            yield from [entry] if entry else []
            yield text.part(0, len(text) - 1)
            entry = text[len(text) - 1]
            continue
        # Only under a header does a sequence run on over several lines.
        runs_on = entry and entry.header is not None and not entry.structure_line
        if not text.isalpha() or text[0] in _ALSO_LETTERS:
            if entry and runs_on and not text.translate(None, _NUMBERED_BASES):
                entry.letters += positions.residues(line, text.lstrip())  # it can be nothing else
                continue
            text = trimmed(text)
            if text.startswith(b">") and not _continues_marks(text, entry, constrained):
                if entry:
                    yield entry
                entry = Entry(_shown(text[1:]), line, bytearray())
                continue
            if text == b"@":
                if left := next((k for k, x in lines if _starts_a_record(x)), None):
                    warn(f"this '@' ends the input, so the record on line {left} is not read", line)
                break
            if (found := _STRUCTURE.fullmatch(text)) and not _is_bases(text, entry):
                if not entry:
                    raise file.error("this structure has no sequence before it", line)
                entry.add_structure(found[1] or b"", bool(found[2] or not found[1]), line)
                continue
            if (
                text[:1] == b"*"
                and text.strip(b"*")
                and not text.translate(None, USUAL_BASES + b"*")
            ):
                raise file.error("this line may be bases or a comment; write N for its '*'", line)
            if not text or text.startswith(_COMMENTS):
                continue
            if not runs_on:
                _refuse_names(file, line, text)
            if not (letters := positions.residues(line, text)):
                continue
            if letters != text and letters.translate(None, _CODES):
                raise file.error(_ONLY_A_SEQUENCE, line)
            if entry and letters[0] in _ALSO_LETTERS and not _is_bases(letters, entry):
                entry.add_structure(letters, False, line)  # in blocks, as the sequence may be
                continue
            text = letters
            if entry and _is_like_a_constraint(text, entry):
                warn("this line is read as bases, though it looks like a constraint", line)
        if not (entry and runs_on):
            if entry:
                if entry.header is not None and not entry.has_energy:
                    if _may_be_letters(entry) and not constrained:
                        raise file.error(_MARKS_OR_LETTERS, entry.structure_line)
                    warn("this line follows a structure, so it starts a new sequence", line)
                yield entry
            entry = Entry(None, line, bytearray())
        entry.letters += text
    if entry:
        yield entry


def _starts_a_record(text: bytes | Entries) -> bool:
    if isinstance(text, Entries):
        return True
    text = trimmed(text)
    return text.startswith(b">") or (text.isalpha() and not text.translate(None, _CODES))


def _continues_marks(text: bytes, entry: Entry | None, constrained: bool) -> bool:
    """In a constraint, '>' is a base that pairs upstream."""
    if not (entry and entry.lacks_marks):
        return False
    fills_up = constrained and len(entry.structure) + len(text) == len(entry.letters)
    return bool(re.fullmatch(_MARKS if fills_up else _MARKS_LIKE_A_HEADER, text))


def _is_bases(marks: bytes, entry: Entry | None) -> bool:
    """Whether a line that passes for marks is rather unknown bases."""
    if others := marks.translate(None, _ALSO_LETTERS):
        return others.replace(b"*", b"N").isalpha()
    if entry and entry.structure_line and entry.lacks_marks:
        return False
    return bool(
        _MASK_OR_GAPS.fullmatch(marks) or (marks.strip(b".") and not (entry and entry.letters))
    )


def _is_like_a_constraint(letters: bytes, entry: Entry) -> bool:
    """Other programs mark bases with other letters, and a sequence may have dots for gaps."""
    is_marked = (b"." in letters and b"." not in entry.letters) or not letters.strip(b"X")
    return is_marked and len(letters) == len(entry.letters) and not entry.structure_line


def _may_be_letters(entry: Entry) -> bool:
    return not entry.has_energy and not entry.structure.encode().translate(None, _ALSO_LETTERS)


def _undoubted(file: InputFile, entries: Iterator[Entry | Entries]) -> Iterator[Entry | Entries]:
    """Marks that could be letters are a structure only if there is one for each base."""
    for entry in entries:
        if isinstance(entry, Entry) and entry.structure_line and _may_be_letters(entry):
            if len(entry.structure) != len(entry.letters) or entry.surplus_line:
                raise file.error(_MARKS_OR_LETTERS, entry.structure_line)
        yield entry


def _refuse_names(file: InputFile, line: int, text: bytes) -> None:
    """Without a header, dropping blanks and numbers would join columns, or cut up a sequence."""
    first, letters, last = split_positions(text)
    if letters != text and letters.translate(None, USUAL_BASES):
        raise file.error(_ONLY_A_SEQUENCE, line)
    if first not in (None, 1) or last not in (None, len(letters)):
        problem = "this line's number is a name or a position; either way it needs a '>' line above"
        raise file.error(problem, line)
