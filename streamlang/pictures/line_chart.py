"""A chart of curves, and panels of those as a matplotlib figure."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import TYPE_CHECKING

from .drawing import Box, Drawing, Line, Point, Scale, Shape, Text, legend, require_matplotlib
from .style import MUTED, RULE, WHITE, colour, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANELS_ACROSS = 3
_AS_WRITTEN = {"parse_math": False, "usetex": False}


@dataclass(frozen=True, kw_only=True)
class LineChart:
    title: str
    x_label: str
    y_label: str
    curves: Mapping[str, Sequence[Point]]
    crosses: Mapping[str, Sequence[Point]] = field(default_factory=dict)  # in their curve's colour
    guides: Mapping[str, Sequence[Point]] = field(default_factory=dict)  # dashed
    x_ticks: Mapping[float, str] = field(default_factory=dict)
    y_ticks: Mapping[float, str] = field(default_factory=dict)
    is_logarithmic: bool = False

    def drawing(self, width: float) -> Drawing:
        """Speedups, for pages that must not need matplotlib. The title stands for `y_label`."""
        entries = [(name, colour(number)) for number, name in enumerate(self.curves)]
        key, key_height = legend(entries, 44, 28, width - 50)
        left, right, top = 44, width - 14, 44 + key_height
        bottom, xs = top + 250, [x for points in self.curves.values() for x, _ in points]
        x = Scale(min(xs), max(xs), left + 14, right - 14, self.is_logarithmic)
        y = Scale(min(self.y_ticks), max(self.y_ticks), bottom, top, self.is_logarithmic)
        shapes: list[Shape] = [Text(0, 14, self.title, 13, bold=True), *key]
        for tick, label in self.y_ticks.items():
            shapes.append(Line([(left, y(tick)), (right, y(tick))], RULE, 0.8))
            shapes.append(Text(left - 6, y(tick) + 4, label, 11, MUTED, "end"))
        for tick, label in self.x_ticks.items():
            shapes.append(Text(x(tick), bottom + 17, label, 11, MUTED, "middle"))
        shapes.append(Text((left + right) / 2, bottom + 35, self.x_label, 11, MUTED, "middle"))
        for name, points in self.guides.items():
            shapes.append(Line([(x(a), y(b)) for a, b in points], MUTED, 1, (4, 4)))
            shapes.append(Text(x(points[-1][0]) - 14, y(points[-1][1]) - 3, name, 11, MUTED, "end"))
        marks = []
        for number, (name, points) in enumerate(self.curves.items()):
            shapes.append(Line([(x(a), y(b)) for a, b in points], colour(number), 2))
            # Each mark is smaller than the last, so that curves which tie all stay in sight.
            radius = 3 + 0.9 * (len(self.curves) - 1 - number)
            for a, b in points[1:] or points:
                place = x(a) - radius, y(b) - radius, 2 * radius, 2 * radius
                tip = f"{name}, {a:g} {self.x_label}: {b:.2f}x"
                marks.append(Box(*place, colour(number), WHITE, radius, tip))
        return Drawing(self.title, width, bottom + 42, [*shapes, *marks])

    def plot(self, axes: "Axes") -> None:
        for name, points in self.guides.items():
            axes.plot(*zip(*points, strict=True), "--", linewidth=1, color=MUTED, label=name)
        for number, (name, marker) in enumerate(zip(self.curves, cycle("osD^vPX"))):
            # Hollow marks of several shapes stay in sight where curves tie.
            (line,) = axes.plot(*zip(*self.curves[name], strict=True), color=colour(number))
            line.set(label=name, marker=marker, markerfacecolor="none", markeredgewidth=1.4)
            if crosses := self.crosses.get(name):
                axes.plot(*zip(*crosses, strict=True), "x", color=colour(number), markersize=11)
        if self.is_logarithmic:
            axes.set(xscale="log", yscale="log")
        elif not self.y_ticks:
            axes.set_ylim(bottom=0)
        for axis, ticks in ((axes.xaxis, self.x_ticks), (axes.yaxis, self.y_ticks)):
            if ticks:
                axis.set_ticks([*ticks], [*ticks.values()])
        axes.minorticks_off()
        axes.set(xlabel=self.x_label, ylabel=self.y_label)
        axes.set_title(printable(self.title), {"fontsize": 11, **_AS_WRITTEN})
        axes.grid(axis="y", color=RULE, linewidth=0.8)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(edgecolor="none", framealpha=0.9, fontsize=9)


def figure_of(title: str, charts: Sequence[LineChart]) -> "Figure":
    """The figure is not pyplot's, so it needs no screen or closing."""
    require_matplotlib()
    from matplotlib.figure import Figure

    class NotebookFigure(Figure):
        def _repr_png_(self) -> bytes:
            file = io.BytesIO()
            self.savefig(file, format="png", dpi=100)
            return file.getvalue()

    across = 2 if len(charts) == 4 else min(len(charts), _PANELS_ACROSS)
    down = -(-len(charts) // across)
    figure = NotebookFigure((1 + 5.5 * across, 0.5 + 4.2 * down), dpi=140, layout="constrained")
    figure.suptitle(title, size=11, weight="bold", **_AS_WRITTEN)
    for number, chart in enumerate(charts, 1):
        chart.plot(figure.add_subplot(down, across, number))
    return figure
