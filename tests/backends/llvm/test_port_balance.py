"""Which extremes become a comparison and a blend, on Intel's cores with 512-bit registers."""

import re
from dataclasses import replace

import numpy as np
import pytest
from harness import everywhere, task_of
from mapping import program_of
from streamlang.backends.common.convention import PLAIN, Variant
from streamlang.backends.common.mapping import RECORDS
from streamlang.backends.llvm import values
from streamlang.backends.llvm.cpu import FAMILIES
from streamlang.backends.native.builds import listing

from streamlang.ir.ops import Op
from streamlang.ir.walk import walk
from streamlang.passes.target import Tuning

INTEL = FAMILIES["avx512"]
KERNEL = """
    def k(a: sl.Array[sl.{0}], b: sl.Array[sl.{0}]) -> sl.Array[sl.{0}]:
        t, run = a.copy(), a[0]
        for c in b:
            for j in range(len(t)):
                {1}
        t[0] = run
        return t
"""
SATURATING = "t[j] = min(max(sl.add_sat(t[j], c), sl.sub_sat(a[j], c)), sl.add_sat(a[j], c))"


def blends(step, cpu):
    task = task_of(program_of(KERNEL.format("i16", step)))
    assembly = listing(task, Variant(RECORDS, PLAIN, Tuning(), None), cpu, "asm")
    return len(re.findall(r"vpcmp\w*w\s.*zmm", assembly))


def test_only_where_the_first_port_is_the_limit():
    assert blends(SATURATING, INTEL) > 0
    assert blends(SATURATING, replace(INTEL, name="znver4")) == 0
    assert blends("t[j] = min(t[j] + c, a[j] - c)", INTEL) == 0


def test_not_where_a_recurrence_is_the_limit():
    assert blends("run = max(sl.sub_sat(max(run, t[j]), c), a[j])", INTEL) == 0


@pytest.mark.parametrize("type", ["i8", "u8", "i16", "u32"])
def test_a_blend_gives_the_extreme(type, monkeypatch, tmp_path):
    def all_extremes(function, cpu):
        found = [x for x in walk(function.body.body) if getattr(x, "op", 0) in (Op.MIN, Op.MAX)]
        return {x for x in found if len(x.args) == 2 and hasattr(x.result.type, "lanes")}

    monkeypatch.setenv("STREAMLANG_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(values, "blended_extremes", all_extremes)
    rows = np.random.default_rng(0).integers(0, 2**32, (70, 5))
    rows = rows.astype(f"{type[0]}{int(type[1:]) // 8}")
    everywhere(program_of(KERNEL.format(type, SATURATING)), rows, rows[0])
