"""The threads that nodes run on. They outlive a call, and each is woken alone."""

import os
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

# A signal that the system hands to another thread does not end a wait, so none is longer than this.
WAKE_SECONDS = 0.1
_IDLE_SECONDS = 30  # after which a thread ends


class Job:
    """Its work must raise nothing."""

    def __init__(self, work: Callable[[], None]) -> None:
        self.work: Callable[[], None] | None = work
        self.is_done = False
        self._running = threading.Lock()
        self._running.acquire()

    def end(self) -> None:
        """By now the thread has let go of all that the work held."""
        self.is_done = True
        self._running.release()

    def wait(self) -> None:
        while not (self.is_done or self._running.acquire(timeout=WAKE_SECONDS)):
            pass


class _Worker(threading.Thread):
    def __init__(self, job: Job) -> None:
        super().__init__(name="streamlang-node", daemon=True)
        self.job: Job | None = job
        self.woken = threading.Lock()
        self.woken.acquire()

    def run(self) -> None:
        while job := self.job:
            try:
                assert job.work
                job.work()
                self.job = None
                _idle.append(self)
            finally:
                job.work = None
                job.end()
            if not self.woken.acquire(timeout=_IDLE_SECONDS):
                try:
                    _idle.remove(self)
                except ValueError:  # it has just been taken
                    self.woken.acquire()


_idle: list[_Worker] = []


def start(work: Callable[[], None]) -> Job:
    """On the thread that was idle last, whose cache is the warmest, or else on a new one."""
    job = Job(work)
    try:
        worker = _idle.pop()
    except IndexError:
        _Worker(job).start()
    else:
        worker.job = job
        worker.woken.release()
    return job


class Flight(Generic[T]):
    """Work that gives a result or an error. Ctrl-C in its waiter leaves no lock held."""

    def __init__(self, work: Callable[[], T]) -> None:
        results: list[T] = []
        errors: list[BaseException] = []

        def run() -> None:
            try:
                results.append(work())
            except BaseException as error:
                errors.append(error)

        self._results, self._errors, self.job = results, errors, start(run)

    def landed(self) -> T:
        self.job.wait()
        if self._errors:
            raise self._errors.pop()
        return self._results.pop()

    def abandon(self) -> None:
        """Waits for it. Its error's traceback leads back here, and would keep its arguments."""
        self.job.wait()
        self._errors.clear()


def retire() -> None:
    """Ends the idle threads, so that a process that forks between calls has none of ours."""
    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            return
        worker.woken.release()
        worker.join()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=retire, after_in_child=_idle.clear)
