"""A search as a record, and the program that advances each search of a stream by one round.

A round is a pure function of the record, so it does not matter where it runs or whether the
record has been to disk since the last.
"""

import math

import streamlang as sl

from .fitting import Knob, apply_model, fit, optimize_site_rates
from .parsimony import add_stepwise
from .rearranging import Reach, rearrange, spare_nodes
from .sites import Patterns, lay_out
from .substitution import Numbers
from .tree import Ports, Tree, copy_branches

# What a stage does.
BUILD, RATE_SITES, FIT_MODEL, FIT_ALL, REARRANGE = range(5)


@sl.record
class Stage:
    """One round of a search. Rearranging is repeated for as long as it finds a better tree."""

    action: sl.i32
    classes: sl.i32 = 1  # of GAMMA rates
    by_category: bool = False  # whether rates are CAT's
    tolerance: sl.f64 = 0.0  # of a fit, in log units
    radius: sl.i32 = 0
    margin: sl.f64 = 0.0
    cuts_off: bool = True
    if_improved: sl.i32 = 0  # the stage to go on with


@sl.record
class Search:
    stages: sl.Array[Stage]
    stage: sl.i32  # the next; the search has ended when there is none
    weights: sl.Array[sl.i32]  # of the patterns
    order: Ports  # in which the taxa are added
    links: Ports
    lengths: Numbers
    parameters: Numbers
    category_of: sl.Array[sl.i32]
    category_rates: Numbers
    cutoff: sl.f64 = math.inf
    score: sl.f64 = -math.inf


# The fields that a round may change.
PROGRESS = (
    "stage", "links", "lengths", "parameters", "category_of", "category_rates", "cutoff", "score"
)  # fmt: skip


@sl.kernel(checked=False, lanes=1)
def search_round(search: Search, patterns: Patterns, knobs: sl.Array[Knob]) -> Search:
    stage, taxa = search.stages[search.stage], len(patterns.cells)
    ports = len(search.links)
    tree = Tree(
        taxa, sl.scratch(sl.i32, ports), sl.scratch(sl.f64, ports), sl.scratch(sl.i32, ports // 3)
    )
    copy_branches(search.links, search.lengths, tree.links, tree.lengths)
    parameters, rates = _copy(search.parameters), _copy(search.category_rates)
    category_of = sl.scratch(sl.i32, len(search.category_of))
    for pattern, category in enumerate(search.category_of):
        category_of[pattern] = category

    categories, spare = len(rates) if stage.by_category else 1, spare_nodes(stage.radius)
    sites = lay_out(patterns, search.weights, category_of, categories, stage.classes, spare)
    for k in range(categories if stage.by_category else 0):
        sites.rates[k] = rates[k]
    apply_model(sites, tree, parameters)

    score, cutoff, following = search.score, search.cutoff, search.stage + 1
    if stage.action == BUILD:
        add_stepwise(sites, tree, search.order)
    elif stage.action == RATE_SITES:
        optimize_site_rates(sites, tree, category_of, rates)
    elif stage.action == REARRANGE:
        reach = Reach(stage.radius, stage.margin, cutoff if stage.cuts_off else math.inf)
        score, improved, cutoff = rearrange(sites, tree, reach)
        following = stage.if_improved if improved else following
    else:
        score = fit(sites, tree, parameters, knobs, stage.action == FIT_ALL, stage.tolerance)
    return Search(
        stages=search.stages,
        stage=following,
        weights=search.weights,
        order=search.order,
        links=tree.links,
        lengths=tree.lengths,
        parameters=parameters,
        category_of=category_of,
        category_rates=rates,
        cutoff=cutoff,
        score=score,
    )


@sl.kernel(checked=False)
def _copy(numbers: Numbers) -> Numbers:
    copy = sl.scratch(sl.f64, len(numbers))
    for k, number in enumerate(numbers):
        copy[k] = number
    return copy


@sl.program
def advance(
    searches: sl.Stream[Search], patterns: Patterns, knobs: sl.Array[Knob]
) -> sl.Stream[Search]:
    """One round of each search. None of them may have ended."""
    return searches.map(search_round, patterns=patterns, knobs=knobs)
