"""However a run on a card ends, its arguments are freed without waiting for a collection."""

import pytest
from letting_go import ENDINGS


@pytest.mark.parametrize("strategy", ["single", "balanced"])
@pytest.mark.parametrize("ending", ENDINGS, ids=lambda ending: ending.__name__)
@pytest.mark.slow
def test_a_run(card, ending, strategy):
    assert ending({"backend": "cuda", "strategy": strategy}) == []
