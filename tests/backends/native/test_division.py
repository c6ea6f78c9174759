"""64-bit division goes through doubles on the lanes, and is still exact."""

import numpy as np
import pytest
from harness import can_run, native
from mapping import program_of
from streamlang.backends.llvm import jit
from streamlang.backends.llvm.cpu import FAMILIES

from streamlang.passes.target import Spread


def hard_pairs(low, high, bits):
    """Dividends next to a multiple of the divisor, at every pair of sizes."""
    rng, pairs = np.random.default_rng(bits), [(low, 1), (high, 1), (high, high), (low, high)]
    for size, other in np.ndindex(bits, bits):
        y = int(
            rng.integers(1 << other, 2 << other, dtype=np.uint64, endpoint=False)
            if other < 63
            else 1 << 63
        )
        x = ((2 << size) - 1) // y * y + int(rng.integers(-1, 2))
        signs = rng.choice([1, -1], 2).tolist() if low else (1, 1)
        pairs.append((x * signs[0], y * signs[1]))
    return [
        (x, y) for x, y in pairs if low <= x <= high and low <= y <= high and x.bit_length() <= bits
    ]


@pytest.mark.parametrize("family", ["sse2", "avx2", "avx512"])
@pytest.mark.parametrize(
    ("type", "low", "high"), [("i64", -(2**63), 2**63 - 1), ("u64", 0, 2**64 - 1)]
)
def test_quotients_and_remainders_are_pythons(type, low, high, family, monkeypatch):
    if not can_run(cpu := FAMILIES[family]):
        pytest.skip(f"this machine cannot run {family}")
    monkeypatch.setattr(jit, "host", lambda: cpu)
    program = program_of(f"""
        def k(p: tuple[sl.{type}, sl.{type}]) -> tuple[sl.{type}, sl.{type}, sl.{type}]:
            return p[0] // p[1], p[0] % p[1], p[0] % 1000000007
    """)
    pairs = [*hard_pairs(low, high, 52), *hard_pairs(low, high, 64)]
    for spread in Spread.RECORDS, Spread.SCALAR:
        found = [tuple(x) for x in native(program, [pairs], spread)]
        assert found == [(x // y, x % y, x % 1000000007) for x, y in pairs]
