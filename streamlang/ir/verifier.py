"""Checks the rules of the IR. A failure here is a bug in the compiler, never in a program."""

from collections.abc import Iterable

from . import statements
from .builder import types_of
from .layout import parts_of
from .ops import COMPARISONS, TERNARY, UNARY, Op
from .printer import format_function
from .statements import Block, Function, Operand, Statement, Value
from .types import BOOL, I32, I64, Buffer, Scalar, ValueType, scalar_of, shaped_like
from .walk import functions_of


class InvalidIR(Exception):
    pass


def verify(root: Function) -> None:
    for function in functions_of(root):
        try:
            _Verifier(function).block(function.body, None)
        except InvalidIR as error:
            raise InvalidIR(f"{error}\n{format_function(function)}") from None


class _Verifier:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.defined: set[Value] = set()
        self.visible: set[Value] = set()
        self.where = "the parameters"

    def require(self, holds: bool, rule: str) -> None:
        if not holds:
            raise InvalidIR(f"{self.function.name}, {self.where}: {rule}")

    def match(self, operands: Iterable[Operand], types: Iterable[ValueType]) -> None:
        found, expected = types_of(operands), list(types)
        self.require(found == expected, f"has {found} where {expected} belong")

    def define(self, values: Iterable[Value]) -> None:
        for value in values:
            self.require(value not in self.defined, f"defines {value} again")
            self.defined.add(value)
            self.visible.add(value)

    def use(self, operands: Iterable[Operand]) -> None:
        for x in operands:
            self.require(not isinstance(x, Value) or x in self.visible, f"cannot see {x}")

    def block(self, block: Block, owner: Statement | None) -> None:
        self.define(block.params)
        for statement in block.body:
            for region in statement.regions:
                self.block(region, statement)
            self.where = f"{type(statement).__name__} of line {statement.position.line}"
            self.use(statement.args)
            self.types(statement, owner)
            self.define(statement.results)
        self.use(block.results)
        self.visible -= {*block.params, *(x for inner in block.body for x in inner.results)}

    def types(self, statement: Statement, owner: Statement | None) -> None:
        args, results = statement.args, types_of(statement.results)
        match statement:
            case statements.Compute():
                self.compute(statement)
            case statements.Load() | statements.Store():
                element = scalar_of(args[0].type)
                self.match(args[:3:2], [Buffer(element), I32])
                self.require(scalar_of(args[1].type).is_integer, "needs an integer index")
                self.match([*statement.results, *args[3:]], [element, BOOL][: len(args) - 3 or 1])
            case statements.Alloc() | statements.Reserve():
                self.match(args, [I64])
            case statements.Check():
                self.match(args[:1], [BOOL])
            case statements.Call():
                self.match(args, types_of(statement.callee.body.params))
                self.match(statement.callee.body.results, results)
            case statements.Yield():
                self.require(self.function.yields is not None, "is in a kernel that returns")
                self.match(args, parts_of(self.function.yields or BOOL))
            case statements.If():
                self.match(args, [BOOL])
                self.require(len(statement.regions) == 2, "needs two regions")
                for region in statement.regions:
                    self.match(region.results, results)
            case statements.Loop():
                self.match(args, [I32] * statement.leading_args + results)
                self.match(statement.body.params, [I32] * statement.leading_params + results)
                self.match(statement.body.results, results)
            case statements.Exit():
                self.require(isinstance(owner, statements.Loop), "is not directly in a loop")
                self.match(args, [BOOL, *types_of(owner.results if owner else ())])
            case statements.Parallel():
                self.match(args, [I32, *results])
                self.match(statement.regions[0].params, [I32])
                self.match(statement.regions[0].results, results)
                self.require(len(statement.reducers) == len(results), "lacks a reducer")

    def compute(self, statement: statements.Compute) -> None:
        op, args, result = statement.op, statement.args, statement.result.type
        arity = 1 if op in UNARY else 3 if op in TERNARY else 2
        self.require(len(args) == arity, f"{op} takes {arity} operands")
        flag = shaped_like(result, BOOL)
        if op is Op.SELECT:
            self.match(args, [flag, result, result])
        elif op in (Op.CONVERT, Op.BITCAST):
            self.match(args, [shaped_like(result, scalar_of(args[0].type))])
        elif op in COMPARISONS:
            other = shaped_like(result, I32) if op is Op.WITHIN else args[0].type
            self.match([statement.result, args[1]], [shaped_like(args[0].type, BOOL), other])
        else:
            self.match(args, [result] * arity)
            self.require(isinstance(getattr(result, "element", result), Scalar), "needs numbers")
