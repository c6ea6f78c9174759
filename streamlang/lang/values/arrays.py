"""Making, indexing, slicing and storing into arrays."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...ir.builder import i32
from ...ir.faults import Fault
from ...ir.layout import ArrayParts, advance, allocate, load_value, split_columns
from ...ir.ops import Op
from ...ir.statements import AssumeLength, Operand
from ...ir.types import I32, MAX_LENGTH, Struct, Type, holds_arrays
from .captures import is_table
from .coercion import coerce, meet, number, settle
from .terms import Context, Literal, Static, Term, Typed, as_array, describe, scalar_type


class Slice(NamedTuple):
    start: Term | None
    stop: Term | None


Subscripts = Sequence[Term | Slice]


class Element(NamedTuple):
    """One element of an array, to be read or written."""

    type: Type
    buffers: Sequence[Operand]
    at: Operand
    extent: Operand

    def load(self, cx: Context) -> Typed:
        return Typed(self.type, tuple(load_value(cx, *self)))

    def store(self, cx: Context, term: Term) -> None:
        if holds_arrays(self.type):
            cx.fail("an array inside an array cannot be replaced", "copy it into sl.scratch")
        value = coerce(cx, term, self.type, "an element of this array")
        for buffer, part in zip(self.buffers, value.parts, strict=True):
            cx.store(buffer, self.at, part, self.extent)

    def field(self, name: str) -> "Element | None":
        if not isinstance(self.type, Struct) or name not in self.type.names:
            return None
        fields = list(split_columns(self.type.fields, self.buffers))
        return Element(*fields[self.type.names.index(name)], self.at, self.extent)


def scratch(cx: Context, element: Type, lengths: Sequence[Term]) -> Typed:
    if holds_arrays(element):
        cx.fail("scratch cannot hold arrays", "give it another axis: sl.scratch(T, rows, columns)")
    shape = [integer(cx, length, "a length") for length in lengths]
    for length in shape:
        cx.check(cx.op(Op.WITHIN, length, i32(MAX_LENGTH + 1)), Fault.SIZE, length)
        cx.add(AssumeLength, [length])
    return Typed.array(allocate(cx, element, shape))


def copy(cx: Context, term: Term) -> Typed:
    source = array_of(cx, term, "copied")
    made = scratch(cx, source.element, list(map(Typed.scalar, source.shape)))
    views = [array_of(cx, made, "copied"), source]
    _each(cx, views, lambda to, of: to.store(cx, of.load(cx)), copies=True)
    return made


def fill(cx: Context, view: ArrayParts, term: Term) -> None:
    if as_array(term) or (isinstance(term, Static) and is_table(term.value)):
        fix = "assign its elements in a loop, or make a new array with a.copy()"
        cx.fail("an array cannot be assigned to a row or a slice", fix)
    value = coerce(cx, term, view.element, "an element of this array")
    _each(cx, [view], lambda element: element.store(cx, value))


def _each(
    cx: Context, views: Sequence[ArrayParts], action: Callable[..., None], **attributes: bool
) -> None:
    """Acts on the elements at each place of some arrays of one shape."""

    def body(index: Operand) -> None:
        if len(views[0].shape) > 1:
            _each(cx, [view.row(cx, index) for view in views], action)
        else:
            action(*(Element(x.element, x.buffers, index, x.shape[0]) for x in views))

    cx.count(i32(0), views[0].shape[0], (), body, **attributes)


def integer(cx: Context, term: Term, what: str) -> Operand:
    """A length or a bound, as an i32."""
    if meet(cx, [term]).is_float:
        cx.fail(f"{what} must be an integer, not {describe(term)}", "use //, or int(x)")
    return number(cx, term, I32, what)


def array_of(cx: Context, term: Term, use: str) -> ArrayParts:
    array = None if isinstance(term, Literal) else as_array(settle(cx, term))
    if array is None:
        cx.fail(f"{describe(term)} cannot be {use}", "use an array")
    return array


def locate(cx: Context, array: ArrayParts, subscripts: Subscripts) -> Element | ArrayParts:
    """The element or view that some subscripts pick out."""
    if len(subscripts) > len(array.shape):
        rank = len(array.shape)
        cx.fail(f"{array.type} has too many indices: {len(subscripts)}", f"give at most {rank}")
    axis = 0
    for subscript in subscripts:
        if isinstance(subscript, Slice):
            array = _slice(cx, array, axis, subscript)
            axis += 1
            continue
        if axis:
            cx.fail("an index cannot follow a slice", "loop over the rows, and index each")
        index = _index(cx, subscript, array.shape[0])
        if len(array.shape) == 1:
            return Element(array.element, array.buffers, index, array.shape[0])
        array = array.row(cx, index)
    return array


def read(cx: Context, place: Element | ArrayParts) -> Typed:
    return place.load(cx) if isinstance(place, Element) else Typed.array(place)


def unpack(cx: Context, term: Term, count: int) -> list[Term] | None:
    """The elements of an array that must have `count` of them, or None for any other term."""
    is_captured = isinstance(term, Static) and is_table(term.value)
    if (array := as_array(settle(cx, term) if is_captured else term)) is None:
        return None
    length = array.shape[0]
    cx.check(cx.op(Op.EQ, length, count), Fault.UNPACKING, length, i32(count))
    return [read(cx, locate(cx, array, [Literal(k)])) for k in range(count)]


def _index(cx: Context, term: Term, length: Operand) -> Operand:
    if isinstance(term, Literal) and term.value < 0:
        cx.fail("negative indices are out of bounds", _from_the_start(cx, term.value))
    type = scalar_type(term)
    # An index keeps its own type: bytes can look a table up in registers.
    index = settle(cx, term).parts[0] if type and type.is_integer else integer(cx, term, "an index")
    cx.check(cx.op(Op.WITHIN, index, length), Fault.INDEX, index, length)
    return index


def _from_the_start(cx: Context, offset: float) -> str:
    code = cx.position.text[cx.position.column : cx.position.end]
    simple = re.fullmatch(r"([\w.]+)\[[^][,]*\]", code)
    length = f"len({simple[1]})" if simple else "the length of that axis"
    return f"count from the start: {length} - {-offset}"


def _slice(cx: Context, array: ArrayParts, axis: int, bounds: Slice) -> ArrayParts:
    length = array.shape[axis]
    start = _slice_bound(cx, bounds.start, i32(0))
    stop = cx.op(Op.MIN, _slice_bound(cx, bounds.stop, length), length)
    shape = list(array.shape)
    shape[axis] = cx.op(Op.MAX, cx.op(Op.SUB, stop, start), 0)
    cx.add(AssumeLength, [shape[axis]])
    # Nothing is read through a slice that starts past the end. Unclamped, a start stays uniform.
    buffers = advance(cx, array.element, array.buffers, start, *array.strides[axis : axis + 1])
    return array._replace(buffers=buffers, shape=shape)


def _slice_bound(cx: Context, term: Term | None, default: Operand) -> Operand:
    if term is None:
        return default
    if isinstance(term, Literal) and term.value < 0:
        cx.fail("a slice bound cannot be negative", _from_the_start(cx, term.value))
    bound = integer(cx, term, "a slice bound")
    cx.check(cx.op(Op.LE, i32(0), bound), Fault.SLICE, bound)
    return cx.op(Op.MAX, bound, 0)
