"""Workers that pause or retire, and the memory that Dask must know of or give back."""

import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed.core import Status
from letting_go import ENDINGS
from mapping import program_of
from small_kernels import Ints, double
from streamlang.backends.dask import cluster
from streamlang.backends.dask.local import LocalCluster
from streamlang.backends.dask.worker import _aligned
from waiting import until

import streamlang as sl
from streamlang.ir.types import I64, Array
from streamlang.runtime.columns import leaves

pytestmark = pytest.mark.slow

XS = np.arange(1000)


@sl.program
def doubled(xs: Ints) -> Ints:
    return xs.map(double)


@pytest.fixture(scope="module")
def two_workers():
    started = LocalCluster()
    started.grow(2)
    yield started.client
    started.stop()


@pytest.fixture
def client(two_workers):
    yield two_workers
    set_status(two_workers, list(two_workers.nthreads()), Status.running)


def setter(status):
    return lambda dask_worker: setattr(dask_worker, "status", status)


def set_status(client, workers, status):
    client.run(setter(status), workers=workers)
    expected = len(workers) * (status is Status.running)
    until(lambda: len(client.sync(client.scheduler.ncores_running, workers=workers)) == expected)


def compiled(client, program=doubled, nodes=2):
    return sl.compile(program, "dask", nodes, "parallel", scheduler=client)


def batches_run(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.mark.parametrize("status", [Status.paused, Status.closing_gracefully])
@pytest.mark.parametrize("has_code", [True, False])
def test_a_worker_that_stops_between_runs_is_passed_over_until_it_resumes(client, status, has_code):
    @sl.kernel
    def shifted(x: sl.i64) -> sl.i64:
        return x + shift

    @sl.program
    def program(xs: Ints) -> Ints:
        return xs.map(shifted)

    shift = 10 * has_code + len(status.name)  # so that no worker has this code yet
    exe, (_, stopped) = compiled(client, program), client.nthreads()
    if has_code:
        exe(XS)
    set_status(client, [stopped], status)
    before = batches_run(client)[stopped]
    assert np.array_equal(exe(XS), XS + shift) and batches_run(client)[stopped] == before
    set_status(client, [stopped], Status.running)
    until(lambda: np.array_equal(exe(XS), XS + shift) and batches_run(client)[stopped] > before)


@pytest.mark.parametrize("step", ["submit", "scatter"])
def test_a_worker_that_pauses_as_it_is_given_a_batch(client, step, monkeypatch):
    xs, calls, victims = np.arange(200_000), itertools.count(), []  # large enough to be sent ahead
    exe, scatter = compiled(client), client.scatter
    exe(xs)

    async def pausing(*args, workers, **keywords):
        futures = await scatter(*args, workers=workers, **keywords) if step == "submit" else None
        if not next(calls):
            victims.extend(workers)
            await client.run(setter(Status.paused), workers=workers)
            while await client.scheduler.ncores_running(workers=workers):
                pass
        return futures or await scatter(*args, workers=workers, **keywords)

    monkeypatch.setattr(cluster, "MOST_ATTEMPTS", 1)  # a pause is no loss
    monkeypatch.setattr(client, "scatter", pausing)
    assert np.array_equal(exe(xs), 2 * xs) and victims
    until(lambda: max(client.nbytes(summary=False).values()) < 100_000)  # no batch is left there


def test_a_batch_that_pauses_its_own_worker_is_left_to_finish(client, monkeypatch):
    def pausing(code, *columns):
        import time

        from distributed import get_worker

        worker = get_worker()
        worker.loop.add_callback(setattr, worker, "status", Status.paused)
        time.sleep(2)
        return code(*columns)

    submit, calls = client.submit, itertools.count()

    def counting(call, *args, **keywords):
        next(calls)
        return submit(pausing, *args, **keywords)

    monkeypatch.setattr(client, "submit", counting)
    assert compiled(client, nodes=1)([4]).tolist() == [8] and next(calls) == 1


def test_with_every_worker_paused_a_run_waits_and_then_gives_up(client, monkeypatch):
    exe, workers = compiled(client), list(client.nthreads())
    set_status(client, workers, Status.paused)
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "WAIT_FOR_WORKERS", 0.2)
        with pytest.raises(sl.Error, match=r"has been paused or retiring for 0\.2 seconds"):
            exe(XS)
    waiting, some_seats = threading.Event(), cluster.Cluster._some_seats
    monkeypatch.setattr(cluster.Cluster, "_some_seats", lambda x: waiting.set() or some_seats(x))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(exe, XS)
        waiting.wait()
        set_status(client, workers[:1], Status.running)
        assert np.array_equal(running.result(), 2 * XS)


@pytest.mark.parametrize(
    ("type", "table"),
    [
        ("sl.Array[sl.i64]", np.arange(250_000)),
        ("sl.Array[sl.Array[sl.u8]]", sl.Ragged(bytes(2_000_000), [1_000_000] * 2)),
        ("tuple[sl.i64, sl.Matrix[sl.f64]]", (1, np.zeros((500, 500)))),
    ],
    ids=["array", "ragged", "tuple"],
)
def test_dask_knows_the_size_of_what_it_holds(client, type, table):
    earlier = client.nbytes(summary=False)
    program = program_of(f"def k(x: sl.i64, table: {type}) -> sl.i64:\n    return x")
    exe = compiled(client, program, nodes=1)
    assert exe([5], table).tolist() == [5]
    sizes = [size for key, size in client.nbytes(summary=False).items() if key not in earlier]
    assert 2_000_000 < sum(sizes) < 2_100_000


def test_an_array_that_was_spilled_is_aligned_again():
    rows = sl.Ragged(np.frombuffer(b"\0" + XS.tobytes(), XS.dtype, offset=1), [1000])
    column = _aligned(rows, Array(I64, 1))
    assert all(x.flags.aligned for x in leaves(column)) and column.tolist() == rows.tolist()
    assert sys.getsizeof(column) > XS.nbytes


@pytest.mark.parametrize("nodes", [1, 2])
@pytest.mark.parametrize("ending", ENDINGS, ids=lambda ending: ending.__name__)
def test_arguments_are_freed_without_a_collection(client, ending, nodes):
    plan = {"backend": "dask", "nodes": nodes, "strategy": "parallel", "scheduler": client}
    assert ending(plan, settle=until) == []
