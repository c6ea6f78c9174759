"""What a sequence may hold, in a file or in Python."""

import string
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import streamlang as sl

# Besides letters, a sequence may hold stops and gaps.
RESIDUES = (string.ascii_letters + "*-.").encode()
NOT_A_RESIDUE = 255
UNCHANGED = bytes(range(256))

Texts = Iterable[str | bytes]

_HINTS = {"&": "; only single strands can be read", ">": "; a header must start its own line"}
_HINTS |= dict.fromkeys(string.digits, "; a position number stands apart, at an end of its line")


class Joined(sl.Ragged):
    """Sequences whose `letters` lie end to end, so that all can be looked at in one pass."""

    def __init__(self, letters: NDArray[np.uint8] | bytes, lengths: Sequence[int] | Any) -> None:
        super().__init__(letters, lengths)
        self.letters = np.frombuffer(letters, np.uint8)

    @staticmethod
    def of(texts: Sequence[str]) -> "Joined":
        if not (whole := "".join(texts)).isascii():
            return Joined.of_bytes(list(map(str.encode, texts)))
        return Joined(whole.encode(), np.fromiter(map(len, texts), np.int64, len(texts)))

    @staticmethod
    def of_bytes(pieces: Sequence[Any]) -> "Joined":
        """Each is bytes, or an array of them."""
        return Joined(b"".join(pieces), np.fromiter(map(len, pieces), np.int64, len(pieces)))

    @staticmethod
    def all(parts: Sequence["Joined"]) -> "Joined":
        """The sequences of each of one or more, in turn."""
        if len(parts) == 1:
            return parts[0]
        letters = np.concatenate([x.letters for x in parts])
        return Joined(letters, np.concatenate([x.lengths for x in parts]))

    def translated(self, table: bytes) -> "Joined":
        return Joined(self.letters.tobytes().translate(table), self.lengths)

    def texts(self) -> list[str]:
        whole, bounds = self.letters.tobytes(), self._bounds.tolist()
        return list(map(bytes.decode, map(whole.__getitem__, map(slice, bounds, bounds[1:]))))

    def grouped(self, counts: NDArray[np.integer]) -> "Joined":
        """Each run of so many, as one."""
        return Joined(self.letters, np.diff(self._bounds[np.cumsum(counts)], prepend=0))

    @cached_property
    def _bounds(self) -> NDArray[np.int64]:
        return np.concatenate([[0], np.cumsum(self.lengths, dtype=np.int64)])

    def part(self, start: int, stop: int) -> "Joined":
        first, last = self._bounds[[start, min(stop, len(self))]]
        return Joined(self.letters[first:last], self.lengths[start:stop])

    def counts(self, marked: NDArray[np.bool_]) -> NDArray[np.intp]:
        """How many of each sequence's letters are marked."""
        return np.diff(np.searchsorted(np.flatnonzero(marked), self._bounds))


def why_not_a_sequence(text: bytes, allowed: bytes = RESIDUES) -> str | None:
    if not (stray := text.translate(None, allowed)):
        return None
    character = stray[:4].decode(errors="replace")[0]
    shown = f"the byte {stray[0]:#x}" if character == "\ufffd" else repr(character)
    return f"{shown} cannot be part of a sequence{_HINTS.get(character, '')}"


@cache
def strict(codes: bytes, allowed: bytes = RESIDUES) -> bytes:
    """The translation table `codes`, but with `NOT_A_RESIDUE` for what is not `allowed`."""
    return bytes(code if byte in allowed else NOT_A_RESIDUE for byte, code in enumerate(codes))


def coded(texts: Texts, codes: bytes = UNCHANGED, allowed: bytes = RESIDUES) -> Joined:
    """Sequences that were given in Python, checked and translated by the table `codes`."""
    raw = _as_bytes(texts)
    letters = b"".join(raw).translate(strict(codes, allowed))
    if NOT_A_RESIDUE in letters:
        for number, text in enumerate(raw):
            if problem := why_not_a_sequence(text, allowed):
                raise sl.InputError(f"sequence {number}: {problem}")
    return Joined(letters, np.fromiter(map(len, raw), np.int64, len(raw)))


def _as_bytes(texts: object) -> list[bytes]:
    # One string would pass for many of one letter, and a dictionary for its keys.
    is_listed = isinstance(texts, Iterable) and not isinstance(texts, str | Mapping)
    raw: list[Any] = list(texts) if is_listed else [None]  # type: ignore[call-overload]
    kinds = set(map(type, raw))
    if not all(issubclass(kind, str | bytes) for kind in kinds):
        raise sl.InputError("sequences must be given as a list of str or of bytes")
    if kinds == {bytes}:
        return raw
    return [x.encode(errors="replace") if isinstance(x, str) else x for x in raw]
