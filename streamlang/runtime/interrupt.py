"""Keeps Ctrl-C working while compiled code runs.

Python handles signals only in the main thread, and only between bytecodes. So the work goes to
another thread, and the main one waits where a signal can wake it.
"""

import threading
from collections.abc import Callable
from typing import TypeVar

from .backend import Cancellation

T = TypeVar("T")


def interruptibly(work: Callable[[Cancellation], T]) -> T:
    cancellation = Cancellation()
    if threading.current_thread() is not threading.main_thread():
        return work(cancellation)
    results: list[T] = []
    errors: list[BaseException] = []
    finished = threading.Event()

    def run() -> None:
        try:
            results.append(work(cancellation))
        except BaseException as error:
            errors.append(error)
        finished.set()

    thread = threading.Thread(target=run, name="streamlang", daemon=True)
    try:
        thread.start()
        # A signal that the system hands to another thread does not end a wait, so waits are short.
        while not finished.wait(0.1):
            pass
    finally:
        cancellation.cancel()
        if thread.ident is not None:
            thread.join()
    if errors:
        raise errors.pop()
    return results.pop()
