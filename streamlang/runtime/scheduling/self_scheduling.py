"""What the runtime asks of a backend that runs a network of actors itself."""

from typing import Any, Protocol, runtime_checkable

from ...errors import InputError
from ...plan.costs import Demand
from ...plan.jobs import Runnable
from ...plan.plan import Plan
from ..backend import Backend, Configurable
from .loaded import Timed
from .network import Network
from .scheduler import Scheduler


@runtime_checkable
class SelfScheduling(Backend, Protocol):
    """A backend whose nodes are not just threads of this process."""

    def scheduler(self, network: Network, plan: Plan, queue_limit: int) -> Scheduler: ...


@runtime_checkable
class Simulator(SelfScheduling, Configurable, Protocol):
    """A backend whose time is simulated."""

    named_kernels: dict[str, str]  # that its parameters name, each with the parameter

    def check_nodes(self, nodes: int) -> None: ...

    def rehearsal(self, network: Network, plan: Plan) -> "Rehearsal": ...


class Rehearsal(Scheduler):
    """Runs a sample through a plan's own code, in batches of the size that its run will have."""

    def demands(self) -> dict[Runnable, Demand]:
        """Of such a batch, for each stage or region that the sample has reached."""
        raise NotImplementedError

    def timed(self) -> list[Timed]:
        """As if those had taken all the records that they have of it in such batches."""
        raise NotImplementedError


@runtime_checkable
class Distributed(SelfScheduling, Protocol):
    """A backend whose nodes are the workers of a cluster."""

    def connected(self, scheduler: Any) -> Backend:
        """The backend on the cluster that the user names or, given None, on its usual one."""


def on_cluster(backend: Backend, name: object, scheduler: Any) -> Backend:
    if isinstance(backend, Distributed):
        return backend.connected(scheduler)
    if scheduler is not None:
        raise InputError(f"the {name} backend takes no scheduler: choose the dask backend")
    return backend
