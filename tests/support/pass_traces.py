"""Runs the passes one at a time, to see which of them change a kernel."""

from dataclasses import replace

from harness import interpreted, task_of
from streamlang.backends.common.mapping import LOOPS, RECORDS
from streamlang.backends.llvm.cpu import FAMILIES

from streamlang.analysis.uniformity import Kind
from streamlang.ir.printer import format_function
from streamlang.ir.statements import Parallel
from streamlang.ir.walk import contains
from streamlang.passes.manager import run_passes
from streamlang.passes.pipeline import Pipeline
from streamlang.passes.scalar.inline import inline_calls
from streamlang.passes.target import Tuning

_ALWAYS_FIRE = {"simplify", "lower_parallel_loops", "drop_waived_checks", "exchange_entries"}


def passes_that_fire(program, arguments, alone=False, **choices):
    """Each of them must leave valid IR, for which the interpreter gives the same answers.

    The kernel's first parameter differs between lanes or, if it runs `alone`, none does.
    """
    task, fired = task_of(program), set()
    expected, function = interpreted(program, arguments), inline_calls(task.function)
    params = function.body.params
    kinds = tuple(Kind.VARYING if x.name == params[0].name else Kind.UNIFORM for x in params)
    tuning = Tuning(
        auto_parallelise=not contains(function.body, Parallel),
        transpose_scratch=True,
        group_iterations=True,
        **choices,
    )
    pipeline = Pipeline(FAMILIES["avx2"].target, LOOPS if alone else RECORDS, tuning)
    for step in pipeline.function_passes(None if alone else kinds):
        before, function = function, run_passes(function, [step])
        if step.name not in _ALWAYS_FIRE and format_function(function) != format_function(before):
            fired.add(step.name)
            found = interpreted(program, arguments, replace(task, function=function))
            # A check that has been moved still finds the record, if not the line.
            is_same = isinstance(found, str) if isinstance(expected, str) else found == expected
            assert is_same, f"{step.name} changed the output"
    return fired
