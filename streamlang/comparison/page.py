"""A comparison as HTML: a whole page, or a fragment for a notebook. Neither loads anything."""

from collections.abc import Sequence

from ..pictures.drawing import markup
from ..pictures.graph_picture import draw_plan
from ..pictures.style import INK, MUTED, PANEL, RULE, colour, counted, duration
from .charts import CHART_WIDTH, speedup_chart, time_chart, timeline_chart
from .summary import Group, Row, busy_range, busy_shares, by_backend, cells, row_name

# Every rule is under .streamlang, so that a notebook's own look is left alone.
_STYLE = f"""
.streamlang {{ font: 14px/1.45 system-ui, 'Segoe UI', Helvetica, Arial, sans-serif;
  color: {INK}; background: #fff; max-width: 1120px; margin: 0 auto; padding: 8px 16px 24px }}
.streamlang h1 {{ font-size: 26px; margin: 16px 0 4px; overflow-wrap: anywhere }}
.streamlang h2 {{ font-size: 18px; margin: 28px 0 4px }}
.streamlang h3 {{ font-size: 13px; margin: 16px 0 6px }}
.streamlang p {{ margin: 4px 0 10px }}
.streamlang a {{ color: {colour(0)}; text-decoration: none }}
.streamlang .note {{ color: {MUTED} }}
.streamlang .wide {{ overflow-x: auto }}
.streamlang table {{ border-collapse: collapse; width: 100%; table-layout: auto; color: inherit;
  font-size: 13px; font-variant-numeric: tabular-nums }}
.streamlang th, .streamlang td {{ padding: 5px 9px; border-bottom: 1px solid {RULE};
  text-align: right; white-space: nowrap; background: #fff }}
.streamlang th {{ color: {MUTED}; font-weight: 600; border-bottom-width: 2px }}
.streamlang tr > :first-child, .streamlang tr > :last-child {{ text-align: left }}
.streamlang tr:first-child td {{ border-bottom: 0; padding-bottom: 0 }}
.streamlang td.note {{ white-space: normal; overflow-wrap: anywhere; padding-top: 1px }}
.streamlang .fastest td {{ background: #eaf6ee }}
.streamlang .busy {{ display: inline-flex; align-items: flex-end; height: 18px;
  vertical-align: middle; margin-right: 7px; background: {PANEL} }}
.streamlang .busy i {{ flex: 1; min-height: 1px }}
.streamlang .charts {{ display: flex; flex-wrap: wrap; gap: 20px 36px; margin: 22px 0;
  align-items: flex-start }}
.streamlang svg {{ display: block; max-width: 100%; height: auto }}
.streamlang .wide svg {{ min-width: 760px }}
.streamlang .graph svg {{ min-width: 0 }}
.streamlang details {{ border: 1px solid {RULE}; border-radius: 6px; margin: 6px 0 }}
.streamlang summary {{ cursor: pointer; padding: 7px 12px }}
.streamlang details > div {{ padding: 0 16px 14px; scroll-margin-top: 48px }}
.streamlang pre {{ background: {PANEL}; padding: 10px 12px; border-radius: 4px; margin: 8px 0 0;
  white-space: pre-wrap; overflow-wrap: anywhere; font-size: 12px }}
"""
_EXPLANATION = (
    "Speedup is over one node of the same backend; efficiency is speedup per node."
    " Compile time is left out. The bound is the least work of any run here, shared evenly, or its"
    " longest kernel with state. Moved counts the bytes that change node, and moving is the share"
    " of the time for which some are on their way."
)


def to_fragment(name: str, rows: Sequence[Row]) -> str:
    sections = [
        f"<h2>{markup(f'{name} on {group.heading}')}</h2>{_overview(group)}"
        for group in by_backend(rows)
    ]
    return f'<style>{_STYLE}</style><div class="streamlang">{"".join(sections)}</div>'


def to_page(name: str, rows: Sequence[Row]) -> str:
    agreed = f"All {len(rows)} configurations give the same output. " * (len(rows) > 1)
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<link rel="icon" href="data:,">',
        f"<title>{markup(name)}: streamlang compare</title><style>{_STYLE}</style></head>",
        f'<body><main class="streamlang"><h1>{markup(name)}</h1>',
        f'<p class="note">{agreed}{_EXPLANATION}</p>',
    ]
    for number, group in enumerate(by_backend(rows)):
        anchors = [f"run-{number}-{place}" for place in range(len(group.rows))]
        parts += [f"<h2>{markup(group.heading)}</h2>", _overview(group, anchors)]
        parts += [_details(group, *pair) for pair in zip(group.rows, anchors, strict=True)]
    return "\n".join([*parts, "</main></body></html>\n"])


def _overview(group: Group, anchors: Sequence[str] = ()) -> str:
    titles = "".join(f"<th>{title}</th>" for title in (*group.columns, "busy"))
    best, bodies = group.fastest if len(group.rows) > 1 else None, []
    for place, row in enumerate(group.rows):
        texts = [*map(markup, cells(row)), _busy(row)]
        if anchors:
            texts[0] = f'<a href="#{anchors[place]}">{texts[0]}</a>'
        figures = "".join(f"<td>{text}</td>" for text in texts)
        why = f'<td class="note" colspan="{len(texts)}">{markup(row["bottleneck"])}</td>'
        opening = '<tbody class="fastest">' if row is best else "<tbody>"
        bodies.append(f"{opening}<tr>{figures}</tr><tr>{why}</tr></tbody>\n")
    table = f"<table><thead><tr>{titles}</tr></thead>{''.join(bodies)}</table>"
    speedups = speedup_chart(group, f"Speedup over one node ({group.clock})")
    charts = speedups.drawing(CHART_WIDTH).svg() + time_chart(group).svg() if best else ""
    return (
        f'<p>{markup(group.verdict())}</p><div class="wide">{table}</div>'
        f'<div class="charts">{charts}</div>'
    )


def _busy(row: Row) -> str:
    shares = busy_shares(row)
    bars = "".join(
        f'<i style="height:{share:.0%};background:{colour(node)}"'
        f' title="node {node}: {share:.0%}"></i>'
        for node, share in enumerate(shares)
    )
    width = min(8 * len(shares), 128)
    return f'<span class="busy" style="width:{width}px">{bars}</span>{busy_range(row)}'


def _details(group: Group, row: Row, anchor: str) -> str:
    figures = f"{duration(row['seconds'])} {group.clock}, {row['speedup']:.2f}x"
    shown = sum(span["end"] - span["start"] for span in row["timeline"])
    is_cut = shown < 0.9 * sum(each["busy_seconds"] for each in row["per_node"])
    cut = f"Only {counted(len(row['timeline']), 'span')} were recorded; the run had more."
    return "\n".join(
        [
            f"<details{' open' * (row is group.fastest)}><summary><b>{markup(row_name(row))}</b>",
            f'<span class="note">{figures}</span></summary>',
            f'<div id="{anchor}"><p>{markup(row["bottleneck"])}</p>',
            f'<h3>Timeline</h3><div class="wide">{timeline_chart(row).svg()}</div>',
            f'<p class="note">{cut}</p>' * is_cut,
            f"<h3>Partitioned graph</h3>{_graph(row['plan'])}",
            f"<pre>{markup(row['plan']['text'])}</pre></div></details>",
        ]
    )


def _graph(plan: Row) -> str:
    drawing = draw_plan(plan)
    least = f"min-width:{0.7 * drawing.width:.0f}px"  # any smaller and its text cannot be read
    return f'<div class="wide"><div class="graph" style="{least}">{drawing.svg()}</div></div>'
