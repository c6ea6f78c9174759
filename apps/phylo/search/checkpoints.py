"""Keeps the searches of a run on disk, as one NumPy archive that is replaced whole."""

import contextlib
import hashlib
import math
import os
import time
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

import streamlang as sl
from streamlang.app import cache_folder, open_output

from ..kernels.round import Search
from .problem import PROGRESS, Problem

VERSION = 1
# A run that names no file writes none for this long, in seconds.
_PATIENCE = 1.0
_MOST_TIME_WRITING = 0.02


class Checkpoint:
    """With no `path`, the file is in the cache folder, under a name that the same run finds."""

    def __init__(
        self, path: str | os.PathLike[str] | None, problem: Problem, searches: Sequence[Search]
    ) -> None:
        self._run = _fingerprint(problem, searches)
        self._is_named = path is not None
        self._path = Path(path or cache_folder() / f"phylo-{self._run[:32]}.checkpoint")
        self._due = time.monotonic() + (0 if self._is_named else _PATIENCE)

    def start(self, searches: Sequence[Search], resume: bool) -> list[Search]:
        """The searches as they were last saved, if resuming. Never gives up a user's file."""
        if not self._path.exists() or not (resume or self._is_named):
            self.save(searches)
            return list(searches)
        saved = _load(self._path, resume)
        if resume and str(saved["run"]) == self._run:
            columns = (saved[name] for name in PROGRESS)
            return [
                replace(search, **dict(zip(PROGRESS, row, strict=True)))
                for search, *row in zip(searches, *columns, strict=True)
            ]
        if resume:
            problem = "it is of a run with another alignment, tree, model, seed or option"
            raise _error(self._path, problem)
        self.save(searches)
        return list(searches)

    def save(self, searches: Sequence[Search], ended: bool = False) -> None:
        """Writes when it is due, which is seldom if writing is slow."""
        started = time.monotonic()
        if started < self._due and not (ended and self._is_named):
            return
        arrays: dict[str, Any] = {x: np.array([getattr(s, x) for s in searches]) for x in PROGRESS}
        try:
            if not self._is_named:
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open_output(str(self._path.absolute())) as file:
                np.savez(file, version=VERSION, run=self._run, ended=ended, **arrays)
        except (OSError, sl.InputError):
            if self._is_named:
                raise
            self._due = math.inf  # a run can do without the cache
            return
        self._due = started + (time.monotonic() - started) / _MOST_TIME_WRITING

    def finish(self, searches: Sequence[Search]) -> None:
        if self._is_named:
            self.save(searches, ended=True)
        else:
            with contextlib.suppress(OSError):
                self._path.unlink()


def require_usable(path: str | os.PathLike[str], resume: bool) -> None:
    """As far as that can be told before the run's model is known."""
    if (file := Path(path)).exists():
        _load(file, resume)
    elif not os.access(file.absolute().parent, os.W_OK):
        raise _error(file, "its folder is missing, or cannot be written to")


def _load(path: Path, resume: bool) -> dict[str, Any]:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            # NumPy may stop short of a checksum.
            if archive.zip is None or archive.zip.testzip():
                raise ValueError
            version = int(archive["version"])
            names = ("run", "ended", *PROGRESS) if version <= VERSION else ()
            saved = {name: archive[name] for name in names}
    except Exception as error:  # damage comes out of zipfile as errors of many kinds
        reason = error.strerror if isinstance(error, OSError) and error.filename else None
        raise _error(path, reason or "it is damaged, or is no checkpoint") from None
    if version > VERSION:
        raise _error(path, f"its version is {version}; it needs a newer streamlang")
    if not (resume or saved["ended"]):
        raise _error(path, "it holds an unfinished run; add --resume, or delete it")
    return saved


def _error(path: Path, problem: str) -> sl.InputError:
    return sl.InputError(f"{path}: cannot use this checkpoint: {problem}")


def _fingerprint(problem: Problem, searches: Sequence[Search]) -> str:
    """Covers all that the result depends on, so the fields that never change need not be saved."""
    digest = hashlib.sha256()
    names = [field.name for field in fields(Search) if field.name not in ("knobs", "rounds")]
    parts = (getattr(search, name) for search in searches for name in names)
    for part in (problem.names, problem.patterns.cells, searches[0].knobs, *parts):
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return digest.hexdigest()
