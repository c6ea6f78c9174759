"""The report of a run: a dictionary that JSON can hold. docs/plans.md describes it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

from ..ir.recurrence_counts import totals
from ..plan.plan import Plan
from ..runtime.scheduling.scheduler import MAX_SPANS, Timing
from . import simulated_run

Report: TypeAlias = dict[str, Any]

VERSION = 1


def make_report(
    plan: Plan, backend: str, strategy: str, timing: Timing, counts: Sequence[Report]
) -> Report:
    described, busy = plan.describe(), timing.busy
    report = {
        "version": VERSION,
        "program": described["program"],
        "backend": backend,
        "nodes": plan.nodes,
        "strategy": strategy,
        "chosen": plan.strategy,
        "simulated": timing.details is not None,
        "seconds": timing.seconds,
        "predicted_seconds": plan.predicted_seconds,
        "serial_share": plan._serial_share,
        "per_node": [{"node": k, "busy_seconds": busy.get(k, 0.0)} for k in range(plan._all_nodes)],
        **(timing.details or {}),
        **({"recurrences": totals(counts)} if counts else {}),
        "plan": described,
        "timeline": [span._asdict() for span in timing.spans],
    }
    if timing.moved is None:
        report["bytes_moved"] = timing.between_nodes
    else:
        for node in report["per_node"]:
            node["bytes_moved"] = dict(timing.moved.get(node["node"], {}))
        report["bytes_moved"] = sum(sum(own.values()) for own in timing.moved.values())
    return _with_bottleneck(report)


def merge_reports(reports: Sequence[Report]) -> Report:
    """One report for calls that ran one after another. Its plan is that of the longest."""
    merged = dict(max(reports, key=lambda report: report["seconds"]))
    merged.update(seconds=0.0, timeline=[])
    for report in reports:
        shift = merged["seconds"]
        for span in report["timeline"][: MAX_SPANS - len(merged["timeline"])]:
            merged["timeline"].append(
                span | {"start": span["start"] + shift, "end": span["end"] + shift}
            )
        merged["seconds"] += report["seconds"]
    merged["predicted_seconds"] = sum(report["predicted_seconds"] for report in reports)
    if counts := totals(entry for report in reports for entry in report.get("recurrences", ())):
        merged["recurrences"] = counts
    merged["bytes_moved"] = sum(report["bytes_moved"] for report in reports)
    busy = [busy_seconds(report) for report in reports]
    serial = sum(x * report["serial_share"] for x, report in zip(busy, reports, strict=True))
    merged["serial_share"] = serial / (sum(busy) or 1)
    if merged["simulated"]:
        return _with_bottleneck(merged | simulated_run.totals(reports))
    is_by_kind = "bytes_moved" in merged["per_node"][0]
    merged["per_node"] = [
        {"node": k, "busy_seconds": sum(x["per_node"][k]["busy_seconds"] for x in reports)}
        for k in range(len(merged["per_node"]))
    ]
    if is_by_kind:
        for k, node in enumerate(merged["per_node"]):
            own = (Counter(report["per_node"][k]["bytes_moved"]) for report in reports)
            node["bytes_moved"] = dict(sum(own, Counter[str]()))
    return _with_bottleneck(merged)


def busy_seconds(report: Report) -> float:
    return float(sum(node["busy_seconds"] for node in report["per_node"]))


def with_speedups(report: Report, baseline: Report) -> Report:
    """`report`, with its gains over a run of the same job on one node."""

    def ratio(key: str) -> float:
        return float(baseline[key] / report[key]) if report[key] else 1.0

    gains = {"speedup": ratio("seconds"), "efficiency": ratio("seconds") / report["nodes"]}
    if report["simulated"]:
        gains["busy_speedup"] = ratio("mean_busy_seconds")
    return report | gains


def _with_bottleneck(report: Report) -> Report:
    if report["simulated"]:
        return simulated_run.concluded(report)
    shares = [node["busy_seconds"] / (report["seconds"] or 1) for node in report["per_node"]]
    busiest, idlest = shares.index(max(shares)), shares.index(min(shares))
    stages: Counter[str] = Counter()
    for span in report["timeline"]:
        if span["node"] == busiest:
            stages[span["stage"]] += span["end"] - span["start"]
    if shares[busiest] < 0.5:
        sentence = (
            "Starting up and routing records take most of the time: "
            f"no node runs kernels for more than {shares[busiest]:.0%} of it."
        )
    else:
        work = f", mostly in '{stages.most_common(1)[0][0]}'" if stages else ""
        sentence = f"Node {busiest} is busy {shares[busiest]:.0%} of the time{work}"
        if shares[idlest] < 0.8 * shares[busiest]:
            share = f"is busy only {shares[idlest]:.0%}" if shares[idlest] else "has no work"
            sentence += f", while node {idlest} {share}"
        elif len(shares) > 1:
            sentence += ", and the others keep up with it"
        sentence += "."
    return report | {"bottleneck": sentence}
