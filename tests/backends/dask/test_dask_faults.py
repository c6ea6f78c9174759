"""Workers that die or differ, schedulers that are not there, and Ctrl-C."""

import contextlib
import itertools
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import distributed
import numpy as np
import psutil
import pytest
from command_line import streamlang
from small_kernels import Ints, add, add_entry, double, reject, spin_on
from streamlang.backends.dask import cluster, connections
from streamlang.backends.dask.backend import Dask
from streamlang.backends.dask.local import LocalCluster, local_cluster
from waiting import until

import streamlang as sl
from streamlang.runtime.backend import Cancelled

pytestmark = pytest.mark.slow

ENDLESS = """
import streamlang as sl
@sl.kernel
def spin(x: sl.i32) -> sl.i32:
    while x:
        pass
    return x
@sl.program
def program(xs: sl.Stream[sl.i32]) -> sl.Stream[sl.i32]:
    return xs.map(spin)
"""


@sl.program
def doubled(xs: Ints) -> Ints:
    return xs.map(double)


def in_kernels(client, workers=None):
    counts = client.run(lambda dask_worker: len(dask_worker.active_threads), workers=workers)
    return sum(counts.values())


@pytest.fixture
def theirs():
    """A cluster that somebody else started, so that nothing replaces its workers."""
    started = LocalCluster()
    yield started
    started.stop()


@pytest.fixture
def closed_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        yield listener.getsockname()[1]  # it stays bound, so that no other test takes it


@pytest.mark.parametrize("strategy", ["dynamic", "pipelined"])
def test_a_killed_worker_loses_and_repeats_nothing(strategy, monkeypatch):
    @sl.program
    def program(xs: Ints, table: sl.Array[sl.i64]) -> Ints:
        return xs.fold(add_entry, table, 0).scan(add, 0)

    monkeypatch.setattr(Dask, "grain", Dask.grain._replace(most_records=1000, seconds=1e-5))
    local, calls, victims = local_cluster(2), itertools.count(), []
    until(lambda: local.threads() == len(local.processes))
    submit, pids = local.client.submit, local.client.run(os.getpid)

    def submit_and_kill(*args, workers, **keywords):
        if next(calls) == 5:
            victims.append(pids[workers[0]])
            os.kill(victims[0], signal.SIGKILL)
        return submit(*args, workers=workers, **keywords)

    monkeypatch.setattr(local.client, "submit", submit_and_kill)
    args = np.arange(12_000), np.arange(500)
    assert np.array_equal(
        sl.compile(program, "dask", 2, strategy)(*args), sl.compile(program)(*args)
    )
    until(lambda: local.threads() and victims[0] not in [x.pid for x in local.processes])


def test_a_stream_goes_on_when_every_worker_dies_between_chunks():
    chunks = sl.compile(doubled, "dask", 1).stream([[1], [2]])
    assert next(chunks).tolist() == [2]
    local = local_cluster(1)
    for process in local.processes:
        process.kill()
    until(lambda: not local.client.nthreads())
    assert [chunk.tolist() for chunk in chunks] == [[4]]


def test_a_batch_that_a_worker_cancels_of_its_own_accord_is_run_again(monkeypatch):
    def give_up(*arguments):
        raise Cancelled

    client, calls = local_cluster(1).client, itertools.count()
    submit = client.submit
    monkeypatch.setattr(
        client, "submit", lambda f, *x, **k: submit(f if next(calls) else give_up, *x, **k)
    )
    assert sl.compile(doubled, "dask", 1)([1, 2]).tolist() == [2, 4] and next(calls) == 2


def test_the_others_finish_a_batch_that_was_running_on_a_killed_worker(theirs, monkeypatch):
    theirs.grow(2)
    (victim, pid), _ = theirs.client.run(os.getpid).items()
    submit = theirs.client.submit

    def endless_on_the_victim(*args, workers, **keywords):
        call = (time.sleep, 1e6) if workers == [victim] else args
        return submit(*call, workers=workers, **keywords)

    monkeypatch.setattr(theirs.client, "submit", endless_on_the_victim)
    exe = sl.compile(doubled, "dask", strategy="parallel", scheduler=theirs.client)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(exe, range(1000))
        try:
            until(lambda: in_kernels(theirs.client, [victim]))
        finally:
            os.kill(pid, signal.SIGKILL)
        assert running.result().tolist() == list(range(0, 2000, 2))


def test_a_batch_that_kills_its_workers_is_given_up(monkeypatch):
    @sl.kernel(checked=False)
    def wild(x: sl.i64, table: sl.Array[sl.i64]) -> sl.i64:
        return table[x]

    @sl.program
    def program(xs: Ints, table: sl.Array[sl.i64]) -> Ints:
        return xs.map(wild, table=table)

    monkeypatch.setattr(cluster, "MOST_ATTEMPTS", 2)
    exe = sl.compile(program, "dask", 1)
    with pytest.raises(sl.Error, match="a batch of 'wild' was lost with its worker 2 times"):
        exe([-(2**31) + 5], [7])
    assert exe([0], [7]).tolist() == [7]


def test_a_fault_is_not_tried_again_and_stops_a_worker_that_would_run_for_ever():
    @sl.program
    def program(xs: Ints) -> Ints:
        return xs.map(reject, bad=1).map(spin_on, forever=900)

    with pytest.raises(sl.KernelError, match="record 1: assertion failed"):
        sl.compile(program, "dask", 2, "parallel")(range(1000))
    until(lambda: not in_kernels(local_cluster(2).client))


def test_the_current_client_a_scheduler_file_and_another_version(theirs, tmp_path, monkeypatch):
    theirs.grow(1)
    with distributed.Client(theirs.address) as client:
        result = sl.compile(doubled, "dask").run([1, 2])
        assert result.outputs.tolist() == [2, 4] and result.report["nodes"] == 1
        client.write_scheduler_file(tmp_path / "scheduler.json")
    assert streamlang(f"run route --backend dask --scheduler {tmp_path}/scheduler.json").rows

    def upgrade():
        import streamlang

        streamlang.__version__ = "99.0"

    theirs.client.run(upgrade)
    said = streamlang(
        f"run route --backend dask --scheduler {theirs.address.removeprefix('tcp://')}"
    ).complaint
    assert f"has streamlang 99.0, but this is streamlang {sl.__version__}" in said


def test_a_scheduler_that_is_not_there(closed_port, monkeypatch):
    monkeypatch.setattr(connections, "CONNECT_SECONDS", 0.3)
    said = streamlang(f"run route --backend dask --scheduler 127.0.0.1:{closed_port}").complaint
    assert f"no Dask scheduler answers at 127.0.0.1:{closed_port}" in said


def test_a_scheduler_with_no_workers_or_that_goes_away(theirs, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(sl.Error, match="has had no workers"):
        patch.setattr(cluster, "WAIT_FOR_WORKERS", 0.1)
        sl.compile(doubled, "dask", scheduler=theirs.client)

    @sl.program
    def endless(xs: Ints) -> Ints:
        return xs.map(spin_on, forever=1)

    theirs.grow(1)
    exe = sl.compile(endless, "dask", scheduler=theirs.address)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(exe, [1])
        try:
            until(lambda: in_kernels(theirs.client))
        finally:
            theirs._scheduler.close()
        with pytest.raises(sl.Error, match=f"scheduler at {theirs.address} is lost"):
            running.result()


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ("run route --scheduler any", "the native backend takes no scheduler"),
        ("compare route --scheduler any", "the native backend takes no scheduler"),
        ("run route --backend dask --scheduler 8786", "'8786' is not a scheduler's address"),
        ("run route --backend dask --scheduler none.json", "none.json: No such file"),
        (f"run route --backend dask --scheduler {__file__}", "is not a Dask scheduler file"),
    ],
)
def test_mistakes(options, problem):
    assert problem in streamlang(options).complaint


def worker_of(process):
    """Libraries start brief processes of their own as they are imported."""
    for child in psutil.Process(process.pid).children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if "local_worker" in " ".join(child.cmdline()):
                return child
    return None


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_command(blow, tmp_path):
    (tmp_path / "p.py").write_text(ENDLESS)
    words = ["run", tmp_path / "p.py", "1", "--backend", "dask", "--nodes", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "streamlang", *words],
        stderr=-1,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            worker = until(lambda: worker_of(process))
            until(lambda: any("libllvmlite" in x.path for x in worker.memory_maps()))
            os.killpg(process.pid, blow)  # as a terminal sends it
            said = process.stderr.read().strip()
        finally:
            process.kill()
    if blow == signal.SIGINT:
        assert (process.returncode, said) == (130, b"streamlang: interrupted")
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
