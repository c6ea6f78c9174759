"""Optimises branch lengths, the model's parameters and the sites' rates, on a fixed topology."""

import math

import streamlang as sl

from .sites import Sites, site_count
from .substitution import Numbers, decompose, gamma_rates, scalar_exp
from .tree import Tree, outdate, score_at, smooth

SLOWEST_SITE, FASTEST_SITE = 0.02, 12.0
_MOST_PASSES = 200
_MOST_STRIDES = 8
# In the logarithm of a parameter.
_PROBE, _LONGEST_STRIDE = 0.02, 1.0


@sl.record
class Knob:
    """A free parameter. It may stand in two places, as the two transitions of HKY do."""

    place: sl.i32
    twin: sl.i32
    least: sl.f64
    most: sl.f64


@sl.kernel(checked=False, inline=False)
def apply_model(sites: Sites, tree: Tree, parameters: Numbers) -> None:
    decompose(parameters, sites.spectrum)
    if sites.classes > 1:
        gamma_rates(parameters[len(parameters) - 1], sites.rates)
    outdate(tree)


@sl.kernel(checked=False, inline=False)
def fit(
    sites: Sites,
    tree: Tree,
    parameters: Numbers,
    knobs: sl.Array[Knob],
    moves_branches: bool,
    tolerance: sl.f64,
) -> sl.f64:
    """Takes the branches and each knob in turn, until a pass gains less than `tolerance`."""
    score = score_at(sites, tree, 0)
    for _ in range(_MOST_PASSES):
        before = score
        if moves_branches:
            score = smooth(sites, tree)
        for knob in knobs:
            is_idle = knob.place == len(parameters) - 1 and sites.classes == 1
            if not is_idle:
                score = _turn(sites, tree, parameters, knob, score)
        if not score - before > tolerance:
            break
    return score


@sl.kernel(checked=False)
def _turn(sites: Sites, tree: Tree, parameters: Numbers, knob: Knob, score: sl.f64) -> sl.f64:
    """Strides to the peak of a parabola through three scores, and again if that was far."""
    for _ in range(_MOST_STRIDES):
        value = parameters[knob.place]
        below = _score_with(sites, tree, parameters, knob, value * math.exp(-_PROBE))
        above = _score_with(sites, tree, parameters, knob, value * math.exp(_PROBE))
        slope, bend = (above - below) / (2 * _PROBE), (2 * score - above - below) / _PROBE**2
        stride = slope / max(bend, abs(slope) / _LONGEST_STRIDE, 1e-9)
        while True:
            moved = min(max(value * scalar_exp(stride), knob.least), knob.most)
            found = _score_with(sites, tree, parameters, knob, moved)
            if found >= score or stride == 0:
                break
            stride = stride / 4 if abs(stride) > _PROBE else 0.0
        gain, score = found - score, found
        if abs(stride) < _LONGEST_STRIDE / 2 or not gain > 1e-4:
            break
    return score


@sl.kernel(checked=False, inline=False)
def _score_with(sites: Sites, tree: Tree, parameters: Numbers, knob: Knob, value: sl.f64) -> sl.f64:
    parameters[knob.place] = parameters[knob.twin] = value
    apply_model(sites, tree, parameters)
    return score_at(sites, tree, 0)


@sl.kernel(checked=False, inline=False)
def optimize_site_rates(
    sites: Sites, tree: Tree, category_of: sl.Array[sl.i32], rates: Numbers, prior: sl.f64
) -> None:
    """Gives each pattern its most probable rate, of some that rise by equal factors.

    `prior` is the weight of an exponential prior. `sites` has one segment. The rates are then
    scaled to a mean of 1.
    """
    count = site_count(sites)
    best, chosen = sl.scratch(sl.f64, count), sl.scratch(sl.i32, count)
    for k in range(len(rates)):
        rise = math.log(FASTEST_SITE / SLOWEST_SITE) * k / (len(rates) - 1)
        sites.rates[0] = rates[k] = SLOWEST_SITE * scalar_exp(rise)
        outdate(tree)
        score_at(sites, tree, 0)
        for site in sl.parallel(count):
            score = sites.scores[site] + prior * (rise - rates[k])
            better = k == 0 or score > best[site]
            chosen[site] = k if better else chosen[site]
            best[site] = score if better else best[site]
    total = weight = 0.0
    for site, pattern in enumerate(sites.pattern_at):
        if pattern >= 0:
            category_of[pattern] = chosen[site]
            total += rates[chosen[site]] * sites.weights[site]
            weight += sites.weights[site]
    for k in range(len(rates)):
        rates[k] *= weight / total
