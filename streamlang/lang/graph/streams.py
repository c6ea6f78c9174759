"""Symbolic streams, and the operators that build a graph from them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar, overload

import numpy as np

from ...ir import compose, graph, types
from ...ir.graph import Operator
from ...ir.statements import Compute, Function
from ...ir.task import Task
from ...ir.types import BOOL, MAX_LENGTH, Scalar, Type, holds_arrays, scalar_of, tuple_of
from ...ir.walk import functions_of, walk
from ..definitions.annotations import NotAType, stored_type
from ..definitions.kernel import Kernel
from ..definitions.source import caller, refuse
from ..definitions.tensors import Array
from ..recurrences.declarations import StreamRecurrence, Table
from .symbols import Symbol
from .wiring import Wiring, fixed_operator

T = TypeVar("T")
U = TypeVar("U")
V = TypeVar("V")


class Stream(Symbol, Generic[T]):
    """A sequence of records. A kernel gets records by position and fixed values by keyword."""

    @overload
    def map(self, kernel: Callable[..., Iterator[U]], /, **fixed: Any) -> "Stream[U]": ...
    @overload
    def map(self, kernel: Callable[..., U], /, **fixed: Any) -> "Stream[U]": ...
    def map(self, kernel: Callable[..., Any], /, *extra: Any, **fixed: Any) -> "Stream[Any]":
        """What `kernel` returns, or all that it yields, for each record."""
        wiring = Wiring.of(kernel, extra, fixed)
        if isinstance(wiring.kernel, Table):
            return Stream(_tables(self._operator, wiring, wiring.kernel))
        return Stream(_map(self._operator, wiring))

    def filter(self, kernel: Callable[..., bool], /, *extra: Any, **fixed: Any) -> "Stream[T]":
        """The records for which `kernel` returns true."""
        source = self._operator
        keep = _map(source, Wiring.of(kernel, extra, fixed))
        if keep.task.function.returns is not BOOL:
            refuse("a filter's kernel must return bool", "compare its result, or use map")
        if holds_arrays(source.type):  # picking these out copies no elements, as yielding would
            return Stream(graph.Filter(source.type, caller(), (source, keep)))
        return Stream(keep.but(type=source.type, task=compose.filter_task(keep.task)))

    def window(self, n: int, step: int = 1) -> "Stream[Array[T]]":
        """Each whole window of `n` records, as an array. Windows start `step` records apart."""
        size, step = _count(n, "a window's size"), _count(step, "a window's step")
        type, name = types.Array(self._operator.type, 1), f"window({size}, {step})"
        return Stream(
            graph.Window(type, caller(), (self._operator,), name=name, size=size, step=step)
        )

    def scan(
        self, kernel: Callable[..., U], /, init: Any, *, associative: bool = False, **fixed: Any
    ) -> "Stream[U]":
        """Each new `state = kernel(state, record)`."""
        return Stream(_scan(self._operator, Wiring.of(kernel, (), fixed), init, associative, True))

    def reduce(
        self, kernel: Callable[..., U], /, init: Any, *, associative: bool = False, **fixed: Any
    ) -> U:
        """The last state of a scan: a fixed value, to return or to give to other kernels."""
        scan = _scan(self._operator, Wiring.of(kernel, (), fixed), init, associative, False)
        result: Any = Symbol(scan)
        return result  # type: ignore[no-any-return]

    def fold(self, kernel: Callable[..., U], /, table: Any, init: Any, **fixed: Any) -> "Stream[U]":
        """For each record, `state = kernel(state, record, entry)` over the whole table.

        With `exchange=True`, work that depends only on the entry is dealt over the lanes. A kernel
        with a parameter of that name gets the value instead.
        """
        is_ours = isinstance(kernel, Kernel) and all(
            param.name != "exchange" for param in kernel.signature.params
        )
        exchange = is_ours and bool(fixed.pop("exchange", False))
        wiring = Wiring.of(kernel, (), fixed)
        entries, type = _table(table, (wiring.positional() or [BOOL])[-1])
        step, first = wiring.stateful(self._operator.type, init, [compose.entry_type(type)])
        ops = (entries, first, *wiring.operators)
        fold = graph.Fold(step.returns, caller(), (self._operator,), ops, name=step.name, step=step)
        return Stream(fold.but(exchange=exchange))

    def split(self, *weights: int) -> "tuple[Stream[T], ...]":
        """Deals the records out in turn, `weights[k]` at a time to the k-th stream."""
        weights, source = _weights(weights, len(weights)), self._operator
        branch = graph.Branch(source.type, caller(), (source,), weights=weights)
        names = (f"split {k + 1} of {len(weights)}" for k in range(len(weights)))
        return tuple(Stream(branch.but(number=k, name=name)) for k, name in enumerate(names))

    @overload
    def gather(self, table: "Stream[U]") -> "Stream[U]": ...
    @overload
    def gather(self, table: Array[U]) -> "Stream[U]": ...
    @overload
    def gather(self, table: Any) -> "Stream[Any]": ...
    def gather(self, table: Any) -> "Stream[Any]":
        """`table[index]` for each index. The table is an array, or a stream to hold in memory."""
        entries, type = _table(table, None)
        task = compose.gather_task(_indices(self).type, type, caller())
        op = graph.Map(
            task.output, caller(), (self._operator,), (entries,), name="gather", task=task
        )
        return Stream(op)

    def scatter(self, indices: "Stream[int]", into: Any) -> Array[T]:
        """A copy of the array `into`, with each record stored at its index. The last one wins."""
        source = self._operator
        table, type = _table(into, source.type, types.Array(source.type, 1))
        if type != types.Array(source.type, 1) or holds_arrays(source.type):
            problem = f"records of {source.type} cannot be scattered into {type}"
            refuse(problem, "use an array of the same numbers, or of records of numbers")
        result: Any = Symbol(graph.Scatter(type, caller(), (source, _indices(indices)), (table,)))
        return result  # type: ignore[no-any-return]

    def top(self, count: int, key: Callable[..., Any] | None = None, **fixed: Any) -> "Stream[T]":
        """The `count` records with the largest keys, largest first. Ties keep their order."""
        source, count = self._operator, _count(count, "the count")
        if key is None and fixed:
            refuse(f"top() has no key to give '{next(iter(fixed))}' to", "pass key=a_kernel")
        keys = source if key is None else _map(source, Wiring.of(key, (), fixed))
        yields = key is not None and isinstance(keys, graph.Map) and keys.task.function.yields
        if not isinstance(keys.type, Scalar) or yields:
            refuse("top() needs one number for each record", "give a key kernel that returns one")
        name = f"top({count})"
        return Stream(graph.Top(source.type, caller(), (source, keys), name=name, count=count))


class Feedback(Stream[T]):
    """A stream that is used before its source exists."""

    def close(self, source: Stream[T]) -> None:
        """Says which stream comes round, after the initial records."""
        op, fed = self._operator, operator_of(source)
        assert isinstance(op, graph.Feedback)
        if op.source is not None:
            refuse("this feedback stream is closed already", "close it once")
        if fed.type != op.type:
            problem = f"this feedback stream holds {op.type}, but is closed with {fed.type}"
            refuse(problem, "give the two the same type")
        op.source = fed


def feedback(record: type[T], initial: Sequence[Any] | np.ndarray[Any, Any]) -> Feedback[T]:
    """The `initial` records, whose number is the delay, then those of the stream that closes it."""
    try:
        type = stored_type(record)
    except NotAType as error:
        refuse(*error.args)
    if not isinstance(initial, Sequence | np.ndarray):
        refuse("the initial records must be a list or an array", "for a delay of 1, write [0]")
    waiting = fixed_operator("initial", initial, types.Array(type, 1))
    return Feedback(graph.Feedback(type, caller(), (), (waiting,), delay=len(initial)))


@overload
def zip_streams(first: Stream[T], second: Stream[U], /) -> Stream[tuple[T, U]]: ...
@overload
def zip_streams(
    first: Stream[T], second: Stream[U], third: Stream[V], /
) -> Stream[tuple[T, U, V]]: ...
@overload
def zip_streams(first: Stream[Any], second: Stream[Any], /, *more: Stream[Any]) -> Stream[Any]: ...
def zip_streams(first: Stream[Any], second: Stream[Any], /, *more: Stream[Any]) -> Stream[Any]:
    """Tuples of records, in step. The streams must have equal lengths."""
    ops = tuple(map(operator_of, (first, second, *more)))
    return Stream(graph.Zip(tuple_of(*(op.type for op in ops)), caller(), ops))


zip_streams.__name__ = zip_streams.__qualname__ = "zip"


def cross(xs: Stream[T], ys: Stream[U], /) -> Stream[tuple[T, U]]:
    """All pairs, with `xs` varying slowest. `ys` is held in memory."""
    ops = operator_of(xs), operator_of(ys)
    return Stream(graph.Cross(tuple_of(ops[0].type, ops[1].type), caller(), ops))


def join(*streams: Stream[T], weights: Sequence[int] | None = None) -> Stream[T]:
    """Takes from the streams in turn, `weights[k]` records at a time from the k-th."""
    ops = tuple(map(operator_of, streams))
    turns = _weights([1] * len(ops) if weights is None else weights, len(ops))
    for op in ops:
        if op.type != ops[0].type:
            refuse(f"{ops[0].type} and {op.type} cannot be joined", "map them to one type")
    return Stream(graph.Join(ops[0].type, caller(), ops, weights=turns))


def operator_of(stream: object) -> Operator:
    if not isinstance(stream, Stream):
        found = "a fixed value" if isinstance(stream, Symbol) else type(stream).__name__
        fix = "annotate the parameter as sl.Stream[T]"
        if isinstance(stream, list | tuple | Iterator):
            fix = "pass each stream as an argument of its own, as in sl.join(*streams)"
        refuse(f"a stream is needed here, not {found}", fix)
    return stream._operator


def _count(value: object, what: str) -> int:
    if isinstance(value, Symbol):
        refuse(f"{what} must be known when the graph is built", "use a Python constant")
    if not isinstance(value, int | np.integer) or not 1 <= value <= MAX_LENGTH:
        refuse(f"{what} cannot be {value!r}", f"use a whole number from 1 to {MAX_LENGTH:,}")
    return int(value)


def _weights(weights: Sequence[int], streams: int) -> tuple[int, ...]:
    if not streams or not isinstance(weights, Sequence) or len(weights) != streams:
        refuse("there must be one weight for each stream", "write, say, xs.split(1, 1)")
    return tuple(_count(weight, "a weight") for weight in weights)


def _indices(stream: object) -> Operator:
    op = operator_of(stream)
    if not (isinstance(op.type, Scalar) and op.type.is_integer):
        refuse(f"indices must be integers, not {op.type}", "map them to sl.i32")
    return op


def _table(
    value: Any, entry: Type | None, type: types.Array | None = None
) -> tuple[Operator, types.Array]:
    """A fixed array. A constant takes the type `entry` for its entries, if that is known."""
    if isinstance(value, Stream):
        type = types.Array(value._operator.type, 1)
        return graph.Collect(type, caller(), (value._operator,)), type
    if not isinstance(value, Symbol) and entry is None:
        array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.asarray(value)
        if (element := types.scalar_of_dtype(array.dtype)) is None or not array.ndim:
            refuse("this table is not an array of numbers", "make it a parameter of the program")
        type = types.Array(element, array.ndim)
    op = fixed_operator("table", value, type or types.Array(entry or BOOL, 1))
    if not isinstance(op.type, types.Array):
        refuse(f"a table is needed here, not {op.type}", "annotate it as sl.Array[T]")
    return op, op.type


def _map(source: Operator, wiring: Wiring) -> graph.Map:
    function = wiring.function(source.type)
    inputs = source.inputs if isinstance(source, graph.Cross) else (source,)
    task = Task(function, tuple(x.type for x in inputs), tuple(x.type for x in wiring.operators))
    return graph.Map(task.output, caller(), inputs, wiring.operators, name=function.name, task=task)


def _tables(source: Operator, wiring: Wiring, table: Table) -> graph.Tally:
    from ..recurrences.table_form import feeds_back

    def by(method: str) -> graph.Map:
        return _map(source, wiring._replace(kernel=table.counted(method)))

    filled = by(table.method)
    if table.method == "auto" and not feeds_back(table):
        filled = filled.but(wavefront=by("rolling").task)
    type = table.signature.returns
    return graph.Tally(type, caller(), (filled,), name="counts", recurrence=table.name)


def _scan(
    source: Operator, wiring: Wiring, init: Any, associative: bool, is_stream: bool
) -> graph.Scan:
    step, first = wiring.stateful(source.type, init)
    ops = first, *wiring.operators
    scan = graph.Scan(step.returns, caller(), (source,), ops, name=step.name, step=step)
    if isinstance(wiring.kernel, StreamRecurrence):
        from ..recurrences.streams import scheduled

        return scheduled(scan.but(is_stream=is_stream), wiring.kernel)
    if associative and step.returns != source.type:
        problem = (
            f"an associative kernel takes and gives one type, not {source.type} and {first.type}"
        )
        refuse(problem, "map the records to the state's type first, or drop associative=True")
    exact = wiring.kernel.fastmath or not _computes_floats(step)
    return scan.but(is_stream=is_stream, associative=associative and exact)


def _computes_floats(step: Function) -> bool:
    """Regrouping floats changes their rounding, and the order in which NaNs meet."""
    statements = (x for function in functions_of(step) for x in walk(function.body.body))
    return any(isinstance(x, Compute) and scalar_of(x.result.type).is_float for x in statements)
