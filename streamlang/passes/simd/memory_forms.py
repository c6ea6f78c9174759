"""Picks the cheapest form for each access: scalar, contiguous, a shuffle, or else a gather."""

from ...analysis.alias import aliases_of
from ...analysis.idle_lanes import stores_needing_masks
from ...analysis.inequalities import Facts
from ...analysis.lane_strides import is_short_stride
from ...analysis.uniformity import Kind, Uniformity
from ...ir import lane_statements as simd
from ...ir import statements as ir
from ...ir.arithmetic import TREE_BLOCK, halve
from ...ir.builder import i32
from ...ir.faults import Fault
from ...ir.ops import Op
from ...ir.statements import NO_EXTENT, Function, Operand, Statement, constant_of, is_undefined
from ...ir.types import BOOL, I32, I64, MAX_LENGTH, Vector, scalar_of
from ...ir.walk import walk
from ..target import Target
from .lane_values import LaneValues

_REACH_STEP = 8
_SIDE_BY_SIDE = {  # the kinds of a buffer and an index
    (Kind.INTERLEAVED, Kind.UNIFORM),
    (Kind.CONSECUTIVE, Kind.UNIFORM),
    (Kind.UNIFORM, Kind.CONSECUTIVE),
}


class MemoryForms:
    def __init__(self, b: LaneValues, function: Function, target: Target, stack: int) -> None:
        self.b, self.target, self.largest_on_stack = b, target, stack
        self.kinds: Uniformity = b.kinds
        self.aliases, self.facts = aliases_of(function), Facts(function)
        self.masked = stores_needing_masks(function, b.kinds)
        loops = (x for x in walk(function.body.body) if isinstance(x, ir.Loop))
        self.escaping = set().union(*map(self.aliases.escaping, loops))
        self.escaping.update(*map(self.aliases.of, function.body.results))
        self.first_places: dict[Operand, Operand] = {}  # where the active lanes took one each
        self.rows: dict[Operand, ir.View] = {}  # short ones, in which each lane has the next

    def lower(self, statement: Statement) -> None:
        match statement:
            case ir.Alloc():
                self._alloc(statement)
            case ir.View():
                self._view(statement)
            case ir.Load():
                self.b.hold(statement.result, self._load(statement))
            case ir.Store():
                self._store(statement)
            case ir.TreeReduce():
                self.b.hold(statement.result, self._tree(statement))
            case ir.Copy():
                self._copy(statement)
            case ir.CopyOut():
                self._copy_out(statement)
            case ir.Reserve():
                self._reserve(statement)
            case ir.Claim():
                self._claim(statement)
            case _:
                raise AssertionError(f"no lane form for {type(statement).__name__}")

    def _alloc(self, alloc: ir.Alloc) -> None:
        b = self.b
        count = b.scalar(alloc.count)
        if self.kinds[alloc.result] is Kind.INTERLEAVED:
            # Offsets into interleaved scratch are 32-bit. Anything larger is left to scalar code.
            b.add(ir.Check, [b.op(Op.LE, count, MAX_LENGTH // b.lanes)], fault=Fault.SIZE)
            count = b.op(Op.MUL, count, b.lanes)
        size = constant_of(count) and constant_of(count) * scalar_of(alloc.result.type).size
        on_stack = (
            bool(size) and size <= self.largest_on_stack and alloc.result not in self.escaping
        )
        attributes = alloc.attributes | {"on_stack": on_stack}
        b.hold(alloc.result, b.value(ir.Alloc, [count], alloc.result.type, **attributes))

    def _view(self, view: ir.View) -> None:
        b, (buffer, index, stride, _) = self.b, view.args
        kind = self.kinds[view.result]
        if (self.kinds[buffer], self.kinds[index]) == (Kind.UNIFORM, Kind.CONSECUTIVE):
            if is_short_stride(view):
                self.rows[view.result] = view
        forms: list[Operand] = []
        if kind in (Kind.VARYING, Kind.CONSECUTIVE):
            addresses, spacing = b.as_kind(buffer, Kind.VARYING)
            step = b.op(Op.MUL, b.vector(stride), spacing)
            forms += [b.offset(addresses, b.vector(index), step), spacing]
        if kind is not Kind.VARYING:
            step = b.op(Op.MUL, b.scalar(stride), self._spacing(buffer))
            forms.append(b.offset(b.scalar(buffer), b.scalar(index), step))
        b.hold(view.result, *forms)

    def _spacing(self, buffer: Operand) -> int:
        return self.b.lanes if self.kinds[buffer] is Kind.INTERLEAVED else 1

    def _contiguous(self, buffer: Operand, index: Operand) -> Operand | None:
        """The address of the first lane's element, if the other lanes' follow it."""
        if (self.kinds[buffer], self.kinds[index]) not in _SIDE_BY_SIDE:
            return None
        return self.b.offset(self.b.scalar(buffer), self.b.scalar(index), self._spacing(buffer))

    def _scattered(self, buffer: Operand, index: Operand) -> tuple[Operand, Operand]:
        """An address, or one for each lane, and the lanes' offsets from it."""
        b, indices = self.b, self.b.vector(index)
        if self.kinds[buffer] is Kind.UNIFORM:
            return b.scalar(buffer), indices
        if (view := self.rows.get(buffer)) and b.mask == b.all_lanes:  # so the first is valid
            first = b.offset(b.scalar(view.buffer), b.scalar(view.index), view.stride)
            starts = b.op(Op.MUL, b.lane_numbers(), constant_of(view.stride))
            return first, b.op(Op.ADD, starts, b.convert(indices, I32))
        if self.kinds[buffer] is Kind.INTERLEAVED:
            rows = b.op(Op.MUL, b.convert(indices, I32), b.lanes)
            return b.scalar(buffer), b.op(Op.ADD, rows, b.lane_numbers())
        addresses, spacing = b.as_kind(buffer, Kind.VARYING)
        return addresses, b.op(Op.MUL, b.convert(indices, I64), spacing)

    def _load(self, load: ir.Load) -> Operand:
        b, (buffer, index, extent) = self.b, load.args
        space, element = self.aliases.space(buffer), scalar_of(buffer.type)
        if not self.kinds.varies(buffer, index):
            args = [b.scalar(buffer), b.scalar(index), NO_EXTENT]
            return b.value(ir.Load, args, element, space=space)
        type = b.vector_type(element)
        if address := self._contiguous(buffer, index):
            # Interleaved scratch is as long as its longest lane, so idle lanes can be read too.
            mask = b.all_lanes if self.kinds[buffer] is Kind.INTERLEAVED else b.mask
            return b.value(simd.VectorLoad, [address, mask], type, space=space)
        args = [*self._scattered(buffer, index), b.mask]
        entries = self.target.lookup_entries.get(element.size, 0) if element is not BOOL else 0
        if not self.kinds.varies(buffer, extent) and not is_undefined(extent):
            used = b.scalar(extent)
            if reach := self._reach(index, entries):
                used, entries = b.op(Op.MIN, used, reach), reach
            if (constant_of(used) or 1) <= entries:
                return b.value(simd.Lookup, [*args, used], type, space=space, entries=entries)
        return b.value(simd.Gather, args, type, space=space)

    def _reach(self, index: Operand, most: int) -> int | None:
        """How many entries suffice for an index that was masked or clamped, if `most` do."""
        form = self.facts.exact(index).times(-1)
        sizes = range(_REACH_STEP, most + 1, _REACH_STEP)
        return next((size for size in sizes if self.facts.proves(form.plus(size - 1))), None)

    def _store(self, store: ir.Store) -> None:
        b, (buffer, index, _, value, when) = self.b, store.args
        space = self.aliases.space(buffer)
        if not self.kinds.varies(buffer, index, value, when):
            args = [b.scalar(buffer), b.scalar(index), NO_EXTENT, b.scalar(value), b.scalar(when)]
            b.add(ir.Store, args, space=space)
            return
        if index in self.first_places:
            first = b.offset(b.scalar(buffer), self.first_places[index])
            kind = simd.VectorStore if b.mask == b.all_lanes else simd.CompressStore
            b.add(kind, [first, b.vector(value), b.mask], space=space)
            return
        private = self.kinds[buffer] is Kind.INTERLEAVED
        address = self._contiguous(buffer, index)
        mask = b.all_lanes if address and private and store not in self.masked else b.mask
        mask = mask if when == ir.TRUE else b.op(Op.AND, mask, b.vector(when))
        if address:
            b.add(simd.VectorStore, [address, b.vector(value), mask], space=space, private=private)
        else:
            b.add(
                simd.Scatter, [*self._scattered(buffer, index), b.vector(value), mask], space=space
            )

    def _tree(self, tree: ir.TreeReduce) -> Operand:
        b, buffer = self.b, tree.buffer
        element, space = scalar_of(buffer.type), self.aliases.space(buffer)
        if self.kinds[buffer] is Kind.UNIFORM:
            everything = ir.Const(Vector(BOOL, TREE_BLOCK), True)
            type = Vector(element, TREE_BLOCK)
            return b.reduce(
                tree.op, b.value(simd.VectorLoad, [b.scalar(buffer), everything], type, space=space)
            )
        rows = [b.offset(b.scalar(buffer), i32(k), b.lanes) for k in range(TREE_BLOCK)]
        type = b.vector_type(element)
        terms = [b.value(simd.VectorLoad, [row, b.all_lanes], type, space=space) for row in rows]
        total: Operand = halve(lambda low, high: b.op(tree.op, low, high), terms)
        return total

    def _copy(self, copy: ir.Copy) -> None:
        b, (target, source, count) = self.b, copy.args
        assert self.kinds[target] is Kind.INTERLEAVED
        counts = b.where_active(b.vector(count), 0)
        b.add(
            simd.Transpose, [b.scalar(target), b.vector(source), counts, b.reduce(Op.MAX, counts)]
        )

    def _copy_out(self, copy: ir.CopyOut) -> None:
        b, (target, source, count) = self.b, copy.args
        if not self.kinds.varies(*copy.args):
            b.add(ir.CopyOut, [*map(b.scalar, copy.args)])
            return
        targets, counts = b.vector(target), b.where_active(b.vector(count), 0)
        if self.kinds[source] is Kind.INTERLEAVED:
            b.add(simd.TransposeOut, [b.scalar(source), targets, counts, b.reduce(Op.MAX, counts)])
        else:
            b.add(simd.CopyEach, [targets, *b.as_kind(source, Kind.VARYING), counts])

    def _reserve(self, reserve: ir.Reserve) -> None:
        b, count = self.b, reserve.count
        if not self.kinds.varies(reserve.result):
            b.hold(
                reserve.result, b.value(ir.Reserve, [b.scalar(count)], I64, cursor=reserve.cursor)
            )
            return
        counts = b.vector(count)
        if constant_of(count) == 1:  # as for every yield: narrow sums are quicker
            counts = b.convert(counts, I32)
        counts = b.where_active(counts, 0)
        total = b.convert(b.reduce(Op.ADD, counts), I64)
        first = b.value(ir.Reserve, [total], I64, cursor=reserve.cursor)
        if constant_of(count) == 1 and reserve.cursor == 0 and self.target.compresses_stores:
            self.first_places[reserve.result] = first
        before = b.convert(b.value(simd.PrefixSum, [counts], counts.type), I64)
        b.hold(reserve.result, b.op(Op.ADD, b.splat(first), before))

    def _claim(self, claim: ir.Claim) -> None:
        b, space = self.b, self.aliases.space(claim.counter)
        address = [b.scalar(claim.counter), i32(0), NO_EXTENT]
        place = first = b.value(ir.Load, address, I32, space=space)
        total: Operand = i32(1)
        if self.kinds.varies(claim.result):
            counts = b.where_active(b.vector(total), 0)
            total, before = b.reduce(Op.ADD, counts), b.value(simd.PrefixSum, [counts], counts.type)
            place = b.value(ir.Compute, [b.splat(first), before], before.type, op=Op.ADD)
            if self.target.compresses_stores:
                self.first_places[claim.result] = first
        b.add(ir.Store, [*address, b.op(Op.ADD, first, total), ir.TRUE], space=space)
        b.hold(claim.result, place)
