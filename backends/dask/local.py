"""The cluster for users who name none: a scheduler in this process, and workers beside it.

Dask's own worker processes import the user's script again, which needs a `__main__` guard, and
share its Ctrl-C. So these are started from `local_worker.py` instead.
"""

import atexit
import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
from typing import IO

import dask
import distributed

from streamlang.errors import Error
from streamlang.runtime.backend import Cancellation
from streamlang.runtime.limits import available_cores

from .cluster import WAIT_FOR_WORKERS, Cluster
from .local_worker import LOOPBACK, SETTINGS

# Nodes beyond the cores share workers, which take 100 MB each. Small machines may still try plans.
_ALWAYS_ALLOWED = 4

_lock = threading.Lock()
_started: dict[int, "LocalCluster"] = {}  # by process, as a fork leaves their threads behind


def local_cluster(nodes: int) -> "LocalCluster":
    """The one for this process, with a worker for each node. It stops when the process ends."""
    with _lock:
        if os.getpid() not in _started:
            _started[os.getpid()] = LocalCluster()
            atexit.register(stop_local_cluster)
        cluster = _started[os.getpid()]
        cluster.grow(min(nodes, max(available_cores(), _ALWAYS_ALLOWED)))
        return cluster


def stop_local_cluster() -> None:
    if cluster := _started.pop(os.getpid(), None):
        cluster.stop()


class LocalCluster(Cluster):
    def __init__(self) -> None:
        with dask.config.set(SETTINGS):
            self._scheduler = distributed.LocalCluster(
                n_workers=0,
                host=LOOPBACK,
                dashboard_address=f"{LOOPBACK}:0",  # Dask opens this port even with no dashboard
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
        client = distributed.Client(self._scheduler, set_as_default=False, direct_to_workers=True)
        super().__init__(client)
        self.processes: list[subprocess.Popen[bytes]] = []
        self._spawning = threading.Lock()
        self._log: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115

    def grow(self, count: int) -> None:
        self._replace_the_dead()
        with self._spawning:
            for _ in range(count - len(self.processes)):
                self.processes.append(self._spawn())
            expected = list(self.processes)
        deadline = time.monotonic() + WAIT_FOR_WORKERS
        while len(self._workers) < count:
            if any(x.poll() is not None for x in expected) or time.monotonic() > deadline:
                self._log.seek(0)
                said = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise Error(f"a local Dask worker did not start: {said or 'it gave no reason'}")
            time.sleep(0.05)
            self._wait(self._count_workers(0), Cancellation())

    def stop(self) -> None:
        with self._spawning:
            processes, self.processes = self.processes, []
        for process in processes:
            _end(process)
        self.client.close()
        self._scheduler.close()
        self._log.close()

    def _replace_the_dead(self) -> None:
        with self._spawning:
            for k, process in enumerate(self.processes):
                if process.poll() is not None:
                    _end(process)
                    self.processes[k] = self._spawn()

    def _spawn(self) -> "subprocess.Popen[bytes]":
        command = [sys.executable, "-P", "-m", f"{__package__}.local_worker", self.address]
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )


def _end(process: "subprocess.Popen[bytes]") -> None:
    with process:  # closes its pipe, and waits for it
        process.kill()
