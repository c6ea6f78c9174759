"""A compiled program."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ..errors import CompileError, InputError
from ..ir import graph
from ..ir.graph import Graph, Node
from ..ir.printer import format_function
from ..ir.types import Struct
from ..lang.annotations import DEFAULT_RANK, MAX_RANK
from ..lang.program import Program
from .arguments import fixed_column, rank_of, stream_column
from .backend import Cancellation, Options, Runner, find_backend
from .columns import Column, Fields, for_user
from .interrupt import interruptibly


@dataclass(frozen=True)
class Result:
    outputs: Any
    report: dict[str, Any]


class Executable:
    def __init__(self, program: Program, backend: str, options: Options) -> None:
        self._program, self._options = program, options
        self._backend_name, self._backend = backend, find_backend(backend)
        self._loaded: dict[tuple[int, ...], tuple[Graph, dict[Node, Any]]] = {}
        self._default = self._load(self._likely_ranks())

    def _likely_ranks(self) -> tuple[int, ...]:
        guesses = [DEFAULT_RANK, 4, 2, 1, *range(5, MAX_RANK + 1)]
        errors = []
        tensors = self._program.tensors
        for ranks in list(product(guesses, repeat=len(tensors)))[:512] if tensors else [()]:
            try:
                if tensors:
                    self._program.trace(dict(zip(tensors, ranks, strict=True)))
                return ranks
            except CompileError as error:
                errors.append(error)
        raise errors[0]

    def _load(self, ranks: tuple[int, ...]) -> tuple[Graph, dict[Node, Any]]:
        if ranks not in self._loaded:
            traced = self._program.trace(dict(zip(self._program.tensors, ranks, strict=True)))
            ready: dict[Node, Any] = {}
            for node in traced.nodes():
                if isinstance(node, graph.Map):
                    ready[node] = self._backend.load(node.task, self._options)
                elif isinstance(node, graph.Constant):
                    ready[node] = fixed_column(node.value, node.type, node.name)
            self._loaded[ranks] = traced, ready
        return self._loaded[ranks]

    def emit(self, kind: str) -> str:
        """The program as text: `ir`, `notes`, `llvm` or `asm`."""
        traced, ready = self._default
        sections = []
        for node in traced.nodes():
            if isinstance(node, graph.Map):
                text = ready[node].listing(kind)
                if kind == "ir":
                    text = f"{format_function(node.task.function)}\n{text or ''}"
                if text is None:
                    raise InputError(f"the {self._backend_name} backend cannot emit {kind}")
                sections.append(text)
        return "\n".join(sections)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.run(*args, **keywords).outputs

    def run(self, *args: Any, **keywords: Any) -> Result:
        try:
            bound = self._program.signature.bind(*args, **keywords)
        except TypeError as error:
            raise InputError(f"program '{self._program.name}': {error}") from None
        bound.apply_defaults()
        given, params = bound.arguments, self._program.params
        ranks = tuple(rank_of(given[x]) - params[x].is_stream for x in self._program.tensors)
        traced, ready = self._load(ranks) if all(ranks) else self._default
        columns: dict[Node, Column] = {
            x: (stream_column if x.is_stream else fixed_column)(given[x.name], x.type, x.name)
            for x in traced.params
        }
        started = time.perf_counter()
        interruptibly(lambda cancellation: _evaluate(traced, ready, columns, cancellation))
        seconds = time.perf_counter() - started
        outputs = tuple(for_user(columns[node]) for node in traced.outputs)
        report = {"backend": self._backend_name, "seconds": seconds}
        return Result(outputs if traced.gives_tuple else outputs[0], report)


def _evaluate(
    traced: Graph,
    ready: Mapping[Node, Any],
    columns: dict[Node, Column],
    cancellation: Cancellation,
) -> None:
    for node in traced.nodes():
        inputs = [columns[source] for source in node.inputs]
        match node:
            case graph.Constant():
                columns[node] = ready[node]
            case graph.Map():
                runner: Runner = ready[node]
                columns[node] = runner(inputs, [columns[x] for x in node.fixed], cancellation)
            case graph.Filter():
                columns[node] = inputs[0][np.flatnonzero(np.asarray(inputs[1]))]
            case graph.Zip(type=Struct() as type):
                if len({len(column) for column in inputs}) > 1:
                    raise InputError("zip: unequal lengths")
                columns[node] = Fields(type, inputs)
            case graph.Cross(type=Struct() as type):
                xs, ys = np.divmod(np.arange(len(inputs[0]) * len(inputs[1])), len(inputs[1]) or 1)
                columns[node] = Fields(type, [inputs[0][xs], inputs[1][ys]])
