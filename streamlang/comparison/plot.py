"""The speedup plot, as a matplotlib figure."""

import io
from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

from ..pictures.drawing import require_matplotlib
from ..pictures.style import MUTED, RULE, colour, printable, shortened
from .charts import node_ticks, speedup_ticks
from .summary import Group, Row, by_backend

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PANELS_ACROSS = 3
_AS_WRITTEN = {"parse_math": False, "usetex": False}


def speedup_figure(name: str, rows: Sequence[Row]) -> "Figure":
    """A panel for each backend. The figure is not pyplot's, so it needs no screen or closing."""
    require_matplotlib()
    from matplotlib.figure import Figure

    class NotebookFigure(Figure):
        def _repr_png_(self) -> bytes:
            file = io.BytesIO()
            self.savefig(file, format="png", dpi=100)
            return file.getvalue()

    groups = by_backend(rows)
    across = min(len(groups), _PANELS_ACROSS)
    down = -(-len(groups) // across)
    figure = NotebookFigure((1 + 5 * across, 0.4 + 4 * down), dpi=150, layout="constrained")
    figure.suptitle(shortened(printable(name), 50), weight="bold", **_AS_WRITTEN)
    for number, group in enumerate(groups, 1):
        _panel(figure.add_subplot(down, across, number), group)
    return figure


def _panel(axes: "Axes", group: Group) -> None:
    most, curves = group.node_counts[-1], group.curves()
    axes.plot([1, most], [1, most], linestyle="--", linewidth=1, color=MUTED, label="ideal")
    for number, (name, marker) in enumerate(zip(curves, cycle("osD^vPX"))):
        # Hollow marks of several shapes stay in sight where strategies tie.
        line = axes.plot(*zip(*curves[name], strict=True), color=colour(number), label=name)[0]
        line.set(marker=marker, markerfacecolor="none", markeredgewidth=1.4, markersize=7)
    if group.is_logarithmic:
        axes.set(xscale="log", yscale="log")
    counts, ticks = node_ticks(group), speedup_ticks(group)
    axes.set_xticks(counts, map(str, counts))
    axes.set_yticks(ticks, [f"{tick:.4g}x" for tick in ticks])
    axes.minorticks_off()
    axes.set(xlabel="nodes", ylabel="speedup over one node")
    axes.set_title(shortened(printable(group.heading), 60), {"fontsize": 11, **_AS_WRITTEN})
    axes.grid(axis="y", color=RULE, linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(edgecolor="none", framealpha=0.9, fontsize=9)
