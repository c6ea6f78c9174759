"""Software prefetching: ahead of walks through memory, and of the gathers that those drive."""

from collections.abc import Iterator

from streamlang.ir import lane_statements as simd
from streamlang.ir import statements as ir
from streamlang.ir.statements import Function, Operand, Statement
from streamlang.ir.types import scalar_of
from streamlang.ir.walk import contains, walk

from .abi import PAGE
from .cpu import Cpu
from .text import Body, Reg, constant, i64

_LINE = 64  # bytes
_AHEAD, _ROWS_AHEAD = 32, 16  # elements of a walk, and of a column


def prefetch_ahead(b: Body, address: Reg, size: int) -> None:
    """What a loop will come to, `size` bytes at a time. The hardware's stops at a page's end."""
    for ahead in range(PAGE // 2, PAGE // 2 + size, _LINE):
        _prefetch(b, b.offset("i8", address, i64(ahead)))


def prefetch_below(b: Body, address: Reg, element: str, stride: Reg) -> None:
    """Down a column, whose rows are too far apart for the hardware to follow."""
    distance = b.binary("mul", stride, _ROWS_AHEAD)
    _prefetch(b, b.new("ptr", 0, f"getelementptr {element}, {address}, {distance}"))


def prefetch_indirect(b: Body, table: Reg, element: str, later: Reg, signed: bool) -> None:
    """The entries at indices that a later iteration is likely to use. No prefetch can fault."""
    for lane in range(later.lanes or 1):
        index = b.resize(b.extract(later, lane) if later.lanes else later, 64, signed)
        _prefetch(b, b.new("ptr", 0, f"getelementptr {element}, {table}, {index}"))


def load_ahead(b: Body, address: Reg, model: Reg, stride: Reg | None = None) -> Reg:
    """What a walk will load in a while. That may be past its array, so it stays within the page."""
    size, here = max(model.lanes, 1) * model.bits // 8, b.cast("ptrtoint", address, "i64")
    ahead = _AHEAD * model.bits // 8 + size
    on = b.binary("add", here, b.binary("mul", stride, ahead) if stride else ahead)
    page = b.binary("and", here, -PAGE)
    there = b.cast("inttoptr", b.binary("or", page, b.binary("and", on, PAGE - size)), "ptr")
    return b.new(model.element, model.lanes, f"load volatile {model.type}, {there}, align 1")


def _prefetch(b: Body, address: Reg) -> None:
    read, keep, data = (constant("i32", 0, x) for x in (0, 3, 1))
    b.call("llvm.prefetch.p0", "void", 0, address, read, keep, data)


def streamed(function: Function, cpu: Cpu, everywhere: bool) -> set[Statement]:
    """Unless a trial has asked for it `everywhere`, only where it is sure to pay."""
    found = set(_of_main_loops(function)) if cpu.triple.startswith("x86") else set()
    loops = (x for x in walk(function.body.body) if everywhere and isinstance(x, ir.For))
    return found | {x for loop in loops if not contains(loop.body, ir.Loop) for x in _walks(loop)}


def down_columns(function: Function) -> dict[Statement, Operand]:
    """The loads by which innermost loops go down a matrix, each with its stride: of the scalar
    loads from one row, the last.
    """
    found: dict[Statement, Operand] = {}
    for loop in walk(function.body.body):
        if isinstance(loop, ir.For) and loop.step == 1 and not contains(loop.body, ir.Loop):
            strides: dict[Operand, Operand] = {}
            last: dict[Operand, Statement] = {}
            for x in loop.body.body:
                if isinstance(x, ir.View) and x.buffer in strides:
                    strides[x.result] = strides[x.buffer]
                elif isinstance(x, ir.View) and x.index is loop.counter:
                    strides |= {} if isinstance(x.stride, ir.Const) else {x.result: x.stride}
                elif isinstance(x, ir.Load | simd.VectorLoad) and x.buffer in strides:
                    last[x.buffer] = x
            found |= {x: strides[buffer] for buffer, x in last.items()}
    return found


def _walks(loop: ir.For) -> Iterator[Statement]:
    """One access for each buffer: the others are its neighbours."""
    views = {x.result for x in loop.body.body if isinstance(x, ir.View)}
    found = {
        x.buffer: x
        for x in loop.body.body
        if isinstance(x, simd.VectorLoad | simd.VectorStore)
        or (isinstance(x, ir.Load) and x.index is loop.counter)
        or (isinstance(x, ir.Load) and x.buffer in views and isinstance(x.index, ir.Const))
    }
    yield from found.values() if loop.step > 0 else ()


def _of_main_loops(function: Function) -> Iterator[Statement]:
    """The scalar loads that go through an argument, in a loop that is the function's main work."""
    given = set(function.body.params)
    for loop in function.body.body:
        if isinstance(loop, ir.For) and loop.step == 1 and loop.trips is None:
            for x in loop.body.body:
                if isinstance(x, ir.Load) and x.buffer in given and x.index is loop.counter:
                    yield from [x] * (scalar_of(x.result.type).size >= 4)
