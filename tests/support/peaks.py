"""The most memory that some work holds at once."""

import gc
import tracemalloc
from unittest import mock

from streamlang.backends.native.builds import Build


def peak_memory(work):
    """In bytes, of a run that compiles nothing. Call it on one node, where the order is fixed.

    Compiling takes tens of megabytes, and can come in any run: a plan or a mapping that is chosen
    by timing may need new code. Of two runs the lower counts, since the interpreter may once move
    a large table of its own.
    """
    peaks, builds, build = [], [], Build.__init__
    with mock.patch.object(Build, "__init__", lambda *x, **y: builds.append(1) or build(*x, **y)):
        for _ in range(10):
            builds.clear()
            gc.collect()
            tracemalloc.start()
            try:
                work()
                peaks += [] if builds else [tracemalloc.get_traced_memory()[1]]
            finally:
                tracemalloc.stop()
            if len(peaks) == 2:
                return min(peaks)
    raise AssertionError("the work compiles something every time")
