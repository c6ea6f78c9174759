import csv
import io
import json
import sys
from html.parser import HTMLParser

import pytest

import streamlang as sl
from streamlang.comparison.charts import timeline_chart
from streamlang.comparison.compare import Comparison
from streamlang.pictures.drawing import Box, tolerating_missing_glyphs
from streamlang.pictures.style import colour, printable


@pytest.fixture
def make_comparison(make_report):
    def make(name="work", most=16, seconds=1.0):
        plans = [("native", 1, "single", 1), ("native", 2, "parallel", 1.6)]
        plans += [("native", 2, "auto", 1.25), ("imagine", 1, "single", 1)]
        plans += [("imagine", most, "pipelined", 8)]
        rows = [
            make_report(backend, nodes, strategy, seconds / gain, name)
            | {"speedup": gain, "efficiency": gain / nodes, "timed_runs": 5 * (backend == "native")}
            | {"bound_seconds": seconds / nodes}
            | (
                {"communication_seconds": seconds / gain / 4, "busy_speedup": gain}
                if backend == "imagine"
                else {}
            )
            for backend, nodes, strategy, gain in plans
        ]
        return Comparison(name, rows)

    return make


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


def test_the_table_keeps_simulated_and_measured_times_apart(make_comparison, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text = str(make_comparison())
    measured, simulated = " ".join(text.split()).split("work on imagine: simulated time")
    assert measured.startswith("work on native: measured time, best of 5 runs")
    assert "parallel 2 625 ms 500 ms 500 ms 1.60x 80%" in measured
    assert "parallel 2 4.10 kB 100% 50%" in measured
    assert "auto (dynamic) on 2 nodes work limits node 0." in measured
    assert "Fastest: parallel on 2 nodes, 1.60x" in measured
    assert "pipelined 16 125 ms 100 ms 62.5 ms 8.00x 50%" in simulated
    assert "pipelined 16 61.4 kB 25% █▅▃▃▂" in simulated and "6-100%" in simulated
    assert max(map(len, text.splitlines())) <= 80
    monkeypatch.setenv("COLUMNS", "140")
    assert "1.60x 80% 4.10 kB 100% 50%" in " ".join(str(make_comparison()).split())


def test_more_threads_than_cores_are_pointed_out(make_comparison, monkeypatch):
    for cores, mentions in [(1, 1), (2, 0)]:
        monkeypatch.setattr("streamlang.comparison.summary.available_cores", lambda n=cores: n)
        assert make_comparison().to_html().count("only take turns") == mentions


def test_a_tiny_input_is_pointed_out(make_comparison):
    assert "too small" not in make_comparison().to_html()
    assert make_comparison(seconds=0.001).to_html().count("too small") == 1


def test_the_baseline_is_not_beaten_by_itself(make_comparison):
    comparison = make_comparison()
    comparison.rows[2].update(chosen="single", seconds=0.1)
    assert "Fastest: parallel on 2 nodes" in str(comparison)


def test_json_and_csv_have_every_row(make_comparison):
    comparison = make_comparison()
    assert json.loads(comparison.to_json()) == comparison.rows
    rows = list(csv.DictReader(io.StringIO(comparison.to_csv())))
    assert [row["simulated"] for row in rows] == ["False"] * 3 + ["True"] * 2
    shown = [rows[1][name] for name in ("speedup", "seconds", "busy_0", "busy_1", "busy_15")]
    assert shown == ["1.6", "0.625", "1.0", "0.5", ""]


def test_the_trace_has_a_process_for_each_row_and_a_thread_for_each_node(make_comparison):
    events = json.loads(make_comparison().to_trace())["traceEvents"]
    processes = [x["args"]["name"] for x in events if x["name"] == "process_name"]
    assert processes[2:4] == [
        "native: auto (dynamic) on 2 nodes",
        "imagine (simulated): single on 1 node",
    ]
    threads = {x["tid"]: x["args"]["name"] for x in events if x["name"] == "thread_name"}
    assert len(threads) == 1 + 2 + 2 + 1 + 16
    spans = [(threads[x["tid"]], x["ts"], x["dur"]) for x in events if x["ph"] == "X"]
    assert spans[1:3] == [("node 0", 0, 625_000), ("node 1", 312_500, 312_500)]


def test_the_page_is_self_contained_and_needs_no_matplotlib(make_comparison, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    html = make_comparison().to_html()
    page = Page(html)
    assert page.tags.count("svg") == 2 * 2 + 5 * 2  # charts for each backend and for each row
    anchors = {f"#{value}" for name, value in page.attributes if name == "id"}
    links = {value for name, value in page.attributes if name in ("href", "src")}
    assert links == anchors | {"data:,"} and "url(" not in html
    assert {"imagine: simulated time", "plan of work", "1.60x", "50% busy"} <= set(page.texts)
    with pytest.raises(sl.InputError, match=r"streamlang\[plot\]"):
        make_comparison().plot()


def test_a_notebook_shows_tables_and_charts(make_comparison):
    tags = Page(make_comparison()._repr_html_()).tags
    assert (tags.count("table"), tags.count("svg"), tags.count("body")) == (2, 4, 0)


def test_the_plot_has_a_panel_for_each_backend(make_comparison):
    figure = make_comparison().plot()
    native, imagine = figure.axes
    curves = {line.get_label(): line.get_xydata().tolist() for line in native.lines}
    assert curves["parallel"] == [[1, 1], [2, 1.6]] and curves["ideal"] == [[1, 1], [2, 2]]
    assert (imagine.get_title(), imagine.get_xscale()) == ("imagine: simulated time", "log")
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_names_stay_text(make_comparison, hostile):
    comparison, shown = make_comparison(hostile), printable(hostile)
    assert "\x1b" not in str(comparison) and str(comparison).startswith(shown)
    for html in (comparison.to_html(), comparison._repr_html_()):
        page = Page(html.encode().decode())
        assert "script" not in page.tags and f"{shown} limits node 0." in page.texts
    assert json.loads(comparison.to_json().encode())[0]["program"] == hostile
    assert json.loads(comparison.to_trace().encode())["traceEvents"][3]["name"] == hostile
    assert next(csv.DictReader(io.StringIO(comparison.to_csv())))["program"].startswith("'=</")
    with tolerating_missing_glyphs():
        assert comparison.plot()._repr_png_().startswith(b"\x89PNG")


def test_runs_that_take_no_time_still_render(make_comparison):
    comparison = make_comparison(seconds=0.0, most=128)
    assert "0 s" in str(comparison) and "0 s" in Page(comparison.to_html()).texts


def test_a_timeline_joins_spans_too_small_to_see_but_shows_a_pause(make_report):
    starts = [k / 20_000 + 0.5 * (k >= 5000) for k in range(10_000)]
    spans = [{"node": 0, "stage": "k", "start": x, "end": x + 4e-5, "records": 1} for x in starts]
    shapes = timeline_chart(make_report(timeline=spans)).shapes
    first, second = (x for x in shapes if isinstance(x, Box) and x.fill == colour(0))
    assert second.x - first.x == pytest.approx(3 * first.width, rel=0.01)
    assert first.tip.startswith("k: 5,000 records")


def test_a_timeline_that_was_cut_short_says_so(make_comparison):
    comparison = make_comparison()
    assert "were recorded" not in comparison.to_html()
    comparison.rows[1]["timeline"].pop()
    assert comparison.to_html().count("were recorded") == 1
