"""The arrays of a lowered task: what each is for, and which accesses may touch it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from streamlang.ir import lane_nodes, nodes
from streamlang.ir.layout import columns_of
from streamlang.ir.nodes import Operand, Statement, Value
from streamlang.ir.origins import flows
from streamlang.ir.task import Task
from streamlang.ir.types import Buffer, Vector
from streamlang.ir.walk import functions_of, walk
from streamlang.passes.driver import is_sorted
from streamlang.passes.pipeline import Lowered

from .addresses import Addresses
from .description import Role


class Array(NamedTuple):
    """A `parameter` is one word that a kernel is handed in a register."""

    role: Role | Literal["parameter", "exchange"]
    name: str
    is_output: bool = False


class Use(NamedTuple):
    statement: Statement
    arrays: set[Operand]
    writes: bool
    is_ordered: bool


class Arrays:
    def __init__(self, task: Task, lowered: Lowered) -> None:
        self.functions = functions_of(lowered.function)
        self.addresses = {function: Addresses(function) for function in self.functions}
        pairs = zip(lowered.function.body.params, _parameters(task, lowered), strict=True)
        self.all: dict[Operand, Array] = {param: x for param, x in pairs if x}
        for statement in self._statements():
            if isinstance(statement, nodes.Alloc | nodes.Table):
                self.all[statement.result] = _own_array(statement)
        self._reached = self._follow()
        self.uses_of = {
            statement: list(self._uses(statement, addresses))
            for function, addresses in self.addresses.items()
            for statement in walk(function.body.body)
        }
        self.uses = [use for uses in self.uses_of.values() for use in uses]

    def _statements(self) -> Iterator[Statement]:
        return (statement for function in self.functions for statement in walk(function.body.body))

    def behind(self, pointer: Operand) -> set[Operand]:
        return self._reached[pointer]

    def _follow(self) -> dict[Operand, set[Operand]]:
        onward: dict[Operand, list[Value]] = defaultdict(list)
        for statement in self._statements():
            for target, source in _handed_on(statement):
                if _is_pointer(target):
                    onward[source].append(target)
        reached: dict[Operand, set[Operand]] = defaultdict(set)
        for array in self.all:
            pending = [array]
            while pending:
                if array not in reached[pointer := pending.pop()]:
                    reached[pointer].add(array)
                    pending += onward[pointer]
        return reached

    def _uses(self, statement: Statement, addresses: Addresses) -> Iterator[Use]:
        if isinstance(statement, lane_nodes.Transpose):
            yield Use(statement, self.behind(statement.args[0]), True, True)
            yield Use(statement, self.behind(statement.args[1]), False, False)
        elif isinstance(statement, nodes.Access):
            arrays = self.behind(statement.args[0])
            # A stream is sorted before the kernel starts, and a conditional one packs itself.
            is_stream = all(self.all[x].role == "stream" for x in arrays)
            is_ordered = is_stream or statement in addresses.ordered
            yield Use(statement, arrays, not statement.results, is_ordered)


def _is_pointer(value: Value) -> bool:
    return isinstance(value.type.element if isinstance(value.type, Vector) else value.type, Buffer)


def _handed_on(statement: Statement) -> Iterator[tuple[Value, Operand]]:
    yield from flows(statement)
    if isinstance(statement, nodes.Call):
        yield from zip(statement.callee.body.params, statement.args, strict=True)
    elif isinstance(statement, nodes.View | nodes.Compute | lane_nodes.Splat):
        yield from ((statement.result, arg) for arg in statement.args)


def _own_array(statement: nodes.Alloc | nodes.Table) -> Array:
    where = f"line {statement.position.line} of {statement.position.kernel}"
    if isinstance(statement, nodes.Table):
        return Array("table", f"constants at {where}")
    return Array("exchange" if statement.exchanged else "scratch", f"scratch at {where}")


def _parameters(task: Task, lowered: Lowered) -> Sequence[Array | None]:
    """One for each of the driver's parameters, which `passes/driver.py` lists."""
    found: list[Array | None] = []
    for number, type in enumerate(task.records, 1):
        found.append(None)
        found += [
            Array("record" if x.in_heap else "stream", f"input {number}") for x in columns_of(type)
        ]
    found += [Array("stream", "input 1")] * is_sorted(task, lowered.variant)
    for number, type in enumerate(task.fixed, 1):
        found += [
            Array("table" if x.in_heap else "parameter", f"fixed value {number}")
            for x in columns_of(type)
        ]
    found += [
        Array("record" if x.in_heap else "stream", "output", True) for x in columns_of(task.output)
    ]
    return found + [Array("stream", "output", True)] * task.tags_outputs
