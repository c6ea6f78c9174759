"""Gets one batch computed on a cluster, whichever of its workers die or pause meanwhile.

All talk with Dask is done by coroutines on its client's event loop, so that a caller can walk away
from it at any point.
"""

import asyncio
import contextlib
import operator
import os
import pickle
import pkgutil
import threading
import time
import uuid
from collections import Counter
from collections.abc import Coroutine, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import distributed

import streamlang
from streamlang.errors import Error
from streamlang.runtime.backend import Cancellation, Cancelled

from .serialisation import Argument, Copies, Held, Parcel
from .worker import Reply, has_begun

T = TypeVar("T")

MOST_ATTEMPTS = 4
WAIT_FOR_WORKERS = 60.0  # seconds
_CENSUS_SECONDS = 0.5
_POLL_SECONDS = 0.05
# A scheduler that relays tables has this many in its memory at once.
_SENDS_AT_ONCE = 4
# How it shows that a worker, or what it held, has gone. One that is closing cancels its kernel.
_LOSSES = (OSError, KeyError, distributed.CancelledError, distributed.KilledWorker, Cancelled)


class _Paused(Exception):
    """The worker is short of memory, or is retiring, and so will not begin the batch."""


@dataclass
class _Worker:
    address: str
    is_running: bool = True
    is_checked: bool = False
    stocking: asyncio.Lock = field(default_factory=asyncio.Lock)


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client, self.address = client, client.scheduler.address
        self._process = os.getpid()  # a forked child has the client, but not its thread
        self._workers: dict[str, _Worker] = {}
        self._seats: list[_Worker] = []  # each thread that is running, as nodes take them
        self._counted = -_CENSUS_SECONDS
        self._submitted = 0  # batches that are with workers now
        self._sending = asyncio.Semaphore(_SENDS_AT_ONCE)
        self._copies = WeakValueDictionary[bytes, Copies]()
        self._holding = threading.Lock()

    def threads(self) -> int:
        """How many batches the workers can run at once. It waits until one is running."""
        self._wait(self._count_workers(0), Cancellation())
        return len(self._wait(self._some_seats(), Cancellation()))

    def hold(self, parcel: Parcel, kind: str) -> Held:
        """With the copies that the workers have of anything equal."""
        digest = parcel.digest
        with self._holding:
            return Held(parcel, kind, self._copies.setdefault(digest, Copies()))

    def call(
        self,
        node: int,
        name: str,
        arguments: Sequence[Argument],
        moved: Counter[str],
        cancellation: Cancellation,
    ) -> Reply:
        """Calls the first argument on the rest, on the node's worker, and counts the bytes."""
        packed = self._wait(self._run_somewhere(node, name, arguments, moved), cancellation)
        moved["received"] += len(packed)
        reply: Reply = pickle.loads(packed)
        return reply

    def _replace_the_dead(self) -> None:
        """That is the business of whoever started the workers."""

    def _wait(self, work: Coroutine[Any, Any, T], cancellation: Cancellation) -> T:
        if self.client.status != "running" or self._process != os.getpid():
            work.close()
            raise self._disconnection()
        future = asyncio.run_coroutine_threadsafe(work, self.client.loop.asyncio_loop)
        try:
            while not _is_done(future, _POLL_SECONDS):
                if cancellation.flag.value:
                    raise Cancelled
                if self.client.status != "running":
                    raise self._disconnection()
            return future.result()
        finally:
            future.cancel()
            del future  # it holds any error, whose traceback holds this frame

    def _disconnection(self) -> Error:
        return Error(f"the connection to the Dask scheduler at {self.address} is lost or closed")

    async def _run_somewhere(
        self, node: int, name: str, arguments: Sequence[Argument], moved: Counter[str]
    ) -> bytes:
        losses = 0
        while losses < MOST_ATTEMPTS:
            seats = await self._some_seats()
            worker = seats[node % len(seats)]
            try:
                return await self._while_alive(worker, self._run(worker, name, arguments, moved))
            except _Paused:
                continue
            except _LOSSES as error:
                losses, cause = losses + 1, f"{worker.address} ({type(error).__name__})"
            except Error:
                raise
            except Exception as error:
                raise Error(f"the Dask worker at {worker.address} failed: {error!r}") from error
            await asyncio.sleep(_CENSUS_SECONDS)  # until the scheduler knows of it too
            await self._count_workers(0)
        raise Error(
            f"a batch of '{name}' was lost with its worker {MOST_ATTEMPTS} times, the last at "
            f"{cause}. It may need more memory than a worker has, or make a bad access under "
            "checked=False; or the workers cannot be reached"
        )

    async def _while_alive(self, worker: _Worker, work: Coroutine[Any, Any, T]) -> T:
        """Dask would keep a task for ever, in case the one worker that may run it came back."""
        task = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=_CENSUS_SECONDS))[0]:
                await self._count_workers()
                if not task.done() and self._workers.get(worker.address) is not worker:
                    raise ConnectionError
            return task.result()
        finally:
            task.cancel()
            del task

    async def _run(
        self, worker: _Worker, name: str, arguments: Sequence[Argument], moved: Counter[str]
    ) -> bytes:
        async with worker.stocking:
            await self._check_version(worker)
            for held in (x for x in arguments if isinstance(x, Held)):
                await self._send_once(worker, held, moved)
        given = [x.copies[worker.address] if isinstance(x, Held) else x for x in arguments]
        moved["sent"] += sum(len(x) for x in given if isinstance(x, bytes))
        # The scheduler unpickles a task, so nothing in this one needs streamlang there.
        future = self.client.submit(
            operator.call, *given, key=f"{name}-{uuid.uuid4().hex}", workers=[worker.address]
        )
        self._submitted += 1
        try:
            return await self._unless_paused(worker, future)
        finally:
            self._submitted -= 1
            future.release()

    async def _unless_paused(self, worker: _Worker, future: Any) -> bytes:
        """A paused worker finishes what it has begun, which may be just what paused it."""
        answer, is_begun = asyncio.ensure_future(future), False
        try:
            while not (await asyncio.wait([answer], timeout=_CENSUS_SECONDS))[0]:
                if not (worker.is_running or is_begun):
                    said = await self.client.run(has_begun, future.key, workers=[worker.address])
                    if not (is_begun := said[worker.address]):
                        raise _Paused
            packed: bytes = answer.result()
            return packed
        finally:
            answer.cancel()
            del answer

    async def _send_once(self, worker: _Worker, held: Held, moved: Counter[str]) -> None:
        copy = held.copies.get(worker.address)
        if copy is None or copy.status != "finished":
            async with self._sending:
                if not worker.is_running:
                    raise _Paused
                is_here = worker.address.startswith("inproc://")
                value = held.parcel.unpacked() if is_here else held.parcel
                try:
                    (held.copies[worker.address],) = await self._scatter(value, worker)
                except TimeoutError as error:
                    if "No valid workers" not in str(error):
                        raise
                    raise _Paused from None
            moved[held.kind] += held.parcel.size

    def _scatter(self, value: Any, worker: _Worker) -> "asyncio.Future[Any]":
        """It goes on if its caller leaves. Cut short, it leaves stray data and logs an error."""
        # The timeout is only on the wait for the worker to be running.
        options = {"workers": [worker.address], "hash": False, "timeout": _CENSUS_SECONDS}
        sending = asyncio.ensure_future(self.client.scatter([value], **options))
        sending.add_done_callback(lambda done: done.cancelled() or done.exception())
        return asyncio.shield(sending)

    async def _check_version(self, worker: _Worker) -> None:
        if worker.is_checked:
            return
        try:
            answers = await self.client.run(
                pkgutil.resolve_name, "streamlang:__version__", workers=[worker.address]
            )
            found = f"streamlang {answers[worker.address]}"
        except (ImportError, AttributeError):
            found = "no streamlang"
        if found != (ours := f"streamlang {streamlang.__version__}"):
            problem = f"the Dask worker at {worker.address} has {found}, but this is {ours}"
            raise Error(f"{problem}: install the same version on every worker")
        worker.is_checked = True

    async def _some_seats(self) -> list[_Worker]:
        deadline = time.monotonic() + WAIT_FOR_WORKERS
        while True:
            await self._count_workers()
            if self._seats:
                return self._seats
            if self._submitted:  # its worker may resume when that batch is done
                deadline = time.monotonic() + WAIT_FOR_WORKERS
            elif time.monotonic() > deadline:
                raise self._lack_of_workers()
            await asyncio.sleep(_POLL_SECONDS)

    def _lack_of_workers(self) -> Error:
        scheduler, waited = f"the Dask scheduler at {self.address}", f"{WAIT_FOR_WORKERS:g} seconds"
        if not self._workers:
            return Error(f"{scheduler} has had no workers for {waited}")
        return Error(
            f"every worker of {scheduler} has been paused or retiring for {waited}. Dask pauses a "
            "worker that is short of memory: free some, or give the workers more"
        )

    async def _count_workers(self, recent: float = _CENSUS_SECONDS) -> None:
        """Asks the scheduler, unless that was done within the `recent` seconds."""
        if time.monotonic() - self._counted < recent:
            return
        self._counted = time.monotonic()
        self._replace_the_dead()
        if (scheduler := self.client.scheduler) is None:
            raise self._disconnection()
        try:
            present, threads = await scheduler.ncores(), await scheduler.ncores_running()
        except OSError:
            raise self._disconnection() from None
        # Those already known keep their order, so that nodes stay with their tables.
        known = {address: x for address, x in self._workers.items() if address in present}
        self._workers = known | {x: _Worker(x) for x in present if x not in known}
        for address, worker in self._workers.items():
            worker.is_running = address in threads
        self._seats = [
            worker
            for thread in range(max(threads.values(), default=0))
            for address, worker in self._workers.items()
            if thread < threads.get(address, 0)
        ]


def _is_done(future: Future[T], within: float) -> bool:
    """`concurrent.futures.wait`, if it is interrupted, leaves the future in a cycle."""
    with contextlib.suppress(TimeoutError):
        future.exception(within)
    return future.done()
