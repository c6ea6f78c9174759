"""What an expression can evaluate to while a kernel is translated, and where its IR goes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, TypeAlias

from ...errors import CompileError, Position
from ...ir.builder import Builder
from ...ir.faults import Fault
from ...ir.layout import ArrayParts, split_parts
from ...ir.statements import TRUE, Check, Function, Operand
from ...ir.types import Array, Scalar, Struct, Type, scalar_of
from ..definitions import reads
from ..definitions.kernel import Kernel


@dataclass(frozen=True)
class Typed:
    """A value of the language, as its parts in the IR."""

    type: Type
    parts: tuple[Operand, ...]

    @classmethod
    def scalar(cls, operand: Operand) -> "Typed":
        return cls(scalar_of(operand.type), (operand,))

    @classmethod
    def array(cls, array: ArrayParts) -> "Typed":
        return cls(array.type, array.parts)

    def fields(self) -> list["Typed"]:
        assert isinstance(self.type, Struct)
        return [Typed(type, tuple(own)) for type, own in split_parts(self.type.fields, self.parts)]


@dataclass(frozen=True)
class Literal:
    """A Python number. It has no type until it meets one."""

    value: int | float


@dataclass(frozen=True)
class Choice:
    """One of two literals, as in `1 if same else -1`. It too waits for a type."""

    condition: Operand
    if_true: "Literal | Choice"
    if_false: "Literal | Choice"


@dataclass(frozen=True)
class Group:
    """A tuple display. Its literals stay literals."""

    items: tuple["Term", ...]


@dataclass(frozen=True)
class Static:
    """Any other captured Python object: a module, a function, a type or a table."""

    value: Any


Term: TypeAlias = Typed | Literal | Choice | Group | Static


def describe(term: Term) -> str:
    """The term's type, for a message."""
    if isinstance(term, Typed):
        return str(term.type)
    if isinstance(term, Choice):
        return describe(term.if_true)
    if isinstance(term, Literal):
        return f"the number {term.value}"
    if isinstance(term, Group):
        return f"a tuple of {len(term.items)}"
    return "None" if term.value is None else f"a Python {type(term.value).__name__}"


def scalar_type(term: Term) -> Scalar | None:
    return term.type if isinstance(term, Typed) and isinstance(term.type, Scalar) else None


def as_array(term: Term) -> ArrayParts | None:
    if isinstance(term, Typed) and isinstance(term.type, Array):
        return ArrayParts.of(term.type, term.parts)
    return None


class Guess(NamedTuple):
    """A variable whose type came from a bare literal, which may not be what its author meant."""

    name: str
    type: Type
    value: int | float
    line: int

    def redeclared(self, type: Scalar) -> str:
        return f"on line {self.line}, write `{self.name}: sl.{type} = {self.value}`"


class Total(NamedTuple):
    """An update of a variable that a bare literal made i32 or, with no `guess`, of such a sum."""

    guess: Guess | None
    position: Position
    in_parallel: bool = False


@dataclass(frozen=True)
class Intent:
    """What the source says of some integers and the IR does not. `overflows.py` reads it."""

    meant: set[Operand] = field(default_factory=set)  # to be as they are, as a cast says
    declared: set[Operand] = field(default_factory=set)  # of variables with a chosen type
    totals: dict[Operand, Total] = field(default_factory=dict)
    # The variables that a value was assigned to when their type was already fixed.
    holders: dict[Operand, list[str]] = field(default_factory=lambda: defaultdict(list))


class Context(Builder):
    """A builder that knows the kernel being translated. Errors point at its current position."""

    def __init__(
        self,
        kernel: Kernel,
        translate: Callable[[Kernel, Sequence[Type], Position], Function],
        position: Position,
    ) -> None:
        super().__init__(position)
        self.kernel = kernel
        self.translate = translate
        self.guess: Guess | None = None  # of the variable that this statement assigns
        self.intent = Intent()

    def fail(self, problem: str, fix: str) -> NoReturn:
        raise CompileError(problem, fix, self.position)

    def warn(self, problem: str, fix: str, position: Position) -> None:
        """For code whose released meaning is probably not what its author meant."""
        reads.warn(self.kernel, f"{problem}: {fix}", position.file, position.line)

    def check(self, ok: Operand, fault: Fault, *details: Operand, wording: str = "") -> None:
        if ok != TRUE:
            waived = not self.kernel.checked and fault is not Fault.SIZE
            self.add(Check, [ok, *details], fault=fault, wording=wording, waived=waived)
