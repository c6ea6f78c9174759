"""IR and columns, packed for another process."""

import hashlib
import io
import pickle
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from streamlang.ir.types import Struct


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Struct):  # without the user's class, which a worker may not have
            return Struct, (value.name, value.names, value.fields)
        return NotImplemented


def pack(value: Any, keep_apart: Callable[[pickle.PickleBuffer], None] | None = None) -> bytes:
    file = io.BytesIO()
    _Pickler(file, protocol=5, buffer_callback=keep_apart).dump(value)
    return file.getvalue()


class Parcel:
    """A value on its way to a worker, where it arrives unpacked. Its arrays are not copied here."""

    def __init__(self, value: Any) -> None:
        self._arrays: list[pickle.PickleBuffer] = []
        self._header = pack(value, self._arrays.append)
        self.size = len(self._header) + sum(x.raw().nbytes for x in self._arrays)

    @cached_property
    def digest(self) -> bytes:
        """By content, since a caller may change an array between runs or pass an equal one."""
        found = hashlib.sha256(self._header)
        for array in self._arrays:
            found.update(array.raw())
        return found.digest()

    def unpacked(self) -> Any:
        """What would arrive, for a worker in this process, to which Dask pickles nothing."""
        return _unpack(self._header, [array.raw() for array in self._arrays])

    def __sizeof__(self) -> int:
        return self.size

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self._header, self._arrays)


def _unpack(header: bytes, arrays: Sequence[bytes | memoryview]) -> Any:
    # Within a message an array may lie at any address. A copy is aligned.
    return pickle.loads(header, buffers=map(bytearray, arrays))


class Copies(dict[str, Any]):
    """The future of one value on each worker that has it. Dask frees them when this is dropped."""


class Held(NamedTuple):
    """A value that is put on a worker ahead of the call, unless it is there already."""

    parcel: Parcel
    kind: str  # as reports count it
    copies: Copies


# Packed bytes travel within the call.
Argument: TypeAlias = Held | bytes
