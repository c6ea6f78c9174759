"""A region with its code, and all about its calls that is settled before any run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from ...errors import KernelError
from ...ir import graph
from ...ir.graph import Operator
from ...ir.layout import columns_of, cursors_of
from ...ir.task import Task
from ...ir.types import Array, Struct
from ...regions.control import Fifo
from ...regions.layout import Bank, Control, Edge, Layout, Role, state_type
from ...regions.region import Region
from ...regions.steps import FEW_YIELDS
from ..backend import (
    NEVER_CANCELLED,
    Backend,
    Call,
    Cancellation,
    Host,
    Options,
    RegionRunner,
    Runner,
    find_backend,
)
from ..columns import (
    Column,
    Fields,
    NDArray,
    Ragged,
    as_array,
    compact,
    concatenate,
    detached,
    elements,
    empty,
    from_leaves,
    leaves,
)
from ..interrupt import interruptibly
from .shelving import Shelving

# A call in this process, given an array for each parameter and whether it is to be precise.
OnHost: TypeAlias = Callable[[list[NDArray], bool, Cancellation], list[NDArray]]
# Makes one call, there or elsewhere.
Launch: TypeAlias = Callable[[OnHost, list[NDArray], bool], list[NDArray]]

NOTHING_YET = np.empty(0, np.uint8)
_MOST_GUESSED = 1 << 26


@dataclass
class Outlet:
    """The columns of an output that fill together: those of its records, or of one of its heaps."""

    at: int
    columns: list[tuple[int, np.dtype[Any]]]
    gain: float  # the places expected for a record of the longest input
    least_gain: float
    is_open: bool  # whether nothing bounds that, so that runs must measure it

    def guess(self, longest: int) -> int:
        """Memory that is never written costs little, but it must still be there to be had."""
        places = int(self.gain * longest)
        return (
            places
            if places < _MOST_GUESSED
            else max(min(places, FEW_YIELDS * longest), _MOST_GUESSED)
        )


class RegionCode:
    def __init__(
        self,
        region: Region,
        backend: Backend,
        options: Options,
        constants: Mapping[Operator, Column],
        load: Callable[[Task], Runner],
    ) -> None:
        self.region, self.options, self._backend = region, options, backend
        self.constants, self.name = constants, repr(region)
        layout = self.layout = Layout(region, backend.grain.strip, backend.grain.shuffles)
        self.inputs = [(edge.at, _numbers(edge)[0]) for edge in layout.inputs]
        self.no_records = [empty(op.type) for op in region.inputs]
        self.peek = max(port.pattern.peek for edge in layout.inputs for port in edge.ports) - 1
        sizes = (
            edge.rate * column.scalar.size
            for edge in (*layout.inputs, *layout.outputs)
            for column in columns_of(edge.op.type)[: len(edge.columns)]
        )
        self.records_in_a_call = max(backend.grain.call_bytes / sum(sizes), backend.grain.lanes)
        self.first_inner = layout.first_inner
        self.spans = {
            edge: (own[0], own[-1] + 1)
            for edge in (*layout.inputs, *layout.outputs)
            if (own := _numbers(edge))
        }
        self.outlets = [outlet for edge in layout.outputs for outlet in _outlets(edge)]
        self.pools = [
            (layout.held + 2 * k, scalar.dtype, at)
            for k, (scalar, at) in enumerate(layout.pools.items())
        ]
        # What a run starts with. The control block is replaced as runs learn the FIFOs' sizes.
        self.arrays: list[NDArray] = [layout.control] + [NOTHING_YET] * len(layout.parameters[1:])
        self.lessons = 0  # how often a run has changed that, or an outlet's gain
        self.open_banks = []
        for bank in layout.banks:
            firsts = (x for op in bank.operators for x in op.fixed[:1])
            is_known = all(
                x in constants for x in (bank.operators if bank.role is Role.READ else firsts)
            )
            if is_known and bank.role is not Role.OVERWRITE:
                fill(self.arrays, bank, constants.__getitem__)
            else:
                self.open_banks.append(bank)
        self._has_open_lines = not all(x.op.fixed[0] in constants for x in layout.preloaded)
        if not self._has_open_lines:
            self._preload(self.arrays, constants.__getitem__)
        self.shelving = Shelving(layout) if layout.shelves else None
        self.remote: Runner | None = None
        if not isinstance(backend, Host):
            from ...regions.as_task import region_task, sorted_parameters

            self.task, self._numbers = region_task(layout), sorted_parameters(layout)
            self.remote = load(self.task)
        self.runner: Runner | RegionRunner = self.remote or self.host

    @cached_property
    def host(self) -> RegionRunner:
        """It also finds out why a call has stopped on any other machine."""
        backend = self._backend if isinstance(self._backend, Host) else find_backend("native")
        assert isinstance(backend, Host)
        return backend.load_region(self.layout, self.options)

    def first_arrays(self, given: Mapping[Operator, Column]) -> list[NDArray]:
        """What a run starts with, `given` the fixed values that are not constants."""
        return self.completed(self.arrays, given)

    def completed(self, blank: list[NDArray], given: Mapping[Operator, Column]) -> list[NDArray]:
        def value_of(op: Operator) -> Column:
            return given[op] if op in given else self.constants[op]

        arrays = blank.copy()
        arrays[0] = arrays[0].copy()
        for bank in self.open_banks:
            fill(arrays, bank, value_of)
        if self._has_open_lines:
            self._preload(arrays, value_of)
        if self.shelving:
            self.shelving.allocate(arrays)
        return arrays

    def _preload(self, arrays: list[NDArray], value_of: Callable[[Operator], Column]) -> None:
        lines = [leaves(elements(value_of(edge.op.fixed[0]))) for edge in self.layout.preloaded]
        held = [leaf for line in lines for leaf in line]
        for number, dtype, _ in self.pools:
            alike = (leaf for leaf in held if leaf.dtype == dtype)
            arrays[number] = np.concatenate([np.empty(0, dtype), *alike])

    def learn_shelves(self, control: Control) -> None:
        """Not for another machine, which is sent all of a shelf, and may have to repeat exactly."""
        if self.shelving and not self.remote:
            if (blank := self.shelving.fitted(self.arrays[0], control)) is not None:
                self.arrays[0], self.lessons = blank, self.lessons + 1

    def launcher(self, call: Call, cancellation: Cancellation) -> Launch:
        def launch(host: OnHost, arrays: list[NDArray], precise: bool) -> list[NDArray]:
            if self.remote and not precise:
                given = {k: as_array(arrays[k]) for k in self._numbers[0]}
                if found := self.call_remotely(call, given, arrays):
                    after = {k: np.asarray(elements(column)) for k, column in found.items()}
                    return [after.get(k, array) for k, array in enumerate(arrays)]
            return interruptibly(partial(host, arrays, precise), cancellation)

        return launch

    def call_remotely(
        self, call: Call, given: Mapping[int, Ragged], arrays: Sequence[NDArray]
    ) -> dict[int, Ragged] | None:
        """Each of the `given` records is a call of its own. None if one has stopped."""
        (record, fixed, result), (type,) = self._numbers, self.task.records
        assert self.remote and isinstance(type, Struct)
        batch = Fields(type, [given[k] for k in record])
        try:
            found = call(self.remote, [batch], [as_array(arrays[k]) for k in fixed])
        except KernelError:
            return None
        assert isinstance(found, Fields)
        return {k: x for k, x in zip(result, found.columns, strict=True) if isinstance(x, Ragged)}

    def state_of(self, op: Operator, arrays: Sequence[NDArray]) -> Column:
        bank, number = self._states[op]
        states = from_leaves(bank.type, map(arrays.__getitem__, bank.columns))
        return states if len(bank.operators) == 1 else detached(states[number : number + 1])

    @cached_property
    def _states(self) -> dict[Operator, tuple[Bank, int]]:
        banks = (bank for bank in self.layout.banks if bank.role is not Role.READ)
        return {op: (bank, k) for bank in banks for k, op in enumerate(bank.operators)}


def launch_briefly(host: OnHost, arrays: list[NDArray], precise: bool) -> list[NDArray]:
    """For a call that will be over before Ctrl-C could matter."""
    return host(arrays, precise, NEVER_CANCELLED)


def launch_here(host: OnHost, arrays: list[NDArray], precise: bool) -> list[NDArray]:
    return interruptibly(partial(host, arrays, precise))


def fill(arrays: list[NDArray], bank: Bank, value_of: Callable[[Operator], Column]) -> None:
    """Puts in a bank's first values. A state is a dense copy, which nothing else can see."""
    if bank.role is Role.READ:
        column = concatenate([*map(value_of, bank.operators)])
    else:
        firsts = [value_of(op.fixed[0]) if op.fixed else _empty_heap(op) for op in bank.operators]
        column = compact(concatenate(firsts))
    arrays[bank.columns[0] : bank.columns[-1] + 1] = map(np.ascontiguousarray, leaves(column))


def _empty_heap(op: Operator) -> Column:
    type = state_type(op)
    assert isinstance(op, graph.Top) and isinstance(type, Array)
    zeros = (np.zeros(op.count, column.scalar.dtype) for column in columns_of(type.element))
    return as_array(from_leaves(type.element, zeros))


def _numbers(edge: Edge) -> list[int]:
    return [column for column in edge.columns if isinstance(column, int)]


def _outlets(edge: Edge) -> list[Outlet]:
    found: dict[int, Outlet] = {}
    type = edge.op.type
    for number, column, cursor in zip(
        _numbers(edge), columns_of(type), cursors_of(type), strict=False
    ):
        outlet = found.setdefault(
            cursor,
            Outlet(
                edge.at + cursor * Fifo.SIZE, [], edge.rate, edge.rate, bool(cursor) or edge.is_open
            ),
        )
        outlet.columns.append((number, column.scalar.dtype))
    return list(found.values())
