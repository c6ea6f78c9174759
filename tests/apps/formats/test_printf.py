"""The kernel that formats rows, against Python's own `%`."""

import math

import numpy as np
import pytest
from streamlang.apps.formats import printf as module
from streamlang.apps.formats.letters import Joined
from streamlang.apps.formats.printf import printf

rng = np.random.default_rng(5)
TIES = [x * 10.0**k for x in (0.5, 1.05, 1.25, 1.35, 9.5, 9.95, 1, 0.125) for k in range(-6, 7)]
NEAR = [np.nextafter(x, side) for x in TIES for side in (0, math.inf)]
PLAIN = [0.0, -0.0, -0.04, math.inf, -math.inf, math.nan, *TIES, *NEAR, *rng.normal(0, 300, 500)]
EXTREME = [5e-324, 1e-310, 1e-100, 9.96e-101, 1e22, 1.7e308, *np.exp(rng.uniform(-740, 700, 2000))]


@pytest.fixture(autouse=True)
def always_in_the_kernel(monkeypatch):
    monkeypatch.setattr(module, "_WORTH_A_KERNEL", 0)


@pytest.mark.parametrize("format", ["%6.1f", "%-8.2f|", "%.0f", "%.4f", "%9.2g", "%g", "%.0g"])
def test_floats(format):
    values = PLAIN + EXTREME * format.endswith("g")
    assert printf(format, np.array(values)).texts() == [format % x for x in values]


def test_integers_and_characters():
    values = [0, -1, 9, 10, 999, -12345678, 10**12 - 1]
    assert printf("%3d%c%-3d", values, 124, values).texts() == [f"{x:3}|{x:<3}" for x in values]


def test_text_is_measured_in_characters():
    texts, sizes = ["", "abc", "αβγδ", "a🧬b", "%s"] * 3, [0] * 5 + [2] * 5 + [6] * 5
    found = printf("«%*s|%-*.*s|%s»", sizes, texts, 3, sizes, Joined.of(texts), "é")
    assert found.texts() == [f"«{x:>{n}}|{x:3.{n}}|é»" for x, n in zip(texts, sizes, strict=True)]


def test_no_rows():
    assert printf("%d %s", [], Joined.of([])).texts() == []
