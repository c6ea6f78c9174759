"""Reads a binary file as records that say their own size."""

from collections.abc import Callable, Iterator

from streamlang.app import InputFile

from .notation import Malformed

# A size beyond this is damage, and waiting for so many bytes would hold the rest of the file.
_LARGEST_RECORD = 1 << 27


def whole_records(
    file: InputFile, noun: str, header: int, size_at: Callable[[bytes, int], int], skip: int = 0
) -> Iterator[tuple[bytes, list[int]]]:
    """Blocks of data, each with where its records start and then where the last one ends.

    `size_at` gives a record's whole size from its first `header` bytes.
    """
    data, at, count = b"", skip, 0
    for block in file.blocks():
        data += block
        bounds = [at]
        while at + header <= len(data):
            try:
                size = size_at(data, at)
                if not header <= size <= _LARGEST_RECORD:
                    raise Malformed(f"it claims a size of {size:,} bytes; the file is damaged")
            except Malformed as problem:
                raise file.error(f"{noun} {count + len(bounds)}: {problem}") from None
            if at + size > len(data):
                break
            at += size
            bounds.append(at)
        yield data, bounds
        data, at, count = data[at:], 0, count + len(bounds) - 1
    if data:
        raise file.error(f"{noun} {count + 1} is incomplete; the file is cut short")
