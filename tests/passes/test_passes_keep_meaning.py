"""Each pass before the lanes leaves valid IR that the interpreter gives the same answers for."""

from dataclasses import replace

import pytest
from harness import define, interpreted, seeds, task_of
from random_kernels import random_program
from streamlang.backends.llvm.cpu import FAMILIES

from streamlang.ir.verifier import verify
from streamlang.passes.inline import inline
from streamlang.passes.pipeline import scalar_passes
from streamlang.passes.target import Spread, Variant
from streamlang.passes.uniformity import Kind


@pytest.mark.parametrize("seed", seeds(36, first=500))
def test_each_pass(seed):
    source, arguments = random_program(seed)
    program = define(source).program
    arguments = [arguments[0][:5], arguments[1][:5], *arguments[2:]]
    task = task_of(program)
    expected, function = interpreted(program, arguments), task.function
    record = (Kind.INTERLEAVED, Kind.VARYING, Kind.VARYING)
    kinds = record + (Kind.UNIFORM,) * (len(function.body.params) - len(record))
    passes = scalar_passes(FAMILIES["avx2"].target, Variant(Spread.RECORDS), kinds)
    for number, step in enumerate([inline, *passes]):
        function = step(function)
        verify(function)
        found = interpreted(program, arguments, replace(task, function=function))
        if isinstance(expected, str):  # a moved check still finds the record, if not the line
            assert isinstance(found, str), f"pass {number} lost a fault\n{source}"
        else:
            assert found == expected, f"pass {number} changed the output\n{source}"
