"""A function as a strategy, and pins to several nodes."""

import random

import numpy as np
import pytest
from harness import plain, seeds
from machines import machine_for
from random_graphs import random_graph
from small_kernels import Ints, add, add_entry, churn, double, is_multiple

import streamlang as sl


@sl.program
def mixed(xs: Ints, table: sl.Array[sl.i64]) -> Ints:
    kept = xs.map(churn, rounds=200).filter(is_multiple, of=4)
    return kept.scan(add, 0).fold(add_entry, table, 0).map(churn, rounds=50)


ARGS = np.arange(8192), np.arange(100)
NAMES = ["churn", "is_multiple", "add", "add_entry", "churn#2"]


def placed(exe):
    stages = exe.plan.describe()["stages"]
    return [x["nodes"] for x in stages if x["kind"] == "kernel"]


@pytest.mark.parametrize("backend", ["native", "imagine"])
def test_it_is_given_work_bytes_state_and_rates_and_is_obeyed(backend):
    seen = []

    def mine(graph, nodes):
        seen.append(graph)
        return dict(zip(NAMES, [[0, 1], 1, np.int64(2), range(nodes), 0], strict=True))

    exe = sl.compile(mixed, backend, 3, mine)
    result, graph = exe.run(*ARGS), seen[-1]
    assert np.array_equal(result.outputs, sl.compile(mixed, nodes=1)(*ARGS))
    assert result.report["strategy"] == result.report["chosen"] == "mine"
    assert placed(exe) == [[0, 1], [1], [2], [0, 1, 2], [0]]
    assert list(graph) == NAMES
    assert [name for name, x in graph.nodes(data="stateful") if x] == ["add"]
    assert graph.nodes["churn"]["work"] > graph.nodes["churn#2"]["work"] > 0
    assert (graph.nodes["churn"]["records"], graph.nodes["churn"]["rate"]) == (8192, 1)
    assert graph.nodes["add_entry"]["fixed_bytes"] >= ARGS[1].nbytes
    assert graph.edges["churn", "is_multiple"]["bytes"] == ARGS[0].nbytes
    assert graph.edges["is_multiple", "add"]["bytes"] < 0.6 * ARGS[0].nbytes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: list(x), "returned list: return a dict"),
        (lambda x: x | {"chern": 0}, "'chern', which is not in the graph: did you mean 'churn'"),
        (lambda x: {"churn": 0}, "gives no node to 'is_multiple', 'add'"),
        (lambda x: x | {"churn": 2}, "node of 'churn' must be a whole number from 0 to 1, not 2"),
        (lambda x: x | {"churn": "0"}, "must be a whole number"),
        (lambda x: x | {"churn": 0.5}, "must be a whole number"),
        (lambda x: x | {"churn": []}, "its list is empty"),
        (lambda x: x | {"add": [0, 1]}, "'add' keeps state or feeds back"),
    ],
)
def test_an_impossible_placement_gets_a_message(change, message):
    def mine(graph, nodes):
        return change(dict.fromkeys(graph, 0))

    with pytest.raises(sl.InputError, match=f"strategy 'mine'.*{message}"):
        sl.compile(mixed, nodes=2, strategy=mine)


def test_it_appears_in_compare_like_any_other():
    def hybrid(graph, nodes):
        return {name: k % nodes for k, name in enumerate(graph)}

    table = sl.compare(mixed, ARGS, "imagine", 2, ["hybrid", hybrid])
    assert [row["strategy"] for row in table.rows] == ["single", "hybrid", "own hybrid"]
    assert "own hybrid" in str(table) and "own hybrid" in table.to_html()
    with pytest.raises(sl.InputError, match="two strategies are named '<lambda>'"):
        sl.compare(mixed, ARGS, "imagine", 2, [lambda *_: {}, lambda *_: {}])


def test_a_pin_takes_several_nodes_unless_the_kernel_has_state():
    @sl.program
    def three(xs: Ints) -> Ints:
        return xs.map(churn, rounds=200).scan(add, 0).map(double)

    exe = sl.compile(three, "imagine", 4, "pipelined", pin={churn: [3, 1]})
    report = exe.run(ARGS[0]).report
    assert {x["node"] for x in report["timeline"] if "churn" in x["stage"]} == {1, 3}
    assert placed(exe)[0] == [1, 3]
    with pytest.raises(sl.InputError, match=r"'add' keeps state.*pin it to one"):
        sl.compile(three, nodes=2, pin={add: [0, 1]})


@pytest.mark.parametrize("seed", seeds(16, first=300))
def test_any_placement_of_a_random_graph_gives_the_same_answer(seed):
    program, arguments, expected = random_graph(seed)

    def anyhow(graph, nodes):
        rng = random.Random(seed)
        return {
            name: rng.sample(range(nodes), 1 if stateful else rng.randint(1, nodes))
            for name, stateful in graph.nodes(data="stateful")
        }

    exe = sl.compile(program, machine_for(seed // 2) if seed % 2 else "native", 4, anyhow)
    assert plain(exe(*arguments)) == expected, exe.plan


@pytest.mark.parametrize("backend", ["interp", "native", "imagine"])
def test_it_sees_the_kernels_as_written_and_may_name_them_by_themselves(backend):
    @sl.program
    def two(xs: Ints) -> Ints:
        return xs.filter(is_multiple, of=4).map(double)

    def mine(graph, nodes):
        assert list(graph) == ["is_multiple", "double"]
        return {is_multiple: np.array(0), double: 1}

    assert placed(sl.compile(two, backend, 2, mine)) == [[0], [1]]


def test_a_function_with_other_parameters_gets_a_message():
    with pytest.raises(sl.InputError, match="'<lambda>' must take a graph and a node count"):
        sl.compile(mixed, nodes=2, strategy=lambda graph: {})


def test_pins_are_ignored_under_single_and_read_once_by_compare():
    assert {0} == {*np.ravel(placed(sl.compile(mixed, "imagine", 2, "single", pin={add: [0, 1]})))}
    table = sl.compare(mixed, ARGS, "imagine", 2, ["parallel", "dynamic"], pin={churn: iter([1])})
    assert all("'churn' is pinned" in row["plan"]["text"] for row in table.rows[1:])
