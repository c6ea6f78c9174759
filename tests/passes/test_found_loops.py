"""Plain loops go over the lanes when they are independent, and only then."""

import random
import re

import numpy as np
import pytest
from harness import interpreted, native, seeds, task_of
from mapping import program_of
from random_kernels import INTEGERS, random_values
from streamlang.backends.native.backend import NativeTask

import streamlang as sl
from streamlang.ir.statements import Parallel
from streamlang.ir.walk import contains
from streamlang.passes.loops.auto_parallelise import auto_parallelise
from streamlang.passes.scalar.inline import inline_calls
from streamlang.passes.scalar.simplify import simplify
from streamlang.passes.target import Spread
from streamlang.runtime.backend import Options

KERNEL = """
def k(a: sl.Array[sl.{type}]) -> tuple[sl.{type}, sl.Array[sl.{type}], sl.Matrix[sl.{type}]]:
    n = len(a)
    old = sl.scratch(sl.{type}, n)
    new = {second}
    rows = sl.scratch(sl.{type}, 4, n)
    total = sl.{type}(3)
    for r in range(1, 3):
        for i in range({bounds}):
            {body}
        old, new = {handed_on}
    return total, old, rows
"""
PLAIN = {
    "type": "i32",
    "second": "sl.scratch(sl.i32, n)",
    "bounds": "1, n - 1",
    "handed_on": "new, old",
}


def is_found(body, **changes):
    program = program_of(KERNEL.format(**PLAIN | changes, body=body))
    function = auto_parallelise(simplify(inline_calls(task_of(program).function)), 16, 8)
    return contains(function.body, Parallel)


@pytest.mark.parametrize(
    "body",
    [
        "new[i] += a[i - 1] * a[i + 1]",
        "new[i] = old[i - 1] + old[i + 1]",
        "rows[r, i] = rows[r - 1, i - 1] + a[i]",
        "new[i] = new[i + 1] + a[i]",
        "rows[r, i] = rows[1, i - 1]",  # where a run-time test finds the rows to differ
        "total = max(total, a[i])",
        "if a[i] > 2: total -= a[i]",
    ],
)
def test_an_independent_loop_is_found(body):
    assert is_found(body)


@pytest.mark.parametrize(
    ("body", "changes"),
    [
        ("new[i] = new[i - 1] + a[i]", {}),
        ("new[i] = old[i - 1]", {"second": "old"}),
        ("new[i] = old[i - 1]", {"handed_on": "new, new"}),
        ("new[a[i]] += 1", {}),
        ("rows[r, i] = rows[r, i - 1]", {}),
        ("total = a[i] - total", {}),
        ("total = total * 3 + a[i]", {}),
        ("total += a[i]; new[i] = total", {}),
        ("if total < 9: total += a[i]", {}),
        ("total += a[i]", {"type": "f32", "second": "old"}),
    ],
)
def test_a_near_miss_is_left_alone(body, changes):
    assert not is_found(body, **changes)


def random_source(rng, type):
    def at(name):
        return name.format(rng.choice(["i", "i", "i", "i - 1", "i + 1"]))

    def value():
        names = ["a[{}]", "a[{}]", "old[{}]", "new[{}]", "rows[r - 1, {}]", "rows[r, {}]", "a[1]"]
        return f"({at(rng.choice(names))} {rng.choice('+^*')} {at('a[{}]')})"

    def statement():
        if rng.random() < 0.6:
            return f"{at(rng.choice(['new[{}]', 'rows[r, {}]']))} = {value()}"
        forms = ["+= {}", "-= {}", "^= {}", "|= {}", "&= {}", "*= {}", "= min({}, total)", "= {}"]
        return f"total {rng.choice(forms).format(value())}"

    lines = [
        rng.choice(["", f"if {value()} > 3: "]) + statement() for _ in range(rng.randint(1, 2))
    ]
    return KERNEL.format(
        type=type,
        second=rng.choice([f"sl.scratch(sl.{type}, n)"] * 4 + ["old"]),
        bounds=rng.choice(["1, n - 1"] * 5 + ["r, n - r", "n"]),
        handed_on=rng.choice(["new, old"] * 3 + ["old, new", "new, new"]),
        body="\n            ".join(lines),
    )


@pytest.mark.parametrize("seed", seeds(24))
def test_random_loops_give_the_interpreters_output_or_fault(seed):
    rng = random.Random(seed)
    source = random_source(rng, type := rng.choice(INTEGERS))
    rows = [random_values(np.random.default_rng(seed), type, n) for n in (0, 2, 7, 41, 70)]
    program = program_of(source)
    assert native(program, [rows], Spread.LOOPS) == interpreted(program, [rows]), source


@pytest.mark.parametrize(
    ("type", "body", "is_parallel"),
    [
        ("Iterator[sl.f32]", "yield x", True),
        ("Iterator[sl.f32]", "for _ in range(2): yield x", False),
        ("Iterator[sl.Array[sl.f32]]", "yield a", False),
        ("sl.f32", "total += x", True),
        ("sl.f32", "total *= x", False),
    ],
)
def test_a_near_miss_in_what_is_yielded_or_regrouped(type, body, is_parallel):
    source = f"""
        def k(a: sl.Array[sl.f32]) -> {type}:
            total = sl.f32(1)
            for x in a:
                {body}
            return {"total" * ("total" in body)}
    """
    function = simplify(task_of(program_of(source, fastmath=True)).function)
    assert contains(auto_parallelise(function, 16, 8).body, Parallel) == is_parallel


@pytest.mark.parametrize(
    "body", ["yield x", "if x % 3: yield x", "yield x; yield -x", "for _ in range(x % 3): yield x"]
)
def test_what_a_loop_yields_stays_in_order(body):
    program = program_of(f"""
        def k(a: sl.Array[sl.i32]) -> Iterator[sl.i32]:
            for x in a:
                {body}
    """)
    rows = [np.arange(n, dtype=np.int32) for n in (5, 0, 70)]
    assert native(program, [rows], Spread.LOOPS) == interpreted(program, [rows])


@pytest.mark.parametrize("delay", [31, 32, 37])
def test_feedback_with_a_long_delay_runs_a_round_at_a_time(delay):
    @sl.kernel
    def mix(x: sl.i32, earlier: sl.i32) -> sl.i32:
        return x - earlier

    @sl.program
    def echo(xs: sl.Stream[sl.i32]):
        earlier = sl.feedback(sl.i32, range(delay))
        out = sl.zip(xs, earlier).map(mix)
        earlier.close(out)
        return out

    xs, line, exe = np.arange(200, dtype=np.int32) ** 2, list(range(delay)), sl.compile(echo)
    for x in xs:
        line.append(x - line[-delay])
    assert np.concatenate([*exe.stream([xs[:9], xs[9:130], xs[130:]])]).tolist() == line[delay:]
    assert bool(re.search(r"i32x\d+ = sub", exe.emit("ir"))) == (delay >= 32)


def test_long_rows_are_worked_on_in_place_and_short_ones_interleaved():
    program = program_of("""
        def k(a: sl.Array[sl.i32]) -> sl.i32:
            total = 0
            for x in a:
                total += x
            return total
    """)
    variants = NativeTask(task_of(program), Options()).variants
    for length, in_place in (4, False), (400, True):
        rows = sl.Ragged(np.ones(100 * length, np.int32), [length] * 100)
        assert variants.runs_in_turn([rows]) == in_place
        assert sl.compile(program, nodes=1)(rows).tolist() == [length] * 100
