"""The report of a simulated run as plain text."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ..pictures.style import counted, duration, printable

_MOST_NODES, _MOST_ROUTINES = 16, 5


def to_text(report: Mapping[str, Any]) -> str:
    return "\n".join(map(printable, _lines(report)))


def _lines(report: Mapping[str, Any]) -> Iterator[str]:
    where = counted(report["nodes"], f"{report['backend']} node")
    yield (
        f"Simulated: {report['cycles']:,} cycles, {duration(report['seconds'])} at "
        f"{report['clock_mhz']:g} MHz, {report['chosen']} on {where}."
    )
    if "speedup" in report:
        yield (
            f"Speedup over one node: {report['speedup']:.2f}x by makespan, "
            f"{report['busy_speedup']:.2f}x by mean busy time."
        )
    for node in report["per_node"][:_MOST_NODES]:
        stalls = "".join(
            f", {n:,} waiting for {cause}" for cause, n in node["stalled_cycles"].items()
        )
        spent = f"{node['busy_cycles']:,} busy, {node['idle_cycles']:,} idle"
        yield f"  node {node['node']}: {spent}{stalls}"
    if report["nodes"] > _MOST_NODES:
        yield f"  and {report['nodes'] - _MOST_NODES} more, which --report lists"
    busiest = max(report["per_node"], key=lambda node: node["busy_cycles"])
    yield f"  units of node {busiest['node']}: {_listed(busiest['unit_use'], '.0%')}"
    yield f"  its memory peaks, in bytes: {_listed(busiest['memory_peaks'], ',')}"
    for name, kernel in report["kernels"].items():
        cycles = kernel["cycles"] or 1
        shares = {x: n / cycles for x, n in kernel["limits"].items() if n >= cycles / 200}
        calls = counted(kernel["calls"], "call")
        yield f"  kernel {name}: {kernel['cycles']:,} cycles in {calls}; {_listed(shares, '.0%')}"
        if ratios := {name.replace("_", " "): kernel[name] for name in kernel["ratio_parts"]}:
            yield f"    {_listed(ratios, '.2f')}"
        if kernel["software_routines"]:
            commonest = dict(Counter(kernel["software_routines"]).most_common(_MOST_ROUTINES))
            yield f"    commonest software routines: {_listed(commonest, ',')}"
    yield report["bottleneck"]


def _listed(figures: Mapping[str, float], form: str) -> str:
    return ", ".join(f"{name} {value:{form}}" for name, value in figures.items() if value) or "none"
