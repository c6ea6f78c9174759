"""Seeded random nests over matrices, for the passes that reorder or split a lone record's loops.

Each starts from a form that may be reordered, and now and then gains a dependence that forbids it.
"""

import random

import numpy as np

_HEAD = """\
def k(x: sl.i32, a: sl.Matrix[sl.f64]) -> sl.Matrix[sl.f64]:
    n, o = len(a) - 1, a * x
    same = o if x else o[1:]
"""


def random_matrix_nest(seed, size=8):
    """The source of a kernel `k`, for `program_of`, and arguments for that program."""
    rng = random.Random(seed)

    def pick(usual, *others, odds=0.12):
        return rng.choice(others) if rng.random() < odds else usual

    def near(i):
        return pick(i, f"{i} + 1", f"n - {i}", f"{i} >> 1", f"{i} + 1 & 3", "0", "i", "j")

    def cell(i, j):
        return f"{pick('o', 'same', 'o[1:]', odds=0.06)}[{near(i)}, {near(j)}]"

    def term(i, j):
        return f"{pick('a', 'o', 'same')}[{near(i)}, {near(j)}]"

    def loop(i):
        return (
            f"for {i} in range({pick('n', '1, n', 'n - 1, -1, -1', 'x * 3', '0, n, 2', 'n + 2')}):"
        )

    def update(target, value):
        return f"{target} = {pick(target, term('j', 'i'), odds=0.2)} * 0.5 + {value}"

    product = f"{term('i', 'q')} * {rng.choice([term('q', 'j'), term('j', 'q')])}"
    heavy = f"np.{rng.choice(['exp', 'sin'])}({term('i', 'j')} / 9)"
    bodies = [
        [update(cell("j", "i"), term("i", "j"))],
        [update(cell("i", "j"), term("j", "i"))],
        [update(cell("0", "j"), term("i", "j"))],
        [loop("q"), "    " + update(cell("i", "j"), product)],
        [loop("q"), "    " + update(cell("i", "q"), f"{term('i', 'j')} * {term('j', 'q')}")],
        [update("y", heavy), rng.choice(["pass", update(cell("i", "j"), "y")])],
        [
            f"if {pick('j != i', 'y > 0', 'a[i, j] > 0', odds=0.5)}:",
            "    " + update(cell("i", "0"), heavy),
        ],
        [f"{cell('i', 'j')} = z = {heavy}", update("y", f"z * {term('i', 'j')}")],
        [update("y", term("i", "j")), update(cell("i", "0"), heavy.replace("/ 9", "/ 9 + y / 99"))],
        ["s = 0.0", loop("q"), f"    s += {product}", update(cell("i", "j"), "s")],
    ]
    early = pick("pass", "o[i, 0] += 1", "y = o[1, 1]", "y = a[i, 1]", "y = a[i].sum()", odds=0.3)
    late = pick("pass", "o[2, 2] += y", "o[i, 1] += y", "if a[i, j] > 2.9: break", odds=0.2)
    lines = ["y = 1.0", loop("i"), "    y = 2.0", f"    {early}", f"    {loop('j')}"]
    lines += [f"        {x}" for x in (*bodies[seed % len(bodies)], late)]
    lines += ["    o[i, 1] += y"] * any(heavy in x for x in lines)
    source = _HEAD + "".join(f"    {x}\n" for x in (*lines, "return o"))
    return source, ([0, 1, 2], np.random.default_rng(seed).uniform(-3, 3, (size, size)))
