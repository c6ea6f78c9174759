"""The addresses of one function: which step along with a loop, and which can meet."""

from collections import Counter
from typing import NamedTuple

from streamlang.ir import lane_nodes, nodes
from streamlang.ir.nodes import Block, Const, Function, Operand, Statement, constant_of
from streamlang.ir.ops import Op
from streamlang.ir.types import Scalar, Vector, scalar_of
from streamlang.ir.walk import definitions, use_counts, values_defined_in, walk

_FARTHEST = 8  # iterations; an overlap further off than this delays nothing


class Linear(NamedTuple):
    terms: dict[Operand, int]
    constant: int = 0

    def plus(self, other: "Linear", times: int = 1) -> "Linear":
        terms = dict(self.terms)
        for symbol, factor in other.terms.items():
            terms[symbol] = terms.get(symbol, 0) + times * factor
        kept = {symbol: factor for symbol, factor in terms.items() if factor}
        return Linear(kept, self.constant + times * other.constant)


class Address(NamedTuple):
    """In elements. `stride` is how far it moves in an iteration, or None if data decides."""

    start: Linear
    width: int
    stride: int | None

    def may_meet(self, later: "Address") -> bool:
        """Whether the two can overlap within one iteration."""
        gap = later.start.plus(self.start, -1)
        return bool(gap.terms) or -later.width < gap.constant < self.width

    def distance_to(self, later: "Address") -> int | None:
        """The fewest iterations after which `later` can overlap this, if it ever can."""
        gap = later.start.plus(self.start, -1)
        if gap.terms or self.stride is None:
            return 1
        for distance in range(1, _FARTHEST):
            if -later.width < gap.constant + distance * self.stride < self.width:
                return distance
        return _FARTHEST if gap.constant * self.stride < 0 else None


class Addresses:
    """`folded` is the arithmetic that costs nothing, as pointers step along by themselves."""

    def __init__(self, function: Function) -> None:
        self.definition = definitions(function.body)
        self.of: dict[Statement, Address] = {}
        self.ordered: set[Statement] = set()
        self._linear: dict[Operand, Linear] = {}
        self._counters = {x.counter for x in walk(function.body.body) if isinstance(x, nodes.For)}
        self._visit(function.body, None, set())
        self.folded = self._folded(function)

    def _visit(self, block: Block, loop: nodes.Loop | None, changing: set[Operand]) -> None:
        for statement in block.body:
            for result in statement.results:
                self._linear[result] = self._expand(statement) or Linear({result: 1})
            if isinstance(statement, nodes.Loop):
                self._visit(statement.body, statement, values_defined_in(statement.body))
            elif operands := _address_operands(statement):
                self._note(statement, operands, loop, changing)
            else:
                for region in statement.regions:
                    self._visit(region, loop, changing)

    def _note(
        self,
        access: Statement,
        operands: tuple[Operand, ...],
        loop: nodes.Loop | None,
        changing: set[Operand],
    ) -> None:
        start = Linear({})
        for operand in operands:
            start = start.plus(self.linear(operand))
        moving, stride = changing & start.terms.keys(), 0
        if isinstance(loop, nodes.For):
            moving.discard(loop.counter)
            stride = loop.step * start.terms.get(loop.counter, 0)
        moved = (access.results or access.args[1:])[0].type
        width = moved.lanes if isinstance(moved, Vector) else 1
        self.of[access] = Address(start, width, None if moving else stride)
        if not any(self._depends_on_data(symbol, changing) for symbol in moving):
            self.ordered.add(access)

    def _depends_on_data(self, symbol: Operand, changing: set[Operand], depth: int = 0) -> bool:
        source = self.definition.get(symbol)
        if symbol not in changing or isinstance(source, nodes.Alloc | nodes.Reserve):
            return False
        if source is None:
            return symbol not in self._counters
        if depth > _FARTHEST or not isinstance(source, nodes.View | nodes.Compute):
            return True
        return any(self._depends_on_data(arg, changing, depth + 1) for arg in source.args)

    def linear(self, operand: Operand) -> Linear:
        if isinstance(operand, Const):
            return Linear({}, int(operand.value or 0))
        return self._linear.get(operand) or Linear({operand: 1})

    def _expand(self, statement: Statement) -> Linear | None:
        args = statement.args
        if isinstance(statement, nodes.View) and not isinstance(statement.result.type, Vector):
            if (stride := constant_of(args[2])) is not None:
                return self.linear(args[0]).plus(self.linear(args[1]), stride)
        if not isinstance(statement, nodes.Compute) or not all(map(_is_index, args)):
            return None
        if statement.op in (Op.ADD, Op.SUB):
            return self.linear(args[0]).plus(self.linear(args[1]), 1 - 2 * (statement.op is Op.SUB))
        if statement.op is Op.MUL and (factor := constant_of(args[1])) is not None:
            return Linear({}).plus(self.linear(args[0]), factor)
        if statement.op is Op.CONVERT and _is_index(statement.result):
            widens = scalar_of(statement.result.type).holds(scalar_of(args[0].type))
            return self.linear(args[0]) if widens else None
        return None

    def _folded(self, function: Function) -> set[Statement]:
        left: Counter[Operand] = use_counts(function.body)
        folded = set()
        for statement in reversed(list(walk(function.body.body))):
            if statement in self.ordered:
                left.subtract(_address_operands(statement))
            elif self._expand(statement) and not left[statement.result]:
                folded.add(statement)
                left.subtract(statement.args)
        return folded


def _is_index(operand: Operand) -> bool:
    type = operand.type
    return isinstance(type, Scalar) and type.is_integer and type.bits >= 32


def _address_operands(statement: Statement) -> tuple[Operand, ...]:
    if isinstance(statement, nodes.Load | nodes.Store):
        return statement.args[:2]
    is_vector = isinstance(statement, lane_nodes.VectorLoad | lane_nodes.VectorStore)
    return statement.args[:1] if is_vector else ()
