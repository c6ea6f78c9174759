"""Each program against a plain reference, and bit for bit the same on other backends and plans."""

import re
import zlib

import everyday_programs as programs
import numpy as np
import pytest
from harness import plain

import streamlang as sl


def checksums(rng):
    blocks = [rng.bytes(n) for n in [0, *rng.integers(1, 60, 20)]]
    return [blocks], [(zlib.crc32(block), zlib.adler32(block)) for block in blocks]


def parse(rng):
    rows = (rng.normal(0, 99, n).round(n % 3) for n in rng.integers(0, 6, 20))
    lines = [b"# 1 2", b"x=.5;7", *(", ".join(map(str, row + 0.0)).encode() for row in rows)]
    found = (match for line in lines[1:] for match in re.finditer(rb"-?([.\d]+)", line))
    return [lines], [(match.start(1), float(match[0])) for match in found]


def cluster_totals(rng):
    points, centres = rng.normal(size=(60, 3)), rng.normal(size=(4, 3))
    labels = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    totals = [[*points[labels == k].sum(axis=0), sum(labels == k)] for k in range(4)]
    return [np.array_split(points, 7), centres], totals


def synthesise(rng):
    out, first, second = [0.0] * programs.DELAY, 0.0, 0.0
    for x in np.sin(2 * np.pi * 440 * 2**0.25 * np.arange(100) / programs.RATE):
        y = 0.2 * x + first
        first, second = 0.4 * x + 0.3 * y + second, 0.2 * x - 0.1 * y
        out.append(np.tanh(y + 0.6 * out[-programs.DELAY]))
    return [range(100), 72], out[programs.DELAY :]


def evolve(rng):
    start = np.pad(rng.integers(0, 2, (3, 6, 9), np.uint8), [(0, 0), (1, 1), (1, 1)])
    boards = start.copy()
    for _ in range(3):
        inner = boards[:, 1:-1, 1:-1]
        around = np.lib.stride_tricks.sliding_window_view(boards, (3, 3), (1, 2)).sum(axis=(3, 4))
        inner[:] = (around - inner == 3) | (inner & (around - inner == 2))
    return [start, 3], boards


SIMULATED = {
    checksums: "ixp2850",
    parse: "imagine",
    cluster_totals: "cell",
    synthesise: "e5620",
    evolve: "gtx580",
}


@pytest.mark.parametrize("case", SIMULATED, ids=lambda case: case.__name__)
def test_program(case):
    program = getattr(programs, case.__name__)
    args, expected = case(np.random.default_rng(0))
    found = sl.compile(program, "interp")(*args)
    assert np.allclose(found.tolist(), expected, rtol=1e-12, atol=1e-12)
    for backend, strategy in (("native", "pipelined"), (SIMULATED[case], "parallel")):
        assert plain(sl.compile(program, backend, 2, strategy)(*args)) == plain(found)
