"""A stream kernel that is declared a recurrence has a scan's parallel schedule."""

from collections.abc import Iterator

import numpy as np
import pytest
from harness import plain

import streamlang as sl

Numbers = sl.Stream[sl.i64]


@sl.kernel
def best_segment(xs: Numbers, bonus: sl.i64) -> sl.i64:
    running, best = bonus, sl.i64(0)
    for x in xs:
        running = max(running + x, 0)
        best = max(best, running)
    return best + bonus


@sl.kernel
def differences(xs: Numbers, bonus: sl.i64) -> Iterator[sl.i64]:
    gain, a, b = sum(bonus + k for k in range(3)), sl.i64(1), sl.i64(0)
    for x in xs:
        if x % 3:
            yield a - b
        a, b = x + gain * a - b, a


@pytest.mark.parametrize("options", [{"backend": "interp"}, {"nodes": 2, "strategy": "parallel"}])
@pytest.mark.parametrize(("kernel", "semiring"), [(best_segment, "max+"), (differences, "+*")])
def test_it_is_partitioned_and_gives_the_same(kernel, semiring, options):
    ring = sl.Semiring(semiring[:-1], semiring[-1])

    @sl.program
    def program(xs: Numbers, bonus: sl.i64):
        declared = sl.recurrence(kernel, ring, method="partitioned")
        return xs.apply(declared, bonus=bonus), xs.apply(kernel, bonus=bonus)

    exe, xs = sl.compile(program, **options), np.random.default_rng(0).integers(-9, 9, 900)
    result = exe.run(xs, 2)
    assert plain(result.outputs[0]) == plain(result.outputs[1])
    assert result.report["recurrences"][0]["method"] == "partitioned"
    declared, expected = exe([], 2)
    assert plain(declared) == plain(expected)


@sl.kernel
def squares(xs: Numbers) -> sl.i64:
    total = sl.i64(1)
    for x in xs:
        total = total * total + x
    return total


@sl.kernel
def stops(xs: Numbers) -> sl.i64:
    total = sl.i64(1)
    for x in xs:
        if x < 0:
            break
        total += x
    return total


@pytest.mark.parametrize(("kernel", "problem"), [(squares, "not linear"), (stops, "can stop")])
def test_one_that_cannot_be(kernel, problem):
    @sl.program
    def program(xs: Numbers):
        return xs.apply(sl.recurrence(kernel, sl.Semiring("+", "*")))

    with pytest.raises(sl.CompileError, match=problem):
        sl.compile(program, "interp")
