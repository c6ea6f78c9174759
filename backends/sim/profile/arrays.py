"""The arrays of a lowered task: what each is for, and which accesses may touch it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from streamlang.analysis.alias import flows
from streamlang.ir import lane_statements, statements
from streamlang.ir.layout import columns_of
from streamlang.ir.statements import Function, Operand, Statement, Value
from streamlang.ir.task import Task
from streamlang.ir.types import Buffer, Vector
from streamlang.ir.walk import functions_of, walk
from streamlang.passes.driver import is_sorted
from streamlang.passes.pipeline import Lowered

from ..description import Role
from .addresses import Addresses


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
    """Given kernels `apart`, it is about a processor that runs only those and what they call.

    The scratch of the code that calls them is then `foreign`: its home is the last memory.
    """

    def __init__(self, task: Task, lowered: Lowered, apart: frozenset[str] = frozenset()) -> None:
        self._given, self._views = (task, lowered), {apart: self}
        self._everything = functions_of(lowered.function)
        self.entries = [x for x in self._everything if x.name in apart] or [lowered.function]
        inside = {function for entry in self.entries for function in functions_of(entry)}
        self.functions = [function for function in self._everything if function in inside]
        self.addresses = {function: Addresses(function) for function in self.functions}
        pairs = zip(lowered.function.body.params, _parameters(task, lowered), strict=True)
        self.all: dict[Operand, Array] = {param: x for param, x in pairs if x}
        self.foreign = {x for x, array in self.all.items() if apart and array.role != "table"}
        for function, statement in self._statements():
            if isinstance(statement, statements.Alloc | statements.Table):
                self.all[statement.result] = _own_array(statement)
            if isinstance(statement, statements.Alloc) and function not in inside:
                self.foreign.add(statement.result)
        self._reached = self._follow()
        self.uses_of = {
            statement: list(self._uses(statement, addresses))
            for function, addresses in self.addresses.items()
            for statement in walk(function.body.body)
        }
        self.uses = [use for uses in self.uses_of.values() for use in uses]

    def within(self, apart: frozenset[str]) -> "Arrays":
        if apart not in self._views:
            self._views[apart] = Arrays(*self._given, apart)
        return self._views[apart]

    def _statements(self) -> Iterator[tuple[Function, Statement]]:
        return ((x, statement) for x in self._everything for statement in walk(x.body.body))

    def behind(self, pointer: Operand) -> set[Operand]:
        return self._reached[pointer]

    def _follow(self) -> dict[Operand, set[Operand]]:
        onward: dict[Operand, list[Value]] = defaultdict(list)
        for function, statement in self._statements():
            if isinstance(statement, statements.Call) and function not in self.addresses:
                if statement.callee in self.addresses and statement.callee not in self.entries:
                    continue  # the other processor runs its own copy of this callee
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
        if isinstance(statement, lane_statements.Transpose):
            yield Use(statement, self.behind(statement.args[0]), True, True)
            yield Use(statement, self.behind(statement.args[1]), False, False)
        elif isinstance(statement, statements.Access):
            arrays = self.behind(statement.args[0])
            # A stream is sorted before the kernel starts, and a conditional one packs itself.
            is_stream = all(self.all[x].role == "stream" for x in arrays)
            is_ordered = is_stream or statement in addresses.ordered
            yield Use(statement, arrays, not statement.results, is_ordered)


def _is_pointer(value: Value) -> bool:
    return isinstance(value.type.element if isinstance(value.type, Vector) else value.type, Buffer)


def _handed_on(statement: Statement) -> Iterator[tuple[Value, Operand]]:
    yield from flows(statement)
    if isinstance(statement, statements.Call):
        yield from zip(statement.callee.body.params, statement.args, strict=True)
    elif isinstance(statement, statements.View | statements.Compute | lane_statements.Splat):
        yield from ((statement.result, arg) for arg in statement.args)


def _own_array(statement: statements.Alloc | statements.Table) -> Array:
    where = f"line {statement.position.line} of {statement.position.kernel}"
    if isinstance(statement, statements.Table):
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
