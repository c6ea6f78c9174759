"""Seeded damage to the bytes of a file, for testing readers."""

import random
import re

from harness import quick_seeds

_NUMBER = re.compile(rb"-?\d+(?:\.\d+)?")
_ODD_NUMBERS = [
    *b"0 -1 -0 0.5 255 256 65536 2147483648 -2147483649 4294967296 1e9 1e308 1e999 1e-320".split(),
    *b"nan inf -inf 0x10 1,5 1_0 - . *".split(),
    "\N{SUPERSCRIPT TWO}".encode(),
    b"9" * 19,
    b"9" * 5000,
    b"",
]
_ODD_TEXT = [*(bytes([x]) for x in b"\0\t\n\r \"#'(),/:;>@[]\xa0\xff"), b"\xef\xbb\xbf", b"//"]


def mutants(data, count):
    """Yields (label, bytes) for each of `quick_seeds(count)`.

    Each mutant has one to three changes, which its label names after its seed.
    """
    for seed in quick_seeds(count):
        rng, mutant = random.Random(seed), data
        changes = rng.choices(_CHANGES, k=rng.choice([1, 1, 1, 2, 3]))
        for change in changes:
            mutant = change(rng, mutant or b"\n")
        yield f"seed {seed}:{''.join(x.__name__ for x in changes).replace('_', ' ')}", mutant


def _place(rng, size):
    """Half of the places are near the start, where the headers are."""
    return int(size * rng.random() ** rng.choice([1, 5]))


def _spliced(rng, data, removed, added):
    at = _place(rng, len(data))
    return data[:at] + added + data[at + removed :]


def _truncate(rng, data):
    return data[: _place(rng, len(data))]


def _flip(rng, data):
    at = _place(rng, len(data))
    return data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]


def _cut(rng, data):
    return _spliced(rng, data, rng.choice([1, 1, 4, 30]), b"")


def _insert(rng, data):
    return _spliced(rng, data, 0, rng.choice(_ODD_TEXT) * rng.choice([1, 1, 1, 3000]))


def _noise(rng, data):
    size = rng.choice([1, 4, 64])
    return _spliced(rng, data, size, rng.randbytes(size))


def _extreme(rng, data):
    """As a length or a count in a binary file might be damaged."""
    return _spliced(
        rng, data, 4, rng.choice([b"\0\0\0\0", b"\xff\xff\xff\xff", b"\x7f\xff\xff\x7f"])
    )


def _number(rng, data):
    if not (found := list(_NUMBER.finditer(data))):
        return _noise(rng, data)
    start, end = found[_place(rng, len(found))].span()
    return data[:start] + rng.choice(_ODD_NUMBERS) + data[end:]


def _lines(rng, data):
    """Deletes, doubles, swaps or joins lines."""
    lines = data.splitlines(keepends=True)
    k, other = _place(rng, len(lines)), _place(rng, len(lines))
    if rng.random() < 0.25:
        lines[k], lines[other] = lines[other], lines[k]
    else:
        lines[k] = rng.choice([b"", 2 * lines[k], lines[k].rstrip() + b" "])
    return b"".join(lines)


_CHANGES = [_truncate, _flip, _cut, _insert, _noise, _extreme, *[_number, _lines] * 3]
