"""Sequences that are given in Python rather than in a file."""

from collections.abc import Iterable
from typing import Any

import streamlang as sl


def as_bytes(texts: Iterable[str | bytes], encoding: str) -> list[bytes]:
    """A character that `encoding` lacks becomes a question mark."""
    raw: list[Any] = list(texts)
    kinds = set(map(type, raw))
    if isinstance(texts, str) or not all(issubclass(x, str | bytes) for x in kinds):
        raise sl.InputError("sequences must be given as a list of str or of bytes")
    if kinds == {bytes}:
        return raw
    return [x.encode(encoding, "replace") if isinstance(x, str) else x for x in raw]
