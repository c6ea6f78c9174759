"""Records at a small stride are dealt by permuting registers, as gathers can be far slower."""

import re

import numpy as np
import pytest
from harness import can_run
from streamlang.backends.llvm import jit
from streamlang.backends.llvm.cpu import FAMILIES

import streamlang as sl

Floats = sl.Stream[sl.f32]


@sl.kernel
def total(window: sl.Array[sl.f32]) -> sl.f32:
    return sum(window)


def decimator(step, size=16):
    @sl.program
    def decimated(xs: Floats) -> Floats:
        return xs.window(size, step=step).map(total)

    return decimated


def splitter(step):
    @sl.program
    def split(xs: Floats) -> Floats:
        return sl.join(*(x.window(16).map(total) for x in xs.split(*[1] * step)))

    return split


@pytest.mark.parametrize("step", [3, 8])
@pytest.mark.parametrize("make", [decimator, splitter])
def test_there_are_no_gathers(make, step, monkeypatch):
    if not can_run(FAMILIES["sse2"]):
        pytest.skip("x86 code cannot be loaded here")
    monkeypatch.setattr(jit, "host", lambda: FAMILIES["avx512"])
    text = sl.compile(make(step), nodes=1).emit("asm")
    assert re.search(r"vperm", text) and not re.search(r"vp?gather", text)


@pytest.mark.parametrize(("step", "size"), [(2, 2), (3, 16), (5, 3), (8, 1), (8, 9)])
@pytest.mark.parametrize("backend", ["native", "imagine"])
def test_each_phase_goes_to_its_row(backend, step, size):
    exe = sl.compile(decimator(step, size), backend, nodes=1)
    for length in size, size + step, 1000, 20_001:
        xs = (np.arange(length, dtype=np.float32) ** 2) % 1021
        windows = np.lib.stride_tricks.sliding_window_view(xs, size)[::step]
        assert np.array_equal(exe(xs), windows.sum(axis=1))


@sl.kernel
def spread(window: sl.Array[sl.f32]) -> sl.f32:
    return window[len(window) - 1] - window[0]


@sl.kernel
def difference(left: sl.f32, right: sl.f32) -> sl.f32:
    return right - left


@pytest.mark.parametrize("step", [2, 3, 4])
def test_a_light_kernel_loads_splits_and_blocks_as_vectors(step):
    @sl.program
    def of_branches(xs: Floats) -> Floats:
        first, *_, last = xs.split(*[1] * step)
        return sl.zip(first, last).map(difference)

    @sl.program
    def of_blocks(xs: Floats) -> Floats:
        return xs.window(step, step=step).map(spread)

    xs = np.arange(step * 20_001, dtype=np.float32) ** 2 % 1021
    for program in of_branches, of_blocks:
        exe = sl.compile(program, nodes=1)
        assert np.array_equal(exe(xs), xs[step - 1 :: step] - xs[::step])
        text = exe.emit("llvm")
        assert re.search(r"load <\d+ x float>.*\n.*shufflevector", text)
