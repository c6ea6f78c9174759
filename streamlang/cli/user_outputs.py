"""Writes the results of a user's program."""

import io
import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from ..errors import InputError
from ..files.tables import TableWriter, json_value
from ..runtime.columns import Ragged


def write_outputs(outputs: Any, format: str, file: BinaryIO) -> None:
    """Several outputs are tables parted by blank lines, a JSON list of them, or an .npz file."""
    several = isinstance(outputs, tuple)
    streams = [
        x if isinstance(x, Ragged) else np.atleast_1d(x)
        for x in (outputs if several else [outputs])
    ]
    if format == "npy":
        if any(isinstance(x, Ragged) or x.dtype.hasobject for x in streams):
            raise InputError("a .npy file cannot hold ragged records; use --format json")
        buffer = io.BytesIO()
        np.savez(buffer, *outputs) if several else np.save(buffer, outputs)
        file.write(buffer.getvalue())
        return
    opening, between, closing = (b"[", b",", b"]\n") if format == "json" else (b"", b"\n", b"")
    for number, stream in enumerate(streams):
        file.write((between if number else opening) * several)
        columns = dict(_columns(stream, "", as_text=format != "json"))
        with TableWriter(file, format, list(columns)) as table:
            table.write(*columns.values())
    file.write(closing * several)


def _columns(stream: Any, name: str, as_text: bool) -> Iterator[tuple[str, Any]]:
    if isinstance(stream, np.ndarray) and stream.dtype.names:
        for field in stream.dtype.names:
            yield from _columns(stream[field], f"{name}.{field}".lstrip("."), as_text)
    elif isinstance(stream, Ragged) or stream.dtype.hasobject:
        lists = list(map(_nested_lists, stream))
        yield name or "value", list(map(_as_json, lists)) if as_text else lists
    else:
        yield name or "value", stream


def _nested_lists(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return value.tolist()
    listed = value.tolist() if isinstance(value, np.ndarray | Ragged) else value
    return list(map(_nested_lists, listed)) if isinstance(listed, list | tuple) else listed


def _as_json(values: list[Any]) -> str:
    """For lists of finite numbers, Python's own spelling is JSON, and much quicker."""
    text = repr(values)
    return json.dumps(json_value(values)) if "n" in text or "T" in text or "F" in text else text
