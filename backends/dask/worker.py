"""What runs on a worker: a task, compiled there for the processor that it finds."""

import asyncio
import pickle
import time
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from streamlang.errors import Error
from streamlang.ir.task import Task
from streamlang.ir.types import Type
from streamlang.ir.walk import functions_of
from streamlang.runtime.backend import Cancellation, Options
from streamlang.runtime.columns import Column, from_leaves, leaves, trimmed

from ..native.backend import NativeTask
from .serialisation import pack

_WATCH_SECONDS = 0.1


class Reply(NamedTuple):
    """A kernel's error is an answer too, so that it is neither logged nor tried again."""

    outcome: Column | Exception
    seconds: float
    processor_seconds: float
    compile_seconds: float


class Code:
    """A worker keeps its machine code for as long as Dask holds this object there."""

    def __init__(self, task: Task, options: Options) -> None:
        self.task, self.options = task, options

    def __getstate__(self) -> dict[str, Any]:
        # With callees ahead of their callers, pickle recurses through only one at a time.
        functions = functions_of(self.task.function)
        return {"_functions": functions, "task": self.task, "options": self.options}

    def __sizeof__(self) -> int:
        return len(pack(self))

    @cached_property
    def _runner(self) -> NativeTask:
        return NativeTask(self.task, self.options)

    def __call__(self, *arguments: bytes | Column) -> bytes:
        """Takes the batches and then the fixed values, each packed or held. Packs a `Reply`."""
        pairs = zip(arguments, (*self.task.records, *self.task.fixed), strict=True)
        columns = [pickle.loads(x) if isinstance(x, bytes) else _aligned(x, t) for x, t in pairs]
        sides, cancellation = len(self.task.records), _cancelled_with_the_task()
        started, processor = time.perf_counter(), time.thread_time()
        compiled = self._runner.compile_seconds if "_runner" in vars(self) else 0
        outcome: Column | Exception
        try:
            outcome = self._runner(columns[:sides], columns[sides:], cancellation)
            outcome = trimmed(outcome) if self.task.of_streams else outcome
        except (Error, MemoryError) as error:
            outcome = error.with_traceback(None)  # which would hold this frame, and so the batch
            outcome.__context__ = None
        finally:
            cancellation.cancel()  # which ends the watch
        times = time.perf_counter() - started, time.thread_time() - processor
        return pack(Reply(outcome, *times, self._runner.compile_seconds - compiled))


def _aligned(column: Column, type: Type) -> Column:
    """An array that Dask has spilled to disk may come back at any address."""
    arrays = (np.require(leaf, requirements="A") for leaf in leaves(column))
    return from_leaves(type, arrays, len(column))


def has_begun(key: str, dask_worker: Any) -> bool:
    state = getattr(dask_worker.state.tasks.get(key), "state", None)
    return state in ("executing", "memory", "error")


def _cancelled_with_the_task() -> Cancellation:
    """Dask cannot stop a thread. It only marks a task whose client gave up or has gone."""
    from distributed import get_worker

    worker, cancellation = get_worker(), Cancellation()
    state = worker.state.tasks[worker.get_current_task()]

    async def watch() -> None:
        try:
            while not cancellation.flag.value and state.state != "cancelled":
                await asyncio.sleep(_WATCH_SECONDS)
        finally:
            cancellation.cancel()

    worker.loop.add_callback(watch)
    return cancellation
