"""Every family of processors gets vector code, whichever this machine is."""

import re

import pytest
from harness import can_run, interpreted, native, seeds, task_of
from mapping import program_of
from random_kernels import random_program
from sources import define
from streamlang.backends.common.convention import Variant
from streamlang.backends.common.driver import lower
from streamlang.backends.common.mapping import RECORDS
from streamlang.backends.llvm import jit
from streamlang.backends.llvm.cpu import FAMILIES
from streamlang.backends.native.builds import listing

from streamlang.passes.target import LaneMapping, Spread, Tuning

SOURCE = """
    TABLE = np.arange(16, dtype=np.int8)
    def k(a: sl.Array[sl.u8]) -> sl.i8:
        total = sl.i8(0)
        for x in a:
            total = sl.add_sat(total, TABLE[x & 15])
        return total
"""
INSTRUCTIONS = {
    "sse2": [r"\bpaddsb\s.*xmm"],
    "sse4": [r"\bpaddsb\s.*xmm", r"\bpshufb"],
    "avx2": [r"vpaddsb\s.*ymm", r"vpshufb\s.*ymm"],
    "avx512": [r"vpaddsb\s.*zmm", r"vpshufb\s.*zmm"],
    "neon": [r"sqadd\s.*\.16b", r"\btbl\s"],
}


@pytest.mark.parametrize("family", FAMILIES)
def test_vector_instructions_are_emitted(family):
    text = listing(task_of(program_of(SOURCE)), Variant(RECORDS), FAMILIES[family], "asm")
    assert [pattern for pattern in INSTRUCTIONS[family] if not re.search(pattern, text)] == []


@pytest.mark.parametrize("seed", seeds(15, first=900))
def test_random_kernels_compile_and_where_they_can_run_are_right(seed, monkeypatch):
    cpu = list(FAMILIES.values())[seed % len(FAMILIES)]
    spread = Spread.LOOPS if seed % 3 == 2 else Spread.RECORDS
    source, arguments = random_program(seed)
    program = define(source).program
    if can_run(cpu):
        monkeypatch.setattr(jit, "host", lambda: cpu)
        assert native(program, arguments, spread) == interpreted(program, arguments), source
    else:
        assert "run:" in listing(task_of(program), Variant(LaneMapping(spread)), cpu, "asm")


def test_inner_loops_start_on_a_cache_line():
    text = listing(task_of(program_of(SOURCE)), Variant(RECORDS), FAMILIES["avx2"], "asm")
    assert re.search(r"\.p2align\s+6\n\.LBB", text)


def test_no_mask_register_is_an_argument():
    """LLVM aborts on the call in this seed's kernel if one is."""
    task, variant = (
        task_of(define(random_program(49)[0]).program),
        Variant(RECORDS, tuning=Tuning(1)),
    )
    assert not re.search(r"define .* x i1>", listing(task, variant, FAMILIES["avx512"], "llvm"))
    assert "call" in listing(task, variant, FAMILIES["avx512"], "asm")


STRIPED = """
    def k(a: sl.Array[sl.f32]) -> sl.Array[sl.f32]:
        out = sl.scratch(sl.f32, len(a))
        for z in sl.parallel({stripes}):
            total = sl.f32(0)
            for q in range(len(a) // {stripes}):
                total += a[q * {stripes} + z]
                out[q * {stripes} + z] = total
        return out
"""


@pytest.mark.parametrize("stripes", [2, 4, 8])
@pytest.mark.parametrize("family", ["avx2", "avx512"])
def test_a_few_stripes_get_just_that_many_lanes(family, stripes):
    program = program_of(STRIPED.format(stripes=stripes))
    lowered = lower(task_of(program), FAMILIES[family].target, Variant(LaneMapping(Spread.LOOPS)))
    assert lowered.lanes == stripes
    arguments = [[range(length) for length in (0, 7, 24, 100)]]
    assert native(program, arguments, Spread.LOOPS) == interpreted(program, arguments)
