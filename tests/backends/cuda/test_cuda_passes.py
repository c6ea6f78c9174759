"""The passes that only device code goes through, on random kernels that are made for them."""

import random
import re

import numpy as np
import pytest
from harness import interpreted, outcome, run_task, seeds, task_of
from mapping import program_of
from streamlang.backends.cuda.runner import CardTask

import streamlang as sl
from streamlang.passes.target import Spread
from streamlang.runtime.backend import Options


def saturating(rng, type):
    names = ["a", "b", "c", "x"]

    def term(depth):
        if not depth:
            return rng.choice([*names, f"sl.{type}({rng.choice([0, 1, 100, 127])})"])
        x, y = term(depth - 1), term(rng.randrange(depth))
        usual = [f"{f}({x}, {y})" for f in ("sl.add_sat", "sl.sub_sat", "max", "min")]
        rare = [f"({x} + {y})", f"({x} ^ {y})", f"({x} >> {y})", f"({x} if {y} < c else b)"]
        return rng.choice([*usual * 5, *rare, f"sl.{type}(sl.i32({x}) * 3)"])

    steps = []
    for name in ("t", "a", "u", "b", "c"):
        steps.append(f"{name} = {term(rng.randint(1, 3))}")
        names.append(name)
    return f"""
        def k(xs: sl.Array[sl.{type}]) -> tuple[sl.{type}, sl.i64, sl.f32]:
            a = b = c = xs[0]
            total = sl.i64(0)
            for x in xs:
                {"; ".join(steps)}
                total = total * 3 + a + b
            return a, total, sl.f32(c)
    """


@pytest.mark.parametrize("seed", seeds(4))
def test_saturating_sums_in_whole_words(card, on_host, seed):
    type = ["i8", "i16", "u8", "u16"][seed % 4]
    program = program_of(source := saturating(random.Random(seed), type))
    rng, limits = np.random.default_rng(seed), np.iinfo(getattr(sl, type))
    rows = [rng.integers(limits.min, limits.max + 1, 1 + n % 11, limits.dtype) for n in range(40)]
    assert outcome(sl.compile(program, "cuda"), rows) == interpreted(program, [rows]), source
    assert not on_host


def sweeping(rng, spread):
    def place():
        near = f"j + {rng.randint(0, 4)}"
        row, column = (near, "i") if spread is Spread.LOOPS else (rng.choice("01"), near)
        return f"{rng.choice('aab')}[{row}, {column}]"

    steps = "; ".join(
        f"{place()} = {place()} * 3 + {place()} + j" for _ in range(rng.randint(1, 3))
    )
    loop = "sl.parallel(n + 4)" if spread is Spread.LOOPS else "range(2)"
    return f"""
        def k(n: sl.i32) -> tuple[sl.Matrix[sl.i32], sl.Matrix[sl.i32]]:
            a, b = sl.scratch(sl.i32, n + 4, n + 4), sl.scratch(sl.i32, n + 4, n + 4)
            for i in {loop}:
                for j in {rng.choice(["range(n)", "reversed(range(n))", "range(0, n, 2)"])}:
                    {steps}
            return a, b
    """


@pytest.mark.parametrize("seed", seeds(4))
def test_stores_are_put_off_only_past_other_places(card, on_host, seed):
    spread = [Spread.RECORDS, Spread.LOOPS][seed % 2]
    program = program_of(source := sweeping(random.Random(seed), spread))
    runner = CardTask(task_of(program), Options(lanes=32), spread=spread)
    for sizes in ([9] * 3, [0, 1, 3, 4, 5, 11]):
        assert outcome(run_task, runner, program, [sizes]) == interpreted(program, [sizes]), source
    assert not on_host


@pytest.mark.parametrize(
    ("bounds", "n"),
    [
        ("0, n, 1_000_000_000", 5),
        ("n - 10, n, 3", 2**31 - 1),
        ("n - 10, n", 2**31 - 1),
        ("n + 10, n, -1", -(2**31)),
    ],
)
def test_a_counter_does_not_wrap(card, on_host, bounds, n):
    program = program_of(f"""
        def k(x: sl.i32, n: sl.i32, a: sl.Array[sl.i32]) -> sl.i32:
            for i in range({bounds}):
                x = x * 3 + a[i & 3]
            return x
    """)
    arguments = [range(3), n, [2, 3, 5, 7]]
    assert outcome(sl.compile(program, "cuda"), *arguments) == interpreted(program, arguments)
    assert not on_host


def test_a_sweep_loads_for_four_iterations_before_it_stores():
    program = program_of("""
        def k(x: sl.i16, n: sl.i32) -> sl.i16:
            row, left = sl.scratch(sl.i16, n), x
            for turn in range(x):
                for j in range(n):
                    left = row[j] = max(sl.add_sat(row[j], x), sl.sub_sat(left, x))
            return left
    """)
    ptx = sl.compile(program, "cuda").emit("ptx")
    assert "ld " * 4 + "st " * 4 in " ".join(re.findall(r"\b(ld|st)\.global\.[sb]16", ptx)) + " "
    assert "max.s16" not in ptx
