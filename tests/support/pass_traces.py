"""Runs the passes one at a time, to see which of them change a kernel."""

import contextlib
from dataclasses import replace
from unittest import mock

from harness import interpreted, task_of
from streamlang.backends.llvm.cpu import FAMILIES

from streamlang.analysis.uniformity import Kind
from streamlang.ir.printer import format_function
from streamlang.ir.statements import Parallel
from streamlang.ir.verifier import verify
from streamlang.ir.walk import contains
from streamlang.passes import pipeline
from streamlang.passes.scalar.inline import inline
from streamlang.passes.target import Spread, Variant

NAMES = {
    "forward_memory": "forward_stores",
    "eliminate_checks": "eliminate_checks",
    "hoist": "hoist_invariants",
    "precheck": "distribute_checks",
    "skip_zeroing": "eliminate_zeroing",
    "find_parallel_loops": "auto_parallelise",
    "transpose_scratch": "transpose_scratch",
    "group_by_path": "group_iterations",
    "tabulate": "pack_gathers",
    "drop_signs": "unsign_divisions",
    "predicate": "if_convert",
    "carry_stores": "predictive_commoning",
    "segment_loops": "split_ragged_loops",
    "unroll_and_jam": "unroll_and_jam",
}


def passes_that_fire(program, arguments, alone=False):
    """Each of them must leave valid IR, for which the interpreter gives the same answers.

    The kernel's first parameter differs between lanes or, if it runs `alone`, none does.
    """
    task, fired = task_of(program), set()
    expected, function = interpreted(program, arguments), inline(task.function)

    def watching(name, step):
        def watched(before, *rest):
            verify(after := step(before, *rest))
            if format_function(after) != format_function(before):
                fired.add(name)
                found = interpreted(program, arguments, replace(task, function=after))
                # A check that has been moved still finds the record, if not the line.
                is_same = isinstance(found, str) if isinstance(expected, str) else found == expected
                assert is_same, f"{name} changed the output"
            return after

        return watched

    first = function.body.params[0].name
    own = [Kind.VARYING if x.name == first else Kind.UNIFORM for x in function.body.params]
    finding = not contains(function.body, Parallel)
    variant = Variant(Spread.LOOPS, finding=finding, transposing=True, grouping=True)
    settings = (variant, None) if alone else (Variant(Spread.RECORDS), tuple(own))
    with contextlib.ExitStack() as stack:
        for old, name in NAMES.items():
            step = watching(name, getattr(pipeline, old))
            stack.enter_context(mock.patch.object(pipeline, old, step))
        for step in pipeline.scalar_passes(FAMILIES["avx2"].target, *settings):
            function = step(function)
    return fired
