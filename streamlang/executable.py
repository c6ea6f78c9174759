"""A compiled program, and the result of running it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice, product
from numbers import Number
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import CompileError, HidingInternals, InputError
from .ir.graph import Graph, Operator
from .ir.printer import format_function
from .lang.definitions.annotations import DEFAULT_RANK, MAX_RANK
from .lang.graph.program import Program
from .plan.plan import Plan
from .plan.tasks import task_of
from .report.run import Report, make_report
from .runtime.arguments.convert import fixed_column, rank_of, stream_column
from .runtime.arguments.frames import kind_of
from .runtime.backend import Backend
from .runtime.columns import Column, compact, for_user
from .runtime.limits import physical_memory
from .runtime.scheduling.deployment import Deployment, Settings

if TYPE_CHECKING:
    import networkx

STREAM_QUEUE_LIMIT = 256 << 20
_RANK_GUESSES = (DEFAULT_RANK, 4, 2, 1, *range(5, MAX_RANK + 1))
_END = object()


class Result:
    """`outputs` is what calling the program gives, and `report` says how the run went."""

    def __init__(self, outputs: Any, report: Callable[[], Report], streams: Sequence[bool]) -> None:
        self.outputs = outputs
        self._streams, self._report = streams, report

    def __repr__(self) -> str:
        return f"<result of {self.report['program']} on {self.report['backend']}: {self.outputs!r}>"

    def _repr_html_(self) -> str:
        from .pictures.notebook import result_html

        outputs = self.outputs if isinstance(self.outputs, tuple) else [self.outputs]
        return result_html(outputs, self._streams, self.report)

    @cached_property
    def report(self) -> Report:
        return self._report()


class Executable:
    """`sl.compile` makes these. One may be called from several threads at once."""

    def __init__(
        self,
        program: Program,
        backend_name: str,
        backend: Backend,
        settings: Settings,
        queue_limit: int | None,
    ) -> None:
        self._program, self._settings, self._queue_limit = program, settings, queue_limit
        self._backend_name, self._backend = backend_name, backend
        ranks, traced = self._trace_with_likely_ranks()
        self._default = Deployment(traced, backend, settings)
        self._deployments = {ranks: self._default}
        self._latest = self._default.nominal

    def __repr__(self) -> str:
        return f"<executable {self._program.name} for {self._backend_name}>"

    def _repr_html_(self) -> str:
        from .pictures.notebook import executable_html

        return executable_html(self._backend_name, self.plan.describe())

    @property
    def plan(self) -> Plan:
        """The plan of the latest run or, before any, the plan for a long input."""
        return self._latest.plan

    @property
    def graph(self) -> "networkx.MultiDiGraph[Any]":
        """The program's graph as it was written, before any plan."""
        return self._default.traced.to_networkx()

    def emit(self, kind: str) -> str:
        """The program as text: `graph` (DOT), `plan`, `ir`, `notes`, `llvm` or `asm`.

        A simulated machine has `schedule` in place of `asm`, and `cuda` has `ptx`.
        """
        if kind == "plan":
            return f"{self.plan}\n"
        if kind == "graph":
            from .pictures.graph_picture import to_dot

            return to_dot(self.plan.describe())
        sections = {}
        for op, (runner, *_) in self._latest.runners.items():
            text = runner.listing(kind)
            if kind == "ir":
                text = f"{format_function(task_of(op).function)}\n{text or ''}"
            if text is None:
                raise InputError(f"the {self._backend_name} backend cannot emit '{kind}'")
            sections[runner] = text
        return "\n".join(sections.values())

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        with HidingInternals():
            return self.run(*args, **keywords).outputs

    def run(self, /, *args: Any, **keywords: Any) -> Result:
        """As a call, but gives a report of the run as well."""
        with HidingInternals():
            return self._run(self._bind(args, keywords))

    def _run(self, given: dict[str, Any]) -> Result:
        deployment = self._deployment_for(given)
        columns = _columns(deployment.graph, given)
        loaded = self._latest = deployment.plan_for(columns)
        # All the input is in memory already, so a queue that holds all of it is no surprise.
        scheduler = deployment.start(loaded, columns, self._queue_limit or physical_memory() // 2)
        sources = scheduler.network.sources
        for source in sources:
            source.emit(columns[source.operator])
            source.finish()
        deployment.drain(
            loaded, scheduler, sum(len(columns[source.operator]) for source in sources)
        )
        outputs = _outputs(deployment.graph, scheduler.network.take_outputs())
        names, timing = (self._backend_name, self._settings.strategy), scheduler.timing()
        counts = [entry for actor in scheduler.network.actors for entry in actor.counts()]
        streams = [op.is_stream for op in deployment.graph.outputs]
        return Result(outputs, lambda: make_report(loaded.plan, *names, timing, counts), streams)

    def stream(self, /, *args: Any, **keywords: Any) -> Iterator[Any]:
        """Takes an iterable of chunks for each stream, and yields chunks of output.

        With several outputs each chunk is a tuple. A fixed result is None until the input ends.
        """
        given = self._bind(args, keywords)
        feeds = {}
        for name, declared in self._program.params.items():
            if declared.is_stream:
                if kind_of(given[name].__class__) == "frame":
                    raise _not_chunks(name)
                if not isinstance(given[name], Iterable):
                    raise InputError(f"argument '{name}' must be an iterable of chunks")
                feeds[name] = iter(given[name])

        def chunks() -> Iterator[Any]:
            with HidingInternals():
                yield from self._chunks(given, feeds)

        return chunks()

    def _chunks(self, given: dict[str, Any], feeds: Mapping[str, Iterator[Any]]) -> Iterator[Any]:
        first = {name: next(feed, _END) for name, feed in feeds.items()}
        for name, chunk in first.items():
            if isinstance(chunk, Number | np.generic) and not isinstance(chunk, bytes):
                raise _not_chunks(name)
        given |= {name: [] if chunk is _END else chunk for name, chunk in first.items()}
        deployment = self._deployment_for(given)
        columns = _columns(deployment.graph, given)
        loaded = self._latest = deployment.plan_for(columns)
        scheduler = deployment.start(loaded, columns, self._queue_limit or STREAM_QUEUE_LIMIT)
        network, pending = scheduler.network, dict(first)
        del given, first
        while True:
            records = 0
            for source in network.sources:
                if (chunk := pending.get(source.operator.name)) is _END or not source.outputs:
                    source.finish()
                elif source.operator.name in pending:
                    column = stream_column(
                        chunk, source.operator.type, source.operator.name, source.passed
                    )
                    # A caller may fill the same buffer again while some of it is still queued.
                    source.emit(compact(column))
                    source.passed, records = source.passed + len(column), records + len(column)
            deployment.drain(loaded, scheduler, records)
            live = network.open_sources()
            outputs = network.take_outputs(is_last=not live)
            if any(x is not None and len(x) for x in outputs):
                yield _outputs(deployment.graph, outputs)
            if not live:
                return
            name = min(live, key=lambda x: (network.backlog(x), x.passed)).operator.name
            pending = {name: next(feeds[name], _END)}

    def _bind(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        try:
            bound = self._program.signature.bind(*args, **keywords)
        except TypeError as error:
            raise InputError(f"program '{self._program.name}': {error}") from None
        bound.apply_defaults()
        return bound.arguments

    def _trace(self, ranks: tuple[int, ...]) -> Graph:
        return self._program.trace(dict(zip(self._program.tensors, ranks, strict=True)))

    def _trace_with_likely_ranks(self) -> tuple[tuple[int, ...], Graph]:
        """A `Tensor` takes its argument's rank. Until there is one, any that compiles will do."""
        first, *others = islice(product(_RANK_GUESSES, repeat=len(self._program.tensors)), 512)
        try:
            return first, self._trace(first)
        except CompileError:
            for ranks in others:
                with contextlib.suppress(CompileError):
                    return ranks, self._trace(ranks)
            raise

    def _deployment_for(self, given: Mapping[str, Any]) -> Deployment:
        params = self._program.params
        ranks = tuple(rank_of(given[x]) - params[x].is_stream for x in self._program.tensors)
        if not all(1 <= rank <= MAX_RANK for rank in ranks):
            return self._default
        if ranks not in self._deployments:
            self._deployments[ranks] = Deployment(self._trace(ranks), self._backend, self._settings)
        return self._deployments[ranks]


def _not_chunks(name: str) -> InputError:
    fix = "give a list of chunks, or call the executable on the whole stream"
    return InputError(f"argument '{name}' holds records, not chunks of them: {fix}")


def _columns(program: Graph, given: Mapping[str, Any]) -> dict[Operator, Column]:
    return {
        x: (stream_column if x.is_stream else fixed_column)(given[x.name], x.type, x.name)
        for x in program.params
    }


def _outputs(program: Graph, columns: Iterable[Column | None]) -> Any:
    values = [
        None if column is None else for_user(column) if op.is_stream else for_user(column)[0]
        for op, column in zip(program.outputs, columns, strict=True)
    ]
    return tuple(values) if program.gives_tuple else values[0]
