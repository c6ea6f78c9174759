"""Seeded random kernels whose loops hand new arrays on, in every way that the language has.

The arrays are long enough to be compacted at most iterations, but only their ends are touched, so
the interpreter is quick.
"""

import random

NAMES = "a", "b", "c"


def random_carrying(seed):
    """The source of a kernel `k(x, rounds)`, for `program_of`."""
    rng = random.Random(seed)
    lines = [
        f"@sl.kernel(inline={rng.choice([None, False])})",
        "def grown(old: sl.Array[sl.i32], n: sl.i32) -> sl.Array[sl.i32]:",
        "    new = sl.scratch(sl.i32, n)",
        "    new[0], new[n - 1] = old[0] * 3 + new[1], old[len(old) - 1] + n",
        "    return new",
        "def k(x: sl.i32, rounds: sl.i32) -> tuple[sl.i32, sl.Array[sl.i32]]:",
        "    a, b, c = sl.scratch(sl.i32, 99), sl.scratch(sl.i32, 700), sl.scratch(sl.i32, 99)",
        "    grid, mix, i = sl.scratch(sl.i16, 2, 9), x, 0",
    ]

    def test():
        return rng.choice(["mix % 3 == 0", "i % 2 == 0", "(x + i) % 5 == 0", "i == 2"])

    def step():
        target, source, other = (rng.choice(NAMES) for _ in range(3))
        length = rng.choice(["900", "3000", "500 + 40 * (i % 9)", "99 + (mix & 2047)"])
        return rng.choice(
            [
                *[f"{target} = grown({source}, {length})"] * 3,
                f"{target} = grown({source}, {length})[{rng.choice(['1', 'mix & 15'])}:]",
                f"{target} = {source} if {test()} else {other}",
                f"{target}, {source} = {source}, {target}",
                f"{target}[0] += mix",
                f"mix = mix * 31 + {source}[0] + {other}[len({other}) - 1]",
                f"mix += grown({source}, {length})[0]",
                f"old = grid; grid = sl.scratch(sl.i16, 3, {length})[1:]; "
                "grid[1, 8] = old[1, 8] + sl.i16(mix & 7)",
            ]
        )

    def block(indent, depth):
        for _ in range(rng.randint(2, 5)):
            roll = rng.random()
            if roll < 0.2:
                lines.extend([f"{indent}if {test()}:", f"{indent}    {step()}"])
            elif roll < 0.25:
                leave = rng.choice(["continue", "break", f"return mix, {rng.choice(NAMES)}[:3]"])
                lines.append(f"{indent}if (mix + i) % 13 == 0: {leave}")
            elif roll < 0.35 and depth:
                lines.append(f"{indent}for _ in range({rng.choice(['3', 'x & 3'])}):")
                block(indent + "    ", depth - 1)
            else:
                lines.append(indent + step())

    count = rng.choice(["rounds", "rounds + x % 4"])
    lines += rng.choice(
        [[f"    for i in range({count}):"], [f"    while i < {count}:", "        i += 1"]]
    )
    lines.append(f"        {rng.choice(NAMES)} = grown({rng.choice(NAMES)}, 2500)")
    block(" " * 8, 1)
    lines.append("    return mix + a[0] + b[len(b) - 1] + grid[1, 8], c[:3]")
    return "\n".join(lines) + "\n"
