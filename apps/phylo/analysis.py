"""The four tasks. Each makes some records, and advances them round by round to their ends."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import streamlang as sl

from .alignment import Alignment
from .arguments import require_kind, require_whole
from .kernels.round import Search, advance
from .search.checkpoints import Checkpoint
from .search.ports import with_taxa
from .search.problem import Problem
from .search.stages import MAX_RADIUS, Effort
from .trees import Tree

MAX_SEARCHES, MAX_SHAKES = 10_000, 1000
# A call has at most this many rounds of all its searches together. Its work, in cells times states
# squared, starts at a few seconds' worth, so that progress and checkpoints come soon, and doubles.
_ROUNDS_PER_CALL, _FIRST_WORK, _MOST_WORK = 256, 1e8, 5e8
_compile_once = cache(sl.compile)


@dataclass(frozen=True)
class Result:
    """`model` has every parameter filled in. `replicates` are the bootstrap's trees."""

    log_likelihood: float
    tree: Tree
    model: str
    replicates: tuple[Tree, ...] = ()


class Analysis:
    """One alignment under one model.

    `compile` is as `sl.compile`, with the backend and plan to use. `progress` is told the fraction
    that is done. `checkpoint` is the file in which a task keeps its state, and with `resume` it
    goes on from there.
    """

    def __init__(
        self,
        alignment: Alignment,
        model: str | None = None,
        *,
        compile: Callable[[Any], Callable[..., Any]] = _compile_once,
        progress: Callable[[float], None] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        resume: bool = False,
    ) -> None:
        require_kind("alignment", alignment, Alignment)
        require_kind("model", "" if model is None else model, str)
        require_kind("checkpoint", checkpoint or "", str, os.PathLike)
        self._problem = Problem(alignment, model)
        self._compile, self._progress = compile, progress
        self._checkpoint, self._resume = checkpoint, resume

    def evaluate(self, tree: Tree) -> Result:
        """Scores a tree with its own branch lengths. Parameters that are not given are fitted."""
        require_kind("tree", tree, Tree)
        tree = with_taxa(tree, self._problem.names)
        (ended,) = self._run([self._problem.evaluation(tree)])
        return replace(self._result(ended), tree=tree)

    def optimize(self, tree: Tree) -> Result:
        """Fits the branch lengths too."""
        require_kind("tree", tree, Tree)
        (ended,) = self._run([self._problem.optimisation(tree)])
        return self._result(ended)

    def search(
        self,
        tree: Tree | None = None,
        *,
        seed: int = 1,
        starts: int = 1,
        shakes: int = Effort.shakes,
        radius: int = Effort.radius,
        cutoff: bool = True,
    ) -> Result:
        """The best tree of several searches. The first starts from `tree`, if that is given."""
        effort = Effort(radius, cutoff, shakes)
        searches = self._starts(seed, starts, effort)
        if tree is not None:
            require_kind("tree", tree, Tree)
            searches[0] = self._problem.search(seed, 0, effort, tree)
        return self._result(_best(self._run(searches)))

    def bootstrap(
        self,
        tree: Tree | None = None,
        *,
        replicates: int = 100,
        seed: int = 1,
        starts: int = 1,
        shakes: int = Effort.shakes,
        radius: int = Effort.radius,
        cutoff: bool = True,
    ) -> Result:
        """Labels each split of the best tree, or of `tree`, with its percentage of replicates."""
        problem, effort = self._problem, Effort(radius, cutoff, shakes)
        firsts = self._starts(seed, starts, effort)
        require_whole("replicates", replicates, 1, MAX_SEARCHES)
        if tree is not None:
            require_kind("tree", tree, Tree)
            firsts = [problem.optimisation(tree)]
        drawn = [problem.replicate(seed, k, effort) for k in range(replicates)]
        ended = self._run([*firsts, *drawn])
        best = self._result(_best(ended[: len(firsts)]))
        trees = tuple(map(problem.tree_of, ended[len(firsts) :]))
        return replace(best, tree=_with_support(best.tree, trees), replicates=trees)

    def _starts(self, seed: int, starts: int, effort: Effort) -> list[Search]:
        require_whole("seed", seed, 0, 2**64 - 1)
        require_whole("starts", starts, 1, MAX_SEARCHES)
        require_whole("shakes", effort.shakes, 0, MAX_SHAKES)
        require_whole("radius", effort.radius, 1, MAX_RADIUS)
        return [self._problem.search(seed, k, effort) for k in range(starts)]

    @cached_property
    def _advance(self) -> Callable[..., Any]:
        return self._compile(advance)

    def _run(self, searches: list[Search]) -> list[Search]:
        problem = self._problem
        checkpoint = Checkpoint(self._checkpoint, problem, searches)
        searches = checkpoint.start(searches, self._resume)
        work = _FIRST_WORK
        while due := [k for k, x in enumerate(searches) if x.stage < len(x.stages)]:
            del due[_ROUNDS_PER_CALL:]
            rounds, work = self._rounds_per_call(len(due), work), min(2 * work, _MOST_WORK)
            advanced = problem.advanced(self._advance, [searches[k] for k in due], rounds)
            for k, search in zip(due, advanced, strict=True):
                searches[k] = search
            checkpoint.save(searches)
            if self._progress:
                self._progress(sum(x.stage / len(x.stages) for x in searches) / len(searches))
        checkpoint.finish(searches)
        return searches

    def _rounds_per_call(self, searches: int, work: float) -> int:
        """Nodes idle at the end of a call, and less so if each of a few searches has more to do."""
        patterns: Any = self._problem.patterns
        per_round = patterns.cells.size * patterns.states**2
        rounds = int(min(_ROUNDS_PER_CALL, work / per_round)) // searches
        return max(rounds, 1) if searches > 1 else 1

    def _result(self, ended: Any) -> Result:
        model = self._problem.model.spelled(ended.parameters, ended.stages[-1].by_category)
        return Result(float(ended.score), self._problem.tree_of(ended), model)


def _best(searches: Sequence[Search]) -> Search:
    return max(searches, key=lambda search: search.score)


def _with_support(tree: Tree, replicates: Sequence[Tree]) -> Tree:
    counts = Counter(split for each in replicates for split in each.splits().values())
    labels = list(tree.labels)
    for node, split in tree.splits().items():
        labels[node] = labels[node] or f"{100 * counts[split] / len(replicates):.0f}"
    return replace(tree, labels=tuple(labels))
