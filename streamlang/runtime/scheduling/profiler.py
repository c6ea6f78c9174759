"""Times one call's kernels on a sample of its input and, on a simulator, rehearses its plans."""

from collections.abc import Callable, Mapping

from ...ir.graph import Operator
from ...plan.costs import Costs, Demand, Measured
from ...plan.jobs import Runnable
from ...plan.plan import Plan
from ...plan.staging import staged
from ...plan.strategies import single
from ...plan.workload import Workload
from ..columns import Column
from .loaded import Loaded, Phase
from .network import Network
from .network_run import NetworkRun
from .sampling import Input, Start, start_of
from .scheduler import Scheduler
from .self_scheduling import Rehearsal, Simulator

_SLIGHT = 1e5  # operations, whose kernels are not worth compiling apart
_NO_LIMIT = 1 << 62


class Profiler:
    def __init__(
        self,
        given: Input,
        costs_of: Callable[[Mapping[Operator, Column], Measured], Costs],
        load: Callable[[Plan, Costs], Loaded],
        schedule: Callable[[Network, Plan, int], Scheduler],
    ) -> None:
        self._given, self._columns = given, given.columns
        self._costs_of, self._load, self._schedule = costs_of, load, schedule

    def measured(self, is_apart: bool) -> Measured:
        """The kernels are timed fused, or apart but for those that no plan would part."""
        costs = self._costs_of(self._columns, measured := Measured())
        if sum(x.operations * x.records for x in costs.kernels.values()) < _SLIGHT:
            return measured
        self._time(work := Workload.of(costs), is_apart)
        if is_apart:
            joined = Workload.of(self._costs_of(self._columns, measured)).without_fat_edges()
            if len(joined.units) < len(work.units):
                self._time(joined, is_apart)
        return measured

    def demands(self, costs: Costs, plan: Plan) -> Mapping[Runnable, Demand]:
        stages = plan._unit_stages
        wanted = max((x.usual_batch / max(x.records, 1) for x in stages.values()), default=0)
        if not (start := start_of(self._given, costs, wanted)):
            return {}
        demands = self._rehearsal(self._load(plan, costs), start).demands()
        bias = self._bias(costs, start)
        for unit, demand in demands.items():
            works = {op: costs.kernels[op].seconds * x for op, x in stages[unit].parts.items()}
            if total := sum(works.values()):
                demands[unit] = demand.scaled(sum(x * bias[op] for op, x in works.items()) / total)
        return demands

    def _time(self, work: Workload, is_apart: bool) -> None:
        costs, (together,) = work.costs, single(work, 1)
        if not (start := start_of(self._given, costs, 0)):
            return
        apart = {op: k for k, kernels in enumerate(work.members) for op in kernels}
        loaded = self._load(
            staged(costs, together, 1, "single", apart if is_apart else None), costs
        )
        before = dict(costs.measured.seconds)
        if isinstance(costs.machine, Simulator):
            rehearsal = self._rehearsal(loaded, start)
            loaded.learn(rehearsal.timed(), rehearsal.network.kept_by_filters())
        else:
            scheduler = self._schedule(
                Network(loaded, self._columns, _NO_LIMIT), loaded.plan, _NO_LIMIT
            )
            start.run(NetworkRun(loaded, scheduler, costs.machine.seconds_per_batch))
        seconds, bias = costs.measured.seconds, self._bias(costs, start)
        seconds |= {op: x * bias[op] for op, x in seconds.items() if x != before.get(op)}

    def _rehearsal(self, loaded: Loaded, start: Start) -> Rehearsal:
        machine = loaded.costs.machine
        assert isinstance(machine, Simulator)
        loaded.phase = Phase.SETTLED  # so that its run teaches nothing by itself
        rehearsal = machine.rehearsal(Network(loaded, self._columns, _NO_LIMIT), loaded.plan)
        start.run(NetworkRun(loaded, rehearsal, 0))
        return rehearsal

    def _bias(self, costs: Costs, start: Start) -> dict[Operator, float]:
        """How much more work a typical record is than one of the sample's, by their sizes."""
        own = self._costs_of({**self._columns, **start.streams}, Measured()).kernels
        return {
            op: (1 + x.operations) / (1 + own[op].operations) for op, x in costs.kernels.items()
        }
