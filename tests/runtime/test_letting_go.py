"""However a run ends, its arguments are freed without waiting for a collection."""

import signal

import numpy as np
import pytest
from interrupting import interrupted
from letting_go import ENDINGS, ctrl_c, kept_after
from machines import MACHINES
from small_kernels import EVERY_PLAN

import streamlang as sl

PLANS = [
    *EVERY_PLAN,
    *({"backend": name, "nodes": 2, "strategy": "parallel"} for name in MACHINES),
    {"backend": "gtx580", "strategy": "balanced"},
]


@pytest.mark.parametrize("plan", PLANS, ids=lambda plan: "-".join(map(str, plan.values())))
@pytest.mark.parametrize("ending", ENDINGS, ids=lambda ending: ending.__name__)
@pytest.mark.slow
def test_a_run(ending, plan):
    assert ending(plan) == []


def test_ctrl_c_after_a_harmless_signal_has_moved_the_kernel_to_a_thread():
    before = signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    try:
        assert ctrl_c({"nodes": 1}) == []
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@sl.kernel
def entry(table: sl.Array[sl.i64], k: sl.i32) -> sl.i64:
    while k == 1:
        pass
    return table[k]


def test_a_kernel_that_is_called_from_python():
    assert kept_after(lambda table: entry(table, 9), [np.arange(5)], sl.KernelError) == []
    assert kept_after(lambda table: entry(table, 0.5), [np.arange(5)], sl.InputError) == []
    with interrupted():
        assert kept_after(lambda table: entry(table, 1), [np.arange(5)], KeyboardInterrupt) == []
