"""Output files that appear whole or not at all."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from ..errors import InputError

_OPEN_FILES = "/proc/self/fd"


@contextlib.contextmanager
def open_output(name: str, inputs: Sequence[str] = ()) -> Iterator[BinaryIO]:
    """`-` is standard output. Any old file stays as it was unless the block ends well."""
    if name == "-":
        try:
            yield sys.stdout.buffer
        except BrokenPipeError:
            raise BrokenPipeError from None  # given its errno, click would exit with status 1
        return
    if os.path.exists(name) and not os.path.isfile(name):  # a device or a pipe cannot be replaced
        with _blaming(name, name), open(name, "wb") as device:
            yield device
        return
    path = Path(name).resolve()
    if path.exists() and any(os.path.exists(other) and path.samefile(other) for other in inputs):
        raise InputError(f"{name}: this is also an input, and would be overwritten")
    draft = path.with_name(f".streamlang-{os.urandom(6).hex()}.part")
    try:
        with _blaming(name, str(draft)):
            with _drafting(draft) as file:
                yield file
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


@contextlib.contextmanager
def _blaming(name: str, own: str) -> Iterator[None]:
    """An error that names no other file is one of writing this one."""
    try:
        yield
    except BrokenPipeError:
        raise BrokenPipeError from None
    except OSError as error:
        if error.filename is not None and own not in (error.filename, error.filename2):
            raise
        raise InputError(f"{name}: cannot write: {error.strerror}") from None


@contextlib.contextmanager
def _drafting(draft: Path) -> Iterator[BinaryIO]:
    """Where the system allows, the file has no name until it is whole, so a kill leaves nothing."""
    with contextlib.ExitStack() as stack:
        try:
            open_files = os.open(_OPEN_FILES, os.O_RDONLY)
            stack.callback(os.close, open_files)
            unnamed = os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
        except (OSError, AttributeError):
            unnamed = None
        with open(draft, "xb") if unnamed is None else open(unnamed, "wb") as file:
            yield file
            if unnamed is not None:
                file.flush()
                os.link(str(unnamed), str(draft), src_dir_fd=open_files)
