import math
from itertools import accumulate, pairwise

import numpy as np
import pytest
from machines import only_kernel, reporter
from streamlang.backends.sim.families import cell

import streamlang as sl
from streamlang.compiler import compiler_for

report = reporter("cell")
Row = sl.Array[sl.f64]


@sl.kernel(checked=False)
def decay(values: Row, rate: sl.f64) -> None:
    for i in sl.parallel(len(values)):
        x = math.exp(values[i] * rate)
        if x > 0.999:
            x = 0.5
        values[i] = -x


@sl.kernel(checked=False, lanes=1)
def settle(row: Row, steps: sl.i32) -> sl.f64:
    values = sl.scratch(sl.f64, 40 * len(row))
    for k in range(len(row)):
        values[k] = row[k]
    for step in range(steps):
        decay(values, 1 / (step + 1))
    return values[0]


@sl.program
def settled(rows: sl.Stream[Row], steps: sl.i32 = 60):
    return rows.map(settle, steps=steps)


@sl.kernel
def cubed(x: sl.f64) -> sl.f64:
    return x * x * x


@sl.program
def cubes(xs: sl.Stream[sl.f64]):
    return xs.map(cubed)


def rows(count, length=25):
    return [np.linspace(-1, 0, length) - k for k in range(count)]


NAIVE = {
    "offload": "decay", "library_math": True, "branch_free": False, "double_buffering": False,
    "vectorise": False, "signalling": "mailbox",
}  # fmt: skip


def test_a_double_stalls_both_pipes_for_seven_cycles():
    short, long = (only_kernel(report(cubes, np.ones(n))) for n in (400, 800))
    others = 3  # two loads, two stores, two pointers and the loop, on two pipes
    per_group = (long["cycles"] - short["cycles"]) / 100  # two registers of two doubles
    assert 4 * 7 + others <= per_group <= 4 * 7 + 2 * others
    assert "stalls after double_multiply" in long["limits"]


def test_a_naive_offload_loses_for_reasons_that_the_report_names_and_each_option_gains():
    fixes = {"library_math": False, "branch_free": True, "double_buffering": True}
    fixes |= {"vectorise": True, "signalling": "dma"}
    ladder = accumulate(fixes.items(), lambda x, fix: x | dict([fix]), initial=NAIVE)
    naive, *_ = runs = [report(settled, rows(1), **options) for options in ladder]
    alone = report(settled, rows(1), offload="nothing")
    assert all(a["cycles"] > b["cycles"] for a, b in pairwise(runs))
    assert naive["cycles"] > alone["cycles"] > runs[-1]["cycles"]
    assert "the library_exp routine" in naive["bottleneck"]
    assert naive["kernels"]["settle"]["calls"] == 60 and "settle on the PPE" in naive["kernels"]
    assert {"DMA", "signals"} <= naive["per_node"][0]["stalled_cycles"].keys()


@pytest.mark.parametrize("options", [NAIVE, {"offload": "nothing"}], ids=["divided", "ppe"])
def test_the_stepper_agrees_on_both_processors(options):
    audited = sl.compile(settled, "cell", 1, machine=options | {"audit": True})
    assert audited(rows(1, 1), 2) == sl.compile(settled, "interp")(rows(1, 1), 2)


def test_workers_wait_for_the_ppes_two_threads_unless_multigrain_switches_tasks():
    holding, switching = (
        report(settled, rows(8), nodes=8, strategy=x, offload="decay")
        for x in ("dynamic", "multigrain")
    )
    assert holding["cycles"] > 3 * switching["cycles"]
    assert holding["per_node"][7]["stalled_cycles"]["a thread of the PPE"] > 0


def test_multigrain_shares_one_tasks_loops_among_idle_spes():
    one, many = (report(settled, rows(1), nodes=n, strategy="multigrain") for n in (1, 8))
    assert 3 < one["cycles"] / many["cycles"] < 8
    assert all(node["busy_cycles"] > 0 for node in many["per_node"])
    assert all(0 < node["unit_use"]["even"] <= 1 for node in many["per_node"])


def test_a_few_rounds_are_within_3_percent_of_playing_every_offload(monkeypatch):
    def cycles(rounds):
        monkeypatch.setattr(cell, "ROUNDS", rounds)
        return report(settled, rows(6, 3), nodes=6, strategy="multigrain", offload="decay")[
            "cycles"
        ]

    assert cycles(24) == pytest.approx(cycles(60), rel=0.03)


def test_code_and_data_share_the_local_store_and_the_rest_goes_by_dma():
    small, large = (report(settled, rows(1, n)) for n in (25, 1000))
    places = [only_kernel(x)["placement"]["scratch at line 27 of settle"] for x in (small, large)]
    assert places == ["local_store", "main"]
    assert 8000 < small["per_node"][0]["memory_peaks"]["local_store"] < 256 << 10
    assert large["per_node"][0]["bytes_moved"]["main"] > 60 * 2 * 320_000


def test_eight_spes_share_the_memorys_bandwidth():
    usual, halved = (
        report(cubes, np.ones(400_000), nodes=8, memory_bytes_per_cycle=n) for n in (8, 4)
    )
    assert halved["cycles"] == pytest.approx(2 * usual["cycles"], rel=0.1)


def test_a_kernel_to_offload_must_be_in_one_of_an_apps_programs():
    with pytest.raises(
        sl.InputError, match="'offload' names no kernel 'decai': did you mean 'decay'"
    ):
        report(settled, rows(1), offload="settle+decai")
    of_one_app = compiler_for([cubes, settled], "cell", 1, "single", machine={"offload": "decay"})
    assert "on the PPE" in next(iter(of_one_app(cubes).run([2]).report["kernels"]))
