"""The packed library file: the kernels' own tables, so that opening one reads almost nothing.

It holds `MAGIC`; the version, the size of the index and the index's CRC-32, as 32-bit numbers; the
index; and the other arrays of `layout`, in order, each starting at a multiple of 64 bytes. The
index is a line of JSON, with the names, followed by the `FACTS`. All numbers are little-endian.
"""

import contextlib
import json
import math
import mmap
import os
import struct
import zlib
from typing import Any, BinaryIO

import numpy as np

from streamlang.app import InputFile

from .alphabets import LETTERS
from .records import BOUND_COLUMNS, BOUND_LETTERS, STEP_COLUMNS

MAGIC, VERSION = b"\x89streamlang hmm\n", 1
_HEADER = struct.Struct(f"<{len(MAGIC)}sIII")
_ALIGNMENT = 64

FACTS = np.dtype(
    [
        ("nodes", "<i4"),
        ("is_hmmer3", "?"),
        ("flanks", "<i4", 8),
        ("cutoffs", "<f8", (3, 2)),
        *((name, "<f8") for name in ("per_bit", "mu", "slope")),
        *((f"bound_{name}", "<f8") for name in ("per_bit", "start", "again", "end", "loop")),
    ]
)


def layout(facts: np.ndarray, residues: int) -> dict[str, tuple[Any, tuple[int, ...]]]:
    """The type and shape of each array of a library."""
    models, nodes = len(facts), int(facts["nodes"].sum())
    return {
        "facts": (FACTS, (models,)),
        "background": ("<f4", (models, residues)),
        "bound_insert": ("<i2", (models, BOUND_LETTERS)),
        "bound_match": ("<i2", (nodes, BOUND_LETTERS)),
        "bound_steps": ("<i2", (nodes, BOUND_COLUMNS)),
        "match": ("<i4", (nodes, len(LETTERS))),
        "insert": ("<i4", (nodes, len(LETTERS))),
        "steps": ("<i4", (nodes, STEP_COLUMNS)),
        "emitted": ("<f4", (int(facts["nodes"][~facts["is_hmmer3"]].sum()), 2 * residues)),
    }


def is_packed(file: InputFile) -> bool:
    return file.head().startswith(MAGIC)


def write_packed(
    file: BinaryIO, names: list[str], accessions: list[str], arrays: dict[str, Any]
) -> None:
    facts, residues = arrays["facts"], arrays["background"].shape[1]
    words = {"residues": residues, "names": names, "accessions": accessions}
    index = json.dumps(words).encode() + b"\n" + facts.tobytes()
    file.write(_HEADER.pack(MAGIC, VERSION, len(index), zlib.crc32(index)) + index)
    size = _HEADER.size + len(index)
    for name in list(layout(facts, residues))[1:]:
        file.write(bytes(-size % _ALIGNMENT))
        file.write(arrays[name].reshape(-1).view(np.uint8).data)
        size += -size % _ALIGNMENT + arrays[name].nbytes


def read_packed(
    file: InputFile, path: str | os.PathLike[str]
) -> tuple[list[str], list[str], dict[str, Any]]:
    data = _contents(file, path)
    damaged = file.error("this packed library is damaged or cut short; pack the models again")
    if len(data) < _HEADER.size:
        raise damaged
    _, version, size, checksum = _HEADER.unpack_from(data)
    if version != VERSION:
        problem = f"this packed library has version {version}, and only {VERSION} can be read"
        raise file.error(f"{problem}; pack the models again")
    index = data[_HEADER.size : (at := _HEADER.size + size)]
    if zlib.crc32(index) != checksum or not index:
        raise damaged
    line, _, rest = index.partition(b"\n")
    words, arrays = json.loads(line), {"facts": np.frombuffer(rest, FACTS)}
    for name, (dtype, shape) in list(layout(arrays["facts"], words["residues"]).items())[1:]:
        start = at + -at % _ALIGNMENT
        if (at := start + np.dtype(dtype).itemsize * math.prod(shape)) > len(data):
            raise damaged
        arrays[name] = np.frombuffer(data, dtype, math.prod(shape), start).reshape(shape)
    if at != len(data):
        raise file.error("more follows this packed library; join the text files, and pack that")
    return words["names"], words["accessions"], arrays


def _contents(file: InputFile, path: str | os.PathLike[str]) -> bytes | mmap.mmap:
    """A plain file is mapped, so that only the tables that a search needs are read."""
    if os.fspath(path) != "-" and os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, "rb") as plain:
            if plain.read(len(MAGIC)) == MAGIC:
                return mmap.mmap(plain.fileno(), 0, access=mmap.ACCESS_READ)
    return b"".join(file.blocks())
