"""What recurrences count as they run, for the report."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

METHODS = ("sequential", "partitioned", "rolling", "tiled")


class Counts(NamedTuple):
    """`method` is a place in `METHODS`. docs/recurrences.md describes the others."""

    method: int
    sequential_work: int
    steps: int
    work: int
    coefficient_cells: int
    paper_steps: int
    paper_coefficient_cells: int

    def described(self, name: str) -> dict[str, Any]:
        return {"name": name, **self._asdict(), "method": METHODS[self.method]}


def totals(entries: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """One entry for each recurrence and method, as if they ran one after another."""
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for entry in entries:
        if (key := (entry["name"], entry["method"])) not in found:
            found[key] = dict(entry)
            continue
        for field in Counts._fields[1:]:
            pair = found[key][field], entry[field]
            found[key][field] = max(pair) if field.endswith("cells") else sum(pair)
    return list(found.values())
