"""Choices on a scalar recurrence: which are branches, which stay selects, and their answers."""

import numpy as np
import pytest
from streamlang.backends.llvm.cpu import FAMILIES
from streamlang.backends.native import calls
from streamlang.backends.native.builds import form_of

import streamlang as sl
from streamlang.ir.statements import If
from streamlang.ir.walk import contains


def least(a):
    best = 0
    for i in range(len(a)):
        if a[i] < a[best]:
            best = i
    return best


def last_rise(a):
    at = 0
    for i in range(1, len(a)):
        if a[i - 1] < a[i]:
            at = i
    return at


def best_run(a):
    best = run = a[0]
    for x in a:
        run = max(min(run, best - 1), x)
        best = max(best, run)
    return best + run


@pytest.mark.parametrize(
    ("function", "is_rare", "is_hidden"),
    [(least, True, False), (last_rise, False, False), (best_run, False, True)],
)
def test_the_hints_and_the_answer(function, is_rare, is_hidden, monkeypatch, tmp_path):
    lowered, compile = [], calls._compile
    monkeypatch.setenv("STREAMLANG_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(calls, "_compile", lambda x: lowered.append(x) or compile(x))
    a = np.random.default_rng(0).integers(-99, 99, 300)
    for length in 300, 33, 32, 1:
        assert sl.jit(function)(a[:length]) == function(a[:length])
    lines = form_of(lowered[0], FAMILIES["avx2"], "llvm").splitlines()
    assert contains(lowered[0].function.body, If) == is_rare
    assert any('asm ""' in x for x in lines) == is_hidden
