"""A published study, and its simulated values beside the published ones."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any

from ..pictures.style import RULE, colour

Points = Sequence[tuple[float, float]]

_PANELS_ACROSS = 3


@dataclass(frozen=True, kw_only=True)
class Plot:
    """`published` points are drawn as marks, in the colour of the curve of the same name."""

    title: str
    x_label: str
    y_label: str
    curves: Mapping[str, Points]
    published: Mapping[str, Points] = field(default_factory=dict)
    x_names: Sequence[str] = ()  # to stand for 0, 1, 2, ...


@dataclass(frozen=True, kw_only=True)
class Paper:
    """What `streamlang reproduce` runs. A `streamlang.papers` entry point names one."""

    title: str
    method: str  # what is run, and how it differs from the paper
    published: Mapping[str, float]
    # Given machine parameters to change, and a function that takes the fraction that is done.
    simulate: Callable[[Mapping[str, Any], Callable[[float], None]], Mapping[str, float]]
    plots: Callable[[Mapping[str, float]], Sequence[Plot]]


def lines_of(paper: Paper, values: Mapping[str, float]) -> Iterator[str]:
    width = max(map(len, values))
    yield from (paper.title, paper.method, "")
    yield f"{'':<{width}}  {'simulated':>12}  {'published':>12}  {'error':>7}"
    for name, value in values.items():
        line = f"{name:<{width}}  {_number(value):>12}"
        if published := paper.published.get(name):
            line += f"  {_number(published):>12}  {value / published - 1:>+7.1%}"
        yield line


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.5g}"


def picture_of(paper: Paper, values: Mapping[str, float], format: str) -> bytes:
    from matplotlib.figure import Figure

    plots = paper.plots(values)
    across = min(len(plots), _PANELS_ACROSS if len(plots) != 4 else 2)
    down = -(-len(plots) // across)
    figure = Figure((1 + 5.5 * across, 0.5 + 4.2 * down), dpi=130, layout="constrained")
    figure.suptitle(f"{paper.title}\nLines are simulated; crosses are published.", fontsize=11)
    for number, plot in enumerate(plots, 1):
        axes = figure.add_subplot(down, across, number)
        for k, (name, marker) in enumerate(zip(plot.curves, cycle("osD^v"))):
            style: dict[str, Any] = {
                "color": colour(k),
                "marker": marker,
                "markerfacecolor": "none",
            }
            axes.plot(*zip(*plot.curves[name], strict=True), label=name, **style)
            if points := plot.published.get(name):
                axes.plot(*zip(*points, strict=True), "x", color=colour(k), markersize=11)
        axes.set(title=plot.title, xlabel=plot.x_label, ylabel=plot.y_label)
        if plot.x_names:
            axes.set_xticks(range(len(plot.x_names)), plot.x_names)
        axes.set_ylim(bottom=0)
        axes.grid(color=RULE, linewidth=0.8)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(edgecolor="none", fontsize=8)
    file = io.BytesIO()
    figure.savefig(file, format=format)
    return file.getvalue()
