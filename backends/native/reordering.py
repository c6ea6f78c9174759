"""Puts what the lanes have yielded back in the order of the records that it came from."""

from functools import cache

import numpy as np

from streamlang.errors import NOWHERE
from streamlang.ir.builder import Builder, i32
from streamlang.ir.compose import make_task
from streamlang.ir.layout import ArrayParts, allocate
from streamlang.ir.ops import Op
from streamlang.ir.statements import Operand, Operands
from streamlang.ir.types import I32, I64, Array
from streamlang.passes.target import Tuning
from streamlang.runtime.backend import Cancellation
from streamlang.runtime.columns import NDArray, as_array, elements

from ..common.convention import Variant, stable_order
from ..common.launch import Launcher
from ..common.mapping import LOOPS
from .builds import Build

_FEWEST_COMPILED = 1 << 13
_MOST_RECORDS_PER_OUTPUT = 32  # each record needs a counter, and a cross may have a billion
_SOURCES = Array(I32, 1)


def counted_order(sources: NDArray, records: int) -> NDArray:
    """As `stable_order`. A compiled counting sort is several times quicker than NumPy's."""
    if len(sources) < max(_FEWEST_COMPILED, records // _MOST_RECORDS_PER_OUTPUT):
        return stable_order(sources, records)
    launch, build = _compiled()
    count = np.array([records], np.int32)
    order = elements(launch(build, [as_array(sources)], None, [count], Cancellation()))
    assert isinstance(order, np.ndarray)
    return order


@cache
def _compiled() -> tuple[Launcher, Build]:
    task = make_task("restore", NOWHERE, [_SOURCES], [I32], Array(I64, 1), _counting_sort)
    return Launcher(task), Build(task, Variant(LOOPS, tuning=Tuning(lanes=1)))


def _counting_sort(b: Builder, parts: Operands, records: Operands) -> Operands:
    given = ArrayParts.of(_SOURCES, parts)
    (sources,), (count,) = given.buffers, given.shape
    (places,), order = allocate(b, I32, records).buffers, allocate(b, I64, [count], zeroed=False)

    def take_place(i: Operand) -> Operand:
        source = b.load(sources, i)
        place = b.load(places, source)
        b.store(places, source, b.op(Op.ADD, place, 1))
        return place

    def tally(i: Operand) -> None:
        take_place(i)

    def accumulate(source: Operand, before: Operand) -> Operands:
        own = b.load(places, source)
        b.store(places, source, before)
        return [b.op(Op.ADD, before, own)]

    def put(i: Operand) -> None:
        b.store(order.buffers[0], take_place(i), b.convert(i, I64))

    b.count(i32(0), count, (), tally)
    b.count(i32(0), records[0], [i32(0)], accumulate)
    b.count(i32(0), count, (), put)
    return order.parts
