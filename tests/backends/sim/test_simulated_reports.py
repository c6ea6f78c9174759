"""What holds of every machine's report."""

import json

import numpy as np
import pytest
from machines import MACHINES, reporter
from small_kernels import Ints, add, double

import streamlang as sl


@sl.program
def sums(xs: Ints):
    total = xs.reduce(add, 0, associative=True)
    return xs.scan(add, 0, associative=True), xs.map(add, b=total)


@sl.program
def doubled(xs: Ints):
    return xs.map(double)


@pytest.mark.parametrize("machine", MACHINES)
def test_each_nodes_time_adds_up_to_the_makespan(machine):
    for count in (0, 1, 43, 101):
        found = reporter(machine)(sums, np.arange(count), nodes=3, strategy="balanced")
        json.dumps(found, allow_nan=False)
        for node in found["per_node"]:
            stalled = sum(node["stalled_cycles"].values())
            assert node["busy_cycles"] + stalled + node["idle_cycles"] == found["cycles"]


@pytest.mark.parametrize("machine", MACHINES)
def test_repeated_records_take_as_long_as_distinct_ones(machine):
    count = 100 if machine.startswith("ixp") else 30_000  # several strips
    same, distinct = (
        reporter(machine)(doubled, xs)["cycles"] for xs in (np.ones(count, int), np.arange(count))
    )
    assert same == distinct


@pytest.mark.parametrize(
    ("machine", "free"),
    [
        ("imagine", ["host_issue_cycles", "memory_latency"]),
        ("cell", ["dma_latency"]),
        ("gtx580", ["launch_cycles", "copy_cycles"]),
        ("e5620", ["batch_cycles"]),
    ],
)
def test_a_batch_may_cost_nothing(machine, free):
    report, xs = reporter(machine), np.arange(43)
    assert (
        0 < report(doubled, xs, **dict.fromkeys(free, 0))["cycles"] < report(doubled, xs)["cycles"]
    )


@pytest.mark.parametrize("machine", ["cell", "e5620"])
def test_the_bottleneck_is_that_of_the_node_which_the_others_wait_for(machine):
    found = reporter(machine)(doubled, np.arange(60_000), nodes=3, memory_bytes_per_cycle=1)
    assert found["bottleneck"].endswith("for the memory's bandwidth.")
