"""The statements of lane IR that neither branch nor stop a run."""

from collections.abc import Callable
from functools import partial

from streamlang.analysis.lane_strides import gather_stride
from streamlang.ir import lane_statements as simd
from streamlang.ir import statements as ir
from streamlang.ir.operands import Effect
from streamlang.ir.ops import Op
from streamlang.ir.statements import TRUE, Const, Function, Operand, Statement, constant_of
from streamlang.ir.types import BOOL, I32, I64, SAFE_OFFSET, Scalar, ValueType, Vector, scalar_of
from streamlang.ir.walk import definitions, walk

from . import (
    arithmetic,
    compress,
    interleaving,
    lookups,
    masks,
    memory,
    prefetching,
    scalar_loops,
    truncation,
)
from .abi import ALIGNMENT
from .margins import Margins
from .port_balance import blended_extremes
from .text import Body, Module, Reg, constant, sequence, shape_of, stored_as

_MOVES: dict[type[Statement], Callable[..., None]] = {
    simd.Transpose: interleaving.transpose_in,
    simd.TransposeOut: interleaving.transpose_out,
    simd.CopyEach: interleaving.copy_each,
    ir.CopyOut: interleaving.copy,
}
_LONGEST_INDEX = 24  # values, in working one out ahead of time


def _is_mask(type: ValueType) -> bool:
    return isinstance(type, Vector) and type.element is BOOL


class Values(Body):
    def __init__(
        self, module: Module, function: Function, margins: Margins, mask_bits: int
    ) -> None:
        super().__init__(module)
        self.function, self.margins = function, margins
        self.mask_bits = 1 if self.cpu.has("avx512bw") else mask_bits
        self.wide_masks: dict[Operand, Reg] = {}
        self.regs: dict[Operand, Reg] = {}
        self.wide: dict[Operand, Reg] = {}  # the 64-bit forms of loop counters
        self.definition = definitions(function.body)
        is_x86, tuning = self.cpu.triple.startswith("x86"), module.tuning
        statements = walk(function.body.body) if is_x86 else ()
        found = ((x, truncation.checked_float(x, self.definition)) for x in statements)
        self.checked_floats = {check: x for check, x in found if x}
        self.covered: dict[Statement, ir.Compute] = {}  # those of them that an index check makes
        self.selected = blended_extremes(function, self.cpu)  # extremes, written as selects
        if is_x86 and tuning.branchless and not tuning.leans_on_llvm:
            self.selected |= scalar_loops.carried_extremes(function)
        self.streamed = prefetching.streamed(function, self.cpu, tuning.prefetches)
        self.columns = prefetching.down_columns(function) if tuning.tiles else {}

    def reg(self, operand: Operand) -> Reg:
        if isinstance(operand, Const):
            return constant(*shape_of(operand.type), operand.value)
        return self.regs[operand]

    def exactly(self, operand: Operand) -> Reg:
        """An integer, extended to 64 bits."""
        signed = scalar_of(operand.type).is_signed
        return self.wide.get(operand) or self.resize(self.reg(operand), 64, signed)

    def index(self, operand: Operand) -> Reg:
        """A valid index in 64 bits. `i + c` cannot have wrapped, so `c` can join the address."""
        source = self.definition.get(operand)
        if isinstance(source, ir.Compute) and source.op is Op.ADD and operand.type is I32:
            step = constant_of(source.right)
            if step is not None and abs(step) < SAFE_OFFSET:
                return self.binary("add", self.exactly(source.left), step)
        return self.exactly(operand)

    def held_shape(self, type: ValueType) -> tuple[str, int]:
        element, lanes = shape_of(type)
        return (f"i{self.mask_bits}" if _is_mask(type) else element), lanes

    def held(self, operand: Operand) -> Reg:
        """The form in which a value crosses a branch or a call: for a mask, the wide one."""
        if isinstance(operand, Const) and _is_mask(operand.type):
            return constant(*self.held_shape(operand.type), -bool(operand.value))
        return self.wide_masks.get(operand) or self.reg(operand)

    def hold(self, value: Operand, reg: Reg) -> None:
        if _is_mask(value.type):
            self.wide_masks[value], reg = reg, masks.narrow(self, reg)
        self.regs[value] = reg

    def straight_line(self, statement: Statement) -> None:
        on_masks = bool(statement.args) and all(_is_mask(arg.type) for arg in statement.args)
        if isinstance(statement, ir.Compute) and on_masks and statement.op in masks.LOGIC:
            first, *other = map(self.held, statement.args)
            logic = self.binary(masks.LOGIC[statement.op], first, other[0] if other else -1)
            self.hold(statement.result, logic)
        elif count := self._lanes_counted(statement):
            lanes = shape_of(statement.result.type)[1]
            self.hold(statement.result, masks.first_lanes(self, count, lanes, self.mask_bits))
        elif isinstance(statement, simd.ReduceLanes) and on_masks:
            self.regs[statement.result] = masks.any_set(self, self.held(statement.vector))
        else:
            if result := self._value(statement):
                self.regs[statement.result] = result
                if _is_mask(statement.result.type):
                    self.wide_masks[statement.result] = masks.widen(self, result, self.mask_bits)

    def _lanes_counted(self, statement: Statement) -> Reg | None:
        """If this gives the mask of a loop's last group, how many lanes are wanted."""
        if isinstance(statement, ir.Compute) and statement.op is Op.LT:
            numbers, count = map(self.definition.get, statement.args)
            if isinstance(numbers, simd.LaneNumbers) and isinstance(count, simd.Splat):
                return self.reg(count.scalar)
        return None

    def _value(self, statement: Statement) -> Reg | None:
        args = [self.reg(arg) for arg in statement.args]
        match statement:
            case ir.Access():
                return self._access(statement)
            case ir.Compute(op=Op.WITHIN) if statement in self.covered.values():
                (x,) = self.definition[statement.left].args
                whole = truncation.whole_part(self, self.reg(x))
                return self.compare("ult", whole, self.cast("zext", args[1], "i64"))
            case ir.Compute() if any(x.left is statement.result for x in self.covered.values()):
                return truncation.truncated(self, args[0])[0]  # the index check sees an overflow
            case ir.Compute(op=Op.CONVERT, left=x) if (
                statement.result.type is I32 and x in self.checked_floats.values()
            ):
                whole, fits = truncation.truncated(self, args[0])
                return self.select(fits, whole, arithmetic.compute(self, statement, args))
            case ir.Compute(op=Op.CONVERT, left=x) if statement.result.type is I64 and (
                counter := self.wide.get(x)
            ):
                return counter
            case ir.Compute() if statement in self.selected:
                return arithmetic.select_extreme(self, statement, *args)
            case ir.Compute():
                return arithmetic.compute(self, statement, args)
            case ir.View():
                distance = self.binary("mul", self.index(statement.index), args[2])
                return self.offset(stored_as(scalar_of(statement.result.type)), args[0], distance)
            case ir.Table(data=data):
                padded = data + bytes(ALIGNMENT)  # a lookup in registers reads whole chunks
                return self.module.table(f"table{len(self.module.items)}", padded)
            case simd.Splat():
                return self.splat(args[0], shape_of(statement.result.type)[1])
            case simd.LaneNumbers():
                return sequence("i32", range(shape_of(statement.result.type)[1]))
            case simd.ReduceLanes(op=op):
                return arithmetic.reduce_lanes(self, op, args[0], scalar_of(statement.result.type))
            case simd.PrefixSum():
                return arithmetic.prefix_sum(self, args[0])
        if move := _MOVES.get(type(statement)):
            (target,) = statement.operands_that(Effect.WRITE)
            move(self, scalar_of(target.type).size, *args)
            return None
        raise AssertionError(f"{type(statement).__name__} is not lane IR")

    def _mask(self, operand: Operand) -> Reg | None:
        return None if constant_of(operand) is True else self.reg(operand)

    def _prefetch(self, access: Statement, address: Reg, model: Reg) -> None:
        if access in self.streamed:
            prefetching.prefetch_ahead(self, address, max(model.lanes, 1) * model.bits // 8)
        if access in self.columns:
            prefetching.prefetch_below(self, address, model.element, self.reg(self.columns[access]))

    def _prefetch_entries(self, access: ir.Access, index: Operand, model: Reg) -> None:
        table = self.reg(access.buffer)
        is_wanted = self.module.tuning.prefetches_entries and not table.lanes
        if is_wanted and (later := self._later(index, {})):
            signed = scalar_of(index.type).is_signed
            prefetching.prefetch_indirect(self, table, model.element, later, signed)

    def _is_walked(self, load: ir.Load) -> bool:
        """Of the columns of one row, only one is among the `streamed`."""
        rows = (x.buffer for x in self.streamed if isinstance(x, ir.Load))
        return load in self.streamed or (isinstance(load.index, Const) and load.buffer in rows)

    def _later(self, operand: Operand, known: dict[Operand, Reg | None]) -> Reg | None:
        """What an integer will be some iterations on, if it is worked out from a walk's loads."""
        source = self.definition.get(operand)
        if operand in known or not isinstance(operand.type, Scalar | Vector):
            return known.get(operand)
        known[operand] = None
        if len(known) > _LONGEST_INDEX or not scalar_of(operand.type).is_integer:
            return None
        if isinstance(source, ir.Load) and self._is_walked(source):
            now, row = self.reg(operand), self.definition.get(source.buffer)
            stride = None
            if isinstance(row, ir.View) and isinstance(source.index, Const):
                stride = self.index(row.stride)
            place = self.offset(now.element, self.reg(source.buffer), self.index(source.index))
            known[operand] = prefetching.load_ahead(self, place, now, stride)
        elif isinstance(source, simd.VectorLoad) and source in self.streamed:
            if not self._mask(source.mask):
                place = self.reg(source.buffer)
                known[operand] = prefetching.load_ahead(self, place, self.reg(operand))
        elif isinstance(source, ir.Compute):
            later = [self._later(arg, known) for arg in source.args]
            if any(later):
                args = [x or self.reg(arg) for x, arg in zip(later, source.args, strict=True)]
                known[operand] = arithmetic.compute(self, source, args)
        return known[operand]

    def _access(self, access: ir.Access) -> Reg | None:
        scalar, tag = scalar_of(access.buffer.type), self.module.alias_tag(access.space)
        if not access.results:
            self._write_memory(access, scalar, tag)
            return None
        model = Reg(stored_as(scalar), shape_of(access.result.type)[1], "")
        value = self._read_memory(access, model, tag)
        return self.compare("ne", value, 0) if scalar is BOOL else value

    def _read_memory(self, access: ir.Access, model: Reg, tag: str) -> Reg:
        address = self.reg(access.buffer)
        if isinstance(access, ir.Load):
            # Unless it is told that addresses do not wrap, LLVM gathers where it could permute.
            address = self.offset(model.element, address, self.index(access.index), "nusw ")
            self._prefetch(access, address, model)
            self._prefetch_entries(access, access.index, model)
            return self.load(model.element, 0, address, tag)
        if isinstance(access, simd.VectorLoad):
            self._prefetch(access, address, model)
            mask = None if self.margins.surround(access.buffer) else self._mask(access.mask)
            return memory.vector_load(self, model, address, mask, tag)
        assert isinstance(access, simd.Gather | simd.Lookup)
        offsets, signed = self.reg(access.offsets), scalar_of(access.offsets.type).is_signed
        if stride := gather_stride(access, self.definition):
            first = self.resize(self.extract(offsets, 0), 64, signed)
            address = self.offset(model.element, address, first)
            return memory.strided_load(self, model, address, stride, tag)
        mask = self._mask(access.mask)
        self._prefetch_entries(access, access.offsets, model)
        gather = partial(memory.gather, self, model.element, address, offsets, signed, mask, tag)
        if isinstance(access, simd.Gather):
            return gather()
        entries, size = constant_of(access.extent) or access.entries, model.bits // 8
        look_up = partial(lookups.look_up, self, model, address, offsets, entries, tag)
        own_bytes = self.binary("mul", self.exactly(access.extent), size)
        fits = lookups.can_read(self, address, own_bytes, lookups.table_bytes(self, size, entries))
        return self.either(fits, model, look_up, gather)

    def _write_memory(self, access: ir.Access, scalar: Scalar, tag: str) -> None:
        assert isinstance(access, ir.Store | simd.CompressStore | simd.VectorStore | simd.Scatter)
        address = self.reg(access.buffer)
        value = self.cast("zext", self.reg(access.value), stored_as(scalar))
        if isinstance(access, ir.Store):
            address = self.offset(value.element, address, self.index(access.index))
            if access.when == TRUE:
                self.store(value, address, tag)
            else:
                self.branch(self.reg(access.when), lambda: self.store(value, address, tag))
        elif isinstance(access, simd.CompressStore):
            compress.compress_store(self, value, address, self.reg(access.mask), tag)
        elif isinstance(access, simd.VectorStore):
            self._prefetch(access, address, value)
            spare = self.margins.allow_stores and self.margins.surround(access.buffer)
            mask = self._mask(access.mask)
            memory.vector_store(self, value, address, mask, access.private or spare, tag)
        else:
            offsets, signed = self.reg(access.offsets), scalar_of(access.offsets.type).is_signed
            memory.scatter(self, value, address, offsets, signed, self._mask(access.mask), tag)
