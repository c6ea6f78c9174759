"""Does a batch's work at once, and gives the kernel calls that a machine is then to play."""

from collections.abc import Sequence
from functools import partial

from streamlang.runtime.backend import Runner, Team
from streamlang.runtime.columns import Column
from streamlang.runtime.interrupt import interruptibly
from streamlang.runtime.scheduling.dispatcher import Firing
from streamlang.runtime.scheduling.network import Network

from ..runner import SimulatedTask
from ..timing.call_cost import CallCost


def begin_run(network: Network) -> None:
    for runner in (runner for actor in network.kernels for runner in actor.runners):
        assert isinstance(runner, SimulatedTask)
        runner.begin_run()


def calls_of(firing: Firing) -> list[list[CallCost]]:
    """The strips of each call."""
    calls = []

    def call(run: Runner | Team, batches: Sequence[Column], fixed: Sequence[Column]) -> Column:
        assert isinstance(run, SimulatedTask)
        output, costs = interruptibly(partial(run.simulate, batches, fixed))
        calls.append(costs)
        return output

    firing.work(call)
    # A region's calls are the strips of one batch, each of which loads while the last runs.
    is_region = isinstance(firing.output, list) and calls
    return [[cost for costs in calls for cost in costs]] if is_region else calls
