"""Seeded random loop nests, in the shapes that the loop passes look for and in near misses.

The general random kernels seldom make these passes fire. Here each nest starts from a form that
one of them transforms, and then, now and then, gains an alias, a stray access or a wrapping index.
"""

import random

import numpy as np

HEAD = """\
@sl.kernel(inline={inline})
def poke(to: sl.Array[sl.i32], at: sl.i32) -> None:
    to[at] += 1

@sl.kernel(unroll={unroll})
def k(a: sl.Array[sl.u8], b: sl.Array[sl.u8], grid: sl.Matrix[sl.i32], x: sl.i32) -> sl.i64:
    n, total = len(b), sl.i32(len(a))
    row, other = sl.scratch(sl.i32, n + 2), sl.scratch(sl.i32, n + 2)
    table, letters = sl.scratch(sl.i32, 4, 4), b.copy()
    table[1, 2] = table[3, 1] = total
    same = row if x > 0 else other
"""
TAIL = """\
    mix = sl.i64(total)
    for at in range(n + 2):
        mix = mix * 31 + row[at] * 7 + other[at]
    return mix
"""
# Each equals the value that it is given, but only because integers wrap.
DISGUISES = [
    "sl.i32(sl.i64({}) + 4294967296)",
    "sl.i32(sl.i64({}) - 4294967296)",
    "({}) * 65537 * -65535",
    "sl.i32(sl.u8({} + 256))",
    "sl.i32(sl.u32({}) + 4294967295) + 1",
    "sl.u8({})",
]


class NestWriter:
    def __init__(self, rng):
        self.rng, self.lines = rng, []
        self.daring = rng.choice([0.25, 1])

    def pick(self, usual, *others, odds=0.15):
        return self.rng.choice(others) if self.rng.random() < odds * self.daring else usual

    def index(self, text):
        return self.pick("{}", *DISGUISES, "({}) * 65536 * 65536", odds=0.12).format(text)

    def write(self, depth, *lines):
        self.lines += ["    " * depth + line for line in lines if line]

    def stray(self, depth, counter):
        """Sometimes, a statement that makes the transformation wrong."""
        place = self.rng.choice(["0", "1", "2", f"{counter} % (n + 2)"])
        strays = [
            f"{self.rng.choice(['row', 'same', 'other'])}[{place}] += total",
            f"total += {self.rng.choice(['row', 'same'])}[{place}]",
            f"poke(row, {place})",
            f"table[{counter} & 3, 1] += total",
            f"letters[0] = sl.u8({counter} & 3)",
            "if total % 7 == 0: break",
        ]
        self.write(depth, self.pick("", *strays))

    def recurrence(self):
        """For predictive commoning and unroll-and-jam."""
        self.write(
            1, f"for i in range({self.pick('len(a)', 'len(a) - 1, -1, -1', '0, len(a), 2')}):"
        )
        self.write(2, f"last = {self.pick('i + a[i]', 'total', 'row[1]')}")
        self.write(2, self.pick("row[0] = i", "", "row[1] = i", "row[n + 1] = last", odds=0.4))
        self.stray(2, "i")
        self.write(2, f"for j in range({self.pick('n', 'n - 1, -1, -1', 'i % 5', '0, n, 2')}):")
        up, left = self.index("j + 1"), self.pick(self.index("j"), "j + 2", "j + 1")
        self.write(3, f"here = {up}", f"best = min(row[here] + 1, row[{left}] + 2, last - b[j])")
        self.write(
            3, "last = row[here] + a[i]", f"{self.pick('', 'if best & 1: ')}row[here] = best"
        )
        self.write(
            3,
            self.pick(
                "total = max(total, best)",
                "total += best",
                "total = total * 3 + best",
                "",
                odds=0.5,
            ),
        )
        self.stray(3, "j")
        self.write(2, self.pick("", "total ^= last", odds=0.3))
        self.stray(2, "i")

    def lookups(self):
        """For tabulating gathers, and for checking an inner loop's indices once."""
        table, letters = self.pick("grid", "table", odds=0.3), self.pick("b", "letters", odds=0.3)
        self.write(1, f"for i in range({self.pick('len(a)', 'x')}):", "    c = a[i] & 3")
        self.stray(2, "i")
        self.write(2, f"for j in range({self.pick('n', 'i % 5', 'n - 1, -1, -1')}):")
        pair = self.rng.sample([self.pick("c", "a[j] & 3"), f"{letters}[j]"], 2)
        self.write(3, f"total = total * 3 + {table}[{', '.join(pair)}]")
        self.stray(3, "j")

    def sweep(self):
        """For hoisting, if-conversion and finding parallel loops."""
        self.write(
            1, f"for j in range({self.pick('n', 'len(a)', 'x, n', 'n - 1, -1, -1', odds=0.4)}):"
        )
        source = self.pick("other", "row", "same", odds=0.3)
        value = f"{source}[{self.index(self.pick('j + 1', 'j', '0', 'j + x', odds=0.4))}] + j"
        target = f"row[{self.index('j')}]"
        if self.rng.random() < 0.5:
            self.write(2, f"{target} = {value} + total * {self.pick('0', '1')}")
        else:
            self.write(2, f"if (j + len(a)) % 3: {target} = {value}", f"else: {target} -= 1")
        self.write(2, self.rng.choice(["", "total += b[j]", "total += sl.i32(sl.i64(b[j]) // 3)"]))
        self.stray(2, "j")

    def fill(self):
        """For skipping the zeroing of scratch."""
        count = self.pick("len(a)", "len(a) - 256", "len(a) // 2", odds=0.4)
        length = self.rng.choice(["count & 63", "sl.u8(count)", "len(a)", "sl.i32(sl.i64(len(a)))"])
        self.write(1, f"count = {count}", f"fresh = sl.scratch(sl.i32, {length})")
        bounds = self.pick("len(fresh)", "count", "len(a)", "1, len(fresh)", odds=0.6)
        self.write(1, f"for j in range({bounds}):")
        self.write(2, f"{self.pick('', 'if j != 2: ')}fresh[j] {self.pick('=', '+=')} j + total")
        self.write(1, "for item in fresh:", "    total = total * 5 + item")

    def ring(self):
        """For bounding carried indices."""
        self.write(
            1,
            f"head = {self.pick('0', 'x', 'n + 2', '-1', odds=0.3)}",
            "for i in range(len(a) * 3):",
        )
        self.write(2, "total += row[head]", f"head += {self.pick('1', '2', '-1', odds=0.3)}")
        self.stray(2, "i")
        test, again = self.pick(">=", "==", ">", odds=0.5), self.pick("0", "x", "i")
        self.write(2, f"if head {test} len(row): head = {again}")
        self.write(1, "other[head] += total")

    def parallel(self):
        """For transposing scratch and grouping iterations."""
        self.write(1, "m = sl.scratch(sl.i32, n, 5)", "for p in sl.parallel(n):")
        self.write(2, self.pick("", "other[p] += 1"), f"if {self.pick('b[p] & 1', 'x')}:")
        self.write(3, f"for j in range({self.pick('5', 'b[p]')}):")
        self.write(4, f"m[{self.pick('p', 'sl.u8(p)')}, j] += p * j + len(a)")
        self.write(1, "for p in range(n):")
        self.write(2, f"total = total * 3 + {self.pick('m[p, 2]', 'm[p, 1:][1]', 'm[:9][3, 2]')}")


def random_nest(seed):
    """The source of a kernel `k`, for `program_of`, and arguments for that program."""
    rng = random.Random(seed)
    writer = NestWriter(rng)
    nests = [writer.recurrence, writer.lookups, writer.sweep, writer.fill, writer.parallel]
    for nest in [nests[seed % len(nests)], rng.choice(nests)]:
        nest()
    if seed % 3 == 0:
        writer.ring()
    head = HEAD.format(inline=rng.choice([None, False]), unroll=rng.choice([None, 2, 3]))
    values = np.random.default_rng(seed)
    b = values.integers(0, writer.pick(4, 5, odds=0.1), rng.choice([12, 19]), np.uint8)
    rows = [values.integers(0, 256, values.integers(0, 12), np.uint8) for _ in range(9)]
    arguments = rows, b, values.integers(-9, 9, (4, 4), np.int32), rng.choice([0, 0, 1])
    return head + "\n".join(writer.lines) + "\n" + TAIL, arguments
