"""Recurrences over one long stream, partitioned by the compiler, against their plain kernels."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import streamlang as sl

from ..report.timing import Measurement, race, versus

_RECORDS = 10_000_000
_TARGETS = {1: 2.0, 2: 3.5}  # by the number of threads


@sl.kernel(fastmath=True)
def first_order_filter(y: sl.f32, x: sl.f32, decay: sl.f32) -> sl.f32:
    return decay * y + x


@sl.kernel
def segment_sum(state: tuple[sl.i32, sl.i32], x: sl.i32) -> tuple[sl.i32, sl.i32]:
    running = max(state[0] + x, 0)
    return running, max(state[1], running)


def _runner(
    record: Any, xs: Any, init: Any, fixed: Any, step: Any, operator: str, nodes: int
) -> Callable[[], Any]:
    @sl.program
    def along(xs: sl.Stream[record]):  # type: ignore[no-untyped-def]
        return getattr(xs, operator)(step, init, **fixed)

    run = partial(sl.compile(along, nodes=nodes), xs)
    run(), run()  # the second has the plan that the first one's timings lead to
    return run


def bench() -> Iterator[Measurement]:
    rng = np.random.default_rng(5)
    samples, gains = rng.random(_RECORDS, np.float32), rng.integers(-100, 100, _RECORDS, np.int32)
    cases: list[Any] = [
        (first_order_filter, ("+", "*"), sl.f32, samples, 0, {"decay": 0.99}),
        (segment_sum, ("max", "+"), sl.i32, gains, (0, 0), {}),
    ]
    for step, operations, record, xs, init, fixed in cases:
        runner = partial(_runner, record, xs, init, fixed)
        declared, name = sl.recurrence(step, sl.Semiring(*operations)), step.name.replace("_", " ")
        plain = runner(step, "reduce", 1)
        ours = {str(nodes): runner(declared, "reduce", nodes) for nodes in _TARGETS}
        if not all(np.allclose(x().tolist(), plain().tolist(), 1e-4) for x in ours.values()):
            raise sl.Error(f"the {name} differs from its plain kernel")
        best = race({"plain kernel": plain, **ours}, rounds=40)
        for nodes, target in _TARGETS.items():
            title = f"recurrences: {name}, {nodes} thread{'s' * (nodes > 1)}"
            yield versus(title, best, str(nodes), "plain kernel", target=target)
        scans = {"ours": runner(declared, "scan", 1), "plain": runner(step, "scan", 1)}
        best = race({**scans, "copy of the input": xs.copy})
        note = f"the plain kernel takes {best['plain'] * 1000:.1f} ms"
        title = f"recurrences: {name}, full scan"
        yield versus(title, best, "ours", "copy of the input", note=note)
