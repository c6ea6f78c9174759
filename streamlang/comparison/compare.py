"""`sl.compare`, and the table that it gives."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from functools import partial
from inspect import BoundArguments
from typing import TYPE_CHECKING, Any

from ..compiler import compile, functions_in
from ..errors import InputError
from ..executable import Executable
from ..ir.statements import Compute
from ..ir.walk import walk
from ..lang.graph.program import Program
from ..pictures.line_chart import figure_of
from ..pictures.style import printable, shortened
from ..report.run import Report
from . import exports, page
from .agreement import first_difference
from .charts import speedup_chart
from .summary import by_backend
from .sweep import Configuration, Progress, Strategies, Trial, configurations, sweep

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison:
    """What `sl.compare` found. It prints as a table, and a notebook shows it with charts.

    Each of `rows` is the report of one configuration's best run, with `speedup`, `efficiency`,
    `bound_seconds` and `timed_runs` added.
    """

    __module__ = "streamlang"

    def __init__(self, name: str, rows: Iterable[Report]) -> None:
        self._name = name
        self.rows = list(rows)

    def __repr__(self) -> str:
        from .terminal import to_text

        return to_text(self._name, self.rows)

    def _repr_html_(self) -> str:
        return page.to_fragment(self._name, self.rows)

    def plot(self) -> "Figure":
        """Speedup against nodes, as a matplotlib figure. It needs the `plot` extra."""
        charts = [speedup_chart(x, shortened(x.heading, 60)) for x in by_backend(self.rows)]
        return figure_of(shortened(printable(self._name), 50), charts)

    def to_json(self) -> str:
        return json.dumps(self.rows, indent=2) + "\n"

    def to_csv(self) -> str:
        return exports.to_csv(self.rows)

    def to_html(self) -> str:
        """One self-contained page: table, charts, and each row's timeline and graph."""
        return page.to_page(self._name, self.rows)

    def to_trace(self) -> str:
        """Every row's timeline, as JSON that Perfetto and chrome://tracing open."""
        return exports.to_trace(self.rows)


def compare(
    program: Callable[..., Any],
    args: Sequence[Any] | Mapping[str, Any],
    backends: Iterable[str] | str = "native",
    nodes: Iterable[int] | int | None = None,
    strategies: Strategies = None,
    *,
    pin: Mapping[Any, int | Iterable[int]] | None = None,
    machine: Mapping[str, Any] | None = None,
    scheduler: Any = None,
) -> Comparison:
    """Times a program on each backend, node count and strategy, and checks that all agree.

    `args` is a tuple of the program's arguments, or a dict of them by name. By default the node
    counts double up to the cores available, under `parallel`, `pipelined`, `dynamic`, `hybrid`
    and `auto`; a strategy may be a function, as for `sl.compile`.
    Outputs that differ raise `sl.Error`. `machine` changes parameters of the
    simulated backends, and sweeps those that are given a list of values. `scheduler` names the
    cluster for `dask`.
    """
    groups = configurations(backends, nodes, strategies, pin, machine, scheduler)
    rows = sweep_program(program, args, groups)
    return Comparison(rows[0]["program"], rows)


def sweep_program(
    program: Callable[..., Any],
    args: Sequence[Any] | Mapping[str, Any],
    groups: Sequence[Sequence[Configuration]],
    progress: Progress = lambda fraction: None,
) -> list[Report]:
    executables = {str(x): compile(program, **x.settings) for group in groups for x in group}
    assert isinstance(program, Program)  # or `compile` would have refused it
    given = _bound(program, args)

    def prepare(configuration: Configuration) -> Trial:
        def trial() -> tuple[Any, Report]:
            result = executables[str(configuration)].run(*given.args, **given.kwargs)
            return result.outputs, result.report

        return trial

    fastmath = _uses_fastmath(next(iter(executables.values())))
    return sweep(groups, prepare, partial(first_difference, fastmath=fastmath), progress)


def _bound(program: Program, args: Sequence[Any] | Mapping[str, Any]) -> BoundArguments:
    hint = "give `args` as a tuple with one item for each parameter, such as (xs,)"
    if not isinstance(args, tuple | list | Mapping):
        raise InputError(f"{hint}, not as {type(args).__name__}")
    try:
        bind = program.signature.bind
        given = bind(**args) if isinstance(args, Mapping) else bind(*args)
    except TypeError as error:
        raise InputError(f"program '{program.name}': {error}; {hint}") from None
    given.apply_defaults()
    given.arguments = {name: _reusable(value) for name, value in given.arguments.items()}
    return given


def _reusable(value: Any) -> Any:
    """`value` with its iterators read into lists, since every run needs them afresh."""
    if isinstance(value, Iterable) and not isinstance(value, Sized):
        value = list(value)
    if type(value) in (list, tuple) and set(map(type, value)) - {int, float, bool, bytes}:
        return type(value)(map(_reusable, value))
    return value


def _uses_fastmath(executable: Executable) -> bool:
    statements = (x for each in functions_in(executable.graph) for x in walk(each.body.body))
    return any(isinstance(x, Compute) and x.fast for x in statements)
