"""Seeded random kernels, as Python source, with random inputs for them.

Every kernel ends. Some fault on purpose, so that errors are compared as well as answers.
"""

import random
from contextlib import contextmanager

import numpy as np

INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
FLOATS = ["f32", "f64"]
NUMBERS = INTEGERS + FLOATS
AWKWARD_FLOATS = [0.0, -0.0, 1.0, -1.5, 0.1, 3e9, -3e9, 1e-30, 1e30, np.inf, -np.inf, np.nan]


def dtype(type):
    return np.dtype(bool if type == "bool" else f"{type[0]}{int(type[1:]) // 8}")


def spelled(type):
    return type if type == "bool" else f"sl.{type}"


def random_values(rng, type, shape):
    if type == "bool":
        return rng.random(shape) < 0.5
    if type in FLOATS:
        wild = rng.choice(AWKWARD_FLOATS, shape)
        return np.where(rng.random(shape) < 0.1, wild, rng.normal(0, 5, shape)).astype(dtype(type))
    info = np.iinfo(dtype(type))
    wild = rng.integers(info.min, info.max, shape, dtype(type), endpoint=True)
    edges = rng.choice(np.array([info.min, info.max, 0, 1], dtype(type)), shape)
    small = rng.integers(max(info.min, -4), 12, shape).astype(dtype(type))
    return np.choose(rng.choice(3, shape, p=[0.7, 0.2, 0.1]), [small, wild, edges])


class KernelWriter:
    def __init__(self, rng, types, helpers, risk):
        self.rng, self.types, self.helpers, self.risk = rng, types, helpers, risk
        self.lines, self.indent, self.names = [], 1, 0
        self.scalars, self.settable, self.counters = {}, set(), []
        self.arrays, self.matrices, self.writable = {}, {}, set()
        self.loops, self.in_parallel = 0, False
        self.result = self.yields = None
        self.trips = 1  # about how often the current line runs, kept low for the interpreter

    def pick(self, options):
        return self.rng.choice(list(options))

    def chance(self, probability):
        return self.rng.random() < probability

    def line(self, text):
        self.lines.append("    " * self.indent + text)

    def fresh(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    @contextmanager
    def block(self, header, loop=False, trips=1):
        saved = [x.copy() for x in (self.scalars, self.counters, self.arrays, self.matrices)]
        self.line(header)
        self.indent, self.loops = self.indent + 1, self.loops + loop
        self.trips *= trips
        yield
        self.trips //= trips
        self.indent, self.loops = self.indent - 1, self.loops - loop
        self.scalars, self.counters, self.arrays, self.matrices = saved

    def literal(self, type):
        if type in FLOATS:
            return self.pick(["0.0", "1.0", "-2.5", "0.3", "7", "1e20", "math.inf"])
        info = np.iinfo(dtype(type))
        return str(self.pick([0, 1, 2, 3, 4, 7, 8, 33, 64, info.max, info.min, max(info.min, -1)]))

    def small(self):
        """An i32 from 0 to about 9, which may or may not vary between records."""
        options = [str(self.rng.randrange(6)), f"({self.number('i32', 1)} & 7)"]
        options += [f"min(len({name}), 9)" for name in self.arrays] + self.counters
        return self.pick(options)

    def index(self, length):
        if self.chance(self.risk):
            return self.pick([self.small(), self.number(self.pick(INTEGERS), 1)])
        if self.counters and self.chance(0.6):
            counter = f"{self.pick(self.counters)} + {self.rng.randrange(-1, 2)}"
            return self.pick([f"({counter}) % {length}", f"max(min({counter}, {length} - 1), 0)"])
        return f"{self.number(self.pick(['i32', 'u8', 'i16']), 1)} % {length}"

    def element(self, type):
        if self.matrices and self.chance(0.3):
            name = self.pick(self.matrices)
            indices = ", ".join(self.index(f"{name}.shape[{axis}]") for axis in (0, 1))
            return f"sl.{type}({name}[{indices}])"
        name = self.pick(self.arrays)
        if self.counters and self.chance(0.4):
            at = f"{self.pick(self.counters)} + {self.rng.randrange(-1, 2)}"
            return f"(sl.{type}({name}[{at}]) if 0 <= {at} < len({name}) else sl.{type}(1))"
        read = f"sl.{type}({name}[{self.index(f'len({name})')}])"
        return f"({read} if len({name}) else sl.{type}(2))"

    def generator(self, item):
        """A short generator expression, whose variable may hide another."""
        name, array = self.pick([self.fresh("g"), "x"]), self.pick(self.arrays)
        outer, self.scalars = self.scalars, self.scalars | {name: self.arrays[array]}
        text = f"{item()} for {name} in {array}[:3]"
        text += f" if {self.condition(0)}" if self.chance(0.3) else ""
        self.scalars = outer
        return self.pick(["({})", "({})", "[{}]"]).format(text)

    def reduction(self, type):
        form = self.pick(["sum({}, {})", "min({}, default={})", "max({}, key=abs, default={})"])
        items = self.generator(lambda: self.number(type, 1))
        return f"sl.{type}({form.format(items, self.number(type, 0))})"

    def number(self, type, depth=3):
        def operand():
            return self.literal(type) if self.chance(0.3) else self.number(type, depth - 1)

        if depth <= 0 or self.chance(0.15):
            same = [name for name, own in self.scalars.items() if own == type]
            return (
                self.pick(same)
                if same and self.chance(0.7)
                else f"sl.{type}({self.pick(self.scalars)})"
            )
        a, roll = self.number(type, depth - 1), self.rng.random()
        if roll < 0.15 and self.arrays:
            return self.element(type)
        if roll < 0.16 and self.trips <= 4:
            return self.reduction(type)
        if roll < 0.25:
            return f"({a} if {self.condition(depth - 1)} else {operand()})"
        if roll < 0.35:
            return f"sl.{type}({self.number(self.pick(NUMBERS), depth - 1)})"
        if roll < 0.42 and self.helpers and self.trips <= 4:
            name, scalar, element = self.pick(self.helpers)
            if fitting := [x for x, own in self.arrays.items() if own == element]:
                return f"sl.{type}({name}({self.number(scalar, depth - 1)}, {self.pick(fitting)}))"
        forms = ["({} + {})", "({} - {})", "({} * {})", "min({}, {})", "max({}, {})"] * 2
        forms += ["abs({})", "(-{})"]
        if type in FLOATS:
            forms += ["({} / {})", "({} // {})", "({} % {})", "math.sqrt({})", "math.floor({})"]
            forms += ["math.exp({})", "math.log({})", "sl.fma({0}, {1}, {0})", "math.ceil({})"]
            forms += ["math.copysign({}, {})", "round(max(-99, min(99, {})))"]
        else:
            forms += ["({} & {})", "({} | {})", "({} ^ {})", "({} << {})", "({} >> {})", "(~{})"]
            forms += ["sl.add_sat({}, {})", "sl.sub_sat({}, {})", "sl.popcount({})", "sl.clz({})"]
            forms += ["pow({}, sl.u8(x) & 3)", "int({}).bit_length()"]
            divide = "{}" if self.chance(self.risk) else "({} or 5)"
            forms += [f"({{}} // {divide})", f"({{}} % {divide})", f"({{}} // sl.{type}(7))"]
        return f"sl.{type}({self.pick(forms).format(a, operand())})"

    def condition(self, depth=2):
        roll = self.rng.random()
        if depth > 0 and roll < 0.25:
            word = self.pick(["and", "or", "and not", "!="])
            return f"({self.condition(depth - 1)} {word} {self.condition(depth - 1)})"
        if roll > 0.98 and self.trips <= 4:
            if self.chance(0.5):
                return f"{self.pick(['any', 'all'])}({self.generator(lambda: self.condition(0))})"
            array = self.pick(self.arrays)
            return f"({self.number(self.arrays[array], 0)} in {array}[:4])"
        if roll < 0.4:
            return f"({self.number('i32', 1)} % {self.pick([2, 3, 17])} == 0)"
        type = self.pick([*self.types, "i32"])
        sign = self.pick(["<", "<=", ">", ">=", "==", "!="])
        return f"({self.number(type, depth)} {sign} {self.number(type, depth - 1)})"

    def value(self, type):
        if type == "bool":
            return self.condition()
        if type in INTEGERS and self.chance(3 * self.risk):
            return self.number(self.pick(INTEGERS))  # a checked narrowing
        return self.number(type)

    def statements(self, depth):
        for _ in range(self.rng.randint(1, 3 + (self.indent == 1) * 3)):
            simple = [self.declare, self.assign, self.assign, self.store, self.store, self.leave]
            simple += [self.allocate, self.view]
            nested = [self.branch, self.branch, self.counted, self.counted, self.repeat]
            nested += [self.parallel, self.scan] * (self.trips <= 12) + [self.recurrence] * (
                self.trips <= 4
            )
            self.pick(simple + nested * (depth > 0))(depth - 1)
        self.line("pass")

    def declare(self, _):
        name, type = self.fresh("v"), self.pick([*self.types, "bool"])
        self.line(f"{name}: {spelled(type)} = {self.value(type)}")
        self.scalars[name] = type
        self.settable.add(name)

    def assign(self, _):
        if names := [name for name in self.scalars if name in self.settable]:
            name = self.pick(names)
            type = self.scalars[name]
            self.update(name, type)

    def update(self, place, type):
        if type != "bool" and self.chance(0.5):
            self.line(f"{place} += {self.number(type)}")
        else:
            self.line(f"{place} = {self.value(type)}")

    def allocate(self, _):
        name, type = self.fresh("s"), self.pick(self.types)
        if self.chance(0.15):
            source = self.pick(self.arrays)
            self.line(f"{name} = {source}[:9].copy()")
            self.line(f"{name}[{self.rng.randrange(1, 9)}:] = {self.value(self.arrays[source])}")
            self.arrays[name] = self.arrays[source]
            self.writable.add(name)
            return
        is_matrix = self.chance(0.3)
        shape = ", ".join(f"max({self.small()}, 0) + 1" for _ in range(1 + is_matrix))
        self.line(f"{name} = sl.scratch(sl.{type}, {shape})")
        (self.matrices if is_matrix else self.arrays)[name] = type
        self.writable.add(name)

    def view(self, _):
        name, source = self.fresh("w"), self.pick(self.arrays)
        type, sources = self.arrays[source], [source]
        if self.chance(0.4):
            sources.append(self.pick(x for x, own in self.arrays.items() if own == type))
            if self.chance(0.5) and set(sources) <= self.writable:
                self.line("{0}, {1} = {1}, {0}".format(*sources))
                return
            self.line(f"{name} = {source} if {self.condition(1)} else {sources[1]}")
        else:
            self.line(f"{name} = {source}[max({self.small()} - 2, 0):max({self.small()}, 0) + 2]")
        self.arrays[name] = type
        if set(sources) <= self.writable:
            self.writable.add(name)

    def store(self, _):
        if matrices := [name for name in self.matrices if name in self.writable]:
            name = self.pick(matrices)
            indices = "][".join(self.index(f"{name}.shape[{axis}]") for axis in (0, 1))
            self.line(f"{name}[{indices}] = {self.value(self.matrices[name])}")
        if arrays := [name for name in self.arrays if name in self.writable]:
            name = self.pick(arrays)
            with self.block(f"if len({name}):"):
                place = f"{name}[{self.index(f'len({name})')}]"
                self.update(place, self.arrays[name])

    def output(self, word):
        type = self.result or self.yields
        if isinstance(type, tuple):
            array = self.pick(x for x, own in self.arrays.items() if own == type[1])
            self.line(f"{word} {self.value(type[0])}, {array}")
        else:
            self.line(f"{word} {self.value(type)}")

    def leave(self, _):
        if self.yields and not self.in_parallel:
            self.output("yield")
        words = ["break", "continue"] * (self.loops > 0) + ["return"] * (not self.in_parallel)
        if words:
            word = self.pick(words)
            with self.block(f"if {self.condition()}:"):
                self.assign(0)
                self.output(word) if word == "return" and self.result else self.line(word)

    def branch(self, depth):
        self.pick([self.conditions] * 4 + [self.match, self.naming])(depth)

    def match(self, depth):
        with self.block(f"match {self.number('i32', 1)} & 3:"):
            with self.block(f"case {self.pick(['0', '1 | 3', f'2 if {self.condition(1)}'])}:"):
                self.statements(depth)
            with self.block(f"case {self.pick(['_', '0 | 2', self.fresh('c')])}:"):
                self.assign(0)
                self.line("pass")

    def naming(self, depth):
        name, type = self.fresh("v"), self.pick(self.types)
        with self.block(f"if {self.condition(1)} and ({name} := {self.number(type, 2)}) > 1:"):
            self.scalars[name] = type
            self.statements(depth)

    def otherwise(self):
        """Sometimes, an `else` for the loop that has just ended."""
        if self.chance(0.15):
            with self.block("else:"):
                self.pick([self.assign, self.leave])(0)
                self.line("pass")

    def conditions(self, depth):
        for word in ["if", *["elif"] * self.chance(0.2), *["else"] * self.chance(0.5)]:
            with self.block("else:" if word == "else" else f"{word} {self.condition()}:"):
                self.statements(depth)

    def counted(self, depth):
        name, a, b = self.fresh("i"), self.small(), self.small()
        step = self.pick([2, -2, 3, f"{self.number('i32', 0)} % 3 * 2 - 1"])
        bounds = self.pick([a, a, f"{a}, {b}", f"{a}, -1, -1", f"{a}, 7", f"{a}, {b}, {step}"])
        with self.block(f"for {name} in range({bounds}):", loop=True, trips=4):
            self.scalars[name] = "i32"
            self.counters.append(name)
            self.statements(depth)
        self.otherwise()

    def scan(self, depth):
        name, array = self.fresh("e"), self.pick(self.arrays)
        with self.block(
            f"for {name} in {self.pick(['', 'reversed'])}({array}):", loop=True, trips=12
        ):
            self.scalars[name] = self.arrays[array]
            self.statements(min(depth, 0))

    def repeat(self, depth):
        name = self.fresh("n")
        self.line(f"{name} = 0")
        self.scalars[name] = "i32"
        with self.block(f"while {name} < 6 and {self.condition()}:", loop=True, trips=3):
            self.line(f"{name} += 1")
            self.counters.append(name)
            self.statements(depth)
        self.otherwise()

    def parallel(self, depth):
        index, total, out = self.fresh("p"), self.fresh("t"), self.fresh("s")
        type, source = self.pick(self.types), self.pick(self.arrays)
        count = (
            self.pick([f"len({source})", f"max({self.small()}, 0) * 5"]) if not self.loops else "5"
        )
        self.line(f"{total} = {self.number(type, 1)}")
        self.line(f"{out} = sl.scratch(sl.{type}, {count})")
        outer = self.settable, self.writable, self.loops, self.in_parallel
        self.settable, self.writable, self.loops, self.in_parallel = set(), set(), 0, True
        with self.block(f"for {index} in sl.parallel(len({out})):", trips=12):
            self.scalars[index] = "i32"
            self.counters.append(index)
            self.statements(min(depth, 1))
            with self.block(f"if {self.pick(['True', self.condition()])}:"):
                self.line(f"{out}[{index}] = {self.number(type)}")
            form = self.pick(["{0} += {1}", "{0} = min({0}, {1})", "{0} = max({1}, {0})"])
            self.line(form.format(total, self.number(type)))
        self.settable, self.writable, self.loops, self.in_parallel = outer
        self.scalars[total] = self.arrays[out] = type

    def recurrence(self, _):
        """A dynamic program, in the shapes that carrying and jamming look for, and near misses."""
        if self.loops > 1 or self.in_parallel:
            return
        type, (row, best, i, j, last) = self.pick(self.types), map(self.fresh, "sbijd")
        outer, inner = self.pick(self.arrays), self.pick(self.arrays)
        self.line(f"{row} = sl.scratch(sl.{type}, len({inner}) + 2)")
        self.line(f"{best} = {self.number(type, 0)}")
        with self.block(f"for {i} in range(len({outer})):"):
            start = self.pick([f"{row}[0]", f"{row}[1]", best, f"sl.{type}({i})"])
            self.line(f"{last} = {start}")
            if self.chance(0.5):
                self.line(f"{row}[{self.pick([0, 0, 1])}] = sl.{type}({i})")
            bounds = self.pick([f"len({inner})"] * 3 + [f"len({inner}) - 1, -1, -1"])
            with self.block(f"for {j} in range({bounds}):"):
                near = [f"{row}[{j} + {self.pick([0, 1, 1, 1, 2])}]" for _ in range(2)]
                cost = f"sl.{type}({outer}[{i}]) - sl.{type}({inner}[{j}])"
                if "grid" in self.matrices and self.chance(0.5):
                    pair = self.rng.sample([f"{outer}[{i}]", f"{inner}[{j}]"], 2)
                    at = (f"sl.u8({x}) % grid.shape[{axis}]" for axis, x in enumerate(pair))
                    cost = f"sl.{type}(grid[{', '.join(at)}])"
                self.line(f"{last} = min({near[0]} + 1, {last} + ({cost}))")
                for word in ["if", "else"][: self.rng.randrange(3)] or ["always"]:
                    test = {"if": f"if {last} < {near[1]}:", "else": "else:", "always": "if True:"}
                    with self.block(test[word]):
                        self.line(f"{row}[{j} + 1] = {self.pick([last, near[1]])} + {last}")
                if self.chance(0.6):
                    self.line(f"{best} = max({best}, {last})")
            if self.chance(0.3):
                self.line(f"{best} += {self.pick([last, f'{row}[1]'])}")
        self.scalars[best] = self.arrays[row] = type

    def finish(self):
        """Folds every variable and array into the result, so that none of the work is dead."""
        self.line("mix = sl.i64(0)")
        for name, type in self.scalars.items():
            self.line(f"mix = mix * 31 + sl.i64({name}{' * 64' * (type in FLOATS)})")
        rows = {name: name for name in self.arrays} | {name: f"{name}[0]" for name in self.matrices}
        for name, row in rows.items():
            with self.block(f"for {name}_item in {row}:"):
                self.line(f"mix = mix * 31 + sl.i64({name}_item)")
        type = self.result or self.yields
        first = type[0] if isinstance(type, tuple) else type
        digest = "mix % 3 == 0" if first == "bool" else f"sl.{first}(mix ^ mix >> 32)"
        array = [x for x, own in self.arrays.items() if isinstance(type, tuple) and own == type[1]]
        self.line(", ".join([f"{'return' if self.result else 'yield'} {digest}", *array[-1:]]))


def random_program(seed):
    """The source of a module that defines `program`, and arguments for it."""
    rng = random.Random(seed)
    types = rng.sample(NUMBERS, 3)
    scalar, element = rng.choice(types), rng.choice(types)
    risk = rng.choice([0, 0, 0, 0.01, 0.05])
    lines = ["import math", "from collections.abc import Iterator", "import streamlang as sl"]
    helpers = []
    for name in ["first", "second"][: rng.randrange(3)]:
        writer = KernelWriter(rng, types, list(helpers), risk)
        writer.scalars, writer.arrays, writer.result = (
            {"x": scalar},
            {"a": element},
            rng.choice(types),
        )
        writer.statements(1)
        writer.finish()
        lines.append(f"@sl.kernel(inline={rng.choice([None, True, False])})")
        lines.append(
            f"def {name}(x: sl.{scalar}, a: sl.Array[sl.{element}]) -> sl.{writer.result}:"
        )
        lines += writer.lines
        helpers.append((name, scalar, element))

    writer = KernelWriter(rng, types, helpers, risk)
    writer.scalars, writer.settable = {"x": scalar, "k": "i32"}, {"x"}
    writer.arrays, writer.matrices = {"a": element, "table": element}, {"grid": types[0]}
    output = rng.choice([*types, "i64", "i64", "bool", ("i64", element)])
    annotation = (
        f"tuple[sl.i64, sl.Array[sl.{element}]]" if isinstance(output, tuple) else spelled(output)
    )
    if rng.random() < 0.25:
        writer.yields, annotation = output, f"Iterator[{annotation}]"
    else:
        writer.result = output
    writer.statements(rng.choice([1, 2, 2, 3]))
    writer.finish()
    array = f"sl.Array[sl.{element}]"
    fixed = f"table: {array}, grid: sl.Matrix[sl.{types[0]}], k: sl.i32"
    pairing = rng.choice(["zip", "zip", "zip", "cross"])
    lines += [
        f"@sl.kernel(unroll={rng.choice([None, None, 3])})",
        f"def main(a: {array}, x: sl.{scalar}, {fixed}) -> {annotation}:",
        *writer.lines,
        "@sl.program",
        f"def program(arrays: sl.Stream[{array}], xs: sl.Stream[sl.{scalar}], {fixed}):",
        f"    return sl.{pairing}(arrays, xs).map(main, table=table, grid=grid, k=k)",
    ]
    return "\n".join(lines) + "\n", _arguments(seed, scalar, element, types[0], pairing)


def _arguments(seed, scalar, element, grid, pairing):
    rng = np.random.default_rng(seed)
    count = rng.choice([1, 3, 16, 21, 37])
    counts = (count, count) if pairing == "zip" else rng.permutation([min(count, 19), 2])
    lengths = rng.choice([0, 0, 1, 2, 3, 5, 8, 9, 18, 35], counts[0], p=[0.11] * 8 + [0.09, 0.03])
    return (
        [random_values(rng, element, length) for length in lengths],
        random_values(rng, scalar, counts[1]),
        random_values(rng, element, rng.choice([0, 1, 5, 9, 17, 33])),
        random_values(rng, grid, rng.integers(1, 6, 2)),
        int(rng.integers(-1, 7)),
    )
