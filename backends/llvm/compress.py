"""Stores the active lanes side by side, as a filter or a `yield` does."""

import numpy as np

from .lookups import shuffle_chunk
from .text import Body, Reg


def compress_store(b: Body, values: Reg, address: Reg, mask: Reg, tag: str) -> None:
    """It may spoil up to 32 bytes after the last of them."""
    size = values.bits // 8
    unit = 4 if size >= 4 and b.cpu.has("avx2") else 1
    width = min(8, (32 if unit == 4 else 16) // size)
    if width > values.lanes or not b.cpu.target.lookup_entries:
        for lane in range(values.lanes):
            b.store(b.extract(values, lane), address, tag)
            address = b.offset(values.element, address, b.resize(b.extract(mask, lane), 64, False))
        return
    bits = b.resize(b.cast("bitcast", mask, f"i{mask.lanes}", 0), 64, False)
    parts = width * size // unit
    for first in range(0, values.lanes, width):
        chosen = b.binary("and", b.binary("lshr", bits, first), (1 << width) - 1)
        row = b.offset(f"[{parts} x i8]", _picks(b, width, size // unit), chosen)
        picks = b.resize(b.load("i8", parts, row), 8 * unit, False)
        piece = b.shuffle(values, values, range(first, first + width))
        chunk = b.cast("bitcast", piece, picks.element, parts)
        b.store(shuffle_chunk(b, chunk, picks), address, tag)
        address = b.offset(values.element, address, b.intrinsic("ctpop", chosen))


def _picks(b: Body, width: int, parts: int) -> Reg:
    """For each mask, the numbers of the parts of its active lanes, and then of the others."""
    idle = ~np.arange(1 << width)[:, None] >> np.arange(width) & 1
    lanes = np.argsort(idle, axis=1, kind="stable")
    picks = lanes[:, :, None] * parts + np.arange(parts)
    return b.module.table(f"picks.{width}x{parts}", picks.astype(np.uint8).tobytes())
