"""Folding on a CPU and a GPU together, by Lei et al., on the simulated GTX 580 and its host."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

import streamlang as sl
from streamlang.app import Paper, Plot

from .energies.model import Model, build_model
from .energies.parameters import load_energies
from .kernels.cells import NARROW, WIDE, Cells
from .kernels.exterior import exterior_kernel
from .kernels.loops import Bytes
from .kernels.plain_fill import plain_fill_kernel

_LENGTHS, _DISTINCT = (68, 120, 154, 221), 4
_ON_CPU, _ON_GPU, _TOGETHER = 1024, 1200, 20_000  # sequences
_PERCENTAGES = range(2, 31, 2)
# For each level: the cells, whether splits are tiled, and the compiler's options.
_LEVELS: dict[str, tuple[Cells, bool, dict[str, Any]]] = {
    "baseline": (WIDE, False, {"coalescing": False, "placing": False}),
    "memory": (NARROW, False, {}),
    "tiled": (NARROW, True, {"grouping": True}),
}
_ROWS = "cpu/ms", "baseline/ms", "memory/ms", "tiled/ms", "best_cpu_share", "hybrid_over_gpu"
_MEASURED = {
    120: (4.737, 2.402, 0.855, 0.293, 0.04, 1.033),
    221: (19.059, 20.067, 8.876, 3.27, 0.14, 1.16),
}
_PUBLISHED = {
    f"L{length}/{row}": value
    for length, values in _MEASURED.items()
    for row, value in zip(_ROWS, values, strict=True)
}


@cache
def _energies(cells: Cells, tiled: bool) -> Callable[..., Any]:
    """The paper times the matrices V, WM and W, and not the traceback."""
    fill, exterior = plain_fill_kernel(cells, tiled), exterior_kernel(cells)
    Cell: Any = cells.type

    @sl.kernel
    def least(
        bases: Bytes, paired: sl.Matrix[Cell], multi: sl.Matrix[Cell], prefixes: sl.Array[sl.i32]
    ) -> sl.i32:
        return prefixes[len(prefixes) - 1]

    @sl.program
    def energies(sequences: sl.Stream[Bytes], model: Model) -> sl.Stream[sl.i32]:
        return sequences.map(fill, model=model).map(exterior, model=model).map(least)

    return energies


def _one_length(length: int, model: Model, machine: Mapping[str, Any]) -> dict[str, float]:
    letters = np.random.default_rng(length).choice(list(b"ACGU"), _DISTINCT * length)
    distinct = sl.Ragged(letters.astype(np.uint8), [length] * _DISTINCT)

    def each(count: int, level: str, strategy: str = "single", **changes: Any) -> float:
        """Milliseconds for a sequence. The paper's host code is scalar, but for the splits."""
        cells, tiled, options = _LEVELS[level]
        parameters = {"host.lanes": 1, **options, **changes, **machine}
        compiled = sl.compile(_energies(cells, tiled), "gtx580", 1, strategy, machine=parameters)
        seconds: float = compiled.run(distinct[np.arange(count) % _DISTINCT], model).report[
            "seconds"
        ]
        return 1000 * seconds / count

    values = {"cpu/ms": each(_ON_CPU, "baseline", "balanced", host_share=1)}
    values |= {f"{level}/ms": each(_ON_GPU, level) for level in _LEVELS}
    sweep = {
        x: each(_TOGETHER, "tiled", "balanced", host_share=x / 100) for x in (0, *_PERCENTAGES)
    }
    best = min(_PERCENTAGES, key=sweep.__getitem__)
    values |= {"best_cpu_share": best / 100, "hybrid_over_gpu": sweep[0] / sweep[best]}
    values["predicted_share_over_gpu"] = sweep[0] / each(_TOGETHER, "tiled", "balanced")
    return values | {f"cpu{percentage}/ms": time for percentage, time in sweep.items()}


def _simulate(machine: Mapping[str, Any], progress: Callable[[float], None]) -> dict[str, float]:
    model = build_model(load_energies(None, 37), dangles=2, lonely_pairs=True)
    values: dict[str, float] = {}
    for done, length in enumerate(_LENGTHS, 1):
        values |= {f"L{length}/{row}": x for row, x in _one_length(length, model, machine).items()}
        progress(done / len(_LENGTHS))
    return values


def _plots(values: Mapping[str, float]) -> list[Plot]:
    def levels(known: Mapping[str, float]) -> dict[str, Any]:
        names = {x: [(n, f"L{n}/{x}/ms") for n in _LENGTHS] for x in ("cpu", *_LEVELS)}
        return {x: [(n, known[k]) for n, k in own if k in known] for x, own in names.items()}

    def shares(n: int) -> list[tuple[float, float]]:
        return [
            (x, values[f"L{n}/cpu{x}/ms"] / values[f"L{n}/cpu0/ms"]) for x in (0, *_PERCENTAGES)
        ]

    return [
        Plot(
            title="filling the matrices",
            x_label="bases",
            y_label="milliseconds for a sequence",
            curves=levels(values),
            published=levels(_PUBLISHED),
        ),
        Plot(
            title="CPU and GPU together",
            x_label="the CPU's share, %",
            y_label="time, as a multiple of the GPU's alone",
            curves={f"{n} bases": shares(n) for n in _LENGTHS},
            published={f"{n} bases": [(100 * x[4], 1 / x[5])] for n, x in _MEASURED.items()},
        ),
    ]


PAPER = Paper(
    title="Lei et al., CPU-GPU hybrid accelerating the Zuker algorithm, 2012",
    method=(
        "The fold app's plain fill, on random RNA of length L, at the paper's three levels.\n"
        f"Each run has the paper's number of sequences, which are {_DISTINCT} seeded ones repeated."
    ),
    published=_PUBLISHED,
    simulate=_simulate,
    plots=_plots,
)
