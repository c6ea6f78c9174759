"""The charts of the HTML page, drawn without matplotlib."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..pictures.drawing import Box, Drawing, Line, Shape, Text, legend, text_width
from ..pictures.style import INK, MUTED, PANEL, RULE, WHITE, colour, counted, duration, shortened
from .summary import Group, Row, busy_shares, curve_name, row_name

_CHART_WIDTH, _TIMELINE_WIDTH = 540, 1060
_MOST_LANES = 64  # beyond this, a node's stages share one lane


def _round_ticks(most: float) -> list[float]:
    """About six round numbers, from zero to `most` or just beyond."""
    most = most or 1e-9
    power = 10 ** math.floor(math.log10(most / 6))
    step = next(x * power for x in (1, 2, 5, 10) if most / (x * power) <= 6)
    return [k * step for k in range(math.ceil(most / step - 1e-9) + 1)]


class Scale(NamedTuple):
    """Maps values between `low` and `high` to pixels between `start` and `end`."""

    low: float
    high: float
    start: float
    end: float
    logarithmic: bool = False

    def __call__(self, value: float) -> float:
        values = self.low, self.high, max(self.low, min(value, self.high))
        low, high, x = map(math.log, values) if self.logarithmic else values
        return self.start + (self.end - self.start) * ((x - low) / (high - low or 1))


def speedup_ticks(group: Group) -> list[float]:
    speedups = [row["speedup"] for row in group.rows]
    most = max(*speedups, group.node_counts[-1])
    if not group.is_logarithmic:
        return _round_ticks(most)
    lowest = math.floor(math.log2(max(min(speedups), 2**-6)))
    return [2.0**power for power in range(lowest, math.ceil(math.log2(most)) + 1)]


def node_ticks(group: Group) -> list[int]:
    """The node counts, less those whose labels would collide."""
    counts = group.node_counts
    place = Scale(1, counts[-1], 0, 1, group.is_logarithmic)
    ticks = counts[-1:]
    for count in reversed(counts):
        if place(ticks[0]) - place(count) > 0.05:
            ticks.insert(0, count)
    return ticks


def speedup_chart(group: Group) -> Drawing:
    curves, most, ticks = group.curves(), group.node_counts[-1], speedup_ticks(group)
    title = f"Speedup over one node ({group.clock})"
    entries = [(name, colour(number)) for number, name in enumerate(curves)]
    key, key_height = legend(entries, 44, 28, _CHART_WIDTH - 50)
    left, right, top = 44, _CHART_WIDTH - 14, 44 + key_height
    bottom = top + 250
    x = Scale(1, most, left + 14, right - 14, group.is_logarithmic)
    y = Scale(ticks[0], ticks[-1], bottom, top, group.is_logarithmic)
    shapes: list[Shape] = [Text(0, 14, title, 13, bold=True), *key]
    for tick in ticks:
        shapes.append(Line([(left, y(tick)), (right, y(tick))], RULE, 0.8))
        shapes.append(Text(left - 6, y(tick) + 4, f"{tick:.4g}x", 11, MUTED, "end"))
    shapes += [Text(x(n), bottom + 17, str(n), 11, MUTED, "middle") for n in node_ticks(group)]
    shapes.append(Text((left + right) / 2, bottom + 35, "nodes", 11, MUTED, "middle"))
    if most > 1:
        shapes.append(Line([(x(1), y(1)), (x(most), y(most))], MUTED, 1, (4, 4)))
        shapes.append(Text(x(most) - 14, y(most) - 3, "ideal", 11, MUTED, "end"))
    marks = []
    for number, (name, points) in enumerate(curves.items()):
        shapes.append(Line([(x(n), y(gain)) for n, gain in points], colour(number), 2))
        # Each mark is smaller than the last, so that strategies which tie all stay in sight.
        radius = 3 + 0.9 * (len(curves) - 1 - number)
        for n, gain in points[1:] or points:
            place = x(n) - radius, y(gain) - radius, 2 * radius, 2 * radius
            tip = f"{name} on {counted(n, 'node')}: {gain:.2f}x"
            marks.append(Box(*place, colour(number), WHITE, radius, tip))
    return Drawing(title, _CHART_WIDTH, bottom + 42, [*shapes, *marks])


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
    x = Scale(0, _round_ticks(most)[-1], left, _CHART_WIDTH - 26)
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
    return Drawing(title, _CHART_WIDTH, bottom + 22, shapes)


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
