"""How a task is laid over a GPU's threads. The real backend and the simulated one both ask here.

Either each thread takes a record, or each block does and its threads share the `sl.parallel` loops.
"""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from streamlang.ir.task import Task
from streamlang.passes.target import Spread
from streamlang.passes.weights import count_work
from streamlang.runtime.columns import Column

from ..native.ordering import are_few_or_long

T = TypeVar("T")

WARP = 32


def spread_for(task: Task, batches: Sequence[Column] | None) -> Spread:
    """`RECORDS` is a record for each thread, and `LOOPS` one for each block.

    Given no batches, it is the mapping for a long stream of small records.
    """
    if task.serial:
        return Spread.LOOPS
    has_loops = count_work(task.function).parallel_share > 0.5
    wants_a_block = task.function.hints.lanes == 1 or (batches and are_few_or_long(batches))
    return Spread.LOOPS if has_loops and wants_a_block else Spread.RECORDS


def in_shared_memory(sizes: Mapping[T, int], accesses: Mapping[T, float], room: int) -> set[T]:
    """The scratch arrays of a block that go in its `room`, the busiest bytes first."""
    chosen = set()
    for array in sorted(sizes, key=lambda array: -accesses.get(array, 0) / max(sizes[array], 1)):
        if accesses.get(array) and sizes[array] <= room:
            chosen.add(array)
            room -= sizes[array]
    return chosen
