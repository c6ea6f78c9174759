"""Seeded random stream kernels, and what their own source gives when it is run as Python."""

import random
from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np

import streamlang as sl

MODULUS = 1009
TABLE = np.arange(5, dtype=np.int64) * 7

# Each is a piece of state: its set-up, its step, and a number that it holds. `x` is the record.
STATES = {
    "total": ("total = sl.i64(3)", "total = (total * 3 + x) % 1009", "total"),
    "flag": ("flag = False", "flag = flag != (x % 3 == 0)", "sl.i64(flag)"),
    "level": (
        "level = sl.f32(0.5)",
        "level = sl.f32(x % 64) - level / 1",
        "sl.i64(abs(level)) % 9",
    ),
    "gain": (
        "gain = sl.i64(0)\nfor k in range(n):\n    gain += weights[k % 4]",
        "pass",
        "gain",
    ),
    "bins": ("bins = sl.scratch(sl.i64, 8)", "bins[x % 8] += 1", "bins[3] + bins[0]"),
    "ring": (
        "ring, head = sl.scratch(sl.i64, n), 0",
        "ring[head] = x\nhead = (head + 1) % n",
        "ring[head]",
    ),
    "grid": (
        "grid = sl.scratch(sl.i64, 2, n + 1)\nrow = grid[1]",
        "grid[x % 2, x % (n + 1)] = x",
        "row[n] + grid[0, 0]",
    ),
    "slices": (
        "whole = sl.scratch(sl.i64, 6)\ntail = whole[2:]\nspot = whole[1:]",
        "tail[x % 4] = x\nspot = whole[x % 5 :]\nspot[0] += 1",
        "whole[3] + spot[1]",
    ),
    "swapped": (
        "old, new = sl.scratch(sl.i64, 3), sl.scratch(sl.i64, 3)\nfirst = old",
        "for k in range(3):\n    new[k] = (old[(k + 1) % 3] + x) % 1009\nold, new = new, old",
        "old[0] + first[1]",
    ),
    "growing": (
        "seen, count = sl.scratch(sl.i64, 1), 0",
        "if count == len(seen):\n    more = sl.scratch(sl.i64, 2 * count)\n"
        "    for k in range(count):\n        more[k] = seen[k]\n    seen = more\n"
        "seen[count] = x\ncount += 1",
        "seen[count // 2] + count",
    ),
    "renewed": (
        "fresh = sl.scratch(sl.i64, 2)\nalias, older = fresh, fresh",
        "if x % 3 == 0:\n    for k in range(sl.i32(x % 2) + 1):\n        older = fresh\n"
        "        fresh = sl.scratch(sl.i64, 2 + x % 7)\n    alias = fresh[1:]\n"
        "alias[0] += x\nolder[0] += 1",
        "fresh[1] + older[0] + len(older)",
    ),
    "cursor": (
        "rest = weights[1:] if n % 2 else TABLE[2:]",
        "rest = rest[1:] if len(rest) > 1 else TABLE[x % 3 :] if x % 2 else weights",
        "rest[0]",
    ),
}
LONGEST = (
    "best = sl.scratch(sl.i64, 1)",
    "if len(record) >= len(best) and x % 2:\n    best = record[sl.i32(len(record) > 1) :]",
    "best[0] + len(best)",
)
HEADERS = {
    "numbers": ("sl.i64", "for x in xs:"),
    "pairs": ("tuple[sl.i64, sl.i64]", "for a, b in xs:\n    x = (a + 2 * b) % 1009"),
    "arrays": ("sl.Array[sl.i64]", "for record in xs:\n    x = record[0] + len(record)"),
    "numbered": ("sl.i64", "for i, y in enumerate(xs, 2):\n    x = (i + y) % 1009"),
}


def indented(text):
    return "\n".join(f"    {line}" for line in text.splitlines())


def random_source(rng, records, has_faults=False, gives_arrays=False):
    """Of a kernel `k(xs, n, weights)`, and whether it yields. `records` is a key of `HEADERS`."""
    pieces = [STATES[name] for name in rng.sample(sorted(STATES), rng.choice([0, 1, 1, 2, 3]))]
    pieces += [LONGEST] * (records == "arrays" and rng.random() < 0.7)
    held = f"({' + '.join(['sl.i64(1)', *(value for _, _, value in pieces)])}) % 1009"
    yields, set_up, steps, flush = rng.random() < 0.7, [x for x, _, _ in pieces], [], []

    def give(value):
        if gives_arrays:
            made = f"out = sl.scratch(sl.i64, 1 + ({value}) % 3)\nout[0] = {value}\n"
            return made + ("yield out" if yields else "return out")
        return f"{'yield' if yields else 'return'} {value}"

    def sometimes(chance, place, text):
        place.extend([text] * (rng.random() < chance))

    def when(test, text):
        return f"if {test}:\n{indented(text)}"

    leave = "return" if yields else give(held)
    sometimes(0.15 * yields, set_up, give("weights[0]"))
    sometimes(0.1, set_up, when(f"n == {rng.choice([1, 3])}", leave))
    sometimes(0.1, steps, when("x % 5 == 0", "continue"))
    steps += [step for _, step, _ in pieces]
    sometimes(has_faults * 0.7, steps, f"assert {held} != x % {rng.choice([50, 1009])} + 500")
    sometimes(0.2, steps, when(f"x % {rng.choice([7, 500])} == 3", rng.choice(["break", leave])))
    each = give(f"({held} + x) % 1009")
    several = f"for _ in range(90 if x % 97 == 0 else sl.i32(x % 2)):\n{indented(each)}"
    ways = [each, each, each, when("x % 3", each), f"{each}\n{when('x % 2', give('x'))}", several]
    steps.append(rng.choice([*ways, "pass"]) if yields else "pass")
    header = HEADERS[records][1]
    loop = f"{header}\n{indented(chr(10).join(steps))}"
    if yields and rng.random() < 0.1:
        loop += f"\nelse:\n{indented(give('sl.i64(5)'))}"
    sometimes(has_faults * 0.3, flush, f"assert {held} % 4")
    last = rng.choice([give(held), f"for _ in range(n * 40):\n{indented(give(held))}"])
    flush.append(give(held) if not yields else last if rng.random() < 0.5 else "pass")
    if yields and "yield" not in "".join([*set_up, loop, *flush]):
        flush.append(give(held))
    result = "sl.Array[sl.i64]" if gives_arrays else "sl.i64"
    params = f"xs: sl.Stream[{HEADERS[records][0]}], n: sl.i32, weights: sl.Array[sl.i64]"
    first = f"def k({params}) -> {f'Iterator[{result}]' if yields else result}:"
    return "\n".join([first, indented("\n".join([*set_up, loop, *flush]))]), yields


def as_kernel(source):
    return eval(
        "sl.kernel(source)", {"sl": sl, "Iterator": Iterator, "TABLE": TABLE, "source": source}
    )


def as_python(source):
    def scratch(_, *shape):
        return np.zeros(shape, np.int64)

    plain = SimpleNamespace(i64=int, i32=int, f32=np.float32, scratch=scratch)
    names = {"sl": plain, "TABLE": TABLE}
    exec(f"from __future__ import annotations\n{source}", names)
    return names["k"]


class _Instance:
    """One key's stream, which knows whether its loop is at a record or is over."""

    def __init__(self, numbered):
        self.numbered = numbered
        self.position = numbered[0][0] if numbered else 0

    def __iter__(self):
        try:
            for self.position, record in self.numbered:  # noqa: B020
                yield record
        finally:
            self.position = None

    def run(self, function, yields, fixed):
        """What it gives, each with the position of its record, or None if from the flush."""
        found = []
        for value in function(self, **fixed) if yields else [function(self, **fixed)]:
            found.append((self.position if yields else None, np.asarray(value).tolist()))
        return found


def applied(function, yields, records, **fixed):
    found = [x for _, x in _Instance(list(enumerate(records))).run(function, yields, fixed)]
    return found if yields else found[0]


def applied_by_key(function, yields, keys, records, **fixed):
    groups = {}
    for position, (key, record) in enumerate(zip(keys, records, strict=True)):
        groups.setdefault(key, []).append((position, record))
    found = []
    for key, numbered in groups.items():
        for position, value in _Instance(numbered).run(function, yields, fixed):
            found.append(
                (len(keys) if position is None else position, value if yields else [key, value])
            )
    return [value for _, value in sorted(found, key=lambda pair: pair[0])]


def random_case(seed, has_faults=False):
    """A program of one stream kernel, its arguments, its source, and a call of it as Python."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    kind, keying = rng.choice([*HEADERS, "numbers"]), rng.choice([None, None, "i64", "u8", "text"])
    source, yields = random_source(rng, kind, has_faults, gives_arrays=rng.random() < 0.15)
    count, distinct = rng.choice([0, 1, 60, 700, 2500]), rng.choice([1, 3, 40, 700])
    values = numbers.integers(0, MODULUS, (count, 4))
    records = {
        "pairs": [tuple(row[:2]) for row in values.tolist()],
        "arrays": [row[: 1 + row[3] % 4] for row in values],
    }.get(kind, values[:, 0].tolist())
    drawn = numbers.integers(0, distinct, count).tolist()
    keys = {
        "u8": [key % 256 for key in drawn],
        "text": [b"%d" % key * (key % 5) for key in drawn],
    }.get(keying, [(key - 2) << 40 for key in drawn])
    fixed = {"n": rng.choice([1, 3, 70]), "weights": numbers.integers(0, 99, 4)}
    kernel, names = as_kernel(source), {"sl": sl}
    record = eval(HEADERS[kind][0], names)
    key = {"u8": sl.u8, "text": sl.Array[sl.u8]}.get(keying, sl.i64)

    @sl.program
    def program(xs: sl.Stream[record], keys: sl.Stream[key], n: sl.i32, weights: sl.Array[sl.i64]):
        return ((xs.group_by(keys) if keying else xs).apply(kernel, n=n, weights=weights),)

    def in_python():
        if not keying:
            return applied(as_python(source), yields, records, **fixed)
        found = applied_by_key(as_python(source), yields, keys, records, **fixed)
        return [[list(x[0]), x[1]] for x in found] if keying == "text" and not yields else found

    return program, (records, keys, *fixed.values()), source, in_python
