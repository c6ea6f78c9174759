"""Searches, bootstraps and checkpoints."""

import itertools
import re
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from mutations import mutants
from streamlang.apps.phylo import Alignment, Analysis, Tree, simulate
from streamlang.apps.phylo.kernels.round import (
    BUILD,
    FIT_ALL,
    RATE_SITES,
    REARRANGE,
    SHAKE,
    Stage,
    advance,
)
from streamlang.apps.phylo.search import calls, checkpoints
from streamlang.apps.phylo.search.problem import Problem
from streamlang.apps.phylo.search.stages import Effort

import streamlang as sl
from streamlang.ir.graph import Map
from streamlang.ir.statements import Parallel
from streamlang.ir.walk import contains, functions_of

DATA, TRUE_TREE = simulate(14, 300, seed=3)


@cache
def compiled(**settings):
    executable = sl.compile(advance, **settings)
    return lambda _: executable


def analysis(alignment=DATA, model=None, **options):
    return Analysis(alignment, model, compile=compiled(nodes=1), **options)


def splits(tree):
    return set(tree.splits().values())


def ladder(names):
    return Tree.parse("(" * (len(names) - 1) + f"{names[0]},{'),'.join(names[1:])});")


def all_trees(names):
    """Every unrooted topology: the first taxon beside every rooted tree of the others."""

    def hung(tree, name):
        yield tree, name
        if isinstance(tree, tuple):
            yield from ((x, tree[1]) for x in hung(tree[0], name))
            yield from ((tree[0], x) for x in hung(tree[1], name))

    trees = [names[1]]
    for name in names[2:]:
        trees = [bigger for tree in trees for bigger in hung(tree, name)]
    return [Tree.parse(f"{(names[0], tree)};") for tree in trees]


def test_a_search_finds_the_best_of_all_105_trees():
    alignment = simulate(6, 80, seed=5, mean_branch=0.3)[0]
    own, trees = analysis(alignment, "K80{3}+G4{1}"), all_trees(alignment.names)
    best = max(own.optimize(tree).log_likelihood for tree in trees)
    assert len(trees) == 105
    assert own.search(trees[0], shakes=0).log_likelihood == pytest.approx(best, abs=0.01)


@pytest.mark.parametrize("model", ["GTR+G4", "GTR+CAT", "HKY", "TIM2+I+G4", "TNe+I"])
@pytest.mark.parametrize("start", [None, ladder(DATA.names), Tree.parse(f"{DATA.names};")])
def test_a_search_does_as_well_as_the_true_tree(model, start):
    result = analysis(model=model).search(start)
    truth = analysis(model=model.replace("CAT", "G4")).optimize(TRUE_TREE)
    assert result.log_likelihood > truth.log_likelihood - 0.02
    again = analysis(model=result.model).evaluate(Tree.parse(result.tree.newick()))
    assert again.log_likelihood == pytest.approx(result.log_likelihood, abs=1e-4)


def test_a_protein_search_does_as_well_as_the_true_tree():
    alignment, tree = simulate(8, 100, model="WAG+G4{1}", mean_branch=0.2)
    own = analysis(alignment, "WAG+G4")
    assert own.search(shakes=1).log_likelihood > own.optimize(tree).log_likelihood - 0.02


def test_parsimony_alone_recovers_a_tree_from_clean_data():
    alignment, tree = simulate(10, 20_000, seed=2, model="JC", mean_branch=0.01)
    problem = Problem(alignment)
    starts = [problem.search(1, number, Effort()) for number in range(3)]
    assert starts[0].stages[0].action == BUILD
    built = problem.advanced(compiled(nodes=1)(advance), starts)
    assert all(splits(problem.tree_of(search)) == splits(tree) for search in built)
    assert len({search.links.tobytes() for search in built}) == 3  # each in its own order


def test_the_cutoff_follows_the_mean_shortfall_and_spares_the_worst_trials():
    problem, found = Problem(simulate(30, 300)[0]), {}
    for cutoff in (True, False):
        search = problem.search(1, 0, Effort(cutoff=cutoff, shakes=0))
        while search.stage < len(search.stages):
            action, before = search.stages[search.stage].action, search.cutoff
            (search,) = problem.advanced(compiled(nodes=1)(advance), [search])
            assert (search.cutoff != before) == (action == REARRANGE)
        found[cutoff] = search
    assert 0 < found[True].cutoff < found[False].cutoff / 2
    assert found[True].score == pytest.approx(found[False].score, abs=0.1)


def test_more_starts_and_shakes_never_lose():
    own = analysis(simulate(25, 60, seed=4, mean_branch=0.2)[0], "JC")
    plain = own.search(shakes=0, radius=1).log_likelihood
    assert own.search(shakes=0, radius=1, starts=6).log_likelihood > plain
    assert own.search(radius=1).log_likelihood > plain


@pytest.mark.parametrize("rows", [["ACGT"] * 3, ["A"] * 5, ["A---", "-C--", "--G-", "---T"]])
@pytest.mark.parametrize("model", [None, "K3P+I+G4", "auto"])
def test_data_that_say_nothing_still_give_a_tree(rows, model):
    alignment = Alignment({f"t{k}": row for k, row in enumerate(rows)})
    result = analysis(alignment, model).bootstrap(replicates=3)
    assert len(result.tree.tips) == len(rows) and -10 < result.log_likelihood < 1e-9


def test_support_is_the_share_of_replicates_with_each_split():
    result = analysis().bootstrap(replicates=10)
    assert result.log_likelihood == analysis().search().log_likelihood
    assert len({tree.newick() for tree in result.replicates}) == 10
    supports = []
    for node, split in result.tree.splits().items():
        if node not in result.tree.tips:
            supports.append(int(result.tree.labels[node]))
            assert supports[-1] == 10 * sum(split in splits(tree) for tree in result.replicates)
    assert len(supports) == 11 and min(supports) < max(supports) == 100
    given = analysis().bootstrap(ladder(DATA.names), replicates=3)
    assert splits(given.tree) == splits(ladder(DATA.names))
    assert given.replicates == result.replicates[:3]


@pytest.mark.slow
def test_a_seed_fixes_the_result_under_every_plan():
    def run(seed=7, **settings):
        own = Analysis(DATA, compile=compiled(**settings))
        return own.bootstrap(replicates=2, starts=2, shakes=2, seed=seed)

    expected = run(nodes=1)
    for nodes, strategy in [(2, "auto"), (3, "dynamic"), (2, "parallel"), (2, "multigrain")]:
        assert run(nodes=nodes, strategy=strategy) == expected
    assert run(seed=8, nodes=1).replicates != expected.replicates


def test_several_rounds_in_one_call_are_as_one_in_each():
    problem, program = Problem(DATA, "GTR+CAT"), compiled(nodes=1)(advance)
    stepped = start = problem.search(1, 0, Effort())
    while stepped.stage < len(stepped.stages):
        (stepped,) = problem.advanced(program, [stepped])
    (whole,) = problem.advanced(program, [replace(start, rounds=1000)])
    assert all(
        np.array_equal(x, vars(whole)[name])
        for name, x in vars(replace(stepped, rounds=1000)).items()
    )


def test_a_long_search_keeps_pace_with_short_ones(monkeypatch):
    monkeypatch.setattr(calls, "_ROUNDS_PER_CALL", 30)
    problem, program, sizes = Problem(DATA), compiled(nodes=1)(advance), []
    searches = [problem.replicate(1, k, Effort()) for k in range(6)]
    searches.append(problem.search(1, 0, Effort()))
    for _ in calls.advancing(problem, program, searches):
        sizes.append(sum(x.stage < len(x.stages) for x in searches))
    assert 1 < len(sizes) < 6 and 1 not in sizes


@pytest.mark.slow
def test_the_interpreter_agrees_and_finds_no_bad_index():
    problem = Problem(simulate(5, 7, mean_branch=0.5)[0], "K80+I+G2{1}")
    stages = [
        Stage(BUILD),
        Stage(FIT_ALL, classes=2, tolerance=np.inf, is_peak=True),
        Stage(RATE_SITES),
        Stage(SHAKE, by_category=True, radius=1),
        Stage(REARRANGE, radius=2),
    ]
    search = replace(problem.search(1, 0, Effort()), stages=stages, category_rates=np.ones(2))
    programs = [compiled(backend=name, nodes=1)(advance) for name in ("native", "interp")]
    for _ in stages:
        (search,), (slow,) = (problem.advanced(program, [search]) for program in programs)
        assert all(np.array_equal(x, vars(slow)[name]) for name, x in vars(search).items())


def test_the_likelihood_kernels_stay_calls_with_site_loops():
    (node,) = [x for x in advance.trace({}).operators if isinstance(x, Map)]
    functions = {function.name: function for function in functions_of(node.task.function)}
    for name in ("newview", "makenewz", "evaluate", "optimize_site_rates"):
        assert functions[name].hints.inline is False
        assert any(contains(x.body, Parallel) for x in functions_of(functions[name]))


class Killed(Exception):
    pass


def killer(rounds):
    calls = itertools.count(1)

    def progress(fraction):
        assert 0 <= fraction <= 1
        if next(calls) == rounds:
            raise Killed

    return progress


@pytest.fixture
def eager(monkeypatch):
    """Checkpoints are written after every round."""
    monkeypatch.setattr(checkpoints, "_PATIENCE", 0)
    monkeypatch.setattr(checkpoints, "_MOST_TIME_WRITING", np.inf)


@pytest.mark.parametrize("name", [None, "state"])
def test_resuming_gives_the_uninterrupted_result(name, tmp_path, monkeypatch, eager):
    monkeypatch.setattr(checkpoints, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(calls, "_ROUNDS_PER_CALL", 3)
    told, options = [], {"replicates": 2, "shakes": 3}
    expected = analysis(progress=told.append).bootstrap(**options)
    resumed = partial(analysis, checkpoint=name and tmp_path / name, resume=True)
    for _ in range(3):
        with pytest.raises(Killed):
            resumed(progress=killer(2)).bootstrap(**options)
    rest = []
    assert resumed(progress=rest.append).bootstrap(**options) == expected
    assert rest == told[6:] and rest[-1] == 1
    assert [x.name for x in tmp_path.rglob("*") if x.is_file()] == [name] * bool(name)


def test_a_checkpoint_is_neither_misused_nor_lost(tmp_path, eager):
    path = tmp_path / "state"

    def refused(complaint, seed=1, **options):
        before = path.read_bytes()
        with pytest.raises(sl.InputError, match=f"{re.escape(str(path))}: .*{complaint}"):
            analysis(checkpoint=path, **options).search(seed=seed)
        assert path.read_bytes() == before

    with pytest.raises(Killed):
        analysis(checkpoint=path, progress=killer(3)).search()
    refused("unfinished run; add --resume")
    refused("of a run with another", resume=True, seed=2)
    refused("of a run with another", resume=True, model="HKY+G4")
    whole = path.read_bytes()
    for damaged in (b"", b"my notes", whole[:-40], whole[:900] + b"\xff" * 50 + whole[950:]):
        path.write_bytes(damaged)
        refused("damaged", resume=True)
        refused("damaged")
    with path.open("wb") as file:
        np.savez(file, version=checkpoints.VERSION + 1)
    refused("needs a newer streamlang", resume=True)
    path.write_bytes(whole)
    analysis(checkpoint=path, resume=True).search()
    analysis(checkpoint=path).search(seed=2)  # the run that it held has ended


def test_a_stored_checkpoint_resumes_and_no_damage_to_it_goes_unseen(tmp_path):
    five = {"a": "ACGTACGT", "b": "ACGAACGT", "c": "AGGAACTT", "d": "AGGTCCTT", "e": "TGGTCCTA"}
    path, stored = tmp_path / "state", (Path(__file__).parent / "search.v1.npz").read_bytes()
    resumed = Analysis(Alignment(five), "JC+G4", checkpoint=path, resume=True)
    afresh = resumed.search(shakes=1)
    path.write_bytes(stored)
    expected = resumed.search(shakes=1)
    assert expected.log_likelihood == pytest.approx(afresh.log_likelihood, abs=0.01)
    for label, mutant in mutants(stored, 60):
        path.write_bytes(mutant)
        try:
            assert resumed.search(shakes=1) == expected, label
        except sl.InputError as error:
            assert "cannot use this checkpoint" in str(error) and path.read_bytes() == mutant, label


@pytest.mark.parametrize(("name", "problem"), [("notes", "is damaged"), ("no/file", "is missing")])
def test_a_bad_checkpoint_is_refused_before_a_model_is_chosen(tmp_path, name, problem):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(sl.InputError, match=problem):
        Analysis(DATA, "auto", compile=None, checkpoint=tmp_path / name).search()
