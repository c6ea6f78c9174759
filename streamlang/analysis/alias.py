"""Where each buffer may come from, and so which accesses may overlap."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from ..errors import Position
from ..ir.statements import (
    Alloc,
    Block,
    Call,
    Compute,
    Copy,
    CopyOut,
    Function,
    If,
    Load,
    Loop,
    Operand,
    Statement,
    Store,
    Table,
    TreeReduce,
    Value,
    View,
)
from ..ir.types import Buffer
from ..ir.walk import walk


def flows(statement: Statement) -> Iterator[tuple[Value, Operand]]:
    """(target, source) for each value that an `If` or a loop hands on unchanged."""
    if isinstance(statement, If):
        for region in statement.regions:
            yield from zip(statement.results, region.results, strict=True)
    elif isinstance(statement, Loop):
        yield from zip(statement.carried, statement.inits, strict=True)
        yield from zip(statement.carried, statement.body.results, strict=True)
        if statement.leading_params:
            yield from zip(statement.results, statement.carried, strict=True)
        for exit in statement.exits:
            yield from zip(statement.results, exit.args[1:], strict=True)


class Origins:
    """A root is a parameter, an `Alloc`, a `Table`, or what a call allocates and returns."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.roots: dict[Operand, set[Value]] = {}
        self.tables: set[Value] = set()
        edges: list[tuple[Value, Operand]] = []
        for param in function.body.params:
            self.roots[param] = {param}
        for statement in walk(function.body.body):
            edges += self._edges(statement)
        edges = [edge for edge in edges if isinstance(edge[0].type, Buffer)]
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
        elif isinstance(statement, View | Compute):
            yield from ((statement.result, arg) for arg in statement.args)
        elif isinstance(statement, Call):
            callee = origins_of(statement.callee)
            passed = dict(zip(statement.callee.body.params, statement.args, strict=True))
            for result, given in zip(statement.results, statement.callee.body.results, strict=True):
                for root in callee.of(given):
                    if root in passed:
                        yield result, passed[root]
                    else:
                        self.roots[root] = {root}
                        self.tables |= callee.tables & {root}
                        yield result, root
        else:
            yield from flows(statement)

    def of(self, buffer: Operand) -> set[Value]:
        return self.roots.get(buffer, set()) if isinstance(buffer.type, Buffer) else set()

    def reads(self, statement: Statement) -> set[Value]:
        """The roots that one statement may read, its regions aside."""
        if isinstance(statement, Load | TreeReduce):
            return self.of(statement.args[0])
        if isinstance(statement, Store | View | Compute | Loop) or not statement.args:
            return set()
        return set().union(*map(self.of, statement.args))

    def writes(self, statement: Statement) -> dict[Value, Position]:
        """The roots that one statement may write, its regions aside, and where it does so."""
        if isinstance(statement, Store | Copy | CopyOut):
            return dict.fromkeys(self.of(statement.args[0]), statement.position)
        if not isinstance(statement, Call):
            return {}
        written = origins_of(statement.callee).written
        return {
            root: written[param]
            for param, arg in zip(statement.callee.body.params, statement.args, strict=True)
            if param in written
            for root in self.of(arg)
        }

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


def allocated_in(block: Block) -> set[Value]:
    return {statement.result for statement in walk(block.body) if isinstance(statement, Alloc)}


@lru_cache(maxsize=64)
def origins_of(function: Function) -> Origins:
    return Origins(function)
