"""One graph on one backend: makes its plans, loads their code, and learns from their runs."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass

from ...errors import CompileError, Error, InputError, suggestion
from ...ir import graph
from ...ir.graph import Graph, Operator
from ...ir.printer import digest
from ...ir.task import Task
from ...plan.costs import Costs, Measured, Sample
from ...plan.feedback import prepare_feedback
from ...plan.plan import PREFIX_WORK, Plan, scans_twice
from ...plan.planner import apply, make_plan
from ...plan.rates import solve_rates
from ...plan.strategies import Workload, single
from ...plan.tasks import task_of
from ..arguments.convert import fixed_column
from ..backend import Backend, Options, Runner
from ..columns import Column
from ..samples import typical_parts
from .network import Network
from .scheduler import Scheduler
from .self_scheduling import SelfScheduling, Simulator

_MOST_PLANS = 32
# To time each kernel before cutting a pipeline, this part of the input is run once more.
_SAMPLED_PART, _SMALLEST_SAMPLE, _LARGEST_SAMPLE = 32, 32, 1 << 14


@dataclass(frozen=True)
class Settings:
    nodes: int
    strategy: str
    pins: Mapping[str, int]
    options: Options


@dataclass
class Loaded:
    """A plan for inputs of about one size."""

    plan: Plan
    runners: dict[Operator, list[Runner]]
    costs: Costs
    runs: int = 0

    @property
    def compile_seconds(self) -> dict[Operator, float]:
        return {op: sum(x.compile_seconds for x in own) for op, own in self.runners.items()}


class Deployment:
    def __init__(self, traced: Graph, backend: Backend, settings: Settings) -> None:
        solve_rates(traced)
        self.traced, self.backend, self.settings = traced, backend, settings
        self._simulator = backend if isinstance(backend, Simulator) else None
        self._scheduling = backend if isinstance(backend, SelfScheduling) else None
        if self._simulator:
            self._simulator.check_nodes(settings.nodes)
        self.graph = prepare_feedback(traced)
        self._check_pins()
        self._runners: dict[object, Runner] = {}
        self._plans: dict[object, Loaded] = {}
        self._constants: dict[Operator, Column] = {
            op: _constant(op) for op in self.graph.operators if isinstance(op, graph.Constant)
        }
        self.nominal = self._load({}, Measured())

    def _check_pins(self) -> None:
        names = dict.fromkeys(
            x.name for x in self.graph.operators if isinstance(x, graph.KernelOperator)
        )
        for name in self.settings.pins.keys() - names.keys():
            known = f"{suggestion(name, names)}its kernels are {', '.join(names)}"
            raise InputError(f"program '{self.graph.name}' has no kernel '{name}' to pin: {known}")

    def _runner(self, task: Task) -> Runner:
        key = digest(task.function), task.records, task.fixed, task.serial
        if key not in self._runners:
            self._runners[key] = self.backend.load(task, self.settings.options)
        return self._runners[key]

    def _with_code(self, plan: Plan, costs: Costs) -> Loaded:
        runners = {}
        for op, stage in plan._stages.items():
            runners[op] = [self._runner(task_of(op))]
            if isinstance(op, graph.Scan) and op.partition:
                runners[op] += map(self._runner, op.partition.tasks())
            elif isinstance(op, graph.Scan) and len(stage.place.nodes) > 1:
                runners[op].append(self._runner(task_of(op, total_only=True)))
        return Loaded(plan, runners, costs)

    def _costs(self, columns: Mapping[Operator, Column], measured: Measured) -> Costs:
        given = {**self._constants, **columns}
        samples = {op: _sample(op, column) for op, column in given.items()}
        return Costs(self.graph, self.backend, samples, measured)

    def _load(self, columns: Mapping[Operator, Column], measured: Measured) -> Loaded:
        costs, settings = self._costs(columns, measured), self.settings
        plan = make_plan(self.graph, costs, settings.nodes, settings.strategy, settings.pins)
        return self._with_code(plan, costs)

    def plan_for(self, columns: Mapping[Operator, Column]) -> Loaded:
        """Inputs of like size share a plan. It is made again once, with what its first run took."""
        samples = (_sample(op, column) for op, column in columns.items())
        key = tuple(
            int(x or 0).bit_length() for records, parts in samples for x in (records, *parts)
        )
        loaded = self._plans.get(key)
        if loaded is None:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            loaded = self._plans[key] = self._load(columns, self._profile(columns))
        elif loaded.runs == 1 and not self._simulator:  # a simulated run must repeat exactly
            loaded = self._plans[key] = self._load(columns, loaded.costs.measured)
            loaded.runs = 2
        return loaded

    def start(
        self, loaded: Loaded, columns: Mapping[Operator, Column], queue_limit: int
    ) -> Scheduler:
        def fixed_value(op: Operator) -> Column:
            return self._constants[op] if op in self._constants else columns[op]

        network = Network(loaded.plan, loaded.runners, fixed_value)
        if self._scheduling:
            return self._scheduling.scheduler(network, loaded.plan, queue_limit)
        return Scheduler(network, loaded.plan._used, queue_limit)

    def drain(self, loaded: Loaded, scheduler: Scheduler, records: int) -> None:
        """Runs on the `records` that the sources have just been given, and times the kernels."""
        network = scheduler.network
        planned = sum(loaded.costs.produced[source.operator] for source in network.sources)
        later = network.downstream(network.kernels)
        for actor in network.kernels:
            actor.expect(actor.stage.records * records / max(planned, 1) if actor in later else 0)
        compiling = loaded.compile_seconds if not loaded.runs else {}
        scheduler.drain()
        if not loaded.runs:
            self._learn(loaded, scheduler, compiling)
            loaded.runs = 1

    def _learn(
        self, loaded: Loaded, scheduler: Scheduler, compiled: Mapping[Operator, float]
    ) -> None:
        kernels, measured = loaded.costs.kernels, loaded.costs.measured
        found: dict[Operator, float] = {}
        for dispatcher in scheduler.dispatchers:
            op, stage, records = (
                dispatcher.actor.operator,
                dispatcher.actor.stage,
                dispatcher.actor.passed,
            )
            if not records:
                continue
            spent = dispatcher.processor_seconds - (loaded.compile_seconds[op] - compiled[op])
            spent = max(spent - dispatcher.count * self.backend.seconds_per_batch, spent / 10, 1e-9)
            if scans_twice(op, stage):
                spent /= PREFIX_WORK
            for kernel, share in stage.parts.items():
                # A method's extra work is taken out again, as costs are those of the plain one.
                own = 1 if isinstance(op, graph.Scan) else share
                part = kernels[kernel].seconds * own / stage.seconds if stage.seconds else 1
                found[kernel] = found.get(kernel, 0) + part * spent / records
            measured.records[list(stage.parts)[-1]] = dispatcher.produced / records
        measured.seconds |= found

    def _profile(self, columns: Mapping[Operator, Column]) -> Measured:
        """Times each kernel alone on the start of the input, where a cut depends on that."""
        measured, streams = Measured(), [op for op in columns if op.is_stream]
        size = min(
            max((len(columns[x]) for x in streams), default=0) // _SAMPLED_PART, _LARGEST_SAMPLE
        )
        cuts = self.settings.strategy in ("pipelined", "hybrid") and self.settings.nodes > 1
        if not cuts or size < _SMALLEST_SAMPLE or len(self.nominal.costs.kernels) < 2:
            return measured
        costs = self._costs(columns, measured)
        together = single(Workload(self.graph, costs), 1)
        loaded = self._with_code(
            apply(self.graph, costs, together, 1, "single", fusing=False), costs
        )
        scheduler = self.start(loaded, columns, queue_limit=1 << 62)
        # Streams are left open, so nothing runs here that the real run would not run too.
        for source in scheduler.network.sources:
            source.emit(columns[source.operator][:size])
        with contextlib.suppress(Error):  # the real run will report it
            self.drain(loaded, scheduler, size * len(streams))
        return measured


def _constant(op: graph.Constant) -> Column:
    try:
        return fixed_column(op.value, op.type, op.name)
    except InputError as error:
        raise CompileError(str(error), "pass a value of that type", op.position) from None


def _sample(op: Operator, column: Column) -> Sample:
    return Sample(len(column), list(typical_parts(op.type, column, op.is_stream)))
