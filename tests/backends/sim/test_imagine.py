import numpy as np
import pytest
from machines import reporter
from mapping import program_of
from streamlang.apps.route.program import scan4

import streamlang as sl

Ints, Table = sl.Stream[sl.i32], sl.Array[sl.i32]


@sl.kernel
def fourth_power(x: sl.f32) -> sl.f32:
    return (x * x) * (x * x) * 3.0 * x * x * x * x * x * x


@sl.program
def powers(xs: sl.Stream[sl.f32]):
    return xs.map(fourth_power)


@sl.kernel
def hashed(state: sl.i32, x: sl.i32, entry: sl.i32) -> sl.i32:
    return state * x + entry


@sl.program
def hashes(xs: Ints, table: Table):
    return xs.fold(hashed, table, 1)


@sl.kernel
def negated(x: sl.i32) -> sl.i32:
    return -x


@sl.program
def negatives(xs: Ints):
    return xs.map(negated)


@sl.kernel(checked=False)
def look_up(x: sl.i32, table: Table) -> sl.i32:
    return table[x]


@sl.program
def lookups(xs: Ints, table: Table):
    return xs.map(look_up, table=table)


report = reporter("imagine")


def busy(*args, **settings):
    return report(*args, **settings)["per_node"][0]["busy_cycles"]


def ints(count):
    return np.arange(count, dtype="i4")


def routes(lengths):
    table = np.zeros(len(lengths), [("prefix", "u4"), ("mask", "u4"), ("route", "i4")])
    table["mask"] = [2**32 - 2 ** (32 - length) for length in lengths]
    return table


def test_nine_multiplies_on_two_units_take_five_cycles_for_eight_records():
    short, long = (busy(powers, np.ones(count, "f4")) for count in (800, 1600))
    assert long - short == 100 * 5


def test_a_multiply_then_an_add_round_a_loop_take_their_latencies():
    short, long = (busy(hashes, ints(8), ints(count)) for count in (100, 200))
    assert long - short == 100 * (4 + 2)


def test_a_whole_small_kernel_takes_the_cycles_worked_out_on_paper():
    start, bounds, last_test = 14, 2 + 1 + 1 + 3, 3  # bounds: compare, select, and, loop
    one_pass, interval = 2 + 2 + 2, 3  # read, negate, write; the loop's branch
    assert busy(negatives, ints(80)) == start + bounds + one_pass + 9 * interval + last_test


def test_halving_the_bottleneck_shows_and_halving_another_unit_does_not():
    xs = np.ones(4000, "f4")
    usual = busy(powers, xs)
    assert busy(powers, xs, units__multiplier=1) == pytest.approx(usual * 9 / 5, rel=0.03)
    assert busy(powers, xs, units__adder=1) == pytest.approx(usual, rel=0.01)


def test_a_cheap_kernel_waits_for_memory_and_its_strips_overlap():
    usual, slow = (report(negatives, ints(200_000), memory_bytes_per_cycle=n) for n in (8, 4))
    (node,) = usual["per_node"]
    assert usual["cycles"] == pytest.approx(200_000 * 8 / 8, rel=0.03)  # all else is hidden
    assert slow["cycles"] == pytest.approx(2 * usual["cycles"], rel=0.03)
    assert "for memory" in usual["bottleneck"] and usual["kernels"]["negated"]["calls"] > 20
    assert 60_000 < node["memory_peaks"]["srf"] <= 128 << 10
    stalled = sum(node["stalled_cycles"].values())
    assert node["busy_cycles"] + stalled + node["idle_cycles"] == usual["cycles"]


def test_a_table_goes_to_the_nearest_memory_that_has_room_and_pays_if_that_is_far():
    near, far = (report(lookups, ints(8000) % 200, ints(count)) for count in (200, 300))
    places = [x["kernels"]["look_up"]["placement"]["fixed value 1"] for x in (near, far)]
    assert places == ["scratchpad", "dram"] and far["cycles"] > 1.2 * near["cycles"]


def test_what_fits_nowhere_is_refused_with_its_size():
    with pytest.raises(sl.InputError, match=r"fixed value 1 takes 40,000 bytes.* 20,000"):
        report(lookups, ints(8), ints(10_000), memories__dram__bytes=20_000)


def test_a_small_code_store_and_few_registers_cost_cycles():
    args = scan4, ints(64).view("u4"), routes([24] * 64)
    assert report(*args, code_store=20)["kernels"]["longer4"]["limits"]["loading code"] > 0
    assert report(*args, registers=4)["kernels"]["longer4"]["software_routines"]["spill"] > 0


def test_what_the_chip_lacks_is_listed_as_a_routine():
    @sl.kernel
    def third(x: sl.f64) -> sl.f64:
        return x / 3.0

    @sl.program
    def thirds(xs: sl.Stream[sl.f64]):
        return xs.map(third)

    kernel = report(thirds, np.ones(16))["kernels"]["third"]
    assert kernel["software_routines"]["double_divide"] == 2 and kernel["cycles"] > 500


def test_long_masks_in_one_half_of_a_table_unbalance_a_pipeline():
    table = routes([8] * 64 + [30] * 64)
    found = report(scan4, ints(512).view("u4"), table, nodes=2, strategy="pipelined")
    first, second = (node["busy_cycles"] for node in found["per_node"])
    assert second > 2 * first and found["per_node"][0]["bytes_moved"]["links"] == 512 * 8
    assert "node 0 is busy only" in found["bottleneck"]


def test_one_group_of_packets_gains_nothing_from_a_pipeline_but_by_mean_busy_time():
    args = ints(8).view("u4"), routes([24] * 1024)
    _, row = sl.compare(scan4, args, "imagine", 4, "pipelined").rows
    assert row["speedup"] < 1.05 and row["busy_speedup"] > 3.9


def test_many_chips_scale_unless_they_share_one_host():
    args = hashes, ints(64 * 64), ints(500)
    one, many = (report(*args, nodes=n)["cycles"] for n in (1, 64))
    crowded = report(*args, nodes=64, chips_per_host=64)
    assert one / many > 45 and crowded["cycles"] > 1.5 * many


@pytest.mark.parametrize("strategy", ["dynamic", "balanced", "hybrid", "auto"])
def test_runs_repeat_exactly(strategy):
    compiled = sl.compile(hashes, "imagine", 5, strategy)
    first, second = (compiled.run(ints(3000), ints(300)).report for _ in range(2))
    assert first == second and first["simulated"]


def test_the_schedule_shows_bundles_and_what_limits_each_loop():
    text = sl.compile(hashes, "imagine").emit("schedule")
    assert "initiation interval 6, limited by a recurrence" in text and "multiply" in text
    assert "limited by the multiplier unit" in sl.compile(powers, "imagine").emit("schedule")


def test_an_index_costs_the_same_by_a_shift_as_by_a_product():
    source = """
        def k(a: sl.Array[sl.i32]) -> sl.i32:
            return sum(a[{}] for i in range(len(a) >> 2))
    """
    rows = np.ones((50, 64), np.int32)
    shifted, scaled = (busy(program_of(source.format(x)), rows) for x in ("i << 2", "i * 4"))
    assert shifted == scaled
