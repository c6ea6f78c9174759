"""Keeps a few calls in flight, so that the nodes have work while their caller reads and writes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

from .pool import Flight

Batch = TypeVar("Batch")
Result = TypeVar("Result")


def overlapped(
    work: Callable[[Batch], Result], batches: Iterable[Batch], at_once: int
) -> Iterator[Result]:
    """As `map`, with the same results and the same first error. Only `work` is on other threads.

    Those cannot be interrupted, so after Ctrl-C they are left to end with the process.
    """
    if at_once == 1:
        yield from map(work, batches)
        return
    flying: deque[Flight[Result]] = deque()
    source, room = iter(batches), 1  # the first call goes alone, as it compiles for them all
    try:
        while True:
            try:
                batch = next(source)
            except Exception as ending:
                while flying:
                    yield flying.popleft().landed()
                if isinstance(ending, StopIteration):
                    return
                raise
            # The new call starts before the oldest's result is given out to be written.
            oldest = [flying.popleft().landed()] if len(flying) == room else []
            flying.append(Flight(partial(work, batch)))
            del batch
            while oldest or (flying and flying[0].job.is_done):
                room = at_once
                yield oldest.pop() if oldest else flying.popleft().landed()
    except Exception:
        for flight in flying:
            flight.abandon()
        raise
