"""Chooses a plan: among a strategy's assignments and, for `auto`, among the strategies.

Every candidate is first predicted from its kernels' costs. The likeliest is then tried in its own
code, by a rehearsal or by real runs, and each rival after it for as long as one could still win.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import TypeAlias

from ..ir.graph import Operator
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
_FUSING_GAIN = 0.5
_PROBE = 1 << 12  # bytes, by whose time two nodes' distance is judged

Pins: TypeAlias = Mapping[str, tuple[int, ...]]
Known: TypeAlias = Mapping[Hashable, float]  # the seconds of plans that were tried, by placement


class Choice:
    def __init__(self, costs: Costs, nodes: int, strategy: str | OwnStrategy, pins: Pins) -> None:
        self.costs, self._pins, self._is_auto = costs, pins, strategy == "auto"
        wanted = ["single" if self._is_auto else strategy]
        if self._is_auto and nodes > 1:
            # The costs are those of like nodes, so a host joins in only when it is asked to.
            unfit = {"single": bool(pins), "balanced": bool(costs.machine.hosts)}
            wanted = [name for name in BY_NAME if not unfit.get(name)]
        self.plans = list(map(_Candidates(costs, nodes, pins).best_for, wanted))

    def untried(self, known: Known, is_dear: bool = False) -> Plan | None:
        """The likeliest plan that could still beat those that are known, if any could.

        Fusing may gain or lose much, so a rival is credited with the most that any has gained, and
        with more if it is the first to have some kernel in a region. If a try `is_dear`, it is not,
        and one that differs only in how it deals must be predicted to deal better.
        """
        tried = [(known[x._placement], x) for x in self.plans if x._placement in known]
        gain = min(
            [1, *(seconds / x.predicted_seconds for seconds, x in tried if x.predicted_seconds)]
        )
        best = min((seconds for seconds, _ in tried), default=math.inf)
        rivals = [x for x in self.plans if x._placement not in known]
        for x in (x for _, x in tried if is_dear):
            rivals = [y for y in rivals if not _is_no_better(y, x)]
        seen = {op for _, x in tried for op in _in_regions(x)}

        def hope(x: Plan) -> float:
            is_new = not is_dear and not seen.issuperset(_in_regions(x))
            return min(gain, _FUSING_GAIN if is_new else 1) * x.predicted_seconds

        hopeful = [x for x in rivals if hope(x) < _MARGIN * best]
        return self.explained(_earliest_of_the_best(hopeful), known) if hopeful else None

    def chosen(self, known: Known) -> Plan:
        tried = [
            replace(x, predicted_seconds=known[x._placement])
            for x in self.plans
            if x._placement in known
        ]
        return self.explained(_earliest_of_the_best(tried or self.plans), known)

    def rehearsed(self, rehearse: Callable[[Plan], Mapping[Runnable, Demand]]) -> Plan:
        known: dict[Hashable, float] = {}
        while plan := self.untried(known):
            known[plan._placement] = predict(plan, self.costs, rehearse(plan))
        return self.chosen(known)

    def explained(self, plan: Plan, known: Known) -> Plan:
        def time_of(x: Plan) -> str:
            is_rough = bool(known) and x._placement not in known
            return "about " * is_rough + duration(known.get(x._placement, x.predicted_seconds))

        listed = ", ".join(f"{x.strategy} {time_of(x)}" for x in self.plans)
        reason = f"none is predicted to be clearly faster: {listed}"
        notes = [
            f"auto chose {plan.strategy}, as {'there is one node' if plan.nodes == 1 else reason}."
        ]
        return replace(
            plan, _notes=(*notes * self._is_auto, *_explain(plan, self.costs, self._pins))
        )


def _in_regions(plan: Plan) -> set[Operator]:
    return {op for region in plan._regions.values() for op in region.stage.parts}


def _is_no_better(rival: Plan, tried: Plan) -> bool:
    ours, theirs = ([(x.parts, x.place.nodes) for x in y._stages.values()] for y in (rival, tried))
    return ours == theirs and rival.predicted_seconds > _MARGIN * tried.predicted_seconds


def _earliest_of_the_best(plans: list[Plan]) -> Plan:
    plan, *rivals = plans
    for rival in rivals:
        plan = rival if rival.predicted_seconds < _MARGIN * plan.predicted_seconds else plan
    return plan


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
