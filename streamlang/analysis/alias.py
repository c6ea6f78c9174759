"""Points-to analysis: where each buffer may come from, and so which accesses may overlap."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache

from ..errors import Position
from ..ir.operands import Effect
from ..ir.statements import Alloc, Block, Call, Function, Loop, Operand, Statement, Table, Value
from ..ir.types import Buffer, one_lane
from ..ir.walk import flows, functions_of, walk


class Aliases:
    """A root is a parameter, an `Alloc`, a `Table`, or what a call allocates and returns."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.roots: dict[Operand, set[Value]] = {x: {x} for x in function.body.params}
        self.tables: set[Value] = set()
        edges = [edge for statement in walk(function.body.body) for edge in self._edges(statement)]
        edges = [edge for edge in edges if _is_address(edge[0])]
        changed = True
        while changed:
            changed = False
            for target, source in edges:
                known = self.roots.setdefault(target, set())
                changed |= not self.of(source) <= known
                known |= self.of(source)

    def _edges(self, statement: Statement) -> Iterator[tuple[Value, Operand]]:
        if isinstance(statement, Alloc | Table):
            self.roots[statement.result] = {statement.result}
            if isinstance(statement, Table):
                self.tables.add(statement.result)
        elif statement.is_pure:
            yield from ((statement.result, arg) for arg in statement.args)
        elif isinstance(statement, Call):
            callee, passed = aliases_of(statement.callee), statement.passed
            for result, given in zip(statement.results, statement.callee.body.results, strict=True):
                for root in callee.of(given):
                    if root not in passed:
                        self.roots[root] = {root}
                        self.tables |= callee.tables & {root}
                    yield result, passed.get(root, root)
        else:
            yield from flows(statement)

    def of(self, buffer: Operand) -> set[Value]:
        return self.roots.get(buffer, set()) if _is_address(buffer) else set()

    def reads(self, statement: Statement) -> set[Value]:
        """The roots that one statement may read, its regions aside."""
        return set().union(*map(self.of, statement.operands_that(Effect.READ)))

    def writes(self, statement: Statement) -> dict[Value, Position]:
        """The roots that one statement may write, its regions aside, and where it does so."""
        if isinstance(statement, Call):
            inner = aliases_of(statement.callee).written
            places = {arg: inner[x] for x, arg in statement.passed.items() if x in inner}
        else:
            places = dict.fromkeys(statement.operands_that(Effect.WRITE), statement.position)
        return {root: place for buffer, place in places.items() for root in self.of(buffer)}

    @cached_property
    def written(self) -> dict[Value, Position]:
        """Every root that the function may write, and the first place that does."""
        found: dict[Value, Position] = {}
        for statement in walk(self.function.body.body):
            found = self.writes(statement) | found
        return found

    def space(self, buffer: Operand) -> int:
        """A number for `buffer`. Buffers with different numbers never overlap."""
        return next((self._spaces[root] for root in self.of(buffer)), 0)

    @cached_property
    def _spaces(self) -> dict[Value, int]:
        ordered = [x for x, roots in self.roots.items() if isinstance(x, Value) and x in roots]
        spaces = {root: number for number, root in enumerate(ordered, 1)}
        groups = [roots for roots in self.roots.values() if len(roots) > 1]
        if self.function.params_overlap:
            groups.append(set(self.function.body.params))
        for group in groups:
            merged = {spaces[root] for root in group}
            spaces = {root: min(merged) if n in merged else n for root, n in spaces.items()}
        return spaces

    def spaces_written(self, statements: Iterable[Statement]) -> set[int]:
        return {self._spaces[root] for inner in walk(statements) for root in self.writes(inner)}

    def escaping(self, loop: Loop) -> set[Value]:
        """The scratch that outlives the iteration of `loop` that allocates it."""
        handed_on = set().union(*map(self.of, (*loop.carried, *loop.results)))
        return handed_on & allocated_in(loop.body)


@lru_cache(maxsize=64)
def aliases_of(function: Function) -> Aliases:
    return Aliases(function)


def pointees(
    root: Function, is_made: Callable[[Function, Call], bool] = lambda caller, call: True
) -> dict[Operand, set[Value]]:
    """For each address in a whole program, its roots through all the calls that are made."""
    found: dict[Operand, set[Value]] = defaultdict(set)
    for function in reversed(functions_of(root)):
        given = {x: found[x] for x in function.body.params if function is not root}
        for address, roots in aliases_of(function).roots.items():
            found[address] = set().union(*(given.get(x, {x}) for x in roots))
        for call in walk(function.body.body):
            if isinstance(call, Call) and is_made(function, call):
                for param, arg in call.passed.items():
                    found[param] |= found[arg]
    return found


def allocated_in(block: Block) -> set[Value]:
    return {statement.result for statement in walk(block.body) if isinstance(statement, Alloc)}


def _is_address(operand: Operand) -> bool:
    return isinstance(one_lane(operand.type), Buffer)
