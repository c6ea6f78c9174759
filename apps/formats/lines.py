"""What the readers of sequence files share: telling the kind of file, and tidying its lines."""

import re
from collections.abc import Iterator
from itertools import chain

import streamlang as sl
from streamlang.app import InputFile

Block = tuple[int, bytes]  # whole lines, after the number of the first

COMMENTS = (b";", b"#")
NO_BREAK_SPACE = b"\xc2\xa0"
_BOM = b"\xef\xbb\xbf"
_PREAMBLE = re.compile(rb"(?:\s+|%s|%s|[;#].*)*+" % (_BOM, NO_BREAK_SPACE))
# How other files start. Some of them would pass for sequences.
_OTHER_KINDS = {
    "a GenBank": rb"LOCUS +\S",
    "an EMBL or UniProt": rb"ID   \S",
    "a Stockholm": rb"# STOCKHOLM ",
    "a Clustal": rb"CLUSTAL|MUSCLE \(",
    "a PHYLIP": rb"\d+ +\d+\s*\n\S",
    "a NEXUS": rb"(?i:#nexus)\b",
    "a PIR": rb">(P1|F1|DL|DC|RL|RC|N1|N3);.*\n[^>\n]*\S[ :]\S[^>]*\*",
    "a CT or BPSEQ": rb"(.*\n)? *1\s+[ACGUT]\s+\d+\s[\d\s]*2\s+[ACGUT]\s",
    "a SAM": rb"@(HD|SQ|RG|PG)\t[A-Z]{2}:",
    "a GFF": rb"##gff-version",
    "a VCF": rb"##fileformat=VCF",
    "a quality": rb">.*\n\d+ \d[\d\s]*(>|\Z)",
    "a HMMER model": rb"HMMER[23][./]",
}
_KIND_SHOWS_WITHIN = 1 << 14


def sequence_text(file: InputFile) -> tuple[bytes, Iterator[Block]]:
    """The first character that is not in a comment, and the text from there on."""
    blocks = file.text()
    for number, block in blocks:
        if number == 1:
            _refuse_other_kinds(file, block[:_KIND_SHOWS_WITHIN].lstrip())
        preamble = _PREAMBLE.match(block)
        assert preamble
        if rest := block[preamble.end() :]:
            return rest[:1], chain([(number + preamble[0].count(b"\n"), rest)], blocks)
    raise no_sequences(file)


def _refuse_other_kinds(file: InputFile, start: bytes) -> None:
    for kind, pattern in _OTHER_KINDS.items():
        if re.match(pattern, start):
            raise file.error(f"this is {kind} file, but sequences in FASTA or FASTQ are needed", 1)


def no_sequences(file: InputFile) -> sl.InputError:
    return file.error("there are no sequences in this file")


def numbered(blocks: Iterator[Block]) -> Iterator[tuple[int, bytes]]:
    return chain.from_iterable(enumerate(x[:-1].split(b"\n"), first) for first, x in blocks)


def trimmed(line: bytes) -> bytes:
    """Files that were joined may have a byte-order mark in the middle."""
    return line.removeprefix(_BOM).replace(NO_BREAK_SPACE, b" ").strip()
