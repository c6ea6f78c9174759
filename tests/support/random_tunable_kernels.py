"""Seeded random kernels in the shapes that tuning looks for, with near misses and overflows."""

import random

import numpy as np


def _indented(head, lines):
    return head + "".join(f"\n    {line}" for line in lines) + "\n"


def table_kernel(rng, values):
    """For narrowing. Some records' cells leave 8 or 16 bits, upwards or downwards."""
    type = rng.choice(["i32", "i32", "i32", "i64", "u32", "i16"])
    gain = rng.choice([1, 2, 3, 9, 40, 900, 3000])

    def term():
        cell = rng.choice(
            ["t[i - 1, j]", "t[i, j - 1]", "t[i - 1, j - 1]", "t[i - 1, j - 1]", "best"]
        )
        step = rng.choice([f"sl.{type}({x})" for x in ("a[i - 1] & 3", "b[j - 1]", "x", "j")])
        step = rng.choice([step, str(gain), f"sl.{type}({gain} if a[i - 1] == b[j - 1] else 1)"])
        if rng.random() < 0.2:
            entry = f"sl.{type}(scores[a[i - 1], b[j - 1] & 1]) * {gain}"
            step = rng.choice([f"sl.{type}(x if a[i - 1] == b[j - 1] else 1)", entry])
        usual = [f"{cell} + {step}"] * 4 + [f"{cell} - {step}"] * 2 + [cell, f"sl.{type}(0)"]
        return rng.choice(usual * 3 + [f"{cell} * 2", f"{cell} + t[i - 1, 0]", f"-{cell}"])

    pick = rng.choice(["min", "max"])
    extras = [
        f"best = {pick}(best, t[i, j])",
        "best = t[i, j]",
        f"if {term()} {rng.choice(['<', '<=', '=='])} {term()}: count += 1",
        f"if t[i, j] > {rng.choice([5, 100, 200, 30000 if type == 'i16' else 40000])}: count += 1",
        "count += sl.i64(t[i, j])",
        f"while t[i, j] > {gain * 9}: t[i, j] -= {gain * 4}",
        "if t[i, j] == t[i - 1, j] + 7: break",
        "count += b[t[i, j] & 7]",
        "count += 1000 // (sl.i64(t[i, j]) + 128)",
    ]
    result, returns = rng.choice(
        [
            ("t[len(a), len(b)]", f"sl.{type}"),
            ("t", f"sl.Matrix[sl.{type}]"),
            ("t[len(a), 1:]", f"sl.Array[sl.{type}]"),
        ]
    )
    lines = [
        f"t, best, count = sl.scratch(sl.{type}, len(a) + 1, len(b) + 1), sl.{type}(0), sl.i64(0)",
        "scores = b[:8].reshape(4, 2)",
        "for i in range(1, len(a) + 1):",
        f"    t[i, 0] = sl.{type}({rng.choice(['i', '-2 * i', '0', 'a[i - 1]', f'i * {gain}'])})",
        "    for j in range(1, len(b) + 1):",
        f"        t[i, j] = {pick}({', '.join(term() for _ in range(rng.randint(2, 3)))})",
        *(f"        {x}" for x in rng.sample(extras, rng.randint(0, 2))),
        f"return {result}, best, count",
    ]
    head = "def k(a: sl.Array[sl.u8], b: sl.Array[sl.u8], x: sl.i32)"
    rows = [values.integers(0, 4, n, np.uint8) for n in (0, 1, 2, 3, 5, 9, 14, 30, 45)]
    arguments = rows, values.integers(0, 4, 9, np.uint8), rng.choice([1, 3, -2, 100, 70000])
    return _indented(f"{head} -> tuple[{returns}, sl.{type}, sl.i64]:", lines), arguments


def sentinel_kernel(rng, values):
    """For narrowing, with a constant for infinity that is kept, drifts, is tested or escapes."""
    type = rng.choice(["i32", "i32", "i64", "u32"])
    sign = 1 if type == "u32" else rng.choice([1, -1])
    far = sign * rng.choice([10**9, 10**9, 2**31 - 1, 40000, 32768, 200])
    inf, pick = f"sl.{type}({far})", "min" if (sign > 0) == (rng.random() < 0.9) else "max"

    def term():
        cell = rng.choice(["t[i - 1, j]", "t[i, j - 1]", "t[i - 1, j - 1]", "gaps[j]", "run"])
        step = rng.choice(["a[i - 1]", "b[j - 1]", "x", "1", "7", "900"])
        usual = [f"{cell} + sl.{type}({step})"] * 3 + [f"{cell} - sl.{type}({step})", cell]
        rare = [inf, f"sl.{type}({step})", f"{cell} + gaps[0]", f"sl.{type}({step}) - {cell}"]
        return rng.choice(usual * 5 + rare + [f"{cell} + gaps[j - 1]"] * 4)

    def choice():
        return f"{pick}({', '.join(term() for _ in range(rng.randint(2, 3)))})"

    limit = rng.choice([inf, inf, f"{inf} // 2", "20000", "90", f"sl.{type}(x)"])
    extras = [
        f"gaps[j] = {choice()}",
        f"run = {choice()}",
        f"if {term()} {rng.choice(['<', '>', '==', '>='])} {limit}: count += 1",
        f"if {term()} < run: run = {term()}",
        f"if a[i - 1] == b[j - 1]: t[i, j] = {inf}",
        f"count += sl.i64({term()})",
        f"count += sum(b[max(sl.i32({term()}), 0) :: {rng.choice([1, 2, -1])}])",
    ]
    edge = [inf, inf, f"{inf} if i > 2 else sl.{type}(i)", f"sl.{type}(i)"]
    lines = [
        f"t, gaps = sl.scratch(sl.{type}, len(a) + 1, len(b) + 1), sl.scratch(sl.{type}, 10)",
        f"run, count = {inf}, sl.i64(0)",
        "for i in range(1, len(b) + 1):",
        f"    t[0, i], gaps[i] = {rng.choice(edge)}, {rng.choice(edge)}",
        "for i in range(1, len(a) + 1):",
        f"    t[i, 0], run = {rng.choice(edge)}, {rng.choice([inf, inf, 'run', 't[i - 1, 0]'])}",
        "    for j in range(1, len(b) + 1):",
        f"        t[i, j] = {choice()}",
        *(f"        {x}" for x in rng.sample(extras, rng.randint(1, 3))),
        "return t, run, count",
    ]
    head = "def k(a: sl.Array[sl.u8], b: sl.Array[sl.u8], x: sl.i32)"
    rows = [values.integers(0, 4, n, np.uint8) for n in (0, 1, 2, 3, 5, 9, 14, 30, 45)]
    arguments = rows, values.integers(0, 4, 9, np.uint8), rng.choice([1, 3, -2, 100, 8000, 30000])
    result = f"tuple[sl.Matrix[sl.{type}], sl.{type}, sl.i64]"
    return _indented(f"{head} -> {result}:", lines), arguments


def uneven_kernel(rng, values):
    """For refilling lanes."""
    loop = rng.choice(
        [
            "while n > 1 and steps < 40:",
            "while steps < (x & 31):",
            "for i in range(x & 15):",
            "for i in range(x & 31, 2, -3):",
            "for i in range(25):",
            f"for i in range({2**31 - 20} + (x & 7), {2**31 - 1}, 5):",
        ]
    )
    counter = "i" if loop.startswith("for") else "steps"
    parts = [
        "n = n // 2 if n % 2 == 0 else 3 * n + 1",
        "if n % 5 == 0: break",
        f"if (n + {counter}) % 11 == 3: return n, y",
        f"y = y * 0.5 + {counter}",
        "n += table[n & 7]",
        f"n += table[{rng.choice(['steps & 7', 'steps & 7', 'steps'])}]",
        "if y > 9.0: continue",
        "for _ in range(n & 3): y += 1.0",
        f"n = n % (1000 - {rng.choice([0, 0, 25])} * steps)",
    ]
    lines = [
        f"n, steps, y = x + 1, 0, {rng.choice(['0.0', 'x / 3'])}",
        rng.choice(["pass", "pass", "if x % 7 == 0: return -1, 0.0", "if x & 1: n = table[x & 7]"]),
        loop,
        "    steps += 1",
        *(f"    {x}" for x in rng.sample(parts, rng.randint(2, 4))),
        f"return n * 100 + steps + {rng.choice(['0', 'x', 'table[x & 7]'])}, y",
    ]
    head = "def k(x: sl.i32, table: sl.Array[sl.i32]) -> tuple[sl.i32, sl.f64]:"
    xs = values.integers(0, 500, rng.choice([1, 7, 64, 150]), np.int32)
    return _indented(head, lines), (xs, values.integers(0, 9, 8, np.int32))


def row_kernel(rng, values):
    """For loops over the lanes: edges, run-time distances, strides and alignment."""
    type = rng.choice(["i32", "i32", "f64", "u8", "f32"])

    def index():
        d = rng.choice(["1", "1", "2", "x"])
        edges = [f"max(j - {d}, 0)", f"min(j + {d}, n - 1)", f"(j + {d}) % n", f"(j - {d}) % n"]
        return rng.choice([*edges, "j", "j", "x % n", "n - 1 - j"])

    def value():
        return f"{rng.choice(['a[', 'a[', 'a[', 'm[0, ', 'm[r, ', 'm[x & 1, '])}{index()}]"

    forms = [
        ("n", f"m[r, j] = {value()} + {value()}"),
        ("n", f"m[r, j] = {value()} + {value()}"),
        (
            "n",
            f"m[r, j] = {value()} if j {rng.choice(['> 0', '< n - 1', '!= 0', '>= 2'])} else a[j]",
        ),
        ("x, n", "m[r, j] = m[r, j - x] + a[j]"),
        ("n - 1, x - 1, -1", "m[r, j] = max(m[r, j], m[r, j - x] + a[r])"),
        ("n - x", "m[r, j] = m[x & 1, j + x] + a[j]"),
        ("n - x", "m[r, j] = a[j]; top = m[r, j + x]"),
        ("n", "m[r, j] = min(m[r, j], m[r, x % n] + m[x & 1, j])"),
        ("n", f"top = {rng.choice(['max(top, a[j])', 'min(a[j], top)', 'max(-a[j], top)'])}"),
        ("n", f"if a[j] {rng.choice(['>', '<', '>='])} top: top = a[j]"),
        ("n // 3", "m[r, j] = a[3 * j] + a[3 * j + 1] - a[3 * j + 2]"),
        (
            f"n // {rng.choice([2, 4, 4])}",
            f"m[r, j] = a[4 * j + {rng.choice([0, 3])}] + a[4 * j + 1]",
        ),
        ("3", "for q in range(j + 1): m[r, j] += a[q] * m[0, 2 - q]"),
    ]
    lines = [f"n, m, top = len(a), sl.scratch(sl.{type}, 3, len(a)), a[1]", "for r in range(3):"]
    for bounds, body in rng.sample(forms, 2):
        lines += [f"    for j in range({bounds}):", f"        {body}"]
    head = f"def k(a: sl.Array[sl.{type}], x: sl.i32) -> tuple[sl.Matrix[sl.{type}], sl.{type}]:"
    odd = [0.0, -0.0, -0.0, -1.0, np.nan] if rng.random() < 0.5 else [1.5, -2.0, 0.0, 7.0]
    pool = odd if type[0] == "f" else range(90)
    lengths = rng.choice([(3, 17, 150), (3, 64, 131), (12,) * 3])
    rows = [values.choice(pool, n).astype(f"{type[0]}{int(type[1:]) // 8}") for n in lengths]
    return _indented(head, [*lines, "return m, top"]), (rows, rng.choice([0, 1, 1, 5, 63, 64, 70]))


def product_kernel(rng, values):
    """For register tiles: sums of products in either order of loops, and a hashed table."""
    type = rng.choice(["i32", "f64", "f32"])
    factor = rng.choice(["a[i]", "a[i]", "a[i]", "a[len(a) - 1 - i]", "t[0]"])
    entry = rng.choice(["m[i, j]", "m[i, j]", "m[i, j]", "m[i, 0]", "t[j]", "t[j // 2]"])
    term = f"{rng.choice('++-')} {factor} * {entry}"
    down = rng.choice(["len(a)", "len(a)", "len(a) - 1, -1, -1", "0, len(a), 2"])
    along = rng.choice(["len(t)", "len(t)", "1, len(t)", "len(t) - 1, -1, -1"])
    sweeps = [f"for i in range({down}):", f"    for j in range({along}): t[j] = t[j] {term}"]
    in_place = [f"for j in range({along}):", f"    for i in range({down}): t[j] = t[j] {term}"]
    totals = [
        f"for j in range({along}):",
        f"    s = {rng.choice(['t[j]', 't[0]', 'm[0, j]'])}",
        f"    for i in range({down}): s = s {term}",
        f"    t[j] {rng.choice(['=', '+='])} s",
    ]
    lookups = "for j in range(len(t)): t[j] += m[0, (keys[j] * 77 ^ keys[j] >> 3) % len(t)]"
    head = f"def k(a: sl.Array[sl.{type}], m: sl.Matrix[sl.{type}], keys: sl.Array[sl.i32])"
    lines = ["t = m[0].copy()", *rng.choice([sweeps, totals, in_place]), lookups, "return t"]
    dtype, width = f"{type[0]}{int(type[1:]) // 8}", rng.choice([3, 19, 40])
    lengths = rng.choice([(0, 7, 12), (12,) * 3, (12,) * 3, (5, 13, 12)])
    rows = [values.uniform(-9, 9, n).astype(dtype) for n in lengths]
    fixed = values.uniform(-9, 9, (12, width)).astype(dtype), values.integers(-99, 99, width)
    return _indented(f"{head} -> sl.Array[sl.{type}]:", lines), (rows, *fixed)


def random_tunable(seed, family):
    """The source of a kernel `k`, for `program_of`, and arguments for that program."""
    return family(random.Random(seed), np.random.default_rng(seed))
