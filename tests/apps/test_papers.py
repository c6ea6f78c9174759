"""The longer reproductions, on less: `streamlang reproduce` runs the whole of each."""

import json
from itertools import pairwise

import pytest
from command_line import streamlang
from streamlang.apps.fold import paper as gpu
from streamlang.apps.hmm import paper as ixp
from streamlang.apps.phylo import paper as cell


def reproduced(name, folder):
    finished = streamlang(f"reproduce {name} --json - --plot {folder}/plot.svg")
    assert finished.status == 0 and (folder / "plot.svg").stat().st_size > 5000
    return json.loads(finished.out)


@pytest.mark.slow
def test_the_ixps_knee_comes_at_twelve_engines(monkeypatch, tmp_path):
    monkeypatch.setattr(ixp, "_ENGINES", (1, 8, 12, 13, 16))
    monkeypatch.setattr(ixp, "_WHAT_IF", {"together": ixp._WHAT_IF["together"]})
    values = reproduced("ixp", tmp_path)
    for name, published in ixp.PAPER.published.items():
        assert values[name] == pytest.approx(published, rel=0.02 if "over" in name else 0.1)
    assert values["sram/me8/mcells"] > 7.5 * values["sram/me1/mcells"]
    assert values["local/me16/mcells"] > 15.5 * values["local/me1/mcells"]
    assert values["what_if/together/mcells"] > 4 * values["sram/me16/mcells"]


@pytest.mark.slow
def test_each_step_of_the_cells_ladder_gains(monkeypatch, tmp_path):
    for name, value in {"_TAXA": 8, "_DISTINCT": 1, "_MEAN_BRANCH": 0.06}.items():
        monkeypatch.setattr(cell, name, value)
    traced = cell.advance.trace({})  # once, and not for each of the study's twenty machines
    monkeypatch.setattr(cell.advance, "trace", lambda ranks, vet: traced)
    values = reproduced("cell", tmp_path)
    ladder = [values[f"{step}/w1b1"] for step in cell._STEPS]
    assert all(a > b for a, b in pairwise(ladder)) and ladder[0] > 1 > ladder[-1]
    assert values["multigrain/b1"] < ladder[-1] < values["multigrain/b8"] < values["all/w2b8"]


@pytest.mark.slow
def test_the_gpu_gains_from_layout_and_from_its_host(monkeypatch, tmp_path):
    for name, value in {"_LENGTHS": (120,), "_DISTINCT": 1, "_TOGETHER": 4000}.items():
        monkeypatch.setattr(gpu, name, value)
    values = reproduced("gpu", tmp_path)
    assert values["L120/baseline/ms"] == pytest.approx(2.402, rel=0.25)
    assert values["L120/cpu/ms"] > values["L120/baseline/ms"] > 2 * values["L120/memory/ms"]
    assert values["L120/hybrid_over_gpu"] > 1 and values["L120/predicted_share_over_gpu"] > 1
