"""The further entries in the report of a simulated run. docs/simulation.md describes them."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

_GREATEST = ("node", "memory_peaks")
# Below this share of the time in kernels, the kernels are not what to mend.
_MOSTLY = 0.5
_NOTABLE = 0.05  # a gap between two nodes' shares of the time


def totals(reports: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The counts of runs that followed one another."""
    nodes = zip(*(report["per_node"] for report in reports), strict=True)
    return {
        "cycles": sum(report["cycles"] for report in reports),
        "communication_seconds": sum(report["communication_seconds"] for report in reports),
        "per_node": [reduce(_combined, own) for own in nodes],
        "kernels": reduce(_combined, (report["kernels"] for report in reports)),
    }


def _combined(a: Any, b: Any, greatest: bool = False) -> Any:
    if isinstance(a, dict):
        both = {k: _combined(a[k], b[k], greatest or k in _GREATEST) for k in a.keys() & b.keys()}
        return a | b | both
    return a if isinstance(a, str) else max(a, b) if greatest else a + b


def concluded(report: dict[str, Any]) -> dict[str, Any]:
    """`report`, with what follows from its counts."""
    nodes = [node | {"unit_use": _unit_use(node)} for node in report["per_node"]]
    mean = sum(node["busy_seconds"] for node in nodes) / len(nodes)
    kernels = {name: kernel | _ratios(kernel) for name, kernel in report["kernels"].items()}
    derived = {"per_node": nodes, "kernels": kernels, "mean_busy_seconds": mean}
    return report | derived | {"bottleneck": _limit(report)}


def _ratios(kernel: Mapping[str, Any]) -> dict[str, float]:
    parts = kernel["ratio_parts"].items()
    return {name: round(x["over"] / (x["under"] or 1), 4) for name, x in parts}


def _unit_use(node: Mapping[str, Any]) -> dict[str, float]:
    busy = node["busy_cycles"] or 1
    return {unit: round(cycles / busy, 4) for unit, cycles in node["unit_cycles"].items()}


def _largest(counts: Mapping[str, float]) -> str:
    return max(counts, key=counts.__getitem__)


def _limit(report: Mapping[str, Any]) -> str:
    nodes, cycles = report["per_node"], report["cycles"] or 1
    # The others wait for the node that is idle least, even if it spends its time stalled.
    node = max(nodes, key=lambda x: (bool(x["kernel_cycles"]), -x["idle_cycles"]))
    idlest = max(nodes, key=lambda x: x["idle_cycles"])
    busy, stalls = node["busy_cycles"] / cycles, node["stalled_cycles"]
    if not node["kernel_cycles"]:
        return "No kernel had any work."
    sentence = f"Node {node['node']} runs kernels {busy:.0%} of the time"
    waits = {cause: count / cycles for cause, count in stalls.items()}
    awaited = "transfers and other nodes" if len(nodes) > 1 else "its last transfers"
    waits[awaited] = node["idle_cycles"] / cycles
    if busy >= _MOSTLY:
        name = _largest(node["kernel_cycles"])
        limit = _largest(report["kernels"][name]["limits"])
        sentence += f", mostly '{name}', which is limited by {limit}"
    if waits[cause := _largest(waits)] >= 0.1:
        sentence += f", and waits {waits[cause]:.0%} of it for {cause}"
    share = idlest["busy_cycles"] / cycles
    if not share or share < min(0.8 * busy, busy - _NOTABLE):
        state = f"is busy only {share:.0%}" if share else "has no work"
        sentence += f"; node {idlest['node']} {state}"
    return sentence + "."
