"""Kernels whose numbers stay small give what Python gives for the very same text."""

import dataclasses
import inspect
import math
import textwrap
import typing
from types import SimpleNamespace

import numpy as np
import pytest
from harness import everywhere, plain
from mapping import program_of

import streamlang as sl

rng = np.random.default_rng(0)
INTS = list(range(-20, 21))
ROWS = [rng.integers(-9, 10, n).tolist() for n in [0, 1, 2, *rng.integers(0, 40, 40)]]
TEXTS = [bytes(rng.choice(list(b"ACGTN"), n).tolist()) for n in [0, 1, *rng.integers(0, 50, 40)]]
MATRICES = [rng.integers(-9, 10, shape) for shape in [(0, 0), (2, 0), *rng.integers(1, 6, (30, 2))]]
CUBES = [rng.integers(-9, 10, shape) for shape in rng.integers(1, 4, (20, 3))]
NESTED = [[], [[]], *(ROWS[k : k + k % 5] for k in range(30))]

CASES = {
    "branches and early returns": (
        """
def k(x: sl.i32) -> sl.i32:
    if x < -10:
        return -1
    elif -5 < x <= 5 != x:
        y = x * x
    elif not x % 2 or x in (7, 9):
        y = abs(x) if x > 0 else max(x, -7, -8)
    else:
        return x and 100 // x
    y <<= 1
    return y ^ 3
""",
        INTS,
    ),
    "short circuits guard faults": (
        """
def k(a: sl.Array[sl.i32]) -> tuple[bool, bool, sl.i32]:
    both = len(a) > 3 and a[3] != 0 and 10 // a[3] > 1
    return both, len(a) == 0 or 0 < a[0] < 9 // a[0], a[5] if len(a) > 5 else -1
""",
        ROWS,
    ),
    "break, continue and return in nested loops": (
        """
def k(a: sl.Array[sl.i32]) -> sl.i32:
    total = 0
    for i in range(len(a)):
        if a[i] < 0:
            continue
        j = i
        while True:
            j += 1
            if j >= len(a) or a[j] == 0:
                break
            if a[j] == a[i] == 9:
                return -total
            total += a[j]
    return total
""",
        ROWS,
    ),
    "every form of range": (
        """
def k(x: sl.i32) -> Iterator[sl.i32]:
    yield from range(x)
    yield from range(x, 3)
    yield from range(10, x, -3)
    yield from range(-x, 2 * x, x // 3 or 5)
    yield from reversed(range(1, x, 4))
""",
        INTS,
    ),
    "enumerate, zip, reversed and tuples in for": (
        """
def k(a: sl.Array[sl.i32]) -> Iterator[tuple[sl.i32, sl.i32]]:
    for i, (x, y) in enumerate(zip(a[1:], reversed(a)), start=1):
        for dx, dy in ((0, 1), (-1, 0)):
            if x + dx > y + dy:
                yield i, x - y
""",
        ROWS,
    ),
    "swaps and tuple results": (
        """
def euclid(a: sl.i32, b: sl.i32) -> tuple[sl.i32, sl.i32]:
    steps = 0
    while b:
        a, b = b, a % b
        steps += 1
    return a, steps
def k(x: sl.i32) -> tuple[tuple[sl.i32, sl.i32], sl.i32, bool]:
    g, steps = pair = euclid(x, 12)
    return divmod(x, -7), pair[0] + steps, pair == (4, 2)
""",
        INTS,
    ),
    "defaults and keywords": (
        """
def scale(x: sl.i32, by: sl.i32 = 3, *, plus: sl.i32 = -1) -> sl.i32:
    return x * by + plus
def k(x: sl.i32) -> sl.i32:
    return scale(x) + scale(x, plus=x) + scale(by=x, x=2)
""",
        INTS,
    ),
    "slices are clipped views": (
        """
def k(a: sl.Array[sl.i32], n: sl.i32) -> Iterator[sl.Array[sl.i32]]:
    yield a[:n]
    yield a[n:][1:4]
    yield a[9:2]
    yield a[n:] if len(a) % 2 else a
""",
        ROWS,
        5,
    ),
    "scratch, written by a callee and returned": (
        """
def sort(a: sl.Array[sl.i32]) -> None:
    for i in range(1, len(a)):
        while i > 0 and a[i - 1] > a[i]:
            a[i - 1], a[i] = a[i], a[i - 1]
            i -= 1
def k(a: sl.Array[sl.i32]) -> sl.Array[sl.i32]:
    copy = sl.scratch(sl.i32, len(a) + 1)
    for i, x in enumerate(a):
        copy[i] += x
    sort(copy[1:])
    return copy
""",
        ROWS,
    ),
    "rows that swap, and fresh scratch in a loop": (
        """
def k(a: sl.Array[sl.i32]) -> sl.Array[sl.i32]:
    old, new = sl.scratch(sl.i32, 4), sl.scratch(sl.i32, 4)
    kept = sl.scratch(sl.i32, 1)
    for x in a:
        longer = sl.scratch(sl.i32, len(kept) + 1)
        for j in range(len(kept)):
            longer[j + 1] = kept[j]
        for j in range(4):
            new[j] = max(old[j], old[(j + 1) % 4] + x)
        old, new = new, old
        longer[0] += old[x % 4]
        kept = longer
    return kept
""",
        ROWS,
    ),
    "a table of two axes": (
        """
def k(s: sl.Array[sl.u8], t: sl.Array[sl.u8]) -> sl.Array[sl.u8]:
    best = sl.scratch(sl.i16, len(s) + 1, len(t) + 1)
    for i in range(len(s)):
        for j in range(len(t)):
            skip = max(best[i][j + 1], best[i + 1, j])
            best[i + 1, j + 1] = best[i, j] + 1 if s[i] == t[j] else skip
    i, j = len(s), len(t)
    common = sl.scratch(sl.u8, best[i, j])
    while i and j:
        if s[i - 1] == t[j - 1]:
            i, j = i - 1, j - 1
            common[best[i, j]] = s[i]
        elif best[i - 1, j] >= best[i, j - 1]:
            i -= 1
        else:
            j -= 1
    return common
""",
        TEXTS,
        b"GATTACAGATTACA",
    ),
    "matrices in and out": (
        """
def k(m: sl.Matrix[sl.i32]) -> tuple[sl.Matrix[sl.i32], sl.Matrix[sl.i32]]:
    rows, columns = m.shape
    product = sl.scratch(sl.i32, rows, rows)
    for i, row in enumerate(m):
        for j in range(rows):
            for c in range(columns):
                product[i, j] += row[c] * m[j, c]
    return product, m[1:, 1:3]
""",
        MATRICES,
    ),
    "rows unpack, and scratch holds tuples": (
        """
def k(points: sl.Matrix[sl.i32]) -> sl.i32:
    pairs, total = sl.scratch(tuple[sl.i32, sl.i32], 1), 0
    for x, y in points:
        pairs[0] = x, total
        total += pairs[0][1] % 5 + x * y
    return total
""",
        [rng.integers(-9, 10, (n, 2)) for n in range(20)],
    ),
    "a choice of literals is still a literal": (
        """
def k(x: sl.i64) -> tuple[sl.i64, sl.i64]:
    return x + ((1 if x > 0 else 2) << 40), x * (1 - -(2**40 if x % 2 else 0))
""",
        INTS,
    ),
    "tensors": (
        """
def k(t: sl.Tensor[sl.i32], w: sl.Tensor[sl.i32]) -> sl.Tensor[sl.i32]:
    out = sl.scratch(sl.i32, t.shape)
    for i in range(len(t)):
        for j in range(t.shape[1]):
            for c, x in enumerate(t[i, j]):
                out[i][j, c] = x * w[i, j, c]
    return out
""",
        CUBES,
        np.arange(27).reshape(3, 3, 3),
    ),
    "arrays of arrays": (
        """
def k(rows: sl.Array[sl.Array[sl.i32]], table: sl.Array[sl.Array[sl.i32]]) -> Iterator[
    tuple[sl.i32, sl.Array[sl.Array[sl.i32]]]
]:
    for row in rows:
        total = 0
        for x in row:
            for y in table[abs(x)]:
                total += y
        yield total, rows[1:]
""",
        NESTED,
        ROWS[:10],
    ),
    "records in scratch and in results": (
        """
@sl.record
class Run:
    letter: sl.u8
    length: sl.i32 = 1
@sl.record
class Packed:
    runs: sl.Array[Run]
    longest: Run
def k(text: sl.Array[sl.u8]) -> Packed:
    runs, n, longest = sl.scratch(Run, len(text)), 0, Run(0, 0)
    for c in text:
        if n and runs[n - 1].letter == c:
            runs[n - 1].length += 1
        else:
            runs[n] = Run(letter=c)
            n += 1
        if runs[n - 1].length > longest.length:
            longest = Run(c, runs[n - 1].length)
    return Packed(runs[:n], longest=longest)
""",
        TEXTS,
    ),
    "captured constants and tables": (
        """
import enum
class Base(enum.IntEnum):
    A = 65
SQUARES, GRID = [n * n for n in range(5)], np.arange(12, dtype=np.int32).reshape(3, 4)
COSTS, STEPS, VERBOSE, MODE = {"gap": 4}, ((1, 2), (3, 4)), False, "fast"
def k(text: sl.Array[sl.u8]) -> sl.i32:
    total = COSTS["gap"] + len(SQUARES) + GRID.shape[1]
    for c in text:
        if VERBOSE or MODE != "fast":
            print(c)
        total += SQUARES[c % 5] + GRID[c % 3, c % 4] + b"xyz"[c % 3] + STEPS[c % 2][1]
        total += 1 if c in b"GC" else 2 if c == ord("T") or c == Base.A else 0
        total += 1 if c % 16 in GRID else 0
        for a, b in STEPS:
            total += a * b
    return total
""",
        TEXTS,
    ),
    "yield from another kernel": (
        """
def digits(n: sl.i32) -> Iterator[sl.i32]:
    if n < 0:
        return
    while n:
        yield n % 3
        n //= 3
def k(a: sl.Array[sl.i32]) -> Iterator[sl.i32]:
    for x in a:
        yield from digits(x)
        if x == 7:
            return
    yield from a[:2]
""",
        ROWS,
    ),
    "a reduction's parts are evaluated once, and in order": (
        """
def bump(s: sl.Array[sl.i32]) -> sl.i32:
    s[0] += 1
    return s[0]
def k(a: sl.Array[sl.i32]) -> tuple[sl.i32, sl.i32, bool, bool, bool, sl.i32]:
    s, n = sl.scratch(sl.i32, 1), 0
    total = sum(a[n:], (n := 2)) + sum((x for x in range(bump(s))), bump(s))
    most = max(a[n:], default=(n := 3))
    whole, lazy = any([bump(s) > x for x in a]), all(bump(s) < x for x in a)
    return total, most, whole, lazy, 1.0 in range(bump(s)), s[0]
""",
        ROWS,
    ),
    "a default may be wider than the items": (
        """
def k(text: sl.Array[sl.u8]) -> tuple[sl.i32, sl.i32]:
    none = -1
    return max(text, default=none), min(text, key=lambda c: c % 7, default=none * 300)
""",
        TEXTS,
    ),
    "match keeps its subject when a failed case assigns it": (
        """
def k(x: sl.i32) -> sl.i32:
    match x:
        case y if (x := x + 1) > 5:
            return y
        case 3:
            return 100
    return x
""",
        INTS,
    ),
    "floats": (
        """
def k(x: sl.f64) -> tuple[sl.f64, sl.f64, sl.f64, sl.f64, sl.f64, sl.i32, bool]:
    root = math.sqrt(abs(x)) + x**2 / 3
    whole = sl.i32(math.floor(x)) + sl.i32(math.ceil(x))
    return root, x // 0.75, x % -0.75, min(x, float("inf")), whole / 7, whole, math.isnan(x)
""",
        [n / 4 for n in INTS],
    ),
    "a histogram, and a stack": (
        """
def k(a: sl.Array[sl.i32]) -> tuple[sl.Array[sl.u16], sl.Array[bool]]:
    counts, seen = sl.scratch(sl.u16, 19), sl.scratch(bool, len(a))
    stack, top = sl.scratch(sl.i32, 2 * len(a) + 1), 1
    while top:
        top -= 1
        at = stack[top]
        if 0 <= at < len(a) and not seen[at]:
            seen[at] = True
            counts[a[at] + 9] += 1
            stack[top], stack[top + 1] = at + a[at], at + 2
            top += 2
    return counts, seen
""",
        ROWS,
    ),
}


def python_scratch(element, *shape):
    if dataclasses.is_dataclass(element) or typing.get_origin(element):
        return [None] * shape[0]
    return np.zeros(
        shape[0] if isinstance(shape[0], tuple) else shape, getattr(element, "dtype", element)
    )


def in_python(source, records, *fixed):
    stand_in = SimpleNamespace(**{name: getattr(sl, name) for name in sl.__all__})
    stand_in.record, stand_in.scratch = dataclasses.dataclass, python_scratch
    names = {"sl": stand_in, "math": math, "np": np, "Iterator": typing.Iterator}
    exec(textwrap.dedent(source), names)
    results = [names["k"](record, *fixed) for record in records]
    if inspect.isgeneratorfunction(names["k"]):
        results = [value for each in results for value in each]
    return [dataclasses.astuple(x) if dataclasses.is_dataclass(x) else x for x in results]


@pytest.mark.parametrize("name", CASES)
def test_kernel_gives_what_python_gives(name):
    source, *arguments = CASES[name]
    assert plain(everywhere(program_of(source), *arguments)) == plain(in_python(source, *arguments))
