"""Which direct calls are compiled for 256-bit registers on a processor that has 512."""

from dataclasses import replace

import numpy as np
import pytest
from streamlang.backends.llvm.cpu import FAMILIES
from streamlang.backends.native import calls
from streamlang.backends.native.builds import form_of

import streamlang as sl

INTEL = FAMILIES["avx512"]


def add_scaled(ys, xs):
    for k in range(len(ys)):
        ys[k] += 3.0 * xs[k]


def add_root(ys, xs):
    for k in range(len(ys)):
        ys[k] += np.sqrt(xs[k])


def lower_to(ys, xs):
    for k in range(len(ys)):
        if xs[k] < ys[k]:
            ys[k] = xs[k]


@pytest.mark.parametrize(
    ("function", "is_halved"), [(add_scaled, True), (add_root, False), (lower_to, False)]
)
def test_only_a_call_that_does_little_but_move_floats(function, is_halved, monkeypatch, tmp_path):
    lowered, compile = [], calls._compile
    monkeypatch.setenv("STREAMLANG_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(calls, "_compile", lambda x: lowered.append(x) or compile(x))
    xs, ours, expected = np.arange(100.0), np.full(100, 50.0), np.full(100, 50.0)
    sl.jit(function)(ours, xs), function(expected, xs)
    assert np.array_equal(ours, expected) and lowered[0].lanes > 1
    assert ('vector-width"="256"' in form_of(lowered[0], INTEL, "llvm")) == is_halved
    assert "vector-width" not in form_of(lowered[0], replace(INTEL, name="znver4"), "llvm")
