"""Chooses a plan: among a strategy's assignments and, for `auto`, among the strategies.

Every candidate is first predicted from its kernels' costs. Where the backend can rehearse a plan's
own code, the likeliest is rehearsed, and then each rival for as long as one could still beat it.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import TypeAlias

from .costs import NOMINAL_RECORDS, Costs, Demand
from .jobs import Runnable
from .own_strategy import OwnStrategy
from .plan import Plan, duration, listed_nodes
from .prediction import predict
from .staging import staged
from .strategies import BY_NAME, Assignment, place_on, with_host
from .topology import arrangement
from .workload import Workload, can_be_copied

# A later strategy must be predicted to beat an earlier one by this much.
_MARGIN = 0.97
_PROBE = 1 << 12  # bytes, by whose time two nodes' distance is judged

Pins: TypeAlias = Mapping[str, tuple[int, ...]]
Rehearse: TypeAlias = Callable[[Plan], Mapping[Runnable, Demand]]


def make_plan(
    costs: Costs, nodes: int, strategy: str | OwnStrategy, pins: Pins, rehearse: Rehearse | None
) -> Plan:
    if strategy != "auto":
        wanted = [strategy]
    elif nodes == 1:
        wanted = ["single"]
    else:
        # The costs are those of like nodes, so a host joins in only when it is asked to.
        unfit = {"single": bool(pins), "balanced": bool(costs.machine.hosts)}
        wanted = [name for name in BY_NAME if not unfit.get(name)]
    plans = list(map(_Candidates(costs, nodes, pins).best_for, wanted))
    rehearsed = _rehearsed(plans, costs, rehearse) if rehearse else {}
    plans = [rehearsed.get(x.strategy, x) for x in plans]
    plan, *rivals = [x for x in plans if x.strategy in rehearsed] or plans
    for rival in rivals:
        plan = rival if rival.predicted_seconds < _MARGIN * plan.predicted_seconds else plan
    notes = []
    if strategy == "auto" and nodes == 1:
        notes.append("auto chose single, as there is one node.")
    elif strategy == "auto":
        listed = ", ".join(
            f"{x.strategy} {'about ' * bool(rehearsed and x.strategy not in rehearsed)}"
            + duration(x.predicted_seconds)
            for x in plans
        )
        notes.append(
            f"auto chose {plan.strategy}, as none is predicted to be clearly faster: {listed}."
        )
    return replace(plan, _notes=(*notes, *_explain(plan, costs, pins)))


def _rehearsed(plans: list[Plan], costs: Costs, rehearse: Rehearse) -> dict[str, Plan]:
    """Fusing may gain or lose much. A rival is credited with the most that it has gained so far."""
    found: dict[str, Plan] = {}
    times: dict[int, float] = {}  # by the stages, which strategies that agree share
    gain, best = 1.0, float("inf")
    for plan in sorted(plans, key=lambda x: x.predicted_seconds):
        if (key := id(plan._stages)) not in times:
            if gain * plan.predicted_seconds > _MARGIN * best:
                continue
            times[key] = predict(plan, costs, rehearse(plan))
            gain = min(gain, times[key] / plan.predicted_seconds if times[key] else 1)
            best = min(best, times[key])
        found[plan.strategy] = replace(plan, predicted_seconds=times[key])
    return found


class _Candidates:
    def __init__(self, costs: Costs, nodes: int, pins: Pins) -> None:
        self._costs, self._nodes, self._pins = costs, nodes, pins
        self._work = Workload.of(costs)
        self._made: list[tuple[Assignment, Plan]] = []  # as strategies often agree

    def best_for(self, strategy: str | OwnStrategy) -> Plan:
        costs, nodes = self._costs, self._nodes
        name, assign = (
            (strategy, BY_NAME[strategy])
            if isinstance(strategy, str)
            else (strategy.name, strategy)
        )
        plans = []
        for assignment in assign(self._work, nodes):
            if name == "balanced" and costs.machine.hosts:
                assignment = with_host(assignment, costs.program, nodes)
            if name != "single" and nodes > 1 and self._pins:
                assignment |= self._pinned(assignment)
            elif name in ("pipelined", "hybrid"):
                assignment = self._arranged(assignment)
            plans.append(self._plan(assignment, name))
        return min(plans, key=lambda plan: plan.predicted_seconds)

    def _plan(self, assignment: Assignment, name: str) -> Plan:
        for earlier, plan in self._made:
            if earlier == assignment:
                return replace(plan, strategy=name)
        plan = staged(self._costs, assignment, self._nodes, name)
        plan = replace(plan, predicted_seconds=predict(plan, self._costs, {}))
        self._made.append((assignment, plan))
        return plan

    def _pinned(self, assignment: Assignment) -> Assignment:
        """A loop follows any of its kernels that is pinned."""
        found, loops = {}, self._costs.program.loops
        for op in assignment:
            own = (op.name, *sorted(x.name for x in loops.get(op, ())))
            if pinned := next((x for x in own if x in self._pins), None):
                found[op] = [(Fraction(1), place_on(self._pins[pinned]))]
        return found

    def _arranged(self, assignment: Assignment) -> Assignment:
        """A fold that is cut stays as it is: its stages are a chain, and in order."""
        work, wiring = self._work, self._costs.wiring(self._nodes)
        if not wiring or any(len(pieces) > 1 for pieces in assignment.values()):
            return assignment
        own = [assignment[kernels[0]][0][1].nodes for kernels in work.members]
        traffic = Counter[tuple[int, int]]()
        for (j, k), size in work.flows.items():
            if len(own[j]) == 1 or len(own[k]) == 1:
                pairs = [(a, b) for a in own[j] for b in own[k]]
                traffic.update({(a, b): size / len(pairs) for a, b in pairs if a != b})

        def distance(source: int, target: int) -> float:
            demand = wiring.move(source, target, _PROBE)
            return demand.seconds + sum(demand.shared.values())

        where = arrangement(traffic, self._nodes, cache(distance))
        return {
            op: [(share, x._replace(nodes=tuple(sorted(where[node] for node in x.nodes))))]
            for op, ((share, x),) in assignment.items()
        }


def _explain(plan: Plan, costs: Costs, pins: Pins) -> list[str]:
    notes = []
    if plan.strategy != "single" and plan.nodes > 1:
        stages = plan._stages
        stateful = [repr(x) for x in stages if not can_be_copied(x) or x in plan._graph.loops]
        if len(plan._used) < plan.nodes:
            reason = "no cut into more stages has a smaller bottleneck"
            if plan.strategy not in ("pipelined", "hybrid") or not costs.kernels:
                reason = "there is no kernel that may be copied"
            if plan.strategy not in BY_NAME:
                reason = "the strategy leaves some idle"
            if pins:
                reason = "kernels are pinned"
            notes.append(f"It runs on fewer nodes than it was given, because {reason}.")
        if stateful and plan.strategy != "pipelined":
            names = ", ".join(dict.fromkeys(stateful))
            notes.append(f"These keep state or feed back, so each stays on one node: {names}.")
        notes += [f"'{name}' is pinned to {listed_nodes(own)}." for name, own in pins.items()]
    if plan._all_nodes > plan.nodes:
        notes.append(f"Node {plan.nodes} is the host, whose share is set by predicted work.")
    if plan.nodes > costs.machine.cores and len(plan._used) > 1:
        notes.append(f"Only {costs.machine.cores} of the nodes can work at once here.")
    if costs.is_nominal:
        notes.append(f"Costs are estimated for streams of {NOMINAL_RECORDS:,} records.")
    else:
        notes.append(
            f"Costs are {'measured' if costs.measured.seconds else 'estimated'} for the last input."
        )
    return notes
