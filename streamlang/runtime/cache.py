"""The disk cache of compiled code. It is disposable: whatever goes wrong with it is a miss.

An entry is one file with a checksum, written under another name and renamed, so readers never
see half of one, however many processes write.
"""

import contextlib
import hashlib
import os
import sys
from functools import cache
from pathlib import Path

MAX_BYTES = 256 << 20
_SUFFIX = ".code"


def cache_folder() -> Path:
    if chosen := os.environ.get("STREAMLANG_CACHE_DIR"):
        return Path(chosen)
    usual = os.path.expanduser("~/Library/Caches" if sys.platform == "darwin" else "~/.cache")
    return Path(os.environ.get("XDG_CACHE_HOME") or usual, "streamlang")


@cache
def source_digest(place: Path) -> str:
    """Of a file, or of a folder's Python files: source can change while a version does not."""
    paths = [str(place)] if place.is_file() else []
    for folder, inner, names in os.walk(place):
        inner[:] = set(inner) - {"__pycache__"}
        paths += [os.path.join(folder, name) for name in names if name.endswith(".py")]
    found = hashlib.sha256()
    for path in sorted(paths):
        with open(path, "rb", buffering=0) as file:
            found.update(file.read())
    return found.hexdigest()


def _checksum(key: str, payload: bytes) -> bytes:
    return hashlib.sha256(key.encode() + payload).digest()


def fetch(key: str) -> bytes | None:
    try:
        entry = (cache_folder() / (key + _SUFFIX)).read_bytes()
    except OSError:
        return None
    return entry[32:] if entry[:32] == _checksum(key, entry[32:]) else None


def keep(key: str, payload: bytes) -> None:
    folder = cache_folder()
    draft = folder / f"{os.urandom(8).hex()}{_SUFFIX}"
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            draft.write_bytes(_checksum(key, payload) + payload)
            draft.replace(folder / (key + _SUFFIX))
        finally:
            draft.unlink(missing_ok=True)
        # Listing the folder is slow, so it is done for one key in sixteen.
        if key.startswith("0"):
            prune(folder, MAX_BYTES)


def prune(folder: Path, limit: int) -> None:
    """Removes the oldest entries until the rest fit in `limit` bytes."""
    entries = [(path.stat(), path) for path in folder.glob("*" + _SUFFIX)]
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        limit -= status.st_size
        if limit < 0:
            path.unlink(missing_ok=True)
