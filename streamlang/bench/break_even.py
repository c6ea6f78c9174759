"""Where partitioning pays on a simulated machine: `python -m streamlang.bench.break_even FILE`.

The recurrence is (max, +), with each of its variables depending on all of them.
"""

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import streamlang as sl

from ..pictures.line_chart import LineChart

MACHINE, RECORDS = "imagine", 1 << 18
ORDERS, NODES = (1, 2, 4, 8, 12), (1, 2, 4, 8, 16, 32)


def _program(order: int, method: str) -> Any:
    state = f"tuple[{', '.join(['sl.f32'] * order)}]"
    sums = [
        f"max(x, {', '.join(f's[{k}] - {1 + row * order + k}' for k in range(order))})"
        for row in range(order)
    ]
    text = f"def step(s: {state}, x: sl.f32) -> {state}:\n    return {', '.join(sums)},"
    kernel: Any = sl.kernel(fastmath=True)
    step = sl.recurrence(kernel(text), sl.Semiring("max", "+"), method=method)

    @sl.program
    def last_state(xs: sl.Stream[sl.f32]):  # type: ignore[no-untyped-def]
        return xs.reduce(step, (0,) * order)

    return last_state


def speedups(order: int, nodes: Sequence[int] = NODES, records: int = RECORDS) -> list[float]:
    """Of the partitioned method on each number of nodes, over the sequential one."""
    xs = np.random.default_rng(order).random(records, np.float32)

    def seconds(method: str, count: int) -> float:
        exe = sl.compile(_program(order, method), MACHINE, count, "parallel")
        return float(exe.run(xs).report["seconds"])

    sequential = seconds("sequential", 1)
    return [sequential / seconds("partitioned", count) for count in nodes]


def draw(path: str) -> None:
    curves = {f"order {x}": [*zip(NODES, speedups(x), strict=True)] for x in ORDERS}
    for name, points in curves.items():
        print(f"{name:8}:", *(f"{gain:6.2f}" for _, gain in points))
    powers = [math.log2(gain) for points in curves.values() for _, gain in points]
    ticks = [2.0**k for k in range(math.floor(min(powers)), math.ceil(max(powers)) + 1)]
    chart = LineChart(
        title=f"Speedup of partitioning the last state of {RECORDS:,} records (simulated)",
        x_label=f"nodes of {MACHINE}",
        y_label="speedup over the sequential method",
        curves=curves,
        guides={"break-even": [(NODES[0], 1), (NODES[-1], 1)]},
        x_ticks={count: str(count) for count in NODES},
        y_ticks={tick: f"{tick:.3g}x" for tick in ticks},
        is_logarithmic=True,
    )
    Path(path).write_text(chart.drawing(620).svg())


if __name__ == "__main__":
    draw(*sys.argv[1:])
