"""The bench of ten times the input, on inputs far too small for its figures to mean anything."""

from pathlib import Path

from streamlang.apps.phylo import Alignment, Tree

from streamlang.bench import scaling
from streamlang.runtime.plugins import plugins


def test_every_app_has_a_case():
    assert set(scaling.CASES) == set(plugins("app"))


def test_a_row_gives_both_peaks_of_memory():
    row = scaling.measure("route", scaling.Case(2))
    assert row.name.startswith("scaling: route") and row.note.count(" MB") == 2


def test_the_made_up_alignment_fits_its_tree(tmp_path):
    alignment, *_, tree = scaling.CASES["phylo"].arguments([str(tmp_path / "example")], 30)
    names = Alignment.read(alignment).names
    assert all(f"{name}:" in Path(tree).read_text() for name in names) and Tree.read(tree)
