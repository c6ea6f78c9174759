"""Seeded random recurrences. One text is both a kernel and, run as Python, its own reference."""

import math
import random
from typing import Any, NamedTuple

import numpy as np
from sources import define

import streamlang as sl


class Kind(NamedTuple):
    """`terms` is the range of the input. `join` and `extend` are formats for two operands."""

    semiring: str
    type: str
    terms: tuple[float, float]
    join: str
    extend: str


MAX, MIN, ADD, MUL = "max({}, {})", "min({}, {})", "({} + {})", "({} * {})"
KINDS = {
    "ring": Kind("'+', '*'", "u32", (0, 1000), ADD, MUL),
    "ring of floats": Kind("'+', '*'", "f64", (0.05, 0.3), ADD, MUL),
    "min plus": Kind("'min', '+'", "i32", (-50, 90), MIN, ADD),
    "min plus unsigned": Kind("'min', '+'", "u16", (0, 90), MIN, ADD),
    "max plus": Kind("'max', '+'", "i32", (-90, 50), MAX, ADD),
    "max plus of floats": Kind("'max', '+'", "f64", (-9, 5), MAX, ADD),
    "min times": Kind("'min', '*'", "i64", (1, 2.1), MIN, MUL),
    "min times of floats": Kind("'min', '*'", "f64", (0.5, 2), MIN, MUL),
    "max times": Kind("'max', '*'", "i64", (0, 2.05), MAX, MUL),
    "max times of floats": Kind("'max', '*'", "f64", (0.5, 1.5), MAX, MUL),
    "max min": Kind("'max', 'min'", "i16", (-999, 999), MAX, MIN),
    "min max": Kind("'min', 'max'", "u8", (0, 255), MIN, MAX),
    "bits": Kind("'^', '&', zero=0, one=255", "u8", (0, 255), "({} ^ {})", "({} & {})"),
    "modular": Kind("plus, times, zero=0, one=1", "i32", (0, 101), "plus({}, {})", "times({}, {})"),
}
TERMS = 4

_HEAD = """
import streamlang as sl
T = sl.{type}
@sl.kernel
def plus(a: T, b: T) -> T:
    return (a + b) % 101
@sl.kernel
def times(a: T, b: T) -> T:
    return a * b % 101
semiring = sl.Semiring({semiring})
"""


def terms(kind, seed, *shape):
    values = np.random.default_rng(seed).uniform(*kind.terms, (*shape, TERMS))
    return values.astype(getattr(sl, kind.type).dtype)


def _sum(rng, kind, variables, term, floored=False):
    """Some variables, each perhaps extended; with `floored`, a term too, so that it is finite."""

    def path():
        text = rng.choice(variables)
        if rng.random() < 0.2:
            text = f"({text} if {term()} < {term()} else {rng.choice(variables)})"
        if rng.random() < 0.2:
            text = kind.join.format(text, rng.choice(variables))
        pair = [text, term()]
        return kind.extend.format(*rng.sample(pair, 2)) if rng.random() < 0.8 else text

    paths = [path() for _ in range(rng.randint(1, 3))]
    text = term() if floored or rng.random() < 0.5 else paths.pop()
    for each in paths:
        text = kind.join.format(*rng.sample([text, each], 2))
    return text


class Random(NamedTuple):
    kernels: Any
    plain: Any  # the same functions, in Python's own unbounded arithmetic
    size: int


def _both(kind, text, size):
    plain = {"plus": lambda a, b: (a + b) % 101, "times": lambda a, b: a * b % 101}
    exec("from __future__ import annotations\n" + text, plain)
    marked = text.replace("def ", "@sl.kernel(fastmath=True)\ndef ")
    return Random(define(_HEAD.format(**kind._asdict()) + marked), plain, size)


def _tuple(size):
    return f"tuple[{', '.join(['T'] * size)}]"


def stream_recurrence(kind, seed):
    rng = random.Random(seed)
    size = rng.randint(1, 4)
    variables = [f"s[{k}]" for k in range(size)]
    sums = [_sum(rng, kind, variables, lambda: f"x[{rng.randrange(TERMS)}]") for _ in variables]
    text = f"def step(s: {_tuple(size)}, x: {_tuple(TERMS)}) -> {_tuple(size)}:\n"
    return _both(kind, text + f"    return {', '.join(sums)},\n", size)


def table_recurrence(kind, seed):
    """With none, one or two of the state's variables fed back."""
    rng = random.Random(seed)
    size, fed = rng.randint(1, 3), [f"s[{k}]" for k in range(seed % 3)]
    near = [f"{x}[{k}]" for x in ("above", "left", "diagonal") for k in range(size)]
    cells = [
        _sum(rng, kind, near + 3 * fed, lambda: f"x[i, j, {rng.randrange(TERMS)}]", True)
        for _ in range(size)
    ]
    for variable in fed:
        cells[0] = kind.join.format(cells[0], kind.extend.format(variable, "x[i, j, 0]"))
    ends = ["s[0]", "s[1]", *(f"last[{k}]" for k in range(size))]
    states = [
        kind.join.format(
            f"last[{k % size}]", _sum(rng, kind, ends, lambda: f"x[i, 0, {rng.randrange(TERMS)}]")
        )
        for k in range(2)
    ]
    cell, state, given = _tuple(size), _tuple(2), "x: sl.Tensor[T]"
    text = f"""
def start({given}) -> tuple[sl.i32, sl.i32, {state}]:
    return x.shape[0], x.shape[1], (x[0, 0, 1], x[0, 0, 2])
def cell(
    above: {cell}, left: {cell}, diagonal: {cell}, s: {state}, i: sl.i32, j: sl.i32, {given}
) -> {cell}:
    return {", ".join(cells)},
def finish(s: {state}, last: {cell}, i: sl.i32, {given}) -> {state}:
    return {", ".join(states)}
"""
    return _both(kind, text, size)


def zero_of(kind):
    return {MAX: 0 if kind.extend == MUL else -math.inf, MIN: math.inf}.get(kind.join, 0)


def plain_table(recurrence, kind, x):
    """The state after each row."""
    x, outside, found = x.astype(object), (zero_of(kind),) * recurrence.size, []
    height, width, state = recurrence.plain["start"](x)
    above = [outside] * (width + 1)
    for i in range(height):
        row = [outside]
        for j in range(width):
            row.append(recurrence.plain["cell"](above[j + 1], row[j], above[j], state, i, j, x))
        above, state = row, recurrence.plain["finish"](state, row[-1], i, x)
        found.append(state)
    return found


def agree(kind, found, expected):
    """Integers exactly, but for wrapping. Floats within the documented bound, for n below 1,000."""
    if kind.type == "f64":
        return np.allclose(found, expected, rtol=1e-12, atol=1e-10)
    wrapped = np.array(expected, object) % 2**32 if kind.type == "u32" else expected
    return np.array_equal(found, wrapped)
