import json

import pytest
from command_line import streamlang
from streamlang.apps.route.paper import PAPER


@pytest.mark.slow
def test_the_study_is_reproduced_and_continued(tmp_path):
    finished = streamlang(f"reproduce imagine --json - --plot {tmp_path}/plot.svg")
    values = json.loads(finished.out)
    for name, published in PAPER.published.items():
        assert values[name] == pytest.approx(published, rel=0.02 if "speedup" in name else 0.25)
    assert values["parallel/p1024/e8192/n16/by_makespan"] > 15
    assert values["pipelined/p8/e32/n16/speedup"] < 8  # two entries leave six clusters idle
    assert "52,325" in finished.err and "Imagines" in (tmp_path / "plot.svg").read_text()
