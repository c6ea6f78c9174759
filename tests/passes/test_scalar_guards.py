"""Near misses for the passes that always fire, and so are judged by what they leave."""

from dataclasses import replace

import pytest
from hand_built import function_of, statements_of
from harness import interpreted, task_of
from mapping import program_of

from streamlang.ir import statements as ir
from streamlang.ir.builder import UNIT_STRIDE, i32
from streamlang.ir.faults import Fault
from streamlang.ir.ops import Op
from streamlang.ir.types import BOOL, F32, I32, I64, Buffer, Vector
from streamlang.ir.verifier import verify
from streamlang.passes.scalar.check_elimination import drop_waived_checks
from streamlang.passes.scalar.simplify import simplify

KERNEL = """
ONE, TWO = np.arange(4, dtype="i4"), np.arange(4, dtype="i4") * 2

def k(x: sl.i32) -> sl.f64:
    p, q, f = x > 0, x & 1 == 1, sl.f64(x) * -0.0
    {}
"""
NEAR_MISSES = {
    "casts to two types": "return sl.i32(sl.u8(x)) + sl.i32(sl.i8(x))",
    "two tables": "return ONE[x & 3] + TWO[x & 3]",
    "a cast through fewer bits": "return sl.u32(sl.i16(x))",
    "a cast through a float": "return sl.u32(sl.f32(sl.u32(x)))",
    "a cast through an integer": "return sl.i64(sl.f32(x) / 4)",
    "adding a float's zero": "return f + 0.0",
    "a flag and its negation": "return sl.i32((not p) & p)",
    "an integer or its complement": "return ~x | x",
    "a flag or another's negation": "return sl.i32((not q) | p) + 2 * sl.i32(p | (not q))",
    "a flag or a test of it": "return sl.i32((p & q) | p) + 2 * sl.i32(p | (p & q))",
    "one trip with an exit": "for _ in range(1):\n        if p: return 1.0\n    return f",
}


@pytest.mark.parametrize("case", NEAR_MISSES)
def test_simplifying_keeps_the_answer(case):
    program, arguments = program_of(KERNEL.format(NEAR_MISSES[case])), [[-2, -1, 2, 200, 2**24 + 1]]
    task = task_of(program)
    simpler = replace(task, function=simplify(task.function))
    verify(simpler.function)
    assert interpreted(program, arguments, simpler) == interpreted(program, arguments)


def test_an_exact_sum_is_not_shared_with_one_that_may_be_regrouped():
    function = function_of(lambda b, x: [b.op(Op.ADD, x, x, fast=f) for f in (True, False)], F32)
    assert [x.fast for x in statements_of(simplify(function), ir.Compute)] == [True, False]


def test_two_constants_that_do_not_fold_are_not_swapped_for_ever():
    verify(simplify(function_of(lambda b: [b.op(Op.ADD, i32(1), ir.undefined(I32))])))


@pytest.mark.parametrize("has_scratch", [False, True])
def test_a_loop_of_one_trip_stays_to_free_its_scratch(has_scratch):
    def fill(b, given, size):
        def body(i):
            b.store(b.value(ir.Alloc, [size], given.type) if has_scratch else given, i, i)

        b.count(i32(0), i32(1), (), body)

    function = simplify(function_of(fill, Buffer(I32), I64))
    assert len(statements_of(function, ir.For)) == has_scratch


def test_a_first_value_that_is_never_read_is_dropped_with_its_use():
    def fill(b, x):
        def body(_):
            b.add(ir.Exit, [b.op(Op.LT, x, 9), x])
            return [b.op(Op.MUL, x, 3)]

        return b.add(ir.While, [b.op(Op.NEG, x)], [I32], [b.block([ir.Value(I32)], body)])

    verify(simplify(function_of(fill, I32)))


def test_a_branch_between_vectors_becomes_a_select_by_a_vector():
    def fill(b, flag, x, y):
        return b.branch(flag, lambda: [x], lambda: [y])

    function = simplify(function_of(fill, BOOL, *[Vector(I32, 4)] * 2, is_lane_ir=True))
    verify(function, is_lane_ir=True)
    assert not statements_of(function, ir.If)


def test_a_view_that_gives_each_lane_an_address_is_not_its_buffer():
    def fill(b, array):
        args = [array, ir.Const(Vector(I32, 4), 0), UNIT_STRIDE, ir.NO_EXTENT]
        return [b.value(ir.View, args, Vector(array.type, 4))]

    (result,) = simplify(function_of(fill, Buffer(I32), is_lane_ir=True)).body.results
    assert isinstance(result.type, Vector)


def test_the_size_of_scratch_is_checked_even_where_nothing_else_is():
    program = program_of("def k(x: sl.i32) -> sl.i32:\n    return sl.scratch(sl.i32, x)[3]")
    function = drop_waived_checks(task_of(program).function, checked=False)
    assert {x.fault for x in statements_of(function, ir.Check)} == {Fault.SIZE}
