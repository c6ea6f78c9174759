"""What a stream kernel may be, and what is said of one that is not."""

from collections.abc import Iterator

import numpy as np
import pytest
from harness import everywhere, plain
from sources import define

import streamlang as sl

Numbers = sl.Stream[sl.i64]


def compiled(body, call="xs.apply(k)", returns="Iterator[sl.i64]", params="xs: sl.Stream[sl.i64]"):
    lines = "\n".join(f"    {line}" for line in body.splitlines())
    kernel = f"@sl.kernel\ndef k({params}) -> {returns}:\n{lines}\n"
    program = f"@sl.program\ndef p(xs: sl.Stream[sl.i64]):\n    return {call}\n"
    return sl.compile(define(kernel + program).p, "interp")


@pytest.mark.parametrize(
    ("body", "line", "problem"),
    [
        ("yield 1", 2, "never loops over its stream 'xs'"),
        ("for i in range(2):\n    for x in xs:\n        yield x", 4, "inside another block"),
        ("if True:\n    for x in xs:\n        yield x", 4, "inside another block"),
        ("for x in xs:\n    for y in xs:\n        yield x", 4, "inside another block"),
        ("for x in xs:\n    break\nfor x in xs:\n    yield x", 5, "gone through twice"),
        ("yield sum(x for x in xs)", 3, "only a for statement"),
        ("for x in xs:\n    yield len(xs)", 4, "only a for statement"),
        ("yield from xs", 3, "only a for statement"),
        ("for x, y in zip(xs, xs):\n    yield x", 3, "only a for statement"),
    ],
)
def test_a_loop_that_is_nested_repeated_or_missing_says_what_to_write(body, line, problem):
    with pytest.raises(sl.CompileError, match=problem) as caught:
        compiled(body)
    assert caught.value.line == line
    assert "for x in xs:" in str(caught.value) or "one loop" in str(caught.value)


@pytest.mark.parametrize(
    ("call", "params", "advice"),
    [
        ("xs.map(k)", "xs: sl.Stream[sl.i64]", r"write xs.apply\(k\)"),
        ("xs.scan(k, 0)", "xs: sl.Stream[sl.i64]", r"write xs.apply\(k\)"),
        ("xs.apply(k)", "xs: sl.Array[sl.i64]", r"annotate its first parameter as sl.Stream"),
        ("xs.apply(k)", "xs: sl.Stream", "needs a record type"),
        ("xs.apply(k, ys=1)", "xs: sl.Stream[sl.i64], ys: sl.Stream[sl.i64]", "sl.zip"),
        ("xs.apply(k)", "xs: sl.Stream[sl.i64], n: sl.i32", "pass the others by keyword"),
        ("xs.apply(k, xs=[1])", "xs: sl.Stream[sl.i64]", "goes by position"),
        ("xs.window(2).apply(k)", "xs: sl.Stream[sl.i64]", "is i64, but this is Array"),
        ("xs.group_by(xs.window(2)).apply(k)", "xs: sl.Stream[sl.i64]", "integers or byte strings"),
        ("xs.group_by(3).apply(k)", "xs: sl.Stream[sl.i64]", "a stream is needed"),
    ],
)
def test_a_kernel_that_does_not_suit_its_operator(call, params, advice):
    with pytest.raises(sl.CompileError, match=advice):
        compiled("for x in xs:\n    yield x", call, params=params)


def test_a_record_cannot_be_written_through_a_variable_that_keeps_it():
    body = "last = sl.scratch(sl.i64, 2)\nfor x in xs:\n    last[0] = 1\n    last = x\n    yield 1"
    with pytest.raises(sl.CompileError, match="read-only"):
        compiled(body, "xs.window(2).apply(k)", params="xs: sl.Stream[sl.Array[sl.i64]]")


def test_an_array_inside_a_records_array_must_be_copied_to_be_kept():
    body = "last = sl.scratch(sl.i64, 2)\nfor x in xs:\n    yield last[0]\n    last = x[1]"
    params, call = "xs: sl.Stream[sl.Array[sl.Array[sl.i64]]]", "xs.window(2).window(2).apply(k)"
    with pytest.raises(sl.CompileError, match=r"\.copy\(\)"):
        compiled(body, call, params=params)
    assert compiled(body + ".copy()", call, params=params)(range(5)).tolist() == [0, 1, 2]


def test_a_set_up_that_always_returns():
    assert compiled("yield 7\nreturn\nfor x in xs:\n    yield x")([1, 2]).tolist() == [7]


@sl.kernel
def running(xs: Numbers, start: sl.i64 = 10) -> Iterator[sl.i64]:
    for x in xs:
        start += x
        yield start


def test_records_are_widened_and_a_parameter_may_be_the_state():
    @sl.program
    def program(xs: sl.Stream[sl.u8]):
        return xs.apply(running), xs.apply(running, start=0)

    assert plain(everywhere(program, [200, 200])) == [[210, 410], [200, 400]]


def test_python_and_other_kernels_give_it_an_array():
    @sl.kernel
    def each_row(row: sl.Array[sl.i64]) -> Iterator[sl.i64]:
        yield from running(row, 0)

    @sl.program
    def program(rows: sl.Stream[sl.Array[sl.i64]]):
        return rows.map(each_row)

    assert list(running([1, 2])) == [11, 13]
    assert everywhere(program, [[1, 2], [5]]).tolist() == [1, 3, 5]


@sl.record
class Extremes:
    low: sl.f32
    high: sl.f64
    seen: bool


@sl.kernel
def extremes(xs: sl.Stream[sl.f32]) -> tuple[Extremes, sl.Matrix[sl.u8]]:
    found, signs = Extremes(0, 0, False), sl.scratch(sl.u8, 2, 2)
    for x in xs:
        found = Extremes(min(found.low, x), max(found.high, x), True)
        signs[sl.i32(x < 0), 1] += 1
    return found, signs


def test_a_result_of_any_type_even_from_an_empty_stream():
    @sl.program
    def program(xs: sl.Stream[sl.f32]):
        return xs.apply(extremes)

    assert plain(everywhere(program, [1.5, -2, 3])) == plain([(-2.0, 3.0, True), [[0, 2], [0, 1]]])
    assert plain(everywhere(program, [])) == plain([(0.0, 0.0, False), [[0, 0], [0, 0]]])


@sl.kernel
def checked(xs: Numbers, size: sl.i32, last: sl.i64) -> Iterator[sl.i64]:
    seen = sl.scratch(sl.i64, size)
    for x in xs:
        seen[x] += 1
        yield x
    assert seen[0] != last


@pytest.mark.parametrize(
    "options", [{"backend": "interp"}, {"nodes": 1}, {"nodes": 2, "strategy": "parallel"}]
)
@pytest.mark.parametrize(
    ("size", "last", "record", "keyed", "problem"),
    [(-1, 9, 0, 0, "scratch length"), (2, 9, 3000, 3000, "index 2"), (3, 0, None, 3002, "assert")],
)
def test_faults_name_the_record(options, size, last, record, keyed, problem):
    """The set-up counts as the first record, and each flush as one after the last."""

    @sl.program
    def whole(xs: Numbers):
        return xs.apply(checked, size=size, last=1500)

    @sl.program
    def by_key(xs: Numbers):
        return xs.group_by(xs).apply(checked, size=size, last=last)

    xs = np.r_[np.arange(3000) % 2, 2]
    for program, expected in (whole, len(xs) if record is None else record), (by_key, keyed):
        with pytest.raises(sl.KernelError, match=problem) as caught:
            sl.compile(program, **options)(xs)
        assert caught.value.record == expected


@sl.kernel
def backwards(xs: Numbers) -> Iterator[sl.i64]:
    held, count = sl.scratch(sl.i64, 1), 0
    for x in xs:
        if count == len(held):
            more = sl.scratch(sl.i64, 2 * count)
            for k in range(count):
                more[k] = held[k]
            held = more
        held[count] = x
        count += 1
    yield from reversed(held[:count])


def test_a_state_and_a_flush_as_long_as_the_stream():
    @sl.program
    def program(xs: Numbers):
        return xs.apply(backwards).apply(running, start=0)

    exe, xs = sl.compile(program, nodes=1), np.arange(300_000)
    expected = xs[::-1].cumsum()
    assert np.array_equal(exe(xs), expected) and np.array_equal(exe(xs), expected)
    assert np.array_equal(np.concatenate([*exe.stream(np.split(xs, 300))]), expected)


def test_a_cascade_of_stream_kernels_and_maps_is_one_loop():
    @sl.kernel
    def halve(x: sl.i64) -> sl.i64:
        return x >> 1

    @sl.program
    def program(xs: Numbers):
        return xs.map(halve).apply(running).map(halve).apply(running)

    (code,) = sl.compile(program, nodes=1)._latest.regions.values()
    assert len(code.layout.steps) == 1
