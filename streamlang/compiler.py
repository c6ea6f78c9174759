"""`sl.compile`."""

import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

from .errors import InputError, suggestion
from .executable import Executable
from .lang.kernel import Kernel
from .lang.program import Program
from .plan.strategies import STRATEGIES
from .runtime.backend import Options, find_backend, on_cluster
from .runtime.deployment import Settings

MAX_NODES = 1024


def compile(
    program: Callable[..., Any],
    backend: str | os.PathLike[str] = "native",
    nodes: int | None = None,
    strategy: str = "auto",
    *,
    checked: bool | None = None,
    pin: Mapping[Any, int] | None = None,
    queue_limit: int | None = None,
    machine: Mapping[str, Any] | None = None,
    scheduler: Any = None,
) -> Executable:
    """Compiles a program, and plans it for `nodes` nodes: by default, the cores available.

    `checked` overrides what the kernels say about run-time checks. `pin` puts kernels, given as
    themselves or by name, on chosen nodes. `queue_limit` caps the bytes waiting on an edge.
    `machine` changes parameters of a simulated machine, as in `{"clock_mhz": 400}`.
    `scheduler` names the cluster for `dask`: by its address, its scheduler file or a `Client`.
    """
    if not isinstance(program, Program):
        is_kernel = isinstance(program, Kernel)
        fix = "map it over a stream in a @sl.program" if is_kernel else "add @sl.program"
        raise InputError(f"{program!r} is not a program: {fix}")
    if strategy not in STRATEGIES:
        known = f"{suggestion(str(strategy), STRATEGIES)}the strategies are {', '.join(STRATEGIES)}"
        raise InputError(f"there is no strategy '{strategy}': {known}")
    found = on_cluster(find_backend(backend, machine), backend, scheduler)
    count = found.default_nodes if nodes is None else _whole(nodes, "nodes", 1, MAX_NODES)
    # With one node there is nothing to pin to, and a sweep over node counts should not fail there.
    last = count - 1 if count > 1 else MAX_NODES
    named = {getattr(kernel, "name", str(kernel)): node for kernel, node in (pin or {}).items()}
    pins = {name: _whole(node, f"the node of '{name}'", 0, last) for name, node in named.items()}
    limit = None if queue_limit is None else _whole(queue_limit, "queue_limit", 1, 1 << 62)
    return Executable(
        program, str(backend), found, Settings(count, strategy, pins, Options(checked)), limit
    )


def compiler_for(
    programs: Sequence[Program], pin: Mapping[str, int] | None, **settings: Any
) -> Callable[[Any], Executable]:
    """`compile` for the programs of one app. A pin need name a kernel of only one of them."""

    def kernels(program: Program) -> set[str]:
        return {node.name for node in program.trace({}).nodes}

    def compile_one(program: Any) -> Executable:
        others = set().union(*map(kernels, programs)) - kernels(program) if pin else set()
        own = {name: node for name, node in (pin or {}).items() if name not in others}
        return compile(program, pin=own, **settings)

    return compile_one


def _whole(value: object, what: str, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{what} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)
