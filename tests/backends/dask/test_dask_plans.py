"""Plans on the local cluster, whose workers are real processes."""

import json

import distributed
import numpy as np
import psutil
import pytest
from command_line import streamlang
from harness import outcome, plain, seeds
from random_graphs import random_graph
from small_kernels import Ints, add, add_entry, double, reject, total
from sources import define
from streamlang.backends.dask.backend import Dask
from streamlang.backends.dask.local import local_cluster

import streamlang as sl
from streamlang.plan.strategies import STRATEGIES


@pytest.fixture
def short_batches(monkeypatch):
    monkeypatch.setattr(Dask, "grain", Dask.grain._replace(most_records=1000))


def moved(result, kind):
    return [node["bytes_moved"].get(kind, 0) for node in result.report["per_node"]]


@sl.program
def folded(xs: Ints, table: sl.Array[sl.i64]) -> Ints:
    return xs.fold(add_entry, table, 0)


@pytest.mark.parametrize("seed", seeds(4, first=100))
def test_random_graphs_whole_and_in_chunks(seed):
    program, (xs, ys, table), expected = random_graph(seed)
    for strategy in STRATEGIES[seed % 2 :: 2]:
        exe = sl.compile(program, "dask", 2, strategy)
        assert plain(exe(xs, ys, table)) == expected, exe.plan
    chunks = list(exe.stream(np.array_split(xs, 3), np.array_split(ys, 2), table))
    assert [x for chunk in chunks for x in chunk[0].tolist()] == expected[0]


@pytest.mark.parametrize("strategy", ["parallel", "dynamic", "pipelined", "hybrid"])
def test_state_passes_from_batch_to_batch(strategy, short_batches):
    @sl.program
    def program(xs: Ints) -> tuple[Ints, Ints]:
        smooth = xs.map(double).window(3).map(total)
        return smooth.scan(add, 0), xs.scan(add, 5, associative=True)

    xs = np.arange(3500)
    assert plain(sl.compile(program, "dask", 2, strategy)(xs)) == plain(sl.compile(program)(xs))


def test_code_and_a_table_go_to_each_worker_once(short_batches):
    exe, xs, table = sl.compile(folded, "dask", 2, "parallel"), np.arange(6000), np.arange(2000)
    first, second = exe.run(xs, table), exe.run(xs, table.copy())
    assert len(first.report["timeline"]) == 6 and all(moved(first, "code"))
    assert moved(first, "tables") == pytest.approx([table.nbytes] * 2, rel=0.05)
    assert sum(moved(second, "sent")) == pytest.approx(xs.nbytes, rel=0.1)
    assert moved(second, "tables") == moved(second, "code") == [0, 0]
    table[7] = -1
    assert plain(exe(xs, table)) == plain(sl.compile(folded)(xs, table))


def test_a_pipeline_gives_each_worker_only_its_slice():
    xs, table = np.arange(100), np.arange(1, 4001)
    result = sl.compile(folded, "dask", 2, "pipelined").run(xs, table)
    assert moved(result, "tables") == pytest.approx([table.nbytes / 2] * 2, rel=0.05)
    assert plain(result.outputs) == plain(sl.compile(folded)(xs, table))


def test_a_recurrence_in_parts():
    @sl.kernel
    def step(best: sl.i64, x: sl.i64) -> sl.i64:
        return max(best + x, 0)

    @sl.program
    def program(xs: Ints) -> Ints:
        return xs.scan(sl.recurrence(step, sl.Semiring("max", "+"), method="partitioned"), 0)

    xs = np.tile([5, -9, 4, -1, 7, -5], 20_000)
    assert np.array_equal(sl.compile(program, "dask", 2, "parallel")(xs), sl.compile(program)(xs))


def test_a_batch_of_ragged_records_takes_only_its_own_elements(short_batches):
    @sl.program
    def totals(rows: sl.Stream[sl.Array[sl.i64]]) -> Ints:
        return rows.map(total)

    rows = sl.Ragged(np.ones(400_000, np.int64), [100] * 4000)
    result = sl.compile(totals, "dask", 2, "dynamic").run(rows)
    assert result.outputs.tolist() == [100] * 4000
    assert result.report["bytes_moved"] == pytest.approx(400_000 * 8, rel=0.05)


def test_workers_need_neither_a_notebooks_classes_nor_shallow_code():
    nested = "".join(f"{' ' * (4 + k)}if x > {k}:\n" for k in range(10)) + " " * 14
    steps = "".join(
        f"@sl.kernel(inline=False)\ndef f{k}(x: sl.i32) -> sl.i32:\n"
        f"{nested}x = {f'f{k - 1}(x)' if k else 'x'} + 1\n    return x\n"
        for k in range(8)
    )
    program = define(f"""{steps}
@sl.record
class Pair:
    a: sl.i32
    b: sl.i32
@sl.kernel
def k(p: Pair) -> Pair:
    return Pair(p.b, f7(p.a))
@sl.program
def program(xs: sl.Stream[Pair]) -> sl.Stream[Pair]:
    return xs.map(k)
""").program
    assert sl.compile(program, "dask", 1)([(1, 2), (50, 3)]).tolist() == [(2, 1), (3, 58)]


@pytest.mark.parametrize("strategy", ["single", "parallel", "pipelined"])
def test_a_fault_is_the_same_as_on_native(strategy, short_batches):
    @sl.program
    def program(xs: Ints) -> Ints:
        return xs.map(reject, bad=3400).scan(add, 0).map(reject, bad=1200 * 1201 // 2)

    found = outcome(sl.compile(program, "dask", 2, strategy), range(3500))
    assert "record 1200" in found and found == outcome(sl.compile(program), range(3500))


def test_the_cluster_listens_only_on_loopback():
    pids = [None, *(process.pid for process in local_cluster(2).processes)]
    sockets = [x for pid in pids for x in psutil.Process(pid).net_connections()]
    assert {x.laddr.ip for x in sockets if x.status == "LISTEN"} == {"127.0.0.1"}


def test_workers_that_are_threads_of_this_process(monkeypatch):
    monkeypatch.setattr("distributed.comm.inproc.get_ip", lambda: "127.0.0.1")
    ports = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    quiet = {"n_workers": 1, "scheduler_kwargs": {"dashboard": False}, **ports}
    xs, table = np.arange(100_000), np.arange(500)  # both are large enough to be sent ahead
    with distributed.Client(processes=False, set_as_default=False, **quiet) as client:
        found = sl.compile(folded, "dask", 1, scheduler=client)(xs, table)
    assert np.array_equal(found, sl.compile(folded)(xs, table))


@pytest.mark.parametrize("app", ["align", "fold", "hmm", "phylo --shakes 0", "route"])
@pytest.mark.slow
def test_every_app(app):
    found = streamlang(f"run {app} --backend dask --nodes 2 --strategy parallel")
    assert found.status == 0 and found.out == streamlang(f"run {app} --nodes 1").out


def test_compare_shows_the_bytes_moved(tmp_path):
    plans = "--backend native,dask --nodes 2 --strategy dynamic"
    table = streamlang(f"compare route {plans} --json {tmp_path}/rows.json --csv -")
    rows = json.loads((tmp_path / "rows.json").read_text())
    assert [bool(row.get("bytes_moved")) for row in rows] == [False, False, True, True]
    per_node = [sum(node["bytes_moved"].values()) for node in rows[-1]["per_node"]]
    assert sum(per_node) == rows[-1]["bytes_moved"]
    assert table.err.count(" moved ") == 2 and ",bytes_moved," in table.out


def test_the_bench(monkeypatch):
    for name, value in {"JOB_SECONDS": 0.05, "BATCHES": 3, "_TRIAL_READS": 200}.items():
        monkeypatch.setattr(f"streamlang.bench.dask.{name}", value)
    assert "2 native threads  target 0.85x" in streamlang("bench dask").out


def test_the_edges_of_a_region_stay_on_the_worker():
    @sl.program
    def program(xs: Ints) -> Ints:
        return xs.map(double).window(3).map(total).scan(add, 0).map(double)

    xs = np.arange(50_000)
    result = sl.compile(program, "dask", 1).run(xs)
    assert np.array_equal(result.outputs, 2 * np.cumsum(6 * xs[1:-1]))
    assert len(result.report["timeline"]) == 1 and result.report["bytes_moved"] < 2.2 * xs.nbytes
