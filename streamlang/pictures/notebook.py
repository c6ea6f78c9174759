"""Kernels, executables and results as HTML for a notebook, in its own fonts and colours."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .drawing import markup
from .graph_picture import Described, to_svg
from .style import counted, duration, shortened

_MOST_RECORDS, _MOST_NODES, _WIDEST_CELL = 8, 16, 100


def kernel_html(name: str, place: str, source: str) -> str:
    return f"<p>Kernel <b>{markup(name)}</b>, from {markup(place)}</p>{_preformatted(source)}"


def executable_html(backend: str, plan: Described) -> str:
    heading = f"<p><b>{markup(plan['program'])}</b>, compiled for {markup(backend)}</p>"
    return heading + _plan(plan)


def result_html(outputs: Sequence[Any], streams: Sequence[bool], report: Mapping[str, Any]) -> str:
    clock = " of simulated time" * report["simulated"]
    run = f"{report['backend']}, {report['chosen']} on {counted(report['nodes'], 'node')}"
    shares = [x["busy_seconds"] / (report["seconds"] or 1) for x in report["per_node"]]
    busy = [["busy", *(f"{min(share, 1):.0%}" for share in shares[:_MOST_NODES])]]
    return "".join(
        [
            f"<p><b>{markup(report['program'])}</b> took {duration(report['seconds'])}{clock}",
            f" ({markup(run)}). {markup(report['bottleneck'])}</p>",
            _table(["node", *range(len(busy[0]) - 1)], busy) * (len(shares) > 1),
            *map(_output, outputs, streams),
            f"<details><summary>Plan</summary>{_plan(report['plan'])}</details>",
        ]
    )


def _output(values: Any, is_stream: bool) -> str:
    if not is_stream:
        return _preformatted(shortened(str(values), _MOST_RECORDS * _WIDEST_CELL))
    names = getattr(getattr(values, "dtype", None), "names", None)
    records = enumerate(values[:_MOST_RECORDS])
    rows = ([number, *(record if names else [record])] for number, record in records)
    shown = f"The first {_MOST_RECORDS} of " * (len(values) > _MOST_RECORDS)
    table = _table(["record", *(names or ["value"])], rows)
    return f"{table}<p>{shown}{counted(len(values), 'record')}</p>"


def _plan(plan: Described) -> str:
    return f'<div style="overflow-x:auto">{to_svg(plan)}</div>{_preformatted(plan["text"])}'


def _table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        texts = (shortened(" ".join(str(cell).split()), _WIDEST_CELL) for cell in cells)
        return f"<tr>{''.join(f'<{tag}>{markup(text)}</{tag}>' for text in texts)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"


def _preformatted(text: str) -> str:
    return "<pre>" + "\n".join(map(markup, text.expandtabs(4).splitlines())) + "</pre>"
