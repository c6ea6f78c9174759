"""Keeps count of calls that overlap. It takes no lock, as a signal's handler may make a call."""

import contextlib
import os
import time
from collections.abc import Iterator


class Crowd:
    def __init__(self) -> None:
        self._calls: set[object] = set()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._calls.clear)

    def __len__(self) -> int:
        return len(self._calls)

    @contextlib.contextmanager
    def joined(self) -> Iterator[None]:
        call = object()
        try:
            self._calls.add(call)
            yield
        finally:
            self._calls.discard(call)


class TimedCrowd(Crowd):
    def __init__(self) -> None:
        super().__init__()
        self._reading = 0.0, time.perf_counter()  # the clock's last, and when that was

    def clock(self) -> float:
        """In the seconds that fall to each call: it goes at half speed while there are two."""
        (reading, then), now = self._reading, time.perf_counter()
        reading += (now - then) / max(len(self), 1)
        self._reading = reading, now
        return reading

    @contextlib.contextmanager
    def joined(self) -> Iterator[None]:
        self.clock()
        with super().joined():
            yield
            self.clock()


# Those that share their work among several nodes. A core that one leaves idle, another uses.
SHARING = Crowd()
# Those whose plans are being timed.
WATCHED = TimedCrowd()
