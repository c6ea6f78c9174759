"""This machine, for a program that prints: no kernel is fused, tried out, or run twice."""

from collections.abc import Sequence

import numpy as np

from streamlang.analysis.cost import Work
from streamlang.errors import KernelError
from streamlang.ir.statements import Report
from streamlang.ir.task import Task
from streamlang.ir.walk import reaches
from streamlang.passes.target import LaneMapping, Lowered, Spread, Tuning
from streamlang.plan.costs import Grain
from streamlang.runtime.backend import Backend, Cancellation, Options, Runner
from streamlang.runtime.columns import Column, records_in

from ..common.cache_key import identity_of
from ..common.convention import Signature, Variant
from ..common.memory import address_of
from ..llvm import jit
from .calls import Hosted


class Printing:
    default_nodes = cores = 1
    hosts, grain = 0, Grain()

    def __init__(self, usual: Backend) -> None:
        self._usual, self.description = usual, usual.description
        self.seconds_per_batch = usual.seconds_per_batch
        self.seconds_per_thread = usual.seconds_per_thread
        self.seconds_per_byte = usual.seconds_per_byte

    def seconds(self, task: Task, work: Work) -> float:
        return self._usual.seconds(task, work)

    def load(self, task: Task, options: Options) -> Runner:
        silent = self._usual.load(task, options)
        return _PrintingTask(task, options, silent) if reaches(task.function, Report) else silent


class _PrintingTask:
    compile_seconds = 0.0

    def __init__(self, task: Task, options: Options, silent: Runner) -> None:
        variant = Variant(
            LaneMapping(Spread.SCALAR), tuning=Tuning(is_hosted=True), checked=options.checked
        )

        def lower() -> Lowered:
            from ..common import driver

            return driver.lower(task, jit.host().target, variant)

        self._silent = silent
        self._signature = signature = Signature(task, variant)
        params = [x.type for x in signature.parameters[: signature.input_count]]
        dtypes, cursors = (
            [x.dtype for x in signature.outputs],
            [x.cursor for x in signature.outputs],
        )
        self._run = Hosted((*identity_of(task), variant), lower).collector(params, dtypes, cursors)

    def listing(self, kind: str) -> str | None:
        return self._silent.listing(kind)

    def team(self) -> None:
        return None

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        signature, records = self._signature, records_in(batches)
        given = signature.inputs(batches, None, fixed)
        inputs = [x if isinstance(x, int) else np.ascontiguousarray(x) for x in given]
        try:
            outputs, taken = self._run(
                (), *(x if isinstance(x, int) else address_of(x) for x in inputs)
            )
        except KernelError:
            self._silent(batches, fixed, cancellation)  # which knows the record
            raise
        taken[0] = taken[0] if signature.task.function.yields else records
        pairs = zip(outputs, signature.outputs, strict=True)
        return signature.result([x[: taken[k]].copy() for x, (_, k) in pairs], taken[0], records)
