"""Walking the IR, and copying it with changes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from .builder import Builder, fresh
from .ops import Op
from .statements import (
    Block,
    Call,
    For,
    Function,
    If,
    Load,
    Loop,
    Operand,
    Operands,
    Parallel,
    Statement,
    Store,
    Value,
)

T = TypeVar("T")


def reachable(starts: Iterable[T], successors: Callable[[T], Iterable[T]]) -> dict[T, None]:
    """The `starts` and all that they lead to, depth first and last first."""
    found: dict[T, None] = {}
    pending = list(starts)
    while pending:
        if (item := pending.pop()) not in found:
            found[item] = None
            pending += successors(item)
    return found


def walk(statements: Iterable[Statement]) -> Iterator[Statement]:
    """Each statement, followed by those in its regions."""
    return (statement for statement, _ in walk_with_depth(statements))


def walk_with_depth(statements: Iterable[Statement]) -> Iterator[tuple[Statement, int]]:
    """As `walk`, with the number of loops round each statement."""
    pending = [(statement, 0) for statement in reversed(list(statements))]
    while pending:
        statement, depth = pending.pop()
        yield statement, depth
        if statement.regions:
            depth += isinstance(statement, Loop | Parallel)
            for region in reversed(statement.regions):
                pending += [(inner, depth) for inner in reversed(region.body)]


def accesses_in(statements: Iterable[Statement]) -> Iterator[Load | Store]:
    return (x for x in walk(statements) if isinstance(x, Load | Store))


def on_lanes(function: Function) -> set[Statement]:
    """Its parallel loops, and all that is in them."""
    return set(walk(x for x in walk(function.body.body) if isinstance(x, Parallel)))


def statement_count(block: Block) -> int:
    return sum(1 for _ in walk(block.body))


def functions_of(root: Function) -> list[Function]:
    """`root` and all that it calls, each once, callees first."""
    found: dict[Function, None] = {}

    def visit(function: Function) -> None:
        for statement in walk(function.body.body):
            if isinstance(statement, Call) and statement.callee not in found:
                visit(statement.callee)
        found[function] = None

    visit(root)
    return list(found)


def contains(block: Block, *kinds: type[Statement]) -> bool:
    return any(isinstance(statement, kinds) for statement in walk(block.body))


def reaches(root: Function, *kinds: type[Statement]) -> bool:
    """Whether `root` or a function that it calls contains one of `kinds`."""
    return any(contains(function.body, *kinds) for function in functions_of(root))


def operands_of(statements: Iterable[Statement]) -> Iterator[Operand]:
    """Every use of an operand by the statements and their regions."""
    for statement in walk(statements):
        yield from statement.args
        for region in statement.regions:
            yield from region.results


def use_counts(block: Block) -> Counter[Operand]:
    return Counter([*operands_of(block.body), *block.results])


def definitions(block: Block) -> dict[Operand, Statement]:
    return {result: statement for statement in walk(block.body) for result in statement.results}


def flows(statement: Statement) -> Iterator[tuple[Value, Operand]]:
    """(target, source) for each value that an `If` or a loop hands on unchanged."""
    if isinstance(statement, If):
        for region in statement.regions:
            yield from zip(statement.results, region.results, strict=True)
    elif isinstance(statement, Loop):
        yield from zip(statement.carried, statement.inits, strict=True)
        yield from zip(statement.carried, statement.body.results, strict=True)
        if statement.bounds:
            yield from zip(statement.results, statement.carried, strict=True)
        for exit in statement.exits:
            yield from zip(statement.results, exit.values, strict=True)


class Rewriter(Builder):
    """Copies a function. A pass overrides `visit` to emit something else for some statements."""

    def __init__(self) -> None:
        super().__init__()
        self.renamed: dict[Operand, Operand] = {}

    def rewrite(self, function: Function) -> Function:
        return replace(function, body=self.copy_block(function.body))

    def visit(self, statement: Statement) -> None:
        self.copy(statement)

    def new(self, operand: Operand) -> Operand:
        """What an operand of the old function has become."""
        return self.renamed.get(operand, operand)

    def all_new(self, operands: Iterable[Operand]) -> tuple[Operand, ...]:
        return tuple(self.renamed.get(operand, operand) for operand in operands)

    def bind(self, old: Iterable[Value], new: Iterable[Operand]) -> None:
        for before, after in zip(old, new, strict=True):
            self.renamed[before] = after
            if isinstance(after, Value) and not after.name:
                after.name = before.name

    def visit_all(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            self.position = statement.position
            self.visit(statement)

    def copy_unchanged(self, statements: Iterable[Statement]) -> None:
        """Copies statements past this pass's `visit`, so that it neither changes nor learns."""
        plain = Rewriter()
        plain.renamed, plain.statements = self.renamed, self.statements
        plain.visit_all(statements)

    def splice(self, block: Block, *args: Operand) -> tuple[Operand, ...]:
        """Rewrites `block` into the current region, with `args` for its parameters."""
        position = self.position
        self.bind(block.params, args)
        self.visit_all(block.body)
        self.position = position
        return self.all_new(block.results)

    def copy_block(self, block: Block) -> Block:
        params = fresh(block.params)
        with self.region() as body:
            results = self.splice(block, *params)
        return Block(params, tuple(body), results)

    def copy_regions(self, statement: Statement) -> list[Block]:
        return [self.copy_block(region) for region in statement.regions]

    def copy(
        self,
        statement: Statement,
        args: Iterable[Operand] | None = None,
        regions: Iterable[Block] | None = None,
        **changes: Any,
    ) -> None:
        """Emits `statement` again, with new results, and `changes` to operands and attributes.

        Whatever is given here is already new.
        """
        args = list(self.all_new(statement.args) if args is None else args)
        for slot in statement.slots if changes else ():
            if slot.name in changes:
                args[slot.place] = [changes.pop(slot.name)]
        regions = tuple(self.copy_regions(statement) if regions is None else regions)
        results = fresh(statement.results)
        attributes = statement.attributes | changes
        self.append(type(statement)(args, results, regions, statement.position, attributes))
        self.bind(statement.results, results)

    def unrolled(
        self, loop: For, copies: int, body: Callable[[Operand, Operands], Operands], **hints: Any
    ) -> list[Operand]:
        """Emits a loop whose `body` does so many of a unit loop's iterations from its counter on.

        Gives the operands of a loop over those that are left.
        """
        (start, stop, *inits), stride = self.all_new(loop.args), copies * loop.step

        def step(counter: Operand, _: Operand, *carried: Operand) -> Operands:
            return [self.op(Op.ADD, counter, stride), *body(counter, carried)]

        whole = self.op(Op.SUB_SAT, stop, stride - loop.step)
        rest, *carried = self.count(start, whole, [start, *inits], step, step=stride, **hints)
        return [rest, stop, *carried]


class Relinker(Rewriter):
    """For `callees_first`: a call goes to what its callee has become."""

    def __init__(self, done: dict[Function, Function]) -> None:
        super().__init__()
        self.done = done

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, Call):
            self.copy(statement, callee=self.done[statement.callee])
        else:
            self.copy(statement)


def callees_first(
    root: Function, rewriter: Callable[[Function, dict[Function, Function]], Rewriter]
) -> Function:
    """Rewrites `root` and its callees. Each rewriter is given what the earlier ones made."""
    done: dict[Function, Function] = {}
    for function in functions_of(root):
        done[function] = rewriter(function, done).rewrite(function)
    return done[root]
