"""Keeps translations in the disk cache.

There are two kinds of entry. The first, named by a kernel and its arguments' types, lists the reads
that its translations have made. The second, named by what those reads gave, holds the IR.
"""

import contextlib
import hashlib
import io
import json
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ... import __version__
from ...ir.printer import adopt_digests, digest
from ...ir.statements import Function
from ...ir.walk import functions_of
from ...runtime import cache as disk
from ..definitions import reads
from ..definitions.annotations import record_type
from ..definitions.fingerprint import Fingerprint
from ..definitions.kernel import Kernel
from ..definitions.reads import Log

# A kernel reads other names if a captured flag sends it down another branch.
_MOST_WAYS = 16


def cached(kernel: Kernel, arguments: object, translate: Callable[[], Function]) -> Function:
    """What `translate` gives, which must depend only on `kernel` and `arguments`."""
    if reads.current.get() or not kernel.is_users:  # within a table, it is part of that entry
        return translate()
    try:
        given = _compiler_digest(), kernel, arguments
        log = Log(given)
    except Exception:  # `Unfit`, or a mistake that the translator will explain
        log = None
    if log is None:
        return translate()
    index = log.fingerprint.digest
    ways = []
    with contextlib.suppress(ValueError):
        ways = json.loads(disk.fetch(index) or b"[]")
    for way in ways:
        if found := _recall(given, way):
            return found
    with log.listening():
        function = translate()
    with contextlib.suppress(Exception):  # as from IR that nests too deeply for `pickle`
        _keep(log, function, index, ways)
    return function


def _recall(given: object, way: list[reads.Read]) -> Function | None:
    try:
        log = Log(given)
        log.repeat(way)
        if not (payload := disk.fetch(_key_of_ir(log))):
            return None
        function, digests, warnings = _Unpickler(payload, log.fingerprint).load()
    except Exception:  # an object has changed so much that it cannot be read as it was
        return None
    adopt_digests(digests)
    for kernel, *warning in warnings:
        kernel.warn(*warning)
    assert isinstance(function, Function)
    return function


def _keep(log: Log, function: Function, index: str, ways: list[Any]) -> None:
    kernels = (x for x in log.fingerprint.objects if isinstance(x, Kernel))
    if not (log.is_complete and all(kernel.source.is_as_it_seemed for kernel in kernels)):
        return
    digests = {each: digest(each) for each in functions_of(function)}
    file = io.BytesIO()
    _Pickler(file, log.fingerprint).dump((function, digests, log.warnings))
    disk.keep(_key_of_ir(log), file.getvalue())
    if (way := list(map(list, log.reads))) not in ways:
        disk.keep(index, json.dumps([way, *ways][:_MOST_WAYS]).encode())


def _key_of_ir(log: Log) -> str:
    return hashlib.sha256(f"IR {log.fingerprint.digest}".encode()).hexdigest()


class _Pickler(pickle.Pickler):
    """The user's kernels and record classes go by their numbers, and so come back as themselves."""

    def __init__(self, file: io.BytesIO, fingerprint: Fingerprint) -> None:
        super().__init__(file, protocol=5)
        self._number = fingerprint.number

    def persistent_id(self, value: Any) -> int | None:
        return self._number(value) if isinstance(value, Kernel) or record_type(value) else None


class _Unpickler(pickle.Unpickler):
    def __init__(self, payload: bytes, fingerprint: Fingerprint) -> None:
        super().__init__(io.BytesIO(payload))
        self._objects = fingerprint.objects

    def persistent_load(self, number: int) -> Any:
        return self._objects[number]


@cache
def _compiler_digest() -> str:
    """The translator's own source, and the versions of what it stands on."""
    core = Path(__file__).parents[2]
    places = "errors.py", "decorators.py", "recurrences.py", "lang", "ir", "analysis", "passes"
    sources = (disk.source_digest(core / name) for name in places)
    return " ".join([__version__, sys.version, np.__version__, *sources])
