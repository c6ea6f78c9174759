"""The stream graph: immutable nodes, each of which gives one stream or one fixed value."""

from dataclasses import dataclass
from typing import Any

from ..errors import Position
from .task import Task
from .types import Type


class Node:
    """`inputs` are the streams that a node consumes, and `fixed` the values that it only reads.

    Subclasses declare further attributes as annotated class variables.
    """

    def __init__(
        self,
        type: Type,
        position: Position,
        inputs: tuple["Node", ...] = (),
        fixed: tuple["Node", ...] = (),
        **attributes: Any,
    ) -> None:
        self.type = type
        self.position = position
        self.inputs = inputs
        self.fixed = fixed
        self.__dict__.update(attributes)


class Parameter(Node):
    name: str
    is_stream: bool


class Constant(Node):
    """A Python value that the program passes to a kernel as `name`."""

    name: str
    value: Any


class Map(Node):
    """Runs `task` on each record of one input, or on each pair from two."""

    task: Task


class Filter(Node):
    """The records of the first input for which the second is true."""


class Zip(Node):
    """Tuples of the inputs' records, in step."""


class Cross(Node):
    """All pairs from two inputs, the first varying slowest."""


@dataclass(frozen=True)
class Graph:
    name: str
    params: tuple[Parameter, ...]
    outputs: tuple[Node, ...]
    gives_tuple: bool

    def nodes(self) -> list[Node]:
        """The nodes that the outputs need, each after those that it needs."""
        ordered: dict[Node, None] = {}
        pending = list(reversed(self.outputs))
        while pending:
            needs = (*pending[-1].inputs, *pending[-1].fixed)
            if missing := [node for node in needs if node not in ordered]:
                pending += reversed(missing)
            else:
                ordered[pending.pop()] = None
        return list(ordered)
