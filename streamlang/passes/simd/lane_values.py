"""How values of each kind are held in lane IR, and the pure operations on them.

A uniform value is a scalar, and a varying one a vector. An interleaved buffer is one address.
A varying buffer is a vector of addresses and a vector of the distances between neighbouring
elements. A consecutive value is held as a varying one, and then its first lane's scalar.
"""

from collections.abc import Iterable

from ...analysis.uniformity import Kind, Uniformity
from ...ir import statements as ir
from ...ir.builder import Builder, constant
from ...ir.lane_statements import LaneNumbers, ReduceLanes, Splat
from ...ir.ops import Op
from ...ir.statements import Const, Operand, Operands, Value, constant_of, is_undefined, undefined
from ...ir.types import BOOL, I32, I64, Buffer, ValueType, Vector, scalar_of


class LaneValues(Builder):
    def __init__(self, kinds: Uniformity, lanes: int) -> None:
        super().__init__()
        self.kinds, self.lanes = kinds, lanes
        self.held: dict[Operand, tuple[Operand, ...]] = {}
        self.all_lanes: Operand = Const(Vector(BOOL, lanes), True)
        self.mask: Operand = self.all_lanes

    def vector_type(self, type: ValueType) -> Vector:
        assert not isinstance(type, Vector)
        return Vector(type, self.lanes)

    def types_for(self, type: ValueType, kind: Kind) -> list[ValueType]:
        if kind in (Kind.UNIFORM, Kind.INTERLEAVED):
            return [type]
        spacing = [self.vector_type(I64)] if isinstance(type, Buffer) else []
        return [self.vector_type(type), *spacing, *([type] if kind is Kind.CONSECUTIVE else [])]

    def declare(self, values: Iterable[Value]) -> list[Value]:
        """New values to stand for some of the old function's."""
        declared = []
        for value in values:
            own = [
                Value(type, value.name) for type in self.types_for(value.type, self.kinds[value])
            ]
            self.held[value] = tuple(own)
            declared += own
        return declared

    def hold(self, value: Value, *operands: Operand) -> None:
        self.held[value] = operands
        for operand in operands:
            if isinstance(operand, Value) and not operand.name:
                operand.name = value.name

    def scalar(self, operand: Operand) -> Operand:
        """A uniform operand, or the first lane of a consecutive one."""
        return operand if isinstance(operand, Const) else self.held[operand][-1]

    def vector(self, operand: Operand) -> Operand:
        return self.as_kind(operand, Kind.VARYING)[0]

    def as_kind(self, operand: Operand, kind: Kind) -> Operands:
        """`operand`, held as a value of `kind`, which is at least as general as its own."""
        types = self.types_for(operand.type, kind)
        if not self.kinds.is_defined(operand):
            return [undefined(type) for type in types]
        own = self.kinds[operand]
        held = (operand,) if isinstance(operand, Const) else self.held[operand]
        if own is kind or own is Kind.CONSECUTIVE:
            return held[: len(types)]
        if own is Kind.INTERLEAVED:
            addresses = self.offset(held[0], self.lane_numbers())
            return [addresses, Const(self.vector_type(I64), self.lanes)]
        return [self.splat(held[0]), Const(self.vector_type(I64), 1)][: len(types)]

    def splat(self, scalar: Operand) -> Operand:
        type = self.vector_type(scalar.type)
        return (
            Const(type, scalar.value)
            if isinstance(scalar, Const)
            else self.value(Splat, [scalar], type)
        )

    def lane_numbers(self) -> Operand:
        return self.value(LaneNumbers, [], self.vector_type(I32))

    def offset(self, address: Operand, index: Operand, stride: Operand | int = 1) -> Operand:
        """`address + index * stride`, for scalars or vectors."""
        stride = Const(I64, stride) if isinstance(stride, int) else stride
        args = [address, index, stride]
        if any(isinstance(arg.type, Vector) for arg in args):
            args = [arg if isinstance(arg.type, Vector) else self.splat(arg) for arg in args]
        return self.value(ir.View, [*args, ir.NO_EXTENT], args[0].type)

    def any_lane(self, mask: Operand) -> Operand:
        if constant_of(mask) is not None:
            return Const(BOOL, constant_of(mask))
        return self.value(ReduceLanes, [mask], BOOL, op=Op.OR)

    def where_active(self, vector: Operand, otherwise: float) -> Operand:
        return self.op(Op.SELECT, self.mask, vector, constant(vector.type, otherwise))

    def reduce(self, op: Op, vector: Operand) -> Operand:
        return self.value(ReduceLanes, [vector], scalar_of(vector.type), op=op)

    def blend(self, mask: Operand, chosen: Operands, others: Operands) -> list[Operand]:
        return [self.op(Op.SELECT, mask, a, b) for a, b in zip(chosen, others, strict=True)]

    def lower_compute(self, statement: ir.Compute) -> None:
        op, args, result = statement.op, statement.args, statement.result
        kind = self.kinds[result]
        if op is Op.SELECT:
            self._select(statement, kind)
            return
        forms = []
        if kind is not Kind.UNIFORM:
            vectors = [self.vector(arg) for arg in args]
            forms.append(self.compute(op, vectors, self.vector_type(result.type), statement.fast))
        if kind is not Kind.VARYING:
            scalars = [self.scalar(arg) for arg in args]
            forms.append(self.compute(op, scalars, result.type, statement.fast))
        self.hold(result, *forms)

    def _select(self, statement: ir.Compute, kind: Kind) -> None:
        condition, a, b = statement.args
        chosen, others = self.as_kind(a, kind), self.as_kind(b, kind)
        if is_undefined(a) or is_undefined(b):
            self.hold(statement.result, *(others if is_undefined(a) else chosen))
        else:
            test = self.vector(condition) if kind is Kind.VARYING else self.scalar(condition)
            self.hold(statement.result, *self.blend(test, chosen, others))
