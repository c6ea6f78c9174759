"""`take`, `skip`, `enumerate`, `prepend`, `blocks` and `flatten`; and sizes that are parameters."""

import itertools
from collections.abc import Iterator

import numpy as np
import pytest
from harness import everywhere, plain
from streamlang.backends.llvm import jit

import streamlang as sl

Numbers, Rows = sl.Stream[sl.i64], sl.Stream[sl.Array[sl.i64]]
PLANS = [{"backend": "interp"}, {"nodes": 1}, {"nodes": 2, "strategy": "parallel"}]


@sl.kernel
def same(x: sl.i64) -> sl.i64:
    return x


@sl.kernel
def total(xs: sl.Array[sl.i64]) -> sl.i64:
    return sum(xs)


@sl.kernel
def dot(xs: sl.Array[sl.i64], taps: sl.Array[sl.i64]) -> sl.i64:
    return sum(x * tap for x, tap in zip(xs, taps, strict=True))


@sl.kernel
def until_negative(xs: Numbers) -> Iterator[sl.i64]:
    for x in xs:
        if x < 0:
            break
        yield x
    yield 99


def test_on_arrays():
    @sl.program
    def program(rows: Rows):
        return rows.prepend([[9]]).skip(0).take(3).enumerate(), rows.blocks(2).flatten().flatten()

    numbered, flat = everywhere(program, [[1, 2], [], [3]])
    assert plain(numbered) == [[0, [9]], [1, [1, 2]], [2, []]] and flat.tolist() == [1, 2, 3]


def test_a_matrix_is_flattened_by_rows():
    @sl.program
    def program(frames: sl.Stream[sl.Matrix[sl.i64]]):
        return frames.flatten()

    assert everywhere(program, np.arange(12).reshape(2, 2, 3)).tolist() == list(range(12))


def test_what_is_prepended_may_be_a_parameter_a_result_or_a_stream():
    @sl.program
    def program(xs: Numbers, first: sl.Array[sl.i64]):
        made = xs.scatter(xs, np.zeros(3, np.int64))
        return tuple(xs.prepend(values).map(same) for values in (first, made, xs))

    for first in [], [7, 8]:
        assert plain(everywhere(program, [2, 1], first)) == [
            [*first, 2, 1],
            [0, 1, 2, 2, 1],
            [2, 1, 2, 1],
        ]


def test_results_share_no_memory_with_arguments():
    @sl.program
    def program(xs: Numbers):
        return xs.take(3), xs.skip(1), xs.blocks(2).flatten(), xs.prepend([])

    xs = np.arange(6)
    assert not any(np.shares_memory(xs, output) for output in sl.compile(program)(xs))


def test_they_fuse_into_one_region():
    @sl.program
    def program(xs: Numbers):
        return xs.skip(2).prepend([1]).blocks(4).flatten().take(9).map(same).blocks(2).map(total)

    exe = sl.compile(program, nodes=1)
    assert exe(range(20)).tolist() == [3, 7, 11, 15, 9] and exe._latest.is_all_regions
    assert len(exe.plan._regions) == 1


@pytest.mark.parametrize("options", PLANS)
@pytest.mark.parametrize("count", [0, 5, None])
def test_an_endless_stream_is_read_no_further_than_is_needed(options, count):
    @sl.program
    def program(xs: Numbers):
        return xs.map(same).apply(until_negative) if count is None else xs.map(same).take(count)

    numbers = itertools.count(6, -1)
    chunks = sl.compile(program, **options).stream([x] for x in numbers)
    expected = [6, 5, 4, 3, 2, 1, 0, 99][:count]
    assert [x for chunk in chunks for x in chunk] == expected
    assert 6 - next(numbers) == max(len(expected), 1)


@sl.program
def framed(xs: Numbers, n: sl.i32, step: sl.u8, taps: sl.Array[sl.i64]):
    padded = xs.prepend([0] * (len(taps) - 1)).window(len(taps)).map(dot, taps=taps)
    return padded, xs.window(n, step).map(total), xs.blocks(n).map(total)


def test_sizes_follow_the_arguments():
    exe, xs = sl.compile(framed, nodes=1), np.arange(50) ** 2
    for n, step, length in [(3, 1, 2), (8, 8, 8), (3, 2, 2), (60, 1, 1), (4, 3, 5), (5, 1, 9)] * 2:
        taps = np.arange(length) + 1
        filtered, windows, blocks = exe(xs, n, step, taps)
        assert filtered.tolist() == np.convolve(xs, taps[::-1])[:50].tolist()
        assert windows.tolist() == [xs[k : k + n].sum() for k in range(0, 51 - n, step)]
        assert blocks.tolist() == [xs[k : k + n].sum() for k in range(0, 50, n)]


@pytest.mark.slow
def test_many_sizes_share_their_code(monkeypatch):
    @sl.program
    def program(xs: Numbers, n: sl.i32):
        return xs.window(n).map(total).skip(n).take(n), xs.blocks(n).map(total)

    exe, xs = sl.compile(program, nodes=1), np.ones(500, np.int64)
    for n in range(2, 12):
        exe(xs, n)
    monkeypatch.setattr(jit, "object_code", None)
    for n in range(12, 20):
        assert exe(xs, n)[0].tolist() == [n] * n


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ((0, 1, [1]), "where len.taps. is 1 and n is 0: .*a window's size cannot be 0"),
        ((2, 1, []), "len.taps. is 0"),
        ((2.5, 1, [1]), "argument 'n'"),
    ],
)
def test_a_size_that_cannot_be_is_an_input_error(arguments, problem):
    with pytest.raises(sl.InputError, match=problem):
        sl.compile(framed, "interp")([1, 2, 3], *arguments)


def test_a_count_cannot_be_negative():
    @sl.program
    def program(xs: Numbers, n: sl.i64):
        return xs.take(n)

    with pytest.raises(sl.InputError, match="argument 'n' counts records, so it cannot be -1"):
        sl.compile(program)([1], -1)


@pytest.mark.parametrize(
    ("misuse", "problem"),
    [
        (lambda xs, gain: xs.take(-1), "from 0 to"),
        (lambda xs, gain: xs.blocks(0), "from 1 to"),
        (lambda xs, gain: xs.window(gain), "an integer parameter"),
        (lambda xs, gain: xs.skip(xs), "an integer parameter"),
        (lambda xs, gain: xs.take(len(xs)), "a stream has no value"),
        (lambda xs, gain: xs.flatten(), "only arrays"),
        (lambda xs, gain: xs.prepend(0), r"write \[x\]"),
        (lambda xs, gain: xs.prepend(gain), "a table is needed"),
        (lambda xs, gain: xs.prepend([0.5]), "pass a value of that type"),
    ],
)
def test_misuse(misuse, problem):
    @sl.program
    def program(xs: Numbers, gain: sl.f64):
        return misuse(xs, gain)

    with pytest.raises(sl.CompileError, match=problem):
        sl.compile(program, "interp")


def test_a_program_may_refuse_a_size_itself():
    @sl.program
    def odd_windows(xs: sl.Stream[sl.i32], taps: sl.Array[sl.i32]):
        if len(taps) % 2 == 0:
            raise ValueError("an odd number of taps is needed")
        return xs.window(len(taps)).flatten()

    exe = sl.compile(odd_windows)
    assert exe([1, 2, 3, 4], [0, 0, 0]).tolist() == [1, 2, 3, 2, 3, 4]
    with pytest.raises(ValueError, match="odd number"):
        exe([1, 2, 3, 4], [0, 0])


def test_sizes_are_guessed_from_defaults_and_from_the_programs_own_numbers():
    long = 77

    @sl.program
    def written(xs: sl.Stream[sl.i32], n: sl.i64):
        return sl.zip(xs.blocks(100), xs.blocks(n))

    @sl.program
    def by_default(xs: sl.Stream[sl.i32], n: sl.i64 = long):
        return sl.zip(xs.blocks(long), xs.blocks(n))

    assert len(sl.compile(written)(np.arange(200), 100)) == 2
    assert len(sl.compile(by_default)(np.arange(200))) == 3
