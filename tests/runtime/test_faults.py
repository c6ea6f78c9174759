"""Every backend reports the first fault of the lowest-numbered failing record."""

import pickle

import numpy as np
import pytest
from harness import everywhere
from mapping import program_of
from sources import define

import streamlang as sl

LOOK_UP = """
    def k(a: sl.Array[sl.i32], table: sl.Array[sl.i32]) -> sl.i32:
        total = 0
        for x in a:
            total += table[x]
        return total
"""


def fault(run, *args):
    with pytest.raises(sl.KernelError) as caught:
        run(*args)
    return caught.value


@pytest.mark.parametrize(
    ("statement", "bad", "problem"),
    [
        ("x = a[x]", 3, "index 3 is out of bounds for length 3"),
        ("a[x] = 1", -1, "index -1 is out of bounds for length 3"),
        ("x = a[sl.u64(x)]", -1, f"index {2**64 - 1} is out of bounds for length 3"),
        ("x = a[(sl.i64(x) - 1) << 32]", 2, f"index {2**32} is out of bounds for length 3"),
        ("x = sl.scratch(sl.i32, 9, 2)[0, x]", 2, "index 2 is out of bounds for length 2"),
        ("x = len(a[x:])", -2, "slice bound -2 is negative"),
        ("x = 5 % x", 0, "integer division by zero"),
        ("x = sl.i32(5 / x)", 0, "integer division by zero"),
        ("a[0] = x", 256, "256 does not fit in u8; cast it to wrap, or use a wider type"),
        ("return x", -40000, "-40000 does not fit in i16; cast it to wrap, or use a wider type"),
        ("x = len(sl.scratch(sl.u8, x))", -1, "scratch length -1 is not between 0 and 2000000000"),
        ("for _ in range(0, 9, x): pass", 0, "the step of range() is zero"),
        ("_, _ = a[x:]", 0, "an array of length 3 cannot be unpacked into 2 names"),
        ("assert x < 9", 9, "assertion failed"),
    ],
)
def test_wording(statement, bad, problem):
    program = program_of(f"""
        def k(x: sl.i32) -> sl.i16:
            a = sl.scratch(sl.u8, 3)
            {statement}
            return 0
    """)
    error = fault(everywhere, program, [1] * 37 + [bad, 1, bad])
    first, code, carets = str(error).splitlines()
    assert first == f"{error.file}:4: kernel 'k', record 37: {problem}"
    assert code.strip() == statement and set(carets) == {" ", "^"}
    assert (error.kernel, error.line, error.record) == ("k", 4, 37)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_a_late_fault_of_an_early_record_beats_an_early_fault_of_a_late_one():
    rows = [[0] * (n % 7) for n in range(100)]
    rows[41], rows[42], rows[90] = [0] * 5 + [8, 9], [7], [6] * 50
    error = fault(everywhere, program_of(LOOK_UP), rows, [1, 2])
    assert "record 41: index 8 is out of bounds for length 2" in str(error)


def test_records_are_numbered_through_a_large_batch():
    values = np.zeros(200_000, np.int32)
    values[[150_001, 199_999]] = 5
    rows = sl.Ragged(values, np.ones(len(values), int))
    assert fault(sl.compile(program_of(LOOK_UP)), rows, [1]).record == 150_001


@pytest.mark.parametrize(("xs", "ys"), [(3, 70), (70, 3)])
def test_pairs_are_numbered_with_the_first_stream_varying_slowest(xs, ys):
    program = define("""
        @sl.kernel
        def k(x: sl.i32, y: sl.i32) -> sl.i32:
            return 1 // ((x - 1) * 100 + y - 2) + 1 // ((x - 2) * 100 + y)
        @sl.program
        def program(xs: sl.Stream[sl.i32], ys: sl.Stream[sl.i32]) -> sl.Stream[sl.i32]:
            return sl.cross(xs, ys).map(k)
    """).program
    assert fault(everywhere, program, range(xs), range(ys)).record == ys + 2


def test_a_fault_in_a_callee_names_the_callee():
    program = program_of("""
        @sl.kernel(inline=False)
        def inverse(x: sl.i32) -> sl.i32:
            return 100 // x
        def k(x: sl.i32) -> Iterator[sl.i32]:
            for i in range(x):
                yield inverse(3 - i)
    """)
    error = fault(everywhere, program, [3, 2, 4])
    assert (error.kernel, error.line, error.record) == ("inverse", 3, 2)


def test_a_loop_that_stops_before_the_bad_index_does_not_fault():
    program = program_of("""
        def k(a: sl.Array[sl.i32]) -> sl.i32:
            for i in range(1000):
                if a[i] == 0:
                    return i
            return -1
    """)
    assert everywhere(program, [[1] * n + [0] for n in range(20)]).tolist() == list(range(20))


@pytest.mark.parametrize("backend", ["interp", "native"])
def test_checks_can_be_waived_and_forced_back_on(backend):
    program = program_of("def k(x: sl.i32) -> sl.u8:\n    return x + 6 // x", checked=False)
    assert sl.compile(program, backend=backend)([257, 0]).tolist() == [1, 0]
    assert fault(sl.compile(program, backend=backend, checked=True), [1, 257]).record == 1


@pytest.mark.parametrize("backend", ["interp", "native"])
@pytest.mark.parametrize("shape", ["x, x", "x, x, x, x"])
def test_scratch_that_no_machine_has_is_a_fault(backend, shape):
    program = program_of(f"""
        def k(x: sl.i32) -> sl.f64:
            big = sl.scratch(sl.f64, {shape})
            big[{shape.replace("x", "x - 1")}] = 1
            return big[{shape.replace("x", "0")}]
    """)
    error = fault(sl.compile(program, backend=backend), [2, 1 << 30])
    assert "record 1: cannot allocate" in str(error) and error.line == 3


def test_one_record_with_huge_scratch_does_not_multiply_it_by_the_lanes():
    program = program_of("""
        def k(x: sl.i32) -> sl.i32:
            big = sl.scratch(sl.u8, x)
            big[x // 2] = 7
            return big[x - 1] + big[x // 2]
    """)
    assert sl.compile(program)([9] * 20 + [50_000_000]).tolist() == [7] * 21
