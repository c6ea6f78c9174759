"""What makes a card fast, as far as the driver's calls and the assembler can show it."""

import re
from collections.abc import Iterator

import numpy as np
import pytest
from command_line import streamlang
from harness import interpreted, outcome, seeds
from mapping import program_of
from small_kernels import Ints
from stand_in_card import PTXAS, registers_and_spills
from streamlang.backends.cuda import cards, occupancy

import streamlang as sl

LOOKUP = "def k(x: sl.i32, a: sl.Array[sl.i32]) -> sl.i32:\n    return a[x]"
SQUARES = """
    def k(x: sl.i32) -> sl.i32:
        table = sl.scratch(sl.i32, x)
        for i in range(x):
            table[i] = i * i
        return table[x // 2]
"""


def threads(launch):
    return launch.blocks * launch.threads


def test_a_batch_is_one_pinned_copy_and_a_table_stays_until_it_changes(stand_in):
    exe, table = sl.compile(program_of(LOOKUP), "cuda"), np.arange(5000, dtype="i4")
    for _ in range(3):
        assert exe(range(100), table).tolist() == list(range(100))
    (first, *batches) = stand_in.uploads
    assert first.size == table.nbytes and len(batches) == len(stand_in.launches) == 3
    assert all(x.is_pinned and x.size < 2000 for x in batches)
    for place in (1, 4999):  # the first is not among the bytes by which it is looked up
        table[place] = -7
        assert exe([place], table).tolist() == [-7]


def test_every_multiprocessor_gets_a_warp_and_then_blocks_widen(stand_in):
    stand_in.attributes["MULTIPROCESSOR_COUNT"] = 4
    exe = sl.compile(program_of("def k(x: sl.i32) -> sl.i32:\n    return x * x"), "cuda")
    for count in (128, 256, 20_000):
        assert exe(range(count)).tolist() == [x * x for x in range(count)]
    shapes = [(x.blocks, x.threads) for x in stand_in.launches]
    assert shapes[:2] == [(4, 32), (4, 64)] and shapes[2][0] == 8 and shapes[2][1] >= 128
    assert "bar.sync" not in (ptx := stand_in.launches[-1].ptx) and "bar.red" not in ptx


@pytest.mark.parametrize("bad", [None, 777])
def test_the_warps_of_a_block_take_their_own_ways(card, on_host, bad):
    program = program_of("""
        def k(x: sl.i32) -> sl.i32:
            steps = 0
            while x != 1:
                x, steps = 3 * x + 1 if x % 2 else x // 2, steps + 100 // (x + 1) // 100 + 1
            return steps
    """)
    xs = [-1 if k == bad else 1 + k // 32 % 3 * k for k in range(1003)]
    assert outcome(sl.compile(program, "cuda"), xs) == interpreted(program, [xs])
    assert bool(on_host) == bool(bad)


def test_scratch_is_known_to_be_shared_when_compiling_and_may_pass_48_kb(stand_in, monkeypatch):
    monkeypatch.setattr(occupancy, "USUAL_WARPS", 16)
    stand_in.attributes["MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"] = 228 << 10
    exe = sl.compile(program_of(SQUARES), "cuda")
    for _ in range(2):
        assert exe([80] * 600).tolist() == [1600] * 600
    first, second = stand_in.launches[0], stand_in.launches[-1]
    assert "ld.shared" not in first.ptx and "ld.shared" in second.ptx
    assert not re.search(r"\b(ld|st)\.[bus]\d", first.ptx + second.ptx)  # generic accesses
    assert second.shared > 48 << 10


def test_more_fixed_arguments_than_a_kernel_may_have_parameters(card, on_host):
    names = [f"a{k}" for k in range(520)]
    parameters = ", ".join(f"{x}: sl.i32" for x in names)
    program = program_of(f"def k(x: sl.i32, {parameters}) -> sl.i32:\n    return x + a0 * a519")
    assert sl.compile(program, "cuda")([1, 2], *range(2, 522)).tolist() == [1043, 1044]
    assert not on_host


def narrow_kernel(seed):
    """Mostly of the operations that an H100 has for two 16-bit halves."""
    rng = np.random.default_rng(seed)
    cell, names = rng.choice(["sl.i16", "sl.u16"]), ["a", "b", "row[j]", "row[j - 1]"]

    def term(depth):
        if not depth:
            return rng.choice(names)
        forms = ["({} + {})", "({} - {})", "min({}, {})", "max({}, {})", "({} ^ {})"] * 4
        forms += ["({} * {})", "({} if a < b else {})"]
        return rng.choice(forms).format(term(depth - 1), term(depth - 1))

    return (
        f"""
        def k(x: sl.Array[{cell}]) -> {cell}:
            row, a = sl.scratch({cell}, 4), {cell}(len(x))
            for b in x:
                for j in range(1, 4):
                    row[j] = {term(4)}
                    a = {term(3)}
            return a + row[3]
    """,
        np.dtype(f"{cell[3]}2"),
    )


@pytest.mark.parametrize("seed", seeds(3))
def test_a_card_that_packs_takes_two_narrow_records_in_a_thread(stand_in, on_host, seed):
    stand_in.attributes |= {"COMPUTE_CAPABILITY_MAJOR": 9, "COMPUTE_CAPABILITY_MINOR": 0}
    (source, dtype), rng = narrow_kernel(seed), np.random.default_rng(seed)
    xs = [rng.integers(0, 1 << 16, rng.integers(3)).astype(dtype) for _ in range(531)]
    exe = sl.compile(program := program_of(source), "cuda")
    for _ in range(2):
        assert outcome(exe, xs) == interpreted(program, [xs]), source
    assert re.search(r"(min|max)\.[su]16x2", stand_in.launches[-1].ptx) and not on_host


def test_tuning_tries_other_bounds_on_the_registers_and_keeps_the_best(stand_in, monkeypatch):
    def timed(run, choice):
        run(choice)
        return abs(choice.warps - 32) + 1

    monkeypatch.delenv("STREAMLANG_TUNING", raising=False)
    monkeypatch.setattr(occupancy, "_timed", timed)
    monkeypatch.setattr(occupancy, "_EARNING_SECONDS", 0)
    monkeypatch.setattr(occupancy, "_EARNING_LAUNCHES", 0)
    for _ in range(2):
        program = program_of("def k(x: sl.i32) -> sl.i32:\n    return x * 4321")
        assert sl.compile(program, "cuda")(range(1100))[-1] == 1099 * 4321
    bounds = [int(re.findall(r"\.minnctapersm (\d+)", x.ptx)[0]) for x in stand_in.launches]
    assert len(bounds) == 1 + 3 * 3 + 1 and len(set(bounds)) == 3
    assert bounds[0] * 32 == bounds[-1] * occupancy.USUAL_WARPS


def test_a_launch_of_few_warps_gives_each_more_registers(stand_in):
    exe = sl.compile(program_of("def k(x: sl.i32) -> sl.i32:\n    return x * 1234"), "cuda")
    assert [exe(range(n))[-1] for n in (1024, 1025)] == [1023 * 1234, 1024 * 1234]
    assert [re.findall(r"\.minnctapersm (\d+)", x.ptx) for x in stand_in.launches] == [["4"], ["6"]]


def test_a_rejected_module_says_why_and_an_accepted_one_is_assembled_once(stand_in):
    source, stand_in.complaint = "def k(x: sl.i32) -> sl.i32:\n    return x * 8765", "line 9: no"
    with pytest.raises(sl.Error, match=r"INVALID_PTX.*: line 9: no"):
        sl.compile(program_of(source), "cuda")([1])
    stand_in.complaint = ""
    for _ in range(2):
        cards._found.cache_clear()
        assert sl.compile(program_of(source), "cuda")([1]).tolist() == [8765]
    assert len(stand_in.assembled) == 1


@sl.kernel
def compose(f: tuple[sl.i32, sl.i32], g: tuple[sl.i32, sl.i32]) -> tuple[sl.i32, sl.i32]:
    """Associative, but not commutative."""
    return f[0] * g[0], f[1] * g[0] + g[1]


@sl.kernel
def line(x: sl.i32) -> tuple[sl.i32, sl.i32]:
    return x | 1, x


@pytest.mark.parametrize("how", ["scan", "reduce"])
@pytest.mark.parametrize("count", [4096, 10_001])
def test_an_associative_scan_takes_many_threads(stand_in, on_host, how, count):
    @sl.program
    def program(xs: Ints):
        return getattr(xs.map(line), how)(compose, (3, 5), associative=True)

    exe = sl.compile(program, "cuda")
    assert outcome(exe, range(count)) == outcome(sl.compile(program, nodes=1), range(count))
    assert "in parts" in str(exe.plan) and not on_host
    assert sum(threads(x) > 32 for x in stand_in.launches) >= 2 + (how == "scan")


@sl.kernel
def checked_sum(total: sl.i64, x: sl.i64, banned: sl.i64) -> sl.i64:
    assert x != banned
    return total + x


@pytest.mark.parametrize("banned", [-1, 6400, 6401])
def test_a_reduction_in_parts_checks_the_first_record_of_each(card, banned):
    @sl.program
    def program(xs: Ints, banned: sl.i64):
        return xs.reduce(checked_sum, 5, associative=True, banned=banned)

    exe, arguments = sl.compile(program, "cuda", 1), (range(9000), banned)
    assert outcome(exe, *arguments) == outcome(sl.compile(program, nodes=1), *arguments)
    assert "in parts" in str(exe.plan)


def test_a_keyed_stream_takes_a_thread_for_each_key(stand_in, on_host):
    @sl.kernel
    def running(xs: Ints) -> Iterator[sl.i32]:
        total = 0
        for x in xs:
            total += x
            yield total

    @sl.program
    def program(keys: Ints, xs: Ints):
        return xs.group_by(keys).apply(running)

    arguments = np.arange(3000) % 500, np.arange(3000)
    assert outcome(sl.compile(program, "cuda"), *arguments) == outcome(
        sl.compile(program), *arguments
    )
    assert max(map(threads, stand_in.launches)) >= 500 and not on_host


@pytest.mark.parametrize("app", ["align", "hmm"])
@pytest.mark.slow
def test_the_apps_pool_their_work_in_few_launches(stand_in, app):
    stand_in.attributes["MULTIPROCESSOR_COUNT"] = 132
    assert streamlang(f"run {app} --backend cuda").status == 0
    assert len({x.ptx for x in stand_in.launches}) * 2 >= len(stand_in.launches)


@pytest.mark.skipif(not PTXAS, reason="needs ptxas")
@pytest.mark.parametrize("app", ["align", "hmm"])
@pytest.mark.slow
def test_the_apps_busiest_kernels_leave_room_for_24_warps(app):
    listing = streamlang(f"compile {app} --backend cuda --emit ptx").out
    registers, spilled = registers_and_spills(re.split(r"(?m)^// .*: a record in .*\n", listing)[1])
    assert registers <= 80 and spilled <= 300
