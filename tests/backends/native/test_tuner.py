"""When trials are made, what is remembered of them, and that they change no answer."""

import numpy as np
import pytest
from mapping import kernel_of, program_of
from numpy.lib.stride_tricks import sliding_window_view
from pass_traces import passes_that_fire
from streamlang.backends.native import builds, proposals, search, trial, tuner
from streamlang.backends.native.trial import Trial

import streamlang as sl

LONGEST_COMMON = """
    def k(a: sl.Array[sl.u8], b: sl.Array[sl.u8], gain: sl.i32) -> sl.i32:
        t = sl.scratch(sl.i32, len(a) + 1, len(b) + 1)
        for i in range(len(a)):
            for j in range(len(b)):
                same = t[i, j] + gain if a[i] == b[j] else 0
                t[i + 1, j + 1] = max(same, t[i, j + 1], t[i + 1, j])
        return t[len(a), len(b)] + 0 // (len(a) - 33)
"""


@pytest.fixture
def trials(monkeypatch, tmp_path):
    """Any batch earns them, each is really run, and every change is taken to win."""
    made, speedup = [], Trial.speedup
    monkeypatch.setenv("STREAMLANG_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("STREAMLANG_TUNING")
    monkeypatch.setattr(tuner, "REPEATED_SECONDS", 0)
    monkeypatch.setattr(tuner, "_LONG_SECONDS", 1e9)
    monkeypatch.setattr(search, "_LEAST_BUDGET", 1e9)
    monkeypatch.setattr(tuner, "_LONGEST_SLICE", 1e9)
    monkeypatch.setattr(trial, "_HOPELESS", 0)
    monkeypatch.setattr(Trial, "speedup", lambda *x: made.append(speedup(*x)) or 2.0)
    return made


def texts(count=300, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.integers(0, 3, n, np.uint8) for n in rng.integers(16, 25, count)]


def untuned(*arguments):
    return sl.compile(program_of(LONGEST_COMMON, lanes=4), nodes=1)(*arguments).tolist()


def test_a_second_batch_earns_trials_which_are_made_once_and_remembered(trials, monkeypatch):
    arguments = texts(), texts()[0], 1
    exe, expected = sl.compile(program_of(LONGEST_COMMON), nodes=1), untuned(*arguments)
    assert exe(*arguments).tolist() == expected and not trials
    assert "may be tried" in exe.emit("notes")
    assert exe(*arguments).tolist() == expected and trials
    assert "kept: tables in 16 bits (2.00x), tried as an overflow" in exe.emit("notes")
    trials.clear()
    monkeypatch.delattr(builds.Build, "_compile")
    for again in exe, sl.compile(program_of(LONGEST_COMMON), nodes=1):
        assert [again(*arguments).tolist() for _ in range(3)] == [expected] * 3
    assert not trials


def test_a_long_batch_earns_them_at_once(trials, monkeypatch):
    monkeypatch.setattr(tuner, "_LONG_SECONDS", -1e9)
    arguments = texts(5000), texts()[0], 1
    found = sl.compile(program_of(LONGEST_COMMON), nodes=1)(*arguments)
    assert trials and found.tolist() == untuned(*arguments)


def test_a_tuned_task_is_right_on_input_unlike_the_trials(trials):
    exe, rows = sl.compile(program_of(LONGEST_COMMON), nodes=1), texts()
    for gain in 1, 1, 9, 2500, 10**6, -5, 1:
        assert exe(rows, rows[0], gain).tolist() == untuned(rows, rows[0], gain)
    rows[77] = rows[200] = np.zeros(33, np.uint8)
    with pytest.raises(sl.KernelError, match="record 77"):
        exe(rows, rows[0], 1)


@pytest.mark.parametrize(("count", "length"), [(300, 12), (1, 60)])
def test_a_kernel_with_parallel_loops_is_tuned_to_the_same_bits(trials, monkeypatch, count, length):
    source = """
        def k(s: sl.Array[sl.u8], gain: sl.i32) -> tuple[sl.i32, sl.f32]:
            t, total = sl.scratch(sl.i32, len(s), len(s)), sl.f32(0)
            for d in range(1, len(s)):
                for i in sl.parallel(len(s) - d):
                    best = gain if s[i] == s[i + d] else 0
                    t[d, i] = best + max(t[d - 1, i], t[d - 1, i + 1])
                    total += sl.f32(t[d, i]) / 7
            return t[len(s) - 1, 0], total
    """
    monkeypatch.setattr(proposals, "_LIGHT", 0)
    monkeypatch.setattr(proposals, "_SURE_SPEEDUP", 0)
    rows = np.random.default_rng(1).integers(0, 3, (count, length), np.uint8)
    exe, plain = (sl.compile(program_of(source), x, nodes=1) for x in ("native", "interp"))
    for gain in 1, 1, 20, 9000:
        assert exe(rows, gain).tolist() == plain(rows, gain).tolist()
    assert ("kept: tables in 16 bits" in exe.emit("notes")) == (count > 1) and trials


def crossed(**hints):
    kernel = kernel_of(LONGEST_COMMON, **hints)

    @sl.program
    def program(xs: sl.Stream[sl.Array[sl.u8]], ys: sl.Stream[sl.Array[sl.u8]], gain: sl.i32):
        return sl.cross(xs, ys).map(kernel, gain=gain)

    return sl.compile(program, nodes=1)


@pytest.mark.parametrize("counts", [(9, 600), (600, 9)])
def test_a_cross_is_tuned_and_its_overflows_run_again(trials, monkeypatch, counts):
    monkeypatch.setattr(tuner, "_LONG_SECONDS", -1e9)
    monkeypatch.setattr(proposals, "_LIGHT", 0)
    (xs, ys), exe, plain = map(texts, counts), crossed(), crossed(lanes=4)
    for gain in 1, 7, 8, 2200, 1:
        assert exe(xs, ys, gain).tolist() == plain(xs, ys, gain).tolist()
    assert "kept: tables in 16 bits" in exe.emit("notes")
    xs[2] = np.zeros(33, np.uint8)
    for each in exe, crossed():
        with pytest.raises(sl.KernelError, match=f"record {2 * len(ys)}:"):
            each(xs, ys, 1)


def test_a_cross_of_windows_is_tuned(trials):
    kernel = kernel_of("""
        def k(a: sl.Array[sl.i32], b: sl.Array[sl.i32]) -> sl.i32:
            return sum(abs(a[i] - b[i]) for i in range(len(a)))
    """)

    @sl.program
    def program(signal: sl.Stream[sl.i32], shapes: sl.Stream[sl.Array[sl.i32]]):
        return sl.cross(signal.window(8), shapes).map(kernel)

    exe, signal = sl.compile(program, nodes=1), np.arange(300) % 13
    shapes, windows = np.arange(2048).reshape(-1, 8), sliding_window_view(signal, 8)
    expected = abs(windows[:, None] - shapes).sum(axis=2).ravel().tolist()
    assert [exe(signal, shapes).tolist() for _ in range(3)] == [expected] * 3
    assert "kept: a build for these shapes" in exe.emit("notes")


@pytest.mark.parametrize(
    ("first", "each", "speedup"), [(0.02, 0.02, 0.01), (4e-4, 4e-4, None), (0.1, 1e-5, None)]
)
def test_a_few_records_show_if_scalar_code_is_far_slower(monkeypatch, first, each, speedup):
    ran = []
    monkeypatch.setattr(trial, "_timed", lambda _, x: ran.extend(*x) or sum(*x))
    found = Trial([np.array([first] + [each] * 511)], 512 * 2e-4).hopeless_speedup(None)
    assert found == pytest.approx(speedup) and len(ran) <= 8


def test_no_record_after_a_fault_is_tried(trials):
    program = program_of("""
        def k(i: sl.i32, links: sl.Array[sl.i32], more: sl.Array[sl.i32]) -> sl.i32:
            seen = sl.scratch(sl.i32, len(more))
            while links[i] != 0:
                i = links[i]
            return i + seen[0]
    """)
    exe, starts = sl.compile(program, nodes=1), np.zeros(50_000, np.int32)
    exe(starts, [0, 1], [0])
    starts[5], starts[-10] = 99, 1  # which would never end
    with pytest.raises(sl.KernelError, match="record 5"):
        exe(starts, [0, 1], [0])


def test_few_sets_of_sizes_get_builds_of_their_own(trials, monkeypatch):
    program = program_of("""
        def k(a: sl.Array[sl.i32], w: sl.Array[sl.i32]) -> sl.i32:
            return sum(a[i] * w[i] for i in range(len(w)))
    """)
    exe, rows = sl.compile(program, nodes=1), np.arange(300 * 15).reshape(300, 15)
    for n in 7, 7, 8, 9, 10, 11:
        assert exe(rows, np.arange(n)).tolist() == (rows[:, :n] @ np.arange(n)).tolist()
    assert "kept: a build for these shapes" in exe.emit("notes")
    monkeypatch.delattr(builds.Build, "_compile")
    for n in 12, 13, 7:
        assert exe(rows, np.arange(n)).tolist() == (rows[:, :n] @ np.arange(n)).tolist()


@pytest.mark.parametrize("how", ["hint", "environment"])
def test_what_an_author_has_chosen_stands(trials, monkeypatch, how):
    monkeypatch.setenv("STREAMLANG_TUNING", "off" * (how == "environment"))
    exe = sl.compile(program_of(LONGEST_COMMON, lanes=8 if how == "hint" else None), nodes=1)
    assert all(len(exe(texts(), texts()[0], 1)) == 300 for _ in range(3)) and not trials


def test_a_table_of_unknown_length_is_not_called_a_shuffle():
    program = program_of("def k(i: sl.i32, t: sl.Array[sl.i32]) -> sl.i32: return t[i]")
    notes = sl.compile(program).emit("notes")
    assert "gather: each lane loads t[i]" in notes and "shuffle" not in notes


def test_a_large_table_is_prefetched_from_and_plain_scalar_code_is_still_tried(trials, monkeypatch):
    monkeypatch.setattr(Trial, "speedup", lambda *_: 0.5)
    monkeypatch.setattr(proposals, "_LARGE_TABLE", 0)
    program = program_of("""
        def k(a: sl.Array[sl.i32], t: sl.Array[sl.f64]) -> sl.f64:
            s = 0.0
            for i in a:
                s = s * 0.5 + t[i]
            return s
    """)
    for records, changes in (900, ["prefetching from", "one record after another ("]), (1, []):
        exe = sl.compile(program, nodes=1)
        for _ in range(2):
            exe(np.zeros((records, 90), np.int32), np.ones(999))
        assert all(f"dropped: {x}" in exe.emit("notes") for x in [*changes, "prefetching"])


@pytest.mark.parametrize(
    "nest", ["for i in rows:\n    for j in columns:", "for j in columns:\n    for i in rows:"]
)
@pytest.mark.parametrize("unroll", [None, 1])
def test_a_product_in_either_order_is_tried_in_tiles(trials, monkeypatch, nest, unroll):
    monkeypatch.setattr(Trial, "speedup", lambda *_: 0.5)
    nest = nest.replace("rows", "range(len(m))").replace("columns", "range(len(out))")
    lines = [
        "out = sl.scratch(sl.f64, m.shape[1])",
        *f"{nest} out[j] += a[i] * m[i, j]".split("\n"),
    ]
    head = "def k(a: sl.Array[sl.f64], m: sl.Matrix[sl.f64], short: sl.Array[sl.f64])"
    source = "\n    ".join([f"{head} -> sl.Array[sl.f64]:", *lines, "return out"])
    exe, m = sl.compile(program := program_of(source, unroll=unroll), nodes=1), np.ones((40, 40))
    assert "a tile of totals" in exe.emit("notes")
    for _ in range(2):
        assert np.array_equal(exe(m, m, np.ones(2)), m @ m)
    assert "dropped: a tile of totals" in exe.emit("notes")
    fired = passes_that_fire(program, (m[:2, :5], m[:5, :5], np.ones(2)), False, tiles=True)
    assert ("unroll_and_jam" in fired) == (unroll is None)
