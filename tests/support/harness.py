"""Ways to build and run programs that the tests share."""

import os
import re
from functools import lru_cache

import numpy as np
import pytest
from streamlang.backends.interp.backend import InterpretedTask
from streamlang.backends.llvm import jit
from streamlang.backends.native.backend import NativeTask
from streamlang.backends.native.execution import Execution
from streamlang.backends.native.recipe import Recipe
from streamlang.backends.native.variants import Variants
from streamlang.backends.native.ways import Ways

import streamlang as sl
from streamlang.ir.graph import Map
from streamlang.passes.target import Spread
from streamlang.runtime.arguments.convert import fixed_column, stream_column
from streamlang.runtime.backend import Cancellation, Options
from streamlang.runtime.columns import Fields, for_user


def quick_seeds(count, first=0):
    """An eighth of `count`, or STREAMLANG_SEEDS=start:stop."""
    if wanted := os.environ.get("STREAMLANG_SEEDS"):
        return range(*map(int, wanted.split(":")))
    return range(first, first + -(-count // 8))


def seeds(count, first=0, heavy=()):
    """A test's parameters: the quick seeds and, as slow tests, more up to half of `count`.

    Those that are `heavy` are slow in any case.
    """
    quick = quick_seeds(count, first)
    more = () if os.environ.get("STREAMLANG_SEEDS") else range(quick.stop, first + -(-count // 2))
    return [
        pytest.param(x, marks=pytest.mark.slow) if x in more or x in heavy else x
        for x in (*quick, *more)
    ]


def plain(value):
    """Nested lists that are equal only for the same bits. All NaNs count as one."""
    if isinstance(value, np.generic):
        return plain(value.item())
    if isinstance(value, np.ndarray):
        return plain(value.tolist())
    if isinstance(value, tuple | list | sl.Ragged):
        return [plain(item) for item in value]
    return value.hex() if isinstance(value, float) else value


def outcome(run, *args):
    """What a call gives, or the message of the fault that it meets."""
    try:
        return plain(run(*args))
    except sl.KernelError as error:
        return str(error)


@lru_cache(maxsize=1)
def _graph_of(program):
    """Translating a program takes longer than most runs of it."""
    return program.trace({})


def task_of(program):
    """The task of a program that has one map."""
    (node,) = [node for node in _graph_of(program).operators if isinstance(node, Map)]
    return node.task


def run_task(runner, program, args):
    """Runs a one-map program with a runner of the test's own making."""
    graph = _graph_of(program)
    columns = {
        param: (stream_column if param.is_stream else fixed_column)(arg, param.type, param.name)
        for param, arg in zip(graph.params, args, strict=True)
    }

    def column(node):
        if node in columns:
            return columns[node]
        return Fields(node.type, [column(source) for source in node.inputs])

    (node,) = graph.outputs
    return for_user(runner([*map(column, node.inputs)], [*map(column, node.fixed)], Cancellation()))


def interpreted(program, args, task=None):
    return outcome(run_task, InterpretedTask(task or task_of(program), Options()), program, args)


def native(program, args, spread=None, lanes=None):
    runner = NativeTask(task_of(program), Options(lanes=lanes), spread)
    return outcome(run_task, runner, program, args)


def by_recipe(program, args, recipe):
    ways = Ways(Execution(Variants(task_of(program), Options(), Recipe(Spread.LOOPS))))

    def runner(batches, fixed, cancellation):
        return ways.for_batch(recipe, batches, fixed)(batches, fixed, cancellation)

    return outcome(run_task, runner, program, args)


def everywhere(program, *args):
    """The program's output, having checked that compiled code and the interpreter agree on it."""
    compiled = sl.compile(program, backend=os.environ.get("STREAMLANG_TEST_BACKEND", "native"))
    assert outcome(compiled, *args) == outcome(sl.compile(program, backend="interp"), *args)
    return compiled(*args)


def can_run(cpu):
    """Whether this machine runs the code that is compiled for `cpu`."""
    host = jit.host()
    return cpu.triple == host.triple and all(map(host.has, re.findall(r"\+([^,]+)", cpu.features)))
