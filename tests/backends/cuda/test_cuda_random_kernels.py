"""Device code against the interpreter, on seeded random kernels and graphs."""

import pytest
from carried_arrays import random_carrying
from harness import interpreted, outcome, plain, run_task, seeds, task_of
from mapping import program_of
from random_graphs import random_graph
from random_kernels import random_program
from sources import define
from streamlang.backends.cuda.runner import WIDE_BLOCK, CardTask

import streamlang as sl
from streamlang.passes.target import Spread
from streamlang.runtime.backend import Options


@pytest.mark.parametrize("seed", seeds(6))
def test_both_mappings_give_the_interpreters_output_or_fault(card, on_host, seed):
    source, arguments = random_program(seed)
    program = define(source).program
    expected = interpreted(program, arguments)
    for spread in (Spread.RECORDS, Spread.LOOPS):
        options = Options(lanes=WIDE_BLOCK if seed % 2 else 32)
        runner = CardTask(task_of(program), options, spread=spread)
        for _ in range(2):  # the first run finds out what fits in shared memory
            assert outcome(run_task, runner, program, arguments) == expected, source
    assert bool(on_host) == isinstance(expected, str), source


@pytest.mark.parametrize("seed", seeds(3))
def test_carried_arrays_survive_compaction(card, on_host, seed):
    source, arguments = random_carrying(seed), [range(3), 4]
    program, spread = program_of(source), [Spread.LOOPS, Spread.RECORDS][seed % 3 == 0]
    runner = CardTask(task_of(program), Options(lanes=32), spread=spread)
    assert outcome(run_task, runner, program, arguments) == interpreted(program, arguments), source
    assert not on_host


@pytest.mark.parametrize("seed", seeds(4))
def test_random_graphs(card, seed):
    program, arguments, expected = random_graph(seed)
    strategy = ["single", "balanced", "pipelined", "dynamic"][seed % 4]
    assert plain(sl.compile(program, "cuda", 1 + seed % 3, strategy)(*arguments)) == expected
