"""How a statement declares its operands and its effects. The verifier and the passes read both."""

from collections.abc import Callable
from enum import Flag, auto
from typing import Any, NamedTuple

from .types import BOOL, I32, I64, Buffer, Scalar, ValueType, Vector, one_lane


class Effect(Flag):
    """What a statement may do besides giving its results. That of its regions is their own."""

    NONE = 0
    READ = auto()  # memory, through an operand that says so
    WRITE = auto()
    ALLOCATE = auto()
    OUTPUT = auto()  # adds to the kernel's output, whose order counts
    STOP = auto()  # faults, or never ends
    JUMP = auto()
    ASSUME = auto()  # states a fact that holds only where it stands
    CONVERGE = auto()  # depends on which lanes or threads get here together
    ANY = READ | WRITE | ALLOCATE | OUTPUT | STOP | JUMP | ASSUME | CONVERGE


class Sort(NamedTuple):
    """The types that an operand may have."""

    name: str
    admits: Callable[[ValueType], bool]


def _is_integer(type: ValueType) -> bool:
    return isinstance(type, Scalar) and type.is_integer


def _lanes_of(sort: Sort) -> Sort:
    return Sort(f"{sort.name} a lane", lambda x: isinstance(x, Vector) and sort.admits(x.element))


def _or_lanes(sort: Sort) -> Sort:
    return Sort(f"{sort.name}, or one a lane", lambda x: sort.admits(one_lane(x)))


ANYTHING = Sort("anything", lambda x: True)
UNIFORM = Sort("no vector", lambda x: not isinstance(x, Vector))
FLAG = Sort("a bool", lambda x: x is BOOL)
COUNT = Sort("an i32", lambda x: x is I32)
SIZE = Sort("an i64", lambda x: x is I64)
INDEX = Sort("an integer", _is_integer)
NUMBER = Sort("a number", lambda x: isinstance(x, Scalar))
ADDRESS = Sort("an address", lambda x: isinstance(x, Buffer))
MASK, COUNTS, SIZES, INDICES, NUMBERS, ADDRESSES = map(
    _lanes_of, (FLAG, COUNT, SIZE, INDEX, NUMBER, ADDRESS)
)
ANY_SIZE, ANY_INDEX, ANY_ADDRESS = map(_or_lanes, (SIZE, INDEX, ADDRESS))


class Slot:
    """A named place among a statement's `args` or, if it is the `rest`, all from there on."""

    def __init__(self, sort: Sort, effect: Effect, rest: bool) -> None:
        self.sort, self.effect, self.is_rest = sort, effect, rest
        self.name, self.place = "", slice(0)

    def __get__(self, statement: Any, _: type) -> Any:
        return statement.args[self.place if self.is_rest else self.place.start]


def operand(sort: Sort, effect: Effect = Effect.NONE) -> Any:
    return Slot(sort, effect, rest=False)


def operands(effect: Effect = Effect.NONE) -> Any:
    return Slot(ANYTHING, effect, rest=True)
