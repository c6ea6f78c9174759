"""The charts of a comparison: speedups, times and timelines."""

import math
from collections.abc import Iterator, Sequence

from ..pictures.drawing import Box, Drawing, Line, Scale, Shape, Text, text_width
from ..pictures.line_chart import LineChart
from ..pictures.style import INK, MUTED, PANEL, RULE, colour, counted, duration, shortened
from .summary import Group, Row, busy_shares, curve_name, row_name

CHART_WIDTH, _TIMELINE_WIDTH = 540, 1060
_MOST_LANES = 64  # beyond this, a node's stages share one lane


def _round_ticks(most: float) -> list[float]:
    """About six round numbers, from zero to `most` or just beyond."""
    most = most or 1e-9
    power = 10 ** math.floor(math.log10(most / 6))
    step = next(x * power for x in (1, 2, 5, 10) if most / (x * power) <= 6)
    return [k * step for k in range(math.ceil(most / step - 1e-9) + 1)]


def _speedup_ticks(group: Group) -> list[float]:
    speedups = [row["speedup"] for row in group.rows]
    most = max(*speedups, group.node_counts[-1])
    if not group.is_logarithmic:
        return _round_ticks(most)
    lowest = math.floor(math.log2(max(min(speedups), 2**-6)))
    return [2.0**power for power in range(lowest, math.ceil(math.log2(most)) + 1)]


def _node_ticks(group: Group) -> list[int]:
    """The node counts, less those whose labels would collide."""
    counts = group.node_counts
    place = Scale(1, counts[-1], 0, 1, group.is_logarithmic)
    ticks = counts[-1:]
    for count in reversed(counts):
        if place(ticks[0]) - place(count) > 0.05:
            ticks.insert(0, count)
    return ticks


def speedup_chart(group: Group, title: str) -> LineChart:
    most = group.node_counts[-1]
    return LineChart(
        title=title,
        x_label="nodes",
        y_label="speedup over one node",
        curves=group.curves(),
        guides={"ideal": [(1, 1), (most, most)]} if most > 1 else {},
        x_ticks={count: str(count) for count in _node_ticks(group)},
        y_ticks={tick: f"{tick:.4g}x" for tick in _speedup_ticks(group)},
        is_logarithmic=group.is_logarithmic,
    )


def _time_axis(x: Scale, top: float, bottom: float) -> Iterator[Shape]:
    for tick in _round_ticks(x.high):
        if tick <= x.high * 1.0001:
            count, unit = duration(tick).split()
            yield Line([(x(tick), top), (x(tick), bottom)], RULE, 0.8)
            yield Text(x(tick), bottom + 15, f"{float(count):g} {unit}", 11, MUTED, "middle")


def time_chart(group: Group) -> Drawing:
    title = f"{group.clock.capitalize()} time (bar) and predicted (mark)"
    left = 10 + max(text_width(row_name(row), 11) for row in group.rows)
    longest = max(row["seconds"] for row in group.rows)
    # A wild prediction is drawn at the edge, so as not to flatten the bars.
    most = max(longest, min(2 * longest, max(row["predicted_seconds"] for row in group.rows)))
    x = Scale(0, _round_ticks(most)[-1], left, CHART_WIDTH - 26)
    top, pitch = 30, max(16, min(30, 280 / len(group.rows)))
    bottom = top + pitch * len(group.rows)
    shapes = [Text(0, 14, title, 13, bold=True), *_time_axis(x, top, bottom)]
    strategies = list(group.curves())
    for number, row in enumerate(group.rows):
        middle, predicted = top + pitch * (number + 0.5), row["predicted_seconds"]
        is_curve = number and curve_name(row) in strategies
        shade = colour(strategies.index(curve_name(row))) if is_curve else "#9aa3b1"
        tip = f"{duration(row['seconds'])}; predicted {duration(predicted)}"
        bar = left, middle - pitch * 0.3, max(1, x(row["seconds"]) - left), pitch * 0.6
        shapes.append(Text(left - 8, middle + 4, row_name(row), 11, INK, "end"))
        shapes.append(Box(*bar, shade, tip=tip))
        if predicted > x.high:
            arrow = [(x.end, middle - 5), (x.end + 8, middle), (x.end, middle + 5)]
            shapes.append(Line(arrow, INK, fill=INK))
        else:
            shapes.append(Box(x(predicted) - 1, middle - pitch * 0.42, 2.5, pitch * 0.84, INK))
    return Drawing(title, CHART_WIDTH, bottom + 22, shapes)


def timeline_chart(row: Row) -> Drawing:
    """A lane for each stage on each node, in the node's colour."""
    lanes = _lanes(row)
    labels = [shortened(stage, 30) for stages in lanes.values() for stage in stages]
    left = 76 + max(text_width(label, 11) for label in labels)
    end = max([row["seconds"], *(span["end"] for span in row["timeline"])])
    x = Scale(0, end, left, _TIMELINE_WIDTH - 76)
    pitch = 22 if len(labels) <= 12 else 15
    behind: list[Shape] = []
    shapes: list[Shape] = []
    top = 4
    for (node, stages), share in zip(lanes.items(), busy_shares(row), strict=True):
        behind.append(Box(0, top, _TIMELINE_WIDTH, pitch * len(stages), PANEL, radius=3))
        shapes.append(Text(6, top + pitch / 2 + 4, f"node {node}", 11, bold=True))
        busy = f"{share:.0%} busy"
        shapes.append(Text(_TIMELINE_WIDTH - 6, top + pitch / 2 + 4, busy, 11, INK, "end"))
        for stage, spans in stages.items():
            shapes.append(
                Text(left - 8, top + pitch / 2 + 4, shortened(stage, 30), 11, MUTED, "end")
            )
            for start, stop, tip in _bars(spans, x):
                width = max(stop - start - 0.6 * (stop - start > 4), 0.6)  # shows each batch
                shapes.append(Box(start, top + 3, width, pitch - 6, colour(node), tip=tip))
            top += pitch
        top += 3
    axis = _time_axis(x, 4, top)
    return Drawing("Timeline", _TIMELINE_WIDTH, top + 22, [*behind, *axis, *shapes])


def _lanes(row: Row) -> dict[int, dict[str, list[Row]]]:
    spans = sorted(row["timeline"], key=lambda span: span["start"])
    # Stages take the same order on every node: that in which they first ran.
    order = {stage: k for k, stage in enumerate(dict.fromkeys(x["stage"] for x in spans))}
    is_crowded = len({(span["node"], span["stage"]) for span in spans}) > _MOST_LANES
    lanes: dict[int, dict[str, list[Row]]] = {each["node"]: {} for each in row["per_node"]}
    for span in spans:
        lanes[span["node"]].setdefault("" if is_crowded else span["stage"], []).append(span)
    return {
        node: dict(sorted(stages.items(), key=lambda x: order.get(x[0], 0))) or {"": []}
        for node, stages in lanes.items()
    }


def _bars(spans: Sequence[Row], x: Scale) -> Iterator[tuple[float, float, str]]:
    """Left, right and tip. Spans too close to tell apart are one bar, to keep the page small."""
    runs: list[list[Row]] = []
    for span in spans:
        is_close = runs and x(span["start"]) - x(runs[-1][-1]["end"]) < 0.5
        if is_close and x(runs[-1][-1]["end"]) - x(runs[-1][-1]["start"]) < 4:
            runs[-1].append(span)
        else:
            runs.append([span])
    for run in runs:
        start, end = run[0]["start"], max(span["end"] for span in run)
        stages = shortened(", ".join(dict.fromkeys(span["stage"] for span in run)), 80)
        records = counted(sum(span["records"] for span in run), "record")
        tip = f"{stages}: {records} in {duration(end - start)}"
        yield x(start), x(end), tip if x(end) - x(start) >= 2 else ""
