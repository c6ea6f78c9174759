import errno
import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
from sources import define
from streamlang.backends.llvm import jit
from streamlang.backends.sim.memo import Recent

import streamlang as sl
from streamlang.runtime import cache

SOURCE = """
import streamlang as sl
from collections.abc import Iterator
STEP, TABLE = 1, [5, 6]
@sl.kernel
def inner(x: sl.i32) -> sl.i32:
    return x + STEP
@sl.kernel
def k(x: sl.i32) -> Iterator[sl.i32]:
    a = b = c = 0
    while x > 0:
        a, b, c, x = b, c, inner(a) + TABLE[x % 2], x - 1
    yield a + b + c
@sl.program
def program(xs: sl.Stream[sl.i32]) -> sl.Stream[sl.i32]:
    return xs.map(k)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMLANG_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def answer(source=SOURCE):
    return sl.compile(define(source).program, nodes=1)([1] * 40)[0]


def test_concurrent_writers_with_different_hash_seeds_agree_on_the_entries(folder, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        SOURCE + "exe = sl.compile(program, nodes=1); print(exe([1])[0], exe.emit('llvm'))"
    )
    processes = [
        subprocess.Popen(
            [sys.executable, script], env=os.environ | {"PYTHONHASHSEED": seed}, stdout=-1
        )
        for seed in "123"
    ]
    (output,) = {process.communicate()[0] for process in processes}
    assert output.startswith(b"7 ") and len(list(folder.iterdir())) == 3  # reads, IR and code


def test_a_second_compile_is_read_from_the_cache(folder, monkeypatch):
    answer()
    gc.collect()
    monkeypatch.setattr(jit, "object_code", None)
    assert answer() == 7


def test_a_simulator_reads_lane_ir_from_the_cache_and_counts_the_same(folder, monkeypatch):
    source = SOURCE.replace("    return x + STEP", "    return first(Pair(x, 0)) + STEP").replace(
        "STEP, TABLE = 1, [5, 6]",
        """STEP, TABLE = 1, [5, 6]
@sl.record
class Pair:
    a: sl.i32
    b: sl.i32
@sl.kernel(inline=False)
def first(pair: Pair) -> sl.i32:
    return pair.a""",
    )
    exe, results = sl.compile(define(source).program, "imagine", 1), []
    for _ in range(2):
        monkeypatch.setattr("streamlang.backends.sim.profile.execution._codes", Recent(8))
        results.append(exe.run([1] * 40))
        monkeypatch.setattr("streamlang.backends.sim.profile.lowering.lower", None)
    assert results[1].outputs[0] == 7 and results[0].report == results[1].report


def test_a_changed_constant_table_or_callee_is_a_miss(folder):
    made = define(SOURCE)
    names = made.k.source._globals
    other = define(SOURCE.replace("x + STEP", "x - STEP")).inner
    found = []
    for change in ({}, {"STEP": 2}, {"TABLE": [5, 60]}, {"inner": other}):
        names.update(change)
        found.append(sl.compile(made.program)([1])[0])
    assert found == [7, 8, 62, 59]


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-9], lambda x: x[:99] + x[:98:-1]])
def test_a_corrupt_entry_is_a_miss_and_is_replaced(folder, damage):
    answer()
    (entry,) = (path for path in folder.iterdir() if path.read_bytes().count(b'"lanes"'))
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    gc.collect()
    assert answer() == 7 and entry.read_bytes() == whole


@pytest.mark.parametrize("obstruct", [lambda x: x.mkdir(mode=0o500), lambda x: x.touch()])
def test_a_folder_that_cannot_be_written_only_costs_time(folder, obstruct):
    obstruct(folder)
    assert answer() == 7


def test_pruning_keeps_the_newest_entries_and_other_files(folder):
    for age, key in enumerate("abc"):
        cache.keep(key, bytes(68))
        os.utime(folder / f"{key}.code", (0, 1000 - age))
    (folder / "notes.txt").write_bytes(bytes(999))
    cache.prune(folder, 200)
    assert sorted(path.name for path in folder.iterdir()) == ["a.code", "b.code", "notes.txt"]


def test_a_full_disk_only_costs_time(folder, monkeypatch):
    def write_half(path, data):
        with open(path, "wb") as file:
            file.write(data[: len(data) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert answer() == 7 and not list(folder.iterdir())


def test_readers_see_whole_entries_while_others_write_and_prune(folder):
    payloads = [bytes([k]) * 200_000 for k in range(4)]

    def contend(payload):
        found = set()
        for _ in range(40):
            cache.keep("key", payload)
            found.add(cache.fetch("key"))
            cache.keep("0 prunes", b"")
        return found

    with mock.patch.object(cache, "MAX_BYTES", 300_000), ThreadPoolExecutor(4) as pool:
        found = set().union(*pool.map(contend, payloads))
    cache.keep("key", payloads[0])  # the others may have pruned every earlier one
    assert found <= {None, *payloads} and cache.fetch("key") == payloads[0]
