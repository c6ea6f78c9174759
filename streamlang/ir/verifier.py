"""Checks the rules of the IR. A failure here is a bug in the compiler, never in a program."""

import inspect
from collections.abc import Iterable
from functools import cache

from . import lane_statements as simd
from . import statements as ir
from .builder import types_of
from .layout import parts_of
from .ops import COMPARISONS, TERNARY, UNARY, Op
from .printer import format_function
from .statements import Block, Function, Operand, Statement, Value
from .types import BOOL, I32, Buffer, Scalar, ValueType, Vector, one_lane, scalar_of, shaped_like
from .walk import functions_of

_BEFORE_THE_LANES = (
    ir.Parallel | ir.Agree | ir.AssumeLength | ir.Yield | ir.TreeReduce | ir.Copy | ir.Claim
)


class InvalidIR(Exception):
    pass


def verify(root: Function, is_lane_ir: bool = False) -> None:
    for function in functions_of(root):
        try:
            _Verifier(function, is_lane_ir).block(function.body, None)
        except InvalidIR as error:
            raise InvalidIR(f"{error}\n{format_function(function)}") from None


@cache
def _attributes(kind: type[Statement]) -> tuple[set[str], set[str]]:
    """Those that it may have, and those that it must."""
    declared = {name for x in kind.__mro__[:-2] for name in inspect.get_annotations(x)}
    declared -= {slot.name for slot in kind.slots}
    return declared, {name for name in declared if name not in dir(kind)}


class _Verifier:
    def __init__(self, function: Function, is_lane_ir: bool) -> None:
        self.function, self.is_lane_ir = function, is_lane_ir
        self.defined: set[Value] = set()
        self.visible: set[Value] = set()
        self.statement: Statement | None = None

    def require(self, holds: object, rule: str, *details: object) -> None:
        if not holds:
            at = self.statement
            where = f"{type(at).__name__} of line {at.position.line}" if at else "the parameters"
            raise InvalidIR(f"{self.function.name}, {where}: {rule.format(*details)}")

    def match(self, operands: Iterable[Operand], types: Iterable[ValueType]) -> None:
        found, expected = types_of(operands), list(types)
        self.require(found == expected, "has {} where {} belong", found, expected)

    def define(self, values: Iterable[Value]) -> None:
        for value in values:
            self.require(value not in self.defined, "defines {} again", value)
            self.defined.add(value)
            self.visible.add(value)

    def use(self, operands: Iterable[Operand]) -> None:
        for x in operands:
            self.require(not isinstance(x, Value) or x in self.visible, "cannot see {}", x)

    def block(self, block: Block, owner: Statement | None) -> None:
        self.define(block.params)
        for statement in block.body:
            for region in statement.regions:
                self.block(region, statement)
            self.statement = statement
            self.use(statement.args)
            self.declaration(statement)
            self.types(statement, owner)
            self.define(statement.results)
        self.use(block.results)
        self.visible -= {*block.params, *(x for inner in block.body for x in inner.results)}

    def declaration(self, statement: Statement) -> None:
        """That it is as its class says, and belongs to this level of the IR."""
        args, given = statement.args, statement.attributes.keys()
        count = sum(not slot.is_rest for slot in statement.slots)
        has_rest = count < len(statement.slots)
        self.require(len(args) >= count if has_rest else len(args) == count, "takes {}", count)
        for slot, arg in zip(statement.slots[:count], args, strict=False):
            self.require(slot.sort.admits(arg.type), "{} must be {}", slot.name, slot.sort.name)
        kind: type = type(statement)
        allowed, needed = _attributes(kind)
        self.require(given <= allowed, "has no attribute {}", given - allowed)
        self.require(needed <= given, "lacks {}", needed - given)
        lanes = {x.type.lanes for x in (*args, *statement.results) if isinstance(x.type, Vector)}
        if self.is_lane_ir:
            self.require(not isinstance(statement, _BEFORE_THE_LANES), "is not lane IR")
            self.require(len(lanes) <= 1, "mixes {} lanes", lanes)
        else:
            self.require(not lanes, "has vectors, which only lane IR may")

    def types(self, statement: Statement, owner: Statement | None) -> None:
        results = types_of(statement.results)
        match statement:
            case ir.Compute():
                self.compute(statement)
            case ir.Access():
                self.access(statement)
            case ir.View() | ir.Alloc() | ir.Table():
                self.require(isinstance(one_lane(statement.result.type), Buffer), "gives no buffer")
            case simd.Splat():
                self.match([statement.scalar], map(one_lane, results))
            case ir.Call():
                self.match(statement.parts, types_of(statement.callee.body.params))
                self.match(statement.callee.body.results, results)
            case ir.Yield():
                self.require(self.function.yields is not None, "is in a kernel that returns")
                self.match(statement.parts, parts_of(self.function.yields or BOOL))
            case ir.If():
                self.require(len(statement.regions) == 2, "needs two regions")
                for region in statement.regions:
                    self.match(region.results, results)
            case ir.Loop():
                self.match(statement.inits, results)
                self.match(statement.body.params, [I32] * bool(statement.bounds) + results)
                self.match(statement.body.results, results)
            case ir.Exit():
                self.require(isinstance(owner, ir.Loop), "is not directly in a loop")
                self.match(statement.values, types_of(owner.results if owner else ()))
            case ir.Parallel():
                self.match(statement.inits, results)
                self.match(statement.body.params, [I32])
                self.match(statement.body.results, results)
                self.require(len(statement.reducers) == len(results), "lacks a reducer")

    def access(self, access: ir.Access) -> None:
        moved = [*access.results, *filter(None, [getattr(access, "value", None)])]
        shape = access.mask.type if isinstance(access, simd.LaneAccess) else BOOL
        self.match(moved, [shaped_like(shape, scalar_of(access.buffer.type))])

    def compute(self, statement: ir.Compute) -> None:
        op, args, result = statement.op, statement.args, statement.result.type
        arity = 1 if op in UNARY else 3 if op in TERNARY else 2
        self.require(len(args) == arity, "{} takes {} operands", op, arity)
        flag, left = shaped_like(result, BOOL), statement.left.type
        if op is Op.SELECT:
            self.match(args, [flag, result, result])
        elif op in (Op.CONVERT, Op.BITCAST):
            self.match(args, [shaped_like(result, scalar_of(left))])
        elif op in COMPARISONS:
            right = shaped_like(result, I32) if op is Op.WITHIN else left
            self.match([statement.result, statement.right], [shaped_like(left, BOOL), right])
        else:
            self.match(args, [result] * arity)
            self.require(isinstance(one_lane(result), Scalar), "needs numbers")
