"""The order of the passes, from a task to lane IR."""

from collections.abc import Callable
from typing import NamedTuple

from ..analysis.uniformity import Kind, Uniformity
from ..errors import CompileError
from ..ir.statements import Function
from ..ir.task import Task
from ..ir.verifier import verify
from .driver import build_driver
from .loops.auto_parallelise import find_parallel_loops
from .loops.check_distribution import precheck
from .loops.gather_packing import tabulate
from .loops.hoisting import hoist
from .loops.predictive_commoning import carry_stores
from .loops.split_ragged import segment_loops
from .loops.unroll_and_jam import unroll_and_jam
from .parallel.exchange import exchange_entries
from .parallel.grouping import group_by_path
from .parallel.lowering import lower_parallel_loops
from .parallel.outlining import share_loops
from .parallel.transposition import transpose_scratch
from .parallel.zeroing import share_zeroing
from .scalar.check_elimination import drop_waived_checks, eliminate_checks
from .scalar.if_conversion import predicate
from .scalar.inline import inline, keeping
from .scalar.simplify import simplify
from .scalar.store_forwarding import forward_memory
from .scalar.unsigned_division import drop_signs
from .scalar.zeroing_elimination import skip_zeroing
from .simd.vectorise import lay_over_lanes
from .simd.width import choose_lanes, working_size
from .target import Spread, Target, Variant

Pass = Callable[[Function], Function]


class Lowered(NamedTuple):
    function: Function
    variant: Variant
    lanes: int
    working_size: int


def scalar_passes(
    target: Target, variant: Variant, params: tuple[Kind, ...] | None = None
) -> list[Pass]:
    """The passes before the lanes. `params` is given for a function called on the lanes."""
    lanes_are_free = params is None and variant.spread is not Spread.NOTHING
    lanes_are_free &= (variant.spread, variant.lanes) != (Spread.LOOPS, 1)
    lanes_are_loops = lanes_are_free and variant.spread is Spread.LOOPS
    in_source_order: list[Pass] = [
        lambda f: drop_waived_checks(f, variant.checked),
        lambda f: lower_parallel_loops(f, lanes_are_free),
        simplify,
    ]
    if variant.spread is Spread.NOTHING:
        return in_source_order
    return [
        *in_source_order,
        simplify,  # a value carried by nested loops is found steady one loop at a time
        forward_memory,
        simplify,
        eliminate_checks,
        *[hoist, simplify] * 2,
        precheck,
        *[skip_zeroing, find_parallel_loops, simplify] * (lanes_are_loops and variant.finding),
        *[transpose_scratch, simplify] * (lanes_are_loops and variant.transposing),
        *[group_by_path, simplify] * (lanes_are_loops and variant.grouping),
        lambda f: tabulate(f, Uniformity(f, params)),
        skip_zeroing,
        drop_signs,
        lambda f: exchange_entries(f, variant.lanes),
        lambda f: predicate(f, Uniformity(f, params)),
        simplify,
        carry_stores,
        simplify,
        lambda f: segment_loops(f, Uniformity(f, params)),
        lambda f: unroll_and_jam(f, Uniformity(f, params), target),
        simplify,
        forward_memory,
        simplify,
    ]


def lower(task: Task, target: Target, variant: Variant) -> Lowered:
    try:
        return _lower(task, target, variant)
    except RecursionError:
        problem = f"the blocks of '{task.function.name}' and of its callees nest too deeply in all"
        raise CompileError(problem, "flatten some of them", task.function.position) from None


def _lower(task: Task, target: Target, variant: Variant) -> Lowered:
    def optimise(function: Function, params: tuple[Kind, ...] | None) -> Function:
        for step in scalar_passes(target, variant, params):
            function = step(function)
        verify(function)
        return function

    def to_lanes(function: Function, params: tuple[Kind, ...] | None) -> Function:
        kinds = Uniformity(function, params)
        return simplify(lay_over_lanes(function, kinds, lanes, target, callee, params is not None))

    def callee(function: Function, params: tuple[Kind, ...] | None) -> Function:
        if (function, params) not in callees:
            callees[function, params] = to_lanes(optimise(function, params), params)
        return callees[function, params]

    callees: dict[tuple[Function, tuple[Kind, ...] | None], Function] = {}
    root = inline(build_driver(task, target, variant), keeping(variant.kept))
    root = share_loops(root) if variant.shared else root
    root = optimise(share_zeroing(root) if variant.shared_zeroing else root, None)
    kinds = Uniformity(root)
    hint = root.hints.lanes if variant.spread is Spread.RECORDS else None
    lanes = variant.lanes or hint or choose_lanes(root, kinds, target)
    lowered = to_lanes(root, None)
    verify(lowered)
    return Lowered(lowered, variant, lanes, working_size(root, kinds))
