import json

import numpy as np
import pytest

import streamlang as sl


@sl.kernel
def scaled(x: sl.f32, by: sl.f32) -> sl.f32:
    return x * by + 1


@sl.kernel(fastmath=True)
def loosely_scaled(x: sl.f32, by: sl.f32) -> sl.f32:
    return x * by + 1


@sl.kernel
def through_a_call(x: sl.f32, by: sl.f32) -> sl.f32:
    return loosely_scaled(x, by)


@sl.kernel(fastmath=True)
def loosely_added(total: sl.f32, x: sl.f32) -> sl.f32:
    return total + x


@sl.kernel
def length(text: sl.Array[sl.u8]) -> sl.i32:
    return len(text)


@sl.program
def strict(xs: sl.Stream[sl.f32], by: sl.f32 = 3.0) -> sl.Stream[sl.f32]:
    return xs.map(scaled, by=by)


@sl.program
def loose(xs: sl.Stream[sl.f32]) -> sl.Stream[sl.f32]:
    return xs.map(through_a_call, by=3.0)


@sl.program
def loose_sums(xs: sl.Stream[sl.f32]) -> sl.Stream[sl.f32]:
    return xs.scan(loosely_added, 0.0, associative=True)


@sl.program
def lengths(texts: sl.Stream[sl.Array[sl.u8]]) -> sl.Stream[sl.i32]:
    return texts.map(length)


XS = np.arange(200, dtype=np.float32)


def test_each_backend_has_its_own_baseline():
    rows = sl.compare(strict, (XS,), ["native", "interp"], [2], ["parallel", "auto"]).rows
    assert [(row["backend"], row["nodes"], row["strategy"]) for row in rows] == [
        (backend, *plan)
        for backend in ("native", "interp")
        for plan in [(1, "single"), (2, "parallel"), (2, "auto")]
    ]
    for baseline, row in [(rows[0], rows[1]), (rows[3], rows[5])]:
        assert baseline["speedup"] == 1
        assert row["speedup"] == baseline["seconds"] / row["seconds"] == 2 * row["efficiency"]


def test_the_defaults_render_in_every_form():
    comparison = sl.compare(strict, {"xs": XS, "by": 2})
    assert {"single", "parallel", "pipelined", "auto"} <= {x["strategy"] for x in comparison.rows}
    assert str(comparison).startswith("strict on native: measured time")
    for text in (comparison.to_html(), comparison.to_json(), comparison.to_trace()):
        assert "scaled" in text


def test_an_empty_stream_can_be_compared():
    assert "<svg" in sl.compare(strict, ([],), nodes=2, strategies="pipelined").to_html()


def test_iterators_are_read_once_even_inside_records():
    texts = (iter(text) for text in [b"abc", b"", b"de"])
    rows = sl.compare(lengths, [texts], nodes=2, strategies="dynamic").rows
    assert [sum(span["records"] for span in row["timeline"]) for row in rows] == [3, 3]


@pytest.fixture
def nudged(monkeypatch):
    """On two nodes, record 7 comes out one unit in the last place too high."""
    run = sl.Executable.run

    def run_nudged(self, *args, **keywords):
        result = run(self, *args, **keywords)
        outputs = result.outputs.copy()
        if result.report["nodes"] == 2:
            outputs[7] = np.nextafter(outputs[7], np.float32(np.inf))
        result.outputs = outputs
        return result

    monkeypatch.setattr(sl.Executable, "run", run_nudged)


def test_strict_floats_must_agree_to_the_last_bit(nudged):
    with pytest.raises(sl.Error, match=r"parallel on 2 native nodes .* record 7 is 22\.000002"):
        sl.compare(strict, (XS,), nodes=2, strategies="parallel")


@pytest.mark.parametrize("program", [loose, loose_sums])
def test_fastmath_floats_may_round_differently(program, nudged):
    assert len(sl.compare(program, (XS,), nodes=2, strategies="parallel").rows) == 2


def test_a_pin_holds_in_every_row_but_the_baseline():
    rows = sl.compare(strict, (XS,), nodes=2, strategies="parallel", pin={"scaled": 1}).rows
    assert [{span["node"] for span in row["timeline"]} for row in rows] == [{0}, {1}]


@pytest.mark.parametrize(
    ("program", "args", "words"),
    [
        (strict, XS, r"such as \(xs,\), not as ndarray"),
        (strict, [1.0, 2.0, 3.0], "too many positional arguments; give `args` as a tuple"),
        (strict, (["a"],), "argument 'xs'"),
        (scaled, (XS,), "is not a program"),
    ],
)
def test_unfit_arguments_are_explained(program, args, words):
    with pytest.raises(sl.InputError, match=words):
        sl.compare(program, args)


def test_rows_stored_without_the_later_keys_still_render():
    @sl.kernel
    def more(x: sl.i32) -> sl.i32:
        return x + 1

    @sl.program
    def each(xs: sl.Stream[sl.i32]) -> sl.Stream[sl.i32]:
        return xs.map(more)

    later = {"bound_seconds", "serial_share", "bytes_moved", "communication_seconds"}
    rows = json.loads(sl.compare(each, (range(9999),), "imagine", 2, "parallel").to_json())
    stored = sl.Comparison("each", [{x: row[x] for x in row.keys() - later} for row in rows])
    assert all("parallel" in text for text in (repr(stored), stored.to_html(), stored.to_csv()))
    assert "bound" not in repr(stored)
    wide = sl.Comparison("each", [row | {"swept": "clock_mhz=400, " * 9} for row in stored.rows])
    assert "parallel" in repr(wide)
