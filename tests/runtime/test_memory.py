"""Memory that cannot be had, and memory that must be given back."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
from small_kernels import Ints, add, add_entry

import streamlang as sl

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

PRELUDE = """
import gc, resource, numpy as np, streamlang as sl

def memory(field):
    gc.collect()
    return int(open("/proc/self/statm").read().split()[field]) * resource.getpagesize()

def growth(action, times):
    # Bytes for each action. It is a median, since the allocator takes a megabyte now and then.
    held = []
    for k in range(times):
        action(k)
        if k % (times // 10) == 0:
            held.append(memory(1))
    return int(np.median(np.diff(held))) // (times // 10)

@sl.kernel
def spread(x: sl.i32) -> sl.i32:
    room = sl.scratch(sl.u8, x)
    room[x // 2] = 7
    return room[x - 1] + room[x // 2]

@sl.program
def program(xs: sl.Stream[sl.i32]) -> sl.Stream[sl.i32]:
    return xs.map(spread)
"""


def output(tmp_path, script):
    (tmp_path / "script.py").write_text(PRELUDE + script)
    return subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True)


def test_scratch_that_the_system_refuses_is_a_fault_and_the_program_lives_on(tmp_path):
    script = """
exe = sl.compile(program, nodes=1)
exe([9])
resource.setrlimit(resource.RLIMIT_AS, (memory(0) + (500 << 20), -1))
try:
    exe([9, 9, 1_000_000_000, 9])
except sl.KernelError as error:
    print(error)
print(exe([9, 1_000_000]))
"""
    fault, *_, after = output(tmp_path, script).splitlines()
    assert "record 2: cannot allocate" in fault and after == "[7 7]"


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_run_lets_go_of_its_arguments_without_waiting_for_a_collection(nodes):
    @sl.program
    def program(xs: Ints, ys: Ints, table: sl.Array[sl.i64]) -> Ints:
        return sl.cross(xs, ys).map(add).fold(add_entry, table, 0)

    exe, args = (
        sl.compile(program, nodes=nodes, strategy="parallel"),
        [np.arange(99) for _ in "xyt"],
    )
    watched = list(map(weakref.ref, args))
    gc.disable()
    try:
        exe(*args)
        del args
        assert [x() for x in watched] == [None] * 3
    finally:
        gc.enable()


@pytest.mark.slow
def test_a_thousand_compiles(tmp_path):
    script = "print(growth(lambda k: sl.compile(program, nodes=1)([9]), 1000))"
    assert int(output(tmp_path, script)) < 2000


@pytest.mark.slow
def test_compiles_of_kernels_that_all_differ(tmp_path):
    script = """
def compile_another(k):
    @sl.kernel
    def shift(x: sl.i32) -> sl.i32:
        return x + k
    @sl.program
    def shifted(xs: sl.Stream[sl.i32]) -> sl.Stream[sl.i32]:
        return xs.map(shift)
    assert sl.compile(shifted, nodes=1)([1])[0] == k + 1
for k in range(100):  # the compiler's caches grow until they hold 64 kernels
    compile_another(k)
print(growth(lambda k: compile_another(100 + k), 100))
"""
    # llvmlite itself loses a few kilobytes in each optimisation.
    assert int(output(tmp_path, script)) < 40_000


@pytest.mark.slow
def test_ten_thousand_runs(tmp_path):
    script = """
plans = [sl.compile(program, nodes=nodes, strategy="parallel") for nodes in (1, 2)]
print(growth(lambda k: plans[k % 8 == 0](np.full(1 + k % 200, 9)), 10_000))
"""
    assert int(output(tmp_path, script)) < 100


def test_code_loads_when_a_large_array_has_split_the_address_space(tmp_path):
    script = """
import mmap, tempfile
def scaled(factor):
    scale = sl.kernel(f"def scale(x: sl.f64) -> sl.f64: return x * {factor} + 0.5")
    @sl.program
    def scales(xs: sl.Stream[sl.f64]) -> sl.Stream[sl.f64]:
        return xs.map(scale)
    return sl.compile(scales, nodes=1)(np.arange(64.0))[2]
scaled(0.25)
large = np.memmap(tempfile.TemporaryFile(), np.uint8, "w+", shape=8 << 30)  # sparse
# Fill the gaps above it but for one page, which only one section of the code can take.
pages = [mmap.mmap(-1, 4096)]
while np.frombuffer(pages[-1], np.uint8).ctypes.data > large.ctypes.data and len(pages) < 50_000:
    pages.append(mmap.mmap(-1, 4096))
pages[0].close()
print(scaled(1.25))
"""
    assert output(tmp_path, script) == "3.0\n"
