"""What is compiled together, and that like parts share their code."""

import numpy as np
import pytest
from harness import plain
from small_kernels import Ints, add, churn, double, increment, is_multiple, total, twice

import streamlang as sl
from streamlang.regions.steps import Jam, schedule

XS = np.arange(5000)


def compiled(build, **options):
    """An executable that gives what the interpreter does."""

    @sl.program
    def program(xs: Ints):
        return build(xs)

    exe = sl.compile(program, **{"nodes": 1, **options})
    assert plain(exe(XS)) == plain(sl.compile(program, "interp")(XS))
    return exe


def steps(exe):
    (region,) = exe.plan._regions

    def named(step):
        return " ".join(repr(member.op) for member in step.members)

    visits = schedule(region.members, shuffles=True)
    return [[*map(named, x.steps)] if isinstance(x, Jam) else named(x) for x in visits]


def test_light_maps_join_a_scan_and_heavy_ones_keep_their_lanes():
    assert steps(compiled(lambda xs: xs.map(double).scan(add, 0).map(increment))) == [
        "double add increment"
    ]
    assert steps(compiled(lambda xs: xs.map(churn, rounds=3).scan(add, 0))) == ["churn", "add"]


def test_what_follows_a_filter_is_a_step_of_its_own():
    exe = compiled(lambda xs: xs.filter(is_multiple, of=3).reduce(add, 0))
    assert steps(exe) == ["is_multiple", "add"]


def test_independent_scans_share_a_loop():
    exe = compiled(lambda xs: (xs.reduce(add, 0), xs.map(double).scan(add, 1)))
    assert steps(exe) == [["add", "double add"], "add", "double add"]


def test_branches_in_order_write_their_join_themselves():
    exe = compiled(lambda xs: sl.join(*(x.scan(add, 0) for x in xs.split(1, 1, 1))))
    (code,) = exe._latest.regions.values()
    assert [len(site.steps) for site in code.layout.sites].count(4) == 1


@pytest.mark.parametrize(
    "build",
    [
        lambda xs, n: sl.join(*(x.map(add, b=k) for k, x in enumerate(xs.split(*[1] * n)))),
        lambda xs, n: [xs := xs.window(2).map(total).map(add, b=k) for k in range(n)][-1],
        lambda xs, n: tuple(xs.window(k + 1).map(total).reduce(add, 0) for k in range(n)),
        lambda xs, n: [xs := xs.filter(is_multiple, of=1) for _ in range(n)][-1],
    ],
)
def test_the_code_does_not_grow_with_the_number_of_like_operators(build):
    def sites(count):
        @sl.program
        def program(xs: Ints):
            return build(xs, count)

        (code,) = sl.compile(program, nodes=1)._latest.regions.values()
        return len(code.layout.sites)

    assert sites(12) == sites(200) <= 3


def test_streams_that_meet_at_different_rates_end_a_region():
    exe = compiled(lambda xs: sl.join(xs.map(double), xs.filter(is_multiple, of=7)).map(increment))
    assert [repr(region) for region in exe.plan._regions] == ["double, is_multiple", "increment"]


def test_a_pinned_kernel_has_a_region_on_its_own_node():
    def chain(xs):
        return xs.window(2).map(total).map(twice).scan(add, 0).map(double)

    exe = compiled(
        chain, nodes=2, strategy="pipelined", pin={total: 0, twice: 0, add: 1, double: 1}
    )
    places = {repr(region): x.stage.place.nodes for region, x in exe.plan._regions.items()}
    assert places == {"total+twice": (0,), "add, double": (1,)}


@pytest.mark.parametrize("name", ["double", "double+add"])
def test_a_feedback_loop_follows_a_pin(name):
    def echo(xs):
        back = sl.feedback(sl.i64, [1])
        out = sl.zip(xs, back.map(double)).map(add)
        back.close(out)
        return out

    exe = compiled(echo, nodes=2, strategy="parallel", pin={name: 1})
    assert [x.stage.place.nodes for x in exe.plan._regions.values()] == [(1,)]


@pytest.mark.parametrize(("size", "step"), [(9, 2), (3, 8), (40, 12), (30, 30), (700, 600)])
def test_windows_far_apart_give_the_same_sums_over_the_lanes(size, step):
    @sl.kernel
    def tail_sum(window: sl.Array[sl.f32]) -> sl.f32:
        return sum(window[1:]) - window[sl.i32(window[0]) % len(window)]

    @sl.program
    def program(xs: sl.Stream[sl.f32]):
        return xs.window(size, step).map(tail_sum)

    xs = np.random.default_rng(0).uniform(0, 99, 6000).astype(np.float32)
    assert plain(sl.compile(program)(xs)) == plain(sl.compile(program, "interp")(xs))


@pytest.mark.parametrize("type", [sl.f32, sl.f64, sl.i8, sl.u64, bool])
@pytest.mark.parametrize("count", [1, 7, 5000])
def test_top_keeps_ties_in_order_and_nans_last(type, count):
    @sl.kernel
    def key(x: type, _: sl.i32) -> type:
        return x

    @sl.program
    def program(xs: sl.Stream[type], numbers: sl.Stream[sl.i32]):
        return sl.zip(xs, numbers).top(count, key=key)

    dtype, rng = np.dtype(getattr(type, "dtype", bool)), np.random.default_rng(count)
    xs = rng.integers(-3, 4, 900).astype(dtype)
    if dtype.kind == "f":
        xs = rng.choice(np.array([np.nan, -np.inf, -1, -0.0, 0.0, 2, np.inf], dtype), 900)
    found = (sl.compile(program, x)(xs, range(900))["f1"].tolist() for x in ("native", "interp"))
    assert next(found) == next(found)
