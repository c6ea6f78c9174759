"""The programs of `bench state` agree with their peers, which each row checks before it times."""

import numpy as np
import pytest

from streamlang.bench import state


@pytest.mark.slow
def test_every_row_on_small_inputs():
    for peer in "numba", "polars", "scipy":
        pytest.importorskip(peer)
    rng = np.random.default_rng(0)
    rows = [*state.filters(rng, 4096), *state.loops(rng, 4096), *state.totals(rng, 4096, 100)]
    rows += state.heavy_step(rng, 4096)
    assert len({row.name for row in rows if row.ratio > 0}) == 9
