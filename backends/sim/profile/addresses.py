"""The addresses of one function: which step along with a loop, and which can meet."""

from collections import Counter
from typing import NamedTuple

from streamlang.ir import lane_statements, statements
from streamlang.ir.ops import Op
from streamlang.ir.statements import Block, Const, Function, Operand, Statement
from streamlang.ir.types import Scalar, Vector, scalar_of
from streamlang.ir.walk import definitions, use_counts, values_defined_in, walk

_DEEPEST = 8  # operations, behind which an address is taken to depend on data


class Linear(NamedTuple):
    """A sum. The key of a term is the values that are multiplied in it."""

    terms: dict[tuple[Operand, ...], int]
    constant: int = 0

    def plus(self, other: "Linear", times: int = 1) -> "Linear":
        terms = dict(self.terms)
        for symbol, factor in other.terms.items():
            terms[symbol] = terms.get(symbol, 0) + times * factor
        kept = {symbol: factor for symbol, factor in terms.items() if factor}
        return Linear(kept, self.constant + times * other.constant)

    def times(self, factor: Operand) -> "Linear":
        if isinstance(factor, Const):
            return Linear({}).plus(self, int(factor.value or 0))
        terms = {(*key, factor): count for key, count in self.terms.items()}
        return Linear(terms | ({(factor,): self.constant} if self.constant else {}))


class Address(NamedTuple):
    """In elements. `stride` is how far it moves in an iteration of `loop`, if that is known.

    It `steps` if it moves by the same amount in each, known or not.
    """

    start: Linear
    width: int
    stride: int | None
    steps: bool
    loop: statements.Loop | None

    def may_meet(self, later: "Address") -> bool:
        """Whether the two can overlap within one iteration."""
        gap = later.start.plus(self.start, -1)
        return bool(gap.terms) or -later.width < gap.constant < self.width

    def distance_to(self, later: "Address") -> int | None:
        """The fewest iterations after which `later` can overlap this, if it ever can."""
        gap = later.start.plus(self.start, -1)
        if gap.terms or self.stride is None:
            return 1
        low, high = -later.width - gap.constant, self.width - gap.constant
        low, high = (-high, -low) if self.stride < 0 else (low, high)
        distance = max(1, low // abs(self.stride) + 1) if self.stride else 1
        return distance if low < distance * abs(self.stride) < high else None


class Addresses:
    """`folded` is the arithmetic that costs nothing, as pointers step along by themselves."""

    def __init__(self, function: Function) -> None:
        self.definition = definitions(function.body)
        self.of: dict[Statement, Address] = {}
        self.ordered: set[Statement] = set()
        self._linear: dict[Operand, Linear] = {}
        self._counters = {
            x.counter for x in walk(function.body.body) if isinstance(x, statements.For)
        }
        self._visit(function.body, None, set())
        self.folded = self._folded(function)

    def _visit(self, block: Block, loop: statements.Loop | None, changing: set[Operand]) -> None:
        for statement in block.body:
            for result in statement.results:
                self._linear[result] = self._expand(statement) or Linear({(result,): 1})
            if isinstance(statement, statements.Loop):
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
        loop: statements.Loop | None,
        changing: set[Operand],
    ) -> None:
        start = Linear({})
        for operand in operands:
            start = start.plus(self.linear(operand))
        moving = changing.intersection(symbol for key in start.terms for symbol in key)
        stride, steps = None if moving else 0, False
        if isinstance(loop, statements.For) and moving == {loop.counter}:
            own = [key for key in start.terms if loop.counter in key]
            steps = all(key.count(loop.counter) == 1 for key in own)
            stride = loop.step * start.terms[own[0]] if own == [(loop.counter,)] else None
        moved = (access.results or access.args[1:])[0].type
        width = moved.lanes if isinstance(moved, Vector) else 1
        self.of[access] = Address(start, width, stride, steps, loop)
        if not any(self._depends_on_data(symbol, changing) for symbol in moving):
            self.ordered.add(access)

    def _depends_on_data(self, symbol: Operand, changing: set[Operand], depth: int = 0) -> bool:
        source = self.definition.get(symbol)
        if symbol not in changing or isinstance(source, statements.Alloc | statements.Reserve):
            return False
        if source is None:
            return symbol not in self._counters
        if depth > _DEEPEST or not isinstance(source, statements.View | statements.Compute):
            return True
        return any(self._depends_on_data(arg, changing, depth + 1) for arg in source.args)

    def linear(self, operand: Operand) -> Linear:
        if isinstance(operand, Const):
            return Linear({}, int(operand.value or 0))
        return self._linear.get(operand) or Linear({(operand,): 1})

    def _expand(self, statement: Statement) -> Linear | None:
        args = statement.args
        if isinstance(statement, statements.View) and not isinstance(statement.result.type, Vector):
            return self.linear(args[0]).plus(self.linear(args[1]).times(args[2]))
        if not isinstance(statement, statements.Compute) or not all(map(_is_index, args)):
            return None
        if statement.op in (Op.ADD, Op.SUB):
            return self.linear(args[0]).plus(self.linear(args[1]), 1 - 2 * (statement.op is Op.SUB))
        if statement.op is Op.MUL:
            return self.linear(args[0]).times(args[1])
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
    if isinstance(statement, statements.Load | statements.Store):
        return statement.args[:2]
    is_vector = isinstance(statement, lane_statements.VectorLoad | lane_statements.VectorStore)
    return statement.args[:1] if is_vector else ()
