"""RAxML on the Cell, by Stamatakis, Blagojevic, Nikolopoulos and Antonopoulos, simulated."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any

import streamlang as sl
from streamlang.app import Paper, Plot

from .kernels.round import REARRANGE, Search, advance
from .search.problem import Problem
from .search.stages import MAX_CATEGORIES, Effort
from .simulation import simulate

_TAXA, _SITES, _DISTINCT = 42, 1167, 4
_MEAN_BRANCH = 0.0047  # which leaves about 250 patterns
_RADIUS = 5  # the least that the paper uses

_NAIVE: dict[str, Any] = {
    "offload": "newview",
    "library_math": True,
    "branch_free": False,
    "double_buffering": False,
    "vectorise": False,
    "signalling": "mailbox",
}
_STEPS: dict[str, dict[str, Any]] = {
    "offload": _NAIVE,
    "math": {"library_math": False},
    "branch": {"branch_free": True},
    "buffer": {"double_buffering": True},
    "simd": {"vectorise": True},
    "signal": {"signalling": "dma"},
    "all": {"offload": "newview+makenewz+evaluate+optimize_site_rates"},
}
_LADDER = dict(zip(_STEPS, accumulate(_STEPS.values(), lambda a, b: a | b), strict=True))
_BOOTSTRAPS = (1, 8, 16, 32)
_PUBLISHED = {
    "offload/w1b1": 2.845, "math/w1b1": 1.694, "branch/w1b1": 1.343, "buffer/w1b1": 1.282,
    "simd/w1b1": 1.065, "signal/w1b1": 1.057, "all/w1b1": 0.721, "ppe/w2b8": 5.391,
    "multigrain/b1": 0.498, "multigrain/b8": 0.943,
}  # fmt: skip


def _before_rearranging(problem: Problem) -> list[Search]:
    """Bootstrap replicates, advanced on this machine to their first round of rearrangements."""
    step, searches = sl.compile(advance, nodes=1), []
    rates: Any = [1.0] * MAX_CATEGORIES  # as many as the paper has
    for number in range(_DISTINCT):
        search = problem.replicate(2007, number, Effort(_RADIUS))
        search = replace(search, category_rates=rates)
        while search.stages[search.stage].action != REARRANGE:
            (search,) = problem.advanced(step, [search])
        searches.append(search)
    return searches


def _simulate(machine: Mapping[str, Any], progress: Callable[[float], None]) -> dict[str, float]:
    alignment, _ = simulate(_TAXA, _SITES, 2007, mean_branch=_MEAN_BRANCH)
    problem = Problem(alignment, "GTR+CAT")
    searches = _before_rearranging(problem)
    runs = {"ppe/w1b1": ({"offload": "nothing"}, 1, 1), "ppe/w2b8": ({"offload": "nothing"}, 2, 8)}
    for workers, bootstraps in ((1, 1), (2, 8)):
        name = f"w{workers}b{bootstraps}"
        runs |= {f"{step}/{name}": (x, workers, bootstraps) for step, x in _LADDER.items()}
    runs |= {f"multigrain/b{count}": (_LADDER["all"], 8, count) for count in _BOOTSTRAPS}
    seconds = {}
    for done, (name, (options, nodes, bootstraps)) in enumerate(runs.items(), 1):
        strategy = "multigrain" if name.startswith("multigrain") else "dynamic"
        rounds = sl.compile(advance, "cell", nodes, strategy, machine={**options, **machine})
        # Each replicate in turn, so that one bootstrap is a mean one.
        batches = (
            [[x] for x in searches] if bootstraps == 1 else [searches * (bootstraps // _DISTINCT)]
        )
        reports = [rounds.run(x, problem.patterns, problem.knobs).report for x in batches]
        seconds[name] = sum(report["seconds"] for report in reports) / len(reports)
        progress(done / len(runs))
    return {name: time / seconds["ppe/w1b1"] for name, time in seconds.items()}


def _plots(values: Mapping[str, float]) -> list[Plot]:
    def ladder(column: str, known: Mapping[str, float]) -> dict[str, Any]:
        names = enumerate(f"{step}/{column}" for step in ("ppe", *_STEPS))
        return {"time": [(k, known[name]) for k, name in names if name in known]}

    def multigrain(known: Mapping[str, float]) -> dict[str, Any]:
        names = ((count, f"multigrain/b{count}") for count in _BOOTSTRAPS)
        return {"time": [(count, known[name]) for count, name in names if name in known]}

    unit = "time, as a multiple of one bootstrap's on the PPE"
    steps = [
        Plot(
            title=title,
            x_label="each step adds to those before",
            y_label=unit,
            curves=ladder(column, values),
            published=ladder(column, _PUBLISHED),
            x_names=["ppe", *_STEPS],
        )
        for column, title in (
            ("w1b1", "1 worker, 1 bootstrap"),
            ("w2b8", "2 workers, 8 bootstraps"),
        )
    ]
    curves: Any = {"curves": multigrain(values), "published": multigrain(_PUBLISHED)}
    return [
        *steps,
        Plot(title="multigrain on 8 SPEs", x_label="bootstraps", y_label=unit, **curves),
    ]


PAPER = Paper(
    title="Stamatakis, Blagojevic, Nikolopoulos and Antonopoulos, RAxML on the Cell, 2007",
    method=(
        f"The phylo app's bootstraps under GTR+CAT, on {_TAXA} made-up taxa and {_SITES:,} sites,\n"
        f"for w workers and b bootstraps. The sample is one round of rearrangements of {_DISTINCT} "
        "replicates.\nTimes are multiples of one bootstrap's on the PPE alone."
    ),
    published=_PUBLISHED,
    simulate=_simulate,
    plots=_plots,
)
