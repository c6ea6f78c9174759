"""The order of the passes, and their thresholds: from a batch's kernel IR to lane IR."""

from dataclasses import dataclass, field
from functools import partial

from ..analysis.uniformity import ParamKinds, Uniformity
from ..ir.statements import Function
from .loops.auto_parallelise import auto_parallelise, parallel_depth
from .loops.carried_indices import bound_carried_indices
from .loops.chain_shortening import shorten_chains
from .loops.check_distribution import distribute_checks
from .loops.edge_splitting import split_edges
from .loops.fission import split_off_recurrences
from .loops.gather_packing import pack_gathers
from .loops.hoisting import hoist_invariants
from .loops.interchange import interchange_sweeps
from .loops.leaders import branch_on_leaders
from .loops.predictive_commoning import predictive_commoning
from .loops.promotion import promote_elements
from .loops.split_ragged import split_ragged_loops
from .loops.tiling import tile_for_cache
from .loops.unnesting import unnest_loops
from .loops.unroll_and_jam import has_tile_to_gain, jam_sweeps, unroll_and_jam
from .loops.unrolling import unroll_as_hinted, unroll_fully
from .manager import Pass, run_passes, use
from .narrowing.proved import narrow_integers
from .narrowing.signs import branch_on_signs, settle_signs, version_loops
from .parallel.alignment import peel_to_align
from .parallel.exchange import exchange_entries
from .parallel.grouping import group_iterations
from .parallel.lowering import lower_parallel_loops
from .parallel.outlining import outline_parallel_loops
from .parallel.refill import refill_lanes
from .parallel.transposition import transpose_scratch
from .parallel.zeroing import share_zeroing
from .scalar.check_elimination import drop_waived_checks, eliminate_checks
from .scalar.contraction import contract
from .scalar.if_conversion import if_convert
from .scalar.inline import inline_calls
from .scalar.reports import drop_reports
from .scalar.result_placement import mark_returned
from .scalar.simplify import simplify
from .scalar.store_forwarding import forward_stores
from .scalar.unsigned_division import unsign_divisions
from .scalar.zeroing_elimination import eliminate_zeroing
from .simd.vectorise import vectorise
from .simd.width import choose_lanes, working_size
from .target import LaneMapping, Lowered, Spread, Target, Tuning

_SIMPLIFY = use(simplify)
_AUTO_PARALLELISE = use(auto_parallelise, fewest_trips=16, statements_per_gather=8)
_CLEAR_LOOPS = [
    _SIMPLIFY,  # the redundant phis of a nest are found one loop at a time
    use(forward_stores),
    _SIMPLIFY,
    use(eliminate_checks),
    use(hoist_invariants),
    _SIMPLIFY,
    use(hoist_invariants),
    _SIMPLIFY,
    use(distribute_checks),
    use(bound_carried_indices),
]
# For a processor with caches, before and after its loops are found.
_FOR_CACHES = [
    use(tile_for_cache, strip=32, most_lines=768, most_pages=1792, shortest_row=64),
    use(jam_sweeps, copies=4, largest_body=24),
]
_FOR_LOOPS_LEFT = [
    use(split_off_recurrences, strip=256, least_work=20, statements_per_gather=8),
    use(promote_elements),
]
_TO_TOTALS = [use(interchange_sweeps), _SIMPLIFY, use(promote_elements), _SIMPLIFY]


@dataclass(frozen=True)
class Pipeline:
    """`checked` keeps every check or none, rather than what each kernel asks for."""

    target: Target
    mapping: LaneMapping
    tuning: Tuning = field(default_factory=Tuning)
    checked: bool | None = None

    def program_passes(self) -> list[Pass]:
        """These see a function with all that it calls. The later ones take one at a time."""
        tuning = self.tuning
        passes = [
            use(
                inline_calls,
                kept=tuning.kept,
                keeps_library=tuning.keeps_library,
                small=150,
                is_hasty=tuning.is_hosted,
            )
        ]
        if self.mapping.shared:
            passes += [use(outline_parallel_loops), use(share_zeroing, block=1 << 18)]
        return passes

    def function_passes(self, params: ParamKinds, is_cold: bool = False) -> list[Pass]:
        spread, tuning = self.mapping.spread, self.tuning
        has_lanes = spread is Spread.RECORDS or (spread is Spread.LOOPS and tuning.lanes != 1)
        lanes_are_free = has_lanes and params is None
        passes = [
            *([] if tuning.is_hosted else [use(drop_reports)]),
            use(drop_waived_checks, checked=self.checked),
            use(lower_parallel_loops, lanes_are_free=lanes_are_free),
            _SIMPLIFY,
        ]
        if spread is Spread.SCALAR or is_cold:
            return passes
        finds_loops = lanes_are_free and spread is Spread.LOOPS and tuning.auto_parallelise
        if tuning.unrolls:
            passes += [use(unroll_fully, most_trips=15, largest=400), _SIMPLIFY]
        else:
            passes.append(use(unroll_as_hinted, largest=400))
        if finds_loops:
            passes.append(use(split_edges, widest_edge=8))
        passes += [*_CLEAR_LOOPS, *(_TO_TOTALS if tuning.tiles else ())]
        if lanes_are_free and spread is Spread.LOOPS:
            if finds_loops:
                is_cpu = self.target.is_out_of_order
                passes += [use(eliminate_zeroing), *(_FOR_CACHES if is_cpu else ())]
                passes += [_AUTO_PARALLELISE, _SIMPLIFY, *(_FOR_LOOPS_LEFT if is_cpu else ())]
            if finds_loops and tuning.aligns:
                passes += [use(peel_to_align, vector_bytes=self.target.vector_bytes), _SIMPLIFY]
            if tuning.transpose_scratch:
                passes += [use(transpose_scratch), _SIMPLIFY]
            if tuning.group_iterations:
                passes += [use(group_iterations), _SIMPLIFY]
        if tuning.refills and lanes_are_free and spread is Spread.RECORDS:
            passes += [use(unnest_loops)] * 3
            passes += [use(refill_lanes, longest_test=16), _SIMPLIFY]
        # A root or a quotient is so slow there that a branch round it pays if it is ever skipped.
        slowness = 4 if self.target.is_out_of_order else 1
        registers = self.target.vector_registers * 3 // 4  # the rest are for temporaries
        return [
            *passes,
            use(pack_gathers, params=params, longest_row=256),
            use(eliminate_zeroing),
            use(unsign_divisions),
            use(exchange_entries, block=tuning.lanes or 32),
            use(if_convert, params=params, budget=40, slowness=slowness, scalars=tuning.branchless),
            _SIMPLIFY,
            use(predictive_commoning),
            *([use(shorten_chains)] if self.target.is_out_of_order else []),
            _SIMPLIFY,
            use(split_ragged_loops, params=params),
            use(
                unroll_and_jam,
                params=params,
                registers=registers,
                largest_body=50 * tuning.most_jammed,
                most=tuning.most_jammed,
                tiles=tuning.tiles,
                largest_chain=16 if self.target.is_out_of_order else 0,
            ),
            _SIMPLIFY,
            use(forward_stores),
            _SIMPLIFY,
        ]

    def lower(self, root: Function) -> Lowered:
        def to_lanes(function: Function, params: ParamKinds, lanes: int) -> Function:
            vectoriser = use(
                vectorise,
                params=params,
                lanes=lanes,
                target=self.target,
                lower_callee=partial(callee, lanes),
                largest_peeled=250,
                largest_peeled_nest=100 if self.tuning.is_region or self.tuning.unrolls else 0,
                largest_on_stack=8192,
            )
            passes = [vectoriser, _SIMPLIFY, use(branch_on_signs)]
            if self.target.is_out_of_order:
                passes.append(use(branch_on_leaders, settled=32))
            if self.target.fused:
                passes += [use(contract, types=self.target.fused), _SIMPLIFY]
            return run_passes(function, passes, to_lanes=True)

        def callee(lanes: int, function: Function, params: ParamKinds) -> Function:
            chooses = params is None and self.tuning.is_region
            if (key := (function, params, None if chooses else lanes)) not in callees:
                optimised = run_passes(function, self.function_passes(params, function.is_cold))
                if chooses:
                    counts.append(lanes := self._lanes(optimised, function.hints.lanes))
                callees[key] = to_lanes(optimised, params, lanes)
            return callees[key]

        callees: dict[tuple[Function, ParamKinds, int | None], Function] = {}
        own = self.function_passes(None, root.is_cold)
        root = run_passes(root, [*self.program_passes(), *own])
        on_lanes = self.mapping.spread is Spread.RECORDS
        counts = [self._lanes(root, root.hints.lanes if on_lanes else None)]
        lowered = to_lanes(root, None, counts[0])
        return Lowered(
            lowered, self.mapping, max(counts), working_size(root, Uniformity(root)), self.tuning
        )

    def _lanes(self, function: Function, hint: int | None) -> int:
        given = self.tuning.lanes or hint
        return given or choose_lanes(
            function,
            Uniformity(function),
            self.target,
            narrowest_widened=4 if self.tuning.is_region else 8,
        )


def with_narrow_integers(kernel: Function) -> Function:
    """For code that follows Numba's rules, in which every integer has 64 bits."""
    signs = [_SIMPLIFY, use(settle_signs), _SIMPLIFY, use(version_loops)]
    return run_passes(kernel, [*signs, use(narrow_integers), _SIMPLIFY])


def with_results_marked(kernel: Function) -> Function:
    passes = [
        use(inline_calls),
        _SIMPLIFY,
        _SIMPLIFY,
        use(eliminate_checks),
        use(eliminate_zeroing),
    ]
    return run_passes(kernel, [*passes, use(mark_returned)])


def could_tile(kernel: Function, checked: bool | None) -> bool:
    passes = [use(inline_calls), use(drop_waived_checks, checked=checked), _SIMPLIFY]
    return has_tile_to_gain(run_passes(kernel, [*passes, *_CLEAR_LOOPS, *_TO_TOTALS]))


def depth_if_parallel(kernel: Function) -> int:
    """How deep a kernel's loops nest if all of them could go over the lanes, or else 0."""
    return parallel_depth(run_passes(kernel, [use(inline_calls), _SIMPLIFY, _AUTO_PARALLELISE]))
