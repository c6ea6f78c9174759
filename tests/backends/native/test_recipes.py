"""Every recipe gives the interpreter's output or fault, on kernels that reach what it changes."""

import random
from collections import Counter

import pytest
from harness import by_recipe, interpreted, seeds, task_of
from mapping import kernel_of, program_of
from random_kernels import random_program
from random_nests import random_nest
from random_tunable_kernels import (
    product_kernel,
    random_tunable,
    row_kernel,
    sentinel_kernel,
    table_kernel,
    uneven_kernel,
)
from sources import define
from streamlang.backends.common.convention import Variant
from streamlang.backends.llvm import jit
from streamlang.backends.native.builds import listing
from streamlang.backends.native.recipe import Recipe
from streamlang.backends.native.speculation import Speculation, with_void_flag

import streamlang as sl
from streamlang.ir.printer import format_function
from streamlang.passes.manager import Pass
from streamlang.passes.narrowing.speculation import narrow_tables
from streamlang.passes.pipeline import with_results_marked
from streamlang.passes.target import LaneMapping, Spread, Tuning


def random_recipe(rng, **fixed):
    def flip():
        return rng.random() < 0.5

    choices = {name: flip() for name, x in Recipe._field_defaults.items() if x is False}
    choices["hardware_gathers"] &= jit.host().has("avx2")
    choices["most_jammed"] = rng.choice([4, 8])
    spread, lanes = rng.choice([Spread.RECORDS, Spread.LOOPS]), rng.choice([None, None, 4, 64])
    return Recipe(**choices | {"spread": spread, "lanes": lanes} | fixed)


def check(seed, family, **fixed):
    source, arguments = random_tunable(seed, family)
    program, recipe = program_of(source), random_recipe(random.Random(seed), **fixed)
    found = by_recipe(program, arguments, recipe)
    assert found == interpreted(program, arguments), f"{recipe}\n{source}"


@pytest.mark.parametrize("seed", seeds(10))
def test_narrowed_tables(seed):
    check(seed, table_kernel, bits=[8, 16][seed % 2])


@pytest.mark.parametrize("seed", seeds(8))
def test_narrowed_tables_with_a_sentinel(seed):
    check(seed, sentinel_kernel, bits=[8, 16][seed % 2])


@pytest.mark.parametrize("seed", seeds(6, first=500))
def test_a_cross_by_any_recipe(seed):
    source, (rows, _, x) = random_tunable(seed, table_kernel)
    kernel, rng = kernel_of(source), random.Random(seed)

    @sl.program
    def program(xs: sl.Stream[sl.Array[sl.u8]], ys: sl.Stream[sl.Array[sl.u8]], x: sl.i32):
        return sl.cross(xs, ys).map(kernel, x=x)

    recipe = random_recipe(rng, bits=rng.choice([8, 8, 16, None]), refills=False)
    arguments = [*(rng.choice([rows, rows[4:7], [rows[5], rows[6][:9]]]) for _ in "xy"), x]
    found = by_recipe(program, arguments, recipe)
    assert found == interpreted(program, arguments), f"{recipe}\n{source}"


@pytest.mark.parametrize("seed", seeds(10))
def test_refilled_lanes(seed):
    check(seed, uneven_kernel, spread=Spread.RECORDS, refills=True)


@pytest.mark.parametrize("seed", seeds(12))
def test_loops_over_the_lanes(seed):
    check(seed, row_kernel, spread=Spread.LOOPS)


@pytest.mark.parametrize("seed", seeds(6))
def test_tiles_and_prefetches(seed):
    check(seed, product_kernel, tiles=True, prefetches=True, prefetches_entries=True)


@pytest.mark.parametrize("spread", [Spread.RECORDS, Spread.LOOPS])
def test_a_hashed_index_is_worked_out_ahead(spread):
    program = program_of("""
        def k(x: sl.i32, t: sl.Array[sl.i32]) -> sl.i32: return t[(x * 77 ^ x >> 3) % len(t)]
    """)
    recipe = Recipe(spread, prefetches=True, prefetches_entries=True)
    arguments = (range(-1500, 1500), range(999))
    variant = Variant(LaneMapping(spread), tuning=recipe.applied_to(Tuning()))
    text = listing(task_of(program), variant, jit.host(), "llvm")
    assert text.count("call void @llvm.prefetch") >= 2  # of the records, and of the table
    assert by_recipe(program, arguments, recipe) == interpreted(program, arguments)


@pytest.mark.parametrize("seed", seeds(6))
def test_random_nests(seed):
    (source, arguments), rng = random_nest(seed), random.Random(seed)
    program, recipe = program_of(source), random_recipe(rng, bits=rng.choice([None, 16]))
    assert by_recipe(program, arguments, recipe) == interpreted(program, arguments), source


@pytest.mark.parametrize("seed", seeds(6, first=900))
def test_random_kernels(seed):
    (source, arguments), rng = random_program(seed), random.Random(seed)
    program = define(source).program
    task = task_of(program)
    bits = None if task.function.yields else rng.choice([None, 8, 16])
    recipe = random_recipe(rng, bits=bits, specialises=True)
    found = by_recipe(program, arguments, recipe)
    assert found == interpreted(program, arguments), source


@pytest.mark.parametrize(
    ("type", "made", "result", "is_placed"),
    [
        ("Array", "sl.scratch(sl.i32, len(a))", "t", True),
        ("Array", "a.copy()", "t", True),
        ("Array", "a.copy()", "t[:1]", False),
        ("Array", "sl.scratch(sl.i32, len(a))", "t if a[0] else a", False),
        ("Matrix", "sl.scratch(sl.i32, len(a), 3)", "t", True),
        ("Matrix", "sl.scratch(sl.i32, len(a), 3)", "t[:, :2]", False),
        ("Matrix", "sl.scratch(sl.i32, 2 << a[0] // 9 * 29, 2 << a[0] // 9 * 29)", "t", True),
    ],
)  # fmt: skip
def test_results_made_in_the_output(type, made, result, is_placed):
    program = program_of(f"""
        def k(a: sl.Array[sl.i32]) -> tuple[sl.i32, sl.{type}[sl.i32]]:
            t = {made}
            t[{", ".join("1" * (1 + (type == "Matrix")))}] += a[0]
            return len(a), {result}
    """)
    body = with_results_marked(task_of(program).function).body.body
    assert any(getattr(x, "returned", False) for x in body) == is_placed
    for rows in [[0, 1], [5] * 70, [3, 4, 5]], [[1, 2], [9, 9]]:
        found = by_recipe(program, [rows], Recipe(Spread.LOOPS, places_results=True))
        expected = interpreted(program, [rows])
        assert found == expected or ("bytes of" in found and "bytes of" in expected)


@pytest.mark.slow
def test_those_kernels_reach_each_pass(monkeypatch, tmp_path):
    fired, run = Counter(), Pass.__call__

    def counting(self, function):
        after = run(self, function)
        if self.name in LEAST:
            fired[self.name] += format_function(after) != format_function(function)
        return after

    monkeypatch.setenv("STREAMLANG_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(Pass, "__call__", counting)
    for seed in range(30):
        check(seed, uneven_kernel, spread=Spread.RECORDS, refills=True)
        check(seed, row_kernel, spread=Spread.LOOPS)
        check(seed, product_kernel, tiles=True)
    assert {name: min(fired[name], least) for name, least in LEAST.items()} == LEAST, fired


LEAST = dict.fromkeys(
    [
        "refill_lanes",
        "unnest_loops",
        "split_edges",
        "auto_parallelise",
        "peel_to_align",
        "unroll_fully",
        "interchange_sweeps",
        "promote_elements",
    ],
    5,
)


@pytest.mark.slow
@pytest.mark.parametrize("family", [table_kernel, sentinel_kernel])
def test_those_tables_are_narrowed_and_some_overflow(monkeypatch, family):
    narrowed, saturated, overflowed, speculate = 0, 0, [], Speculation._speculate

    def watched(self, batch, *rest):
        wide, self._wide = self._wide, lambda x, *y: overflowed.append(len(*x)) or wide(x, *y)
        return speculate(self, batch, *rest)

    monkeypatch.setattr(Speculation, "_speculate", watched)
    for seed in range(40):
        source, _ = random_tunable(seed, family)
        flagged = with_void_flag(task_of(program_of(source))).function
        function = narrow_tables(flagged, bits := [8, 16][seed % 2])
        narrowed += function is not flagged
        saturated += "_sat" in format_function(function)
        check(seed, family, bits=bits)
    assert narrowed >= 12 and saturated >= 3
    assert sum(0 < count < 9 for count in overflowed) >= 3


@pytest.mark.parametrize("term", ["t[a[i, 0]] * a[i, 1]", "a[i, 0] * t[a[i, 1]]"])
def test_an_index_from_any_column_is_loaded_whole_rows_ahead(term):
    program = program_of(f"""
        def k(a: sl.Matrix[sl.i32], t: sl.Array[sl.f64]) -> sl.f64:
            s = 0.0
            for i in range(len(a)):
                s = s * 0.5 + {term}
            return s
    """)
    recipe = Recipe(Spread.LOOPS, prefetches=True, prefetches_entries=True)
    variant = Variant(LaneMapping(Spread.LOOPS), tuning=recipe.applied_to(Tuning()))
    before, _ = listing(task_of(program), variant, jit.host(), "llvm").split("load volatile i32")
    assert any("mul i64" in line for line in before.splitlines()[-8:])
    arguments = [[[k % 3, k % 2] for k in range(3000)]], [1.0, 2.0, 3.0]
    assert by_recipe(program, arguments, recipe) == interpreted(program, arguments)
