"""The short rows of a matrix are read in place, and need no list of their starts and lengths."""

import pickle

import numpy as np
import pytest
from harness import interpreted, outcome, run_task, seeds, task_of
from mapping import program_of
from random_kernels import random_program
from sources import define
from streamlang.backends.native import variants
from streamlang.backends.native.backend import NativeTask

import streamlang as sl
from streamlang.passes.target import Spread
from streamlang.runtime.arguments import convert
from streamlang.runtime.backend import Options
from streamlang.runtime.columns import Rows, weight_of

Point = sl.Array[sl.f64]


@pytest.mark.parametrize("seed", seeds(24, first=1700))
def test_random_kernels(seed, monkeypatch):
    monkeypatch.setattr(convert, "_FEWEST_ROWS", 1)
    monkeypatch.setattr(variants, "SMALL_CODE", 1 << 30)
    source, (arrays, xs, *rest) = random_program(seed)
    program = define(source.replace("sl.cross", "sl.zip")).program
    values, count = np.concatenate([*arrays, rest[0]]), 75
    arguments = np.resize(values, (count, 2 + seed % 3)), np.resize(xs, count), *rest
    spread = Spread.LOOPS if seed % 4 == 3 else Spread.RECORDS
    runner = NativeTask(task_of(program), Options(), spread)
    assert outcome(run_task, runner, program, arguments) == interpreted(program, arguments), source
    is_passed_over = runner.variants.mapper.loops_fill_lanes
    assert is_passed_over or any(convention.packed for _, convention in runner.variants.builds)


@sl.kernel
def projected(point: Point, weight: sl.f64, axes: Point) -> sl.f64:
    total = 0.0
    for k in range(len(point)):
        total += point[k] * axes[k]
    return total * weight if point[0] > 0 else axes[len(point)]


@sl.program
def project(points: sl.Stream[Point], weights: sl.Stream[sl.f64], axes: sl.Stream[Point]):
    return sl.zip(points, weights, axes).map(projected)


def arguments(count):
    rng = np.random.default_rng(0)
    return (rng.integers(-9, 9, shape) * 1.0 for shape in ((count, 3), count, (count, 4)))


@pytest.mark.parametrize("nodes", [1, 3])
def test_a_zip_of_rows_of_two_lengths(nodes):
    points, weights, axes = arguments(100_003)
    expected = np.where(points[:, 0] > 0, (points * axes[:, :3]).sum(1) * weights, axes[:, 3])
    exe = sl.compile(project, nodes=nodes, strategy="parallel")
    for _ in range(3):
        assert np.array_equal(exe(points, weights, axes), expected)
    assert np.array_equal(exe(points[::-1], weights[::-1], axes[::-1]), expected[::-1])


def test_a_fault_names_its_record():
    points, weights, axes = arguments(10_000)
    points[:, 0] = np.arange(10_000) != 7777
    with pytest.raises(sl.KernelError, match="record 7777"):
        sl.compile(project, nodes=1)(points, weights, axes[:, :3])


def test_the_notes_are_of_the_build_that_has_run():
    exe = sl.compile(program_of("def k(a: sl.Array[sl.u8]) -> sl.u8: return a[0] ^ a[2]"), nodes=1)
    assert "index check" in exe.emit("notes")
    exe(np.ones((5000, 3), np.uint8))
    assert "index check" not in exe.emit("notes") and "shuffle: a[2]" in exe.emit("notes")


@pytest.mark.parametrize(
    "selection",
    [slice(2, 7), slice(5, 2), slice(-3, 99), slice(1, None, 3), slice(None, None, -1), [4, 0]],
)
def test_they_are_selected_as_any_arrays_are(selection):
    matrix = np.arange(30).reshape(10, 3)
    rows = pickle.loads(pickle.dumps(Rows(matrix.ravel(), 3, range(0, 30, 3))[1:]))
    chosen = rows[selection if isinstance(selection, slice) else np.array(selection)]
    assert chosen.tolist() == matrix[1:][selection].tolist()
    assert weight_of(chosen) == 4 * len(chosen) and rows[-1].tolist() == [27, 28, 29]
