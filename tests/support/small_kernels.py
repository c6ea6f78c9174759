"""Kernels for tests that are about graphs and plans."""

from collections.abc import Iterator

import streamlang as sl
from streamlang.plan.strategies import STRATEGIES

Ints = sl.Stream[sl.i64]
EVERY_PLAN = [
    {"backend": "interp"},
    {"nodes": 1},
    *({"nodes": 3, "strategy": strategy} for strategy in STRATEGIES),
]


@sl.kernel
def add(a: sl.i64, b: sl.i64) -> sl.i64:
    return a + b


@sl.kernel
def double(x: sl.i64) -> sl.i64:
    return 2 * x


@sl.kernel
def increment(x: sl.i64) -> sl.i64:
    return x + 1


@sl.kernel
def is_multiple(x: sl.i64, of: sl.i64) -> bool:
    return x % of == 0


@sl.kernel
def twice(x: sl.i64) -> Iterator[sl.i64]:
    yield x
    yield x


@sl.kernel
def total(values: sl.Array[sl.i64]) -> sl.i64:
    result: sl.i64 = 0
    for value in values:
        result += value
    return result


@sl.kernel
def churn(x: sl.i64, rounds: sl.i32) -> sl.i64:
    for _ in range(rounds):
        x = (x ^ x >> 3) + 1
    return x


@sl.kernel
def add_entry(state: sl.i64, x: sl.i64, entry: sl.i64) -> sl.i64:
    return state * 3 + x * entry


@sl.kernel
def reject(x: sl.i64, bad: sl.i64) -> sl.i64:
    assert x != bad
    return x


@sl.kernel
def spin_on(x: sl.i64, forever: sl.i64) -> sl.i64:
    while x == forever:
        pass
    return x
