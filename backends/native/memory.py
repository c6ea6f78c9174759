"""Memory for compiled code: aligned, safe to read a little beyond, and reused where that pays."""

import contextlib

import numpy as np

from streamlang.ir.nodes import COPY_SLACK
from streamlang.passes.target import MAX_LANES
from streamlang.runtime.columns import NDArray

from ..llvm.abi import ALIGNMENT, PAGE

_READ_BEYOND = COPY_SLACK * MAX_LANES  # bytes of scratch, by a last block that is copied out
_LARGEST_REUSED = 16 << 20

_spare_scratch: list[NDArray] = []  # never more than there have been calls at once


def shortened(array: NDArray, length: int) -> NDArray:
    """Giving a little memory back would keep the allocator from reusing the block next time."""
    if length < len(array) // 4:
        array.resize(length, refcheck=False)
    return array[:length]


def address_of(array: NDArray) -> int:
    address: int = array.__array_interface__["data"][0]
    return address


def aligned(size: int) -> NDArray:
    block = np.empty(size + ALIGNMENT + _READ_BEYOND, np.uint8)
    return block[-address_of(block) % ALIGNMENT :][:size]


def borrow(size: int) -> NDArray:
    """Fresh memory costs a page fault every few thousand bytes, as much as a light kernel."""
    with contextlib.suppress(IndexError):
        if len(scratch := _spare_scratch.pop()) >= size:
            return scratch
    return aligned(size)


def give_back(scratch: NDArray) -> None:
    if len(scratch) <= _LARGEST_REUSED:
        _spare_scratch.append(scratch)


def with_slack(array: NDArray) -> NDArray:
    """The array, where reading a little past its end cannot reach an unmapped page."""
    array = np.ascontiguousarray(array)
    if -(address_of(array) + array.nbytes) % PAGE >= COPY_SLACK:
        return array
    padded = np.empty(len(array) + COPY_SLACK, array.dtype)
    padded[: len(array)] = array
    return padded
