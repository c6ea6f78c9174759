"""Guards that no kernel in `test_guards.py` can single out. Each test has a plain case too."""

from types import SimpleNamespace

import pytest
from hand_built import function_of, statements_of

from streamlang.analysis.dependence import Dependences
from streamlang.analysis.inequalities import Facts
from streamlang.analysis.uniformity import Kind
from streamlang.ir import statements as ir
from streamlang.ir.builder import i32
from streamlang.ir.ops import Op
from streamlang.ir.statements import NO_EXTENT, Const
from streamlang.ir.types import F32, I32, I64, U8, Buffer
from streamlang.ir.verifier import verify
from streamlang.passes.loops.auto_parallelise import auto_parallelise
from streamlang.passes.loops.gather_packing import pack_gathers
from streamlang.passes.loops.unroll_and_jam import unroll_and_jam
from streamlang.passes.parallel.exchange import exchange_entries
from streamlang.passes.parallel.transposition import transpose_scratch
from streamlang.passes.scalar.zeroing_elimination import eliminate_zeroing

ARRAY, FOUR = Buffer(I32), Const(I64, 4)


def test_jamming_leaves_a_nest_that_holds_a_parallel_loop():
    def is_jammed(prologue):
        def fill(b, n):
            def outer(_):
                prologue(b, n)
                b.count(i32(0), n, (), lambda j: None)

            b.count(i32(0), n, (), outer, unroll=2)

        function = unroll_and_jam(function_of(fill, I32), None, registers=12, largest_body=200)
        return len(statements_of(function, ir.For)) > 2

    assert is_jammed(lambda b, n: None)
    assert not is_jammed(lambda b, n: b.parallel(n, lambda i: None))


def is_parallelised(step, **attributes):
    """Of a loop that carries a float, whose next value is `step(builder, total, a float)`."""

    def fill(b, n, x):
        return b.count(i32(0), n, [x], lambda _, total: [step(b, total, x)], **attributes)

    function = auto_parallelise(function_of(fill, I32, F32), 16, 8)
    return isinstance(function.body.body[-1], ir.Parallel)


def add(b, total, x):
    return b.op(Op.ADD, total, x, fast=True)


def test_a_loop_that_is_to_stay_in_order_is_not_parallelised():
    assert is_parallelised(add) and not is_parallelised(add, in_order=True)


def test_a_loop_round_a_parallel_one_is_not_parallelised():
    def step(b, total, x):
        b.parallel(i32(9), lambda i: None)
        return add(b, total, x)

    assert not is_parallelised(step)


def test_only_a_select_may_take_two_totals():
    assert is_parallelised(lambda b, t, x: b.op(Op.SELECT, b.op(Op.LT, x, 1), add(b, t, x), t))
    assert not is_parallelised(lambda b, t, x: b.op(Op.FMA, x, add(b, t, x), t))


@pytest.mark.parametrize(
    ("gaps", "stride", "extent", "are_apart"),
    [([1], 4, 9, True), ([1], 2, 9, False), ([1], 4, 8, False), ([128, 128], 4, 9, False)],
)
def test_rows_are_apart_only_if_of_one_shape_and_too_near_to_wrap(gaps, stride, extent, are_apart):
    def fill(b, array, row):
        other = row
        for gap in gaps:
            other = b.op(Op.ADD, other, gap)
        first = b.view(array, row, FOUR, i32(9))
        return first, b.view(array, other, Const(I64, stride), i32(extent))

    function = function_of(fill, ARRAY, U8)
    assert Dependences(function, Facts(function)).no_alias(*function.body.results) == are_apart


@pytest.mark.parametrize(
    ("rows", "columns", "is_packed"),
    [(i32(4), i32(4), True), (NO_EXTENT, i32(4), False), (i32(4), NO_EXTENT, False)],
)
def test_a_gather_is_packed_only_from_a_matrix_of_known_shape(rows, columns, is_packed):
    def fill(b, matrix, query, n, own):
        def inner(j, total):
            row = b.view(matrix, b.load(query, j), FOUR, rows)
            return [b.op(Op.ADD, total, b.load(row, own, columns))]

        return b.count(i32(0), n, [own], lambda _, total: b.count(i32(0), n, [total], inner))

    kinds = (Kind.UNIFORM,) * 3 + (Kind.VARYING,)
    function = pack_gathers(function_of(fill, ARRAY, ARRAY, I32, I32), kinds, longest_row=256)
    assert bool(statements_of(function, ir.Alloc)) == is_packed


@pytest.mark.parametrize(("op", "is_zeroed"), [(Op.MAX, False), (Op.MIN, True)])
def test_zeroing_is_skipped_only_where_lanes_agree_on_the_longest(op, is_zeroed):
    def fill(b, n):
        array = b.value(ir.Alloc, [b.convert(b.value(ir.Agree, [n], I32, op=op), I64)], ARRAY)
        b.count(i32(0), n, (), lambda j: b.store(array, j, j))

    (alloc,) = statements_of(eliminate_zeroing(function_of(fill, I32)), ir.Alloc)
    assert alloc.zeroed == is_zeroed


@pytest.mark.parametrize(("rows", "is_transposed"), [(i32(4), True), (NO_EXTENT, False)])
def test_scratch_is_transposed_only_if_its_height_is_known(rows, is_transposed):
    def fill(b):
        matrix = b.value(ir.Alloc, [Const(I64, 16)], ARRAY)
        b.parallel(i32(4), lambda i: b.store(b.view(matrix, i, FOUR, rows), i32(3), i, i32(4)))

    (store,) = statements_of(transpose_scratch(function_of(fill)), ir.Store)
    assert (store.index != i32(3)) == is_transposed


def values_exchanged(work, is_ragged=False, **attributes):
    """How many values a fold over the lanes sends, if its next state is `work(builder, names)`."""

    def fill(b, table, written, n):
        def fold(record):
            def body(i, state):
                names = {"table": table, "written": written, "record": record}
                return [work(b, SimpleNamespace(i=i, state=state, **names))]

            stop = record if is_ragged else n
            (state,) = b.count(i32(0), stop, [n], body, **{"exchange": True} | attributes)
            b.store(written, record, state)

        b.parallel(n, fold)
        b.count(i32(0), n, (), lambda i: None, exchange=True)  # not on the lanes

    function = exchange_entries(function_of(fill, ARRAY, ARRAY, I32), block=8)
    verify(function)
    return sum(x.exchanged for x in statements_of(function, ir.Alloc))


def entry(b, x):
    return b.load(x.table, x.i)


def entry_after_an_exit(b, x):
    b.add(ir.Exit, [b.op(Op.EQ, x.i, 3), x.state])
    return entry(b, x)


@pytest.mark.parametrize(
    "changes", [{"exchange": False}, {"step": 2}, {"is_ragged": True}], ids=str
)
def test_entries_are_exchanged_only_in_a_plain_loop_that_asks(changes):
    assert values_exchanged(entry) == 1 and values_exchanged(entry, **changes) == 0


@pytest.mark.parametrize(
    "work",
    [
        entry_after_an_exit,
        pytest.param(lambda b, x: b.op(Op.MUL, x.state, 3), id="the state"),
        pytest.param(lambda b, x: b.op(Op.NEG, b.op(Op.NEG, x.state)), id="the state, indirectly"),
        pytest.param(lambda b, x: b.load(x.written, x.i), id="memory that is written"),
        pytest.param(lambda b, x: b.value(ir.Agree, [x.i], I32, op=Op.MAX), id="an agreement"),
        pytest.param(
            lambda b, x: b.load(b.branch(ir.TRUE, *[lambda: [x.table]] * 2)[0], x.record),
            id="a buffer",
        ),
    ],
)
def test_work_that_cannot_be_dealt_over_the_lanes_is_not_exchanged(work):
    assert values_exchanged(work) == 0
