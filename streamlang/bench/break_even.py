"""Where partitioning pays on a simulated machine: `python -m streamlang.bench.break_even FILE`.

The recurrence is (max, +), with each of its variables depending on all of them.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

import streamlang as sl

from ..pictures.style import MUTED, RULE, colour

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
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.8), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", xlabel=f"nodes of {MACHINE}")
    axes.axhline(1, color=MUTED, linestyle="--", linewidth=1, label="break-even")
    for number, order in enumerate(ORDERS):
        gains = speedups(order)
        print(f"order {order:2}:", *(f"{gain:6.2f}" for gain in gains), flush=True)
        axes.plot(NODES, gains, "o-", color=colour(number), markersize=4, label=f"order {order}")
    axes.set_xticks(NODES, map(str, NODES))
    axes.yaxis.set_major_formatter("{x:g}x")
    axes.minorticks_off()
    axes.set(ylabel="speedup over the sequential method")
    axes.set_title(f"The last state of {RECORDS:,} records, partitioned (simulated)", size=11)
    axes.grid(axis="y", color=RULE, linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", edgecolor="none", fontsize=9)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": MACHINE}):
        figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    draw(*sys.argv[1:])
