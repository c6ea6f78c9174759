"""How a task is laid over a GPU's threads. The real backend and the simulated one both ask here.

Either each thread takes a record, or each block does and its threads share the `sl.parallel` loops.
"""

from collections.abc import Sequence

from streamlang.analysis.cost import count_work
from streamlang.ir.task import Task
from streamlang.passes.target import Spread
from streamlang.runtime.columns import Column

from .batches import are_few_or_long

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
