"""A greedy search for a recipe: each proposed change is kept if it beats the best so far."""

import contextlib
import time
from collections.abc import Sequence

from streamlang.errors import CompileError
from streamlang.passes.target import Spread
from streamlang.runtime.backend import Cancellation
from streamlang.runtime.columns import Column, bytes_of, weight_of

from ..common.mapping import LOOPS
from .builds import Build
from .proposals import Proposal, Proposer, Sample
from .recipe import Outcome, Recipe, Verdict
from .speculation import Speculation
from .trial import Run, Trial
from .ways import Ways, promises_of

_BUDGET, _LEAST_BUDGET = 1.65, 0.6  # seconds: with the usual build's compiling, and without


class Search:
    def __init__(
        self,
        ways: Ways,
        trial: Trial,
        batches: Sequence[Column],
        fixed: Sequence[Column],
        cancellation: Cancellation,
    ) -> None:
        self._ways, self._trial, self._fixed, self._cancellation = ways, trial, fixed, cancellation
        self._sample = Sample(
            max(map(len, batches)),
            sum(map(bytes_of, batches)),
            sum(map(bytes_of, fixed)),
            trial.seconds / sum(map(weight_of, batches)),
            promises_of(batches, fixed),
        )
        self._usual = usual = ways.usual.variants
        self._build = (
            usual.build(LOOPS) if usual.runs_in_turn(batches) else usual.choose(batches)[0]
        )
        self._recipe = Recipe()

    def verdict(self, budget: float = _BUDGET) -> Verdict:
        """No trial begins that would pass the budget, if it took as long as the longest so far."""
        usual, outcomes = self._usual, []
        last, longest = time.thread_time(), 0.0
        deadline = last + max(budget - usual.compile_seconds, _LEAST_BUDGET)
        proposer = Proposer(usual.task, usual.options.checked, self._sample, self._best)
        for proposal in proposer.proposals():
            with contextlib.suppress(CompileError):
                outcomes.append(self._try(proposal))
            before, last = last, time.thread_time()
            if last + (longest := max(longest, last - before)) > deadline:
                break
        return Verdict(self._recipe, outcomes)

    def _best(self) -> tuple[Recipe, Build]:
        return self._recipe._replace(spread=self._build.mapping.spread), self._build

    def _try(self, proposal: Proposal) -> Outcome:
        recipe, wanted = proposal.recipe, proposal.wanted
        usual, other = self._run(self._recipe), self._run(recipe)
        if isinstance(way := self._ways.get(recipe, self._sample.shapes), Speculation):
            way.start_afresh()
        leaves_lanes = recipe.spread is Spread.LOOPS and self._build.mapping != LOOPS
        speedup = self._trial.hopeless_speedup(other) if leaves_lanes else None
        speedup = speedup or self._trial.speedup(usual, other, wanted)
        if isinstance(way, Speculation) and way.has_lost:  # so the wider build was what ran
            speedup = min(speedup, 1)
        if speedup > wanted:
            mapping, _ = next(iter(way.variants.builds))
            convention = way.variants.convention_of(mapping)
            self._recipe, self._build = recipe, way.variants.build(mapping, convention)
        return Outcome(proposal.change, proposal.reason, speedup, speedup > wanted)

    def _run(self, recipe: Recipe) -> Run:
        way = self._ways.get(recipe, self._sample.shapes)
        return lambda records: way(records, self._fixed, self._cancellation)
