"""Runs one job under many configurations, and times each fairly."""

import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

from ..compiler import find_strategy
from ..errors import Error, InputError
from ..pictures.style import counted
from ..report.run import Report, busy_seconds, with_speedups
from ..runtime.backend import Configurable, find_backend
from ..runtime.limits import available_cores
from ..runtime.scheduling.self_scheduling import Distributed, on_cluster

# Runs the job once, and gives its outputs and its report.
Trial: TypeAlias = Callable[[], tuple[Any, Report]]
# Says how the second outputs differ from the first, or gives None.
Difference: TypeAlias = Callable[[Any, Any], str | None]
Progress: TypeAlias = Callable[[float], None]
Strategies: TypeAlias = Iterable[str | Callable[..., Any]] | str | Callable[..., Any] | None

_USUAL_STRATEGIES = ("parallel", "pipelined", "dynamic", "hybrid", "auto")
_MOST_MACHINES = 256
_MOST_ROUNDS = 9
_SECONDS_FOR_EACH = 2.0  # to spend on repeating one configuration
_TOO_LONG_TO_REPEAT = 30.0  # seconds


class Configuration(NamedTuple):
    backend: str
    nodes: int
    strategy: str | Callable[..., Any]
    pin: Mapping[str, Any] | None = None
    machine: Mapping[str, Any] | None = None
    swept: str = ""  # the machine parameters in which it differs from others, as text
    scheduler: Any = None

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments of `sl.compile`."""
        return {name: value for name, value in self._asdict().items() if name != "swept"}

    def __str__(self) -> str:
        where = counted(self.nodes, f"{self.backend} node")
        return f"{_name_of(self.strategy)} on {where}" + f" with {self.swept}" * bool(self.swept)


def configurations(
    backends: Iterable[str] | str,
    nodes: Iterable[int] | int | None,
    strategies: Strategies,
    pin: Mapping[str, Any] | None,
    machine: Mapping[str, Any] | None = None,
    scheduler: Any = None,
) -> list[list[Configuration]]:
    """For each backend, its baseline and then the rest. On one node, only a host can help."""
    backend_names = list(map(str, _distinct(backends, "backends", str | os.PathLike, "names")))
    counts = _distinct(_usual_nodes() if nodes is None else nodes, "nodes", Integral, "numbers")
    asked = _USUAL_STRATEGIES if strategies is None else strategies
    strategy_names = _distinct(asked, "strategies", str | Callable, "names or functions")
    found = {name: find_backend(name) for name in backend_names}
    settable = {name: x for name, x in found.items() if isinstance(x, Configurable)}
    if machine and not settable:
        find_backend(backend_names[0], machine)  # which refuses them
    schedulers = {name: scheduler for name, x in found.items() if isinstance(x, Distributed)}
    if not schedulers:
        on_cluster(found[backend_names[0]], backend_names[0], scheduler)  # which refuses one
    if min(counts) < 1:
        raise InputError(f"a node count must be at least 1, not {min(counts)}")
    for name, count in Counter(map(_name_of, strategy_names)).items():
        if count > 1:
            raise InputError(f"two strategies are named '{name}': give each a name of its own")
    if isinstance(pin, Mapping):  # every row reads them
        pin = {kernel: list(x) if isinstance(x, Iterator) else x for kernel, x in pin.items()}
    plans = [
        (int(count), name)
        for count in sorted(counts)
        for name in strategy_names
        if (count > 1 and name != "single") or name == "balanced"
    ]
    return [
        [
            Configuration(
                backend, count, name, pin if count > 1 else None, *variant, schedulers.get(backend)
            )
            for variant in _machines(_parameters_of(backend, settable, machine))
            for count, name in [(1, "single"), *plans]
            if count > 1 or name == "single" or found[backend].hosts
        ]
        for backend in backend_names
    ]


def _name_of(strategy: str | Callable[..., Any]) -> str:
    found = find_strategy(strategy)
    return found if isinstance(found, str) else found.name


def _parameters_of(
    backend: str, settable: Mapping[str, Configurable], machine: Mapping[str, Any] | None
) -> Mapping[str, Any] | None:
    """A parameter is for the backends that have it. One that none has is put to all, to refuse."""
    if backend not in settable:
        return None
    if not isinstance(machine, Mapping):
        return machine

    def is_own(name: str) -> bool:
        owners = [key for key, each in settable.items() if each.has_parameter(name)]
        return backend in owners or not owners

    return {name: value for name, value in machine.items() if is_own(str(name))}


def _machines(machine: Mapping[str, Any] | None) -> list[tuple[Mapping[str, Any] | None, str]]:
    """Each combination of the parameters' values, with the text that tells it from the others."""
    if not machine or not isinstance(machine, Mapping):
        return [(machine, "")]
    swept = {name: x for name, x in machine.items() if isinstance(x, list | tuple | range)}
    if not 0 < math.prod(map(len, swept.values())) <= _MOST_MACHINES:
        raise InputError(f"a sweep must have from 1 to {_MOST_MACHINES} combinations of values")
    choices = (dict(zip(swept, values, strict=True)) for values in product(*swept.values()))
    return [({**machine, **x}, " ".join(f"{k}={v}" for k, v in x.items())) for x in choices]


def _usual_nodes() -> list[int]:
    cores = max(2, available_cores())
    return [*(2**power for power in range(cores.bit_length())), cores]


def _distinct(given: Any, name: str, kind: Any, kind_name: str) -> list[Any]:
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not listed or not all(isinstance(x, kind) and not isinstance(x, bool) for x in listed):
        whole = "whole " * (kind is Integral)
        raise InputError(f"{name} must be one or more {whole}{kind_name}, not {listed!r}")
    return list(dict.fromkeys(listed))


class _Referee:
    """Holds every run, repeats included, to the outputs of the first."""

    def __init__(self, difference: Difference) -> None:
        self._difference = difference
        self._first: tuple[Configuration, Any] | None = None

    def check(self, configuration: Configuration, outputs: Any) -> None:
        if self._first is None:
            self._first = configuration, outputs
        elif problem := self._difference(self._first[1], outputs):
            other = "its own first run" if configuration == self._first[0] else self._first[0]
            raise Error(f"{configuration} disagrees with {other}: {problem}")


def sweep(
    groups: Sequence[Sequence[Configuration]],
    prepare: Callable[[Configuration], Trial],
    difference: Difference,
    progress: Progress = lambda fraction: None,
) -> list[Report]:
    """The report of each configuration's best run, with its speedup over its group's first."""
    # All are prepared before any is timed, so that one which cannot compile is found at once.
    prepared = [[(each, prepare(each)) for each in group] for group in groups]
    referee, rows = _Referee(difference), []
    for number, trials in enumerate(prepared):

        def advance(fraction: float, done: int = number) -> None:
            progress((done + fraction) / len(groups))

        reports = _best_reports(trials, referee, advance)
        pairs = [(each, report) for (each, _), report in zip(trials, reports, strict=True)]
        for each, report in pairs:
            bound = _bound(report, [y for x, y in pairs if x.swept == each.swept])
            varied = {"machine": dict(each.machine), "swept": each.swept} if each.machine else {}
            rows.append(with_speedups(report, reports[0]) | {"bound_seconds": bound} | varied)
    return rows


def _bound(report: Report, rivals: Sequence[Report]) -> float:
    """A time that no plan beats on so many nodes, unless it makes the kernels themselves quicker.

    It is the least work of any of these runs shared evenly, or its longest part that has state.
    """
    nodes = len(report["per_node"])
    shared = min(map(busy_seconds, rivals)) / nodes
    serial = min(busy_seconds(x) * x["serial_share"] for x in rivals)
    return min(max(shared, serial), *(x["seconds"] for x in rivals if len(x["per_node"]) <= nodes))


def _best_reports(
    trials: Sequence[tuple[Configuration, Trial]], referee: _Referee, progress: Progress
) -> list[Report]:
    def take_turns(start: float, share: float) -> tuple[list[Report], float]:
        """Runs each once, so that a slow spell hits all alike. Also gives the longest wait."""
        reports, longest = [], 0.0
        for configuration, trial in trials:
            started = time.perf_counter()
            outputs, report = trial()
            referee.check(configuration, outputs)
            longest = max(longest, time.perf_counter() - started)
            reports.append(report)
            progress(start + share * len(reports) / len(trials))
        return reports, longest

    is_interpreted = trials[0][0].backend == "interp"
    best, longest = take_turns(0, 1 if is_interpreted else 0.3)
    if is_interpreted or best[0]["simulated"]:
        return [report | {"timed_runs": 1} for report in best]
    # The first run compiled, and the plan settles during the second.
    best, longest = take_turns(0.3, 0.2)
    rounds = min(_MOST_ROUNDS, int(_SECONDS_FOR_EACH / longest))
    if longest < _TOO_LONG_TO_REPEAT:  # the second run may have compiled for its new plan
        rounds = max(rounds, 1)
    second_counts = rounds < 2  # it took too long to throw away
    for number in range(rounds):
        reports, _ = take_turns(0.5 + number / rounds / 2, 0.5 / rounds)
        if number or second_counts:
            reports = [min(x, key=lambda y: y["seconds"]) for x in zip(best, reports, strict=True)]
        best = reports
    return [report | {"timed_runs": rounds + second_counts} for report in best]
