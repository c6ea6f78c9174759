"""Keyed state: its order, its growth and its limit, and that calls which stop lose none of it."""

import math
import signal
from collections.abc import Iterator

import numpy as np
import pytest
from harness import plain
from streamlang.backends.native.regions import NativeRegion

import streamlang as sl
from streamlang.regions.control import Shelf
from streamlang.runtime.actors.keys import CompiledSlots
from streamlang.runtime.regions.shelving import Shelving

Numbers, Texts = sl.Stream[sl.i64], sl.Stream[sl.Array[sl.u8]]
PLANS = [{"nodes": 1}, {"nodes": 2, "strategy": "parallel"}]


@sl.kernel
def total(xs: Numbers) -> sl.i64:
    result = sl.i64(0)
    for x in xs:
        assert x >= 0
        result += x
    return result


@sl.program
def totals(keys: Numbers, xs: Numbers):
    return xs.group_by(keys).apply(total)


def expected_totals(keys, xs):
    found = {}
    for key, x in zip(keys.tolist(), xs.tolist(), strict=True):
        found[key] = found.get(key, 0) + x
    return list(found.items())


def many_keys(count=200_000):
    rng = np.random.default_rng(0)
    return rng.integers(-count // 4, count // 4, count) << 40, rng.integers(0, 9, count)


@pytest.mark.parametrize("options", PLANS)
def test_a_table_that_grows_in_a_call_and_over_chunks(options):
    exe, (keys, xs) = sl.compile(totals, **options), many_keys()
    expected = expected_totals(keys, xs)
    chunks = sl.compile(totals, **options).stream(np.split(keys, 200), np.split(xs, 100))
    assert np.concatenate([*chunks]).tolist() == expected
    assert exe(keys, xs).tolist() == exe(keys, xs).tolist() == expected
    assert exe([], []).tolist() == [] and exe([0, 5, 0], [1, 2, 3]).tolist() == [(0, 4), (5, 2)]


@pytest.mark.parametrize("options", PLANS)
def test_a_late_fault_in_a_stream_of_many_keys(options):
    keys, xs = many_keys()
    xs[190_123] = -1
    with pytest.raises(sl.KernelError) as caught:
        list(sl.compile(totals, **options).stream(np.split(keys, 200), np.split(xs, 200)))
    assert caught.value.record == 190_123


def test_small_chunks_do_not_each_copy_the_state(monkeypatch):
    copied, used_parts = [], Shelving.used_parts

    def counting(self, arrays):
        copied.append(self.bytes_used(arrays[0]))
        return used_parts(self, arrays)

    monkeypatch.setattr(Shelving, "used_parts", counting)
    keys, xs = many_keys()
    list(sl.compile(totals, nodes=1).stream(np.split(keys, 200), np.split(xs, 200)))
    assert sum(copied) < 4 * (keys.nbytes + xs.nbytes)


def test_a_harmless_signal_counts_no_record_twice(monkeypatch):
    """It stops a call that has changed the state in place, and that is then made again."""
    calls, call = [], NativeRegion.__call__

    def interrupted(self, arrays, precise, cancellation, undo=None):
        after = call(self, arrays, precise, cancellation, undo)
        calls.append(None)
        if len(calls) % 7 == 0:
            signal.raise_signal(signal.SIGUSR1)
            return call(self, arrays, precise, cancellation) if cancellation.flag.value else after
        return after

    monkeypatch.setattr(NativeRegion, "__call__", interrupted)
    monkeypatch.setattr("streamlang.runtime.scheduling.loaded._BRIEF_OPERATIONS", 0)
    before, (keys, xs) = signal.signal(signal.SIGUSR1, lambda *_: None), many_keys()
    try:
        chunks = list(sl.compile(totals, nodes=1).stream(np.split(keys, 50), np.split(xs, 50)))
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert np.concatenate(chunks).tolist() == expected_totals(keys, xs)


@pytest.mark.parametrize("options", [*PLANS, {"backend": "interp"}])
def test_the_limit_on_state(options):
    exe, keys = sl.compile(totals, **options, queue_limit=100_000), np.arange(10_000)
    with pytest.raises(sl.Error, match=r"'total' has grown past 100,000 bytes, with [\d,]+ keys"):
        exe(keys, keys)
    assert len(exe(keys % 1000, keys)) == 1000


def thue_morse(bits):
    """Two of these collide under any polynomial hash modulo 2**64."""
    word = np.array([bin(k).count("1") % 2 for k in range(1024)], np.uint8)
    return np.concatenate([word ^ bit for bit in bits])


@pytest.mark.parametrize("kind", ["high bits", "golden", "prime", "strings"])
def test_keys_that_collide_under_the_usual_hashes_are_spread(kind):
    counts, unmix = np.arange(4096, dtype=np.uint64), pow(0x9E3779B97F4A7C15, -1, 1 << 64)
    factor = {"high bits": 1 << 52, "golden": unmix, "prime": (1 << 31) - 1}.get(kind)
    if factor:
        table, keys = CompiledSlots(sl.u64), counts * np.uint64(factor)
    else:
        rows = [thue_morse([k >> bit & 1 for bit in range(9)]) for k in range(512)]
        keys = sl.Ragged(np.concatenate(rows), [len(row) for row in rows])
        table = CompiledSlots(totals_by_text.params["keys"].type)
    assert table(keys).tolist() == table(keys).tolist() == list(range(len(keys)))
    index = table._shelves[0][0][: table._words[0, Shelf.USED]]
    assert np.diff(np.flatnonzero(index == 0)).max() < 40


@sl.program
def totals_by_text(keys: Texts, xs: Numbers):
    return xs.group_by(keys).apply(total)


@pytest.mark.parametrize("options", [*PLANS, {"backend": "interp"}])
def test_strings_differ_by_any_byte_and_by_length(options):
    keys = [b"", b"\0", b"\0\0", b"abcde", b"abcdf", b"", b"bbcde", b"abcde"]
    found = sl.compile(totals_by_text, **options)(keys, range(8))
    expected = {b"": 5, b"\0": 1, b"\0\0": 2, b"abcde": 10, b"abcdf": 4, b"bbcde": 6}
    assert [(bytes(key), x) for key, x in found.tolist()] == list(expected.items())


def test_windows_of_bytes_are_keys():
    @sl.program
    def pairs(text: sl.Stream[sl.u8]):
        return text.skip(1).group_by(text.window(2)).apply(total)

    assert plain(sl.compile(pairs, nodes=1)([1, 2, 1, 2])) == [[[1, 2], 4], [[2, 1], 1]]


@pytest.mark.parametrize("options", [*PLANS, {"backend": "interp"}])
def test_keys_that_are_out_of_step(options):
    with pytest.raises(sl.InputError, match=r"'keys' -> 'group_by' .* ends after 2 records"):
        sl.compile(totals, **options)([1, 2], [1, 2, 3])


@sl.kernel
def swing(pushes: sl.Stream[sl.f64]) -> Iterator[sl.f64]:
    angle = 0.0
    for push in pushes:
        for _ in range(8):
            angle += 0.1 * (push - math.sin(angle))
        yield angle


def test_a_heavy_step_has_keys_in_the_lanes_and_on_the_nodes():
    @sl.program
    def program(keys: Numbers, pushes: sl.Stream[sl.f64]):
        return pushes.group_by(keys).apply(swing)

    rng = np.random.default_rng(0)
    arguments = rng.integers(0, 200, 400), rng.random(400)
    expected = plain(sl.compile(program, "interp")(*arguments))
    for options in PLANS:
        exe = sl.compile(program, **options)
        result = exe.run(*arguments)
        assert plain(result.outputs) == expected and "keys over the" in str(exe.plan)
        assert len({span["node"] for span in result.report["timeline"]}) == options["nodes"]


@sl.kernel
def count_with_a_temporary(sizes: sl.Stream[sl.i32]) -> Iterator[sl.i32]:
    seen = sl.scratch(sl.i32, 4)
    for size in sizes:
        seen[0] += 1
        temporary = sl.scratch(sl.i32, size)
        temporary[size - 1] = seen[0]
        yield temporary[size - 1] + temporary[size // 2 - 1]


def test_a_call_that_runs_out_of_scratch_does_not_count_twice():
    @sl.program
    def counts(sizes: sl.Stream[sl.i32], keys: Numbers):
        kernel = count_with_a_temporary
        return sizes.apply(kernel), sizes.group_by(keys).apply(kernel)

    sizes, keys = [[4, 4], [4, 4, 3_000_000, 4]], [[7, 8], [7, 9, 8, 9]]
    chunks = list(sl.compile(counts, nodes=1).stream(sizes, keys))
    assert np.concatenate([x for x, _ in chunks]).tolist() == [1, 2, 3, 4, 5, 6]
    assert np.concatenate([x for _, x in chunks]).tolist() == [1, 1, 2, 1, 2, 2]
