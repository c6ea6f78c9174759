"""Reads FASTA and FASTQ files in batches."""

import string
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from streamlang.app import InputFile

# Besides letters, a sequence may hold stops and gaps. Blanks and position numbers are dropped.
_RESIDUES = (string.ascii_letters + "*-.").encode()
_IGNORED = (string.whitespace + string.digits).encode() + b"\xc2\xa0"  # and no-break spaces
_BOM = b"\xef\xbb\xbf"
_COMMENTS = (b";", b"#")


class Sequences(NamedTuple):
    """`ids` are the first words of the headers."""

    ids: list[str]
    residues: list[bytes]


def read_sequences(file: InputFile) -> Sequences:
    """All the sequences of a file."""
    whole = Sequences([], [])
    for batch in sequence_batches(file):
        whole.ids.extend(batch.ids)
        whole.residues.extend(batch.residues)
    return whole


def sequence_batches(
    file: InputFile, residues: int = 1 << 23, records: int = 1 << 16
) -> Iterator[Sequences]:
    """Batches of at most `records` sequences, each ended once it has about `residues` letters."""
    ids: list[str] = []
    held: list[bytes] = []
    size = count = 0
    for headers, bodies in _parse(file):
        for count, header in enumerate(headers, count + 1):  # noqa: B020
            words = header.split(None, 1)
            ids.append(words[0].decode(errors="backslashreplace") if words else f"sequence{count}")
        held += bodies
        size += sum(map(len, bodies))
        while len(held) >= records or (held and size >= residues):
            yield Sequences(ids[:records], held[:records])
            del ids[:records], held[:records]
            size = sum(map(len, held))
    if not count:
        raise file.error("there are no sequences in this file")
    if held:
        yield Sequences(ids, held)


_Records = tuple[list[bytes], list[bytes]]  # headers and sequences
_Block = tuple[int, bytes]


def _parse(file: InputFile) -> Iterator[_Records]:
    blocks = file.text()
    for number, block in blocks:
        for line, text, start in _lines(number, block):
            if text and not text.startswith(_COMMENTS):
                if not text.startswith((b">", b"@")):
                    problem = "expected a FASTA header ('>name') or a FASTQ header ('@name')"
                    raise file.error(problem, line)
                parser = _fasta if text.startswith(b">") else _fastq
                yield from parser(file, chain([(line, block[start:])], blocks))
                return


def _lines(number: int, block: bytes) -> Iterator[tuple[int, bytes, int]]:
    """Each line's number, its trimmed text, and where it starts in the block."""
    start = 0
    for line, text in enumerate(block[:-1].split(b"\n"), number):
        yield line, text.removeprefix(_BOM).strip(), start
        start += len(text) + 1


def _fasta(file: InputFile, blocks: Iterable[_Block]) -> Iterator[_Records]:
    header, pieces = None, []
    for number, block in blocks:
        headers, bodies = _split_tidy(block) or _split_untidy(file, number, block)
        pieces.append(bodies[0])
        if headers:
            if header is not None:
                yield [header], [b"".join(pieces)]
            yield headers[:-1], bodies[1:-1]
            header, pieces = headers[-1], [bodies[-1]]
    if header is not None:
        yield [header], [b"".join(pieces)]


def _split_tidy(block: bytes) -> _Records | None:
    """The headers, and the residues before, between and after them, or None if it is not so easy."""
    first, *records = (b"\n" + block).split(b"\n>")
    parts = [record.partition(b"\n") for record in records]
    bodies = [first.replace(b"\n", b""), *[part[2].replace(b"\n", b"") for part in parts]]
    if b"".join(bodies).translate(None, _RESIDUES):
        return None
    return [part[0] for part in parts], bodies


def _split_untidy(file: InputFile, number: int, block: bytes) -> _Records:
    headers: list[bytes] = []
    bodies: list[list[bytes]] = [[]]
    for line, text, _ in _lines(number, block):
        if text.startswith(b">"):
            headers.append(text[1:])
            bodies.append([])
        elif not text.startswith(_COMMENTS):
            bodies[-1].append(_residues(file, line, text))
    return headers, [b"".join(body) for body in bodies]


def _residues(file: InputFile, line: int, text: bytes) -> bytes:
    kept = text.translate(None, _IGNORED)
    if stray := kept.translate(None, _RESIDUES):
        character = stray.decode(errors="replace")[0]
        hint = "; a header must start its own line" if character == ">" else ""
        raise file.error(f"{character!r} cannot be part of a sequence{hint}", line)
    return kept


def _fastq(file: InputFile, blocks: Iterable[_Block]) -> Iterator[_Records]:
    """Sequences and qualities may be wrapped, so a record ends where its qualities are enough."""
    lines = chain.from_iterable(
        enumerate(block[:-1].split(b"\n"), first) for first, block in blocks
    )
    headers: list[bytes] = []
    bodies: list[bytes] = []
    size = 0
    for start, header in lines:
        header = header.removeprefix(_BOM).strip()
        if not header:
            continue
        if not header.startswith(b"@"):
            raise file.error("expected a FASTQ header ('@name')", start)
        pieces = []
        for line, text in lines:
            if text.lstrip().startswith(b"+"):
                break
            pieces.append(text if text.isalpha() else _residues(file, line, text))
        else:
            raise file.error("this record has no '+' line; the file is cut short", start)
        body, qualities = b"".join(pieces), 0
        while qualities < len(body) and (following := next(lines, None)):
            qualities += len(following[1].strip())
        if qualities != len(body):
            raise file.error(f"this record's qualities do not match its {len(body)} letters", start)
        headers.append(header[1:])
        bodies.append(body)
        size += len(header) + len(body)
        if size > 1 << 20:
            yield headers, bodies
            headers, bodies, size = [], [], 0
    yield headers, bodies
