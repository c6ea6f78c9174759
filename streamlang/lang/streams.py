"""Symbolic streams, and the operators that build a graph from them."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, NoReturn, TypeVar, overload

import numpy as np

from ..errors import CompileError, Position, suggestion
from ..ir import graph
from ..ir.graph import Node
from ..ir.task import Task
from ..ir.types import BOOL, NOTHING, Struct, Type, open_ranks, tuple_of, with_rank
from .annotations import DEFAULT_RANK
from .kernel import Kernel
from .source import MISSING, position_of_frame
from .translate import adapt

T = TypeVar("T")
U = TypeVar("U")


def caller() -> Position:
    """Where the user's program called the operator that is running."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return position_of_frame(frame)


def refuse(problem: str, fix: str) -> NoReturn:
    raise CompileError(problem, fix, caller())


class Symbol:
    """Stands for data that will be there only when the program runs."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def _has_no_value(self, *_: object) -> NoReturn:
        kind = "a stream" if isinstance(self, Stream) else "a parameter of a program"
        refuse(f"{kind} has no value while the graph is built", "do this work in a kernel")


for _name in [
    "bool",
    "len",
    "iter",
    "getitem",
    "int",
    "float",
    "index",
    "neg",
    "lt",
    "le",
    "gt",
    "ge",
    "add",
    "radd",
    "sub",
    "rsub",
    "mul",
    "rmul",
    "truediv",
    "rtruediv",
    "floordiv",
    "mod",
    "and",
    "or",
]:
    setattr(Symbol, f"__{_name}__", Symbol._has_no_value)


class Stream(Symbol, Generic[T]):
    """A sequence of records. A kernel gets records by position and fixed values by keyword."""

    @overload
    def map(self, kernel: Callable[..., Iterator[U]], /, **fixed: Any) -> "Stream[U]": ...
    @overload
    def map(self, kernel: Callable[..., U], /, **fixed: Any) -> "Stream[U]": ...
    def map(self, kernel: Callable[..., Any], /, *extra: Any, **fixed: Any) -> "Stream[Any]":
        """What `kernel` returns, or all that it yields, for each record."""
        return Stream(_map(self._node, kernel, extra, fixed))

    def filter(self, kernel: Callable[..., bool], /, *extra: Any, **fixed: Any) -> "Stream[T]":
        """The records for which `kernel` returns true."""
        keep = _map(self._node, kernel, extra, fixed)
        if keep.task.function.returns is not BOOL:
            refuse("a filter's kernel must return bool", "compare its result, or use map")
        return Stream(graph.Filter(self._node.type, caller(), (self._node, keep)))


def node_of(stream: object) -> Node:
    if not isinstance(stream, Stream):
        found = "a fixed parameter" if isinstance(stream, Symbol) else type(stream).__name__
        refuse(f"a stream is needed here, not {found}", "annotate the parameter as sl.Stream[T]")
    return stream._node


def zip_streams(first: Stream[Any], second: Stream[Any], /, *more: Stream[Any]) -> Stream[Any]:
    """Tuples of records, in step. The streams must have equal lengths."""
    nodes = tuple(map(node_of, (first, second, *more)))
    return Stream(graph.Zip(tuple_of(*(node.type for node in nodes)), caller(), nodes))


def cross(xs: Stream[T], ys: Stream[U], /) -> Stream[tuple[T, U]]:
    """All pairs, with `xs` varying slowest. `ys` is held in memory."""
    nodes = node_of(xs), node_of(ys)
    return Stream(graph.Cross(tuple_of(nodes[0].type, nodes[1].type), caller(), nodes))


def as_kernel(candidate: object, extra: Sequence[object] = ()) -> Kernel:
    if not isinstance(candidate, Kernel):
        name = getattr(candidate, "__name__", repr(candidate))
        refuse(f"'{name}' is not a kernel", "define it with def, under @sl.kernel")
    if extra:
        problem = f"only records reach '{candidate.name}' by position"
        refuse(problem, "pass fixed values by keyword, and pair streams with sl.zip")
    return candidate


def fixed_nodes(kernel: Kernel, fixed: Mapping[str, Any]) -> dict[str, Node]:
    types = {param.name: param.type for param in kernel.signature.params}
    nodes = {}
    for name, value in fixed.items():
        if name not in types:
            fix = f"{suggestion(name, types)}its parameters are {', '.join(types)}"
            refuse(f"'{kernel.name}' has no parameter '{name}'", fix)
        if isinstance(value, Stream):
            problem = f"'{name}' is a stream, but what goes by keyword is the same for every record"
            refuse(problem, "pair the streams with sl.zip or sl.cross")
        nodes[name] = (
            value._node if isinstance(value, Symbol) else constant(name, value, types[name])
        )
    return nodes


def constant(name: str, value: Any, type: Type) -> Node:
    if open_ranks(type):
        type = with_rank(type, value.ndim if isinstance(value, np.ndarray) else DEFAULT_RANK)
    return graph.Constant(type, caller(), name=name, value=value)


def streamed_types(
    kernel: Kernel, record: Type, fixed: Mapping[str, Node], before: Sequence[Type] = ()
) -> list[Type]:
    """The types that go by position. A tuple is spread over parameters if that is what fits."""
    free = [x for x in kernel.signature.params if x.name not in fixed and not x.keyword_only]
    required = sum(param.default is MISSING for param in free)
    spread = list(record.fields) if isinstance(record, Struct) and not record.name else [record]
    takes_whole = len(free) > len(before) and isinstance(free[len(before)].type, Struct)
    for option in ([record], spread) if takes_whole or len(spread) == 1 else (spread,):
        if required <= len(before) + len(option) <= len(free):
            return [*before, *option]
    given = len(before) + len(spread)
    names = ", ".join(param.name for param in free) or "none"
    fix = "pass the others by keyword" if required > given else "give it a parameter for each"
    refuse(f"'{kernel.name}' gets {given} by position, but has {len(free)} to fill: {names}", fix)


def _map(
    source: Node, candidate: object, extra: Sequence[object], fixed: Mapping[str, Any]
) -> graph.Map:
    kernel = as_kernel(candidate, extra)
    nodes = fixed_nodes(kernel, fixed)
    types = {name: node.type for name, node in nodes.items()}
    function = adapt(kernel, streamed_types(kernel, source.type, nodes), types, caller())
    inputs = source.inputs if isinstance(source, graph.Cross) else (source,)
    task = Task(function, tuple(node.type for node in inputs), tuple(types.values()))
    if task.output == NOTHING:
        refuse(f"'{kernel.name}' gives no records", "make it return or yield a value")
    return graph.Map(task.output, caller(), inputs, tuple(nodes.values()), task=task)
