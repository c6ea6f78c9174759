"""The tasks. Each makes some records, and advances them round by round to their ends."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import streamlang as sl

from ..formats.feedback import note
from .alignment import Alignment
from .arguments import require_kind, require_whole
from .kernels.round import Search, advance
from .letters import ALPHABETS
from .rooting import outgroup_taxa, rooted
from .search.calls import advancing
from .search.checkpoints import Checkpoint, require_usable
from .search.ports import with_taxa
from .search.problem import Problem
from .search.selection import GUIDES, Candidate, Choice, choose_model
from .search.stages import MAX_RADIUS, Effort
from .trees import Tree

MAX_SEARCHES, MAX_SHAKES, _MAX_SEED = 10_000, 1000, 2**64 - 1
_compile_once = cache(sl.compile)


@dataclass(frozen=True)
class Result:
    """`model` has every parameter filled in. `replicates` are the bootstrap's trees.

    If the model was chosen, `candidates` are those that were fitted, with the best first.
    """

    log_likelihood: float
    tree: Tree
    model: str
    replicates: tuple[Tree, ...] = ()
    candidates: tuple[Candidate, ...] = ()


class Analysis:
    """One alignment under one model. If that is "auto", each task first chooses one by BIC.

    Trees are rooted at `outgroup`, which is one or more taxa. `compile` is as `sl.compile`, with
    the backend and plan to use. `progress` is told the fraction that is done. `checkpoint` is the
    file in which a task keeps its state, and with `resume` it goes on from there.
    """

    def __init__(
        self,
        alignment: Alignment,
        model: str | None = None,
        *,
        outgroup: str | Sequence[str] | None = None,
        compile: Callable[[Any], Callable[..., Any]] = _compile_once,
        progress: Callable[[float], None] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        resume: bool = False,
    ) -> None:
        require_kind("alignment", alignment, Alignment)
        require_kind("model", "" if model is None else model, str)
        require_kind("checkpoint", checkpoint or "", str, os.PathLike)
        self._model, self._is_auto = model, (model or "").strip().lower() == "auto"
        self._guide = GUIDES[ALPHABETS[alignment.type].name]
        self._problem = Problem(alignment, self._guide if self._is_auto else model)
        self._outgroup = None if outgroup is None else outgroup_taxa(outgroup, alignment.names)
        self._compile, self._progress = compile, progress
        self._checkpoint, self._resume = checkpoint, resume

    def evaluate(self, tree: Tree) -> Result:
        """Scores a tree with its own branch lengths. Parameters that are not given are fitted."""
        require_kind("tree", tree, Tree)
        tree = with_taxa(tree, self._problem.names)
        choice = self._choice(lambda problem: problem.evaluation(tree))
        (ended,) = self._run([choice.problem.evaluation(tree)])
        return self._result(choice, ended, tree)

    def optimize(self, tree: Tree) -> Result:
        """Fits the branch lengths too."""
        require_kind("tree", tree, Tree)
        choice = self._choice(lambda problem: problem.optimisation(tree))
        (ended,) = self._run([choice.problem.optimisation(tree)])
        return self._result(choice, ended)

    def select(self, tree: Tree | None = None, *, seed: int = 1) -> Result:
        """Only chooses the model, on the topology of `tree` or else of a quick search."""
        if self._model and not self._is_auto:
            raise sl.InputError(
                f"the task 'select' chooses the model, but {self._model!r} is given"
            )
        require_whole("seed", seed, 0, _MAX_SEED)
        _require_optional_tree(tree)
        problem = self._problem.under(self._guide)
        guide = problem.optimisation(tree) if tree else problem.guide(seed)
        choice = choose_model(problem, guide, self._run_unsaved)
        return self._result(choice, choice.fit)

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
        _require_search(seed, starts, effort)
        _require_optional_tree(tree)
        choice = self._choice(lambda problem: problem.guide(seed, tree))
        searches = [
            choice.problem.search(seed, k, effort, None if k else tree) for k in range(starts)
        ]
        return self._result(choice, _best(self._run(searches)))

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
        effort = Effort(radius, cutoff, shakes)
        _require_search(seed, starts, effort)
        require_whole("replicates", replicates, 1, MAX_SEARCHES)
        _require_optional_tree(tree)
        choice = self._choice(lambda x: x.optimisation(tree) if tree else x.guide(seed))
        problem = choice.problem
        if tree:
            firsts = [problem.optimisation(tree)]
        else:
            firsts = [problem.search(seed, k, effort) for k in range(starts)]
        drawn = [problem.replicate(seed, k, effort) for k in range(replicates)]
        ended = self._run([*firsts, *drawn])
        best, trees = _best(ended[: len(firsts)]), tuple(map(problem.tree_of, ended[len(firsts) :]))
        result = self._result(choice, best, _with_support(problem.tree_of(best), trees))
        if self._outgroup:
            trees = tuple(rooted(each, self._outgroup)[0] for each in trees)
        return replace(result, replicates=trees)

    @cached_property
    def _advance(self) -> Callable[..., Any]:
        return self._compile(advance)

    def _choice(self, guide: Callable[[Problem], Search]) -> Choice:
        if not self._is_auto:
            return Choice(self._problem)
        if self._checkpoint:
            require_usable(self._checkpoint, self._resume)
        return choose_model(self._problem, guide(self._problem), self._run_unsaved)

    def _run_unsaved(self, searches: list[Search]) -> list[Search]:
        """For choosing a model, which comes out the same when a run is resumed."""
        for _ in advancing(self._problem, self._advance, searches):
            if self._progress:
                self._progress(0.0)
        return searches

    def _run(self, searches: list[Search]) -> list[Search]:
        checkpoint = Checkpoint(self._checkpoint, self._problem, searches)
        searches = checkpoint.start(searches, self._resume)
        for _ in advancing(self._problem, self._advance, searches):
            checkpoint.save(searches)
            if self._progress:
                self._progress(sum(x.stage / len(x.stages) for x in searches) / len(searches))
        checkpoint.finish(searches)
        return searches

    def _result(self, choice: Choice, ended: Any, tree: Tree | None = None) -> Result:
        model = choice.problem.model.spelled(ended.parameters, ended.stages[-1].by_category)
        tree = tree or choice.problem.tree_of(ended)
        if self._outgroup:
            tree, is_clade = rooted(tree, self._outgroup)
            if not is_clade:
                note(f"the outgroup is no clade of this tree, so {self._outgroup[0]!r} roots it")
        return Result(float(ended.score), tree, model, candidates=choice.candidates)


def _require_search(seed: int, starts: int, effort: Effort) -> None:
    require_whole("seed", seed, 0, _MAX_SEED)
    require_whole("starts", starts, 1, MAX_SEARCHES)
    require_whole("shakes", effort.shakes, 0, MAX_SHAKES)
    require_whole("radius", effort.radius, 1, MAX_RADIUS)


def _require_optional_tree(tree: Tree | None) -> None:
    if tree is not None:
        require_kind("tree", tree, Tree)


def _best(searches: Sequence[Search]) -> Search:
    return max(searches, key=lambda search: search.score)


def _with_support(tree: Tree, replicates: Sequence[Tree]) -> Tree:
    counts = Counter(split for each in replicates for split in each.splits().values())
    labels = list(tree.labels)
    for node, split in tree.splits().items():
        labels[node] = labels[node] or f"{100 * counts[split] / len(replicates):.0f}"
    return replace(tree, labels=tuple(labels))
