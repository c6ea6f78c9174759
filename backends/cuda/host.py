"""The host's side of a task: native code on the spare cores, and the share that it should take."""

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from streamlang.errors import KernelError
from streamlang.ir.task import Task
from streamlang.runtime.backend import Cancellation, Options, Runner
from streamlang.runtime.columns import Column, concatenate, records_in
from streamlang.runtime.limits import available_cores
from streamlang.runtime.samples import predicted_work

from ..common.mapping import WARP
from ..native.backend import NativeTask

CORES_IN_A_CARD = 20  # a guess, for use until both have been timed
_PIECES_PER_THREAD = 4


def _threads() -> int:
    """One core is left to feed the cards."""
    return max(1, available_cores() - 1)


class Rate:
    """The predicted work that a runner has done, and the time that it took."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self.is_wanted = False  # predicting work takes time, so only `balanced` asks for it
        self.work = self.seconds = 0.0

    @contextlib.contextmanager
    def measuring(
        self, runner: Runner, batches: Sequence[Column], fixed: Sequence[Column]
    ) -> Iterator[None]:
        started, compiled = time.perf_counter(), runner.compile_seconds
        yield
        if self.is_wanted and len(batches) == 1 and len(batches[0]):
            if runner.compile_seconds == compiled:
                self.seconds += time.perf_counter() - started
                self.work += predicted_work(self._task, batches[0], fixed).sum()


def share_of_host(host: Rate, card: Rate, cards: int) -> float:
    host.is_wanted = card.is_wanted = True
    hosts_in_a_card = CORES_IN_A_CARD / _threads()
    if host.work and card.work:
        hosts_in_a_card = (card.work / card.seconds) / (host.work / host.seconds)
    return 1 / (1 + cards * hosts_in_a_card)


class HostTask(NativeTask):
    """To a plan the host is one node, so it shares a batch among its threads by itself."""

    def __init__(self, task: Task, options: Options) -> None:
        super().__init__(task, options)
        self.rate = Rate(task)

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        (first, *others), run, threads = batches, super().__call__, _threads()
        step = max(WARP, math.ceil(len(first) / (threads * _PIECES_PER_THREAD)))

        def piece(start: int) -> Column:
            try:
                return run([first[start : start + step], *others], fixed, cancellation)
            except KernelError as error:
                raise error._moved(start * records_in(others)) from None

        with self.rate.measuring(self, batches, fixed):
            if threads == 1 or len(first) <= step:
                return run(batches, fixed, cancellation)
            with ThreadPoolExecutor(threads, "streamlang") as pool:
                return concatenate([*pool.map(piece, range(0, len(first), step))])
