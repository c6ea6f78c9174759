"""Keeps count of the calls that are sharing their work among several nodes, as they share cores."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator


class Crowd:
    def __init__(self) -> None:
        self._calls: set[object] = set()
        self._lock = threading.Lock()
        self._fair, self._read = 0.0, time.perf_counter()

    @property
    def has_several(self) -> bool:
        """Then a core that one call leaves idle is used by another."""
        return len(self._calls) > 1

    def clock(self) -> float:
        """In the seconds that fall to each call: it goes at half speed while there are two."""
        with self._lock:
            now = time.perf_counter()
            self._fair += (now - self._read) / max(len(self._calls), 1)
            self._read = now
            return self._fair

    @contextlib.contextmanager
    def joined(self) -> Iterator[None]:
        call = object()
        try:
            self.clock()
            self._calls.add(call)
            yield
        finally:
            self.clock()
            self._calls.discard(call)


CROWD = Crowd()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=CROWD.__init__)  # type: ignore[misc]
