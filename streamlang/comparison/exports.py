"""A comparison for other programs to read: CSV, and a trace for Perfetto."""

import io
import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..files.tables import TableWriter
from .summary import Row, busy_shares, row_name

_CSV_COLUMNS = (
    "program", "backend", "nodes", "strategy", "chosen", "simulated", "seconds",
    "predicted_seconds", "speedup", "efficiency", "timed_runs", "bottleneck",
)  # fmt: skip


def to_csv(rows: Sequence[Row]) -> str:
    columns = {name: [row[name] for row in rows] for name in _CSV_COLUMNS}
    for name in ("swept", "busy_speedup", "bytes_moved", "communication_seconds", "bound_seconds"):
        if any(row.get(name) for row in rows):
            columns[name] = [row.get(name, "") for row in rows]
    shares = [busy_shares(row) for row in rows]
    for node in range(max(map(len, shares))):
        columns[f"busy_{node}"] = [round(x[node], 4) if node < len(x) else "" for x in shares]
    file = io.BytesIO()
    with TableWriter(file, "csv", list(columns)) as table:
        table.write(*columns.values())
    return file.getvalue().decode()


def to_trace(rows: Sequence[Row]) -> str:
    """The Trace Event format. Each row is a process that starts at zero, and a node a thread."""
    events = [event for pid, row in enumerate(rows, 1) for event in _events(pid, row)]
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}) + "\n"


def _events(pid: int, row: Row) -> Iterator[dict[str, Any]]:
    def describe(kind: str, tid: int, **args: Any) -> dict[str, Any]:
        return {"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": args}

    def thread(node: int) -> int:
        # Perfetto takes thread numbers to be unique across processes, and 0 to be the idle task.
        return pid * 100_000 + node

    name = f"{row['backend']}{' (simulated)' * row['simulated']}: {row_name(row)}"
    yield describe("process_name", thread(0), name=name)
    yield describe("process_sort_index", thread(0), sort_index=pid)
    for each in row["per_node"]:
        yield describe("thread_name", thread(each["node"]), name=f"node {each['node']}")
    for span in row["timeline"]:
        # In whole nanoseconds, so that rounding cannot make neighbours overlap.
        start, end = round(span["start"] * 1e9), round(span["end"] * 1e9)
        yield {
            "ph": "X",
            "name": span["stage"],
            "pid": pid,
            "tid": thread(span["node"]),
            "ts": start / 1000,
            "dur": (end - start) / 1000,
            "args": {"records": span["records"]},
        }
