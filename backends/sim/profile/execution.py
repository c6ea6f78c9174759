"""Runs lane IR on the host with counters in it. Answers and trip counts both come from this run."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamlang.ir import statements as ir
from streamlang.ir.statements import Operand
from streamlang.ir.task import Task
from streamlang.ir.types import scalar_of
from streamlang.ir.walk import walk
from streamlang.passes.target import Target
from streamlang.runtime import cache as disk
from streamlang.runtime import columns
from streamlang.runtime.backend import Cancellation
from streamlang.runtime.columns import Column, Fields, NDArray, Ragged, records_in

from ...common.cache_key import identity_of
from ...common.code import Code
from ...common.convention import Signature, Variant
from ...common.launch import Launcher
from ...llvm import jit
from ...llvm.emit import emit
from ..memo import Recent
from .arrays import Arrays
from .counting import Counters, Counts
from .lowering import lowered_once
from .tracing import Tracers

_LARGEST_REMEMBERED = 1 << 20  # bytes of input


class Execution(NamedTuple):
    records: int
    output: Column
    counts: Counts
    apart: Counts  # of the kernels that were to be counted apart
    sizes: dict[Operand, int]  # of each array, in bytes
    trace: NDArray


class Counted:
    """One variant of one task. Machines with the same lanes and registers share it."""

    def __init__(self, task: Task, target: Target, variant: Variant, traces: bool) -> None:
        self.task, self.variant, self.spread = task, variant, variant.mapping.spread
        self.signature = Signature(task, variant)
        self.lowered = lowered_once(task, target, variant)
        self.arrays = Arrays(self.signature, self.lowered)
        self.counters = (Tracers if traces else Counters)(
            self.lowered.function, self.lowered.lanes, self.signature.input_count
        )
        self.launcher = Launcher(task)
        self._own_arrays = [
            statement
            for function in self.arrays.functions
            for statement in walk(function.body.body)
            if isinstance(statement, ir.Alloc | ir.Table)
        ]

    @cached_property
    def _code(self) -> Code:
        text, sites = emit(self.lowered._replace(function=self.counters.function), jit.host())
        key = hashlib.sha256(repr((text, jit.host(), jit.VERSION)).encode()).hexdigest()
        code = disk.fetch(key)
        if code is None:
            code = jit.object_code(text, jit.host())
            disk.keep(key, code)
        return Code(self.task, self.variant, code, sites)

    def run(
        self,
        batches: Sequence[Column],
        order: NDArray | None,
        fixed: Sequence[Column],
        cancellation: Cancellation,
        apart: frozenset[str] = frozenset(),
    ) -> Execution:
        """A small run is remembered, so a sweep over machines need not make it again."""
        key = self, apart, _fingerprint([*batches, *fixed])
        if key[-1] is None:
            return self._run(batches, order, fixed, cancellation, apart)
        found = _runs.get(key, lambda: self._run(batches, order, fixed, cancellation, apart))
        return found._replace(output=columns.detached(found.output))

    def _run(
        self,
        batches: Sequence[Column],
        order: NDArray | None,
        fixed: Sequence[Column],
        cancellation: Cancellation,
        apart: frozenset[str],
    ) -> Execution:
        values, size = self.counters.blank(apart), len(self.counters.slots)
        output = self.launcher(self._code, batches, order, [*fixed, values], cancellation)
        banks = values[: 2 * size].reshape(2, size).tolist()
        counts, others = (Counts(self.counters, bank) for bank in banks)
        trace = values[2 * size :].reshape(self.counters.trace_shape).astype(np.int32)
        given = [size for batch in batches for size in (0, *leaf_bytes(batch))]
        given += [0] * self.signature.is_sorted
        given += [size for column in (*fixed, output) for size in leaf_bytes(column)]
        given += [4 * len(output)] * self.signature.is_tagged
        sizes: dict[Operand, int] = dict(zip(self.lowered.function.body.params, given, strict=True))
        records = records_in(batches)
        sizes |= self.own_sizes(counts, others)
        return Execution(records, output, counts, others, sizes, trace)

    def own_sizes(self, *banks: Counts) -> dict[Operand, int]:
        """Those of its constants and its scratch. Before a run, only constant sizes are known."""

        def size(statement: ir.Alloc | ir.Table) -> int:
            if isinstance(statement, ir.Table):
                return len(statement.data)
            counts = [bank.get("most", statement) for bank in banks]
            count = max(counts, default=ir.constant_of(statement.count))
            return (count or 0) * scalar_of(statement.result.type).size

        return {statement.result: size(statement) for statement in self._own_arrays}


def leaf_bytes(column: Column, share: float = 1) -> list[int]:
    """The bytes in use in each of a column's arrays, of which it may be only a slice."""
    if isinstance(column, Fields):
        return [size for field in column.columns for size in leaf_bytes(field, share)]
    if not isinstance(column, Ragged):
        return [round(column.nbytes * share)]
    sizes, starts = column._sizes(), column._starts
    span = int((starts + sizes).max() - starts.min()) if len(column) else 0  # windows overlap
    inner = min(int(sizes.sum()), span) / max(len(column._values), 1)
    own = [round(4 * len(column) * share)] * (1 + len(column._shape))
    return own + leaf_bytes(column._values, share * inner)


def _fingerprint(given: Sequence[Column]) -> bytes | None:
    if sum(size for column in given for size in leaf_bytes(column)) > _LARGEST_REMEMBERED:
        return None
    hash = hashlib.blake2b()
    for leaf in (leaf for column in given for leaf in columns.leaves(columns.compact(column))):
        hash.update(b"%d:" % len(leaf) + leaf.tobytes())
    return hash.digest()


_codes: Recent[Counted] = Recent(48)
_runs: Recent[Execution] = Recent(
    64 << 20, lambda run: columns.bytes_of(run.output) + run.trace.nbytes + (16 << 10)
)


def counted(task: Task, target: Target, variant: Variant, traces: bool) -> Counted:
    """A sweep over machines or node counts lowers each kernel once."""
    key = identity_of(task), repr(target), variant
    return _codes.get((key, traces), lambda: Counted(task, target, variant, traces))
