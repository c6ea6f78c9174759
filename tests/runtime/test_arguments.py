"""What programs take and give."""

import array
import collections
import mmap
import re
from functools import cache

import numpy as np
import pytest
from harness import plain
from mapping import kernel_of, program_of

import streamlang as sl

RECORDS = """
@sl.record
class Hit:
    index: sl.i32
    count: sl.u8
@sl.record
class Read:
    name: sl.Array[sl.u8]
    hit: Hit
    window: sl.Array[sl.f32]
"""
GRID = np.arange(24, dtype=np.int32).reshape(4, 6)
ROWS = GRID.tolist()
SWAPPED = collections.namedtuple("Swapped", "count index")
READ = [("name", "S3"), ("hit", [("count", "u1"), ("index", ">i8")]), ("window", "f4", 2)]


@cache
def echo(type, backend="native"):
    program = program_of(f"{RECORDS}def k(x: {type}) -> {type}:\n    return x")
    return sl.compile(program, backend=backend)


@cache
def echo_fixed(type):
    program = program_of(f"{RECORDS}def k(n: sl.i32, x: {type}) -> {type}:\n    return x")
    return lambda value: sl.compile(program)([0], value)[0]


def misaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1)


ACCEPTED = [
    ("sl.i32", GRID[:, 2], [2, 8, 14, 20]),
    ("sl.i32", GRID[0, ::-2], [5, 3, 1]),
    ("sl.i32", np.broadcast_to(np.int32(7), 3), [7, 7, 7]),
    ("sl.i32", GRID[0].astype(">i4"), ROWS[0]),
    ("sl.i32", misaligned(GRID[0]), ROWS[0]),
    ("sl.i32", GRID[0].astype(np.uint64), ROWS[0]),
    ("sl.i32", array.array("h", [1, 2]), [1, 2]),
    ("sl.i32", range(3), [0, 1, 2]),
    ("sl.i32", np.array([]), []),
    ("sl.i32", [], []),
    ("sl.u64", [2**64 - 1, np.int8(1)], [2**64 - 1, 1]),
    ("sl.f32", [1, 0.5, 1e99], [1.0, 0.5, np.inf]),
    ("bool", np.array([0, 1, 2, 255], np.uint8).view(bool), [False, True, True, True]),
    ("sl.Array[sl.u8]", [b"ab", bytearray(b"c"), b""], [[97, 98], [99], []]),
    ("sl.Array[sl.u8]", [b"a", [1], np.array([2]), memoryview(b"b")], [[97], [1], [2], [98]]),
    ("sl.Array[sl.u8]", np.array([b"ab", b"c"]), [[97, 98], [99]]),
    ("sl.Array[sl.u8]", [], []),
    ("sl.Array[sl.i32]", GRID.T, GRID.T.tolist()),
    ("sl.Array[sl.i32]", np.empty((2, 0)), [[], []]),
    ("sl.Array[sl.i32]", [GRID[:, 0], GRID[1, ::3]], [[0, 6, 12, 18], [6, 9]]),
    ("sl.Array[sl.i32]", sl.Ragged(GRID[:, 0], [1, 0, 3])[::-1], [[6, 12, 18], [], [0]]),
    ("sl.Matrix[sl.i32]", [np.asfortranarray(GRID), [[1], [2]], []], [ROWS, [[1], [2]], []]),
    ("sl.Matrix[sl.i32]", sl.Ragged(GRID[:, :2], [1, 3])[::-1], [GRID[1:, :2].tolist(), [[0, 1]]]),
    ("sl.Tensor[sl.i32]", GRID.reshape(1, 2, 2, 3, 2), GRID.reshape(1, 2, 2, 3, 2).tolist()),
    ("sl.Tensor[sl.i32]", [[1, 2], [3]], [[1, 2], [3]]),
    ("sl.Tensor[sl.i32]", [[], [[1]]], [[], [[1]]]),
    ("sl.Array[sl.Array[sl.u8]]", [[b"a", b""], []], [[[97], []], []]),
    ("sl.Array[Hit]", [[(1, 2)], [], [(3, 4), (5, 6)]], [[[1, 2]], [], [[3, 4], [5, 6]]]),
    ("Hit", [(1, 2), [1, 2], {"count": 2, "index": 1}, SWAPPED(2, 1)], [[1, 2]] * 4),
    ("Hit", GRID[:2, :2], [[0, 1], [6, 7]]),
    ("Read", np.array([(b"ab", (2, 1), (3, 4))], READ), [[[97, 98], [1, 2], [3.0, 4.0]]]),
    (
        "Read",
        {"name": sl.Ragged(b"ab", [2]), "hit": {"count": [2], "index": [1]}, "window": [[3]]},
        [[[97, 98], [1, 2], [3.0]]],
    ),
    ("tuple[sl.u8, sl.Array[sl.u8]]", [(1, b"a")], [[1, [97]]]),
]


@pytest.mark.parametrize("backend", ["interp", "native"])
@pytest.mark.parametrize(("type", "given", "expected"), ACCEPTED)
def test_accepted_streams_and_their_results_can_be_passed_again(type, given, expected, backend):
    once = echo(type, backend)(given)
    assert plain(once) == plain(echo(type, backend)(once)) == plain(expected)


@pytest.mark.parametrize(
    ("type", "given", "problem"),
    [
        ("sl.i32", np.ones(2), "it holds float64; convert it with .astype(numpy.int32)"),
        ("sl.i32", [1, 2.0], "record 1: expected a value of i32, not float"),
        ("sl.i32", [1, None], "record 1: expected a value of i32, not NoneType"),
        ("sl.i32", np.array([0, 0, 2**31]), "record 2: 2147483648 does not fit in i32"),
        ("sl.u64", [0, -1], "record 1: -1 does not fit in u64"),
        ("sl.f32", [-1.5, 10**400], "record 1: 1000"),
        ("sl.f32", np.ones(2, complex), "it holds complex128"),
        ("bool", [1], "expected a bool, not int"),
        ("sl.i32", 5, "expected an array or a list, not int"),
        ("sl.i32", {1, 2}, "expected an array or a list, not set"),
        ("sl.i32", GRID, "too many axes, by 1"),
        ("sl.i32", np.ma.array([1, 2], mask=[0, 1]), "masked values"),
        ("sl.Array[sl.u8]", [b"", "\ud800"], "record 1: it has a lone surrogate"),
        ("sl.Array[sl.u8]", b"ACGT", "too few axes"),
        ("sl.Array[sl.u8]", [[1], [], [2, 300]], "record 2: 300 does not fit in u8"),
        ("sl.Matrix[sl.i32]", [[[1], [2, 3]]], "record 0: its rows differ in length"),
        ("Hit", np.zeros(1, [("index", "i4")]), "it has no field 'count', only index"),
        ("Hit", [(1, 2), (1, 2, 3)], "record 1: expected Hit or a tuple of 2, not tuple"),
        ("Hit", {"index": [1]}, "it has no field 'count', only index"),
        ("Hit", {"index": [1], "count": [1, 2]}, "its columns differ in length: 1 and 2"),
        ("Hit", {"index": 1, "count": 2}, "field 'index': expected an array or a list, not int"),
        ("Hit", [(1, 256)], "record 0: field 'count': 256 does not fit in u8"),
    ],
)
def test_refused_streams(type, given, problem):
    with pytest.raises(sl.InputError, match=f"argument 'x'.*{re.escape(problem)}"):
        echo(type)(given)


@pytest.mark.parametrize(
    ("type", "given", "expected"),
    [
        ("sl.i32", np.array(3), 3),
        ("sl.Array[sl.u8]", b"ab", [97, 98]),
        ("sl.Matrix[sl.i32]", GRID[::2, ::-1], GRID[::2, ::-1].tolist()),
        ("sl.Tensor[sl.i32]", GRID, ROWS),
        ("sl.Array[sl.Array[sl.i32]]", sl.Ragged(GRID[0], [2, 4]), [[0, 1], [2, 3, 4, 5]]),
        ("sl.Array[Hit]", np.array([(1, 2)], [("index", "i8"), ("count", "i8")]), [[1, 2]]),
    ],
)
def test_accepted_fixed_values(type, given, expected):
    assert plain(echo_fixed(type)(given)) == expected


@pytest.mark.parametrize(
    ("type", "given", "problem"),
    [
        ("sl.i32", [1], "expected a value of i32, not list"),
        ("sl.Matrix[sl.i32]", GRID[0], "too few axes"),
        ("sl.Matrix[sl.i32]", np.ma.masked_equal(GRID, 3), "masked values"),
    ],
)
def test_refused_fixed_values(type, given, problem):
    with pytest.raises(sl.InputError, match=problem):
        echo_fixed(type)(given)


def test_bools_that_are_not_zero_or_one_count_as_true():
    program = program_of("def k(x: bool) -> sl.i32:\n    return sl.i32(x) + sl.i32(not x) * 10")
    assert sl.compile(program)(np.array([0, 1, 2], np.uint8).view(bool)).tolist() == [10, 1, 1]


def test_a_read_only_input_that_ends_with_its_mapping(tmp_path):
    (tmp_path / "page").write_bytes(b"\1" * mmap.PAGESIZE)
    page = np.memmap(tmp_path / "page", mode="r")
    program = program_of("""
        def k(a: sl.Array[sl.u8]) -> sl.i32:
            total = 0
            for x in a:
                total += x
            return total
    """)
    lengths = [mmap.PAGESIZE - 40, *[1] * 40]
    assert sl.compile(program)(sl.Ragged(page, lengths)).tolist() == lengths


def test_outputs_grow_as_far_as_they_must():
    program = program_of("def k(n: sl.i32) -> Iterator[sl.i32]:\n    yield from range(n)")
    counts = [3_000_000, 0, *[1, 2] * 40_000]
    assert np.array_equal(sl.compile(program)(counts), np.concatenate(list(map(np.arange, counts))))


def test_calling_a_kernel_from_python_gives_python_values_and_writes_to_arrays():
    k = kernel_of(f"""{RECORDS}
def k(a: sl.Array[sl.i32], by: sl.u8 = 2) -> Iterator[tuple[Hit, bool]]:
    a[0] += by
    yield Hit(a[0], by), True
""")
    values = np.array([5], np.int32)
    ((hit, flag),) = k(values)
    assert (hit.index, hit.count, flag, values[0]) == (7, 2, True, 7)
    with pytest.raises(sl.InputError, match="kernel 'k': missing a required argument: 'a'"):
        k()


def test_what_lies_between_the_arrays_of_a_ragged_need_not_fit():
    rows = sl.Ragged(np.array([1, 2, 999, 3]), [2, 1, 1])
    exe = sl.compile(program_of("def k(a: sl.Array[sl.u8]) -> sl.i32: return sum(a)"), "interp")
    assert exe(rows[::2]).tolist() == [3, 3]
    with pytest.raises(sl.InputError, match="999"):
        exe(rows[1:])


def test_arrays_of_records_are_iterated_as_they_are_indexed(monkeypatch):
    @sl.program
    def windows(xs: sl.Stream[tuple[sl.i32, sl.f64]]) -> sl.Stream[sl.Array[tuple[sl.i32, sl.f64]]]:
        return xs.window(3)

    monkeypatch.setattr("streamlang.runtime.columns._CACHED_RECORDS", 7)
    found = sl.compile(windows, "interp")([(k, k / 2) for k in range(12)])[::-1]
    arrays = list(found)
    assert [x.tolist() for x in arrays] == [found[k].tolist() for k in range(10)]
    assert not np.shares_memory(arrays[0], arrays[1]) and list(found[:0]) == []
