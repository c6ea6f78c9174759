"""Output files that appear whole or not at all."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from ..errors import InputError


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
        with open(name, "wb") as device:
            yield device
        return
    path = Path(name).resolve()
    if path.exists() and any(os.path.exists(other) and path.samefile(other) for other in inputs):
        raise InputError(f"{name}: this is also an input, and would be overwritten")
    draft = path.with_name(f".streamlang-{os.urandom(6).hex()}.part")
    try:
        with open(draft, "xb") as file:
            yield file
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        if error.filename not in (None, str(draft)):
            raise
        raise InputError(f"{name}: cannot write: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
