"""Standard streams that were closed when the command began, as after `>&-` in a shell."""

import io
import os
import sys
from typing import Any

from ..errors import InputError

_CLOSED = "standard output: it is closed"


class _ClosedOutput(io.RawIOBase):
    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if len(data):
            raise InputError(_CLOSED)
        return 0


def stand_in_for_closed_streams() -> None:
    """Results cannot be written, messages are dropped, and no file takes such a descriptor."""
    if None not in (sys.stdin, sys.stdout, sys.stderr):
        return
    import socket

    # Unlike /dev/null, an idle socket cannot be opened as /dev/stdout or /dev/stdin either.
    while (descriptor := socket.socket(socket.AF_UNIX).detach()) <= 2:
        pass
    os.close(descriptor)
    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(_ClosedOutput(), "utf-8", write_through=True)
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w", errors="replace")  # noqa: SIM115


def require_open(name: str) -> None:
    """Refuses a name for standard output, if that is closed, before any work is done."""
    if isinstance(getattr(sys.stdout, "buffer", None), _ClosedOutput):
        if name == "-" or (os.path.exists(name) and os.path.samestat(os.stat(name), os.fstat(1))):
            raise InputError(_CLOSED)
