import numpy as np
import pytest
from machines import only_kernel, reporter
from streamlang.backends.sim.families.ixp_queues import Demand, slowdown
from streamlang.backends.sim.machine_file import bundled_file, describe

import streamlang as sl

report = reporter("ixp2850")
Row = sl.Array[sl.i32]


@sl.kernel(checked=False)
def total(row: Row) -> sl.i32:
    found = 0
    for x in row:
        found += x
    return found


@sl.program
def totals(rows: sl.Stream[Row]):
    return rows.map(total)


@sl.kernel(checked=False)
def chase(start: sl.i32, links: Row) -> sl.i32:
    for _ in range(100):
        start = links[start]
    return start


@sl.program
def chases(starts: sl.Stream[sl.i32], links: Row):
    return starts.map(chase, links=links)


@sl.kernel
def larger(x: sl.i32) -> sl.i32:
    return max(x * x, 7)


@sl.program
def twice_larger(xs: sl.Stream[sl.i32]):
    return xs.map(larger).map(larger)


def rows(count, length=4000):
    return sl.Ragged(np.ones(length, "i4"), [length])[np.zeros(count, int)]


def test_a_multiply_and_a_max_take_the_cycles_worked_out_on_paper():
    short, long = (only_kernel(report(twice_larger, np.ones(n, "i4"), threads=1)) for n in (20, 40))
    work = long["cycles"] - short["cycles"]
    work -= long["limits"]["issuing commands"] - short["limits"]["issuing commands"]
    # A read; twice 7 to multiply, 1 to compare and 3 to select; the count; then the loop's
    # branch, with the write in one of its three defer slots.
    assert work == 20 * (1 + 2 * (7 + 1 + 3) + 1 + 4)


def test_each_option_of_the_compiler_pays():
    def cycles(**options):
        return report(totals, rows(2), threads=1, **options)["cycles"]

    plain = cycles(bursts=False, issue_ahead=False)
    assert plain > 3 * cycles(issue_ahead=False) > 3 * cycles()
    args = chases, np.zeros(8, "i4"), np.zeros(500, "i4")
    near, far = (report(*args, threads=1, placing=x) for x in (True, False))
    assert [only_kernel(x)["placement"]["fixed value 1"] for x in (near, far)] == ["local", "dram"]
    assert far["cycles"] > 20 * near["cycles"]


def test_threads_hide_the_latency_of_reads_that_cannot_be_issued_ahead():
    args = chases, np.zeros(64, "i4"), np.zeros(50_000, "i4")
    one, eight = (report(*args, threads=n) for n in (1, 8))
    assert one["cycles"] / 6400 == pytest.approx(140 + 7 + 8, rel=0.05)  # latency, a word, the code
    assert one["cycles"] > 6 * eight["cycles"]


def test_engines_saturate_the_channels_and_halving_those_shows():
    one, many, halved = (
        report(totals, rows(32), nodes=n, threads=1, controllers__sram__channels=channels)
        for n, channels in ((1, 4), (16, 4), (16, 2))
    )
    assert 2 < one["cycles"] / many["cycles"] < 10
    assert halved["cycles"] == pytest.approx(2 * many["cycles"], rel=0.15)
    assert "the memories' queues" in many["bottleneck"]


@pytest.mark.parametrize(("engines", "threads"), [(1, 1), (11, 1), (16, 1), (6, 8)])
def test_a_sample_of_the_commands_is_within_2_percent_of_a_long_playback(engines, threads):
    machine = describe(bundled_file("ixp2850"), {})
    demands = Demand("sram", False, False, 3, 52, 150), Demand("dram", False, True, 1, 64, 900)
    long = slowdown(machine, demands, engines, threads, 40_000)
    assert slowdown(machine, demands, engines, threads) == pytest.approx(long, rel=0.02)


def test_a_pipeline_passes_records_to_the_next_neighbour():
    found = report(twice_larger, np.ones(5000, "i4"), nodes=2, strategy="pipelined")
    assert found["per_node"][0]["bytes_moved"]["next-neighbour ring"] == 20_000


def test_the_smaller_chip_is_slower_and_has_fewer_engines():
    args = twice_larger, np.ones(500, "i4")
    assert reporter("ixp2400")(*args)["seconds"] > 2 * report(*args)["seconds"]
    with pytest.raises(sl.InputError, match="at most 8 nodes"):
        sl.compile(twice_larger, "ixp2400", 9)
