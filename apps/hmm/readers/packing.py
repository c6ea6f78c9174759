"""The packed library file: the kernels' own tables, so that opening one reads almost nothing.

It holds `MAGIC`; the version, the size of the index and the index's CRC-32, as 32-bit numbers; the
index; and the tables of `layout`, in order, each starting at a multiple of 64 bytes. The index is
a line of JSON, with the names and usually the tables' CRC-32, followed by the `FACTS`. All numbers
are little-endian.
"""

import contextlib
import json
import math
import mmap
import os
import struct
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from streamlang.app import InputFile, cache_folder

from ..models import FACTS, Models, layout

MAGIC, VERSION = b"\x89streamlang hmm\n", 1
_HEADER = struct.Struct(f"<{len(MAGIC)}sIII")
_ALIGNMENT = 64
_ALWAYS_CHECKED = 1 << 22  # bytes; a larger file is checked only the first time


def is_packed(file: InputFile) -> bool:
    return file.head().startswith(MAGIC)


def write_packed(file: BinaryIO, models: Models) -> None:
    words = {
        "residues": models.residues,
        "names": models.names,
        "accessions": models.accessions,
        "checksum": _checksum(models),
    }
    index = json.dumps(words).encode() + b"\n" + models.facts.tobytes()
    file.write(_HEADER.pack(MAGIC, VERSION, len(index), zlib.crc32(index)) + index)
    size = _HEADER.size + len(index)
    for table in models.tables.values():
        file.write(bytes(-size % _ALIGNMENT))
        file.write(_bytes_of(table))
        size += -size % _ALIGNMENT + table.nbytes


def read_packed(file: InputFile, path: str | os.PathLike[str]) -> Models:
    data, receipt = _mapped(path) or (b"".join(file.blocks()), None)
    damaged = file.error("this packed library is damaged or cut short; pack the models again")
    if len(data) < _HEADER.size:
        raise damaged
    _, version, size, checksum = _HEADER.unpack_from(data)
    if version != VERSION:
        problem = f"this packed library has version {version}, and only {VERSION} can be read"
        raise file.error(f"{problem}; pack the models again")
    if (at := _HEADER.size + size) > len(data):
        raise damaged
    if zlib.crc32(index := data[_HEADER.size : at]) != checksum or not index:
        raise damaged
    line, _, rest = index.partition(b"\n")
    words, facts, tables = json.loads(line), np.frombuffer(rest, FACTS), {}
    for name, (dtype, shape) in layout(facts, words["residues"]).items():
        start = at + -at % _ALIGNMENT
        if (at := start + np.dtype(dtype).itemsize * math.prod(shape)) > len(data):
            raise damaged
        tables[name] = np.frombuffer(data, dtype, math.prod(shape), start).reshape(shape)
    if data[at : at + len(MAGIC)] == MAGIC:
        raise file.error("more follows this packed library; join the text files, and pack that")
    models = Models(words["names"], words["accessions"], facts, tables)
    if at != len(data) or not _is_sound(models, words.get("checksum"), receipt):
        raise damaged
    return models


def _mapped(path: str | os.PathLike[str]) -> tuple[mmap.mmap, Path | None] | None:
    """A plain file, of which a search then reads only what it needs; and its receipt's place."""
    if os.fspath(path) != "-" and os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, "rb") as plain:
            if plain.read(len(MAGIC)) == MAGIC:
                x = os.fstat(plain.fileno())
                receipt = cache_folder() / f"hmm-{x.st_ino}-{x.st_size}-{x.st_ctime_ns}.checked"
                data = mmap.mmap(plain.fileno(), 0, access=mmap.ACCESS_READ)
                return data, receipt if x.st_size > _ALWAYS_CHECKED else None
    return None


def _is_sound(models: Models, checksum: int | None, receipt: Path | None) -> bool:
    """A `receipt` is an empty file that stands for a check that was passed."""
    if checksum is None or (receipt and os.path.exists(receipt)):
        return True
    if _checksum(models) != checksum:
        return False
    if receipt:
        with contextlib.suppress(OSError):
            receipt.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            receipt.touch()
    return True


def _checksum(models: Models) -> int:
    checksum = 0
    for table in models.tables.values():
        checksum = zlib.crc32(_bytes_of(table), checksum)
    return checksum


def _bytes_of(table: NDArray[Any]) -> memoryview:
    return table.reshape(-1).view(np.uint8).data
