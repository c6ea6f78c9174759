"""Settles on a plan for inputs of one size on a real machine, by what its runs take.

A first run is cold, but says what the kernels cost, so the plan is made again. If the second run
finds those costs far out, it is made once more. From then on only whole runs are timed: `auto`
tries a rival for as long as one could still beat the best, and then keeps the best.
"""

import statistics
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from ...ir.graph import Operator
from ...plan.costs import Costs, Measured
from ...plan.plan import Plan
from ...plan.planner import Choice, Known
from ..backend import Host
from ..columns import Column
from ..crowding import WATCHED
from .loaded import Loaded, Phase
from .self_scheduling import Simulator

_FAR_OUT, _LITTLE = 1.5, 0.02
_NOTICED, _WORTH_COMPILING = 2e-4, 2e-3  # seconds of a call
_WARM = 0.2  # seconds of a first run, beside which its cold start is little
# A plan's first run times its kernels, and its second sets up the quick call. Those costs swamp a
# run of fewer seconds than this, so such a plan is run once more before it is judged.
_BRIEF = 0.01
_CROWDING = 2.5  # how many times longer a kernel may take beside others
_RUNS_OF_EACH, _RUNS_KEPT, _MOST_CALLS = 2, 5, 16

Columns = Mapping[Operator, Column]


class Learner:
    def __init__(
        self,
        first: Loaded,
        choose: Callable[[Columns, Measured], Choice],
        load: Callable[[Plan, Costs], Loaded],
    ) -> None:
        self.loaded, self._choose, self._load = first, choose, load
        self.is_settled = False
        self._choice: Choice | None = None
        self._made: dict[Hashable, Loaded] = {}
        self._times: dict[Hashable, list[float]] = defaultdict(list)  # for a record
        self._calls = 0
        self._lock = threading.Lock()  # held by the caller that revises, for which none waits

    def next(self, columns: Columns) -> Loaded:
        if not self.is_settled and self.loaded.phase and self._lock.acquire(blocking=False):
            try:
                self._revise(columns)
            finally:
                self._lock.release()
        return self.loaded

    def _revise(self, columns: Columns) -> None:
        self._calls += 1
        if self._choice is None or (self.loaded.phase is Phase.TIMED and self._is_far_out()):
            self._plan_again(columns)
        else:
            self.loaded.phase = Phase.SETTLED
            self._take_the_likeliest()

    @contextmanager
    def watching(self, loaded: Loaded, columns: Columns) -> Iterator[Callable[[float], None]]:
        """Times a run, unless it is told the seconds. One that has compiled does not count."""
        told: list[float] = []
        compiled, started = sum(loaded.compile_seconds.values()), WATCHED.clock()
        with WATCHED.joined():
            yield told.append
        seconds = told[0] if told else WATCHED.clock() - started
        compiling = sum(loaded.compile_seconds.values()) - compiled
        is_warm = self._choice is not None or seconds > _WARM
        if (
            is_warm
            and compiling < _LITTLE * seconds
            and not isinstance(loaded.costs.machine, Simulator)
        ):
            times = self._times[loaded.plan._placement]
            times[:] = [*times[1 - _RUNS_KEPT :], seconds / _longest(columns)]

    def warm_ups_wanted(self) -> int:
        """A short run on this machine is much of it overheads, which only running it can tell."""
        plan, is_here = self.loaded.plan, isinstance(self.loaded.costs.machine, Host)
        is_untried = self._choice and not self._times[plan._placement]
        afforded = int(_WARM / max(plan.predicted_seconds, 1e-9))
        return min(afforded, _RUNS_OF_EACH) if is_here and is_untried else 0

    def predicted(self, loaded: Loaded, columns: Columns) -> float:
        """For these very columns, which may be up to twice as long as those planned for."""
        if times := self._times.get(loaded.plan._placement):
            return statistics.median_low(times) * _longest(columns)
        return loaded.plan.predicted_seconds * (_longest(columns) / loaded.records)

    def _is_far_out(self) -> bool:
        costs = self.loaded.costs
        planned = sum(cost.seconds for cost in costs.kernels.values())
        found = sum(costs.kernels[op].records * x for op, x in costs.measured.seconds.items())
        low, high = sorted((planned, found))
        return high > max(_FAR_OUT * low, _NOTICED)

    def _plan_again(self, columns: Columns) -> None:
        is_last, self._made = self._choice is not None, {}
        self._choice = self._choose(columns, self.loaded.costs.measured)
        self._switch_to(self._choice.chosen({}))
        if len(self._choice.plans) > 1 and not is_last:
            self.loaded.phase, self.loaded.is_warm = Phase.UNTIMED, True

    def _take_the_likeliest(self) -> None:
        assert self._choice
        now, records = self.loaded.plan, self.loaded.records
        is_last = len(self._choice.plans) == 1 or self._calls > _MOST_CALLS
        own = self._times[now._placement]
        is_brief = min(own, default=0) * records < _BRIEF
        if len(own) < _RUNS_OF_EACH + is_brief and not is_last:
            return
        known = {key: min(times) * records for key, times in self._times.copy().items() if times}
        rival = None if is_last else self._choice.untried(known, True) or self._alone(known)
        # Plans with as many stages mostly share their code.
        if rival and (
            len(rival._units) <= len(now._units) or known[now._placement] > _WORTH_COMPILING
        ):
            self._switch_to(rival)
        else:
            self._switch_to(self._choice.chosen(known))
            self.is_settled, self._made = True, {}

    def _alone(self, known: Known) -> Plan | None:
        """Costs that were measured on several nodes hide how much those slowed each other."""
        assert self._choice
        plan, best = self._choice.plans[0], min(known.values())
        is_cheap = plan.predicted_seconds < min(_CROWDING * best, _WARM)
        is_new = plan.strategy == "single" and plan._placement not in known
        return self._choice.explained(plan, known) if is_cheap and is_new else None

    def _switch_to(self, plan: Plan) -> None:
        assert self._choice
        made = self._made.get(key := plan._placement) or self._load(plan, self._choice.costs)
        made.plan = replace(
            made.plan,
            strategy=plan.strategy,
            predicted_seconds=plan.predicted_seconds,
            _notes=plan._notes,
        )
        made.phase = Phase.SETTLED
        self.loaded = self._made[key] = made


def _longest(columns: Columns) -> int:
    return max([1, *map(len, columns.values())])
