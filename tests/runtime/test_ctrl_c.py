"""A running kernel leaves the rest of the process alive."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import interrupting
import numpy as np
import pytest
from mapping import program_of

import streamlang as sl

# The second thread can print only if the kernel has released the GIL. No loop ends within years.
SCRIPT = """
import signal, streamlang as sl
from interrupting import once_in_a_kernel
signal.signal(signal.SIGINT, signal.default_int_handler)
@sl.kernel
def k(n: sl.i32) -> sl.i32:
    x = 1
    {loop}
    return x
@sl.program
def program(xs: sl.Stream[sl.i32]) -> sl.Stream[sl.i32]:
    return xs.map(k)
exe = sl.compile(program, backend="{backend}")
exe([0] * {count})
try:
    with once_in_a_kernel(lambda: print("running")):
        exe([2_000_000_000] * {count})
except KeyboardInterrupt:
    print("stopped", exe([0] * {count})[0])
"""
ENDLESS = "while n:\n        x = x * x + 1"
NESTED = "for i in range(n):\n        for j in range(n):\n            x = x * x + j"
PARALLEL = (
    "for i in sl.parallel(n):\n        for j in sl.parallel(n):\n            x += i // (j + 1)"
)


@pytest.mark.parametrize(
    ("backend", "loop", "count"),
    [
        ("interp", ENDLESS, 1),
        ("native", ENDLESS, 40),
        ("native", NESTED, 40),
        ("native", PARALLEL, 1),
    ],
)
def test_other_threads_run_and_ctrl_c_stops_the_kernel(backend, loop, count):
    script = SCRIPT.format(backend=backend, loop=loop, count=count)
    command = [sys.executable, "-u", "-c", script]
    support = os.path.dirname(interrupting.__file__)
    with subprocess.Popen(command, stdout=-1, text=True, cwd=support) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "stopped 1\n"
        finally:
            process.kill()


def test_threads_can_share_a_compiled_program():
    exe = sl.compile(
        program_of("def k(n: sl.i32) -> sl.Array[sl.i32]:\n    return sl.scratch(sl.i32, n)")
    )
    batches = [np.arange(n) for n in range(0, 1600, 100)]
    with ThreadPoolExecutor(4) as pool:
        for batch, result in zip(batches, pool.map(exe, batches), strict=True):
            assert np.array_equal(result.lengths, batch)


@pytest.mark.parametrize("strategy", ["parallel", "dynamic"])
def test_a_signal_that_raises_nothing_changes_no_answer_on_two_nodes(strategy):
    program = program_of("""
        def k(x: sl.u32) -> sl.u32:
            for _ in range(300):
                x = x * 5 + (x >> 7)
            return x
    """)
    xs, heard = np.arange(400_000, dtype=np.uint32), []
    exe, expected = (
        sl.compile(program, nodes=2, strategy=strategy),
        sl.compile(program, nodes=1)(xs),
    )
    before = signal.signal(signal.SIGALRM, lambda *_: heard.append(True))
    signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
    try:
        found = [exe(xs) for _ in range(3)]
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert heard and all(np.array_equal(each, expected) for each in found)


STORM = """
import random, signal, numpy as np, streamlang as sl
@sl.kernel
def k(x: sl.i64) -> sl.i64:
    for _ in range(1000):
        x = x * 3 + 1
    return x
@sl.program
def program(xs: sl.Stream[sl.i64]) -> sl.Stream[sl.i64]:
    return xs.map(k)
exe, other = (sl.compile(program, nodes=n, strategy="dynamic") for n in (2, 1))
expected = exe.run(xs := np.arange(2000)).outputs
other.run(xs)
def handler(*_):
    heard.append(True)
    {action}
signal.signal(signal.SIGALRM, handler)
for _ in range(500):
    try:
        heard = []
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-4, 2e-3))
        while not heard:
            exe.run(xs)
    except KeyboardInterrupt:
        pass
assert np.array_equal(exe(xs), expected)
"""


@pytest.mark.slow
@pytest.mark.parametrize("action", ["raise KeyboardInterrupt", "other.run(xs)"])
def test_signals_at_any_moment_leave_no_lock_held(tmp_path, action):
    (script := tmp_path / "storm.py").write_text(STORM.format(action=action))
    subprocess.run([sys.executable, script], check=True, timeout=120)
