"""The stream operators, on records of every kind, and the mistakes that they refuse."""

import networkx
import numpy as np
import pytest
from harness import everywhere, outcome, plain
from small_kernels import EVERY_PLAN, Ints, add, double, increment, is_multiple, total
from sources import define

import streamlang as sl

Bytes = sl.Array[sl.u8]


def on_every_plan(program, *args):
    first, *others = (plain(sl.compile(program, **options)(*args)) for options in EVERY_PLAN)
    assert others == [first] * len(others)
    return first


@sl.record
class Point:
    x: sl.i32
    weight: sl.i32


@sl.kernel
def length(text: Bytes) -> sl.i32:
    return len(text)


def test_windows_overlap_skip_and_hold_records_of_any_type():
    @sl.program
    def windows(xs: Ints, words: sl.Stream[Bytes]):
        return xs.window(3), xs.window(2, step=4), xs.window(9), words.window(2)

    assert on_every_plan(windows, range(6), [b"a", b"", b"bc"]) == [
        [[0, 1, 2], [1, 2, 3], [2, 3, 4], [3, 4, 5]],
        [[0, 1], [4, 5]],
        [],
        [[[97], []], [[], [98, 99]]],
    ]


def test_a_scan_can_keep_an_array_as_its_state():
    @sl.kernel
    def count(counts: sl.Array[sl.i32], letter: sl.u8) -> sl.Array[sl.i32]:
        new = sl.scratch(sl.i32, len(counts))
        for k in range(len(counts)):
            new[k] = counts[k] + sl.i32(k == letter)
        return new

    @sl.program
    def histogram(letters: sl.Stream[sl.u8]):
        return letters.scan(count, [0, 0]), letters.reduce(count, [0, 0])

    each, last = on_every_plan(histogram, [1, 0, 1] * 500)
    assert each[:3] == [[0, 1], [1, 1], [1, 2]] and last == each[-1] == [500, 1000]


def test_a_parallel_prefix_keeps_the_order_of_a_kernel_that_does_not_commute():
    @sl.kernel
    def then(f: tuple[sl.i64, sl.i64], g: tuple[sl.i64, sl.i64]) -> tuple[sl.i64, sl.i64]:
        return f[0] * g[0] % 1009, (f[1] * g[0] + g[1]) % 1009

    @sl.program
    def compose(a: Ints, b: Ints):
        pairs = sl.zip(a, b)
        return pairs.scan(then, (3, 4), associative=True), pairs.scan(then, (3, 4))

    regrouped, in_order = on_every_plan(compose, range(1, 300), range(299))
    assert regrouped == in_order
    assert "parallel prefix" in str(sl.compile(compose, nodes=2, strategy="parallel").plan)


@pytest.mark.parametrize("fastmath", [False, True])
def test_floats_are_regrouped_only_with_fastmath(fastmath):
    @sl.kernel(fastmath=fastmath)
    def plus(a: sl.f32, b: sl.f32) -> sl.f32:
        return a + b

    @sl.program
    def summed(xs: sl.Stream[sl.f32]) -> sl.f32:
        return xs.reduce(plus, 1.0, associative=True)

    exe, xs = sl.compile(summed, nodes=3, strategy="parallel"), np.linspace(0, 1, 5000, dtype="f4")
    expected = np.cumsum(np.append(np.float32(1), xs), dtype="f4")[-1]
    assert exe(xs) == (pytest.approx(expected, rel=1e-4) if fastmath else expected)
    assert ("parallel prefix" in str(exe.plan)) == fastmath
    assert exe([]) == 1.0


def test_a_fold_takes_rows_of_a_matrix_a_constant_or_a_stream():
    @sl.kernel
    def nearest(best: sl.i64, x: sl.i64, row: sl.Array[sl.i64]) -> sl.i64:
        return min(best, abs(x - total(row)))

    @sl.program
    def distances(xs: Ints, grid: sl.Matrix[sl.i64], rows: sl.Stream[sl.Array[sl.i64]]):
        return tuple(xs.fold(nearest, table, 99) for table in (grid, [[1, 2], [10]], rows))

    grid = np.arange(12).reshape(4, 3)
    assert on_every_plan(distances, [0, 29], grid, [[5], []]) == [[3, 1], [3, 19], [0, 24]]


def test_a_join_undoes_a_split_of_any_length():
    @sl.program
    def round_trip(words: sl.Stream[Bytes]):
        return sl.join(*words.split(2, 1, 3), weights=[2, 1, 3])

    words = [b"x" * k for k in range(11)]
    assert on_every_plan(round_trip, words) == [list(word) for word in words]


def test_gather_scatter_and_top():
    @sl.program
    def shuffle(order: sl.Stream[sl.i32], points: sl.Stream[Point], words: sl.Stream[Bytes]):
        picked = order.gather(points)
        return picked, picked.scatter(order, into=[Point(9, 9)] * 4), words.top(2, key=length)

    assert on_every_plan(shuffle, [2, 0, 2], [(1, 2), (3, 4), (5, 6)], [b"a", b"bc", b"de"]) == [
        [[5, 6], [1, 2], [5, 6]],
        [[1, 2], [9, 9], [5, 6], [9, 9]],
        [[98, 99], [100, 101]],
    ]


def test_top_puts_nans_last_and_scatter_leaves_its_table_alone():
    @sl.program
    def best(xs: sl.Stream[sl.f64], at: Ints, table: sl.Array[sl.f64]):
        return xs.top(3), xs.scatter(at, table)

    table = np.zeros(2)
    top, scattered = sl.compile(best)([np.nan, 1, np.nan, 2], [0, 0, 1, 1], table)
    assert plain(top) == plain([2.0, 1.0, np.nan])
    assert scattered.tolist() == [1, 2] and not table.any()


@pytest.mark.parametrize("operator", ["gather", "scatter"])
def test_a_bad_index_names_its_record(operator):
    @sl.program
    def indexed(at: Ints):
        return at.gather([1, 2]) if operator == "gather" else at.scatter(at, [1, 2])

    with pytest.raises(sl.KernelError, match=f"'{operator}', record 2: index -1 is out of bounds"):
        sl.compile(indexed)([0, 1, -1, 5])


def test_feedback_through_a_zip_is_one_region():
    @sl.program
    def echo(xs: Ints):
        back = sl.feedback(sl.i64, [10, 20])
        out = sl.zip(xs, back.map(double)).map(add)
        back.close(out.map(increment))
        return out, back

    assert on_every_plan(echo, [1, 2, 3, 4]) == [[21, 42, 47, 90], [10, 20, 22, 43]]
    assert "one region: double, zip, add, increment, feedback" in str(sl.compile(echo).plan)


@pytest.mark.parametrize("chained", [False, True])
def test_a_loop_with_several_feedback_streams_is_one_call(chained):
    @sl.program
    def second_order(xs: Ints):
        last, older = sl.feedback(sl.i64, [1]), sl.feedback(sl.i64, [5] if chained else [5, 1])
        out = sl.zip(sl.zip(xs, last).map(add), older.map(double)).map(add)
        last.close(out)
        older.close(last if chained else out)
        return out, older

    ys = [5, 1]
    for x in range(40):
        ys.append(x + ys[-1] + 2 * ys[-2])
    for backend in ("interp", "native"):
        exe = sl.compile(second_order, backend)
        assert [x.tolist() for x in exe(range(40))] == [ys[2:], ys[:-2]]
        chunks = exe.stream([range(1), range(1, 4), range(4, 40)])
        assert [y for out, _ in chunks for y in out] == ys[2:]
    assert len(exe.run(range(40)).report["timeline"]) == 1


def test_feedback_through_a_join_and_a_split():
    @sl.program
    def running_sum(xs: Ints):
        back = sl.feedback(sl.i64, [0])
        sums = sl.join(xs, back).window(2, step=2).map(total)
        back.close(sums)
        return sums

    assert on_every_plan(running_sum, [1, 2, 3, 4]) == [1, 3, 6, 10]


def test_a_loop_that_a_filter_starves_is_reported():
    @sl.program
    def starved(xs: Ints):
        back = sl.feedback(sl.i64, [0])
        out = sl.zip(xs, back).map(add)
        back.close(out.filter(is_multiple, of=2))
        return out

    assert sl.compile(starved)([2, 4, 1]).tolist() == [2, 6, 7]
    with pytest.raises(sl.Error, match="waiting for ever on edge 'feedback' -> 'zip'"):
        sl.compile(starved)([2, 1, 1])


@pytest.mark.parametrize("options", EVERY_PLAN)
def test_zip_refuses_unequal_lengths(options):
    @sl.program
    def sums(xs: Ints, ys: Ints):
        return sl.zip(xs.map(double), ys).map(add)

    with pytest.raises(sl.InputError, match=r"differ in length: 'ys' .* ends after 2 records"):
        sl.compile(sums, **options)([1, 2, 3], [1, 2])


def test_programs_compose_and_the_graph_is_a_networkx_graph():
    @sl.program
    def inner(xs: Ints) -> Ints:
        return xs.map(double)

    @sl.program
    def outer(xs: Ints) -> Ints:
        return sl.zip(inner(xs), xs).map(add)

    graph = sl.compile(outer).graph
    labels = [graph.nodes[node]["label"] for node in networkx.topological_sort(graph)]
    assert labels == ["xs", "double", "zip", "add"] and graph.number_of_edges() == 4


LOOP = "back = sl.feedback(sl.i64, {}); out = {}; back.close({}); return out"
MISTAKES = {
    "return sl.zip(xs, xs.window(2, 2).map(total))": (
        r"inconsistent rates: edge 'total' -> 'zip' \(line 4\) carries 1/2 per record of 'xs'"
    ),
    "return sl.join(*xs.split(1, 2))": "inconsistent rates: edge 'split 2 of 2' -> 'join'",
    LOOP.format([0], "sl.zip(xs, back).map(add)", "out.split(1, 1)[0]"): "inconsistent rates",
    LOOP.format([], "sl.zip(xs, back).map(add)", "out"): (
        "edge 'add' -> 'feedback' .* would deadlock with a delay of 0"
    ),
    LOOP.format([0, 0], "sl.zip(xs, back).map(add)", "out.window(3).map(total)"): "would deadlock",
    LOOP.format([0], "sl.zip(xs, back).map(add)", "out.top(5)"): "would deadlock",
    LOOP.format([0], "back.map(double)", "out"): "has no input, so it would never end",
    "return sl.zip(xs, sl.feedback(sl.i64, [0]))": "never closed",
    "return xs.window(n=0)": "a window's size cannot be 0",
    "return xs.split(k, 1)": "must be known when the graph is built",
    "return xs.map(add)": "'add' gets 1 by position, but has 2 to fill: a, b",
    "return xs.map(add, k)": "only records reach 'add' by position",
    "return xs.map(add, c=k)": "'add' has no parameter 'c'",
    "return xs.map(add, b=xs)": "'b' is a stream",
    "return xs.map(add, b=0.5)": "argument 'b'",
    "return xs.map(abs)": "'abs' is not a kernel",
    "return xs.filter(double)": "must return bool",
    "return xs.map(add, b=k + 1)": "'k' has no value while the graph is built",
    "return xs if k == 1 else xs.map(double)": "'k' has no value while the graph is built",
    "return xs if k != 1 else xs.map(double)": "'k' has no value while the graph is built",
    "return xs.map(add, b=1 << k)": "'k' has no value while the graph is built",
    "return xs.scan(twice, 0)": "must return the new state",
    "return xs.fold(add_entry, k, 0)": "a table is needed here, not i64",
    "return xs.window(2).top(1)": "needs one number for each record",
    "return sl.join(xs, xs.window(1))": r"i64 and Array\[i64\] cannot be joined",
    "return sl.zip(xs, k)": "a stream is needed here, not a fixed value",
}


@pytest.mark.parametrize("body", MISTAKES)
def test_mistakes_are_compile_errors_at_their_line(body):
    source = (
        f"from small_kernels import *\n@sl.program\ndef wrong(xs: Ints, k: sl.i64):\n    {body}"
    )
    with pytest.raises(sl.CompileError, match=MISTAKES[body]) as caught:
        sl.compile(define(source).wrong)
    assert caught.value.line == 4


EXCHANGED = """
@sl.kernel
def step(best: sl.i64, x: sl.i32, entry: sl.Array[sl.i32], weights: sl.Array[sl.i32]) -> sl.i64:
    bits, rest = 0, sl.u32(entry[0])
    while rest != 0:
        bits, rest = bits + 1, rest >> 1
    for k in range(entry[1] & 3):
        bits += weights[entry[2] + k]
    return best * 3 + (bits + entry[x & 1] if x > entry[1] or bits > 9 else 1)

@sl.program
def program(xs: sl.Stream[sl.i32], table: sl.Matrix[sl.i32], weights: sl.Array[sl.i32]):
    return xs.fold(step, table, 1, exchange=True, weights=weights)
"""


@pytest.mark.parametrize(("entries", "weights"), [(0, 9), (5, 9), (32, 9), (75, 9), (75, 6)])
def test_exchanging_entries_changes_neither_answers_nor_faults(entries, weights):
    program, rng = define(EXCHANGED).program, np.random.default_rng(entries)
    table = rng.integers(0, [1000, 50, 6], (entries, 3), dtype="i4")
    args = rng.integers(0, 50, 41, dtype="i4"), table, np.arange(weights, dtype="i4")
    compiled = sl.compile(program, nodes=1)
    assert "exchanged=True" in compiled.emit("ir")
    assert outcome(compiled, *args) == outcome(sl.compile(program, "interp"), *args)


def test_a_kernels_own_parameter_named_exchange_still_gets_its_value():
    made = define("""
        @sl.kernel
        def step(total: sl.i32, x: sl.i32, entry: sl.i32, exchange: sl.i32) -> sl.i32:
            return total + x * entry * exchange

        @sl.program
        def program(xs: sl.Stream[sl.i32], table: sl.Array[sl.i32]):
            return xs.fold(step, table, 0, exchange=10)
    """)
    assert everywhere(made.program, [1, 2], [3, 4]).tolist() == [70, 140]
