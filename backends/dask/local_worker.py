"""A one-thread worker of the local cluster. It ends with its parent, however that ends."""

import asyncio
import os
import sys
import threading

import dask
import distributed

LOOPBACK = "127.0.0.1"
# Nothing is served over HTTP, and the monitoring that nobody could see is slowed or stopped.
SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
}


def _exit_with_the_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # the parent never writes, so this waits until it has gone
    os._exit(0)


async def _serve(address: str) -> None:
    async with distributed.Worker(
        address,
        nthreads=1,
        host=LOOPBACK,
        dashboard=False,
        dashboard_address=f"{LOOPBACK}:0",
        memory_limit=0,
    ) as worker:
        await worker.finished()


if __name__ == "__main__":
    threading.Thread(target=_exit_with_the_parent, daemon=True).start()
    dask.config.set(SETTINGS)
    asyncio.run(_serve(sys.argv[1]))
