"""What keeps lanes apart: idle ones do no harm, and each runs its own iterations of a loop."""

import textwrap
from dataclasses import replace

import pytest
from hand_built import function_of, statements_of
from harness import interpreted, native, task_of
from mapping import program_of
from streamlang.backends.llvm.cpu import FAMILIES

from streamlang.analysis.idle_lanes import stores_needing_masks
from streamlang.analysis.uniformity import Kind, Uniformity
from streamlang.ir import lane_statements as simd
from streamlang.ir import statements as ir
from streamlang.ir.builder import i32
from streamlang.ir.faults import Fault
from streamlang.ir.ops import Op
from streamlang.ir.statements import NO_EXTENT, Const, constant_of
from streamlang.ir.types import BOOL, I32, I64, MAX_LENGTH, U8, Buffer
from streamlang.ir.verifier import verify
from streamlang.ir.walk import definitions
from streamlang.passes.scalar.simplify import simplify
from streamlang.passes.simd.vectorise import vectorise
from streamlang.passes.target import Spread

KERNEL = """
@sl.kernel(inline=False)
def poke(to: sl.Array[sl.i32]) -> None:
    to[2] += 1

def k(x: sl.i32, n: sl.i32, given: sl.Array[sl.i32]) -> sl.i32:
    row, total = sl.scratch(sl.i32, 9), 0
{}
    return total
"""
AVX2, ARRAY, LANES = FAMILIES["avx2"].target, Buffer(I32), 8


def kernel(body):
    return program_of(KERNEL.format(textwrap.indent(body, "    ")))


def summed(bounds, first="pass"):
    return f"for j in range({bounds}):\n  {first}\n  total = total * 3 + j"


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(summed("x, 2 * x"), id="both bounds ragged"),
        pytest.param(
            summed("x", "if total == 5: total = 0; break"), id="an exit from a ragged loop"
        ),
        pytest.param(summed("x, n"), id="joining on the way up"),
        pytest.param(summed("x, -n, -1"), id="joining on the way down"),
        pytest.param(summed("n, x, -1"), id="leaving on the way down"),
        pytest.param(
            "for j in range(2**31 - 9, 2**31 - 1 - x, 5):\n  total += 1\n  if total > 9: break",
            id="a step past the last i32",
        ),
        pytest.param("if x > 3: row[2] = 1\ntotal = row[n - 4]", id="a store in a flat branch"),
        pytest.param("if x > 3: poke(row)\ntotal = row[2]", id="a call in a branch"),
    ],
)
def test_each_lane_gets_its_own_answer(body):
    program, arguments = kernel(body), [[3, 0, 7, 1, 9, 4, 2, 5, 6], 6, [0]]
    assert native(program, arguments, Spread.RECORDS, lanes=4) == interpreted(program, arguments)


def test_lanes_past_the_count_add_nothing_even_if_it_is_negative():
    program = kernel("for j in sl.parallel(x): total += j + n")
    arguments = [[-3, 0, 3, 9], 20, [0]]
    assert native(program, arguments, Spread.LOOPS) == interpreted(program, arguments)


READ = "\ntotal = row[n]"
STORES = {  # and whether the one store needs a mask
    "read after a branch": ("if x: row[1] = 1" + READ, True),
    "read after a uniform branch": ("if n: row[1] = 1" + READ, False),
    "never read again": ("if x: row[1] = 1; total = row[n]", False),
    "read by the other arm": ("if x: row[1] = 1\nelse: total = row[n]", True),
    "read by an arm that has run": ("if x: total = row[n]\nelse: row[1] = 1", False),
    "read by an outer other arm": ("if x:\n  if x > 3: row[1] = 1\nelse: total = row[n]", True),
    "read after a ragged loop": ("for j in range(x): row[j] = 1" + READ, True),
    "read after a uniform loop": ("for j in range(n):\n  if x: row[j] = 1" + READ, True),
    "read by the next trip": ("for j in range(n):\n  total += row[1]\n  if x: row[j] = 1", True),
    "freed after each trip": (
        "for j in range(x):\n  w = sl.scratch(sl.i32, 9); w[j] = 1; total += w[n]",
        False,
    ),
    "kept from a trip": (
        "for j in range(x):\n  row = sl.scratch(sl.i32, 9); row[j] = 1" + READ,
        True,
    ),
    "in a parallel loop": (
        "for j in sl.parallel(n):\n  w = sl.scratch(sl.i32, 9)\n  if x: w[1] = 1\n  total += w[n]",
        True,
    ),
}


@pytest.mark.parametrize("case", STORES)
def test_a_store_is_masked_if_an_idle_lane_may_read_the_array(case):
    body, is_masked = STORES[case]
    function = simplify(task_of(kernel(body)).function)
    assert len(statements_of(function, ir.Store)) == 1
    kinds = Uniformity(function, (Kind.VARYING,))
    assert len(stores_needing_masks(function, kinds)) == is_masked


def lowered(fill, *params, target=AVX2):
    """The lane IR of a callee, which takes a mask first. Each parameter is a type and a kind."""
    types, kinds = zip(*params, strict=True)
    function = vectorise(function_of(fill, *types), kinds, LANES, target, None, 250, 0, 8192)
    verify(function, is_lane_ir=True)
    return function


def heeds_the_mask(function, operand):
    mask, source = function.body.params[0], definitions(function.body).get(operand)
    return operand is mask or any(heeds_the_mask(function, x) for x in getattr(source, "args", ()))


OWN, SHARED = (I32, Kind.VARYING), (I32, Kind.UNIFORM)
TABLE, SCRATCH = (ARRAY, Kind.UNIFORM), (ARRAY, Kind.INTERLEAVED)


def scatter(b, x, *_):
    b.store(b.value(ir.Alloc, [Const(I64, 9)], ARRAY), x, x)


def check(b, x, *_):
    b.add(ir.Check, [b.op(Op.LT, x, 9)], fault=Fault.INDEX)


def agree(b, x, *_):
    b.value(ir.Agree, [x], I32, op=Op.MAX)


def copy_in(b, x, table, scratch, _):
    b.add(ir.Copy, [scratch, table, x])


def store_to_a_parameter(b, x, table, scratch, _):
    b.store(scratch, i32(0), x)


def load_side_by_side(b, x, table, scratch, counter):
    b.load(table, counter)


@pytest.mark.parametrize(
    ("fill", "kind", "operand"),
    [
        (scatter, simd.Scatter, "mask"),
        (check, ir.Check, "ok"),
        (agree, simd.ReduceLanes, "vector"),
        (copy_in, simd.Transpose, "counts"),
        (store_to_a_parameter, simd.VectorStore, "mask"),
        (load_side_by_side, simd.VectorLoad, "mask"),
    ],
)
def test_idle_lanes_take_no_part(fill, kind, operand):
    function = lowered(fill, OWN, TABLE, SCRATCH, (I32, Kind.CONSECUTIVE))
    assert heeds_the_mask(function, getattr(statements_of(function, kind)[-1], operand))


def test_a_uniform_check_drops_details_that_differ_by_lane():
    def fill(b, x, n):
        for detail in (n, x):
            b.add(ir.Check, [b.op(Op.LT, n, 9), detail], fault=Fault.INDEX)

    assert [len(x.details) for x in statements_of(lowered(fill, OWN, SHARED), ir.Check)] == [1, 0]


@pytest.mark.parametrize("order", [1, -1])
def test_a_value_that_only_one_arm_defines_stays_uniform(order):
    def fill(b, x, n):
        arms = [lambda: [b.op(Op.NEG, n)], lambda: [ir.undefined(I32)]]
        return b.branch(b.op(Op.LT, x, 9), *arms[::order])

    assert statements_of(lowered(fill, OWN, SHARED), simd.Splat)[-1].scalar.type is I32


def scratch_of(count):
    return lowered(lambda b, _: b.add(ir.Alloc, [Const(I64, count)], [ARRAY]) and (), OWN)


def test_scratch_is_interleaved_only_if_32_bits_reach_all_of_it():
    most = MAX_LENGTH // LANES
    checks = [statements_of(scratch_of(count), ir.Check)[0] for count in (most, most + 1)]
    assert [constant_of(x.ok) for x in checks] == [True, False]


def test_only_small_scratch_goes_on_the_stack():
    allocs = [statements_of(scratch_of(count), ir.Alloc)[0] for count in (256, 257)]
    assert [x.on_stack for x in allocs] == [True, False]


@pytest.mark.parametrize(
    ("element", "extent", "clamp", "entries"),
    [
        (U8, i32(99), 7, [8]),
        (U8, i32(99), 8, [16]),
        (U8, NO_EXTENT, 7, []),
        (BOOL, i32(99), 7, []),
    ],
)
def test_a_shuffle_is_of_numbers_and_holds_all_that_it_reaches(element, extent, clamp, entries):
    def fill(b, x, table):
        return [b.load(table, b.op(Op.MIN, x, clamp), extent)]

    function = lowered(fill, OWN, (Buffer(element), Kind.UNIFORM))
    assert [x.entries for x in statements_of(function, simd.Lookup)] == entries


def reserving(count, cursor, can_compress):
    def fill(b, x, output):
        b.store(output, b.value(ir.Reserve, [Const(I64, count)], I64, cursor=cursor), x)

    return lowered(fill, OWN, TABLE, target=replace(AVX2, compresses_stores=can_compress))


@pytest.mark.parametrize("miss", [(2, 0, True), (1, 1, True), (1, 0, False)])
def test_only_single_yields_are_compressed_and_only_where_the_machine_can(miss):
    assert statements_of(reserving(1, 0, True), simd.CompressStore)
    assert not statements_of(reserving(*miss), simd.CompressStore)


def test_long_outputs_are_counted_in_64_bits():
    (places,) = statements_of(reserving(2**30, 1, True), simd.PrefixSum)
    assert places.vector.type.element is I64
