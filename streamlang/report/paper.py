"""A published study, and its simulated values beside the published ones."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Points = Sequence[tuple[float, float]]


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
    from ..pictures.line_chart import LineChart, figure_of

    charts = [
        LineChart(
            title=plot.title,
            x_label=plot.x_label,
            y_label=plot.y_label,
            curves=plot.curves,
            crosses=plot.published,
            x_ticks=dict(enumerate(plot.x_names)),
        )
        for plot in paper.plots(values)
    ]
    figure = figure_of(f"{paper.title}\nLines are simulated; crosses are published.", charts)
    file = io.BytesIO()
    figure.savefig(file, format=format)
    return file.getvalue()
