"""Keeps Ctrl-C, and every other signal handler, working while compiled code runs.

Python runs handlers only in the main thread and only between bytecodes. But as a signal arrives
it writes the signal's number to a "wakeup" file. Here that file is mapped into memory as the flag
that kernels poll, so a kernel can run in the main thread and still stop at once.
"""

import contextlib
import mmap
import os
import signal
import threading
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TypeVar

from .backend import Cancellation, Cancelled
from .pool import Flight

T = TypeVar("T")


def interruptibly(work: Callable[[Cancellation], T], other: Cancellation | None = None) -> T:
    """Runs `work`, which must be safe to abandon and run again. `other` cancels it too."""
    cancellation = other or Cancellation()
    if threading.current_thread() is not threading.main_thread():
        return work(cancellation)
    alarm = _alarm(os.getpid())
    if alarm and not alarm.is_armed:
        with contextlib.suppress(Cancelled), alarm.armed() as heard, cancellation.setting(heard):
            return work(heard)
    # A handler has run and raised nothing. From another thread, the work survives any more.
    with cancellation.setting(own := Cancellation()):
        return _in_thread(work, own)


class _Alarm:
    def __init__(self, file: int) -> None:
        self._file = file
        os.ftruncate(file, mmap.PAGESIZE)
        os.set_blocking(file, False)
        self._page = mmap.mmap(file, mmap.PAGESIZE)
        self._cancellation = Cancellation(self._page)
        self.is_armed = False

    @contextlib.contextmanager
    def armed(self) -> Iterator[Cancellation]:
        self._page[0] = 0
        os.lseek(self._file, 0, os.SEEK_SET)
        owner = signal.set_wakeup_fd(self._file)
        try:
            self.is_armed = True
            yield self._cancellation
        finally:
            signal.set_wakeup_fd(owner)
            self.is_armed = False
            if self._page[0] and owner != -1:  # an event loop is waiting to hear of these
                with contextlib.suppress(OSError):
                    os.write(owner, self._page[: os.lseek(self._file, 0, os.SEEK_CUR)])


@cache
def _alarm(process: int) -> _Alarm | None:
    """One for each process, since a forked child shares its parent's mappings."""
    try:
        if hasattr(os, "memfd_create"):
            return _Alarm(os.memfd_create("streamlang"))
        import tempfile

        with tempfile.TemporaryFile() as file:
            return _Alarm(os.dup(file.fileno()))
    except OSError:
        return None


def _in_thread(work: Callable[[Cancellation], T], cancellation: Cancellation) -> T:
    flight = None
    try:
        return (flight := Flight(partial(work, cancellation))).landed()
    finally:
        cancellation.cancel()
        if flight:
            flight.abandon()
