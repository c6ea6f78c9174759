import io
import random
import re
import sys
from itertools import combinations
from xml.etree import ElementTree

import pytest
from matplotlib.image import imread

import streamlang as sl
from streamlang.pictures.graph_layout import Link, lay_out
from streamlang.pictures.graph_picture import to_dot, to_png, to_svg
from streamlang.pictures.style import colour, duration, node_names, printable, tint

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def loop(make_plan):
    stages = [("split", []), ("low", [0]), ("high", [1, 2]), ("join", []), ("taps", [])]
    edges = [(0, 1), (0, 2), (1, 3), (2, 3), (3, 0, "feedback"), (4, 1, "fixed"), (2, 2)]
    return make_plan(stages, edges, nodes=4)


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def test_the_svg_colours_each_stage_by_its_nodes_and_has_a_legend(loop):
    svg = to_svg(loop)
    boxes = ElementTree.fromstring(svg).iter(f"{SVG}rect")
    fills = {box.findtext(f"{SVG}title"): box.get("fill") for box in boxes}
    assert fills["low\nnode 0 · 2.00 ms"] == tint(colour(0))
    assert (fills["node 1"], fills["node 2"]) == (colour(1), colour(2))
    assert {"node 0", "node 1", "node 2", "nodes 1-2 · 2.00 ms", "split"} <= set(texts(svg))
    assert "Unused: node 3." in svg and "Dashed: feedback." in svg


def test_a_fused_stage_wraps_between_names(make_plan):
    plan = make_plan([("low_pass+demodulate+equalise", [0])], [])
    assert {"low_pass + demodulate +", "equalise"} <= set(texts(to_svg(plan)))


def test_the_dot_has_every_stage_and_edge(loop):
    dot = to_dot(loop)
    assert re.findall(r"s(\d) -> s(\d)", dot) == [
        (str(edge["source"]), str(edge["target"])) for edge in loop["edges"]
    ]
    assert re.search(r"s3 -> s0 .*dashed", dot) and re.search(r"s4 -> s1 .*dotted", dot)
    assert f'fillcolor="{tint(colour(1))}:{tint(colour(2))}"' in dot


def test_the_png_shows_the_nodes_colours(loop):
    pixels = (imread(io.BytesIO(to_png(loop)))[..., :3] * 255).round()
    shown = [(pixels == list(bytes.fromhex(colour(k)[1:]))).all(axis=2).any() for k in range(4)]
    assert shown == [True, True, True, False]


def test_only_the_png_needs_matplotlib(loop, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "low" in texts(to_svg(loop))
    with pytest.raises(sl.InputError, match=r"streamlang\[plot\]"):
        to_png(loop)


def test_names_stay_text(make_plan, hostile):
    plan = make_plan([(hostile, [0]), ("b", [1])], [(0, 1)], program=hostile)
    root = ElementTree.fromstring(to_svg(plan).encode())
    assert root.findtext(f".//{SVG}title").startswith(printable(hostile))
    assert {x.tag.removeprefix(SVG) for x in root.iter()} == {
        "svg",
        "rect",
        "text",
        "path",
        "title",
    }
    outside_strings = re.sub(r'"(\\.|[^"\\])*"', "", to_dot(plan))
    assert "script" not in outside_strings and '"' not in outside_strings
    assert to_png(plan).startswith(b"\x89PNG")


@pytest.mark.parametrize("seed", range(12))
def test_boxes_never_overlap_and_links_join_them(seed):
    rng = random.Random(seed)
    sizes = {k: (rng.uniform(50, 200), rng.uniform(25, 70)) for k in range(rng.randint(1, 40))}
    links = [Link(rng.randrange(k), k, 30, False) for k in list(sizes)[1:] for _ in range(k % 3)]
    links += [Link(k, rng.randint(0, k), 30, True) for k in list(sizes)[::7]]
    layout = lay_out(sizes, links)

    def distance(point, key):
        """How far outside a box a point is."""
        return max(abs(point[i] - layout.centres[key][i]) - sizes[key][i] / 2 for i in (0, 1))

    for a, b in combinations(sizes, 2):
        gaps = [abs(layout.centres[a][i] - layout.centres[b][i]) for i in (0, 1)]
        assert any(gaps[i] > (sizes[a][i] + sizes[b][i]) / 2 for i in (0, 1))
    for link, route in zip(links, layout.routes, strict=True):
        assert distance(route.points[0], link.source) == pytest.approx(0, abs=1e-6)
        assert distance(route.points[-1], link.target) == pytest.approx(0, abs=1e-6)
        assert all(distance(point, key) > -1e-6 for point in route.points for key in sizes)
        assert all(
            -1 < x < layout.width + 1 and -1 < y < layout.height + 1 for x, y in route.points
        )
        assert link.backward or route.points[0][1] < route.points[-1][1]


def test_crossed_links_are_untangled():
    pairs = [(0, 3), (0, 4), (1, 5), (2, 4)]
    sizes = dict.fromkeys(range(6), (60, 30))
    at = lay_out(sizes, [Link(*pair, 0, False) for pair in pairs]).centres
    for (a, b), (c, d) in combinations(pairs, 2):
        assert (at[a][0] - at[c][0]) * (at[b][0] - at[d][0]) >= 0


def test_wording():
    assert list(map(duration, [0, 4e-7, 0.0009996, 0.01234, 250])) == [
        "0 s", "400 ns", "1.00 ms", "12.3 ms", "250 s",
    ]  # fmt: skip
    assert (node_names([2]), node_names([6, 0, 1, 2])) == ("node 2", "nodes 0-2, 6")
    assert len({colour(node) for node in range(128)}) == 128
