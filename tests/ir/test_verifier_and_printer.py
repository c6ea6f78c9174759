import pytest
from harness import task_of
from mapping import program_of

from streamlang.ir import lane_statements as simd
from streamlang.ir.builder import Builder, i32
from streamlang.ir.operands import Effect
from streamlang.ir.ops import Op
from streamlang.ir.printer import digest, format_function
from streamlang.ir.statements import (
    TRUE,
    Alloc,
    Check,
    Compute,
    Const,
    Exit,
    Function,
    Statement,
    Value,
    Yield,
)
from streamlang.ir.types import BOOL, F32, I32, I64, Buffer, Vector
from streamlang.ir.verifier import InvalidIR, verify

ONE = Const(I64, 1)


def leaks_from_a_region(b, x):
    inner = []
    b.branch(TRUE, lambda: inner.append(b.op(Op.NEG, x)))
    return inner


def defines_twice(b, x):
    b.op(Op.NEG, x)
    b.append(b.statements[-1])


@pytest.mark.parametrize(
    ("fill", "rule"),
    [
        (lambda b, x: [Value(I32, "stray")], "cannot see %stray"),
        (leaks_from_a_region, "cannot see"),
        (defines_twice, "again"),
        (lambda b, x: b.add(Compute, [x, x], [F32], op=Op.ADD), r"where \[f32, f32\] belong"),
        (lambda b, x: b.add(Compute, [x], [I32], op=Op.ADD), "add takes 2 operands"),
        (lambda b, x: b.add(Check, [x]), "ok must be a bool"),
        (lambda b, x: b.add(Alloc, [x], [Buffer(I32)], zerod=False), "count must be an i64"),
        (lambda b, x: b.add(Alloc, [ONE], [Buffer(I32)], zerod=False), "has no attribute .*zerod"),
        (lambda b, x: b.add(Compute, [x, x], [I32]), "lacks .*op"),
        (lambda b, x: b.add(simd.LaneNumbers, [], [Vector(I32, 4)]), "only lane IR"),
        (lambda b, x: b.add(Exit, [TRUE]), "is not directly in a loop"),
        (lambda b, x: b.add(Yield, [x]), "is in a kernel that returns"),
        (lambda b, x: b.branch(TRUE, lambda: [x]), r"has \[\] where \[i32\] belong"),
        (lambda b, x: b.count(i32(0), x, [x], lambda i, y: []), r"has \[\] where \[i32\] belong"),
    ],
)
def test_the_verifier_names_the_broken_rule(fill, rule):
    b = Builder()
    with pytest.raises(InvalidIR, match=rule):
        verify(Function("f", b.block([Value(I32, "x")], lambda x: fill(b, x))))


@pytest.mark.parametrize(
    ("fill", "rule"),
    [
        (lambda b, a, v, m: b.add(simd.Gather, [], [v.type]), "takes 3"),
        (lambda b, a, v, m: b.add(simd.Gather, [a, m, m], [v.type]), "offsets must be an integer"),
        (lambda b, a, v, m: b.add(simd.VectorLoad, [a, v], [v.type]), "mask must be a bool a lane"),
        (lambda b, a, v, m: b.add(simd.VectorLoad, [a, m], [Vector(I32, 8)]), "mixes"),
        (lambda b, a, v, m: b.add(simd.VectorLoad, [a, m], [Vector(F32, 4)]), "f32"),
        (lambda b, a, v, m: b.add(simd.Splat, [v], [v.type]), "scalar must be no vector"),
        (lambda b, a, v, m: b.branch(m, lambda: None), "must be a bool"),
        (lambda b, a, v, m: b.parallel(i32(4), lambda i: None), "is not lane IR"),
    ],
)
def test_lane_ir_is_verified(fill, rule):
    b, params = Builder(), [Value(x) for x in (Buffer(I32), Vector(I32, 4), Vector(BOOL, 4))]
    with pytest.raises(InvalidIR, match=rule):
        verify(Function("f", b.block(params, lambda *x: fill(b, *x) and None)), is_lane_ir=True)


def test_a_statement_that_declares_no_effects_has_them_all():
    class Unknown(Statement):
        pass

    assert Unknown.effects == Effect.ANY and Compute.effects == Effect.NONE


def test_the_printed_form():
    b = Builder()
    body = b.block(
        [Value(I32, "n")],
        lambda n: b.count(i32(0), n, [i32(1)], lambda i, x: [b.op(Op.MUL, x, i)], step=2),
    )
    assert [
        x.split("#")[0].rstrip() for x in format_function(Function("f", body)).splitlines()
    ] == [
        "kernel f(%n.0: i32):",
        "  %1: i32 = for 0:i32, %n.0, 1:i32 step=2",
        "  do(%i.2: i32, %3: i32):",
        "    %4: i32 = mul %3, %i.2",
        "    give %4",
        "  return %1",
    ]


def test_the_digest_tells_apart_all_that_changes_the_code():
    source = "def k(x: sl.f64, n: sl.i32) -> sl.f64:\n    return x * ZERO + TABLE[n]"

    def digest_with(zero=0.0, table=(1.0, 2.0), **options):
        program = program_of(source)
        kernel = program.function.__globals__["k"]
        kernel.source._globals.update(ZERO=zero, TABLE=table)
        vars(kernel).update(options)
        return digest(task_of(program).function)

    changes = [{}, {"zero": -0.0}, {"table": (1.0, 3.0)}, {"checked": False}, {"fastmath": True}]
    assert len({digest_with(**change) for change in changes * 2}) == len(changes)
