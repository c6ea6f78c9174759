"""A partitioned graph as DOT, SVG or PNG. Each takes what `Plan.describe` gives."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from . import style
from .drawing import Box, Drawing, Line, Point, Shape, Text, legend, text_width
from .graph_layout import Link, Route, lay_out
from .style import INK, MUTED, PANEL, WHITE, colour, duration, shortened, tint

Described: TypeAlias = Mapping[str, Any]

_MARGIN, _LEAST_WIDTH, _LINE, _STRIPE = 16, 340, 15, 7
_LABEL_COLUMNS, _LABEL_LINES = 26, 4
_FEEDBACK = "#b0306a"


def to_dot(plan: Described) -> str:
    lines = [
        f"digraph {_quoted(plan['program'])} {{",
        f"  graph [label={_quoted(_title(plan))}, labelloc=t, fontname=Helvetica];",
        "  node [shape=box, style=filled, fontname=Helvetica, fontsize=11];",
        f'  edge [color="{MUTED}", fontcolor="{MUTED}", fontname=Helvetica, fontsize=9];',
    ]
    for stage in plan["stages"]:
        fill, stroke = _paint(stage)
        look = ', style="filled,rounded"' * _is_end(stage)
        if len(stage["nodes"]) > 1:
            fill, look = ":".join(tint(colour(x)) for x in stage["nodes"]), ", style=striped"
        label = _quoted(*_label_lines(stage, most=None), *_details(stage))
        paint = f'fillcolor="{fill}", color="{stroke}"{look}'
        lines.append(f"  s{stage['id']} [label={label}, {paint}];")
    for edge in plan["edges"]:
        look = ", style=dotted" * edge["fixed"]
        if edge["feedback"]:
            look = f', style=dashed, color="{_FEEDBACK}", constraint=false'
        label = _quoted(_edge_label(edge))
        lines.append(f"  s{edge['source']} -> s{edge['target']} [label={label}{look}];")
    return "\n".join([*lines, "}\n"])


def to_svg(plan: Described) -> str:
    return draw_plan(plan).svg()


def to_png(plan: Described) -> bytes:
    return draw_plan(plan).png()


def _quoted(*lines: str) -> str:
    # Graphviz reads entities such as &lt; even in a plain label.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(style.printable(line).translate(escapes) for line in lines) + '"'


def _title(plan: Described) -> str:
    """A program that has no plan yet is described with no nodes."""
    where = f" on {style.counted(plan['nodes'], 'node')}" if plan["nodes"] else ""
    return shortened(plan["program"], 60) + where


def _is_end(stage: Described) -> bool:
    return stage["kind"] in ("input", "output")


def _paint(stage: Described) -> tuple[str, str]:
    if len(stage["nodes"]) == 1:
        return tint(colour(stage["nodes"][0])), colour(stage["nodes"][0])
    return (WHITE, INK) if stage["nodes"] else (WHITE if _is_end(stage) else PANEL, MUTED)


def _label_lines(stage: Described, most: int | None = _LABEL_LINES) -> list[str]:
    label = style.printable(stage["label"]).replace("+", " + ")  # fused kernels wrap between names
    return textwrap.wrap(label, _LABEL_COLUMNS, max_lines=most, placeholder=" …") or [""]


def _details(stage: Described) -> list[str]:
    if not stage["nodes"]:
        return []
    cost = stage["predicted_seconds"]
    return [
        shortened(style.node_names(stage["nodes"]), 30) + (f" · {duration(cost)}" if cost else "")
    ]


def _edge_label(edge: Described) -> str:
    parts = [shortened(edge["type"], 24), shortened(edge["rate"], 20)]
    return " · ".join(part for part in parts if part)


def _size(stage: Described) -> Point:
    lines, details = _label_lines(stage), _details(stage)
    font = 13.2 if stage["nodes"] else 12  # bold is wider
    widest = max([text_width(x, font) for x in lines] + [text_width(x, 10.5) for x in details])
    height = 12 + _LINE * len(lines + details) + _STRIPE * (len(stage["nodes"]) > 1)
    return max(widest + 22, 54), height


def draw_plan(plan: Described) -> Drawing:
    sizes = {stage["id"]: _size(stage) for stage in plan["stages"]}
    links = [
        Link(x["source"], x["target"], text_width(_edge_label(x), 10) + 5, x["feedback"])
        for x in plan["edges"]
    ]
    layout = lay_out(sizes, links)
    title = _title(plan)
    least = _LEAST_WIDTH if plan["nodes"] <= 16 else 2 * _LEAST_WIDTH
    width = max(layout.width, least, text_width(title, 15.5))
    key, key_height = _key(plan, _MARGIN + 26, width)
    left, top = _MARGIN + (width - layout.width) / 2, _MARGIN + 42 + key_height
    shapes = [Text(_MARGIN, _MARGIN + 13, title, 14, bold=True), *key]
    for edge, (points, label) in zip(plan["edges"], layout.routes, strict=True):
        moved = [(x + left, y + top) for x, y in (*points, label)]
        shapes += _edge(edge, Route(moved[:-1], moved[-1]))
    for stage in plan["stages"]:
        x, y = layout.centres[stage["id"]]
        shapes += _stage(stage, (x + left, y + top), sizes[stage["id"]])
    return Drawing(title, width + 2 * _MARGIN, top + layout.height + _MARGIN, shapes)


def _key(plan: Described, top: float, width: float) -> tuple[list[Shape], float]:
    used = sorted({node for stage in plan["stages"] for node in stage["nodes"]})
    shapes, height = legend([(f"node {x}", colour(x)) for x in used], _MARGIN, top, width)
    notes = []
    if idle := set(range(plan["nodes"])) - set(used):
        notes.append(f"Unused: {shortened(style.node_names(idle), 40)}.")
    if any(stage["predicted_seconds"] for stage in plan["stages"]):
        notes.append("Times are predicted.")
    if any(edge["feedback"] for edge in plan["edges"]):
        notes.append("Dashed: feedback.")
    if any(edge["fixed"] for edge in plan["edges"]):
        notes.append("Dotted: the same for every record.")
    for line in textwrap.wrap(" ".join(notes), int(width / 6)):
        shapes.append(Text(_MARGIN, top + height + 10, line, 10.5, MUTED))
        height += _LINE
    return shapes, height


def _edge(edge: Described, route: Route) -> Iterator[Shape]:
    shade = _FEEDBACK if edge["feedback"] else MUTED
    dashes = (5, 3) if edge["feedback"] else (1.5, 2.5) if edge["fixed"] else None
    yield Line(route.points, shade, 1.2, dashes, curved=True)
    (x0, y0), (x, y) = route.points[-2:]
    angle = math.atan2(y0 - y, x0 - x)
    barbs = [(x + 7 * math.cos(angle + a), y + 7 * math.sin(angle + a)) for a in (-0.45, 0.45)]
    yield Line([(x, y), *barbs, (x, y)], shade, 0.5, fill=shade)
    yield Text(route.label[0] + 5, route.label[1] + 3.5, _edge_label(edge), 10, shade)


def _stage(stage: Described, centre: Point, size: Point) -> Iterator[Shape]:
    (x, y), (width, height), nodes = centre, size, stage["nodes"]
    left, top = x - width / 2, y - height / 2
    tip = "\n".join([stage["label"], *_details(stage)])
    yield Box(left, top, width, height, *_paint(stage), 13 if _is_end(stage) else 4, tip)
    if len(nodes) > 1:
        share = (width - 8) / len(nodes)
        for place, node in enumerate(nodes):
            stripe = (left + 4 + place * share, top + height - _STRIPE - 3, share, _STRIPE)
            yield Box(*stripe, colour(node), tip=f"node {node}")
    lines = _label_lines(stage)
    for row, line in enumerate(lines):
        yield Text(x, top + 18 + row * _LINE, line, 12, INK, "middle", bold=bool(nodes))
    for line in _details(stage):
        yield Text(x, top + 17 + len(lines) * _LINE, line, 10.5, MUTED, "middle")
