"""The graphs of one program: one for each rank of its tensors, and each size that shapes it."""

import contextlib
from collections.abc import Mapping
from itertools import islice, product
from typing import Any

import numpy as np

from .errors import CompileError, InputError
from .ir import graph
from .ir.graph import Graph, Parameter
from .ir.types import Array
from .lang.definitions.annotations import DEFAULT_RANK, MAX_RANK
from .lang.graph.program import Program
from .plan.rates import solve_rates
from .runtime.arguments.convert import fixed_column, rank_of
from .runtime.backend import Backend
from .runtime.columns import Ragged
from .runtime.scheduling.deployment import Deployment, Settings

_RANK_GUESSES = (DEFAULT_RANK, 4, 2, 1, *range(5, MAX_RANK + 1))
_MOST_KEPT = 32
_MOST_SPECIALISED = 4  # sets of sizes. After those, code is shared by all sizes where it can be

Ranks = tuple[int, ...]


class Deployments:
    def __init__(self, program: Program, backend: Backend, settings: Settings) -> None:
        self._program, self._backend, self._settings = program, backend, settings
        self._default_ranks, traced = self._trace_with_likely_ranks()
        self.default = Deployment(traced, backend, settings)
        self._made = [(self._default_ranks, self.default)]  # the latest first
        self._sized = 0
        self._is_only = not program.tensors and not any(
            x.size is not None or x.is_count for x in traced.params
        )

    def for_arguments(self, given: Mapping[str, Any]) -> Deployment:
        if self._is_only:
            return self.default
        ranks = self._ranks(given)
        fitting = (
            deployment
            for own, deployment in self._made
            if own == ranks
            and all(x.size is None or x.size == _size(given, x) for x in deployment.graph.params)
        )
        found = next(fitting, None) or self._make(ranks, given)
        for param in (x for x in found.graph.params if x.is_count):
            if (count := _size(given, param)) < 0:
                raise InputError(f"argument '{param.name}' counts records, so it cannot be {count}")
        return found

    def _ranks(self, given: Mapping[str, Any]) -> Ranks:
        params = self._program.params
        ranks = tuple(rank_of(given[x]) - params[x].is_stream for x in self._program.tensors)
        return ranks if all(1 <= rank <= MAX_RANK for rank in ranks) else self._default_ranks

    def _make(self, ranks: Ranks, given: Mapping[str, Any]) -> Deployment:
        asked: list[str] = []

        def size(param: Parameter) -> int:
            name = f"len({param.name})" if isinstance(param.type, Array) else param.name
            asked.append(f"{name} is {(found := _size(given, param))}")
            return found

        try:
            traced = self._program.trace(self._named(ranks), size)
            self._sized += bool(asked)
            if self._sized > _MOST_SPECIALISED:
                _mark_varying(traced, self.default.traced)
            made = Deployment(traced, self._backend, self._settings)
        except CompileError as error:
            if not asked:
                raise
            raise InputError(f"where {' and '.join(asked)}: {error}") from None
        self._made = [(ranks, made), *self._made[: _MOST_KEPT - 1]]
        return made

    def _named(self, ranks: Ranks) -> dict[str, int]:
        return dict(zip(self._program.tensors, ranks, strict=True))

    def _trace_with_likely_ranks(self) -> tuple[Ranks, Graph]:
        """A `Tensor` takes its argument's rank. Until there is one, any that compiles will do."""
        first, *others = islice(product(_RANK_GUESSES, repeat=len(self._program.tensors)), 512)
        try:
            return first, self._program.trace(self._named(first), vet=solve_rates)
        except CompileError:
            for ranks in others:
                with contextlib.suppress(CompileError):
                    return ranks, self._program.trace(self._named(ranks), vet=solve_rates)
            raise


def _size(given: Mapping[str, Any], param: Parameter) -> int:
    column = fixed_column(given[param.name], param.type, param.name)
    return int(column.lengths[0] if isinstance(column, Ragged) else np.asarray(column)[0])


def _mark_varying(traced: Graph, other: Graph) -> None:
    """Those of its windows and blocks that the `other` graph does not have."""

    def form(op: graph.Framing) -> object:
        return op.position, op.size, op.step

    same = {form(op) for op in other.operators if isinstance(op, graph.Framing)}
    for op in traced.operators:
        if isinstance(op, Parameter) or (isinstance(op, graph.Framing) and form(op) not in same):
            op.varies = True
