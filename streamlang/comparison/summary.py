"""What every rendering of a comparison says about its rows."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from ..pictures.style import byte_size, counted, duration
from ..runtime.limits import available_cores

Row: TypeAlias = Mapping[str, Any]

_COLUMNS = (
    "strategy", "nodes", "time", "predicted", "bound", "speedup", "efficiency",
    "by busy", "moved", "moving",
)  # fmt: skip
_OPTIONAL = {
    "bound_seconds": "bound",
    "busy_speedup": "by busy",
    "bytes_moved": "moved",
    "communication_seconds": "moving",
}
_LONGEST_LINEAR_AXIS = 8  # nodes
_TOO_SHORT_TO_SHARE = 0.005  # seconds; starting threads takes a good part of this


class Group(NamedTuple):
    """One backend's rows, its baseline first. Only these share a table or an axis."""

    backend: str
    rows: list[Row]

    @property
    def clock(self) -> str:
        return "simulated" if self.rows[0]["simulated"] else "measured"

    @property
    def heading(self) -> str:
        runs: int = self.rows[0]["timed_runs"]
        return f"{self.backend}: {self.clock} time" + f", best of {runs} runs" * (runs > 1)

    @property
    def columns(self) -> tuple[str, ...]:
        absent = [title for key, title in _OPTIONAL.items() if key not in self.rows[0]]
        return tuple(title for title in _COLUMNS if title not in absent)

    @property
    def fastest(self) -> Row:
        # Where `auto` fell back on `single`, any gain over the baseline is noise.
        rivals = [self.rows[0], *(row for row in self.rows if _is_rival(row))]
        return min(rivals, key=lambda row: row["seconds"])

    @property
    def node_counts(self) -> list[int]:
        return sorted({row["nodes"] for row in self.rows})

    @property
    def is_logarithmic(self) -> bool:
        return self.node_counts[-1] > _LONGEST_LINEAR_AXIS

    def verdict(self) -> str:
        best, cores = self.fastest, available_cores()
        if len(self.rows) == 1:
            return "Only the baseline was run."
        gain = (
            f"{best['speedup']:.2f}x the baseline" if best is not self.rows[0] else "the baseline"
        )
        verdict = f"Fastest: {row_name(best)}, {gain}."
        if best["nodes"] > 1 and best.get("bound_seconds"):
            left = best["seconds"] / best["bound_seconds"]
            verdict += f" Sharing the work of these runs perfectly would gain {left:.2f}x more."
        if self.clock == "measured" and self.rows[0]["seconds"] < _TOO_SHORT_TO_SHARE:
            verdict += " This input is too small to say much about several nodes."
        if self.backend in ("native", "interp") and self.node_counts[-1] > cores:
            verdict += f" With {counted(cores, 'core')} available, further nodes only take turns."
        return verdict

    def curves(self) -> dict[str, list[tuple[int, float]]]:
        """Each strategy's speedup by node count. On one node, every strategy is the baseline."""
        alone = {
            x.get("swept"): [(1, x["speedup"])] for x in self.rows if x["strategy"] == "single"
        }
        curves: dict[str, list[tuple[int, float]]] = {}
        for row in (row for row in self.rows if row["strategy"] != "single"):
            start = list(alone[row.get("swept")])
            curves.setdefault(curve_name(row), start).append((row["nodes"], row["speedup"]))
        return curves or {curve_name(row): alone[row.get("swept")] for row in self.rows}


def _is_rival(row: Row) -> bool:
    return bool(row["chosen"] != "single" or row.get("swept"))


def by_backend(rows: Sequence[Row]) -> list[Group]:
    backends = dict.fromkeys(row["backend"] for row in rows)
    return [Group(name, [row for row in rows if row["backend"] == name]) for name in backends]


def strategy_name(row: Row) -> str:
    asked, chosen = row["strategy"], row["chosen"]
    return _with_sweep(str(asked) if asked == chosen else f"{asked} ({chosen})", row)


def curve_name(row: Row) -> str:
    return _with_sweep(row["strategy"], row)


def _with_sweep(name: str, row: Row) -> str:
    return f"{name}, {row['swept']}" if row.get("swept") else name


def row_name(row: Row) -> str:
    return f"{strategy_name(row)} on {counted(row['nodes'], 'node')}"


def busy_shares(row: Row) -> list[float]:
    seconds = row["seconds"]
    return [min(1.0, x["busy_seconds"] / seconds) if seconds else 0.0 for x in row["per_node"]]


def busy_range(row: Row) -> str:
    shares = busy_shares(row)
    low, high = f"{min(shares):.0%}", f"{max(shares):.0%}"
    return high if low == high else f"{low[:-1]}-{high}"


def cells(row: Row) -> list[str]:
    """One for each of its group's `columns`."""
    keys = "seconds", "predicted_seconds", "bound_seconds"
    times = (duration(row[key]) for key in keys if key in row)
    gains = f"{row['speedup']:.2f}x", f"{row['efficiency']:.0%}"
    by_busy = [f"{row['busy_speedup']:.2f}x"] if "busy_speedup" in row else []
    moved = [byte_size(row["bytes_moved"])] if "bytes_moved" in row else []
    if "communication_seconds" in row:
        moved.append(f"{row['communication_seconds'] / (row['seconds'] or 1):.0%}")
    return [strategy_name(row), str(row["nodes"]), *times, *gains, *by_busy, *moved]
