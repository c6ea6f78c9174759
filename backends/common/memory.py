"""Memory for compiled code: aligned, safe to read a little beyond, and reused where that pays."""

import ctypes

import numpy as np

from streamlang.ir.statements import COPY_SLACK
from streamlang.ir.types import MAX_LANES
from streamlang.runtime.columns import Column, Fields, NDArray, Ragged, leaves, trimmed

from ..llvm.abi import ALIGNMENT, PAGE

_READ_BEYOND = COPY_SLACK * MAX_LANES  # bytes of scratch, by a last block that is copied out
_LARGEST_REUSED = 16 << 20

_word_at, _HEADER_BYTES = ctypes.c_size_t.from_address, object.__basicsize__

_spare_scratch: list[NDArray] = []  # never more than there have been calls at once


def address_of(array: NDArray) -> int:
    """NumPy's C API keeps it just after the object's header. Its Python API is ten times slower."""
    return _word_at(id(array) + _HEADER_BYTES).value


def aligned(size: int) -> NDArray:
    block = np.empty(size + ALIGNMENT + _READ_BEYOND, np.uint8)
    return block[-address_of(block) % ALIGNMENT :][:size]


def borrow(size: int) -> NDArray:
    """Fresh memory costs a page fault every few thousand bytes, as much as a light kernel."""
    try:
        scratch = _spare_scratch.pop()
    except IndexError:
        return aligned(size)
    return scratch if len(scratch) >= size else aligned(size)


def give_back(scratch: NDArray) -> None:
    if len(scratch) <= _LARGEST_REUSED:
        _spare_scratch.append(scratch)


def with_slack(batch: Column) -> Column:
    """The same records, where reading a little past an array cannot reach an unmapped page.

    A batch is often a small part of its values, so only its own are ever copied.
    """
    if isinstance(batch, Fields):
        return Fields(batch.type, list(map(with_slack, batch.columns)), len(batch))
    if not isinstance(batch, Ragged) or not any(map(_ends_a_page, leaves(batch._values))):
        return batch
    if (batch._starts + batch._sizes()).max(initial=0) + COPY_SLACK <= len(batch._values):
        return batch
    own = trimmed(batch)
    assert isinstance(own, Ragged)
    return Ragged._of(own._starts, own._shape, _padded(own._values))


def _ends_a_page(array: NDArray) -> bool:
    return -(address_of(array) + array.nbytes) % PAGE < COPY_SLACK


def _padded(values: Column) -> Column:
    if isinstance(values, Fields):
        return Fields(values.type, list(map(_padded, values.columns)), len(values))
    if isinstance(values, Ragged) or not _ends_a_page(values):  # arrays of arrays stay in place
        return values
    return np.concatenate([values, np.empty(COPY_SLACK, values.dtype)])
