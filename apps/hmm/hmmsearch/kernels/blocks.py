"""An alignment cut into blocks that fit the page, with names and positions beside them."""

import streamlang as sl

from ....formats.putting import characters, digits_in, put, put_blanks, put_number
from ...profiles import NOTES
from .records import LINES, Bytes

PAGE = 120
_LEAST_WIDTH, _LINES = 40, len(LINES)
_CONSENSUS, _MATCH, _TARGET, _POSTERIOR = map(LINES.index, ("CONS", "match", "target", "PP"))
_NOTES, _LABELS = len(NOTES), "".join(f" {x[:2]}\n" for x in LINES).encode()


@sl.record
class Aligned:
    """`lines` are as in a `Domain`. Positions count from 1."""

    lines: Bytes
    model: Bytes
    target: Bytes
    hmm_from: sl.i32
    hmm_to: sl.i32
    ali_from: sl.i32
    ali_to: sl.i32


@sl.kernel
def _put_position(text: Bytes, at: sl.i32, position: sl.i32, digits: sl.i32, left: bool) -> sl.i32:
    """A dash stands for 0."""
    start = put_blanks(text, at, 0 if left else digits - digits_in(sl.u64(position)))
    end = put_number(text, start, position) if position else put(text, start, b"-")
    return put_blanks(text, end, at + digits - end)


@sl.kernel
def _put_numbered(
    text: Bytes,
    start: sl.i32,
    name: Bytes,
    letters: Bytes,
    span: tuple[sl.i32, sl.i32],
    names: sl.i32,
    digits: sl.i32,
) -> sl.i32:
    at = put(text, put_blanks(text, start, 2 + names - characters(name)), name)
    at = _put_position(text, put(text, at, b" "), span[0], digits, False)
    at = put(text, put(text, put(text, at, b" "), letters), b" ")
    return put(text, _put_position(text, at, span[1], digits, True), b"\n")


@sl.kernel
def _put_labelled(
    text: Bytes, start: sl.i32, block: sl.Matrix[sl.u8], line: sl.i32, margin: sl.i32
) -> sl.i32:
    at = put(text, put_blanks(text, start, margin), block[line])
    return put(text, at, b"\n" if line == _MATCH else _LABELS[4 * line : 4 * line + 4])


@sl.kernel(lanes=1)
def blocks(x: Aligned) -> Bytes:
    size, node, residue = len(x.lines) // _LINES, x.hmm_from, x.ali_from
    names = max(characters(x.model), characters(x.target))
    digits = digits_in(sl.u64(max(x.hmm_to, x.ali_to)))
    width, margin = max(PAGE - names - 2 * digits - 5, _LEAST_WIDTH), names + digits + 4
    room = _LINES * (margin + width + digits + 8) + len(x.model) + len(x.target)
    text, at = sl.scratch(sl.u8, (size // width + 1) * room), 0
    for start in range(0, size, width):
        block = sl.scratch(sl.u8, _LINES, min(width, size - start))
        for line in range(_LINES):
            block[line] = x.lines[line * size + start :][: block.shape[1]]
        nodes = sum(letter != ord(".") for letter in block[_CONSENSUS])
        residues = sum(letter != ord("-") for letter in block[_TARGET])
        for note in range(_CONSENSUS + 1, _NOTES):
            if x.lines[note * size]:
                at = _put_labelled(text, at, block, note, margin)
        span = node, node + nodes - 1
        at = _put_numbered(text, at, x.model, block[_CONSENSUS], span, names, digits)
        at = _put_labelled(text, at, block, _MATCH, margin)
        span = (residue, residue + residues - 1) if residues else (0, 0)
        at = _put_numbered(text, at, x.target, block[_TARGET], span, names, digits)
        at = put(text, _put_labelled(text, at, block, _POSTERIOR, margin), b"\n")
        node, residue = node + nodes, residue + residues
    return text[:at]


@sl.program
def lay_out(alignments: sl.Stream[Aligned]) -> sl.Stream[Bytes]:
    return alignments.map(blocks)
